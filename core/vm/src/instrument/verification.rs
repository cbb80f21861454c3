//! `--verify-types`: checks running values against what the optimizer inferred of them.
//!
//! Code that has been optimized on a false claim is not safe to go on with, so a violation ends the process.

use jitlab_bytecode::{Opcode, Operand, Pc, TypeSet};
use jitlab_optimizer::Claim;
use jitlab_runtime::{Array, Key, Kind, Tag, Value};

use crate::call::frame::Frame;
use crate::code::function::Body;
use crate::{Class, Function, Vm};

/// As for a failed assertion in C.
const EXIT_STATUS: i32 = 134;
/// Each check looks at this many of an array's elements, and the next goes on from there. Walking a whole array at
/// each use would make a loop over it quadratic.
const SAMPLED_ELEMENTS: usize = 16;

/// What is to be checked at one instruction.
pub struct Claims {
    function: &'static Function,
    pc: Pc,
    before: Vec<Check>,
    after: Vec<Check>,
}

struct Check {
    operand: Operand,
    slot: u32,
    claim: Claim,
    next_sample: std::cell::Cell<usize>,
}

/// What `self` and `static` mean in a frame. In a bound closure the two need not be related.
#[derive(Clone, Copy)]
struct Relatives {
    scope: Option<&'static Class>,
    called: Option<&'static Class>,
}

impl Claims {
    /// The slots that [`check_operands`] reads.
    pub fn operand_slots(&self) -> impl Iterator<Item = u32> {
        self.before.iter().map(|check| check.slot)
    }

    /// The slots that [`check_results`] reads.
    pub fn result_slots(&self) -> impl Iterator<Item = u32> {
        self.after.iter().map(|check| check.slot)
    }

    unsafe fn verify(&self, vm: &mut Vm, frame: *mut Frame, checks: &[Check], moment: &str) {
        // SAFETY: callers have `this` in the frame, even if they have inlined its function.
        let relatives = Relatives { scope: self.function.scope, called: Class::of_this(unsafe { &(*frame).this }) };
        for check in checks {
            // SAFETY: callers have the slot in the frame.
            let value = unsafe { &*Frame::slot(frame, check.slot) };
            if let Some(actual) = check.violation(vm, value, relatives) {
                vm.request.output.flush();
                eprintln!("error: {}", self.describe_violation(check, moment, &actual));
                std::process::exit(EXIT_STATUS);
            }
        }
    }

    fn describe_violation(&self, check: &Check, moment: &str, actual: &str) -> String {
        let code = self.function.linked().bytecode;
        let (instr, file) = (&code.code[self.pc as usize], self.function.unit().map(|unit| unit.file.lossy()));
        let slot = match check.operand {
            Operand::Var(index) => format!("${}", String::from_utf8_lossy(&code.variables[index as usize])),
            Operand::Temp(index) | Operand::Peek(index) => format!("t{index}"),
            _ => "$this".to_owned(),
        };
        format!(
            "{}:{}: type inference is wrong {moment} instruction {} ({}) of {}: it claims that {slot} is {}, \
             and it is {actual}",
            file.unwrap_or_default(),
            instr.line,
            self.pc,
            instr.op.info().name,
            if code.name.is_empty() { "{main}".to_owned() } else { self.function.full_name() },
            check.claim,
        )
    }
}

impl Check {
    /// What the value is, if that is not what was claimed.
    fn violation(&self, vm: &mut Vm, value: &Value, relatives: Relatives) -> Option<String> {
        let claim = &self.claim;
        let holds = has_type(value, claim.types)
            && value.as_int().is_none_or(|int| claim.range.contains(int))
            && value.as_object().is_none_or(|object| self.admits(vm, Class::of(object), relatives));
        if !holds {
            return Some(describe(value));
        }
        let (key, element) = self.wrong_element(value.as_array().filter(|_| claim.describes_arrays())?)?;
        Some(format!("an array with {} under the key {}", describe(element.dereferenced()), describe(&key.into())))
    }

