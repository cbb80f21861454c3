//! Warnings, notices, deprecations and fatal errors: who hears of them, and how they are shown.

use jitlab_runtime::memory::heap;
use jitlab_runtime::{Array, Str, Tag};

use crate::errors::throwable::Unwinding;
use crate::request::settings;
use crate::{Result, Thrown, TraceOptions, Vm};

/// A fatal error in a deeper stack is from endless recursion, whose trace would be of no use and might not fit.
const DEEPEST_BACKTRACE: usize = 10_000;

/// The values are PHP's `E_*` constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Error = 1,
    Warning = 2,
    Parse = 4,
    Notice = 8,
    CompileError = 64,
    CompileWarning = 128,
    UserError = 256,
    UserWarning = 512,
    UserNotice = 1024,
    Deprecated = 8192,
    UserDeprecated = 16384,
}

impl Level {
    pub const ALL: i64 = 30719;
    /// What `@` does not hide.
    pub const FATAL: i64 = 4437;

    fn label(self) -> &'static str {
        match self {
            Self::Error | Self::CompileError | Self::UserError => "Fatal error",
            Self::Parse => "Parse error",
            Self::Warning | Self::CompileWarning | Self::UserWarning => "Warning",
            Self::Notice | Self::UserNotice => "Notice",
            Self::Deprecated | Self::UserDeprecated => "Deprecated",
        }
    }

    fn reaches_handler(self) -> bool {
        !matches!(self, Self::Error | Self::Parse | Self::CompileError | Self::CompileWarning)
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub level: Level,
    pub message: Str,
    pub file: Str,
    pub line: u32,
}

/// The text of a diagnostic or an exception. Names that `format!` put into it get their own bytes back.
pub struct Message(pub(crate) Str);

