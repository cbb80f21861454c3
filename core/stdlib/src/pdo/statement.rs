//! The class `PDOStatement`: running a statement, and stepping through its rows.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use jitlab_runtime::WeakObject;
use jitlab_vm::builtin::{OrFalse, Receiver, methods};
use jitlab_vm::{Array, Callable, Native, Object, ObjectIterator, Ref, Result, Str, Value, Vm, type_name};
use rusqlite::types::{Type, ValueRef};

use super::attributes::{
    ATTR_BUSY_STATEMENT, ATTR_EMULATE_PREPARES, ATTR_EXPLAIN_STATEMENT, ATTR_READONLY_STATEMENT, Case, StatementClass,
};
use super::binding::{ColumnText, Prepared, Step};
use super::connection::{Connection, Pdo};
use super::errors::SqlState;
use super::fetch_mode::FetchMode;
use super::parameters::{Binding, Bindings, PARAM_INT, PARAM_NULL, PARAM_STR};
use super::{QUERY_STRING, uninitialized};
use crate::record;
use crate::running::value_error;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cursor {
    /// `execute` has stepped to the first row, which has yet to be fetched.
    BeforeFirstRow,
    OnRow,
    Closed,
}

pub(super) struct Statement {
    pub prepared: Prepared,
    pub connection: Rc<Connection>,
    /// Keeps the `PDO` object from being destructed.
    pdo: Object,
    pub sql: Str,
    pub state: Cell<SqlState>,
    cursor: Cell<Cursor>,
    /// The names of the columns, once the statement has run.
    columns: RefCell<Rc<[Str]>>,
    row_count: Cell<i64>,
    pub parameters: RefCell<Bindings>,
    pub bound_columns: RefCell<Bindings>,
    pub fetch_mode: RefCell<FetchMode>,
    /// The one `PDORow`, which holds the statement in its turn.
    pub lazy_row: RefCell<Option<WeakObject>>,
}

impl Statement {
    pub fn columns(&self) -> Rc<[Str]> {
        self.columns.borrow().clone()
    }

    pub fn column_named(&self, name: &Str) -> Option<usize> {
        self.columns.borrow().iter().position(|column| column == name)
    }

    pub fn report(&self, vm: &mut Vm) -> Result<()> {
        self.connection.report(vm, self.state.get())
    }

    pub fn complain(&self, vm: &mut Vm, error: SqlState, detail: &str) -> Result<()> {
        self.connection.complain(vm, &self.state, error, detail)
    }

    /// Runs the statement as far as its first row, and tells whether that succeeded.
    pub fn run(&self, vm: &mut Vm) -> Result<bool> {
        self.close(vm)?;
        if !self.send_parameters(vm)? {
            return Ok(false);
        }
        match self.step(vm)? {
            Step::Row => self.cursor.set(Cursor::BeforeFirstRow),
            Step::Done => self.row_count.set(self.connection.database.changes()),
            Step::Failed => return Ok(false),
        }
        // As in PHP, the names are read again only if their number has changed.
        if self.columns.borrow().len() != self.prepared.column_count() {
            self.describe_columns();
        }
        Ok(true)
    }

    /// Moves to the next row, and tells whether there is one.
    pub fn advance(&self, vm: &mut Vm) -> Result<bool> {
        let has_row = match self.cursor.get() {
            Cursor::BeforeFirstRow => true,
            Cursor::OnRow => match self.step(vm)? {
                Step::Row => true,
                Step::Done => false,
                Step::Failed => {
                    // As in PHP, another fetch starts the query again.
                    self.cursor.set(Cursor::OnRow);
                    false
                }
            },
            Cursor::Closed => false,
        };
        if has_row {
            self.cursor.set(Cursor::OnRow);
            self.assign_bound_columns(vm)?;
        }
        Ok(has_row)
    }