    fn admits(&self, vm: &mut Vm, class: &'static Class, Relatives { scope, called }: Relatives) -> bool {
        let Some(claimed) = &self.claim.class else { return true };
        let named = match &claimed.name[..] {
            b"static" => called,
            b"self" => scope,
            b"parent" => scope.and_then(|scope| scope.parent),
            name => vm.existing_class(name),
        };
        named.is_some_and(|named| if claimed.is_exact { class == named } else { class.is_a(named) })
    }

    fn wrong_element<'a>(&self, array: &'a Array) -> Option<(Key<'a>, &'a Value)> {
        let first = self.next_sample.get();
        self.next_sample.set(first + SAMPLED_ELEMENTS);
        let positions = (first..first + SAMPLED_ELEMENTS.min(array.end())).map(|position| position % array.end());
        let elements =
            positions.filter_map(|position| array.next_from(position)).chain(array.previous_from(usize::MAX));
        elements.map(|(position, element)| (array.key_at(position), element)).find(|&(key, element)| {
            !has_type(&key.into(), self.claim.keys) || !has_type(element.dereferenced(), self.claim.elements)
        })
    }
}

fn has_type(value: &Value, types: TypeSet) -> bool {
    types.bits() & value.tag().bit() != 0
}

fn describe(value: &Value) -> String {
    match (value.tag(), value.kind()) {
        (Tag::Undef, _) => "undefined".to_owned(),
        (Tag::Place | Tag::Opaque, _) => "not a PHP value".to_owned(),
        (Tag::Ref, _) => format!("a reference to {}", describe(value.dereferenced())),
        (_, Kind::Float(float)) => format!("float {float:?}"),
        (_, Kind::Int(_) | Kind::Str(_)) => {
            format!("{} {}", crate::type_name(value), crate::errors::backtrace::abbreviate(value, 40))
        }
        _ => crate::type_name(value),
    }
}

/// Checks an instruction that is about to run.
///
/// # Safety
/// The frame holds `this` and the claims' operand slots.
pub unsafe extern "C" fn check_operands(vm: *mut Vm, frame: *mut Frame, claims: &Claims) {
    // SAFETY: as the caller promises.
    unsafe { claims.verify(&mut *vm, frame, &claims.before, "before") }
}

/// Checks an instruction that is going on to the next.
///
/// # Safety
/// The frame holds `this` and the claims' result slots.
pub unsafe extern "C" fn check_results(vm: *mut Vm, frame: *mut Frame, claims: &Claims) {
    // SAFETY: as the caller promises.
    unsafe { claims.verify(&mut *vm, frame, &claims.after, "after") }
}

impl Vm {
    /// One for each instruction, or none if types are not being verified.
    pub(crate) fn claims_to_verify(&mut self, function: &'static Function) -> Vec<Claims> {
        let (Body::Php(unit, id), true) = (function.body, self.engine.verifies_types) else { return Vec::new() };
        let code = self.optimized(unit, id);
        let inferred = unit.claims.get_or_init(|| self.claims(unit));
        let check = |(operand, claim): (Operand, &Claim)| {
            let slot = code.slot(operand).filter(|_| !claim.is_trivial())?;
            Some(Check { operand, slot, claim: claim.clone(), next_sample: 0.into() })
        };
        let inferred = inferred[id.0 as usize].iter().zip(&code.code);
        let claims = (0..).zip(inferred).map(|(pc, (claims, instr))| Claims {
            function,
            pc,
            before: match instr.op {
                // They only overwrite their variable, which compiled code may have dropped as dead.
                Opcode::Unset | Opcode::LoadCapture => Vec::new(),
                _ => instr.inputs().into_iter().zip(&claims.inputs).filter_map(check).collect(),
            },
            after: [(instr.a, &claims.changed), (instr.dst, &claims.result)].into_iter().filter_map(check).collect(),
        });
        claims.collect()
    }
}
