//! Exits: stubs after all other code, which store each value from wherever it happens to be, and return.
//!
//! A guard therefore costs the code that passes it one jump that is not taken, and no moves.

use super::Emitter;
use crate::id::OperandId;
use crate::program::{Location, Register};
use crate::x64::encode::{Input, Place};
use crate::x64::instruction::{Alu, Exit};
use crate::x64::{RAX, SCRATCH};
use dynasmrt::DynamicLabel;
use jitlab_lir::Width;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Gets back the operand that an overflowing addition or subtraction has overwritten.
#[derive(Clone, Copy)]
pub struct Undo {
    pub op: Alu,
    pub register: Register,
    pub input: Input,
}

struct Stub {
    label: DynamicLabel,
    undo: Option<Undo>,
    exit: Exit,
}

pub struct Stubs {
    buffer: u64,
    pending: Vec<Stub>,
    /// The latest stub for each status. Guards that share an exit share its stub, until one of its values moves.
    latest: FxHashMap<u32, usize>,
}

impl Stubs {
    pub fn new(buffer: u64) -> Self {
        Self { buffer, pending: Vec::new(), latest: FxHashMap::default() }
    }
}

impl Emitter<'_> {
    pub(super) fn stub(&mut self, exit: &Exit, undo: Option<Undo>) -> DynamicLabel {
        let locations = |values: &Range<u32>| &self.allocation.locations[values.start as usize..values.end as usize];
        if undo.is_none() {
            let latest = self.stubs.latest.get(&exit.status).map(|&index| &self.stubs.pending[index]);
            if let Some(stub) = latest.filter(|stub| locations(&stub.exit.values) == locations(&exit.values)) {
                return stub.label;
            }
            self.stubs.latest.insert(exit.status, self.stubs.pending.len());
        }
        let label = self.asm.new_label();
        self.stubs.pending.push(Stub { label, undo, exit: exit.clone() });
        label
    }

    pub(super) fn emit_stubs(&mut self) {
        let mut epilogue = None;
        for Stub { label, undo, exit } in std::mem::take(&mut self.stubs.pending) {
            self.asm.bind(label);
            if let Some(Undo { op, register, input }) = undo {
                self.asm.alu(op, Width::I64, Place::Register(register), input);
            }
            self.hand_over(&exit);
            match epilogue {
                Some(shared) if !self.frame.is_empty() => self.asm.jump(None, shared),
                _ => {
                    let label = *epilogue.insert(self.asm.new_label());
                    self.asm.bind(label);
                    self.epilogue();
                }
            }
        }
    }

    pub(super) fn exit_here(&mut self, exit: &Exit) {
        self.hand_over(exit);
        self.epilogue();
    }

    fn hand_over(&mut self, exit: &Exit) {
        if !exit.values.is_empty() {
            self.asm.load_integer(SCRATCH, self.stubs.buffer as i64);
        }
        // Registers go first, which frees rax to carry the rest.
        for from_registers in [true, false] {
            for (index, value) in exit.values.clone().enumerate() {
                let from = self.location(OperandId(value));
                if matches!(from, Location::Register(_)) == from_registers {
                    self.store(Place::at(SCRATCH, 8 * index as i32), from, RAX);
                }
            }
        }
        self.asm.load_integer(RAX, exit.status.into());
    }
}
