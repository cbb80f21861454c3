//! The opcode table: for each opcode its result, operands, immediate, control flow and effects.
//!
//! Names of classes, functions and constants are fully qualified string literals without the leading backslash, in the
//! case that the source used. `self`, `parent` and `static` are those words in lower case.

use crate::{BinaryOp, Effects, RunsPhp};

/// What an instruction does with one of its operands `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Unused,
    /// Reads the value, through a reference. An undefined variable warns and reads as null.
    Read,
    /// As `Read`, without the warning.
    Quiet,
    /// As `Read`, or absent.
    Optional,
    /// As `Read`, but a temporary that holds a reference is stored as that reference.
    Element,
    /// Something to change: a variable, `This`, or a temporary holding a place or a value.
    /// Nothing but other links of the chain may run between making a place and using it.
    Place,
    /// A variable that the instruction changes.
    Variable,
    /// A temporary holding engine state: a call window, an iterator, an array or closure being built.
    State,
}

/// What `dst` may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Nothing,
    /// A temporary, a variable (assigned once the operands are released), or absent to drop the result.
    Value,
    /// A temporary.
    Temp,
    /// A temporary that points at a place and owns nothing.
    Place,
    /// The first temporary of a call window.
    Window,
    /// Two temporaries: the subject, and after it a position that needs no release.
    Iterator,
    /// A temporary holding the error level that `@` must restore.
    Silence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    Unused,
    Number,
    Comparison,
    UpdateOp,
    CastKind,
    Access,
    VariableScope,
    IncludeKind,
    TypeSet,
    Function,
    Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump,
    /// Goes to `target` or to the next instruction. Its result, if any, is written only in the second case.
    Branch,
    /// Returns or throws.
    Stop,
}

#[derive(Debug)]
pub struct OpcodeInfo {
    pub name: &'static str,
    pub output: Output,
    pub roles: [Role; 3],
    pub immediate: Immediate,
    pub flow: Flow,
    pub runs_php: RunsPhp,
    pub effects: Effects,
}

