//! Our own optimizing back end: a sea of nodes, global code motion and linear scan. Start reading at [`Ir::compile`].
//!
//! This crate is internal to jitlab.

mod build;
mod cfg;
mod dead_code;
mod dead_stores;
mod fold;
mod gcm;
mod graph;
mod id;
mod layout;
mod linear_scan;
mod parallel_move;
mod phis;
mod print;
mod program;
mod redundancy;
mod sccp;
mod schedule;
mod threading;
mod x64;

use cfg::Cfg;
use graph::Graph;
use jitlab_lir::Function;
use jitlab_machine::{Code, CodeMemory, CompileError, LirCodeGen};
use schedule::Schedule;

/// A round follows only if the one before has removed a phi or a join, which may have hidden more to remove.
const MAX_ROUNDS: usize = 3;

#[derive(Debug, Default)]
pub struct Ir;

impl LirCodeGen for Ir {
    fn compile(&mut self, function: &Function, memory: &mut CodeMemory) -> Result<Code, CompileError> {
        let (graph, cfg, schedule) = optimize(function);
        let code = x64::select(&graph, &cfg, &schedule);
        let allocation = linear_scan::allocate(&code.program, &cfg, &x64::TARGET);
        let layout = layout::arrange(&code.program, &cfg, &allocation);
        let bytes = x64::emit(&code, &cfg, &allocation, &layout, memory.next_address(), function.exit_buffer);
        memory.install(&bytes.map_err(|error| CompileError::Backend(error.to_string()))?)
    }
}

/// The optimized graph of `function` as text, in the order in which it would run.
pub fn dump(function: &Function) -> String {
    let (graph, _, schedule) = optimize(function);
    print::Listing::new(&graph, &schedule).to_string()
}

fn optimize(function: &Function) -> (Graph, Cfg, Schedule) {
    let mut graph = build::from_lir(function);
    let mut cfg = Cfg::tidy(&mut graph);
    phis::remove_redundant(&mut graph, &cfg);
    for round in 1.. {
        if redundancy::eliminate(&mut graph, &cfg) {
            cfg = Cfg::tidy(&mut graph);
        }
        if round == MAX_ROUNDS {
            break;
        }
        let threaded = threading::run(&mut graph, &cfg);
        if threaded {
            cfg = Cfg::tidy(&mut graph);
        }
        if !(threaded | sccp::run(&mut graph, &cfg) | phis::remove_redundant(&mut graph, &cfg)) {
            break;
        }
    }
    dead_stores::remove(&mut graph);
    let uses = dead_code::remove(&mut graph, &cfg);
    let blocks = gcm::place(&graph, &cfg, &uses);
    let schedule = schedule::order(&graph, blocks, uses);
    (graph, cfg, schedule)
}
