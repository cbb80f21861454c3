//! The table of passes. To add one, write a module with a `run` function and give it a row.

mod cfg;
mod checks;
mod dce;
pub mod facts;
mod sccp;

use crate::unit::Unit;

#[derive(Debug)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(&mut Unit),
}

pub static PASSES: &[Pass] = &[
    Pass { name: "cfg", summary: "thread jumps, settle constant branches, remove unreachable code", run: cfg::run },
    Pass { name: "checks", summary: "remove type and by-reference checks whose outcome is proved", run: checks::run },
    Pass { name: "sccp", summary: "propagate and fold constants", run: sccp::run },
    Pass { name: "dce", summary: "remove instructions and stores that nothing can observe", run: dce::run },
    Pass { name: "facts", summary: "publish inferred types to the JIT", run: facts::run },
];

/// `cfg` is cheap, and tidying early lets the passes after it share one analysis when they change nothing.
pub const DEFAULT: &str = "cfg,checks,sccp,cfg,dce,cfg,facts";
