//! Prepared statements: binding, stepping and reading columns.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ptr::null_mut;
use std::rc::Rc;

use jitlab_vm::{Result, Str, Vm};
use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::{Access, Database, UTF8, c_string, copy, view};

impl Database {
    pub fn prepare(self: &Rc<Self>, vm: &mut Vm, sql: &[u8]) -> Result<Option<Prepared>> {
        let length = c_int::try_from(sql.len()).unwrap_or(c_int::MAX);
        self.enter(vm, Access::Query, || {
            let mut raw = null_mut();
            // SAFETY: the connection is open, and the text has at least this length.
            let code =
                unsafe { ffi::sqlite3_prepare_v2(self.handle(), sql.as_ptr().cast(), length, &mut raw, null_mut()) };
            (code == ffi::SQLITE_OK).then(|| Prepared {
                handle: Rc::new(StatementHandle { raw, bound: RefCell::default() }),
                database: self.clone(),
                is_running: Cell::new(false),
            })
        })
    }
}

struct StatementHandle {
    /// Null if the text had no statement, which every function of SQLite that is used here allows for.
    raw: *mut ffi::sqlite3_stmt,
    /// The strings that parameters point into, by position. Holding a count keeps them from changing.
    bound: RefCell<Vec<Option<Str>>>,
}

impl Drop for StatementHandle {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the statement, so it is not running, and its connection is still open.
        unsafe { ffi::sqlite3_finalize(self.raw) };
    }
}

pub(in crate::pdo) struct Prepared {
    handle: Rc<StatementHandle>,
    database: Rc<Database>,
    is_running: Cell<bool>,
}

impl Drop for Prepared {
    fn drop(&mut self) {
        if self.is_running.get() {
            // The request has ended inside a callback. Closing would commit half of a change, so nothing is closed.
            return std::mem::forget((self.handle.clone(), self.database.clone()));
        }
        self.database.retire_if_restricted(&self.handle);
    }
}

pub(in crate::pdo) enum Step {
    Row,
    Done,
    Failed,
}

pub(in crate::pdo) enum Parameter {
    Null,
    Integer(i64),
    Text(Str),
    Blob(Str),
}

impl Prepared {
    /// Hands the statement to `call` if it is not running, and marks it as running meanwhile.
    fn enter<T>(&self, vm: &mut Vm, call: impl FnOnce(*mut ffi::sqlite3_stmt) -> T) -> Result<T> {
        if self.is_running.replace(true) {
            return Err(vm.error("Cannot use a statement while it is running a callback"));
        }
        let is_harmless = !self.database.host.is_restricted() || self.is_read_only() && self.column_count() > 0;
        let access = if is_harmless { Access::Query } else { Access::Change };
        let result = self.database.enter(vm, access, || call(self.handle.raw));
        self.is_running.set(false);
        result
    }

    pub fn is_running(&self) -> bool {
        self.is_running.get()
    }

    pub fn step(&self, vm: &mut Vm) -> Result<Step> {
        // SAFETY: the statement is alive and is not running.
        Ok(match self.enter(vm, |raw| unsafe { ffi::sqlite3_step(raw) })? {
            ffi::SQLITE_ROW => Step::Row,
            ffi::SQLITE_DONE => Step::Done,
            _ => Step::Failed,
        })
    }

    pub fn reset(&self, vm: &mut Vm) -> Result<()> {
        // SAFETY: the statement is alive and is not running.
        self.enter(vm, |raw| unsafe { ffi::sqlite3_reset(raw) }).map(drop)
    }

    /// Resets without running any callback, as is needed while an exception is on its way.
    pub fn abandon(&self) {
        if !self.is_running.get() && !self.database.host.is_restricted() {
            // SAFETY: the statement is alive and is not running.
            unsafe { ffi::sqlite3_reset(self.handle.raw) };
        }
    }

