//! Prints a syntax tree as PHP does, for `assert`'s message and for Reflection. This file has the expressions.
//!
//! The source's own parentheses and spacing are lost. Each operator has a priority, and asks for one of each operand.

mod declarations;
mod literals;
mod statements;

use jitlab_bytecode::{Bytes, Literal};
use php_ast::{
    Arg, ArrayElement, AssignOp, BinaryOp, CallableCreateKind, CastKind, ExprKind, IncludeKind, MatchExpr, Name,
    NewExpr, TernaryExpr, UnaryPostfixOp, UnaryPrefixOp, YieldExpr,
};

use crate::expressions::fold::concatenated;
use crate::expressions::form::without_dollar;
use crate::names::is_relative_class;
use crate::scan::mentions_constant;
use crate::{Compiler, Expr, unparenthesized};

const LIST_ITEM: u32 = 20;
const PRINT: u32 = 60;
const YIELD: u32 = 70;
const ARRAY_ELEMENT: u32 = 80;
const YIELD_FROM: u32 = 85;
const ASSIGNMENT: u32 = 90;
const TERNARY: u32 = 100;
const COALESCE: u32 = 110;
const AND: u32 = 130;
const CONCATENATION: u32 = 185;
const UNARY: u32 = 240;
const SUBSCRIPT: u32 = 260;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Associativity {
    Left,
    Right,
    Neither,
}

fn binary_operator(op: BinaryOp) -> (&'static str, u32, Associativity) {
    use Associativity::{Left, Neither, Right};
    match op {
        BinaryOp::LogicalXor => ("xor", 40, Left),
        BinaryOp::BooleanOr | BinaryOp::LogicalOr => ("||", 120, Left),
        BinaryOp::BooleanAnd | BinaryOp::LogicalAnd => ("&&", AND, Left),
        BinaryOp::BitwiseOr => ("|", 140, Left),
        BinaryOp::BitwiseXor => ("^", 150, Left),
        BinaryOp::BitwiseAnd => ("&", 160, Left),
        BinaryOp::Equal => ("==", 170, Neither),
        BinaryOp::NotEqual => ("!=", 170, Neither),
        BinaryOp::Identical => ("===", 170, Neither),
        BinaryOp::NotIdentical => ("!==", 170, Neither),
        BinaryOp::Less => ("<", 180, Neither),
        BinaryOp::LessOrEqual => ("<=", 180, Neither),
        BinaryOp::Greater => (">", 180, Neither),
        BinaryOp::GreaterOrEqual => (">=", 180, Neither),
        BinaryOp::Spaceship => ("<=>", 180, Neither),
        BinaryOp::Pipe => ("|>", 183, Left),
        BinaryOp::ShiftLeft => ("<<", 190, Left),
        BinaryOp::ShiftRight => (">>", 190, Left),
        BinaryOp::Add => ("+", 200, Left),
        BinaryOp::Sub => ("-", 200, Left),
        BinaryOp::Mul => ("*", 210, Left),
        BinaryOp::Div => ("/", 210, Left),
        BinaryOp::Mod => ("%", 210, Left),
        BinaryOp::Pow => ("**", 250, Right),
        _ => (".", CONCATENATION, Left),
    }
}

fn assignment_operator(op: AssignOp) -> &'static str {
    match op {
        AssignOp::Plus => "+=",
        AssignOp::Minus => "-=",
        AssignOp::Mul => "*=",
        AssignOp::Div => "/=",
        AssignOp::Mod => "%=",
        AssignOp::Pow => "**=",
        AssignOp::Concat => ".=",
        AssignOp::BitwiseAnd => "&=",
        AssignOp::BitwiseOr => "|=",
        AssignOp::BitwiseXor => "^=",
        AssignOp::ShiftLeft => "<<=",
        AssignOp::ShiftRight => ">>=",
        AssignOp::Coalesce => "??=",
        _ => "=",
    }
}

