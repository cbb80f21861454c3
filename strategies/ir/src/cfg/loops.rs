//! Loops as ranges of blocks, and the order of blocks that makes them so.

use super::Cfg;
use crate::id::BlockId;

impl Cfg {
    pub fn last_block_of_loop(&self, header: BlockId) -> BlockId {
        BlockId(header.0 + self.loops.size(header) - 1)
    }

    pub fn blocks_of_loop(&self, header: BlockId) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (header.0..=self.last_block_of_loop(header).0).map(BlockId)
    }

    pub fn loop_contains(&self, header: BlockId, block: BlockId) -> bool {
        (header..=self.last_block_of_loop(header)).contains(&block)
    }

    /// The blocks in their order, except that no loop is interrupted. Nothing if none is.
    pub(super) fn order_with_contiguous_loops(&self) -> Option<Vec<BlockId>> {
        if self.blocks().all(|block| self.loops.around(block).all(|header| self.loop_contains(header, block))) {
            return None;
        }
        let count = self.predecessors.key_count();
        let mut order = vec![BlockId::ENTRY; count];
        let mut next_in_loop = vec![0; count];
        let mut next_outside = 0;
        for block in self.blocks() {
            let container = self.loops.around(block).find(|&header| header != block);
            let next = container.map_or(&mut next_outside, |header| &mut next_in_loop[header]);
            let position = *next;
            *next += self.loops.size(block);
            next_in_loop[block] = position + 1;
            order[position as usize] = block;
        }
        Some(order)
    }
}
