//! Fetch modes, and the checking of the arguments that choose one.

use jitlab_vm::{Array, Callable, Class, Object, Result, Str, Thrown, Value, Vm, type_name};

use super::statement::Statement;
use crate::running::{running_name, value_error};

pub(super) const DEFAULT: i64 = 0;
pub(super) const LAZY: i64 = 1;
pub(super) const ASSOC: i64 = 2;
pub(super) const NUM: i64 = 3;
pub(super) const BOTH: i64 = 4;
pub(super) const OBJ: i64 = 5;
pub(super) const BOUND: i64 = 6;
pub(super) const COLUMN: i64 = 7;
pub(super) const CLASS: i64 = 8;
pub(super) const INTO: i64 = 9;
pub(super) const FUNC: i64 = 10;
pub(super) const NAMED: i64 = 11;
pub(super) const KEY_PAIR: i64 = 12;
const STYLE_BITS: i64 = 0xf;

pub(super) const GROUP: i64 = 1 << 5;
pub(super) const UNIQUE: i64 = 1 << 6;
pub(super) const CLASSTYPE: i64 = 1 << 7;
pub(super) const PROPS_LATE: i64 = 1 << 8;
pub(super) const SERIALIZE: i64 = 1 << 9;
const FIRST_UNKNOWN_FLAG: i64 = 1 << 10;

#[derive(Clone)]
pub(super) struct FetchMode {
    /// A style, with flags.
    bits: i64,
    pub target: Target,
}

/// What a style needs besides the row.
#[derive(Clone)]
pub(super) enum Target {
    None,
    Column(i64),
    /// The value is an array for the constructor, or null.
    Class(&'static Class, Value),
    Object(Object),
    Function(Callable),
}

impl FetchMode {
    pub fn plain(bits: i64) -> Self {
        Self { bits, target: Target::None }
    }

    pub fn of_column(column: i64) -> Self {
        Self { bits: COLUMN, target: Target::Column(column) }
    }

    /// Takes the arguments of `fetchObject`.
    pub fn of_class(vm: &mut Vm, name: Option<&Str>, arguments: &Array) -> Result<Self> {
        let class = match name {
            None => vm.standard_class(),
            Some(name) => vm.find_class(name, true)?.ok_or_else(|| {
                vm.argument_error("TypeError", 1, format!("must be a valid class name, {name} given"))
            })?,
        };
        require_constructor(vm, class, Some(arguments), 2, 1)?;
        Ok(Self { bits: CLASS, target: Target::Class(class, arguments.into()) })
    }

    pub fn style(&self) -> i64 {
        self.bits & STYLE_BITS
    }

    pub fn has(&self, flags: i64) -> bool {
        self.bits & flags != 0
    }

