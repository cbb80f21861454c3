//! The classes `PDO` and `Pdo\Sqlite`.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::{Rc, Weak};

use jitlab_runtime::number::int_to_str;
use jitlab_vm::builtin::{OrFalse, Receiver, methods};
use jitlab_vm::{Array, Callable, Native, Object, Resource, Result, Str, Value, Vm};

use super::attributes::{ATTR_CURSOR, ATTR_STATEMENT_CLASS, Attributes, Source, StatementClass, TransactionMode};
use super::binding::{Database, Failure};
use super::callbacks::Callback;
use super::errors::{ErrorMode, SqlState, throw_plain};
use super::open::{DataSource, path_of};
use super::statement::PdoStatement;
use super::{blob, pdo_drivers, uninitialized};
use crate::running::{called_class, value_error, warn};

const CURSOR_FWDONLY: i64 = 0;

pub(super) struct Connection {
    pub database: Rc<Database>,
    pub is_persistent: bool,
    pub attributes: Attributes,
    pub state: Cell<SqlState>,
    /// As in PHP, the statements share this, although each has its own state.
    pub last_failure: RefCell<Option<Failure>>,
    /// The callbacks that SQLite holds, for the collector.
    pub callbacks: RefCell<Vec<Weak<Callback>>>,
    /// How many `PDO` objects stand for this. Only a persistent connection has several.
    object_count: Cell<usize>,
}

impl Connection {
    pub fn new(database: Database, is_persistent: bool) -> Self {
        Self {
            database: Rc::new(database),
            is_persistent,
            attributes: Attributes::default(),
            state: Cell::new(SqlState::Unset),
            last_failure: RefCell::default(),
            callbacks: RefCell::default(),
            object_count: Cell::new(0),
        }
    }

    /// Runs SQL that gives no rows, and tells whether it succeeded.
    fn run(&self, vm: &mut Vm, sql: &[u8]) -> Result<bool> {
        let succeeded = self.database.execute(vm, sql).inspect_err(|_| self.record_failure(&self.state))?;
        if !succeeded {
            self.fail(vm, &self.state)?;
        }
        Ok(succeeded)
    }

    fn end_transaction(&self, vm: &mut Vm, sql: &[u8]) -> Result<bool> {
        if !self.database.is_in_transaction() {
            return Err(throw_plain(vm, "There is no active transaction"));
        }
        self.run(vm, sql)
    }

    /// Starts a method whose first argument is SQL.
    fn accept_sql(&self, vm: &mut Vm, sql: &Str) -> Result<()> {
        if sql.is_empty() {
            return Err(value_error(vm, 1, "must not be empty"));
        }
        self.state.set(SqlState::Success);
        Ok(())
    }
}

/// The native state of a `PDO` object.
struct Owner(Rc<Connection>);

impl Owner {
    fn attach(connection: Rc<Connection>, object: &Object) {
        connection.object_count.update(|count| count + 1);
        object.set_native(Box::new(Self(connection)));
    }
}

impl Native for Owner {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        // A persistent connection outlives its objects, so they do not own what it holds.
        if self.0.is_persistent {
            return;
        }
        if let Some(statement_class) = &*self.0.attributes.statement_class.borrow() {
            visit(&statement_class.arguments);
        }
        for callback in self.0.callbacks.borrow().iter().filter_map(Weak::upgrade) {
            callback.trace(visit);
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let connection = &self.0;
        connection.object_count.update(|count| count - 1);
        if connection.is_persistent && connection.object_count.get() == 0 {
            connection.database.abandon_transaction();
        }
    }
}

/// The receiver of the methods.
pub(super) struct Pdo(pub Rc<Connection>);

impl Deref for Pdo {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl Receiver for Pdo {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        object.native::<Owner>().map(|owner| Self(owner.0.clone())).ok_or_else(|| uninitialized(vm, object))
    }
}

