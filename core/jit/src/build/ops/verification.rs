//! `--verify-types` in compiled code.
//!
//! Each check is a call that reads the frame, and it comes before the builder takes in the facts that it checks. So no
//! back end can fold it away. The code between the checks is specialized as ever, but trusts no claim about a result.

use jitlab_bytecode::THIS_SLOT;
use jitlab_hir::{Op, Static};

use crate::build::Builder;

impl Builder<'_> {
    pub fn verify_operands(&mut self) {
        self.verify(false);
    }

    pub fn verify_results(&mut self) {
        self.verify(true);
    }

    fn verify(&mut self, of_results: bool) {
        let Some(claims) = self.function().linked().claims_at(self.op()) else { return };
        let slots: Vec<u32> =
            if of_results { claims.result_slots().collect() } else { claims.operand_slots().collect() };
        if slots.is_empty() {
            return;
        }
        for slot in slots.into_iter().chain([THIS_SLOT]) {
            self.store(self.scope().base + slot);
        }
        self.emit(Op::Verify { claims: Static(claims), of_results }, &[]);
    }
}
