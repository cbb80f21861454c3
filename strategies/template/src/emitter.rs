//! The shape of a region's code: the prologue, the templates in order, and after them all that is rarely run.
//!
//! Only `rbx`, the frame, lives from one instruction to the next. Within a template:
//!
//! | Register | Holds |
//! |---|---|
//! | `rax`, `rdx` | the payload and tag of the value *in hand* |
//! | `rdi`, `rsi` | an array or object, and the element or cache entry found in it |
//! | `r8`, `r9`, `rcx` | where the result, operand `a` and another operand are, when a reference or place leads there |
//! | `r10`, `r11` | scratch: any step may overwrite them |
//!
//! A template may go to its slow path only while it has changed nothing, since that runs the whole instruction.

use std::cell::Cell;

use dynasmrt::x64::{Rq, X64Relocation};
use dynasmrt::{DynasmApi, VecAssembler};
use jitlab_bytecode::{Facts, FunctionFlags, HEADER_SLOTS, Instr, Opcode, Output, Pc};
use jitlab_jit::helpers::{self, Helper};
use jitlab_jit::{CodeMemory, Region, Unit};
use jitlab_runtime::Tag;
use jitlab_runtime::layout::VALUE_SIZE;
use jitlab_runtime::memory::heap;
use jitlab_vm::Vm;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::code::op::Op;
use jitlab_vm::code::profile::profiled;
use jitlab_vm::instrument::position::Position;
use jitlab_vm::instrument::verification::Claims;
use jitlab_vm::tier::{Start, Status};

use crate::operands::Address;

pub type Label = dynasmrt::DynamicLabel;

type ColdCode<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

/// A label whose code is emitted only if something goes there.
struct OnDemand {
    label: Label,
    is_used: Cell<bool>,
}

impl OnDemand {
    fn get(&self) -> Label {
        self.is_used.set(true);
        self.label
    }

    fn if_used(&self) -> Option<Label> {
        self.is_used.get().then_some(self.label)
    }
}

/// The ways into one instruction.
struct Entrances {
    start: OnDemand,
    slow: OnDemand,
    end: Label,
}

