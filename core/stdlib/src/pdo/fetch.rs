//! Makes PHP values of a statement's rows, in each of the fetch modes.

use jitlab_vm::{Array, Callable, Class, Key, Kind, Object, Result, Str, Value, Vm};
use rusqlite::types::ValueRef;

use super::attributes::{NULL_EMPTY_STRING, NULL_TO_STRING};
use super::errors::SqlState;
use super::fetch_mode::{
    ASSOC, BOTH, BOUND, CLASS, CLASSTYPE, COLUMN, FUNC, FetchMode, GROUP, INTO, KEY_PAIR, LAZY, NAMED, NUM, OBJ,
    PROPS_LATE, SERIALIZE, Target, UNIQUE,
};
use super::parameters::{PARAM_BOOL, PARAM_INT, PARAM_LOB, PARAM_NULL, PARAM_STR};
use super::row::Row;
use super::statement::Statement;
use crate::file::adapters::memory_stream;
use crate::running::value_error;

#[inline]
pub(super) fn php_value(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::NULL,
        ValueRef::Integer(integer) => integer.into(),
        ValueRef::Real(float) => float.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
    }
}

/// The columns of the present row that have yet to be used.
struct Columns<'a> {
    statement: &'a Statement,
    names: &'a [Str],
    next: usize,
}

impl<'a> Columns<'a> {
    /// Takes a column that has a meaning of its own, such as the key of a group.
    fn take(&mut self, vm: &mut Vm) -> Result<Value> {
        self.next += 1;
        self.statement.checked_value(vm, self.next as i64 - 1)
    }

    fn len(&self) -> usize {
        self.names.len().saturating_sub(self.next)
    }

    /// Hands over the position, the name and the value of each.
    #[inline]
    fn each(&self, vm: &mut Vm, mut take: impl FnMut(&mut Vm, usize, &'a Str, Value) -> Result<()>) -> Result<()> {
        for (column, name) in self.names.iter().enumerate().skip(self.next) {
            let value = self.statement.value(vm, column)?;
            take(vm, column, name, value)?;
        }
        Ok(())
    }

    #[inline]
    fn to_array(&self, vm: &mut Vm, capacity: usize, add: impl Fn(&mut Array, usize, &Str, Value)) -> Result<Array> {
        let mut array = Array::with_capacity(capacity);
        self.each(vm, |_, column, name, value| {
            add(&mut array, column, name, value);
            Ok(())
        })?;
        Ok(array)
    }

    fn to_list(&self, vm: &mut Vm) -> Result<Array> {
        self.to_array(vm, self.len(), |list, _, _, value| _ = list.push(value))
    }

    fn to_plain_object(&self, vm: &mut Vm) -> Result<Object> {
        let table = self.to_array(vm, self.len(), |table, _, name, value| table.insert(Key::Str(name), value))?;
        let class = vm.standard_class();
        let object = vm.new_object(class);
        object.with_dynamic_properties(|properties| *properties = table);
        Ok(object)
    }

    fn assign_to(&self, vm: &mut Vm, object: &Object) -> Result<()> {
        self.each(vm, |vm, _, name, value| vm.set_property(object, name, value).map(drop))
    }
}

fn add_by_name_and_position(row: &mut Array, column: usize, name: &Str, value: Value) {
    row.insert(name, value.clone());
    // A column whose name is this number keeps its place.
    if row.get(column as i64).is_none() {
        row.insert(column as i64, value);
    }
}

/// Columns of the same name become a list.
fn add_gathering_namesakes(row: &mut Array, _: usize, name: &Str, value: Value) {
    let Some(slot) = row.get_mut(name) else { return row.insert(name, value) };
    *slot = match slot.take().into_array() {
        Ok(mut list) => {
            list.push(value);
            list.into()
        }
        Err(earlier) => Array::from_iter([earlier, value]).into(),
    };
}

/// The element of `fetchAll`'s result that a column's value stands for.
fn entry_for<'a>(vm: &mut Vm, rows: &'a mut Array, key: &Value) -> Result<&'a mut Value> {
    Ok(match key.as_int() {
        Some(index) => rows.entry(index),
        None => rows.entry(&vm.to_str(key)?),
    })
}

impl Statement {
    pub fn checked_column(&self, vm: &mut Vm, column: i64) -> Result<usize> {
        match usize::try_from(column) {
            Ok(column) if column < self.columns().len() => Ok(column),
            Ok(_) => Err(vm.throw_new("ValueError", "Invalid column index")),
            Err(_) => Err(vm.throw_new("ValueError", "Column index must be greater than or equal to 0")),
        }
    }

