//! Makes a failing function as short as taking out instructions can.

use jitlab_lir::{Function, Op, verify};

/// Takes out each instruction in turn, last first, and keeps the rest if that is valid and `still_fails`.
///
/// Guards stay, since what follows one may trap without it.
pub(super) fn shrink(mut function: Function, mut still_fails: impl FnMut(&Function) -> bool) -> Function {
    for block in function.reverse_postorder().into_iter().rev() {
        for index in (0..function.block(block).insts.len()).rev() {
            let mut smaller = function.clone();
            let removed = smaller.block_mut(block).insts.remove(index);
            if !matches!(removed.op, Op::Guard { .. }) && verify(&smaller).is_ok() && still_fails(&smaller) {
                function = smaller;
            }
        }
    }
    function
}
