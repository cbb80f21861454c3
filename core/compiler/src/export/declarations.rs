//! Printing functions and classes.

use php_ast::{
    Arg, ArrowFunctionExpr, ClassConstDecl, ClassDecl, ClassMember, ClassMemberKind, ClosureExpr, EnumDecl,
    EnumMemberKind, MethodDecl, Modifiers, Name, PropertyDecl, PropertyHookBody, PropertyHookKind, Span, StmtKind,
    TraitAdaptationKind, TraitUseDecl, TypeHint, TypeHintKind, Visibility,
};

use super::Printer;
use crate::declarations::annotation::Attributes;
use crate::declarations::property::Hooks;
use crate::{Param, Stmt};

fn keyword(visibility: Visibility) -> &'static str {
    match visibility {
        Visibility::Private => "private",
        Visibility::Protected => "protected",
        _ => "public",
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Inline,
    OwnLine,
}

impl<'a> Printer<'_, 'a> {
    fn names(&mut self, names: &[Name], separator: &str) -> &mut Self {
        self.separated(names, separator, |this, name| _ = this.name(name))
    }

    fn names_after(&mut self, keyword: &str, names: &[Name]) -> &mut Self {
        self.put_if(!names.is_empty(), keyword).names(names, ", ")
    }

    /// The tree keeps neither `#[A, B]` apart from `#[A] #[B]`, nor `const A, B` from two declarations.
    fn are_in_one_list(&self, first: Span, second: Span) -> bool {
        second.start < first.end
            || self.compiler.source.slice(Span::new(first.end, second.start)).trim_start().starts_with(',')
    }

    fn attributes(&mut self, attributes: Attributes<'a>, layout: Layout) -> &mut Self {
        let source = self.compiler.source;
        let in_one_group = |first: Span, second: Span| !source.slice(Span::new(first.end, second.start)).contains("#[");
        for group in attributes.chunk_by(|first, second| in_one_group(first.span, second.span)) {
            self.put("#[").separated(group, ", ", |this, attribute| {
                this.name(&attribute.name);
                if attribute.span.end > attribute.name.span().end {
                    this.arguments(&attribute.args);
                }
            });
            match layout {
                Layout::Inline => self.put("] "),
                Layout::OwnLine => self.put("]\n").margin(),
            };
        }
        self
    }

    fn type_hint(&mut self, hint: &TypeHint) -> &mut Self {
        match &hint.kind {
            TypeHintKind::Named(name) => self.name(name),
            TypeHintKind::Nullable(TypeHint { kind: TypeHintKind::Named(name), .. }) => {
                self.put("?").put(&name.join_parts())
            }
            TypeHintKind::Nullable(inner) => self.put("?").type_hint(inner),
            TypeHintKind::Union(members) => self.separated(members.iter(), "|", |this, it| _ = this.type_hint(it)),
            TypeHintKind::Intersection(members) => {
                self.separated(members.iter(), "&", |this, it| _ = this.type_hint(it))
            }
            _ => self.put(self.compiler.source.slice(hint.span)),
        }
    }

    fn optional_type(&mut self, before: &str, hint: Option<&TypeHint>, after: &str) -> &mut Self {
        match hint {
            Some(hint) => self.put(before).type_hint(hint).put(after),
            None => self,
        }
    }

    /// Each is followed by a space.
    fn modifiers(&mut self, written: &Modifiers, implied: Option<Visibility>) -> &mut Self {
        if let Some(visibility) = written.visibility.or(implied) {
            self.put(keyword(visibility)).put(" ");
        }
        if let Some(visibility) = written.set_visibility {
            self.put(keyword(visibility)).put("(set) ");
        }
        self.put_if(written.is_static, "static ").put_if(written.is_abstract, "abstract ");
        self.put_if(written.is_final, "final ").put_if(written.is_readonly, "readonly ")
    }

    fn parameters(&mut self, params: &'a [Param<'a>]) -> &mut Self {
        self.put("(").separated(params, ", ", |this, param| {
            let mut shown = param.modifiers;
            shown.is_readonly = false;
            this.attributes(&param.attributes, Layout::Inline).modifiers(&shown, None);
            this.optional_type("", param.type_hint.as_ref(), " ").put_if(param.by_ref, "&");
            this.put_if(param.variadic, "...").put("$").put(param.name.or_error());
            this.optional(param.default.as_ref(), " = ").hooks(&param.hooks);
        });
        self.put(")")
    }

    pub(super) fn closure(&mut self, closure: &'a ClosureExpr<'a, 'a>) -> &mut Self {
        self.attributes(&closure.attributes, Layout::Inline).put_if(closure.is_static, "static ");
        self.put("function ").put_if(closure.by_ref, "&").parameters(&closure.params);
        if !closure.use_vars.is_empty() {
            self.put(" use(").separated(closure.use_vars.iter(), ", ", |this, used| {
                this.put_if(used.by_ref, "&").put("$").put(used.name.or_error());
            });
            self.put(")");
        }
        self.optional_type(": ", closure.return_type.as_ref(), "").block(&closure.body.stmts)
    }

    pub(super) fn arrow_function(&mut self, arrow: &'a ArrowFunctionExpr<'a, 'a>) -> &mut Self {
        self.attributes(&arrow.attributes, Layout::Inline).put_if(arrow.is_static, "static ");
        self.put("fn").put_if(arrow.by_ref, "&").parameters(&arrow.params);
        self.optional_type(": ", arrow.return_type.as_ref(), "").put(" => ").expr(arrow.body, 0)
    }

    pub(super) fn declaration(&mut self, statement: &'a Stmt<'a>) -> &mut Self {
        match statement.kind {
            StmtKind::Function(it) => {
                self.attributes(&it.attributes, Layout::OwnLine).put("function ").put_if(it.by_ref, "&");
                self.put(it.name.or_error()).parameters(&it.params);
                self.optional_type(": ", it.return_type.as_ref(), "").block(&it.body.stmts)
            }
            StmtKind::Class(it) => {
                self.attributes(&it.attributes, Layout::OwnLine).put_if(it.modifiers.is_abstract, "abstract ");
                self.put_if(it.modifiers.is_final, "final ").put_if(it.modifiers.is_readonly, "readonly ");
                self.put("class ").put(it.name.as_ref().map_or("", |name| name.or_error())).class_rest(it)
            }
            StmtKind::Interface(it) => {
                self.attributes(&it.attributes, Layout::OwnLine).put("interface ").put(it.name.or_error());
                self.names_after(" implements ", &it.extends).members(&it.body.members)
            }
            StmtKind::Trait(it) => {
                self.attributes(&it.attributes, Layout::OwnLine).put("trait ").put(it.name.or_error());
                self.members(&it.body.members)
            }
            StmtKind::Enum(it) => self.enumeration(it),
            _ => self,
        }
    }

    pub(super) fn anonymous_class(&mut self, class: &'a ClassDecl<'a, 'a>, arguments: &'a [Arg<'a, 'a>]) -> &mut Self {
        self.attributes(&class.attributes, Layout::Inline).put("class");
        if !arguments.is_empty() {
            self.arguments(arguments);
        }
        self.class_rest(class)
    }

    fn class_rest(&mut self, class: &'a ClassDecl<'a, 'a>) -> &mut Self {
        self.names_after(" extends ", class.extends.as_slice()).names_after(" implements ", &class.implements);
        self.members(&class.body.members)
    }

    fn members(&mut self, members: &'a [ClassMember<'a, 'a>]) -> &mut Self {
        self.braced(|this| {
            let mut previous = None;
            for member in members {
                let continues = previous.replace(member.span).is_some_and(|it| this.are_in_one_list(it, member.span));
                match &member.kind {
                    ClassMemberKind::Property(property) => this.property(property, continues),
                    ClassMemberKind::ClassConst(constant) => this.constant(constant, continues),
                    ClassMemberKind::Method(method) => this.method(method),
                    ClassMemberKind::TraitUse(used) => this.trait_use(used),
                    _ => {}
                }
            }
        })
    }

    fn enumeration(&mut self, declaration: &'a EnumDecl<'a, 'a>) -> &mut Self {
        self.attributes(&declaration.attributes, Layout::OwnLine).put("enum ").put(declaration.name.or_error());
        self.names_after(": ", declaration.scalar_type.as_slice()).names_after(" implements ", &declaration.implements);
        self.braced(|this| {
            let mut previous = None;
            for member in declaration.body.members.iter() {
                let continues = previous.replace(member.span).is_some_and(|it| this.are_in_one_list(it, member.span));
                match &member.kind {
                    EnumMemberKind::Case(case) => {
                        this.margin().attributes(&case.attributes, Layout::OwnLine).put("case ");
                        this.put(case.name.or_error()).optional(case.value.as_ref(), " = ").put(";\n");
                    }
                    EnumMemberKind::ClassConst(constant) => this.constant(constant, continues),
                    EnumMemberKind::Method(method) => this.method(method),
                    EnumMemberKind::TraitUse(used) => this.trait_use(used),
                    _ => {}
                }
            }
        })
    }

    /// Takes back the end of the last member, to add to its list.
    fn reopen_list(&mut self) -> &mut Self {
        self.text.truncate(self.text.len() - ";\n".len());
        self.put(", ")
    }

    fn constant(&mut self, constant: &'a ClassConstDecl<'a, 'a>, continues: bool) {
        if continues {
            self.reopen_list();
        } else {
            self.margin().attributes(&constant.attributes, Layout::OwnLine);
            self.put(keyword(constant.modifiers.visibility.unwrap_or(Visibility::Public)));
            self.put(" const ").optional_type("", constant.type_hint, " ");
        }
        self.put(constant.name.or_error()).put(" = ").expr(&constant.value, 0).put(";\n");
    }

    fn property(&mut self, property: &'a PropertyDecl<'a, 'a>, continues: bool) {
        if continues {
            self.reopen_list();
        } else {
            self.margin().attributes(&property.attributes, Layout::OwnLine);
            let mut shown = property.modifiers;
            (shown.is_final, shown.is_abstract) = (false, false);
            self.modifiers(&shown, property.modifiers.is_var.then_some(Visibility::Public));
            self.optional_type("", property.type_hint.as_ref(), " ");
        }
        self.put("$").put(property.name.or_error()).optional(property.default.as_ref(), " = ");
        self.hooks(&property.hooks).put_if(property.hooks.is_empty(), ";").put("\n");
    }

    fn hooks(&mut self, hooks: Hooks<'a>) -> &mut Self {
        if hooks.is_empty() {
            return self;
        }
        self.braced(|this| {
            for hook in hooks {
                this.margin().put_if(hook.modifiers.is_final, "final ");
                this.put(if hook.kind == PropertyHookKind::Get { "get" } else { "set" });
                match &hook.body {
                    PropertyHookBody::Block(block) => this.block(&block.stmts).put("\n"),
                    PropertyHookBody::Expression(value) => this.put(" => ").expr(value, 0).put(";\n"),
                    _ => this.put(";\n"),
                };
            }
        })
    }

    fn method(&mut self, method: &'a MethodDecl<'a, 'a>) {
        self.margin().attributes(&method.attributes, Layout::OwnLine);
        self.modifiers(&method.modifiers, Some(Visibility::Public)).put("function ").put_if(method.by_ref, "&");
        self.put(method.name.or_error()).parameters(&method.params);
        self.optional_type(": ", method.return_type.as_ref(), "");
        match method.body {
            Some(body) => self.block(&body.stmts).put("\n\n"),
            None => self.put(";\n\n"),
        };
    }

    fn trait_use(&mut self, used: &'a TraitUseDecl<'a, 'a>) {
        self.margin().names_after("use ", &used.traits);
        if used.adaptations.is_empty() {
            self.put(";\n");
        } else {
            self.braced(|this| used.adaptations.iter().for_each(|it| this.trait_rule(&it.kind))).put("\n");
        }
    }

    fn trait_rule(&mut self, rule: &TraitAdaptationKind) {
        self.margin();
        match rule {
            TraitAdaptationKind::Precedence { trait_name, method, insteadof, .. } => {
                self.name(trait_name).put("::").name(method).names_after(" insteadof ", insteadof);
            }
            TraitAdaptationKind::Alias { trait_name, method, new_modifier, new_name, .. } => {
                self.names(trait_name.as_slice(), "").put_if(trait_name.is_some(), "::").name(method).put(" as ");
                if let Some(visibility) = new_modifier {
                    self.put(keyword(*visibility)).put_if(new_name.is_some(), " ");
                }
                self.names(new_name.as_slice(), "");
            }
            _ => {}
        }
        self.put(";\n");
    }
}
