//! The call graph of one file: which function a call is certain to reach, and what that function returns.
//!
//! A name is certain to mean a built-in or a hoisted function, since PHP cannot redefine either, and both exist before
//! any code of the file runs. A method is certain if it is called from its own class and cannot be overridden.
//! Functions are named by id, so no pass can leave the graph stale.

use jitlab_bytecode::{
    ClassDecl, ClassKind, Function, FunctionFlags, FunctionId, Instr, Literal, Modifiers, Opcode, Operand, Output,
    Program, Signature, TypeDecl, TypeSet, Visibility,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::knowledge::Knowledge;
use super::range::Range;
use crate::Builtins;
use crate::context::OpcodeSet;

/// What a caller may rely on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Callee {
    /// Bit `n` is set if argument `n` is taken by reference.
    by_ref: u64,
    /// How many of those bits are certain.
    certain_arguments: u8,
    returns: Returns,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Returns {
    Types(TypeSet),
    Byte,
    Like(FunctionId),
}

impl Callee {
    fn new(signature: &Signature, returns: Returns) -> Self {
        let params = signature.params.iter().zip(0..u64::BITS).filter(|(param, _)| param.by_ref);
        let by_ref = params.map(|(param, position)| if param.variadic { u64::MAX } else { 1 } << position).sum();
        Self { by_ref, certain_arguments: u64::BITS as u8, returns }
    }

    /// Any method that may override this one. PHP makes it take the declared parameters in the same way.
    fn overriding(signature: &Signature) -> Self {
        let declared = signature.params.iter().take(u64::BITS as usize).filter(|param| !param.variadic).count();
        Self { certain_arguments: declared as u8, ..Self::new(signature, Returns::Types(TypeSet::MIXED)) }
    }

    pub fn takes_by_ref(self, position: u32) -> Option<bool> {
        (position < self.certain_arguments.into()).then(|| self.by_ref >> position & 1 == 1)
    }
}

/// In lower case.
type Name = SmallVec<[u8; 64]>;

/// What a method's name means in its own class.
struct Method {
    through_self: Callee,
    through_this: Option<Callee>,
    through_static: Option<Callee>,
}

struct Results {
    known: Knowledge,
    /// Whether callers get just what the function's `Return`s are given.
    follows_code: bool,
}

#[derive(Default)]
pub struct Callees {
    hoisted: FxHashMap<Name, Callee>,
    /// The methods of each class but a trait, whose methods run in other classes.
    classes: Vec<FxHashMap<Name, Method>>,
    /// For each function that is a method, its index in `classes`.
    owners: Vec<Option<usize>>,
    results: Vec<Results>,
    /// Whether each function has had its turn in [`Self::callees_first`].
    is_ordered: Vec<bool>,
}

impl Callees {
    pub fn new(program: &Program, hooked: OpcodeSet) -> Self {
        let hoisted = program.hoisted_functions.iter().map(|&id| {
            let function = program.function(id);
            (lowercase(&function.name), Callee::new(&function.signature, Returns::Like(id)))
        });
        let mut classes = Vec::new();
        let mut owners = vec![None; program.functions.len()];
        for class in program.classes.iter().filter(|class| class.kind != ClassKind::Trait) {
            for method in &class.methods {
                owners[method.function.0 as usize] = Some(classes.len());
            }
            classes.push(methods(program, class));
        }
        let results = program.functions.iter().map(|function| declared_results(function, hooked)).collect();
        let is_ordered = vec![false; program.functions.len()];
        Self { hoisted: hoisted.collect(), classes, owners, results, is_ordered }
    }

    /// Only the first name that a call tries counts. Its global fallback is never certain, since another file may
    /// define the first.
    pub fn opened_by(
        &self,
        id: FunctionId,
        function: &Function,
        instr: &Instr,
        builtins: &dyn Builtins,
    ) -> Option<Callee> {
        let name = |operand| match function.literal(operand)? {
            Literal::Str(name) => Some(lowercase(name)),
            _ => None,
        };
        let method = || self.classes[self.owners[id.0 as usize]?].get(&name(instr.b)?);
        match instr.op {
            Opcode::InitFunction => {
                let name = name(instr.a)?;
                builtin(&name, builtins).or_else(|| self.hoisted.get(&name).copied())
            }
            Opcode::InitMethod if instr.a == Operand::This => method()?.through_this,
            Opcode::InitStaticMethod => match &name(instr.a)?[..] {
                b"self" => Some(method()?.through_self),
                b"static" => method()?.through_static,
                _ => None,
            },
            _ => None,
        }
    }

    pub fn returns(&self, callee: Callee) -> Knowledge {
        match callee.returns {
            Returns::Types(types) => types.into(),
            Returns::Byte => Range::new(0, 255).into(),
            Returns::Like(id) => self.results[id.0 as usize].known.clone(),
        }
    }

    /// Takes in what inference found that a function's `Return`s are given.
    pub fn learn(&mut self, id: FunctionId, returned: Knowledge) {
        let results = &mut self.results[id.0 as usize];
        if results.follows_code {
            results.known = returned.outside_its_scope();
        }
    }

    /// The roots, each after the functions that it is certain to call, but for those that an earlier order has had. A
    /// call that closes a cycle has only the declared type.
    pub fn callees_first(&mut self, program: &Program, roots: impl Iterator<Item = FunctionId>) -> Vec<FunctionId> {
        let mut is_seen = std::mem::take(&mut self.is_ordered);
        let callee_of = |id, instr: &Instr| match self.opened_by(id, program.function(id), instr, &crate::NoBuiltins) {
            Some(Callee { returns: Returns::Like(callee), .. }) => Some(callee),
            _ => None,
        };
        let mut order = Vec::new();
        let mut is_new = |id: &FunctionId| !std::mem::replace(&mut is_seen[id.0 as usize], true);
        let mut path = Vec::new();
        for root in roots {
            path.extend(is_new(&root).then(|| (root, program.function(root).code.iter())));
            while let Some((id, code)) = path.last_mut() {
                let id = *id;
                let openings = code.filter(|instr| instr.op.info().output == Output::Window);
                if let Some(callee) = openings.filter_map(|instr| callee_of(id, instr)).find(&mut is_new) {
                    path.push((callee, program.function(callee).code.iter()));
                } else {
                    order.push(id);
                    path.pop();
                }
            }
        }
        self.is_ordered = is_seen;
        order
    }
}

fn lowercase(name: &[u8]) -> Name {
    let mut name = Name::from_slice(name);
    name.make_ascii_lowercase();
    name
}

fn builtin(name: &[u8], builtins: &dyn Builtins) -> Option<Callee> {
    let signature = builtins.signature(name)?;
    let declared = signature.returns.as_ref().map_or(TypeSet::MIXED, TypeDecl::possible);
    Some(Callee::new(signature, if name == b"ord" { Returns::Byte } else { Returns::Types(declared) }))
}

fn methods(program: &Program, class: &ClassDecl) -> FxHashMap<Name, Method> {
    let methods = class.methods.iter().filter_map(|method| {
        let Function { name, signature, .. } = program.function(method.function);
        let name = lowercase(name);
        let itself = Callee::new(signature, Returns::Like(method.function));
        let is_private = method.visibility == Visibility::Private;
        let is_final =
            class.modifiers.contains(Modifiers::FINAL) || (method.modifiers.contains(Modifiers::FINAL) && !is_private);
        let in_subclass = if is_final { Some(itself) } else { (!is_private).then(|| Callee::overriding(signature)) };
        let through_this = if is_private { Some(itself) } else { in_subclass };
        // A subclass's constructor is free to take anything.
        (name[..] != *b"__construct")
            .then_some((name, Method { through_self: itself, through_this, through_static: in_subclass }))
    });
    methods.collect()
}

fn declared_results(function: &Function, hooked: OpcodeSet) -> Results {
    let has_hook_on = |op| hooked.contains(op) && function.code.iter().any(|instr| instr.op == op);
    let fixed = |known| Results { known, follows_code: false };
    if [Opcode::Return, Opcode::CheckReturn, Opcode::StartGenerator].into_iter().any(has_hook_on) {
        fixed(TypeSet::MIXED.into())
    } else if function.flags.contains(FunctionFlags::GENERATOR) {
        fixed(Knowledge::object(b"Generator"[..].into()))
    } else if function.flags.contains(FunctionFlags::RETURNS_REF) {
        // A `finally` or a destructor may write to the reference after it is checked.
        fixed(TypeSet::MIXED.into())
    } else {
        let declared = function.signature.returns.as_ref().map_or(TypeSet::MIXED.into(), Knowledge::from);
        // An empty method of a built-in class may only stand for one that is written in Rust.
        let is_empty = matches!(&function.code[..], [only] if function.literal(only.a) == Some(&Literal::Null));
        Results { known: declared.outside_its_scope(), follows_code: !is_empty }
    }
}
