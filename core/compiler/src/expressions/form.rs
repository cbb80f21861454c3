//! What an expression is by its syntax alone: a variable, a call, something that a reference can be made to.

use php_ast::{BinaryOp, ExprKind};

use crate::{Expr, unparenthesized};

/// Whether the expression names a place.
pub fn is_variable(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Variable(_)
            | ExprKind::VariableVariable(_)
            | ExprKind::ArrayAccess(_)
            | ExprKind::PropertyAccess(_)
            | ExprKind::NullsafePropertyAccess(_)
            | ExprKind::StaticPropertyAccess(_)
            | ExprKind::StaticPropertyAccessDynamic { .. }
    )
}

pub fn is_call(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::FunctionCall(_)
            | ExprKind::MethodCall(_)
            | ExprKind::NullsafeMethodCall(_)
            | ExprKind::StaticMethodCall(_)
            | ExprKind::StaticMethodCallDynamic(_)
    )
}

pub fn gives_call_result(expr: &Expr) -> bool {
    is_call(expr) || matches!(&expr.kind, ExprKind::Binary(binary) if binary.op == BinaryOp::Pipe)
}

pub fn is_call_or_new<'a>(expr: &'a Expr<'a>) -> bool {
    let expr = unparenthesized(expr);
    gives_call_result(expr) || matches!(expr.kind, ExprKind::New(_))
}

/// Whether a `?->` may cut the expression short.
pub fn is_nullsafe<'a>(mut expr: &'a Expr<'a>) -> bool {
    loop {
        expr = match &expr.kind {
            ExprKind::NullsafePropertyAccess(_) | ExprKind::NullsafeMethodCall(_) => return true,
            ExprKind::Parenthesized(inner) => inner,
            ExprKind::ArrayAccess(access) => access.array,
            ExprKind::PropertyAccess(access) => access.object,
            ExprKind::MethodCall(call) => call.object,
            ExprKind::StaticPropertyAccess(access) => access.class,
            ExprKind::StaticPropertyAccessDynamic { class, .. } => class,
            ExprKind::StaticMethodCall(call) => call.class,
            ExprKind::StaticMethodCallDynamic(call) => call.class,
            _ => return false,
        };
    }
}

/// The expression, and each shorter one that is left as its last `[…]` or `->` is taken off.
fn links<'a>(expr: &'a Expr<'a>) -> impl Iterator<Item = &'a Expr<'a>> {
    std::iter::successors(Some(unparenthesized(expr)), |link| match &link.kind {
        ExprKind::ArrayAccess(access) => Some(unparenthesized(access.array)),
        ExprKind::PropertyAccess(access) => Some(unparenthesized(access.object)),
        _ => None,
    })
}

pub fn has_append<'a>(expr: &'a Expr<'a>) -> bool {
    links(expr).any(|link| matches!(&link.kind, ExprKind::ArrayAccess(access) if access.index.is_none()))
}

/// Whether the expression looks like a variable and has no place, as `[1, 2][0]` and `LIST[0]` do.
pub fn is_part_of_temporary<'a>(expr: &'a Expr<'a>) -> bool {
    links(expr).any(|link| match &link.kind {
        ExprKind::ArrayAccess(access) => {
            let array = unparenthesized(access.array);
            !is_variable(array) && !is_call(array) && !matches!(array.kind, ExprKind::New(_))
        }
        ExprKind::PropertyAccess(access) => matches!(access.object.kind, ExprKind::Array(_) | ExprKind::String(_)),
        _ => false,
    })
}

/// Whether a reference to the expression can be made.
pub fn is_referenceable<'a>(expr: &'a Expr<'a>) -> bool {
    let expr = unparenthesized(expr);
    is_variable(expr) && !is_nullsafe(expr) && variable_name(expr) != Some("GLOBALS") && !is_part_of_temporary(expr)
}

/// The name in `$name` or `${'name'}`.
pub fn variable_name<'a>(expr: &'a Expr<'a>) -> Option<&'a str> {
    match &unparenthesized(expr).kind {
        ExprKind::Variable(name) => Some(name),
        ExprKind::VariableVariable(Expr { kind: ExprKind::String(name), .. }) => name.to_str(),
        _ => None,
    }
}

/// The `name` in `$$name` or `${name}`, and any other expression as it is.
pub fn without_dollar<'a>(member: &'a Expr<'a>) -> &'a Expr<'a> {
    if let ExprKind::VariableVariable(name) = member.kind { name } else { member }
}
