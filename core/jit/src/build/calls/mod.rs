//! Calls: inlined, direct to compiled code, or to a built-in.

mod builtins;
mod inlining;
mod intrinsics;
mod parameters;
pub mod ranking;
mod returns;
mod windows;

use jitlab_bytecode::{HEADER_SLOTS, Opcode, TypeSet};
use jitlab_hir::{BuiltinCall, Check, Op, Refusal, Resume, Static, Value};
use jitlab_lir::IntOp;
use jitlab_runtime::layout;
use jitlab_vm::Function;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::tier::Status;

use super::state::Val;
use super::state::operands::A;
use super::{Attempt, Builder};

pub const CLOSURE_SLOT: u32 = (Frame::CLOSURE / layout::VALUE_SIZE) as u32;
/// In the second word of a window, the flags follow the count of arguments.
const FLAGS_SHIFT: u32 = 32;

impl Builder<'_> {
    pub fn call(&mut self) -> Attempt {
        let window = self.required_slot(A)?;
        let function = self.function_of(window);
        let exact = self.hir.as_callee(function);
        if let Some(builtin) = exact.filter(|callee| callee.is_builtin())
            && (self.try_intrinsic(builtin, window) || self.try_lending(builtin, window))
        {
            return Ok(());
        }
        let (mut inlined, refusal) = self.callees_to_inline(exact, window);
        match exact {
            Some(_) if let Some(flow) = inlined.pop() => self.inline(flow, window),
            _ if inlined.is_empty() => self.call_out(window, refusal),
            _ => self.inline_each(inlined, window, refusal),
        }
        Ok(())
    }

    /// The address of a window's function.
    pub fn function_of(&mut self, window: u32) -> Value {
        let head = self.value_in(window);
        self.emit(Op::Payload, &[head.value])
    }

    fn arguments(&self, window: u32) -> std::ops::Range<u32> {
        window + HEADER_SLOTS..window + HEADER_SLOTS + self.instr().x
    }

    /// Whether the arguments in the window can become the callee's parameters as they are.
    fn accepts_window(&self, callee: &Function, window: u32) -> bool {
        let fits =
            |index| !callee.takes_by_ref(index) || self.state[window + HEADER_SLOTS + index].types == TypeSet::REF;
        callee.is_builtin() || (callee.takes_directly(self.instr().x) && (0..self.instr().x).all(fits))
    }

    fn count_arguments(&mut self, window: u32) {
        let head = self.value_in(window);
        let function = self.function_of(window);
        let old = self.emit(Op::TagWord, &[head.value]);
        let mask = self.hir.word(usize::MAX << FLAGS_SHIFT);
        let flags = self.emit(Op::Int(IntOp::And), &[old, mask]);
        let added = self.hir.word(self.instr().x as usize | (self.op().callee_flags().bits() as usize) << FLAGS_SHIFT);
        let new = self.emit(Op::Int(IntOp::Or), &[flags, added]);
        let value = self.emit(Op::Pack, &[function, new]);
        self.set(window, Val { value, ..head });
    }

    /// Gives the window its argument count, and undefined values for the parameters that are not passed.
    fn complete_window(&mut self, callee: &Function, window: u32) {
        self.count_arguments(window);
        if !callee.is_builtin() {
            for index in self.instr().x..callee.param_count {
                self.state[window + HEADER_SLOTS + index] = self.undefined_slot();
            }
        }
    }

    /// A real call. `refusal` says why it is not inlined.
    fn call_out(&mut self, window: u32, refusal: Refusal) {
        let direct = self.state[window].known.callee().filter(|callee| self.accepts_window(callee, window));
        let mut results = match direct {
            Some(callee) => self.call_directly(callee, window, refusal),
            None => {
                self.count_arguments(window);
                self.hand_over(window);
                let status = self.emit(Op::CallAny { frame: window }, &[]);
                self.hir.refusals.insert(status, refusal);
                self.unwind_unless(status, Status::DONE);
                TypeSet::MIXED
            }
        };
        results.set(TypeSet::REF, self.instr().op == Opcode::CallForRef);
        self.forget(window, results);
    }

    /// The window's function is `callee`, or takes its arguments in the same way. Gives the types of the result.
    fn call_directly(&mut self, callee: &'static Function, window: u32, refusal: Refusal) -> TypeSet {
        // There is room past the limit for a built-in's frame.
        if !callee.is_builtin() {
            let has_room = self.emit(Op::HasStackRoom { frame: window }, &[]);
            self.guard(Check::StackRoom, has_room);
        }
        let function = self.function_of(window);
        self.complete_window(callee, window);
        self.hand_over(window);
        match callee.builtin() {
            Some(builtin) => {
                let status = self
                    .emit(Op::CallBuiltin { frame: window, builtin: Static(builtin), how: BuiltinCall::Owning }, &[]);
                self.unwind_unless(status, Status::DONE);
            }
            None => {
                let call = self.emit_exiting(Op::CallPhp { frame: window }, &[function], Resume::Unwind);
                self.hir.refusals.insert(call, refusal);
            }
        }
        let is_checked = self.hir.bits(function).is_some() && !self.code().discards_result(self.scope().pc);
        let declared = callee.return_type.as_ref().filter(|_| is_checked).map(|ty| ty.decl.possible());
        declared.filter(|types| !types.is_empty()).unwrap_or(TypeSet::MIXED)
    }

    /// Makes the window a real frame, which owns all that is in it.
    fn hand_over(&mut self, window: u32) {
        for slot in window..self.state.len() {
            self.own(slot);
            self.store(slot);
        }
        self.materialize_frames();
        self.emit(Op::SetCaller { frame: window, caller: self.scope().base }, &[]);
        self.state.truncate(window);
        self.after_php();
    }
}
