//! Expressions: the dispatch over their kinds, operators, strings and arrays.
//!
//! An expression is compiled *into* a destination: a variable, the first free temporary, or nowhere. The destination is
//! written last, so the expression can use that temporary, and those above it, as it likes.

pub(crate) mod assign;
mod call;
pub(crate) mod chain;
pub(crate) mod condition;
pub(crate) mod fold;
pub(crate) mod form;
mod frameless;

use jitlab_bytecode::Opcode::{self, Cast, Concat};
use jitlab_bytecode::{Bytes, CastKind, Comparison, FunctionFlags, IncludeKind, Literal, Operand, UpdateOp};
use jitlab_semantics::arithmetic;
use php_ast::{
    ArrayElement, ArrayElementKind, BinaryExpr, BinaryOp, ExprKind, Span, StringPart, UnaryPostfixOp, UnaryPrefixExpr,
    UnaryPrefixOp, YieldExpr,
};

use self::call::Wanted;
use self::chain::Fetch;
use self::fold::{as_string, concatenated};
use self::form::{gives_call_result, is_call, is_variable};
use crate::emit::builder::peek;
use crate::{Compiler, Expr, unparenthesized};

enum Piece<'a> {
    Text(Vec<u8>),
    Expr(&'a Expr<'a>),
}

impl<'a> Compiler<'a> {
    /// An operand for the value. A variable is left to be read in place, as PHP does; a temporary stays taken.
    pub(crate) fn operand(&mut self, expr: &'a Expr<'a>) -> Operand {
        self.simple_operand(expr).unwrap_or_else(|| self.temporary(expr))
    }

    /// The operand for an expression that needs no code.
    pub(crate) fn simple_operand(&mut self, expr: &'a Expr<'a>) -> Option<Operand> {
        self.locate(expr.span);
        // The text of a heredoc starts on the line after its label.
        self.f.line += u32::from(matches!(expr.kind, ExprKind::Heredoc { .. } | ExprKind::Nowdoc { .. }));
        self.advise_on_read(expr);
        match self.fold(expr) {
            Some(literal) => Some(self.f.literal(literal)),
            None => self.slot(expr),
        }
    }

    /// As [`Self::operand`], for a value that is used before anything else runs. Then `$x = …` can stand as `$x`.
    pub(crate) fn last_operand(&mut self, expr: &'a Expr<'a>) -> Operand {
        let assigned = match &unparenthesized(expr).kind {
            ExprKind::Assign(assign) => self.local(assign.target),
            ExprKind::UnaryPrefix(UnaryPrefixExpr {
                op: UnaryPrefixOp::PreIncrement | UnaryPrefixOp::PreDecrement,
                operand,
            }) => self.local(operand),
            _ => None,
        };
        let Some(variable) = assigned else { return self.operand(expr) };
        self.discard(expr);
        variable
    }

    /// The two operands of the very next instruction.
    pub(crate) fn operand_pair(&mut self, left: &'a Expr<'a>, right: &'a Expr<'a>) -> [Operand; 2] {
        let right_is_inert = matches!(right.kind, ExprKind::Variable(_)) || self.fold(right).is_some();
        let left = if right_is_inert { self.last_operand(left) } else { self.operand(left) };
        [left, self.last_operand(right)]
    }

    pub(crate) fn optional_operand(&mut self, expr: Option<&'a Expr<'a>>) -> Operand {
        expr.map_or(Operand::None, |expr| self.operand(expr))
    }

    /// Puts the value in a new temporary.
    pub(crate) fn temporary(&mut self, expr: &'a Expr<'a>) -> Operand {
        self.expr(expr, self.f.next_temp());
        self.f.push()
    }

    pub(crate) fn discard(&mut self, expr: &'a Expr<'a>) {
        // PHP does not read a variable that stands alone, so an undefined one gives no warning.
        if self.local(unparenthesized(expr)).is_none() {
            self.expr(expr, Operand::None);
        }
    }

    /// As [`Self::expr`], but even with no destination the result of a call counts as used, for `#[NoDiscard]`.
    pub(crate) fn used_expr(&mut self, expr: &'a Expr<'a>, dst: Operand) {
        if dst != Operand::None || !gives_call_result(unparenthesized(expr)) {
            return self.expr(expr, dst);
        }
        let result = self.scoped(|this| this.operand(expr));
        self.drop_used(result);
    }

