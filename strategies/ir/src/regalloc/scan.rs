//! The scan itself: walks the instructions, and keeps track of which value is in which register.
//!
//! A live value that is in no register is in its slot, or is a constant.

use super::intervals::{Intervals, LOOP_EXIT, NEVER, Position, read_position};
use super::webs::Webs;
use super::{Phase, Plan, PlannedMove, slot_of};
use crate::cfg::Cfg;
use crate::id::{BlockId, ValueId};
use crate::regalloc::program::{Location, Operand, Program, Register, RegisterSet, Role, Target};
use smallvec::SmallVec;

/// How far ahead a use makes it worth having a value in a register that the instruction could read from memory.
const SOON: u32 = 64;

// The value to evict has the largest product of its distance and one of these. A dirty value costs a store and a load,
// a clean one only the load, and a constant no access to memory.
const DIRTY_EVICTION_WEIGHT: u64 = 1;
const CLEAN_EVICTION_WEIGHT: u64 = 2;
const CONSTANT_EVICTION_WEIGHT: u64 = 4;

/// One for each bit of a [`RegisterSet`].
const MAX_REGISTERS: usize = u32::BITS as usize;

pub fn run(program: &Program, cfg: &Cfg, target: &Target, intervals: &Intervals, webs: &Webs) -> Plan {
    let mut scan = Scan::new(program, cfg, target, intervals, webs);
    let mut entries = Vec::with_capacity(program.blocks.len());
    for block in cfg.blocks() {
        scan.enter(block);
        entries.push(scan.file);
        let data = &program.blocks[block];
        // A jump's operands are passed when its edge is resolved.
        for inst in data.insts.start..data.insts.end - usize::from(data.jump.is_some()) {
            scan.visit(inst, inst + 1 == data.insts.end);
        }
        scan.exits.push(scan.file);
    }
    for block in cfg.blocks() {
        if let Some(successor) = program.blocks[block].jump {
            scan.resolve_edge(block, successor, &entries[successor]);
        }
    }
    scan.plan.moves.sort_by_key(|planned| planned.before);
    scan.plan
}

/// What the registers hold at one point.
#[derive(Clone, Copy)]
pub struct RegisterFile {
    values: [ValueId; MAX_REGISTERS],
    pub occupied: RegisterSet,
    /// The registers whose value is not in its slot too.
    pub dirty: RegisterSet,
}

impl RegisterFile {
    pub const EMPTY: Self =
        Self { values: [ValueId::NONE; MAX_REGISTERS], occupied: RegisterSet::EMPTY, dirty: RegisterSet::EMPTY };

    pub fn value(&self, register: Register) -> ValueId {
        self.values[register.index()]
    }

    pub fn find(&self, value: ValueId) -> Option<Register> {
        self.occupied.iter().find(|&register| self.value(register) == value)
    }

    pub fn contents(&self) -> impl Iterator<Item = (Register, ValueId)> {
        self.occupied.iter().map(|register| (register, self.value(register)))
    }

    pub fn free(&mut self, register: Register) {
        self.values[register.index()] = ValueId::NONE;
        self.occupied.remove(register);
        self.dirty.remove(register);
    }
}

pub struct Scan<'a> {
    pub program: &'a Program,
    pub cfg: &'a Cfg,
    pub target: &'a Target,
    pub intervals: &'a Intervals<'a>,
    pub webs: &'a Webs<'a>,
    /// By position and class. Only loops need it.
    pub pressure: std::cell::OnceCell<Vec<[i32; 2]>>,
    /// By web: the register that its values should meet in.
    pub preferred_registers: Vec<Option<Register>>,
    /// By web: see [`Intervals::hazards`].
    pub hazards: Vec<RegisterSet>,
    /// By value: the web that it turns into through a chain of two-address instructions.
    tied_webs: Vec<ValueId>,
    /// By loop header: the registers that its back edges must fill.
    pub loop_registers: Vec<RegisterSet>,
    /// The registers that need no further save in the prologue: the caller-saved, and the callee-saved already in use.
    pub clobberable: RegisterSet,
    /// The registers at the end of each block passed.
    pub exits: Vec<RegisterFile>,
    pub file: RegisterFile,
    /// By value: the register that it was last put in.
    last_registers: Vec<Register>,
    pub block: BlockId,
    pub inst: usize,
    pub plan: Plan,
}