pub struct Emitter<'a> {
    pub asm: VecAssembler<X64Relocation>,
    pub vm: &'a Vm,
    pub region: &'a Region,
    /// The instruction whose code is being emitted.
    pub pc: Pc,
    /// The code that releases the frame, once one `Return` has emitted it.
    pub epilogue: Option<Label>,
    /// The recorded callees that have been called, whose code is still to be emitted.
    pub callees: Vec<(&'a Region, Label)>,
    pub unit: &'a Unit<'a>,
    memory: &'a CodeMemory,
    entrances: Vec<Entrances>,
    /// Returns the status in `rax`.
    leave: Label,
    cold: Vec<(Pc, Label, ColdCode<'a>)>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        unit: &'a Unit<'a>,
        region: &'a Region,
        memory: &'a CodeMemory,
        mut asm: VecAssembler<X64Relocation>,
    ) -> Self {
        let on_demand = |label| OnDemand { label, is_used: Cell::new(false) };
        let entrances = region.linked().ops.iter().map(|_| {
            let [start, slow, end] = [(); 3].map(|()| asm.new_dynamic_label());
            Entrances { start: on_demand(start), slow: on_demand(slow), end }
        });
        let entrances = entrances.collect();
        let leave = asm.new_dynamic_label();
        Self {
            asm,
            vm: unit.vm(),
            region,
            pc: region.first(),
            epilogue: None,
            callees: Vec::new(),
            unit,
            memory,
            entrances,
            leave,
            cold: Vec::new(),
        }
    }

    pub fn prologue(&mut self) {
        // The one push also aligns the stack for calls.
        emit!(self; push rbx; mov rbx, rsi);
        let function = self.region.function;
        if self.region.start == Start::Entry && !function.flags.contains(FunctionFlags::TOP_LEVEL) {
            for index in function.signature.params.len() as u32..function.variable_count {
                self.store_tag(variable(0, index), Tag::Undef);
            }
        }
        if self.region.instructions().next() != Some(self.pc) {
            emit!(self; jmp =>self.start_of(self.pc));
        }
    }

    pub fn instruction(&mut self, pc: Pc) {
        self.pc = pc;
        self.bind(self.entrances[pc as usize].start.label);
        if let Some(place) = self.unit.place_number(self.region, pc) {
            self.mark_position(place);
        }
        if let Some((counter, status)) = self.unit.counter_at(self.region, pc) {
            let exit = self.cold(move |emitter| emitter.leave_with(status));
            self.load_address(Rq::R11, counter);
            emit!(self; dec QWORD [r11]; js =>exit);
        }
        if self.unit.stress().is_some() {
            let exit = self.cold(|emitter| emitter.leave_with(emitter.unit.exit_at(emitter.region, emitter.pc)));
            self.call(helpers::MAY_GO_ON);
            emit!(self; test eax, eax; jz =>exit);
        }
        let claims = self.region.linked().claims_at(self.op());
        if let Some(claims) = claims.filter(|claims| claims.operand_slots().next().is_some()) {
            self.verify(claims, helpers::CHECK_OPERANDS);
        }
        if self.op().is_hooked || self.template().is_none() {
            self.generic();
        }
        self.bind(self.entrances[pc as usize].end);
        if let Some(claims) = claims.filter(|claims| claims.result_slots().next().is_some()) {
            self.verify(claims, helpers::CHECK_RESULTS);
        }
        if self.instr().op.falls_through() && !self.region.includes(pc + 1) {
            emit!(self; jmp =>self.start_of(pc + 1));
        }
    }

    /// A return counts as its caller's, since a built-in that has called back marks nothing when it goes on.
    fn mark_position(&mut self, place: usize) {
        self.load_address(Rq::R11, self.vm);
        if self.instr().op == Opcode::Return {
            emit!(self
                ; mov r10, [rbx + Frame::CALLER]
                ; mov QWORD [r11 + Position::PLACE], Position::IN_FRAME as i32
                ; mov [r11 + Position::FRAME], r10
            );
        } else {
            emit!(self; mov QWORD [r11 + Position::PLACE], place as i32; mov [r11 + Position::FRAME], rbx);
        }
    }

    fn verify(&mut self, claims: &Claims, check: Helper) {
        self.load_vm();
        emit!(self; mov rsi, rbx);
        self.load_address(Rq::RDX, claims);
        self.call(check);
    }

    pub fn finish(mut self) -> VecAssembler<X64Relocation> {
        while let Some((pc, label, code)) = self.cold.pop() {
            self.pc = pc;
            self.bind(label);
            code(&mut self);
        }
        // A slow path may ask for the next instruction's, so these go in order.
        for pc in self.region.instructions() {
            if let Some(slow) = self.entrances[pc as usize].slow.if_used() {
                self.pc = pc;
                self.bind(slow);
                self.generic();
                if self.instr().op.falls_through() {
                    emit!(self; jmp =>self.next());
                }
            }
        }
        for pc in 0..self.entrances.len() as Pc {
            if let Some(exit) = self.entrances[pc as usize].start.if_used().filter(|_| !self.region.includes(pc)) {
                self.bind(exit);
                self.leave_with(self.unit.exit_at(self.region, pc));
            }
        }
        emit!(self; =>self.leave; pop rbx; ret);
        self.asm
    }

    /// Runs the instruction through its generic implementation.
    fn generic(&mut self) {
        let opcode = self.instr().op;
        if let Some(counter) = self.unit.generic_counter(self.region, self.pc) {
            self.load_address(Rq::R11, counter);
            emit!(self; inc QWORD [r11]);
        }
        self.load_vm();
        emit!(self; mov rsi, rbx);
        self.load_address(Rq::RDX, self.op());
        let implementation = if self.unit.is_first_tier() { profiled } else { self.op().implementation() };
        self.call(Helper::generic(implementation));
        if !opcode.falls_through() && !opcode.jumps() {
            return emit!(self; pop rbx; ret);
        }
        emit!(self; cmp eax, Status::JUMP.0 as i32; ja =>self.leave);
        if opcode.jumps() {
            emit!(self; je =>self.target());
        }
        // A link may leave work for the end of its chain. The rest of the chain then runs generically, and does it.
        if opcode.info().output == Output::Place && self.region.includes(self.pc + 1) {
            self.test_pending();
            emit!(self; jne =>self.entrances[self.pc as usize + 1].slow.get());
        }
    }

    pub fn instr(&self) -> &'static Instr {
        &self.region.linked().bytecode.code[self.pc as usize]
    }

    pub fn op(&self) -> &'static Op {
        self.region.op(self.pc)
    }

    pub fn facts(&self) -> Facts {
        self.region.linked().bytecode.facts_at(self.pc)
    }

    fn start_of(&self, pc: Pc) -> Label {
        self.entrances[pc as usize].start.get()
    }

    /// Where an instruction goes when it is done.
    pub fn next(&self) -> Label {
        self.entrances[self.pc as usize].end
    }

    pub fn target(&self) -> Label {
        self.start_of(self.instr().target)
    }

    pub fn slow(&self) -> Label {
        self.entrances[self.pc as usize].slow.get()
    }

    /// Returns the status in `rax`.
    pub fn leave(&self) -> Label {
        self.leave
    }

    pub fn label(&mut self) -> Label {
        self.asm.new_dynamic_label()
    }

    pub fn bind(&mut self, label: Label) {
        emit!(self; =>label);
    }

    /// Puts `code` out of line. It must end in a jump.
    pub fn cold(&mut self, code: impl FnOnce(&mut Self) + 'a) -> Label {
        let label = self.label();
        self.cold.push((self.pc, label, Box::new(code)));
        label
    }

    fn leave_with(&mut self, status: Status) {
        emit!(self; mov eax, status.0 as i32; pop rbx; ret);
    }

    pub fn store_pc(&mut self) {
        self.load_address(Rq::R11, self.op());
        emit!(self; mov [rbx + Frame::PC], r11);
    }

    /// Sets the flags to "not equal" if the VM has work to do.
    pub fn test_pending(&mut self) {
        self.load_address(Rq::R11, heap::pending_flag());
        emit!(self; cmp BYTE [r11], 0);
    }

    /// Ends an instruction that is done and has not jumped, but may have left work pending.
    pub fn settle(&mut self) {
        let pending = self.cold(|emitter| {
            emitter.store_pc();
            emitter.leave_with(Status::SETTLE);
        });
        self.test_pending();
        emit!(self; jne =>pending);
    }

    /// Leaves the flags alone.
    pub fn load_immediate(&mut self, register: Rq, value: u64) {
        match u32::try_from(value) {
            Ok(small) => emit!(self; mov Rd(register), small as i32),
            Err(_) => emit!(self; mov Rq(register), QWORD value as i64),
        }
    }

    pub fn load_address<T>(&mut self, register: Rq, address: *const T) {
        self.load_immediate(register, address as u64);
    }

    /// As the first argument of a call. Embedding it saves a register, and so a push and a pop in every function.
    pub fn load_vm(&mut self) {
        self.load_address(Rq::RDI, self.vm);
    }

    pub fn call(&mut self, helper: Helper) {
        const CALL_RELATIVE: u8 = 0xE8;
        let function = helper.address();
        if self.memory.reaches(function as u64) {
            self.asm.push(CALL_RELATIVE);
            let end = self.memory.next_address() + self.asm.offset().0 + size_of::<i32>();
            self.asm.push_i32(function.wrapping_sub(end) as i32);
        } else {
            self.load_immediate(Rq::R11, function as u64);
            emit!(self; call r11);
        }
    }

    /// Calls without losing the register.
    pub fn call_keeping(&mut self, helper: Helper, kept: Rq) {
        if kept == Rq::RBX {
            return self.call(helper);
        }
        // Twice, so that the stack stays aligned.
        emit!(self; push Rq(kept); push Rq(kept));
        self.call(helper);
        emit!(self; pop Rq(kept); pop Rq(kept));
    }
}

/// A variable of the frame that starts `frame` bytes into the running one.
pub fn variable(frame: i32, index: u32) -> Address {
    Address::in_frame(frame + (HEADER_SLOTS + index) as i32 * VALUE_SIZE)
}
