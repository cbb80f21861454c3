//! Infers types, ranges, classes and constants together, by sparse conditional propagation over SSA.
//!
//! It starts by assuming that nothing runs, and learns otherwise one edge and one value at a time. Knowledge only
//! widens, and can do so a bounded number of times, so the work is linear in the size of the SSA form. What each opcode
//! does is in `rules`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use jitlab_bytecode::{Function, FunctionId, HandlerKind, Opcode, Operand, Pc, TypeSet};
use jitlab_graph::{Id, Lists};

use super::cfg::{Block, Cfg, EdgeId, EdgeKind};
use super::knowledge::Knowledge;
use super::range::Range;
use super::rules::{self, Rules, branches};
use super::ssa::{Definition, PhiInput, PhiInputId, Ssa, User, Value};
use crate::context::Context;
use crate::table::Table;

/// A range may grow this often round a loop before it is widened, which lets a masked or wrapped value settle.
const EXACT_GROWTH: u8 = 2;

/// A range that has grown this often is given up, whatever made it grow.
const MOST_GROWTH: u8 = 16;

pub struct Inference {
    pub(crate) ssa: Ssa,
    /// The values of SSA, and after them one for each literal, for `$this`, and for any other operand.
    values: Table<Value, Knowledge>,
    operands: Vec<[Value; 3]>,
    is_taken: Table<EdgeId, bool>,
    is_reached: Vec<bool>,
    /// All that the function's `Return`s are given.
    pub(crate) returned: Knowledge,
}

impl Inference {
    /// `None` if the function is too large.
    pub(crate) fn from_scratch(id: FunctionId, function: &Function, context: &Context) -> Option<Self> {
        Some(Self::of(id, function, Ssa::of(function, Rc::new(Cfg::of(function)))?, context))
    }

    pub(crate) fn of(id: FunctionId, function: &Function, ssa: Ssa, context: &Context) -> Self {
        let (values, operands) = starting_values(function, &ssa);
        let edge_count = ssa.cfg.edges.len();
        let mut solver = Solver {
            rules: Rules { id, function, context },
            ssa: &ssa,
            operands: &operands,
            phi_inputs_on: &Lists::group(edge_count, ssa.phi_inputs.iter().map(|(id, input)| (input.edge, id))),
            growth: Table::filled(values.len(), 0),
            values,
            is_taken: Table::filled(edge_count, false),
            is_reached: vec![false; function.code.len()],
            returned: Knowledge::NEVER,
            new_blocks: BinaryHeap::new(),
            outdated: Vec::new(),
        };
        solver.solve();
        let Solver { values, is_taken, is_reached, returned, .. } = solver;
        Self { ssa, values, operands, is_taken, is_reached, returned }
    }

    pub(crate) fn value(&self, value: Value) -> &Knowledge {
        &self.values[value]
    }

    /// Anything at all, for what SSA does not name.
    pub(crate) fn types(&self, value: Option<Value>) -> TypeSet {
        value.map_or(TypeSet::all(), |value| self.values[value].types)
    }

    /// The slot or literal that is operand `position` of the instruction.
    pub fn input(&self, pc: Pc, position: usize) -> &Knowledge {
        &self.values[self.operands[pc as usize][position]]
    }

    /// What the instruction computes, if anything.
    pub fn result(&self, pc: Pc) -> Option<&Knowledge> {
        self.ssa.names(pc).result.map(|result| &self.values[result])
    }

    /// If not, the instruction never runs, and what is known about its values means nothing.
    pub fn is_reached(&self, pc: Pc) -> bool {
        self.is_reached[pc as usize]
    }

    /// Whether the branch at `pc` jumps, if it always goes the same way.
    pub fn jumps(&self, pc: Pc) -> Option<bool> {
        let cfg = &self.ssa.cfg;
        let takes = |kind| cfg.outgoing(cfg.block_at(pc)).any(|(id, edge)| edge.kind == kind && self.is_taken[id]);
        let jumps = takes(EdgeKind::Jump);
        (jumps != takes(EdgeKind::Next)).then_some(jumps)
    }
}

/// What is known before anything runs, and where each instruction's operands are in that table.
fn starting_values(function: &Function, ssa: &Ssa) -> (Table<Value, Knowledge>, Vec<[Value; 3]>) {
    let mut values = Table::with_capacity(ssa.definitions.len() + function.literals.len() + 2);
    for (_, definition) in ssa.definitions.iter() {
        values.push(match *definition {
            Definition::Entry(variable) => rules::on_entry(function, variable).into(),
            Definition::Caught(HandlerKind::Catch) => TypeSet::OBJECT.into(),
            Definition::Caught(HandlerKind::Finally) => TypeSet::all().into(),
            Definition::Phi | Definition::Instr(_) => Knowledge::NEVER,
        });
    }
    for literal in &function.literals {
        values.push(literal.clone().into());
    }
    let unknown = values.push(TypeSet::all().into());
    let mut this = None;
    let operands = (0..).zip(&function.code).map(|(pc, instr)| {
        let mut value_of = |name, operand| match (name, operand) {
            (Some(value), _) => value,
            (None, Operand::Const(index)) => Value::new(ssa.definitions.len() + index as usize),
            (None, Operand::This) => *this.get_or_insert_with(|| values.push(Knowledge::object(b"static"[..].into()))),
            (None, _) => unknown,
        };
        let [a, b, c] = ssa.names(pc).inputs;
        [value_of(a, instr.a), value_of(b, instr.b), value_of(c, instr.c)]
    });
    let operands = operands.collect();
    (values, operands)
}

