//! Whether a method can be called wherever another can, and how PHP spells a method's declaration.

use jitlab_bytecode::{
    Annotations, Expression, FunctionFlags, Initializer, Literal, Modifiers, Param, TypeDecl, stand_ins,
};
use jitlab_runtime::number;

use super::compatibility::{Verdict, Violation};
use super::variance::{Answer, Scoped, Subtyping};
use crate::class::Class;
use crate::{Function, Vm};

/// A method or a hook, and the class that `self` means in its signature. For a trait's, that is the trait's user.
#[derive(Clone, Copy)]
pub(super) struct Method {
    pub function: &'static Function,
    pub scope: &'static Class,
}

impl Function {
    pub fn is_abstract(&self) -> bool {
        self.modifiers.contains(Modifiers::ABSTRACT)
    }

    /// Whether an override that returns something else is only deprecated. So it is for built-in methods that are older
    /// than return types. The others are marked as firm.
    pub fn has_tentative_return_type(&self) -> bool {
        let Some(class) = self.scope.filter(|class| class.is_builtin) else { return false };
        let is_marked = |annotations: &Annotations| annotations.doc_comment.as_deref() == Some(b"/** firm */");
        let is_firm = self.builtin().is_some_and(|builtin| builtin.has_firm_result)
            || self.bytecode().is_some_and(|code| is_marked(&code.annotations))
            || is_marked(&class.declaration().annotations);
        self.signature.returns.is_some()
            && !is_firm
            && !(class.modifiers | self.modifiers).contains(Modifiers::FINAL)
            && !matches!(&self.name[..], b"__toString" | b"__clone")
    }

    pub(super) fn has_attribute(&self, name: &str) -> bool {
        self.bytecode().is_some_and(|code| code.annotations.attribute(name).is_some())
    }
}

impl Method {
    pub fn of(function: &'static Function) -> Self {
        Self { function, scope: function.scope.expect("a method has a class") }
    }

    fn scoped(self, decl: &'static Option<TypeDecl>) -> Option<Scoped> {
        decl.as_ref().map(|decl| Scoped { decl, scope: self.scope })
    }

    /// The parameter that takes this argument.
    fn param(self, index: usize) -> Option<&'static Param> {
        let params = &self.function.signature.params;
        params.get(index).or(params.last().filter(|last| last.variadic))
    }

    pub fn param_type(self, index: usize) -> Option<Scoped> {
        self.scoped(&self.param(index)?.ty)
    }

    fn return_type(self) -> Option<Scoped> {
        // A constructor in Rust has a result, as every Rust function has.
        self.scoped(&self.function.signature.returns).filter(|_| self.function.name[..] != *b"__construct")
    }

    pub fn returns_ref(self) -> bool {
        self.function.flags.contains(FunctionFlags::RETURNS_REF)
    }
}

impl Vm {
    pub(super) fn check_signature(&mut self, own: Method, inherited: Method) -> Verdict {
        // Built-ins agree with each other, and one in Rust may promise less than it does.
        let are_both_builtin = own.scope.is_builtin && inherited.scope.is_builtin;
        if are_both_builtin || own.function.is_builtin() {
            return Verdict::Holds;
        }
        // Ours use these to reach their elements or an inner iterator. PHP's lack them, so any signature will do.
        let is_stand_in =
            matches!(&inherited.function.name[..], b"__get" | b"__set" | b"__isset" | b"__unset" | b"__call");
        if is_stand_in && inherited.scope.is_builtin {
            return Verdict::Holds;
        }
        let mut types = Subtyping::new(self);
        let params = takes_as_much(&mut types, own, inherited);
        let returns = if params == Answer::No { Answer::No } else { returns_as_little(&mut types, own, inherited) };
        let violation = |message| Violation::about(own.function, message);
        let is_excused = returns == Answer::No && inherited.function.has_tentative_return_type();
        match if is_excused { params } else { params.min(returns) } {
            Answer::No => {
                Verdict::Broken(violation(format!("Declaration of {own} must be compatible with {inherited}")))
            }
            Answer::Unknown => {
                let class = stand_ins::encode(types.missing[0]);
                let otherwise = violation(format!(
                    "Could not check compatibility between {own} and {inherited}, because class {class} is not \
                     available"
                ));
                Verdict::Undecided { missing: types.missing, otherwise }
            }
            Answer::Yes if is_excused && !own.function.has_attribute("ReturnTypeWillChange") => {
                Verdict::Deprecated(violation(format!(
                    "Return type of {own} should either be compatible with {inherited}, or the \
                     #[\\ReturnTypeWillChange] attribute should be used to temporarily suppress the notice"
                )))
            }
            Answer::Yes => Verdict::Holds,
        }
    }
}

