//! The sea of nodes: one flat array, in which only what has an effect or may trap is tied to a block.
//!
//! A *floating* node is a pure function of its inputs. It is unique, has no place until global code motion gives it
//! one, and never changes, so its inputs always have smaller ids. A *pinned* node stands in its block's control chain.
//!
//! No edge is critical: a block with several predecessors is reached by `Jump`s, which carry the inputs of its phis.

pub mod build;
pub mod text;
mod traversal;
pub mod verifier;

use crate::Options;
use crate::id::{BlockId, NodeId};
use jitlab_lir::{AliasClass, AliasSet, CheckedOp, FloatCondition, FloatOp, IntOp, Type, UnaryOp, Width};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many nodes value numbering compares a new one with. Past that it may miss an equal one, which is only slower.
const SIBLINGS_TRIED: usize = 32;

// Estimates that size the tables, so that they seldom have to grow.
const INPUTS_PER_NODE: usize = 3;
const NODES_PER_CONSTANT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An integer, a `Bool` as 0 or 1, or the bits of a float.
    Constant(i64, Type),
    /// Never `Div` or `Rem`: see `Divide`.
    Int(IntOp),
    /// The upper half of the signed 128-bit product.
    MulHigh,
    Float(FloatOp),
    Unary(UnaryOp),
    Compare(Relation),
    FloatCompare(FloatCondition),
    Overflows(CheckedOp),
    /// Inputs: condition, if true, if false.
    Select,

    Parameter(u8),
    /// Takes this input of the `Jump` that entered its block.
    Phi(u32),
    /// `Div` or `Rem`, pinned because it may trap.
    Divide(IntOp),
    /// Inputs: left, right, the exit's values.
    Checked {
        op: CheckedOp,
        status: u32,
    },
    /// Inputs: base.
    Load(Access),
    /// Inputs: base, value.
    Store(Access),
    /// Inputs: callee, arguments.
    Call {
        writes: AliasSet,
        pure: bool,
    },
    /// Inputs: condition, the exit's values.
    Guard {
        expected: bool,
        status: u32,
    },

    Jump,
    Branch,
    Switch,
    Return,
    Exit {
        status: u32,
    },
    Unreachable,
}

/// The other integer comparisons are negations of these, so that a test and its opposite share a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    Less,
    Below,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub width: Width,
    pub class: AliasClass,
    pub offset: i32,
}

pub fn bytes_of(width: Width) -> u8 {
    width.bytes() as u8
}

impl Op {
    pub fn floats(self) -> bool {
        use Op::{Compare, Constant, Float, FloatCompare, Int, MulHigh, Overflows, Select, Unary};
        matches!(
            self,
            Constant(..)
                | Int(_)
                | MulHigh
                | Float(_)
                | Unary(_)
                | Compare(_)
                | FloatCompare(_)
                | Overflows(_)
                | Select
        )
    }

    pub fn ends_block(self) -> bool {
        matches!(self, Op::Jump | Op::Branch | Op::Switch | Op::Return | Op::Exit { .. } | Op::Unreachable)
    }

    /// Whether the node must run even if nothing uses its value.
    pub fn has_effect(self) -> bool {
        match self {
            Op::Parameter(_) | Op::Phi(_) | Op::Divide(_) | Op::Load(_) => false,
            Op::Call { pure, .. } => !pure,
            _ => !self.floats(),
        }
    }

    pub fn commutes(self) -> bool {
        matches!(
            self,
            Op::Int(IntOp::Add | IntOp::Mul | IntOp::And | IntOp::Or | IntOp::Xor)
                | Op::Float(FloatOp::Add | FloatOp::Mul)
                | Op::Compare(Relation::Equal)
                | Op::FloatCompare(FloatCondition::Equal)
                | Op::Overflows(CheckedOp::Add | CheckedOp::Mul)
                | Op::Checked { op: CheckedOp::Add | CheckedOp::Mul, .. }
        )
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    pub op: Op,
    pub ty: Option<Type>,
    /// The value lies in `0..1 << bits`. 64 says nothing.
    pub bits: u8,
    /// The position in the source of the instruction that made it, and no less than a floating node's inputs' ranks.
    pub rank: u32,
    first_input: u32,
    input_count: u32,
    /// For value numbering: the newest floating node whose youngest input this is, and the one before this in its list.
    newest_user: NodeId,
    older_sibling: NodeId,
}

#[derive(Default)]
pub struct Block {
    pub phis: Vec<NodeId>,
    /// The pinned nodes in order of execution. The last is the terminator.
    pub chain: SmallVec<[NodeId; 6]>,
    pub successors: SmallVec<[BlockId; 2]>,
    pub cold: bool,
}

impl Block {
    pub fn terminator(&self) -> NodeId {
        self.chain[self.chain.len() - 1]
    }
}

pub struct Graph {
    pub options: Options,
    pub blocks: Vec<Block>,
    /// The rank that new nodes get.
    pub rank: u32,
    nodes: Vec<Node>,
    inputs: Vec<NodeId>,
    /// What stands for each node now. Passes forward a node instead of visiting its users, so no use lists are kept.
    forwards: Vec<NodeId>,
    constants: FxHashMap<(i64, Type), NodeId>,
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl Graph {
    pub fn with_capacity(nodes: usize, options: Options) -> Self {
        Self {
            options,
            blocks: Vec::new(),
            rank: 0,
            nodes: Vec::with_capacity(nodes),
            inputs: Vec::with_capacity(INPUTS_PER_NODE * nodes),
            forwards: Vec::with_capacity(nodes),
            constants: FxHashMap::with_capacity_and_hasher(nodes / NODES_PER_CONSTANT, Default::default()),
        }
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId::new)
    }

