//! Calls of built-in functions whose arguments are known to need no coercion.
//!
//! The built-in then changes none of them, so they can be lent to it without being counted. One that cannot run PHP
//! needs no frame either, and is called like any helper. If it rejects an argument, the interpreter calls it again.

use jitlab_bytecode::{Opcode, THIS_SLOT, TypeSet};
use jitlab_hir::{BuiltinCall, Op, Static, Value};
use jitlab_vm::Function;
use jitlab_vm::builtin::{Builtin, Effects};
use jitlab_vm::tier::Status;

use super::CLOSURE_SLOT;
use crate::Optimizations;
use crate::build::Builder;
use crate::build::state::{Holder, Slot};

/// The types that a parameter takes as they are.
fn uncoerced_types(callee: &Function, index: u32) -> TypeSet {
    match &callee.param_types[index.min(callee.param_count) as usize] {
        _ if callee.takes_by_ref(index) => TypeSet::REF,
        Some(ty) if ty.decl.callable => TypeSet::MIXED,
        Some(ty) => ty.tags,
        None => TypeSet::MIXED,
    }
}

impl Builder<'_> {
    /// Tells whether it has made the call.
    pub fn try_lending(&mut self, callee: &'static Function, window: u32) -> bool {
        let Some(builtin) = callee.builtin().filter(|_| self.can_lend_to(callee, window)) else { return false };
        for (index, slot) in (0..).zip(self.arguments(window)) {
            _ = self.check_slot(slot, uncoerced_types(callee, index));
        }
        let effects = builtin.effects();
        // Where a guard has failed before, the built-in may be one that throws here often.
        let needs_frame =
            effects.contains(Effects::RUNS_PHP) || (effects.contains(Effects::THROWS) && self.has_deoptimized());
        let status = if needs_frame {
            Some(self.call_in_frame(callee, builtin, window))
        } else {
            self.call_without_frame(builtin, window);
            None
        };
        self.state[window] = Slot::DEAD;
        for slot in self.arguments(window).chain([window + THIS_SLOT]) {
            self.clear(slot);
        }
        if let Some(status) = status {
            self.unwind_unless(status, Status::DONE);
        }
        self.forget(window, builtin.returns);
        true
    }

    fn can_lend_to(&self, callee: &Function, window: u32) -> bool {
        let count = self.instr().x;
        let takes_count = count >= callee.required_count && (count <= callee.param_count || callee.is_variadic());
        // A method may give a reference, and a constructor that throws must mark its object.
        let is_plain_method = self.instr().op == Opcode::Call && !callee.name.eq_ignore_ascii_case(b"__construct");
        let is_plain = (callee.scope.is_none() || is_plain_method) && self.state[window + CLOSURE_SLOT].is_dead();
        let fits = |(index, slot): (u32, u32)| {
            let wanted = uncoerced_types(callee, index);
            let types = self.state[slot].types;
            wanted.contains(types) || (wanted.intersects(types) && !self.has_deoptimized())
        };
        self.may(Optimizations::DIRECT_BUILTINS)
            && takes_count
            && is_plain
            && (0..).zip(self.arguments(window)).all(fits)
    }

    /// Gives the status.
    fn call_in_frame(&mut self, callee: &Function, builtin: &'static Builtin, window: u32) -> Value {
        self.complete_window(callee, window);
        // What the built-in runs may change the heap, but not this frame's own variables.
        self.materialize_frames();
        for slot in window..self.arguments(window).end {
            self.store(slot);
        }
        self.emit(Op::SetCaller { frame: window, caller: self.scope().base }, &[]);
        let status =
            self.emit(Op::CallBuiltin { frame: window, builtin: Static(builtin), how: BuiltinCall::Lending }, &[]);
        self.after_php();
        self.may_be_pending = true;
        status
    }

    fn call_without_frame(&mut self, builtin: &'static Builtin, window: u32) {
        if builtin.effects().contains(Effects::WRITES_THROUGH_ARGUMENTS) {
            // What it overwrites may be all that holds a borrowed value, and may have a destructor.
            self.own_borrowed(Holder::Heap);
            self.may_be_pending = true;
        }
        for slot in self.arguments(window) {
            self.store(slot);
        }
        let how = BuiltinCall::Frameless { count: self.instr().x };
        let call = Op::CallBuiltin { frame: window, builtin: Static(builtin), how };
        if builtin.try_call.is_some() {
            self.emit_checked(call, &[]);
        } else {
            self.emit(call, &[]);
        }
    }
}
