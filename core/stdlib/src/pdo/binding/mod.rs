//! A safe face on SQLite's statements, callbacks and blobs. All of PDO's `unsafe` is here.
//!
//! `rusqlite` owns the connection. Its statements and callbacks do not fit PHP: they take SQL and names only in UTF-8,
//! they borrow the connection, and a callback must be `Send`. So these use its bindings to the C interface.
//!
//! A callback runs PHP in the middle of a call into SQLite. Three rules keep that sound:
//!
//! - Whatever uses the connection holds a count of it, and a callback holds a count of itself while it runs.
//! - A statement that is running refuses every other use.
//! - Under a collation only queries may run, and under the authorizer nothing may. What is dropped there is closed later.

#![allow(unsafe_code)]

mod blob;
mod prepared;
mod trampolines;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

use jitlab_vm::{Result, Str, Thrown, Vm};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{OpenFlags, ffi};

pub(super) use self::blob::Blob;
pub(super) use self::prepared::{ColumnText, Parameter, Prepared, Step};
use self::trampolines::Registration;

const UTF8: u8 = ffi::SQLITE_UTF8 as u8;

/// An error as SQLite gives it.
#[derive(Clone)]
pub(super) struct Failure {
    pub code: c_int,
    pub message: Str,
}

/// What callbacks share with the call into SQLite that they run under.
#[derive(Default)]
struct Host {
    /// Present only while SQLite itself is running, for a caller that has lent its VM.
    vm: Cell<Option<NonNull<Vm>>>,
    thrown: Cell<Option<Thrown>>,
    /// These count, since fibers may leave callbacks in any order.
    collations_running: Cell<u32>,
    authorizers_running: Cell<u32>,
}

impl Host {
    /// Runs PHP, unless no VM has been lent or an earlier callback has thrown.
    fn run<T>(&self, work: impl FnOnce(&mut Vm) -> Result<T>) -> Option<T> {
        let mut vm = self.vm.take()?;
        // SAFETY: `Database::enter` has lent the VM and is waiting, and taking the pointer makes this its only use.
        match work(unsafe { vm.as_mut() }) {
            Ok(result) => {
                self.vm.set(Some(vm));
                Some(result)
            }
            Err(thrown) => {
                self.thrown.set(Some(thrown));
                None
            }
        }
    }

    fn run_counted<T>(&self, running: &Cell<u32>, work: impl FnOnce(&mut Vm) -> Result<T>) -> Option<T> {
        running.update(|count| count + 1);
        let result = self.run(work);
        running.update(|count| count - 1);
        result
    }

    fn is_restricted(&self) -> bool {
        self.collations_running.get() > 0 || self.authorizers_running.get() > 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Query,
    Change,
}

/// The fields are dropped in this order, which closes the connection after its statements and before its authorizer.
pub(super) struct Database {
    /// Statements and blobs that were dropped where they could not be closed.
    retired: RefCell<Vec<Rc<dyn Any>>>,
    connection: rusqlite::Connection,
    authorizer: Cell<Option<Rc<Registration>>>,
    host: Rc<Host>,
}

impl Database {
    pub fn open(path: &[u8], flags: c_int) -> std::result::Result<Self, Failure> {
        let path = OsStr::from_bytes(before_nul(path));
        let flags = OpenFlags::from_bits_retain(flags) | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = rusqlite::Connection::open_with_flags(path, flags).map_err(failure_to_open)?;
        // The bundled library enforces foreign keys from the start, and PHP's does not.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false).map_err(failure_to_open)?;
        let database =
            Self { retired: RefCell::default(), connection, authorizer: Cell::new(None), host: Rc::default() };
        database.use_extended_codes(false);
        Ok(database)
    }

    fn handle(&self) -> *mut ffi::sqlite3 {
        // SAFETY: nothing in this module closes the handle, or keeps it longer than `self`.
        unsafe { self.connection.handle() }
    }

    /// Makes a call into SQLite that may run callbacks, and passes on what they throw.
    fn enter<T>(&self, vm: &mut Vm, access: Access, call: impl FnOnce() -> T) -> Result<T> {
        if self.host.authorizers_running.get() > 0 {
            return Err(vm.error("Cannot use a connection from its own authorizer"));
        }
        if access == Access::Change && self.host.collations_running.get() > 0 {
            return Err(vm.error("Cannot change a database from one of its own collations"));
        }
        self.host.vm.set(Some(NonNull::from(vm)));
        let result = call();
        self.host.vm.set(None);
        let thrown = self.host.thrown.take();
        if !self.host.is_restricted() {
            drop(self.retired.take());
        }
        thrown.map_or(Ok(result), Err)
    }

