//! `getopt`.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Ref, Result, Str, Value, Vm, builtin, builtins};

pub(super) static LIBRARY: Library = Library { functions: builtins![getopt], ..Library::EMPTY };

/// One colon after a name requires a value, and two allow one.
fn colons(after_name: &[u8]) -> usize {
    after_name.iter().take(2).take_while(|&&byte| byte == b':').count()
}

/// A repeated option gathers its values in a list.
fn note(found: &mut Array, name: &[u8], value: Option<&[u8]>) {
    let (name, value) = (Str::from(name), value.map_or(Value::FALSE, Value::from));
    let entry = match found.get(&name).cloned() {
        None => value,
        Some(earlier) => {
            let mut all = earlier.into_array().unwrap_or_else(|only| Array::from_iter([only]));
            all.push(value);
            all.into()
        }
    };
    found.insert(&name, entry);
}

#[builtin]
fn getopt(
    vm: &mut Vm,
    short_options: &Str,
    #[default(Array::new())] long_options: &Array,
    rest_index: Option<&Ref>,
) -> Result<Array> {
    let global = |name: &str| vm.request.globals.get(&name.into())?.into_dereferenced().into_array().ok();
    let arguments =
        global("_SERVER").and_then(|server| server.get_named(b"argv")?.copied().into_array().ok()).or(global("argv"));
    let mut texts = |array: &Array| array.values().map(|value| vm.to_str(value)).collect::<Result<Vec<_>>>();
    let (arguments, long_options) = (texts(&arguments.unwrap_or_default())?, texts(long_options)?);
    let (mut found, mut unread) = (Array::new(), arguments.iter().skip(1).map(|argument| &argument[..]).peekable());
    while let Some(argument) = unread.next_if(|argument| matches!(argument, [b'-', _, ..])) {
        let mut take = |name: &[u8], colons: usize, attached: Option<&[u8]>| match (colons, attached) {
            (0, _) => note(&mut found, name, None),
            (1, None) => unread.next().into_iter().for_each(|value| note(&mut found, name, Some(value))),
            _ => note(&mut found, name, attached),
        };
        match argument {
            b"--" => break,
            [b'-', b'-', option @ ..] => {
                let mut parts = option.splitn(2, |&byte| byte == b'=');
                let name = parts.next().unwrap_or_default();
                let mut known = long_options.iter().filter_map(|known| known.strip_prefix(name));
                if let Some(marks) = known.find(|marks| colons(marks) == marks.len()) {
                    take(name, marks.len(), parts.next());
                }
            }
            _ => {
                for (at, &letter) in
                    argument.iter().enumerate().skip(1).filter(|(_, letter)| letter.is_ascii_alphanumeric())
                {
                    let Some(known) = memchr::memchr(letter, short_options) else { continue };
                    let (colons, rest) = (colons(&short_options[known + 1..]), &argument[at + 1..]);
                    take(&[letter], colons, (!rest.is_empty()).then(|| rest.strip_prefix(b"=").unwrap_or(rest)));
                    if colons > 0 {
                        break;
                    }
                }
            }
        }
    }
    if let Some(index) = rest_index {
        vm.assign_reference(index, (arguments.len() - unread.count()).max(1).into())?;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn options_end_at_the_first_operand() {
        let code = "$_SERVER['argv'] = explode(' ', 'x -vv -n5 -o out --size=3 --quick file -v');
            echo json_encode([getopt('vn:o:', ['size:', 'quick::'], $rest), $rest]);";
        assert_eq!(php(code), r#"[{"v":[false,false],"n":"5","o":"out","size":"3","quick":false},7]"#);
    }
}
