//! The buffers of `ob_start`, and the calls of their handlers.
//!
//! Writing cannot run PHP. So a buffer that reaches its chunk size is passed on as pending work, when the instruction
//! ends, and its handler gets all that the instruction has printed as one chunk.

use jitlab_runtime::memory::heap;
use jitlab_runtime::{Kind, Str, Tag, Value};

use crate::{Callable, Class, Level, Result, Thrown, Vm};

const DEFAULT_ALLOCATION: usize = 16 << 10;
const PAGE_SIZE: usize = 4 << 10;

pub struct OutputBuffer {
    pub bytes: Vec<u8>,
    pub name: Str,
    pub flags: i64,
    pub chunk_size: usize,
    /// How much PHP would have allocated, which `ob_get_status` shows.
    pub allocated: usize,
    handler: Option<Callable>,
    /// The length at which the contents are due to be passed on.
    limit: usize,
}

/// What PHP allocates for a buffer at a time.
fn allocation_for(size: usize) -> usize {
    if size > 1 { size.next_multiple_of(PAGE_SIZE) } else { DEFAULT_ALLOCATION }
}

impl OutputBuffer {
    // The mode that a handler is given.
    pub const WRITE: i64 = 0;
    pub const START: i64 = 1;
    pub const CLEAN: i64 = 2;
    pub const FLUSH: i64 = 4;
    pub const FINAL: i64 = 8;

    // The flags of a buffer.
    pub const USER: i64 = 1;
    pub const CLEANABLE: i64 = 0x10;
    pub const FLUSHABLE: i64 = 0x20;
    pub const REMOVABLE: i64 = 0x40;
    pub const STANDARD: i64 = Self::CLEANABLE | Self::FLUSHABLE | Self::REMOVABLE;
    pub const STARTED: i64 = 0x1000;
    pub const DISABLED: i64 = 0x2000;
    pub const PROCESSED: i64 = 0x4000;
    /// The bits for the handler's type and status, which a program cannot choose.
    const RESERVED: i64 = 0xf00f;

    pub(super) fn new(chunk_size: usize, flags: i64) -> Self {
        Self {
            bytes: Vec::new(),
            name: "default output handler".into(),
            flags: flags & !Self::RESERVED,
            chunk_size,
            allocated: allocation_for(chunk_size),
            handler: None,
            limit: if chunk_size == 0 { usize::MAX } else { chunk_size },
        }
    }

    #[inline]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        if self.bytes.len() + bytes.len() >= self.allocated {
            self.grow(bytes.len());
        }
        self.bytes.extend_from_slice(bytes);
        if self.is_full() {
            heap::set_pending(true);
        }
    }

    #[cold]
    fn grow(&mut self, added: usize) {
        let length = self.bytes.len() + added;
        heap::require(length);
        if self.flags & Self::DISABLED == 0 {
            self.allocated += allocation_for(self.chunk_size).max(allocation_for(length - self.allocated));
        }
    }

    fn is_full(&self) -> bool {
        self.bytes.len() >= self.limit
    }

    /// A buffer whose handler has failed lets everything through.
    fn disable(&mut self) {
        self.flags |= Self::DISABLED;
        self.handler = None;
        self.allocated = 0;
        self.limit = 1;
    }
}

fn handler_name(callback: &Value, handler: &Callable) -> Str {
    match callback.kind() {
        Kind::Str(name) => name.clone(),
        Kind::Object(object) if handler.closure.is_none() => Str::concat(&[&Class::of(object).name, b"::__invoke"]),
        Kind::Object(_) if handler.function.name.starts_with(b"{") => handler.function.name.to_str(),
        _ => Str::from_formatted(&handler.function.full_name()),
    }
}

impl Vm {
    /// As `ob_start`. It warns, and gives false, if the callback is neither null nor callable.
    pub fn start_output_buffer(&mut self, callback: &Value, chunk_size: usize, flags: i64) -> Result<bool> {
        self.forbid_in_output_handler()?;
        let mut buffer = OutputBuffer::new(chunk_size, flags);
        if !callback.is_null() {
            let handler = match self.resolve_callable(callback)? {
                Ok(handler) => handler,
                Err(reason) => return self.warn(format!("{}: {reason}", self.origin())).map(|()| false),
            };
            buffer.name = handler_name(callback, &handler);
            buffer.handler = Some(handler);
            buffer.flags |= OutputBuffer::USER;
        }
        self.request.output.buffers.push(buffer);
        Ok(true)
    }

