//! Safe types over the PCRE2 library.

use std::cell::{Cell, RefCell, RefMut};
use std::ffi::CStr;
use std::ops::Range;
use std::ptr::{NonNull, null, null_mut};

use jitlab_vm::Str;
use pcre2_sys as sys;

/// PHP's sizes, which decide what is too deep to match.
const JIT_STACK_BYTES: Range<usize> = 32 * 1024..192 * 1024;

pub(super) fn version() -> Vec<u8> {
    let mut buffer = [0; 64];
    // SAFETY: the library needs at most 24 bytes for this item.
    let len_with_nul = unsafe { sys::pcre2_config_8(sys::PCRE2_CONFIG_VERSION, buffer.as_mut_ptr().cast()) };
    buffer[..len_with_nul as usize - 1].to_vec()
}

/// What every match shares: the limits, and the stack of compiled patterns.
pub(super) struct Context {
    raw: NonNull<sys::pcre2_match_context_8>,
    stack: *mut sys::pcre2_jit_stack_8,
    /// The last long subject found to be UTF-8, so that a lexer that steps through it does not check it at each token.
    validated: Cell<Str>,
}

impl Default for Context {
    fn default() -> Self {
        // SAFETY: null asks for the default allocator, and a null stack means the library's own.
        unsafe {
            let raw = NonNull::new(sys::pcre2_match_context_create_8(null_mut())).expect("PCRE2 is out of memory");
            let stack = sys::pcre2_jit_stack_create_8(JIT_STACK_BYTES.start, JIT_STACK_BYTES.end, null_mut());
            sys::pcre2_jit_stack_assign_8(raw.as_ptr(), None, stack.cast());
            Self { raw, stack, validated: Cell::default() }
        }
    }
}

impl Context {
    pub fn set_backtrack_limit(&self, limit: u32) {
        // SAFETY: the context is alive, and no match is running.
        unsafe { sys::pcre2_set_match_limit_8(self.raw.as_ptr(), limit) };
    }

    pub fn set_recursion_limit(&self, limit: u32) {
        // SAFETY: the context is alive, and no match is running.
        unsafe { sys::pcre2_set_depth_limit_8(self.raw.as_ptr(), limit) };
    }

    fn is_utf8(&self, text: &Str) -> bool {
        const LONG: usize = 256;
        if text.len() < LONG {
            return text.is_ascii() || str::from_utf8(text).is_ok();
        }
        let valid = self.validated.take().address() == text.address() || str::from_utf8(text).is_ok();
        if valid {
            self.validated.set(text.clone());
        }
        valid
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: both were made by the library, and nothing uses them after this.
        unsafe {
            sys::pcre2_match_context_free_8(self.raw.as_ptr());
            sys::pcre2_jit_stack_free_8(self.stack);
        }
    }
}

pub(super) struct Code {
    raw: NonNull<sys::pcre2_code_8>,
    /// Where the last match was written. [`Captures`] borrows it.
    data: RefCell<NonNull<sys::pcre2_match_data_8>>,
    offsets: *const [usize; 2],
    is_jitted: bool,
    is_utf: bool,
    /// How many groups there are, counting the whole match.
    pub group_count: usize,
}

pub(super) struct CompileError {
    pub code: i32,
    pub offset: usize,
}

impl CompileError {
    pub fn message(&self) -> String {
        let mut buffer = [0; 256];
        // SAFETY: the library writes no more than the length that it is given.
        let len = unsafe { sys::pcre2_get_error_message_8(self.code, buffer.as_mut_ptr(), buffer.len()) };
        String::from_utf8_lossy(&buffer[..len.max(0) as usize]).into_owned()
    }
}

impl Code {
    pub fn compile(pattern: &[u8], options: u32, extra_options: u32, jit: bool) -> Result<Self, CompileError> {
        let mut error = CompileError { code: 0, offset: 0 };
        let options = options & !sys::PCRE2_NO_UTF_CHECK;
        // SAFETY: the pattern is given with its length and is checked, and the context outlives its one use.
        let raw = unsafe {
            let context = NonNull::new(sys::pcre2_compile_context_create_8(null_mut()));
            let context = context.expect("PCRE2 is out of memory").as_ptr();
            sys::pcre2_set_compile_extra_options_8(context, extra_options);
            let raw = sys::pcre2_compile_8(
                pattern.as_ptr(),
                pattern.len(),
                options,
                &mut error.code,
                &mut error.offset,
                context,
            );
            sys::pcre2_compile_context_free_8(context);
            NonNull::new(raw).ok_or(error)?
        };
        // SAFETY: the code has just been compiled, and each item is asked for with the type that PCRE2 documents.
        unsafe {
            let data = NonNull::new(sys::pcre2_match_data_create_from_pattern_8(raw.as_ptr(), null_mut()));
            let data = data.expect("PCRE2 is out of memory");
            Ok(Self {
                raw,
                data: RefCell::new(data),
                offsets: sys::pcre2_get_ovector_pointer_8(data.as_ptr()).cast(),
                is_jitted: jit
                    && sys::pcre2_jit_compile_8(raw.as_ptr(), sys::PCRE2_JIT_COMPLETE) == 0
                    && info(raw, sys::PCRE2_INFO_JITSIZE, 0_usize) > 0,
                is_utf: info(raw, sys::PCRE2_INFO_ALLOPTIONS, 0_u32) & sys::PCRE2_UTF != 0,
                group_count: info(raw, sys::PCRE2_INFO_CAPTURECOUNT, 0_u32) as usize + 1,
            })
        }
    }

    /// False for good if memory has run out while its last match was being read.
    pub fn is_usable(&self) -> bool {
        self.data.try_borrow_mut().is_ok()
    }

