//! Exceptions: PHP's built-in classes of them, and how Rust code throws one.

use jitlab_runtime::{Object, Str, Value};

use crate::builtin::{BuiltinClass, Library};
use crate::call::frame::Frame;
use crate::{Class, Message, TraceOptions, Vm, builtin, builtins};

/// Says that the VM is unwinding. What is being thrown is kept in the VM, so that results stay small.
#[derive(Debug)]
#[must_use]
pub struct Thrown(());

pub type Result<T> = std::result::Result<T, Thrown>;

pub(crate) enum Unwinding {
    Exception(Object),
    /// A suspended generator or fiber is being destroyed: only `finally` blocks run.
    Closing,
    Exit(i32),
    Fatal,
}

// `Exception` and `Error` declare the same properties in the same order.
const MESSAGE: usize = 0;
const FILE: usize = 3;
const LINE: usize = 4;
const TRACE: usize = 5;
const PREVIOUS: usize = 6;

impl Thrown {
    /// For code that has learnt from a status that the VM is unwinding.
    pub(crate) fn already() -> Self {
        Self(())
    }
}

impl Vm {
    pub(crate) fn start_unwinding(&mut self, reason: Unwinding) -> Thrown {
        self.unwinding = Some(reason);
        Thrown(())
    }

    pub fn throw(&mut self, exception: Object) -> Thrown {
        self.start_unwinding(Unwinding::Exception(exception))
    }

    /// Throws a new exception of a built-in class.
    #[cold]
    pub fn throw_new(&mut self, class: &str, message: impl Into<Message>) -> Thrown {
        let class = self.builtin_class(class);
        match self.instantiate(class) {
            Ok(exception) => {
                exception.replace_slot(MESSAGE, message.into().0.into());
                self.throw(exception)
            }
            Err(thrown) => thrown,
        }
    }

    pub fn error(&mut self, message: impl Into<Message>) -> Thrown {
        self.throw_new("Error", message)
    }

    pub fn type_error(&mut self, message: impl Into<Message>) -> Thrown {
        self.throw_new("TypeError", message)
    }

    pub fn exit(&mut self, status: i32) -> Thrown {
        self.start_unwinding(Unwinding::Exit(status))
    }

    /// Stops the unwinding and gives the exception, unless the request is ending.
    pub fn catch(&mut self, thrown: Thrown) -> Result<Object> {
        match self.unwinding.take() {
            Some(Unwinding::Exception(exception)) => Ok(exception),
            other => {
                self.unwinding = other;
                Err(thrown)
            }
        }
    }

    pub(crate) fn record_origin(&mut self, exception: &Object) {
        let (file, line) = self.frames().find_map(Frame::location).unwrap_or_else(|| ("[no active file]".into(), 0));
        set_location(exception, file, line);
        let without_arguments = self.ini_is_on("zend.exception_ignore_args");
        let trace = self.backtrace(TraceOptions { without_arguments, ..TraceOptions::default() });
        exception.replace_slot(TRACE, trace.into());
    }

    pub(crate) fn relocate_exception(&mut self, file: Str, line: u32) {
        if let Some(Unwinding::Exception(exception)) = &self.unwinding {
            set_location(exception, file, line);
        }
    }
}

fn set_location(exception: &Object, file: Str, line: u32) {
    exception.replace_slot(FILE, file.into());
    exception.replace_slot(LINE, i64::from(line).into());
}

pub(crate) fn location_of(exception: &Object) -> (Str, u32) {
    let (file, line) = (exception.slots()[FILE].dereferenced(), exception.slots()[LINE].dereferenced());
    (file.as_str().cloned().unwrap_or_default(), line.as_int().unwrap_or(0) as u32)
}

pub(crate) fn message_of(exception: &Object) -> Value {
    exception.slots()[MESSAGE].copied()
}

fn chain(exception: &Object) -> impl Iterator<Item = &Object> {
    std::iter::successors(Some(exception), |link| link.slots()[PREVIOUS].as_object())
}

/// Makes `earlier` the last previous exception of `later`, unless that would make a loop.
pub(crate) fn chain_previous(later: &Object, earlier: Object) {
    let shares_a_link = chain(later).any(|link| chain(&earlier).any(|other| other.address() == link.address()));
    if let Some(last) = chain(later).last().filter(|_| !shares_a_link) {
        last.replace_slot(PREVIOUS, earlier.into());
    }
}

#[builtin("final getTraceAsString")]
fn trace_as_string(vm: &mut Vm, this: &Object) -> Str {
    let trace = this.slots()[TRACE].copied().into_array().unwrap_or_default();
    let mut text = vm.format_backtrace(&trace);
    text.push_bytes(format!("#{} {{main}}", trace.len()).as_bytes());
    text
}

