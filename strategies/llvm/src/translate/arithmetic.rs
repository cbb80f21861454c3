//! LIR's operations without effects. None of them may give poison where LIR defines a result.

use inkwell::intrinsics::Intrinsic;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, FloatValue, IntValue};
use inkwell::{FloatPredicate, IntPredicate};
use jitlab_lir::{CheckedOp, FloatCondition, FloatOp, IntCondition, IntOp, UnaryOp, Value};

use super::{Built, Translator};

impl<'ctx> Translator<'_, 'ctx> {
    pub(super) fn int_binary(&self, op: IntOp, a: IntValue<'ctx>, b: IntValue<'ctx>) -> Built<IntValue<'ctx>> {
        let builder = &self.builder;
        // A count above 63 would be poison. Instruction selection drops the mask again.
        let count = || builder.build_and(b, self.constant(63), "");
        match op {
            IntOp::Add => builder.build_int_add(a, b, ""),
            IntOp::Sub => builder.build_int_sub(a, b, ""),
            IntOp::Mul => builder.build_int_mul(a, b, ""),
            IntOp::Div => builder.build_int_signed_div(a, b, ""),
            IntOp::Rem => builder.build_int_signed_rem(a, b, ""),
            IntOp::And => builder.build_and(a, b, ""),
            IntOp::Or => builder.build_or(a, b, ""),
            IntOp::Xor => builder.build_xor(a, b, ""),
            IntOp::Shl => builder.build_left_shift(a, count()?, ""),
            IntOp::ShrSigned | IntOp::ShrUnsigned => builder.build_right_shift(a, count()?, op == IntOp::ShrSigned, ""),
        }
    }

    pub(super) fn float_binary(
        &self,
        op: FloatOp,
        a: FloatValue<'ctx>,
        b: FloatValue<'ctx>,
    ) -> Built<FloatValue<'ctx>> {
        match op {
            FloatOp::Add => self.builder.build_float_add(a, b, ""),
            FloatOp::Sub => self.builder.build_float_sub(a, b, ""),
            FloatOp::Mul => self.builder.build_float_mul(a, b, ""),
            FloatOp::Div => self.builder.build_float_div(a, b, ""),
        }
    }

    pub(super) fn unary(&self, op: UnaryOp, a: Value) -> Built<BasicValueEnum<'ctx>> {
        let (builder, int, float) = (&self.builder, self.context.i64_type(), self.context.f64_type());
        let float_intrinsic = |name| self.intrinsic(name, &[float.into()], &[self.value(a).into()]);
        Ok(match op {
            UnaryOp::Not => builder.build_not(self.int(a), "")?.into(),
            UnaryOp::BoolToInt => builder.build_int_z_extend(self.int(a), int, "")?.into(),
            UnaryOp::IntToFloat => builder.build_signed_int_to_float(self.int(a), float, "")?.into(),
            // `fptosi` is poison out of range, where the processor's own conversion gives `MIN`.
            UnaryOp::FloatToInt => {
                let lanes = builder.build_insert_element(
                    float.vec_type(2).get_poison(),
                    self.float(a),
                    int.const_zero(),
                    "",
                )?;
                self.intrinsic("llvm.x86.sse2.cvttsd2si64", &[], &[lanes.into()])?
            }
            UnaryOp::FloatFromBits => builder.build_bit_cast(self.value(a), float, "")?,
            UnaryOp::FloatToBits => builder.build_bit_cast(self.value(a), int, "")?,
            UnaryOp::Abs => float_intrinsic("llvm.fabs")?,
            UnaryOp::Sqrt => float_intrinsic("llvm.sqrt")?,
            UnaryOp::Floor => float_intrinsic("llvm.floor")?,
            UnaryOp::Ceil => float_intrinsic("llvm.ceil")?,
        })
    }

    pub(super) fn int_compare(
        &self,
        test: IntCondition,
        a: IntValue<'ctx>,
        b: IntValue<'ctx>,
    ) -> Built<IntValue<'ctx>> {
        let predicate = match test {
            IntCondition::Equal => IntPredicate::EQ,
            IntCondition::NotEqual => IntPredicate::NE,
            IntCondition::Less => IntPredicate::SLT,
            IntCondition::LessOrEqual => IntPredicate::SLE,
            IntCondition::Below => IntPredicate::ULT,
            IntCondition::BelowOrEqual => IntPredicate::ULE,
        };
        self.builder.build_int_compare(predicate, a, b, "")
    }

    pub(super) fn float_compare(
        &self,
        test: FloatCondition,
        a: FloatValue<'ctx>,
        b: FloatValue<'ctx>,
    ) -> Built<IntValue<'ctx>> {
        let predicate = match test {
            FloatCondition::Equal => FloatPredicate::OEQ,
            FloatCondition::NotEqual => FloatPredicate::UNE,
            FloatCondition::Less => FloatPredicate::OLT,
            FloatCondition::LessOrEqual => FloatPredicate::OLE,
        };
        self.builder.build_float_compare(predicate, a, b, "")
    }

    /// The wrapped result, and whether it overflowed.
    pub(super) fn overflowing(
        &self,
        op: CheckedOp,
        a: Value,
        b: Value,
    ) -> Built<(BasicValueEnum<'ctx>, IntValue<'ctx>)> {
        let name = match op {
            CheckedOp::Add => "llvm.sadd.with.overflow",
            CheckedOp::Sub => "llvm.ssub.with.overflow",
            CheckedOp::Mul => "llvm.smul.with.overflow",
        };
        let pair =
            self.intrinsic(name, &[self.context.i64_type().into()], &[self.int(a).into(), self.int(b).into()])?;
        let field = |index| self.builder.build_extract_value(pair.into_struct_value(), index, "");
        Ok((field(0)?, field(1)?.into_int_value()))
    }

    fn intrinsic(
        &self,
        name: &str,
        overloads: &[BasicTypeEnum<'ctx>],
        args: &[BasicMetadataValueEnum<'ctx>],
    ) -> Built<BasicValueEnum<'ctx>> {
        let declaration = Intrinsic::find(name).and_then(|found| found.get_declaration(self.module, overloads));
        let call = self.builder.build_call(declaration.expect("LLVM has this intrinsic"), args, "")?;
        Ok(call.try_as_basic_value().unwrap_basic())
    }
}
