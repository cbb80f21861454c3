//! Infers types and constants together, by sparse conditional propagation over SSA.
//!
//! It starts by assuming that nothing runs, and learns otherwise one edge and one value at a time. Knowledge only
//! widens, and can do so about a dozen times, so the work is linear in the size of the SSA form. The rules are in
//! `type_rules`.

use std::rc::Rc;

use jitlab_bytecode::{Function, HandlerKind, Instr, Operand, Pc, TypeSet};

use super::callees::Callees;
use super::cfg::{Block, Cfg, EdgeId, EdgeKind};
use super::knowledge::Knowledge;
use super::ssa::{Definition, PhiInput, PhiInputId, Ssa, User, Value};
use super::type_rules;
use crate::table::{Groups, Table};

pub struct Inference {
    pub ssa: Rc<Ssa>,
    values: Table<Value, Knowledge>,
    is_taken: Table<EdgeId, bool>,
    is_reached: Vec<bool>,
}

impl Inference {
    pub fn of(function: &Function, ssa: Rc<Ssa>, callees: &Callees) -> Self {
        let mut values = Table::with_capacity(ssa.definitions.len());
        for (_, definition) in ssa.definitions.iter() {
            values.push(Knowledge::from(match *definition {
                Definition::Entry(variable) => type_rules::on_entry(function, variable),
                Definition::Caught(HandlerKind::Catch) => TypeSet::OBJECT,
                Definition::Caught(HandlerKind::Finally) => TypeSet::all(),
                Definition::Phi | Definition::Instr(_) => TypeSet::empty(),
            }));
        }
        let edge_count = ssa.cfg.edges.len();
        let mut solver = Solver {
            function,
            callees,
            ssa: &ssa,
            phi_inputs_on: &Groups::new(edge_count, ssa.phi_inputs.iter().map(|(id, input)| (input.edge, id))),
            known: Self {
                ssa: ssa.clone(),
                values,
                is_taken: Table::filled(edge_count, false),
                is_reached: vec![false; function.code.len()],
            },
            new_edges: Vec::new(),
            outdated: Vec::new(),
        };
        solver.solve();
        solver.known
    }

    pub fn value(&self, value: Value) -> &Knowledge {
        &self.values[value]
    }

    /// Anything at all, for what SSA does not name.
    pub fn types(&self, value: Option<Value>) -> TypeSet {
        value.map_or(TypeSet::all(), |value| self.values[value].types)
    }

    /// The slot or literal that is operand `position` of the instruction.
    pub fn input(&self, function: &Function, pc: Pc, position: usize) -> Knowledge {
        match (self.ssa.names(pc).inputs[position], function.code[pc as usize].inputs()[position]) {
            (Some(value), _) => self.values[value].clone(),
            (None, Operand::Const(index)) => function.literals[index as usize].clone().into(),
            (None, Operand::This) => TypeSet::OBJECT.into(),
            (None, _) => TypeSet::all().into(),
        }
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

struct Solver<'a> {
    function: &'a Function,
    callees: &'a Callees<'a>,
    ssa: &'a Ssa,
    phi_inputs_on: &'a Groups<EdgeId, PhiInputId>,
    known: Inference,
    new_edges: Vec<EdgeId>,
    /// Users that have been evaluated, with an input that has widened since.
    outdated: Vec<User>,
}

impl Solver<'_> {
    fn solve(&mut self) {
        self.take_edges(Cfg::entry(), |_| true);
        while let Some(edge) = self.new_edges.pop() {
            self.follow(edge);
            while let Some(user) = self.outdated.pop() {
                match user {
                    User::Instr(pc) => self.evaluate(pc),
                    User::Phi(input) => self.merge(self.ssa.phi_inputs[input]),
                }
            }
        }
    }

    fn take_edges(&mut self, block: Block, is_chosen: impl Fn(EdgeKind) -> bool) {
        for (id, edge) in self.ssa.cfg.outgoing(block) {
            if is_chosen(edge.kind) && !std::mem::replace(&mut self.known.is_taken[id], true) {
                self.new_edges.push(id);
            }
        }
    }

    fn follow(&mut self, edge: EdgeId) {
        for &input in &self.phi_inputs_on[edge] {
            self.merge(self.ssa.phi_inputs[input]);
        }
        let block = self.ssa.cfg.edges[edge].to;
        let pcs = self.ssa.cfg.pcs(block);
        if !self.known.is_reached(pcs.start) {
            for pc in pcs {
                self.evaluate(pc);
                self.known.is_reached[pc as usize] = true;
            }
            self.take_edges(block, |kind| matches!(kind, EdgeKind::Exception { .. }));
        }
    }

    fn merge(&mut self, input: PhiInput) {
        let value = self.known.value(input.value);
        let edge = self.ssa.cfg.edges[input.edge];
        let arriving = match (edge.kind, self.ssa.cfg.pcs(edge.from).last()) {
            // An update that throws half way may have made an undefined variable null.
            (EdgeKind::Exception { .. }, _) if value.types.contains(TypeSet::UNDEF) => {
                (value.types | TypeSet::NULL).into()
            }
            (EdgeKind::Next | EdgeKind::Jump, Some(last)) if self.ssa.names(last).inputs[0] == Some(input.value) => {
                let branch = &self.function.code[last as usize];
                value.restricted_to(type_rules::types_that_go(branch, value.types, edge.kind == EdgeKind::Jump))
            }
            _ => value.clone(),
        };
        self.widen(input.phi, arriving);
    }

    fn evaluate(&mut self, pc: Pc) {
        let instr: &Instr = &self.function.code[pc as usize];
        let names = self.ssa.names(pc);
        let inputs = [0, 1].map(|position| self.known.input(self.function, pc, position));
        if inputs.iter().any(|input| input.types.is_empty()) {
            return;
        }
        if let Some(changed) = names.changed {
            self.widen(changed, type_rules::changed(self.function, instr, &inputs));
        }
        if let Some(result) = names.result {
            let value = type_rules::result(self.function, self.callees, instr, &inputs);
            if let Some(assigned) = names.assigned {
                self.widen(assigned, type_rules::assigned(self.known.types(names.overwritten), value.clone()));
            }
            self.widen(result, value);
        }
        let block = self.ssa.cfg.block_at(pc);
        if self.ssa.cfg.pcs(block).end == pc + 1 {
            let jumps = type_rules::jumps(instr, &inputs);
            self.take_edges(block, |kind| match kind {
                EdgeKind::Next => jumps != Some(true),
                EdgeKind::Jump => jumps != Some(false),
                EdgeKind::Exception { .. } => false,
            });
        }
    }

    fn widen(&mut self, value: Value, by: Knowledge) {
        if self.known.values[value].join(by) {
            self.outdated.extend(self.ssa.users[value].iter().filter(|user| match **user {
                User::Instr(pc) => self.known.is_reached(pc),
                User::Phi(input) => self.known.is_taken[self.ssa.phi_inputs[input].edge],
            }));
        }
    }
}
