//! Runs LIR as plainly as possible, on real memory and with real calls. Back ends are tested against it.

use crate::{Block, Call, Callee, CheckedOp, Exit, FloatCondition, FloatOp, Function, IntCondition, IntOp, Memory};
use crate::{Op, Terminator, Type, UnaryOp, Value, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// What compiled code would return.
    pub result: i64,
    pub exit: Option<Exit>,
}

/// The function did something that LIR leaves undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trap {
    #[error("{0} divides by zero, or MIN by -1")]
    Division(Block),
    #[error("{0} accesses memory that is not naturally aligned")]
    Misaligned(Block),
    #[error("{0} reaches `unreachable`")]
    Unreachable(Block),
}

/// Runs a function that passes [`crate::verify`], with an argument for each parameter of its entry.
///
/// # Safety
///
/// As for running its machine code: every address that it loads, stores or calls must be valid for that, and its exit
/// buffer must have room for the exit that it takes.
pub unsafe fn evaluate(function: &Function, args: &[i64]) -> Result<Outcome, Trap> {
    assert_eq!(args.len(), function.block(Function::ENTRY).params.len(), "wrong number of arguments");
    Evaluator { function, block: Function::ENTRY, bits: vec![0; function.value_types.len()] }.run(args.to_vec())
}

/// Only [`evaluate`] makes one, so its caller's promise covers every access and call below.
struct Evaluator<'a> {
    function: &'a Function,
    block: Block,
    /// A `Bool` is 0 or 1, and an `F64` is its bits.
    bits: Vec<i64>,
}

enum Step {
    Next(i64),
    Leave(Exit),
}

