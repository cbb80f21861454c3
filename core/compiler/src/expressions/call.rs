//! Calls: opening a window, filling in its arguments, and the built-in functions that are opcodes.

use jitlab_bytecode::{
    CastKind, Comparison, FunctionFlags, HEADER_SLOTS, Hook, Literal, Opcode, Operand, TypeSet, VariableScope,
};
use php_ast::{Arg, ArgKind, CallableCreateKind, ExprKind, FunctionCallExpr, Name, NewExpr, Span, StringPart};

use crate::emit::builder::{Builder, peek};
use crate::expressions::chain::{Chain, Fetch, Root};
use crate::expressions::condition::Test;
use crate::expressions::fold::as_string;
use crate::expressions::form::{
    gives_call_result, has_append, is_call, is_call_or_new, is_part_of_temporary, is_referenceable, without_dollar,
};
use crate::expressions::frameless;
use crate::names::Resolved;
use crate::{Compiler, E_DEPRECATED, Expr, Param, unparenthesized};

/// A call whose arguments are still to come.
#[derive(Clone, Copy)]
struct Window<'a> {
    temp: Operand,
    line: u32,
    /// The callee's parameters, if it is certain.
    params: Option<&'a [Param<'a>]>,
    /// Whether the callee's declaration comes before the call.
    is_declared: bool,
    /// The numbers of arguments with which PHP calls this function without a frame.
    frameless_counts: &'static [usize],
    hides_callee: bool,
}

impl Window<'_> {
    fn new(temp: Operand, line: u32) -> Self {
        Self { temp, line, params: None, is_declared: false, frameless_counts: &[], hides_callee: false }
    }
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Expr(&'a Expr<'a>),
    Spread(&'a Expr<'a>),
    Evaluated(Operand),
}

#[derive(Clone, Copy)]
struct Argument<'a> {
    /// A literal, or absent for a positional argument.
    name: Operand,
    value: Value<'a>,
}

impl<'a> Argument<'a> {
    fn positional(value: Value<'a>) -> Self {
        Self { name: Operand::None, value }
    }

    /// Neither named nor spread.
    fn is_positional(&self) -> bool {
        self.name == Operand::None && !matches!(self.value, Value::Spread(_))
    }
}

/// What a call gives if its callee returns a reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Value,
    Reference,
    /// The call is an argument of the one in `window`, whose callee decides.
    AsArgument {
        window: Operand,
        position: u32,
        name: Operand,
    },
}

impl<'a> Compiler<'a> {
    pub(crate) fn call(&mut self, expr: &'a Expr<'a>, wanted: Wanted, dst: Operand) {
        let (window, arguments) = match &expr.kind {
            ExprKind::FunctionCall(call) => {
                if self.call_as_opcode(call, dst) {
                    return;
                }
                if self.is_assert(call.name) {
                    return self.assertion(call, dst);
                }
                let hides_callee = self.is_opcode_in_php(call);
                (Window { hides_callee, ..self.open_function(call.name) }, self.arguments(&call.args))
            }
            ExprKind::MethodCall(call) => {
                (self.open_method(call.object, call.method, false), self.arguments(&call.args))
            }
            ExprKind::NullsafeMethodCall(call) => {
                (self.open_method(call.object, call.method, true), self.arguments(&call.args))
            }
            ExprKind::StaticMethodCall(call) => (self.open_static(call.class, call.method), self.arguments(&call.args)),
            ExprKind::StaticMethodCallDynamic(call) => {
                (self.open_static(call.class, call.method), self.arguments(&call.args))
            }
            _ => unreachable!("the expression is a call"),
        };
        self.finish_call(window, &arguments, wanted, dst);
    }

    /// The name in lower case and the argument of a call such as `f($x)`, if it can only mean the global `f`.
    fn unary_global_call(&self, call: &'a FunctionCallExpr<'a, 'a>) -> Option<(String, &'a Expr<'a>)> {
        let (ExprKind::Name(name), [Arg { name: None, kind: ArgKind::Value(argument), .. }]) =
            (&call.name.kind, &call.args[..])
        else {
            return None;
        };
        let name = self.namespace.function(name).name.to_ascii_lowercase();
        if self.source.dialect.is_disabled(&name) { None } else { Some((name, argument)) }
    }

