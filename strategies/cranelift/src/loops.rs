//! Estimates how deep in loops each block is. It only guides layout, so it need not be exact for irreducible loops.

use jitlab_graph::{Ranking, for_each_loop};
use jitlab_lir::{Block, Function};

/// `order` is the reverse postorder.
pub fn depths(lir: &Function, order: &[Block]) -> Vec<u32> {
    let mut depths = vec![0; lir.blocks.len()];
    for_each_loop(&Ranking::new(lir, order).predecessors, |found| {
        for rank in found.body {
            let block = order[rank.index()];
            depths[block.index()] += 1;
        }
    });
    depths
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_block_is_as_deep_as_the_loops_that_it_can_go_round() {
        let text = "function \"nested\"
            b0(v0: i64):
                v1 = eq v0, v0
                jump b1
            b1:
                branch v1, b2, b4
            b2:
                branch v1, b2, b3
            b3:
                jump b1
            b4:
                return v0";
        let lir = jitlab_lir::parse(text).unwrap();
        assert_eq!(super::depths(&lir, &lir.reverse_postorder()), [0, 1, 2, 1, 0]);
    }
}
