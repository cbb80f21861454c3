//! What the JIT keeps when it is asked to explain itself: what each stretch of code does and why, which guards have
//! failed, and why regions were compiled again.
//!
//! Code that is compiled with this stores the number of each [`Place`] in the VM's position as it gets there. Each of
//! its guards has an exit of its own, which also saves the word that was tested.

use std::cell::RefCell;
use std::rc::Rc;

use jitlab_bytecode::TypeSet;
use jitlab_hir::{Check, Refusal, Resume};
use jitlab_vm::code::op::Op;
use jitlab_vm::{Class, Function};
use rustc_hash::FxHashMap;

/// The number of the first place. It fits an instruction, is below any address, and stands out in a listing.
pub const FIRST_PLACE: usize = 0x7e00_0000;

pub type SharedEvidence = Rc<RefCell<Evidence>>;

/// Its functions last only as long as the engine's cache, so it is to be read after each request.
#[derive(Default)]
pub struct Evidence {
    /// In the order of their numbers.
    pub places: Vec<Place>,
    /// By the exit's index.
    pub exits: FxHashMap<usize, TakenExit>,
    pub recompilations: Vec<Recompilation>,
    pub(crate) guards: FxHashMap<usize, Guard>,
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub function: &'static Function,
    pub op: &'static Op,
}

pub struct Place {
    /// The inlined calls that lead here, and last the instruction itself.
    pub path: Vec<Instruction>,
    pub work: Work,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// The code of a back end that does not speculate.
    Template,
    Specialized,
    Generic(Refusal),
    /// A call of PHP that is not inlined.
    Call(Refusal),
    Builtin(&'static str),
}

/// What a guard lets through.
#[derive(Clone)]
pub enum Expectation {
    Types(TypeSet),
    Classes(Vec<&'static Class>),
    /// An object that passes this declared type.
    Declared(String),
    Callees(Vec<&'static Function>),
    NoOverflow,
    Other(Option<Check>),
}

/// What it has refused.
#[derive(Clone, Copy)]
pub enum Witness {
    Type(TypeSet),
    Class(&'static Class),
    Callee(&'static Function),
}

#[derive(Clone)]
pub(crate) struct Guard {
    pub expected: Expectation,
    /// Whether the first word that the exit saves is the one that was tested.
    pub has_witness: bool,
}

pub struct TakenExit {
    pub at: Instruction,
    pub resume: Resume,
    /// For a guard: what it expected, and the first thing that it saw instead.
    pub guard: Option<(Expectation, Option<Witness>)>,
    pub count: u64,
}

/// A region was thrown away, because an exit of it was taken too often.
pub struct Recompilation {
    pub region: &'static Function,
    pub at: Instruction,
    pub resume: Resume,
}

impl Evidence {
    /// Gives its number.
    pub(crate) fn add_place(&mut self, place: Place) -> usize {
        self.places.push(place);
        FIRST_PLACE + self.places.len() - 1
    }

    /// # Safety
    /// `first_saved` is the first word that the exit has just stored.
    pub(crate) unsafe fn note_exit(&mut self, exit: usize, at: Instruction, resume: Resume, first_saved: u64) {
        let describe = |guard: &Guard| {
            // SAFETY: the word is what the guard compared with its expectation.
            let witness = guard.has_witness.then(|| unsafe { guard.expected.witness(first_saved) }).flatten();
            (guard.expected.clone(), witness)
        };
        let first = || TakenExit { at, resume, guard: self.guards.get(&exit).map(describe), count: 0 };
        self.exits.entry(exit).or_insert_with(first).count += 1;
    }
}

impl Expectation {
    /// # Safety
    /// The word is a tag, a class or a function, as the expectation implies. A class may be zero.
    unsafe fn witness(&self, word: u64) -> Option<Witness> {
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Self::Types(_) => {
                    let tags = jitlab_vm::Tag::ALL;
                    tags.into_iter()
                        .find(|&tag| tag as u64 == word)
                        .map(|tag| Witness::Type(jitlab_hir::tags::set_of(tag)))
                }
                Self::Classes(_) | Self::Declared(_) => (word as *const Class).as_ref().map(Witness::Class),
                Self::Callees(_) => (word as *const Function).as_ref().map(Witness::Callee),
                Self::NoOverflow | Self::Other(_) => None,
            }
        }
    }
}