impl<'a> Scan<'a> {
    fn new(program: &'a Program, cfg: &'a Cfg, target: &'a Target, intervals: &'a Intervals, webs: &'a Webs) -> Self {
        let values = program.value_count();
        let mut hazards = intervals.hazards(program);
        let mut tied_webs: Vec<ValueId> = (0..values).map(|value| webs.of(ValueId::new(value))).collect();
        for (value, &web) in tied_webs.iter().enumerate() {
            let both = hazards[web] | hazards[value];
            hazards[web] = both;
        }
        let mut preferred_registers = vec![None; values];
        for block in program.blocks.iter().rev().filter(|block| !block.cold) {
            for inst in block.insts.clone().rev() {
                for (_, operand) in
                    program.inputs_of(inst).filter(|(_, operand)| operand.tied || operand.hint.is_some())
                {
                    let web = webs.of(operand.value);
                    if intervals.is_live(operand.value, read_position(inst) + 1) {
                        continue;
                    }
                    preferred_registers[web] = operand.hint.or(preferred_registers[web]);
                    if let Some((_, result)) =
                        program.result_of(inst).filter(|_| operand.tied && program.constants[web].is_none())
                    {
                        tied_webs[operand.value] = tied_webs[result.value];
                    }
                }
            }
        }
        let locations = vec![Location::Constant(0); program.operands.len()];
        Self {
            program,
            cfg,
            target,
            intervals,
            webs,
            pressure: std::cell::OnceCell::new(),
            preferred_registers,
            hazards,
            tied_webs,
            loop_registers: vec![RegisterSet::EMPTY; program.blocks.len()],
            clobberable: (target.allocatable[0] | target.allocatable[1]) - target.callee_saved,
            exits: Vec::with_capacity(program.blocks.len()),
            file: RegisterFile::EMPTY,
            last_registers: vec![Register(0); values],
            block: BlockId::ENTRY,
            inst: 0,
            plan: Plan { locations, homes: vec![None; values], moves: Vec::with_capacity(program.insts.len() / 2) },
        }
    }

    fn visit(&mut self, inst: usize, is_last: bool) {
        self.inst = inst;
        let program = self.program;
        let after = read_position(inst) + 1;
        let held = self.locate_inputs().unwrap_or_else(|| self.load_inputs());
        self.vacate(program.insts[inst].evicts());
        if let Some((id, result)) = program.result_of(inst) {
            let mut late = RegisterSet::EMPTY;
            for (id, operand) in program.inputs_of(inst) {
                match self.plan.locations[id] {
                    Location::Register(register) if operand.late && operand.role != Role::Exit => late.insert(register),
                    _ => {}
                }
            }
            self.release_inputs(after, late);
            self.plan.locations[id] = self.define(result, late, held);
            // Making room may have moved what an exit reads late to its slot.
            for (id, operand) in program.inputs_of(inst).filter(|(_, operand)| operand.late) {
                self.plan.locations[id] = self.locate_operand(operand);
            }
        }
        if !is_last {
            self.release_inputs(after + 1, RegisterSet::EMPTY);
        }
    }

    /// Notes where each input is. Returns the registers of those that would like one, unless some of them have none.
    fn locate_inputs(&mut self) -> Option<RegisterSet> {
        let mut held = RegisterSet::EMPTY;
        let mut is_complete = true;
        for (id, operand) in self.program.inputs_of(self.inst) {
            let location = self.locate_operand(operand);
            self.plan.locations[id] = location;
            match (operand.role, location) {
                (Role::Register | Role::Any, Location::Register(register)) => held.insert(register),
                (Role::Register | Role::Any, _) => is_complete = false,
                _ => {}
            }
        }
        is_complete.then_some(held)
    }