macro_rules! opcodes {
    ($(
        $(#[$doc:meta])*
        $name:ident: $output:ident [$($role:ident),*] $immediate:ident $flow:ident $runs_php:ident [$($effect:ident),*];
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Opcode { $($(#[$doc])* $name),* }

        impl Opcode {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        static TABLE: &[OpcodeInfo] = &[$(OpcodeInfo {
            name: stringify!($name),
            output: Output::$output,
            roles: padded(&[$(Role::$role),*]),
            immediate: Immediate::$immediate,
            flow: Flow::$flow,
            runs_php: RunsPhp::$runs_php,
            effects: Effects::empty()$(.union(Effects::$effect))*,
        }),*];
    };
}

const fn padded(roles: &[Role]) -> [Role; 3] {
    let mut all = [Role::Unused; 3];
    all.split_at_mut(roles.len()).0.copy_from_slice(roles);
    all
}

// Name: result [operands] immediate, flow, when it may run PHP, [effects].
opcodes! {
    Nop: Nothing [] Unused Next Never [];
    Move: Value [Read] Unused Next Never [];
    MoveQuiet: Value [Quiet] Unused Next Never [];
    /// Releases a value or an iterator.
    Free: Nothing [State] Unused Next Never [];
    /// Throws outside an object, unless `x` is 1, when it gives null.
    LoadThis: Value [] Number Next Maybe [ENGINE];

    // `$v += e` on a plain variable is `Add v, v, e`, and likewise for the rest. `-e` is `Mul e, -1`.
    Add: Value [Read, Read] Unused Next UnlessNumbers [];
    Sub: Value [Read, Read] Unused Next UnlessNumbers [];
    Mul: Value [Read, Read] Unused Next UnlessNumbers [];
    Div: Value [Read, Read] Unused Next UnlessDivisible [];
    Mod: Value [Read, Read] Unused Next UnlessIntsDivisible [];
    Pow: Value [Read, Read] Unused Next Maybe [];
    /// Appends in place when `a` is a temporary or is `dst`, so interpolation is a chain of these.
    Concat: Value [Read, Read] Unused Next Maybe [];
    BitAnd: Value [Read, Read] Unused Next UnlessInts [];
    BitOr: Value [Read, Read] Unused Next UnlessInts [];
    BitXor: Value [Read, Read] Unused Next UnlessInts [];
    Shl: Value [Read, Read] Unused Next UnlessShiftable [];
    Shr: Value [Read, Read] Unused Next UnlessShiftable [];
    Compare: Value [Read, Read] Comparison Next UnlessComparable [];
    Spaceship: Value [Read, Read] Unused Next UnlessOrdered [];
    Not: Value [Read] Unused Next UnlessTestable [];
    BitNot: Value [Read] Unused Next UnlessInts [];
    Cast: Value [Read] CastKind Next UnlessCastable [];
    /// `is_int` and its kin, and `=== null`, `=== true` and `=== false`.
    TypeIs: Value [Read] TypeSet Next Never [];
    /// `isset` of a variable or of a value that was fetched quietly.
    Isset: Value [Quiet] Unused Next Never [];
    /// `b` is a class name or an object. It is never autoloaded.
    InstanceOf: Value [Read, Read] Unused Next Maybe [ENGINE];
    /// `count` with one argument, where the name can mean nothing else.
    Count: Value [Read] Unused Next UnlessArray [];
    Strlen: Value [Read] Unused Next UnlessString [];

    Jump: Nothing [] Unused Jump Never [];
    JumpIfTrue: Nothing [Read] Unused Branch UnlessTestable [];
    JumpIfFalse: Nothing [Read] Unused Branch UnlessTestable [];
    JumpIfCompare: Nothing [Read, Read] Comparison Branch UnlessComparable [];
    /// Not the same as the opposite comparison, when an operand is NaN.
    JumpUnlessCompare: Nothing [Read, Read] Comparison Branch UnlessComparable [];
    /// Jumps if the value's type is in the set. `??` and `?->` use it on a peeked temporary.
    JumpIfType: Nothing [Read] TypeSet Branch Never [];
    /// Throws `UnhandledMatchError`.
    MatchError: Nothing [Quiet] Unused Stop Maybe [];

    /// An empty array with room for `x` elements.
    NewArray: Temp [] Number Next Never [ALLOCATES];
    /// Adds `b` under the key `c`, or under the next index, to the array being built in `a`.
    AddElement: Nothing [State, Element, Optional] Unused Next Maybe [EXTENDS_ARRAY];
    AddSpread: Nothing [State, Read] Unused Next Maybe [EXTENDS_ARRAY];
    GetDim: Value [Read, Read] Unused Next Maybe [ELEMENT];
    /// For `??` and the inner links of `isset` and `empty`. With `x` = 1 it is the last link of `empty`, which takes odd
    /// keys as `isset` does.
    GetDimQuiet: Value [Quiet, Read] Number Next Maybe [ELEMENT];
    /// For destructuring: what is not an array or an object gives null.
    GetListItem: Value [Read, Read] Unused Next Maybe [ELEMENT];
    IssetDim: Value [Quiet, Read] Unused Next Maybe [ELEMENT];
    /// The place `a[b]`, or `a[]`.
    DimPlace: Place [Place, Optional] Access Next Maybe [ELEMENT];
    /// `a[b] = c`, or `a[] = c`. `c` is copied before `a` is touched, so `$a[] = $a` needs no care.
    SetDim: Value [Place, Optional, Read] Unused Next Maybe [ELEMENT];
    UpdateDim: Value [Place, Optional, Optional] UpdateOp Next Maybe [ELEMENT, UPDATES];
    UnsetDim: Nothing [Place, Read] Unused Next Maybe [ELEMENT];

    GetProp: Value [Read, Read] Unused Next Maybe [PROPERTY];
    /// With `x` = 1 it is the last link of `empty`, which a built-in class may answer its own way.
    GetPropQuiet: Value [Quiet, Read] Number Next Maybe [PROPERTY];
    IssetProp: Value [Quiet, Read] Unused Next Maybe [PROPERTY];
    PropPlace: Place [Place, Read] Access Next Maybe [PROPERTY];
    SetProp: Value [Place, Read, Read] Unused Next Maybe [PROPERTY];
    UpdateProp: Value [Place, Read, Optional] UpdateOp Next Maybe [PROPERTY, UPDATES];
    UnsetProp: Nothing [Place, Read] Unused Next Maybe [PROPERTY];

    /// `a::$b`, where `a` is a class name or an object.
    GetStaticProp: Value [Read, Read] Unused Next Maybe [ENGINE];
    GetStaticPropQuiet: Value [Read, Read] Unused Next Maybe [ENGINE];
    StaticPropPlace: Place [Read, Read] Access Next Maybe [ENGINE];
    GetClassConstant: Value [Read, Read] Unused Next Maybe [ENGINE];
    /// `a::class`, for an object, `self`, `parent` or `static`.
    GetClassName: Value [Read] Unused Next Maybe [ENGINE];
    /// `b` is the global name to fall back on, for an unqualified name in a namespace.
    GetConstant: Value [Read, Optional] Unused Next Maybe [ENGINE];

    /// The variable named `a`: `$$a`, or `$GLOBALS[a]` and the superglobals.
    GetVariable: Value [Read] VariableScope Next Maybe [ENGINE];
    GetVariableQuiet: Value [Read] VariableScope Next Maybe [ENGINE];
    VariablePlace: Place [Read] VariableScope Next Maybe [ENGINE];
    UnsetVariable: Nothing [Read] VariableScope Next Maybe [ENGINE];
    /// A copy of all of `$GLOBALS`.
    GetGlobals: Value [] Unused Next Maybe [ALLOCATES, ENGINE];

    /// Assigns to a place. The result is the value stored, after any coercion.
    Assign: Value [Place, Read] Unused Next Maybe [];
    /// `++` and `--` of a variable, any update of another place, and a compound assignment whose result is used.
    Update: Value [Place, Optional] UpdateOp Next UnlessStepped [UPDATES];
    Unset: Nothing [Variable] Unused Next Never [OVERWRITES];
    /// Makes the place a reference, if it is not one, and gives that reference.
    MakeRef: Temp [Place] Unused Next Never [BINDS, GIVES_REFERENCE];
    /// Binds the place to the reference in the temporary `b`. A plain value there is assigned, with a notice.
    BindRef: Nothing [Place, Element] Unused Next Maybe [];
    /// If static variable `x` has its first value, binds `a` to it and jumps.
    BindStatic: Nothing [Variable] Number Branch Never [BINDS, ENGINE];
    /// Gives static variable `x` its first value, unless it has got one meanwhile, and binds `a` to it.
    InitStatic: Nothing [Variable, Read] Number Next Never [BINDS, ENGINE];

    /// Opens a call window. `b` is the global name to fall back on.
    InitFunction: Window [Read, Optional] Unused Next Maybe [ENGINE];
    InitMethod: Window [Read, Read] Unused Next Maybe [ENGINE];
    InitStaticMethod: Window [Read, Read] Unused Next Maybe [ENGINE];
    /// Opens a window for `parent::$a::get()`, or with `x` = 1 for `parent::$a::set()`.
    InitParentHook: Window [Read] Number Next Maybe [ENGINE];
    InitCallable: Window [Read] Unused Next Maybe [ENGINE];
    /// An object of class `a`, not yet constructed.
    New: Temp [Read] Unused Next Maybe [ALLOCATES, ENGINE];
    /// Opens a window for the constructor of the peeked object `a`, or for a function that does nothing.
    InitConstructor: Window [State] Unused Next Maybe [ENGINE];
    /// Passes variable `a` as argument `x` of the peeked window `b`, by reference if the callee wants that.
    /// Any other instruction passes a value by writing the argument's temporary.
    SendVar: Temp [Variable, State] Number Next Maybe [BINDS, GIVES_REFERENCE, ASKS_CALLEE];
    /// Passes the result `a` of a call or of `=&` as argument `x`, or the one named `c`, of the peeked window `b`. A
    /// reference stays one if the callee wants that, and a value that it would have wanted to change gets a notice.
    SendResult: Temp [Element, State, Optional] Number Next Maybe [GIVES_REFERENCE, ASKS_CALLEE];
    /// Jumps if the callee in the peeked window takes by reference argument `x`, or the one named `b`.
    JumpIfByRef: Nothing [State, Optional] Number Branch Never [ASKS_CALLEE];
    /// Calls window `a` with `x` arguments. `dst` is the window's first temporary.
    Call: Temp [State] Number Next Maybe [];
    /// As `Call`, but gives the reference if the callee returns one.
    CallForRef: Temp [State] Number Next Maybe [GIVES_REFERENCE];
    /// For `...` and named arguments: calls window `a` with the array `b`, built just above the window's header by
    /// `AddElement` (positional) and `AddArguments`. With `x` = 1 it gives the reference if the callee returns one.
    CallWithArray: Temp [State, State] Number Next Maybe [];
    /// Adds to the argument array `a` the value `b` under the name `c`, or without `c` all that `b` holds.
    AddArguments: Nothing [State, Element, Optional] Unused Next Maybe [EXTENDS_ARRAY];
    /// `f(...)`: turns window `a` into a closure, in the window's first temporary.
    CallableToClosure: Temp [State] Unused Next Maybe [ALLOCATES];
    /// A closure over function `x`, bound to the current object and scope.
    MakeClosure: Temp [] Function Next Never [ALLOCATES, ENGINE];
    /// Sets capture `x` of the peeked closure `a` to a value, or to the reference in a temporary.
    Capture: Nothing [State, Element] Number Next Never [ENGINE];
    /// An arrow function's capture, which leaves an undefined variable undefined.
    CaptureQuiet: Nothing [State, Quiet] Number Next Never [ENGINE];
    /// In a closure's prologue: sets the still undefined variable `a` to capture `x`.
    LoadCapture: Nothing [Variable] Number Next Never [OVERWRITES, ENGINE];

    /// Jumps over the code for a default value, if the parameter was passed.
    JumpIfPassed: Nothing [Variable] Unused Branch Never [ENGINE];
    /// Checks and coerces the parameter `a` against its declared type: each element, if it is variadic.
    CheckParam: Nothing [Variable] Unused Next Maybe [ENGINE];
    /// Checks and coerces a result against the declared type. Without `a`: the function ended with no `return`.
    CheckReturn: Value [Optional] Unused Next Maybe [ENGINE];
    /// No other temporary is alive here. A function that returns by reference passes a temporary that holds one.
    Return: Nothing [Element] Unused Stop Maybe [LEAVES_FRAME];

    /// Ends a generator function's prologue: suspends the frame and returns the `Generator`.
    StartGenerator: Nothing [] Unused Next Maybe [ALLOCATES, LEAVES_FRAME];
    /// Yields `a` under the key `b`, and gives what is sent in.
    Yield: Value [Element, Optional] Unused Next Maybe [LEAVES_FRAME];
    YieldFrom: Value [Read] Unused Next Maybe [LEAVES_FRAME];

    /// Starts `foreach` by value. Whatever the subject is, the iterator must be freed.
    IterInit: Iterator [Read] Unused Next Maybe [];
    /// Starts `foreach` by reference, over the reference or value in the temporary `a`.
    IterInitRef: Iterator [Element] Unused Next Maybe [];
    /// Gives the next value of the peeked iterator, or jumps if there is none.
    IterNext: Value [State] Unused Branch Maybe [];
    IterNextRef: Temp [State] Unused Branch Maybe [GIVES_REFERENCE];
    /// The key of the value just given. It directly follows `IterNext` or `IterNextRef`.
    IterKey: Value [State] Unused Next Maybe [];

    Throw: Nothing [Read] Unused Stop Maybe [];
    /// Ends a `finally` that was entered by the exception `a`: throws it again, whatever it is.
    Rethrow: Nothing [State] Unused Stop Maybe [];
    /// A `finally` entered by `b` has itself thrown the peeked `a`: makes `b` the last previous exception of `a`.
    ChainException: Nothing [State, State] Unused Next Maybe [];
    BeginSilence: Silence [] Unused Next Never [ENGINE];
    EndSilence: Nothing [State] Unused Next Never [ENGINE];

    /// `exit`, however it is called. It goes on only if a hook replaces it.
    Exit: Value [Optional] Unused Next Maybe [ENGINE];
    Echo: Nothing [Read] Unused Next Maybe [ENGINE];
    /// Ends a statement under `declare(ticks=x)`.
    Tick: Nothing [] Number Next Maybe [ENGINE];
    /// `b` is the array of properties in `clone($a, $b)`.
    Clone: Value [Read, Optional] Unused Next Maybe [ALLOCATES];
    Include: Value [Read] IncludeKind Next Maybe [ENGINE];
    DeclareFunction: Nothing [] Function Next Maybe [ENGINE];
    /// Declares class `x`, unless this very declaration is already in force, and gives its name.
    DeclareClass: Value [] Class Next Maybe [ENGINE];
    DeclareConstant: Nothing [Read, Read] Number Next Maybe [ENGINE];
}

impl Opcode {
    #[inline]
    pub fn info(self) -> &'static OpcodeInfo {
        &TABLE[self as usize]
    }

    #[inline]
    pub fn jumps(self) -> bool {
        matches!(self.info().flow, Flow::Jump | Flow::Branch)
    }

    #[inline]
    pub fn falls_through(self) -> bool {
        matches!(self.info().flow, Flow::Next | Flow::Branch)
    }

    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::CallForRef | Self::CallWithArray)
    }

    /// Whether any PHP value can stand in for the instruction. The rest make or move engine state that others rely on.
    pub fn is_replaceable(self) -> bool {
        use Opcode::*;
        let info = self.info();
        match (info.flow, info.output) {
            _ if self.is_call() || self == BeginSilence => true,
            _ if matches!(self, StartGenerator | CheckParam | CheckReturn | JumpIfByRef | JumpIfPassed | LoadThis) => {
                false
            }
            _ if matches!(self, JumpIfType | BindStatic | InitStatic | BindRef | Unset | LoadCapture) => false,
            (Flow::Next, Output::Nothing | Output::Value) | (Flow::Branch, Output::Nothing) => true,
            _ => false,
        }
    }

    #[inline]
    pub fn binary(self) -> Option<BinaryOp> {
        BinaryOp::ALL.get((self as usize).wrapping_sub(Self::Add as usize)).copied()
    }
}

const _: () =
    assert!(Opcode::Shr as usize - Opcode::Add as usize == BinaryOp::Shr as usize, "the operators are in one run");

impl From<BinaryOp> for Opcode {
    fn from(op: BinaryOp) -> Self {
        Self::ALL[Self::Add as usize + op as usize]
    }
}