    /// Starts the buffer that the settings `output_handler` and `output_buffering` ask for, if any.
    pub(super) fn start_configured_buffer(&mut self) -> Result<()> {
        let handler = Str::from(self.ini("output_handler"));
        let (callback, chunk_size) = match self.ini_number("output_buffering") {
            _ if !handler.is_empty() => (handler.into(), 0),
            0 => return Ok(()),
            ..=1 => (Value::NULL, 0),
            size => (Value::NULL, size as usize),
        };
        self.start_output_buffer(&callback, chunk_size, OutputBuffer::STANDARD).map(drop)
    }

    fn forbid_in_output_handler(&mut self) -> Result<()> {
        if self.request.output.is_handling { Err(self.refuse_in_output_handler()) } else { Ok(()) }
    }

    #[cold]
    fn refuse_in_output_handler(&mut self) -> Thrown {
        self.request.output.discard_buffers();
        self.fatal(format!("{}: Cannot use output buffering in output buffering display handlers", self.origin()))
    }

    /// Empties the innermost buffer through its handler. `mode` is made of [`OutputBuffer`]'s modes: with `CLEAN` the
    /// result is thrown away, and with `FINAL` the buffer is removed.
    pub fn drain_output_buffer(&mut self, mode: i64) -> Result<()> {
        self.forbid_in_output_handler()?;
        let Some(level) = self.request.output.buffers.len().checked_sub(1) else { return Ok(()) };
        let outcome = self.empty_buffer(level, mode);
        if mode & OutputBuffer::FINAL != 0 {
            self.request.output.buffers.truncate(level);
        }
        outcome?;
        self.pass_on_full_buffers()
    }

    /// Pending work, which a built-in that prints much may also do as it goes.
    pub fn pass_on_full_buffers(&mut self) -> Result<()> {
        while !self.request.output.is_handling
            && let Some(level) = self.request.output.buffers.iter().rposition(OutputBuffer::is_full)
        {
            self.empty_buffer(level, OutputBuffer::WRITE)?;
        }
        Ok(())
    }

    fn empty_buffer(&mut self, level: usize, mode: i64) -> Result<()> {
        let outcome = match self.request.output.buffers[level].handler.clone() {
            Some(handler) => self.run_output_handler(level, &handler, mode),
            None => Ok(None),
        };
        let output = &mut self.request.output;
        // A fatal error in the handler may have discarded every buffer.
        let Some(buffer) = output.buffers.get_mut(level) else { return outcome.map(drop) };
        let result = outcome.as_ref().ok().and_then(Option::as_ref);
        if buffer.handler.is_some() && result.is_none() {
            buffer.disable();
        }
        buffer.flags |= OutputBuffer::STARTED;
        if buffer.flags & OutputBuffer::DISABLED == 0 {
            buffer.flags |= OutputBuffer::PROCESSED;
        }
        let mut contents = std::mem::take(&mut buffer.bytes);
        if mode & OutputBuffer::CLEAN == 0 {
            output.write_below(level, result.map_or(&contents, |text| text));
        }
        contents.clear();
        output.buffers[level].bytes = contents;
        outcome.map(drop)
    }

    /// Gives nothing if the handler has returned false. The buffer keeps its contents, for the handler to look at.
    fn run_output_handler(&mut self, level: usize, handler: &Callable, mode: i64) -> Result<Option<Str>> {
        let output = &mut self.request.output;
        let buffer = &output.buffers[level];
        let start = if buffer.flags & OutputBuffer::STARTED == 0 { OutputBuffer::START } else { 0 };
        let arguments = [buffer.bytes[..].into(), (mode | start).into()];
        let innermost_length = |vm: &Self| vm.request.output.buffers.last().map_or(0, |buffer| buffer.bytes.len());
        output.is_handling = true;
        let length_before = innermost_length(self);
        let outcome = self.call(handler, arguments).and_then(|result| {
            if innermost_length(self) > length_before {
                self.deprecate_handler_output(level)?;
            }
            match result.tag() {
                Tag::False => Ok(None),
                Tag::True => Ok(Some(Str::empty())),
                _ => self.to_str(&result).map(Some),
            }
        });
        self.request.output.is_handling = false;
        if let (Ok(Some(_)), Some(innermost)) = (&outcome, self.request.output.buffers.last_mut()) {
            innermost.bytes.truncate(length_before);
        }
        outcome
    }

    /// The message goes past the handler that it is about.
    #[cold]
    fn deprecate_handler_output(&mut self, level: usize) -> Result<()> {
        let inner = self.request.output.buffers.split_off(level);
        let complaint = format!("Producing output from user output handler {} is deprecated", inner[0].name);
        let outcome = self.raise(Level::Deprecated, format!("{}: {complaint}", self.origin()));
        if self.request.output.is_handling {
            self.request.output.buffers.extend(inner);
        }
        outcome
    }
}
