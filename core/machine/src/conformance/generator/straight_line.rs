//! Statements that stay in one block: arithmetic, guards, memory and calls.

use jitlab_lir::Type::{Bool, F64, I64};
use jitlab_lir::{AliasClass, AliasSet, Call, Callee, CheckedOp, FloatCondition, FloatOp, IntCondition, IntOp, Memory};
use jitlab_lir::{Op, Type, UnaryOp, Value, Width};

use super::Generator;

/// Each class has `REGION` bytes of the memory to itself.
const CLASSES: [u8; 4] = [0, 1, 7, 31];
const REGION: i32 = 64;

impl Generator<'_> {
    pub(super) fn straight_line_statement(&mut self) {
        let op = match self.rng.u8(..100) {
            0..22 => self.int_arithmetic(),
            22..32 => Op::FloatBinary(self.one_of(FloatOp::ALL), self.pick(F64), self.pick(F64)),
            32..42 => self.unary(),
            42..47 => self.comparison(),
            47..53 => {
                let ty = self.any_type();
                Op::Select { condition: self.condition(), if_true: self.pick(ty), if_false: self.pick(ty) }
            }
            53..59 => self.checked(),
            59..65 => {
                let (condition, expected) = self.likely_condition();
                Op::Guard { condition, expected, exit: self.side_exit() }
            }
            65..79 => {
                let width = self.one_of(Width::ALL);
                Op::Load(self.location(width))
            }
            79..93 => {
                let width = self.one_of(Width::ALL);
                Op::Store(self.location(width), self.observable(width.value_type()))
            }
            _ => self.call(),
        };
        self.scope.extend(self.function.append(self.block, op));
    }

    pub(super) fn with_constant(&mut self, op: IntOp, value: Value, constant: i64) -> Value {
        let constant = self.emit(Op::Int(constant));
        self.emit(Op::IntBinary(op, value, constant))
    }

    pub(super) fn compare_with(&mut self, condition: IntCondition, value: Value, constant: i64) -> Value {
        let constant = self.emit(Op::Int(constant));
        self.emit(Op::IntCompare(condition, value, constant))
    }

    pub(super) fn masked(&mut self, mask: i64) -> Value {
        let value = self.pick(I64);
        self.with_constant(IntOp::And, value, mask)
    }

    fn int_arithmetic(&mut self) -> Op {
        let op = self.one_of(IntOp::ALL);
        let a = self.pick(I64);
        let mut b = self.pick(I64);
        if matches!(op, IntOp::Div | IntOp::Rem) {
            // Neither 0 nor -1.
            b = if self.rng.bool() {
                let divisor = self.one_of(&[1, 2, 3, 7, 8, 10, 1 << 32, 1_000_000_007, -2, -5, i64::MIN, i64::MAX]);
                self.emit(Op::Int(divisor))
            } else {
                let even = self.with_constant(IntOp::And, b, !1);
                self.with_constant(IntOp::Or, even, 2)
            };
        }
        Op::IntBinary(op, a, b)
    }

    fn unary(&mut self) -> Op {
        let op = self.one_of(UnaryOp::ALL);
        Op::Unary(op, if op == UnaryOp::FloatToBits { self.observable(F64) } else { self.pick(op.operand_type()) })
    }

    /// A value whose bits are defined, which those of a computed NaN are not.
    fn observable(&mut self, ty: Type) -> Value {
        let value = self.pick(ty);
        if ty != F64 {
            return value;
        }
        let condition = self.emit(Op::FloatCompare(FloatCondition::Equal, value, value));
        let if_false = self.emit(Op::Float(1.5f64.to_bits()));
        self.emit(Op::Select { condition, if_true: value, if_false })
    }

    fn comparison(&mut self) -> Op {
        match self.rng.u8(..10) {
            0..6 => Op::IntCompare(self.one_of(IntCondition::ALL), self.pick(I64), self.pick(I64)),
            6..9 => Op::FloatCompare(self.one_of(FloatCondition::ALL), self.pick(F64), self.pick(F64)),
            _ => Op::Overflows(self.one_of(CheckedOp::ALL), self.pick(I64), self.pick(I64)),
        }
    }

    /// Usually a comparison of its own, which a back end can fuse with its user.
    pub(super) fn condition(&mut self) -> Value {
        if self.chance(30) {
            return self.pick(Bool);
        }
        let comparison = self.comparison();
        self.emit(comparison)
    }

    /// A condition, and what it mostly is. Programs would be cut short if guards failed half the time.
    pub(super) fn likely_condition(&mut self) -> (Value, bool) {
        if self.chance(12) {
            return (self.condition(), self.rng.bool());
        }
        let bits = self.masked(31);
        let constant = self.rng.i64(..) & 31;
        let expected = self.rng.bool();
        let condition = if expected { IntCondition::NotEqual } else { IntCondition::Equal };
        (self.compare_with(condition, bits, constant), expected)
    }

    fn checked(&mut self) -> Op {
        let [a, b] = [(); 2].map(|()| if self.chance(60) { self.masked(0xffff) } else { self.pick(I64) });
        Op::Checked(self.one_of(CheckedOp::ALL), a, b, self.side_exit())
    }

    pub(super) fn location(&mut self, width: Width) -> Memory {
        let region = self.rng.usize(..CLASSES.len());
        let bytes = width.bytes() as i32;
        let mut offset = region as i32 * REGION + self.rng.i32(0..REGION / 2) / bytes * bytes;
        let base = match self.rng.u8(..6) {
            0 => self.emit(Op::Int(self.sandbox.address("mem"))),
            1 => {
                offset -= 1000;
                self.with_constant(IntOp::Add, self.memory, 1000)
            }
            2 => {
                let index = self.masked(1);
                let shift = self.rng.i64(bytes.ilog2().into()..=4);
                let scaled = self.with_constant(IntOp::Shl, index, shift);
                self.emit(Op::IntBinary(IntOp::Add, self.memory, scaled))
            }
            _ => self.memory,
        };
        Memory { width, base, offset, class: AliasClass(CLASSES[region]) }
    }

    pub(super) fn call(&mut self) -> Op {
        const MIXED: &[Type] = &[F64, I64, F64, I64, F64, I64, F64, I64, F64, I64, F64, I64, F64, F64];
        let name =
            self.one_of(&["digits", "float_digits", "mixed_digits", "clobber", "successor", "read", "increment"]);
        let mut writes = AliasSet::NONE;
        let mut pure = self.rng.bool();
        let args = match name {
            "digits" => self.pick_all(&[I64; 6]),
            "float_digits" => self.pick_all(&[F64; 8]),
            "mixed_digits" => self.pick_all(MIXED),
            "clobber" | "successor" => self.pick_all(&[I64]),
            _ => {
                let word = self.location(Width::I64);
                pure = false;
                if name == "increment" {
                    writes = self.one_of(&[AliasSet::ALL, AliasSet::NONE.with(word.class)]);
                }
                vec![self.with_constant(IntOp::Add, word.base, word.offset.into())]
            }
        };
        let address = self.sandbox.address(name);
        let callee = if self.chance(20) {
            Callee::Indirect(self.emit(Op::Int(address)))
        } else {
            Callee::Address(address as u64)
        };
        let returns = self.chance(85).then_some(if name == "float_digits" { F64 } else { I64 });
        Op::Call(Box::new(Call { callee, args, returns, writes, pure }))
    }
}
