//! Loops, found by walking back from each edge that leads backwards. A loop is named by its header.

use crate::{Dominators, Id, Predecessors};

pub struct Loop<'a, N> {
    pub header: N,
    /// The header, and in no order the later nodes that lead back to it without passing an earlier one.
    pub body: &'a [N],
    /// Whether the body can be entered other than through the header.
    pub is_irreducible: bool,
}

/// Visits the loop of each node that an edge leads back to, in order, and so an outer loop before those in it.
pub fn for_each_loop<N: Id>(predecessors: &Predecessors<N>, visit: impl FnMut(Loop<N>)) {
    find_loops(predecessors, |_, _| true, visit);
}

/// `closes_loop` is given the target and the source of each backward edge, and says whether the edge counts.
fn find_loops<N: Id>(
    predecessors: &Predecessors<N>,
    closes_loop: impl Fn(N, N) -> bool,
    mut visit: impl FnMut(Loop<N>),
) {
    // For each node, the header of the last loop that it was found in.
    let mut found_in = vec![None; predecessors.key_count()];
    let mut pending = Vec::new();
    let mut body = Vec::new();
    for header in predecessors.keys() {
        for &from in predecessors[header].iter().rev().take_while(|&&from| from >= header) {
            if closes_loop(header, from) {
                pending.push(from);
            }
        }
        if pending.is_empty() {
            continue;
        }
        found_in[header.index()] = Some(header);
        body.clear();
        body.push(header);
        let mut is_irreducible = false;
        while let Some(node) = pending.pop() {
            if node < header {
                is_irreducible = true;
            } else if found_in[node.index()] != Some(header) {
                found_in[node.index()] = Some(header);
                body.push(node);
                pending.extend(&predecessors[node]);
            }
        }
        visit(Loop { header, body: &body, is_irreducible });
    }
}

/// How the natural loops nest. A cycle with several entries is not a loop here.
pub struct LoopForest<N> {
    /// The innermost loop that holds each node. A header is in its own loop.
    innermost: Vec<Option<N>>,
    /// For a header, the loop around its own.
    outer: Vec<Option<N>>,
    sizes: Vec<u32>,
}

impl<N: Id> LoopForest<N> {
    pub fn new(predecessors: &Predecessors<N>, dominators: &Dominators<N>) -> Self {
        let count = predecessors.key_count();
        let mut innermost = vec![None; count];
        let mut outer = vec![None; count];
        let mut sizes = vec![1; count];
        let is_natural = |header, from| dominators.dominates(header, from);
        find_loops(predecessors, is_natural, |Loop { header, body, .. }| {
            outer[header.index()] = innermost[header.index()];
            sizes[header.index()] = body.len() as u32;
            for node in body {
                innermost[node.index()] = Some(header);
            }
        });
        Self { innermost, outer, sizes }
    }

    pub fn innermost(&self, node: N) -> Option<N> {
        self.innermost[node.index()]
    }

    /// The loops that hold `node`, from the inside out.
    pub fn around(&self, node: N) -> impl Iterator<Item = N> {
        std::iter::successors(self.innermost(node), |header| self.outer[header.index()])
    }

    pub fn is_header(&self, node: N) -> bool {
        self.innermost(node) == Some(node)
    }

    /// For a header, how many nodes its loop has. For any other node, one.
    pub fn size(&self, node: N) -> u32 {
        self.sizes[node.index()]
    }
}