fn prefix_operator(op: UnaryPrefixOp) -> &'static str {
    match op {
        UnaryPrefixOp::Negate => "-",
        UnaryPrefixOp::Plus => "+",
        UnaryPrefixOp::BooleanNot => "!",
        UnaryPrefixOp::BitwiseNot => "~",
        UnaryPrefixOp::PreIncrement => "++",
        _ => "--",
    }
}

fn cast_operator(kind: CastKind) -> &'static str {
    match kind {
        CastKind::Int => "(int)",
        CastKind::Float => "(float)",
        CastKind::String => "(string)",
        CastKind::Bool => "(bool)",
        CastKind::Array => "(array)",
        CastKind::Object => "(object)",
        CastKind::Unset => "(unset)",
        _ => "(void)",
    }
}

fn include_keyword(kind: IncludeKind) -> &'static str {
    match kind {
        IncludeKind::Include => "include",
        IncludeKind::IncludeOnce => "include_once",
        IncludeKind::Require => "require",
        _ => "require_once",
    }
}

struct Printer<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    /// Whether names are shown in full and known values are worked out, as they are in a constant expression.
    resolves: bool,
    text: Vec<u8>,
    indent: usize,
}

impl<'a> Compiler<'a> {
    pub(crate) fn export_assertion(&mut self, arguments: &'a [Arg<'a, 'a>]) -> Bytes {
        let mut printer = Printer { compiler: self, resolves: false, text: b"assert".to_vec(), indent: 0 };
        printer.arguments(arguments);
        printer.text.into()
    }

    pub(crate) fn export_constant_expression(&mut self, expr: &'a Expr<'a>) -> Bytes {
        let mut printer = Printer { compiler: self, resolves: true, text: Vec::new(), indent: 0 };
        printer.expr(expr, 0);
        printer.text.into()
    }
}