#[builtin("__toString")]
fn describe(vm: &mut Vm, this: &Object) -> Result<Str> {
    let mut parts = Vec::new();
    for exception in chain(this).cloned().collect::<Vec<_>>().iter().rev() {
        let (class, (file, line)) = (Class::of(exception), location_of(exception));
        let message = vm.to_str(&message_of(exception))?;
        let is_about_argument =
            matches!(&class.name[..], b"TypeError" | b"ArgumentCountError") && message.lossy().contains(", called in ");
        let (colon, defined) =
            (if message.is_empty() { "" } else { ": " }, if is_about_argument { " and defined" } else { "" });
        let place = format!("{defined} in {file}:{line}\nStack trace:\n");
        parts.push(
            [class.shown_name(), colon.as_bytes(), &message, place.as_bytes(), &trace_as_string(vm, exception)]
                .concat(),
        );
    }
    Ok(parts.join(&b"\n\nNext "[..]).into())
}

macro_rules! root_class {
    ($name:literal) => {
        BuiltinClass {
            name: $name,
            source: concat!(
                "class ",
                $name,
                r#" implements Throwable {
                protected $message = "";
                private string $string = "";
                protected $code = 0;
                protected string $file = "";
                protected int $line = 0;
                private array $trace = [];
                private ?Throwable $previous = null;
                private function __clone(): void {}
                public function __construct(string $message = "", int $code = 0, ?Throwable $previous = null) {
                    if ($message !== "") $this->message = $message;
                    if ($code !== 0) $this->code = $code;
                    $this->previous = $previous;
                }
                public function __wakeup(): void {
                    if (isset($this->message) && !is_string($this->message)) unset($this->message);
                    if (isset($this->code) && !is_int($this->code)) unset($this->code);
                }
                final public function getMessage(): string { return (string) $this->message; }
                final public function getCode() { return $this->code; }
                final public function getFile(): string { return $this->file; }
                final public function getLine(): int { return $this->line; }
                final public function getTrace(): array { return $this->trace; }
                final public function getPrevious(): ?Throwable { return $this->previous; }
            }"#
            ),
            methods: builtins![trace_as_string, describe],
            hidden_slots: 0,
            handlers: None,
        }
    };
}

macro_rules! subclass {
    ($name:literal, $parent:literal) => {
        BuiltinClass::new($name, concat!("class ", $name, " extends ", $parent, " {}"))
    };
}

pub(crate) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new(
            "Throwable",
            "/** firm */ interface Throwable extends Stringable {
                function getMessage(): string;
                function getCode();
                function getFile(): string;
                function getLine(): int;
                function getTrace(): array;
                function getPrevious(): ?Throwable;
                function getTraceAsString(): string;
            }",
        ),
        root_class!("Exception"),
        root_class!("Error"),
        BuiltinClass::new(
            "ErrorException",
            r#"class ErrorException extends Exception {
                protected int $severity = 1;
                public function __construct(string $message = "", int $code = 0, int $severity = E_ERROR,
                        ?string $filename = null, ?int $line = null, ?Throwable $previous = null) {
                    parent::__construct($message, $code, $previous);
                    $this->severity = $severity;
                    if ($filename !== null) { $this->file = $filename; $this->line = 0; }
                    if ($line !== null) $this->line = $line;
                }
                final public function getSeverity(): int { return $this->severity; }
            }"#,
        ),
        subclass!("CompileError", "Error"),
        subclass!("ParseError", "CompileError"),
        subclass!("TypeError", "Error"),
        subclass!("ArgumentCountError", "TypeError"),
        subclass!("ValueError", "Error"),
        subclass!("ArithmeticError", "Error"),
        subclass!("DivisionByZeroError", "ArithmeticError"),
        subclass!("AssertionError", "Error"),
        subclass!("UnhandledMatchError", "Error"),
        subclass!("JsonException", "Exception"),
        subclass!("LogicException", "Exception"),
        subclass!("BadFunctionCallException", "LogicException"),
        subclass!("BadMethodCallException", "BadFunctionCallException"),
        subclass!("DomainException", "LogicException"),
        subclass!("InvalidArgumentException", "LogicException"),
        subclass!("LengthException", "LogicException"),
        subclass!("OutOfRangeException", "LogicException"),
        subclass!("RuntimeException", "Exception"),
        subclass!("OutOfBoundsException", "RuntimeException"),
        subclass!("OverflowException", "RuntimeException"),
        subclass!("RangeException", "RuntimeException"),
        subclass!("UnderflowException", "RuntimeException"),
        subclass!("UnexpectedValueException", "RuntimeException"),
    ],
    ..Library::EMPTY
};
