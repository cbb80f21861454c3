//! Builds the graph from LIR. Pure instructions are folded and numbered on the way in, and critical edges are split.

use crate::Options;
use crate::graph::{Access, Block, Graph, Op, Relation};
use crate::id::{BlockId, NodeId};
use jitlab_lir::{self as lir, Callee, Edge, Function, IntCondition, IntOp, Terminator, Type, Value};

pub fn from_lir(function: &Function, options: Options) -> Graph {
    let mut order = function.reverse_postorder();
    let destinations = skip_empty_blocks(function, &order);
    order.retain(|&block| destinations[block.index()] == block);
    let mut entering_edges = vec![0; function.blocks.len()];
    for &block in &order {
        for edge in function.block(block).terminator.edges() {
            entering_edges[destinations[edge.block.index()].index()] += 1;
        }
    }
    let size = function.blocks.iter().map(|block| block.params.len() + block.insts.len() + 2).sum();
    let mut graph = Graph::with_capacity(size, options);
    // Splitting edges adds about half as many again.
    graph.blocks.reserve(2 * function.blocks.len());
    graph.blocks.extend(function.blocks.iter().map(|block| Block { cold: block.cold, ..Block::default() }));
    graph.blocks[BlockId::ENTRY].cold = false;

    let nodes = vec![NodeId::NONE; function.value_types.len()];
    let mut builder =
        Builder { function, graph, nodes, destinations, entering_edges, block: BlockId::ENTRY, inputs: Vec::new() };
    for block in order {
        builder.add_block(block);
    }
    builder.graph
}

/// By block: where an edge to it really goes. Nested conditions leave many blocks that only jump on.
///
/// A loop keeps the blocks that lead to its header, since code motion and layout have a use for them.
fn skip_empty_blocks(function: &Function, order: &[lir::Block]) -> Vec<lir::Block> {
    let mut destinations: Vec<_> = (0..function.blocks.len() as u32).map(lir::Block).collect();
    let mut is_later = vec![false; function.blocks.len()];
    let mut is_header = vec![false; function.blocks.len()];
    for &block in order[1..].iter().rev() {
        let data = function.block(block);
        data.terminator.edges().for_each(|edge| is_header[edge.block.index()] |= !is_later[edge.block.index()]);
        if let Terminator::Jump(Edge { block: next, ref args }) = data.terminator
            && data.params.is_empty()
            && data.insts.is_empty()
            && args.is_empty()
            && !is_header[block.index()]
            && !is_header[next.index()]
            && data.cold == function.block(next).cold
        {
            destinations[block.index()] = destinations[next.index()];
        }
        is_later[block.index()] = true;
    }
    destinations
}

struct Builder<'a> {
    function: &'a Function,
    graph: Graph,
    /// The node of each LIR value.
    nodes: Vec<NodeId>,
    destinations: Vec<lir::Block>,
    entering_edges: Vec<u32>,
    block: BlockId,
    /// The inputs of the next pinned node.
    inputs: Vec<NodeId>,
}

impl<'a> Builder<'a> {
    fn add_block(&mut self, block: lir::Block) {
        let data = self.function.block(block);
        self.block = BlockId(block.0);
        // Room for three instructions in four: the floating ones do not join the chain.
        self.graph.blocks[self.block].chain.reserve(data.insts.len() * 3 / 4);
        for (index, &param) in data.params.iter().enumerate() {
            let ty = Some(self.function.type_of(param));
            self.nodes[param.index()] = match self.entering_edges[block.index()] {
                0 => self.pin(Op::Parameter(index as u8), ty, &[]),
                // The only edge has already bound the parameters to its arguments.
                1 => break,
                _ => {
                    let phi = self.graph.add(Op::Phi(index as u32), ty, &[]);
                    self.graph.blocks[self.block].phis.push(phi);
                    phi
                }
            };
        }
        for inst in &data.insts {
            self.graph.rank += 1;
            let node = self.add_instruction(&inst.op);
            if let Some(result) = inst.result {
                self.nodes[result.index()] = node;
            }
        }
        self.graph.rank += 1;
        self.add_terminator(&data.terminator);
    }