    /// The floating nodes that are in use and are not constants, each after its inputs.
    pub fn computed_floating_nodes(&self, uses: &[u32]) -> Vec<NodeId> {
        self.node_ids()
            .filter(|&node| uses[node.index()] > 0 && self[node].op.floats() && self[node].input_count > 0)
            .collect()
    }

    pub fn inputs(&self, node: NodeId) -> &[NodeId] {
        let node = &self.nodes[node];
        &self.inputs[node.first_input as usize..][..node.input_count as usize]
    }

    pub fn input(&self, node: NodeId, index: usize) -> NodeId {
        self.inputs(node)[index]
    }

    /// The inputs of a pinned node.
    pub fn inputs_mut(&mut self, node: NodeId) -> &mut [NodeId] {
        let node = &self.nodes[node];
        debug_assert!(!node.op.floats());
        &mut self.inputs[node.first_input as usize..][..node.input_count as usize]
    }

    /// Turns a pinned node into `op`, without its first `dropped` inputs.
    pub fn rewrite(&mut self, node: NodeId, op: Op, dropped: u32) {
        let node = &mut self.nodes[node];
        node.op = op;
        node.ty = node.ty.filter(|_| !op.ends_block());
        node.first_input += dropped;
        node.input_count -= dropped;
    }

    /// Adds a node as it is. Floating nodes are made by [`Self::fold`] instead.
    pub fn add(&mut self, op: Op, ty: Option<Type>, inputs: &[NodeId]) -> NodeId {
        let id = NodeId::new(self.nodes.len());
        let first_input = self.inputs.len() as u32;
        let input_count = inputs.len() as u32;
        let bits = self.bits_of(op, inputs);
        let newest_user = NodeId::NONE;
        let older_sibling = NodeId::NONE;
        self.nodes.push(Node { op, ty, bits, rank: self.rank, first_input, input_count, newest_user, older_sibling });
        inputs.iter().for_each(|&input| self.inputs.push(input));
        self.forwards.push(id);
        id
    }

    /// Value numbering: the one floating node with this operation and these inputs.
    ///
    /// Each node is filed under its youngest input. That has seldom any user yet, so a table would cost more.
    pub fn intern(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        let youngest = inputs.iter().copied().max().expect("only constants have no inputs");
        let newest = self[youngest].newest_user;
        let mut sibling = newest;
        for _ in 0..SIBLINGS_TRIED {
            if sibling == NodeId::NONE || !self.options.value_numbering {
                break;
            }
            if self.inputs(sibling).iter().eq(inputs) && self[sibling].op == op {
                return self.resolve(sibling);
            }
            sibling = self[sibling].older_sibling;
        }
        let node = self.add(op, self.type_of(op, inputs), inputs);
        self.nodes[node].rank = inputs.iter().fold(self.rank, |rank, &input| rank.max(self[input].rank));
        self.nodes[node].older_sibling = newest;
        self.nodes[youngest].newest_user = node;
        node
    }

    pub fn constant(&mut self, value: i64, ty: Type) -> NodeId {
        let fresh = NodeId::new(self.nodes.len());
        let node = *self.constants.entry((value, ty)).or_insert(fresh);
        if node == fresh {
            self.add(Op::Constant(value, ty), Some(ty), &[]);
            self.nodes[node].rank = 0;
        }
        node
    }

    pub fn int(&mut self, value: i64) -> NodeId {
        self.constant(value, Type::I64)
    }

    pub fn bool(&mut self, value: bool) -> NodeId {
        self.constant(value.into(), Type::Bool)
    }

    pub fn as_constant(&self, node: NodeId) -> Option<i64> {
        match self[node].op {
            Op::Constant(value, _) => Some(value),
            _ => None,
        }
    }

    /// The inputs of `node`, if it is the binary operation `op`.
    #[inline]
    pub fn as_binary(&self, node: NodeId, op: Op) -> Option<(NodeId, NodeId)> {
        (self[node].op == op).then(|| (self.input(node, 0), self.input(node, 1)))
    }