#[methods(METHODS)]
impl Pdo {
    #[php("__construct")]
    #[returns("")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        dsn: &Str,
        username: Option<&Str>,
        #[sensitive] password: Option<&Str>,
        options: Option<&Array>,
    ) -> Result<()> {
        let path = path_of(vm, dsn)?;
        let connection = DataSource { path, username, password, options }.open(vm)?;
        Owner::attach(connection, this);
        Ok(())
    }

    #[returns("static")]
    #[firm]
    fn connect(
        vm: &mut Vm,
        dsn: &Str,
        username: Option<&Str>,
        #[sensitive] password: Option<&Str>,
        options: Option<&Array>,
    ) -> Result<Object> {
        let path = path_of(vm, dsn)?;
        let (called, driver_class) = (called_class(vm), vm.builtin_class("Pdo\\Sqlite"));
        if !called.is_builtin && !called.is_a(driver_class) {
            let message = format!(
                "{}::connect() cannot be used for connecting to the \"sqlite\" driver, either call \
                 Pdo\\Sqlite::connect() or PDO::connect() instead",
                called.display_name()
            );
            return Err(throw_plain(vm, &message));
        }
        let object = vm.instantiate(if called.is_builtin { driver_class } else { called })?;
        let connection = DataSource { path, username, password, options }.open(vm)?;
        Owner::attach(connection, &object);
        Ok(object)
    }

    fn begin_transaction(&self, vm: &mut Vm) -> Result<bool> {
        if self.database.is_in_transaction() {
            return Err(throw_plain(vm, "There is already an active transaction"));
        }
        let sql = match self.attributes.transaction_mode.get() {
            TransactionMode::Deferred => "BEGIN DEFERRED TRANSACTION",
            TransactionMode::Immediate => "BEGIN IMMEDIATE TRANSACTION",
            TransactionMode::Exclusive => "BEGIN EXCLUSIVE TRANSACTION",
        };
        self.run(vm, sql.as_bytes())
    }

    fn commit(&self, vm: &mut Vm) -> Result<bool> {
        self.end_transaction(vm, b"COMMIT")
    }

    fn error_code(&self) -> Option<Str> {
        self.state.get().shown()
    }

    fn error_info(&self) -> Array {
        self.0.error_info(self.state.get())
    }

    fn exec(&self, vm: &mut Vm, statement: &Str) -> Result<OrFalse<i64>> {
        self.accept_sql(vm, statement)?;
        let succeeded = self.run(vm, statement)?;
        Ok(OrFalse(succeeded.then(|| self.database.changes())))
    }

    fn get_attribute(&self, vm: &mut Vm, attribute: i64) -> Result<Value> {
        self.attribute(vm, attribute)
    }

    fn get_available_drivers() -> Array {
        pdo_drivers()
    }

    fn in_transaction(&self) -> bool {
        self.database.is_in_transaction()
    }

    #[returns("string|false")]
    fn last_insert_id(&self, _name: Option<&Str>) -> Str {
        self.state.set(SqlState::Success);
        int_to_str(self.database.last_insert_id())
    }

    #[returns("PDOStatement|false")]
    fn prepare(
        &self,
        vm: &mut Vm,
        this: &Object,
        query: &Str,
        #[default(Array::new())] options: &Array,
    ) -> Result<OrFalse<Object>> {
        self.accept_sql(vm, query)?;
        let class = match options.get(ATTR_STATEMENT_CLASS) {
            Some(value) => StatementClass::parse(vm, &value.copied(), Source::Prepare)?,
            None => self.statement_class(vm),
        };
        if let Some(cursor) = options.get(ATTR_CURSOR)
            && vm.to_int(&cursor.copied())? != CURSOR_FWDONLY
        {
            return Ok(OrFalse(None));
        }
        let Some(statement) = PdoStatement::prepare(vm, self, this, &class, query)? else { return Ok(OrFalse(None)) };
        statement.call_constructor(vm, &class)?;
        Ok(OrFalse(Some(statement.0)))
    }

    #[returns("PDOStatement|false")]
    fn query(
        &self,
        vm: &mut Vm,
        this: &Object,
        query: &Str,
        fetch_mode: Option<i64>,
        fetch_mode_args: &[Value],
    ) -> Result<OrFalse<Object>> {
        self.accept_sql(vm, query)?;
        let class = self.statement_class(vm);
        let Some(statement) = PdoStatement::prepare(vm, self, this, &class, query)? else {
            return Ok(OrFalse(None));
        };
        if let Some(mode) = fetch_mode {
            statement.choose_fetch_mode(vm, mode, fetch_mode_args, 2)?;
        }
        statement.state.set(SqlState::Success);
        let outcome = statement.run(vm);
        if !matches!(outcome, Ok(true)) {
            self.state.set(statement.state.get());
            outcome?;
            return statement.report(vm).map(|()| OrFalse(None));
        }
        statement.call_constructor(vm, &class)?;
        Ok(OrFalse(Some(statement.0)))
    }

    /// SQLite's driver quotes every type as text.
    fn quote(&self, vm: &mut Vm, string: &Str, #[default(2_i64)] _type: i64) -> Result<OrFalse<Str>> {
        self.state.set(SqlState::Success);
        if string.contains(&0) {
            let complaint = "SQLite PDO::quote does not support null bytes";
            match self.attributes.error_mode.get() {
                ErrorMode::Silent => {}
                ErrorMode::Warning => warn(vm, complaint)?,
                ErrorMode::Exception => return Err(throw_plain(vm, complaint)),
            }
            return Ok(OrFalse(None));
        }
        let mut quoted = Str::with_capacity(string.len() + 2);
        quoted.push(b'\'');
        let mut start = 0;
        for quote in memchr::memchr_iter(b'\'', string) {
            // The next piece starts with the same quote, which doubles it.
            quoted.push_bytes(&string[start..=quote]);
            start = quote;
        }
        quoted.push_bytes(&string[start..]);
        quoted.push(b'\'');
        Ok(OrFalse(Some(quoted)))
    }

    fn roll_back(&self, vm: &mut Vm) -> Result<bool> {
        self.end_transaction(vm, b"ROLLBACK")
    }

    fn set_attribute(&self, vm: &mut Vm, attribute: i64, value: &Value) -> Result<bool> {
        self.0.set_attribute(vm, attribute, value, Source::SetAttribute)
    }

    #[returns("")]
    #[deprecation("8.5", "use Pdo\\Sqlite::createAggregate() instead")]
    fn sqlite_create_aggregate(
        &self,
        vm: &mut Vm,
        name: &Str,
        step: Callable,
        finalize: Callable,
        #[default(-1_i64)] num_args: i64,
    ) -> Result<bool> {
        self.create_aggregate(vm, name, step, finalize, num_args)
    }

    #[returns("")]
    #[deprecation("8.5", "use Pdo\\Sqlite::createCollation() instead")]
    fn sqlite_create_collation(&self, vm: &mut Vm, name: &Str, callback: Callable) -> Result<bool> {
        self.create_collation(vm, name, callback)
    }

    #[returns("")]
    #[deprecation("8.5", "use Pdo\\Sqlite::createFunction() instead")]
    fn sqlite_create_function(
        &self,
        vm: &mut Vm,
        name: &Str,
        callback: Callable,
        #[default(-1_i64)] num_args: i64,
        #[default(0_i64)] flags: i64,
    ) -> Result<bool> {
        self.create_function(vm, name, callback, num_args, flags)
    }
}

