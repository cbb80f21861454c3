//! What the builder knows about a PHP value, and about each slot of the frames, at one point in the code.

pub(crate) mod guards;
pub(crate) mod operands;
pub(crate) mod ownership;

use jitlab_bytecode::TypeSet;
use jitlab_hir::{Cell, Value};
use jitlab_vm::{Class, Function};

/// Who holds the count that keeps a value alive. A borrowed value must be counted before its holder lets go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// The value itself, or it needs no count.
    Itself,
    Slot(u32),
    /// An element, a property or a reference: good until something is released, changed or called.
    Heap,
    /// A literal, a constant or a static variable's reference, which lasts as long as the request.
    Forever,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Nothing,
    /// If it is an object, it is of exactly this class.
    Class(&'static Class),
    /// In a call window: the function, or one that takes its arguments in just the same way.
    Callee(&'static Function),
    /// A place that specialized code computed, so it is on the heap and nothing is pending.
    HeapPlace,
}

impl Known {
    pub fn class(self) -> Option<&'static Class> {
        if let Self::Class(class) = self { Some(class) } else { None }
    }

    pub fn callee(self) -> Option<&'static Function> {
        if let Self::Callee(function) = self { Some(function) } else { None }
    }
}

/// A PHP value, with what HIR does not say of it.
#[derive(Clone, Copy, Debug)]
pub struct Val {
    pub value: Value,
    /// The value's own.
    pub types: TypeSet,
    pub known: Known,
    pub holder: Holder,
}

impl Val {
    pub fn is(self, types: TypeSet) -> bool {
        types.contains(self.types)
    }

    pub fn may_be_counted(self) -> bool {
        self.types.intersects(TypeSet::COUNTED)
    }

    pub fn held_by(self, holder: Holder) -> Self {
        Self { holder: if self.may_be_counted() { holder } else { Holder::Itself }, ..self }
    }
}

/// A cell, with its base if it has one.
#[derive(Clone, Copy)]
pub struct Address {
    pub cell: Cell,
    pub base: Option<Value>,
}

impl Address {
    pub fn new(cell: Cell, base: Value) -> Self {
        Self { cell, base: Some(base) }
    }

    pub fn fixed(cell: Cell) -> Self {
        Self { cell, base: None }
    }

    pub fn of_slot(slot: u32) -> Self {
        Self::fixed(Cell::Slot(slot))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// Empty if the slot is dead.
    pub types: TypeSet,
    pub known: Known,
    /// Always there if the frame is stale or the value is borrowed.
    pub value: Option<Value>,
    /// Whether the frame holds this same value.
    pub is_stored: bool,
    pub holder: Holder,
    /// Changes whenever the slot is written, so that a loop can tell what it leaves alone.
    pub version: u32,
}

impl Slot {
    pub const DEAD: Self = Self::in_frame(TypeSet::empty());

    pub const fn in_frame(types: TypeSet) -> Self {
        Self { types, known: Known::Nothing, value: None, is_stored: true, holder: Holder::Itself, version: 0 }
    }

    pub fn holding(val: Val, version: u32) -> Self {
        Self {
            types: val.types,
            known: val.known,
            value: Some(val.value),
            is_stored: false,
            holder: val.holder,
            version,
        }
    }

    pub fn is_dead(&self) -> bool {
        self.types.is_empty()
    }

    pub fn is_borrowed(&self) -> bool {
        self.holder != Holder::Itself
    }

    pub fn val(&self) -> Option<Val> {
        self.value.map(|value| Val { value, types: self.types, known: self.known, holder: self.holder })
    }

    /// Takes in a narrower view of the value that it has.
    pub fn narrow_to(&mut self, view: Val) {
        self.types = view.types;
        self.value = Some(view.value);
        self.known = view.known;
        self.holder = view.held_by(self.holder).holder;
    }
}

/// The slots of the region's frame, and above them those of the frames that it inlines.
///
/// A call window's first slot stands for two header words: its payload is the function, and its "tag" is the argument
/// count and the flags. Its second is `this`, and its fourth the closure.
#[derive(Clone, Default)]
pub struct State(Vec<Slot>);

impl State {
    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn live(&self) -> impl Iterator<Item = (u32, &Slot)> {
        (0..).zip(&self.0).filter(|(_, slot)| !slot.is_dead())
    }

    pub fn truncate(&mut self, len: u32) {
        self.0.truncate(len as usize);
    }
}

impl std::ops::Index<u32> for State {
    type Output = Slot;

    fn index(&self, slot: u32) -> &Slot {
        self.0.get(slot as usize).unwrap_or(&Slot::DEAD)
    }
}

impl std::ops::IndexMut<u32> for State {
    fn index_mut(&mut self, slot: u32) -> &mut Slot {
        if slot >= self.len() {
            self.0.resize(slot as usize + 1, Slot::DEAD);
        }
        &mut self.0[slot as usize]
    }
}
