//! A LIR function: its blocks, values and exits.

use jitlab_graph::{Graph, id};

use crate::{Inst, Op, Terminator};

id!(
    /// The result of an instruction, or a block parameter.
    Value, "v"
);
id!(
    /// A basic block. Guards may leave it in the middle.
    Block, "b"
);
id!(
    /// A way out of the function that hands values back.
    Exit, "exit"
);

/// Pointers are `I64`. Narrower integers exist only in memory: see [`crate::Width`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    I64,
    F64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    /// Rarely run: belongs after the hot code, and should not cost the hot code a register.
    pub cold: bool,
}

/// Taking an exit stores `values[i]` as 8 bytes at `exit_buffer + 8 * i` (a `Bool` as 0 or 1) and returns `status`.
///
/// Several guards may share an exit. Its values dominate each of them.
#[derive(Clone, Debug, PartialEq)]
pub struct ExitData {
    pub status: u32,
    pub values: Vec<Value>,
}

/// An `extern "C" fn(i64, ...) -> i64`, whose at most six arguments are the parameters of [`Function::ENTRY`].
///
/// Nothing jumps to the entry. Blocks are in no particular order, some may be unreachable (ignore those), control flow
/// may be irreducible, and edges may be critical.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    pub blocks: Vec<BlockData>,
    pub value_types: Vec<Type>,
    pub exits: Vec<ExitData>,
    /// The address at which exits store their values. No load or store of the function touches it.
    pub exit_buffer: u64,
    /// For each of the first few parameters, how many bytes can be read at that address for as long as the function
    /// runs. A back end may load from them earlier than it is asked to.
    pub readable_bytes: Vec<u32>,
}

impl Function {
    pub const ENTRY: Block = Block(0);

    pub fn block(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }

    pub fn block_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block.index()]
    }

    pub fn exit(&self, exit: Exit) -> &ExitData {
        &self.exits[exit.index()]
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.value_types[value.index()]
    }

    pub fn add_block(&mut self, cold: bool) -> Block {
        let terminator = Terminator::Unreachable;
        self.blocks.push(BlockData { params: Vec::new(), insts: Vec::new(), terminator, cold });
        Block(self.blocks.len() as u32 - 1)
    }

    pub fn add_value(&mut self, ty: Type) -> Value {
        self.value_types.push(ty);
        Value(self.value_types.len() as u32 - 1)
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.add_value(ty);
        self.block_mut(block).params.push(value);
        value
    }

    pub fn add_exit(&mut self, status: u32, values: Vec<Value>) -> Exit {
        self.exits.push(ExitData { status, values });
        Exit(self.exits.len() as u32 - 1)
    }

    /// Appends `op` to `block`, and gives its result if it has one.
    pub fn append(&mut self, block: Block, op: Op) -> Option<Value> {
        let result = op.result_type(self).map(|ty| self.add_value(ty));
        self.block_mut(block).insts.push(Inst { result, op });
        result
    }

    /// For each block, the blocks of `sources` that lead to it, once for each edge.
    pub fn predecessors(&self, sources: &[Block]) -> Vec<Vec<Block>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for &block in sources {
            for edge in self.block(block).terminator.edges() {
                predecessors[edge.block.index()].push(block);
            }
        }
        predecessors
    }

    /// The reachable blocks, each after its dominators.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        jitlab_graph::reverse_postorder(self)
    }
}

impl Graph for Function {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.blocks.len()
    }

    fn entry(&self) -> Block {
        Self::ENTRY
    }

    fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.block(block).terminator.edges().map(|edge| edge.block)
    }
}