    /// Loads the inputs that need a register, or will again soon. Returns the registers that the inputs are in.
    fn load_inputs(&mut self) -> RegisterSet {
        let inputs = self.program.inputs_of(self.inst).map(|(_, operand)| operand);
        let inputs = inputs.filter(|operand| matches!(operand.role, Role::Register | Role::Any));
        let mut held = RegisterSet::EMPTY;
        inputs.clone().filter_map(|operand| self.register(operand.value)).for_each(|register| held.insert(register));
        for role in [Role::Register, Role::Any] {
            for &Operand { value, .. } in inputs.clone().filter(|operand| operand.role == role) {
                let is_worthwhile = || {
                    role == Role::Register
                        || self.distance(value, read_position(self.inst + 1)) < SOON
                            && !(self.free_registers(value) & self.clobberable).is_empty()
                };
                if self.register(value).is_none() && is_worthwhile() {
                    let register = self.take_register(value, held, []);
                    self.plan_move(Location::Register(register), self.locate(value), None);
                    self.occupy(register, value, false);
                    held.insert(register);
                }
            }
        }
        self.locate_inputs();
        held
    }

    /// Gets the values that outlive the instruction out of the registers that it overwrites.
    fn vacate(&mut self, evicted: RegisterSet) {
        if evicted.is_empty() {
            return;
        }
        let next = read_position(self.inst + 1);
        let mut leaving = SmallVec::<[(u32, Register); 16]>::new();
        for register in (self.file.occupied & evicted).iter() {
            let value = self.file.value(register);
            if self.intervals.is_live(value, next) {
                leaving.push((self.distance(value, next), register));
            } else {
                self.file.free(register);
            }
        }
        leaving.sort_unstable_by_key(|&(distance, register)| (distance, register.0));
        for (distance, register) in leaving {
            if distance == NEVER || !self.relocate(register, evicted) {
                self.evict(register);
            }
        }
    }

    /// Moves the value in `from` to a free register that is not `excluded`, if that beats going through its slot.
    pub fn relocate(&mut self, from: Register, excluded: RegisterSet) -> bool {
        let value = self.file.value(from);
        let dirty = self.file.dirty.contains(from);
        let free = self.free_registers(value) - excluded;
        let Some(to) = self.choose(value, if dirty { free } else { free & self.clobberable }, []) else { return false };
        self.plan_move(Location::Register(to), Location::Register(from), None);
        self.file.free(from);
        self.occupy(to, value, dirty);
        true
    }

    fn define(&mut self, result: &Operand, late: RegisterSet, held: RegisterSet) -> Location {
        let mut tied = self.program.inputs_of(self.inst).filter(|(_, operand)| operand.tied);
        let mut next_tied = || tied.next().and_then(|(id, _)| super::register_of(self.plan.locations[id]));
        let hints = [next_tied(), next_tied(), result.hint];
        // Any other victim is better than an input, which would have to be read again.
        let spared =
            if (self.class_of(result.value) & self.clobberable).len() > held.len() { late | held } else { late };
        let has_room = !self.free_registers(result.value).is_empty();
        let register = self.take_register(result.value, if has_room { late } else { spared }, hints);
        self.occupy(register, result.value, true);
        self.plan.homes[result.value] = Some(Location::Register(register));
        Location::Register(register)
    }

    /// Frees the registers of the operands that are dead at `position`.
    fn release_inputs(&mut self, position: Position, kept: RegisterSet) {
        for (_, operand) in self.program.operands_of(self.inst) {
            if let Some(register) = self.register(operand.value)
                && !kept.contains(register)
                && !self.is_wanted(operand.value, position)
            {
                self.file.free(register);
            }
        }
    }

    /// A constant is worth its register if it is used soon, or on the next time round a loop.
    pub fn is_wanted(&self, value: ValueId, position: Position) -> bool {
        if self.program.constants[value].is_none() {
            return self.intervals.is_live(value, position);
        }
        self.distance(value, position) < if self.cfg.loops.innermost(self.block).is_some() { LOOP_EXIT } else { SOON }
    }