    /// Whether PHP has the expression's value as the result of a real call, or of `new`.
    pub(super) fn is_call_result_in_php(&self, expr: &'a Expr<'a>) -> bool {
        let ExprKind::FunctionCall(call) = &unparenthesized(expr).kind else { return is_call_or_new(expr) };
        let ExprKind::Name(name) = &call.name.kind else { return true };
        let is_plain =
            call.args.iter().all(|argument| matches!(argument, Arg { name: None, kind: ArgKind::Value(_), .. }));
        !is_plain
            || !frameless::gives_temporary(&self.namespace.function(name).name.to_ascii_lowercase(), call.args.len())
    }

    fn is_opcode_in_php(&mut self, call: &'a FunctionCallExpr<'a, 'a>) -> bool {
        let ExprKind::Name(name) = &call.name.kind else { return false };
        let name = self.namespace.function(name).name;
        frameless::is_opcode_in_php(&name, call.args.len(), || {
            let ArgKind::Value(first) = &call.args.first()?.kind else { return None };
            as_string(&self.fold(first)?)
        })
    }

    /// Evaluates the argument, if the call is to `is_int` or one of its kin.
    pub(crate) fn type_test(&mut self, call: &'a FunctionCallExpr<'a, 'a>) -> Option<Test> {
        let (name, argument) = self.unary_global_call(call)?;
        // `is_resource` is not among them, as it is false for a closed resource.
        let types = match name.as_str() {
            "is_null" => TypeSet::NULL,
            "is_bool" => TypeSet::BOOL,
            "is_int" | "is_integer" | "is_long" => TypeSet::INT,
            "is_float" | "is_double" => TypeSet::FLOAT,
            "is_string" => TypeSet::STRING,
            "is_array" => TypeSet::ARRAY,
            "is_object" => TypeSet::OBJECT,
            "is_scalar" => TypeSet::SCALAR,
            _ => return None,
        };
        Some(Test::Type(types, self.last_operand(argument)))
    }

    fn call_as_opcode(&mut self, call: &'a FunctionCallExpr<'a, 'a>, dst: Operand) -> bool {
        if let Some(test) = self.type_test(call) {
            test.emit_value(&mut self.f, dst);
            return true;
        }
        let Some((name, argument)) = self.unary_global_call(call) else { return false };
        let (op, x) = match name.as_str() {
            "count" => (Opcode::Count, 0),
            "strlen" => (Opcode::Strlen, 0),
            "boolval" => (Opcode::Cast, CastKind::Bool as u32),
            "intval" => (Opcode::Cast, CastKind::Int as u32),
            "floatval" => (Opcode::Cast, CastKind::Float as u32),
            "strval" => (Opcode::Cast, CastKind::String as u32),
            _ => return false,
        };
        self.unary(op, x, argument, dst);
        true
    }

    pub(crate) fn name_operands(&mut self, resolved: &Resolved) -> [Operand; 2] {
        [self.string(&resolved.name), resolved.fallback.as_ref().map_or(Operand::None, |global| self.string(global))]
    }

