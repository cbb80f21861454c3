//! Classes, interfaces, traits and enums.

use jitlab_bytecode::{
    Bytes, ClassDecl, ClassId, ClassKind, ConstantDecl, FunctionFlags, Initializer, Literal, MethodDecl, Modifiers,
    Opcode, Operand, TraitRule, TypeSet, Visibility,
};
use php_ast::{
    ClassConstDecl, ClassMember, ClassMemberKind, Comment, EnumCase, EnumDecl, EnumMember, EnumMemberKind, Name, Span,
    StmtKind, TraitAdaptationKind, TraitUseDecl,
};
use rustc_hash::FxHashMap;

use crate::declarations::annotation::Attributes;
use crate::declarations::property::is_promoted;
use crate::declarations::types::keyword_type;
use crate::names::SymbolKind;
use crate::{Compiler, E_DEPRECATED, Stmt, shown};

/// What the code inside a class can know about it.
pub struct ClassContext<'a> {
    pub name: Bytes,
    pub kind: ClassKind,
    pub parent: Option<Bytes>,
    /// Set for the constant expressions of a closure, which may be bound to another class.
    pub may_be_rebound: bool,
    /// The constants declared so far whose values are literals.
    pub constants: FxHashMap<&'a str, Literal>,
}

#[derive(Clone, Copy)]
enum Members<'a> {
    Class(&'a [ClassMember<'a, 'a>]),
    Enum(&'a [EnumMember<'a, 'a>]),
}

/// What is compiled in the scope of the class.
struct Body<'a> {
    members: Members<'a>,
    doc: Option<&'a Comment<'a>>,
    attributes: Attributes<'a>,
    span: Span,
}

pub fn visibility(written: php_ast::Visibility) -> Visibility {
    match written {
        php_ast::Visibility::Private => Visibility::Private,
        php_ast::Visibility::Protected => Visibility::Protected,
        _ => Visibility::Public,
    }
}

pub fn member_modifiers(written: &php_ast::Modifiers) -> (Visibility, Modifiers) {
    let mut modifiers = Modifiers::empty();
    modifiers.set(Modifiers::STATIC, written.is_static);
    modifiers.set(Modifiers::ABSTRACT, written.is_abstract);
    modifiers.set(Modifiers::FINAL, written.is_final);
    modifiers.set(Modifiers::READONLY, written.is_readonly);
    (written.visibility.map(visibility).unwrap_or_default(), modifiers)
}

