//! Reads JSON into values. It is our own because PHP tells its errors apart, keeps big integers and takes bad UTF-8.

use jitlab_vm::{Array, Class, Key, Object, Str, Value};

use super::{BIGINT_AS_STRING, Fault, INVALID_UTF8_IGNORE, INVALID_UTF8_SUBSTITUTE};

/// Whatever depth the program allows, PHP's parser gives up with a syntax error before this one.
const DEEPEST: i64 = 5_000;

struct Decoder<'a> {
    rest: &'a [u8],
    /// Without it, objects become arrays.
    object_class: Option<&'static Class>,
    flags: i64,
}

pub(super) fn decode(
    json: &[u8],
    object_class: Option<&'static Class>,
    flags: i64,
    depth: i64,
) -> Result<Value, Fault> {
    let mut decoder = Decoder { rest: json, object_class, flags };
    let value = match decoder.value(depth.min(DEEPEST)) {
        Err(Fault::Depth) if depth > DEEPEST => return Err(Fault::Syntax),
        outcome => outcome?,
    };
    if decoder.peek().is_some() { Err(decoder.unexpected()) } else { Ok(value) }
}

impl<'a> Decoder<'a> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.rest.first().copied()
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.iter().take_while(|&&byte| wanted(byte)).count());
        taken
    }

    /// Takes `word` if it comes next.
    fn take(&mut self, word: &[u8]) -> bool {
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    fn unexpected(&mut self) -> Fault {
        match self.peek() {
            Some(..b' ') => Fault::ControlCharacter,
            Some(b'"') => self.string().err().unwrap_or(Fault::Syntax),
            Some(_) if self.rest.utf8_chunks().next().is_some_and(|chunk| chunk.valid().is_empty()) => Fault::Utf8,
            _ => Fault::Syntax,
        }
    }

    fn value(&mut self, depth_left: i64) -> Result<Value, Fault> {
        match self.peek() {
            Some(b'"') => self.string().map(Value::from),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'[' | b'{') if depth_left <= 1 => Err(Fault::Depth),
            Some(b'[') => {
                let mut list = Array::new();
                self.items(b']', |this| this.value(depth_left - 1).map(|value| _ = list.push(value)))?;
                Ok(list.into())
            }
            Some(b'{') => self.object(depth_left - 1),
            _ if self.take(b"true") => Ok(Value::TRUE),
            _ if self.take(b"false") => Ok(Value::FALSE),
            _ if self.take(b"null") => Ok(Value::NULL),
            _ => Err(self.unexpected()),
        }
    }

    /// Reads from an opening bracket to `closer`.
    fn items(&mut self, closer: u8, mut item: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.rest = &self.rest[1..];
        if !matches!(self.peek(), Some(b']' | b'}')) {
            item(self)?;
            while self.peek().is_some() && self.take(b",") {
                item(self)?;
            }
        }
        match self.peek() {
            _ if self.take(&[closer]) => Ok(()),
            Some(b']' | b'}') => Err(Fault::StateMismatch),
            _ => Err(self.unexpected()),
        }
    }

    fn object(&mut self, depth_left: i64) -> Result<Value, Fault> {
        let (mut members, mut object) = (Array::new(), None);
        self.items(b'}', |this| {
            let name = if this.peek() == Some(b'"') { this.string()? } else { return Err(this.unexpected()) };
            if this.peek().is_none() || !this.take(b":") {
                return Err(this.unexpected());
            }
            let value = this.value(depth_left)?;
            match this.object_class {
                None => members.insert(&name, value),
                Some(_) if name.starts_with(b"\0") => return Err(Fault::InvalidPropertyName),
                Some(class) => {
                    // PHP makes the object after its first member, which shows in object ids.
                    object.get_or_insert_with(|| Object::new(class.shape(), &[]));
                    members.insert(Key::Str(&name), value);
                }
            }
            Ok(())
        })?;
        let Some(class) = self.object_class else { return Ok(members.into()) };
        let object = object.unwrap_or_else(|| Object::new(class.shape(), &[]));
        object.with_dynamic_properties(|properties| *properties = members);
        Ok(object.into())
    }

    fn digits(&mut self) -> Result<(), Fault> {
        if self.take_while(|byte| byte.is_ascii_digit()).is_empty() { Err(Fault::Syntax) } else { Ok(()) }
    }

    fn number(&mut self) -> Result<Value, Fault> {
        let start = self.rest;
        self.take(b"-");
        if !self.take(b"0") {
            self.digits()?;
        }
        let after_integer = self.rest.len();
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"e") || self.take(b"E") {
            _ = self.take(b"+") || self.take(b"-");
            self.digits()?;
        }
        let text = std::str::from_utf8(&start[..start.len() - self.rest.len()]).expect("a number is ASCII");
        if self.rest.len() == after_integer {
            match text.parse::<i64>() {
                Ok(int) => return Ok(int.into()),
                Err(_) if self.flags & BIGINT_AS_STRING != 0 => return Ok(text.into()),
                Err(_) => {}
            }
        }
        Ok(text.parse::<f64>().expect("a JSON number is a float in Rust too").into())
    }

    fn string(&mut self) -> Result<Str, Fault> {
        self.rest = &self.rest[1..];
        let mut text = Str::empty();
        loop {
            let plain = self.take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\'));
            if text.is_empty() && plain.is_ascii() {
                text = plain.into();
            } else {
                self.append_utf8(&mut text, plain)?;
            }
            match self.rest.split_off_first() {
                Some(b'"') => return Ok(text),
                Some(b'\\') => text.push_bytes(self.escape()?.encode_utf8(&mut [0; 4]).as_bytes()),
                _ => return Err(Fault::ControlCharacter),
            }
        }
    }

    fn append_utf8(&self, text: &mut Str, bytes: &[u8]) -> Result<(), Fault> {
        for chunk in bytes.utf8_chunks() {
            text.push_bytes(chunk.valid().as_bytes());
            for _ in chunk.invalid() {
                if self.flags & INVALID_UTF8_SUBSTITUTE != 0 {
                    text.push_bytes("\u{fffd}".as_bytes());
                } else if self.flags & INVALID_UTF8_IGNORE == 0 {
                    return Err(Fault::Utf8);
                }
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<char, Fault> {
        Ok(match self.rest.split_off_first() {
            Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'u') => {
                let first = self.code_unit().ok_or(Fault::Syntax)?;
                let second = ((0xd800..0xdc00).contains(&first) && self.take(b"\\u")).then(|| self.code_unit());
                let mut characters = char::decode_utf16([first].into_iter().chain(second.flatten()));
                characters.next().and_then(Result::ok).ok_or(Fault::Utf16)?
            }
            _ => return Err(Fault::Syntax),
        })
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.rest.split_off(..4)?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn numbers_and_escapes_keep_their_meaning() {
        let code = r#"
            $json = ' {"1": [-0, 1E2, 12345678901234567890, true], "": "\ud83d\ude00\n"} ';
            echo json_encode(json_decode($json), JSON_PRESERVE_ZERO_FRACTION), json_encode(json_decode($json, true, 4, JSON_BIGINT_AS_STRING)[1]);
        "#;
        assert_eq!(
            php(code),
            r#"{"1":[0,100.0,1.2345678901234567e+19,true],"":"\ud83d\ude00\n"}[0,100,"12345678901234567890",true]"#
        );
    }

    #[test]
    fn each_fault_has_its_number() {
        let code = r#"
            foreach (["[[1]]", "[[[]]]", "[1}", "\"\n\"", "", "[1,]", "01", "\"\xff\"", '{"\u0000a":1}', '"\ud800"'] as $json) {
                json_decode($json, depth: 3);
                echo json_last_error(), " ";
            }
            try { json_decode("{", flags: JSON_THROW_ON_ERROR); } catch (JsonException $error) { echo $error->getMessage(); }
        "#;
        assert_eq!(php(code), "0 1 2 3 4 4 4 5 9 10 Syntax error");
    }
}
