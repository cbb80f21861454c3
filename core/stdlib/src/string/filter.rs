//! `filter_var` and its kin, which validate or clean values.

use std::net::IpAddr;

use jitlab_runtime::number;
use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse};
use jitlab_vm::{Array, Class, Key, Kind, Result, Str, Value, Vm, builtin, builtins, type_name};

use super::bytes::escape_bytes;
use super::escapes::{addslashes, hex_byte, push_percent_escape};
use crate::ancestors::Ancestors;
use crate::running::{running_name, value_error, warn};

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
    SANITIZE_STRING = 513, SANITIZE_STRIPPED = 513, SANITIZE_ADD_SLASHES = 523, CALLBACK = 1024,
    FLAG_NONE = 0, FLAG_ALLOW_OCTAL = 1, FLAG_ALLOW_HEX = 2, FLAG_STRIP_LOW = 4, FLAG_STRIP_HIGH = 8,
    FLAG_ENCODE_LOW = 16, FLAG_ENCODE_HIGH = 32, FLAG_ENCODE_AMP = 64, FLAG_NO_ENCODE_QUOTES = 128,
    FLAG_STRIP_BACKTICK = 512, FLAG_ALLOW_FRACTION = 1 << 12, FLAG_ALLOW_THOUSAND = 1 << 13,
    FLAG_ALLOW_SCIENTIFIC = 1 << 14, FLAG_PATH_REQUIRED = 1 << 18, FLAG_QUERY_REQUIRED = 1 << 19, FLAG_IPV4 = 1 << 20,
    FLAG_HOSTNAME = 1 << 20, FLAG_EMAIL_UNICODE = 1 << 20, FLAG_IPV6 = 1 << 21, FLAG_NO_RES_RANGE = 1 << 22,
    FLAG_NO_PRIV_RANGE = 1 << 23, REQUIRE_ARRAY = 1 << 24, REQUIRE_SCALAR = 1 << 25, FORCE_ARRAY = 1 << 26,
    NULL_ON_FAILURE = 1 << 27, THROW_ON_FAILURE = 1 << 28, FLAG_GLOBAL_RANGE = 1 << 29, FLAG_EMPTY_STRING_NULL = 256,
}

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![filter_var, filter_var_array, filter_list, filter_id],
    classes: &[
        BuiltinClass::new("Filter\\FilterException", "namespace Filter; class FilterException extends \\Exception {}"),
        BuiltinClass::new(FAILED, "namespace Filter; class FilterFailedException extends FilterException {}"),
    ],
    start: |engine| {
        crate::define_all(engine, CONSTANTS);
        for name in ["FILTER_SANITIZE_STRING", "FILTER_SANITIZE_STRIPPED"] {
            engine.deprecate_constant(name, "since 8.1, use htmlspecialchars() instead");
        }
    },
    ..Library::EMPTY
};

const FAILED: &str = "Filter\\FilterFailedException";
const NAMES: [(&str, i64); 21] = [
    ("int", VALIDATE_INT),
    ("boolean", VALIDATE_BOOL),
    ("float", VALIDATE_FLOAT),
    ("validate_regexp", VALIDATE_REGEXP),
    ("validate_domain", VALIDATE_DOMAIN),
    ("validate_url", VALIDATE_URL),
    ("validate_email", VALIDATE_EMAIL),
    ("validate_ip", VALIDATE_IP),
    ("validate_mac", VALIDATE_MAC),
    ("string", SANITIZE_STRING),
    ("stripped", SANITIZE_STRIPPED),
    ("encoded", SANITIZE_ENCODED),
    ("special_chars", SANITIZE_SPECIAL_CHARS),
    ("full_special_chars", SANITIZE_FULL_SPECIAL_CHARS),
    ("unsafe_raw", UNSAFE_RAW),
    ("email", SANITIZE_EMAIL),
    ("url", SANITIZE_URL),
    ("number_int", SANITIZE_NUMBER_INT),
    ("number_float", SANITIZE_NUMBER_FLOAT),
    ("add_slashes", SANITIZE_ADD_SLASHES),
    ("callback", CALLBACK),
];

