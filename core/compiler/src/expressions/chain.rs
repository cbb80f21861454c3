//! Variables and the chains of `[…]` and `->` that hang from them.
//!
//! As in PHP, every subexpression of a chain is evaluated before its first link is followed. So a [`Chain`] is built
//! once, and can then be read, written or turned into a reference.

use jitlab_bytecode::{Access, FunctionFlags, Literal, Opcode, Operand, TypeSet, VariableScope};
use php_ast::{AssignExpr, BinaryExpr, BinaryOp, ExprKind};

use crate::emit::builder::{Builder, peek};
use crate::expressions::call::Wanted;
use crate::expressions::condition::Test;
use crate::expressions::form::{is_call, is_nullsafe, is_referenceable, is_variable, variable_name, without_dollar};
use crate::names::{is_local, is_superglobal};
use crate::{Compiler, Expr, unparenthesized};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fetch {
    Read,
    /// Under `isset`, `empty` or `??`.
    Quiet,
    Write,
}

#[derive(Clone, Copy)]
pub enum Root {
    Value(Operand),
    Named(VariableScope, Operand),
    StaticProp { class: Operand, name: Operand },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Dim,
    Prop,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub step: Step,
    /// Absent in `[]`.
    pub key: Operand,
    pub line: u32,
}

#[derive(Clone)]
pub struct Chain {
    pub root: Root,
    pub links: Vec<Link>,
}

impl Link {
    /// Picks the opcode for this kind of link.
    pub fn select(&self, dim: Opcode, prop: Opcode) -> Opcode {
        if self.step == Step::Dim { dim } else { prop }
    }
}

impl Chain {
    pub fn at(root: Root) -> Self {
        Self { root, links: Vec::new() }
    }

    fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let (first, second) = match &mut self.root {
            Root::Value(operand) | Root::Named(_, operand) => (operand, None),
            Root::StaticProp { class, name } => (class, Some(name)),
        };
        [first].into_iter().chain(second).chain(self.links.iter_mut().map(|link| &mut link.key))
    }

    /// The same chain, for a use that leaves its temporaries alive.
    pub fn peeked(&self) -> Self {
        let mut chain = self.clone();
        chain.operands_mut().for_each(|operand| *operand = peek(*operand));
        chain
    }

    pub fn free(mut self, f: &mut Builder) {
        self.operands_mut().for_each(|operand| f.free(*operand));
    }

    pub fn appends(&self) -> bool {
        self.links.iter().any(|link| link.key == Operand::None)
    }

    pub fn read(&self, f: &mut Builder, fetch: Fetch, dst: Operand) {
        let pick = |loud, quiet| if fetch == Fetch::Quiet { quiet } else { loud };
        let scratch = f.next_temp();
        let target = |links_followed| if links_followed == self.links.len() { dst } else { scratch };
        let mut value = target(0);
        match self.root {
            Root::Value(operand) if !self.links.is_empty() => value = operand,
            Root::Value(operand @ Operand::Var(_)) => {
                f.emit(pick(Opcode::Move, Opcode::MoveQuiet), dst, [operand]);
            }
            Root::Value(operand) => f.deliver(operand, dst),
            Root::Named(scope, name) => {
                f.emit(pick(Opcode::GetVariable, Opcode::GetVariableQuiet), value, [name]).x = scope as u32;
            }
            Root::StaticProp { class, name } => {
                f.emit(pick(Opcode::GetStaticProp, Opcode::GetStaticPropQuiet), value, [class, name]);
            }
        }
        for (index, link) in self.links.iter().enumerate() {
            let op =
                link.select(pick(Opcode::GetDim, Opcode::GetDimQuiet), pick(Opcode::GetProp, Opcode::GetPropQuiet));
            f.line = link.line;
            f.emit(op, target(index + 1), [value, link.key]);
            value = scratch;
        }
    }

    /// Follows the chain to something that the next instruction changes. `access` is for its last link.
    pub fn place(&self, f: &mut Builder, access: Access) -> Operand {
        let (scratch, line) = (f.next_temp(), f.line);
        let access = |links_followed| match access {
            Access::Reference if links_followed < self.links.len() => Access::Write as u32,
            _ => access as u32,
        };
        let mut place = scratch;
        match self.root {
            Root::Value(operand) => place = operand,
            Root::Named(scope, name) => f.emit(Opcode::VariablePlace, scratch, [name]).x = scope as u32,
            Root::StaticProp { class, name } => f.emit(Opcode::StaticPropPlace, scratch, [class, name]).x = access(0),
        }
        for (index, link) in self.links.iter().enumerate() {
            f.line = link.line;
            f.emit(link.select(Opcode::DimPlace, Opcode::PropPlace), scratch, [place, link.key]).x = access(index + 1);
            place = scratch;
        }
        f.line = line;
        place
    }

    pub fn make_ref(&self, f: &mut Builder, dst: Operand) {
        let mut place = self.place(f, Access::Reference);
        // The frame's own `$this` must never turn into a reference.
        if place == Operand::This {
            f.deliver(place, dst);
            place = dst;
        }
        f.emit(Opcode::MakeRef, dst, [place]);
    }
}

