//! Standard output, and the stack of [buffers](super::output_buffers) in front of it.

use std::io::{self, Write};

use jitlab_runtime::Str;
use jitlab_runtime::memory::heap;

use crate::{OutputBuffer, Result, Vm};

/// Writes the head of a response, with [`Output::write_past_buffers`]. It may run PHP.
pub type SendHead = fn(&mut Vm) -> Result<()>;

pub struct Output {
    pub buffers: Vec<OutputBuffer>,
    /// The handler of a buffer is running.
    pub(super) is_handling: bool,
    /// Where output first got past the buffers. The file is empty unless an `echo` did it.
    pub began_at: Option<(Str, u32)>,
    /// Set until the head has been sent. Writing cannot run PHP, so that is pending work, and the body waits in `held`.
    send_head: Option<SendHead>,
    held: Vec<u8>,
    /// As the response to `HEAD` does.
    pub omits_body: bool,
    stdout: Box<dyn Write>,
    /// The setting `ignore_user_abort`: the script goes on when its output cannot be written.
    pub(crate) ignores_failure: bool,
    /// A write has failed, and the script has yet to be ended for it.
    has_failed: bool,
}

impl Output {
    pub(crate) fn new(stdout: Box<dyn Write>) -> Self {
        Self {
            buffers: Vec::new(),
            is_handling: false,
            began_at: None,
            send_head: None,
            held: Vec::new(),
            omits_body: false,
            stdout,
            ignores_failure: false,
            has_failed: false,
        }
    }

    pub(crate) fn take_stdout(&mut self) -> Box<dyn Write> {
        std::mem::replace(&mut self.stdout, Box::new(io::sink()))
    }

    /// As `echo` does.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        self.write_below(self.buffers.len(), bytes);
    }

    /// Writes as if only the first `level` buffers were there.
    #[inline]
    pub(super) fn write_below(&mut self, level: usize, bytes: &[u8]) {
        match self.buffers[..level].last_mut() {
            Some(buffer) => buffer.push(bytes),
            None if bytes.is_empty() => {}
            None => {
                self.began_at.get_or_insert_default();
                if self.send_head.is_some() {
                    self.hold(bytes);
                } else if !self.omits_body {
                    self.write_past_buffers(bytes);
                }
            }
        }
    }

    pub(super) fn discard_buffers(&mut self) {
        self.buffers.clear();
        self.is_handling = false;
    }

    #[cold]
    fn hold(&mut self, bytes: &[u8]) {
        heap::require(self.held.len() + bytes.len());
        self.held.extend_from_slice(bytes);
        heap::set_pending(true);
    }

    /// Nothing more is written until `send` has been called.
    pub fn wait_for_head(&mut self, send: SendHead) {
        self.send_head = Some(send);
    }

    pub(crate) fn is_head_due(&self) -> bool {
        self.send_head.is_some() && !self.held.is_empty()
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
    /// Writes, and notes the place if this is the first output.
    pub fn echo(&mut self, text: &[u8]) {
        if !self.request.output.write_unless_first(text) {
            self.request.output.began_at = Some(self.location());
            self.request.output.write(text);
        }
    }

    /// Sends the head of the response, if that has yet to be done, and the output that has waited for it.
    pub(crate) fn send_head(&mut self) -> Result<()> {
        let output = &mut self.request.output;
        let Some(send) = output.send_head.take() else { return Ok(()) };
        let known_place = output.began_at.take().filter(|(file, _)| !file.is_empty());
        let has_body = !output.held.is_empty();
        // What PHP prints in the meantime follows the head too.
        let depth = output.buffers.len();
        output.buffers.push(OutputBuffer::new(0, OutputBuffer::STANDARD));
        let outcome = send(self);
        let place = known_place.or_else(|| (has_body && !self.frame.is_null()).then(|| self.location()));
        let output = &mut self.request.output;
        output.began_at = Some(place.unwrap_or_default());
        let open = output.buffers.split_off(depth.min(output.buffers.len()));
        let outer = std::mem::take(&mut output.buffers);
        let held = std::mem::take(&mut output.held);
        open.iter().for_each(|buffer| output.write(&buffer.bytes));
        output.write(&held);
        output.buffers = outer;
        outcome
    }
}
