//! PHP's own format for values: `serialize` and `unserialize`.
//!
//! Values are numbered from 1 in the order that they are written. `r:n` repeats an object, and `R:n` a reference.
//!
//! The methods of `Serializable` usually call these functions again, and such a call goes on with the same numbers. So
//! the outer call lends its table to the request while the method runs, and the inner one borrows it from there. A call
//! from any other method, such as `__sleep`, finds nothing lent and starts afresh.

mod incomplete;
mod options;
mod pieces;
mod properties;
mod protocol;
mod read;
mod scanner;
mod write;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

pub(crate) use self::pieces::{read_pieces, write_pieces};
pub(crate) use self::properties::restore;
use self::read::Reader;
pub(crate) use self::read::Stop;
use self::write::Writer;
use crate::running::{argument_count, warn};

/// The table of an outer call, while a method of `Serializable` runs.
#[derive(Default)]
struct Lent<T>(Option<T>);

fn lend<T: Default + 'static, R>(vm: &mut Vm, table: &mut T, work: impl FnOnce(&mut Vm) -> R) -> R {
    vm.state::<Lent<T>>().0 = Some(std::mem::take(table));
    let result = work(vm);
    // It is missing only if a fiber that borrowed it is suspended.
    *table = vm.state::<Lent<T>>().0.take().unwrap_or_default();
    result
}

#[builtin]
fn serialize(vm: &mut Vm, value: &Value) -> Result<Str> {
    Writer::run(vm, |writer| writer.value(value.dereferenced()))
}

#[builtin]
fn unserialize(vm: &mut Vm, data: &Str, #[default(Array::new())] options: &Array) -> Result<Value> {
    let options = (argument_count(vm) > 1).then_some(options);
    Reader::run(vm, data, options, |reader| {
        let outcome = reader.value();
        let (offset, length) = (reader.scanner.position, data.len());
        let (complaint, result) = match outcome {
            Ok(value) if offset == length => return Ok(value),
            Ok(value) => ("Extra data starting", value),
            Err(Stop::Malformed) if data.is_empty() => return Ok(Value::FALSE),
            Err(Stop::Malformed) => ("Error", Value::FALSE),
            Err(Stop::Thrown(thrown)) => return Err(thrown),
        };
        warn(reader.vm, format_args!("{complaint} at offset {offset} of {length} bytes"))?;
        Ok(result)
    })
}

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY];

static LIBRARY: Library =
    Library { functions: builtins![serialize, unserialize], classes: &[incomplete::CLASS], ..Library::EMPTY };
