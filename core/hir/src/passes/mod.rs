//! The passes over HIR. Each is right whatever has or has not run before it.

mod counts;
mod dead_code;
mod escape;
mod hoist;
mod pending;
mod redundancy;
mod types;

use crate::Function;

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    /// Tells whether it has changed anything.
    pub run: &'static (dyn Fn(&mut Function) -> bool + Sync),
}

/// `escape` gains from the branches that `redundancy` decides, and leaves much for `types`. What those two remove may
/// have stood between equal loads.
pub(crate) const DEFAULT: &str = "redundancy,escape,types,redundancy,counts,pending,dead-code";

pub(crate) static PASSES: &[Pass] = &[
    Pass { name: "types", summary: "Narrow the types of parameters, and fold what that decides", run: &types::run },
    Pass { name: "redundancy", summary: "Remove repeated guards, loads and computations", run: &redundancy::run },
    Pass { name: "hoist", summary: "Move invariant guards and loads out of loops", run: &hoist::run },
    Pass { name: "escape", summary: "Keep short-lived objects and lists in registers", run: &escape::run },
    Pass {
        name: "counts",
        summary: "Remove a count that is given up again with no release between",
        run: &counts::run,
    },
    Pass { name: "pending", summary: "Look for pending work only where there can be some", run: &pending::run },
    Pass { name: "dead-code", summary: "Remove what nothing uses", run: &dead_code::run },
];