    /// `x` and `c`, if `node` is `x op c` for a constant `c`.
    #[inline]
    pub fn as_int_with_constant(&self, node: NodeId, op: IntOp) -> Option<(NodeId, i64)> {
        let (left, right) = self.as_binary(node, Op::Int(op))?;
        Some((left, self.as_constant(right)?))
    }

    pub fn as_unary(&self, node: NodeId, op: UnaryOp) -> Option<NodeId> {
        (self[node].op == Op::Unary(op)).then(|| self.input(node, 0))
    }

    pub fn replace(&mut self, node: NodeId, with: NodeId) {
        self.forwards[node] = with;
    }

    pub fn is_replaced(&self, node: NodeId) -> bool {
        self.forwards[node] != node
    }

    pub fn resolve(&mut self, mut node: NodeId) -> NodeId {
        while self.is_replaced(node) {
            // Halving the path keeps long chains of replacements cheap.
            self.forwards[node] = self.forwards[self.forwards[node]];
            node = self.forwards[node];
        }
        node
    }

    /// As [`Self::resolve`], but leaves the path as long as it was.
    pub fn peek_resolved(&self, mut node: NodeId) -> NodeId {
        while self.is_replaced(node) {
            node = self.forwards[node];
        }
        node
    }

    /// The value that `phi` takes when control comes from `predecessor`.
    pub fn phi_input(&self, phi: NodeId, predecessor: BlockId) -> NodeId {
        let Op::Phi(index) = self[phi].op else { unreachable!("{phi:?} is not a phi") };
        self.input(self.blocks[predecessor].terminator(), index as usize)
    }

    /// Where the `Branch` or `Switch` that ends `block` goes when its input is `value`.
    pub fn chosen_successor(&self, block: BlockId, value: i64) -> BlockId {
        let block = &self.blocks[block];
        let index = if self[block.terminator()].op == Op::Branch { usize::from(value == 0) } else { value as usize };
        block.successors[index.min(block.successors.len() - 1)]
    }

    /// Whether two accesses, each given with its base, may touch the same byte.
    #[inline]
    pub fn may_overlap(&self, (a_base, a): (NodeId, Access), (b_base, b): (NodeId, Access)) -> bool {
        if a.class != b.class {
            return false;
        }
        let between_bases = match (self.as_constant(a_base), self.as_constant(b_base)) {
            _ if a_base == b_base => 0,
            (Some(a_base), Some(b_base)) => b_base.wrapping_sub(a_base),
            _ => return true,
        };
        let distance = between_bases.wrapping_add(i64::from(b.offset) - i64::from(a.offset));
        -i64::from(bytes_of(b.width)) < distance && distance < i64::from(bytes_of(a.width))
    }

    /// Whether running `node` may change what `access` reads.
    pub fn may_write(&self, node: NodeId, access: (NodeId, Access)) -> bool {
        match self[node].op {
            Op::Store(written) => self.may_overlap((self.input(node, 0), written), access),
            Op::Call { writes, pure } => !pure && writes.contains(access.1.class),
            _ => false,
        }
    }

    pub fn type_of(&self, op: Op, inputs: &[NodeId]) -> Option<Type> {
        use UnaryOp::{BoolToInt, FloatToBits, FloatToInt, Not};
        Some(match op {
            Op::Constant(_, ty) => ty,
            Op::Select => return self[inputs[1]].ty,
            Op::Compare(_) | Op::FloatCompare(_) | Op::Overflows(_) | Op::Unary(Not) => Type::Bool,
            Op::Int(_) | Op::MulHigh | Op::Unary(BoolToInt | FloatToInt | FloatToBits) => Type::I64,
            _ => Type::F64,
        })
    }

    pub fn bits_of(&self, op: Op, inputs: &[NodeId]) -> u8 {
        let bits = |index: usize| self[inputs[index]].bits;
        let count = || self.as_constant(inputs[1]).map(|count| count as u8 & 63);
        let bound = match op {
            Op::Constant(value, _) => 64 - value.leading_zeros() as u8,
            Op::Load(access) => 8 * bytes_of(access.width),
            Op::Unary(UnaryOp::BoolToInt) => 1,
            Op::Select => bits(1).max(bits(2)),
            Op::Int(IntOp::And) => bits(0).min(bits(1)),
            Op::Int(IntOp::Or | IntOp::Xor) => bits(0).max(bits(1)),
            Op::Int(IntOp::Add) => bits(0).max(bits(1)) + 1,
            Op::Int(IntOp::Mul) => bits(0) + bits(1),
            Op::Int(IntOp::Shl) => bits(0) + count().unwrap_or(64),
            Op::Int(IntOp::ShrUnsigned) => bits(0).saturating_sub(count().unwrap_or(0)),
            _ => 64,
        };
        bound.min(64)
    }
}
