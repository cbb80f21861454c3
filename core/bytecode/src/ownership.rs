//! Which temporaries are alive before each instruction.
//!
//! Unwinding, suspended generators and the JIT's snapshots all need this, and none of them is common, so it is worked
//! out on demand and running code keeps no record.

use std::rc::Rc;

use crate::{Function, Instr, Operand, Output, Pc};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnedKind {
    Value,
    Place,
    Window,
    Iterator,
    Silence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owned {
    pub temp: u32,
    pub kind: OwnedKind,
}

#[derive(Clone, Debug)]
pub struct Ownership {
    before: Vec<Option<Rc<[Owned]>>>,
}

impl Ownership {
    /// Takes the first path to each instruction: in valid code all paths agree.
    pub fn of(function: &Function) -> Self {
        let mut before: Vec<Option<Rc<[Owned]>>> = vec![None; function.code.len()];
        let mut work: Vec<(Pc, Rc<[Owned]>)> = vec![(0, Rc::from([]))];
        while let Some((pc, alive)) = work.pop() {
            if before[pc as usize].is_some() {
                continue;
            }
            for handler in function.handlers_at(pc).filter(|handler| before[handler.target as usize].is_none()) {
                let kept = alive.iter().copied().filter(|owned| owned.temp < handler.temp);
                work.push((
                    handler.target,
                    kept.chain([Owned { temp: handler.temp, kind: OwnedKind::Value }]).collect(),
                ));
            }
            let instr = &function.code[pc as usize];
            if instr.op.jumps() {
                work.push((instr.target, Self::surviving(instr, &alive).into()));
            }
            if instr.op.falls_through() {
                work.push((pc + 1, Self::after(instr, &alive).into()));
            }
            before[pc as usize] = Some(alive);
        }
        Self { before }
    }

    /// In rising order. Empty where the code is unreachable.
    pub fn before(&self, pc: Pc) -> &[Owned] {
        self.before[pc as usize].as_deref().unwrap_or_default()
    }

    pub fn is_reachable(&self, pc: Pc) -> bool {
        self.before[pc as usize].is_some()
    }

    /// What is alive when `instr` throws or jumps.
    pub fn surviving(instr: &Instr, alive: &[Owned]) -> Vec<Owned> {
        let mut alive = alive.to_vec();
        for temp in instr.consumed() {
            alive.retain(|owned| owned.temp != temp);
        }
        alive
    }

    /// What is alive when `instr` goes on to the next instruction.
    pub fn after(instr: &Instr, alive: &[Owned]) -> Vec<Owned> {
        let mut alive = Self::surviving(instr, alive);
        if let Operand::Temp(temp) = instr.dst {
            let kind = match instr.op.info().output {
                Output::Nothing | Output::Value | Output::Temp => OwnedKind::Value,
                Output::Place => OwnedKind::Place,
                Output::Window => OwnedKind::Window,
                Output::Iterator => OwnedKind::Iterator,
                Output::Silence => OwnedKind::Silence,
            };
            alive.insert(alive.partition_point(|owned| owned.temp < temp), Owned { temp, kind });
        }
        alive
    }
}
