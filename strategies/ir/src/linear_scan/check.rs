//! Proves an allocation right, using none of the allocator's analyses.
//!
//! It runs the program on names instead of numbers, to a fixed point, and panics unless on every path:
//! - each operand's location holds the operand's value, a late operand's even after the result is written;
//! - each operand that needs a register is in one of its class;
//! - nothing is read from a register that an instruction has clobbered since.

use crate::id::{BlockId, NodeId};
use crate::program::{Allocation, Location, Operand, Program, RegisterSet, Role, Target};

const REGISTERS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Content {
    Unknown,
    Value(NodeId),
    Constant(i64),
}

/// The registers, and then the slots.
type Machine = Vec<Content>;

/// `homes` claims where each phi starts out. The claim counts only if its input is found there.
pub fn allocation(program: &Program, target: &Target, allocation: &Allocation, homes: &[Option<Location>]) {
    let checker = Checker { program, target, allocation, homes };
    let mut initial = vec![Content::Unknown; REGISTERS + allocation.slot_count as usize];
    for &(value, register) in &program.parameters {
        initial[register.index()] = Content::Value(value);
    }
    let mut entries = vec![None; program.blocks.len()];
    entries[BlockId::ENTRY] = Some(initial);
    // Knowledge only shrinks, so whatever fails on the way would fail at the fixed point too.
    let mut pending = std::collections::BTreeSet::from([BlockId::ENTRY]);
    while let Some(block) = pending.pop_first() {
        let mut machine = entries[block].clone().expect("a pending block was reached");
        checker.run_block(block, &mut machine);
        for &successor in &program.blocks[block].successors {
            let agreed = |(&old, &new): (&Content, &Content)| if old == new { old } else { Content::Unknown };
            let merged = entries[successor].as_ref().unwrap_or(&machine).iter().zip(&machine).map(agreed).collect();
            if entries[successor].as_ref() != Some(&merged) {
                entries[successor] = Some(merged);
                pending.insert(successor);
            }
        }
    }
}

struct Checker<'a> {
    program: &'a Program,
    target: &'a Target,
    allocation: &'a Allocation,
    homes: &'a [Option<Location>],
}

impl Checker<'_> {
    fn run_block(&self, block: BlockId, machine: &mut Machine) {
        for inst in self.program.blocks[block].insts.clone() {
            for step in self.allocation.moves.of(inst) {
                machine[cell(step.to)] = read(machine, step.from);
            }
            if inst == self.program.terminator(block) && self.program.blocks[block].jump.is_some() {
                self.pass_phis(block, machine);
            } else {
                self.run_inst(inst, machine);
            }
        }
    }

    fn run_inst(&self, inst: usize, machine: &mut Machine) {
        let locations = &self.allocation.locations;
        let expect = |machine: &Machine, location, operand: &Operand| {
            assert_eq!(read(machine, location), self.name(operand.value), "instruction {inst} reads {location:?}");
        };
        for (id, operand) in self.program.operands_of(inst) {
            if matches!(operand.role, Role::Register | Role::Result) || matches!(locations[id], Location::Register(_)) {
                let class = self.target.allocatable[self.program.classes[operand.value] as usize];
                let fits = matches!(locations[id], Location::Register(register) if class.contains(register));
                assert!(fits, "instruction {inst} has {operand:?} in {:?}", locations[id]);
            }
        }
        self.program.inputs_of(inst).for_each(|(id, operand)| expect(machine, locations[id], operand));

        let data = &self.program.insts[inst];
        let restored = if data.preserves { self.allocation.live_after[inst] } else { RegisterSet::EMPTY };
        for register in (data.clobbers - restored).iter().chain([self.target.scratch]) {
            machine[register.index()] = Content::Unknown;
        }
        if let Some((id, result)) = self.program.result_of(inst) {
            forget(machine, result.value);
            machine[cell(locations[id])] = Content::Value(result.value);
        }
        for (id, operand) in self.program.inputs_of(inst).filter(|(_, operand)| operand.late) {
            expect(machine, locations[id], operand);
        }
    }

    fn pass_phis(&self, block: BlockId, machine: &mut Machine) {
        let arrival = |(phi, input): (NodeId, NodeId)| {
            let home = self.homes[phi.index()].expect("every phi has a home");
            (phi, home, read(machine, home) == self.name(input))
        };
        let arrivals: Vec<_> = self.program.phi_inputs(block).map(arrival).collect();
        arrivals.iter().for_each(|&(phi, ..)| forget(machine, phi));
        for (phi, home, has_arrived) in arrivals {
            machine[cell(home)] = if has_arrived { Content::Value(phi) } else { Content::Unknown };
        }
    }

    fn name(&self, value: NodeId) -> Content {
        self.program.constants[value].map_or(Content::Value(value), Content::Constant)
    }
}

/// Copies of a value from an earlier iteration are not the value that is being defined.
fn forget(machine: &mut Machine, value: NodeId) {
    machine
        .iter_mut()
        .filter(|content| **content == Content::Value(value))
        .for_each(|content| *content = Content::Unknown);
}

fn read(machine: &Machine, location: Location) -> Content {
    match location {
        Location::Constant(constant) => Content::Constant(constant),
        _ => machine[cell(location)],
    }
}

fn cell(location: Location) -> usize {
    match location {
        Location::Register(register) => register.index(),
        Location::Slot(slot) => REGISTERS + slot as usize,
        Location::Constant(_) => panic!("a constant is written to"),
    }
}

#[cfg(test)]
mod tests {
    use crate::id::Lists;
    use crate::x64::{TARGET, select};

    #[test]
    #[should_panic(expected = "reads Register")]
    fn allocation_without_its_moves_is_rejected() {
        let text = "function \"outlives a call\"\nb0(v0: i64):\ncall v0() writes all\nreturn v0";
        let (graph, cfg, schedule) = crate::pipeline::optimize(&jitlab_lir::parse(text).unwrap(), Default::default());
        let program = select(&graph, &cfg, &schedule).program;
        let mut allocation = crate::linear_scan::allocate(&program, &cfg, &TARGET, &graph.options);
        allocation.moves = Lists::group(program.insts.len(), &[] as &[(usize, _)]);
        super::allocation(&program, &TARGET, &allocation, &[]);
    }
}
