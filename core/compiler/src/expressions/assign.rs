//! Everything that changes a variable: `=`, `=&`, compound assignment, destructuring and `unset`.

use jitlab_bytecode::{Access, BinaryOp, Literal, Opcode, Operand, UpdateOp};
use php_ast::{ArrayElement, ArrayElementKind, AssignExpr, AssignOp, ExprKind};

use crate::diagnostics::advice::RESPONSE_HEADER;
use crate::emit::builder::peek;
use crate::expressions::chain::{Chain, Fetch, Link, Root, Step};
use crate::expressions::condition::{NOT_NULL, Test};
use crate::expressions::form::variable_name;
use crate::{Compiler, Expr, unparenthesized};

type Pattern<'a> = &'a [ArrayElement<'a, 'a>];

fn binary_op(op: AssignOp) -> Option<BinaryOp> {
    Some(match op {
        AssignOp::Plus => BinaryOp::Add,
        AssignOp::Minus => BinaryOp::Sub,
        AssignOp::Mul => BinaryOp::Mul,
        AssignOp::Div => BinaryOp::Div,
        AssignOp::Mod => BinaryOp::Mod,
        AssignOp::Pow => BinaryOp::Pow,
        AssignOp::Concat => BinaryOp::Concat,
        AssignOp::BitwiseAnd => BinaryOp::BitAnd,
        AssignOp::BitwiseOr => BinaryOp::BitOr,
        AssignOp::BitwiseXor => BinaryOp::BitXor,
        AssignOp::ShiftLeft => BinaryOp::Shl,
        AssignOp::ShiftRight => BinaryOp::Shr,
        _ => return None,
    })
}

/// Whether `target` is a destructuring pattern with `&` somewhere in it.
pub fn binds_references(target: &Expr) -> bool {
    matches!(&target.kind, ExprKind::Array(elements)
        if elements.iter().any(|element| element.is_by_ref() || binds_references(element.value())))
}

fn is_plain_list(elements: Pattern) -> bool {
    elements.iter().all(|element| {
        element.key.is_none()
            && matches!(&element.kind, ArrayElementKind::Value(value) if !matches!(value.kind, ExprKind::Omit))
    })
}

impl<'a> Compiler<'a> {
    pub(crate) fn assignment(&mut self, assign: &'a AssignExpr<'a, 'a>, dst: Operand) {
        let AssignExpr { target, op, value, by_ref } = *assign;
        self.f.sets_response_header |= op == AssignOp::Assign && variable_name(target) == Some(RESPONSE_HEADER);
        if let Some(op) = binary_op(op) {
            self.update(target, op.into(), Some(value), dst);
        } else if op == AssignOp::Coalesce {
            self.assign_if_null(target, value, dst);
        } else if by_ref {
            self.assign_reference(target, value, dst);
        } else if let ExprKind::Array(pattern) = &target.kind {
            self.assign_pattern(pattern, binds_references(target), value, dst);
        } else if let Some(variable) = self.local(target) {
            self.expr(value, variable);
            if self.local(value).is_some() {
                self.f.last_instr().expect("a variable has been moved").is_assignment = true;
            }
            if dst != Operand::None {
                self.f.deliver(variable, dst);
            }
        } else {
            let chain = self.chain(target, Fetch::Write);
            let value = self.stored_operand(&chain, value);
            self.locate(target.span);
            self.store(chain, value, dst);
        }
    }

    /// In `$a[0][1] = $a`, the right side must be copied before the first link changes it.
    fn stored_operand(&mut self, chain: &Chain, value: &'a Expr<'a>) -> Operand {
        match chain.root {
            Root::Value(root) if chain.links.len() > 1 && self.local(value) == Some(root) => self.temporary(value),
            _ => self.operand(value),
        }
    }

