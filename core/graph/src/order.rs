//! Reverse postorder, and the numbering of nodes by their place in it.

use crate::{Graph, Id, Lists};

/// The predecessors of each node in ascending order, once for each edge.
///
/// Node 0 is the entry, and every other node is numbered after one of its predecessors, as in reverse postorder.
pub type Predecessors<N> = Lists<N, N>;

/// The reachable nodes, each after its dominators. Only an edge that closes a cycle leads backwards.
///
/// The search takes successors last to first, which puts the first before the others where the edges allow it.
pub fn reverse_postorder<G: Graph>(graph: &G) -> Vec<G::Node> {
    let mut order = Vec::with_capacity(graph.node_count());
    let mut visited = vec![false; graph.node_count()];
    visited[graph.entry().index()] = true;
    let mut path = vec![(graph.entry(), graph.successors(graph.entry()))];
    while let Some((node, successors)) = path.last_mut() {
        if let Some(next) = successors.rfind(|next| !visited[next.index()]) {
            visited[next.index()] = true;
            path.push((next, graph.successors(next)));
        } else {
            order.push(*node);
            path.pop();
        }
    }
    order.reverse();
    order
}

crate::id!(
    /// A node's place in reverse postorder.
    Rank, "#"
);

/// The reachable part of a graph, with its nodes numbered in reverse postorder.
pub struct Ranking {
    ranks: Vec<Rank>,
    pub predecessors: Predecessors<Rank>,
}

impl Ranking {
    const UNREACHABLE: Rank = Rank(u32::MAX);

    /// `order` is the [`reverse_postorder`] of `graph`, and so gives the node of each rank.
    pub fn new<G: Graph>(graph: &G, order: &[G::Node]) -> Self {
        let mut ranks = vec![Self::UNREACHABLE; graph.node_count()];
        for (position, node) in order.iter().enumerate() {
            ranks[node.index()] = Rank::new(position);
        }
        // Few nodes have more than two successors.
        let mut edges = Vec::with_capacity(2 * order.len());
        for (position, &node) in order.iter().enumerate() {
            for successor in graph.successors(node) {
                edges.push((ranks[successor.index()], Rank::new(position)));
            }
        }
        Self { ranks, predecessors: Lists::group(order.len(), edges.iter().copied()) }
    }

    /// An unreachable node ranks after all the others, and has no place in any table of ranks.
    pub fn rank(&self, node: impl Id) -> Rank {
        self.ranks[node.index()]
    }
}
