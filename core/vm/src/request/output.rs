//! Standard output, and the stack of `ob_start` buffers in front of it.

use std::io::{self, Write};

use jitlab_runtime::memory::heap;
use jitlab_runtime::{Str, Tag};

use crate::{Callable, Result, Vm};

pub struct OutputBuffer {
    pub bytes: Vec<u8>,
    pub handler: Option<Callable>,
    /// Whether the handler has been called yet.
    pub started: bool,
}

impl OutputBuffer {
    pub const START: i64 = 1;
    pub const CLEAN: i64 = 2;
    pub const FLUSH: i64 = 4;
    pub const FINAL: i64 = 8;
}

pub struct Output {
    pub buffers: Vec<OutputBuffer>,
    /// Where output first got past the buffers. The file is empty unless an `echo` did it.
    pub began_at: Option<(Str, u32)>,
    stdout: Box<dyn Write>,
    /// The setting `ignore_user_abort`: the script goes on when its output cannot be written.
    pub(crate) ignores_failure: bool,
    /// A write has failed, and the script has yet to be ended for it.
    has_failed: bool,
}

impl Output {
    pub(crate) fn new(stdout: Box<dyn Write>) -> Self {
        Self { buffers: Vec::new(), began_at: None, stdout, ignores_failure: false, has_failed: false }
    }

    pub(crate) fn take_stdout(&mut self) -> Box<dyn Write> {
        std::mem::replace(&mut self.stdout, Box::new(io::sink()))
    }

    /// As `echo` does.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        match self.buffers.last_mut() {
            Some(buffer) => {
                if bytes.len() > buffer.bytes.spare_capacity_mut().len() {
                    heap::require(buffer.bytes.len() + bytes.len());
                }
                buffer.bytes.extend_from_slice(bytes);
            }
            None => {
                if self.began_at.is_none() && !bytes.is_empty() {
                    self.began_at = Some(Default::default());
                }
                self.write_past_buffers(bytes);
            }
        }
    }

    /// As [`Self::write`], unless this is the first output, whose place must be recorded. Tells whether it wrote.
    #[inline]
    pub fn write_unless_first(&mut self, bytes: &[u8]) -> bool {
        let is_first = self.began_at.is_none() && self.buffers.is_empty() && !bytes.is_empty();
        if !is_first {
            self.write(bytes);
        }
        !is_first
    }

    pub fn write_past_buffers(&mut self, bytes: &[u8]) {
        self.stdout.write_all(bytes).unwrap_or_else(|error| self.give_up(&error));
    }

    /// Needed before writing to another stream, so that output stays in order.
    pub fn flush(&mut self) {
        self.stdout.flush().unwrap_or_else(|error| self.give_up(&error));
    }

    pub fn write_to_stderr(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.flush();
        io::stderr().write_all(bytes)
    }

    /// As in PHP, the script ends, and what its shutdown functions and destructors print is dropped.
    #[cold]
    fn give_up(&mut self, error: &io::Error) {
        if error.kind() != io::ErrorKind::BrokenPipe {
            writeln!(io::stderr(), "error: could not write the script's output: {error}").ok();
        }
        self.stdout = Box::new(io::sink());
        self.has_failed = !self.ignores_failure;
        heap::set_pending(true);
    }

    pub(crate) fn take_failure(&mut self) -> bool {
        std::mem::take(&mut self.has_failed)
    }
}

impl Vm {
    pub(crate) fn echo(&mut self, text: &[u8]) {
        if !self.request.output.write_unless_first(text) {
            self.request.output.began_at = Some(self.location());
            self.request.output.write(text);
        }
    }

    /// Empties the innermost buffer through its handler. `mode` is made of [`OutputBuffer`]'s flags: with `CLEAN` the
    /// result is thrown away, and with `FINAL` the buffer is removed.
    pub fn drain_output_buffer(&mut self, mode: i64) -> Result<()> {
        let Some(mut buffer) = self.request.output.buffers.pop() else { return Ok(()) };
        let mut text = Str::from(std::mem::take(&mut buffer.bytes));
        if let Some(handler) = &buffer.handler {
            let start = if std::mem::replace(&mut buffer.started, true) { 0 } else { OutputBuffer::START };
            let result = self.call(handler, [text.clone().into(), (mode | start).into()])?;
            if result.tag() != Tag::False {
                text = self.to_str(&result)?;
            }
        }
        if mode & OutputBuffer::CLEAN == 0 {
            self.request.output.write(&text);
        }
        if mode & OutputBuffer::FINAL == 0 {
            self.request.output.buffers.push(buffer);
        }
        Ok(())
    }
}