    fn store(&mut self, mut chain: Chain, value: Operand, dst: Operand) {
        let last = chain.links.pop();
        let place = chain.place(&mut self.f, Access::Write);
        match (last, place, dst) {
            (Some(link), ..) => {
                self.f.emit(link.select(Opcode::SetDim, Opcode::SetProp), dst, [place, link.key, value])
            }
            (None, Operand::Var(_), Operand::None) => self.f.emit(Opcode::Move, place, [value]),
            (None, ..) => self.f.emit(Opcode::Assign, dst, [place, value]),
        };
    }

    /// Assigns a value that is already evaluated to a variable or a pattern. If the pattern binds references, the value
    /// is a reference.
    pub(crate) fn assign_operand(&mut self, target: &'a Expr<'a>, value: Operand) {
        self.scoped(|this| match &target.kind {
            ExprKind::Array(pattern) => this.destructure(pattern, value),
            _ => {
                let chain = this.chain(target, Fetch::Write);
                this.store(chain, value, Operand::None);
            }
        });
    }

    /// A compound assignment, or without `value` an increment or decrement.
    pub(crate) fn update(&mut self, target: &'a Expr<'a>, op: UpdateOp, value: Option<&'a Expr<'a>>, dst: Operand) {
        let mut chain = self.chain(target, Fetch::Write);
        let value = value.map_or(Operand::None, |value| self.stored_operand(&chain, value));
        let last = chain.links.pop();
        if last.is_some() {
            self.locate(target.span);
        }
        let place = chain.place(&mut self.f, Access::Update);
        match (last, place, dst, op.binary()) {
            (Some(link), ..) => {
                let opcode = link.select(Opcode::UpdateDim, Opcode::UpdateProp);
                self.f.emit(opcode, dst, [place, link.key, value]).x = op as u32;
            }
            (None, Operand::Var(_), Operand::None, Some(binary)) => {
                self.f.emit(binary.into(), place, [place, value]).is_assignment = true;
            }
            (None, ..) => self.f.emit(Opcode::Update, dst, [place, value]).x = op as u32,
        }
    }

    fn assign_if_null(&mut self, target: &'a Expr<'a>, value: &'a Expr<'a>, dst: Operand) {
        let chain = self.chain(target, Fetch::Write);
        let (old, is_set, end) = (self.f.next_temp(), self.f.label(), self.f.label());
        let is_wanted = dst != Operand::None;
        self.read_chain(&chain.peeked(), Fetch::Quiet, old);
        Test::Type(NOT_NULL, if is_wanted { peek(old) } else { old }).emit_branch(&mut self.f, true, is_set);
        if is_wanted {
            self.f.free(old);
        }
        let value = self.stored_operand(&chain, value);
        self.store(chain.clone(), value, dst);
        self.f.jump(end);
        self.f.bind(is_set);
        chain.free(&mut self.f);
        if is_wanted {
            self.f.deliver(old, dst);
        }
        self.f.bind(end);
    }

    fn assign_reference(&mut self, target: &'a Expr<'a>, source: &'a Expr<'a>, dst: Operand) {
        let chain = self.chain(target, Fetch::Write);
        let reference = self.reference(source);
        if dst == Operand::None {
            return self.bind_chain(&chain, reference);
        }
        let result = self.f.push();
        self.f.deliver(peek(reference), result);
        self.bind_chain(&chain, reference);
        self.f.deliver(result, dst);
    }

    /// `$a = &$b` where a reference is wanted: leaves that reference in the first free temporary.
    pub(crate) fn assigned_reference(&mut self, assign: &'a AssignExpr<'a, 'a>) {
        let dst = self.f.next_temp();
        self.scoped(|this| {
            let chain = this.chain(assign.target, Fetch::Write);
            let (reference, copy) = (this.reference(assign.value), this.f.push());
            this.f.emit(Opcode::MakeRef, copy, [peek(reference)]);
            this.bind_chain(&chain, reference);
            this.f.emit(Opcode::MakeRef, dst, [copy]);
        });
    }

    pub(crate) fn bind_chain(&mut self, chain: &Chain, reference: Operand) {
        let place = chain.place(&mut self.f, Access::Reference);
        self.f.effect(Opcode::BindRef, [place, reference]);
    }

