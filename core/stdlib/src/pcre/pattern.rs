//! From PHP's `/pattern/modifiers` to compiled code, with a cache, and the record of the last failure.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use jitlab_vm::{Interned, Result, Str, Vm};
use pcre2_sys as sys;
use rustc_hash::FxHashMap;

use super::binding::{Captures, Code, Context, Search};
use crate::running::warn;
use crate::string::bytes::is_space;

const CACHE_CAPACITY: usize = 4096;

/// The values of `preg_last_error`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Failure {
    #[default]
    None,
    Internal,
    BacktrackLimit,
    RecursionLimit,
    BadUtf8,
    BadUtf8Offset,
    JitStackLimit,
}

impl Failure {
    fn of(error: i32) -> Self {
        match error {
            sys::PCRE2_ERROR_MATCHLIMIT => Self::BacktrackLimit,
            sys::PCRE2_ERROR_DEPTHLIMIT => Self::RecursionLimit,
            sys::PCRE2_ERROR_BADUTFOFFSET => Self::BadUtf8Offset,
            sys::PCRE2_ERROR_JIT_STACKLIMIT => Self::JitStackLimit,
            sys::PCRE2_ERROR_UTF8_ERR21..=sys::PCRE2_ERROR_UTF8_ERR1 => Self::BadUtf8,
            _ => Self::Internal,
        }
    }
}

#[derive(Default)]
struct Shared {
    context: Context,
    last_failure: Cell<Failure>,
    /// The count of changes to the settings when the context last took its limits from them.
    limits_read_at: Cell<Option<u64>>,
}

/// A pattern's text, hashed by the code that the string already has.
#[derive(PartialEq, Eq)]
struct Source(Str);

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0.hash_code());
    }
}

/// What the engine keeps from one request to the next, by the patterns' text.
#[derive(Default)]
struct CompiledPatterns(FxHashMap<Box<[u8]>, Rc<Compiled>>);

struct Compiled {
    code: Code,
    /// The name of each group, or nothing at all if none has one.
    names: Vec<Option<Interned>>,
    /// The setting `pcre.jit` when it was compiled.
    wanted_jit: bool,
}

/// The patterns that this request has used.
#[derive(Default)]
struct Cache {
    patterns: FxHashMap<Source, Rc<Pattern>>,
    recent: Recent,
    shared: Rc<Shared>,
}

/// The last pattern for each of a few hashes, under the very string that asked for it.
struct Recent([Option<(Str, Rc<Pattern>)>; 512]);

impl Default for Recent {
    fn default() -> Self {
        Self([const { None }; _])
    }
}

impl Recent {
    #[inline(always)]
    fn place_of(&mut self, source: &Str) -> &mut Option<(Str, Rc<Pattern>)> {
        let place = source.hash_code() as usize % self.0.len();
        &mut self.0[place]
    }
}

pub(super) fn last_failure(vm: &mut Vm) -> Failure {
    vm.state::<Cache>().shared.last_failure.get()
}

pub(super) struct Pattern {
    compiled: Rc<Compiled>,
    shared: Rc<Shared>,
}

impl Pattern {
    /// Gives the pattern ready to match, or warns of what is wrong with it.
    #[inline(always)]
    pub fn get(vm: &mut Vm, source: &Str) -> Result<Option<Rc<Self>>> {
        let settings = Some(vm.request.ini_changes);
        match vm.state::<Cache>().recent.place_of(source) {
            Some((known, pattern)) if known == source && pattern.shared.limits_read_at.get() == settings => {
                pattern.shared.last_failure.set(Failure::None);
                Ok(Some(pattern.clone()))
            }
            _ => Self::find(vm, source),
        }
    }

    #[inline(never)]
    fn find(vm: &mut Vm, text: &Str) -> Result<Option<Rc<Self>>> {
        let source = Source(text.clone());
        let pattern = match vm.state::<Cache>().patterns.get(&source) {
            Some(known) => known.clone(),
            None => match Self::for_request(vm, source) {
                Ok(compiled) => compiled,
                Err(complaint) => {
                    warn(vm, complaint)?;
                    vm.state::<Cache>().shared.last_failure.set(Failure::Internal);
                    return Ok(None);
                }
            },
        };
        if pattern.shared.limits_read_at.replace(Some(vm.request.ini_changes)) != Some(vm.request.ini_changes) {
            let limit = |name| vm.ini_number(name) as u32;
            pattern.shared.context.set_backtrack_limit(limit("pcre.backtrack_limit"));
            // Even compiled patterns are interpreted when they retry after an empty match.
            pattern.shared.context.set_recursion_limit(limit("pcre.recursion_limit"));
        }
        pattern.shared.last_failure.set(Failure::None);
        *vm.state::<Cache>().recent.place_of(text) = Some((text.clone(), pattern.clone()));
        Ok(Some(pattern))
    }

