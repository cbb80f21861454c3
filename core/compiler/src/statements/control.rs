//! Leaving blocks early: `break`, `continue`, `goto`, `return` and exceptions.
//!
//! A `finally` block is copied onto each way out of its `try`, so the VM keeps no record of where to go on afterwards.

use jitlab_bytecode::{FunctionFlags, HandlerKind, Literal, Opcode, Operand, TypeSet};
use php_ast::{Block, CatchClause, ExprKind, Span, TernaryExpr, TryCatchStmt};

use crate::emit::assemble::RegionId;
use crate::emit::builder::{Label, peek};
use crate::expressions::condition::{Test, evident_types};
use crate::expressions::form::variable_name;
use crate::{Compiler, E_COMPILE_WARNING, Expr, unparenthesized};

/// Copies multiply when `finally` blocks hold further `finally` blocks.
const MAX_FINALLY_COPIES: u32 = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    Break,
    Continue,
}

/// A loop or a `switch`.
#[derive(Clone, Copy)]
pub struct Breakable {
    /// The code here releases `held`.
    pub end: Label,
    /// Where `continue` goes. A `switch` has no such place.
    pub next: Option<Label>,
    pub held: Operand,
}

#[derive(Clone, Copy)]
enum ScopeKind<'a> {
    Breakable(Breakable),
    /// A `try` and its `catch` blocks, with the `finally` that follows them.
    Guarded(&'a Block<'a, 'a>),
    /// One copy of a `finally` block, and the result or exception that waits for it to end.
    Finally {
        copy: u32,
        waiting: Operand,
    },
}

/// A block that takes some work to leave.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    kind: ScopeKind<'a>,
    span: Span,
    /// The handlers in force around the block, which cover that work.
    region: Option<RegionId>,
}

impl<'a> Compiler<'a> {
    fn within(&mut self, scope: Scope<'a>, body: impl FnOnce(&mut Self)) {
        self.f.scopes.push(scope);
        body(self);
        self.f.scopes.pop();
        self.f.region = scope.region;
    }

