//! Proves an allocation right, using none of the allocator's analyses.
//!
//! It runs the program on names instead of numbers, to a fixed point, and fails unless on every path:
//! - each operand's location holds the operand's value, a late operand's even after the result is written;
//! - each operand that needs a register is in one of its class;
//! - nothing is read from a register that an instruction has clobbered since;
//! - a phi counts as defined only where its input has arrived;
//! - only the frame's slots and the target's registers are written, and a callee-saved one only if it is saved.

use crate::id::{BlockId, OperandId, ValueId};
use crate::regalloc::program::{Allocation, Location, Operand, Program, RegisterSet, Role, Target};

const REGISTERS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Content {
    Unknown,
    Value(ValueId),
    Constant(i64),
}

/// The registers, and then the slots.
type Machine = Vec<Content>;

type Check = Result<(), String>;

pub fn check(program: &Program, target: &Target, allocation: &Allocation) -> Check {
    let mut writable =
        (target.allocatable[0] | target.allocatable[1]) - (target.callee_saved - allocation.used_registers);
    writable.insert(target.scratch);
    let checker = Checker { program, target, allocation, writable };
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
        for inst in program.blocks[block].insts.clone() {
            checker.step(block, inst, &mut machine).map_err(|problem| format!("instruction {inst} {problem}"))?;
        }
        for &successor in &program.blocks[block].successors {
            let agreed = |(&old, &new): (&Content, &Content)| if old == new { old } else { Content::Unknown };
            let merged = entries[successor].as_ref().unwrap_or(&machine).iter().zip(&machine).map(agreed).collect();
            if entries[successor].as_ref() != Some(&merged) {
                entries[successor] = Some(merged);
                pending.insert(successor);
            }
        }
    }
    Ok(())
}

struct Checker<'a> {
    program: &'a Program,
    target: &'a Target,
    allocation: &'a Allocation,
    writable: RegisterSet,
}

impl Checker<'_> {
    fn step(&self, block: BlockId, inst: usize, machine: &mut Machine) -> Check {
        for step in &self.allocation.moves[inst] {
            self.write(machine, step.to, read(machine, step.from))?;
        }
        if inst == self.program.terminator(block) && self.program.blocks[block].jump.is_some() {
            self.pass_phis(block, machine)
        } else {
            self.run_inst(inst, machine)
        }
    }

    fn run_inst(&self, inst: usize, machine: &mut Machine) -> Check {
        let program = self.program;
        let locations = &self.allocation.locations;
        for (id, operand) in program.operands_of(inst) {
            let fits = match locations[id] {
                Location::Register(register) => {
                    self.target.allocatable[program.classes[operand.value] as usize].contains(register)
                }
                _ => !matches!(operand.role, Role::Register | Role::Result),
            };
            if !fits {
                return Err(format!("has {operand:?} in {:?}", locations[id]));
            }
        }
        program.inputs_of(inst).try_for_each(|input| self.expect(machine, input))?;

        let data = &program.insts[inst];
        let restored = if data.preserves { self.allocation.live_after[inst] } else { RegisterSet::EMPTY };
        for register in (data.clobbers - restored).iter().chain([self.target.scratch]) {
            machine[register.index()] = Content::Unknown;
        }
        if let Some((id, result)) = program.result_of(inst) {
            forget(machine, result.value);
            self.write(machine, locations[id], Content::Value(result.value))?;
        }
        program.inputs_of(inst).filter(|(_, operand)| operand.late).try_for_each(|input| self.expect(machine, input))
    }

    /// The allocation claims where each phi starts out. The claim counts only if its input is found there.
    fn pass_phis(&self, block: BlockId, machine: &mut Machine) -> Check {
        let arrived: Vec<(ValueId, Option<Location>)> = (self.program.phi_inputs(block))
            .map(|(phi, input)| {
                (phi, self.allocation.homes[phi].filter(|&home| read(machine, home) == self.name(input)))
            })
            .collect();
        arrived.iter().for_each(|&(phi, _)| forget(machine, phi));
        for (phi, home) in arrived {
            if let Some(cell) = home.and_then(cell) {
                machine[cell] = Content::Value(phi);
            }
        }
        Ok(())
    }

    fn expect(&self, machine: &Machine, (id, operand): (OperandId, &Operand)) -> Check {
        let location = self.allocation.locations[id];
        match read(machine, location) {
            found if found == self.name(operand.value) => Ok(()),
            found => Err(format!("reads {location:?} for {:?}, but finds {found:?}", operand.value)),
        }
    }

    fn write(&self, machine: &mut Machine, location: Location, content: Content) -> Check {
        let is_allowed = !matches!(location, Location::Register(register) if !self.writable.contains(register));
        let cell = cell(location).filter(|_| is_allowed).and_then(|cell| machine.get_mut(cell));
        *cell.ok_or_else(|| format!("may not write {location:?}"))? = content;
        Ok(())
    }

    fn name(&self, value: ValueId) -> Content {
        self.program.constants[value].map_or(Content::Value(value), Content::Constant)
    }
}

