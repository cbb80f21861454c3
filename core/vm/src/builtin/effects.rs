//! What a built-in may do besides giving its result, which decides how it is folded and how compiled code calls it.

use jitlab_bytecode::{Param, TypeSet};

use super::Builtin;
use crate::{Thrown, Vm};

bitflags::bitflags! {
    /// What a call may do, given arguments that need no coercion.
    ///
    /// Only `PURE` is taken on trust. The rest follow from what the Rust signature gives the function to work with.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// Declared by `#[builtin(pure)]`. Unless it raises something or meets an object, it changes nothing, and its
        /// result depends on its arguments alone and is never much larger than they are. So calls on literals fold.
        const PURE = 1 << 0;
        /// It may change the references and objects that it can reach from its arguments.
        const WRITES_THROUGH_ARGUMENTS = 1 << 1;
        /// It returns [`OrBadArgument`].
        const THROWS = 1 << 2;
        /// It has the VM, an object, a callable or variadic arguments. So it may warn, throw or run PHP, and needs a
        /// frame.
        const RUNS_PHP = 1 << 3;
    }
}

/// A built-in that compiled code may replace with a few instructions. `#[builtin(intrinsic = Sqrt)]` declares one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Abs,
    ArrayKeyExists,
    Ceil,
    Chr,
    Count,
    /// What `new` calls for a class without a constructor.
    DoNothing,
    Floor,
    IntDiv,
    Max,
    Min,
    Ord,
    Sqrt,
    Strlen,
    TypeIs(TypeSet),
}

/// The result of a built-in that needs no VM, except to throw a `ValueError`.
///
/// It must fail before it has changed anything: compiled code calls it without a frame, and on a failure the
/// interpreter calls it again.
pub type OrBadArgument<T> = Result<T, BadArgument>;

#[derive(Clone, Copy, Debug)]
pub struct BadArgument {
    /// From one.
    number: usize,
    complaint: &'static str,
}

impl BadArgument {
    pub const fn new(number: usize, complaint: &'static str) -> Self {
        Self { number, complaint }
    }

    /// Throws it in the name of the running built-in.
    #[cold]
    pub fn throw(self, vm: &mut Vm) -> Thrown {
        vm.argument_error("ValueError", self.number, self.complaint)
    }
}

impl Builtin {
    pub fn effects(&'static self) -> Effects {
        let params = &self.signature().params;
        let mut effects = self.declared_effects;
        // Resolving a callable may autoload.
        if params.iter().any(|param| param.ty.as_ref().is_some_and(|ty| ty.callable)) {
            effects |= Effects::RUNS_PHP;
        }
        let is_pure = effects.contains(Effects::PURE);
        if params.iter().any(|param| param.by_ref || (!is_pure && may_reach_shared_values(param))) {
            effects |= Effects::WRITES_THROUGH_ARGUMENTS;
        }
        effects
    }
}

/// An array may hold references and objects.
fn may_reach_shared_values(param: &Param) -> bool {
    param.ty.as_ref().is_none_or(|ty| ty.possible().intersects(TypeSet::ARRAY | TypeSet::OBJECT))
}