    /// Compiles code that PHP has only one copy of, further on.
    pub(crate) fn early_copy(&mut self, compile: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.f.is_early_copy, true);
        compile(self);
        self.f.is_early_copy = outer;
    }

    pub(crate) fn breakable(&mut self, breakable: Breakable, span: Span, body: impl FnOnce(&mut Self)) {
        self.within(Scope { kind: ScopeKind::Breakable(breakable), span, region: self.f.region }, body);
    }

    /// Leaves all scopes but the first `depth`, with `waiting` alive throughout, and then emits the jump or return.
    fn leave(&mut self, depth: usize, waiting: Operand, depart: impl FnOnce(&mut Self)) {
        let (region, line) = (self.f.region, self.f.line);
        let left = self.f.scopes[depth..].to_vec();
        for scope in left.iter().rev() {
            self.f.scopes.pop();
            self.f.region = scope.region;
            match scope.kind {
                ScopeKind::Breakable(Breakable { held, .. }) | ScopeKind::Finally { waiting: held, .. } => {
                    self.f.free(held);
                }
                ScopeKind::Guarded(finally) => {
                    self.early_copy(|this| this.finally_copy(finally, waiting, this.f.region))
                }
            }
            self.f.line = line;
        }
        depart(self);
        self.f.scopes.extend(left);
        self.f.region = region;
    }

    pub(crate) fn leave_loops(&mut self, jump: Jump, levels: Option<&'a Expr<'a>>, span: Span) {
        let levels = match levels.and_then(|levels| self.fold(levels)) {
            Some(Literal::Int(levels @ 1..)) => levels as usize,
            _ => 1,
        };
        let mut enclosing = self.f.scopes.iter().enumerate().rev().filter_map(|(depth, scope)| match scope.kind {
            ScopeKind::Breakable(breakable) => Some((depth, breakable)),
            _ => None,
        });
        let Some((depth, breakable)) = enclosing.nth(levels - 1) else {
            let word = if jump == Jump::Break { "break" } else { "continue" };
            return self.fail(format!("'{word}' not in the 'loop' or 'switch' context"));
        };
        if jump == Jump::Continue && breakable.next.is_none() {
            let count = if levels == 1 { String::new() } else { format!(" {levels}") };
            let mut message = format!("\"continue{count}\" targeting switch is equivalent to \"break{count}\"");
            if enclosing.next().is_some() {
                message += &format!(". Did you mean to use \"continue {}\"?", levels + 1);
            }
            self.notice(E_COMPILE_WARNING, span, message);
        }
        let target = breakable.next.filter(|_| jump == Jump::Continue).unwrap_or(breakable.end);
        self.leave(depth + 1, Operand::None, |this| this.f.jump(target));
    }

    pub(crate) fn goto(&mut self, name: &'a str) {
        let Some(&offset) = self.f.goto_offsets.get(name) else {
            return self.fail(format!("'goto' to undefined label '{name}'"));
        };
        let depth = self.f.scopes.iter().take_while(|scope| (scope.span.start..scope.span.end).contains(&offset));
        self.leave(depth.count(), Operand::None, |this| {
            let target = this.goto_label(name);
            this.f.jump(target);
        });
    }

    pub(crate) fn goto_label(&mut self, name: &'a str) -> Label {
        let copy = self.f.scopes.iter().rev().find_map(|scope| match scope.kind {
            ScopeKind::Finally { copy, .. } => Some(copy),
            _ => None,
        });
        let fresh = self.f.label();
        *self.f.goto_labels.entry((name, copy.unwrap_or(0))).or_insert(fresh)
    }

    pub(crate) fn return_statement(&mut self, value: Option<&'a Expr<'a>>) {
        let by_ref = self.f.is(FunctionFlags::RETURNS_REF) && !self.f.is(FunctionFlags::GENERATOR);
        let runs_finally = self.f.scopes.iter().any(|scope| matches!(scope.kind, ScopeKind::Guarded(_)));
        if let Some(ExprKind::Ternary(TernaryExpr { condition, then_expr: Some(then), else_expr })) =
            value.map(|value| &unparenthesized(value).kind)
            && !by_ref
            && !runs_finally
        {
            return self.choose(condition, |this, answer| {
                this.scoped(|this| this.return_statement(Some(if answer { then } else { else_expr })));
            });
        }
        let top = self.f.top;
        let mut result = match value {
            Some(value) if by_ref => self.reference(value),
            Some(value) => self.last_operand(value),
            None => self.f.literal(Literal::Null),
        };
        let needs_check = value.is_some_and(|value| self.needs_return_check(value, result));
        if needs_check && by_ref {
            self.f.effect(Opcode::CheckReturn, [peek(result)]);
        } else if needs_check || (runs_finally && matches!(result, Operand::Var(_))) {
            self.f.top = top;
            let copy = self.f.push();
            self.f.emit(if needs_check { Opcode::CheckReturn } else { Opcode::Move }, copy, [result]);
            result = copy;
        }
        self.leave(0, result, |this| {
            // A `finally` block may have changed what the reference holds.
            if needs_check && by_ref && runs_finally {
                this.f.effect(Opcode::CheckReturn, [peek(result)]);
            }
            this.f.effect(Opcode::Return, [result]);
        });
    }

    fn needs_return_check(&self, value: &'a Expr<'a>, result: Operand) -> bool {
        let Some(declared) = &self.f.function.signature.returns else { return false };
        let types = self.f.function.literal(result).map_or_else(|| evident_types(value), TypeSet::of);
        let is_own_object = self.f.has_this
            && variable_name(value) == Some("this")
            && declared.classes.iter().any(|all| matches!(&all[..], [name] if matches!(&**name, b"self" | b"static")));
        !(self.f.is(FunctionFlags::GENERATOR) || declared.types.contains(types) || is_own_object)
    }

    pub(crate) fn try_statement(&mut self, attempt: &'a TryCatchStmt<'a, 'a>, span: Span) {
        let Some(finally) = attempt.finally else { return self.try_and_catch(attempt) };
        let (region, end) = (self.f.region, self.f.label());
        let on_exception = self.f.protect(HandlerKind::Finally);
        let span = Span::new(span.start, finally.span.start);
        self.within(Scope { kind: ScopeKind::Guarded(finally), span, region }, |this| this.try_and_catch(attempt));
        self.finally_copy(finally, Operand::None, region);
        self.f.jump(end);

        self.f.bind(on_exception);
        let exception = self.f.push();
        let on_second_exception = self.f.protect(HandlerKind::Finally);
        self.finally_copy(finally, exception, region);
        self.f.effect(Opcode::Rethrow, [exception]);

        self.f.bind(on_second_exception);
        let second = self.f.next_temp();
        self.f.effect(Opcode::ChainException, [peek(second), exception]);
        self.f.effect(Opcode::Rethrow, [second]);
        self.f.bind(end);
    }

    /// `region` is in force afterwards, and for releasing `waiting` if the block returns.
    fn finally_copy(&mut self, block: &'a Block<'a, 'a>, waiting: Operand, region: Option<RegionId>) {
        self.finally_copies += 1;
        if self.finally_copies > MAX_FINALLY_COPIES {
            return self.fail(format!("A file cannot have more than {MAX_FINALLY_COPIES} ways into finally blocks"));
        }
        let kind = ScopeKind::Finally { copy: self.finally_copies, waiting };
        self.within(Scope { kind, span: block.span, region }, |this| this.statements(&block.stmts));
    }

    fn try_and_catch(&mut self, attempt: &'a TryCatchStmt<'a, 'a>) {
        if attempt.catches.is_empty() {
            return self.statements(&attempt.body.stmts);
        }
        let (region, end) = (self.f.region, self.f.label());
        let on_exception = self.f.protect(HandlerKind::Catch);
        self.statements(&attempt.body.stmts);
        self.f.region = region;
        self.f.jump(end);
        self.f.bind(on_exception);
        for clause in attempt.catches.iter() {
            self.catch(clause, end);
        }
        self.f.effect(Opcode::Rethrow, [self.f.next_temp()]);
        self.f.bind(end);
    }

    /// Falls through if the exception, which is in the first free temporary, does not fit.
    fn catch(&mut self, clause: &'a CatchClause<'a, 'a>, end: Label) {
        let (exception, fits) = (self.f.next_temp(), Operand::Temp(self.f.top + 1));
        let (body, next) = (self.f.label(), self.f.label());
        self.locate(clause.span);
        for class in clause.types.iter() {
            let class = self.string(&self.namespace.class(class));
            self.f.emit(Opcode::InstanceOf, fits, [peek(exception), class]);
            Test::Truth(fits).emit_branch(&mut self.f, true, body);
        }
        self.f.jump(next);
        self.f.bind(body);
        let variable = clause.var.as_ref().map_or(Operand::None, |name| self.variable(name.or_error()));
        self.f.deliver(exception, variable);
        self.statements(&clause.body.stmts);
        self.f.jump(end);
        self.f.bind(next);
    }
}
