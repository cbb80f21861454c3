//! The order, predecessors, dominators and loops of a function's reachable blocks.

use jitlab_graph::{Dominators, Rank, Ranking, for_each_loop, reverse_postorder};

use crate::{Block, Function, Memory};

pub(crate) struct Cfg {
    /// Reverse postorder.
    pub order: Vec<Block>,
    ranking: Ranking,
    dominators: Dominators<Rank>,
}

pub(crate) struct Loop {
    pub header: Block,
    /// In order, from the header on.
    pub body: Vec<Block>,
    /// Whether it can be entered other than through its header.
    pub is_irreducible: bool,
}

impl Cfg {
    pub fn of(function: &Function) -> Self {
        let order = reverse_postorder(function);
        let ranking = Ranking::new(function, &order);
        let dominators = Dominators::new(&ranking.predecessors);
        Self { order, ranking, dominators }
    }

    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> + Clone {
        self.ranking.predecessors[self.ranking.rank(block)].iter().map(|rank| self.order[rank.index()])
    }

    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.dominators.dominates(self.ranking.rank(above), self.ranking.rank(below))
    }

    pub fn goes_back(&self, from: Block, to: Block) -> bool {
        self.ranking.rank(to) <= self.ranking.rank(from)
    }

    pub fn is_loop_header(&self, block: Block) -> bool {
        self.predecessors(block).any(|from| self.goes_back(from, block))
    }

    /// An outer loop comes before those in it.
    pub fn loops(&self) -> Vec<Loop> {
        let mut loops = Vec::new();
        for_each_loop(&self.ranking.predecessors, |found| {
            let mut ranks = found.body.to_vec();
            ranks.sort_unstable();
            let body = ranks.iter().map(|rank| self.order[rank.index()]).collect();
            loops.push(Loop { header: self.order[found.header.index()], body, is_irreducible: found.is_irreducible });
        });
        loops
    }
}

impl Loop {
    /// What may be written between one visit to the header and the next.
    pub fn writes(&self, function: &Function) -> Memory {
        if self.is_irreducible {
            return Memory::all();
        }
        let insts = self.body.iter().flat_map(|&block| &function[block].insts);
        insts.map(|&value| function.effects(value).writes).collect()
    }
}