fn name_of(filter: i64) -> Option<&'static str> {
    NAMES.iter().find(|&&(_, id)| id == filter).map(|&(name, _)| name)
}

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
    if name.is_empty() {
        return !is_host;
    }
    let name = name.strip_suffix('.').unwrap_or(name);
    name.len() <= 253
        && name.split('.').all(|label| (1..64).contains(&label.len()) && (!is_host || is_host_label(label)))
}

fn is_mac(text: &str, required_separator: Option<char>) -> bool {
    [(':', 6), ('-', 6), ('.', 3)].into_iter().any(|(separator, groups)| {
        let is_group = |group: &str| group.len() == 12 / groups && group.bytes().all(|byte| byte.is_ascii_hexdigit());
        required_separator.is_none_or(|required| required == separator)
            && text.split(separator).count() == groups
            && text.split(separator).all(is_group)
    })
}

impl Filter {
    /// `options` is this argument: the flags, or an array with `flags`, `options` and perhaps another `filter`.
    fn new(vm: &mut Vm, id: i64, options: &Value, argument: usize) -> Result<Self> {
        let field = |name: &[u8]| options.as_array()?.get_named(name).map(Value::copied);
        let id = field(b"filter").map_or(Ok(id), |id| vm.to_int(&id))?;
        let flags = field(b"flags").map_or(Ok(options.as_int().unwrap_or(0)), |flags| vm.to_int(&flags))?;
        let filter = Self { id, flags, options: field(b"options").unwrap_or(Value::NULL) };
        if filter.has(NULL_ON_FAILURE) && filter.has(THROW_ON_FAILURE) {
            return Err(value_error(
                vm,
                argument,
                "cannot use both FILTER_NULL_ON_FAILURE and FILTER_THROW_ON_FAILURE",
            ));
        }
        Ok(filter)
    }

    fn has(&self, flag: i64) -> bool {
        self.flags & flag != 0
    }

    fn option(&self, name: &str) -> Option<Value> {
        self.options.as_array()?.get_named(name.as_bytes()).map(Value::copied)
    }

    /// What stands for a value that has failed, without regard to the option `default`.
    fn failure(&self, vm: &mut Vm, reason: impl FnOnce() -> Str) -> Result<Value> {
        if self.has(THROW_ON_FAILURE) {
            return Err(vm.throw_new(FAILED, Str::concat(&[b"filter validation failed: ", &reason()])));
        }
        Ok(if self.has(NULL_ON_FAILURE) { Value::NULL } else { Value::FALSE })
    }

