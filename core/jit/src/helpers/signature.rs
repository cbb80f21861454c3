//! A helper's address, with what a caller must know: the registers that it takes and gives, and what it writes.

use std::mem::ManuallyDrop;

use jitlab_lir::AliasSet;
use jitlab_vm::generic::Generic;
use jitlab_vm::tier::Status;
use jitlab_vm::{Array, Object, Str, Tag, Value};

#[derive(Clone, Copy)]
pub struct Helper {
    pub(super) function: *const (),
    /// How many integer registers its arguments fill.
    pub argument_words: usize,
    pub result_words: usize,
    pub writes: AliasSet,
}

impl Helper {
    /// An instruction's generic implementation.
    pub fn generic(implementation: Generic) -> Self {
        Self { function: implementation as *const (), argument_words: 3, result_words: 1, writes: super::RUNS_PHP }
    }

    pub fn address(self) -> usize {
        self.function as usize
    }
}

/// A type that the C calling convention passes in integer registers. A helper may take and give no other.
pub trait InRegisters: Sized {
    const WORDS: usize = size_of::<Self>().div_ceil(size_of::<usize>());
}

macro_rules! in_registers {
    ($($type:ty),*) => { $(impl InRegisters for $type {})* };
}

in_registers!((), bool, i32, u32, i64, u64, usize, Status, Tag, Str, Array, Object, Value);

impl<T> InRegisters for &T {}
impl<T> InRegisters for &mut T {}
impl<T> InRegisters for Option<&T> {}
impl<T> InRegisters for *const T {}
impl<T> InRegisters for *mut T {}
impl<T: InRegisters> InRegisters for ManuallyDrop<T> {}

/// Declares constants of type [`Helper`]. The compiler checks each signature against its function.
macro_rules! helpers {
    ($($name:ident: $($function:ident)::+($($param:ty),*) $(-> $result:ty)?, $writes:expr;)*) => {$(
        pub const $name: Helper = {
            let function: unsafe extern "C" fn($($param),*) $(-> $result)? = $($function)::+;
            Helper {
                function: function as *const (),
                argument_words: 0 $(+ <$param as InRegisters>::WORDS)*,
                result_words: 0 $(+ <$result as InRegisters>::WORDS)?,
                writes: $writes,
            }
        };
    )*};
}

pub(super) use helpers;
