//! The settings of a connection, which `getAttribute` and `setAttribute` reach.

use std::cell::{Cell, RefCell};

use jitlab_vm::{Array, Class, Kind, Number, Result, Thrown, Value, Visibility, Vm, type_name};

use super::connection::Connection;
use super::errors::{ErrorMode, SqlState};
use super::{DRIVER, fetch_mode};

const ATTR_TIMEOUT: i64 = 2;
const ATTR_ERRMODE: i64 = 3;
const ATTR_SERVER_VERSION: i64 = 4;
const ATTR_CLIENT_VERSION: i64 = 5;
const ATTR_CASE: i64 = 8;
pub(super) const ATTR_CURSOR: i64 = 10;
const ATTR_ORACLE_NULLS: i64 = 11;
pub(super) const ATTR_PERSISTENT: i64 = 12;
pub(super) const ATTR_STATEMENT_CLASS: i64 = 13;
const ATTR_DRIVER_NAME: i64 = 16;
const ATTR_STRINGIFY_FETCHES: i64 = 17;
const ATTR_DEFAULT_FETCH_MODE: i64 = 19;
pub(super) const ATTR_EMULATE_PREPARES: i64 = 20;
pub(super) const ATTR_OPEN_FLAGS: i64 = 1000;
pub(super) const ATTR_READONLY_STATEMENT: i64 = 1001;
const ATTR_EXTENDED_RESULT_CODES: i64 = 1002;
pub(super) const ATTR_BUSY_STATEMENT: i64 = 1003;
pub(super) const ATTR_EXPLAIN_STATEMENT: i64 = 1004;
const ATTR_TRANSACTION_MODE: i64 = 1005;

pub(super) const NULL_EMPTY_STRING: i64 = 1;
pub(super) const NULL_TO_STRING: i64 = 2;

#[derive(Clone, Copy)]
pub(super) enum Case {
    Natural = 0,
    Upper = 1,
    Lower = 2,
}

#[derive(Clone, Copy)]
pub(super) enum TransactionMode {
    Deferred = 0,
    Immediate = 1,
    Exclusive = 2,
}

pub(super) struct Attributes {
    pub error_mode: Cell<ErrorMode>,
    pub case: Cell<Case>,
    pub nulls: Cell<i64>,
    pub stringifies: Cell<bool>,
    pub fetch_mode: Cell<i64>,
    pub transaction_mode: Cell<TransactionMode>,
    pub statement_class: RefCell<Option<StatementClass>>,
}

impl Default for Attributes {
    fn default() -> Self {
        Self {
            error_mode: Cell::new(ErrorMode::Exception),
            case: Cell::new(Case::Natural),
            nulls: Cell::new(0),
            stringifies: Cell::new(false),
            fetch_mode: Cell::new(fetch_mode::BOTH),
            transaction_mode: Cell::new(TransactionMode::Deferred),
            statement_class: RefCell::new(None),
        }
    }
}

/// The method that an attribute was given to, which its errors name.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Constructor,
    SetAttribute,
    Prepare,
}

impl Source {
    fn error(self, vm: &mut Vm, class: &str, complaint: &str) -> Thrown {
        match self {
            // PHP blames the third argument, although the options are the fourth.
            Self::Constructor => vm.argument_error(class, 3, complaint),
            Self::SetAttribute => vm.argument_error(class, 2, complaint),
            Self::Prepare => vm.throw_new(class, complaint),
        }
    }
}

#[derive(Clone)]
pub(super) struct StatementClass {
    pub class: &'static Class,
    /// An array for the constructor, or null.
    pub arguments: Value,
}

impl StatementClass {
    pub fn parse(vm: &mut Vm, value: &Value, source: Source) -> Result<Self> {
        let refuse = |vm: &mut Vm, class, complaint: &str| {
            Err(source.error(vm, class, &format!("PDO::ATTR_STATEMENT_CLASS {complaint}")))
        };
        let Some(pair) = value.as_array() else {
            return refuse(vm, "TypeError", &format!("value must be of type array, {} given", type_name(value)));
        };
        let Some(name) = pair.get(0).map(Value::copied) else {
            let complaint = "value must be an array with the format array(classname, constructor_args)";
            return refuse(vm, "ValueError", complaint);
        };
        let Some(class) = name.as_str().map_or(Ok(None), |name| vm.find_class(name, true))? else {
            return refuse(vm, "TypeError", "class must be a valid class");
        };
        if !class.is_named(b"PDOStatement") {
            return refuse(vm, "TypeError", "class must be derived from PDOStatement");
        }
        if class.magic.construct.is_some_and(|constructor| constructor.visibility == Visibility::Public) {
            return Err(source.error(
                vm,
                "TypeError",
                "User-supplied statement class cannot have a public constructor",
            ));
        }
        match pair.get(1).map(Value::copied) {
            // PHP names the type of the pair, and refuses null.
            Some(arguments) if arguments.as_array().is_none() => {
                refuse(vm, "TypeError", "constructor_args must be of type ?array, array given")
            }
            arguments => Ok(Self { class, arguments: arguments.into() }),
        }
    }
}

fn wrong_type(vm: &mut Vm, wanted: &str, value: &Value) -> Thrown {
    let given = type_name(value);
    vm.type_error(format!("Attribute value must be of type {wanted} for selected attribute, {given} given"))
}

fn integer(vm: &mut Vm, value: &Value) -> Result<i64> {
    match value.kind() {
        Kind::Int(integer) => Ok(integer),
        Kind::Bool(truth) => Ok(truth.into()),
        Kind::Str(text) if let Some(Number::Int(integer)) = jitlab_runtime::number::parse(text) => Ok(integer),
        _ => Err(wrong_type(vm, "int", value)),
    }
}

