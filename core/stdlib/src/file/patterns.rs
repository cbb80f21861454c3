//! The shell's wildcards.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};

use super::{as_path, checked_path};
use crate::define_all;
use crate::running::unsupported;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![find_paths, fnmatch],
    start: |engine| {
        define_all(
            engine,
            &[
                ("GLOB_MARK", MARK),
                ("GLOB_NOCHECK", KEEP_PATTERN),
                ("GLOB_NOSORT", ANY_ORDER),
                ("GLOB_BRACE", BRACES),
                ("GLOB_ONLYDIR", ONLY_FOLDERS),
            ],
        );
        define_all(
            engine,
            &[
                ("FNM_PATHNAME", PATH_NAME),
                ("FNM_NOESCAPE", NO_ESCAPE),
                ("FNM_PERIOD", PERIOD),
                ("FNM_CASEFOLD", FOLD_CASE),
            ],
        );
    },
    ..Library::EMPTY
};

const MARK: i64 = 8;
const KEEP_PATTERN: i64 = 16;
const ANY_ORDER: i64 = 32;
const BRACES: i64 = 128;
const ONLY_FOLDERS: i64 = 1 << 30;

const PATH_NAME: i64 = 1;
const NO_ESCAPE: i64 = 2;
const PERIOD: i64 = 4;
const FOLD_CASE: i64 = 16;

/// Respells a pattern for the `glob` crate, which has no backslash and gives `**` a meaning.
fn matcher(pattern: &[u8], has_escapes: bool) -> Option<glob::Pattern> {
    let text = String::from_utf8_lossy(pattern);
    let (mut respelled, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' if has_escapes => respelled += &glob::Pattern::escape(&characters.next()?.to_string()),
            '*' if respelled.ends_with('*') => {}
            '^' if respelled.ends_with('[') => respelled.push('!'),
            _ => respelled.push(character),
        }
    }
    glob::Pattern::new(&respelled).or_else(|_| glob::Pattern::new(&glob::Pattern::escape(&text))).ok()
}

#[builtin]
fn fnmatch(pattern: &Str, filename: &Str, #[default(0_i64)] flags: i64) -> bool {
    let options = glob::MatchOptions {
        case_sensitive: flags & FOLD_CASE == 0,
        require_literal_separator: flags & PATH_NAME != 0,
        require_literal_leading_dot: flags & PERIOD != 0,
    };
    matcher(pattern, flags & NO_ESCAPE == 0).is_some_and(|matcher| matcher.matches_with(&filename.lossy(), options))
}

/// The patterns that `a{b,c}` stands for, in order.
fn alternatives(pattern: &[u8]) -> Vec<Vec<u8>> {
    let (mut depth, mut marks) = (0, Vec::new());
    for (at, byte) in pattern.iter().enumerate() {
        depth += usize::from(*byte == b'{');
        if depth == 1 && b"{,}".contains(byte) {
            marks.push(at);
        }
        if depth == 1 && *byte == b'}' {
            let choose =
                |ends: &[usize]| [&pattern[..marks[0]], &pattern[ends[0] + 1..ends[1]], &pattern[at + 1..]].concat();
            return marks.windows(2).flat_map(|ends| alternatives(&choose(ends))).collect();
        }
        depth -= usize::from(*byte == b'}' && depth > 0);
    }
    vec![pattern.to_vec()]
}

/// Walks a component at a time, so that the results keep the pattern's own spelling, as C's `glob` does.
fn expand(pattern: &[u8]) -> Vec<Vec<u8>> {
    let mut paths = vec![Vec::new()];
    for piece in pattern.split_inclusive(|&byte| byte == b'/') {
        let (component, slash) = piece.split_at(piece.len() - usize::from(piece.ends_with(b"/")));
        let has_wildcard = memchr::memchr3(b'*', b'?', b'[', component).is_some();
        let Some(matcher) = matcher(component, true).filter(|_| has_wildcard) else {
            paths.iter_mut().for_each(|path| path.extend(piece));
            continue;
        };
        for folder in std::mem::take(&mut paths) {
            let Ok(entries) = as_path(&[&folder[..], b"."].concat()).read_dir() else { continue };
            let names = entries
                .flatten()
                .map(|entry| entry.file_name())
                .chain([".".into(), "..".into()])
                .filter(|name| component.starts_with(b".") || !name.as_encoded_bytes().starts_with(b"."))
                .filter(|name| matcher.matches(&name.to_string_lossy()));
            paths.extend(names.map(|name| [&folder[..], name.as_encoded_bytes(), slash].concat()));
        }
    }
    paths.retain(|path| as_path(path).symlink_metadata().is_ok());
    paths.sort();
    paths
}

#[builtin("glob")]
fn find_paths(vm: &mut Vm, pattern: &Str, #[default(0_i64)] flags: i64) -> Result<Array> {
    checked_path(vm, pattern, 1)?;
    if flags & !(MARK | KEEP_PATTERN | ANY_ORDER | BRACES | ONLY_FOLDERS) != 0 {
        return Err(unsupported(vm, 2));
    }
    let patterns = if flags & BRACES != 0 { alternatives(pattern) } else { vec![pattern.to_vec()] };
    let paths = patterns
        .iter()
        .flat_map(|pattern| expand(pattern))
        .filter(|path| flags & ONLY_FOLDERS == 0 || as_path(path).is_dir());
    let is_marked = |path: &[u8]| flags & MARK != 0 && !path.ends_with(b"/") && as_path(path).is_dir();
    let found: Array = paths.map(|path| Str::concat(&[&path, if is_marked(&path) { b"/" } else { b"" }])).collect();
    Ok(if found.is_empty() && flags & KEEP_PATTERN != 0 { Array::from_iter([pattern]) } else { found })
}
