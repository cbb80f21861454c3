//! Decides what the registers hold where control flow joins, and makes each edge agree.

use super::scan::{RegisterFile, Scan};
use super::{Phase, PlannedMove, slot_of};
use crate::id::{BlockId, ValueId};
use crate::regalloc::program::{Class, Location, RegisterSet, Role};
use rustc_hash::FxHashMap;

/// A call in a loop decides where the loop's values live if it runs on at least this share of the iterations.
const FREQUENT: f32 = 0.3;

/// What a loop asks of the registers.
struct Demand {
    /// Its phis, and the values from outside that it uses: the most used first.
    values: Vec<ValueId>,
    evicted: RegisterSet,
    /// By class: the most values that are live at once.
    pressure: [i32; 2],
}

impl Scan<'_> {
    pub fn enter(&mut self, block: BlockId) {
        self.block = block;
        self.inst = self.program.blocks[block].insts.start;
        let sources = self.cfg.earlier_predecessors(block);
        let likelihood = |&from: &BlockId| (self.cfg.frequency[from].to_bits(), self.exits[from].occupied.len());
        let Some(primary) = sources.iter().copied().max_by_key(likelihood) else { return self.enter_function() };
        let before = self.exits[primary];
        if self.cfg.loops.is_header(block) && !self.program.blocks[block].cold {
            self.enter_loop(primary, &before);
        } else {
            self.enter_join(primary, &before, sources);
        }
        for &phi in &self.program.blocks[block].phis {
            self.plan.homes[phi] = Some(self.locate(phi));
        }
    }

    fn enter_function(&mut self) {
        for &(value, register) in &self.program.parameters {
            self.occupy(register, value, true);
            self.plan.homes[value] = Some(Location::Register(register));
        }
        for &(value, register) in &self.program.parameters {
            let web = self.webs.of(value);
            if self.hazards[web].contains(register) {
                self.preferred_registers[web] = None;
                self.relocate(register, self.hazards[web]);
            }
        }
    }

    fn enter_join(&mut self, primary: BlockId, before: &RegisterFile, sources: &[BlockId]) {
        self.adopt(primary);
        for (register, value) in before.contents() {
            let mut others = sources.iter().filter(|&&from| from != primary);
            if self.program.constants[value].is_some() {
                let has_it =
                    |&from: &BlockId| self.exits[from].value(register) == value || self.program.blocks[from].cold;
                if !self.is_wanted(value, self.intervals.blocks[self.block].start) || !others.all(has_it) {
                    self.file.free(register);
                }
            } else if !self.intervals.is_live_in(value, self.block) {
                self.file.free(register);
            } else if !before.dirty.contains(register) && others.any(|&from| self.is_dirty_after(from, value)) {
                self.file.dirty.insert(register);
            }
        }
        if !self.program.blocks[self.block].phis.is_empty() {
            self.place_phis(primary, before);
        }
    }

    fn place_phis(&mut self, primary: BlockId, before: &RegisterFile) {
        // First the phis that can take over their input's register, so that no other phi takes it from them.
        for (phi, input) in self.program.phi_inputs(primary) {
            if let Some(register) = before.find(input).filter(|&register| !self.file.occupied.contains(register)) {
                let preferred =
                    self.preferred_registers[self.webs.of(phi)].filter(|&other| !before.occupied.contains(other));
                let is_free = |&other: &_| self.free_registers(phi).contains(other);
                self.occupy(preferred.filter(is_free).filter(|_| self.is_in_loop()).unwrap_or(register), phi, true);
            }
        }
        for (phi, input) in self.program.phi_inputs(primary) {
            let stays_in_slot = before.find(input).is_none() && self.webs.of(input) == self.webs.of(phi);
            if self.register(phi).is_none()
                && !stays_in_slot
                && let Some(register) = self.choose(phi, self.free_registers(phi), [])
            {
                self.occupy(register, phi, true);
            }
        }
    }

    fn is_in_loop(&self) -> bool {
        self.cfg.loops.innermost(self.block).is_some()
    }

    fn is_dirty_after(&self, block: BlockId, value: ValueId) -> bool {
        self.exits[block].find(value).is_some_and(|register| self.exits[block].dirty.contains(register))
    }

    /// Loads what the loop uses and stores what would be in its way, so that neither happens on each iteration.
    ///
    /// Every value from outside counts as stored. If nothing comes to read its slot, the store is dropped later.
    fn enter_loop(&mut self, primary: BlockId, before: &RegisterFile) {
        let demand = self.demand();
        let inputs: FxHashMap<ValueId, ValueId> = self.program.phi_inputs(primary).collect();
        self.file = RegisterFile::EMPTY;
        for class in [Class::Int, Class::Float] {
            let all = self.target.allocatable[class as usize];
            let (constants, mut values): (Vec<ValueId>, Vec<ValueId>) = (demand.values.iter())
                .filter(|&&value| self.program.classes[value] == class)
                .partition(|&&value| self.program.constants[value].is_some());
            let at_entry = self.pressure()[self.intervals.blocks[self.block].start as usize][class as usize];
            let passing_through = at_entry - values.len() as i32;
            let mut spare = all.len() as i32 - (demand.pressure[class as usize] - passing_through);
            // Under pressure the least used invariants stay in memory, where instructions can read them.
            while spare < 0
                && let Some(index) = values.iter().rposition(|value| !inputs.contains_key(value))
            {
                values.remove(index);
                spare += 1;
            }
            let hoisted = constants.len().min(spare.max(0) as usize);
            values.extend(&constants[..hoisted]);
            values.truncate(all.len());
            spare -= hoisted as i32;

            let is_exposed = |value: &ValueId| match inputs.get(value) {
                Some(_) => !(self.hazards[self.webs.of(*value)] & demand.evicted & all).is_empty(),
                None => !(demand.evicted & all).is_empty(),
            };
            let (mut exposed, sheltered): (Vec<ValueId>, Vec<ValueId>) = values.into_iter().partition(is_exposed);
            exposed.truncate((all - demand.evicted).len());
            self.seat(&exposed, all - demand.evicted, before, &inputs);
            self.seat(&sheltered, all, before, &inputs);

            for register in ((before.occupied & all) - self.file.occupied - demand.evicted).iter() {
                let value = before.value(register);
                if spare > 0 && self.intervals.is_live_in(value, self.block) && self.register(value).is_none() {
                    self.occupy(register, value, false);
                    spare -= 1;
                }
            }
        }
        self.loop_registers[self.block] = self.file.occupied;
    }

    /// Gives each of `values` one of the `allowed` registers: the one that it comes in, if possible.
    fn seat(
        &mut self,
        values: &[ValueId],
        allowed: RegisterSet,
        before: &RegisterFile,
        inputs: &FxHashMap<ValueId, ValueId>,
    ) {
        for may_move in [false, true] {
            for &value in values {
                let free = allowed - self.file.occupied;
                let input = inputs.get(&value).copied();
                let register = match input {
                    _ if self.register(value).is_some() => None,
                    _ if may_move => self.choose(value, free.prefer(free - before.occupied), []),
                    Some(input) if self.intervals.is_live_in(input, self.block) => None,
                    _ => before.find(input.unwrap_or(value)).filter(|&register| free.contains(register)),
                };
                if let Some(register) = register {
                    self.occupy(register, value, input.is_some());
                    self.preferred_registers[self.webs.of(value)] = Some(register);
                }
            }
        }
    }

    fn pressure(&self) -> &[[i32; 2]] {
        self.pressure.get_or_init(|| self.intervals.pressure(self.program))
    }

    fn demand(&self) -> Demand {
        let program = self.program;
        let header = self.block;
        // A phi in memory costs a store as well as its loads.
        let mut weights: FxHashMap<ValueId, f32> =
            program.blocks[header].phis.iter().map(|&phi| (phi, self.cfg.frequency[header])).collect();
        let mut demand = Demand { values: Vec::new(), evicted: RegisterSet::EMPTY, pressure: [0; 2] };
        for block in self.cfg.blocks_of_loop(header).filter(|&block| !program.blocks[block].cold) {
            let frequency = self.cfg.frequency[block];
            let span = self.intervals.blocks[block];
            for inst in program.blocks[block].insts.clone() {
                if frequency >= FREQUENT * self.cfg.frequency[header] {
                    demand.evicted = demand.evicted | program.insts[inst].evicts();
                }
                for (_, operand) in program.inputs_of(inst) {
                    let is_used = match operand.role {
                        Role::Exit => false,
                        Role::Argument => program.constants[operand.value].is_none(),
                        _ => true,
                    };
                    let (home, definition) = self.intervals.definitions[operand.value];
                    if is_used && (home < header || definition == self.intervals.blocks[header].start) {
                        *weights.entry(operand.value).or_default() += frequency;
                    }
                }
            }
            for live in &self.pressure()[span.start as usize..span.end as usize] {
                demand.pressure = [0, 1].map(|class| demand.pressure[class].max(live[class]));
            }
        }
        let mut weights: Vec<(ValueId, f32)> = weights.into_iter().collect();
        weights.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        demand.values = weights.into_iter().map(|(value, _)| value).collect();
        demand
    }

    /// Plans the moves that turn the registers at the end of `from` into `wanted`, and pass the phis their inputs.
    pub fn resolve_edge(&mut self, from: BlockId, to: BlockId, wanted: &RegisterFile) {
        self.adopt(from);
        let before = self.program.terminator(from);
        let edge_move = |to, from, spills| PlannedMove { before, phase: Phase::Edge, to, from, spills };
        for (register, value) in wanted.contents() {
            let is_phi = || self.intervals.definitions[value].0 == to;
            if self.file.value(register) != value && !is_phi() {
                self.plan.moves.push(edge_move(Location::Register(register), self.locate(value), None));
            }
        }
        for register in self.file.dirty.iter() {
            let value = self.file.value(register);
            let kept = if wanted.value(register) == value { Some(register) } else { wanted.find(value) };
            if !kept.is_some_and(|kept| wanted.dirty.contains(kept)) && self.intervals.is_live_in(value, to) {
                self.plan.moves.push(edge_move(slot_of(value), Location::Register(register), Some(value)));
            }
        }
        for (phi, input) in self.program.phi_inputs(from) {
            let home = self.plan.homes[phi].expect("the scan has placed every phi");
            let is_in_shared_slot = home == slot_of(phi)
                && self.webs.of(input) == self.webs.of(phi)
                && self.register(input).is_none_or(|register| !self.file.dirty.contains(register));
            let source = if is_in_shared_slot { slot_of(input) } else { self.locate(input) };
            self.plan.moves.push(edge_move(home, source, None));
        }
    }
}