    #[cold]
    fn for_request(vm: &mut Vm, source: Source) -> std::result::Result<Rc<Self>, String> {
        let jit = vm.ini_is_on("pcre.jit");
        let known = vm.engine.cached::<CompiledPatterns>().0.get(&source.0[..]);
        let compiled = match known.filter(|known| known.wanted_jit == jit && known.code.is_usable()) {
            Some(known) => known.clone(),
            None => Self::compile(vm, &source.0, jit)?,
        };
        let cache = vm.state::<Cache>();
        if cache.patterns.len() >= CACHE_CAPACITY {
            cache.patterns.clear();
        }
        let pattern = Rc::new(Self { compiled, shared: cache.shared.clone() });
        cache.patterns.insert(source, pattern.clone());
        Ok(pattern)
    }

    fn compile(vm: &mut Vm, source: &Str, jit: bool) -> std::result::Result<Rc<Compiled>, String> {
        let (body, modifiers) = split_at_delimiters(source)?;
        let (options, extra_options) = options_of(modifiers)?;
        let code = Code::compile(body, options, extra_options, jit).map_err(|error| {
            let message = match error.code as u32 {
                sys::PCRE2_ERROR_BACKSLASH_C_CALLER_DISABLED => {
                    r"using \C is incompatible with the 'u' modifier".into()
                }
                _ => error.message(),
            };
            format!("Compilation failed: {message} at offset {}", error.offset)
        })?;
        let mut names = Vec::new();
        for (group, name) in code.names() {
            names.resize(code.group_count, None);
            names[group] = Some(vm.engine.intern(name));
        }
        let all = &mut vm.engine.cached::<CompiledPatterns>().0;
        if all.len() >= CACHE_CAPACITY {
            all.clear();
        }
        let compiled = Rc::new(Compiled { code, names, wanted_jit: jit });
        all.insert(source[..].into(), compiled.clone());
        Ok(compiled)
    }

    pub fn group_count(&self) -> usize {
        self.compiled.code.group_count
    }

    pub fn has_names(&self) -> bool {
        !self.compiled.names.is_empty()
    }

    pub fn name(&self, group: usize) -> Option<&Str> {
        self.compiled.names.get(group)?.as_deref()
    }

    #[inline]
    pub fn matches<'a>(&'a self, subject: &'a Str, offset: usize) -> Matches<'a> {
        let search = self.compiled.code.search(&self.shared.context, subject, offset);
        Matches { search, last_failure: &self.shared.last_failure, has_failed: false }
    }
}

/// Ends at the last match, or at a failure, which it records.
pub(super) struct Matches<'a> {
    search: Search<'a>,
    last_failure: &'a Cell<Failure>,
    pub has_failed: bool,
}

impl<'a> Iterator for Matches<'a> {
    type Item = Captures<'a>;

    #[inline]
    fn next(&mut self) -> Option<Captures<'a>> {
        self.search.next_match().unwrap_or_else(|error| {
            self.last_failure.set(Failure::of(error));
            self.has_failed = true;
            None
        })
    }
}

fn split_at_delimiters(source: &[u8]) -> std::result::Result<(&[u8], &[u8]), String> {
    let start = source.iter().position(|&byte| !is_space(byte)).ok_or("Empty regular expression")?;
    let (opener, rest) = (source[start], &source[start + 1..]);
    let closer = match opener {
        b'(' => b')',
        b'[' | b'{' | b'<' => opener + 2,
        b'\\' | 0 | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            return Err("Delimiter must not be alphanumeric, backslash, or NUL byte".into());
        }
        _ => opener,
    };
    let (mut depth, mut bytes) = (0, rest.iter().enumerate());
    while let Some((at, &byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            _ if byte == closer && depth == 0 => return Ok((&rest[..at], &rest[at + 1..])),
            _ if byte == closer => depth -= 1,
            _ if byte == opener => depth += 1,
            _ => {}
        }
    }
    let matching = if closer == opener { "" } else { "matching " };
    Err(format!("No ending {matching}delimiter '{}' found", char::from(closer)))
}

/// PCRE2's options and extra options.
fn options_of(modifiers: &[u8]) -> std::result::Result<(u32, u32), String> {
    let (mut options, mut extra_options) = (0, 0);
    for &modifier in modifiers {
        match modifier {
            b'i' => options |= sys::PCRE2_CASELESS,
            b'm' => options |= sys::PCRE2_MULTILINE,
            b'n' => options |= sys::PCRE2_NO_AUTO_CAPTURE,
            b's' => options |= sys::PCRE2_DOTALL,
            b'x' => options |= sys::PCRE2_EXTENDED,
            b'u' => options |= sys::PCRE2_UTF | sys::PCRE2_UCP | sys::PCRE2_NEVER_BACKSLASH_C,
            b'r' => extra_options |= sys::PCRE2_EXTRA_CASELESS_RESTRICT,
            b'A' => options |= sys::PCRE2_ANCHORED,
            b'D' => options |= sys::PCRE2_DOLLAR_ENDONLY,
            b'J' => options |= sys::PCRE2_DUPNAMES,
            b'U' => options |= sys::PCRE2_UNGREEDY,
            b'S' | b'X' | b' ' | b'\n' | b'\r' => {}
            0 => return Err("NUL byte is not a valid modifier".into()),
            _ => return Err(format!("Unknown modifier '{}'", char::from(modifier))),
        }
    }
    Ok((options, extra_options))
}