impl<'a> Printer<'_, 'a> {
    fn put(&mut self, text: &str) -> &mut Self {
        self.text.extend_from_slice(&self.compiler.bytes(text));
        self
    }

    fn put_if(&mut self, condition: bool, text: &str) -> &mut Self {
        self.put(if condition { text } else { "" })
    }

    fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        mut print: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            print(self.put_if(index > 0, separator), item);
        }
        self
    }

    fn list(&mut self, items: &'a [Expr<'a>]) -> &mut Self {
        self.separated(items, ", ", |this, item| _ = this.expr(item, LIST_ITEM))
    }

    /// Prints an operator of priority `own` in a place that asks for `wanted`.
    fn grouped(&mut self, own: u32, wanted: u32, print: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        print(self.put_if(wanted > own, "(")).put_if(wanted > own, ")")
    }

    fn prefixed(&mut self, operator: &str, operand: &'a Expr<'a>, own: u32, wanted: u32) -> &mut Self {
        self.grouped(own, wanted, |this| this.put(operator).expr(operand, own + 1))
    }

    fn infix(
        &mut self,
        [left, right]: [&'a Expr<'a>; 2],
        (operator, own, associativity): (&str, u32, Associativity),
        wanted: u32,
    ) -> &mut Self {
        let asked = |side| own + u32::from(associativity != side);
        self.grouped(own, wanted, |this| {
            this.expr(left, asked(Associativity::Left)).put(" ").put(operator).put(" ");
            this.expr(right, asked(Associativity::Right))
        })
    }

    fn like_a_call(&mut self, name: &str, operand: &'a Expr<'a>) -> &mut Self {
        self.put(name).put("(").expr(operand, 0).put(")")
    }

    fn expr(&mut self, expr: &'a Expr<'a>, wanted: u32) -> &mut Self {
        let (was_in_parentheses, expr) = (matches!(expr.kind, ExprKind::Parenthesized(_)), unparenthesized(expr));
        if self.resolves
            && let Some(value) = self.compiler.fold(expr).filter(|_| !mentions_constant(expr))
        {
            return self.literal(&value);
        }
        match &expr.kind {
            ExprKind::Binary(binary) if binary.op == BinaryOp::Instanceof => {
                self.expr(binary.left, 0).put(" instanceof ").class_reference(binary.right)
            }
            ExprKind::Binary(binary) if binary.op == BinaryOp::Concat => self.concatenation(expr, wanted),
            ExprKind::Binary(binary) => self.infix([binary.left, binary.right], binary_operator(binary.op), wanted),
            ExprKind::NullCoalesce(it) => {
                self.infix([it.left, it.right], ("??", COALESCE, Associativity::Right), wanted)
            }
            ExprKind::Assign(it) => {
                let operator = if it.by_ref { "=&" } else { assignment_operator(it.op) };
                self.infix([it.target, it.value], (operator, ASSIGNMENT, Associativity::Right), wanted)
            }
            ExprKind::UnaryPrefix(it) => self.prefixed(prefix_operator(it.op), it.operand, UNARY, wanted),
            ExprKind::UnaryPostfix(it) => self.grouped(UNARY, wanted, |this| {
                this.expr(it.operand, SUBSCRIPT).put(if it.op == UnaryPostfixOp::PostIncrement { "++" } else { "--" })
            }),
            ExprKind::Cast(CastKind::Void, operand) => self.put("(void)").expr(operand, wanted),
            ExprKind::Cast(kind, operand) => self.prefixed(cast_operator(*kind), operand, UNARY, wanted),
            ExprKind::ErrorSuppress(operand) => self.prefixed("@", operand, UNARY, wanted),
            ExprKind::Print(operand) => self.prefixed("print ", operand, PRINT, wanted),
            ExprKind::Throw(operand) => self.put("throw ").expr(operand, 0),
            ExprKind::Ternary(ternary) => self.grouped(TERNARY, wanted, |this| this.ternary(ternary)),
            ExprKind::Yield(yielded) => self.yield_expr(yielded, wanted),
            ExprKind::Isset(tested) if tested.len() > 1 => self.grouped(AND, wanted, |this| this.primary(expr)),
            ExprKind::ArrowFunction(_) if was_in_parentheses => self.put("(").primary(expr).put(")"),
            _ => self.primary(expr),
        }
    }

    /// An expression that never needs parentheses.
    fn primary(&mut self, expr: &'a Expr<'a>) -> &mut Self {
        match &expr.kind {
            ExprKind::Variable(name) => self.put("$").put(name),
            ExprKind::VariableVariable(name) => self.put("$").member(name),
            ExprKind::Name(name) if self.resolves => self.put(&self.compiler.namespace.constant(name).name),
            ExprKind::Name(name) => self.name(name),
            ExprKind::Array(elements) => self.put("[").separated(elements.iter(), ", ", Self::element).put("]"),
            ExprKind::ArrayAccess(it) => self.expr(it.array, SUBSCRIPT).put("[").optional(it.index, "").put("]"),
            ExprKind::PropertyAccess(it) => self.expr(it.object, 0).put("->").member(it.property),
            ExprKind::NullsafePropertyAccess(it) => self.expr(it.object, 0).put("?->").member(it.property),
            ExprKind::StaticPropertyAccess(it) => self.class_reference(it.class).put("::$").member(it.member),
            ExprKind::StaticPropertyAccessDynamic { class, member } => {
                let name = without_dollar(member);
                self.class_reference(class).put("::$").member(name)
            }
            ExprKind::ClassConstAccess(it) => self.constant_owner(it.class).put("::").member(it.member),
            ExprKind::ClassConstAccessDynamic { class, member } => self.class_reference(class).put("::").member(member),
            ExprKind::FunctionCall(it) => self.callee(it.name).arguments(&it.args),
            ExprKind::MethodCall(it) => self.expr(it.object, 0).put("->").member(it.method).arguments(&it.args),
            ExprKind::NullsafeMethodCall(it) => {
                self.expr(it.object, 0).put("?->").member(it.method).arguments(&it.args)
            }
            ExprKind::StaticMethodCall(it) => {
                self.class_reference(it.class).put("::").member(it.method).arguments(&it.args)
            }
            ExprKind::StaticMethodCallDynamic(it) => {
                self.class_reference(it.class).put("::").member(it.method).arguments(&it.args)
            }
            ExprKind::CallableCreate(it) => self.callable(&it.kind).put("(...)"),
            ExprKind::New(new) => self.new_object(new),
            ExprKind::Isset(tested) => {
                self.separated(tested.iter(), " && ", |this, it| _ = this.like_a_call("isset", it))
            }
            ExprKind::Empty(operand) => self.like_a_call("empty", operand),
            ExprKind::Eval(operand) => self.like_a_call("eval", operand),
            ExprKind::Include(kind, operand) => self.like_a_call(include_keyword(*kind), operand),
            ExprKind::Exit(status) => self.put("\\exit(").optional(*status, "").put(")"),
            ExprKind::Clone(object) => self.like_a_call("\\clone", object),
            ExprKind::CloneWith(object, with) => self.put("\\clone(").expr(object, 0).put(", ").expr(with, 0).put(")"),
            ExprKind::Match(choice) => self.match_expr(choice),
            ExprKind::Closure(_) if self.resolves => {
                self.compiler.locate(expr.span);
                let name = self.compiler.closure_name();
                self.put("Closure(").text.extend_from_slice(&name);
                self.put(")")
            }
            ExprKind::Closure(closure) => self.closure(closure),
            ExprKind::ArrowFunction(arrow) => self.arrow_function(arrow),
            _ => self.scalar(expr),
        }
    }

    /// PHP's parser has already joined the strings that the expression starts with.
    fn concatenation(&mut self, expr: &'a Expr<'a>, wanted: u32) -> &mut Self {
        let parts = concatenated(expr);
        let strings: Vec<&[u8]> = parts
            .iter()
            .map_while(|part| match &part.kind {
                ExprKind::String(text) => Some(text.as_bytes()),
                _ => None,
            })
            .collect();
        let (start, rest) = (Literal::Str(self.compiler.source.original(&strings.concat())), &parts[strings.len()..]);
        self.grouped(CONCATENATION, if rest.is_empty() { 0 } else { wanted }, |this| {
            if !strings.is_empty() {
                this.literal(&start).put_if(!rest.is_empty(), " . ");
            }
            this.separated(rest, " . ", |this, part| _ = this.expr(part, CONCATENATION + 1))
        })
    }

    fn optional(&mut self, expr: Option<&'a Expr<'a>>, before: &str) -> &mut Self {
        match expr {
            Some(expr) => self.put(before).expr(expr, 0),
            None => self,
        }
    }

    fn name(&mut self, name: &Name) -> &mut Self {
        self.put_if(name.kind() == php_ast::NameKind::Relative, "namespace\\").put(&name.to_string_repr())
    }

    fn class_reference(&mut self, class: &'a Expr<'a>) -> &mut Self {
        match &unparenthesized(class).kind {
            ExprKind::Name(name) if self.resolves => {
                let name = self.compiler.namespace.class(name);
                self.put_if(!is_relative_class(&name), "\\").put(&name)
            }
            ExprKind::String(name) => self.put("\\").put(&name.to_string_lossy()),
            _ => self.expr(class, 0),
        }
    }

    /// PHP leaves this name as it is written, unless resolving it has changed it.
    fn constant_owner(&mut self, class: &'a Expr<'a>) -> &mut Self {
        match &unparenthesized(class).kind {
            ExprKind::Name(name) if self.resolves && *self.compiler.namespace.class(name) == *name.to_string_repr() => {
                self.put(&name.to_string_repr())
            }
            _ => self.class_reference(class),
        }
    }

    fn callee(&mut self, callee: &'a Expr<'a>) -> &mut Self {
        let name = match &unparenthesized(callee).kind {
            ExprKind::Name(name) => name,
            ExprKind::Closure(_) => return self.like_a_call("", callee),
            _ => return self.class_reference(callee),
        };
        let resolved = self.compiler.namespace.function(name).name;
        match resolved.as_str() {
            "exit" | "clone" => self.put("\\").put(&resolved),
            _ if self.resolves => self.put_if(name.kind() != php_ast::NameKind::Unqualified, "\\").put(&resolved),
            _ => self.name(name),
        }
    }

    /// What follows `$`, `->` or `::`.
    fn member(&mut self, name: &'a Expr<'a>) -> &mut Self {
        match &name.kind {
            ExprKind::Identifier(name) => self.put(name),
            ExprKind::String(text) if literals::is_identifier(text) => self.put(&text.to_string_lossy()),
            ExprKind::String(text) => self.put("{").put(&text.to_string_lossy()).put("}"),
            ExprKind::Variable(_) | ExprKind::VariableVariable(_) => self.expr(name, 0),
            _ => self.put("{").expr(name, 0).put("}"),
        }
    }

    fn element(&mut self, element: &'a ArrayElement<'a, 'a>) {
        if let Some(key) = &element.key {
            self.expr(key, ARRAY_ELEMENT).put(" => ");
        }
        self.put_if(element.is_by_ref(), "&").put_if(element.is_spread(), "...").expr(element.value(), ARRAY_ELEMENT);
    }

    fn arguments(&mut self, arguments: &'a [Arg<'a, 'a>]) -> &mut Self {
        self.put("(").separated(arguments, ", ", |this, argument| {
            if let Some(name) = &argument.name {
                this.name(name).put(": ");
            }
            this.put_if(argument.is_spread() || argument.is_placeholder(), "...").optional(argument.value(), "");
        });
        self.put(")")
    }

    fn callable(&mut self, callable: &'a CallableCreateKind<'a, 'a>) -> &mut Self {
        match *callable {
            CallableCreateKind::Function(callee) => self.callee(callee),
            CallableCreateKind::Method { object, method } => self.expr(object, 0).put("->").member(method),
            CallableCreateKind::NullsafeMethod { object, method } => self.expr(object, 0).put("?->").member(method),
            CallableCreateKind::StaticMethod { class, method } => self.class_reference(class).put("::").member(method),
            _ => self,
        }
    }

    fn new_object(&mut self, new: &'a NewExpr<'a, 'a>) -> &mut Self {
        self.put("new ");
        match new.class.kind {
            ExprKind::AnonymousClass(class) => self.anonymous_class(class, &new.args),
            _ => self.class_reference(new.class).arguments(&new.args),
        }
    }

    fn ternary(&mut self, ternary: &'a TernaryExpr<'a, 'a>) -> &mut Self {
        self.expr(ternary.condition, TERNARY);
        match ternary.then_expr {
            Some(then) => self.put(" ? ").expr(then, TERNARY + 1).put(" : "),
            None => self.put(" ?: "),
        };
        self.expr(ternary.else_expr, TERNARY + 1)
    }

    fn yield_expr(&mut self, yielded: &'a YieldExpr<'a, 'a>, wanted: u32) -> &mut Self {
        if let Some(source) = yielded.value.filter(|_| yielded.is_from) {
            return self.prefixed("yield from ", source, YIELD_FROM, wanted);
        }
        self.grouped(YIELD, wanted, |this| {
            let parts = yielded.key.into_iter().chain(yielded.value);
            this.put("yield ").separated(parts, " => ", |this, part| _ = this.expr(part, YIELD))
        })
    }

    fn match_expr(&mut self, choice: &'a MatchExpr<'a, 'a>) -> &mut Self {
        self.put("match (").expr(choice.subject, 0).put(")").braced(|this| {
            for arm in choice.arms.iter() {
                match &arm.conditions {
                    Some(conditions) => this.margin().list(conditions),
                    None => this.margin().put("default"),
                };
                this.put(" => ").expr(&arm.body, 0).put(",\n");
            }
        })
    }
}
