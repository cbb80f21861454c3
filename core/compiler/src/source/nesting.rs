//! Bounds the depth of the syntax tree, which the compiler walks by recursion.
//!
//! The parser limits brackets and blocks, but builds `a + b + c` and `$a->b->c` in a loop, however long they are.

use std::ops::ControlFlow;

use php_ast::visitor::{Visitor, walk_expr};
use php_ast::{BinaryOp, ExprKind, Span};

use crate::source::Source;
use crate::{CompileError, ErrorKind, Expr, Stmt};

const MAX_OPERATORS: usize = 20_000;
/// A concatenation is compiled in a loop, and only light walks recurse into it.
const MAX_CONCATENATIONS: usize = 250_000;

#[derive(Default)]
struct Depth {
    operators: usize,
    concatenations: usize,
}

impl Depth {
    fn count_for(&mut self, expr: &Expr) -> &mut usize {
        match &expr.kind {
            ExprKind::Binary(binary) if binary.op == BinaryOp::Concat => &mut self.concatenations,
            _ => &mut self.operators,
        }
    }
}

impl<'a> Visitor<'a, 'a> for Depth {
    type Break = Span;

    fn visit_expr(&mut self, expr: &Expr<'a>) -> ControlFlow<Span> {
        if self.operators > MAX_OPERATORS || self.concatenations > MAX_CONCATENATIONS {
            return ControlFlow::Break(expr.span);
        }
        *self.count_for(expr) += 1;
        walk_expr(self, expr)?;
        *self.count_for(expr) -= 1;
        ControlFlow::Continue(())
    }
}

pub fn check<'a>(source: &Source, statements: &[Stmt<'a>]) -> Result<(), CompileError> {
    let mut depth = Depth::default();
    // A short statement cannot be deep.
    let mut long = statements.iter().filter(|it| source.slice(it.span).len() > MAX_OPERATORS);
    let ControlFlow::Break(span) = long.try_for_each(|statement| depth.visit_stmt(statement)) else { return Ok(()) };
    let message = format!(
        "An expression cannot chain more than {MAX_OPERATORS} operators or {MAX_CONCATENATIONS} concatenations"
    );
    Err(CompileError::new(ErrorKind::Fatal, message, source.line(span.start)))
}