fn boolean(vm: &mut Vm, value: &Value) -> Result<bool> {
    match value.kind() {
        Kind::Int(_) | Kind::Bool(_) => Ok(value.is_truthy()),
        _ => Err(wrong_type(vm, "bool", value)),
    }
}

/// The choice whose position is the value.
fn choice<T: Copy>(vm: &mut Vm, value: &Value, choices: [T; 3]) -> Result<Option<T>> {
    let position = usize::try_from(integer(vm, value)?).ok();
    Ok(position.and_then(|position| choices.get(position)).copied())
}

fn default_fetch_mode(vm: &mut Vm, value: &Value, source: Source) -> Result<i64> {
    let mode = match value.as_array() {
        Some(array) if matches!(array.get(0).and_then(Value::as_int), Some(fetch_mode::INTO | fetch_mode::CLASS)) => {
            let complaint = "PDO::FETCH_INTO and PDO::FETCH_CLASS cannot be set as the default fetch mode";
            return Err(source.error(vm, "ValueError", complaint));
        }
        Some(_) => vm.to_int(value)?,
        None => integer(vm, value)?,
    };
    if mode == fetch_mode::DEFAULT {
        return Err(source.error(vm, "ValueError", "Fetch mode must be a bitmask of PDO::FETCH_* constants"));
    }
    Ok(mode)
}

impl Connection {
    pub fn attribute(&self, vm: &mut Vm, attribute: i64) -> Result<Value> {
        self.state.set(SqlState::Success);
        let attributes = &self.attributes;
        Ok(match attribute {
            ATTR_ERRMODE => (attributes.error_mode.get() as i64).into(),
            ATTR_SERVER_VERSION | ATTR_CLIENT_VERSION => rusqlite::version().into(),
            ATTR_CASE => (attributes.case.get() as i64).into(),
            ATTR_ORACLE_NULLS => attributes.nulls.get().into(),
            ATTR_PERSISTENT => self.is_persistent.into(),
            ATTR_STATEMENT_CLASS => {
                let StatementClass { class, arguments } = self.statement_class(vm);
                let mut pair = Array::from_iter([&class.name]);
                if !arguments.is_null() {
                    pair.push(arguments);
                }
                pair.into()
            }
            ATTR_DRIVER_NAME => DRIVER.into(),
            ATTR_STRINGIFY_FETCHES => attributes.stringifies.get().into(),
            ATTR_DEFAULT_FETCH_MODE => attributes.fetch_mode.get().into(),
            ATTR_TRANSACTION_MODE => (attributes.transaction_mode.get() as i64).into(),
            _ => {
                self.complain(vm, &self.state, SqlState::Unsupported, "driver does not support that attribute")?;
                Value::FALSE
            }
        })
    }

    pub fn statement_class(&self, vm: &mut Vm) -> StatementClass {
        let chosen = self.attributes.statement_class.borrow().clone();
        chosen.unwrap_or_else(|| StatementClass { class: vm.builtin_class("PDOStatement"), arguments: Value::NULL })
    }

    /// Tells whether the attribute was set.
    pub fn set_attribute(&self, vm: &mut Vm, attribute: i64, value: &Value, source: Source) -> Result<bool> {
        self.state.set(SqlState::Success);
        let attributes = &self.attributes;
        match attribute {
            ATTR_TIMEOUT => {
                let milliseconds = integer(vm, value)?.saturating_mul(1000);
                self.database.set_timeout(milliseconds.clamp(0, i32::MAX.into()) as i32);
            }
            ATTR_ERRMODE => {
                let mode = choice(vm, value, [ErrorMode::Silent, ErrorMode::Warning, ErrorMode::Exception])?;
                let complaint = "Error mode must be one of the PDO::ERRMODE_* constants";
                attributes.error_mode.set(mode.ok_or_else(|| source.error(vm, "ValueError", complaint))?);
            }
            ATTR_CASE => {
                let case = choice(vm, value, [Case::Natural, Case::Upper, Case::Lower])?;
                let complaint = "Case folding mode must be one of the PDO::CASE_* constants";
                attributes.case.set(case.ok_or_else(|| source.error(vm, "ValueError", complaint))?);
            }
            ATTR_ORACLE_NULLS => attributes.nulls.set(integer(vm, value)?),
            ATTR_STATEMENT_CLASS if self.is_persistent => {
                let detail = "PDO::ATTR_STATEMENT_CLASS cannot be used with persistent PDO instances";
                self.complain(vm, &self.state, SqlState::General, detail)?;
                return self.report(vm, self.state.get()).map(|()| false);
            }
            ATTR_STATEMENT_CLASS => {
                let class = StatementClass::parse(vm, value, source)?;
                attributes.statement_class.replace(Some(class));
            }
            ATTR_STRINGIFY_FETCHES => attributes.stringifies.set(boolean(vm, value)?),
            ATTR_DEFAULT_FETCH_MODE => attributes.fetch_mode.set(default_fetch_mode(vm, value, source)?),
            ATTR_EXTENDED_RESULT_CODES => self.database.use_extended_codes(integer(vm, value)? != 0),
            ATTR_TRANSACTION_MODE => {
                let modes = [TransactionMode::Deferred, TransactionMode::Immediate, TransactionMode::Exclusive];
                let Some(mode) = choice(vm, value, modes)? else { return Ok(false) };
                attributes.transaction_mode.set(mode);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
