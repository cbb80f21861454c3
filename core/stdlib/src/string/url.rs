//! URLs and query strings.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Class, ClassKind, Key, Kind, Object, Ref, Result, Str, Value, Vm, builtin, builtins};

use super::bytes::{cut, map_bytes};
use super::escapes::{leading_digits, rawurlencode, urlencode};
use crate::ancestors::Ancestors;
use crate::running::value_error;
use crate::web::variables::{Variables, most_variables, too_many_variables};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![parse_url, parse_str, http_build_query],
    start: |engine| {
        for (number, name) in COMPONENTS.iter().enumerate() {
            engine.define(format!("PHP_URL_{}", name.to_ascii_uppercase()), number);
        }
        engine.define("PHP_QUERY_RFC1738", RFC1738);
        engine.define("PHP_QUERY_RFC3986", RFC3986);
    },
    ..Library::EMPTY
};

const COMPONENTS: [&str; 8] = ["scheme", "host", "port", "user", "pass", "path", "query", "fragment"];
const RFC1738: i64 = 1;
const RFC3986: i64 = 2;

/// The scheme, whether an authority follows it, and the rest.
fn split_scheme(url: &[u8]) -> (Option<&[u8]>, bool, &[u8]) {
    let (head, Some(tail)) = cut(url, b':') else {
        return (None, url.starts_with(b"//"), url.strip_prefix(b"//").unwrap_or(url));
    };
    let digits = leading_digits(tail, 10, 6).1;
    let is_port = (1..6).contains(&digits) && matches!(tail[digits..], [] | [b'/', ..]);
    let is_scheme = !head.is_empty() && head.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+.-".contains(byte));
    match (url, tail) {
        ([b'/', b'/', rest @ ..], _) => (None, true, rest),
        _ if is_port && !head.iter().any(|byte| b"?#".contains(byte)) => (None, true, url),
        _ if !is_scheme => (None, false, url),
        (_, [b'/', b'/', b'/', _, b':', ..]) if head.eq_ignore_ascii_case(b"file") => (Some(head), false, &tail[3..]),
        (_, [b'/', b'/', b'/', ..]) if head.eq_ignore_ascii_case(b"file") => (Some(head), false, &tail[2..]),
        (_, [b'/', b'/', rest @ ..]) => (Some(head), true, rest),
        _ => (Some(head), false, tail),
    }
}

/// The values of [`COMPONENTS`], or nothing if the host or the port is wrong.
pub(super) fn components(url: &[u8]) -> Option<[Value; 8]> {
    // What starts with a colon is a port, which this one lacks.
    if url == b":" {
        return None;
    }
    let (scheme, has_authority, mut rest) = split_scheme(url);
    let (mut host, mut port, mut user, mut pass) = (None, None, None, None);
    if has_authority {
        let mut authority;
        (authority, rest) = rest.split_at(rest.iter().take_while(|byte| !b"/?#".contains(byte)).count());
        if let Some(at) = memchr::memrchr(b'@', authority) {
            let login = cut(&authority[..at], b':');
            (user, pass, authority) = (Some(login.0), login.1, &authority[at + 1..]);
        }
        if let Some(at) = memchr::memrchr(b':', authority).filter(|_| !matches!(authority, [b'[', .., b']'])) {
            match (leading_digits(&authority[at + 1..], 10, 5), authority.len() - at - 1) {
                (_, 0) => {}
                ((number @ ..=0xffff, 1..), ..=5) => port = Some(i64::from(number)),
                _ => return None,
            }
            authority = &authority[..at];
        }
        host = Some((!authority.is_empty()).then_some(authority)?);
    }
    let (rest, fragment) = cut(rest, b'#');
    let (path, query) = cut(rest, b'?');
    let path = (!path.is_empty() || url.is_empty()).then_some(path);
    let clean = |part: &[u8]| map_bytes(&part.into(), |byte| if byte.is_ascii_control() { b'_' } else { byte });
    let [scheme, host, user, pass, path, query, fragment] =
        [scheme, host, user, pass, path, query, fragment].map(|part| part.map(clean).into());
    Some([scheme, host, port.into(), user, pass, path, query, fragment])
}

#[builtin]
#[returns("array|string|int|false|null")]
fn parse_url(vm: &mut Vm, url: &Str, #[default(-1_i64)] component: i64) -> Result<Value> {
    let Some(values) = components(url) else { return Ok(Value::FALSE) };
    if let Ok(index) = usize::try_from(component) {
        let complaint = || format!("must be a valid URL component identifier, {component} given");
        return values.get(index).cloned().ok_or_else(|| value_error(vm, 2, &complaint()));
    }
    let mut present = Array::new();
    for (name, value) in COMPONENTS.iter().zip(values).filter(|(_, value)| !value.is_null()) {
        present.insert_named(name, value);
    }
    Ok(present.into())
}