    /// The named groups and their numbers.
    pub fn names(&self) -> impl Iterator<Item = (usize, &[u8])> {
        // SAFETY: the types are as documented, and the table, of so many entries of that size, lives with the code.
        let (table, entry_size) = unsafe {
            let count = info(self.raw, sys::PCRE2_INFO_NAMECOUNT, 0_u32) as usize;
            let entry_size = info(self.raw, sys::PCRE2_INFO_NAMEENTRYSIZE, 0_u32) as usize;
            let start = info(self.raw, sys::PCRE2_INFO_NAMETABLE, null::<u8>());
            (std::slice::from_raw_parts(start, count * entry_size), entry_size)
        };
        table.chunks(entry_size.max(1)).map(|entry| {
            let name = CStr::from_bytes_until_nul(&entry[2..]).expect("a name ends in NUL");
            (u16::from_be_bytes([entry[0], entry[1]]).into(), name.to_bytes())
        })
    }

    #[inline]
    pub fn search<'a>(&'a self, context: &'a Context, subject: &'a Str, offset: usize) -> Search<'a> {
        let is_checked = !self.is_utf || context.is_utf8(subject);
        Search { code: self, context, subject, is_checked, offset, after_empty_match: false }
    }
}

/// # Safety
/// The code is alive, and `T` is the type of the item `what`.
unsafe fn info<T>(code: NonNull<sys::pcre2_code_8>, what: u32, mut answer: T) -> T {
    // SAFETY: as the caller promises.
    unsafe { sys::pcre2_pattern_info_8(code.as_ptr(), what, (&raw mut answer).cast()) };
    answer
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: both were made by the library, and nothing borrows them any more.
        unsafe {
            sys::pcre2_match_data_free_8(self.data.get_mut().as_ptr());
            sys::pcre2_code_free_8(self.raw.as_ptr());
        }
    }
}

/// Steps through the matches in a subject.
pub(super) struct Search<'a> {
    code: &'a Code,
    context: &'a Context,
    subject: &'a Str,
    /// Whether the subject is known to be in the pattern's encoding.
    is_checked: bool,
    offset: usize,
    after_empty_match: bool,
}

impl<'a> Search<'a> {
    /// Gives the next match, which must be dropped before the pattern is used again, or PCRE2's error number.
    #[inline(always)]
    pub fn next_match(&mut self) -> Result<Option<Captures<'a>>, i32> {
        let data = self.code.data.try_borrow_mut().map_err(|_| sys::PCRE2_ERROR_INTERNAL)?;
        let mut count = sys::PCRE2_ERROR_NOMATCH;
        if self.after_empty_match {
            count = self.run(*data, sys::PCRE2_NOTEMPTY_ATSTART | sys::PCRE2_ANCHORED);
            if count == sys::PCRE2_ERROR_NOMATCH {
                if self.offset >= self.subject.len() {
                    return Ok(None);
                }
                self.offset += 1;
                while self.is_inside_character() {
                    self.offset += 1;
                }
            }
        }
        if count == sys::PCRE2_ERROR_NOMATCH {
            count = self.run(*data, 0);
        }
        if count <= 0 {
            return if count == sys::PCRE2_ERROR_NOMATCH { Ok(None) } else { Err(count) };
        }
        // SAFETY: the match has written this many pairs, which stay as they are while `data` is borrowed.
        let offsets = unsafe { std::slice::from_raw_parts(self.code.offsets, count as usize) };
        let [start, end] = offsets[0];
        if start > end || start < self.offset {
            // `\K` in a lookaround does this.
            return Err(sys::PCRE2_ERROR_INTERNAL);
        }
        (self.offset, self.after_empty_match) = (end, start == end);
        Ok(Some(Captures { data, offsets, subject: self.subject }))
    }

    #[inline]
    fn is_inside_character(&self) -> bool {
        self.code.is_utf && self.subject.get(self.offset).is_some_and(|byte| byte & 0xc0 == 0x80)
    }

    #[inline]
    fn run(&self, data: NonNull<sys::pcre2_match_data_8>, options: u32) -> i32 {
        let is_sound = self.is_checked && self.offset <= self.subject.len() && !self.is_inside_character();
        let is_direct = is_sound && self.code.is_jitted && options == 0;
        let matcher = if is_direct { sys::pcre2_jit_match_8 } else { sys::pcre2_match_8 };
        let options = if is_sound { options | sys::PCRE2_NO_UTF_CHECK } else { options };
        let (code, subject, context) = (self.code.raw.as_ptr(), self.subject, self.context.raw.as_ptr());
        // SAFETY: the data was made for this code, and the library's checks are skipped only when made above.
        unsafe { matcher(code, subject.as_ptr(), subject.len(), self.offset, options, data.as_ptr(), context) }
    }
}

pub(super) struct Captures<'a> {
    data: RefMut<'a, NonNull<sys::pcre2_match_data_8>>,
    offsets: &'a [[usize; 2]],
    pub subject: &'a Str,
}

impl Captures<'_> {
    /// One more than the number of the last group that took part.
    pub fn count(&self) -> usize {
        self.offsets.len()
    }

    pub fn whole(&self) -> Range<usize> {
        self.offsets[0][0]..self.offsets[0][1]
    }

    #[inline]
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        self.offsets.get(number).filter(|[start, _]| *start != usize::MAX).map(|&[start, end]| start..end)
    }

    /// The name in the last `(*MARK:name)` that the match passed.
    #[inline]
    pub fn mark(&self) -> Option<Str> {
        // SAFETY: the data holds a match, whose mark is null or a C string inside the code.
        unsafe {
            let mark = sys::pcre2_get_mark_8(self.data.as_ptr());
            (!mark.is_null()).then(|| CStr::from_ptr(mark.cast()).to_bytes().into())
        }
    }
}