    /// Opens a window where the temporaries that `operands` evaluates were.
    fn open<const N: usize>(&mut self, op: Opcode, operands: impl FnOnce(&mut Self) -> [Operand; N]) -> Window<'a> {
        let operands = self.scoped(operands);
        let temp = self.f.next_temp();
        self.f.emit(op, temp, operands);
        self.f.top += HEADER_SLOTS;
        Window::new(temp, self.f.line)
    }

    fn open_function(&mut self, callee: &'a Expr<'a>) -> Window<'a> {
        match &callee.kind {
            ExprKind::Name(name) => self.open_named_function(name),
            // The parser takes `A::$$b()` for a call of a static property, where `$$b` names a method.
            ExprKind::StaticPropertyAccessDynamic { class, member } => self.open(Opcode::InitStaticMethod, |this| {
                let variable = without_dollar(member);
                let (class, variable, method) = (this.static_base(class), this.operand(variable), this.f.push());
                this.f.function.flags |= FunctionFlags::DYNAMIC_VARIABLES;
                Chain::at(Root::Named(VariableScope::Local, variable)).read(&mut this.f, Fetch::Read, method);
                [class, method]
            }),
            _ => self.open(Opcode::InitCallable, |this| [this.operand(callee)]),
        }
    }

    fn open_named_function(&mut self, name: &Name) -> Window<'a> {
        self.locate(name.span());
        let mut resolved = self.namespace.function(name);
        let key = resolved.name.to_ascii_lowercase();
        let (params, is_declared) = (self.hoisted.get(&key).copied(), self.declared_functions.contains(&key));
        if params.is_some() {
            resolved.fallback = None;
        }
        if ["compact", "extract", "get_defined_vars"].iter().any(|name| resolved.global().eq_ignore_ascii_case(name)) {
            self.f.function.flags |= FunctionFlags::DYNAMIC_VARIABLES;
        }
        let frameless_counts = if params.is_some() { &[] } else { frameless::argument_counts(resolved.global()) };
        let window = self.open(Opcode::InitFunction, |this| this.name_operands(&resolved));
        Window { params, is_declared, frameless_counts, ..window }
    }

    fn open_method(&mut self, object: &'a Expr<'a>, method: &'a Expr<'a>, nullsafe: bool) -> Window<'a> {
        self.open(Opcode::InitMethod, |this| {
            let object =
                if nullsafe { this.nullsafe_base(object, Fetch::Read) } else { this.base(object, Fetch::Read) };
            [object, this.operand(method)]
        })
    }

    fn open_static(&mut self, class: &'a Expr<'a>, method: &'a Expr<'a>) -> Window<'a> {
        if let Some((property, hook)) = parent_hook(class, method) {
            let (temp, property) = (self.f.next_temp(), self.string(property));
            self.f.emit(Opcode::InitParentHook, temp, [property]).x = hook as u32;
            self.f.top += HEADER_SLOTS;
            return Window::new(temp, self.f.line);
        }
        self.open(Opcode::InitStaticMethod, |this| [this.static_base(class), this.operand(method)])
    }

    fn open_callable(&mut self, callable: &'a CallableCreateKind<'a, 'a>) -> Window<'a> {
        match *callable {
            CallableCreateKind::Function(callee) => self.open_function(callee),
            CallableCreateKind::Method { object, method } => self.open_method(object, method, false),
            CallableCreateKind::StaticMethod { class, method } => self.open_static(class, method),
            _ => {
                self.fail("Cannot combine nullsafe operator with Closure creation");
                self.open(Opcode::InitCallable, |_| [])
            }
        }
    }

    fn arguments(&mut self, written: &'a [Arg<'a, 'a>]) -> Vec<Argument<'a>> {
        let convert = |argument: &'a Arg<'a, 'a>| {
            let name = argument.name.as_ref().map_or(Operand::None, |name| self.string(&name.join_parts()));
            let value = argument.value()?;
            Some(Argument { name, value: if argument.is_spread() { Value::Spread(value) } else { Value::Expr(value) } })
        };
        written.iter().filter_map(convert).collect()
    }

    fn is_assert(&self, callee: &Expr) -> bool {
        let ExprKind::Name(name) = &callee.kind else { return false };
        // Without `ini_get` it is an ordinary call, and the function looks at the setting itself.
        name.parts_slice().last().is_some_and(|last| last.eq_ignore_ascii_case("assert"))
            && !self.source.dialect.is_disabled("ini_get")
            && self.namespace.function(name).global().eq_ignore_ascii_case("assert")
    }

    /// Unless `zend.assertions` is 1, `assert` is true and its arguments are not evaluated. A lone condition gets its
    /// own text as the description.
    fn assertion(&mut self, call: &'a FunctionCallExpr<'a, 'a>, dst: Operand) {
        let (skipped, end, setting) = (self.f.label(), self.f.label(), self.f.next_temp());
        self.scoped(|this| {
            let window = this.open(Opcode::InitFunction, |this| [this.string("ini_get")]);
            let name = Argument::positional(Value::Evaluated(this.string("zend.assertions")));
            this.finish_call(window, &[name], Wanted::Value, setting);
        });
        Test::Compare(Comparison::Identical, [setting, self.string("1")]).emit_branch(&mut self.f, false, skipped);
        let (window, mut arguments) = (self.open_function(call.name), self.arguments(&call.args));
        if let [condition] = &call.args[..]
            && !condition.is_spread()
        {
            let text = self.export_assertion(&call.args);
            let name = if condition.name.is_some() { self.string("description") } else { Operand::None };
            arguments.push(Argument { name, value: Value::Evaluated(self.f.literal(Literal::Str(text))) });
        }
        self.finish_call(window, &arguments, Wanted::Value, dst);
        self.f.jump(end);
        self.f.bind(skipped);
        self.f.deliver_literal(Literal::Bool(true), dst);
        self.f.bind(end);
    }

    fn finish_call(&mut self, window: Window<'a>, arguments: &[Argument<'a>], wanted: Wanted, dst: Operand) {
        let mut array = Operand::None;
        if arguments.iter().all(Argument::is_positional) {
            self.pass_all(window, arguments);
        } else {
            array = self.argument_array(window, arguments);
        }
        self.f.line = window.line;
        let emit_call = |f: &mut Builder, for_reference: bool| {
            if array == Operand::None {
                let op = if for_reference { Opcode::CallForRef } else { Opcode::Call };
                let call = f.emit(op, window.temp, [window.temp]);
                call.x = arguments.len() as u32;
                call.hides_callee = window.hides_callee;
            } else {
                f.emit(Opcode::CallWithArray, window.temp, [window.temp, array]).x = for_reference.into();
            }
        };
        if let Wanted::AsArgument { window: outer, position, name } = wanted {
            let by_ref = self.f.label();
            self.f.branch(Opcode::JumpIfByRef, [peek(outer), name], by_ref).x = position;
            emit_call(&mut self.f, false);
            self.f.out_of_line(by_ref, |f| {
                emit_call(f, true);
                f.emit(Opcode::SendResult, window.temp, [window.temp, peek(outer), name]).x = position;
            });
        } else {
            emit_call(&mut self.f, wanted == Wanted::Reference);
        }
        if wanted == Wanted::Reference && dst != window.temp && matches!(dst, Operand::Temp(_)) {
            // A `Move` would lose the reference.
            self.f.emit(Opcode::MakeRef, dst, [window.temp]);
        } else {
            self.f.deliver(window.temp, dst);
        }
    }

    /// A call without a frame reads its variables last, as an operator does: `max($i, $i++)` sees the new `$i`.
    fn pass_all(&mut self, window: Window<'a>, arguments: &[Argument<'a>]) {
        let is_frameless = window.frameless_counts.contains(&arguments.len());
        let mut variables = Vec::new();
        for (position, argument) in (0..).zip(arguments) {
            let dst = self.f.next_temp();
            match argument.value {
                Value::Expr(expr) if is_frameless && self.local(expr).is_some() => variables.push((position, dst)),
                _ => self.pass(window, position, argument, dst),
            }
            self.f.push();
        }
        for (position, dst) in variables {
            self.pass(window, position, &arguments[position as usize], dst);
        }
    }

    /// Puts a positional argument in `dst`, which is the first free temporary unless the argument is a variable.
    fn pass(&mut self, window: Window<'a>, position: u32, argument: &Argument<'a>, dst: Operand) {
        if let (Value::Expr(expr), None) = (argument.value, window.params)
            && let Some(variable) = self.local(expr)
        {
            self.locate(expr.span);
            self.f.emit(Opcode::SendVar, dst, [variable, peek(window.temp)]).x = position;
        } else if let (Value::Expr(expr), false) = (argument.value, may_pass_reference(window, position, argument)) {
            self.expr(expr, dst);
        } else {
            let value = self.scoped(|this| this.argument_operand(window, position, argument));
            self.f.deliver(value, dst);
        }
    }

    fn argument_array(&mut self, window: Window<'a>, arguments: &[Argument<'a>]) -> Operand {
        let array = self.f.push();
        self.f.emit(Opcode::NewArray, array, []).x = arguments.len() as u32;
        for (position, argument) in (0..).zip(arguments) {
            let value = self.scoped(|this| this.argument_operand(window, position, argument));
            let op = if argument.is_positional() { Opcode::AddElement } else { Opcode::AddArguments };
            self.f.effect(op, [peek(array), value, argument.name]);
        }
        array
    }

    fn argument_operand(&mut self, window: Window<'a>, position: u32, argument: &Argument<'a>) -> Operand {
        match argument.value {
            Value::Evaluated(operand) => operand,
            Value::Expr(expr) if may_pass_reference(window, position, argument) => {
                if is_part_of_temporary(expr) {
                    self.value_only(window, position, argument.name, expr)
                } else if !is_referenceable(expr) {
                    self.result_or_reference(window, position, argument.name, unparenthesized(expr))
                } else if window.params.is_some()
                    && argument.name == Operand::None
                    && (window.is_declared || !has_append(expr))
                {
                    self.reference(expr)
                } else {
                    self.value_or_reference(window, position, argument.name, expr)
                }
            }
            Value::Expr(expr) | Value::Spread(expr) => self.operand(expr),
        }
    }

    /// Evaluates `[1, 2][0]` or its like, which the callee must not want by reference.
    fn value_only(&mut self, window: Window<'a>, position: u32, name: Operand, expr: &'a Expr<'a>) -> Operand {
        const MESSAGE: &str = "Cannot use temporary expression in write context";
        if window.is_declared && name == Operand::None {
            self.fail(MESSAGE);
        }
        let by_ref = self.f.label();
        self.f.branch(Opcode::JumpIfByRef, [peek(window.temp), name], by_ref).x = position;
        let rejoin = self.f.enter_cold(by_ref);
        self.throw_error(MESSAGE);
        self.f.leave_cold(rejoin);
        self.operand(expr)
    }

    /// Evaluates a call or `$a = &$b`, and keeps the reference that it gives if the callee wants one.
    fn result_or_reference(&mut self, window: Window<'a>, position: u32, name: Operand, expr: &'a Expr<'a>) -> Operand {
        let dst = self.f.next_temp();
        if is_call(expr) {
            let wanted = Wanted::AsArgument { window: window.temp, position, name };
            return self.with_null_exit(|this, dst| this.call(expr, wanted, dst));
        }
        self.scoped(|this| this.reference(expr));
        self.f.emit(Opcode::SendResult, dst, [dst, peek(window.temp), name]).x = position;
        dst
    }

    /// Evaluates a variable's subexpressions, and leaves it to the callee's signature how the chain is followed.
    fn value_or_reference(&mut self, window: Window<'a>, position: u32, name: Operand, expr: &'a Expr<'a>) -> Operand {
        let (dst, by_ref) = (self.f.next_temp(), self.f.label());
        let chain = self.chain(expr, Fetch::Write);
        self.f.branch(Opcode::JumpIfByRef, [peek(window.temp), name], by_ref).x = position;
        if chain.appends() {
            self.throw_error("Cannot use [] for reading");
        } else {
            chain.read(&mut self.f, Fetch::Read, dst);
        }
        self.f.out_of_line(by_ref, |f| chain.make_ref(f, dst));
        dst
    }

    pub(crate) fn new_object(&mut self, new: &'a NewExpr<'a, 'a>, dst: Operand) {
        let line = self.source.line(new.class.span.start);
        let class = self.scoped(|this| match new.class.kind {
            ExprKind::AnonymousClass(class) => this.anonymous_class(class, new.class.span),
            _ => this.class_operand(new.class),
        });
        let arguments = self.arguments(&new.args);
        self.f.line = line;
        let object = self.construct(class, &arguments);
        self.f.deliver(object, dst);
    }

    fn construct(&mut self, class: Operand, arguments: &[Argument<'a>]) -> Operand {
        let object = self.f.push();
        self.f.emit(Opcode::New, object, [class]);
        let window = self.open(Opcode::InitConstructor, |_| [peek(object)]);
        self.finish_call(window, arguments, Wanted::Value, Operand::None);
        object
    }

    /// For the few mistakes that PHP sees while compiling but reports only if they run.
    pub(crate) fn throw_error(&mut self, message: &str) {
        let (class, message) = (self.string("Error"), self.string(message));
        let error = self.scoped(|this| this.construct(class, &[Argument::positional(Value::Evaluated(message))]));
        self.f.effect(Opcode::Throw, [error]);
    }

    pub(crate) fn first_class_callable(&mut self, callable: &'a CallableCreateKind<'a, 'a>, dst: Operand) {
        let window = self.open_callable(callable).temp;
        self.f.emit(Opcode::CallableToClosure, window, [window]);
        self.f.deliver(window, dst);
    }

    pub(crate) fn pipe(&mut self, input: &'a Expr<'a>, callable: &'a Expr<'a>, wanted: Wanted, dst: Operand) {
        let input = self.temporary(input);
        let window = match &unparenthesized(callable).kind {
            ExprKind::CallableCreate(callable) => self.open_callable(&callable.kind),
            _ => self.open(Opcode::InitCallable, |this| [this.operand(callable)]),
        };
        self.finish_call(window, &[Argument::positional(Value::Evaluated(input))], wanted, dst);
    }

    pub(crate) fn shell_exec(&mut self, span: Span, command: &'a [StringPart<'a, 'a>], dst: Operand) {
        self.notice(E_DEPRECATED, span, "The backtick (`) operator is deprecated, use shell_exec() instead");
        let window = self.open(Opcode::InitFunction, |this| [this.string("shell_exec")]);
        let text = self.f.next_temp();
        self.scoped(|this| this.interpolate(span, command, text));
        self.finish_call(window, &[Argument::positional(Value::Evaluated(text))], Wanted::Value, dst);
    }

    pub(crate) fn exit(&mut self, status: Option<&'a Expr<'a>>, dst: Operand) {
        let line = self.f.line;
        self.scoped(|this| {
            let status = this.optional_operand(status);
            this.f.line = line;
            this.f.emit(Opcode::Exit, dst, [status]);
        });
    }
}