    fn checked_value(&self, vm: &mut Vm, column: i64) -> Result<Value> {
        let column = self.checked_column(vm, column)?;
        self.value(vm, column)
    }

    /// A column of the present row, as the connection's attributes want it.
    #[inline]
    pub fn value(&self, vm: &mut Vm, column: usize) -> Result<Value> {
        let attributes = &self.connection.attributes;
        if attributes.nulls.get() == 0 && !attributes.stringifies.get() {
            return Ok(self.prepared.with_column(column, php_value));
        }
        self.value_as(vm, column, None)
    }

    /// `wanted` is one of the `PDO::PARAM_*` types.
    pub fn value_as(&self, vm: &mut Vm, column: usize, wanted: Option<i64>) -> Result<Value> {
        let attributes = &self.connection.attributes;
        let wanted = if attributes.stringifies.get() { Some(PARAM_STR) } else { wanted };
        let stored = self.prepared.with_column(column, php_value);
        let value = match (wanted, stored.kind()) {
            (_, Kind::Str(text)) if text.is_empty() && attributes.nulls.get() == NULL_EMPTY_STRING => Value::NULL,
            (Some(PARAM_NULL), _) | (_, Kind::Null) => Value::NULL,
            (Some(PARAM_INT), _) => vm.to_int(&stored)?.into(),
            (Some(PARAM_BOOL), _) => stored.is_truthy().into(),
            (Some(PARAM_STR), Kind::Int(_) | Kind::Float(_)) => vm.to_str(&stored)?.into(),
            (Some(PARAM_LOB), Kind::Str(bytes)) => memory_stream(vm, bytes).into(),
            _ => stored,
        };
        Ok(if value.is_null() && attributes.nulls.get() == NULL_TO_STRING { Str::empty().into() } else { value })
    }

    /// `this` is the statement's object. Gives nothing at the end, and after an error.
    pub fn fetch_row(&self, vm: &mut Vm, this: &Object, mode: &FetchMode) -> Result<Option<Value>> {
        if !self.advance(vm)? {
            return Ok(None);
        }
        let names = self.columns();
        let mut columns = Columns { statement: self, names: &names, next: 0 };
        let class = class_in_row(vm, mode, &mut columns)?;
        self.build(vm, this, mode, class, columns)
    }

    pub fn fetch_rows(&self, vm: &mut Vm, this: &Object, mode: &FetchMode) -> Result<Array> {
        let mut rows = Array::new();
        if mode.style() == KEY_PAIR {
            while self.advance(vm)? && self.add_pair(vm, &mut rows)? {}
            return Ok(rows);
        }
        if mode.has(GROUP | UNIQUE) {
            while let Some((key, row)) = self.fetch_keyed_row(vm, this, mode)? {
                let slot = entry_for(vm, &mut rows, &key)?;
                if mode.has(UNIQUE) {
                    *slot = row;
                } else {
                    let mut group = slot.take().into_array().unwrap_or_default();
                    group.push(row);
                    *slot = group.into();
                }
            }
        } else {
            while let Some(row) = self.fetch_row(vm, this, mode)? {
                rows.push(row);
            }
        }
        // PHP drops the rows that came before a failure, unless they are pairs.
        Ok(if self.state.get() == SqlState::Success { rows } else { Array::new() })
    }

    /// A row with the key of its group.
    fn fetch_keyed_row(&self, vm: &mut Vm, this: &Object, mode: &FetchMode) -> Result<Option<(Value, Value)>> {
        if !self.advance(vm)? {
            return Ok(None);
        }
        if mode.style() == COLUMN {
            let (key, value) = match mode.target {
                Target::Column(column) if mode.has(UNIQUE) => (0, column),
                // PHP groups the first column by the one that is asked for.
                Target::Column(column) => (column, 0),
                _ => (0, 1),
            };
            return Ok(Some((self.checked_value(vm, key)?, self.checked_value(vm, value)?)));
        }
        let names = self.columns();
        let mut columns = Columns { statement: self, names: &names, next: 0 };
        let class = class_in_row(vm, mode, &mut columns)?;
        let key = columns.take(vm)?;
        Ok(self.build(vm, this, mode, class, columns)?.map(|row| (key, row)))
    }

