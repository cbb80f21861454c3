//! Everything that inference claims about each instruction, in a form that `--verify-types` checks against values.
//!
//! [`Pipeline::claims`] works them out for a program that the same pipeline has finished with. Nothing else computes or
//! stores them, so they cost nothing unless they are asked for. They include the types in the function's facts.
//!
//! A [`Claim`] is about a slot of the frame as it stands, and a reference in the slot is not looked through:
//!
//! 1. The slot's tag is among `types`. With no types at all, the claim is that control never gets here.
//! 2. If the slot holds an int, `range` contains it.
//! 3. If it holds an array, each key's type is among `keys`, and each element's, through any reference, among
//!    `elements`.
//! 4. If it holds an object, that is an instance of `class`, or with `is_exact` of that very class. The name may be an
//!    alias, or `self`, `parent` or `static` as the running frame means them. It never needs autoloading.
//!
//! Skip a claim for which [`Claim::is_trivial`] holds. That covers absent operands, literals, call windows and the
//! variables of top-level code, so such a slot is never read.
//!
//! To test a checker, plant a wrong rule:
//!
//! ```
//! # use jitlab_bytecode::{Opcode, TypeSet};
//! # use jitlab_optimizer::{Claim, Pipeline};
//! let never_overflows = || Claim { types: TypeSet::INT, ..Claim::ANYTHING };
//! let pipeline = Pipeline::default().with_planted_rule(Opcode::Add, never_overflows);
//! ```

use std::fmt;

use jitlab_bytecode::{Bytes, Function, Operand, Pc, Program, TypeSet};

use crate::analysis::{ANY_KEY, Inference};
use crate::{Builtins, Pipeline, Range};

/// The claims about one instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Claims {
    /// The slots `a`, `b` and `c`, just before it runs.
    pub inputs: [Claim; 3],
    /// The slot `a`, once an instruction that changes it in place has gone on to the next instruction.
    pub changed: Claim,
    /// The slot `dst`, once the instruction has gone on to the next one: not after a jump or an exception.
    pub result: Claim,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub types: TypeSet,
    pub keys: TypeSet,
    pub elements: TypeSet,
    pub class: Option<Class>,
    pub range: Range,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub name: Bytes,
    /// Whether subclasses are ruled out.
    pub is_exact: bool,
}

impl Claim {
    pub const ANYTHING: Self =
        Self { types: TypeSet::all(), keys: ANY_KEY, elements: TypeSet::MIXED, class: None, range: Range::FULL };

    /// Whether every value meets it.
    pub fn is_trivial(&self) -> bool {
        self.types.contains(TypeSet::VARIABLE)
            && !self.describes_arrays()
            && self.class.is_none()
            && self.range == Range::FULL
    }

    /// Whether an array must be walked to check it.
    pub fn describes_arrays(&self) -> bool {
        (self.keys, self.elements) != (ANY_KEY, TypeSet::MIXED)
    }
}

/// For example `null|int[0..255]`, `array<int, float>`, `object<Shape>`, and for exactly that class `object<=Shape>`.
impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut detailed = Vec::new();
        if self.range != Range::FULL {
            detailed.push((TypeSet::INT, format!("int[{}]", self.range)));
        }
        if self.describes_arrays() {
            detailed.push((TypeSet::ARRAY, format!("array<{}, {}>", self.keys, self.elements)));
        }
        if let Some(Class { name, is_exact }) = &self.class {
            let mark = if *is_exact { "=" } else { "" };
            detailed.push((TypeSet::OBJECT, format!("object<{mark}{}>", String::from_utf8_lossy(name))));
        }
        let plain = detailed.iter().fold(self.types, |plain, &(types, _)| plain - types);
        let plain = (!plain.is_empty() || detailed.is_empty()).then(|| plain.to_string());
        let parts: Vec<_> = plain.into_iter().chain(detailed.into_iter().map(|(_, text)| text)).collect();
        f.write_str(&parts.join("|"))
    }
}

impl Pipeline {
    /// For each function of `program`, the claims about each instruction, or none if it is too large to analyse.
    pub fn claims(&self, program: &Program, builtins: &dyn Builtins) -> Vec<Vec<Claims>> {
        self.analyse(program, builtins, |function, inference| match inference {
            Some(inference) => (0..function.code.len() as Pc).map(|pc| claims_at(function, inference, pc)).collect(),
            None => Vec::new(),
        })
    }
}

fn claims_at(function: &Function, inference: &Inference, pc: Pc) -> Claims {
    let instr = &function.code[pc as usize];
    let names = inference.ssa.names(pc);
    let facts = function.facts_at(pc);
    let claim = |value: Option<_>, published: TypeSet| {
        let claim = value.map_or(Claim::ANYTHING, |value| inference.value(value).claim());
        Claim { types: claim.types & published, ..claim }
    };
    let result = match (instr.dst, names.assigned) {
        (Operand::Temp(_), _) => claim(names.result, facts.result),
        // Assigning through a reference may coerce the value.
        (_, Some(_)) if !facts.overwritten.contains(TypeSet::REF) => claim(names.assigned, facts.result),
        _ => claim(names.assigned, TypeSet::all()),
    };
    let input = |position: usize| match instr.inputs()[position] {
        Operand::None | Operand::Const(_) => Claim::ANYTHING,
        Operand::This => inference.input(pc, position).claim(),
        _ => claim(names.inputs[position], facts.inputs[position]),
    };
    // In `$a = $a++` the assignment has the last word.
    let changed = claim(names.changed.filter(|_| instr.dst != instr.a), TypeSet::all());
    Claims { inputs: [0, 1, 2].map(input), changed, result }
}
