//! Passes of your own over HIR, which rewrite one instruction at a time for the three back ends that read LIR.
//!
//! Register one with [`Jitlab::jit_pass`](crate::Jitlab::jit_pass), and name it in `--jit-passes`.
//! `jitlab dump --stage hir --run` shows what a script's hot code is made of.

use jitlab_hir::{self as hir, Constant, Op, Value};
use jitlab_lir::{CheckedOp, FloatOp, IntOp};
use jitlab_vm::Tag;

use crate::pass::Type;

/// The operations that [`Function::rewrite`] can choose among. A division may rely on a guard of its divisor.
const ARITHMETIC: [Op; 15] = [
    Op::Int(IntOp::Add),
    Op::Int(IntOp::Sub),
    Op::Int(IntOp::Mul),
    Op::Int(IntOp::And),
    Op::Int(IntOp::Or),
    Op::Int(IntOp::Xor),
    Op::Int(IntOp::Shl),
    Op::Int(IntOp::ShrSigned),
    Op::Checked(CheckedOp::Add),
    Op::Checked(CheckedOp::Sub),
    Op::Checked(CheckedOp::Mul),
    Op::Float(FloatOp::Add),
    Op::Float(FloatOp::Sub),
    Op::Float(FloatOp::Mul),
    Op::Float(FloatOp::Div),
];

/// What an instruction reads: a constant, or another instruction's result. Equal operands are the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    value: Value,
    types: jitlab_bytecode::TypeSet,
    constant: Option<Constant>,
}

impl Operand {
    /// Whether it is a PHP value of one of these types, by proof or behind a guard.
    pub fn is(&self, types: &[Type]) -> bool {
        !self.types.is_empty() && Type::set_of(types).contains(self.types)
    }

    /// Its value, if it is a constant `int`.
    pub fn int(&self) -> Option<i64> {
        self.payload(Tag::Int).map(u64::cast_signed)
    }

    /// Its value, if it is a constant `float`.
    pub fn float(&self) -> Option<f64> {
        self.payload(Tag::Float).map(f64::from_bits)
    }

    fn payload(&self, wanted: Tag) -> Option<u64> {
        match self.constant? {
            Constant::Php { tag, payload } if tag == wanted => Some(payload),
            _ => None,
        }
    }
}

/// An instruction as it was when it was listed.
#[derive(Clone, Debug)]
pub struct Instruction {
    value: Value,
    operation: String,
    operands: Vec<Operand>,
}

impl Instruction {
    /// As `jitlab dump` shows it, such as `Checked<Mul>`.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// In order.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }
}

/// The region that a pass is given.
///
/// Its methods do nothing that would make the code invalid. That the meaning stays the same is up to you, and
/// `jitlab check` tests it.
pub struct Function<'a> {
    hir: &'a mut hir::Function,
    has_changed: bool,
}

impl Function<'_> {
    /// Tells whether the pass has changed anything.
    pub(crate) fn run(hir: &mut hir::Function, pass: fn(&mut Function)) -> bool {
        let mut function = Function { hir, has_changed: false };
        pass(&mut function);
        function.has_changed
    }

    /// Those that can be reached, each after those whose results it reads.
    pub fn instructions(&self) -> Vec<Instruction> {
        let describe = |value: Value| Instruction {
            value,
            operation: self.hir.operation_name(value),
            operands: self.hir[value].args.iter().map(|&arg| self.operand(arg)).collect(),
        };
        self.hir.instructions().map(describe).collect()
    }

    /// An operand for a constant.
    pub fn int(&mut self, int: i64) -> Operand {
        let value = self.hir.int(int);
        self.operand(value)
    }

    /// An operand for a constant.
    pub fn float(&mut self, float: f64) -> Operand {
        let value = self.hir.float(float);
        self.operand(value)
    }

    /// Gives an arithmetic instruction another operation and operands. Tells whether it did.
    ///
    /// The operations are `Int`, `Checked` and `Float` with `<Add>`, `<Sub>` or `<Mul>`; `Float<Div>`; and `Int` with
    /// `<And>`, `<Or>`, `<Xor>`, `<Shl>` or `<ShrSigned>`. Only what is `Checked` can become so, since that needs an
    /// exit. The operands must have the result's type, and be the instruction's own or constants.
    pub fn rewrite(&mut self, instruction: &Instruction, operation: &str, operands: [Operand; 2]) -> bool {
        let is_named = |op: &Op| format!("{op:?}").replace('(', "<").replace(')', ">") == operation;
        let Some(op) = ARITHMETIC.into_iter().find(is_named) else { return false };
        let (is_checked, is_float) = (matches!(op, Op::Checked(_)), matches!(op, Op::Float(_)));
        let inst = &self.hir[instruction.value];
        let is_valid = operands.iter().all(|operand| self.can_stand_in(instruction, operand))
            && operands[0].is(&[if is_float { Type::Float } else { Type::Int }])
            && (inst.state.is_some() || !is_checked);
        if is_valid {
            let inst = &mut self.hir[instruction.value];
            inst.op = op;
            inst.args = operands.iter().map(|operand| operand.value).collect();
            inst.state = inst.state.filter(|_| is_checked);
        }
        self.has_changed |= is_valid;
        is_valid
    }

    /// Removes an arithmetic instruction, and gives its users one of its operands or a constant. Tells whether it did.
    pub fn replace(&mut self, instruction: &Instruction, result: Operand) -> bool {
        let is_valid = self.can_stand_in(instruction, &result);
        if is_valid {
            self.hir.replace(instruction.value, result.value);
        }
        self.has_changed |= is_valid;
        is_valid
    }

    fn can_stand_in(&self, instruction: &Instruction, operand: &Operand) -> bool {
        let inst = &self.hir[instruction.value];
        matches!(inst.op, Op::Int(_) | Op::Checked(_) | Op::Float(_))
            && operand.is(&[Type::Int, Type::Float])
            && operand.types == inst.ty.types()
            && (operand.constant.is_some() || instruction.operands.contains(operand))
    }

    fn operand(&self, value: Value) -> Operand {
        Operand { value, types: self.hir.types(value), constant: self.hir.as_constant(value) }
    }
}
