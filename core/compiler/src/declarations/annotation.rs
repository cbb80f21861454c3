//! Doc comments, attributes, and the constant expressions that Reflection shows.

use jitlab_bytecode::{Annotations, Attribute, Bytes, Expression, FunctionFlags, Initializer, Literal, TypeDecl};
use php_ast::{Comment, ExprKind, Name};
use rustc_hash::FxHashSet;

use crate::declarations::types::widened;
use crate::scan::mentions_constant;
use crate::source::is_doc_comment;
use crate::{Compiler, Expr, unparenthesized};

pub type Attributes<'a> = &'a [php_ast::Attribute<'a, 'a>];

impl<'a> Compiler<'a> {
    pub(crate) fn annotations(&mut self, doc: Option<&Comment>, attributes: Attributes<'a>) -> Annotations {
        Annotations {
            doc_comment: doc.filter(|comment| is_doc_comment(comment.text)).map(|comment| self.bytes(comment.text)),
            attributes: attributes.iter().map(|attribute| self.attribute(attribute)).collect(),
        }
    }

    fn attribute(&mut self, written: &'a php_ast::Attribute<'a, 'a>) -> Attribute {
        let mut names = FxHashSet::default();
        for name in written.args.iter().filter_map(|argument| argument.name.as_ref()).map(Name::join_parts) {
            if let Some(name) = names.replace(name) {
                self.fail(format!("Duplicate named parameter ${name}"));
            }
        }
        let argument = |argument: &'a php_ast::Arg<'a, 'a>| {
            let name = argument.name.as_ref().map(|name| self.bytes(&name.join_parts()));
            Some((name, self.expression(argument.value()?, None)))
        };
        let arguments = written.args.iter().filter_map(argument).collect();
        let name = self.bytes(&self.namespace.class(&written.name));
        Attribute { name, arguments, line: self.source.line(written.span.start) }
    }

    pub(crate) fn expression(&mut self, expr: &'a Expr<'a>, ty: Option<&TypeDecl>) -> Expression {
        let value = match self.fold(expr) {
            Some(literal) => Initializer::Literal(widened(literal, ty)),
            None => {
                let outer = self.set_may_be_rebound(self.f.is(FunctionFlags::CLOSURE));
                let code = self.initializer(expr, ty);
                self.set_may_be_rebound(outer);
                code
            }
        };
        let is_constant_name = names_constant(expr, &value);
        let text = match value {
            Initializer::Literal(_) if !is_constant_name && !mentions_constant(expr) => Bytes::default(),
            _ => self.export_constant_expression(expr),
        };
        Expression { value, text, is_constant_name }
    }
}

fn names_constant(expr: &Expr, value: &Initializer) -> bool {
    match &unparenthesized(expr).kind {
        ExprKind::Name(_) => !matches!(value, Initializer::Literal(Literal::Null | Literal::Bool(_))),
        ExprKind::ClassConstAccess(access) => {
            let is_constant = access.member.name_str().is_some_and(|member| !member.eq_ignore_ascii_case("class"));
            is_constant && matches!(access.class.kind, ExprKind::Name(_))
        }
        _ => false,
    }
}
