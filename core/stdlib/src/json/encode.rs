//! Writes values as JSON. A fault is noted and writing goes on, since partial output may have been asked for.

use std::fmt::Write;

use jitlab_runtime::number;
use jitlab_vm::class::PropertyReader;
use jitlab_vm::class::handlers::Purpose;
use jitlab_vm::{Array, Class, Key, Kind, Number, Object, Result, Str, Value, Vm};

use super::{
    FORCE_OBJECT, Fault, HEX_AMP, HEX_APOS, HEX_QUOT, HEX_TAG, INVALID_UTF8_IGNORE, INVALID_UTF8_SUBSTITUTE,
    NUMERIC_CHECK, PARTIAL_OUTPUT_ON_ERROR, PRESERVE_ZERO_FRACTION, PRETTY_PRINT, UNESCAPED_LINE_TERMINATORS,
    UNESCAPED_SLASHES, UNESCAPED_UNICODE,
};
use crate::ancestors::Ancestors;
use crate::language::dump::{case_name, float_precision};
use crate::multibyte::charset::repair_utf8;
use crate::string::bytes::find_special;

/// The objects being written. It outlives one call, because `jsonSerialize` may call `json_encode`.
#[derive(Default)]
struct OpenObjects(Ancestors);

struct Encoder<'a> {
    vm: &'a mut Vm,
    text: Str,
    flags: i64,
    depth: i64,
    max_depth: i64,
    precision: i32,
    open_arrays: Ancestors,
    fault: Fault,
}

pub(super) fn encode(vm: &mut Vm, value: &Value, flags: i64, max_depth: i64) -> Result<(Str, Fault)> {
    let mut encoder = Encoder {
        precision: float_precision(vm),
        vm,
        text: Str::with_capacity(64),
        flags,
        depth: 0,
        max_depth,
        open_arrays: Ancestors::default(),
        fault: Fault::None,
    };
    encoder.value(value)?;
    Ok((encoder.text, encoder.fault))
}