fn takes_as_much(types: &mut Subtyping, own: Method, inherited: Method) -> Answer {
    // In Rust, a parameter that is nullable cannot say that it is required.
    let given = if inherited.function.is_builtin() {
        inherited.function.param_count
    } else {
        inherited.function.required_count
    };
    if own.function.required_count > given
        || inherited.returns_ref() && !own.returns_ref()
        || inherited.function.is_variadic() && !own.function.is_variadic()
    {
        return Answer::No;
    }
    let count = own.function.signature.params.len().max(inherited.function.signature.params.len());
    Answer::all((0..count).map(|index| match (own.param(index), inherited.param(index)) {
        (_, None) => Answer::Yes,
        (Some(mine), Some(theirs)) if mine.by_ref == theirs.by_ref => {
            match (own.param_type(index).filter(|ty| !ty.is_mixed()), inherited.param_type(index)) {
                (None, _) => Answer::Yes,
                // A parameter in Rust may check its type by itself.
                (Some(_), None) => inherited.function.is_builtin().into(),
                (Some(wide), Some(narrow)) => types.is_subtype(narrow, wide),
            }
        }
        _ => Answer::No,
    }))
}

fn returns_as_little(types: &mut Subtyping, own: Method, inherited: Method) -> Answer {
    match (own.return_type(), inherited.return_type()) {
        (_, None) => Answer::Yes,
        // A built-in that leaves out its type still returns what PHP's does.
        (None, Some(_)) => own.scope.is_builtin.into(),
        (Some(narrow), Some(wide)) => types.is_subtype(narrow, wide),
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let function = self.function;
        write!(f, "{}{}(", if self.returns_ref() { "& " } else { "" }, function.full_name())?;
        for (index, param) in function.signature.params.iter().enumerate() {
            f.write_str(if index > 0 { ", " } else { "" })?;
            if let Some(ty) = self.param_type(index) {
                write!(f, "{ty} ")?;
            }
            let (by_ref, dots) = (if param.by_ref { "&" } else { "" }, if param.variadic { "..." } else { "" });
            write!(f, "{by_ref}{dots}${}", stand_ins::encode(&param.name))?;
            if let Some(default) = param.default.as_ref().filter(|_| index >= function.required_count as usize) {
                write!(f, " = {}", abbreviate(default, function.file().is_none()))?;
            }
        }
        f.write_str(")")?;
        self.return_type().map_or(Ok(()), |ty| write!(f, ": {ty}"))
    }
}

fn abbreviate(default: &Expression, is_builtin: bool) -> String {
    const SHOWN_BYTES: usize = 10;
    if default.is_constant_name || is_builtin && !default.text.is_empty() {
        return stand_ins::encode(default.constant_name().unwrap_or(&default.text)).into_owned();
    }
    let Initializer::Literal(literal) = &default.value else { return "<expression>".to_owned() };
    match literal {
        Literal::Null => "null".to_owned(),
        Literal::Bool(truth) => truth.to_string(),
        Literal::Int(int) => int.to_string(),
        Literal::Float(float) => number::format_float(*float, 14),
        Literal::Str(text) if is_builtin => format!("\"{}\"", stand_ins::encode(text)),
        Literal::Str(text) => {
            let (shown, rest) = text.split_at(text.len().min(SHOWN_BYTES));
            format!("'{}{}'", stand_ins::encode(shown), if rest.is_empty() { "" } else { "..." })
        }
        Literal::Array(elements) => (if elements.is_empty() { "[]" } else { "[...]" }).to_owned(),
    }
}