    pub(crate) fn drop_used(&mut self, result: Operand) {
        // The VM takes a `Free` after a call for a discarded result. `InstanceOf` releases it too, never warns, and is
        // not reduced to a `Free` by the optimizer.
        let class = self.string("stdClass");
        self.f.emit(Opcode::InstanceOf, Operand::None, [result, class]);
    }

    /// Runs `compile`, and then gives back the temporaries that it took.
    pub(crate) fn scoped<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let top = self.f.top;
        let result = compile(self);
        self.f.top = top;
        result
    }

    pub(crate) fn expr(&mut self, expr: &'a Expr<'a>, dst: Operand) {
        let expr = unparenthesized(expr);
        match self.simple_operand(expr) {
            Some(value) => self.f.deliver(value, dst),
            None => self.scoped(|this| this.computed(expr, dst)),
        }
    }

    fn computed(&mut self, expr: &'a Expr<'a>, dst: Operand) {
        match &expr.kind {
            _ if is_variable(expr) || is_call(expr) => self.fetch(expr, Fetch::Read, dst),
            ExprKind::InterpolatedString(parts) | ExprKind::Heredoc { parts, .. } => {
                self.interpolate(expr.span, parts, dst)
            }
            ExprKind::Array(elements) => self.array(elements, dst),
            ExprKind::Name(name) => {
                let names = self.name_operands(&self.namespace.constant(name));
                self.f.emit(Opcode::GetConstant, dst, names);
            }
            // Only `__CLASS__` in a trait does not fold.
            ExprKind::MagicConst(_) => {
                let class = self.string("self");
                self.f.emit(Opcode::GetClassName, dst, [class]);
            }
            ExprKind::ClassConstAccess(access) => self.class_constant(access.class, access.member, dst),
            ExprKind::ClassConstAccessDynamic { class, member } => self.class_constant(class, member, dst),
            ExprKind::Assign(assign) => self.assignment(assign, dst),
            ExprKind::Binary(binary) => self.binary(expr, binary, dst),
            ExprKind::UnaryPrefix(unary) => self.prefix(unary, dst),
            ExprKind::UnaryPostfix(unary) => {
                let op = match (unary.op == UnaryPostfixOp::PostIncrement, dst) {
                    (true, Operand::None) => UpdateOp::PreIncrement,
                    (true, _) => UpdateOp::PostIncrement,
                    (false, Operand::None) => UpdateOp::PreDecrement,
                    (false, _) => UpdateOp::PostDecrement,
                };
                self.update(unary.operand, op, None, dst);
            }
            ExprKind::Cast(kind, inner) => {
                self.advise_on_cast(expr.span);
                self.cast(*kind, inner, dst);
            }
            ExprKind::Ternary(ternary) => self.ternary(ternary, dst),
            ExprKind::NullCoalesce(coalesce) => self.coalesce(coalesce.left, coalesce.right, dst),
            ExprKind::Match(arms) => self.match_expr(arms, dst),
            ExprKind::Isset(tested) if tested.len() == 1 => self.isset(&tested[0], dst),
            ExprKind::Isset(_) => self.materialize(expr, dst),
            ExprKind::Empty(inner) => {
                let value = self.operand_of_empty(inner);
                self.f.emit(Opcode::Not, dst, [value]);
            }
            ExprKind::ErrorSuppress(inner) => self.silenced(inner, dst),
            ExprKind::Print(inner) => {
                self.unary(Opcode::Echo, 0, inner, Operand::None);
                self.f.deliver_literal(Literal::Int(1), dst);
            }
            ExprKind::Throw(inner) => self.unary(Opcode::Throw, 0, inner, Operand::None),
            ExprKind::Clone(inner) => self.unary(Opcode::Clone, 0, inner, dst),
            ExprKind::CloneWith(object, properties) => {
                let operands = [self.temporary(object), self.operand(properties)];
                self.f.emit(Opcode::Clone, dst, operands);
            }
            ExprKind::Include(kind, path) => self.include(include_kind(*kind), path, dst),
            ExprKind::Eval(code) => self.include(IncludeKind::Eval, code, dst),
            ExprKind::Exit(status) => self.exit(*status, dst),
            ExprKind::New(new) => self.new_object(new, dst),
            ExprKind::CallableCreate(callable) => self.first_class_callable(&callable.kind, dst),
            ExprKind::Closure(closure) => self.closure(closure, expr.span, dst),
            ExprKind::ArrowFunction(arrow) => self.arrow_function(arrow, expr.span, dst),
            ExprKind::Yield(yielded) => self.yield_expr(yielded, dst),
            ExprKind::ShellExec(parts) => self.shell_exec(expr.span, parts, dst),
            _ => self.fail("This kind of expression is not supported"),
        }
    }

    pub(crate) fn unary(&mut self, op: Opcode, x: u32, operand: &'a Expr<'a>, dst: Operand) {
        let value = self.scoped(|this| this.last_operand(operand));
        self.f.emit(op, dst, [value]).x = x;
    }

    fn prefix(&mut self, unary: &'a UnaryPrefixExpr<'a, 'a>, dst: Operand) {
        match unary.op {
            UnaryPrefixOp::BooleanNot => self.unary(Opcode::Not, 0, unary.operand, dst),
            UnaryPrefixOp::BitwiseNot => self.unary(Opcode::BitNot, 0, unary.operand, dst),
            UnaryPrefixOp::PreIncrement => self.update(unary.operand, UpdateOp::PreIncrement, None, dst),
            UnaryPrefixOp::PreDecrement => self.update(unary.operand, UpdateOp::PreDecrement, None, dst),
            sign => {
                let factor = Literal::Int(if sign == UnaryPrefixOp::Negate { -1 } else { 1 });
                let operands = [self.last_operand(unary.operand), self.f.literal(factor)];
                self.f.emit(Opcode::Mul, dst, operands);
            }
        }
    }

    fn binary(&mut self, expr: &'a Expr<'a>, binary: &'a BinaryExpr<'a, 'a>, dst: Operand) {
        let BinaryExpr { left, op, right } = *binary;
        if let Some(test) = self.comparison(binary) {
            return test.emit_value(&mut self.f, dst);
        }
        let opcode = match op {
            _ if let Some(op) = arithmetic_operator(op) => op.into(),
            BinaryOp::Spaceship => Opcode::Spaceship,
            BinaryOp::Concat => return self.concatenation(expr, dst),
            BinaryOp::Pipe => return self.pipe(left, right, Wanted::Value, dst),
            BinaryOp::LogicalXor => return self.exclusive_or(left, right, dst),
            BinaryOp::Instanceof => {
                let operands = [self.operand(left), self.class_operand(right)];
                self.f.emit(Opcode::InstanceOf, dst, operands);
                return;
            }
            BinaryOp::BooleanAnd | BinaryOp::LogicalAnd => return self.short_circuit(expr, binary, false, dst),
            BinaryOp::BooleanOr | BinaryOp::LogicalOr => return self.short_circuit(expr, binary, true, dst),
            _ => return self.fail("This operator is not supported"),
        };
        let mut operands = self.operand_pair(left, right);
        // PHP swaps these too, and its error messages show it. It does not swap `+`, which is ordered for arrays.
        if matches!(opcode, Opcode::Mul | Opcode::BitAnd | Opcode::BitOr | Opcode::BitXor)
            && self.operand_class(left, operands[0]) < self.operand_class(right, operands[1])
        {
            operands.reverse();
        }
        self.f.emit(opcode, dst, operands);
    }

    fn operand_class(&mut self, expr: &'a Expr<'a>, operand: Operand) -> OperandClass {
        if matches!(operand, Operand::Const(_)) {
            OperandClass::Constant
        } else if self.local(unparenthesized(expr)).is_some() {
            OperandClass::Variable
        } else if self.is_call_result_in_php(expr) {
            OperandClass::CallResult
        } else {
            OperandClass::Temporary
        }
    }

    fn exclusive_or(&mut self, left: &'a Expr<'a>, right: &'a Expr<'a>, dst: Operand) {
        let negated = self.operand_pair(left, right).map(|value| {
            let negated = self.f.push();
            self.f.emit(Opcode::Not, negated, [value]);
            negated
        });
        self.f.emit(Opcode::Compare, dst, negated).x = Comparison::NotIdentical as u32;
    }

    fn cast(&mut self, kind: php_ast::CastKind, inner: &'a Expr<'a>, dst: Operand) {
        let kind = match kind {
            php_ast::CastKind::Int => CastKind::Int,
            php_ast::CastKind::Float => CastKind::Float,
            php_ast::CastKind::String => CastKind::String,
            php_ast::CastKind::Bool => CastKind::Bool,
            php_ast::CastKind::Array => CastKind::Array,
            php_ast::CastKind::Object => CastKind::Object,
            _ => {
                if self.local(unparenthesized(inner)).is_none() {
                    self.used_expr(inner, Operand::None);
                }
                return self.f.deliver_literal(Literal::Null, dst);
            }
        };
        self.unary(Cast, kind as u32, inner, dst);
    }

    fn concatenation(&mut self, expr: &'a Expr<'a>, dst: Operand) {
        let mut pieces = Vec::new();
        let mut converts_first = false;
        for part in concatenated(expr) {
            let Some(text) = self.fold(part).as_ref().and_then(as_string) else {
                pieces.push(Piece::Expr(part));
                continue;
            };
            // Empty text is left out, but `'' . $a` and `$a . ''` still make `$a` a string.
            converts_first |= text.is_empty() && pieces.len() <= 1;
            append_text(&mut pieces, &text);
        }
        self.join(pieces, converts_first, dst);
    }

    pub(crate) fn interpolate(&mut self, span: Span, parts: &'a [StringPart<'a, 'a>], dst: Operand) {
        self.advise_on_interpolation(span, parts);
        let mut pieces = Vec::new();
        for part in parts {
            match part {
                StringPart::Literal(text) => append_text(&mut pieces, &self.source.original(text)),
                StringPart::Expr(expr) => pieces.push(Piece::Expr(expr)),
                _ => self.fail("This kind of interpolation is not supported"),
            }
        }
        // PHP joins two parts as `.` does. Of more, it converts each before it evaluates the next.
        let converts_first = matches!(pieces[..], [Piece::Expr(_), Piece::Expr(_), _, ..]);
        self.join(pieces, converts_first, dst);
    }

    /// With `converts_first`, the first piece becomes a string before the second is evaluated.
    fn join(&mut self, pieces: Vec<Piece<'a>>, converts_first: bool, dst: Operand) {
        let (start, count) = (self.f.top, pieces.len());
        if count == 0 {
            return self.f.deliver_literal(Literal::Str(Bytes::default()), dst);
        }
        let casts_first = count == 1 || converts_first && matches!(pieces[0], Piece::Expr(_));
        let mut joined = Operand::None;
        for (index, piece) in pieces.into_iter().enumerate() {
            let value = match piece {
                Piece::Text(text) => self.f.literal(Literal::Str(text.into())),
                Piece::Expr(expr) => self.operand(expr),
            };
            if index == 0 && !casts_first {
                joined = value;
                continue;
            }
            self.f.top = start;
            let target = if index + 1 == count { dst } else { self.f.push() };
            if index == 0 {
                self.f.emit(Cast, target, [value]).x = CastKind::String as u32;
            } else {
                self.f.emit(Concat, target, [joined, value]);
            }
            joined = target;
        }
    }

    fn array(&mut self, elements: &'a [ArrayElement<'a, 'a>], dst: Operand) {
        if self.has_array_for_key(elements) {
            self.fail("Illegal offset type");
        }
        let array = self.f.push();
        self.f.emit(Opcode::NewArray, array, []).x = elements.len() as u32;
        for element in elements {
            self.scoped(|this| {
                let key = this.optional_operand(element.key.as_ref());
                let value =
                    if element.is_by_ref() { this.reference(element.value()) } else { this.operand(element.value()) };
                if element.is_spread() && this.f.is_constant {
                    this.require_array(value);
                }
                match element.kind {
                    ArrayElementKind::Spread(_) => this.f.effect(Opcode::AddSpread, [peek(array), value]),
                    _ => this.f.effect(Opcode::AddElement, [peek(array), value, key]),
                };
            });
        }
        self.f.deliver(array, dst);
    }

    fn class_constant(&mut self, class: &'a Expr<'a>, member: &'a Expr<'a>, dst: Operand) {
        let class = self.class_operand(class);
        if matches!(&member.kind, ExprKind::Identifier(name) if name.eq_ignore_ascii_case("class")) {
            self.f.emit(Opcode::GetClassName, dst, [class]);
        } else {
            let member = self.operand(member);
            self.f.emit(Opcode::GetClassConstant, dst, [class, member]);
        }
    }

    /// What stands before `::`, or after `new` or `instanceof`.
    pub(crate) fn class_operand(&mut self, class: &'a Expr<'a>) -> Operand {
        if let ExprKind::Name(name) = &class.kind {
            return self.string(&self.namespace.class(name));
        }
        match self.fold(class) {
            Some(Literal::Str(name)) => self.f.literal(Literal::Str(name.strip_prefix(b"\\").unwrap_or(&name).into())),
            _ => self.operand(class),
        }
    }

    fn silenced(&mut self, inner: &'a Expr<'a>, dst: Operand) {
        let level = self.f.push();
        self.f.emit(Opcode::BeginSilence, level, []);
        let value = if dst == Operand::None { dst } else { self.f.next_temp() };
        self.expr(inner, value);
        self.f.effect(Opcode::EndSilence, [level]);
        if dst != Operand::None {
            self.f.deliver(value, dst);
        }
    }

    fn include(&mut self, kind: IncludeKind, argument: &'a Expr<'a>, dst: Operand) {
        self.f.function.flags |= FunctionFlags::DYNAMIC_VARIABLES;
        self.unary(Opcode::Include, kind as u32, argument, dst);
    }

    fn yield_expr(&mut self, yielded: &'a YieldExpr<'a, 'a>, dst: Operand) {
        if !self.f.is(FunctionFlags::GENERATOR) {
            return self.fail("The \"yield\" expression can only be used inside a function");
        }
        let key = self.optional_operand(yielded.key);
        let value = match yielded.value {
            Some(inner) if yielded.is_from => return self.unary(Opcode::YieldFrom, 0, inner, dst),
            Some(value) if self.f.is(FunctionFlags::RETURNS_REF) => self.reference(value),
            Some(value) => self.operand(value),
            None => self.f.literal(Literal::Null),
        };
        self.f.emit(Opcode::Yield, dst, [value, key]);
    }
}