impl Evaluator<'_> {
    fn run(&mut self, mut args: Vec<i64>) -> Result<Outcome, Trap> {
        loop {
            let data = self.function.block(self.block);
            for (param, arg) in data.params.iter().zip(args.drain(..)) {
                self.bits[param.index()] = arg;
            }
            for inst in &data.insts {
                match (self.step(&inst.op)?, inst.result) {
                    (Step::Next(bits), Some(result)) => self.bits[result.index()] = bits,
                    (Step::Next(_), None) => {}
                    (Step::Leave(exit), _) => return Ok(self.leave(exit)),
                }
            }
            let edge = match data.terminator {
                Terminator::Jump(ref edge) => edge,
                Terminator::Branch(condition, ref edges) => &edges[usize::from(!self.bool(condition))],
                Terminator::Switch(index, ref edges) => &edges[(self.int(index) as usize).min(edges.len() - 1)],
                Terminator::Return(value) => return Ok(Outcome { result: self.int(value), exit: None }),
                Terminator::Exit(exit) => return Ok(self.leave(exit)),
                Terminator::Unreachable => return Err(Trap::Unreachable(self.block)),
            };
            args.extend(edge.args.iter().map(|&arg| self.int(arg)));
            self.block = edge.block;
        }
    }

    fn step(&self, op: &Op) -> Result<Step, Trap> {
        Ok(Step::Next(match *op {
            Op::Int(int) => int,
            Op::Float(bits) => bits as i64,
            Op::Bool(bool) => bool.into(),
            Op::IntBinary(op, a, b) => op.apply(self.int(a), self.int(b)).ok_or(Trap::Division(self.block))?,
            Op::FloatBinary(op, a, b) => op.apply(self.float(a), self.float(b)).to_bits() as i64,
            Op::Unary(op, a) => op.apply_to_bits(self.int(a)),
            Op::IntCompare(condition, a, b) => condition.holds(self.int(a), self.int(b)).into(),
            Op::FloatCompare(condition, a, b) => condition.holds(self.float(a), self.float(b)).into(),
            Op::Checked(op, a, b, exit) => match op.apply(self.int(a), self.int(b)) {
                Some(result) => result,
                None => return Ok(Step::Leave(exit)),
            },
            Op::Overflows(op, a, b) => op.apply(self.int(a), self.int(b)).is_none().into(),
            Op::Select { condition, if_true, if_false } => {
                self.int(if self.bool(condition) { if_true } else { if_false })
            }
            Op::Load(memory) => self.load(memory)?,
            Op::Store(memory, value) => self.store(memory, self.int(value)).map(|()| 0)?,
            Op::Call(ref call) => self.call(call),
            Op::Guard { condition, expected, .. } if self.bool(condition) == expected => 0,
            Op::Guard { exit, .. } => return Ok(Step::Leave(exit)),
        }))
    }

    fn int(&self, value: Value) -> i64 {
        self.bits[value.index()]
    }

    fn float(&self, value: Value) -> f64 {
        f64::from_bits(self.int(value) as u64)
    }

    fn bool(&self, value: Value) -> bool {
        self.int(value) != 0
    }

    fn address(&self, memory: Memory) -> Result<*mut u8, Trap> {
        let address = self.int(memory.base).wrapping_add(memory.offset.into()) as usize;
        if address.is_multiple_of(memory.width.bytes()) {
            Ok(address as *mut u8)
        } else {
            Err(Trap::Misaligned(self.block))
        }
    }

    fn load(&self, memory: Memory) -> Result<i64, Trap> {
        let address = self.address(memory)?;
        // SAFETY: the address is aligned, and valid by the promise of `evaluate`'s caller.
        Ok(unsafe {
            match memory.width {
                Width::U8 => address.read().into(),
                Width::U16 => address.cast::<u16>().read().into(),
                Width::U32 => address.cast::<u32>().read().into(),
                Width::I64 | Width::F64 => address.cast::<i64>().read(),
            }
        })
    }

    fn store(&self, memory: Memory, bits: i64) -> Result<(), Trap> {
        let address = self.address(memory)?;
        // SAFETY: the address is valid by the promise of `evaluate`'s caller, and no width is above eight bytes.
        unsafe { address.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), memory.width.bytes()) };
        Ok(())
    }

    fn call(&self, call: &Call) -> i64 {
        let target = match call.callee {
            Callee::Address(address) => address,
            Callee::Indirect(target) => self.int(target) as u64,
        };
        let of_type = |ty| call.args.iter().copied().filter(move |&arg| self.function.type_of(arg) == ty);
        let mut ints = of_type(Type::I64);
        let mut floats = of_type(Type::F64);
        let ints: [i64; 6] = std::array::from_fn(|_| ints.next().map_or(0, |arg| self.int(arg)));
        let floats: [f64; 8] = std::array::from_fn(|_| floats.next().map_or(0.0, |arg| self.float(arg)));
        let (int, float): (i64, f64);
        // SAFETY: the target is a System V function by the promise of `evaluate`'s caller. It finds its arguments in
        // these registers, whatever its signature, and ignores the rest.
        unsafe {
            std::arch::asm!(
                "call {target}",
                target = in(reg) target,
                in("rdi") ints[0], in("rsi") ints[1], in("rdx") ints[2],
                in("rcx") ints[3], in("r8") ints[4], in("r9") ints[5],
                inout("xmm0") floats[0] => float, in("xmm1") floats[1], in("xmm2") floats[2], in("xmm3") floats[3],
                in("xmm4") floats[4], in("xmm5") floats[5], in("xmm6") floats[6], in("xmm7") floats[7],
                lateout("rax") int,
                clobber_abi("sysv64"),
            );
        }
        if call.returns == Some(Type::F64) { float.to_bits() as i64 } else { int }
    }

    fn leave(&self, exit: Exit) -> Outcome {
        let data = self.function.exit(exit);
        for (slot, &value) in data.values.iter().enumerate() {
            // SAFETY: the buffer has room for this exit by the promise of `evaluate`'s caller.
            unsafe { (self.function.exit_buffer as *mut i64).add(slot).write(self.int(value)) };
        }
        Outcome { result: data.status.into(), exit: Some(exit) }
    }
}

impl IntOp {
    /// `None` where the result is undefined.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a.checked_div(b)?,
            Self::Rem => a.checked_rem(b)?,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << (b & 63),
            Self::ShrSigned => a >> (b & 63),
            Self::ShrUnsigned => (a as u64 >> (b & 63)) as i64,
        })
    }
}

impl CheckedOp {
    /// `None` on overflow.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
        }
    }
}

impl FloatOp {
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
        }
    }
}

impl UnaryOp {
    /// Operand and result are bits, as an exit stores them.
    pub fn apply_to_bits(self, bits: i64) -> i64 {
        const INT_RANGE: std::ops::Range<f64> = i64::MIN as f64..-(i64::MIN as f64);
        let float = f64::from_bits(bits as u64);
        let result = match self {
            Self::Not => return bits ^ 1,
            Self::BoolToInt | Self::FloatFromBits | Self::FloatToBits => return bits,
            Self::FloatToInt => return if INT_RANGE.contains(&float) { float as i64 } else { i64::MIN },
            Self::IntToFloat => bits as f64,
            Self::Abs => float.abs(),
            Self::Sqrt => float.sqrt(),
            Self::Floor => float.floor(),
            Self::Ceil => float.ceil(),
        };
        result.to_bits() as i64
    }
}

impl IntCondition {
    pub fn holds(self, a: i64, b: i64) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Below => (a as u64) < b as u64,
            Self::BelowOrEqual => a as u64 <= b as u64,
        }
    }
}

impl FloatCondition {
    pub fn holds(self, a: f64, b: f64) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
        }
    }
}