impl Encoder<'_> {
    fn has(&self, flag: i64) -> bool {
        self.flags & flag != 0
    }

    fn fail(&mut self, fault: Fault, stand_in: &str) {
        self.fault = fault;
        self.text.push_bytes(stand_in.as_bytes());
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        match value.kind() {
            Kind::Null => self.text.push_bytes(b"null"),
            Kind::Bool(truth) => self.text.push_bytes(if truth { b"true" } else { b"false" }),
            Kind::Int(int) => self.int(int),
            Kind::Float(float) => self.float(float),
            Kind::Str(text) => match self.has(NUMERIC_CHECK).then(|| number::parse(text)).flatten() {
                Some(Number::Int(int)) => self.int(int),
                Some(Number::Float(float)) if float.is_finite() => self.float(float),
                _ => self.string(text, "null"),
            },
            Kind::Resource(_) => self.fail(Fault::UnsupportedType, "null"),
            Kind::Array(_) | Kind::Object(_) if !self.vm.can_recurse(self.depth as usize) => {
                self.fail(Fault::Depth, "null");
            }
            Kind::Array(array) => {
                let array = array.clone();
                if !self.open_arrays.enter(array.address()) {
                    self.fail(Fault::Recursion, "null");
                    return Ok(());
                }
                self.entries(&array, array.is_list() && !self.has(FORCE_OBJECT))?;
                self.open_arrays.leave(array.address());
            }
            Kind::Object(object) => {
                let object = object.clone();
                if !self.vm.state::<OpenObjects>().0.enter(object.address()) {
                    self.fail(Fault::Recursion, "null");
                    return Ok(());
                }
                let outcome = self.object(&object);
                self.vm.state::<OpenObjects>().0.leave(object.address());
                return outcome;
            }
        }
        Ok(())
    }

    fn int(&mut self, int: i64) {
        number::with_int_digits(int, |digits| self.text.push_bytes(digits));
    }

    fn float(&mut self, float: f64) {
        if !float.is_finite() {
            return self.fail(Fault::InfOrNan, "0");
        }
        let mut digits = number::format_float(float, self.precision);
        digits.make_ascii_lowercase();
        self.text.push_bytes(digits.as_bytes());
        if self.has(PRESERVE_ZERO_FRACTION) && !digits.contains('.') {
            self.text.push_bytes(b".0");
        }
    }

    fn object(&mut self, object: &Object) -> Result<()> {
        if Class::of(object).is_named(b"JsonSerializable") {
            let stand_in = self.vm.call_method(object, "jsonserialize", [])?;
            if stand_in.as_object().is_none_or(|other| other.address() != object.address()) {
                return self.value(&stand_in);
            }
        } else if case_name(object).is_some() {
            let Some(backing) = object.slots().get(1) else {
                self.fail(Fault::NonBackedEnum, "0");
                return Ok(());
            };
            return self.value(backing);
        }
        if let Some(shown) = self.vm.own_array(object, Purpose::Cast) {
            let mut public = Array::new();
            // A leading NUL marks the name of a property that is not public.
            for (key, value) in
                shown.iter().filter(|(key, _)| !matches!(key, Key::Str(name) if name.starts_with(b"\0")))
            {
                public.insert(key, value.clone());
            }
            return self.entries(&public, false);
        }
        let mut properties = PropertyReader::visible(self.vm, object, None)?;
        let mut count = 0;
        self.open(b'{');
        while !self.has_stopped()
            && let Some(property) = properties.next(self.vm)?
        {
            self.entry(count, Some(Key::Str(&property.name)), &property.value)?;
            count += 1;
        }
        self.close(count, b'}');
        Ok(())
    }

    fn entries(&mut self, entries: &Array, is_list: bool) -> Result<()> {
        self.open(if is_list { b'[' } else { b'{' });
        for (index, (key, value)) in entries.iter().enumerate() {
            self.entry(index, (!is_list).then_some(key), value)?;
            if self.has_stopped() {
                break;
            }
        }
        self.close(entries.len(), if is_list { b']' } else { b'}' });
        Ok(())
    }

    fn has_stopped(&self) -> bool {
        self.fault != Fault::None && !self.has(PARTIAL_OUTPUT_ON_ERROR)
    }

    fn open(&mut self, bracket: u8) {
        self.text.push(bracket);
        self.depth += 1;
    }

    #[inline]
    fn entry(&mut self, index: usize, key: Option<Key>, value: &Value) -> Result<()> {
        if index > 0 {
            self.text.push(b',');
        }
        self.break_line();
        if let Some(key) = key {
            match key {
                Key::Str(name) => self.string(name, "\"\""),
                Key::Int(int) => number::with_int_digits(int, |digits| self.string(digits, "")),
            }
            self.text.push_bytes(if self.has(PRETTY_PRINT) { b": " } else { b":" });
        }
        self.value(value)
    }

    fn close(&mut self, count: usize, bracket: u8) {
        if self.has_stopped() {
            return;
        }
        if self.depth > self.max_depth {
            self.fault = Fault::Depth;
        }
        self.depth -= 1;
        if count > 0 {
            self.break_line();
        }
        self.text.push(bracket);
    }

    fn break_line(&mut self) {
        if self.has(PRETTY_PRINT) {
            self.text.push(b'\n');
            (0..self.depth).for_each(|_| self.text.push_bytes(b"    "));
        }
    }

    fn string(&mut self, bytes: &[u8], stand_in: &str) {
        match std::str::from_utf8(bytes) {
            Ok(text) => self.valid_string(text),
            Err(_) if self.has(INVALID_UTF8_IGNORE) => {
                self.valid_string(&repair_utf8(bytes, None));
            }
            Err(_) if self.has(INVALID_UTF8_SUBSTITUTE) => {
                self.valid_string(&repair_utf8(bytes, Some(char::REPLACEMENT_CHARACTER)))
            }
            Err(_) => self.fail(Fault::Utf8, stand_in),
        }
    }

    fn valid_string(&mut self, mut rest: &str) {
        let may_need_escape =
            |byte| !matches!(byte, b' '..0x80) || matches!(byte, b'"' | b'\\' | b'/' | b'<' | b'>' | b'&' | b'\'');
        self.text.push(b'"');
        loop {
            let (plain, special) = rest.split_at(find_special(rest.as_bytes(), may_need_escape).unwrap_or(rest.len()));
            self.text.push_bytes(plain.as_bytes());
            let Some(character) = special.chars().next() else { break };
            self.character(character);
            rest = &special[character.len_utf8()..];
        }
        self.text.push(b'"');
    }

    fn character(&mut self, character: char) {
        let mut buffer = [0; 4];
        let written = match character {
            '"' if self.has(HEX_QUOT) => r"\u0022",
            '<' if self.has(HEX_TAG) => r"\u003C",
            '>' if self.has(HEX_TAG) => r"\u003E",
            '&' if self.has(HEX_AMP) => r"\u0026",
            '\'' if self.has(HEX_APOS) => r"\u0027",
            '/' if !self.has(UNESCAPED_SLASHES) => r"\/",
            '"' => "\\\"",
            '\\' => r"\\",
            '\x08' => r"\b",
            '\x0c' => r"\f",
            '\n' => r"\n",
            '\r' => r"\r",
            '\t' => r"\t",
            '\u{2028}' | '\u{2029}' if !self.has(UNESCAPED_LINE_TERMINATORS) => return self.code_units(character),
            ..' ' => return self.code_units(character),
            '\u{80}'.. if !self.has(UNESCAPED_UNICODE) => return self.code_units(character),
            _ => character.encode_utf8(&mut buffer),
        };
        self.text.push_bytes(written.as_bytes());
    }

    fn code_units(&mut self, character: char) {
        for unit in character.encode_utf16(&mut [0; 2]) {
            write!(self.text, "\\u{unit:04x}").expect("a string takes all that is written");
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn flags_choose_the_escapes() {
        let code = r#"
            $text = "</é\u{2028}😀\x01'";
            echo json_encode($text), json_encode($text, JSON_HEX_TAG | JSON_HEX_APOS | JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES);
            echo json_encode([1.0, 1e25, "07", [1 => 2]], JSON_NUMERIC_CHECK | JSON_PRESERVE_ZERO_FRACTION);
        "#;
        assert_eq!(
            php(code),
            r#""<\/\u00e9\u2028\ud83d\ude00\u0001'""\u003C/é\u2028😀\u0001\u0027"[1.0,1.0e+25,7,{"1":2}]"#
        );
    }

    #[test]
    fn objects_may_stand_for_other_values() {
        let code = r#"
            class A implements JsonSerializable { function jsonSerialize(): mixed { return [[], new stdClass]; } }
            enum E: string { case B = "b"; }
            echo json_encode(["a" => new A, "e" => E::B], JSON_PRETTY_PRINT);
        "#;
        insta::assert_snapshot!(php(code), @r#"
        {
            "a": [
                [],
                {}
            ],
            "e": "b"
        }
        "#);
    }

    #[test]
    fn each_fault_has_its_number() {
        let code = r#"
            $loop = new stdClass;
            $loop->self = $loop;
            foreach (["\xff", $loop, 1e999, STDIN, [[[]]]] as $value) {
                echo json_encode($value, JSON_PARTIAL_OUTPUT_ON_ERROR, 2), json_last_error(), " ";
            }
        "#;
        assert_eq!(php(code), r#"null5 {"self":null}6 07 null8 [[[]]]1 "#);
    }
}
