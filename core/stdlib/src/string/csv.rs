//! PHP's dialect of CSV, in which an escape character protects a quote and stays in the field.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use super::bytes::is_space;
use crate::running::{running_name, value_error};

pub(super) static LIBRARY: Library = Library { functions: builtins![str_getcsv], ..Library::EMPTY };

#[derive(Clone, Copy)]
pub(crate) struct Csv {
    separator: u8,
    enclosure: u8,
    escape: Option<u8>,
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

impl Csv {
    /// `first` is the number of the separator's argument.
    pub fn new(vm: &mut Vm, first: usize, separator: &[u8], enclosure: &[u8], escape: Option<&Str>) -> Result<Self> {
        let (&[separator], &[enclosure]) = (separator, enclosure) else {
            return Err(value_error(vm, first + usize::from(separator.len() == 1), "must be a single character"));
        };
        let escape = match escape.map(|escape| &escape[..]) {
            Some([_, _, ..]) => return Err(value_error(vm, first + 2, "must be empty or a single character")),
            Some(escape) => escape.first().copied(),
            None => {
                let name = running_name(vm);
                vm.deprecated(format!(
                    "{name}(): the $escape parameter must be provided as its default value will change"
                ))?;
                Some(b'\\')
            }
        };
        Ok(Self { separator, enclosure, escape })
    }

    /// Reads a record. `next_line` is asked for more when a quoted field goes past the end of a line.
    pub fn read(self, line: &[u8], mut next_line: impl FnMut() -> Result<Option<Str>>) -> Result<Array> {
        if without_line_end(line).is_empty() {
            return Ok(Array::from_iter([Value::NULL]));
        }
        let (mut line, mut at, mut fields) = (Str::from(line), 0, Array::new());
        loop {
            let mut field = Str::empty();
            let blanks = line[at..].iter().take_while(|&&byte| byte != self.separator && is_space(byte)).count();
            let is_quoted = line.get(at + blanks) == Some(&self.enclosure);
            at += if is_quoted { blanks + 1 } else { 0 };
            while is_quoted && !self.read_quoted(&line, &mut at, &mut field) {
                (line, at) = (next_line()?.unwrap_or_default(), 0);
                if line.is_empty() {
                    break;
                }
            }
            let rest = without_line_end(&line[at..]);
            let end = memchr::memchr(self.separator, rest);
            let tail = &rest[..end.unwrap_or(rest.len())];
            field.push_bytes(if is_quoted { tail } else { without_line_end(tail) });
            fields.push(field);
            let Some(end) = end else { return Ok(fields) };
            at += end + 1;
        }
    }

    /// Tells whether the closing quote is on this line.
    fn read_quoted(self, line: &[u8], at: &mut usize, field: &mut Str) -> bool {
        loop {
            let (kept, taken) = match line[*at..] {
                [] => return false,
                [first, second, ..] if first == self.enclosure && second == first => (1, 2),
                [first, ..] if first == self.enclosure => break,
                [first, _, ..] if Some(first) == self.escape => (2, 2),
                _ => (1, 1),
            };
            field.push_bytes(&line[*at..*at + kept]);
            *at += taken;
        }
        *at += 1;
        true
    }

    pub fn write(self, vm: &mut Vm, fields: &Array) -> Result<Str> {
        let mut line = Str::empty();
        for (index, field) in fields.values().enumerate() {
            if index > 0 {
                line.push(self.separator);
            }
            let field = vm.to_str(field)?;
            let is_special = |&byte: &u8| {
                [self.separator, self.enclosure].contains(&byte)
                    || Some(byte) == self.escape
                    || b"\n\r\t ".contains(&byte)
            };
            if !field.iter().any(is_special) {
                line.push_bytes(&field);
                continue;
            }
            line.push(self.enclosure);
            let mut is_escaped = false;
            for &byte in field.iter() {
                if byte == self.enclosure && !is_escaped && Some(byte) != self.escape {
                    line.push(byte);
                }
                is_escaped = Some(byte) == self.escape;
                line.push(byte);
            }
            line.push(self.enclosure);
        }
        Ok(line)
    }
}

#[builtin]
fn str_getcsv(
    vm: &mut Vm,
    string: &Str,
    #[default(",")] separator: &Str,
    #[default("\"")] enclosure: &Str,
    escape: Option<&Str>,
) -> Result<Array> {
    Csv::new(vm, 2, separator, enclosure, escape)?.read(string, || Ok(None))
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn a_written_record_reads_back_across_lines() {
        let code = r#"$file = fopen('php://memory', 'w+');
            fputcsv($file, ["a\nb", 'say "hi"', '', 'x,y'], escape: '');
            rewind($file);
            echo json_encode([fgetcsv($file, escape: ''), fgetcsv($file, escape: '')]);"#;
        assert_eq!(php(code), r#"[["a\nb","say \"hi\"","","x,y"],false]"#);
    }
}
