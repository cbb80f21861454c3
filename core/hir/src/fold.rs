//! Folding: what an instruction comes to, from the types of its operands and those that are constants.
//!
//! The builder folds each instruction as it adds it, and passes fold again as they learn more.

use jitlab_bytecode::TypeSet;
use jitlab_lir::IntOp;
use jitlab_vm::Tag;

use crate::{Block, Constant, Function, Op, Terminator, Type, Value};

const FALSY: TypeSet = TypeSet::UNDEF.union(TypeSet::NULL).union(TypeSet::FALSE);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Keep,
    /// It has no result, and does nothing.
    Remove,
    Replace(Value),
    /// It always exits. If it has no exit, it cannot be reached.
    Fail,
}

/// `ty` is the type that the instruction declares.
pub fn fold(function: &mut Function, op: Op, args: &[Value], ty: Type) -> Outcome {
    let types = args.first().map_or(TypeSet::empty(), |&arg| function.types(arg));
    let bits = args.first().and_then(|&arg| function.bits(arg));
    let passes = |holds: bool| if holds { Outcome::Remove } else { Outcome::Fail };
    match op {
        Op::GuardType | Op::Refine if ty.types().contains(types) => Outcome::Replace(args[0]),
        Op::GuardType | Op::Refine if !ty.types().intersects(types) => Outcome::Fail,
        Op::Guard { expected, .. } => bits.map_or(Outcome::Keep, |truth| passes(truth == i64::from(expected))),
        Op::IncRef | Op::DecRef { .. } if !types.intersects(TypeSet::COUNTED) => Outcome::Remove,
        Op::GuardAdmitted(_) if bits == Some(0) => Outcome::Remove,
        Op::GuardAdmitted(test) if let Some(class) = function.as_class(args[0]) => {
            let test = &function.type_tests[test.index()];
            if test.classes.contains(&class) || test.ty.admits(class, None) { Outcome::Remove } else { Outcome::Keep }
        }
        Op::Choose(table, _) if let Some(key) = bits => {
            let case = function.cases(table).iter().find(|case| case.0 as i64 == key).copied();
            case.map_or(Outcome::Fail, |(_, word)| Outcome::Replace(function.word(word)))
        }
        _ if ty == Type::Nothing || args.is_empty() => Outcome::Keep,
        _ if ty == Type::Bool => condition(function, op, args).map_or(Outcome::Keep, Outcome::Replace),
        _ => result(function, op, args).map_or(Outcome::Keep, Outcome::Replace),
    }
}

/// The operand of the instruction that made the value, if that is an `op`.
fn operand_of(function: &Function, value: Value, op: Op, index: usize) -> Option<Value> {
    let inst = &function[function.origin(value)];
    (inst.op == op).then(|| function.resolve(inst.args[index]))
}

fn condition(function: &mut Function, op: Op, args: &[Value]) -> Option<Value> {
    let first = args[0];
    let types = function.types(first);
    let truth = match op {
        Op::Not if let Some(inner) = operand_of(function, first, Op::Not, 0) => return Some(inner),
        Op::Not => function.bits(first)? == 0,
        Op::IsType(wanted) if wanted.contains(types) => true,
        Op::IsType(wanted) if !wanted.intersects(types) => false,
        Op::IsType(wanted) if wanted & types == TypeSet::TRUE => return operand_of(function, first, Op::FromBool, 0),
        Op::Truth { .. } if FALSY.contains(types) => false,
        Op::Truth { asks_objects: false } if (TypeSet::TRUE | TypeSet::OBJECT).contains(types) => true,
        Op::Truth { .. } if types == TypeSet::INT => function.bits(first)? != 0,
        Op::Truth { .. } if types == TypeSet::BOOL => return operand_of(function, first, Op::FromBool, 0),
        Op::Truth { .. } => function.as_literal(first)?.is_truthy(),
        Op::HasOwnTruth if !types.contains(TypeSet::OBJECT) => false,
        Op::Compare(condition) => condition.holds(function.bits(first)?, function.bits(args[1])?),
        Op::CompareNumbers(condition) if types | function.types(args[1]) == TypeSet::INT => {
            condition.holds(function.bits(first)?, function.bits(args[1])?)
        }
        Op::Identical if !types.intersects(function.types(args[1])) => false,
        Op::Identical if first == args[1] && !types.intersects(TypeSet::FLOAT | TypeSet::ARRAY) => true,
        Op::Identical if types == TypeSet::INT => function.bits(first)? == function.bits(args[1])?,
        Op::HasHooks => function.as_class(first)?.has_hooks,
        Op::IsInstance if function.bits(first) == Some(0) => false,
        Op::WasUnset if !types.contains(TypeSet::UNDEF) => false,
        Op::WasUnset => function.bits(first)? != jitlab_vm::Value::NEVER_SET as i64,
        Op::TakesReference(position) => function.as_callee(first)?.takes_by_ref(position),
        _ => return None,
    };
    Some(function.bool(truth))
}