#[methods(SQLITE_METHODS)]
impl Pdo {
    #[firm]
    fn create_aggregate(
        &self,
        vm: &mut Vm,
        name: &Str,
        step: Callable,
        finalize: Callable,
        #[default(-1_i64)] num_args: i64,
    ) -> Result<bool> {
        let callback = self.new_callback(step, Some(finalize));
        self.database.create_function(vm, name, num_args as i32, 0, &callback)
    }

    #[firm]
    fn create_collation(&self, vm: &mut Vm, name: &Str, callback: Callable) -> Result<bool> {
        self.database.create_collation(vm, name, &self.new_callback(callback, None))
    }

    #[firm]
    fn create_function(
        &self,
        vm: &mut Vm,
        #[named("function_name")] name: &Str,
        callback: Callable,
        #[named("num_args")]
        #[default(-1_i64)]
        num_args: i64,
        #[default(0_i64)] flags: i64,
    ) -> Result<bool> {
        self.database.create_function(vm, name, num_args as i32, flags as i32, &self.new_callback(callback, None))
    }

    #[returns("")]
    #[allow(clippy::too_many_arguments)]
    fn open_blob(
        &self,
        vm: &mut Vm,
        this: &Object,
        table: &Str,
        column: &Str,
        rowid: i64,
        #[default("main")] dbname: Option<&Str>,
        #[default(1_i64)]
        #[spelled("Pdo\\Sqlite::OPEN_READONLY")]
        flags: i64,
    ) -> Result<OrFalse<Resource>> {
        let schema = dbname.map_or(&b"main"[..], |name| name);
        blob::open(vm, self, this, [schema, table, column], rowid, flags).map(OrFalse)
    }

    #[firm]
    fn set_authorizer(&self, vm: &mut Vm, #[php("?callable")] callback: &Value) -> Result<()> {
        let callback = if callback.is_null() {
            None
        } else {
            let callable = vm.resolve_callable(callback)?.map_err(|reason| {
                vm.argument_error("TypeError", 1, format!("must be a valid callback or null, {reason}"))
            })?;
            Some(self.new_callback(callable, None))
        };
        self.database.set_authorizer(vm, callback.as_ref())
    }
}