    /// An option that must be one character.
    fn character_option(&self, vm: &mut Vm, name: &str) -> Result<Option<char>> {
        match self.option(name).as_ref().and_then(Value::as_str).map(|text| &text[..]) {
            None => Ok(None),
            Some(&[byte]) => Ok(Some(byte.into())),
            Some(_) => Err(bad_option(vm, name, "must be one character long")),
        }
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

    fn float(&self, vm: &mut Vm, text: &str) -> Result<Option<f64>> {
        let point = self.character_option(vm, "decimal")?.unwrap_or('.');
        let separators = self.option("thousand").and_then(|it| it.into_str().ok()).unwrap_or_else(|| ",.'".into());
        if separators.is_empty() {
            return Err(bad_option(vm, "thousand", "must not be empty"));
        }
        let (whole, rest) = text.split_at(text.find([point, 'e', 'E']).unwrap_or(text.len()));
        let groups: Vec<_> = whole.split(|it: char| it.is_ascii() && separators.contains(&(it as u8))).collect();
        let is_grouped = (1..=3).contains(&groups[0].trim_start_matches(['+', '-']).len())
            && groups[1..].iter().all(|group| group.len() == 3);
        let has_other_point = point != '.' && (groups.concat() + rest).contains('.');
        if has_other_point || (groups.len() > 1 && !(is_grouped && self.has(FLAG_ALLOW_THOUSAND))) {
            return Ok(None);
        }
        let plain = groups.concat() + &rest.replace(point, ".");
        let underflows = |float: f64| float == 0.0 && plain.bytes().any(|byte| matches!(byte, b'1'..=b'9'));
        let float = number::parse(plain.as_bytes()).map(|number| number.to_float());
        Ok(float.filter(|&float| float.is_finite() && !underflows(float)))
    }

    fn in_range(&self, vm: &mut Vm, number: Option<Value>) -> Result<Option<Value>> {
        let Some(number) = number else { return Ok(None) };
        for (name, outside) in [("min_range", std::cmp::Ordering::Less), ("max_range", std::cmp::Ordering::Greater)] {
            let Some(bound) = self.option(name) else { continue };
            let bound = if self.id == VALIDATE_INT { vm.to_int(&bound)?.into() } else { vm.to_float(&bound)?.into() };
            if vm.compare(&number, &bound)? == outside {
                return Ok(None);
            }
        }
        Ok(Some(number))
    }

    fn is_ip(&self, text: &str) -> bool {
        let Ok(address) = text.parse() else { return false };
        let (family, is_private, is_reserved) = match address {
            IpAddr::V4(ip) => {
                (FLAG_IPV4, ip.is_private(), ip.is_link_local() || matches!(ip.octets()[0], 0 | 127 | 240..))
            }
            IpAddr::V6(ip) => (
                FLAG_IPV6,
                ip.is_unique_local(),
                ip.is_unicast_link_local() || ip.to_bits() < 2 || ip.to_ipv4_mapped().is_some(),
            ),
        };
        let is_excluded = is_private && self.has(FLAG_NO_PRIV_RANGE)
            || is_reserved && self.has(FLAG_NO_RES_RANGE)
            || (is_private || is_reserved || has_special_purpose(address)) && self.has(FLAG_GLOBAL_RANGE);
        !is_excluded && (self.has(family) || !self.has(FLAG_IPV4 | FLAG_IPV6))
    }

    fn is_url(&self, text: &str) -> bool {
        let Some([scheme, host, _, user, pass, path, query, _]) = super::url::components(text.as_bytes()) else {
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
        let has_good_login = [user, pass].iter().filter_map(Value::as_str).all(|part| is_login_part(part));
        has_good_host && has_good_login && !lacks_part && text.bytes().all(|byte| byte.is_ascii_graphic())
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
            SANITIZE_ADD_SLASHES | SANITIZE_FULL_SPECIAL_CHARS => true,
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
            b'\'' | b'"' if self.id == SANITIZE_STRING => !self.has(FLAG_NO_ENCODE_QUOTES),
            _ => byte < 32 && self.has(FLAG_ENCODE_LOW) || byte == b'&' && self.has(FLAG_ENCODE_AMP),
        };
        Ok(match self.id {
            SANITIZE_EMAIL | SANITIZE_URL => text,
            SANITIZE_ADD_SLASHES => addslashes(&text),
            SANITIZE_ENCODED => escape_bytes(
                &text,
                |byte| !byte.is_ascii_alphanumeric() && !b"-._".contains(&byte),
                push_percent_escape,
            ),
            SANITIZE_FULL_SPECIAL_CHARS => {
                crate::html::htmlentities(vm, &text, if self.has(FLAG_NO_ENCODE_QUOTES) { 0 } else { 3 }, None, false)?
            }
            SANITIZE_STRING => crate::html::strip_tags_of_any_shape(&escape_bytes(&text, is_special, push_entity)),
            _ => escape_bytes(&text, is_special, push_entity),
        })
    }

    fn scalar(&self, vm: &mut Vm, original: Str) -> Result<Option<Value>> {
        let text = original.lossy();
        let trimmed = text.trim_matches([' ', '\t', '\r', '\u{b}', '\n']);
        let is_valid = match self.id {
            VALIDATE_INT => return self.in_range(vm, self.integer(trimmed).map(Value::from)),
            VALIDATE_FLOAT => {
                let float = self.float(vm, trimmed)?;
                return self.in_range(vm, float.map(Value::from));
            }
            VALIDATE_BOOL => {
                return Ok(match &*trimmed.to_ascii_lowercase() {
                    "1" | "true" | "on" | "yes" => Some(Value::TRUE),
                    "0" | "false" | "off" | "no" | "" => Some(Value::FALSE),
                    _ => None,
                });
            }
            CALLBACK => {
                let Ok(callback) = vm.resolve_callable(&self.options)? else {
                    return Err(vm.type_error(format!("{}(): Option must be a valid callback", running_name(vm))));
                };
                return vm.call(&callback, [original.into()]).map(Some);
            }
            VALIDATE_REGEXP => {
                let pattern = self.option("regexp").and_then(|pattern| pattern.into_str().ok());
                let pattern = pattern.ok_or_else(|| bad_option(vm, "regexp", "is missing"))?;
                crate::pcre::is_match(vm, &pattern, &original)?
            }
            VALIDATE_URL => self.is_url(&text),
            VALIDATE_EMAIL => self.is_email(&text),
            VALIDATE_IP => self.is_ip(&text),
            VALIDATE_MAC => is_mac(&text, self.character_option(vm, "separator")?),
            VALIDATE_DOMAIN => is_domain(&text, self.has(FLAG_HOSTNAME)),
            _ => {
                let clean = self.sanitize(vm, &original)?;
                let may_be_null = self.id == SANITIZE_STRING || (self.id == UNSAFE_RAW && original.is_empty());
                let is_null = may_be_null && clean.is_empty() && self.has(FLAG_EMPTY_STRING_NULL);
                return Ok(Some(if is_null { Value::NULL } else { clean.into() }));
            }
        };
        Ok(is_valid.then(|| original.into()))
    }

    /// `open` has the addresses of the arrays that `value` is inside.
    fn apply(&self, vm: &mut Vm, value: &Value, open: &mut Ancestors) -> Result<Value> {
        match value.kind() {
            Kind::Array(array) => {
                vm.check_recursion(open.depth())?;
                if !open.enter(array.address()) {
                    return Ok(array.into());
                }
                let mut filtered = Array::new();
                for (key, element) in array.iter() {
                    filtered.insert(key, self.apply(vm, element, open)?);
                }
                open.leave(array.address());
                Ok(filtered.into())
            }
            Kind::Object(object) if Class::of(object).magic.to_string.is_none() => {
                let reason = || format!("object of type {} has no __toString() method", type_name(value)).into();
                self.failure(vm, reason).map(|failure| self.option("default").unwrap_or(failure))
            }
            _ => {
                let text = vm.to_str(value)?;
                if let Some(filtered) = self.scalar(vm, text.clone())? {
                    // PHP cannot tell a valid false from a failure that looks the same.
                    let seems_failed = matches!(filtered.kind(), Kind::Bool(false)) && !self.has(NULL_ON_FAILURE);
                    return Ok(self.option("default").filter(|_| seems_failed).unwrap_or(filtered));
                }
                let name = name_of(self.id).unwrap_or_default().as_bytes();
                let reason = || Str::concat(&[b"filter ", name, b" not satisfied by '", &text, b"'"]);
                self.failure(vm, reason).map(|failure| self.option("default").unwrap_or(failure))
            }
        }
    }

    /// Also checks that the value is an array, or is not one, as the flags ask.
    fn run(&self, vm: &mut Vm, value: &Value) -> Result<Value> {
        let takes_array = self.has(REQUIRE_ARRAY | FORCE_ARRAY) && !self.has(REQUIRE_SCALAR);
        let open = &mut Ancestors::default();
        match value.as_array() {
            Some(_) if takes_array || (self.id == CALLBACK && !self.options.is_null()) => self.apply(vm, value, open),
            Some(_) => self.failure(vm, || "not a scalar value (got an array)".into()),
            None if self.has(REQUIRE_ARRAY) => {
                self.failure(vm, || format!("not an array (got {})", type_name(value)).into())
            }
            None if self.has(FORCE_ARRAY) => Ok(Array::from_iter([self.apply(vm, value, open)?]).into()),
            None => self.apply(vm, value, open),
        }
    }
}

fn bad_option(vm: &mut Vm, name: &str, complaint: &str) -> jitlab_vm::Thrown {
    vm.throw_new("ValueError", format!("{}(): \"{name}\" option {complaint}", running_name(vm)))
}

fn push_entity(byte: u8, out: &mut Str) {
    out.push_bytes(format!("&#{byte};").as_bytes());
}

/// Whether RFC 6890 sets the address aside, other than as private or reserved.
fn has_special_purpose(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(ip) => {
            ip.is_documentation() || matches!(ip.octets(), [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..])
        }
        IpAddr::V6(ip) => matches!(ip.segments(), [0x100, 0, 0, 0, ..] | [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002, ..]),
    }
}

