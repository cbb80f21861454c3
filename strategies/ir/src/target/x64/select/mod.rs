//! Instruction selection by maximal munch.
//!
//! It runs backwards, so a node's users choose first. Each takes in as much of its inputs as one instruction can hold,
//! and a node gets an instruction of its own only if some user still asks for its value.

mod conditions;
mod operands;

use super::instruction::{Address, Exit, Instruction, Source, Wide};
use super::{CALLER_SAVED, Code, INT_ARGUMENTS, RAX, RDX, XMM0, return_register};
use crate::cfg::Cfg;
use crate::graph::{Access, Graph, Op};
use crate::id::{BlockId, NodeId, ValueId};
use crate::regalloc::program::{self, Class, Inst, Program, Register, RegisterSet, Role};
use crate::schedule::Schedule;
use jitlab_lir::{CheckedOp, FloatOp, IntOp, UnaryOp, Width};
use smallvec::SmallVec;

/// An estimate that sizes the table of operands: a result and two inputs.
const OPERANDS_PER_INSTRUCTION: usize = 3;

pub fn select(graph: &Graph, cfg: &Cfg, schedule: &Schedule) -> Code {
    let program = Program {
        blocks: Vec::with_capacity(graph.blocks.len()),
        insts: Vec::with_capacity(schedule.order.len() + 1),
        operands: Vec::with_capacity(OPERANDS_PER_INSTRUCTION * schedule.order.len()),
        parameters: Vec::new(),
        classes: Vec::with_capacity(schedule.order.len()),
        constants: Vec::with_capacity(schedule.order.len()),
    };
    let mut address_uses = vec![0; graph.node_count()];
    let mut is_wanted = vec![false; graph.node_count()];
    for &node in &schedule.order {
        is_wanted[node] = graph[node].op.has_effect() || schedule.uses[node] == 0;
        if let Op::Load(_) | Op::Store(_) = graph[node].op {
            address_uses[graph.input(node, 0)] += 1;
        }
    }
    let code = Code { instructions: Vec::with_capacity(program.insts.capacity()), program };
    let mut selector = Selector {
        graph,
        cfg,
        schedule,
        code,
        address_uses,
        is_wanted,
        block: BlockId::ENTRY,
        root: NodeId::NONE,
        may_fuse: true,
        copies: Vec::new(),
        values: vec![ValueId::NONE; graph.node_count()],
    };
    cfg.blocks().rev().for_each(|block| selector.select_block(block));

    let mut code = selector.code;
    code.program.blocks.reverse();
    code.instructions.reverse();
    code.program.insts.reverse();
    let count = code.instructions.len();
    for block in &mut code.program.blocks {
        block.insts = count - block.insts.end..count - block.insts.start;
    }
    code
}

struct Selector<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    schedule: &'a Schedule,
    /// Backwards, until selection ends.
    code: Code,
    /// By node: how many of its uses are as the base of a load or store.
    address_uses: Vec<u32>,
    /// By node: whether it needs an instruction of its own.
    is_wanted: Vec<bool>,
    /// By node: its virtual register, once it has one.
    values: Vec<ValueId>,
    block: BlockId,
    /// The node that an instruction is being chosen for.
    root: NodeId,
    /// False under a node that other instructions repeat, since a load must happen only once.
    may_fuse: bool,
    /// The values to be made just for the root, each as a parameter and a constant to add to it.
    copies: Vec<(ValueId, NodeId, i32)>,
}

