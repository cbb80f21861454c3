//! The forms that an input can take inside an instruction: a register, an immediate, an address or a fused load.

use super::Selector;
use crate::graph::{Access, Op};
use crate::id::{NodeId, OperandId, ValueId};
use crate::regalloc::program::{Class, Operand, Register, Role};
use crate::target::x64::instruction::{Address, Source, Test};
use jitlab_lir::{IntOp, Type, Width};
use jitlab_machine::x64::Alu;

/// How many nodes may lie between a load and the user that takes it in. Each must be checked for aliasing.
const FUSION_WINDOW: usize = 24;

impl Selector<'_> {
    pub(super) fn next_operand(&self) -> u32 {
        self.code.program.operands.len() as u32
    }

    /// Asks for the value of `node`, which will therefore get an instruction of its own.
    pub(super) fn operand(&mut self, node: NodeId, role: Role) -> OperandId {
        if role != Role::Exit
            && let Some(copy) = self.rematerialize(node)
        {
            return self.mention(copy, role);
        }
        self.is_wanted[node] = true;
        let value = self.value_of(node);
        self.mention(value, role)
    }

    pub(super) fn value_of(&mut self, node: NodeId) -> ValueId {
        if self.values[node] == ValueId::NONE {
            self.values[node] = self.new_value(self.class_of(node), self.graph.as_constant(node));
        }
        self.values[node]
    }

    pub(super) fn class_of(&self, node: NodeId) -> Class {
        if self.graph[node].ty == Some(Type::F64) { Class::Float } else { Class::Int }
    }

    fn new_value(&mut self, class: Class, constant: Option<i64>) -> ValueId {
        self.code.program.classes.push(class);
        self.code.program.constants.push(constant);
        ValueId::new(self.code.program.value_count() - 1)
    }

    /// A value of the root's own, if `node` is a parameter plus a constant. Such a sum is usually an address in a frame
    /// that is live anyway, so one `lea` is cheaper than a register or a slot.
    fn rematerialize(&mut self, node: NodeId) -> Option<ValueId> {
        let graph = self.graph;
        let (parameter, addend) = graph.as_int_with_constant(node, IntOp::Add)?;
        let is_shared = self.schedule.uses[node] > 1 || self.schedule.blocks[node] != self.block;
        let is_frame = matches!(graph[parameter].op, Op::Parameter(_)) && self.address_uses[parameter] > 0;
        // A jump may pass more such sums than there are registers, and an exit can only undo a check's own operands.
        let takes_copies = !matches!(graph[self.root].op, Op::Jump | Op::Checked { .. });
        if !(graph.options.rematerialization && is_shared && is_frame && takes_copies) {
            return None;
        }
        let addend = addend.try_into().ok()?;
        let copy = self.new_value(Class::Int, None);
        self.copies.push((copy, parameter, addend));
        Some(copy)
    }

    pub(super) fn mention(&mut self, value: ValueId, role: Role) -> OperandId {
        self.code.program.operands.push(Operand { value, role, late: false, tied: false, hint: None });
        OperandId(self.next_operand() - 1)
    }

    pub(super) fn tied(&mut self, node: NodeId) -> OperandId {
        let operand = self.operand(node, Role::Any);
        self.code.program.operands[operand].tied = true;
        operand
    }

    pub(super) fn argument(&mut self, node: NodeId, register: Register) -> OperandId {
        let operand = self.operand(node, Role::Argument);
        self.code.program.operands[operand].hint = Some(register);
        operand
    }

    pub(super) fn immediate(&self, node: NodeId) -> Option<i32> {
        self.graph.as_constant(node)?.try_into().ok()
    }

    pub(super) fn immediate_or_register(&mut self, node: NodeId) -> Source {
        self.immediate(node).map_or_else(|| Source::Operand(self.operand(node, Role::Register)), Source::Immediate)
    }

    pub(super) fn memory_or_operand(&mut self, node: NodeId) -> Source {
        if self.is_fusable_word(node) {
            Source::Memory(self.address_of(node))
        } else {
            Source::Operand(self.operand(node, Role::Any))
        }
    }

    pub(super) fn source(&mut self, node: NodeId) -> Source {
        self.immediate(node).map_or_else(|| self.memory_or_operand(node), Source::Immediate)
    }

    pub(super) fn tied_source(&mut self, node: NodeId) -> Source {
        Source::Operand(self.tied(node))
    }

    /// Swaps commutative inputs if that puts a fusable load on the right, where memory can go.
    pub(super) fn load_last(&self, commutes: bool, x: NodeId, y: NodeId) -> (NodeId, NodeId) {
        if commutes && self.is_fusable_word(x) && self.graph.as_constant(y).is_none() { (y, x) } else { (x, y) }
    }

    /// The inputs of `mov result, left; op result, right`, where the move must not overwrite `right`.
    pub(super) fn two_address(&mut self, commutes: bool, x: NodeId, y: NodeId) -> (Source, Source) {
        let (x, y) = self.load_last(commutes, x, y);
        let left = self.tied_source(x);
        let first = self.next_operand() as usize;
        let right = self.source(y);
        let can_swap = commutes && matches!(right, Source::Operand(_));
        for operand in &mut self.code.program.operands[first..] {
            operand.tied = can_swap;
            operand.late = !can_swap;
        }
        (left, right)
    }

    /// What `node` loads, if it could do so at the root instead.
    pub(super) fn as_sinkable_load(&self, node: NodeId) -> Option<Access> {
        let Op::Load(access) = self.graph[node].op else { return None };
        let schedule = self.schedule;
        if !self.may_fuse || schedule.blocks[node] != self.block {
            return None;
        }
        let between = &schedule.order[schedule.positions[node] as usize..schedule.positions[self.root] as usize];
        let read = (self.graph.input(node, 0), access);
        // Past a call, the address would need a saved register just as the value does.
        let is_barrier =
            |&other: &NodeId| matches!(self.graph[other].op, Op::Call { .. }) || self.graph.may_write(other, read);
        (between.len() <= FUSION_WINDOW && !between.iter().any(is_barrier)).then_some(access)
    }

    pub(super) fn fusable_width(&self, node: NodeId) -> Option<Width> {
        if self.schedule.uses[node] == 1 { self.as_sinkable_load(node).map(|access| access.width) } else { None }
    }

    pub(super) fn is_fusable_word(&self, node: NodeId) -> bool {
        matches!(self.fusable_width(node), Some(Width::I64 | Width::F64))
    }

    /// The address of a load or store.
    pub(super) fn address_of(&mut self, node: NodeId) -> Address {
        let (Op::Load(access) | Op::Store(access)) = self.graph[node].op else {
            unreachable!("{node:?} has no address")
        };
        let base = self.graph.input(node, 0);
        match self.graph.as_binary(base, Op::Int(IntOp::Add)) {
            // A sum that is needed anyway is cheaper as one register than as two.
            Some((x, y))
                if self.graph.options.address_modes
                    && self.schedule.uses[base] == self.address_uses[base]
                    && self.is_in_this_loop(base) =>
            {
                self.indexed(x, y, access.offset)
            }
            _ => Address { base: self.operand(base, Role::Register), index: None, displacement: access.offset },
        }
    }

    /// `x + y` as an address, if `lea` would save an instruction.
    pub(super) fn sum_as_address(&mut self, x: NodeId, y: NodeId) -> Option<Address> {
        let is_private =
            |node| self.graph.options.address_modes && self.schedule.uses[node] == 1 && self.is_in_this_loop(node);
        if let Some(displacement) = self.immediate(y) {
            let (a, b) = self.graph.as_binary(x, Op::Int(IntOp::Add)).filter(|_| is_private(x))?;
            return Some(self.indexed(a, b, displacement));
        }
        [x, y].iter().any(|&node| is_private(node) && self.as_scaled(node).is_some()).then(|| self.indexed(x, y, 0))
    }

    fn indexed(&mut self, x: NodeId, y: NodeId, displacement: i32) -> Address {
        let (base, (index, shift)) = match (self.as_scaled(x), self.as_scaled(y)) {
            (_, Some(scaled)) => (x, scaled),
            (Some(scaled), None) => (y, scaled),
            (None, None) => (x, (y, 0)),
        };
        let [base, index] = [base, index].map(|node| self.operand(node, Role::Register));
        Address { base, index: Some((index, shift)), displacement }
    }

    fn as_scaled(&self, node: NodeId) -> Option<(NodeId, u8)> {
        let (index, shift) = self.graph.as_int_with_constant(node, IntOp::Shl)?;
        (0..=3).contains(&shift).then_some((index, shift as u8))
    }

    /// False for what code motion has hoisted, which must not be pulled back in.
    fn is_in_this_loop(&self, node: NodeId) -> bool {
        self.cfg.loops.innermost(self.schedule.blocks[node]) == self.cfg.loops.innermost(self.block)
    }

    /// The load, the operation and its other input, if `store` writes back a changed copy of what it overwrites.
    pub(super) fn as_update(&self, store: NodeId) -> Option<(NodeId, Alu, NodeId)> {
        let (Op::Store(access), &[base, value]) = (self.graph[store].op, self.graph.inputs(store)) else { return None };
        let (Op::Int(op), &[x, y]) = (self.graph[value].op, self.graph.inputs(value)) else { return None };
        let is_old_value = |node| self.as_sinkable_load(node) == Some(access) && self.graph.input(node, 0) == base;
        if is_old_value(x) {
            Some((x, Alu::of(op)?, y))
        } else {
            (op != IntOp::Sub && is_old_value(y)).then_some((y, Alu::of(op)?, x))
        }
    }

    pub(super) fn update(&mut self, store: NodeId, op: Alu, change: NodeId) -> Test {
        let Op::Store(access) = self.graph[store].op else { unreachable!("{store:?} is not a store") };
        let (op, change) = match (op, self.immediate_or_register(change)) {
            (Alu::Add, Source::Immediate(step @ -127..0)) => (Alu::Sub, Source::Immediate(-step)),
            unchanged => unchanged,
        };
        Test::Alu(op, access.width, Source::Memory(self.address_of(store)), change)
    }
}
