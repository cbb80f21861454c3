//! Warnings, notices, deprecations and fatal errors: who hears of them, and how they are shown.

use jitlab_runtime::{Str, Tag, heap};

use crate::throwable::Unwinding;
use crate::{Result, Thrown, Vm};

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

impl Vm {
    /// Reports at the running line. The user's handler may run any PHP, and throw.
    #[cold]
    pub fn raise(&mut self, level: Level, message: impl Into<Str>) -> Result<()> {
        // Earlier diagnostics come first, and must not be flushed from inside the handler.
        for (level, message) in std::mem::take(&mut self.deferred) {
            self.raise(level, message)?;
        }
        let (file, line) = self.location();
        self.report(Diagnostic { level, message: message.into(), file, line })
    }

    pub fn warn(&mut self, message: impl Into<Str>) -> Result<()> {
        self.raise(Level::Warning, message)
    }

    pub fn deprecated(&mut self, message: impl Into<Str>) -> Result<()> {
        self.raise(Level::Deprecated, message)
    }

    /// Reports when the instruction, or the chain of places that it is part of, has ended.
    #[cold]
    pub(crate) fn raise_later(&mut self, level: Level, message: String) {
        self.deferred.push((level, message));
        heap::set_pending(true);
    }

    /// Ends the request without running destructors.
    #[cold]
    pub fn fatal(&mut self, message: impl Into<Str>) -> Thrown {
        self.raise(Level::Error, message).expect_err("a fatal error always unwinds")
    }

    pub(crate) fn report(&mut self, diagnostic: Diagnostic) -> Result<()> {
        let level = diagnostic.level;
        if let Some((handler, levels)) =
            self.error_handler.take_if(|(_, levels)| level.reaches_handler() && *levels & level as i64 != 0)
        {
            let Diagnostic { message, file, line, .. } = &diagnostic;
            let outcome =
                self.call(&handler, [(level as i64).into(), message.into(), file.into(), i64::from(*line).into()]);
            self.error_handler.get_or_insert((handler, levels));
            if outcome?.tag() != Tag::False {
                return Ok(());
            }
        }
        self.display(diagnostic);
        if level as i64 & Level::FATAL != 0 {
            return Err(self.start_unwinding(Unwinding::Fatal));
        }
        Ok(())
    }

    fn is_ignored_repeat(&self, new: &Diagnostic) -> bool {
        let is_same_place = |last: &Diagnostic| (&last.file, last.line) == (&new.file, new.line);
        self.last_error.as_ref().is_some_and(|last| {
            last.message == new.message
                && self.ini_is_on("ignore_repeated_errors")
                && (is_same_place(last) || self.ini_is_on("ignore_repeated_source"))
        })
    }

    pub fn display(&mut self, diagnostic: Diagnostic) {
        let Diagnostic { level, message, file, line } = &diagnostic;
        let hidden = matches!(self.ini("display_errors"), Some("" | "0" | "off" | "Off"));
        if self.error_reporting & *level as i64 != 0 && !hidden && !self.is_ignored_repeat(&diagnostic) {
            let (label, line) = (level.label().as_bytes(), line.to_string());
            self.output
                .write(&[b"\n", label, b": ", message, b" in ", file, b" on line ", line.as_bytes(), b"\n"].concat());
        }
        self.last_error = Some(diagnostic);
    }
}
