//! Evaluates expressions whose value is fixed, and which can neither warn nor throw.

use std::collections::hash_map::Entry;

use jitlab_bytecode::{Bytes, ClassKind, FunctionFlags, Literal, LiteralKey};
use jitlab_semantics::arithmetic;
use jitlab_semantics::key::integer_key;
use jitlab_semantics::number::with_int_digits;
use php_ast::{
    ArrayElement, ArrayElementKind, BinaryOp, ExprKind, MagicConstKind, Name, Span, StringPart, UnaryPrefixOp,
};
use rustc_hash::FxHashMap;

use super::arithmetic_operator;
use crate::names::is_relative_class;
use crate::{Compiler, Expr, unparenthesized};

impl<'a> Compiler<'a> {
    pub(crate) fn fold(&mut self, expr: &'a Expr<'a>) -> Option<Literal> {
        let expr = unparenthesized(expr);
        match &expr.kind {
            ExprKind::Null => Some(Literal::Null),
            ExprKind::Bool(value) => Some(Literal::Bool(*value)),
            ExprKind::Int(value) => Some(Literal::Int(*value)),
            ExprKind::Float(value) => Some(Literal::Float(overflowed(self.source.slice(expr.span)).unwrap_or(*value))),
            ExprKind::String(bytes) => Some(self.quoted(bytes, expr.span)),
            ExprKind::Nowdoc { value, .. } => Some(self.text(value)),
            ExprKind::Identifier(name) => Some(self.text(name)),
            ExprKind::InterpolatedString(parts) | ExprKind::Heredoc { parts, .. } => match &parts[..] {
                [] => Some(self.text("")),
                [StringPart::Literal(bytes)] => Some(self.quoted(bytes, expr.span)),
                _ => None,
            },
            ExprKind::Name(name) => self.fold_constant(name),
            ExprKind::MagicConst(kind) => self.fold_magic(*kind, expr),
            ExprKind::ClassConstAccess(access) => self.fold_class_constant(access.class, access.member.name_str()?),
            ExprKind::Array(_) | ExprKind::Binary(_) | ExprKind::UnaryPrefix(_) => {
                if self.unfoldable.contains(&std::ptr::from_ref(expr)) {
                    return None;
                }
                let folded = self.fold_compound(expr);
                if folded.is_none() {
                    self.unfoldable.insert(expr);
                }
                folded
            }
            _ => None,
        }
    }

    fn text(&self, text: &str) -> Literal {
        Literal::Str(self.bytes(text))
    }

    fn quoted(&mut self, bytes: &[u8], span: Span) -> Literal {
        self.advise_on_escapes(span);
        Literal::Str(self.source.original(bytes))
    }

    /// Whether an array that is otherwise known has another array as a key.
    pub(crate) fn has_array_for_key(&mut self, elements: &'a [ArrayElement<'a, 'a>]) -> bool {
        let keys = || elements.iter().filter_map(|element| element.key.as_ref());
        keys().any(|key| matches!(unparenthesized(key).kind, ExprKind::Array(_)))
            && keys().chain(elements.iter().map(ArrayElement::value)).all(|part| self.fold(part).is_some())
    }

    fn fold_compound(&mut self, expr: &'a Expr<'a>) -> Option<Literal> {
        match &expr.kind {
            ExprKind::Array(elements) => self.fold_array(elements),
            ExprKind::Binary(binary) if binary.op == BinaryOp::Concat => {
                let mut joined = Vec::new();
                for part in concatenated(expr) {
                    joined.extend_from_slice(&as_string(&self.fold(part)?)?);
                }
                Some(Literal::Str(joined.into()))
            }
            ExprKind::Binary(binary) => arithmetic(binary.op, &self.fold(binary.left)?, &self.fold(binary.right)?),
            ExprKind::UnaryPrefix(unary) => match (unary.op, self.fold(unary.operand)?) {
                (UnaryPrefixOp::Negate, value) => arithmetic(BinaryOp::Mul, &value, &Literal::Int(-1)),
                (UnaryPrefixOp::Plus, value) => arithmetic(BinaryOp::Mul, &value, &Literal::Int(1)),
                (UnaryPrefixOp::BooleanNot, value) => Some(Literal::Bool(!value.truth()?)),
                (UnaryPrefixOp::BitwiseNot, Literal::Int(value)) => Some(Literal::Int(!value)),
                _ => None,
            },
            _ => None,
        }
    }

