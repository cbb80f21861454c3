//! Printing statements.

use php_ast::{DeclareStmt, IfStmt, StmtKind, SwitchStmt, TryCatchStmt};

use super::Printer;
use crate::Stmt;

impl<'a> Printer<'_, 'a> {
    pub(super) fn margin(&mut self) -> &mut Self {
        self.put(&"    ".repeat(self.indent))
    }

    fn indented(&mut self, print: impl FnOnce(&mut Self)) -> &mut Self {
        self.indent += 1;
        print(self);
        self.indent -= 1;
        self
    }

    pub(super) fn braced(&mut self, print: impl FnOnce(&mut Self)) -> &mut Self {
        self.put(" {\n").indented(print).margin().put("}")
    }

    pub(super) fn block(&mut self, statements: &'a [Stmt<'a>]) -> &mut Self {
        self.braced(|this| this.statements(statements))
    }

    fn body(&mut self, statement: &'a Stmt<'a>) -> &mut Self {
        self.block(std::slice::from_ref(statement))
    }

    fn statements(&mut self, statements: &'a [Stmt<'a>]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    /// PHP makes a statement of each item in `echo a, b;` and its like.
    fn each_alone<T>(&mut self, items: &'a [T], mut print: impl for<'p> FnMut(&'p mut Self, &'a T) -> &'p mut Self) {
        items.iter().for_each(|item| _ = print(self.margin(), item).put(";\n"));
    }

    fn statement(&mut self, statement: &'a Stmt<'a>) {
        match &statement.kind {
            StmtKind::Nop => {}
            StmtKind::Block(block) => self.statements(&block.stmts),
            StmtKind::Echo(values) => self.each_alone(values, |this, it| this.put("echo ").expr(it, 0)),
            StmtKind::Global(names) => self.each_alone(names, |this, it| this.put("global ").expr(it, 0)),
            StmtKind::Unset(targets) => self.each_alone(targets, |this, it| this.like_a_call("unset", it)),
            StmtKind::StaticVar(variables) => self.each_alone(variables, |this, it| {
                this.put("static $").put(it.name.or_error()).optional(it.default.as_ref(), " = ")
            }),
            _ => _ = self.margin().single_statement(statement).put("\n"),
        }
    }

    fn single_statement(&mut self, statement: &'a Stmt<'a>) -> &mut Self {
        match &statement.kind {
            StmtKind::Expression(expr) => self.expr(expr, 0).put(";"),
            StmtKind::InlineHtml(text) => {
                let text = jitlab_bytecode::Literal::Str(self.compiler.bytes(text));
                self.put("echo ").literal(&text).put(";")
            }
            StmtKind::Return(value) => self.put("return").optional(*value, " ").put(";"),
            StmtKind::Break(levels) => self.put("break").optional(*levels, " ").put(";"),
            StmtKind::Continue(levels) => self.put("continue").optional(*levels, " ").put(";"),
            StmtKind::Throw(exception) => self.put("throw ").expr(exception, 0).put(";"),
            StmtKind::Goto(label) => self.put("goto ").put(label.or_error()).put(";"),
            StmtKind::Label(label) => self.put(label.or_error()).put(":"),
            StmtKind::If(choice) => self.if_statement(choice),
            StmtKind::Switch(switch) => self.switch(switch),
            StmtKind::While(it) => self.like_a_call("while ", &it.condition).body(it.body),
            StmtKind::DoWhile(it) => self.put("do").body(it.body).like_a_call(" while ", &it.condition).put(";"),
            StmtKind::For(it) => {
                self.put("for (").list(&it.init);
                for part in [&it.condition, &it.update] {
                    self.put(";").put_if(!part.is_empty(), " ").list(part);
                }
                self.put(")").body(it.body)
            }
            StmtKind::Foreach(it) => {
                self.put("foreach (").expr(&it.expr, 0).put(" as ");
                self.optional(it.key.as_ref(), "").put_if(it.key.is_some(), " => ");
                self.put_if(it.by_ref, "&").expr(&it.value, 0).put(")").body(it.body)
            }
            StmtKind::TryCatch(attempt) => self.try_statement(attempt),
            StmtKind::Declare(declare) => self.declare(declare),
            _ => self.declaration(statement).put("\n"),
        }
    }

    fn if_statement(&mut self, choice: &'a IfStmt<'a, 'a>) -> &mut Self {
        self.like_a_call("if ", &choice.condition).body(choice.then_branch);
        for branch in choice.elseif_branches.iter() {
            self.like_a_call(" elseif ", &branch.condition).body(&branch.body);
        }
        match choice.else_branch {
            Some(Stmt { kind: StmtKind::If(next), .. }) => self.put(" else ").if_statement(next),
            Some(otherwise) => self.put(" else").body(otherwise),
            None => self,
        }
    }

    fn switch(&mut self, switch: &'a SwitchStmt<'a, 'a>) -> &mut Self {
        self.like_a_call("switch ", &switch.expr).braced(|this| {
            for case in switch.body.cases.iter() {
                this.margin().optional(case.value.as_ref(), "case ").put_if(case.value.is_none(), "default");
                this.put(":\n").indented(|this| this.statements(&case.body));
            }
        })
    }

    fn try_statement(&mut self, attempt: &'a TryCatchStmt<'a, 'a>) -> &mut Self {
        self.put("try").block(&attempt.body.stmts);
        for clause in attempt.catches.iter() {
            self.put(" catch (").separated(clause.types.iter(), "|", |this, name| _ = this.put(&name.join_parts()));
            if let Some(variable) = &clause.var {
                self.put(" $").put(variable.or_error());
            }
            self.put(")").block(&clause.body.stmts);
        }
        match attempt.finally {
            Some(finally) => self.put(" finally").block(&finally.stmts),
            None => self,
        }
    }

    fn declare(&mut self, declare: &'a DeclareStmt<'a, 'a>) -> &mut Self {
        self.put("declare(");
        self.separated(declare.directives.iter(), ", ", |this, (name, value)| {
            _ = this.put(name).put(" = ").expr(value, 0)
        });
        match declare.body {
            Some(body) => self.put(")").body(body),
            None => self.put(");"),
        }
    }
}
