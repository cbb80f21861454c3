//! The macro assembler: the steps that templates are made of, as x86-64.
//!
//! A web request runs megabytes of templates once each, so their size counts for more than their speed.

use jitlab_bytecode::BinaryOp;
use jitlab_jit::helpers::Helper;
use jitlab_jit::{Checked, CompileError, CounterAddresses, Relocatable, Unit};
pub use jitlab_lir::Width::{self, I64, U8, U16, U32};
pub use jitlab_machine::Register;
pub use jitlab_machine::x64::{
    Alu, Flag, Input as Source, Label, R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI, XMM0, XMM1,
};
use jitlab_machine::x64::{Assembler, Field, Place, RBP, RBX, UNUSED, Vex, XMM15};
use jitlab_runtime::Tag;
use jitlab_runtime::layout::COUNT;

const FRAME: Register = RBX;
const CONTEXT: Register = RBP;
/// The frame register points this far into the frame, so that one signed byte reaches twice as many slots.
const FRAME_BIAS: i32 = 112;
const INSTRUCTIONS_PER_TEMPLATE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub struct Address {
    base: Register,
    offset: i32,
}

impl Address {
    pub fn at(base: Register) -> Self {
        Self { base, offset: 0 }
    }

    pub fn field(base: Register, offset: i32) -> Self {
        Self { base, offset }
    }

    pub fn in_frame(offset: i32) -> Self {
        Self { base: FRAME, offset: offset - FRAME_BIAS }
    }

    pub fn in_vm(offset: i32) -> Self {
        Self { base: CONTEXT, offset }
    }

    pub fn plus(self, offset: i32) -> Self {
        Self { offset: self.offset + offset, ..self }
    }
}

impl From<Address> for Place {
    fn from(address: Address) -> Self {
        Self::at(address.base, address.offset)
    }
}

impl From<Address> for Source {
    fn from(address: Address) -> Self {
        Self::Place(address.into())
    }
}

pub struct MacroAssembler {
    code: Assembler,
    checks: Option<CounterAddresses>,
    /// While checks are counted: the labels to which a branch is a guard.
    slow_paths: Vec<Label>,
    is_testing_type: bool,
}

/// Counting checks.
impl MacroAssembler {
    /// Counts a check that runs here, if checks are being counted. It leaves the registers and the flags alone.
    pub fn tally(&mut self, checked: Checked) {
        let Some(counters) = self.checks else { return };
        self.keeping(&[RAX, RCX], |asm| {
            asm.load_address(RAX, counters.of(checked));
            asm.load(RCX, Address::at(RAX));
            asm.locate(RCX, Address::field(RCX, 1));
            asm.store(I64, Address::at(RAX), RCX);
        });
    }

    /// Emits a test of a tag, with its branch.
    pub fn type_test(&mut self, emit: impl FnOnce(&mut Self)) {
        self.tally(Checked::Type);
        self.is_testing_type = true;
        emit(self);
        self.is_testing_type = false;
    }

    pub fn slow_path_label(&mut self) -> Label {
        let label = self.label();
        self.slow_paths.extend(self.checks.and(Some(label)));
        label
    }

    /// Adds one to the count of what the register points at.
    pub fn count_up(&mut self, payload: Register) {
        self.tally(Checked::Count);
        self.increment(U32, Address::field(payload, COUNT));
    }

    /// Takes one from that count, and sets the flags to "equal" if it was the last.
    pub fn count_down(&mut self, payload: Register) {
        self.tally(Checked::Count);
        self.decrement(U32, Address::field(payload, COUNT));
    }

    pub fn branch_unless_counted(&mut self, tag: Register, to: Label) {
        self.type_test(|asm| {
            asm.test(U8, tag, Tag::COUNTED_BIT as u32);
            asm.jump_if(Flag::EQUAL, to);
        });
    }

    pub fn branch_on_tag(&mut self, tag: Register, flag: Flag, against: i32, to: Label) {
        self.type_test(|asm| asm.branch(U32, tag, flag, against, to));
    }
}

/// Labels, branches and calls.
impl MacroAssembler {
    pub fn new(unit: &Unit) -> Self {
        let code = Assembler::new(unit.reach(), INSTRUCTIONS_PER_TEMPLATE * unit.region().instructions().count());
        Self { code, checks: unit.check_counters(), slow_paths: Vec::new(), is_testing_type: false }
    }

