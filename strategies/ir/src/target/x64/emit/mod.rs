//! Emission: walks the blocks as laid out, with each operand in the location that it was given.
//!
//! After the blocks come the exit stubs, the jump tables, the constants and the tables of exits.

mod arithmetic;
mod exit_tables;
mod exits;
mod frame;

use super::instruction::{Address, Condition, Instruction, Source, Test};
use super::{Code, FLOAT_SCRATCH, RAX, SCRATCH, is_float};
use crate::Options;
use crate::cfg::Cfg;
use crate::id::{BlockId, OperandId};
use crate::regalloc::program::{Allocation, Location, Move, Register};
use crate::schedule::layout::Layout;
use exits::Stubs;
use frame::Frame;
use jitlab_lir::Width;
use jitlab_machine::CompileError;
use jitlab_machine::x64::{Alu, Assembler, Field, Flag, Input, Label, Place};
use jitlab_machine::{Reach, Relocatable};
use rustc_hash::FxHashMap;

const LOOP_ALIGNMENT: u8 = 16;
/// A switch with no more cases than this compares them one by one.
const FEW_CASES: usize = 3;

pub fn emit(
    code: &Code,
    cfg: &Cfg,
    allocation: &Allocation,
    layout: &Layout,
    reach: Reach,
    exit_buffer: u64,
    options: &Options,
) -> Result<Relocatable, CompileError> {
    let mut asm = Assembler::new(reach, code.instructions.len());
    let labels: Vec<Label> = cfg.blocks().map(|_| asm.new_label()).collect();
    let mut emitter = Emitter {
        code,
        cfg,
        allocation,
        layout,
        asm,
        labels,
        frame: Frame::new(code, allocation),
        stubs: Stubs::new(exit_buffer),
        tables: Vec::new(),
        constants: Vec::new(),
        constant_labels: FxHashMap::default(),
        block: BlockId::ENTRY,
        next_block: None,
        inst: 0,
        arguments: Vec::new(),
    };
    emitter.prologue();
    for (index, &block) in layout.order.iter().enumerate() {
        emitter.next_block = layout.order.get(index + 1).copied();
        emitter.emit_block(block);
    }
    emitter.emit_stubs();
    emitter.emit_data();
    emitter.asm.finish(options.short_jumps)
}

struct Emitter<'a> {
    code: &'a Code,
    cfg: &'a Cfg,
    allocation: &'a Allocation,
    layout: &'a Layout,
    asm: Assembler,
    /// By block.
    labels: Vec<Label>,
    frame: Frame,
    stubs: Stubs,
    tables: Vec<(Label, &'a [BlockId])>,
    constants: Vec<(Label, i64)>,
    constant_labels: FxHashMap<i64, Label>,
    block: BlockId,
    next_block: Option<BlockId>,
    inst: usize,
    /// The moves of a call, kept for the buffer.
    arguments: Vec<Move>,
}

impl<'a> Emitter<'a> {
    fn emit_block(&mut self, block: BlockId) {
        self.block = block;
        if self.layout.tops_loop[block] {
            self.asm.align(LOOP_ALIGNMENT);
        }
        self.asm.bind(self.labels[block]);
        for inst in self.code.program.blocks[block].insts.clone() {
            self.inst = inst;
            self.allocation.moves[inst].iter().for_each(|&step| self.emit_move(step));
            self.emit_instruction(&self.code.instructions[inst]);
        }
    }

    fn emit_instruction(&mut self, instruction: &Instruction) {
        match *instruction {
            Instruction::Entry => {}
            Instruction::Copy(from) => self.copy(self.result(), from),
            Instruction::Extend(width, from) => {
                let from = self.place(from);
                self.asm.zero_extend(width, self.result(), from);
            }
            Instruction::Store(width, address, value) => {
                let value = self.input(value);
                self.asm.store(width, self.address(address), value);
            }
            Instruction::Update(test) => self.set_flags(test),
            Instruction::Lea(address) => self.asm.lea(self.result(), self.address(address)),
            Instruction::Int(op, left, right) => self.int(op, left, right),
            Instruction::Negate(value) => {
                self.copy(self.result(), value);
                self.asm.op(Width::I64, &[0xf7], Field::Digit(3), Place::Register(self.result()));
            }
            Instruction::Checked(op, left, right, ref exit) => self.checked(op, left, right, exit),
            Instruction::Wide(op, left, right) => self.wide(op, left, right),
            Instruction::Float(op, left, right) => self.float(op, left, right),
            Instruction::Unary(op, value) => self.unary(op, value),
            Instruction::Set(condition) => self.set(condition),
            Instruction::Select(condition, if_true, if_false) => self.select(condition, if_true, if_false),
            Instruction::ExitIf(condition, ref exit) => {
                let stub = self.stub(exit, None);
                self.jump_if(condition, stub);
            }
            Instruction::Call { callee, ref arguments } => self.call(callee, arguments.clone()),
            Instruction::Jump => self.go_to(self.successors()[0]),
            Instruction::Branch(condition) => self.branch(condition),
            Instruction::Switch(index) => self.switch(self.register(index)),
            Instruction::Return(value) => {
                self.copy(RAX, value);
                self.epilogue();
            }
            Instruction::Exit(ref exit) => {
                let stub = self.stub(exit, None);
                self.asm.jump(None, stub);
            }
            Instruction::Trap => self.asm.bytes(&[0x0f, 0x0b]),
        }
    }

