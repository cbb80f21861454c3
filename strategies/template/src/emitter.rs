//! The shape of a region's code: the prologue, the templates in order, and after them all that is rarely run.
//!
//! Only the registers of the frame and of the VM live from one instruction to the next. Within a template:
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

use jitlab_bytecode::{Facts, FunctionFlags, HEADER_SLOTS, Instr, Opcode, Operand, Output, Pc};
use jitlab_jit::helpers::{self, Helper};
use jitlab_jit::{Region, Unit};
use jitlab_runtime::Tag;
use jitlab_runtime::layout::{TAG, VALUE_SIZE};
use jitlab_runtime::memory::heap;
use jitlab_vm::Vm;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::code::op::Op;
use jitlab_vm::code::profile::profiled;
use jitlab_vm::instrument::position::Position;
use jitlab_vm::instrument::verification::Claims;
use jitlab_vm::tier::{Start, Status};

use crate::masm::*;
use crate::templates::Branch;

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
    /// Where a test goes that has done the work of the jump after it.
    fused: Option<Branch>,
}

pub struct Emitter<'a> {
    pub asm: MacroAssembler,
    pub vm: &'a Vm,
    pub region: &'a Region,
    /// The instruction whose code is being emitted.
    pub pc: Pc,
    /// The code that releases the frame, once one `Return` has emitted it.
    pub epilogue: Option<Label>,
    /// The recorded callees that have been called, whose code is still to be emitted.
    pub callees: Vec<(&'a Region, Label)>,
    pub unit: &'a Unit<'a>,
    entrances: Vec<Entrances>,
    /// Returns the status in `rax`.
    leave: Label,
    cold: Vec<(Pc, Label, ColdCode<'a>)>,
}

impl<'a> Emitter<'a> {
    pub fn new(unit: &'a Unit<'a>, region: &'a Region, mut asm: MacroAssembler) -> Self {
        let on_demand = |label| OnDemand { label, is_used: Cell::new(false) };
        let entrances = region.linked().ops.iter().map(|_| {
            let [start, slow, end] = [asm.label(), asm.slow_path_label(), asm.label()];
            Entrances { start: on_demand(start), slow: on_demand(slow), end, fused: None }
        });
        let entrances = entrances.collect();
        let leave = asm.label();
        Self {
            asm,
            vm: unit.vm(),
            region,
            pc: region.first(),
            epilogue: None,
            callees: Vec::new(),
            unit,
            entrances,
            leave,
            cold: Vec::new(),
        }
    }

    pub fn prologue(&mut self) {
        self.asm.enter();
        let function = self.region.function;
        let locals = function.signature.params.len() as u32..function.variable_count;
        let is_call = self.region.start == Start::Entry && !function.flags.contains(FunctionFlags::TOP_LEVEL);
        if is_call && !locals.is_empty() {
            const { assert!(Tag::Undef as u64 == 0) };
            self.asm.clear(RAX);
            locals.for_each(|index| self.asm.store(I64, variable(0, index).plus(TAG), RAX));
        }
        if self.region.instructions().next() != Some(self.pc) {
            self.asm.jump(self.start_of(self.pc));
        }
    }

    pub fn instruction(&mut self, pc: Pc) {
        self.pc = pc;
        let claims = self.region.linked().claims_at(self.op());
        let is_fused = pc > 0 && self.entrances[pc as usize - 1].fused.is_some();
        if !is_fused {
            self.asm.bind(self.entrances[pc as usize].start.label);
            self.instrument();
            if let Some(claims) = claims.filter(|claims| claims.operand_slots().next().is_some()) {
                self.verify(claims, helpers::CHECK_OPERANDS);
            }
            if self.op().is_hooked || self.template().is_none() {
                self.generic();
            }
        }
        self.asm.bind(self.next());
        if let Some(claims) = claims.filter(|claims| claims.result_slots().next().is_some()) {
            self.verify(claims, helpers::CHECK_RESULTS);
        }
        if self.instr().op.falls_through() && !self.region.includes(pc + 1) {
            self.asm.jump(self.start_of(pc + 1));
        }
    }

    /// What the JIT wants done before an instruction: for sampling, for promotion and for stress.
    fn instrument(&mut self) {
        if let Some(place) = self.unit.place_number(self.region, self.pc) {
            self.mark_position(place);
        }
        if let Some((counter, status)) = self.unit.counter_at(self.region, self.pc) {
            let exit = self.cold(move |emitter| emitter.leave_with(status));
            self.asm.load_pointer(RAX, counter);
            self.asm.decrement(I64, Address::at(RAX));
            self.asm.jump_if(Flag::NEGATIVE, exit);
        }
        if self.unit.stress().is_some() {
            let exit = self.cold(|emitter| emitter.leave_with(emitter.unit.exit_at(emitter.region, emitter.pc)));
            self.asm.call(helpers::MAY_GO_ON);
            self.asm.branch(U32, RAX, Flag::EQUAL, 0, exit);
        }
    }

    /// A return counts as its caller's, since a built-in that has called back marks nothing when it goes on.
    fn mark_position(&mut self, place: usize) {
        let is_return = self.instr().op == Opcode::Return;
        if is_return {
            self.asm.load(RAX, Address::in_frame(Frame::CALLER));
        } else {
            self.load_frame(RAX);
        }
        self.asm.store(I64, Address::in_vm(Position::PLACE), if is_return { Position::IN_FRAME } else { place } as i32);
        self.asm.store(I64, Address::in_vm(Position::FRAME), RAX);
    }

    fn verify(&mut self, claims: &Claims, check: Helper) {
        self.call_in_frame(check, claims);
    }

    /// Calls a helper that takes the VM, the frame and this pointer.
    fn call_in_frame<T>(&mut self, helper: Helper, argument: *const T) {
        self.load_vm();
        self.load_frame(RSI);
        self.asm.load_pointer(RDX, argument);
        self.asm.call(helper);
    }

    /// If the next instruction only jumps on this one's result: where a test goes that does the work of both.
    pub fn branch_of_next(&self) -> Option<Branch> {
        let (linked, pc) = (self.region.linked(), self.pc + 1);
        let next = linked.bytecode.code.get(pc as usize).filter(|_| self.region.includes(pc))?;
        let is_jump = matches!(next.op, Opcode::JumpIfTrue | Opcode::JumpIfFalse);
        let takes_result = matches!(next.a, Operand::Temp(_)) && next.a == self.instr().dst;
        let is_watched = self.region.op(pc).is_hooked || linked.claims_at(self.op()).is_some();
        // A jump back may be counted.
        let is_plain = next.target > pc && !is_watched && !self.region.is_join(pc);
        (is_jump && takes_result && is_plain).then(|| Branch {
            when: next.op == Opcode::JumpIfTrue,
            taken: self.start_of(next.target),
            after: self.entrances[pc as usize].end,
        })
    }

    /// The next instruction then needs no code.
    pub fn note_fused(&mut self, branch: Branch) {
        self.entrances[self.pc as usize].fused = Some(branch);
    }

    pub fn finish(mut self) -> MacroAssembler {
        while let Some((pc, label, code)) = self.cold.pop() {
            self.pc = pc;
            self.asm.bind(label);
            code(&mut self);
        }
        // A slow path may ask for the next instruction's, so these go in order.
        for pc in self.region.instructions() {
            if let Some(slow) = self.entrances[pc as usize].slow.if_used() {
                self.pc = pc;
                self.asm.bind(slow);
                self.slow_path();
            }
        }
        for pc in 0..self.entrances.len() as Pc {
            if let Some(exit) = self.entrances[pc as usize].start.if_used().filter(|_| !self.region.includes(pc)) {
                self.asm.bind(exit);
                self.leave_with(self.unit.exit_at(self.region, pc));
            }
        }
        self.asm.bind(self.leave);
        self.asm.leave();
        self.asm
    }

    fn slow_path(&mut self) {
        self.generic();
        if let Some(branch) = self.entrances[self.pc as usize].fused {
            self.asm.compare(U8, Address::in_frame(self.op().dst + TAG), Tag::True as i32);
            self.answer(Flag::EQUAL, branch);
        }
        if self.instr().op.falls_through() {
            self.asm.jump(self.next());
        }
    }

    /// Runs the instruction through its generic implementation.
    fn generic(&mut self) {
        let opcode = self.instr().op;
        if let Some(counter) = self.unit.generic_counter(self.region, self.pc) {
            self.asm.load_pointer(RAX, counter);
            self.asm.increment(I64, Address::at(RAX));
        }
        let implementation = if self.unit.is_first_tier() { profiled } else { self.op().implementation() };
        self.call_in_frame(Helper::generic(implementation), self.op());
        if !opcode.falls_through() && !opcode.jumps() {
            return self.asm.leave();
        }
        self.asm.branch(U32, RAX, Flag::ABOVE, Status::JUMP.0 as i32, self.leave);
        if opcode.jumps() {
            self.asm.jump_if(Flag::EQUAL, self.target());
        }
        // A link may leave work for the end of its chain. The rest of the chain then runs generically, and does it.
        if opcode.info().output == Output::Place && self.region.includes(self.pc + 1) {
            self.branch_if_pending(self.entrances[self.pc as usize + 1].slow.get());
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

    /// Puts `code` out of line. It must end in a jump.
    pub fn cold(&mut self, code: impl FnOnce(&mut Self) + 'a) -> Label {
        let label = self.asm.label();
        self.cold.push((self.pc, label, Box::new(code)));
        label
    }

    fn leave_with(&mut self, status: Status) {
        self.asm.load_integer(RAX, status.0);
        self.asm.jump(self.leave);
    }

    pub fn store_pc(&mut self) {
        self.asm.load_pointer(R11, self.op());
        self.asm.store(I64, Address::in_frame(Frame::PC), R11);
    }

    /// What lies near the VM is reached through its register, and anything else through `register`.
    pub fn reach(&mut self, address: usize, register: Register) -> Address {
        let distance = address.wrapping_sub(std::ptr::from_ref(self.vm) as usize) as isize;
        // There must be room to add the offset of a field.
        if distance.unsigned_abs() < i32::MAX as usize - VALUE_SIZE as usize {
            return Address::in_vm(distance as i32);
        }
        self.asm.load_address(register, address);
        Address::at(register)
    }

    /// A byte that is 1 if the VM has work to do.
    pub fn pending_flag(&mut self) -> Address {
        self.reach(heap::pending_flag() as usize, R11)
    }

    fn branch_if_pending(&mut self, to: Label) {
        let flag = self.pending_flag();
        self.asm.branch(U8, flag, Flag::NOT_EQUAL, 0, to);
    }

    /// Ends an instruction that is done and has not jumped, but may have left work pending.
    pub fn settle(&mut self) {
        let pending = self.cold(|emitter| {
            emitter.call_in_frame(helpers::SETTLE, emitter.op());
            emitter.asm.branch(U32, RAX, Flag::NOT_EQUAL, Status::DONE.0 as i32, emitter.leave);
            emitter.asm.jump(emitter.next());
        });
        self.branch_if_pending(pending);
    }

    /// As the first argument of a call.
    pub fn load_vm(&mut self) {
        self.asm.locate(RDI, Address::in_vm(0));
    }

    pub fn load_frame(&mut self, register: Register) {
        self.asm.locate(register, Address::in_frame(0));
    }
}

/// A variable of the frame that starts `frame` bytes into the running one.
pub fn variable(frame: i32, index: u32) -> Address {
    Address::in_frame(frame + (HEADER_SLOTS + index) as i32 * VALUE_SIZE)
}
