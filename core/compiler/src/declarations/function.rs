//! Functions, methods, closures and constant expressions: their signatures, prologues and ends.

use jitlab_bytecode::{
    Bytes, Function, FunctionFlags, FunctionId, Hook, Initializer, Literal, Opcode, Operand, TypeDecl, TypeSet,
};
use php_ast::{
    ArrowFunctionExpr, ClosureExpr, Comment, FunctionDecl, Ident, MethodDecl, PropertyHook, PropertyHookBody, Span,
    TypeHint,
};
use rustc_hash::FxHashSet;

use crate::declarations::annotation::Attributes;
use crate::declarations::property::{hook_kind, is_promoted};
use crate::declarations::types::{keyword_type, widened};
use crate::emit::builder::{Builder, peek};
use crate::expressions::chain::{Chain, Link, Root, Step};
use crate::names::{SymbolKind, is_local};
use crate::scan::{Scan, mentions_constant};
use crate::{Compiler, E_DEPRECATED, Expr, Param, Stmt, shown};

#[derive(Clone, Copy)]
enum Body<'a> {
    Abstract,
    Block(&'a [Stmt<'a>]),
    Result(&'a Expr<'a>),
    /// `set => value`, with the name of the property.
    Store(&'a str, &'a Expr<'a>),
}

/// What all kinds of function have in common.
struct Definition<'a> {
    name: Bytes,
    flags: FunctionFlags,
    is_method: bool,
    span: Span,
    params: &'a [Param<'a>],
    returns: Option<&'a TypeHint<'a, 'a>>,
    captures: Vec<&'a str>,
    body: Body<'a>,
    doc: Option<Comment<'a>>,
    attributes: Attributes<'a>,
    /// For a hook, its kind and the type of its property.
    hook: Option<(Hook, Option<TypeDecl>)>,
}

impl<'a> Definition<'a> {
    fn new(name: Bytes, flags: FunctionFlags, span: Span, body: Body<'a>) -> Self {
        Self {
            name,
            flags,
            is_method: false,
            span,
            params: &[],
            returns: None,
            captures: Vec::new(),
            body,
            doc: None,
            attributes: &[],
            hook: None,
        }
    }
}

fn flags(is_static: bool, by_ref: bool) -> FunctionFlags {
    let mut flags = FunctionFlags::empty();
    flags.set(FunctionFlags::STATIC, is_static);
    flags.set(FunctionFlags::RETURNS_REF, by_ref);
    flags
}

impl<'a> Compiler<'a> {
    pub(crate) fn named_function(&mut self, function: &'a FunctionDecl<'a, 'a>, span: Span) -> FunctionId {
        let name = self.declare_name(SymbolKind::Function, &function.name);
        if name.eq_ignore_ascii_case(b"__autoload") {
            self.fail("__autoload() is no longer supported, use spl_autoload_register() instead");
        }
        let span = self.source.past_modifiers(span, &function.attributes);
        let (class, property) = (self.class.take(), self.property.take());
        let id = self.define(Definition {
            doc: function.doc_comment,
            attributes: &function.attributes,
            params: &function.params,
            returns: function.return_type.as_ref(),
            ..Definition::new(name, flags(false, function.by_ref), span, Body::Block(&function.body.stmts))
        });
        (self.class, self.property) = (class, property);
        id
    }

    pub(crate) fn method(&mut self, method: &'a MethodDecl<'a, 'a>, span: Span) -> FunctionId {
        let name = self.bytes(method.name.or_error());
        let span = self.source.past_modifiers(span, &method.attributes);
        let body = method.body.map_or(Body::Abstract, |block| Body::Block(&block.stmts));
        self.define(Definition {
            is_method: true,
            doc: method.doc_comment.or_else(|| self.source.doc_comment_before(method.name.span.start)),
            attributes: &method.attributes,
            params: &method.params,
            returns: method.return_type.as_ref(),
            ..Definition::new(name, flags(method.modifiers.is_static, method.by_ref), span, body)
        })
    }