    fn retire_if_restricted(&self, handle: &Rc<impl Any>) {
        if self.host.is_restricted() {
            self.retired.borrow_mut().push(handle.clone());
        }
    }

    /// The outcome of the last call, unless that succeeded.
    pub fn last_failure(&self) -> Option<Failure> {
        // SAFETY: the connection is open, and its message is copied at once.
        let (code, message) =
            unsafe { (ffi::sqlite3_errcode(self.handle()), copy(ffi::sqlite3_errmsg(self.handle()))) };
        (code != ffi::SQLITE_OK).then(|| Failure { code, message: message.unwrap_or_default() })
    }

    pub fn use_extended_codes(&self, on: bool) {
        // SAFETY: the connection is open.
        unsafe { ffi::sqlite3_extended_result_codes(self.handle(), on.into()) };
    }

    pub fn set_timeout(&self, milliseconds: c_int) {
        // SAFETY: the connection is open.
        unsafe { ffi::sqlite3_busy_timeout(self.handle(), milliseconds) };
    }

    pub fn changes(&self) -> i64 {
        self.connection.changes() as i64
    }

    pub fn last_insert_id(&self) -> i64 {
        self.connection.last_insert_rowid()
    }

    pub fn is_in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }

    /// Rolls back, without running any callback.
    pub fn abandon_transaction(&self) {
        if self.is_in_transaction() && !self.host.is_restricted() {
            // There is nobody left to tell of a failure.
            self.connection.execute_batch("ROLLBACK").ok();
        }
    }

    /// Runs any number of statements, and tells whether they succeeded.
    pub fn execute(&self, vm: &mut Vm, sql: &[u8]) -> Result<bool> {
        let sql = c_string(sql);
        // SAFETY: the connection is open, and the text ends in a zero.
        let call = || unsafe { ffi::sqlite3_exec(self.handle(), sql.as_ptr(), None, null_mut(), null_mut()) };
        Ok(self.enter(vm, Access::Change, call)? == ffi::SQLITE_OK)
    }
}

fn failure_to_open(error: rusqlite::Error) -> Failure {
    let code = error.sqlite_error().map_or(ffi::SQLITE_ERROR, |error| error.extended_code.get() & 0xff);
    let message = match error {
        // For the other codes `rusqlite` puts the path into the message.
        rusqlite::Error::SqliteFailure(_, Some(message)) if code == ffi::SQLITE_ERROR => message.into(),
        // SAFETY: every code has a static text.
        _ => unsafe { copy(ffi::sqlite3_errstr(code)) }.unwrap_or_default(),
    };
    Failure { code, message }
}

/// # Safety
/// The value is alive and unchanged for `'a`.
#[inline]
unsafe fn view<'a>(value: *mut ffi::sqlite3_value) -> ValueRef<'a> {
    // SAFETY: as the caller promises. The length is asked for after the bytes, which may have been converted.
    unsafe {
        match ffi::sqlite3_value_type(value) {
            ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_value_int64(value)),
            ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_value_double(value)),
            ffi::SQLITE_TEXT => {
                ValueRef::Text(bytes(ffi::sqlite3_value_text(value).cast(), ffi::sqlite3_value_bytes(value)))
            }
            ffi::SQLITE_BLOB => ValueRef::Blob(bytes(ffi::sqlite3_value_blob(value), ffi::sqlite3_value_bytes(value))),
            _ => ValueRef::Null,
        }
    }
}

/// # Safety
/// `start` is null, or points at `length` bytes that last for `'a`.
unsafe fn bytes<'a>(start: *const c_void, length: c_int) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), length as usize) } }
}

/// # Safety
/// `text` is null, or ends in a zero.
unsafe fn copy(text: *const c_char) -> Option<Str> {
    // SAFETY: as the caller promises.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes().into())
}

/// PHP passes its strings to SQLite as C strings.
fn before_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

fn c_string(text: &[u8]) -> CString {
    CString::new(before_nul(text)).expect("the text stops before any zero")
}