    pub fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        match &self.target {
            Target::None | Target::Column(_) => {}
            Target::Class(_, arguments) => visit(arguments),
            Target::Object(object) => visit(&object.as_value()),
            Target::Function(callable) => callable.trace(visit),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rows {
    One,
    All,
}

/// In these functions, a `number` is that of an argument of the running method.
impl Statement {
    fn check_mode(&self, vm: &mut Vm, bits: i64, number: usize, rows: Rows) -> Result<()> {
        const UNKNOWN: &str = "must be a bitmask of PDO::FETCH_* constants";
        if !(0..FIRST_UNKNOWN_FLAG).contains(&bits) {
            return Err(value_error(vm, number, UNKNOWN));
        }
        let mode = FetchMode::plain(if bits & STYLE_BITS == DEFAULT { self.fetch_mode.borrow().bits } else { bits });
        let complaint = match mode.style() {
            CLASS if mode.has(SERIALIZE) => {
                return vm.deprecated(format!("{}(): The PDO::FETCH_SERIALIZE mode is deprecated", running_name(vm)));
            }
            CLASS => return Ok(()),
            _ if mode.has(CLASSTYPE | PROPS_LATE | SERIALIZE) => {
                "cannot use PDO::FETCH_CLASSTYPE, PDO::FETCH_PROPS_LATE, or PDO::FETCH_SERIALIZE fetch flags with a \
                 fetch mode other than PDO::FETCH_CLASS"
            }
            FUNC if rows == Rows::One => "PDO::FETCH_FUNC can only be used with PDOStatement::fetchAll()",
            LAZY if rows == Rows::All => "PDO::FETCH_LAZY cannot be used with PDOStatement::fetchAll()",
            INTO if rows == Rows::All => "PDO::FETCH_INTO cannot be used with PDOStatement::fetchAll()",
            LAZY..=KEY_PAIR => return Ok(()),
            _ => UNKNOWN,
        };
        Err(value_error(vm, number, complaint))
    }

    /// Takes the first argument of `fetch`. A style that needs a target gets the statement's.
    pub fn mode_for_one_row(&self, vm: &mut Vm, bits: i64) -> Result<FetchMode> {
        self.check_mode(vm, bits, 1, Rows::One)?;
        let own = self.fetch_mode.borrow();
        Ok(if bits & STYLE_BITS == DEFAULT { own.clone() } else { FetchMode { bits, target: own.target.clone() } })
    }

    /// Takes the arguments of `fetchAll`.
    pub fn mode_for_all_rows(&self, vm: &mut Vm, bits: i64, arguments: &[Value]) -> Result<FetchMode> {
        let given = arguments.len() + 1;
        if given > 3 {
            let message = format!("PDOStatement::fetchAll() expects at most 3 arguments, {given} given");
            return Err(vm.throw_new("ArgumentCountError", message));
        }
        let constructor_arguments = optional_array(vm, arguments.get(1), 3)?;
        self.check_mode(vm, bits, 1, Rows::All)?;
        let first = arguments.first().filter(|first| !first.is_null());
        let target = match bits & STYLE_BITS {
            CLASS => {
                let class = match first {
                    Some(name) => class_argument(vm, name, 2)?,
                    None => vm.standard_class(),
                };
                require_constructor(vm, class, constructor_arguments, 3, 2)?;
                Target::Class(class, constructor_arguments.into())
            }
            FUNC if given != 2 => return Err(wrong_count(vm, "exactly 2 argument for PDO::FETCH_FUNC", given)),
            FUNC => {
                let first = first.ok_or_else(|| vm.argument_error("TypeError", 2, "must be a callable, null given"))?;
                Target::Function(vm.resolve_callable(first)?.map_err(|reason| vm.type_error(reason.to_string()))?)
            }
            COLUMN if given > 2 => {
                return Err(wrong_count(vm, "at most 2 argument for the fetch mode provided", given));
            }
            COLUMN => first.map_or(Ok(Target::None), |column| column_argument(vm, column, 2))?,
            _ if given > 1 => return Err(wrong_count(vm, "exactly 1 argument for the fetch mode provided", given)),
            DEFAULT => {
                let own = self.fetch_mode.borrow();
                return Ok(FetchMode { bits: own.bits | bits & (GROUP | UNIQUE), target: own.target.clone() });
            }
            _ => Target::None,
        };
        Ok(FetchMode { bits, target })
    }

    /// Sets the statement's own mode, from the arguments of `setFetchMode` or `query`.
    pub fn choose_fetch_mode(&self, vm: &mut Vm, bits: i64, arguments: &[Value], number: usize) -> Result<()> {
        // As in PHP, a mode that is refused leaves the connection's default behind.
        self.fetch_mode.replace(FetchMode::plain(self.connection.attributes.fetch_mode.get()));
        self.check_mode(vm, bits, number, Rows::One)?;
        let expected = |vm: &mut Vm, bound: &str, count: usize| {
            let expectation = format!("{bound} {} arguments for the fetch mode provided", number + count);
            Err(wrong_count(vm, &expectation, number + arguments.len()))
        };
        let takes_class = bits & CLASSTYPE == 0;
        let target = match (bits & STYLE_BITS, arguments) {
            (COLUMN, [column]) => column_argument(vm, column, number + 1)?,
            (INTO, [object]) => match object.as_object() {
                Some(object) => Target::Object(object.clone()),
                None => return Err(wrong_type(vm, number + 1, "object", object)),
            },
            (COLUMN | INTO, _) => return expected(vm, "exactly", 1),
            (CLASS, []) if takes_class => return expected(vm, "at least", 1),
            (CLASS, [_, _, _, ..]) if takes_class => return expected(vm, "at most", 2),
            (CLASS, [name, rest @ ..]) if takes_class => {
                let class = class_argument(vm, name, number + 1)?;
                let constructor_arguments = optional_array(vm, rest.first(), number + 2)?;
                // PHP names these numbers for `query` too.
                require_constructor(vm, class, constructor_arguments, 3, 2)?;
                Target::Class(class, constructor_arguments.into())
            }
            (_, []) => Target::None,
            _ => return expected(vm, "exactly", 0),
        };
        self.fetch_mode.replace(FetchMode { bits, target });
        Ok(())
    }
}

fn wrong_count(vm: &mut Vm, expectation: &str, given: usize) -> Thrown {
    let name = running_name(vm);
    vm.throw_new("ArgumentCountError", format!("{name}() expects {expectation}, {given} given"))
}

fn wrong_type(vm: &mut Vm, number: usize, wanted: &str, value: &Value) -> Thrown {
    vm.argument_error("TypeError", number, format!("must be of type {wanted}, {} given", type_name(value)))
}

fn column_argument(vm: &mut Vm, value: &Value, number: usize) -> Result<Target> {
    match value.as_int() {
        Some(column @ 0..) => Ok(Target::Column(column)),
        Some(_) => Err(value_error(vm, number, "must be greater than or equal to 0")),
        None => Err(wrong_type(vm, number, "int", value)),
    }
}

fn class_argument(vm: &mut Vm, value: &Value, number: usize) -> Result<&'static Class> {
    let name = value.as_str().ok_or_else(|| wrong_type(vm, number, "string", value))?;
    vm.find_class(name, true)?.ok_or_else(|| vm.argument_error("TypeError", number, "must be a valid class"))
}

fn optional_array<'a>(vm: &mut Vm, value: Option<&'a Value>, number: usize) -> Result<Option<&'a Array>> {
    let Some(value) = value.filter(|value| !value.is_null()) else { return Ok(None) };
    value.as_array().map(Some).ok_or_else(|| wrong_type(vm, number, "?array", value))
}

/// Refuses arguments for a class that has no constructor.
fn require_constructor(
    vm: &mut Vm,
    class: &Class,
    arguments: Option<&Array>,
    number: usize,
    class_number: usize,
) -> Result<()> {
    if class.magic.construct.is_some() || arguments.is_none_or(Array::is_empty) {
        return Ok(());
    }
    let complaint =
        format!("must be empty when class provided in argument #{class_number} ($class) does not have a constructor");
    Err(value_error(vm, number, &complaint))
}
