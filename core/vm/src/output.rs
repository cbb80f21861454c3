//! Standard output, and the stack of `ob_start` buffers in front of it.

use std::io::{BufWriter, Write};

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
    stdout: BufWriter<Box<dyn Write>>,
}

impl Output {
    pub(crate) fn new(stdout: Box<dyn Write>) -> Self {
        Self { buffers: Vec::new(), began_at: None, stdout: BufWriter::new(stdout) }
    }

    /// As `echo` does.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        match self.buffers.last_mut() {
            Some(buffer) => buffer.bytes.extend_from_slice(bytes),
            None => {
                if self.began_at.is_none() && !bytes.is_empty() {
                    self.began_at = Some(Default::default());
                }
                self.write_past_buffers(bytes);
            }
        }
    }

    /// As PHP does, a script goes on when nobody is reading its output.
    pub fn write_past_buffers(&mut self, bytes: &[u8]) {
        self.stdout.write_all(bytes).ok();
    }

    /// Needed before writing to another stream or sleeping, so that output stays in order.
    pub fn flush(&mut self) {
        self.stdout.flush().ok();
    }
}

impl Vm {
    pub(crate) fn echo(&mut self, text: &[u8]) {
        if self.output.began_at.is_none() && self.output.buffers.is_empty() && !text.is_empty() {
            self.output.began_at = Some(self.location());
        }
        self.output.write(text);
    }

    /// Empties the innermost buffer through its handler. `mode` is made of [`OutputBuffer`]'s flags: with `CLEAN` the
    /// result is thrown away, and with `FINAL` the buffer is removed.
    pub fn drain_output_buffer(&mut self, mode: i64) -> Result<()> {
        let Some(mut buffer) = self.output.buffers.pop() else { return Ok(()) };
        let mut text = Str::from(std::mem::take(&mut buffer.bytes));
        if let Some(handler) = &buffer.handler {
            let start = if std::mem::replace(&mut buffer.started, true) { 0 } else { OutputBuffer::START };
            let result = self.call(handler, [text.clone().into(), (mode | start).into()])?;
            if result.tag() != Tag::False {
                text = self.to_str(&result)?;
            }
        }
        if mode & OutputBuffer::CLEAN == 0 {
            self.output.write(&text);
        }
        if mode & OutputBuffer::FINAL == 0 {
            self.output.buffers.push(buffer);
        }
        Ok(())
    }
}