    fn fold_array(&mut self, elements: &'a [ArrayElement<'a, 'a>]) -> Option<Literal> {
        let mut entries: Vec<(LiteralKey, Literal)> = Vec::with_capacity(elements.len());
        let is_list = elements.iter().all(|element| element.key.is_none());
        let mut positions: FxHashMap<LiteralKey, usize> = FxHashMap::default();
        let mut greatest: Option<i64> = None;
        for element in elements {
            let ArrayElementKind::Value(value) = &element.kind else { return None };
            let key = match &element.key {
                Some(key) => array_key(self.fold(key)?)?,
                None => LiteralKey::Int(greatest.map_or(Some(0), |index| index.checked_add(1))?),
            };
            if let LiteralKey::Int(index) = key {
                greatest = greatest.max(Some(index));
            }
            let value = self.fold(value)?;
            if !is_list {
                match positions.entry(key.clone()) {
                    Entry::Occupied(position) => {
                        entries[*position.get()].1 = value;
                        continue;
                    }
                    Entry::Vacant(position) => position.insert(entries.len()),
                };
            }
            entries.push((key, value));
        }
        Some(Literal::Array(entries.into()))
    }

    fn fold_constant(&self, name: &Name) -> Option<Literal> {
        let resolved = self.namespace.constant(name);
        if resolved.global() == "__COMPILER_HALT_OFFSET__" {
            return self.halt_offset.map(|offset| Literal::Int(offset as i64));
        }
        // A namespace may define its own constant of any of these names, so only the global name counts.
        Some(match resolved.name.as_str() {
            name if name.eq_ignore_ascii_case("null") => Literal::Null,
            name if name.eq_ignore_ascii_case("true") => Literal::Bool(true),
            name if name.eq_ignore_ascii_case("false") => Literal::Bool(false),
            "PHP_INT_MAX" => Literal::Int(i64::MAX),
            "PHP_INT_MIN" => Literal::Int(i64::MIN),
            "PHP_INT_SIZE" => Literal::Int(8),
            "PHP_FLOAT_EPSILON" => Literal::Float(f64::EPSILON),
            "PHP_FLOAT_MAX" => Literal::Float(f64::MAX),
            "PHP_FLOAT_MIN" => Literal::Float(f64::MIN_POSITIVE),
            "INF" => Literal::Float(f64::INFINITY),
            "NAN" => Literal::Float(f64::NAN),
            "M_PI" => Literal::Float(std::f64::consts::PI),
            "M_E" => Literal::Float(std::f64::consts::E),
            "PHP_EOL" => self.text("\n"),
            "DIRECTORY_SEPARATOR" => self.text("/"),
            _ => return None,
        })
    }

    fn fold_class_constant(&self, class: &Expr, member: &str) -> Option<Literal> {
        let ExprKind::Name(class) = &class.kind else { return None };
        let class = self.namespace.class(class);
        let own = self.certain_class().filter(|_| class == "self");
        if !member.eq_ignore_ascii_case("class") {
            return own?.constants.get(member).cloned();
        }
        if is_relative_class(&class) { own.map(|own| Literal::Str(own.name.clone())) } else { Some(self.text(&class)) }
    }

