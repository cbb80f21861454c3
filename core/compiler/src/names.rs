//! Resolves the names of classes, functions and constants against the namespace and its imports.

use php_ast::{Name, NameKind, UseDecl, UseKind};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Namespace {
    pub name: String,
    /// Keyed in lower case, as is `functions`.
    classes: FxHashMap<String, String>,
    functions: FxHashMap<String, String>,
    constants: FxHashMap<String, String>,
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

    pub fn import(&mut self, declaration: &UseDecl) {
        for item in declaration.uses.iter() {
            let last = item.name.parts_slice().last().copied().unwrap_or_default();
            let alias = item.alias.as_ref().map_or(last, |alias| alias.or_error());
            let target = item.name.join_parts().into_owned();
            match item.kind.unwrap_or(declaration.kind) {
                UseKind::Function => self.functions.insert(alias.to_ascii_lowercase(), target),
                UseKind::Const => self.constants.insert(alias.to_owned(), target),
                _ => self.classes.insert(alias.to_ascii_lowercase(), target),
            };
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
