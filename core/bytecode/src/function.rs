//! Compiled functions, and the file that holds them.

use crate::{
    Annotations, Bytes, ClassDecl, Expression, HEADER_SLOTS, Instr, Literal, Operand, Pc, THIS_SLOT, TypeDecl, TypeSet,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub u32);

/// One source file, or the code of one `eval`.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub file: Bytes,
    /// Every function, method, closure and constant expression. [`Program::MAIN`] is the top-level code.
    pub functions: Vec<Function>,
    pub classes: Vec<ClassDecl>,
    /// Functions that exist before the first statement runs. They have no `DeclareFunction`.
    pub hoisted_functions: Vec<FunctionId>,
    /// Classes that may be declared before the first statement runs. They have a `DeclareClass` as well.
    pub hoisted_classes: Vec<ClassId>,
    pub notices: Vec<Notice>,
    /// Those of `const` statements. `DeclareConstant` has an index here, plus one, or zero.
    pub constant_annotations: Vec<Annotations>,
}

impl Program {
    pub const MAIN: FunctionId = FunctionId(0);

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    pub fn class(&self, id: ClassId) -> &ClassDecl {
        &self.classes[id.0 as usize]
    }
}

/// A warning or deprecation from compiling.
#[derive(Clone, Debug)]
pub struct Notice {
    /// One of PHP's `E_*` values.
    pub level: u32,
    pub message: String,
    pub line: u32,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FunctionFlags: u16 {
        const STRICT_TYPES = 1 << 0;
        const GENERATOR = 1 << 1;
        const RETURNS_REF = 1 << 2;
        const CLOSURE = 1 << 3;
        /// A static method or closure.
        const STATIC = 1 << 4;
        /// A file or `eval`, whose variables are its includer's.
        const TOP_LEVEL = 1 << 5;
        /// Its variables can be reached by name, so anything that runs PHP may read or change them: top-level code, and
        /// functions that use `$$`, `include`, `eval`, `compact`, `extract` or `get_defined_vars`.
        const DYNAMIC_VARIABLES = 1 << 6;
        /// Computes an [`crate::Initializer`], and does not show in backtraces.
        const CONSTANT_EXPRESSION = 1 << 7;
        /// A property's `get` or `set`.
        const HOOK = 1 << 8;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Param {
    /// Without the `$`.
    pub name: Bytes,
    pub ty: Option<TypeDecl>,
    pub by_ref: bool,
    pub variadic: bool,
    pub optional: bool,
    /// The function's own code computes the default that a call gets. This copy is for Reflection and messages.
    pub default: Option<Expression>,
    pub is_promoted: bool,
    pub annotations: Annotations,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub params: Vec<Param>,
    pub returns: Option<TypeDecl>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandlerKind {
    /// Its code tests the exception against each `catch`, and ends in `Rethrow` if none fits.
    Catch,
    /// Also entered when a suspended generator is destroyed. Other ways out of a `try` run their own copy of the code.
    Finally,
}

/// An exception in `start..end` releases the temporaries from `temp` up, lands in `temp`, and goes to `target`.
///
/// The same temporaries below `temp` are alive throughout the range. One `try` may need several ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub kind: HandlerKind,
    pub start: Pc,
    pub end: Pc,
    pub target: Pc,
    pub temp: u32,
}

/// What the optimizer proved about the slots that one instruction names, just before it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The slots `a`, `b` and `c` themselves: `REF` is not looked through.
    pub inputs: [TypeSet; 3],
    /// What a variable `dst` holds before it is assigned. Compiled code may leave a dead variable undefined if it held no
    /// count, so with any such type comes `UNDEF`, unless the instruction reads the variable too.
    pub overwritten: TypeSet,
    /// The value that the instruction computes. Arithmetic on ints that cannot overflow has `INT` alone.
    pub result: TypeSet,
    /// What holds of `a`, `b` and `c` whenever the value read from them is an int.
    pub bounds: [Bounds; 3],
}

bitflags::bitflags! {
    /// The parts of an integer's range that spare compiled code a check.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Bounds: u8 {
        const NON_NEGATIVE = 1 << 0;
        /// So dividing by it cannot fail.
        const POSITIVE = 1 << 1;
        /// From 0 to 63.
        const SHIFT_COUNT = 1 << 2;
    }
}

impl Facts {
    pub const UNKNOWN: Self = Self {
        inputs: [TypeSet::all(); 3],
        overwritten: TypeSet::all(),
        result: TypeSet::all(),
        bounds: [Bounds::empty(); 3],
    };
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Qualified for a function, bare for a method, `{closure:…}` as PHP names it, and empty for top-level code.
    pub name: Bytes,
    pub flags: FunctionFlags,
    pub line: u32,
    pub end_line: u32,
    pub annotations: Annotations,
    pub signature: Signature,
    /// Parameters first. On entry a missing optional parameter and every other variable are undefined, and a variadic
    /// parameter holds its array. Backtraces and `func_get_args` can read parameters at any time.
    pub variables: Vec<Bytes>,
    /// Enough for every window and argument.
    pub temp_count: u32,
    pub static_count: u32,
    /// The name of each static variable, and its first value if that is a literal.
    pub statics: Vec<(Bytes, Option<Literal>)>,
    /// The names of a closure's captures.
    pub captures: Vec<Bytes>,
    pub code: Vec<Instr>,
    pub literals: Vec<Literal>,
    /// The first handler whose range holds the instruction wins.
    pub handlers: Vec<Handler>,
    /// One for each instruction, or none at all.
    pub facts: Vec<Facts>,
}

impl Function {
    pub fn first_temp_slot(&self) -> u32 {
        HEADER_SLOTS + self.variables.len() as u32
    }

    pub fn slot_count(&self) -> u32 {
        self.first_temp_slot() + self.temp_count
    }

    /// Where in the frame an operand lives.
    pub fn slot(&self, operand: Operand) -> Option<u32> {
        match operand {
            Operand::None | Operand::Const(_) => None,
            Operand::This => Some(THIS_SLOT),
            Operand::Var(index) => Some(HEADER_SLOTS + index),
            Operand::Temp(index) | Operand::Peek(index) => Some(self.first_temp_slot() + index),
        }
    }

    #[inline]
    pub fn literal(&self, operand: Operand) -> Option<&Literal> {
        match operand {
            Operand::Const(index) => Some(&self.literals[index as usize]),
            _ => None,
        }
    }

    pub fn facts_at(&self, pc: Pc) -> Facts {
        self.facts.get(pc as usize).copied().unwrap_or(Facts::UNKNOWN)
    }

    /// Whether the instruction is a call whose result the very next one frees.
    pub fn discards_result(&self, pc: Pc) -> bool {
        match &self.code[pc as usize..] {
            [call, next, ..] => call.is_call_discarded_by(next),
            _ => false,
        }
    }

    pub fn handlers_at(&self, pc: Pc) -> impl Iterator<Item = &Handler> {
        self.handlers.iter().filter(move |handler| (handler.start..handler.end).contains(&pc))
    }

    /// Where control may go next, exceptions aside.
    pub fn successors(&self, pc: Pc) -> impl Iterator<Item = Pc> + use<> {
        let instr = &self.code[pc as usize];
        instr.op.falls_through().then_some(pc + 1).into_iter().chain(instr.op.jumps().then_some(instr.target))
    }
}
