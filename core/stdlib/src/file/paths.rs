//! Takes paths apart, without looking at any file.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use crate::define_all;
use crate::running::value_error;

const DIRNAME: i64 = 1;
const BASENAME: i64 = 2;
const EXTENSION: i64 = 4;
const FILENAME: i64 = 8;
const ALL_PARTS: i64 = 15;

fn without_trailing_slashes(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1)]
}

pub(super) fn last_component(path: &[u8]) -> &[u8] {
    without_trailing_slashes(path).rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub(super) fn parent(path: &[u8]) -> &[u8] {
    let trimmed = without_trailing_slashes(path);
    match without_trailing_slashes(&trimmed[..trimmed.len() - last_component(trimmed).len()]) {
        [] if path.is_empty() => b"",
        [] if path[0] == b'/' => b"/",
        [] => b".",
        parent => parent,
    }
}

#[builtin]
fn basename(path: &Str, #[default("")] suffix: &Str) -> Str {
    let name = last_component(path);
    name.strip_suffix(&suffix[..]).filter(|stem| !stem.is_empty()).unwrap_or(name).into()
}

#[builtin(pure)]
fn dirname(vm: &mut Vm, path: &Str, #[default(1_i64)] levels: i64) -> Result<Str> {
    if levels < 1 {
        return Err(value_error(vm, 2, "must be greater than or equal to 1"));
    }
    Ok((0..levels.min(path.len() as i64)).fold(&path[..], |path, _| parent(path)).into())
}

#[builtin]
fn pathinfo(
    path: &Str,
    #[default(ALL_PARTS)]
    #[spelled("PATHINFO_ALL")]
    flags: i64,
) -> Value {
    let name = last_component(path);
    let dot = memchr::memrchr(b'.', name);
    let mut parts = Array::new();
    for (flag, key, part) in [
        (DIRNAME, "dirname", Some(parent(path)).filter(|folder| !folder.is_empty())),
        (BASENAME, "basename", Some(name)),
        (EXTENSION, "extension", dot.map(|dot| &name[dot + 1..])),
        (FILENAME, "filename", Some(&name[..dot.unwrap_or(name.len())])),
    ] {
        if flags & flag != 0 && part.is_some() {
            parts.insert_named(key, part);
        }
    }
    if flags == ALL_PARTS { parts.into() } else { parts.values().next().cloned().unwrap_or_else(|| "".into()) }
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![basename, dirname, pathinfo],
    start: |engine| {
        define_all(
            engine,
            &[
                ("PATHINFO_DIRNAME", DIRNAME),
                ("PATHINFO_BASENAME", BASENAME),
                ("PATHINFO_EXTENSION", EXTENSION),
                ("PATHINFO_FILENAME", FILENAME),
                ("PATHINFO_ALL", ALL_PARTS),
            ],
        );
    },
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn slashes_are_trimmed_as_php_does() {
        let code = r#"
            foreach (["", "/", "a", "/a", "a//b.c.d//", ".e"] as $path) {
                echo dirname($path), "|", basename($path, ".d"), "|", pathinfo($path, PATHINFO_EXTENSION), " ";
            }
            echo dirname("/a/b/c", 2);
        "#;
        assert_eq!(php(code), "|| /|| .|a| /|a| a|b.c|d .|.e|e /a");
    }
}
