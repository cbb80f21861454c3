//! The values and variables that are bound to a statement's parameters and columns.

use std::cell::Cell;
use std::fmt::Write;
use std::rc::Rc;

use jitlab_vm::{Array, Key, Kind, Ref, Result, Str, Value, Vm};

use super::binding::Parameter;
use super::errors::SqlState;
use super::statement::Statement;
use crate::file::adapters::is_open_stream;
use crate::file::streams::{Amount, read};
use crate::running::value_error;

pub(super) const PARAM_NULL: i64 = 0;
pub(super) const PARAM_INT: i64 = 1;
pub(super) const PARAM_STR: i64 = 2;
pub(super) const PARAM_LOB: i64 = 3;
const PARAM_STMT: i64 = 4;
pub(super) const PARAM_BOOL: i64 = 5;
/// The bits above these are flags, which mean nothing to SQLite.
const TYPE_BITS: i64 = 0xffff;

/// The position of a name that has not been looked up, or was not found.
const UNKNOWN: i64 = -1;

pub(super) struct Binding {
    name: Option<Str>,
    /// From zero.
    position: Cell<i64>,
    /// Always a reference. That of `bindValue` is not shared.
    variable: Value,
    declared_type: i64,
}

impl Binding {
    /// `target` is the first argument of one of the `bind` methods.
    pub fn new(vm: &mut Vm, target: &Value, variable: Ref, declared_type: i64) -> Result<Self> {
        let key = match target.kind() {
            Kind::Str(name) if name.is_empty() => return Err(value_error(vm, 1, "must not be empty")),
            Kind::Str(name) => Key::Str(name),
            Kind::Int(number @ 1..) => Key::Int(number - 1),
            _ => return Err(value_error(vm, 1, "must be greater than or equal to 1")),
        };
        Ok(Self::of_key(key, variable, declared_type))
    }

    fn of_key(key: Key, variable: Ref, declared_type: i64) -> Self {
        let (name, position) = match key {
            Key::Int(position) => (None, position),
            Key::Str(name) => (Some(name.clone()), UNKNOWN),
        };
        Self { name, position: Cell::new(position), variable: variable.into(), declared_type }
    }

    fn reference(&self) -> &Ref {
        self.variable.as_reference().expect("a binding holds a reference")
    }

    /// As in PHP, a conversion shows in the variable. A typed property keeps its type, though.
    fn store_converted(&self, value: impl Into<Value>) {
        if self.reference().constraint().is_null() {
            self.reference().replace(value.into());
        }
    }

    fn convert_to_string(&self, vm: &mut Vm, value: &Value) -> Result<Str> {
        if let Some(text) = value.as_str() {
            return Ok(text.clone());
        }
        let text = vm.to_str(value)?;
        self.store_converted(&text);
        Ok(text)
    }

