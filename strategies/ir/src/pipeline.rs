//! The phases, in order.

use crate::cfg::Cfg;
use crate::graph::Graph;
use crate::schedule::{self, Schedule};
use crate::{Options, build, dead_code, dead_stores, gcm, layout, linear_scan, phis, redundancy, sccp, threading, x64};
use jitlab_lir::Function;
use jitlab_machine::{Code, CodeMemory, CompileError};

/// A round follows only if the one before has removed a phi or a join, which may have hidden more to remove.
const MAX_ROUNDS: usize = 3;

pub fn compile(function: &Function, options: Options, memory: &mut CodeMemory) -> Result<Code, CompileError> {
    let (graph, cfg, schedule) = optimize(function, options);
    let code = x64::select(&graph, &cfg, &schedule);
    let allocation = linear_scan::allocate(&code.program, &cfg, &x64::TARGET, &options);
    let layout = layout::arrange(&code.program, &cfg, &allocation, &options);
    let bytes = x64::emit(&code, &cfg, &allocation, &layout, memory.next_address(), function.exit_buffer);
    memory.install(&bytes.map_err(|error| CompileError::Backend(error.to_string()))?)
}

pub fn optimize(function: &Function, options: Options) -> (Graph, Cfg, Schedule) {
    let mut graph = build::from_lir(function, options);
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
