//! The class `PDORow`: a view of whichever row its statement is on, which `FETCH_LAZY` gives.

use jitlab_runtime::{WeakObject, number};
use jitlab_vm::builtin::{Receiver, methods};
use jitlab_vm::class::handlers::{Handlers, PropertyHandlers, Purpose};
use jitlab_vm::{Array, Native, Number, Object, Result, Str, Value, Vm};

use super::errors::throw_plain;
use super::statement::{PdoStatement, Statement};
use super::uninitialized;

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
}

pub(super) static HANDLERS: Handlers = Handlers {
    get: Some(element),
    isset: Some(|vm, row, offset| Ok(!element(vm, row, offset)?.is_null())),
    set: Some(|vm, _, offset, _| {
        Err(vm.error(if offset.is_undef() {
            "Cannot append to PDORow offset"
        } else {
            "Cannot write to PDORow offset"
        }))
    }),
    unset: Some(|vm, _, _| Err(vm.error("Cannot unset PDORow offset"))),
    properties: Some(&Columns),
    to_array: Some(|vm, row, purpose| if purpose == Purpose::Dump { dump(vm, row) } else { Some(Array::new()) }),
    ..super::HANDLERS
};

fn element(vm: &mut Vm, row: &Object, offset: &Value) -> Result<Value> {
    if offset.is_undef() {
        return Err(vm.error("Cannot append to PDORow offset"));
    }
    let name = vm.to_str(offset)?;
    Columns.get(vm, row, &name)
}

fn dump(vm: &mut Vm, row: &Object) -> Option<Array> {
    let View(statement) = row.native()?;
    let mut read = || {
        let statement = PdoStatement::of_object(vm, statement)?;
        let mut shown = crate::record([("queryString", (&statement.sql).into())]);
        for (column, name) in statement.columns().iter().enumerate() {
            if **name != *b"queryString" {
                shown.insert(name, statement.value(vm, column)?);
            }
        }
        Ok(shown)
    };
    // A dump cannot throw, so a row that cannot be read shows nothing.
    read().or_else(|thrown| vm.catch(thrown).map(|_| Array::new())).ok()
}

struct Columns;

impl PropertyHandlers for Columns {
    fn get(&self, vm: &mut Vm, row: &Object, name: &Str) -> Result<Value> {
        Row::of_object(vm, row)?.read(vm, name)
    }

    fn set(&self, vm: &mut Vm, _row: &Object, _name: &Str, _value: Value) -> Result<()> {
        Err(vm.error("Cannot write to PDORow property"))
    }

    fn unset(&self, vm: &mut Vm, _row: &Object, _name: &Str) -> Result<()> {
        Err(vm.error("Cannot unset PDORow property"))
    }
}
