//! The table of passes. To add one, write a module with a `run` function and give it a row.

mod calls;
mod cfg;
mod checks;
mod compact;
mod copies;
mod dce;
mod facts;
mod fold;
mod peephole;
mod sccp;
mod specialize;

use crate::Unit;

type Run = &'static (dyn Fn(&mut Unit) + Sync);

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: Run,
}

impl Pass {
    pub const fn new(name: &'static str, run: Run, summary: &'static str) -> Self {
        Self { name, summary, run }
    }
}

impl std::fmt::Debug for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

pub const FACTS: Pass =
    Pass::new("facts", &facts::run, "publish inferred types and ranges to the interpreter and the JIT");

pub static PASSES: &[Pass] = &[
    Pass::new("calls", &calls::run, "settle how arguments are passed where the callee is certain"),
    Pass::new("fold", &fold::run, "evaluate operators and pure built-ins on literals"),
    Pass::new("cfg", &cfg::run, "thread jumps, merge blocks and echoes, remove unreachable code"),
    Pass::new("sccp", &sccp::run, "propagate and fold constants"),
    Pass::new("checks", &checks::run, "remove type checks whose outcome is proved"),
    Pass::new("specialize", &specialize::run, "choose cheaper opcodes for proved types and ranges"),
    Pass::new("copies", &copies::run, "read originals in place of their copies"),
    Pass::new("peephole", &peephole::run, "simplify identities, branches and echoes with what is inferred"),
    Pass::new("dce", &dce::run, "remove instructions and stores that nothing can observe"),
    Pass::new("compact", &compact::run, "drop unused and repeated literals, and unused temporaries"),
    FACTS,
];

/// The passes that change most functions need no inference and come first. The rest change few, so they mostly share
/// one analysis.
pub const DEFAULT: &str = "calls,fold,cfg,sccp,checks,specialize,copies,peephole,dce,fold,cfg,compact,facts";