impl From<Str> for Message {
    fn from(bytes: Str) -> Self {
        Self(bytes)
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self(Str::from_formatted(text))
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Vm {
    /// Reports at the running line. The user's handler may run any PHP, and throw.
    #[cold]
    pub fn raise(&mut self, level: Level, message: impl Into<Message>) -> Result<()> {
        // Earlier diagnostics come first, and must not be flushed from inside the handler.
        self.report_deferred()?;
        let (file, line) = self.location();
        self.report(Diagnostic { level, message: message.into().0, file, line })
    }

    pub fn warn(&mut self, message: impl Into<Message>) -> Result<()> {
        self.raise(Level::Warning, message)
    }

    pub fn deprecated(&mut self, message: impl Into<Message>) -> Result<()> {
        self.raise(Level::Deprecated, message)
    }

    /// Reports when the instruction no longer holds a place that a handler could move.
    #[cold]
    pub fn raise_later(&mut self, level: Level, message: String) {
        self.request.deferred.push((level, message));
        heap::set_pending(true);
    }

    /// Does work whose first warning becomes an exception of this class, as in the constructors of SPL.
    pub fn throwing_on_warning<R>(&mut self, class: &str, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let outer = self.request.held_diagnostics.replace(Vec::new());
        let outcome = work(self);
        let held = std::mem::replace(&mut self.request.held_diagnostics, outer).unwrap_or_default();
        let result = outcome?;
        for diagnostic in held {
            if diagnostic.level == Level::Warning {
                return Err(self.throw_new(class, diagnostic.message));
            }
            self.report(diagnostic)?;
        }
        Ok(result)
    }

    /// Drops the warnings and deprecations of `work`, which runs no PHP.
    pub fn without_diagnostics<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.request.held_diagnostics.replace(Vec::new());
        let result = work(self);
        self.request.held_diagnostics = outer;
        result
    }

    /// Ends the request without running destructors.
    #[cold]
    pub fn fatal(&mut self, message: impl Into<Message>) -> Thrown {
        self.raise(Level::Error, message).expect_err("a fatal error always unwinds")
    }

    pub(crate) fn report(&mut self, diagnostic: Diagnostic) -> Result<()> {
        let level = diagnostic.level;
        if let Some(held) = &mut self.request.held_diagnostics {
            if level as i64 & Level::FATAL == 0 {
                held.push(diagnostic);
                return Ok(());
            }
            // No handler may run on the way to a fatal error.
            std::mem::take(held).into_iter().for_each(|earlier| self.display(earlier));
        }
        if let Some((handler, levels)) =
            self.request.error_handler.take_if(|(_, levels)| level.reaches_handler() && *levels & level as i64 != 0)
        {
            let Diagnostic { message, file, line, .. } = &diagnostic;
            let outcome =
                self.call(&handler, [(level as i64).into(), message.into(), file.into(), i64::from(*line).into()]);
            self.request.error_handler.get_or_insert((handler, levels));
            if outcome?.tag() != Tag::False {
                return Ok(());
            }
        }
        if level as i64 & Level::FATAL == 0 {
            self.display(diagnostic);
            return Ok(());
        }
        let backtrace = self.backtrace_for_fatal_error();
        self.display_with(diagnostic, backtrace);
        Err(self.start_unwinding(Unwinding::Fatal))
    }

    fn backtrace_for_fatal_error(&mut self) -> Option<Array> {
        if !self.ini_is_on("fatal_error_backtraces") || self.frames().nth(DEEPEST_BACKTRACE).is_some() {
            return None;
        }
        let without_arguments = self.ini_is_on("zend.exception_ignore_args");
        Some(self.backtrace(TraceOptions { without_arguments, ..TraceOptions::default() }))
    }

    fn is_ignored_repeat(&self, new: &Diagnostic) -> bool {
        let is_same_place = |last: &Diagnostic| (&last.file, last.line) == (&new.file, new.line);
        self.request.last_error.as_ref().is_some_and(|last| {
            last.message == new.message
                && self.ini_is_on("ignore_repeated_errors")
                && (is_same_place(last) || self.ini_is_on("ignore_repeated_source"))
        })
    }

    /// Logs and shows a diagnostic, as the settings ask.
    pub fn display(&mut self, diagnostic: Diagnostic) {
        self.display_with(diagnostic, None);
    }

    fn display_with(&mut self, diagnostic: Diagnostic, backtrace: Option<Array>) {
        if diagnostic.level as i64 & Level::FATAL != 0 {
            (self.engine.on_fatal_error)(self);
        }
        if self.request.error_reporting & diagnostic.level as i64 != 0 && !self.is_ignored_repeat(&diagnostic) {
            let mut trace = Vec::new();
            if let Some(backtrace) = &backtrace {
                let main = format!("#{} {{main}}", backtrace.len());
                trace = [b"\nStack trace:\n", &self.format_backtrace(backtrace)[..], main.as_bytes()].concat();
            }
            if self.ini_is_on("log_errors") {
                (self.engine.error_logger)(self, &[b"PHP ", &diagnostic.as_text(":  ")[..], &trace].concat());
            }
            if self.ini_is_on("display_errors") {
                self.show(&diagnostic, &trace);
            }
        }
        self.request.last_error = Some(diagnostic);
        self.request.fatal_backtrace = backtrace;
    }

    fn show(&mut self, diagnostic: &Diagnostic, trace: &[u8]) {
        let text = if self.ini_is_on("html_errors") {
            [b"<br />\n", &diagnostic.as_html()[..], trace, b"<br />\n"].concat()
        } else if self.ini_number("display_errors") == settings::STDERR {
            self.request.output.write_to_stderr(&[&diagnostic.as_text(": ")[..], trace, b"\n"].concat()).ok();
            return;
        } else {
            [b"\n", &diagnostic.as_text(": ")[..], trace, b"\n"].concat()
        };
        let text = [self.ini("error_prepend_string"), &text, self.ini("error_append_string")].concat();
        self.request.output.write(&text);
    }

    pub fn log_to_stderr(&mut self, line: &[u8]) {
        self.request.output.write_to_stderr(&[line, b"\n"].concat()).ok();
    }
}

impl Diagnostic {
    fn as_text(&self, separator: &str) -> Vec<u8> {
        let label = format!("{}{separator}", self.level.label());
        let line = format!(" on line {}", self.line);
        [label.as_bytes(), &self.message, b" in ", &self.file, line.as_bytes()].concat()
    }

    /// PHP escapes fatal errors and the complaints of built-ins, and leaves the rest alone.
    fn as_html(&self) -> Vec<u8> {
        let is_users =
            matches!(self.level, Level::UserError | Level::UserWarning | Level::UserNotice | Level::UserDeprecated);
        let is_from_builtin = !is_users && memchr::memmem::find(&self.message, b"): ").is_some();
        let is_escaped = is_from_builtin || matches!(self.level, Level::Error | Level::Parse);
        let mut html = format!("<b>{}</b>:  ", self.level.label()).into_bytes();
        for &byte in self.message.iter() {
            match byte {
                b'&' if is_escaped => html.extend(b"&amp;"),
                b'"' if is_escaped => html.extend(b"&quot;"),
                b'<' if is_escaped => html.extend(b"&lt;"),
                b'>' if is_escaped => html.extend(b"&gt;"),
                _ => html.push(byte),
            }
        }
        let line = format!("</b> on line <b>{}</b>", self.line);
        [&html[..], b" in <b>", &self.file, line.as_bytes()].concat()
    }
}
