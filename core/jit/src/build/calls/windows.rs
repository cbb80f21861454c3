//! Opening a call's window: finding the function, and what it has as `this`.

use jitlab_bytecode::{FunctionFlags, Opcode, THIS_SLOT, TypeSet};
use jitlab_hir::{Cell, Check, Op, Refusal, Routine, Value};
use jitlab_lir::IntCondition;
use jitlab_vm::call::frame::FrameFlags;
use jitlab_vm::code::op::ClassOperand;
use jitlab_vm::{Function, Tag, closure_slots};

use super::{CLOSURE_SLOT, FLAGS_SHIFT};
use crate::build::state::operands::{A, B};
use crate::build::state::{Address, Holder, Known, Val};
use crate::build::{Attempt, Builder, require};

/// What a call needs to know of its callee, if that is the same for all of them.
fn interchangeable(mut functions: impl Iterator<Item = &'static Function>) -> Known {
    let Some(first) = functions.next() else { return Known::Nothing };
    let convention = |function: &Function| {
        let takes_all = function.takes_directly(function.param_count);
        (function.required_count, function.param_count, function.by_ref_mask, takes_all)
    };
    let is_alike = |other: &Function| other == first || (!first.is_builtin() && convention(other) == convention(first));
    if functions.all(is_alike) { Known::Callee(first) } else { Known::Nothing }
}

pub fn closure_cell(closure: Value, slot: usize) -> Address {
    Address::new(Cell::Property(slot as u32), closure)
}

impl Builder<'_> {
    fn open_window(&mut self, function: Value, known: Known, flags: FrameFlags, this: Val) -> Attempt {
        let window = self.result_slot()?;
        let flags = self.hir.word((flags.bits() as usize) << FLAGS_SHIFT);
        let head = self.compute(Op::Pack, &[function, flags]);
        self.set(window, Val { known, ..head });
        self.set(window + THIS_SLOT, this);
        Ok(())
    }

    fn open_known_window(&mut self, callee: &'static Function, this: Val) -> Attempt {
        let function = self.hir.callee(callee);
        self.open_window(function, Known::Callee(callee), FrameFlags::empty(), this)
    }

    pub fn init_function(&mut self) -> Attempt {
        let named = self.op().named_function().ok_or(Refusal::Uncached)?;
        let callee = named.latest().ok_or(Refusal::NeverRan)?;
        let slot = self.guard_global_name(&named.name, !callee.name.contains(&b'\\'));
        let this = self.bare(Tag::Undef);
        if !self.function().implies_function(callee) {
            let declared = self.declared_in(slot);
            if self.has_deoptimized() {
                self.guard_that(Check::Name, IntCondition::NotEqual, declared, 0);
                return self.open_window(declared, Known::Nothing, FrameFlags::NAMED, this);
            }
            self.guard_that(Check::Name, IntCondition::Equal, declared, callee.address() as i64);
        }
        let function = self.hir.callee(callee);
        self.open_window(function, Known::Callee(callee), FrameFlags::NAMED, this)
    }

    pub fn init_method(&mut self) -> Attempt {
        let is_constructor = self.instr().op == Opcode::InitConstructor;
        if is_constructor {
            self.narrow_slot(self.required_slot(A)?, TypeSet::OBJECT)?;
        }
        let mut object = self.read_as(A, TypeSet::OBJECT)?;
        let (function, known) = self.find_method(&mut object, is_constructor)?;
        // The window may take the name's slot.
        if let Some(name) = self.consumed_slot(B) {
            self.clear(name);
        }
        let this = self.moved(A, object);
        let flags = if is_constructor { FrameFlags::CONSTRUCTING } else { FrameFlags::empty() };
        self.open_window(function, known, flags, this)
    }

    fn find_method(&mut self, object: &mut Val, is_constructor: bool) -> Attempt<(Value, Known)> {
        if let Some(method) = self.scope().flow.region.own_fixed_method(self.scope().pc) {
            return Ok((self.hir.callee(method), Known::Callee(method)));
        }
        let cache = self.op().methods().ok_or(Refusal::Uncached)?;
        match self.cached_cases(cache, *object) {
            Ok(cases) => {
                for &(_, method) in &cases {
                    self.hir.callee(method);
                }
                Ok((self.guard_class(object, &cases), interchangeable(cases.iter().map(|&(_, method)| method))))
            }
            Err(refusal) if is_constructor || self.has_deoptimized() => Err(refusal),
            Err(_) => {
                let name = self.read_as(B, TypeSet::STRING)?;
                let args = [self.class_of(*object), name.value, self.scope_class(), self.pointer_to(cache)];
                Ok((self.emit_checked(Op::Runtime(Routine::FindMethod), &args), Known::Nothing))
            }
        }
    }

    pub fn init_static_method(&mut self) -> Attempt {
        let (class, method) = self.entry_of_named_class(self.op().methods())?;
        if method.is_static() {
            let is_relative = matches!(self.op().class_operand(), ClassOperand::Scope | ClassOperand::Parent);
            let called = if is_relative { self.called_class()? } else { self.hir.class(class) };
            let tag = self.hir.word(Tag::Opaque as usize);
            let this = self.compute(Op::Pack, &[called, tag]);
            return self.open_known_window(method, this);
        }
        // Only a method's own object is sure to be of its class.
        let own_this = self.scope().base + THIS_SLOT;
        let is_method = !self.function().flags.intersects(FunctionFlags::CLOSURE | FunctionFlags::TOP_LEVEL);
        let is_subclass = self.function().scope.is_some_and(|scope| scope.is_a(class));
        require(is_method && is_subclass && self.state[own_this].types == TypeSet::OBJECT, Refusal::Uncached)?;
        let this = self.borrow(own_this);
        self.open_known_window(method, this)
    }

    pub fn init_closure(&mut self) -> Attempt {
        let cache = self.op().closures().ok_or(Refusal::Uncached)?;
        let observed = self.observation().and_then(|observed| observed.closures());
        let is_any = (cache.is_full() && observed.is_none()) || self.has_deoptimized();
        let callees = observed.map_or_else(|| cache.iter().collect(), <[_]>::to_vec);
        require(!callees.is_empty() && !self.has_missed(), self.unexpected_types())?;
        let mut closure = self.read_as(A, TypeSet::OBJECT)?;
        let class = self.vm.known_closure_class().ok_or(Refusal::NeverRan)?;
        require(closure.known.class().is_none_or(|known| known == class), Refusal::OperandTypes)?;
        self.guard_class(&mut closure, &[(class, ())]);
        let opaque = self.load(closure_cell(closure.value, closure_slots::FUNCTION), TypeSet::OPAQUE);
        let mut function = self.emit(Op::Payload, &[opaque.value]);
        if !is_any {
            for &callee in &callees {
                self.hir.callee(callee);
            }
            let cases = callees.iter().map(|callee| (callee.address(), callee.address())).collect();
            function = self.guard_among(Check::Callee, function, cases);
        }

        let window = self.result_slot()?;
        let this = if !is_any && callees.iter().all(|callee| callee.scope.is_none()) {
            self.bare(Tag::Undef)
        } else {
            let types = TypeSet::UNDEF | TypeSet::OPAQUE | TypeSet::OBJECT;
            self.load(closure_cell(closure.value, closure_slots::THIS), types)
                .held_by(Holder::Slot(window + CLOSURE_SLOT))
        };
        let closure = self.moved(A, closure);
        self.set(window + CLOSURE_SLOT, closure);
        let known = if is_any { Known::Nothing } else { interchangeable(callees.into_iter()) };
        self.open_window(function, known, FrameFlags::HAS_CLOSURE, this)
    }
}
