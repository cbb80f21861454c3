//! Resolves the names of classes, functions and constants against the namespace and its imports.

use jitlab_bytecode::Bytes;
use php_ast::{Ident, Name, NameKind, UseDecl, UseKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Compiler, E_WARNING};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Class,
    Function,
    Constant,
}

impl SymbolKind {
    /// Only constants tell upper case from lower.
    fn key(self, name: &str) -> String {
        if self == Self::Constant { name.to_owned() } else { name.to_ascii_lowercase() }
    }
}

#[derive(Default)]
pub struct Namespace {
    pub name: String,
    /// Keyed in lower case, as is `functions`.
    classes: FxHashMap<String, String>,
    functions: FxHashMap<String, String>,
    constants: FxHashMap<String, String>,
    /// What has been declared since the namespace began, by the key of its short name.
    declared: FxHashSet<(SymbolKind, String)>,
}

/// The name of a function or constant.
pub struct Resolved {
    pub name: String,
    /// The global name that is meant if `name` turns out not to exist.
    pub fallback: Option<String>,
}

impl Resolved {
    /// The global name that this may turn out to mean.
    pub fn global(&self) -> &str {
        self.fallback.as_ref().unwrap_or(&self.name)
    }
}

pub fn qualify(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}\\{name}") }
}

impl Namespace {
    pub fn new(name: Option<&Name>) -> Self {
        Self { name: name.map(|name| name.join_parts().into()).unwrap_or_default(), ..Self::default() }
    }

    pub fn imports_class(&self, alias: &str) -> bool {
        self.classes.contains_key(&SymbolKind::Class.key(alias))
    }

    fn imports(&mut self, kind: SymbolKind) -> &mut FxHashMap<String, String> {
        match kind {
            SymbolKind::Class => &mut self.classes,
            SymbolKind::Function => &mut self.functions,
            SymbolKind::Constant => &mut self.constants,
        }
    }

    pub fn qualify(&self, name: &str) -> String {
        qualify(&self.name, name)
    }

    /// `self`, `parent` and `static` stay as they are, in lower case.
    pub fn class(&self, name: &Name) -> String {
        let written = name.join_parts();
        match name.kind() {
            NameKind::FullyQualified => written.into_owned(),
            NameKind::Relative => self.qualify(&written),
            _ => {
                let (first, rest) = written.split_at(written.find('\\').unwrap_or(written.len()));
                let first = first.to_ascii_lowercase();
                if rest.is_empty() && is_relative_class(&first) {
                    return first;
                }
                self.classes.get(&first).map_or_else(|| self.qualify(&written), |import| format!("{import}{rest}"))
            }
        }
    }

    pub fn function(&self, name: &Name) -> Resolved {
        let key = name.join_parts().to_ascii_lowercase();
        match key.as_str() {
            // These are keywords, so no namespace can have its own.
            "exit" | "die" => Resolved { name: "exit".to_owned(), fallback: None },
            "clone" => Resolved { name: key, fallback: None },
            _ => self.with_fallback(name, self.functions.get(&key)),
        }
    }

    pub fn constant(&self, name: &Name) -> Resolved {
        self.with_fallback(name, self.constants.get(&*name.join_parts()))
    }

    fn with_fallback(&self, name: &Name, import: Option<&String>) -> Resolved {
        match (name.kind(), import) {
            (NameKind::Unqualified, Some(import)) => Resolved { name: import.clone(), fallback: None },
            (NameKind::Unqualified, None) => {
                let written = name.join_parts();
                Resolved { name: self.qualify(&written), fallback: (!self.name.is_empty()).then(|| written.into()) }
            }
            _ => Resolved { name: self.class(name), fallback: None },
        }
    }
}

impl Compiler<'_> {
    pub(crate) fn import(&mut self, declaration: &UseDecl) {
        for item in declaration.uses.iter() {
            let (kind, keyword) = match item.kind.unwrap_or(declaration.kind) {
                UseKind::Function => (SymbolKind::Function, "function "),
                UseKind::Const => (SymbolKind::Constant, "const "),
                _ => (SymbolKind::Class, ""),
            };
            let last = item.name.parts_slice().last().copied().unwrap_or_default();
            let alias = item.alias.as_ref().map_or(last, |alias| alias.or_error());
            let target = item.name.join_parts().into_owned();
            if item.alias.is_none() && target == last && self.namespace.name.is_empty() {
                let message = format!("The use statement with non-compound name '{target}' has no effect");
                self.notice(E_WARNING, item.span, message);
            }
            if self.namespace.declared.contains(&(kind, kind.key(alias)))
                && !target.eq_ignore_ascii_case(&self.namespace.qualify(alias))
            {
                self.fail(format!("Cannot use {keyword}{target} as {alias} because the name is already in use"));
            }
            self.namespace.imports(kind).insert(kind.key(alias), target);
        }
    }

    /// The qualified name for a new class, function or constant.
    pub(crate) fn declare_name(&mut self, kind: SymbolKind, short: &Ident) -> Bytes {
        self.locate(short.span);
        let (key, name) = (kind.key(short.or_error()), self.namespace.qualify(short.or_error()));
        if self.namespace.imports(kind).get(&key).is_some_and(|import| kind.key(import) != kind.key(&name)) {
            self.fail(match kind {
                SymbolKind::Class => format!("Cannot redeclare class {name} (previously declared as local import)"),
                SymbolKind::Function => {
                    format!("Cannot redeclare function {name}() (previously declared as local import)")
                }
                SymbolKind::Constant => format!("Cannot declare const {name} because the name is already in use"),
            });
        }
        self.namespace.declared.insert((kind, key));
        self.bytes(&name)
    }
}

pub fn is_relative_class(name: &str) -> bool {
    matches!(name, "self" | "parent" | "static")
}

pub fn is_superglobal(name: &str) -> bool {
    matches!(name, "_GET" | "_POST" | "_COOKIE" | "_FILES" | "_SERVER" | "_ENV" | "_REQUEST" | "_SESSION")
}

/// Whether `$name` is an ordinary variable, with a slot in the frame.
pub fn is_local(name: &str) -> bool {
    !matches!(name, "this" | "GLOBALS") && !is_superglobal(name)
}
