//! The PHP side of SQL functions, aggregates, collations and the authorizer.

use std::rc::Rc;

use jitlab_vm::{Callable, Kind, Ref, Result, Str, Thrown, Value, Vm, type_name};
use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::connection::Connection;
use crate::running::running_name;

pub(super) struct Callback {
    callable: Callable,
    /// Only an aggregate has this.
    pub finalize: Option<Callable>,
}

/// An aggregate's progress through one group.
#[derive(Default)]
pub(super) struct Accumulator {
    /// What the last step returned.
    context: Value,
    rows: i64,
}

impl Accumulator {
    /// The first two arguments of each call. The callback may take the context by reference.
    fn next_arguments(&mut self, callable: &Callable) -> [Value; 2] {
        self.rows += 1;
        let mut context = if self.context.is_undef() { Value::NULL } else { self.context.take() };
        if callable.function.signature.params.first().is_some_and(|param| param.by_ref) {
            context = Ref::new(context).into();
        }
        [context, self.rows.into()]
    }
}

impl Connection {
    pub fn new_callback(&self, callable: Callable, finalize: Option<Callable>) -> Rc<Callback> {
        let callback = Rc::new(Callback { callable, finalize });
        let mut callbacks = self.callbacks.borrow_mut();
        callbacks.retain(|known| known.strong_count() > 0);
        callbacks.push(Rc::downgrade(&callback));
        callback
    }
}

/// PHP's driver passes integers to and from SQL functions through a C `int`.
fn narrowed(integer: i64) -> Value {
    i64::from(integer as i32).into()
}

/// Makes a result one of SQLite's types.
fn sql_result(vm: &mut Vm, result: Value) -> Result<Value> {
    match result.kind() {
        Kind::Int(integer) => Ok(narrowed(integer)),
        Kind::Null | Kind::Float(_) | Kind::Str(_) => Ok(result.into_dereferenced()),
        _ => vm.to_str(&result).map(Value::from),
    }
}

fn wrong_result(vm: &mut Vm, class: &str, role: &str, complaint: &str) -> Thrown {
    let name = running_name(vm);
    vm.throw_new(class, format!("{name}(): Return value of the {role} callback must be {complaint}"))
}

impl Callback {
    pub fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        self.callable.trace(visit);
        if let Some(finalize) = &self.finalize {
            finalize.trace(visit);
        }
    }

    pub fn argument(value: ValueRef) -> Value {
        match value {
            ValueRef::Integer(integer) => narrowed(integer),
            other => super::fetch::php_value(other),
        }
    }

    pub fn evaluate(&self, vm: &mut Vm, arguments: impl IntoIterator<Item = Value>) -> Result<Value> {
        let result = vm.call(&self.callable, arguments)?;
        sql_result(vm, result)
    }

    pub fn step(
        &self,
        vm: &mut Vm,
        accumulator: &mut Accumulator,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        let arguments = accumulator.next_arguments(&self.callable).into_iter().chain(values);
        accumulator.context = vm.call(&self.callable, arguments)?.into_dereferenced();
        Ok(())
    }

    pub fn finish(&self, vm: &mut Vm, mut accumulator: Accumulator) -> Result<Value> {
        let finalize = self.finalize.as_ref().expect("only an aggregate is finished");
        let result = vm.call(finalize, accumulator.next_arguments(finalize))?;
        sql_result(vm, result)
    }

    pub fn compare(&self, vm: &mut Vm, a: Str, b: Str) -> Result<i32> {
        let order = self.call_for_integer(vm, "collation", [a.into(), b.into()])?;
        Ok(order.signum() as i32)
    }

    pub fn authorize(&self, vm: &mut Vm, action: i32, details: [Option<Str>; 4]) -> Result<i32> {
        let arguments = std::iter::once(i64::from(action).into()).chain(details.map(Value::from));
        match i32::try_from(self.call_for_integer(vm, "authorizer", arguments)?) {
            Ok(verdict @ (ffi::SQLITE_OK | ffi::SQLITE_DENY | ffi::SQLITE_IGNORE)) => Ok(verdict),
            _ => {
                let complaint = "one of Pdo\\Sqlite::OK, Pdo\\Sqlite::DENY, or Pdo\\Sqlite::IGNORE";
                Err(wrong_result(vm, "ValueError", "authorizer", complaint))
            }
        }
    }

    fn call_for_integer(&self, vm: &mut Vm, role: &str, arguments: impl IntoIterator<Item = Value>) -> Result<i64> {
        let result = vm.call(&self.callable, arguments)?.into_dereferenced();
        let complaint = || format!("of type int, {} returned", type_name(&result));
        result.as_int().ok_or_else(|| wrong_result(vm, "TypeError", role, &complaint()))
    }
}
