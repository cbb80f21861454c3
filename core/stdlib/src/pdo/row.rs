//! The class `PDORow`: a view of whichever row its statement is on, which `FETCH_LAZY` gives.

use jitlab_runtime::{WeakObject, number};
use jitlab_vm::builtin::{Receiver, methods};
use jitlab_vm::{Array, Native, Number, Object, Result, Str, Value, Vm};

use super::errors::throw_plain;
use super::statement::{PdoStatement, Statement};
use super::{QUERY_STRING, uninitialized};

/// Holds the statement's object.
struct View(Object);

impl Native for View {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.0.as_value());
    }
}

pub(super) struct Row(PdoStatement);

impl Receiver for Row {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        let View(statement) = object.native().ok_or_else(|| uninitialized(vm, object))?;
        PdoStatement::of_object(vm, statement).map(Self)
    }
}

impl Row {
    /// `object` is the statement's own.
    pub fn of_statement(vm: &mut Vm, statement: &Statement, object: &Object) -> Result<Object> {
        if let Some(row) = statement.lazy_row.borrow().as_ref().and_then(WeakObject::upgrade) {
            return Ok(row);
        }
        let class = vm.builtin_class("PDORow");
        let row = vm.instantiate(class)?;
        row.set_native(Box::new(View(object.clone())));
        // Unset, so that reading it comes to `__get`.
        row.replace_slot(QUERY_STRING, Value::UNDEF);
        statement.lazy_row.replace(Some(row.downgrade()));
        Ok(row)
    }

    /// A column by its name or position, or null.
    fn read(&self, vm: &mut Vm, name: &Str) -> Result<Value> {
        let statement = &self.0;
        let column = match number::parse(name) {
            Some(Number::Int(column)) => usize::try_from(column).ok().filter(|&it| it < statement.columns().len()),
            _ if **name == *b"queryString" => return Ok((&statement.sql).into()),
            _ => statement.column_named(name),
        };
        column.map_or(Ok(Value::NULL), |column| statement.value(vm, column))
    }
}

#[methods(METHODS)]
impl Row {
    #[php("__construct")]
    fn construct(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(throw_plain(vm, "You may not create a PDORow manually"))
    }

    #[php("__get")]
    fn get(&self, vm: &mut Vm, name: &Str) -> Result<Value> {
        self.read(vm, name)
    }

    #[php("__isset")]
    fn isset(&self, vm: &mut Vm, name: &Str) -> Result<bool> {
        Ok(!self.read(vm, name)?.is_null())
    }

    #[php("__set")]
    fn set(&self, vm: &mut Vm, _name: &Str, _value: &Value) -> Result<()> {
        Err(vm.error("Cannot write to PDORow property"))
    }

    #[php("__unset")]
    fn unset(&self, vm: &mut Vm, _name: &Str) -> Result<()> {
        Err(vm.error("Cannot unset PDORow property"))
    }

    #[php("__debugInfo")]
    fn debug_info(&self, vm: &mut Vm) -> Result<Array> {
        let mut shown = crate::record([("queryString", (&self.0.sql).into())]);
        for (column, name) in self.0.columns().iter().enumerate() {
            if **name != *b"queryString" {
                shown.insert(name, self.0.value(vm, column)?);
            }
        }
        Ok(shown)
    }

    fn offset_get(&self, vm: &mut Vm, offset: &Value) -> Result<Value> {
        let name = vm.to_str(offset)?;
        self.read(vm, &name)
    }

    fn offset_exists(&self, vm: &mut Vm, offset: &Value) -> Result<bool> {
        Ok(!self.offset_get(vm, offset)?.is_null())
    }

    fn offset_set(&self, vm: &mut Vm, offset: &Value, _value: &Value) -> Result<()> {
        Err(vm.error(if offset.is_null() { "Cannot append to PDORow offset" } else { "Cannot write to PDORow offset" }))
    }

    fn offset_unset(&self, vm: &mut Vm, _offset: &Value) -> Result<()> {
        Err(vm.error("Cannot unset PDORow offset"))
    }
}
