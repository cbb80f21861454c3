//! Static single assignment form, as a side table: a name for each value that a variable or a temporary ever holds.
//!
//! The bytecode is not rewritten, so there is nothing to translate back.

use std::rc::Rc;

use jitlab_bytecode::{Function, HandlerKind, Opcode, Operand, Output, Pc};
use jitlab_graph::{Id, Lists, id};

use super::cfg::{Block, Cfg, EdgeId, EdgeKind};
use super::dominance::Dominance;
use super::phi_placement::{self, Slot, Slots};
use crate::table::Table;

/// Longer functions are not analysed.
const MOST_INSTRUCTIONS: usize = 50_000;

id!(Value, "v");
id!(PhiInputId, "i");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// What this variable holds when the function starts.
    Entry(u32),
    Caught(HandlerKind),
    Phi,
    Instr(Pc),
}

#[derive(Clone, Copy, Debug)]
pub enum User {
    /// As an input, as a call's argument, or as what it overwrites.
    Instr(Pc),
    Phi(PhiInputId),
}

/// An exception edge gives a phi several inputs: each value that the slot holds in the block it leaves.
#[derive(Clone, Copy, Debug)]
pub struct PhiInput {
    pub phi: Value,
    pub edge: EdgeId,
    pub value: Value,
}

/// The values that one instruction reads and defines, in the order that it does so.
#[derive(Clone, Copy, Debug, Default)]
pub struct Names {
    pub inputs: [Option<Value>; 3],
    /// What `a` holds once it has been changed in place.
    pub changed: Option<Value>,
    /// What the instruction computes, and so what a temporary `dst` holds.
    pub result: Option<Value>,
    /// What a variable `dst` held.
    pub overwritten: Option<Value>,
    /// What a variable `dst` holds next. It is not the result if the variable is a reference.
    pub assigned: Option<Value>,
}

impl Names {
    /// What the instruction leaves in its `dst`.
    pub fn stored_in(&self, dst: Operand) -> Option<Value> {
        if matches!(dst, Operand::Temp(_)) { self.result } else { self.assigned }
    }
}

pub struct Ssa {
    pub cfg: Rc<Cfg>,
    pub definitions: Table<Value, Definition>,
    pub phi_inputs: Table<PhiInputId, PhiInput>,
    pub users: Lists<Value, User>,
    /// The dominator tree.
    pub children: Lists<Block, Block>,
    slots: Slots,
    phis: Lists<Block, (Slot, Value)>,
    names: Vec<Names>,
}

impl Ssa {
    /// `None` if the function is too large.
    pub fn of(function: &Function, cfg: Rc<Cfg>) -> Option<Self> {
        if function.code.len() > MOST_INSTRUCTIONS {
            return None;
        }
        let slots = Slots::of(function);
        let dominance = Dominance::of(&cfg);
        let placed = phi_placement::place(function, &cfg, &dominance, slots)?;
        let mut definitions = Table::with_capacity(placed.len() + slots.variables + 2 * function.code.len());
        let phis: Vec<_> =
            placed.iter().map(|&(block, slot)| (block, (slot, definitions.push(Definition::Phi)))).collect();
        let phis = Lists::group(cfg.block_count(), phis.iter().copied());
        let mut renamer = Renamer {
            function,
            cfg: &cfg,
            slots,
            phis: &phis,
            current: Table::filled(slots.count, None),
            shadowed: Vec::with_capacity(function.code.len()),
            definitions,
            phi_inputs: Table::with_capacity(2 * placed.len()),
            uses: Vec::with_capacity(2 * (function.code.len() + placed.len())),
            names: vec![Names::default(); function.code.len()],
        };
        renamer.walk(&dominance);
        let Renamer { definitions, phi_inputs, uses, names, .. } = renamer;
        let users = Lists::group(definitions.len(), uses.iter().copied());
        Some(Self { cfg, definitions, phi_inputs, users, children: dominance.children, slots, phis, names })
    }

    /// The slots that get a new name where the block starts.
    pub fn phis(&self, block: Block) -> impl Iterator<Item = (Operand, Value)> {
        self.phis[block].iter().map(|&(slot, phi)| (self.slots.operand(slot), phi))
    }

    /// For each phi, the values that it merges.
    pub fn merged_values(&self) -> Lists<Value, Value> {
        Lists::group(self.definitions.len(), self.phi_inputs.iter().map(|(_, input)| (input.phi, input.value)))
    }

    /// Empty for unreachable code. Variables have no names if other code can reach them by name.
    pub fn names(&self, pc: Pc) -> &Names {
        &self.names[pc as usize]
    }
}