impl<'a> Compiler<'a> {
    pub(crate) fn local(&mut self, expr: &'a Expr<'a>) -> Option<Operand> {
        variable_name(expr).filter(|name| is_local(name)).map(|name| self.variable(name))
    }

    /// The operand for a variable that lives in the frame, which `$this` does in a method.
    pub(crate) fn slot(&mut self, expr: &'a Expr<'a>) -> Option<Operand> {
        self.local(expr).or_else(|| (self.f.has_this && variable_name(expr) == Some("this")).then_some(Operand::This))
    }

    /// Compiles a whole variable or call.
    pub(crate) fn fetch(&mut self, expr: &'a Expr<'a>, fetch: Fetch, dst: Operand) {
        if is_nullsafe(expr) {
            let value = self.with_null_exit(|this, value| this.fetch_within(expr, fetch, value));
            self.f.deliver(value, dst);
        } else {
            self.fetch_within(expr, fetch, dst);
        }
    }

    /// The object of each `?->` is evaluated before all else, so it sits in the first free temporary. That is also
    /// where the result goes, and a null can stay put.
    pub(crate) fn with_null_exit(&mut self, compile: impl FnOnce(&mut Self, Operand)) -> Operand {
        let (value, exit) = (self.f.next_temp(), self.f.label());
        let outer = self.f.null_exit.replace(exit);
        self.scoped(|this| compile(this, value));
        self.f.null_exit = outer;
        self.f.bind(exit);
        value
    }

    /// Compiles a variable or call that shares its way out of `?->` with the expression around it.
    fn fetch_within(&mut self, expr: &'a Expr<'a>, fetch: Fetch, dst: Operand) {
        self.scoped(|this| {
            if is_call(expr) {
                return this.call(expr, if fetch == Fetch::Write { Wanted::Reference } else { Wanted::Value }, dst);
            }
            let chain = this.chain(expr, fetch);
            this.read_chain(&chain, fetch, dst);
        });
    }

    pub(crate) fn read_chain(&mut self, chain: &Chain, fetch: Fetch, dst: Operand) {
        if chain.appends() {
            self.fail("Cannot use [] for reading");
        }
        chain.read(&mut self.f, fetch, dst);
    }

    /// The operand for what stands left of `->` or `[`.
    pub(crate) fn base(&mut self, expr: &'a Expr<'a>, fetch: Fetch) -> Operand {
        let expr = unparenthesized(expr);
        if !is_variable(expr) && !is_call(expr) {
            return if fetch == Fetch::Write { self.temporary(expr) } else { self.operand(expr) };
        }
        self.simple_operand(expr).unwrap_or_else(|| {
            self.fetch_within(expr, fetch, self.f.next_temp());
            self.f.push()
        })
    }