impl Selector<'_> {
    fn select_block(&mut self, block: BlockId) {
        self.block = block;
        let start = self.code.instructions.len();
        for &node in self.schedule.order[self.schedule.spans[block].clone()].iter().rev() {
            match self.graph[node].op {
                _ if !self.is_wanted[node] => {}
                Op::Parameter(index) => {
                    let value = self.value_of(node);
                    self.code.program.parameters.push((value, INT_ARGUMENTS[usize::from(index)]));
                }
                _ => self.select_node(node),
            }
        }
        if block == BlockId::ENTRY {
            self.push(Instruction::Entry, self.next_operand());
        }
        let data = &self.graph.blocks[block];
        let phis = data.phis.iter().map(|&phi| self.value_of(phi)).collect();
        self.code.program.blocks.push(program::Block {
            insts: start..self.code.instructions.len(),
            phis,
            jump: (self.graph[data.terminator()].op == Op::Jump).then(|| data.successors[0]),
            successors: SmallVec::from_slice(&data.successors),
            cold: data.cold,
        });
    }

    fn select_node(&mut self, node: NodeId) {
        self.root = node;
        self.may_fuse = self.graph.options.load_fusion;
        let first_operand = self.next_operand();
        let instruction = self.munch(node);
        let is_ignored = self.schedule.uses[node] == 0 && matches!(instruction, Instruction::Call { .. });
        if self.graph[node].ty.is_some() && !is_ignored {
            let value = self.value_of(node);
            let result = self.mention(value, Role::Result);
            self.code.program.operands[result].hint = match instruction {
                Instruction::Call { .. } => Some(return_register(self.class_of(node))),
                Instruction::Wide(Wide::Quotient, ..) => Some(RAX),
                Instruction::Wide(..) => Some(RDX),
                _ => None,
            };
        }
        self.push(instruction, first_operand);
        while let Some((copy, parameter, displacement)) = self.copies.pop() {
            let first_operand = self.next_operand();
            let address = Address { base: self.operand(parameter, Role::Register), index: None, displacement };
            self.mention(copy, Role::Result);
            self.push(Instruction::Lea(address), first_operand);
        }
    }

    fn push(&mut self, instruction: Instruction, first_operand: u32) {
        let (clobbers, preserves) = match instruction {
            Instruction::Call { .. } => (CALLER_SAVED, self.graph.blocks[self.block].cold),
            Instruction::Wide(..) => (RegisterSet(1 << RAX.0 | 1 << RDX.0), false),
            _ => (RegisterSet::EMPTY, false),
        };
        let operands = first_operand..self.next_operand();
        self.code.program.insts.push(Inst { operands, clobbers, preserves });
        self.code.instructions.push(instruction);
    }

    fn munch(&mut self, node: NodeId) -> Instruction {
        let graph = self.graph;
        match (graph[node].op, graph.inputs(node)) {
            (Op::Int(op), &[x, y]) => self.int(op, x, y),
            (Op::MulHigh, &[x, y]) => self.wide(Wide::MulHigh, y, x),
            (Op::Divide(IntOp::Div), &[x, y]) => self.wide(Wide::Quotient, x, y),
            (Op::Divide(_), &[x, y]) => self.wide(Wide::Remainder, x, y),
            (Op::Checked { op, status }, &[x, y, ref values @ ..]) => self.checked(op, x, y, status, values),
            (Op::Float(op), &[x, y]) => self.float(op, x, y),
            (Op::Compare(_) | Op::FloatCompare(_) | Op::Overflows(_) | Op::Unary(UnaryOp::Not), _) => {
                Instruction::Set(self.condition(node))
            }
            (Op::Unary(op), &[x]) => self.unary(op, x),
            (Op::Select, &[condition, x, y]) => {
                let [x, y] = [x, y].map(|arm| self.tied(arm));
                Instruction::Select(self.condition(condition), x, y)
            }
            (Op::Load(access), _) => Instruction::Extend(access.width, Source::Memory(self.address_of(node))),
            (Op::Store(access), &[_, value]) => self.store(node, access, value),
            (Op::Call { .. }, &[callee, ref arguments @ ..]) => self.call(callee, arguments),
            (Op::Guard { expected, status }, &[condition, ref values @ ..]) => {
                let condition = self.branch_condition(condition);
                let exit = self.exit(status, values, |_| false);
                Instruction::ExitIf(if expected { condition.negated() } else { condition }, exit)
            }
            (Op::Jump, _) => {
                for &phi in &graph.blocks[graph.blocks[self.block].successors[0]].phis {
                    self.operand(graph.phi_input(phi, self.block), Role::Argument);
                }
                Instruction::Jump
            }
            (Op::Branch, &[condition]) => Instruction::Branch(self.branch_condition(condition)),
            (Op::Switch, &[index]) => Instruction::Switch(self.operand(index, Role::Register)),
            (Op::Return, &[value]) => Instruction::Return(self.argument(value, RAX)),
            (Op::Exit { status }, values) => Instruction::Exit(self.exit(status, values, |_| false)),
            (Op::Unreachable, _) => Instruction::Trap,
            (op, _) => unreachable!("{op:?} is never scheduled with these inputs"),
        }
    }

    fn int(&mut self, op: IntOp, x: NodeId, y: NodeId) -> Instruction {
        let low_part = |mask| {
            [(0xff, Width::U8), (0xffff, Width::U16), (0xffff_ffff, Width::U32)].into_iter().find(|part| part.0 == mask)
        };
        match (op, self.graph.as_constant(y)) {
            (IntOp::Add, _) if let Some(address) = self.sum_as_address(x, y) => Instruction::Lea(address),
            (IntOp::Sub, _) if self.graph.as_constant(x) == Some(0) => Instruction::Negate(self.tied(y)),
            (IntOp::And, Some(mask)) if let Some((_, width)) = low_part(mask) => {
                Instruction::Extend(width, self.tied_source(x))
            }
            (IntOp::Mul, Some(factor @ (3 | 5 | 9))) => {
                let base = self.operand(x, Role::Register);
                Instruction::Lea(Address { base, index: Some((base, factor.ilog2() as u8)), displacement: 0 })
            }
            (IntOp::Shl | IntOp::ShrSigned | IntOp::ShrUnsigned, _) => {
                Instruction::Int(op, self.tied_source(x), self.immediate_or_register(y))
            }
            _ => {
                let (left, right) = self.two_address(op != IntOp::Sub, x, y);
                Instruction::Int(op, left, right)
            }
        }
    }

    /// An addition or subtraction may overwrite an operand that its exit needs, because the exit can undo it.
    fn checked(&mut self, op: CheckedOp, x: NodeId, y: NodeId, status: u32, values: &[NodeId]) -> Instruction {
        let (left, right) = self.two_address(op != CheckedOp::Sub, x, y);
        let is_recoverable = |value| x != y && op != CheckedOp::Mul && (value == x || value == y);
        Instruction::Checked(op, left, right, self.exit(status, values, |value| !is_recoverable(value)))
    }

    fn wide(&mut self, op: Wide, in_rax: NodeId, other: NodeId) -> Instruction {
        Instruction::Wide(op, self.argument(in_rax, RAX), self.operand(other, Role::Any))
    }

    fn float(&mut self, op: FloatOp, x: NodeId, y: NodeId) -> Instruction {
        let (x, y) = self.load_last(Op::Float(op).commutes(), x, y);
        Instruction::Float(op, self.tied(x), self.memory_or_operand(y))
    }

    fn unary(&mut self, op: UnaryOp, x: NodeId) -> Instruction {
        match op {
            UnaryOp::BoolToInt if self.is_computed_condition(x) => Instruction::Set(self.condition(x)),
            UnaryOp::BoolToInt => Instruction::Copy(self.tied(x)),
            UnaryOp::FloatFromBits | UnaryOp::FloatToBits => match self.memory_or_operand(x) {
                Source::Operand(value) => Instruction::Copy(value),
                memory => Instruction::Extend(Width::I64, memory),
            },
            UnaryOp::IntToFloat | UnaryOp::FloatToInt => Instruction::Unary(op, self.memory_or_operand(x)),
            _ => Instruction::Unary(op, Source::Operand(self.operand(x, Role::Register))),
        }
    }

    fn store(&mut self, store: NodeId, access: Access, value: NodeId) -> Instruction {
        if let Some((load, op, change)) = self.as_update(store)
            && self.schedule.uses[value] == 1
            && self.schedule.uses[load] == 1
        {
            return Instruction::Update(self.update(store, op, change));
        }
        let value = match self.graph.as_constant(value) {
            Some(constant) if matches!(access.width, Width::U8 | Width::U16 | Width::U32) => {
                Source::Immediate(constant as i32)
            }
            _ => self.immediate_or_register(value),
        };
        Instruction::Store(access.width, self.address_of(store), value)
    }

    fn call(&mut self, callee: NodeId, arguments: &[NodeId]) -> Instruction {
        let callee = match self.graph[callee].op {
            // No index, so that one spare register can keep the address while the arguments move in.
            Op::Load(access) if self.is_fusable_word(callee) => {
                let base = self.operand(self.graph.input(callee, 0), Role::Register);
                Source::Memory(Address { base, index: None, displacement: access.offset })
            }
            _ => Source::Operand(self.operand(callee, Role::Argument)),
        };
        let first_argument = self.next_operand();
        let mut ints = INT_ARGUMENTS.into_iter();
        let mut floats = (XMM0.0..XMM0.0 + 8).map(Register);
        for &argument in arguments {
            let register = if self.class_of(argument) == Class::Int { ints.next() } else { floats.next() };
            self.argument(argument, register.expect("LIR passes every argument in a register"));
        }
        Instruction::Call { callee, arguments: first_argument..self.next_operand() }
    }

    fn exit(&mut self, status: u32, values: &[NodeId], is_late: impl Fn(NodeId) -> bool) -> Exit {
        let start = self.next_operand();
        for &value in values {
            let operand = self.operand(value, Role::Exit);
            self.code.program.operands[operand].late = is_late(value);
        }
        Exit { status, values: start..self.next_operand() }
    }
}