    pub(crate) fn bind_operand(&mut self, target: &'a Expr<'a>, reference: Operand) {
        self.scoped(|this| {
            let chain = this.chain(target, Fetch::Write);
            this.bind_chain(&chain, reference);
        });
    }

    fn assign_pattern(&mut self, pattern: Pattern<'a>, by_ref: bool, value: &'a Expr<'a>, dst: Operand) {
        if let ExprKind::Array(values) = &unparenthesized(value).kind
            && dst == Operand::None
            && !by_ref
            && values.len() == pattern.len()
            && is_plain_list(pattern)
            && is_plain_list(values)
        {
            return self.assign_in_parallel(pattern, values);
        }
        // A variable is copied too, since the pattern may assign to it.
        let source = if by_ref { self.reference(value) } else { self.temporary(value) };
        match dst {
            Operand::None => self.destructure(pattern, source),
            _ => {
                self.destructure(pattern, peek(source));
                // A reference must not pass for a value.
                if by_ref { _ = self.f.emit(Opcode::Move, dst, [source]) } else { self.f.deliver(source, dst) }
            }
        }
    }

    /// `[$a, $b] = [$b, $a]`, without the array.
    fn assign_in_parallel(&mut self, targets: Pattern<'a>, values: Pattern<'a>) {
        let evaluate = |element: &'a ArrayElement<'a, 'a>| match self.fold(element.value()) {
            Some(literal) => self.f.literal(literal),
            None => self.temporary(element.value()),
        };
        let values: Vec<_> = values.iter().map(evaluate).collect();
        for (target, value) in targets.iter().zip(values) {
            self.assign_operand(target.value(), value);
        }
    }

    /// Consumes `source` unless it is peeked.
    fn destructure(&mut self, pattern: Pattern<'a>, source: Operand) {
        let mut unconsumed = source;
        for (index, element) in pattern.iter().enumerate() {
            let target = element.value();
            if matches!(target.kind, ExprKind::Omit) {
                continue;
            }
            let top = self.f.top;
            let key = match &element.key {
                Some(key) => self.operand(key),
                None => {
                    // PHP blames the target before this one for a missing element.
                    self.locate(pattern[index.saturating_sub(1)].span);
                    self.f.literal(Literal::Int(index as i64))
                }
            };
            if element.is_by_ref() || binds_references(target) {
                let link = Link { step: Step::Dim, key, line: self.f.line };
                let reference = self.f.next_temp();
                Chain { root: Root::Value(peek(source)), links: vec![link] }.make_ref(&mut self.f, reference);
                self.f.push();
                if element.is_by_ref() {
                    self.bind_operand(target, reference);
                } else {
                    self.assign_operand(target, reference);
                }
            } else {
                let array = if index + 1 == pattern.len() { std::mem::take(&mut unconsumed) } else { peek(source) };
                let item = self.local(target).unwrap_or_else(|| self.f.push());
                self.f.emit(Opcode::GetListItem, item, [array, key]);
                if let Operand::Temp(_) = item {
                    self.assign_operand(target, item);
                }
            }
            self.f.top = top;
        }
        self.f.free(unconsumed);
    }

    pub(crate) fn unset(&mut self, target: &'a Expr<'a>) {
        let mut chain = self.chain(target, Fetch::Write);
        if chain.appends() {
            return self.fail("Cannot use [] for unsetting");
        }
        match (chain.links.pop(), chain.root) {
            (Some(link), _) => {
                let place = chain.place(&mut self.f, Access::Unset);
                self.f.effect(link.select(Opcode::UnsetDim, Opcode::UnsetProp), [place, link.key]);
            }
            (None, Root::Value(variable @ Operand::Var(_))) => _ = self.f.effect(Opcode::Unset, [variable]),
            (None, Root::Value(_)) => self.fail("Can't use this expression in write context"),
            (None, Root::Named(scope, name)) => self.f.effect(Opcode::UnsetVariable, [name]).x = scope as u32,
            (None, Root::StaticProp { .. }) => self.throw_error("Attempt to unset static property"),
        }
    }
}