    fn fold_magic(&self, kind: MagicConstKind, expr: &Expr) -> Option<Literal> {
        let (file, function) = (&self.program.file, &self.f.function.name);
        let class = self.class.as_ref();
        let in_trait = class.filter(|class| class.kind == ClassKind::Trait);
        Some(Literal::Str(match kind {
            MagicConstKind::Line => return Some(Literal::Int(self.source.line(expr.span.start).into())),
            MagicConstKind::File => file.clone(),
            MagicConstKind::Dir => match file.iter().rposition(|&byte| byte == b'/') {
                Some(slash) => file[..slash.max(1)].into(),
                // Code from the command line or from stdin.
                None => std::env::current_dir().unwrap_or(".".into()).as_os_str().as_encoded_bytes().into(),
            },
            MagicConstKind::Namespace => self.bytes(&self.namespace.name),
            MagicConstKind::Class if in_trait.is_some() => return None,
            MagicConstKind::Class => class.map(|class| class.name.clone()).unwrap_or_default(),
            MagicConstKind::Trait => in_trait.map(|class| class.name.clone()).unwrap_or_default(),
            MagicConstKind::Property if self.f.is(FunctionFlags::CLOSURE) => Bytes::default(),
            MagicConstKind::Property => self.bytes(self.property.unwrap_or_default()),
            _ if self.f.is(FunctionFlags::CONSTANT_EXPRESSION) => Bytes::default(),
            MagicConstKind::Function => function.clone(),
            MagicConstKind::Method => self.qualified_function_name(),
            _ => Bytes::default(),
        }))
    }
}

/// The value of a binary, octal or hexadecimal literal that is too great for an integer.
///
/// PHP rounds after each digit, and the last place shows it. Except in hexadecimal it rounds twice, since it adds the
/// digit's character and then takes away that of zero.
fn overflowed(literal: &str) -> Option<f64> {
    let (radix, digits) = match literal.as_bytes() {
        [b'0', b'b' | b'B', digits @ ..] => (2.0, digits),
        [b'0', b'x' | b'X', digits @ ..] => (16.0, digits),
        [b'0', b'o' | b'O', digits @ ..] => (8.0, digits),
        [b'0', digits @ ..] if !literal.contains(['.', 'e', 'E']) => (8.0, digits),
        _ => return None,
    };
    Some(digits.iter().fold(0.0, |value, &digit| match char::from(digit).to_digit(16) {
        None => value,
        Some(worth) if radix == 16.0 => value * radix + f64::from(worth),
        Some(_) => value * radix + f64::from(digit) - f64::from(b'0'),
    }))
}

/// The operands of `a . b . c`, from left to right.
pub fn concatenated<'a>(mut expr: &'a Expr<'a>) -> Vec<&'a Expr<'a>> {
    let mut parts = Vec::new();
    while let ExprKind::Binary(binary) = &unparenthesized(expr).kind
        && binary.op == BinaryOp::Concat
    {
        parts.push(binary.right);
        expr = binary.left;
    }
    parts.push(expr);
    parts.reverse();
    parts
}

/// Floats are left out: their text depends on the `precision` setting.
pub fn as_string(literal: &Literal) -> Option<Bytes> {
    match literal {
        Literal::Str(bytes) => Some(bytes.clone()),
        Literal::Int(value) => Some(with_int_digits(*value, |digits| digits.into())),
        _ => None,
    }
}

fn array_key(literal: Literal) -> Option<LiteralKey> {
    match literal {
        Literal::Int(index) => Some(LiteralKey::Int(index)),
        Literal::Bool(value) => Some(LiteralKey::Int(value.into())),
        Literal::Str(bytes) => Some(integer_key(&bytes).map_or(LiteralKey::Str(bytes), LiteralKey::Int)),
        _ => None,
    }
}

fn arithmetic(op: BinaryOp, left: &Literal, right: &Literal) -> Option<Literal> {
    arithmetic::fold(arithmetic_operator(op)?, left.as_number()?, right.as_number()?).map(Literal::from)
}
