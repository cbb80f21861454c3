//! The way into the pipeline for tests and tools: a graph from LIR or from text, to dump or to compile.

use crate::graph::text::{self, Listing};
use crate::graph::{Graph, build};
use crate::{Options, pipeline};
use jitlab_lir::Function;
use jitlab_machine::{CompileError, Reach, Relocatable};

/// A graph that the passes have yet to see.
pub struct Input(Graph);

impl Input {
    pub fn from_lir(function: &Function, options: Options) -> Self {
        Self(build::from_lir(function, options))
    }

    /// Loads and verifies a graph, as printed after any pass. Its floating nodes are folded as they are read.
    pub fn parse(text: &str, options: Options) -> Result<Self, String> {
        text::parse(text, options).map(Self)
    }

    /// The name of each pass that runs, with the graph after it. The first is `build`, and the last `schedule`.
    pub fn dump_passes(self) -> Result<Vec<(&'static str, String)>, CompileError> {
        let mut dumps = Vec::new();
        let mut dump = |pass, graph: &Graph| dumps.push((pass, Listing::unscheduled(graph).to_string()));
        let (graph, _, schedule) = pipeline::optimize(self.0, &mut dump)?;
        dumps.push(("schedule", Listing::scheduled(&graph, &schedule).to_string()));
        Ok(dumps)
    }

    /// The optimized graph, in the order in which it would run.
    pub fn dump(self) -> Result<String, CompileError> {
        let (graph, _, schedule) = pipeline::optimize(self.0, &mut |_, _| {})?;
        Ok(Listing::scheduled(&graph, &schedule).to_string())
    }

    pub fn compile(self, exit_buffer: u64, reach: Reach) -> Result<Relocatable, CompileError> {
        pipeline::compile(self.0, exit_buffer, reach)
    }
}