    /// Closes the cursor unless there is a row, so that the statement holds no lock.
    fn step(&self, vm: &mut Vm) -> Result<Step> {
        match self.prepared.step(vm) {
            Ok(Step::Row) => Ok(Step::Row),
            Ok(Step::Done) => self.close(vm).map(|()| Step::Done),
            Ok(Step::Failed) => {
                self.connection.record_failure(&self.state);
                self.close(vm).map(|()| Step::Failed)
            }
            // The step was refused, and the one that is under way goes on.
            Err(thrown) if self.prepared.is_running() => Err(thrown),
            Err(thrown) => {
                self.connection.record_failure(&self.state);
                self.cursor.set(Cursor::Closed);
                self.prepared.abandon();
                Err(thrown)
            }
        }
    }

    fn close(&self, vm: &mut Vm) -> Result<()> {
        self.prepared.reset(vm)?;
        self.cursor.set(Cursor::Closed);
        Ok(())
    }

    fn describe_columns(&self) {
        let case = self.connection.attributes.case.get();
        let name_of = |column| {
            let name = self.prepared.column_text(column, ColumnText::Name).unwrap_or_default();
            match case {
                Case::Natural => name,
                Case::Upper => name.to_ascii_uppercase().into(),
                Case::Lower => name.to_ascii_lowercase().into(),
            }
        };
        let names: Rc<[Str]> = (0..self.prepared.column_count()).map(name_of).collect();
        self.locate_bound_columns(&names);
        self.columns.replace(names);
    }

    fn column_meta(&self, column: usize, name: &Str) -> Array {
        let storage = self.prepared.with_column(column, |value: ValueRef| value.data_type());
        let (native_type, pdo_type) = match storage {
            Type::Null => ("null", PARAM_NULL),
            Type::Integer => ("integer", PARAM_INT),
            Type::Real => ("double", PARAM_STR),
            Type::Text | Type::Blob => ("string", PARAM_STR),
        };
        let mut meta = record([("native_type", native_type.into()), ("pdo_type", pdo_type.into())]);
        for (field, text) in [("sqlite:decl_type", ColumnText::DeclaredType), ("table", ColumnText::Table)] {
            if let Some(text) = self.prepared.column_text(column, text) {
                meta.insert_named(field, text);
            }
        }
        meta.insert_named("flags", if storage == Type::Blob { Array::from_iter(["blob"]) } else { Array::new() });
        meta.insert_named("name", name);
        meta.insert_named("len", -1_i64);
        meta.insert_named("precision", 0_i64);
        meta
    }
}

/// An object whose native state is a [`Statement`], which is never replaced.
///
/// The object alone owns that state. So it is closed when the request ends, even if a fetch has run out of memory and
/// left its stack behind.
pub(super) struct PdoStatement(pub Object);

impl Deref for PdoStatement {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        self.0.native().expect("the object has a statement")
    }
}

impl Native for Statement {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.pdo.as_value());
        self.parameters.borrow().trace(visit);
        self.bound_columns.borrow().trace(visit);
        self.fetch_mode.borrow().trace(visit);
    }
}

impl Receiver for PdoStatement {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        match object.native::<Statement>() {
            Some(_) => Ok(Self(object.clone())),
            None => Err(uninitialized(vm, object)),
        }
    }
}

impl PdoStatement {
    /// Makes an object whose constructor has not run. `pdo` is the object that `connection` belongs to.
    pub fn prepare(
        vm: &mut Vm,
        connection: &Pdo,
        pdo: &Object,
        class: &StatementClass,
        sql: &Str,
    ) -> Result<Option<Self>> {
        if !class.arguments.is_null() && class.class.magic.construct.is_none() {
            return Err(vm.error("User-supplied statement does not accept constructor arguments"));
        }
        let object = vm.instantiate(class.class)?;
        let Some(prepared) = connection.database.prepare(vm, sql)? else {
            return connection.fail(vm, &connection.state).map(|()| None);
        };
        object.set_native(Box::new(Statement {
            prepared,
            connection: connection.0.clone(),
            pdo: pdo.clone(),
            sql: sql.clone(),
            state: Cell::new(SqlState::Unset),
            cursor: Cell::new(Cursor::Closed),
            columns: RefCell::default(),
            row_count: Cell::new(0),
            parameters: RefCell::default(),
            bound_columns: RefCell::default(),
            fetch_mode: RefCell::new(FetchMode::plain(connection.attributes.fetch_mode.get())),
            lazy_row: RefCell::default(),
        }));
        object.replace_slot(QUERY_STRING, sql.into());
        Ok(Some(Self(object)))
    }

