//! A compression or decompression under way in zlib. All of the family's unsafe code is here.

use std::ffi::{CStr, c_int, c_void};

use jitlab_vm::Str;
use libz_sys as z;

/// How much output is taken from zlib at a time.
const PIECE: usize = 16 * 1024;

/// The framing of the data. Each is zlib's number for it with the largest window.
pub(super) mod encoding {
    pub const RAW: i64 = -15;
    pub const DEFLATE: i64 = 15;
    pub const GZIP: i64 = 31;
    /// Either of the two that have a header.
    pub const ANY: i64 = 47;
}

#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub level: i64,
    /// The size of the window and the framing, as zlib packs them.
    pub window: i64,
    pub memory: i64,
    pub strategy: i64,
}

impl Tuning {
    pub const MOST_MEMORY: i64 = 9;
    pub const USUAL_MEMORY: i64 = 8;

    pub fn new(level: i64, window: i64) -> Self {
        Self { level, window, memory: Self::MOST_MEMORY, strategy: z::Z_DEFAULT_STRATEGY.into() }
    }
}

pub(super) struct Codec {
    /// zlib's state points back at this, so it must not move.
    stream: Box<z::z_stream>,
    compresses: bool,
}

/// How far one call of [`Codec::run`] has come.
pub(super) struct Step {
    pub status: c_int,
    pub consumed: usize,
}

extern "C" fn allocate(_: *mut c_void, count: z::uInt, size: z::uInt) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(count as usize * size as usize) }
}

unsafe extern "C" fn release(_: *mut c_void, block: *mut c_void) {
    // SAFETY: zlib passes what `allocate` gave it.
    unsafe { libc::free(block) }
}

fn blank_stream() -> Box<z::z_stream> {
    use std::ptr::null_mut;
    Box::new(z::z_stream {
        next_in: null_mut(),
        avail_in: 0,
        total_in: 0,
        next_out: null_mut(),
        avail_out: 0,
        total_out: 0,
        msg: null_mut(),
        state: null_mut(),
        zalloc: allocate,
        zfree: release,
        opaque: null_mut(),
        data_type: 0,
        adler: 0,
        reserved: 0,
    })
}

const STREAM_SIZE: c_int = size_of::<z::z_stream>() as c_int;

impl Codec {
    /// Gives nothing for a tuning that zlib refuses.
    pub fn deflating(tuning: Tuning) -> Option<Self> {
        let mut stream = blank_stream();
        let [level, window, memory, strategy] =
            [tuning.level, tuning.window, tuning.memory, tuning.strategy].map(|number| number as c_int);
        // SAFETY: the stream is blank, and the version and size are those of the linked library.
        let status = unsafe {
            let version = z::zlibVersion();
            z::deflateInit2_(&mut *stream, level, z::Z_DEFLATED, window, memory, strategy, version, STREAM_SIZE)
        };
        (status == z::Z_OK).then(|| Self { stream, compresses: true })
    }

    pub fn inflating(window: i64) -> Option<Self> {
        let mut stream = blank_stream();
        // SAFETY: as in `deflating`.
        let status = unsafe { z::inflateInit2_(&mut *stream, window as c_int, z::zlibVersion(), STREAM_SIZE) };
        (status == z::Z_OK).then(|| Self { stream, compresses: false })
    }

    /// Starts on new data, with the same tuning.
    pub fn reset(&mut self) {
        let reset = if self.compresses { z::deflateReset } else { z::inflateReset };
        // SAFETY: the stream was started for this direction.
        unsafe { reset(&mut *self.stream) };
    }

    pub fn set_dictionary(&mut self, words: &[u8]) -> bool {
        let set = if self.compresses { z::deflateSetDictionary } else { z::inflateSetDictionary };
        // SAFETY: the stream was started for this direction, and zlib copies the words.
        unsafe { set(&mut *self.stream, words.as_ptr(), words.len() as z::uInt) == z::Z_OK }
    }

    /// The input that it has taken since it was started or reset.
    pub fn total_consumed(&self) -> usize {
        self.stream.total_in as usize
    }

    /// Adds to `output` until the input is used up, the data ends or fails, or `output` is longer than `limit`.
    pub fn run(&mut self, input: &[u8], flush: c_int, output: &mut Str, limit: usize) -> Step {
        let process = if self.compresses { z::deflate } else { z::inflate };
        let mut piece = [std::mem::MaybeUninit::<u8>::uninit(); PIECE];
        let mut consumed = 0;
        loop {
            let rest = &input[consumed..];
            let offered = rest.len().min(z::uInt::MAX as usize);
            let stream = &mut *self.stream;
            stream.next_in = rest.as_ptr().cast_mut();
            stream.avail_in = offered as z::uInt;
            stream.next_out = piece.as_mut_ptr().cast();
            stream.avail_out = PIECE as z::uInt;
            // SAFETY: both buffers are as long as the stream says, and zlib only reads the input.
            let status = unsafe { process(stream, if offered == rest.len() { flush } else { z::Z_NO_FLUSH }) };
            consumed += offered - stream.avail_in as usize;
            let produced = PIECE - stream.avail_out as usize;
            // SAFETY: zlib has written that many bytes.
            output.push_bytes(unsafe { std::slice::from_raw_parts(piece.as_ptr().cast(), produced) });
            let may_go_on = matches!(status, z::Z_OK | z::Z_BUF_ERROR) && output.len() <= limit;
            if !may_go_on || (produced < PIECE && offered == rest.len()) {
                return Step { status, consumed };
            }
        }
    }

    /// All that this input gives, for a codec that compresses, which cannot fail.
    pub fn compress(&mut self, input: &[u8], flush: c_int) -> Str {
        let mut output = Str::empty();
        self.run(input, flush, &mut output, usize::MAX);
        output
    }
}

impl Drop for Codec {
    fn drop(&mut self) {
        let end = if self.compresses { z::deflateEnd } else { z::inflateEnd };
        // SAFETY: the stream was started for this direction, and is not used again.
        unsafe { end(&mut *self.stream) };
    }
}

/// zlib's words for a status.
pub(super) fn describe(status: c_int) -> &'static str {
    match status {
        z::Z_NEED_DICT => "need dictionary",
        z::Z_STREAM_ERROR => "stream error",
        z::Z_MEM_ERROR => "insufficient memory",
        z::Z_BUF_ERROR => "buffer error",
        _ => "data error",
    }
}

pub(super) fn version() -> &'static [u8] {
    // SAFETY: zlib gives a constant string.
    unsafe { CStr::from_ptr(z::zlibVersion()) }.to_bytes()
}
