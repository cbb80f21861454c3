//! What memory is known to hold at one point of the program.

use crate::graph::{Access, Graph, Op, bytes_of};
use crate::id::NodeId;
use jitlab_lir::{Type, UnaryOp};

/// Bounds the cost of each access. The oldest cell goes first: its value would be the dearest to keep in a register.
const CAPACITY: usize = 48;

#[derive(Clone, Copy, PartialEq)]
struct Cell {
    base: NodeId,
    access: Access,
    /// What a load with this access would give.
    value: NodeId,
}

#[derive(Clone, Default)]
pub struct KnownMemory {
    cells: Vec<Cell>,
}

impl KnownMemory {
    /// What the load would give, if that is known.
    pub fn read(&self, graph: &mut Graph, base: NodeId, access: Access, ty: Option<Type>) -> Option<NodeId> {
        let bytes = bytes_of(access.width);
        let cell = self.cells.iter().rev().find(|cell| {
            (cell.base, cell.access.offset, cell.access.class) == (base, access.offset, access.class)
                && bytes_of(cell.access.width) >= bytes
        })?;
        if bytes < 8 {
            return truncated(graph, cell.value, bytes);
        }
        Some(match ty {
            _ if graph[cell.value].ty == ty => cell.value,
            Some(Type::F64) => graph.fold(Op::Unary(UnaryOp::FloatFromBits), &[cell.value]),
            _ => graph.fold(Op::Unary(UnaryOp::FloatToBits), &[cell.value]),
        })
    }

    /// What a load with exactly this access gave or would give.
    pub fn content(&self, base: NodeId, access: Access) -> Option<NodeId> {
        self.cells.iter().find(|cell| cell.base == base && cell.access == access).map(|cell| cell.value)
    }

    pub fn remember(&mut self, graph: &mut Graph, base: NodeId, access: Access, value: NodeId) {
        if !graph.options.forwarding {
            return;
        }
        let Some(value) = truncated(graph, value, bytes_of(access.width)) else { return };
        if self.cells.len() == CAPACITY {
            self.cells.remove(0);
        }
        self.cells.push(Cell { base, access, value });
    }

    /// Forgets whatever `node` may overwrite.
    pub fn forget_written_by(&mut self, graph: &Graph, node: NodeId) {
        if matches!(graph[node].op, Op::Store(_) | Op::Call { .. }) {
            self.cells.retain(|cell| !graph.may_write(node, (cell.base, cell.access)));
        }
    }

    pub fn intersect(&mut self, other: &Self) {
        if self.cells != other.cells {
            self.cells.retain(|cell| other.cells.contains(cell));
        }
    }
}

/// The low bytes of `value`, if they cost nothing. Masking would be no cheaper than a load, and would keep the store
/// from becoming a read-modify-write.
fn truncated(graph: &mut Graph, value: NodeId, bytes: u8) -> Option<NodeId> {
    match graph[value].op {
        _ if bytes == 8 => Some(value),
        Op::Constant(constant, _) => Some(graph.int(constant & ((1 << (8 * bytes)) - 1))),
        _ => (graph[value].bits <= 8 * bytes && graph[value].ty == Some(Type::I64)).then_some(value),
    }
}