/// Whether this may be the user or the password in a URL.
fn is_login_part(text: &[u8]) -> bool {
    let is_allowed = |(at, byte): (usize, &u8)| match byte {
        b'%' => hex_byte(&text[at + 1..]).is_some(),
        _ => byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:".contains(byte),
    };
    text.iter().enumerate().all(is_allowed)
}

/// An address in brackets.
fn is_address_literal(text: &str, prefix: &str) -> bool {
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inner.is_some_and(|inner| inner.strip_prefix(prefix).unwrap_or(inner).parse::<IpAddr>().is_ok())
}

/// What `filter_input` gives for the variable of this name, or for its absence: the opposite of a failure.
pub(crate) fn filter_found(
    vm: &mut Vm,
    name: &Str,
    found: Option<Value>,
    filter: i64,
    options: &Value,
) -> Result<Value> {
    if !is_known(vm, filter)? {
        return Ok(Value::FALSE);
    }
    let filter = Filter::new(vm, filter, options, 4)?;
    match found {
        Some(value) => filter.run(vm, &value),
        None if let Some(default) = filter.option("default") => Ok(default),
        None if filter.has(THROW_ON_FAILURE) => Err(vm.throw_new(FAILED, format!("input value '{name}' not found"))),
        None => Ok(if filter.has(NULL_ON_FAILURE) { Value::FALSE } else { Value::NULL }),
    }
}

