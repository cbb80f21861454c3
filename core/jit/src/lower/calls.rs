//! Frames, and calls: of PHP, of built-ins, of generic implementations and of the runtime's routines.

use jitlab_bytecode::TypeSet;
use jitlab_hir::{self as hir, BuiltinCall, Routine};
use jitlab_lir::{Callee, Edge, IntCondition, IntOp, Terminator, Type, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::builtin::{Builtin, Effects};
use jitlab_vm::call::frame::{Frame, FrameFlags};
use jitlab_vm::tier::Status;
use jitlab_vm::{Function, Vm};
use smallvec::SmallVec;

use super::Lowerer;
use super::builder::LirBuilder;
use crate::helpers::{self, Helper, memory};

impl Lowerer<'_> {
    fn frame_at(&mut self, slot: u32) -> Value {
        self.location_of_slot(slot).address(&mut self.b)
    }

    fn store_in_header(&mut self, frame: u32, offset: i32, word: Value) {
        self.b.store(Width::I64, self.frame, frame as i32 * layout::VALUE_SIZE + offset, memory::FRAME, word);
    }

    pub fn set_pc(&mut self, frame: u32, op: usize) {
        let op = self.b.address(op);
        self.store_in_header(frame, Frame::PC, op);
    }

    pub fn set_caller(&mut self, frame: u32, caller: u32) {
        let caller = self.frame_at(caller);
        self.store_in_header(frame, Frame::CALLER, caller);
    }

    pub fn own_closure(&mut self) -> Value {
        self.b.load(Width::I64, self.frame, Frame::CLOSURE, memory::FRAME)
    }

    pub fn frame_flags(&mut self) -> Value {
        self.b.load(Width::U32, self.frame, Frame::FLAGS, memory::FRAME)
    }

    pub fn takes_reference(&mut self, inst: hir::Value, position: u32) -> Value {
        let function = self.word_arg(inst, 0);
        let mask = self.b.load(Width::I64, function, Function::BY_REF_MASK, memory::ENGINE);
        let bit = self.b.with(IntOp::And, mask, 1_i64 << position.min(i64::BITS - 1));
        self.b.is_not_zero(bit)
    }

    pub fn has_stack_room(&mut self, frame: u32) -> Value {
        let frame = self.frame_at(frame);
        let limit = self.b.load(Width::I64, self.vm, Vm::STACK_LIMIT, memory::ENGINE);
        self.b.compare(IntCondition::Below, frame, limit)
    }

    pub fn generic(&mut self, inst: hir::Value, runs_php: bool) -> Value {
        let site = self.hir.site_of(inst);
        let helper = if runs_php {
            Helper::generic(site.op.implementation())
        } else {
            helpers::without_php(site.op.opcode.info().effects)
        };
        let frame = self.frame_at(site.frame);
        let op = self.b.address(std::ptr::from_ref(site.op) as usize);
        self.b.call(helper, &[self.vm, frame, op])
    }

    pub fn call_any(&mut self, frame: u32) -> Value {
        let frame = self.frame_at(frame);
        self.b.call(helpers::CALL_ANY, &[self.vm, frame])
    }

    pub fn call_php(&mut self, inst: hir::Value, frame: u32) {
        let function = self.word_arg(inst, 0);
        let entry = self.b.load(Width::I64, function, Function::ENTRY, memory::ENGINE);
        let status = self.call_entry(entry, frame);
        self.finish_call(inst, frame, status);
    }

    fn call_entry(&mut self, entry: Value, frame: u32) -> Value {
        let frame = self.frame_at(frame);
        self.b.call_any(Callee::Indirect(entry), helpers::CALL_ANY, &[self.vm, frame])
    }

    pub fn run_linked(&mut self, inst: hir::Value, frame: u32) -> Value {
        let first = self.word_arg(inst, 0);
        let [again, after] = [(); 2].map(|()| self.b.new_block(false));
        self.b.end(Terminator::Jump(Edge { block: again, args: vec![first] }));
        self.b.block = again;
        let code = self.b.function.add_param(again, Type::I64);
        let status = self.call_entry(code, frame);
        let is_link = self.b.test(IntCondition::Less, status, 0);
        let next = self.b.with(IntOp::And, status, !Status::LINK as i64);
        self.b.end(Terminator::Branch(is_link, [Edge { block: again, args: vec![next] }, after.into()]));
        self.b.block = after;
        status
    }

    /// Any status but "done" has the interpreter finish the callee's frame.
    pub fn finish_call(&mut self, inst: hir::Value, frame: u32, status: Value) {
        let frame = self.frame_at(frame);
        let is_unusual = self.b.test(IntCondition::NotEqual, status, Status::DONE.0 as i64);
        let exit = self.exit_of(inst);
        self.b.rarely(is_unusual, |b| {
            let status = b.call(helpers::RESUME, &[self.vm, frame, status]);
            let has_returned = b.test(IntCondition::Equal, status, Status::DONE.0 as i64);
            b.guard(has_returned, true, exit);
        });
    }

    pub fn call_builtin(&mut self, inst: hir::Value, frame: u32, builtin: &'static Builtin, how: BuiltinCall) -> Value {
        let frame = self.frame_at(frame);
        let address = self.b.address(std::ptr::from_ref(builtin) as usize);
        let count = match how {
            BuiltinCall::Owning => return self.b.call(helpers::CALL_BUILTIN, &[self.vm, frame, address]),
            BuiltinCall::Lending => return self.b.call(helpers::LEND_TO_BUILTIN, &[self.vm, frame, address]),
            BuiltinCall::Frameless { count } => self.b.int(count.into()),
        };
        let may_reject = self.hir[inst].state.is_some();
        let mut helper = if may_reject { helpers::TRY_BUILTIN } else { helpers::LEND_WITHOUT_FRAME };
        if builtin.effects().contains(Effects::WRITES_THROUGH_ARGUMENTS) {
            helper.writes = helpers::CHANGES_VALUES.with(memory::FRAME);
        }
        let status = self.b.call(helper, &[self.vm, frame, address, count]);
        if may_reject {
            let has_result = self.b.test(IntCondition::Equal, status, Status::DONE.0 as i64);
            self.guard(inst, has_result, true);
        }
        status
    }

    pub fn routine(&mut self, inst: hir::Value, routine: Routine) -> Value {
        let mut args: SmallVec<[Value; 5]> =
            (0..self.hir[inst].args.len()).map(|index| self.word_arg(inst, index)).collect();
        let helper = match routine {
            Routine::Concat => helpers::CONCAT,
            Routine::Push if self.arg(inst, 1).is(TypeSet::INT) => helpers::PUSH_INT,
            Routine::Push => helpers::PUSH_STRING,
            Routine::IntToString => helpers::INT_TO_STRING,
            Routine::ParseInt => helpers::PARSE_INT,
            Routine::SetByte => helpers::SET_BYTE,
            Routine::FindUndeclared => helpers::FIND_UNDECLARED,
            Routine::CopyOfKeys => helpers::COPY_OF_KEYS,
            Routine::RemoveKey => {
                args.push(self.arg(inst, 1).tag);
                helpers::REMOVE_KEY
            }
            Routine::Echo => helpers::ECHO,
            Routine::FindMethod => helpers::FIND_METHOD,
            Routine::FindProperty => helpers::FIND_PROPERTY,
            Routine::FindGlobal => helpers::FIND_GLOBAL,
            Routine::DefineGlobal => helpers::DEFINE_GLOBAL,
        };
        let finds_member = matches!(routine, Routine::FindMethod | Routine::FindProperty | Routine::FindUndeclared);
        if finds_member || matches!(routine, Routine::Echo | Routine::FindGlobal | Routine::DefineGlobal) {
            args.insert(0, self.vm);
        }
        let result = self.b.call(helper, &args);
        if self.hir[inst].state.is_some() {
            let exit = self.exit_of(inst);
            self.b.guard_not_zero(result, exit);
        }
        result
    }

    fn has_any_flag(&mut self, inst: hir::Value, wanted: FrameFlags) -> Value {
        let flags = self.word_arg(inst, 0);
        let found = self.b.with(IntOp::And, flags, wanted.bits());
        self.b.is_not_zero(found)
    }

    pub fn release_extras(&mut self, inst: hir::Value) {
        let has_extras = self.has_any_flag(inst, FrameFlags::HAS_EXTRAS);
        self.b.rarely(has_extras, |b| {
            b.call(helpers::RELEASE_EXTRAS, &[self.frame]);
        });
    }

    pub fn leave(&mut self, inst: hir::Value, is_closure: bool, may_be_pending: bool) -> Value {
        let status_if_pending = |b: &mut LirBuilder| {
            let is_pending = b.pending_flag();
            b.with(IntOp::Mul, is_pending, Status::LEFT.0 as i64)
        };
        let has_attachments = self.has_any_flag(inst, FrameFlags::HAS_CLOSURE | FrameFlags::HAS_EXTRAS);
        let done = self.b.int(Status::DONE.0 as i64);
        let [status] = self.b.either(has_attachments, !is_closure, [done], |b| {
            b.call(helpers::RELEASE_ATTACHMENTS, &[self.frame]);
            [if may_be_pending { done } else { status_if_pending(b) }]
        });
        if may_be_pending { status_if_pending(&mut self.b) } else { status }
    }

    pub fn verify(&mut self, inst: hir::Value, claims: usize, of_results: bool) {
        let frame = self.frame_at(self.hir.site_of(inst).frame);
        let claims = self.b.address(claims);
        self.b
            .call(if of_results { helpers::CHECK_RESULTS } else { helpers::CHECK_OPERANDS }, &[self.vm, frame, claims]);
    }
}
