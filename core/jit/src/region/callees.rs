//! Which functions are worth taking into their caller's region. The rule is the same for functions and for traces.

use jitlab_bytecode::{FunctionFlags, Opcode};
use jitlab_hir::Refusal;
use jitlab_vm::Function;
use jitlab_vm::builtin::Effects;
use jitlab_vm::code::profile::Event;

use crate::build::{Attempt, require};

const MAX_DEPTH: usize = 5;
/// How many frames of one function a region goes through. Deeper recursion is called.
const MAX_RECURSION: usize = 2;
/// A call that has seen more functions than this inlines none.
pub const MAX_CALLEES: usize = 4;
/// A callee may be this many times `inline-size` in all, if no more than that size of it has run.
const MOST_COLD_CODE: usize = 8;
/// A callee of this part of `inline-size` is inlined whatever it calls.
const TINY_FRACTION: usize = 3;

/// `callers` is the region's function and those that are inlined on the way here, and `largest` is `inline-size`.
pub fn check_callee(callee: &Function, callers: &[&'static Function], largest: usize) -> Attempt {
    require(!callee.is_variadic(), Refusal::Variadic)?;
    require(!callee.flags.contains(FunctionFlags::GENERATOR), Refusal::Generator)?;
    require(can_be_inlined(callee), Refusal::NeedsOwnFrame)?;
    let ops = callee.linked().ops;
    require(ops.len() <= MOST_COLD_CODE * largest, Refusal::TooLarge)?;
    require(ops[0].profile.has(Event::RAN), Refusal::NeverRan)?;
    require(callers.len() <= MAX_DEPTH, Refusal::TooDeep)?;
    let frames_of_callee = callers.iter().filter(|&&caller| caller == callee).count();
    require(frames_of_callee < MAX_RECURSION, Refusal::Recursive)?;
    let size = ops.iter().filter(|op| op.profile.has(Event::RAN)).count();
    require(size <= largest, Refusal::TooLarge)?;
    let is_worthwhile =
        size <= largest / TINY_FRACTION || frames_of_callee > 0 || needs_no_frame(callee, largest, MAX_DEPTH);
    require(is_worthwhile, Refusal::MakesCalls)
}

/// Whether a function can run without a frame of its own.
fn can_be_inlined(callee: &Function) -> bool {
    let needs_frame = FunctionFlags::GENERATOR | FunctionFlags::DYNAMIC_VARIABLES | FunctionFlags::RETURNS_REF;
    !callee.is_builtin() && !callee.flags.intersects(needs_frame) && callee.takes_directly(callee.param_count)
}

/// Whether all that the function has called is small, and so on, or is a built-in that runs no PHP. Any other call
/// brings its frame into view, and then inlining it saves too little to pay for more than a few instructions.
fn needs_no_frame(function: &Function, largest: usize, depth: usize) -> bool {
    let linked = function.linked();
    let ran = (0..).zip(linked.ops).filter(|(_, op)| op.profile.has(Event::RAN));
    let is_light = |callee: &Function| match callee.builtin() {
        Some(builtin) => !builtin.effects().contains(Effects::RUNS_PHP) || builtin.intrinsic.is_some(),
        None => can_be_inlined(callee) && depth > 0 && needs_no_frame(callee, largest, depth - 1),
    };
    linked.ops.len() <= MOST_COLD_CODE * largest
        && ran.clone().count() <= largest
        && ran.filter(|(_, op)| op.opcode == Opcode::Call).all(|(pc, _)| {
            linked.likely_callees(pc).nth(MAX_CALLEES).is_none() && linked.likely_callees(pc).all(is_light)
        })
}
