//! Declared types, and the text that PHP shows for them.

use jitlab_bytecode::{Literal, TypeDecl, TypeSet};
use php_ast::{BuiltinType, TypeHint, TypeHintKind};

use crate::{Compiler, shown};

/// In the order that PHP prints them, after the classes. `bool` comes before its halves, and hides them.
const KEYWORDS: [(TypeSet, &str); 8] = [
    (TypeSet::OBJECT, "object"),
    (TypeSet::ARRAY, "array"),
    (TypeSet::STRING, "string"),
    (TypeSet::INT, "int"),
    (TypeSet::FLOAT, "float"),
    (TypeSet::BOOL, "bool"),
    (TypeSet::FALSE, "false"),
    (TypeSet::TRUE, "true"),
];

pub fn keyword_type(types: TypeSet, text: &str) -> TypeDecl {
    TypeDecl { types, text: text.to_owned(), ..TypeDecl::default() }
}

/// An integer becomes a float where only a float is accepted.
pub fn widened(literal: Literal, ty: Option<&TypeDecl>) -> Literal {
    match literal {
        Literal::Int(value) if ty.is_some_and(|ty| ty.types & TypeSet::NUMBER == TypeSet::FLOAT) => {
            Literal::Float(value as f64)
        }
        other => other,
    }
}

impl Compiler<'_> {
    pub(crate) fn type_decl(&mut self, hint: &TypeHint) -> TypeDecl {
        match hint.kind {
            TypeHintKind::Keyword(BuiltinType::Mixed, _) => keyword_type(TypeSet::MIXED, "mixed"),
            TypeHintKind::Keyword(BuiltinType::Void, _) => keyword_type(TypeSet::NULL, "void"),
            TypeHintKind::Keyword(BuiltinType::Never, _) => keyword_type(TypeSet::empty(), "never"),
            _ => {
                let mut ty = TypeDecl::default();
                self.add_alternatives(&mut ty, hint);
                self.with_text(ty)
            }
        }
    }

    pub(crate) fn nullable(&self, ty: TypeDecl) -> TypeDecl {
        self.with_text(TypeDecl { types: ty.types | TypeSet::NULL, ..ty })
    }

    fn add_alternatives(&mut self, ty: &mut TypeDecl, hint: &TypeHint) {
        match &hint.kind {
            TypeHintKind::Named(name) => {
                self.advise_on_class_type(name);
                ty.classes.push(vec![self.bytes(&self.namespace.class(name))]);
            }
            TypeHintKind::Nullable(inner) => {
                ty.types |= TypeSet::NULL;
                self.add_alternatives(ty, inner);
            }
            TypeHintKind::Union(members) => members.iter().for_each(|member| self.add_alternatives(ty, member)),
            TypeHintKind::Intersection(members) => {
                ty.classes.push(members.iter().flat_map(|member| self.type_decl(member).classes.concat()).collect());
            }
            TypeHintKind::Keyword(keyword, _) => match keyword.as_str() {
                "null" => ty.types |= TypeSet::NULL,
                "callable" => ty.callable = true,
                "iterable" => {
                    ty.types |= TypeSet::ARRAY;
                    ty.classes.push(vec![self.bytes("Traversable")]);
                }
                word => match KEYWORDS.iter().find(|(_, name)| *name == word) {
                    Some(&(types, _)) => ty.types |= types,
                    None => ty.classes.push(vec![self.bytes(word)]),
                },
            },
            _ => unreachable!("PHP 8.5 has no other kind of type"),
        }
    }

    fn with_text(&self, ty: TypeDecl) -> TypeDecl {
        let resolved = |name: &[u8]| {
            let own = self.certain_class();
            shown(match name {
                b"self" => own.filter(|class| !class.name.contains(&0)).map_or(name, |class| &class.name),
                b"parent" => own.and_then(|class| class.parent.as_deref()).unwrap_or(name),
                _ => name,
            })
        };
        let is_union = ty.classes.len() > 1 || !ty.types.is_empty() || ty.callable;
        let alternative = |names: &Vec<jitlab_bytecode::Bytes>| {
            let text = names.iter().map(|name| resolved(name)).collect::<Vec<_>>().join("&");
            if names.len() > 1 && is_union { format!("({text})") } else { text }
        };
        let mut parts: Vec<String> = ty.classes.iter().map(alternative).collect();
        parts.sort_by_key(|part| part == "static");
        parts.extend(ty.callable.then(|| "callable".to_owned()));
        let mut unnamed = ty.types;
        for (types, name) in KEYWORDS {
            if unnamed.contains(types) {
                unnamed -= types;
                parts.push(name.to_owned());
            }
        }
        match &mut parts[..] {
            _ if !unnamed.contains(TypeSet::NULL) => {}
            [only] if !only.contains('&') => only.insert(0, '?'),
            _ => parts.push("null".to_owned()),
        }
        TypeDecl { text: parts.join("|"), ..ty }
    }
}
