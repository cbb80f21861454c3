//! Leaves a trace for the side region that starts where it ends, in machine code and with no snapshot.
//!
//! The code writes the frames back itself, and calls the side region. A side region that goes on to another does not
//! call it, but returns its address for its own caller to call. So the native stack does not grow round a loop of them.

use jitlab_bytecode::{Opcode, TypeSet};
use jitlab_hir::{Check, Op, Resume, Terminator, Value};
use jitlab_lir::{IntCondition, IntOp};
use jitlab_vm::tier::{Start, Status};

use crate::build::Builder;
use crate::region::Origin;

impl Builder<'_> {
    /// Ends the current path at an instruction that the region does not include.
    pub fn leave_region(&mut self) {
        let has_side_region = self.exits.borrow().links.code_at(self.function(), self.scope().pc).is_some();
        if has_side_region && self.scope().flow.region.origin == Origin::Trace {
            self.link();
        } else {
            self.leave(Resume::Unreached);
        }
    }

    /// Each inlined call is finished in turn, and its caller goes on in a side region of its own.
    fn link(&mut self) {
        self.drop_dead_variables();
        let code = self.load_side_region();
        for slot in 0..self.state.len() {
            self.own(slot);
            self.store(slot);
        }
        if !self.is_inlined() {
            let status = if matches!(self.scope().flow.region.start, Start::Side { .. }) {
                let mark = self.hir.word(Status::LINK as usize);
                self.emit(Op::Int(IntOp::Or), &[code, mark])
            } else {
                self.emit(Op::RunLinked { frame: 0 }, &[code])
            };
            return self.end(Terminator::Return(status));
        }

        self.materialize_frames();
        let callee = self.scopes.pop().expect("the scope is inlined");
        let frame = callee.base;
        self.state.truncate(frame);
        self.after_php();
        let status = self.emit(Op::RunLinked { frame }, &[code]);
        self.emit_exiting(Op::FinishCall { frame }, &[status], Resume::Unwind);
        let mut results = TypeSet::MIXED;
        results.set(TypeSet::REF, self.instr().op == Opcode::CallForRef);
        self.forget(frame, results);
        self.scope_mut().pc += 1;
        self.link();
        self.scope_mut().pc -= 1;
        self.scopes.push(callee);
    }

    /// Until it has code, and once that has been thrown away, the interpreter goes on instead.
    fn load_side_region(&mut self) -> Value {
        let cell = self.exits.borrow_mut().links.cell(self.function(), self.scope().pc).as_ptr();
        let code = self.emit(Op::LinkedCode(cell as usize), &[]);
        let mut conditions = vec![(self.compare_with(IntCondition::NotEqual, code, 0), Check::Callee)];
        if self.is_inlined() {
            conditions.push((self.emit(Op::HasStackRoom { frame: self.scope().base }, &[]), Check::StackRoom));
        }
        for (condition, check) in conditions {
            self.emit_exiting(Op::Guard { expected: true, check }, &[condition], Resume::Unreached);
        }
        code
    }
}
