//! The shell's wildcards.

use std::ffi::{CStr, CString, c_int};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};

use super::{MAX_PATH_LENGTH, as_path, checked_path};
use crate::define_all;
use crate::running::warn;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![find_paths, fnmatch],
    start: |engine| {
        define_all(
            engine,
            &[
                ("GLOB_MARK", MARK),
                ("GLOB_ERR", STOP_ON_ERROR),
                ("GLOB_NOESCAPE", NO_ESCAPE),
                ("GLOB_AVAILABLE_FLAGS", ALL_FLAGS),
                ("GLOB_NOCHECK", KEEP_PATTERN),
                ("GLOB_NOSORT", ANY_ORDER),
                ("GLOB_BRACE", BRACES),
                ("GLOB_ONLYDIR", ONLY_FOLDERS),
            ],
        );
        define_all(
            engine,
            &[
                ("FNM_PATHNAME", libc::FNM_PATHNAME.into()),
                ("FNM_NOESCAPE", libc::FNM_NOESCAPE.into()),
                ("FNM_PERIOD", libc::FNM_PERIOD.into()),
                ("FNM_CASEFOLD", libc::FNM_CASEFOLD.into()),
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
const STOP_ON_ERROR: i64 = 4;
const NO_ESCAPE: i64 = 4096;
const ALL_FLAGS: i64 = STOP_ON_ERROR | MARK | KEEP_PATTERN | ANY_ORDER | BRACES | NO_ESCAPE | ONLY_FOLDERS;

/// PHP's flags for `glob`, and the C library's.
const C_FLAGS: [(i64, c_int); 6] = [
    (STOP_ON_ERROR, libc::GLOB_ERR),
    (MARK, libc::GLOB_MARK),
    (KEEP_PATTERN, libc::GLOB_NOCHECK),
    (ANY_ORDER, libc::GLOB_NOSORT),
    (BRACES, libc::GLOB_BRACE),
    (NO_ESCAPE, libc::GLOB_NOESCAPE),
];

/// The argument at this position, or nothing after a warning if it is too long.
fn c_string(vm: &mut Vm, text: &[u8], argument: usize, what: &str) -> Result<Option<CString>> {
    checked_path(vm, text, argument)?;
    if text.len() >= MAX_PATH_LENGTH {
        return warn(vm, format_args!("{what} exceeds the maximum allowed length of {MAX_PATH_LENGTH} characters"))
            .map(|()| None);
    }
    Ok(CString::new(text).ok())
}

#[builtin]
fn fnmatch(vm: &mut Vm, pattern: &Str, filename: &Str, #[default(0_i64)] flags: i64) -> Result<bool> {
    checked_path(vm, pattern, 1)?;
    let Some(filename) = c_string(vm, filename, 2, "Filename")? else { return Ok(false) };
    let Some(pattern) = c_string(vm, pattern, 1, "Pattern")? else { return Ok(false) };
    // SAFETY: both are C strings.
    Ok(unsafe { libc::fnmatch(pattern.as_ptr(), filename.as_ptr(), flags as c_int) } == 0)
}

/// The paths that match, or nothing for a failure.
pub(super) fn expand(pattern: &[u8], flags: i64) -> Option<Vec<Str>> {
    let pattern = CString::new(pattern).ok()?;
    let c_flags = C_FLAGS.iter().filter(|(own, _)| flags & own != 0).map(|(_, flag)| flag).sum();
    // SAFETY: zeros are a valid `glob_t`, which the call fills with `gl_pathc` C strings. They are copied before they
    // are freed.
    unsafe {
        let mut found: libc::glob_t = std::mem::zeroed();
        let status = libc::glob(pattern.as_ptr(), c_flags, None, &mut found);
        let count = if status == 0 { found.gl_pathc } else { 0 };
        let paths = (0..count).map(|index| CStr::from_ptr(*found.gl_pathv.add(index)).to_bytes().into()).collect();
        libc::globfree(&mut found);
        matches!(status, 0 | libc::GLOB_NOMATCH).then_some(paths)
    }
}

#[builtin("glob")]
fn find_paths(vm: &mut Vm, pattern: &Str, #[default(0_i64)] flags: i64) -> Result<OrFalse<Array>> {
    if c_string(vm, pattern, 1, "Pattern")?.is_none() {
        return Ok(OrFalse(None));
    }
    if flags & !ALL_FLAGS != 0 {
        return warn(vm, "At least one of the passed flags is invalid or not supported on this platform")
            .map(|()| OrFalse(None));
    }
    let is_wanted = |path: &Str| flags & ONLY_FOLDERS == 0 || as_path(path).is_dir();
    Ok(OrFalse(expand(pattern, flags).map(|paths| paths.into_iter().filter(is_wanted).collect())))
}