    fn successors(&self) -> &'a [BlockId] {
        &self.code.program.blocks[self.block].successors
    }

    fn label(&self, block: BlockId) -> Label {
        self.labels[self.layout.destinations[block]]
    }

    fn falls_into(&self, block: BlockId) -> bool {
        self.next_block == Some(self.layout.destinations[block])
    }

    fn go_to(&mut self, block: BlockId) {
        if !self.falls_into(block) {
            self.asm.jump(None, self.label(block));
        }
    }

    fn branch(&mut self, condition: Condition) {
        let yes = self.successors()[0];
        let no = self.successors()[1];
        let only_compares = !matches!(condition.test, Test::Alu(op, ..) if op != Alu::Compare);
        if only_compares && self.label(yes) == self.label(no) {
            return self.go_to(yes);
        }
        let jumps_if_false =
            self.falls_into(yes) || !self.falls_into(no) && self.cfg.frequency[no] > self.cfg.frequency[yes];
        let (condition, taken, other) =
            if jumps_if_false { (condition.negated(), no, yes) } else { (condition, yes, no) };
        self.jump_if(condition, self.label(taken));
        self.go_to(other);
    }

    fn jump_if(&mut self, Condition { test, flag }: Condition, label: Label) {
        self.set_flags(test);
        match test {
            Test::FloatsEqual(..) if flag == Flag::EQUAL => {
                self.asm.skip_if(Flag::UNORDERED, |asm| asm.jump(Some(flag), label));
            }
            Test::FloatsEqual(..) => {
                [flag, Flag::UNORDERED].into_iter().for_each(|flag| self.asm.jump(Some(flag), label))
            }
            _ => self.asm.jump(Some(flag), label),
        }
    }

    fn switch(&mut self, index: Register) {
        let (&default, cases) = self.successors().split_last().expect("a switch has a default");
        let jump_if = |emitter: &mut Self, flag, value: usize, block| {
            emitter.asm.alu(Alu::Compare, Width::I64, Place::Register(index), Input::Immediate(value as i32));
            emitter.asm.jump(Some(flag), emitter.label(block));
        };
        if cases.len() <= FEW_CASES {
            cases.iter().enumerate().for_each(|(value, &case)| jump_if(self, Flag::EQUAL, value, case));
            return self.go_to(default);
        }
        jump_if(self, Flag::BELOW.negated(), cases.len(), default);
        let table = self.asm.new_label();
        self.tables.push((table, cases));
        self.asm.lea(SCRATCH, Place::Data(table));
        let entry = Place::Memory { base: SCRATCH, index: Some((index, 3)), displacement: 0 };
        self.asm.op(Width::U32, &[0xff], Field::Digit(4), entry);
    }

    fn emit_data(&mut self) {
        if !(self.tables.is_empty() && self.constants.is_empty()) {
            self.asm.align(8);
        }
        for (table, cases) in std::mem::take(&mut self.tables) {
            self.asm.bind(table);
            cases.iter().for_each(|&case| self.asm.address_of(self.label(case)));
        }
        for &(label, bits) in &self.constants {
            self.asm.bind(label);
            self.asm.bytes(&bits.to_le_bytes());
        }
        self.stubs.tables.emit(&mut self.asm);
    }

    fn emit_move(&mut self, Move { to, from }: Move) {
        match (to, from) {
            (Location::Register(to), Location::Constant(0)) => self.asm.clear(to),
            (Location::Register(to), _) => self.load(to, from),
            _ => {
                let to = self.place_of(to);
                self.store(to, from);
            }
        }
    }

    /// Overwrites the flags.
    fn copy(&mut self, to: Register, from: OperandId) {
        self.emit_move(Move { to: Location::Register(to), from: self.location(from) });
    }

    /// Leaves the flags alone.
    fn load(&mut self, to: Register, from: Location) {
        match from {
            Location::Constant(value) if !is_float(to) => self.asm.load_integer(to, value),
            _ => {
                let from = self.place_of(from);
                self.asm.load(to, from);
            }
        }
    }

    /// Goes through the float scratch register where no one instruction will do.
    fn store(&mut self, to: Place, from: Location) {
        let value = match from {
            Location::Register(register) => Input::Place(Place::Register(register)),
            Location::Constant(value) if let Ok(small) = i32::try_from(value) => Input::Immediate(small),
            _ => {
                self.load(FLOAT_SCRATCH, from);
                Input::Place(Place::Register(FLOAT_SCRATCH))
            }
        };
        self.asm.store(Width::I64, to, value);
    }

    fn location(&self, operand: OperandId) -> Location {
        self.allocation.locations[operand]
    }

    fn register(&self, operand: OperandId) -> Register {
        let Location::Register(register) = self.location(operand) else { unreachable!("{operand:?} needs a register") };
        register
    }

    fn result(&self) -> Register {
        self.register(OperandId(self.code.program.insts[self.inst].operands.end - 1))
    }

    fn address(&self, Address { base, index, displacement }: Address) -> Place {
        let index = index.map(|(index, shift)| (self.register(index), shift));
        Place::Memory { base: self.register(base), index, displacement }
    }

    fn place_of(&mut self, location: Location) -> Place {
        match location {
            Location::Register(register) => Place::Register(register),
            Location::Slot(slot) => self.frame.slot(slot),
            Location::Constant(bits) => Place::Data(*self.constant_labels.entry(bits).or_insert_with(|| {
                let label = self.asm.new_label();
                self.constants.push((label, bits));
                label
            })),
        }
    }

    fn place(&mut self, source: Source) -> Place {
        match source {
            Source::Operand(operand) => self.place_of(self.location(operand)),
            Source::Memory(address) => self.address(address),
            Source::Immediate(value) => self.place_of(Location::Constant(value.into())),
        }
    }

    fn input(&mut self, source: Source) -> Input {
        match source {
            Source::Immediate(value) => Input::Immediate(value),
            _ => Input::Place(self.place(source)),
        }
    }
}