    fn add_instruction(&mut self, op: &lir::Op) -> NodeId {
        let ty = op.result_type(self.function);
        let access = |lir::Memory { width, class, offset, .. }| Access { width, class, offset };
        match *op {
            lir::Op::Int(value) => self.graph.int(value),
            lir::Op::Float(bits) => self.graph.constant(bits as i64, Type::F64),
            lir::Op::Bool(value) => self.graph.bool(value),
            lir::Op::IntBinary(op @ (IntOp::Div | IntOp::Rem), a, b) => self.pin(Op::Divide(op), ty, &[&[a, b]]),
            lir::Op::IntBinary(op, a, b) => self.float(Op::Int(op), [a, b]),
            lir::Op::FloatBinary(op, a, b) => self.float(Op::Float(op), [a, b]),
            lir::Op::Unary(op, a) => self.float(Op::Unary(op), [a]),
            lir::Op::IntCompare(condition, a, b) => self.compare(condition, a, b),
            lir::Op::FloatCompare(condition, a, b) => self.float(Op::FloatCompare(condition), [a, b]),
            lir::Op::Overflows(op, a, b) => self.float(Op::Overflows(op), [a, b]),
            lir::Op::Select { condition, if_true, if_false } => self.float(Op::Select, [condition, if_true, if_false]),
            lir::Op::Load(memory) => self.pin(Op::Load(access(memory)), ty, &[&[memory.base]]),
            lir::Op::Store(memory, value) => self.pin(Op::Store(access(memory)), ty, &[&[memory.base, value]]),
            lir::Op::Checked(op, a, b, exit) => {
                let (status, values) = self.exit(exit);
                self.pin(Op::Checked { op, status }, ty, &[&[a, b], values])
            }
            lir::Op::Guard { condition, expected, exit } => {
                let (status, values) = self.exit(exit);
                self.pin(Op::Guard { expected, status }, ty, &[&[condition], values])
            }
            lir::Op::Call(ref call) => {
                self.inputs.push(match call.callee {
                    Callee::Address(address) => self.graph.int(address as i64),
                    Callee::Indirect(value) => self.nodes[value.index()],
                });
                self.pin(Op::Call { writes: call.writes, pure: call.pure }, ty, &[&call.args])
            }
        }
    }

    fn compare(&mut self, condition: IntCondition, a: Value, b: Value) -> NodeId {
        let a = self.nodes[a.index()];
        let b = self.nodes[b.index()];
        let [equal, less, below] = [Relation::Equal, Relation::Less, Relation::Below].map(Op::Compare);
        match condition {
            IntCondition::Equal => self.graph.fold(equal, &[a, b]),
            IntCondition::Less => self.graph.fold(less, &[a, b]),
            IntCondition::Below => self.graph.fold(below, &[a, b]),
            IntCondition::NotEqual => self.graph.fold_negated(equal, &[a, b]),
            IntCondition::LessOrEqual => self.graph.fold_negated(less, &[b, a]),
            IntCondition::BelowOrEqual => self.graph.fold_negated(below, &[b, a]),
        }
    }

    fn add_terminator(&mut self, terminator: &Terminator) {
        match *terminator {
            Terminator::Jump(ref edge) => return self.jump(edge),
            Terminator::Branch(condition, _) => self.pin(Op::Branch, None, &[&[condition]]),
            Terminator::Switch(index, _) => self.pin(Op::Switch, None, &[&[index]]),
            Terminator::Return(value) => self.pin(Op::Return, None, &[&[value]]),
            Terminator::Unreachable => self.pin(Op::Unreachable, None, &[]),
            Terminator::Exit(exit) => {
                let (status, values) = self.exit(exit);
                self.pin(Op::Exit { status }, None, &[values])
            }
        };
        let source = self.block;
        for edge in terminator.edges() {
            let mut target = self.target(edge);
            if !self.bind_if_only_edge(edge) {
                let cold = self.graph.blocks[source].cold || self.graph.blocks[target].cold;
                target = BlockId::new(self.graph.blocks.len());
                self.graph.blocks.push(Block { cold, ..Block::default() });
                self.block = target;
                self.jump(edge);
            }
            self.graph.blocks[source].successors.push(target);
        }
    }

    fn jump(&mut self, edge: &Edge) {
        let phi_inputs: &[Value] = if self.bind_if_only_edge(edge) { &[] } else { &edge.args };
        self.pin(Op::Jump, None, &[phi_inputs]);
        let target = self.target(edge);
        self.graph.blocks[self.block].successors.push(target);
    }

    fn target(&self, edge: &Edge) -> BlockId {
        BlockId(self.destinations[edge.block.index()].0)
    }

    fn bind_if_only_edge(&mut self, edge: &Edge) -> bool {
        let is_only = self.entering_edges[self.target(edge)] == 1;
        if is_only {
            for (param, arg) in self.function.block(edge.block).params.iter().zip(&edge.args) {
                self.nodes[param.index()] = self.nodes[arg.index()];
            }
        }
        is_only
    }

    fn exit(&self, exit: lir::Exit) -> (u32, &'a [Value]) {
        let exit = self.function.exit(exit);
        (exit.status, &exit.values)
    }

    fn float<const N: usize>(&mut self, op: Op, inputs: [Value; N]) -> NodeId {
        self.graph.fold(op, &inputs.map(|value| self.nodes[value.index()]))
    }

    fn pin(&mut self, op: Op, ty: Option<Type>, inputs: &[&[Value]]) -> NodeId {
        for values in inputs {
            values.iter().for_each(|value| self.inputs.push(self.nodes[value.index()]));
        }
        let node = self.graph.add(op, ty, &self.inputs);
        self.inputs.clear();
        self.graph.blocks[self.block].chain.push(node);
        node
    }
}