impl<'a> Compiler<'a> {
    /// The class that `self` means, unless a trait's user or a closure's binding decides that.
    pub(crate) fn certain_class(&self) -> Option<&ClassContext<'a>> {
        let in_closure = self.f.is(FunctionFlags::CLOSURE);
        self.class.as_ref().filter(|class| class.kind != ClassKind::Trait && !class.may_be_rebound && !in_closure)
    }

    pub(crate) fn set_may_be_rebound(&mut self, value: bool) -> bool {
        self.class.as_mut().is_some_and(|class| std::mem::replace(&mut class.may_be_rebound, value))
    }

    pub(crate) fn shown_class(&self) -> String {
        self.class.as_ref().map(|class| shown(&class.name)).unwrap_or_default()
    }

    pub(crate) fn class_statement(&mut self, statement: &'a Stmt<'a>, is_top_level: bool) {
        let (name, header, members) = match statement.kind {
            StmtKind::Class(class) => {
                (class.name.as_ref(), self.class_header(class), Members::Class(&class.body.members))
            }
            StmtKind::Interface(it) => {
                let interfaces = self.class_names(&it.extends);
                let header = ClassDecl { kind: ClassKind::Interface, interfaces, ..ClassDecl::default() };
                (Some(&it.name), header, Members::Class(&it.body.members))
            }
            StmtKind::Trait(it) => {
                let header = ClassDecl { kind: ClassKind::Trait, ..ClassDecl::default() };
                (Some(&it.name), header, Members::Class(&it.body.members))
            }
            StmtKind::Enum(it) => (Some(&it.name), self.enum_header(it), Members::Enum(&it.body.members)),
            _ => unreachable!("the statement declares a class"),
        };
        let Some(name) = name else { return self.fail("A class must have a name") };
        if *name == "_" {
            let kind = match header.kind {
                ClassKind::Class => "a class",
                ClassKind::Interface => "an interface",
                ClassKind::Trait => "a trait",
                ClassKind::Enum => "an enum",
            };
            self.notice(E_DEPRECATED, name.span, format!("Using \"_\" as {kind} name is deprecated since 8.4"));
        }
        let name = self.declare_name(SymbolKind::Class, name);
        let attributes: Attributes = match statement.kind {
            StmtKind::Class(it) => &it.attributes,
            StmtKind::Interface(it) => &it.attributes,
            StmtKind::Trait(it) => &it.attributes,
            StmtKind::Enum(it) => &it.attributes,
            _ => &[],
        };
        self.locate(self.source.past_modifiers(statement.span, attributes));
        let body = Body { members, doc: statement.leading_doc_comment(), attributes, span: statement.span };
        let id = self.define_class(ClassDecl { name, ..header }, body, Operand::None);
        if is_top_level && self.is_hoistable(self.program.class(id)) {
            self.program.hoisted_classes.push(id);
        }
    }

    /// PHP hoists no class that uses a trait or implements an interface, even an implied `UnitEnum` or `Stringable`.
    fn is_hoistable(&self, class: &ClassDecl) -> bool {
        let is_to_string =
            |it: &MethodDecl| self.program.function(it.function).name.eq_ignore_ascii_case(b"__toString");
        let is_stringable = class.kind != ClassKind::Trait && class.methods.iter().any(is_to_string);
        class.interfaces.is_empty() && class.traits.is_empty() && class.kind != ClassKind::Enum && !is_stringable
    }

    /// Declares the class, and gives its name in a new temporary.
    pub(crate) fn anonymous_class(&mut self, class: &'a php_ast::ClassDecl<'a, 'a>, span: Span) -> Operand {
        let mut header = self.class_header(class);
        self.locate(self.source.past_modifiers(span, &class.attributes));
        let prefix = header.parent.as_ref().or(header.interfaces.first()).map_or(&b"class"[..], |name| name);
        let place = format!(":{}${:x}", self.f.line, self.anonymous_classes);
        self.anonymous_classes += 1;
        header.name = [prefix, b"@anonymous\0", &self.program.file, place.as_bytes()].concat().into();
        header.modifiers |= Modifiers::ANONYMOUS;
        let name = self.f.push();
        let (members, doc) = (Members::Class(&class.body.members), class.doc_comment.as_ref());
        self.define_class(header, Body { members, doc, attributes: &class.attributes, span }, name);
        name
    }

    fn class_name(&self, name: &Name) -> Bytes {
        self.bytes(&self.namespace.class(name))
    }

    fn class_names(&self, names: &[Name]) -> Vec<Bytes> {
        names.iter().map(|name| self.class_name(name)).collect()
    }

    fn class_header(&self, class: &php_ast::ClassDecl) -> ClassDecl {
        let is_open = |name| self.namespace.class(name).eq_ignore_ascii_case("AllowDynamicProperties");
        let mut modifiers = Modifiers::empty();
        modifiers.set(Modifiers::ABSTRACT, class.modifiers.is_abstract);
        modifiers.set(Modifiers::FINAL, class.modifiers.is_final);
        modifiers.set(Modifiers::READONLY, class.modifiers.is_readonly);
        modifiers.set(Modifiers::ALLOW_DYNAMIC_PROPERTIES, class.attributes.iter().any(|it| is_open(&it.name)));
        let parent = class.extends.as_ref().map(|name| self.class_name(name));
        ClassDecl { modifiers, parent, interfaces: self.class_names(&class.implements), ..ClassDecl::default() }
    }

    fn enum_header(&self, declaration: &EnumDecl) -> ClassDecl {
        let backing_type = declaration.scalar_type.as_ref().map(|name| {
            let is_int = name.join_parts().eq_ignore_ascii_case("int");
            if is_int { keyword_type(TypeSet::INT, "int") } else { keyword_type(TypeSet::STRING, "string") }
        });
        let interfaces = self.class_names(&declaration.implements);
        ClassDecl {
            kind: ClassKind::Enum,
            modifiers: Modifiers::FINAL,
            backing_type,
            interfaces,
            ..ClassDecl::default()
        }
    }

    /// Compiles the members, and emits the `DeclareClass`.
    fn define_class(&mut self, mut class: ClassDecl, body: Body<'a>, dst: Operand) -> ClassId {
        let Body { members, doc, attributes, span } = body;
        let id = self.class_ids.get(&span.start).copied().unwrap_or_else(|| {
            (class.line, class.end_line) = (self.f.line, self.source.last_line(span));
            let (name, parent) = (class.name.clone(), class.parent.clone());
            let context =
                ClassContext { name, kind: class.kind, parent, may_be_rebound: false, constants: FxHashMap::default() };
            let (outer, property) = (self.class.replace(context), self.property.take());
            // A closure around the class cannot change what `self` means inside it.
            let flags = std::mem::take(&mut self.f.function.flags);
            class.annotations = self.annotations(doc, attributes);
            self.members(&mut class, members);
            (self.class, self.property, self.f.function.flags, self.f.line) = (outer, property, flags, class.line);
            self.program.classes.push(class);
            ClassId(self.program.classes.len() as u32 - 1)
        });
        self.class_ids.insert(span.start, id);
        self.f.emit(Opcode::DeclareClass, dst, []).x = id.0;
        id
    }

    fn members(&mut self, class: &mut ClassDecl, members: Members<'a>) {
        match members {
            Members::Class(members) => members.iter().for_each(|member| match &member.kind {
                ClassMemberKind::Property(property) => self.add_property(class, property),
                ClassMemberKind::Method(method) => self.add_method(class, method, member.span),
                ClassMemberKind::ClassConst(constant) => self.add_constant(class, constant),
                ClassMemberKind::TraitUse(used) => self.add_traits(class, used),
                _ => self.fail("This kind of class member is not supported"),
            }),
            Members::Enum(members) => members.iter().for_each(|member| match &member.kind {
                EnumMemberKind::Case(case) => self.add_case(class, case),
                EnumMemberKind::Method(method) => self.add_method(class, method, member.span),
                EnumMemberKind::ClassConst(constant) => self.add_constant(class, constant),
                EnumMemberKind::TraitUse(used) => self.add_traits(class, used),
                _ => {}
            }),
        }
    }

    fn add_constant(&mut self, class: &mut ClassDecl, constant: &'a ClassConstDecl<'a, 'a>) {
        let name = constant.name.or_error();
        let ty = constant.type_hint.map(|hint| self.type_decl(hint));
        let value = self.initializer(&constant.value, ty.as_ref());
        if let Initializer::Literal(literal) = &value {
            self.locate(constant.name.span);
            self.check_known_value(literal, ty.as_ref(), |this| {
                format!("value for class constant {}::{name}", this.shown_class())
            });
        }
        // An attribute may deprecate it, and then each use must be seen.
        if let (Initializer::Literal(literal), Some(context)) = (&value, &mut self.class)
            && constant.attributes.is_empty()
        {
            context.constants.insert(name, literal.clone());
        }
        let (visibility, modifiers) = member_modifiers(&constant.modifiers);
        let doc = self.source.doc_comment_ending_at(constant.name.span.start).or(constant.doc_comment);
        class.constants.push(ConstantDecl {
            name: self.bytes(name),
            visibility,
            modifiers,
            value,
            ty,
            annotations: self.annotations(doc.as_ref(), &constant.attributes),
        });
    }

    fn add_case(&mut self, class: &mut ClassDecl, case: &'a EnumCase<'a, 'a>) {
        let value = case.value.as_ref().map_or(Initializer::Literal(Literal::Null), |it| self.initializer(it, None));
        let name = self.bytes(case.name.or_error());
        class.constants.push(ConstantDecl {
            name,
            visibility: Visibility::Public,
            modifiers: Modifiers::CASE,
            value,
            ty: None,
            annotations: self.annotations(case.doc_comment.as_ref(), &case.attributes),
        });
    }

    fn add_method(&mut self, class: &mut ClassDecl, method: &'a php_ast::MethodDecl<'a, 'a>, span: Span) {
        method.params.iter().filter(|param| is_promoted(param)).for_each(|param| self.add_promoted(class, param));
        self.advise_on_method(method);
        let (visibility, mut modifiers) = member_modifiers(&method.modifiers);
        if class.kind == ClassKind::Interface {
            modifiers |= Modifiers::ABSTRACT;
        }
        class.methods.push(MethodDecl { function: self.method(method, span), visibility, modifiers });
    }

    fn add_traits(&mut self, class: &mut ClassDecl, used: &TraitUseDecl) {
        class.traits.extend(self.class_names(&used.traits));
        let word = |name: &Name| self.bytes(&name.join_parts());
        class.trait_rules.extend(used.adaptations.iter().filter_map(|adaptation| match &adaptation.kind {
            TraitAdaptationKind::Precedence { trait_name, method, insteadof, .. } => Some(TraitRule::InsteadOf {
                from: self.class_name(trait_name),
                method: word(method),
                excluded: self.class_names(insteadof),
            }),
            TraitAdaptationKind::Alias { trait_name, method, new_modifier, new_name, .. } => Some(TraitRule::Alias {
                from: trait_name.as_ref().map(|name| self.class_name(name)),
                method: word(method),
                alias: new_name.as_ref().map(word),
                visibility: new_modifier.map(visibility),
            }),
            _ => None,
        }));
    }
}