/// The property and hook in `parent::$property::get` or `parent::$property::set`.
fn parent_hook<'a>(class: &'a Expr<'a>, method: &Expr) -> Option<(&'a str, Hook)> {
    let ExprKind::StaticPropertyAccess(access) = &class.kind else { return None };
    let (ExprKind::Name(owner), ExprKind::Identifier(method)) = (&access.class.kind, &method.kind) else { return None };
    let hook = match method.to_ascii_lowercase().as_str() {
        "get" => Hook::Get,
        "set" => Hook::Set,
        _ => return None,
    };
    owner.to_string_repr().eq_ignore_ascii_case("parent").then_some((access.member.name_str()?, hook))
}

fn may_pass_reference<'a>(window: Window<'a>, position: u32, argument: &Argument<'a>) -> bool {
    let Value::Expr(expr) = argument.value else { return false };
    let callee_may_want_one = match window.params {
        Some(params) if argument.name == Operand::None => {
            let variadic = params.last().filter(|param| param.variadic);
            params.get(position as usize).or(variadic).is_some_and(|param| param.by_ref)
        }
        Some(params) => params.iter().any(|param| param.by_ref),
        None => true,
    };
    let gives_reference = match &unparenthesized(expr).kind {
        ExprKind::Assign(assign) => assign.by_ref,
        _ => gives_call_result(unparenthesized(expr)),
    };
    if callee_may_want_one {
        is_referenceable(expr) || is_part_of_temporary(expr) || gives_reference
    } else {
        // Reading `$a[]` is then an error only if it runs.
        !window.is_declared && has_append(expr) && is_referenceable(expr)
    }
}