fn result(function: &mut Function, op: Op, args: &[Value]) -> Option<Value> {
    let first = args[0];
    let types = function.types(first);
    Some(match op {
        Op::FromBool => function.bare(if function.bits(first)? == 0 { Tag::False } else { Tag::True }),
        Op::Bit => function.int(function.bits(first)?),
        Op::Select if args[1] == args[2] => args[1],
        Op::Select => args[if function.bits(first)? == 0 { 2 } else { 1 }],
        Op::Int(IntOp::Add | IntOp::Sub | IntOp::Or) if function.bits(args[1]) == Some(0) => first,
        Op::Int(op) => {
            let folded = op.apply(function.bits(first)?, function.bits(args[1])?)?;
            if types.is_empty() { function.word(folded as usize) } else { function.int(folded) }
        }
        Op::Checked(op) => function.int(op.apply(function.bits(first)?, function.bits(args[1])?)?),
        Op::ToFloat if types == TypeSet::FLOAT => first,
        Op::ToFloat => function.float(function.bits(first)? as f64),
        Op::Unreference if !types.contains(TypeSet::REF) => first,
        Op::ClassOf if !types.contains(TypeSet::OBJECT) => function.word(0),
        Op::ClassOf if let Op::NewObject(class) = function[function.origin(first)].op => function.class(class.0),
        Op::Length => function.int(function.as_literal(first)?.as_str()?.len() as i64),
        Op::Payload => operand_of(function, first, Op::Pack, 0)?,
        Op::TagWord => operand_of(function, first, Op::Pack, 1)?,
        _ => return None,
    })
}

impl Function {
    /// Brings an instruction's operands up to date, and folds it.
    pub(crate) fn refold(&mut self, value: Value) -> Outcome {
        self.resolve_args(value);
        if matches!(self[value].op, Op::FrameState(_)) {
            return Outcome::Keep;
        }
        let args = self[value].args.clone();
        fold(self, self[value].op, &args, self[value].ty)
    }

    /// Does to each instruction of a block what `visit` says, and then folds its terminator. Tells whether that has
    /// changed anything.
    pub(crate) fn rewrite(&mut self, block: Block, mut visit: impl FnMut(&mut Self, Value) -> Outcome) -> bool {
        let mut insts = std::mem::take(&mut self[block].insts);
        let before = insts.len();
        let mut has_ended = false;
        insts.retain(|&value| {
            if has_ended {
                return false;
            }
            match visit(self, value) {
                Outcome::Keep => return true,
                Outcome::Remove => {}
                Outcome::Replace(new) => self.replace(value, new),
                Outcome::Fail => {
                    self[block].terminator = self[value].state.map_or(Terminator::Unreachable, Terminator::Exit);
                    has_ended = true;
                }
            }
            false
        });
        let has_changed = insts.len() < before;
        self[block].insts = insts;
        self.resolve_terminator(block);
        self.fold_terminator(block) || has_changed
    }

    pub(crate) fn fold_terminator(&mut self, block: Block) -> bool {
        let target = match &self[block].terminator {
            Terminator::Branch(condition, targets) => match self.as_constant(*condition) {
                Some(Constant::Bool(truth)) => targets[usize::from(!truth)],
                _ => return false,
            },
            Terminator::Switch(index, targets) if let Some(index) = self.bits(*index) => {
                targets[(index as usize).min(targets.len() - 1)]
            }
            _ => return false,
        };
        self[block].terminator = Terminator::Jump(target, Vec::new());
        true
    }
}
