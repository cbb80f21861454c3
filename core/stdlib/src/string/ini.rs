//! Reads text in the format of `php.ini`.

use jitlab_runtime::number;
use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Kind, Result, Str, Value, Vm, builtin, builtins};

use crate::file::streams::read_file;
use crate::language::types::parse_in_base;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![parse_ini_string, parse_ini_file],
    start: |engine| {
        crate::define_all(
            engine,
            &[("INI_SCANNER_NORMAL", NORMAL), ("INI_SCANNER_RAW", RAW), ("INI_SCANNER_TYPED", TYPED)],
        )
    },
    ..Library::EMPTY
};

const NORMAL: i64 = 0;
const RAW: i64 = 1;
const TYPED: i64 = 2;
const DEEPEST: usize = 1000;

/// Each step gives nothing at a syntax error, with `rest` at the fault.
struct Reader<'a> {
    vm: &'a mut Vm,
    rest: &'a [u8],
    mode: i64,
}

fn unquoted(text: &[u8]) -> &[u8] {
    match text.trim_ascii() {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] | inner => inner,
    }
}

impl<'a> Reader<'a> {
    fn until(&mut self, stops: &[u8]) -> &'a [u8] {
        let len = self.rest.iter().take_while(|byte| !stops.contains(byte)).count();
        self.rest.split_off(..len).unwrap_or_default()
    }

    fn skip_blanks(&mut self) {
        self.rest = &self.rest[self.rest.iter().take_while(|byte| b" \t".contains(byte)).count()..];
    }

    fn skip(&mut self, byte: u8) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn enclosed(&mut self, closer: u8) -> Option<&'a [u8]> {
        Some(self.until(&[closer])).filter(|_| self.skip(closer))
    }

    /// Reads `${NAME}` or `${NAME:-fallback}`, after the brace.
    fn variable(&mut self) -> Option<Str> {
        let text = String::from_utf8_lossy(self.enclosed(b'}')?);
        let (name, fallback) = text.split_once(":-").unwrap_or((&text, ""));
        let from_environment = crate::process::getenv(self.vm, Some(&name.into()), false).into_str().ok();
        Some(
            crate::process::settings::configured(self.vm, name.as_bytes())
                .or(from_environment)
                .unwrap_or_else(|| fallback.into()),
        )
    }

    fn double_quoted(&mut self, text: &mut Str) -> Option<()> {
        loop {
            match (*self.rest.split_off_first()?, self.rest) {
                (b'"', _) => return Some(()),
                (b'\\', [b'"'] | [b'"', b'\r' | b'\n', ..]) => text.push(b'\\'),
                (b'\\', [b'"' | b'\\' | b'$', ..]) => text.push(*self.rest.split_off_first()?),
                (b'$', [b'{', ..]) if self.skip(b'{') => text.push_bytes(&self.variable()?),
                (byte, _) => text.push(byte),
            }
        }
    }

    fn word(&mut self, word: &[u8]) -> Value {
        let is_typed = self.mode == TYPED;
        match &word.to_ascii_lowercase()[..] {
            b"true" | b"on" | b"yes" => {
                if is_typed {
                    true.into()
                } else {
                    "1".into()
                }
            }
            b"false" | b"off" | b"no" | b"none" if is_typed => false.into(),
            b"null" if is_typed => Value::NULL,
            b"false" | b"off" | b"no" | b"none" | b"null" => "".into(),
            [b'0', b'0'..=b'9', ..] => word.into(),
            lower
                if is_typed
                    && !lower.contains(&b'e')
                    && let Some(number) = number::parse(word) =>
            {
                number.into()
            }
            _ => self.with_constants(word).into(),
        }
    }

    fn with_constants(&mut self, words: &[u8]) -> Str {
        let mut text = Str::empty();
        for piece in words.chunk_by(|a, b| a.is_ascii_whitespace() == b.is_ascii_whitespace()) {
            text.push_bytes(&match self.vm.constant(piece).map(|constant| constant.value().kind()) {
                Some(Kind::Str(constant)) => constant.clone(),
                Some(Kind::Int(constant)) => number::int_to_str(constant),
                Some(Kind::Float(constant)) => number::format_float(constant, 14).into(),
                Some(Kind::Bool(constant)) => if constant { "1" } else { "" }.into(),
                _ => piece.into(),
            });
        }
        text
    }

    /// Words, strings and variables, side by side.
    fn operand(&mut self, depth: usize) -> Option<Value> {
        if depth < DEEPEST && self.skip(b'(') {
            return self.expression(depth + 1).filter(|_| self.skip(b')'));
        }
        if let Some(operator) = [b'~', b'!'].into_iter().find(|&operator| depth < DEEPEST && self.skip(operator)) {
            let operand = self.operand(depth + 1).and_then(integer)?;
            return Some(number::int_to_str(if operator == b'~' { !operand } else { (operand == 0).into() }).into());
        }
        let (mut text, start) = (Str::empty(), self.rest);
        loop {
            let words = self.until(b"\"'$=;&|^~!()\r\n");
            match self.rest {
                [b'$', b'{', ..] | [b'\'', ..] => text.push_bytes(&self.with_constants(words)),
                [b'$', ..] => text.push_bytes(words),
                [b'"', ..] => text.push_bytes(&self.with_constants(words.trim_ascii_end())),
                _ if words.len() == start.len() - self.rest.len() => return Some(self.word(words.trim_ascii_end())),
                _ => return Some(Str::concat(&[&text, &self.with_constants(words.trim_ascii_end())]).into()),
            }
            match self.rest.split_off_first()? {
                b'"' => self.double_quoted(&mut text).map(|()| self.skip_blanks())?,
                b'\'' => text.push_bytes(self.enclosed(b'\'')?),
                _ if self.rest.starts_with(b"{") && self.skip(b'{') => text.push_bytes(&self.variable()?),
                _ => text.push(b'$'),
            }
        }
    }

    fn expression(&mut self, depth: usize) -> Option<Value> {
        let mut value = self.operand(depth)?;
        while let Some(operator) = [b'|', b'&', b'^'].into_iter().find(|&operator| self.skip(operator)) {
            let (left, right) = (integer(value)?, integer(self.operand(depth)?)?);
            value = number::int_to_str(match operator {
                b'|' => left | right,
                b'&' => left & right,
                _ => left ^ right,
            })
            .into();
        }
        Some(value)
    }

    fn value(&mut self) -> Option<Value> {
        if self.mode != RAW {
            return self.expression(0);
        }
        let line = self.until(b"\r\n").trim_ascii();
        Some(match line {
            [b'"', rest @ ..] if let Some(end) = memchr::memrchr(b'"', rest) => rest[..end].into(),
            _ => line.split(|&byte| byte == b';').next()?.trim_ascii().into(),
        })
    }

    fn entry(&mut self, entries: &mut Array) -> Option<()> {
        let name = Str::from(self.until(b"=[;&|^$~(){}!\"\r\n").trim_ascii());
        let offset = if self.skip(b'[') { Some(Str::from(unquoted(self.enclosed(b']')?))) } else { None };
        if !name.is_empty() && self.skip(b'=') {
            let (value, slot) = (self.value()?, entries.entry(&name));
            *slot = match offset {
                None => value,
                Some(offset) => {
                    let mut list = slot.take().into_array().unwrap_or_default();
                    if offset.is_empty() {
                        _ = list.push(value)
                    } else {
                        list.insert(&offset, value)
                    }
                    list.into()
                }
            };
        }
        if self.skip(b';') {
            self.until(b"\r\n");
        }
        matches!(self.rest, [] | [b'\r' | b'\n', ..]).then_some(())
    }

    fn document(&mut self, has_sections: bool) -> Option<Array> {
        let mut entries = Array::new();
        let mut section = None::<Str>;
        loop {
            self.rest = self.rest.trim_ascii_start();
            if self.rest.is_empty() {
                return Some(entries);
            } else if self.skip(b'[') {
                section = Some(unquoted(self.enclosed(b']')?).into()).filter(|_| has_sections);
                section.iter().for_each(|name| entries.insert(name, Array::new()));
            } else {
                let inner = section.as_ref().and_then(|name| entries.get_mut(name)?.as_array_mut());
                match inner {
                    Some(inner) => self.entry(inner)?,
                    None => self.entry(&mut entries)?,
                }
            }
        }
    }
}

