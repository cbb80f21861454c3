//! SQLSTATEs, and their reporting as nothing, a warning or a `PDOException`.

use std::cell::Cell;

use jitlab_vm::{Array, Result, Str, Thrown, Value, Vm};
use rusqlite::ffi;

use super::binding::Failure;
use super::connection::Connection;
use crate::running::running_name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ErrorMode {
    Silent = 0,
    Warning = 1,
    Exception = 2,
}

/// The outcome of the last operation on a connection or a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SqlState {
    /// There has been no operation.
    Unset,
    Success,
    General,
    NotFound,
    Interrupted,
    NotImplemented,
    TooBig,
    Constraint,
    ParameterType,
    Unsupported,
}

impl SqlState {
    /// As in PHP, an extended result code is always a general error.
    fn of(failure: &Failure) -> Self {
        match failure.code {
            ffi::SQLITE_NOTFOUND => Self::NotFound,
            ffi::SQLITE_INTERRUPT => Self::Interrupted,
            ffi::SQLITE_NOLFS => Self::NotImplemented,
            ffi::SQLITE_TOOBIG => Self::TooBig,
            ffi::SQLITE_CONSTRAINT => Self::Constraint,
            _ => Self::General,
        }
    }

    fn code_and_meaning(self) -> (&'static str, &'static str) {
        match self {
            Self::Unset => ("", ""),
            Self::Success => ("00000", "No error"),
            Self::General => ("HY000", "General error"),
            Self::NotFound => ("42S02", "Base table or view not found"),
            Self::Interrupted => ("01002", "Disconnect error"),
            Self::NotImplemented => ("HYC00", "Optional feature not implemented"),
            Self::TooBig => ("22001", "String data, right truncated"),
            Self::Constraint => ("23000", "Integrity constraint violation"),
            Self::ParameterType => ("HY105", "Invalid parameter type"),
            Self::Unsupported => ("IM001", "Driver does not support this function"),
        }
    }

    fn code(self) -> &'static str {
        self.code_and_meaning().0
    }

    fn heading(self) -> String {
        let (code, meaning) = self.code_and_meaning();
        format!("SQLSTATE[{code}]: {meaning}")
    }

    /// As `errorCode` gives it.
    pub fn shown(self) -> Option<Str> {
        (self != Self::Unset).then(|| self.code().into())
    }
}

/// Throws a `PDOException` that has only a message.
pub(super) fn throw_plain(vm: &mut Vm, message: &str) -> Thrown {
    vm.throw_new("PDOException", message)
}

#[cold]
fn throw(vm: &mut Vm, message: Str, code: Value, info: Array) -> Thrown {
    let class = vm.builtin_class("PDOException");
    let exception = match vm.instantiate(class) {
        Ok(exception) => exception,
        Err(thrown) => return thrown,
    };
    for (name, value) in [("message", message.into()), ("code", code), ("errorInfo", info.into())] {
        let property = class.property_named(name.as_bytes()).expect("the class declares it");
        exception.replace_slot(property.slot, value);
    }
    vm.throw(exception)
}

/// A connection that fails to open throws in every mode.
pub(super) fn throw_failure_to_open(vm: &mut Vm, failure: Failure) -> Thrown {
    let (state, code) = (SqlState::of(&failure).code(), i64::from(failure.code));
    let message = Str::concat(&[format!("SQLSTATE[{state}] [{code}] ").as_bytes(), &failure.message]);
    throw(vm, message, code.into(), Array::from_iter([Value::from(state), code.into(), failure.message.into()]))
}

fn warn(vm: &mut Vm, message: &[u8]) -> Result<()> {
    let name = running_name(vm);
    vm.warn(Str::concat(&[name.as_bytes(), b"(): ", message]))
}

/// `state` is in each case the connection's own, or that of one of its statements.
impl Connection {
    /// Takes note of how SQLite's last call failed.
    #[cold]
    pub fn record_failure(&self, state: &Cell<SqlState>) {
        let failure = self.database.last_failure();
        state.set(failure.as_ref().map_or(SqlState::Success, SqlState::of));
        if failure.is_some() {
            self.last_failure.replace(failure);
        }
    }

    pub fn error_info(&self, state: SqlState) -> Array {
        let (code, message) = match &*self.last_failure.borrow() {
            Some(failure) if state != SqlState::Success => (i64::from(failure.code).into(), (&failure.message).into()),
            _ => (Value::NULL, Value::NULL),
        };
        Array::from_iter([state.code().into(), code, message])
    }

    /// Reports the state, if it is an error, as the error mode asks.
    pub fn report(&self, vm: &mut Vm, state: SqlState) -> Result<()> {
        let mode = self.attributes.error_mode.get();
        if matches!(state, SqlState::Unset | SqlState::Success) || mode == ErrorMode::Silent {
            return Ok(());
        }
        let mut message = Str::from(state.heading());
        if let Some(failure) = &*self.last_failure.borrow() {
            message.push_bytes(format!(": {} ", failure.code).as_bytes());
            message.push_bytes(&failure.message);
        }
        if mode == ErrorMode::Warning {
            return warn(vm, &message);
        }
        Err(throw(vm, message, state.code().into(), self.error_info(state)))
    }

    /// Records and reports how SQLite's last call failed.
    pub fn fail(&self, vm: &mut Vm, state: &Cell<SqlState>) -> Result<()> {
        self.record_failure(state);
        self.report(vm, state.get())
    }

    /// Reports a misuse of PDO itself. As in PHP, the silent mode warns of these too.
    #[cold]
    pub fn complain(&self, vm: &mut Vm, state: &Cell<SqlState>, error: SqlState, detail: &str) -> Result<()> {
        state.set(error);
        let message = Str::from_formatted(&format!("{}: {detail}", error.heading()));
        if self.attributes.error_mode.get() != ErrorMode::Exception {
            return warn(vm, &message);
        }
        Err(throw(vm, message, error.code().into(), Array::from_iter([Value::from(error.code()), 0_i64.into()])))
    }
}
