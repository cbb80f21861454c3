//! Printing values, and strings with variables in them.

use jitlab_bytecode::{Literal, LiteralKey};
use php_ast::{ExprKind, StringPart};

use super::Printer;
use crate::Expr;

/// PHP's default `precision`.
const FLOAT_DIGITS: usize = 14;

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

pub fn is_identifier(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit()) && text.iter().copied().all(is_name_byte)
}

fn is_named_variable(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Variable(_) | ExprKind::VariableVariable(Expr { kind: ExprKind::String(_), .. }))
}

fn float_text(value: f64) -> String {
    let scientific = format!("{value:.*e}", FLOAT_DIGITS - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else { return scientific.to_ascii_uppercase() };
    let parsed = |text: &str| text.parse::<f64>().unwrap_or(value);
    if (-4.0..FLOAT_DIGITS as f64).contains(&parsed(exponent)) {
        format!("{:?}", parsed(&scientific))
    } else {
        format!("{:?}E{:+}", parsed(mantissa), parsed(exponent))
    }
}

impl<'a> Printer<'_, 'a> {
    pub(super) fn scalar(&mut self, expr: &'a Expr<'a>) -> &mut Self {
        let written = self.compiler.source.slice(expr.span);
        match &expr.kind {
            ExprKind::Null | ExprKind::Bool(_) => self.put(written),
            ExprKind::MagicConst(_) => self.put(&written.to_ascii_uppercase()),
            ExprKind::ShellExec(parts) => self.interpolated(parts, b'`'),
            kind => match (self.compiler.fold(expr), kind) {
                (Some(value), _) => self.literal(&value),
                (None, ExprKind::InterpolatedString(parts) | ExprKind::Heredoc { parts, .. }) => {
                    self.interpolated(parts, b'"')
                }
                _ => self,
            },
        }
    }

    pub(super) fn literal(&mut self, value: &Literal) -> &mut Self {
        match value {
            Literal::Null => self.put("null"),
            Literal::Bool(value) => self.put(&value.to_string()),
            Literal::Int(value) => self.put(&value.to_string()),
            Literal::Float(value) => self.put(&float_text(*value)),
            Literal::Str(bytes) => self.quoted(bytes),
            Literal::Array(entries) => {
                let is_list = (0..).zip(entries.iter()).all(|(index, (key, _))| *key == LiteralKey::Int(index));
                self.put("[").separated(entries.iter(), ", ", |this, (key, value)| {
                    match key {
                        _ if is_list => this,
                        LiteralKey::Int(index) => this.put(&index.to_string()).put(" => "),
                        LiteralKey::Str(name) => this.quoted(name).put(" => "),
                    }
                    .literal(value);
                });
                self.put("]")
            }
        }
    }

    fn quoted(&mut self, bytes: &[u8]) -> &mut Self {
        if bytes.iter().any(|&byte| byte < b' ') {
            self.put("\"").escaped(bytes, b'"');
            return self.put("\"");
        }
        self.put("'");
        for &byte in bytes {
            self.text.extend(matches!(byte, b'\'' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        self.put("'")
    }

    fn interpolated(&mut self, parts: &'a [StringPart<'a, 'a>], quote: u8) -> &mut Self {
        self.text.push(quote);
        for (index, part) in parts.iter().enumerate() {
            let would_run_on = matches!(parts.get(index + 1), Some(StringPart::Literal(next))
                if next.first().is_some_and(|&byte| is_name_byte(byte) || byte == b'['));
            match part {
                StringPart::Literal(text) => self.escaped(&self.compiler.source.original(text), quote),
                StringPart::Expr(expr) if is_named_variable(expr) && !would_run_on => {
                    self.expr(expr, 0);
                }
                StringPart::Expr(expr) => _ = self.put("{").expr(expr, 0).put("}"),
                _ => {}
            }
        }
        self.text.push(quote);
        self
    }

    fn escaped(&mut self, bytes: &[u8], quote: u8) {
        for &byte in bytes {
            match byte {
                b'\n' => self.text.extend(b"\\n"),
                b'\r' => self.text.extend(b"\\r"),
                b'\t' => self.text.extend(b"\\t"),
                0x0b => self.text.extend(b"\\v"),
                0x0c => self.text.extend(b"\\f"),
                0x1b => self.text.extend(b"\\e"),
                ..b' ' => self.text.extend(format!("\\{byte:03o}").bytes()),
                _ if [quote, b'$', b'\\'].contains(&byte) => self.text.extend([b'\\', byte]),
                _ => self.text.push(byte),
            }
        }
    }
}
