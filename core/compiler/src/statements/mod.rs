//! Statements: the dispatch over their kinds, branches, loops, and the binding of global and static variables.

pub(crate) mod control;

use jitlab_bytecode::{Comparison, FunctionFlags, Literal, Opcode, Operand, VariableScope};
use php_ast::{DeclareStmt, ExprKind, ForeachStmt, IfStmt, NamespaceBody, Span, StaticVar, StmtKind, SwitchStmt};

use self::control::{Breakable, Jump};
use crate::emit::builder::{Label, peek};
use crate::expressions::assign::binds_references;
use crate::expressions::chain::{Chain, Root};
use crate::expressions::form::variable_name;
use crate::names::Namespace;
use crate::{Compiler, E_COMPILE_WARNING, Expr, Stmt};

/// `while`, `do` and `for`, once any initialisation has run.
struct Loop<'a> {
    tests_first: bool,
    /// The last decides; there may be none.
    conditions: &'a [Expr<'a>],
    steps: &'a [Expr<'a>],
    body: &'a Stmt<'a>,
}

impl<'a> Compiler<'a> {
    /// Statements that run whenever the file does, so that what they declare can be hoisted.
    pub(crate) fn top_statements(&mut self, statements: &'a [Stmt<'a>]) {
        for statement in statements {
            self.locate(statement.span);
            match &statement.kind {
                StmtKind::Block(block) => self.top_statements(&block.stmts),
                StmtKind::Namespace(declaration) => {
                    self.namespace = Namespace::new(declaration.name.as_ref());
                    if let NamespaceBody::Braced(block) = declaration.body {
                        self.top_statements(&block.stmts);
                    }
                }
                StmtKind::Function(function) => {
                    let id = self.named_function(function, statement.span);
                    self.program.hoisted_functions.push(id);
                    self.declared_functions
                        .insert(self.namespace.qualify(function.name.or_error()).to_ascii_lowercase());
                }
                StmtKind::Class(_) | StmtKind::Interface(_) | StmtKind::Trait(_) | StmtKind::Enum(_) => {
                    self.class_statement(statement, true);
                }
                _ => self.statement(statement),
            }
        }
    }

    pub(crate) fn statements(&mut self, statements: &'a [Stmt<'a>]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'a Stmt<'a>) {
        let (top, span) = (self.f.top, statement.span);
        self.locate(span);
        match &statement.kind {
            StmtKind::Expression(expr) => self.discard(expr),
            StmtKind::Echo(values) => values.iter().for_each(|it| self.unary(Opcode::Echo, 0, it, Operand::None)),
            StmtKind::InlineHtml(text) => {
                let text = self.string(text);
                self.f.effect(Opcode::Echo, [text]);
            }
            StmtKind::Block(block) => self.statements(&block.stmts),
            StmtKind::If(choice) => self.if_statement(choice),
            StmtKind::Switch(switch) => self.switch(switch, span),
            StmtKind::While(it) => {
                let conditions = std::slice::from_ref(&it.condition);
                self.plain_loop(&Loop { tests_first: true, conditions, steps: &[], body: it.body }, span);
            }
            StmtKind::DoWhile(it) => {
                let conditions = std::slice::from_ref(&it.condition);
                self.plain_loop(&Loop { tests_first: false, conditions, steps: &[], body: it.body }, span);
            }
            StmtKind::For(it) => {
                it.init.iter().for_each(|expr| self.discard(expr));
                let (conditions, steps) = (&it.condition, &it.update);
                self.plain_loop(&Loop { tests_first: true, conditions, steps, body: it.body }, span);
            }
            StmtKind::Foreach(each) => self.foreach(each, span),
            StmtKind::Break(levels) => self.leave_loops(Jump::Break, *levels, span),
            StmtKind::Continue(levels) => self.leave_loops(Jump::Continue, *levels, span),
            StmtKind::Goto(name) => self.goto(name.or_error()),
            StmtKind::Label(name) => {
                let label = self.goto_label(name.or_error());
                self.f.bind(label);
            }
            StmtKind::Return(value) => self.return_statement(*value),
            StmtKind::Throw(exception) => self.unary(Opcode::Throw, 0, exception, Operand::None),
            StmtKind::TryCatch(attempt) => self.try_statement(attempt, span),
            StmtKind::Unset(targets) => targets.iter().for_each(|target| self.scoped(|this| this.unset(target))),
            StmtKind::Global(names) => names.iter().for_each(|name| self.scoped(|this| this.global(name))),
            StmtKind::StaticVar(variables) => variables.iter().for_each(|it| self.static_variable(it)),
            StmtKind::Const(constants) => constants.iter().for_each(|it| self.declare_constant(it)),
            StmtKind::Function(function) => {
                let id = self.named_function(function, span);
                self.f.effect(Opcode::DeclareFunction, []).x = id.0;
            }
            StmtKind::Class(_) | StmtKind::Interface(_) | StmtKind::Trait(_) | StmtKind::Enum(_) => {
                self.class_statement(statement, false);
            }
            StmtKind::Use(imports) => self.import(imports),
            StmtKind::Declare(declare) => self.declare(declare),
            StmtKind::Nop | StmtKind::HaltCompiler(_) => {}
            _ => self.fail("This kind of statement is not supported here"),
        }
        self.f.top = top;
        if self.ticks > 0 && !matches!(statement.kind, StmtKind::Block(_) | StmtKind::Label(_) | StmtKind::Nop) {
            self.tick(statement);
        }
    }

    /// As in PHP, a statement that ends with another has no tick of its own.
    fn tick(&mut self, statement: &Stmt) {
        // PHP has no jump after the last branch of an `if`.
        let has_idle_jump = matches!(statement.kind, StmtKind::If(choice) if choice.else_branch.is_none());
        if self.f.recent_opcode(has_idle_jump.into()) != Some(Opcode::Tick) {
            self.f.effect(Opcode::Tick, []).x = self.ticks;
        }
    }

    fn declare(&mut self, declare: &'a DeclareStmt<'a, 'a>) {
        let outer_ticks = self.ticks;
        for (name, value) in declare.directives.iter() {
            match name.to_ascii_lowercase().as_str() {
                "strict_types" => self.strict_types = self.fold(value) == Some(Literal::Int(1)),
                "ticks" => {
                    self.ticks = match self.fold(value) {
                        Some(Literal::Int(period)) => period.try_into().unwrap_or(0),
                        _ => 0,
                    };
                }
                "encoding" => {
                    let message =
                        "declare(encoding=...) ignored because Zend multibyte feature is turned off by settings";
                    self.notice(E_COMPILE_WARNING, value.span, message);
                }
                _ => self.notice(E_COMPILE_WARNING, value.span, format!("Unsupported declare '{name}'")),
            }
        }
        if let Some(body) = declare.body {
            self.statement(body);
            self.ticks = outer_ticks;
        }
    }

    fn if_statement(&mut self, choice: &'a IfStmt<'a, 'a>) {
        let end = self.f.label();
        let others = choice.elseif_branches.iter().map(|branch| (&branch.condition, &branch.body));
        for (condition, body) in [(&choice.condition, choice.then_branch)].into_iter().chain(others) {
            let next = self.f.label();
            self.branch(condition, false, next);
            self.statement(body);
            self.f.jump(end);
            self.f.bind(next);
        }
        if let Some(body) = choice.else_branch {
            self.statement(body);
        }
        self.f.bind(end);
    }

    fn switch(&mut self, switch: &'a SwitchStmt<'a, 'a>, span: Span) {
        let subject = self.operand(&switch.expr);
        let cases: Vec<_> = switch.body.cases.iter().map(|case| (case, self.f.label())).collect();
        let end = self.f.label();
        let mut default = end;
        for &(case, body) in &cases {
            self.advise_on_case(case);
            match &case.value {
                Some(value) => self.branch_on_case(subject, Comparison::Equal, value, body),
                None => default = body,
            }
        }
        self.f.jump(default);
        self.breakable(Breakable { end, next: None, held: subject }, span, |this| {
            for (case, body) in cases {
                this.f.bind(body);
                this.statements(&case.body);
            }
        });
        self.f.bind(end);
        self.f.free(subject);
    }

    /// The test is emitted before the loop and again at its bottom. A round then costs one branch, and the target of
    /// that branch is the loop's only entry.
    fn plain_loop(&mut self, it: &Loop<'a>, span: Span) {
        let (start, next, end) = (self.f.label(), self.f.label(), self.f.label());
        if it.tests_first {
            self.early_copy(|this| this.loop_test(it.conditions, false, end));
        }
        self.f.bind(start);
        self.breakable(Breakable { end, next: Some(next), held: Operand::None }, span, |this| this.statement(it.body));
        self.f.bind(next);
        it.steps.iter().for_each(|step| self.discard(step));
        self.loop_test(it.conditions, true, start);
        self.f.bind(end);
    }

    fn loop_test(&mut self, conditions: &'a [Expr<'a>], when: bool, target: Label) {
        match conditions.split_last() {
            Some((last, others)) => {
                others.iter().for_each(|expr| self.discard(expr));
                self.branch(last, when, target);
            }
            None if when => self.f.jump(target),
            None => {}
        }
    }

    fn foreach(&mut self, each: &'a ForeachStmt<'a, 'a>, span: Span) {
        let by_ref = each.by_ref || binds_references(&each.value);
        let subject =
            self.scoped(|this| if by_ref { this.reference_to_iterate(&each.expr) } else { this.operand(&each.expr) });
        let iterator = self.f.next_temp();
        self.f.top += 2;
        self.locate(each.expr.span);
        self.f.emit(if by_ref { Opcode::IterInitRef } else { Opcode::IterInit }, iterator, [subject]);
        let (next, end, line) = (self.f.label(), self.f.label(), self.f.line);
        self.f.bind(next);
        self.scoped(|this| this.next_element(each, by_ref, peek(iterator), end));
        self.breakable(Breakable { end, next: Some(next), held: iterator }, span, |this| this.statement(each.body));
        self.f.line = line;
        self.f.jump(next);
        self.f.bind(end);
        self.f.free(iterator);
    }

    /// The value is assigned before the key, so the key goes straight to its variable only if the value does.
    fn next_element(&mut self, each: &'a ForeachStmt<'a, 'a>, by_ref: bool, iterator: Operand, end: Label) {
        let direct_value = self.local(&each.value).filter(|_| !by_ref);
        let value = direct_value.unwrap_or_else(|| self.f.push());
        let op = if by_ref { Opcode::IterNextRef } else { Opcode::IterNext };
        self.f.emit(op, value, [iterator]).target = end.index();
        let key = each.key.as_ref().map(|target| {
            let key = direct_value.and(self.local(target)).unwrap_or_else(|| self.f.push());
            self.f.emit(Opcode::IterKey, key, [iterator]);
            (target, key)
        });
        if each.by_ref {
            self.bind_operand(&each.value, value);
        } else if direct_value.is_none() {
            self.assign_operand(&each.value, value);
        }
        if let Some((target, key @ Operand::Temp(_))) = key {
            self.assign_operand(target, key);
        }
    }

    fn global(&mut self, variable: &'a Expr<'a>) {
        let (name, root) = match (variable_name(variable), &variable.kind) {
            (Some(name), _) => match self.local(variable) {
                Some(local) => (self.string(name), Root::Value(local)),
                // A superglobal is global already.
                None => return,
            },
            (None, ExprKind::VariableVariable(name)) => {
                self.f.function.flags |= FunctionFlags::DYNAMIC_VARIABLES;
                let name = self.operand(name);
                (peek(name), Root::Named(VariableScope::Local, name))
            }
            _ => return self.fail("Only a variable can be global"),
        };
        let reference = self.f.next_temp();
        Chain::at(Root::Named(VariableScope::Global, name)).make_ref(&mut self.f, reference);
        self.f.push();
        self.bind_chain(&Chain::at(root), reference);
    }

    fn static_variable(&mut self, declaration: &'a StaticVar<'a, 'a>) {
        let name = declaration.name.or_error();
        let fresh = self.f.statics.len() as u32;
        let index = *self.f.statics.entry(name).or_insert(fresh);
        let (variable, bound) = (self.variable(name), self.f.label());
        self.f.branch(Opcode::BindStatic, [variable], bound).x = index;
        let value = match &declaration.default {
            Some(value) => self.scoped(|this| this.operand(value)),
            None => self.f.literal(Literal::Null),
        };
        if index == fresh {
            let first_value = self.f.function.literal(value).cloned();
            let name = self.bytes(name);
            self.f.function.statics.push((name, first_value));
        }
        self.f.effect(Opcode::InitStatic, [variable, value]).x = index;
        self.f.bind(bound);
    }
}