struct Renamer<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    slots: Slots,
    /// Sorted by slot.
    phis: &'a Lists<Block, (Slot, Value)>,
    current: Table<Slot, Option<Value>>,
    /// What to put back in `current` on leaving a subtree of the dominator tree.
    shadowed: Vec<(Slot, Option<Value>)>,
    definitions: Table<Value, Definition>,
    phi_inputs: Table<PhiInputId, PhiInput>,
    uses: Vec<(Value, User)>,
    names: Vec<Names>,
}

impl Renamer<'_> {
    fn walk(&mut self, dominance: &Dominance) {
        for index in 0..self.slots.variables {
            self.current[Slot::new(index)] = Some(self.definitions.push(Definition::Entry(index as u32)));
        }
        let mut work = vec![(Cfg::entry(), 0)];
        while let Some((block, depth)) = work.pop() {
            for (slot, value) in self.shadowed.drain(depth..).rev() {
                self.current[slot] = value;
            }
            self.block(block);
            work.extend(dominance.children[block].iter().map(|&child| (child, self.shadowed.len())));
        }
    }

    fn block(&mut self, block: Block) {
        for &(slot, phi) in &self.phis[block] {
            self.bind(slot, phi);
        }
        self.leave(block, EdgeKind::is_exception);
        if block != Cfg::entry() {
            for pc in self.cfg.pcs(block) {
                self.operands(block, pc);
                if self.function.code[pc as usize].op.jumps() {
                    self.leave(block, |kind| kind == EdgeKind::Jump);
                }
                self.destination(block, pc);
            }
        }
        self.leave(block, |kind| kind == EdgeKind::Next);
    }

    fn operands(&mut self, block: Block, pc: Pc) {
        let instr = &self.function.code[pc as usize];
        let mut read = |operand| self.read(self.slots.named_by(operand)?, pc);
        let inputs = [read(instr.a), read(instr.b), read(instr.c)];
        if matches!(instr.op, Opcode::Call | Opcode::CallForRef) {
            for argument in instr.consumed().filter(|&temp| Operand::Temp(temp) != instr.a) {
                self.read(self.slots.temp(argument), pc);
            }
        }
        let changed = self.slots.changed_by(instr).map(|slot| self.define(block, slot, pc));
        self.names[pc as usize] = Names { inputs, changed, ..Names::default() };
    }

    fn destination(&mut self, block: Block, pc: Pc) {
        let instr = &self.function.code[pc as usize];
        if instr.op.info().output == Output::Nothing {
            return;
        }
        let mut names = self.names[pc as usize];
        if let Operand::Temp(temp) = instr.dst {
            names.result = Some(self.define(block, self.slots.temp(temp), pc));
        } else {
            names.result = Some(self.definitions.push(Definition::Instr(pc)));
            if let Some(slot) = self.slots.named_by(instr.dst) {
                names.overwritten = self.read(slot, pc);
                names.assigned = Some(self.define(block, slot, pc));
            }
        }
        self.names[pc as usize] = names;
    }

    fn read(&mut self, slot: Slot, pc: Pc) -> Option<Value> {
        self.current[slot].inspect(|&value| self.uses.push((value, User::Instr(pc))))
    }

    /// Handlers see the new value as well as the old: releasing the old one may run a destructor that throws.
    fn define(&mut self, block: Block, slot: Slot, pc: Pc) -> Value {
        let value = self.definitions.push(Definition::Instr(pc));
        self.bind(slot, value);
        for (id, edge) in self.cfg.outgoing(block) {
            if matches!(edge.kind, EdgeKind::Exception { temp, .. } if slot < self.slots.temp(temp))
                && let Ok(position) = self.phis[edge.to].binary_search_by_key(&slot, |&(slot, _)| slot)
            {
                self.feed(PhiInput { phi: self.phis[edge.to][position].1, edge: id, value });
            }
        }
        value
    }

    fn bind(&mut self, slot: Slot, value: Value) {
        self.shadowed.push((slot, self.current[slot].replace(value)));
    }

    /// Passes the current values to the phis at the other end of the chosen edges.
    fn leave(&mut self, block: Block, is_chosen: impl Fn(EdgeKind) -> bool) {
        for (id, edge) in self.cfg.outgoing(block).filter(|(_, edge)| is_chosen(edge.kind)) {
            for &(slot, phi) in &self.phis[edge.to] {
                let value = match edge.kind {
                    EdgeKind::Exception { kind, temp } if slot == self.slots.temp(temp) => {
                        self.definitions.push(Definition::Caught(kind))
                    }
                    _ => self.current[slot].expect("a temporary is alive on all paths into a block, or on none"),
                };
                self.feed(PhiInput { phi, edge: id, value });
            }
        }
    }

    fn feed(&mut self, input: PhiInput) {
        self.uses.push((input.value, User::Phi(self.phi_inputs.push(input))));
    }
}