fn integer(value: Value) -> Option<i64> {
    value.as_int().or(value.as_str().map(|text| parse_in_base(text, 10))).or(Some(value.is_truthy().into()))
}

fn syntax_error(rest: &[u8]) -> String {
    let found = rest.first().map_or("end of file".into(), |&byte| format!("'{}'", char::from(byte)));
    format!("syntax error, unexpected {found}")
}

/// The value of `-d name=text`. As in PHP, text that starts with punctuation, such as a path, counts as quoted.
pub(crate) fn command_line_value(vm: &mut Vm, text: &[u8]) -> std::result::Result<Str, String> {
    let is_quoted = text.first().is_some_and(|first| !first.is_ascii_alphanumeric() && !b"\"'".contains(first));
    let text = if is_quoted { [b"\"", text, b"\""].concat() } else { text.to_vec() };
    let mut reader = Reader { vm, rest: &text, mode: NORMAL };
    let value = reader.value().and_then(|value| value.into_str().ok());
    value.filter(|_| matches!(reader.rest, [] | [b';', ..])).ok_or_else(|| syntax_error(reader.rest))
}

pub(crate) fn parse(vm: &mut Vm, text: &[u8], origin: &str, has_sections: bool, mode: i64) -> Result<OrFalse<Array>> {
    if !(NORMAL..=TYPED).contains(&mode) {
        return Err(value_error(vm, 3, "must be one of INI_SCANNER_NORMAL, INI_SCANNER_RAW, or INI_SCANNER_TYPED"));
    }
    let mut reader = Reader { vm, rest: text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), mode };
    let (entries, rest) = (reader.document(has_sections), reader.rest);
    if entries.is_none() {
        let line = 1 + memchr::memchr_iter(b'\n', &text[..text.len() - rest.len()]).count();
        let fault = syntax_error(rest);
        vm.warn(format!("{fault} in {origin} on line {line}\n"))?;
    }
    Ok(OrFalse(entries))
}

