//! Conditions, which become jumps rather than booleans, and the expressions that choose between values.

use jitlab_bytecode::{Comparison, Literal, Opcode, Operand, TypeSet};
use php_ast::{BinaryExpr, BinaryOp, ExprKind, MatchExpr, TernaryExpr, UnaryPrefixOp};

use crate::emit::builder::{Builder, Label, peek};
use crate::expressions::constant_last;
use crate::expressions::form::gives_call_result;
use crate::{Compiler, Expr, unparenthesized};

pub const NOT_NULL: TypeSet = TypeSet::MIXED.difference(TypeSet::NULL);

/// A question about evaluated operands that one instruction answers, as a value or as a branch.
pub enum Test {
    Truth(Operand),
    Compare(Comparison, [Operand; 2]),
    Type(TypeSet, Operand),
}

impl Test {
    fn comparison(f: &Builder, comparison: Comparison, mut operands: [Operand; 2]) -> Self {
        if !matches!(comparison, Comparison::Less | Comparison::LessOrEqual) {
            constant_last(&mut operands);
        }
        let singleton = f.function.literal(operands[1]).filter(|it| matches!(it, Literal::Null | Literal::Bool(_)));
        match (comparison, singleton.map(TypeSet::of)) {
            (Comparison::Identical, Some(types)) => Self::Type(types, operands[0]),
            (Comparison::NotIdentical, Some(types)) => Self::Type(TypeSet::MIXED - types, operands[0]),
            _ => Self::Compare(comparison, operands),
        }
    }

    pub fn emit_value(self, f: &mut Builder, dst: Operand) {
        match self {
            Self::Truth(value) => f.emit(Opcode::Cast, dst, [value]).x = jitlab_bytecode::CastKind::Bool as u32,
            Self::Compare(comparison, operands) => f.emit(Opcode::Compare, dst, operands).x = comparison as u32,
            Self::Type(types, value) => f.emit(Opcode::TypeIs, dst, [value]).x = types.bits().into(),
        }
    }

    /// Jumps if the answer is `when`.
    pub fn emit_branch(self, f: &mut Builder, when: bool, target: Label) {
        match self {
            Self::Truth(value) => {
                f.branch(if when { Opcode::JumpIfTrue } else { Opcode::JumpIfFalse }, [value], target);
            }
            Self::Compare(comparison, operands) => {
                let op = if when { Opcode::JumpIfCompare } else { Opcode::JumpUnlessCompare };
                f.branch(op, operands, target).x = comparison as u32;
            }
            Self::Type(types, value) => {
                let types = if when { types } else { TypeSet::MIXED - types };
                f.branch(Opcode::JumpIfType, [value], target).x = types.bits().into();
            }
        }
    }
}

/// The comparison that an operator makes, and whether it swaps its operands.
fn comparison_of(op: BinaryOp) -> Option<(Comparison, bool)> {
    Some(match op {
        BinaryOp::Equal => (Comparison::Equal, false),
        BinaryOp::NotEqual => (Comparison::NotEqual, false),
        BinaryOp::Identical => (Comparison::Identical, false),
        BinaryOp::NotIdentical => (Comparison::NotIdentical, false),
        BinaryOp::Less => (Comparison::Less, false),
        BinaryOp::LessOrEqual => (Comparison::LessOrEqual, false),
        BinaryOp::Greater => (Comparison::Less, true),
        BinaryOp::GreaterOrEqual => (Comparison::LessOrEqual, true),
        _ => return None,
    })
}

/// For `&&` and `||`, the value of the left side that decides the whole.
fn deciding_value(op: BinaryOp) -> Option<bool> {
    match op {
        BinaryOp::BooleanAnd | BinaryOp::LogicalAnd => Some(false),
        BinaryOp::BooleanOr | BinaryOp::LogicalOr => Some(true),
        _ => None,
    }
}

/// Whether this is `false && …` or its like.
pub fn skips_right_side(binary: &BinaryExpr) -> bool {
    let left = match binary.left.kind {
        ExprKind::Bool(value) => value,
        ExprKind::Int(value) => value != 0,
        _ => return false,
    };
    deciding_value(binary.op) == Some(left)
}

