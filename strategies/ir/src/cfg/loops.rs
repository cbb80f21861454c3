//! The forest of natural loops, each named by its header. A cycle with several entries is not a loop here.

use super::{Dominators, Predecessors};
use crate::id::BlockId;

pub struct Loops {
    /// The innermost loop that holds each block. A header is in its own loop.
    innermost: Vec<Option<BlockId>>,
    /// For a header, the loop around its own.
    outer: Vec<Option<BlockId>>,
    /// For a header, how many blocks its loop has. For any other block, one.
    size: Vec<u32>,
}

impl Loops {
    pub fn new(predecessors: &Predecessors, dominators: &Dominators) -> Self {
        let count = predecessors.count();
        let mut loops = Self { innermost: vec![None; count], outer: vec![None; count], size: vec![1; count] };
        let mut pending = Vec::new();
        // Inner loops come first, and an outer loop steps over each as if it were one block.
        for header in (0..count).rev().map(BlockId::new) {
            if predecessors[header].last().is_none_or(|&from| from < header) {
                continue;
            }
            pending.extend(predecessors[header].iter().filter(|&&from| dominators.dominates(header, from)));
            if !pending.is_empty() {
                loops.innermost[header] = Some(header);
            }
            while let Some(block) = pending.pop() {
                let member = match loops.around(block).last() {
                    Some(outermost) if outermost == header => continue,
                    Some(inner) => {
                        loops.outer[inner] = Some(header);
                        inner
                    }
                    None => {
                        loops.innermost[block] = Some(header);
                        block
                    }
                };
                let added = loops.size[member];
                loops.size[header] += added;
                pending.extend(&predecessors[member]);
            }
        }
        loops
    }

    /// The blocks in their order, except that no loop is interrupted. Nothing if none is.
    pub(super) fn contiguous_order(&self) -> Option<Vec<BlockId>> {
        let blocks = (0..self.size.len()).map(BlockId::new);
        if blocks.clone().all(|block| self.around(block).all(|header| self.contains(header, block))) {
            return None;
        }
        let mut order = vec![BlockId::ENTRY; self.size.len()];
        let mut next_in_loop = vec![0; self.size.len()];
        let mut next_outside = 0;
        for block in blocks {
            let container = self.around(block).find(|&header| header != block);
            let next = container.map_or(&mut next_outside, |header| &mut next_in_loop[header]);
            let position = *next;
            *next += self.size[block];
            next_in_loop[block] = position + 1;
            order[position as usize] = block;
        }
        Some(order)
    }

    pub fn innermost(&self, block: BlockId) -> Option<BlockId> {
        self.innermost[block]
    }

    /// The loops that hold `block`, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.innermost[block], |&header| self.outer[header])
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.innermost[block] == Some(block)
    }

    pub fn last_block(&self, header: BlockId) -> BlockId {
        BlockId(header.0 + self.size[header] - 1)
    }

    pub fn blocks(&self, header: BlockId) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (header.0..=self.last_block(header).0).map(BlockId)
    }

    pub fn contains(&self, header: BlockId, block: BlockId) -> bool {
        (header..=self.last_block(header)).contains(&block)
    }
}
