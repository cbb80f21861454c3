//! `--verify-types` in compiled code.
//!
//! Each check is a call that reads the frame, and it comes before lowering takes in the facts that it checks. So no
//! back end can fold it away. The code between the checks is specialised as ever, but trusts no claim about a result.

use jitlab_bytecode::THIS_SLOT;
use jitlab_vm::instrument::verification::Claims;

use crate::helpers::{self, Helper};
use crate::lower::Lowerer;

impl Lowerer<'_> {
    pub fn verify_operands(&mut self) {
        self.verify(|claims| claims.operand_slots().collect(), helpers::CHECK_OPERANDS);
    }

    pub fn verify_results(&mut self) {
        self.verify(|claims| claims.result_slots().collect(), helpers::CHECK_RESULTS);
    }

    fn verify(&mut self, slots: fn(&Claims) -> Vec<u32>, check: Helper) {
        let claims = self.function().linked().claims_at(self.op());
        let Some(claims) = claims.filter(|claims| !slots(claims).is_empty()) else { return };
        let base = self.scope().base;
        slots(claims).into_iter().chain([THIS_SLOT]).for_each(|slot| self.store(base + slot));
        let arguments = [self.vm_pointer, self.frame_at(base), self.b.address(std::ptr::from_ref(claims) as usize)];
        self.b.call(check, &arguments);
    }
}