    pub fn finish(self) -> Result<Relocatable, CompileError> {
        self.code.finish(true)
    }

    pub fn label(&mut self) -> Label {
        self.code.new_label()
    }

    pub fn bind(&mut self, label: Label) {
        self.code.bind(label);
    }

    pub fn jump(&mut self, label: Label) {
        self.code.jump(None, label);
    }

    pub fn jump_if(&mut self, flag: Flag, label: Label) {
        if !self.is_testing_type && self.slow_paths.binary_search(&label).is_ok() {
            self.tally(Checked::Guard);
        }
        self.code.jump(Some(flag), label);
    }

    /// At most one side is memory.
    pub fn compare(&mut self, width: Width, left: impl Into<Place>, right: impl Into<Source>) {
        match (left.into(), right.into()) {
            (left @ Place::Register(_), Source::Immediate(0)) => self.code.test(width, left, Source::Place(left)),
            (left, right) => self.code.alu(Alu::Compare, width, left, right),
        }
    }

    pub fn branch(&mut self, width: Width, left: impl Into<Place>, flag: Flag, right: impl Into<Source>, to: Label) {
        self.compare(width, left, right);
        self.jump_if(flag, to);
    }

    /// Sets the flags to "equal" if none of these bits is set.
    pub fn test(&mut self, width: Width, place: impl Into<Place>, mask: u32) {
        self.code.test(width, place.into(), Source::Immediate(mask as i32));
    }

    /// Branches unless the mask has the bit of this number. It overwrites `r10` and `r11`.
    pub fn branch_unless_in_mask(&mut self, number: Address, mask: u16, to: Label) {
        self.load_narrow(U32, R10, number);
        self.load_integer(R11, mask.into());
        self.code.op(U32, &[0x0f, 0xa3], Field::Register(R10), R11.into());
        self.jump_if(Flag::ABOVE_OR_EQUAL, to);
    }

    /// Takes the VM and the frame from the first two arguments.
    pub fn enter(&mut self) {
        // The third only aligns the stack for calls.
        [FRAME, CONTEXT, RAX].into_iter().for_each(|register| self.code.push(register));
        self.locate(FRAME, Address::field(RSI, FRAME_BIAS));
        self.load(CONTEXT, RDI);
    }

    /// Returns `rax`.
    pub fn leave(&mut self) {
        [RCX, CONTEXT, FRAME].into_iter().for_each(|register| self.code.pop(register));
        self.code.byte(0xc3);
    }

    pub fn call(&mut self, helper: Helper) {
        if !self.code.call_near(helper.address() as i64) {
            self.load_integer(R11, helper.address() as u64);
            self.call_through(R11);
        }
    }

    pub fn call_through(&mut self, pointer: impl Into<Place>) {
        self.code.op(U32, &[0xff], Field::Digit(2), pointer.into());
    }

    pub fn call_label(&mut self, label: Label) {
        self.code.byte(0xe8);
        self.code.distance_to(label, 0);
    }

    /// Calls without losing the register that leads to this address.
    pub fn call_keeping(&mut self, helper: Helper, kept: Address) {
        // Twice, so that the stack stays aligned.
        let kept = if [FRAME, CONTEXT].contains(&kept.base) { &[][..] } else { &[kept.base; 2] };
        self.keeping(kept, |asm| asm.call(helper));
    }

    /// There is an even number of registers.
    pub fn keeping(&mut self, registers: &[Register], work: impl FnOnce(&mut Self)) {
        registers.iter().for_each(|&register| self.code.push(register));
        work(self);
        registers.iter().rev().for_each(|&register| self.code.pop(register));
    }
}

/// Moves, which leave the flags alone.
impl MacroAssembler {
    /// Eight bytes, to a register of either class.
    pub fn load(&mut self, to: Register, from: impl Into<Place>) {
        self.code.load(to, from.into());
    }

    pub fn load_narrow(&mut self, width: Width, to: Register, from: impl Into<Place>) {
        self.code.zero_extend(width, to, from.into());
    }

    pub fn load_integer(&mut self, to: Register, value: u64) {
        self.code.load_integer(to, value as i64);
    }

    pub fn load_address(&mut self, to: Register, address: usize) {
        self.code.load_address(to, address as i64);
    }

    pub fn load_pointer<T>(&mut self, to: Register, pointer: *const T) {
        self.load_address(to, pointer as usize);
    }

