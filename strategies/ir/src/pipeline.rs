//! The phases, in order.

use crate::cfg::Cfg;
use crate::graph::{Graph, verifier};
use crate::passes::{dead_code, dead_stores, phis, redundancy, sccp, threading};
use crate::regalloc;
use crate::schedule::{Schedule, gcm, layout, local};
use crate::target::x64;
use jitlab_machine::{CompileError, Reach, Relocatable};

/// A round follows only if the one before has removed a phi or a join, which may have hidden more to remove.
const MAX_ROUNDS: usize = 3;

/// Is told the name of each pass, and shown the graph after it.
pub type Observer<'a> = &'a mut dyn FnMut(&'static str, &Graph);

pub fn compile(graph: Graph, exit_buffer: u64, reach: Reach) -> Result<Relocatable, CompileError> {
    let (graph, cfg, schedule) = optimize(graph, &mut |_, _| {})?;
    let options = &graph.options;
    let code = x64::select(&graph, &cfg, &schedule);
    let allocation = regalloc::allocate(&code.program, &cfg, &x64::TARGET, options);
    if options.verify {
        regalloc::check(&code.program, &x64::TARGET, &allocation).map_err(|problem| invalid("linear-scan", problem))?;
    }
    let layout = layout::arrange(&code.program, &cfg, &allocation, options);
    x64::emit(&code, &cfg, &allocation, &layout, reach, exit_buffer, options)
}

pub fn optimize(mut graph: Graph, observer: Observer) -> Result<(Graph, Cfg, Schedule), CompileError> {
    let mut after = |pass, graph: &Graph, cfg: &Cfg| {
        if graph.options.verify {
            verifier::graph(graph, cfg).map_err(|problem| invalid(pass, problem))?;
        }
        observer(pass, graph);
        Ok(())
    };
    let mut cfg = Cfg::tidy(&mut graph);
    after("build", &graph, &cfg)?;
    phis::remove_redundant(&mut graph, &cfg);
    after("phis", &graph, &cfg)?;
    for round in 1.. {
        if redundancy::eliminate(&mut graph, &cfg) {
            cfg = Cfg::tidy(&mut graph);
        }
        after("redundancy", &graph, &cfg)?;
        if round == MAX_ROUNDS {
            break;
        }
        let threaded = threading::run(&mut graph, &cfg);
        if threaded.is_some() {
            cfg = Cfg::tidy(&mut graph);
        }
        after("threading", &graph, &cfg)?;
        let found_constants = sccp::run(&mut graph, &cfg);
        after("sccp", &graph, &cfg)?;
        let removed_phis = phis::remove_redundant(&mut graph, &cfg);
        after("phis", &graph, &cfg)?;
        let removed_hot_joins = threaded.is_some_and(|runs| Cfg::is_worth_a_walk(runs, &graph));
        if !(found_constants || removed_phis || removed_hot_joins) {
            break;
        }
    }
    dead_stores::remove(&mut graph);
    after("dead-stores", &graph, &cfg)?;
    let uses = dead_code::remove(&mut graph, &cfg);
    after("dead-code", &graph, &cfg)?;
    let floating = graph.computed_floating_nodes(&uses);
    let blocks = gcm::place(&graph, &cfg, &floating, &uses);
    let schedule = local::order(&graph, &floating, blocks, uses);
    Ok((graph, cfg, schedule))
}

fn invalid(pass: &str, problem: String) -> CompileError {
    CompileError::Backend(format!("ir: invalid after `{pass}`: {problem}"))
}