    pub(crate) fn hook(
        &mut self,
        hook: &'a PropertyHook<'a, 'a>,
        property: &'a str,
        ty: Option<TypeDecl>,
    ) -> FunctionId {
        let kind = hook_kind(hook);
        let name = self.bytes(&format!("${property}::{}", if kind == Hook::Get { "get" } else { "set" }));
        let body = match &hook.body {
            PropertyHookBody::Block(block) => Body::Block(&block.stmts),
            PropertyHookBody::Expression(value) if kind == Hook::Get => Body::Result(value),
            PropertyHookBody::Expression(value) => Body::Store(property, value),
            _ => Body::Abstract,
        };
        let span = Span::new(hook.name_span.start, hook.span.end);
        let params: &[Param] = match kind {
            Hook::Set if hook.params.is_empty() => {
                std::slice::from_ref(self.arena.alloc(Param::new(self.arena, Ident::new("value", span), span)))
            }
            _ => &hook.params,
        };
        self.define(Definition {
            is_method: true,
            params,
            doc: self.source.doc_comment_before(span.start),
            attributes: &hook.attributes,
            hook: Some((kind, ty.filter(|_| hook.params.is_empty()))),
            ..Definition::new(name, flags(false, hook.by_ref) | FunctionFlags::HOOK, span, body)
        })
    }

    /// The value of a class constant or the default of a property.
    pub(crate) fn initializer(&mut self, value: &'a Expr<'a>, ty: Option<&TypeDecl>) -> Initializer {
        let flags = FunctionFlags::CONSTANT_EXPRESSION | FunctionFlags::STATIC;
        // The function around the class has no say in what `self` or `__FUNCTION__` mean here.
        let outer = std::mem::replace(&mut self.f.function.flags, flags);
        let folded = self.fold(value);
        self.f.function.flags = outer;
        match folded {
            Some(literal) => Initializer::Literal(widened(literal, ty)),
            None => {
                let name = self.bytes("{constant}");
                Initializer::Code(self.define(Definition::new(name, flags, value.span, Body::Result(value))))
            }
        }
    }

    pub(crate) fn closure(&mut self, closure: &'a ClosureExpr<'a, 'a>, span: Span, dst: Operand) {
        let span = self.source.past_modifiers(span, &closure.attributes);
        self.locate(span);
        let flags = flags(closure.is_static, closure.by_ref) | FunctionFlags::CLOSURE;
        let object = self.make_closure(Definition {
            doc: self.source.doc_comment_before(span.start),
            attributes: &closure.attributes,
            params: &closure.params,
            returns: closure.return_type.as_ref(),
            captures: closure.use_vars.iter().map(|used| used.name.or_error()).collect(),
            ..Definition::new(self.closure_name(), flags, span, Body::Block(&closure.body.stmts))
        });
        for (index, used) in (0..).zip(closure.use_vars.iter()) {
            self.locate(used.span);
            let mut value = self.variable(used.name.or_error());
            if used.by_ref {
                let reference = self.f.next_temp();
                self.f.emit(Opcode::MakeRef, reference, [value]);
                value = reference;
            }
            self.f.effect(Opcode::Capture, [peek(object), value]).x = index;
        }
        self.f.deliver(object, dst);
    }

    pub(crate) fn arrow_function(&mut self, arrow: &'a ArrowFunctionExpr<'a, 'a>, span: Span, dst: Operand) {
        let mut seen: FxHashSet<&str> = arrow.params.iter().map(|param| param.name.or_error()).collect();
        let mentioned = Scan::of_arrow_body(arrow.body).variables.unwrap_or_default();
        let mut captures: Vec<&'a str> = mentioned.iter().map(|name| &*self.arena.alloc_str(name)).collect();
        captures.retain(|name| is_local(name) && seen.insert(name));
        let span = self.source.past_modifiers(span, &arrow.attributes);
        self.locate(span);
        let flags = flags(arrow.is_static, arrow.by_ref) | FunctionFlags::CLOSURE;
        let object = self.make_closure(Definition {
            doc: self.source.doc_comment_before(span.start),
            attributes: &arrow.attributes,
            params: &arrow.params,
            returns: arrow.return_type.as_ref(),
            captures: captures.clone(),
            ..Definition::new(self.closure_name(), flags, span, Body::Result(arrow.body))
        });
        for (index, name) in (0..).zip(captures) {
            let variable = self.variable(name);
            self.f.effect(Opcode::CaptureQuiet, [peek(object), variable]).x = index;
        }
        self.f.deliver(object, dst);
    }

    fn make_closure(&mut self, definition: Definition<'a>) -> Operand {
        let (id, object) = (self.define(definition), self.f.push());
        self.f.emit(Opcode::MakeClosure, object, []).x = id.0;
        object
    }