#[builtin]
fn parse_str(vm: &mut Vm, string: &Str, result: &Ref) -> Result<()> {
    let mut variables = Variables::new(vm);
    if !variables.add_encoded(string, vm.ini("arg_separator.input"), most_variables(vm)) {
        vm.warn(too_many_variables(vm))?;
    }
    vm.assign_reference(result, variables.array.into()).map(drop)
}

struct QueryBuilder<'a> {
    numeric_prefix: &'a [u8],
    separator: &'a [u8],
    encode: fn(&Str) -> Str,
    /// The addresses of the arrays and objects being written, so that one that holds itself is left out.
    open: Ancestors,
    out: Str,
}

impl QueryBuilder<'_> {
    fn add(&mut self, vm: &mut Vm, name: Option<&Str>, value: &Value) -> Result<()> {
        let (address, members) = match value.kind() {
            Kind::Null | Kind::Resource(_) => return Ok(()),
            Kind::Array(array) => (array.address(), array.clone()),
            Kind::Object(object) if Class::of(object).kind == ClassKind::Enum => {
                return self.add_case(vm, name, object);
            }
            Kind::Object(object) => (object.address(), Class::visible_properties(object, vm.scope())),
            kind => {
                let text = if matches!(kind, Kind::Bool(false)) { Str::byte(b'0') } else { vm.to_str(value)? };
                let separator = if self.out.is_empty() { b"" } else { self.separator };
                self.out.push_bytes(&Str::concat(&[
                    separator,
                    name.map_or(b"", |name| name),
                    b"=",
                    &(self.encode)(&text),
                ]));
                return Ok(());
            }
        };
        vm.check_recursion(self.open.depth())?;
        if !self.open.enter(address) {
            return Ok(());
        }
        for (key, member) in members.iter() {
            let encoded = (self.encode)(&key.to_str());
            let name = match (name, key) {
                (Some(outer), _) => Str::concat(&[outer, b"%5B", &encoded, b"%5D"]),
                (None, Key::Int(_)) if value.as_object().is_none() => Str::concat(&[self.numeric_prefix, &encoded]),
                (None, _) => encoded,
            };
            self.add(vm, Some(&name), &member.copied())?;
        }
        self.open.leave(address);
        Ok(())
    }

    fn add_case(&mut self, vm: &mut Vm, name: Option<&Str>, case: &Object) -> Result<()> {
        let class = &Class::of(case).name;
        match case.slots() {
            _ if name.is_none() => {
                Err(vm.argument_error("TypeError", 1, format!("must not be an enum, {class} given")))
            }
            [_, backing] => self.add(vm, name, backing),
            _ => Err(vm.throw_new("ValueError", format!("Unbacked enum {class} cannot be converted to a string"))),
        }
    }
}

#[builtin]
fn http_build_query(
    vm: &mut Vm,
    #[php("object|array")] data: &Value,
    #[default("")] numeric_prefix: &Str,
    arg_separator: Option<&Str>,
    #[default(RFC1738)]
    #[spelled("PHP_QUERY_RFC1738")]
    encoding_type: i64,
) -> Result<Str> {
    let separator = arg_separator.cloned().unwrap_or_else(|| vm.ini("arg_separator.output").into());
    let encode = if encoding_type == RFC3986 { rawurlencode } else { urlencode };
    let mut builder =
        QueryBuilder { numeric_prefix, separator: &separator, encode, open: Ancestors::default(), out: Str::empty() };
    builder.add(vm, None, data)?;
    Ok(builder.out)
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn urls_are_taken_apart() {
        assert_eq!(
            json_of(r#"parse_url("s://u:p@h:8/a?q#f"), parse_url("h:80"), parse_url("s:///a")"#),
            r#"[{"scheme":"s","host":"h","port":8,"user":"u","pass":"p","path":"\/a","query":"q","fragment":"f"},{"host":"h","port":80},false]"#
        );
    }

    #[test]
    fn query_strings_nest() {
        assert_eq!(
            json_of(r#"parse_str("a.b=1&c[]=2&c[k]=+", $r), $r, http_build_query([[false, null], "k" => "a b"], "n")"#),
            r#"[null,{"a_b":"1","c":{"0":"2","k":" "}},"n0%5B0%5D=0&k=a+b"]"#
        );
    }
}