    /// The operand for what stands left of `?->`, once it is known not to be null.
    pub(crate) fn nullsafe_base(&mut self, expr: &'a Expr<'a>, fetch: Fetch) -> Operand {
        let Some(exit) = self.f.null_exit else {
            self.fail("Can't use nullsafe operator in write context");
            return Operand::None;
        };
        let root = Root::Value(self.scoped(|this| this.base(expr, fetch)));
        let object = self.f.push();
        Chain::at(root).read(&mut self.f, fetch, object);
        Test::Type(TypeSet::NULL, peek(object)).emit_branch(&mut self.f, true, exit);
        object
    }

    /// The operand for what stands left of `::$name` or `::name()`.
    pub(crate) fn static_base(&mut self, class: &'a Expr<'a>) -> Operand {
        if is_nullsafe(class) { self.base(class, Fetch::Read) } else { self.class_operand(class) }
    }

    /// Evaluates the subexpressions of a variable.
    pub(crate) fn chain(&mut self, expr: &'a Expr<'a>, fetch: Fetch) -> Chain {
        self.chain_under(expr, fetch, None)
    }

    fn chain_under(&mut self, expr: &'a Expr<'a>, fetch: Fetch, next: Option<Step>) -> Chain {
        let expr = unparenthesized(expr);
        self.locate(expr.span);
        let (mut chain, step, key) = match &expr.kind {
            ExprKind::ArrayAccess(access) if variable_name(access.array) != Some("GLOBALS") => {
                (self.chain_under(access.array, fetch, Some(Step::Dim)), Step::Dim, access.index)
            }
            ExprKind::PropertyAccess(access) => {
                (self.chain_under(access.object, fetch, Some(Step::Prop)), Step::Prop, Some(access.property))
            }
            ExprKind::NullsafePropertyAccess(access) => {
                let root = Root::Value(self.nullsafe_base(access.object, fetch));
                (Chain::at(root), Step::Prop, Some(access.property))
            }
            // An object is changed through any copy of its handle, so a call need not give a reference to it.
            _ if is_call(expr) && next == Some(Step::Prop) => {
                return Chain::at(Root::Value(self.base(expr, Fetch::Read)));
            }
            // Only `$this` alone can be asked about outside an object.
            _ if next.is_some() && variable_name(expr) == Some("this") => {
                return Chain::at(self.root(expr, Fetch::Read));
            }
            _ => return Chain::at(self.root(expr, fetch)),
        };
        let mut key = self.optional_operand(key);
        if self.f.is_constant && step == Step::Prop {
            (chain, key) = self.enum_property(&chain, key);
        }
        chain.links.push(Link { step, key, line: self.f.line });
        chain
    }

    fn root(&mut self, expr: &'a Expr<'a>, fetch: Fetch) -> Root {
        if let Some(slot) = self.slot(expr) {
            return Root::Value(slot);
        }
        match (&expr.kind, variable_name(expr)) {
            (_, Some(name)) if is_superglobal(name) => Root::Named(VariableScope::Global, self.string(name)),
            (_, Some(name)) => {
                let value = self.f.push();
                match name {
                    "this" => self.f.emit(Opcode::LoadThis, value, []).x = (fetch == Fetch::Quiet).into(),
                    _ => _ = self.f.emit(Opcode::GetGlobals, value, []),
                }
                Root::Value(value)
            }
            (ExprKind::VariableVariable(name), _) => {
                self.f.function.flags |= FunctionFlags::DYNAMIC_VARIABLES;
                Root::Named(VariableScope::Local, self.operand(name))
            }
            (ExprKind::ArrayAccess(element_of_globals), _) => {
                if element_of_globals.index.is_none() {
                    self.fail("Cannot append to $GLOBALS");
                }
                Root::Named(VariableScope::Global, self.optional_operand(element_of_globals.index))
            }
            (ExprKind::StaticPropertyAccess(access), _) => {
                Root::StaticProp { class: self.static_base(access.class), name: self.operand(access.member) }
            }
            (ExprKind::StaticPropertyAccessDynamic { class, member }, _) => {
                let name = without_dollar(member);
                Root::StaticProp { class: self.static_base(class), name: self.operand(name) }
            }
            _ => Root::Value(self.base(expr, fetch)),
        }
    }