    /// Tells whether the row was a pair.
    fn add_pair(&self, vm: &mut Vm, pairs: &mut Array) -> Result<bool> {
        if self.columns().len() != 2 {
            let detail = "PDO::FETCH_KEY_PAIR fetch mode requires the result set to contain exactly 2 columns.";
            return self.complain(vm, SqlState::General, detail).map(|()| false);
        }
        let (key, value) = (self.value(vm, 0)?, self.value(vm, 1)?);
        *entry_for(vm, pairs, &key)? = value;
        Ok(true)
    }

    /// `class` is the one that the row has named.
    fn build(
        &self,
        vm: &mut Vm,
        this: &Object,
        mode: &FetchMode,
        class: Option<&'static Class>,
        columns: Columns,
    ) -> Result<Option<Value>> {
        let count = columns.len();
        let missing = |vm: &mut Vm, detail| self.complain(vm, SqlState::General, detail).map(|()| None);
        Ok(Some(match (mode.style(), &mode.target) {
            (ASSOC, _) => columns.to_array(vm, count, |row, _, name, value| row.insert(name, value))?.into(),
            (NUM, _) => columns.to_list(vm)?.into(),
            (BOTH, _) => columns.to_array(vm, 2 * count, add_by_name_and_position)?.into(),
            (NAMED, _) => columns.to_array(vm, count, add_gathering_namesakes)?.into(),
            (OBJ, _) => columns.to_plain_object(vm)?.into(),
            (BOUND, _) => Value::TRUE,
            (LAZY, _) => Row::of_statement(vm, self, this)?.into(),
            (COLUMN, &Target::Column(column)) => self.checked_value(vm, column)?,
            (COLUMN, _) => self.checked_value(vm, 0)?,
            (KEY_PAIR, _) => {
                let mut pair = Array::new();
                return Ok(self.add_pair(vm, &mut pair)?.then(|| pair.into()));
            }
            (CLASS, Target::Class(chosen, arguments)) => {
                return self.build_object(vm, mode, class.unwrap_or(chosen), arguments.as_array(), columns);
            }
            (CLASS, _) => match class {
                Some(class) => return self.build_object(vm, mode, class, None, columns),
                None => return missing(vm, "No fetch class specified"),
            },
            (INTO, Target::Object(object)) => columns.assign_to(vm, object).map(|()| object.into())?,
            (INTO, _) => return missing(vm, "No fetch-into object specified."),
            (FUNC, Target::Function(function)) => {
                let arguments = columns.to_list(vm)?;
                vm.call_with_array(function, &arguments)?.into_dereferenced()
            }
            (FUNC, _) => return missing(vm, "No fetch function specified"),
            _ => return Err(value_error(vm, 1, "must be a bitmask of PDO::FETCH_* constants")),
        }))
    }

    fn build_object(
        &self,
        vm: &mut Vm,
        mode: &FetchMode,
        class: &'static Class,
        arguments: Option<&Array>,
        mut columns: Columns,
    ) -> Result<Option<Value>> {
        if class == vm.standard_class() && !mode.has(SERIALIZE) {
            return Ok(Some(columns.to_plain_object(vm)?.into()));
        }
        if mode.has(SERIALIZE) && !class.is_named(b"Serializable") {
            return self.complain(vm, SqlState::General, "cannot unserialize class").map(|()| None);
        }
        let object = vm.instantiate(class)?;
        if mode.has(SERIALIZE) {
            let data = columns.take(vm)?;
            vm.call_method(&object, "unserialize", [data])?;
        } else if mode.has(PROPS_LATE) {
            construct(vm, &object, arguments)?;
        }
        vm.within_class(class, |vm| columns.assign_to(vm, &object))?;
        if !mode.has(PROPS_LATE | SERIALIZE) {
            construct(vm, &object, arguments)?;
        }
        Ok(Some(object.into()))
    }
}

/// With `FETCH_CLASSTYPE`, the first column names the class.
fn class_in_row(vm: &mut Vm, mode: &FetchMode, columns: &mut Columns) -> Result<Option<&'static Class>> {
    if mode.style() != CLASS || !mode.has(CLASSTYPE) {
        return Ok(None);
    }
    let name = columns.take(vm)?;
    let class = name.as_str().map_or(Ok(None), |name| vm.find_class(name, true))?;
    Ok(Some(class.unwrap_or_else(|| vm.standard_class())))
}

fn construct(vm: &mut Vm, object: &Object, arguments: Option<&Array>) -> Result<()> {
    let Some(constructor) = Class::of(object).magic.construct else { return Ok(()) };
    let constructor = Callable::of_method(constructor, object);
    match arguments {
        Some(arguments) => vm.call_with_array(&constructor, arguments).map(drop),
        None => vm.call(&constructor, []).map(drop),
    }
}