/// Warns if it is not.
fn is_known(vm: &mut Vm, filter: i64) -> Result<bool> {
    if name_of(filter).is_none() {
        warn(vm, format_args!("Unknown filter with ID {filter}"))?;
    }
    Ok(name_of(filter).is_some())
}

#[builtin]
fn filter_var(
    vm: &mut Vm,
    value: &Value,
    #[default(DEFAULT)]
    #[spelled("FILTER_DEFAULT")]
    filter: i64,
    #[php("array|int")]
    #[default(0_i64)]
    options: &Value,
) -> Result<Value> {
    if !is_known(vm, filter)? {
        return Ok(Value::FALSE);
    }
    Filter::new(vm, filter, options, 3)?.run(vm, value)
}

/// `options` is one filter for all the elements, or has the filter or the options for each one that is wanted.
#[builtin]
#[returns("array|false|null")]
pub(crate) fn filter_var_array(
    vm: &mut Vm,
    array: &Array,
    #[php("array|int")]
    #[default(DEFAULT)]
    #[spelled("FILTER_DEFAULT")]
    options: &Value,
    #[default(true)] add_empty: bool,
) -> Result<Value> {
    let Some(definitions) = options.as_array() else {
        return filter_var(vm, &array.into(), options.as_int().unwrap_or(DEFAULT), &REQUIRE_ARRAY.into());
    };
    let mut filtered = Array::new();
    for (key, definition) in definitions.iter() {
        match key {
            Key::Int(_) => return Err(vm.argument_error("TypeError", 2, "must contain only string keys")),
            Key::Str(name) if name.is_empty() => return Err(value_error(vm, 2, "cannot contain empty keys")),
            Key::Str(_) => {}
        }
        let definition = definition.copied();
        match array.get(key).map(Value::copied) {
            Some(value) if definition.as_array().is_some() => {
                filtered.insert(key, Filter::new(vm, DEFAULT, &definition, 2)?.run(vm, &value)?);
            }
            Some(value) => {
                let filter = Filter { id: vm.to_int(&definition)?, flags: FLAG_NONE, options: Value::NULL };
                is_known(vm, filter.id)?;
                filtered.insert(key, filter.run(vm, &value)?);
            }
            None if add_empty => filtered.insert(key, Value::NULL),
            None => {}
        }
    }
    Ok(filtered.into())
}

#[builtin]
fn filter_list() -> Array {
    NAMES.iter().map(|&(name, _)| name).collect()
}

#[builtin]
fn filter_id(name: &Str) -> OrFalse<i64> {
    let name = if **name == *b"bool" { b"boolean" } else { &name[..] };
    OrFalse(NAMES.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, id)| id))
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
