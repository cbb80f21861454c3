//! The C functions through which SQLite reaches a [`Callback`], and their registration.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null;
use std::rc::Rc;

use jitlab_vm::{Kind, Result, Str, Value, Vm};
use rusqlite::ffi;
use smallvec::SmallVec;

use super::{Access, Database, Host, UTF8, bytes, c_string, copy, view};
use crate::pdo::callbacks::{Accumulator, Callback};

impl Database {
    fn register(&self, callback: &Rc<Callback>) -> Rc<Registration> {
        Rc::new(Registration { host: self.host.clone(), callback: callback.clone() })
    }

    /// Defines a function, or an aggregate if the callback has a final step.
    pub fn create_function(
        &self,
        vm: &mut Vm,
        name: &[u8],
        arity: c_int,
        flags: c_int,
        callback: &Rc<Callback>,
    ) -> Result<bool> {
        let name = c_string(name);
        let (function, step, finish) = match callback.finalize {
            None => (Some(call_function as _), None, None),
            Some(_) => (None, Some(step_aggregate as _), Some(finish_aggregate as _)),
        };
        let flags = ffi::SQLITE_UTF8 | flags & ffi::SQLITE_DETERMINISTIC;
        let code = self.enter(vm, Access::Change, || {
            let data = Rc::into_raw(self.register(callback)).cast_mut().cast();
            // SAFETY: SQLite owns the registration's count, and gives it to `release` even if it fails.
            unsafe {
                ffi::sqlite3_create_function_v2(
                    self.handle(),
                    name.as_ptr(),
                    arity,
                    flags,
                    data,
                    function,
                    step,
                    finish,
                    Some(release),
                )
            }
        })?;
        Ok(code == ffi::SQLITE_OK)
    }

    pub fn create_collation(&self, vm: &mut Vm, name: &[u8], callback: &Rc<Callback>) -> Result<bool> {
        let name = c_string(name);
        self.enter(vm, Access::Change, || {
            let data = Rc::into_raw(self.register(callback)).cast_mut().cast();
            // SAFETY: SQLite owns the registration's count, but only if it succeeds.
            unsafe {
                let code = ffi::sqlite3_create_collation_v2(
                    self.handle(),
                    name.as_ptr(),
                    ffi::SQLITE_UTF8,
                    data,
                    Some(compare),
                    Some(release),
                );
                if code != ffi::SQLITE_OK {
                    release(data);
                }
                code == ffi::SQLITE_OK
            }
        })
    }

    pub fn set_authorizer(&self, vm: &mut Vm, callback: Option<&Rc<Callback>>) -> Result<()> {
        self.enter(vm, Access::Change, || {
            let registration = callback.map(|callback| self.register(callback));
            let data = registration.as_ref().map_or(null(), Rc::as_ptr).cast_mut().cast();
            // SAFETY: `self.authorizer` holds the registration until it is replaced or the connection has closed.
            unsafe { ffi::sqlite3_set_authorizer(self.handle(), callback.map(|_| authorize as _), data) };
            // The old one is dropped afterwards, when releasing what it holds can no longer run a callback.
            self.authorizer.replace(registration)
        })
        .map(drop)
    }
}

/// What SQLite hands back to a callback.
pub(super) struct Registration {
    host: Rc<Host>,
    callback: Rc<Callback>,
}

/// # Safety
/// `data` is a live registration.
unsafe fn retain(data: *mut c_void) -> Rc<Registration> {
    // SAFETY: as the caller promises.
    unsafe {
        Rc::increment_strong_count(data.cast::<Registration>());
        Rc::from_raw(data.cast())
    }
}

unsafe extern "C" fn release(data: *mut c_void) {
    // SAFETY: SQLite gives back the count that it was given.
    drop(unsafe { Rc::<Registration>::from_raw(data.cast()) });
}

/// # Safety
/// `values` points at `count` values that SQLite has passed to the running callback.
unsafe fn arguments(count: c_int, values: *mut *mut ffi::sqlite3_value) -> SmallVec<[Value; 4]> {
    // SAFETY: as the caller promises.
    (0..count as usize).map(|index| Callback::argument(unsafe { view(*values.add(index)) })).collect()
}