    pub(crate) fn closure_name(&self) -> Bytes {
        let place = if self.f.is(FunctionFlags::CLOSURE) {
            self.f.function.name.to_vec()
        } else if self.f.function.flags.intersects(FunctionFlags::TOP_LEVEL | FunctionFlags::CONSTANT_EXPRESSION) {
            self.program.file.to_vec()
        } else {
            [&*self.qualified_function_name(), b"()"].concat()
        };
        [b"{closure:", &place[..], format!(":{}}}", self.f.line).as_bytes()].concat().into()
    }

    /// The current function's name, with its class if it is a method.
    pub(crate) fn qualified_function_name(&self) -> Bytes {
        match &self.class {
            Some(class) if self.f.is_method => [&*class.name, b"::", &self.f.function.name].concat().into(),
            _ => self.f.function.name.clone(),
        }
    }

    fn define(&mut self, definition: Definition<'a>) -> FunctionId {
        let Definition { name, mut flags, is_method, span, params, returns, captures, body, doc, attributes, hook } =
            definition;
        // A constant expression may be nothing but a closure, and then the two start at the same place.
        let key = (span.start, flags.contains(FunctionFlags::CONSTANT_EXPRESSION));
        if let Some(&id) = self.function_ids.get(&key) {
            return id;
        }
        let id = FunctionId(self.program.functions.len() as u32);
        self.program.functions.push(Function::default());
        self.function_ids.insert(key, id);

        let scan = match body {
            Body::Abstract => Scan::default(),
            Body::Block(statements) => Scan::of_statements(statements),
            Body::Result(result) | Body::Store(_, result) => Scan::of_arrow_body(result),
        };
        flags.set(FunctionFlags::GENERATOR, scan.yields);
        let (line, end_line) = (self.source.line(span.start), self.source.last_line(span));
        let function = Function { name, flags, line, end_line, ..Function::default() };
        let outer = std::mem::replace(&mut self.f, Builder::new(function, scan.labels));
        self.f.is_method = is_method;
        self.f.is_constant = flags.contains(FunctionFlags::CONSTANT_EXPRESSION);
        self.f.has_this = is_method && !flags.contains(FunctionFlags::STATIC);
        self.f.function.annotations = self.annotations(doc.as_ref(), attributes);
        self.signature(params, returns);
        let signature = &mut self.f.function.signature;
        match hook {
            Some((Hook::Get, ty)) => signature.returns = ty,
            Some((Hook::Set, ty)) => {
                signature.returns = Some(keyword_type(TypeSet::NULL, "void"));
                signature.params[0].ty = ty.or(signature.params[0].ty.take());
            }
            None => {}
        }
        if flags.contains(FunctionFlags::RETURNS_REF) && signature.returns.as_ref().is_some_and(|ty| ty.text == "void")
        {
            self.deprecate(span, "Returning by reference from a void function is deprecated");
        }
        if !matches!(body, Body::Abstract) {
            self.prologue(params, &captures);
        }
        self.body(body, span);
        let builder = std::mem::replace(&mut self.f, outer);
        if self.error.is_none() {
            self.program.functions[id.0 as usize] = builder.finish();
        }
        id
    }