fn append_text(pieces: &mut Vec<Piece>, more: &[u8]) {
    match pieces.last_mut() {
        _ if more.is_empty() => {}
        Some(Piece::Text(text)) => text.extend_from_slice(more),
        _ => pieces.push(Piece::Text(more.to_vec())),
    }
}

/// PHP's kinds of operand. It puts the greater one first when an operator is commutative.
#[derive(PartialEq, PartialOrd)]
enum OperandClass {
    Constant,
    Temporary,
    CallResult,
    Variable,
}

/// Orders the operands of a commutative operator so that fast paths need only look for a constant on the right.
pub fn constant_last(operands: &mut [Operand; 2]) {
    if matches!(operands, [Operand::Const(_), other] if !matches!(other, Operand::Const(_))) {
        operands.reverse();
    }
}

fn include_kind(kind: php_ast::IncludeKind) -> IncludeKind {
    match kind {
        php_ast::IncludeKind::Include => IncludeKind::Include,
        php_ast::IncludeKind::IncludeOnce => IncludeKind::IncludeOnce,
        php_ast::IncludeKind::Require => IncludeKind::Require,
        _ => IncludeKind::RequireOnce,
    }
}

/// The arithmetic or bitwise operator, if it is one.
fn arithmetic_operator(op: BinaryOp) -> Option<arithmetic::BinaryOp> {
    Some(match op {
        BinaryOp::Add => arithmetic::BinaryOp::Add,
        BinaryOp::Sub => arithmetic::BinaryOp::Sub,
        BinaryOp::Mul => arithmetic::BinaryOp::Mul,
        BinaryOp::Div => arithmetic::BinaryOp::Div,
        BinaryOp::Mod => arithmetic::BinaryOp::Mod,
        BinaryOp::Pow => arithmetic::BinaryOp::Pow,
        BinaryOp::BitwiseAnd => arithmetic::BinaryOp::BitAnd,
        BinaryOp::BitwiseOr => arithmetic::BinaryOp::BitOr,
        BinaryOp::BitwiseXor => arithmetic::BinaryOp::BitXor,
        BinaryOp::ShiftLeft => arithmetic::BinaryOp::Shl,
        BinaryOp::ShiftRight => arithmetic::BinaryOp::Shr,
        _ => return None,
    })
}
