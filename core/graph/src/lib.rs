//! The order, dominators and loops of a control-flow graph, for bytecode, LIR and the `ir` back end alike.
//!
//! [`reverse_postorder`] reads any [`Graph`]. Dominators and loops need only the [`Predecessors`] of nodes that are
//! numbered in such an order. A graph that renumbers its nodes has those already, and [`Ranking`] makes them for any
//! other.
//!
//! This crate is internal to jitlab.

#![forbid(unsafe_code)]

mod dominators;
mod id;
mod lists;
mod loops;
mod order;

pub use dominators::Dominators;
pub use id::Id;
pub use lists::Lists;
pub use loops::{Loop, LoopForest, for_each_loop};
pub use order::{Predecessors, Rank, Ranking, reverse_postorder};

/// A directed graph with one entry. It may have unreachable nodes, repeated edges and irreducible cycles.
pub trait Graph {
    type Node: Id;

    /// Every node's index is below this.
    fn node_count(&self) -> usize;

    fn entry(&self) -> Self::Node;

    fn successors(&self, node: Self::Node) -> impl DoubleEndedIterator<Item = Self::Node>;
}