    /// Binds the parameter at a position from zero, and tells whether there is one.
    pub fn bind(&self, vm: &mut Vm, position: i64, parameter: Parameter) -> Result<bool> {
        let number = c_int::try_from(position.saturating_add(1)).unwrap_or(0);
        // SAFETY: the statement is alive and is not running. A string is held below for as long as it is bound.
        let code = self.enter(vm, |raw| unsafe {
            match &parameter {
                Parameter::Null => ffi::sqlite3_bind_null(raw, number),
                Parameter::Integer(integer) => ffi::sqlite3_bind_int64(raw, number, *integer),
                Parameter::Text(text) => ffi::sqlite3_bind_text64(
                    raw,
                    number,
                    text.as_ptr().cast(),
                    text.len() as u64,
                    ffi::SQLITE_STATIC(),
                    UTF8,
                ),
                Parameter::Blob(bytes) => ffi::sqlite3_bind_blob64(
                    raw,
                    number,
                    bytes.as_ptr().cast(),
                    bytes.len() as u64,
                    ffi::SQLITE_STATIC(),
                ),
            }
        })?;
        if let (ffi::SQLITE_OK, Parameter::Text(bytes) | Parameter::Blob(bytes)) = (code, parameter) {
            let mut bound = self.handle.bound.borrow_mut();
            if bound.len() < number as usize {
                bound.resize(number as usize, None);
            }
            bound[position as usize] = Some(bytes);
        }
        Ok(code == ffi::SQLITE_OK)
    }

    /// Gives -1 if there is no such parameter.
    pub fn position_of(&self, name: &[u8]) -> i64 {
        // SAFETY: the statement is alive, and the name ends in a zero.
        i64::from(unsafe { ffi::sqlite3_bind_parameter_index(self.handle.raw, c_string(name).as_ptr()) }) - 1
    }

    pub fn column_count(&self) -> usize {
        // SAFETY: the statement is alive.
        unsafe { ffi::sqlite3_column_count(self.handle.raw) as usize }
    }

    /// The name, the declared type and the table, of which an expression has only the first.
    pub fn column_text(&self, column: usize, text: ColumnText) -> Option<Str> {
        let get = match text {
            ColumnText::Name => ffi::sqlite3_column_name,
            ColumnText::DeclaredType => ffi::sqlite3_column_decltype,
            ColumnText::Table => ffi::sqlite3_column_table_name,
        };
        // SAFETY: the statement is alive, SQLite checks the index, and the text is copied at once.
        unsafe { copy(get(self.handle.raw, column as c_int)) }
    }

    /// Shows a column of the present row, or null if there is none. `look` must not use the statement.
    #[inline]
    pub fn with_column<T>(&self, column: usize, look: impl FnOnce(ValueRef) -> T) -> T {
        // SAFETY: the statement is alive and has this column in its row. The value stays until the statement is
        // entered, which takes the VM, and is used by this thread alone.
        look(unsafe {
            if self.is_running.get() || column >= ffi::sqlite3_data_count(self.handle.raw) as usize {
                ValueRef::Null
            } else {
                view(ffi::sqlite3_column_value(self.handle.raw, column as c_int))
            }
        })
    }

    pub fn is_read_only(&self) -> bool {
        // SAFETY: the statement is alive.
        unsafe { ffi::sqlite3_stmt_readonly(self.handle.raw) != 0 }
    }

    pub fn is_busy(&self) -> bool {
        // SAFETY: the statement is alive.
        unsafe { ffi::sqlite3_stmt_busy(self.handle.raw) != 0 }
    }

    pub fn explain_mode(&self) -> i64 {
        // SAFETY: the statement is alive.
        unsafe { ffi::sqlite3_stmt_isexplain(self.handle.raw).into() }
    }

    pub fn set_explain_mode(&self, vm: &mut Vm, mode: c_int) -> Result<bool> {
        // SAFETY: the statement is alive and is not running.
        self.enter(vm, |raw| !raw.is_null() && unsafe { ffi::sqlite3_stmt_explain(raw, mode) } == ffi::SQLITE_OK)
    }
}

pub(in crate::pdo) enum ColumnText {
    Name,
    DeclaredType,
    Table,
}
