//! Optimizes a function when it is first about to run, since most functions of a file never do.
//!
//! The optimizer asks about built-ins: their signatures, and what a pure one gives for literals. A call is folded by
//! making it, so it needs no second implementation of any built-in.

use std::cell::RefCell;

use jitlab_bytecode::{Function, FunctionId, Literal, LiteralKey, Program, Signature, TypeSet};
use jitlab_optimizer::{Builtins, Claims};
use jitlab_runtime::memory::heap;
use jitlab_runtime::{Key, Kind, Value};

use crate::builtin::Effects;
use crate::code::function::plain_value;
use crate::engine::units::Unit;
use crate::{Callable, Vm};

/// Of an argument or a result: one for each value, and one for each byte of a string.
const LARGEST: usize = 1024;

struct Oracle<'a> {
    vm: RefCell<&'a mut Vm>,
    may_call: bool,
}

impl Builtins for Oracle<'_> {
    fn signature(&self, lowercase_name: &[u8]) -> Option<&Signature> {
        self.vm.borrow().engine.builtin_functions.get(lowercase_name).map(|builtin| builtin.signature())
    }

    fn fold(&self, lowercase_name: &[u8], arguments: &[Literal]) -> Option<Literal> {
        let builtin = *self.vm.borrow().engine.builtin_functions.get(lowercase_name)?;
        if !self.may_call || !builtin.effects().contains(Effects::PURE) {
            return None;
        }
        // Beside anything but a number, a float may be turned into text, which depends on `precision`.
        let are_all_numbers = arguments.iter().all(|argument| argument.as_number().is_some());
        if !are_all_numbers && arguments.iter().any(holds_float) {
            return None;
        }
        let params = &builtin.signature().params;
        // What is coerced depends on `strict_types`, but an int always passes for a float.
        let is_taken_as_it_is = |(index, argument): (usize, &Literal)| {
            params.get(index).or(params.last()).is_some_and(|param| {
                let mut types = param.ty.as_ref().map_or(TypeSet::MIXED, |ty| ty.types);
                types.set(TypeSet::INT, types.intersects(TypeSet::NUMBER));
                !param.by_ref && types.contains(TypeSet::of(argument))
            })
        };
        if total_size(arguments) > LARGEST || !arguments.iter().enumerate().all(is_taken_as_it_is) {
            return None;
        }
        literal_of(&self.vm.borrow_mut().call_unobserved(lowercase_name, arguments)?, &mut { LARGEST })
    }
}

impl Vm {
    /// Lends the optimizer's view of this VM's built-ins.
    pub fn with_builtins<R>(&mut self, work: impl FnOnce(&dyn Builtins) -> R) -> R {
        work(&Oracle { vm: RefCell::new(self), may_call: true })
    }

    /// The bytecode that is to run. Calls may be made from here, so nothing may lie above the top of the stack.
    pub(crate) fn optimized(&mut self, unit: &'static Unit, id: FunctionId) -> &'static Function {
        if id == Program::MAIN && unit.runs_straight_through {
            return unit.program.function(id);
        }
        let optimized = &unit.optimized[id.0 as usize];
        if optimized.get().is_none() {
            let pipeline = self.engine.pipeline.clone();
            let functions = self.as_compilation(unit.source_length, |vm| {
                // A built-in that is written in PHP may be what the optimizer is calling.
                let oracle = Oracle { vm: RefCell::new(vm), may_call: !unit.is_builtin };
                pipeline.run_on_demand(&unit.program, id, &oracle, &mut unit.progress.borrow_mut())
            });
            for (id, function) in functions {
                unit.optimized[id.0 as usize].get_or_init(|| function.into());
            }
        }
        optimized.get().expect("the pipeline gives the function that is wanted")
    }

    /// What inference claims about each instruction of each function of the unit, as they run.
    pub(crate) fn claims(&mut self, unit: &'static Unit) -> Vec<Vec<Claims>> {
        let functions = unit.program.function_ids().map(|id| self.optimized(unit, id).clone()).collect();
        let program = Program { functions, ..unit.program.clone() };
        self.engine.pipeline.clone().claims(&program, &Oracle { vm: RefCell::new(self), may_call: false })
    }

    /// Gives nothing if the call raises or throws anything, and the program learns of neither.
    fn call_unobserved(&mut self, name: &[u8], arguments: &[Literal]) -> Option<Value> {
        let callable = Callable::new(self.find_function(name)?, Value::UNDEF);
        let was_pending = heap::is_pending();
        heap::set_pending(false);
        let (handler, last_error, unwinding) =
            (self.request.error_handler.take(), self.request.last_error.take(), self.unwinding.take());
        let reporting = std::mem::take(&mut self.request.error_reporting);

        let result =
            self.call(&callable, arguments.iter().map(plain_value)).ok().filter(|_| self.request.last_error.is_none());

        (self.request.error_handler, self.request.last_error, self.unwinding) = (handler, last_error, unwinding);
        self.request.error_reporting = reporting;
        heap::set_pending(was_pending || heap::is_pending());
        result
    }
}

fn holds_float(literal: &Literal) -> bool {
    match literal {
        Literal::Array(entries) => entries.iter().any(|(_, element)| holds_float(element)),
        _ => matches!(literal, Literal::Float(_)),
    }
}

fn total_size<'a>(literals: impl IntoIterator<Item = &'a Literal>) -> usize {
    fn size(literal: &Literal) -> usize {
        1 + match literal {
            Literal::Str(bytes) => bytes.len(),
            Literal::Array(entries) => total_size(entries.iter().map(|(_, element)| element)),
            _ => 0,
        }
    }
    literals.into_iter().map(size).sum()
}

/// Gives nothing for a value that no literal can stand for, or that is larger than `room`.
fn literal_of(value: &Value, room: &mut usize) -> Option<Literal> {
    *room = room.checked_sub(1 + value.as_str().map_or(0, |text| text.len()))?;
    Some(match value.kind() {
        Kind::Null => Literal::Null,
        Kind::Bool(value) => Literal::Bool(value),
        Kind::Int(value) => Literal::Int(value),
        Kind::Float(value) => Literal::Float(value),
        Kind::Str(text) => Literal::Str(text[..].into()),
        Kind::Array(array) => {
            let entries = array.iter().map(|(key, element)| {
                let key = match key {
                    Key::Int(index) => LiteralKey::Int(index),
                    Key::Str(name) => LiteralKey::Str(name[..].into()),
                };
                Some((key, literal_of(element, room)?))
            });
            Literal::Array(entries.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
