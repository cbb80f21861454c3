//! What must be known about code before its first instruction is emitted.

use std::ops::ControlFlow;

use php_ast::visitor::{Visitor, walk_expr, walk_stmt};
use php_ast::{ExprKind, NamespaceBody, StmtKind};
use rustc_hash::FxHashMap;

use crate::names::qualify;
use crate::{Expr, Param, Stmt};

/// Facts about one function's body, leaving out the functions declared in it.
#[derive(Default)]
pub struct Scan<'a> {
    pub yields: bool,
    /// The source offset of each `goto` label.
    pub labels: FxHashMap<&'a str, u32>,
    /// For an arrow function, the variables that it and the closures in it mention, with repeats.
    pub variables: Option<Vec<String>>,
}

impl<'a> Scan<'a> {
    pub fn of_statements(statements: &[Stmt<'a>]) -> Self {
        let mut scan = Self::default();
        let _ = statements.iter().try_for_each(|statement| scan.visit_stmt(statement));
        scan
    }

    pub fn of_arrow_body(body: &Expr<'a>) -> Self {
        let mut scan = Self { variables: Some(Vec::new()), ..Self::default() };
        let _ = scan.visit_expr(body);
        scan
    }

    fn mention(&mut self, name: &str) {
        if let Some(variables) = &mut self.variables {
            variables.push(name.to_owned());
        }
    }
}

impl<'a> Visitor<'a, 'a> for Scan<'a> {
    type Break = ();

    fn visit_stmt(&mut self, statement: &Stmt<'a>) -> ControlFlow<()> {
        use StmtKind::{Class, Enum, Function, Interface, Label, Trait};
        match &statement.kind {
            Label(name) => _ = self.labels.insert(name.or_error(), statement.span.start),
            Function(_) | Class(_) | Interface(_) | Trait(_) | Enum(_) => {}
            _ => walk_stmt(self, statement)?,
        }
        ControlFlow::Continue(())
    }

    fn visit_expr(&mut self, expr: &Expr<'a>) -> ControlFlow<()> {
        match &expr.kind {
            ExprKind::Variable(name) => self.mention(name),
            ExprKind::Closure(closure) => closure.use_vars.iter().for_each(|used| self.mention(used.name.or_error())),
            ExprKind::ArrowFunction(arrow) if self.variables.is_some() => {
                let yields = self.yields;
                self.visit_expr(arrow.body)?;
                self.yields = yields;
            }
            ExprKind::ArrowFunction(_) | ExprKind::AnonymousClass(_) => {}
            kind => {
                self.yields |= matches!(kind, ExprKind::Yield(_));
                walk_expr(self, expr)?;
            }
        }
        ControlFlow::Continue(())
    }
}

/// Whether the value of an expression depends on a named constant.
pub fn mentions_constant<'a>(expr: &Expr<'a>) -> bool {
    struct Search;

    impl<'a> Visitor<'a, 'a> for Search {
        type Break = ();

        fn visit_expr(&mut self, expr: &Expr<'a>) -> ControlFlow<()> {
            let is_one_of = |word: &str, words: &[&str]| words.iter().any(|it| it.eq_ignore_ascii_case(word));
            let is_constant = match &expr.kind {
                ExprKind::Name(name) => !is_one_of(&name.join_parts(), &["null", "true", "false"]),
                ExprKind::ClassConstAccess(access) => {
                    !is_one_of(access.member.name_str().unwrap_or_default(), &["class"])
                }
                _ => return walk_expr(self, expr),
            };
            if is_constant { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }

    Search.visit_expr(expr).is_break()
}

/// The parameters of each unconditional function, by qualified name in lower case.
pub fn hoisted_functions<'a>(statements: &'a [Stmt<'a>]) -> FxHashMap<String, &'a [Param<'a>]> {
    fn collect<'a>(statements: &'a [Stmt<'a>], namespace: &mut String, found: &mut FxHashMap<String, &'a [Param<'a>]>) {
        for statement in statements {
            match &statement.kind {
                StmtKind::Function(function) => {
                    found.insert(qualify(namespace, function.name.or_error()).to_ascii_lowercase(), &function.params);
                }
                StmtKind::Block(block) => collect(&block.stmts, namespace, found),
                StmtKind::Namespace(declaration) => {
                    *namespace = declaration.name.as_ref().map(|name| name.join_parts().into()).unwrap_or_default();
                    if let NamespaceBody::Braced(block) = declaration.body {
                        collect(&block.stmts, namespace, found);
                    }
                }
                _ => {}
            }
        }
    }
    let mut found = FxHashMap::default();
    collect(statements, &mut String::new(), &mut found);
    found
}
