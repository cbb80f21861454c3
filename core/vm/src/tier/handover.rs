//! What a frame holds when it passes between the interpreter and compiled code, or from one tier to the other.
//!
//! The interpreter, the templates and lowered code each keep a frame in their own way while they run it. At a hand-over
//! all three agree on this:
//!
//! 1. The header is complete, and `pc` is an instruction of the frame's function.
//! 2. Every variable holds a PHP value, a reference or nothing, and owns its count.
//! 3. A *live* variable, which something may still read, holds just what it would under the interpreter. So does a
//!    dead one that holds a count, since its release can be seen.
//! 4. Any other variable holds what it would under the interpreter, or is undefined. No code may rely on which.
//! 5. Each temporary that is alive before `pc` holds a value of its kind, and owns its count.
//!
//! The optimizer's facts allow for the fourth rule, so they hold of any frame that keeps these. Debug builds check the
//! rules at each hand-over, and the facts before each instruction that is interpreted beside a JIT.

use jitlab_bytecode::{HEADER_SLOTS, Operand, OwnedKind, THIS_SLOT, TypeSet};
use jitlab_runtime::{Tag, Value};

use crate::call::frame::Frame;
use crate::generic::Site;

/// Checks a frame that is about to go on at the instruction.
pub(crate) fn check_frame(site: Site) {
    let linked = site.function().linked();
    let code = linked.bytecode;
    let pc = linked.pc_of(site.op);
    assert!((pc as usize) < code.code.len(), "the frame's pc is outside its function");
    require(site, THIS_SLOT, TypeSet::UNDEF | TypeSet::OPAQUE | TypeSet::OBJECT);
    (HEADER_SLOTS..code.first_temp_slot()).for_each(|slot| require(site, slot, TypeSet::VARIABLE));
    for owned in linked.ownership().before(pc) {
        let slot = code.first_temp_slot() + owned.temp;
        match owned.kind {
            OwnedKind::Value => require(site, slot, TypeSet::MIXED | TypeSet::REF),
            OwnedKind::Place => require(site, slot, TypeSet::PLACE),
            OwnedKind::Silence => require(site, slot, TypeSet::INT),
            OwnedKind::Window => require(site, slot + THIS_SLOT, TypeSet::UNDEF | TypeSet::OPAQUE | TypeSet::OBJECT),
            OwnedKind::Iterator => {
                require(site, slot, TypeSet::ARRAY | TypeSet::OBJECT | TypeSet::RESOURCE);
                require(site, slot + 1, TypeSet::INT);
            }
        }
    }
    check_facts(site);
}

/// Checks what compiled code would take on trust about the variables of the instruction, which is about to run.
pub(crate) fn check_facts(site: Site) {
    let linked = site.function().linked();
    let facts = linked.bytecode.facts_at(linked.pc_of(site.op));
    let instr = site.instr();
    let claims = instr.inputs().into_iter().zip(facts.inputs).chain([(instr.dst, facts.overwritten)]);
    for (operand, types) in claims {
        // `--verify-types` has its own report for a false claim.
        if let (Operand::Var(index), None) = (operand, linked.claims_at(site.op)) {
            require(site, HEADER_SLOTS + index, types);
        }
    }
}

fn require(site: Site, slot: u32, types: TypeSet) {
    // SAFETY: the slot is inside the frame. It is read as two words, since it may wrongly hold no value.
    let [payload, tag] = unsafe { Frame::slot(site.frame, slot).cast::<[u64; 2]>().read() };
    let tag = Tag::ALL.get(tag as usize).filter(|tag| types.bits() & tag.bit() != 0);
    // SAFETY: a counted block starts with its count, and stays readable even if it has wrongly been freed.
    let is_sound = tag.is_some_and(|tag| !tag.is_counted() || unsafe { (payload as *const u32).read() } > 0);
    assert!(
        is_sound,
        "before instruction {} of {}, slot {slot} should hold {types} with a count of its own",
        site.function().linked().pc_of(site.op),
        site.function().full_name(),
    );
}

const _: () = assert!(size_of::<Value>() == size_of::<[u64; 2]>());