/// The types that an expression may have, judging by its outermost operator alone.
pub fn evident_types(expr: &Expr) -> TypeSet {
    match &expr.kind {
        ExprKind::Parenthesized(inner) => evident_types(inner),
        ExprKind::Isset(_) | ExprKind::Empty(_) | ExprKind::Cast(php_ast::CastKind::Bool, _) => TypeSet::BOOL,
        ExprKind::UnaryPrefix(unary) if unary.op == UnaryPrefixOp::BooleanNot => TypeSet::BOOL,
        ExprKind::Binary(BinaryExpr { op, .. }) => match *op {
            BinaryOp::Concat => TypeSet::STRING,
            BinaryOp::Instanceof => TypeSet::BOOL,
            op if comparison_of(op).is_some() || deciding_value(op).is_some() => TypeSet::BOOL,
            _ => TypeSet::MIXED,
        },
        ExprKind::InterpolatedString(_) | ExprKind::Cast(php_ast::CastKind::String, _) => TypeSet::STRING,
        ExprKind::Cast(php_ast::CastKind::Int, _) => TypeSet::INT,
        ExprKind::Cast(php_ast::CastKind::Float, _) => TypeSet::FLOAT,
        ExprKind::Array(_) => TypeSet::ARRAY,
        _ => TypeSet::MIXED,
    }
}

impl<'a> Compiler<'a> {
    /// Jumps to `target` if the truth of `condition` is `when`.
    pub(crate) fn branch(&mut self, condition: &'a Expr<'a>, when: bool, target: Label) {
        let condition = unparenthesized(condition);
        if let Some(known) = self.fold(condition).and_then(|literal| literal.truth()) {
            if known == when {
                self.f.jump(target);
            }
            return;
        }
        match &condition.kind {
            ExprKind::UnaryPrefix(unary) if unary.op == UnaryPrefixOp::BooleanNot => {
                self.branch(unary.operand, !when, target);
            }
            ExprKind::Binary(binary) if skips_right_side(binary) => self.branch(binary.left, when, target),
            ExprKind::Binary(binary) if let Some(deciding) = deciding_value(binary.op) => {
                let skip = self.f.label();
                self.branch(binary.left, deciding, if deciding == when { target } else { skip });
                self.branch(binary.right, when, target);
                self.f.bind(skip);
            }
            ExprKind::Isset(tested) => {
                let skip = self.f.label();
                for (index, variable) in tested.iter().enumerate() {
                    let answer = self.f.next_temp();
                    self.scoped(|this| this.isset(variable, answer));
                    let (when, target) = if when && index + 1 < tested.len() { (false, skip) } else { (when, target) };
                    Test::Truth(answer).emit_branch(&mut self.f, when, target);
                }
                self.f.bind(skip);
            }
            ExprKind::Empty(inner) => {
                let value = self.scoped(|this| this.operand_of_empty(inner));
                Test::Truth(value).emit_branch(&mut self.f, !when, target);
            }
            _ => self.scoped(|this| this.test(condition)).emit_branch(&mut self.f, when, target),
        }
    }

    fn test(&mut self, condition: &'a Expr<'a>) -> Test {
        let fused = match &condition.kind {
            ExprKind::Binary(binary) => self.comparison(binary),
            ExprKind::FunctionCall(call) => self.type_test(call),
            _ => None,
        };
        fused.unwrap_or_else(|| Test::Truth(self.last_operand(condition)))
    }

    /// Evaluates the operands, if the operator is a comparison.
    pub(crate) fn comparison(&mut self, binary: &'a BinaryExpr<'a, 'a>) -> Option<Test> {
        let (comparison, swapped) = comparison_of(binary.op)?;
        let mut operands = self.operand_pair(binary.left, binary.right);
        // PHP puts the result of a call first where the order does not matter, and its destructor shows that.
        let is_symmetric = !matches!(comparison, Comparison::Less | Comparison::LessOrEqual);
        let puts_call_first = is_symmetric
            && matches!(operands, [Operand::Temp(_), Operand::Temp(_)])
            && self.is_call_result_in_php(binary.right)
            && !self.is_call_result_in_php(binary.left);
        if swapped || puts_call_first {
            operands.reverse();
        }
        Some(Test::comparison(&self.f, comparison, operands))
    }

    pub(crate) fn choose(&mut self, condition: &'a Expr<'a>, mut arm: impl FnMut(&mut Self, bool)) {
        let (otherwise, end) = (self.f.label(), self.f.label());
        self.branch(condition, false, otherwise);
        arm(self, true);
        self.f.jump(end);
        self.f.bind(otherwise);
        arm(self, false);
        self.f.bind(end);
    }

    /// Makes a boolean of a condition that [`Self::branch`] takes apart.
    pub(crate) fn materialize(&mut self, condition: &'a Expr<'a>, dst: Operand) {
        self.choose(condition, |this, answer| this.f.deliver_literal(Literal::Bool(answer), dst));
    }

