//! LIR's text form. The printer and the parser share the one table of names here.

mod parser;
mod printer;

pub use parser::{ParseError, parse};

use crate::{CheckedOp, FloatCondition, FloatOp, IntCondition, IntOp, Type, UnaryOp, Width};

macro_rules! names {
    ($($ty:ident { $($variant:ident $name:literal),+ })+) => {$(
        impl $ty {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $name),+ })
            }
        }
    )+};
}

names! {
    Type { Bool "bool", I64 "i64", F64 "f64" }
    Width { U8 "u8", U16 "u16", U32 "u32", I64 "i64", F64 "f64" }
    IntOp {
        Add "add", Sub "sub", Mul "mul", Div "div", Rem "rem", And "and", Or "or", Xor "xor",
        Shl "shl", ShrSigned "sar", ShrUnsigned "shr"
    }
    CheckedOp { Add "add", Sub "sub", Mul "mul" }
    FloatOp { Add "fadd", Sub "fsub", Mul "fmul", Div "fdiv" }
    UnaryOp {
        Not "not", BoolToInt "bool_to_int", IntToFloat "int_to_float", FloatToInt "float_to_int",
        FloatFromBits "from_bits", FloatToBits "to_bits", Abs "abs", Sqrt "sqrt", Floor "floor", Ceil "ceil"
    }
    IntCondition { Equal "eq", NotEqual "ne", Less "lt", LessOrEqual "le", Below "ult", BelowOrEqual "ule" }
    FloatCondition { Equal "feq", NotEqual "fne", Less "flt", LessOrEqual "fle" }
}