struct Solver<'a> {
    rules: Rules<'a>,
    ssa: &'a Ssa,
    operands: &'a [[Value; 3]],
    phi_inputs_on: &'a Lists<EdgeId, PhiInputId>,
    values: Table<Value, Knowledge>,
    /// How often each value's range has grown after something has read it.
    growth: Table<Value, u8>,
    is_taken: Table<EdgeId, bool>,
    is_reached: Vec<bool>,
    returned: Knowledge,
    /// Earliest first, so that a join is usually visited after all the ways into it, and only once.
    new_blocks: BinaryHeap<Reverse<Block>>,
    /// Users that have been evaluated, with an input that has widened since.
    outdated: Vec<User>,
}

impl Solver<'_> {
    fn solve(&mut self) {
        self.take_edges(Cfg::entry(), |_| true);
        while let Some(Reverse(block)) = self.new_blocks.pop() {
            let pcs = self.ssa.cfg.pcs(block);
            if self.is_reached[pcs.start as usize] {
                continue;
            }
            for pc in pcs {
                self.is_reached[pc as usize] = true;
                self.evaluate(pc);
            }
            if !self.rules.function.handlers.is_empty() {
                self.take_edges(block, EdgeKind::is_exception);
            }
            while let Some(user) = self.outdated.pop() {
                match user {
                    User::Instr(pc) => self.evaluate(pc),
                    User::Phi(input) => self.merge(self.ssa.phi_inputs[input]),
                }
            }
        }
    }

    /// An edge that was taken before is passed again, since its branch may now narrow less than it did.
    fn take_edges(&mut self, block: Block, is_chosen: impl Fn(EdgeKind) -> bool) {
        for (id, edge) in self.ssa.cfg.outgoing(block).filter(|(_, edge)| is_chosen(edge.kind)) {
            if !std::mem::replace(&mut self.is_taken[id], true) {
                self.new_blocks.push(Reverse(edge.to));
            }
            for &input in &self.phi_inputs_on[id] {
                self.merge(self.ssa.phi_inputs[input]);
            }
        }
    }

    fn merge(&mut self, input: PhiInput) {
        let value = &self.values[input.value];
        let edge = self.ssa.cfg.edges[input.edge];
        let (arriving, limit) = match (edge.kind, self.ssa.cfg.pcs(edge.from).next_back()) {
            (EdgeKind::Exception { .. }, _) => (rules::interrupted(value), Range::FULL),
            (_, Some(last))
                if let Some(position) = self.operands[last as usize].iter().position(|&it| it == input.value)
                    && let branch = &self.rules.function.code[last as usize]
                    && !self.rules.context.hooked.contains(branch.op) =>
            {
                let jumps = edge.kind == EdgeKind::Jump;
                let limit = branches::range_that_goes(branch, self.inputs(last), position, jumps);
                (value.restricted_to(branches::types_that_go(branch, value.types, jumps)).within(limit), limit)
            }
            _ => (value.clone(), Range::FULL),
        };
        // A counter would otherwise grow by one for each turn of its loop. The loop's own test says how far it can go.
        let closes_loop = edge.to <= edge.from && self.growth[input.phi] >= EXACT_GROWTH;
        self.widen(input.phi, &arriving, closes_loop.then_some(limit));
    }

    fn inputs(&self, pc: Pc) -> rules::Inputs<'_> {
        let [a, b, c] = self.operands[pc as usize];
        [&self.values[a], &self.values[b], &self.values[c]]
    }

    fn evaluate(&mut self, pc: Pc) {
        let instr = &self.rules.function.code[pc as usize];
        let names = self.ssa.names(pc);
        let inputs = self.inputs(pc);
        if inputs.iter().any(|input| input.types.is_empty()) {
            return;
        }
        let block = self.ssa.cfg.block_at(pc);
        let ends_block = self.ssa.cfg.pcs(block).end == pc + 1;
        let is_decidable = instr.op.jumps() && !self.rules.context.hooked.contains(instr.op);
        let jumps = if is_decidable { branches::jumps(instr, inputs) } else { None };
        let changed = names.changed.map(|value| (value, self.rules.changed(instr, inputs)));
        let mut result = names.result.map(|value| (value, self.rules.result(instr, inputs)));
        if self.rules.function.discards_result(pc) {
            result = result.map(|(value, known)| (value, known.or(TypeSet::NULL)));
        }
        if instr.op == Opcode::Return {
            self.returned.join(&inputs[0].read());
        }

        if let Some((value, changed)) = &changed {
            self.widen(*value, changed, None);
        }
        if let Some((value, result)) = &result {
            self.widen(*value, result, None);
            if let Some((assigned, overwritten)) = names.assigned.zip(names.overwritten) {
                self.widen(assigned, &rules::assigned(self.values[overwritten].types, result), None);
            }
        }
        if ends_block {
            self.take_edges(block, |kind| match kind {
                EdgeKind::Next => jumps != Some(true),
                EdgeKind::Jump => jumps != Some(false),
                EdgeKind::Exception { .. } => false,
            });
        }
    }

    /// With a `limit`, a bound of the range that moves at all moves that far.
    fn widen(&mut self, value: Value, by: &Knowledge, limit: Option<Range>) {
        let known = &mut self.values[value];
        let before = known.range;
        if !known.join(by) {
            return;
        }
        let waiting = self.outdated.len();
        for &user in &self.ssa.users[value] {
            let has_read_it = match user {
                User::Instr(pc) => self.is_reached[pc as usize],
                User::Phi(input) => self.is_taken[self.ssa.phi_inputs[input].edge],
            };
            if has_read_it {
                self.outdated.push(user);
            }
        }
        if self.outdated.len() > waiting && known.range != before && !before.is_empty() {
            self.growth[value] += 1;
            if let Some(limit) = if self.growth[value] < MOST_GROWTH { limit } else { Some(Range::FULL) } {
                known.range = known.range.widened(before, limit);
            }
        }
    }
}