    /// The conversions that PHP makes as soon as a variable is bound.
    fn convert_early(&self, vm: &mut Vm, max_length: i64) -> Result<()> {
        let value = self.variable.copied();
        match (self.declared_type & TYPE_BITS, value.kind()) {
            (_, Kind::Null) => {}
            (PARAM_STR, _) if max_length <= 0 => drop(self.convert_to_string(vm, &value)?),
            (PARAM_INT, Kind::Bool(truth)) => self.store_converted(i64::from(truth)),
            (PARAM_BOOL, Kind::Int(integer)) => self.store_converted(integer != 0),
            _ => {}
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Bindings {
    list: Vec<Rc<Binding>>,
    /// Maps each name or position to its index in `list`, in the order that `debugDumpParams` shows.
    indices: Array,
}

impl Bindings {
    fn insert(&mut self, binding: Binding) {
        let binding = Rc::new(binding);
        let key = binding.name.as_ref().map_or(Key::Int(binding.position.get()), Key::Str);
        let known = match key {
            // A position that is bound again moves to the end.
            Key::Int(_) => self.indices.remove(key),
            Key::Str(_) => self.indices.get(key).cloned(),
        };
        let index = known.and_then(|index| index.as_int()).map_or(self.list.len(), |index| index as usize);
        self.indices.insert(key, index);
        match self.list.get_mut(index) {
            Some(slot) => *slot = binding,
            None => self.list.push(binding),
        }
    }

    pub fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        self.list.iter().for_each(|binding| visit(&binding.variable));
    }
}

/// Yields each binding without holding a borrow, so that the loop may run PHP.
fn each(bindings: &std::cell::RefCell<Bindings>) -> impl Iterator<Item = Rc<Binding>> {
    (0..).map_while(|index| bindings.borrow().list.get(index).cloned())
}

impl Statement {
    pub fn add_parameter(&self, vm: &mut Vm, mut binding: Binding, max_length: i64) -> Result<()> {
        binding.convert_early(vm, max_length)?;
        if let Some(name) = binding.name.as_mut().filter(|name| !name.starts_with(b":")) {
            *name = Str::concat(&[b":", name]);
        }
        self.parameters.borrow_mut().insert(binding);
        Ok(())
    }

    /// Takes the argument of `execute`, whose values are all text.
    pub fn replace_parameters(&self, vm: &mut Vm, values: &Array) -> Result<()> {
        self.parameters.take();
        for (key, value) in values.iter() {
            self.add_parameter(vm, Binding::of_key(key, Ref::new(value.copied()), PARAM_STR), 0)?;
        }
        Ok(())
    }

    /// Gives SQLite the present value of each parameter, and tells whether it took them all.
    pub fn send_parameters(&self, vm: &mut Vm) -> Result<bool> {
        for binding in each(&self.parameters) {
            if let (Some(name), UNKNOWN) = (&binding.name, binding.position.get()) {
                binding.position.set(self.prepared.position_of(name));
            }
            let Some(parameter) = self.parameter_of(vm, &binding)? else { return Ok(false) };
            if !self.prepared.bind(vm, binding.position.get(), parameter)? {
                self.connection.record_failure(&self.state);
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn parameter_of(&self, vm: &mut Vm, binding: &Binding) -> Result<Option<Parameter>> {
        let value = binding.variable.copied();
        Ok(Some(match (binding.declared_type & TYPE_BITS, value.kind()) {
            (PARAM_STMT, _) => return Ok(None),
            (PARAM_NULL, _) | (_, Kind::Null) => Parameter::Null,
            (PARAM_INT | PARAM_BOOL, _) => {
                let integer = vm.to_int(&value)?;
                binding.store_converted(integer);
                Parameter::Integer(integer)
            }
            (PARAM_LOB, Kind::Resource(stream)) if is_open_stream(stream) => {
                let bytes = read(vm, stream, Amount::All(usize::MAX))?.unwrap_or_default();
                binding.store_converted(&bytes);
                Parameter::Blob(bytes)
            }
            (PARAM_LOB, Kind::Resource(_)) => {
                return self.complain(vm, SqlState::ParameterType, "Expected a stream resource").map(|()| None);
            }
            (PARAM_LOB, _) => Parameter::Blob(binding.convert_to_string(vm, &value)?),
            _ => Parameter::Text(binding.convert_to_string(vm, &value)?),
        }))
    }

    pub fn add_bound_column(&self, vm: &mut Vm, binding: Binding, max_length: i64) -> Result<()> {
        binding.convert_early(vm, max_length)?;
        if let Some(name) = binding.name.as_ref().filter(|_| !self.columns().is_empty()) {
            match self.column_named(name) {
                Some(column) => binding.position.set(column as i64),
                None => {
                    let detail =
                        format!("Did not find column name '{name}' in the defined columns; it will not be bound");
                    self.complain(vm, SqlState::General, &detail)?;
                }
            }
        }
        self.bound_columns.borrow_mut().insert(binding);
        Ok(())
    }

    /// Looks up the columns that were bound by name, now that the names are known.
    pub fn locate_bound_columns(&self, names: &[Str]) {
        for binding in each(&self.bound_columns) {
            if let Some(column) = names.iter().rposition(|name| Some(name) == binding.name.as_ref()) {
                binding.position.set(column as i64);
            }
        }
    }

    pub fn assign_bound_columns(&self, vm: &mut Vm) -> Result<()> {
        for binding in each(&self.bound_columns).filter(|binding| binding.position.get() != UNKNOWN) {
            let column = self.checked_column(vm, binding.position.get())?;
            let value = self.value_as(vm, column, Some(binding.declared_type))?;
            vm.assign_reference(binding.reference(), value)?;
        }
        Ok(())
    }

    /// The text of `debugDumpParams`.
    pub fn describe_parameters(&self) -> Str {
        let parameters = self.parameters.borrow();
        let mut text = format!("SQL: [{}] {}\nParams:  {}\n", self.sql.len(), self.sql, parameters.list.len());
        for index in parameters.indices.values().filter_map(Value::as_int) {
            let binding = &parameters.list[index as usize];
            let (name, position) = (binding.name.clone().unwrap_or_default(), binding.position.get());
            let key = match binding.name {
                Some(_) => format!("Name: [{}] {name}", name.len()),
                None => format!("Position #{position}:"),
            };
            let (length, declared_type) = (name.len(), binding.declared_type as i32);
            writeln!(
                text,
                "Key: {key}\nparamno={position}\nname=[{length}] \"{name}\"\nis_param=1\nparam_type={declared_type}"
            )
            .expect("a string takes any text");
        }
        Str::from_formatted(&text)
    }
}
