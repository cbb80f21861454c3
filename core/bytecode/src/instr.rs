//! Instructions and their operands.
//!
//! A frame is a row of slots: a header, the variables (parameters first), then the temporaries.
//!
//! A temporary is written, then consumed exactly once on every path, so who must release it is known without running
//! anything. An instruction consumes its operands even if it throws, and then writes no result.
//!
//! A call is built in a *window* of temporaries above all live ones: [`HEADER_SLOTS`] for the callee's header, then the
//! arguments. The window becomes the callee's frame without a copy, and the result comes back in its first slot.

use crate::{BinaryOp, Effects, Opcode};

pub const HEADER_SLOTS: u32 = 4;
/// What is iterated over, and the position in it.
pub const ITERATOR_SLOTS: u32 = 2;
pub const THIS_SLOT: u32 = 1;

/// The index of an instruction in its function.
pub type Pc = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    #[default]
    None,
    /// An index into the function's literals.
    Const(u32),
    /// A named variable, read in place. It may be undefined, or a reference. Writing it is PHP's assignment.
    Var(u32),
    /// A temporary. Reading it consumes it.
    Temp(u32),
    /// A temporary that is read and stays alive.
    Peek(u32),
    /// `$this`, in methods that are not static. Other code uses [`Opcode::LoadThis`].
    This,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instr {
    pub op: Opcode,
    pub dst: Operand,
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
    /// What the opcode's [`crate::Immediate`] says.
    pub x: u32,
    /// Meaningful if the opcode jumps.
    pub target: Pc,
    pub line: u32,
    /// It is the whole of `$a = $b` or `$a += $b`, which assigns even if an undefined operand's error handler throws.
    pub is_assignment: bool,
    /// It calls a built-in for which PHP has opcodes, so a stack trace leaves the callee out.
    pub hides_callee: bool,
}

impl Instr {
    pub const fn new(op: Opcode, line: u32) -> Self {
        let none = Operand::None;
        Self {
            op,
            dst: none,
            a: none,
            b: none,
            c: none,
            x: 0,
            target: 0,
            line,
            is_assignment: false,
            hides_callee: false,
        }
    }

    pub fn inputs(&self) -> [Operand; 3] {
        [self.a, self.b, self.c]
    }

    /// Whether the VM takes the two, side by side, for a call whose result is ignored. The callee may then give null in
    /// its place, and `#[NoDiscard]` warns.
    pub fn is_call_discarded_by(&self, next: &Self) -> bool {
        self.op.is_call() && next.op == Opcode::Free && next.a == self.dst
    }

    /// Whether it is a call that gives the reference if its callee returns one.
    pub fn calls_for_reference(&self) -> bool {
        self.op == Opcode::CallForRef || (self.op == Opcode::CallWithArray && self.x == 1)
    }

    pub fn may_give_reference(&self) -> bool {
        self.op.has(Effects::GIVES_REFERENCE) || self.calls_for_reference()
    }

    /// The temporaries that this instruction consumes, a call's arguments included.
    #[inline]
    pub fn consumed(&self) -> impl Iterator<Item = u32> + use<> {
        let arguments = match (self.op, self.a) {
            (Opcode::Call | Opcode::CallForRef, Operand::Temp(window)) => {
                window + HEADER_SLOTS..window + HEADER_SLOTS + self.x
            }
            _ => 0..0,
        };
        let named = self.inputs().into_iter().filter_map(|operand| match operand {
            Operand::Temp(temp) => Some(temp),
            _ => None,
        });
        named.chain(arguments)
    }
}

macro_rules! immediate {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The inverse of `as u32`.
            #[inline]
            pub fn decode(x: u32) -> Self {
                Self::ALL[x as usize]
            }
        }
    };
}

immediate!(
    /// `>` and `>=` swap their operands.
    Comparison { Equal, NotEqual, Identical, NotIdentical, Less, LessOrEqual }
);

immediate!(
    /// A read, a change and a write of one place. The first twelve are [`BinaryOp`]'s, in its order.
    UpdateOp {
        Add, Sub, Mul, Div, Mod, Pow, Concat, BitAnd, BitOr, BitXor, Shl, Shr,
        PreIncrement, PreDecrement, PostIncrement, PostDecrement,
    }
);

immediate!(CastKind { Bool, Int, Float, String, Array, Object });

immediate!(
    /// What the end of a chain of places will do, which decides what a missing element or property means.
    Access {
        Write,
        /// Read first, as by `+=`: a missing one warns.
        Update,
        /// Nothing is created.
        Unset,
        /// This very place is about to become a reference.
        Reference,
    }
);

immediate!(VariableScope { Local, Global });

immediate!(IncludeKind { Include, IncludeOnce, Require, RequireOnce, Eval });

impl UpdateOp {
    pub fn binary(self) -> Option<BinaryOp> {
        BinaryOp::ALL.get(self as usize).copied()
    }

    /// Whether the instruction's result is the old value.
    pub fn is_postfix(self) -> bool {
        matches!(self, Self::PostIncrement | Self::PostDecrement)
    }

    pub fn is_increment(self) -> bool {
        matches!(self, Self::PreIncrement | Self::PostIncrement)
    }
}

impl From<BinaryOp> for UpdateOp {
    fn from(op: BinaryOp) -> Self {
        Self::ALL[op as usize]
    }
}
