//! `filter_var`, which validates or cleans a value.

use std::net::IpAddr;

use jitlab_runtime::number;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Class, Kind, Result, Str, Value, Vm, builtin, builtins};
use rustc_hash::FxHashSet;

use super::bytes::escape_bytes;
use super::escapes::{addslashes, push_percent_escape};
use crate::running::warn;

macro_rules! constants {
    ($($name:ident = $value:expr),* $(,)?) => {
        $(pub(crate) const $name: i64 = $value;)*
        const CONSTANTS: &[(&str, i64)] = &[$((concat!("FILTER_", stringify!($name)), $name)),*];
    };
}

constants! {
    VALIDATE_INT = 257, VALIDATE_BOOL = 258, VALIDATE_BOOLEAN = 258, VALIDATE_FLOAT = 259, VALIDATE_REGEXP = 272,
    VALIDATE_URL = 273, VALIDATE_EMAIL = 274, VALIDATE_IP = 275, VALIDATE_MAC = 276, VALIDATE_DOMAIN = 277,
    SANITIZE_ENCODED = 514, SANITIZE_SPECIAL_CHARS = 515, DEFAULT = 516, UNSAFE_RAW = 516, SANITIZE_EMAIL = 517,
    SANITIZE_URL = 518, SANITIZE_NUMBER_INT = 519, SANITIZE_NUMBER_FLOAT = 520, SANITIZE_FULL_SPECIAL_CHARS = 522,
    SANITIZE_ADD_SLASHES = 523, CALLBACK = 1024,
    FLAG_NONE = 0, FLAG_ALLOW_OCTAL = 1, FLAG_ALLOW_HEX = 2, FLAG_STRIP_LOW = 4, FLAG_STRIP_HIGH = 8,
    FLAG_ENCODE_LOW = 16, FLAG_ENCODE_HIGH = 32, FLAG_ENCODE_AMP = 64, FLAG_NO_ENCODE_QUOTES = 128,
    FLAG_STRIP_BACKTICK = 512, FLAG_ALLOW_FRACTION = 1 << 12, FLAG_ALLOW_THOUSAND = 1 << 13,
    FLAG_ALLOW_SCIENTIFIC = 1 << 14, FLAG_PATH_REQUIRED = 1 << 18, FLAG_QUERY_REQUIRED = 1 << 19, FLAG_IPV4 = 1 << 20,
    FLAG_HOSTNAME = 1 << 20, FLAG_EMAIL_UNICODE = 1 << 20, FLAG_IPV6 = 1 << 21, FLAG_NO_RES_RANGE = 1 << 22,
    FLAG_NO_PRIV_RANGE = 1 << 23, REQUIRE_ARRAY = 1 << 24, REQUIRE_SCALAR = 1 << 25, FORCE_ARRAY = 1 << 26,
    NULL_ON_FAILURE = 1 << 27,
}

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![filter_var],
    start: |engine| crate::define_all(engine, CONSTANTS),
    ..Library::EMPTY
};

struct Filter {
    id: i64,
    flags: i64,
    options: Value,
}

