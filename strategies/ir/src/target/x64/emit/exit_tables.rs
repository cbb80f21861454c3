//! Exits with many values: each has a table of where they are, and one loop copies them for all.
//!
//! That is slower to take than stores, but costs two bytes a value instead of up to fourteen. The loop first saves the
//! registers below the frame, so an entry is just the number of a word on the stack, or a mark and then a constant.

use super::Emitter;
use crate::regalloc::program::{Location, RegisterSet};
use crate::target::x64::{RAX, RDX, RSP, SCRATCH};
use jitlab_lir::Width;
use jitlab_machine::x64::{Alu, Assembler, Flag, Input, Label, Place};

const FEWEST_VALUES: usize = 24;
const REGISTER_WORDS: u16 = 32;
/// The exit's status lies between the saved registers and the slots.
const FIRST_SLOT: u16 = REGISTER_WORDS + 1;
const CONSTANT: u16 = u16::MAX - 1;
const END: u16 = u16::MAX;

#[derive(Default)]
pub struct Tables {
    tables: Vec<(Label, Vec<u8>)>,
    /// Those that any table names.
    registers: RegisterSet,
    reader: Option<Label>,
}

impl Tables {
    pub fn suit(locations: &[Location], slot_count: u32) -> bool {
        locations.len() >= FEWEST_VALUES && slot_count <= u32::from(CONSTANT - FIRST_SLOT)
    }

    /// Returns the index of the table. Exits in a row often have the same one.
    pub fn add(&mut self, locations: &[Location], asm: &mut Assembler) -> usize {
        let mut table = Vec::with_capacity(2 * locations.len() + 2);
        for &location in locations {
            match location {
                Location::Register(register) => {
                    self.registers.insert(register);
                    table.extend(u16::from(register.0).to_le_bytes());
                }
                Location::Slot(slot) => table.extend((FIRST_SLOT + slot as u16).to_le_bytes()),
                Location::Constant(value) => {
                    table.extend(CONSTANT.to_le_bytes().into_iter().chain(value.to_le_bytes()))
                }
            }
        }
        table.extend(END.to_le_bytes());
        if self.tables.last().is_none_or(|(_, last)| *last != table) {
            self.tables.push((asm.new_label(), table));
        }
        self.tables.len() - 1
    }

    pub fn emit(&self, asm: &mut Assembler) {
        for (label, table) in &self.tables {
            asm.bind(*label);
            asm.bytes(table);
        }
    }
}

impl Emitter<'_> {
    pub(super) fn go_to_table_reader(&mut self, table: usize) {
        let reader = *self.stubs.tables.reader.get_or_insert_with(|| self.asm.new_label());
        self.asm.lea(SCRATCH, Place::Data(self.stubs.tables.tables[table].0));
        self.asm.jump(None, reader);
    }

    /// Emits the loop if any exit needs it, and returns whether one does. The loop ends with the stack as it found it.
    pub(super) fn emit_table_reader(&mut self) -> bool {
        let Some(reader) = self.stubs.tables.reader else { return false };
        let asm = &mut self.asm;
        let add = |asm: &mut Assembler, register, bytes| {
            asm.alu(Alu::Add, Width::I64, Place::Register(register), Input::Immediate(bytes));
        };
        let entry = SCRATCH;
        let word = RAX;
        let buffer = RDX;
        let saved_bytes = 8 * i32::from(REGISTER_WORDS);
        let [copy_word, store, next] = [(); 3].map(|()| asm.new_label());

        asm.bind(reader);
        add(asm, RSP, -saved_bytes);
        for register in self.stubs.tables.registers.iter() {
            asm.store(Width::I64, Place::at(RSP, 8 * i32::from(register.0)), Input::Place(Place::Register(register)));
        }
        asm.load_integer(buffer, self.stubs.buffer as i64);
        asm.jump(None, next);

        asm.bind(copy_word);
        asm.load(word, Place::Memory { base: RSP, index: Some((word, 3)), displacement: 0 });
        asm.bind(store);
        asm.store(Width::I64, Place::at(buffer, 0), Input::Place(Place::Register(word)));
        add(asm, buffer, 8);

        asm.bind(next);
        asm.zero_extend(Width::U16, word, Place::at(entry, 0));
        add(asm, entry, 2);
        asm.alu(Alu::Compare, Width::U32, Place::Register(word), Input::Immediate(CONSTANT.into()));
        asm.jump(Some(Flag::BELOW), copy_word);
        asm.skip_if(Flag::ABOVE, |asm| {
            asm.load(word, Place::at(entry, 0));
            add(asm, entry, 8);
            asm.jump(None, store);
        });
        add(asm, RSP, saved_bytes);
        true
    }
}