    /// Compiles any expression, without warnings if it is a variable that is not set.
    pub(crate) fn quietly(&mut self, expr: &'a Expr<'a>, dst: Operand) {
        let expr = unparenthesized(expr);
        if is_variable(expr) { self.fetch(expr, Fetch::Quiet, dst) } else { self.expr(expr, dst) }
    }

    /// The value that `empty` tests.
    pub(crate) fn operand_of_empty(&mut self, expr: &'a Expr<'a>) -> Operand {
        self.quietly(expr, self.f.next_temp());
        if let (ExprKind::ArrayAccess(_) | ExprKind::PropertyAccess(_), Some(last)) =
            (&unparenthesized(expr).kind, self.f.last_instr())
            && matches!(last.op, Opcode::GetDimQuiet | Opcode::GetPropQuiet)
        {
            last.x = 1;
        }
        self.f.push()
    }

    pub(crate) fn isset(&mut self, expr: &'a Expr<'a>, dst: Operand) {
        if is_nullsafe(expr) {
            let answer_or_null = self.with_null_exit(|this, answer| this.isset_within(expr, answer));
            Test::Truth(answer_or_null).emit_value(&mut self.f, dst);
        } else if variable_name(expr) == Some("GLOBALS") {
            self.f.deliver_literal(Literal::Bool(true), dst);
        } else {
            self.isset_within(expr, dst);
        }
    }

    fn isset_within(&mut self, expr: &'a Expr<'a>, dst: Operand) {
        let mut chain = self.chain(expr, Fetch::Quiet);
        let last = chain.links.pop_if(|link| link.key != Operand::None);
        let subject = match chain.root {
            Root::Value(operand) if chain.links.is_empty() => operand,
            _ => {
                self.read_chain(&chain, Fetch::Quiet, self.f.next_temp());
                self.f.next_temp()
            }
        };
        match last {
            Some(link) => self.f.emit(link.select(Opcode::IssetDim, Opcode::IssetProp), dst, [subject, link.key]),
            None => self.f.emit(Opcode::Isset, dst, [subject]),
        };
    }

    /// As [`Self::reference`], for `foreach`. A variable that cannot be iterated over is read, and left as it is.
    pub(crate) fn reference_to_iterate(&mut self, expr: &'a Expr<'a>) -> Operand {
        let Some(variable) = self.local(expr) else { return self.reference(expr) };
        let not_iterable = self.f.label();
        self.locate(expr.span);
        Test::Type(TypeSet::ARRAY | TypeSet::OBJECT, variable).emit_branch(&mut self.f, false, not_iterable);
        let dst = self.reference(expr);
        self.f.out_of_line(not_iterable, |f| _ = f.emit(Opcode::MoveQuiet, dst, [variable]));
        dst
    }

    /// Puts a reference to the expression in a new temporary, or its value if it has no place.
    pub(crate) fn reference(&mut self, expr: &'a Expr<'a>) -> Operand {
        let (expr, dst) = (unparenthesized(expr), self.f.next_temp());
        if is_referenceable(expr) {
            self.scoped(|this| this.chain(expr, Fetch::Write).make_ref(&mut this.f, dst));
        } else if is_call(expr) && !is_nullsafe(expr) {
            self.fetch(expr, Fetch::Write, dst);
        } else if let ExprKind::Binary(BinaryExpr { left, op: BinaryOp::Pipe, right }) = expr.kind {
            self.scoped(|this| this.pipe(left, right, Wanted::Reference, dst));
        } else if let ExprKind::Assign(assign @ AssignExpr { by_ref: true, .. }) = &expr.kind {
            self.assigned_reference(assign);
        } else {
            self.expr(expr, dst);
        }
        self.f.push()
    }
}
