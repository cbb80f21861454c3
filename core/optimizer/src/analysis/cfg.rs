//! The control-flow graph: basic blocks, and the edges between them, exceptions included.
//!
//! Every block in a `try` has an edge to each handler around it, whatever its instructions are. A destructor or the
//! collector can throw almost anywhere, and a generator that is destroyed goes past `catch` to an outer `finally`.

use std::ops::Range;

use jitlab_bytecode::{Flow, Function, HandlerKind, Pc};
use jitlab_graph::{Graph, Id, Lists, id, reverse_postorder};

use crate::table::Table;

id!(Block, "b");
id!(EdgeId, "e");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    Next,
    Jump,
    /// Leaves from any point in the block, and puts the exception in `temp`.
    Exception {
        kind: HandlerKind,
        temp: u32,
    },
}

impl EdgeKind {
    pub fn is_exception(self) -> bool {
        matches!(self, Self::Exception { .. })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: Block,
    pub to: Block,
    pub kind: EdgeKind,
}

pub struct Cfg {
    ranges: Table<Block, Range<Pc>>,
    block_at: Vec<Block>,
    pub edges: Table<EdgeId, Edge>,
    outgoing: Lists<Block, EdgeId>,
    /// The reachable blocks in reverse postorder, so each comes after all that dominate it.
    pub order: Vec<Block>,
}

impl Cfg {
    /// An empty block before the code, since the first instruction may head a loop.
    pub fn entry() -> Block {
        Block::new(0)
    }

    pub fn of(function: &Function) -> Self {
        let (ranges, block_at) = split(function);
        let edges = connect(function, &ranges, &block_at);
        let outgoing = Lists::group(ranges.len(), edges.iter().map(|(id, edge)| (edge.from, id)));
        let mut cfg = Self { ranges, block_at, edges, outgoing, order: Vec::new() };
        cfg.order = reverse_postorder(&cfg);
        cfg
    }

    pub fn block_count(&self) -> usize {
        self.ranges.len()
    }

    pub fn pcs(&self, block: Block) -> Range<Pc> {
        self.ranges[block].clone()
    }

    pub fn block_at(&self, pc: Pc) -> Block {
        self.block_at[pc as usize]
    }

    pub fn starts_block(&self, pc: Pc) -> bool {
        self.ranges[self.block_at(pc)].start == pc
    }

    pub fn outgoing(&self, block: Block) -> impl DoubleEndedIterator<Item = (EdgeId, Edge)> + Clone {
        self.outgoing[block].iter().map(|&id| (id, self.edges[id]))
    }

    /// The reachable instructions, each after all that dominate it.
    pub fn reachable_pcs(&self) -> impl Iterator<Item = Pc> {
        self.order.iter().flat_map(|&block| self.pcs(block))
    }
}

impl Graph for Cfg {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.block_count()
    }

    fn entry(&self) -> Block {
        Cfg::entry()
    }

    /// Handlers, then the jump's target, then the next block.
    fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.outgoing(block).rev().map(|(_, edge)| edge.to)
    }
}

fn split(function: &Function) -> (Table<Block, Range<Pc>>, Vec<Block>) {
    let mut is_leader = vec![false; function.code.len() + 1];
    is_leader[0] = true;
    for (pc, instr) in function.code.iter().enumerate() {
        is_leader[pc + 1] |= instr.op.info().flow != Flow::Next;
        if instr.op.jumps() {
            is_leader[instr.target as usize] = true;
        }
    }
    for pc in function.handlers.iter().flat_map(|handler| [handler.start, handler.end, handler.target]) {
        is_leader[pc as usize] = true;
    }

    let mut ranges = Table::with_capacity(1 + is_leader.iter().filter(|&&leader| leader).count());
    let mut block = ranges.push(0..0);
    let block_at = (0..function.code.len() as Pc).map(|pc| {
        if is_leader[pc as usize] {
            block = ranges.push(pc..pc);
        }
        ranges[block].end = pc + 1;
        block
    });
    let block_at = block_at.collect();
    (ranges, block_at)
}

fn connect(function: &Function, ranges: &Table<Block, Range<Pc>>, block_at: &[Block]) -> Table<EdgeId, Edge> {
    let mut edges = Table::with_capacity(2 * ranges.len());
    for (from, range) in ranges.iter() {
        let last = range.clone().last().map(|pc| &function.code[pc as usize]);
        if last.is_none_or(|last| last.op.falls_through())
            && let Some(&to) = block_at.get(range.end as usize)
        {
            edges.push(Edge { from, to, kind: EdgeKind::Next });
        }
        if let Some(last) = last.filter(|last| last.op.jumps()) {
            edges.push(Edge { from, to: block_at[last.target as usize], kind: EdgeKind::Jump });
        }
    }
    for handler in &function.handlers {
        let kind = EdgeKind::Exception { kind: handler.kind, temp: handler.temp };
        let mut pc = handler.start;
        while pc < handler.end {
            let from = block_at[pc as usize];
            edges.push(Edge { from, to: block_at[handler.target as usize], kind });
            pc = ranges[from].end;
        }
    }
    edges
}
