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

#[derive(Default)]
pub struct KnownMemory {
    cells: Vec<Cell>,
    /// The cells of every snapshot, one after another.
    saved: Vec<Cell>,
}

/// What was known at an earlier point.
pub type Snapshot = std::ops::Range<usize>;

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
        match graph[node].op {
            _ if self.cells.is_empty() => {}
            Op::Store(access) => {
                let written = (graph.input(node, 0), access);
                self.cells.retain(|cell| !graph.may_overlap(written, (cell.base, cell.access)));
            }
            Op::Call { writes, pure: false } => self.cells.retain(|cell| !writes.contains(cell.access.class)),
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn clear(&mut self) {
        self.cells.clear();
    }

    pub fn save(&mut self) -> Snapshot {
        let start = self.saved.len();
        self.saved.extend_from_slice(&self.cells);
        start..self.saved.len()
    }

    /// Continues from what all of `snapshots` agree on.
    pub fn merge(&mut self, mut snapshots: impl Iterator<Item = Snapshot>) {
        self.cells.clear();
        self.cells.extend_from_slice(&self.saved[snapshots.next().unwrap_or_default()]);
        for other in snapshots.map(|snapshot| &self.saved[snapshot]) {
            let shared = self.cells.iter().zip(other).take_while(|(a, b)| a == b).count();
            let mut index = 0;
            self.cells.retain(|cell| {
                index += 1;
                index <= shared || other[shared..].contains(cell)
            });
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
