//! The warnings and deprecations that PHP gives while it compiles, for code that still runs.

use php_ast::{ExprKind, MethodDecl, Name, NameKind, Span, StringPart, SwitchCase, Visibility};

use crate::{Compiler, E_COMPILE_WARNING, E_DEPRECATED, E_WARNING, Expr};

/// All magic methods but `__construct`, `__destruct` and `__clone`.
const PUBLIC_MAGIC_METHODS: [&str; 14] = [
    "__get",
    "__set",
    "__isset",
    "__unset",
    "__call",
    "__callStatic",
    "__invoke",
    "__toString",
    "__debugInfo",
    "__serialize",
    "__unserialize",
    "__set_state",
    "__sleep",
    "__wakeup",
];

/// Spellings that casts still accept, and the name of the type.
const OLD_TYPE_NAMES: [(&str, &str); 4] =
    [("integer", "int"), ("double", "float"), ("boolean", "bool"), ("binary", "string")];

pub const RESPONSE_HEADER: &str = "http_response_header";

impl<'a> Compiler<'a> {
    pub(crate) fn advise_on_method(&mut self, method: &MethodDecl) {
        let (name, visibility) = (method.name.or_error(), method.modifiers.visibility.unwrap_or(Visibility::Public));
        if method.modifiers.is_final && visibility == Visibility::Private && !name.eq_ignore_ascii_case("__construct") {
            let message = "Private methods cannot be final as they are never overridden by other classes";
            self.notice(E_COMPILE_WARNING, method.name.span, message);
        }
        if visibility != Visibility::Public && PUBLIC_MAGIC_METHODS.iter().any(|it| it.eq_ignore_ascii_case(name)) {
            let message = format!("The magic method {}::{name}() must have public visibility", self.shown_class());
            self.notice(E_WARNING, method.name.span, message);
        }
    }

    pub(crate) fn advise_on_class_type(&mut self, name: &Name) {
        let (NameKind::Unqualified, &[word]) = (name.kind(), name.parts_slice()) else { return };
        let verdict = match OLD_TYPE_NAMES.iter().find(|(old, _)| *old == word && word != "binary") {
            Some((_, meant)) => format!("will be interpreted as a class name. Did you mean \"{meant}\"?"),
            None if word == "resource" => {
                "is not a supported builtin type and will be interpreted as a class name.".to_owned()
            }
            None => return,
        };
        if !self.namespace.imports_class(word) {
            let class = self.namespace.qualify(word);
            let or_import = if self.namespace.name.is_empty() { "" } else { " or import the class with \"use\"" };
            let message = format!("\"{word}\" {verdict} Write \"\\{class}\"{or_import} to suppress this warning");
            self.notice(E_COMPILE_WARNING, name.span(), message);
        }
    }

    pub(crate) fn advise_on_cast(&mut self, cast: Span) {
        let word = self.source.slice(cast).split(['(', ')']).nth(1).unwrap_or_default().trim();
        if let Some((old, new)) = OLD_TYPE_NAMES.iter().find(|(old, _)| old.eq_ignore_ascii_case(word)) {
            let message = format!("Non-canonical cast ({old}) is deprecated, use the ({new}) cast instead");
            self.notice(E_DEPRECATED, cast, message);
        }
    }

    pub(crate) fn advise_on_case(&mut self, case: &SwitchCase) {
        let label_end = case.value.as_ref().map_or(case.span.start + "default".len() as u32, |value| value.span.end);
        if !self.source.is_followed_by_colon(label_end) {
            let message = "Case statements followed by a semicolon (;) are deprecated, use a colon (:) instead";
            self.notice(E_DEPRECATED, case.span, message);
        }
    }

    /// `"${…}"`. As in PHP, the line is that of the string's start, or of the variable before.
    pub(crate) fn advise_on_interpolation(&mut self, string: Span, parts: &'a [StringPart<'a, 'a>]) {
        self.advise_on_escapes(string);
        let mut line = self.f.line;
        for part in parts {
            let StringPart::Expr(expr) = part else { continue };
            let is_braced = self.source.text()[..expr.span.start as usize].ends_with('{');
            if self.source.slice(expr.span).starts_with("${") && !is_braced {
                let message = match expr.kind {
                    ExprKind::VariableVariable(_) => {
                        "Using ${expr} (variable variables) in strings is deprecated, use {${expr}} instead"
                    }
                    _ => "Using ${var} in strings is deprecated, use {$var} instead",
                };
                self.notice_on_line(E_DEPRECATED, expr.span.start, line, message.to_owned());
            }
            line = self.source.line(expr.span.start);
        }
    }

    pub(crate) fn advise_on_escapes(&mut self, string: Span) {
        let text = self.source.slice(string);
        if !text.contains('\\') || text.trim_start_matches(['b', 'B']).starts_with('\'') {
            return;
        }
        let mut escaped_up_to = 0;
        for (at, _) in text.match_indices('\\') {
            if at < escaped_up_to {
                continue;
            }
            escaped_up_to = at + 2;
            if let [b'4'..=b'7', b'0'..=b'7', b'0'..=b'7', ..] = text.as_bytes()[at + 1..] {
                let message = format!("Octal escape sequence overflow {} is greater than \\377", &text[at..at + 4]);
                self.notice(E_COMPILE_WARNING, Span::new(string.start + at as u32, string.end), message);
            }
        }
    }

    pub(crate) fn advise_on_read(&mut self, variable: &Expr) {
        if matches!(&variable.kind, ExprKind::Variable(name) if **name == *RESPONSE_HEADER)
            && !self.f.sets_response_header
        {
            let message = "The predefined locally scoped $http_response_header variable is deprecated, \
                           call http_get_last_response_headers() instead";
            self.notice(E_DEPRECATED, variable.span, message);
        }
    }
}