    pub(crate) fn short_circuit(
        &mut self,
        expr: &'a Expr<'a>,
        binary: &'a BinaryExpr<'a, 'a>,
        deciding: bool,
        dst: Operand,
    ) {
        if dst != Operand::None || skips_right_side(binary) {
            return self.materialize(expr, dst);
        }
        let end = self.f.label();
        self.branch(binary.left, deciding, end);
        self.used_expr(binary.right, dst);
        self.f.bind(end);
    }

    pub(crate) fn ternary(&mut self, ternary: &'a TernaryExpr<'a, 'a>, dst: Operand) {
        match ternary.then_expr {
            Some(then) => self.choose(ternary.condition, |this, answer| {
                this.used_expr(if answer { then } else { ternary.else_expr }, dst);
            }),
            None => {
                let value = self.f.next_temp();
                self.expr(ternary.condition, value);
                self.keep_or_replace(Test::Truth(peek(value)), ternary.else_expr, dst);
            }
        }
    }

    pub(crate) fn coalesce(&mut self, left: &'a Expr<'a>, right: &'a Expr<'a>, dst: Operand) {
        let value = self.f.next_temp();
        self.quietly(left, value);
        self.keep_or_replace(Test::Type(NOT_NULL, peek(value)), right, dst);
    }

    /// Gives the value in the first free temporary if it passes `test`, and otherwise `replacement`.
    fn keep_or_replace(&mut self, test: Test, replacement: &'a Expr<'a>, dst: Operand) {
        let (value, end) = (self.f.next_temp(), self.f.label());
        test.emit_branch(&mut self.f, true, end);
        self.f.free(value);
        self.expr(replacement, value);
        self.f.bind(end);
        if dst == Operand::None && gives_call_result(unparenthesized(replacement)) {
            self.drop_used(value);
        } else {
            self.f.deliver(value, dst);
        }
    }

    /// One `case` of a `switch`, or one condition of a `match`.
    pub(crate) fn branch_on_case(&mut self, subject: Operand, how: Comparison, case: &'a Expr<'a>, target: Label) {
        let subject_is_true = self.f.function.literal(subject) == Some(&Literal::Bool(true));
        if subject_is_true && (how == Comparison::Equal || evident_types(case) == TypeSet::BOOL) {
            return self.branch(case, true, target);
        }
        let case = self.scoped(|this| this.operand(case));
        Test::comparison(&self.f, how, [peek(subject), case]).emit_branch(&mut self.f, true, target);
    }

    /// PHP blames the last condition for a value that no arm takes, unless it has made a jump table of the conditions.
    fn locate_match_error(&mut self, choice: &'a MatchExpr<'a, 'a>) {
        let cases: Vec<_> = choice.arms.iter().flat_map(|arm| &arm.conditions).flat_map(|cases| cases.iter()).collect();
        let is_table = cases.len() > 1
            && cases.iter().all(|case| matches!(self.fold(case), Some(Literal::Int(_) | Literal::Str(_))));
        if !is_table && let Some(last) = cases.last() {
            self.locate(last.span);
        }
    }

    pub(crate) fn match_expr(&mut self, choice: &'a MatchExpr<'a, 'a>, dst: Operand) {
        let (top, line) = (self.f.top, self.f.line);
        let subject = match self.local(choice.subject) {
            // A copy warns once if the variable is undefined. A parameter hardly ever is, and is read in place.
            Some(Operand::Var(index)) if index as usize >= self.f.function.signature.params.len() => {
                self.temporary(choice.subject)
            }
            _ => self.operand(choice.subject),
        };
        let bodies: Vec<_> = choice.arms.iter().map(|_| self.f.label()).collect();
        let mut default = None;
        for (arm, &body) in choice.arms.iter().zip(&bodies) {
            match &arm.conditions {
                Some(cases) => {
                    cases.iter().for_each(|case| self.branch_on_case(subject, Comparison::Identical, case, body));
                }
                None => default = Some(body),
            }
        }
        self.f.line = line;
        if default.is_none() {
            self.locate_match_error(choice);
        }
        match default {
            Some(body) => self.f.jump(body),
            None => _ = self.f.effect(Opcode::MatchError, [subject]),
        }
        self.f.top = top;
        let end = self.f.label();
        for (arm, body) in choice.arms.iter().zip(bodies) {
            self.f.bind(body);
            self.f.free(subject);
            self.used_expr(&arm.body, dst);
            self.f.jump(end);
        }
        self.f.bind(end);
    }
}