#[builtin]
fn parse_ini_string(
    vm: &mut Vm,
    ini_string: &Str,
    #[default(false)] process_sections: bool,
    #[default(NORMAL)]
    #[spelled("INI_SCANNER_NORMAL")]
    scanner_mode: i64,
) -> Result<OrFalse<Array>> {
    parse(vm, ini_string, "Unknown", process_sections, scanner_mode)
}

#[builtin]
fn parse_ini_file(
    vm: &mut Vm,
    filename: &Str,
    #[default(false)] process_sections: bool,
    #[default(NORMAL)]
    #[spelled("INI_SCANNER_NORMAL")]
    scanner_mode: i64,
) -> Result<OrFalse<Array>> {
    read_file(vm, filename, true)?
        .map_or(Ok(OrFalse(None)), |text| parse(vm, &text, &filename.to_string(), process_sections, scanner_mode))
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn values_are_words_strings_or_expressions() {
        let call = r#"parse_ini_string("\u{feff}a = on ; note\r\n[s]\r\nb[] = \"x;y\" z\nb[k] = E_ERROR | 2\nc = 1.5", true, INI_SCANNER_TYPED)"#;
        assert_eq!(json_of(call), r#"[{"a":true,"s":{"b":{"0":"x;yz","k":"3"},"c":1.5}}]"#);
    }
}