fn is_domain(name: &str, is_host: bool) -> bool {
    let is_host_label = |label: &str| {
        !label.starts_with('-')
            && !label.ends_with('-')
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let name = name.strip_suffix('.').unwrap_or(name);
    name.len() <= 253
        && name.split('.').all(|label| (1..64).contains(&label.len()) && (!is_host || is_host_label(label)))
}

fn is_mac(text: &str) -> bool {
    [(':', 6), ('-', 6), ('.', 3)].into_iter().any(|(separator, groups)| {
        let is_group = |group: &str| group.len() == 12 / groups && group.bytes().all(|byte| byte.is_ascii_hexdigit());
        text.split(separator).count() == groups && text.split(separator).all(is_group)
    })
}

impl Filter {
    /// `options` is the flags, or an array with `flags` and `options`.
    fn new(vm: &mut Vm, id: i64, options: &Value) -> Result<Self> {
        let field =
            |name: &[u8]| options.as_array().and_then(|all| all.get_named(name)).map_or(Value::NULL, Value::copied);
        let flags = options.as_int().map_or_else(|| vm.to_int(&field(b"flags")), Ok)?;
        Ok(Self { id, flags, options: field(b"options") })
    }

    fn has(&self, flag: i64) -> bool {
        self.flags & flag != 0
    }

    fn option(&self, name: &str) -> Option<Value> {
        self.options.as_array()?.get_named(name.as_bytes()).map(Value::copied)
    }

    fn failure(&self) -> Value {
        self.option("default").unwrap_or(if self.has(NULL_ON_FAILURE) { Value::NULL } else { Value::FALSE })
    }

    fn integer(&self, text: &str) -> Option<i64> {
        let (digits, radix) = match text.as_bytes() {
            [b'0'] | [b'+' | b'-', b'0'] => return Some(0),
            [b'0', b'x' | b'X', ..] if self.has(FLAG_ALLOW_HEX) => (&text[2..], 16),
            [b'0', b'o' | b'O', ..] if self.has(FLAG_ALLOW_OCTAL) => (&text[2..], 8),
            [b'0', ..] if self.has(FLAG_ALLOW_OCTAL) => (text, 8),
            [b'0', ..] | [b'+' | b'-', b'0', ..] => return None,
            _ => return text.parse().ok(),
        };
        u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).map(|bits| bits as i64)
    }

    fn float(&self, text: &str) -> Option<f64> {
        let point = self.option("decimal").and_then(|point| point.as_str()?.lossy().chars().next()).unwrap_or('.');
        let (whole, rest) = text.split_at(text.find([point, 'e', 'E']).unwrap_or(text.len()));
        let groups: Vec<_> = whole.split([',', '.', '\'']).collect();
        let is_grouped = (1..=3).contains(&groups[0].trim_start_matches(['+', '-']).len())
            && groups[1..].iter().all(|group| group.len() == 3);
        if groups.len() > 1 && !(is_grouped && self.has(FLAG_ALLOW_THOUSAND)) {
            return None;
        }
        Some(number::parse((groups.concat() + &rest.replace(point, ".")).as_bytes())?.to_float())
            .filter(|float| float.is_finite())
    }

    fn in_range(&self, vm: &mut Vm, number: Option<Value>) -> Result<Option<Value>> {
        let Some(number) = number else { return Ok(None) };
        for (name, outside) in [("min_range", std::cmp::Ordering::Less), ("max_range", std::cmp::Ordering::Greater)] {
            if self.option(name).map(|bound| vm.compare(&number, &bound)).transpose()? == Some(outside) {
                return Ok(None);
            }
        }
        Ok(Some(number))
    }

    fn is_ip(&self, text: &str) -> bool {
        let (family, is_private, is_reserved) = match text.parse() {
            Ok(IpAddr::V4(ip)) => {
                (FLAG_IPV4, ip.is_private(), ip.is_link_local() || matches!(ip.octets()[0], 0 | 127 | 240..))
            }
            Ok(IpAddr::V6(ip)) => (
                FLAG_IPV6,
                ip.is_unique_local(),
                ip.is_unicast_link_local() || ip.to_bits() < 2 || ip.to_ipv4_mapped().is_some(),
            ),
            Err(_) => return false,
        };
        let is_excluded = is_private && self.has(FLAG_NO_PRIV_RANGE) || is_reserved && self.has(FLAG_NO_RES_RANGE);
        !is_excluded && (self.has(family) || !self.has(FLAG_IPV4 | FLAG_IPV6))
    }

    fn is_url(&self, text: &str) -> bool {
        let Some([scheme, host, _, _, _, path, query, _]) = super::url::components(text.as_bytes()) else {
            return false;
        };
        let [scheme, host] = [&scheme, &host].map(|part| part.as_str().map(|part| part.lossy().to_ascii_lowercase()));
        let has_good_host = match (scheme.as_deref(), host.as_deref()) {
            (Some("http" | "https"), Some(host)) => is_domain(host, true) || is_address_literal(host, ""),
            (Some("mailto" | "news" | "file"), _) | (Some(_), Some(_)) => true,
            _ => false,
        };
        let lacks_part =
            self.has(FLAG_PATH_REQUIRED) && path.is_null() || self.has(FLAG_QUERY_REQUIRED) && query.is_null();
        has_good_host && !lacks_part && text.bytes().all(|byte| byte.is_ascii_graphic())
    }

    fn is_email(&self, text: &str) -> bool {
        let Some((local, domain)) = text.rsplit_once('@') else { return false };
        let is_letter = |character: char| {
            character.is_ascii_alphanumeric() || character.is_alphanumeric() && self.has(FLAG_EMAIL_UNICODE)
        };
        let is_atom = |atom: &str| {
            !atom.is_empty()
                && atom.chars().all(|character| is_letter(character) || "!#$%&'*+-/=?^_`{|}~".contains(character))
        };
        let quoted = local.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let is_quoted = quoted.is_some_and(|inner| inner.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"'));
        let has_top_level =
            domain.rsplit_once('.').is_some_and(|(_, top)| top.starts_with(|first: char| first.is_ascii_alphabetic()));
        let is_place = has_top_level && is_domain(domain, true) || is_address_literal(domain, "IPv6:");
        local.len() <= 64 && text.len() <= 254 && (is_quoted || local.split('.').all(is_atom)) && is_place
    }

    fn sanitize(&self, vm: &mut Vm, text: &Str) -> Result<Str> {
        let is_kept = |&byte: &u8| match self.id {
            SANITIZE_EMAIL => byte.is_ascii_alphanumeric() || b"!#$%&'*+-=?^_`{|}~@.[]".contains(&byte),
            SANITIZE_URL => byte.is_ascii_graphic(),
            SANITIZE_NUMBER_INT | SANITIZE_NUMBER_FLOAT => match byte {
                b'.' => self.id == SANITIZE_NUMBER_FLOAT && self.has(FLAG_ALLOW_FRACTION),
                b',' => self.id == SANITIZE_NUMBER_FLOAT && self.has(FLAG_ALLOW_THOUSAND),
                b'e' | b'E' => self.id == SANITIZE_NUMBER_FLOAT && self.has(FLAG_ALLOW_SCIENTIFIC),
                _ => b"+-0123456789".contains(&byte),
            },
            _ => {
                !(byte < 32 && self.has(FLAG_STRIP_LOW)
                    || byte >= 127 && self.has(FLAG_STRIP_HIGH)
                    || byte == b'`' && self.has(FLAG_STRIP_BACKTICK))
            }
        };
        let text = Str::from(text.iter().copied().filter(is_kept).collect::<Vec<_>>());
        let is_special = |byte| match byte {
            127.. => self.has(FLAG_ENCODE_HIGH),
            ..32 | b'\'' | b'"' | b'<' | b'>' | b'&' if self.id == SANITIZE_SPECIAL_CHARS => true,
            _ => byte < 32 && self.has(FLAG_ENCODE_LOW) || byte == b'&' && self.has(FLAG_ENCODE_AMP),
        };
        Ok(match self.id {
            SANITIZE_ADD_SLASHES => addslashes(&text),
            SANITIZE_ENCODED => escape_bytes(
                &text,
                |byte| !byte.is_ascii_alphanumeric() && !b"-._".contains(&byte),
                push_percent_escape,
            ),
            SANITIZE_FULL_SPECIAL_CHARS => {
                crate::html::htmlentities(vm, &text, if self.has(FLAG_NO_ENCODE_QUOTES) { 0 } else { 3 }, None, false)?
            }
            _ => escape_bytes(&text, is_special, |byte, out| out.push_bytes(format!("&#{byte};").as_bytes())),
        })
    }

    fn scalar(&self, vm: &mut Vm, original: Str) -> Result<Option<Value>> {
        let text = original.lossy();
        let trimmed = text.trim_matches([' ', '\t', '\r', '\u{b}', '\n']);
        let is_valid = match self.id {
            VALIDATE_INT => return self.in_range(vm, self.integer(trimmed).map(Value::from)),
            VALIDATE_FLOAT => return self.in_range(vm, self.float(trimmed).map(Value::from)),
            VALIDATE_BOOL => {
                return Ok(match &*trimmed.to_ascii_lowercase() {
                    "1" | "true" | "on" | "yes" => Some(Value::TRUE),
                    "0" | "false" | "off" | "no" | "" => Some(Value::FALSE),
                    _ => None,
                });
            }
            CALLBACK => {
                let callback = vm
                    .resolve_callable(&self.options)?
                    .map_err(|_| vm.type_error("filter_var(): Option must be a valid callback"))?;
                return vm.call(&callback, [original.into()]).map(Some);
            }
            VALIDATE_REGEXP => {
                let pattern = self
                    .option("regexp")
                    .ok_or_else(|| vm.throw_new("ValueError", "filter_var(): \"regexp\" option is missing"))?;
                let preg_match = vm.resolve_callable(&"preg_match".into())?.ok().expect("it is built in");
                vm.call(&preg_match, [pattern, (&original).into()])?.is_truthy()
            }
            VALIDATE_URL => self.is_url(&text),
            VALIDATE_EMAIL => self.is_email(&text),
            VALIDATE_IP => self.is_ip(&text),
            VALIDATE_MAC => is_mac(&text),
            VALIDATE_DOMAIN => is_domain(&text, self.has(FLAG_HOSTNAME)),
            _ => return Ok(Some(self.sanitize(vm, &original)?.into())),
        };
        Ok(is_valid.then(|| original.into()))
    }

    /// `open` has the addresses of the arrays that `value` is inside.
    fn apply(&self, vm: &mut Vm, value: &Value, open: &mut FxHashSet<usize>) -> Result<Value> {
        match value.kind() {
            Kind::Array(array) => {
                vm.check_recursion(open.len())?;
                if !open.insert(array.address()) {
                    return Ok(array.into());
                }
                let mut filtered = Array::new();
                for (key, element) in array.iter() {
                    filtered.insert(key, self.apply(vm, element, open)?);
                }
                open.remove(&array.address());
                Ok(filtered.into())
            }
            Kind::Object(object) if Class::of(object).magic.to_string.is_none() => Ok(self.failure()),
            _ => {
                let text = vm.to_str(value)?;
                Ok(self.scalar(vm, text)?.unwrap_or_else(|| self.failure()))
            }
        }
    }
}

/// An address in brackets.
fn is_address_literal(text: &str, prefix: &str) -> bool {
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inner.is_some_and(|inner| inner.strip_prefix(prefix).unwrap_or(inner).parse::<IpAddr>().is_ok())
}

/// What `filter_input` gives for a variable that is not there: the opposite of a failure.
pub(crate) fn missing_input(vm: &mut Vm, options: &Value) -> Result<Value> {
    let filter = Filter::new(vm, DEFAULT, options)?;
    Ok(filter.option("default").unwrap_or(if filter.has(NULL_ON_FAILURE) { Value::FALSE } else { Value::NULL }))
}

#[builtin]
pub(crate) fn filter_var(
    vm: &mut Vm,
    value: &Value,
    #[default(DEFAULT)] filter: i64,
    #[php("array|int")]
    #[default(0_i64)]
    options: &Value,
) -> Result<Value> {
    let validates = matches!(filter, VALIDATE_INT..=VALIDATE_FLOAT | VALIDATE_REGEXP..=VALIDATE_DOMAIN);
    if !validates && !matches!(filter, SANITIZE_ENCODED..=SANITIZE_ADD_SLASHES | CALLBACK) {
        return warn(vm, format_args!("Unknown filter with ID {filter}")).map(|()| Value::FALSE);
    }
    let filter = Filter::new(vm, filter, options)?;
    match value.as_array() {
        Some(_) if filter.has(REQUIRE_ARRAY | FORCE_ARRAY) || filter.id == CALLBACK => {
            filter.apply(vm, value, &mut FxHashSet::default())
        }
        None if filter.has(FORCE_ARRAY) => {
            Ok(Array::from_iter([filter.apply(vm, value, &mut FxHashSet::default())?]).into())
        }
        None if !filter.has(REQUIRE_ARRAY) => filter.apply(vm, value, &mut FxHashSet::default()),
        _ => Ok(filter.failure()),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn a_validator_gives_the_value_or_fails() {
        let calls = "filter_var(' 12', FILTER_VALIDATE_INT), filter_var('012', FILTER_VALIDATE_INT),
            filter_var('9', FILTER_VALIDATE_INT, ['options' => ['max_range' => 5, 'default' => 0]]),
            filter_var('maybe', FILTER_VALIDATE_BOOL, FILTER_NULL_ON_FAILURE), filter_var('a@example.org',
            FILTER_VALIDATE_EMAIL),
            filter_var('10.0.0.1', FILTER_VALIDATE_IP, FILTER_FLAG_NO_PRIV_RANGE), filter_var('example.org',
            FILTER_VALIDATE_URL)";
        assert_eq!(json_of(calls), r#"[12,false,0,null,"a@example.org",false,false]"#);
    }
}