/// # Safety
/// `context` is the running callback's.
unsafe fn give(context: *mut ffi::sqlite3_context, result: Option<Value>) {
    // SAFETY: as the caller promises. SQLite copies the text.
    unsafe {
        match result.as_ref().map(Value::kind) {
            None => ffi::sqlite3_result_error(context, c"".as_ptr(), 0),
            Some(Kind::Int(integer)) => ffi::sqlite3_result_int64(context, integer),
            Some(Kind::Float(float)) => ffi::sqlite3_result_double(context, float),
            Some(Kind::Str(text)) => {
                ffi::sqlite3_result_text64(
                    context,
                    text.as_ptr().cast(),
                    text.len() as u64,
                    ffi::SQLITE_TRANSIENT(),
                    UTF8,
                );
            }
            Some(_) => ffi::sqlite3_result_null(context),
        }
    }
}

unsafe extern "C" fn call_function(
    context: *mut ffi::sqlite3_context,
    count: c_int,
    values: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: SQLite passes its context and arguments, and the data that the function was created with.
    unsafe {
        let (registration, arguments) = (retain(ffi::sqlite3_user_data(context)), arguments(count, values));
        give(context, registration.host.run(|vm| registration.callback.evaluate(vm, arguments)));
    }
}

type AccumulatorSlot = Option<Box<Accumulator>>;

unsafe extern "C" fn step_aggregate(
    context: *mut ffi::sqlite3_context,
    count: c_int,
    values: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: as in `call_function`. The slot is aligned and starts as zeros, which mean `None`, and only this
    // statement's steps reach it.
    unsafe {
        let (registration, arguments) = (retain(ffi::sqlite3_user_data(context)), arguments(count, values));
        let slot = ffi::sqlite3_aggregate_context(context, size_of::<AccumulatorSlot>() as c_int);
        let Some(slot) = slot.cast::<AccumulatorSlot>().as_mut() else {
            return ffi::sqlite3_result_error_nomem(context);
        };
        let accumulator = slot.get_or_insert_default();
        if registration.host.run(|vm| registration.callback.step(vm, accumulator, arguments)).is_none() {
            give(context, None);
        }
    }
}

/// SQLite also calls this to free the accumulator of a statement that is abandoned.
unsafe extern "C" fn finish_aggregate(context: *mut ffi::sqlite3_context) {
    // SAFETY: as in `step_aggregate`. The slot is null if there was no step.
    unsafe {
        let registration = retain(ffi::sqlite3_user_data(context));
        let slot = ffi::sqlite3_aggregate_context(context, 0).cast::<AccumulatorSlot>().as_mut();
        let accumulator = slot.and_then(Option::take).unwrap_or_default();
        give(context, registration.host.run(|vm| registration.callback.finish(vm, *accumulator)));
    }
}

unsafe extern "C" fn compare(
    data: *mut c_void,
    a_length: c_int,
    a: *const c_void,
    b_length: c_int,
    b: *const c_void,
) -> c_int {
    // SAFETY: SQLite passes the data that the collation was created with, and two texts with their lengths.
    let (registration, a, b) = unsafe { (retain(data), Str::from(bytes(a, a_length)), Str::from(bytes(b, b_length))) };
    let Registration { host, callback } = &*registration;
    host.run_counted(&host.collations_running, |vm| callback.compare(vm, a, b)).unwrap_or(0)
}

unsafe extern "C" fn authorize(
    data: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    schema: *const c_char,
    trigger: *const c_char,
) -> c_int {
    // SAFETY: SQLite passes the data that the authorizer was set with, and texts that are null or end in a zero.
    let (registration, details) = unsafe { (retain(data), [first, second, schema, trigger].map(|text| copy(text))) };
    let Registration { host, callback } = &*registration;
    host.run_counted(&host.authorizers_running, |vm| callback.authorize(vm, action, details))
        .unwrap_or(ffi::SQLITE_DENY)
}
