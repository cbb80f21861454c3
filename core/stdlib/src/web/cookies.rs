//! `setcookie` and `setrawcookie`.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Key, Result, Str, Thrown, Value, Vm, builtin, builtins};

use super::headers;
use crate::date::gmdate;
use crate::process::clocks::time;
use crate::running::{argument_count, running_name, value_error};
use crate::string::escapes::rawurlencode;

pub(super) static LIBRARY: Library = Library { functions: builtins![setcookie, setrawcookie], ..Library::EMPTY };

const SEPARATORS: &[u8] = b",; \t\r\n\x0b\x0c";
const SEPARATORS_IN_WORDS: &str = r#"",", ";", " ", "\t", "\r", "\n", "\013", or "\014""#;
/// The last second of the year 9999.
const LATEST_EXPIRY: i64 = 253_402_300_799;

#[derive(Default)]
struct Attributes {
    expires: i64,
    path: Str,
    domain: Str,
    is_secure: bool,
    is_http_only: bool,
    same_site: Str,
    is_partitioned: bool,
}

fn has_separator(text: &[u8]) -> bool {
    text.iter().any(|byte| SEPARATORS.contains(byte))
}

fn refuse(vm: &mut Vm, class: &str, complaint: &str) -> Thrown {
    let message = format!("{}(): {complaint}", running_name(vm));
    vm.throw_new(class, message)
}

impl Attributes {
    /// The third argument is a time, or an array that stands for all the later ones too.
    fn with_third_argument(self, vm: &mut Vm, argument: &Value) -> Result<Self> {
        match argument.as_array() {
            None => Ok(Self { expires: vm.to_int(argument)?, ..self }),
            Some(options) if argument_count(vm) == 3 => Self::of_options(vm, options),
            Some(_) => {
                let complaint = "Expects exactly 3 arguments when argument #3 ($expires_or_options) is an array";
                Err(refuse(vm, "ArgumentCountError", complaint))
            }
        }
    }

    fn of_options(vm: &mut Vm, options: &Array) -> Result<Self> {
        let mut attributes = Self::default();
        for (key, value) in options.iter() {
            let Key::Str(name) = key else {
                return Err(refuse(vm, "ValueError", "option array cannot have numeric keys"));
            };
            let value = value.copied();
            match &name.to_ascii_lowercase()[..] {
                b"expires" => attributes.expires = vm.to_int(&value)?,
                b"path" => attributes.path = vm.to_str(&value)?,
                b"domain" => attributes.domain = vm.to_str(&value)?,
                b"secure" => attributes.is_secure = value.is_truthy(),
                b"httponly" => attributes.is_http_only = value.is_truthy(),
                b"samesite" => attributes.same_site = vm.to_str(&value)?,
                b"partitioned" => attributes.is_partitioned = value.is_truthy(),
                _ => return Err(refuse(vm, "ValueError", &format!("option \"{name}\" is invalid"))),
            }
        }
        Ok(attributes)
    }

    fn complaint(&self) -> Option<String> {
        let texts = [("path", &self.path), ("domain", &self.domain)];
        if let Some((option, _)) = texts.iter().find(|(_, text)| has_separator(text)) {
            return Some(format!("\"{option}\" option cannot contain {SEPARATORS_IN_WORDS}"));
        }
        if self.expires > LATEST_EXPIRY {
            return Some("\"expires\" option cannot have a year greater than 9999".to_owned());
        }
        (self.is_partitioned && !self.is_secure)
            .then(|| "\"partitioned\" option cannot be used without \"secure\" option".to_owned())
    }
}

/// `value` is as it goes into the header. An empty one deletes the cookie.
fn set(vm: &mut Vm, name: &Str, value: &Str, attributes: Attributes) -> Result<bool> {
    if name.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    if has_separator(name) || name.contains(&b'=') {
        return Err(value_error(vm, 1, &format!("cannot contain \"=\", {SEPARATORS_IN_WORDS}")));
    }
    if has_separator(value) {
        return Err(value_error(vm, 2, &format!("cannot contain {SEPARATORS_IN_WORDS}")));
    }
    if let Some(complaint) = attributes.complaint() {
        return Err(refuse(vm, "ValueError", &complaint));
    }
    let (value, expires) = if value.is_empty() { (&b"deleted"[..], 1) } else { (&value[..], attributes.expires) };
    let mut parts = vec![Str::concat(&[b"Set-Cookie: ", name, b"=", value])];
    if expires > 0 {
        parts.push(Str::concat(&[b"expires=", &gmdate(&"D, d M Y H:i:s T".into(), Some(expires))]));
        parts.push(Str::from_formatted(&format!("Max-Age={}", (expires - time()).max(0))));
    }
    let named = |name: &[u8], text: &Str| (!text.is_empty()).then(|| Str::concat(&[name, text]));
    parts.extend(named(b"path=", &attributes.path));
    parts.extend(named(b"domain=", &attributes.domain));
    parts.extend(attributes.is_secure.then(|| "secure".into()));
    parts.extend(attributes.is_http_only.then(|| "HttpOnly".into()));
    parts.extend(named(b"SameSite=", &attributes.same_site));
    parts.extend(attributes.is_partitioned.then(|| "Partitioned".into()));
    let line = parts.iter().map(|part| &part[..]).collect::<Vec<_>>().join(&b"; "[..]);
    headers::add(vm, &line, false, 0)
}

macro_rules! setter {
    ($name:ident, $encode:expr) => {
        #[builtin]
        fn $name(
            vm: &mut Vm,
            name: &Str,
            #[default("")] value: &Str,
            #[php("array|int")]
            #[default(0_i64)]
            expires_or_options: &Value,
            #[default("")] path: &Str,
            #[default("")] domain: &Str,
            #[default(false)] secure: bool,
            #[default(false)] httponly: bool,
        ) -> Result<bool> {
            let (path, domain) = (path.clone(), domain.clone());
            let attributes =
                Attributes { path, domain, is_secure: secure, is_http_only: httponly, ..Default::default() };
            let attributes = attributes.with_third_argument(vm, expires_or_options)?;
            set(vm, name, &$encode(value), attributes)
        }
    };
}

setter!(setcookie, rawurlencode);
setter!(setrawcookie, Str::clone);
