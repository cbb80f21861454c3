//! What building SSA needs of dominance: each reachable block's children in the tree, and its dominance frontier.

use jitlab_graph::{Dominators, Lists, Ranking};

use super::cfg::{Block, Cfg};

pub struct Dominance {
    pub children: Lists<Block, Block>,
    /// For each block, the joins where its dominance ends.
    pub frontier: Lists<Block, Block>,
    ranking: Ranking,
}

impl Dominance {
    pub fn of(cfg: &Cfg) -> Self {
        let ranking = Ranking::new(cfg, &cfg.order);
        let dominators = Dominators::new(&ranking.predecessors);

        let mut children = Vec::with_capacity(cfg.order.len());
        let mut frontier = Vec::new();
        let mut latest_join = vec![None; cfg.order.len()];
        for (rank, &block) in ranking.predecessors.keys().zip(&cfg.order).skip(1) {
            let parent = dominators.parent(rank);
            children.push((cfg.order[parent.index()], block));
            for &(mut runner) in &ranking.predecessors[rank] {
                while runner != parent && latest_join[runner.index()] != Some(block) {
                    latest_join[runner.index()] = Some(block);
                    frontier.push((cfg.order[runner.index()], block));
                    runner = dominators.parent(runner);
                }
            }
        }
        Self {
            children: Lists::group(cfg.block_count(), children.iter().copied()),
            frontier: Lists::group(cfg.block_count(), frontier.iter().copied()),
            ranking,
        }
    }

    /// How many edges lead to `block`, which is reachable, from reachable blocks.
    pub fn predecessor_count(&self, block: Block) -> usize {
        self.ranking.predecessors[self.ranking.rank(block)].len()
    }
}
