//! What the guards and branches that dominate a block have shown.

use crate::cfg::Cfg;
use crate::graph::{Graph, Op, Relation};
use crate::id::{BlockId, NodeId};
use crate::passes::fold::evaluate_with;
use jitlab_lir::CheckedOp;

/// How many records of one node a look-up tries. Older ones belong to branches that the walk has usually left.
const RECORDS_TRIED: usize = 4;

/// Facts about nodes, each of which holds in the blocks that the block of its discovery dominates.
pub struct Dominating<T> {
    newest: Vec<Option<u32>>,
    records: Vec<Record<T>>,
}

struct Record<T> {
    block: BlockId,
    fact: T,
    older: Option<u32>,
}

impl<T> Default for Dominating<T> {
    fn default() -> Self {
        Self { newest: Vec::new(), records: Vec::new() }
    }
}

impl<T: Copy> Dominating<T> {
    pub fn record(&mut self, node: NodeId, block: BlockId, fact: T) {
        if self.newest.len() <= node.index() {
            self.newest.resize(node.index() + 1, None);
        }
        let older = self.newest[node].replace(self.records.len() as u32);
        self.records.push(Record { block, fact, older });
    }

    pub fn get(&self, cfg: &Cfg, node: NodeId, block: BlockId) -> Option<T> {
        let record = |index: Option<u32>| Some(&self.records[index? as usize]);
        std::iter::successors(record(*self.newest.get(node.index())?), |newer| record(newer.older))
            .take(RECORDS_TRIED)
            .find(|record| cfg.dominators.dominates(record.block, block))
            .map(|record| record.fact)
    }
}

pub struct Facts<'a> {
    cfg: &'a Cfg,
    /// The block that the walk is in.
    pub block: BlockId,
    values: Dominating<i64>,
    /// The integers that are less than some other, and so are not the greatest.
    lesser: Dominating<()>,
    greater: Dominating<()>,
    /// Tighter values of `Node::bits`, such as an index has after its bounds check.
    bits: Dominating<u8>,
}

impl<'a> Facts<'a> {
    pub fn new(graph: &Graph, cfg: &'a Cfg) -> Self {
        let values =
            Dominating { newest: vec![None; graph.node_count()], records: Vec::with_capacity(graph.blocks.len()) };
        let (lesser, greater, bits) = Default::default();
        Self { cfg, block: BlockId::ENTRY, values, lesser, greater, bits }
    }

    /// From here on, `node` is `value`.
    pub fn learn(&mut self, graph: &Graph, node: NodeId, value: i64) {
        if !graph.options.facts {
            return;
        }
        self.values.record(node, self.block, value);
        match (graph[node].op, graph.inputs(node), value) {
            (Op::Compare(Relation::Equal), &[x, y], 1) if let Some(c) = graph.as_constant(y) => self.learn(graph, x, c),
            (Op::Compare(Relation::Less), &[x, y], 1) => {
                self.lesser.record(x, self.block, ());
                self.greater.record(y, self.block, ());
            }
            (Op::Compare(Relation::Below), &[x, y], 1) | (Op::Compare(Relation::Below), &[y, x], 0) => {
                self.learn_bits(graph, x, self.bits(graph, y));
            }
            _ => {}
        }
    }

    pub fn learn_bits(&mut self, graph: &Graph, node: NodeId, bits: u8) {
        if bits < self.bits(graph, node) {
            self.bits.record(node, self.block, bits);
        }
    }

    /// Here `node` lies in `0..1 << bits`.
    pub fn bits(&self, graph: &Graph, node: NodeId) -> u8 {
        self.bits.get(self.cfg, node, self.block).unwrap_or(graph[node].bits)
    }

    /// The value of `node` here, looking through at most `depth` floating nodes.
    pub fn value(&self, graph: &Graph, node: NodeId, depth: u32) -> Option<i64> {
        let op = graph[node].op;
        let known = graph.as_constant(node).or_else(|| self.values.get(self.cfg, node, self.block));
        if known.is_some() || depth == 0 || !op.floats() {
            return known;
        }
        evaluate_with(op, graph.inputs(node), |input| self.value(graph, input, depth - 1))
    }

    /// Whether `x op step` is a step by one away from a bound that `x` was tested against, as a loop counter takes.
    pub fn is_safe_step(&self, op: CheckedOp, x: NodeId, step: Option<i64>) -> bool {
        let bounded = match (op, step) {
            (CheckedOp::Add, Some(1)) | (CheckedOp::Sub, Some(-1)) => &self.lesser,
            (CheckedOp::Add, Some(-1)) | (CheckedOp::Sub, Some(1)) => &self.greater,
            _ => return false,
        };
        bounded.get(self.cfg, x, self.block).is_some()
    }
}