    /// A register for `value`, at the expense of the value that is needed last if none is free.
    fn take_register<const N: usize>(
        &mut self,
        value: ValueId,
        held: RegisterSet,
        hints: [Option<Register>; N],
    ) -> Register {
        if let Some(register) = self.choose(value, self.free_registers(value), hints) {
            return register;
        }
        let position = read_position(self.inst);
        let victim = ((self.class_of(value) & self.file.occupied) - held).iter().max_by_key(|&register| {
            let value = self.file.value(register);
            let weight = match self.program.constants[value] {
                Some(_) => CONSTANT_EVICTION_WEIGHT,
                None if self.file.dirty.contains(register) => DIRTY_EVICTION_WEIGHT,
                None => CLEAN_EVICTION_WEIGHT,
            };
            u64::from(self.distance(value, position)) * weight
        });
        let victim = victim.expect("an instruction holds fewer registers than its class has");
        self.evict(victim);
        victim
    }

    /// The best of the `free` registers for `value`.
    pub fn choose<const N: usize>(
        &self,
        value: ValueId,
        free: RegisterSet,
        hints: [Option<Register>; N],
    ) -> Option<Register> {
        let web = self.webs.of(value);
        let tied_web = self.tied_webs[value];
        let safe = free.prefer(free - self.hazards[web]);
        let if_safe = |hint: Option<Register>| hint.filter(|&hint| safe.contains(hint));
        let hinted = if_safe(self.preferred_registers[web]).or_else(|| hints.into_iter().find_map(if_safe));
        hinted.or_else(|| if_safe(self.preferred_registers[tied_web])).or_else(|| {
            let promised = self.cfg.loops.innermost(self.block).map(|header| self.loop_registers[header]);
            let safe = safe.prefer(safe - promised.unwrap_or_default());
            safe.prefer(safe - self.hazards[tied_web]).prefer(self.clobberable).iter().next()
        })
    }

    pub fn class_of(&self, value: ValueId) -> RegisterSet {
        self.target.allocatable[self.program.classes[value] as usize]
    }

    /// Cold code gets no register that the prologue would have to save for its sake alone.
    pub fn free_registers(&self, value: ValueId) -> RegisterSet {
        let free = self.class_of(value) - self.file.occupied;
        if self.program.blocks[self.block].cold { free & self.clobberable } else { free }
    }

    pub fn occupy(&mut self, register: Register, value: ValueId, dirty: bool) {
        self.file.values[register.index()] = value;
        self.file.occupied.insert(register);
        if dirty {
            self.file.dirty.insert(register);
        }
        self.last_registers[value] = register;
        self.clobberable.insert(register);
        if !self.program.blocks[self.block].cold {
            self.preferred_registers[self.webs.of(value)].get_or_insert(register);
        }
    }

    /// Continues from the registers at the end of another block.
    pub fn adopt(&mut self, block: BlockId) {
        self.file = self.exits[block];
        for (register, value) in self.file.contents() {
            self.last_registers[value] = register;
        }
    }

    fn evict(&mut self, register: Register) {
        let value = self.file.value(register);
        if self.file.dirty.contains(register) {
            self.plan_move(slot_of(value), Location::Register(register), Some(value));
        }
        self.file.free(register);
    }

    fn plan_move(&mut self, to: Location, from: Location, spills: Option<ValueId>) {
        self.plan.moves.push(PlannedMove { before: self.inst, phase: Phase::InOrder, to, from, spills });
    }

    pub fn register(&self, value: ValueId) -> Option<Register> {
        Some(self.last_registers[value]).filter(|&register| self.file.value(register) == value)
    }

    /// Where `value` is when it is in no register.
    pub fn fallback(&self, value: ValueId) -> Location {
        self.program.constants[value].map_or(slot_of(value), Location::Constant)
    }

    pub fn locate(&self, value: ValueId) -> Location {
        self.register(value).map_or_else(|| self.fallback(value), Location::Register)
    }

    fn locate_operand(&self, operand: &Operand) -> Location {
        match (operand.role, self.program.constants[operand.value]) {
            (Role::Exit, Some(constant)) => Location::Constant(constant),
            (Role::Argument, Some(constant)) if i32::try_from(constant).is_ok() => Location::Constant(constant),
            _ => self.locate(operand.value),
        }
    }

    fn distance(&self, value: ValueId, position: Position) -> u32 {
        self.intervals.distance(value, self.block, position)
    }
}
