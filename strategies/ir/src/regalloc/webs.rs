//! Coalescing: joins each phi and those of its inputs that are never live together into one web.
//!
//! A web shares a spill slot and, where it can, a register, so passing a value to its phi usually costs nothing.

use super::intervals::{Intervals, Span, overlaps};
use crate::cfg::Cfg;
use crate::id::{BlockId, ValueId};
use crate::regalloc::program::Program;
use rustc_hash::FxHashMap;

pub struct Webs<'a> {
    intervals: &'a Intervals<'a>,
    /// A union-find forest. A web is named by its root.
    parents: Vec<ValueId>,
    /// For a web of more than one value, where any of them is live.
    joined: FxHashMap<ValueId, Vec<Span>>,
}

impl<'a> Webs<'a> {
    /// Each value starts as a web of its own.
    pub fn new(program: &Program, intervals: &'a Intervals<'a>) -> Self {
        let parents = (0..program.value_count()).map(ValueId::new).collect();
        Self { intervals, parents, joined: FxHashMap::default() }
    }

    pub fn coalesce(&mut self, program: &Program, cfg: &Cfg) {
        let mut jumps: Vec<BlockId> = cfg.blocks().filter(|&from| program.phi_inputs(from).next().is_some()).collect();
        jumps.sort_by(|&a, &b| cfg.frequency[b].total_cmp(&cfg.frequency[a]));
        for (phi, input) in jumps.into_iter().flat_map(|from| program.phi_inputs(from)) {
            if program.constants[input].is_none() {
                self.join(self.of(phi), self.of(input));
            }
        }
        for value in 0..program.value_count() {
            self.parents[value] = self.of(ValueId::new(value));
        }
    }

    pub fn of(&self, mut value: ValueId) -> ValueId {
        while self.parents[value] != value {
            value = self.parents[value];
        }
        value
    }

    pub fn spans(&self, web: ValueId) -> &[Span] {
        self.joined.get(&web).map_or(self.intervals.spans(web), Vec::as_slice)
    }

    fn join(&mut self, a: ValueId, b: ValueId) {
        let (small, large) = if self.spans(a).len() < self.spans(b).len() { (a, b) } else { (b, a) };
        if a == b || self.spans(small).iter().any(|&span| overlaps(self.spans(large), span)) {
            return;
        }
        let mut spans = self.joined.remove(&large).unwrap_or_else(|| self.intervals.spans(large).to_vec());
        for &span in self.spans(small) {
            spans.insert(spans.partition_point(|other| other.start < span.start), span);
        }
        self.joined.remove(&small);
        self.joined.insert(large, spans);
        self.parents[small] = large;
    }
}