/// Copies of a value from an earlier iteration are not the value that is being defined.
fn forget(machine: &mut Machine, value: ValueId) {
    machine
        .iter_mut()
        .filter(|content| **content == Content::Value(value))
        .for_each(|content| *content = Content::Unknown);
}

fn read(machine: &Machine, location: Location) -> Content {
    match location {
        Location::Constant(constant) => Content::Constant(constant),
        _ => cell(location).and_then(|cell| machine.get(cell)).copied().unwrap_or(Content::Unknown),
    }
}

fn cell(location: Location) -> Option<usize> {
    match location {
        Location::Register(register) => Some(register.index()),
        Location::Slot(slot) => Some(REGISTERS + slot as usize),
        Location::Constant(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::x64::{TARGET, select};
    use jitlab_graph::Lists;

    /// Checks the allocation of a loop that keeps integers and a float across a call, after `damage` has changed it.
    fn check_after(damage: impl Fn(&mut Allocation)) -> Check {
        let text = "function \"f\"
            b0(v0: i64, v1: i64):
                v2 = int_to_float v1
                jump b1(v1, v2)
            b1(v3: i64, v4: f64):
                v5 = call.i64 v0(v3) writes all
                v6 = fadd v4, v2
                v7 = lt v5, v3
                branch v7, b1(v5, v6), b2
            b2:
                v8 = float_to_int v6
                return v8";
        let graph = crate::graph::build::from_lir(&jitlab_lir::parse(text).unwrap(), Default::default());
        let (graph, cfg, schedule) = crate::pipeline::optimize(graph, &mut |_, _| {}).unwrap();
        let program = select(&graph, &cfg, &schedule).program;
        let mut allocation = crate::regalloc::allocate(&program, &cfg, &TARGET, &graph.options);
        damage(&mut allocation);
        check(&program, &TARGET, &allocation)
    }

    #[test]
    fn allocation_is_accepted_until_any_one_move_is_dropped() {
        assert_eq!(check_after(|_| {}), Ok(()));
        for dropped in 0..5 {
            let result = check_after(|allocation| {
                let all = &allocation.moves;
                let mut moves: Vec<_> =
                    (0..all.key_count()).flat_map(|at| all[at].iter().map(move |&step| (at, step))).collect();
                moves.remove(dropped);
                allocation.moves = Lists::group(all.key_count(), moves.iter().copied());
            });
            assert!(result.unwrap_err().contains("reads"), "move {dropped}");
        }
    }

    #[test]
    fn unsaved_register_and_slot_outside_the_frame_are_rejected() {
        let unsaved = check_after(|allocation| allocation.used_registers = RegisterSet::EMPTY);
        assert!(unsaved.unwrap_err().contains("may not write Register"));
        assert!(check_after(|allocation| allocation.slot_count -= 1).unwrap_err().contains("may not write Slot"));
    }

    #[test]
    fn phi_that_is_claimed_to_be_elsewhere_is_rejected() {
        assert!(check_after(|allocation| allocation.homes.rotate_left(1)).unwrap_err().contains("reads"));
    }
}