    /// Points the register there.
    pub fn locate(&mut self, to: Register, address: Address) {
        if address.offset == 0 { self.load(to, address.base) } else { self.code.lea(to, address.into()) }
    }

    pub fn store(&mut self, width: Width, to: Address, value: impl Into<Source>) {
        self.code.store(width, to.into(), value.into());
    }

    /// Makes the low byte 1 or 0.
    pub fn set_if(&mut self, flag: Flag, to: Register) {
        self.code.op(U8, &[0x0f, 0x90 | flag.0], Field::Digit(0), to.into());
    }
}

/// Arithmetic, which may overwrite the flags.
impl MacroAssembler {
    pub fn clear(&mut self, register: Register) {
        self.code.clear(register);
    }

    pub fn operate(&mut self, op: Alu, width: Width, left: impl Into<Place>, right: impl Into<Source>) {
        self.code.alu(op, width, left.into(), right.into());
    }

    pub fn add(&mut self, to: Register, amount: impl Into<Source>) {
        self.operate(Alu::Add, I64, to, amount);
    }

    pub fn increment(&mut self, width: Width, place: impl Into<Place>) {
        self.code.op(width, &[0xff], Field::Digit(0), place.into());
    }

    pub fn decrement(&mut self, width: Width, place: impl Into<Place>) {
        self.code.op(width, &[0xff], Field::Digit(1), place.into());
    }

    pub fn multiply(&mut self, to: Register, by: impl Into<Source>) {
        match by.into() {
            Source::Immediate(by) => {
                self.code.op_with_immediate(I64, &[0x69], Field::Register(to), to.into(), &by.to_le_bytes())
            }
            Source::Place(by) => self.code.op(I64, &[0x0f, 0xaf], Field::Register(to), by),
        }
    }

    /// Multiplies by a power of two.
    pub fn scale(&mut self, register: Register, factor: i32) {
        self.code.op_with_immediate(I64, &[0xc1], Field::Digit(4), register.into(), &[factor.ilog2() as u8]);
    }

    /// PHP's `<<` or `>>`, by a count that is below 64.
    pub fn shift(&mut self, op: BinaryOp, register: Register, count: Register) {
        let prefix = if op == BinaryOp::Shl { 1 } else { 2 };
        self.code.vex(Vex { prefix, map: 2, wide: true, opcode: 0xf7 }, register, count, register.into(), &[]);
    }

    /// Divides `rax` by a register other than `rdx`, and leaves the remainder in `rdx`.
    pub fn divide(&mut self, divisor: Register) {
        let (wide, done) = (self.label(), self.label());
        // Many processors divide 32 bits several times as fast.
        self.load(RDX, RAX);
        self.operate(Alu::Or, I64, RDX, divisor);
        self.code.op_with_immediate(I64, &[0xc1], Field::Digit(5), RDX.into(), &[32]);
        self.jump_if(Flag::NOT_EQUAL, wide);
        self.code.op(U32, &[0xf7], Field::Digit(6), divisor.into());
        self.jump(done);
        self.bind(wide);
        // `cqo`, then `idiv`.
        self.code.bytes(&[0x48, 0x99]);
        self.code.op(I64, &[0xf7], Field::Digit(7), divisor.into());
        self.bind(done);
    }

    pub fn operate_on_floats(&mut self, op: BinaryOp, left: Register, right: Register) {
        let opcode = match op {
            BinaryOp::Add => 0x58,
            BinaryOp::Mul => 0x59,
            BinaryOp::Sub => 0x5c,
            BinaryOp::Div => 0x5e,
            _ => unreachable!("{op:?} has no instruction for floats"),
        };
        self.code.vex(Vex::scalar_double(opcode), left, left, right.into(), &[]);
    }

    /// NaN sets the flags to "below", "equal" and "unordered".
    pub fn compare_floats(&mut self, left: Register, right: Register) {
        self.code.vex(Vex::packed_double(0x2e), left, UNUSED, right.into(), &[]);
    }

    pub fn int_to_float(&mut self, to: Register, from: Address) {
        // No template writes `xmm15`, so the conversion need not wait for the half that it keeps.
        self.code.vex(Vex::scalar_double(0x2a).wide(), to, XMM15, from.into(), &[]);
    }

    /// What does not fit gives the least integer.
    pub fn truncate(&mut self, to: Register, from: Register) {
        self.code.vex(Vex::scalar_double(0x2c).wide(), to, UNUSED, from.into(), &[]);
    }
}