    fn signature(&mut self, params: &'a [Param<'a>], returns: Option<&TypeHint>) {
        let is_to_string = self.f.is_method && self.f.function.name.eq_ignore_ascii_case(b"__toString");
        let implied = is_to_string.then(|| keyword_type(TypeSet::STRING, "string"));
        self.f.function.signature.returns = returns.map(|hint| self.type_decl(hint)).or(implied);
        let last_required = params.iter().rposition(|param| param.default.is_none() && !param.variadic);
        for (index, param) in params.iter().enumerate() {
            let required_later = last_required.filter(|&last| last > index).map(|last| &params[last]);
            let declared = self.parameter(param, required_later);
            self.variable(param.name.or_error());
            self.f.function.signature.params.push(declared);
        }
    }

    fn parameter(&mut self, param: &'a Param<'a>, required_later: Option<&Param>) -> jitlab_bytecode::Param {
        self.locate(param.span);
        let name = param.name.or_error();
        let mut ty = param.type_hint.as_ref().map(|hint| self.type_decl(hint));
        // PHP leaves the constants in a default for later, so that Reflection can name them.
        let known = param.default.as_ref().and_then(|it| self.fold(it).filter(|_| !mentions_constant(it)));
        if let Some(strict) = ty.take_if(|ty| known == Some(Literal::Null) && !ty.types.contains(TypeSet::NULL)) {
            ty = Some(self.nullable(strict));
            let message = format!(
                "Implicitly marking parameter ${name} as nullable is deprecated, \
                 the explicit nullable type must be used instead"
            );
            self.deprecate(param.span, &message);
        } else if let (Some(_), Some(required)) = (&param.default, required_later) {
            let message = format!(
                "Optional parameter ${name} declared before required parameter ${} \
                 is implicitly treated as a required parameter",
                required.name
            );
            self.deprecate(param.span, &message);
        }
        if let Some(known) = known {
            self.check_known_value(&widened(known, ty.as_ref()), ty.as_ref(), |_| {
                format!("default value for parameter ${name}")
            });
        }
        let optional = param.variadic || (param.default.is_some() && required_later.is_none());
        let default = param.default.as_ref().filter(|_| optional).map(|value| self.expression(value, ty.as_ref()));
        jitlab_bytecode::Param {
            name: self.bytes(name),
            ty,
            by_ref: param.by_ref,
            variadic: param.variadic,
            optional,
            default,
            is_promoted: is_promoted(param),
            annotations: self.annotations(param.doc_comment.as_ref(), &param.attributes),
        }
    }

    /// Gives a deprecation that starts with the function's name.
    fn deprecate(&mut self, cause: Span, message: &str) {
        let class = if self.f.is_method { self.shown_class() + "::" } else { String::new() };
        let message = format!("{class}{}(): {message}", shown(&self.f.function.name));
        self.notice(E_DEPRECATED, cause, message);
    }

    fn prologue(&mut self, params: &'a [Param<'a>], captures: &[&'a str]) {
        for (index, param) in params.iter().enumerate() {
            let variable = Operand::Var(index as u32);
            let declared = &self.f.function.signature.params[index];
            let is_checked = declared.ty.as_ref().is_some_and(|ty| ty.types != TypeSet::MIXED);
            let default = param.default.as_ref().filter(|_| declared.optional);
            self.locate(param.span);
            if let Some(default) = default {
                let passed = self.f.label();
                self.f.branch(Opcode::JumpIfPassed, [variable], passed);
                self.in_constant_expression(|this| this.expr(default, variable));
                self.f.bind(passed);
                self.locate(param.span);
            }
            if is_checked {
                self.f.effect(Opcode::CheckParam, [variable]);
            }
        }
        for (index, name) in (0..).zip(captures) {
            let (variable, name) = (self.variable(name), self.bytes(name));
            self.f.function.captures.push(name);
            self.f.effect(Opcode::LoadCapture, [variable]).x = index;
        }
        params.iter().filter(|param| is_promoted(param)).for_each(|param| self.promote(param));
        if self.f.is(FunctionFlags::GENERATOR) {
            self.f.effect(Opcode::StartGenerator, []);
        }
    }

    fn promote(&mut self, param: &'a Param<'a>) {
        self.locate(param.span);
        let (variable, key) = (self.variable(param.name.or_error()), self.string(param.name.or_error()));
        if !param.by_ref {
            self.f.effect(Opcode::SetProp, [Operand::This, key, variable]);
            return;
        }
        self.scoped(|this| {
            let reference = this.f.push();
            this.f.emit(Opcode::MakeRef, reference, [variable]);
            let links = vec![Link { step: Step::Prop, key, line: this.f.line }];
            this.bind_chain(&Chain { root: Root::Value(Operand::This), links }, reference);
        });
    }

    fn body(&mut self, body: Body<'a>, span: Span) {
        let returns = self.f.function.signature.returns.as_ref().map(|ty| ty.text.as_str());
        let never_returns = returns == Some("never");
        let must_return = returns.is_some_and(|text| text != "void") && !self.f.is(FunctionFlags::GENERATOR);
        match body {
            Body::Abstract => {}
            Body::Block(statements) => self.statements(statements),
            Body::Result(result) if never_returns => self.discard(result),
            Body::Result(result) => self.return_statement(Some(result)),
            Body::Store(property, value) => {
                let (value, key) = (self.scoped(|this| this.operand(value)), self.string(property));
                self.f.effect(Opcode::SetProp, [Operand::This, key, value]);
            }
        }
        self.f.line = self.source.last_line(span);
        if must_return && !matches!(body, Body::Abstract) {
            self.f.effect(Opcode::CheckReturn, []);
        }
        self.return_statement(None);
    }
}
