//! Properties, written out or promoted from a constructor's parameters, and their hooks.

use std::ops::ControlFlow;

use jitlab_bytecode::{ClassDecl, ClassKind, Hook, Initializer, MethodDecl, Modifiers, PropertyDecl};
use php_ast::visitor::{Visitor, walk_expr, walk_stmt};
use php_ast::{ExprKind, Ident, PropertyHook, PropertyHookBody, PropertyHookKind, StmtKind, TypeHint};

use crate::declarations::class::{member_modifiers, visibility};
use crate::expressions::form::variable_name;
use crate::{Compiler, Expr, Param, Stmt};

pub type Hooks<'a> = &'a [PropertyHook<'a, 'a>];

pub fn hook_kind(hook: &PropertyHook) -> Hook {
    if hook.kind == PropertyHookKind::Get { Hook::Get } else { Hook::Set }
}

pub fn is_promoted(param: &Param) -> bool {
    !param.modifiers.is_empty() || !param.hooks.is_empty()
}

impl<'a> Compiler<'a> {
    pub(crate) fn add_property(&mut self, class: &mut ClassDecl, written: &'a php_ast::PropertyDecl<'a, 'a>) {
        let mut property = self.property(class, &written.name, &written.modifiers, written.type_hint.as_ref());
        self.in_property(written.name.or_error(), |this| {
            property.default = written.default.as_ref().map(|value| this.initializer(value, property.ty.as_ref()));
            if let (Some(Initializer::Code(_)), Some(value)) = (&property.default, &written.default) {
                property.default_text = this.export_constant_expression(value);
            }
            let doc = this.source.doc_comment_ending_at(written.name.span.start).or(written.doc_comment);
            property.annotations = this.annotations(doc.as_ref(), &written.attributes);
        });
        if let Some(Initializer::Literal(default)) = &property.default {
            let role = |this: &Self| format!("default value for property {}::${}", this.shown_class(), written.name);
            self.locate(written.name.span);
            self.check_known_value(default, property.ty.as_ref(), role);
        }
        self.add_hooks(&mut property, written.name.or_error(), &written.hooks);
        class.properties.push(property);
    }

    pub(crate) fn add_promoted(&mut self, class: &mut ClassDecl, param: &'a Param<'a>) {
        let mut property = self.property(class, &param.name, &param.modifiers, param.type_hint.as_ref());
        property.modifiers |= Modifiers::PROMOTED;
        property.annotations = self.annotations(param.doc_comment.as_ref(), &param.attributes);
        self.add_hooks(&mut property, param.name.or_error(), &param.hooks);
        class.properties.push(property);
    }

    fn property(
        &mut self,
        class: &ClassDecl,
        name: &Ident,
        written: &php_ast::Modifiers,
        hint: Option<&TypeHint>,
    ) -> PropertyDecl {
        let (get_visibility, mut modifiers) = member_modifiers(written);
        if class.kind == ClassKind::Interface {
            modifiers |= Modifiers::ABSTRACT;
        }
        PropertyDecl {
            name: self.bytes(name.or_error()),
            visibility: get_visibility,
            set_visibility: written.set_visibility.map(visibility),
            modifiers: modifiers | (class.modifiers & Modifiers::READONLY),
            ty: hint.map(|hint| self.type_decl(hint)),
            default: None,
            default_text: Default::default(),
            hooks: [None, None],
            annotations: Default::default(),
        }
    }

    fn in_property(&mut self, name: &'a str, compile: impl FnOnce(&mut Self)) {
        let outer = self.property.replace(name);
        compile(self);
        self.property = outer;
    }

    fn add_hooks(&mut self, property: &mut PropertyDecl, name: &'a str, hooks: Hooks<'a>) {
        if !hooks.is_empty() && !hooks.iter().any(|hook| uses_storage(hook, name)) {
            property.modifiers |= Modifiers::VIRTUAL;
        }
        self.in_property(name, |this| {
            for hook in hooks {
                let (_, mut modifiers) = member_modifiers(&hook.modifiers);
                modifiers.set(Modifiers::ABSTRACT, matches!(hook.body, PropertyHookBody::Abstract));
                let function = this.hook(hook, name, property.ty.clone());
                property.hooks[hook_kind(hook) as usize] =
                    Some(MethodDecl { function, visibility: property.visibility, modifiers });
            }
        });
    }
}

fn uses_storage<'a>(hook: &'a PropertyHook<'a, 'a>, property: &str) -> bool {
    let mut search = OwnPropertySearch(property);
    match &hook.body {
        PropertyHookBody::Block(block) => block.stmts.iter().any(|statement| search.visit_stmt(statement).is_break()),
        PropertyHookBody::Expression(value) => hook_kind(hook) == Hook::Set || search.visit_expr(value).is_break(),
        _ => false,
    }
}

/// Stops at `$this->name`, and does not look inside functions or classes.
struct OwnPropertySearch<'n>(&'n str);

impl<'a> Visitor<'a, 'a> for OwnPropertySearch<'_> {
    type Break = ();

    fn visit_stmt(&mut self, statement: &Stmt<'a>) -> ControlFlow<()> {
        use StmtKind::{Class, Enum, Function, Interface, Trait};
        match statement.kind {
            Function(_) | Class(_) | Interface(_) | Trait(_) | Enum(_) => ControlFlow::Continue(()),
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expr: &Expr<'a>) -> ControlFlow<()> {
        let is_own = |name: &Expr| match &name.kind {
            ExprKind::Identifier(name) => name.as_str() == self.0,
            ExprKind::String(name) => name.to_str() == Some(self.0),
            _ => false,
        };
        match &expr.kind {
            ExprKind::PropertyAccess(access) | ExprKind::NullsafePropertyAccess(access)
                if variable_name(access.object) == Some("this") && is_own(access.property) =>
            {
                ControlFlow::Break(())
            }
            ExprKind::Closure(_) | ExprKind::ArrowFunction(_) | ExprKind::AnonymousClass(_) => {
                ControlFlow::Continue(())
            }
            _ => walk_expr(self, expr),
        }
    }
}