    pub fn call_constructor(&self, vm: &mut Vm, class: &StatementClass) -> Result<()> {
        let Some(constructor) = class.class.magic.construct else { return Ok(()) };
        let arguments = class.arguments.as_array().cloned().unwrap_or_default();
        vm.call_with_array(&Callable::of_method(constructor, &self.0), &arguments).map(drop)
    }

    pub fn fetch_in_default_mode(&self, vm: &mut Vm) -> Result<Value> {
        self.fetch(vm, 0, 0, 0)
    }

    /// Fetches one row as the methods do: false stands for none, and a failure is reported.
    fn fetch_or_false(&self, vm: &mut Vm, mode: &FetchMode) -> Result<Value> {
        self.state.set(SqlState::Success);
        match self.fetch_row(vm, &self.0, mode)? {
            Some(row) => Ok(row),
            None => self.report(vm).map(|()| Value::FALSE),
        }
    }
}

#[methods(METHODS)]
impl PdoStatement {
    fn bind_column(
        &self,
        vm: &mut Vm,
        #[php("string|int")] column: &Value,
        #[php("&mixed")] var: &Ref,
        #[default(PARAM_STR)]
        #[spelled("PDO::PARAM_STR")]
        r#type: i64,
        #[default(0_i64)] max_length: i64,
        #[default(Value::NULL)] _driver_options: &Value,
    ) -> Result<bool> {
        let binding = Binding::new(vm, column, var.clone(), r#type)?;
        self.add_bound_column(vm, binding, max_length).map(|()| true)
    }

    fn bind_param(
        &self,
        vm: &mut Vm,
        #[php("string|int")] param: &Value,
        #[php("&mixed")] var: &Ref,
        #[default(PARAM_STR)]
        #[spelled("PDO::PARAM_STR")]
        r#type: i64,
        #[default(0_i64)] max_length: i64,
        #[default(Value::NULL)] _driver_options: &Value,
    ) -> Result<bool> {
        let binding = Binding::new(vm, param, var.clone(), r#type)?;
        self.add_parameter(vm, binding, max_length).map(|()| true)
    }

    fn bind_value(
        &self,
        vm: &mut Vm,
        #[php("string|int")] param: &Value,
        value: &Value,
        #[default(PARAM_STR)]
        #[spelled("PDO::PARAM_STR")]
        r#type: i64,
    ) -> Result<bool> {
        let binding = Binding::new(vm, param, Ref::new(value.copied()), r#type)?;
        self.add_parameter(vm, binding, 0).map(|()| true)
    }

    fn close_cursor(&self, vm: &mut Vm) -> Result<bool> {
        self.state.set(SqlState::Success);
        self.close(vm).map(|()| true)
    }

    fn column_count(&self) -> usize {
        self.columns.borrow().len()
    }

    fn debug_dump_params(&self, vm: &mut Vm) -> Option<bool> {
        vm.request.output.write(&self.describe_parameters());
        None
    }

    fn error_code(&self) -> Option<Str> {
        self.state.get().shown()
    }

    fn error_info(&self) -> Array {
        self.connection.error_info(self.state.get())
    }

    fn execute(&self, vm: &mut Vm, params: Option<&Array>) -> Result<bool> {
        self.state.set(SqlState::Success);
        if let Some(values) = params {
            self.replace_parameters(vm, values)?;
        }
        let succeeded = self.run(vm)?;
        if !succeeded {
            self.report(vm)?;
        }
        Ok(succeeded)
    }

    /// SQLite's cursors only go forward, and its driver ignores the orientation.
    fn fetch(
        &self,
        vm: &mut Vm,
        #[default(0_i64)]
        #[spelled("PDO::FETCH_DEFAULT")]
        mode: i64,
        #[default(0_i64)] _cursor_orientation: i64,
        #[default(0_i64)] _cursor_offset: i64,
    ) -> Result<Value> {
        let mode = self.mode_for_one_row(vm, mode)?;
        self.fetch_or_false(vm, &mode)
    }

    fn fetch_all(
        &self,
        vm: &mut Vm,
        #[default(0_i64)]
        #[spelled("PDO::FETCH_DEFAULT")]
        mode: i64,
        args: &[Value],
    ) -> Result<Array> {
        let mode = self.mode_for_all_rows(vm, mode, args)?;
        self.state.set(SqlState::Success);
        let rows = self.fetch_rows(vm, &self.0, &mode)?;
        self.report(vm).map(|()| rows)
    }

    fn fetch_column(&self, vm: &mut Vm, #[default(0_i64)] column: i64) -> Result<Value> {
        self.fetch_or_false(vm, &FetchMode::of_column(column))
    }

    #[returns("object|false")]
    fn fetch_object(
        &self,
        vm: &mut Vm,
        #[default("stdClass")] class: Option<&Str>,
        #[default(Array::new())] constructor_args: &Array,
    ) -> Result<Value> {
        let mode = FetchMode::of_class(vm, class, constructor_args)?;
        self.fetch_or_false(vm, &mode)
    }

    fn get_attribute(&self, vm: &mut Vm, name: i64) -> Result<Value> {
        self.state.set(SqlState::Success);
        Ok(match name {
            ATTR_EMULATE_PREPARES => Value::FALSE,
            ATTR_READONLY_STATEMENT => self.prepared.is_read_only().into(),
            ATTR_BUSY_STATEMENT => self.prepared.is_busy().into(),
            ATTR_EXPLAIN_STATEMENT => self.prepared.explain_mode().into(),
            _ => {
                self.complain(vm, SqlState::Unsupported, "driver doesn't support getting that attribute")?;
                Value::FALSE
            }
        })
    }

    fn get_column_meta(&self, vm: &mut Vm, column: i64) -> Result<OrFalse<Array>> {
        let column = usize::try_from(column).map_err(|_| value_error(vm, 1, "must be greater than or equal to 0"))?;
        self.state.set(SqlState::Success);
        if column >= self.prepared.column_count() {
            return self.connection.fail(vm, &self.state).map(|()| OrFalse(None));
        }
        Ok(OrFalse(self.columns().get(column).map(|name| self.column_meta(column, name))))
    }

    #[firm]
    #[returns("Iterator")]
    fn get_iterator(&self, vm: &mut Vm) -> Result<Object> {
        let rows = ObjectIterator::with_steps(vm, &self.0, &super::iteration::ROWS);
        super::iteration::fetch(vm, &rows)?;
        crate::spl::internal_iterator::expose(vm, &rows)
    }

    fn next_rowset(&self, vm: &mut Vm) -> Result<bool> {
        self.complain(vm, SqlState::Unsupported, "driver does not support multiple rowsets").map(|()| false)
    }

    fn row_count(&self) -> i64 {
        self.row_count.get()
    }

    fn set_attribute(&self, vm: &mut Vm, attribute: i64, value: &Value) -> Result<bool> {
        self.state.set(SqlState::Success);
        match value.as_int() {
            _ if attribute != ATTR_EXPLAIN_STATEMENT => Ok(false),
            Some(mode @ 0..=2) => self.prepared.set_explain_mode(vm, mode as i32),
            Some(_) => {
                Err(vm.throw_new("ValueError", "explain mode must be one of the Pdo\\Sqlite::EXPLAIN_MODE_* constants"))
            }
            None => Err(vm.type_error(format!("explain mode must be of type int, {} given", type_name(value)))),
        }
    }

    #[returns("true")]
    fn set_fetch_mode(&self, vm: &mut Vm, mode: i64, args: &[Value]) -> Result<bool> {
        self.choose_fetch_mode(vm, mode, args, 1).map(|()| true)
    }
}
