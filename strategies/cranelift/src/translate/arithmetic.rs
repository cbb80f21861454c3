//! LIR's operations without effects, in Cranelift's IR. A `Bool` is an `i8` that is 0 or 1.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, InstructionData, MemFlagsData, Value, types};
use cranelift_frontend::FunctionBuilder;
use jitlab_lir::{CheckedOp, FloatCondition, FloatOp, IntCondition, IntOp, UnaryOp};

pub fn int_binary(builder: &mut FunctionBuilder, op: IntOp, a: Value, b: Value) -> Value {
    let ins = builder.ins();
    match op {
        IntOp::Add => ins.iadd(a, b),
        IntOp::Sub => ins.isub(a, b),
        IntOp::Mul => ins.imul(a, b),
        IntOp::Div => ins.sdiv(a, b),
        IntOp::Rem => ins.srem(a, b),
        IntOp::And => ins.band(a, b),
        IntOp::Or => ins.bor(a, b),
        IntOp::Xor => ins.bxor(a, b),
        IntOp::Shl => ins.ishl(a, b),
        IntOp::ShrSigned => ins.sshr(a, b),
        IntOp::ShrUnsigned => ins.ushr(a, b),
    }
}

pub fn float_binary(builder: &mut FunctionBuilder, op: FloatOp, a: Value, b: Value) -> Value {
    match op {
        FloatOp::Add => builder.ins().fadd(a, b),
        FloatOp::Sub => builder.ins().fsub(a, b),
        FloatOp::Mul => builder.ins().fmul(a, b),
        FloatOp::Div => builder.ins().fdiv(a, b),
    }
}

pub fn unary(builder: &mut FunctionBuilder, op: UnaryOp, a: Value) -> Value {
    let ins = builder.ins();
    match op {
        UnaryOp::Not => ins.icmp_imm_u(IntCC::Equal, a, 0),
        UnaryOp::BoolToInt => ins.uextend(types::I64, a),
        UnaryOp::IntToFloat => ins.fcvt_from_sint(types::F64, a),
        UnaryOp::FloatToInt => {
            // Saturation is right below the range, but not above it or for NaN.
            let saturated = ins.fcvt_to_sint_sat(types::I64, a);
            let limit = builder.ins().f64const(-(i64::MIN as f64));
            let is_right = builder.ins().fcmp(FloatCC::LessThan, a, limit);
            let min = builder.ins().iconst(types::I64, i64::MIN);
            builder.ins().select(is_right, saturated, min)
        }
        UnaryOp::FloatFromBits => ins.bitcast(types::F64, MemFlagsData::new(), a),
        UnaryOp::FloatToBits => ins.bitcast(types::I64, MemFlagsData::new(), a),
        UnaryOp::Abs => ins.fabs(a),
        UnaryOp::Sqrt => ins.sqrt(a),
        UnaryOp::Floor => ins.floor(a),
        UnaryOp::Ceil => ins.ceil(a),
    }
}

pub fn int_compare(builder: &mut FunctionBuilder, condition: IntCondition, a: Value, b: Value) -> Value {
    let code = match condition {
        IntCondition::Equal => IntCC::Equal,
        IntCondition::NotEqual => IntCC::NotEqual,
        IntCondition::Less => IntCC::SignedLessThan,
        IntCondition::LessOrEqual => IntCC::SignedLessThanOrEqual,
        IntCondition::Below => IntCC::UnsignedLessThan,
        IntCondition::BelowOrEqual => IntCC::UnsignedLessThanOrEqual,
    };
    builder.ins().icmp(code, a, b)
}

pub fn float_compare(builder: &mut FunctionBuilder, condition: FloatCondition, a: Value, b: Value) -> Value {
    let code = match condition {
        FloatCondition::Equal => FloatCC::Equal,
        FloatCondition::NotEqual => FloatCC::NotEqual,
        FloatCondition::Less => FloatCC::LessThan,
        FloatCondition::LessOrEqual => FloatCC::LessThanOrEqual,
    };
    builder.ins().fcmp(code, a, b)
}

/// The opposite comparison, if `condition` is a comparison.
pub fn opposite(builder: &mut FunctionBuilder, condition: Value) -> Option<Value> {
    match definition(builder, condition)? {
        InstructionData::IntCompare { cond, args: [a, b], .. } => Some(builder.ins().icmp(cond.complement(), a, b)),
        InstructionData::FloatCompare { cond, args: [a, b], .. } => Some(builder.ins().fcmp(cond.complement(), a, b)),
        _ => None,
    }
}

/// The wrapped result, and whether it overflowed.
///
/// Cranelift never branches on the overflow flag: it sets a register from it, and tests that. Nor does its optimizer
/// look into these instructions. So a constant step becomes a comparison with a limit, which is shorter and folds.
pub fn overflowing(builder: &mut FunctionBuilder, op: CheckedOp, a: Value, b: Value) -> (Value, Value) {
    let (a, b) = if op != CheckedOp::Sub && constant(builder, a).is_some() { (b, a) } else { (a, b) };
    let step = match op {
        CheckedOp::Add => constant(builder, b),
        CheckedOp::Sub => constant(builder, b).and_then(i64::checked_neg),
        CheckedOp::Mul => None,
    };
    if let Some(step) = step {
        let (beyond, limit) =
            if step < 0 { (IntCC::SignedLessThan, i64::MIN) } else { (IntCC::SignedGreaterThan, i64::MAX) };
        return (builder.ins().iadd_imm_s(a, step), builder.ins().icmp_imm_s(beyond, a, limit - step));
    }
    match op {
        CheckedOp::Add => builder.ins().sadd_overflow(a, b),
        CheckedOp::Sub => builder.ins().ssub_overflow(a, b),
        CheckedOp::Mul => builder.ins().smul_overflow(a, b),
    }
}

fn definition(builder: &FunctionBuilder, value: Value) -> Option<InstructionData> {
    Some(builder.func.dfg.insts[builder.func.dfg.value_def(value).inst()?])
}

fn constant(builder: &FunctionBuilder, value: Value) -> Option<i64> {
    match definition(builder, value)? {
        InstructionData::UnaryImm { imm, .. } => Some(imm.bits()),
        _ => None,
    }
}
