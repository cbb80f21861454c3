//! What lowering knows about a PHP value, and about each slot of the frames, at one point in the code.

pub(crate) mod guards;
pub(crate) mod operands;
pub(crate) mod ownership;

use jitlab_bytecode::TypeSet;
use jitlab_lir::{AliasClass, IntCondition, IntOp, Type, UnaryOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::{Class, Function, Tag};

use super::builder::{Builder, memory};
use crate::tags::{set_of, sole_tag};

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
    /// A place that lowered code computed, so it is on the heap and nothing is pending.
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

/// A PHP value in SSA values. The tag is a constant if there is one type, and the payload is an `F64` if that is float.
#[derive(Clone, Copy, Debug)]
pub struct Val {
    pub types: TypeSet,
    pub payload: Value,
    pub tag: Value,
    pub known: Known,
    pub holder: Holder,
}

const WITHOUT_PAYLOAD: TypeSet = TypeSet::UNDEF.union(TypeSet::NULL).union(TypeSet::BOOL);

/// The address of a PHP value.
#[derive(Clone, Copy)]
pub struct Cell {
    pub base: Value,
    pub offset: i32,
    pub is_in_frame: bool,
}

impl Cell {
    pub fn on_heap(base: Value, offset: i32) -> Self {
        Self { base, offset, is_in_frame: false }
    }

    fn class(self, on_heap: AliasClass) -> AliasClass {
        if self.is_in_frame { memory::FRAME } else { on_heap }
    }

    pub fn load_tag(self, b: &mut Builder) -> Value {
        b.load(Width::I64, self.base, self.offset + layout::TAG, self.class(memory::TAG))
    }

    /// `tag` is the cell's, and is known to be among `types`.
    pub fn load(self, b: &mut Builder, tag: Value, types: TypeSet, holder: Holder) -> Val {
        let stored = b.constant(tag).map(|tag| set_of(Tag::ALL[tag as usize]));
        let types = stored.filter(|&stored| types.contains(stored)).unwrap_or(types);
        let width = if types == TypeSet::FLOAT { Width::F64 } else { Width::I64 };
        let payload = if WITHOUT_PAYLOAD.contains(types) {
            b.int(0)
        } else {
            b.load(width, self.base, self.offset, self.class(memory::PAYLOAD))
        };
        Val { types: TypeSet::all(), payload, tag, known: Known::Nothing, holder }.narrowed(b, types)
    }

    /// `old` is what the cell is known to hold, so that an unchanged tag need not be stored.
    pub fn store(self, b: &mut Builder, value: Val, old: TypeSet) {
        // A block without memory must not go on naming another that it no longer holds.
        if !WITHOUT_PAYLOAD.contains(value.types) || b.scalars.locate(self.base, self.offset).is_some() {
            b.store(Width::I64, self.base, self.offset, self.class(memory::PAYLOAD), value.payload);
        }
        if old != value.types || sole_tag(old).is_none() {
            b.store(Width::I64, self.base, self.offset + layout::TAG, self.class(memory::TAG), value.tag);
        }
    }
}

impl Val {
    pub fn new(b: &mut Builder, tag: Tag, payload: Value) -> Self {
        Self { types: set_of(tag), payload, tag: b.int(tag as i64), known: Known::Nothing, holder: Holder::Itself }
    }

    pub fn bare(b: &mut Builder, tag: Tag) -> Self {
        let payload = b.int(0);
        Self::new(b, tag, payload)
    }

    pub fn bool(b: &mut Builder, condition: Value) -> Self {
        match b.constant(condition) {
            Some(truth) => Self::bare(b, if truth == 0 { Tag::False } else { Tag::True }),
            None => Self { types: TypeSet::BOOL, tag: b.tag_of_truth(condition), ..Self::bare(b, Tag::Null) },
        }
    }

    /// A value that lives as long as the code.
    pub fn constant(b: &mut Builder, value: &jitlab_vm::Value) -> Self {
        debug_assert!(value.outlives_requests(), "code embeds only what the engine owns");
        let payload = match value.as_float() {
            Some(float) => b.float(float),
            None => b.int(value.payload() as i64),
        };
        Self::new(b, value.tag(), payload).held_by(Holder::Forever)
    }

    pub fn is(self, types: TypeSet) -> bool {
        types.contains(self.types)
    }

    pub fn may_be_counted(self) -> bool {
        self.types.intersects(TypeSet::COUNTED)
    }

    pub fn held_by(self, holder: Holder) -> Self {
        Self { holder: if self.may_be_counted() { holder } else { Holder::Itself }, ..self }
    }

    /// The same value, now known to be among `types`.
    pub fn narrowed(mut self, b: &mut Builder, types: TypeSet) -> Self {
        self.types &= types;
        if let Some(tag) = sole_tag(self.types) {
            self.tag = b.int(tag as i64);
            if tag == Tag::Float && b.function.type_of(self.payload) == Type::I64 {
                self.payload = b.unary(UnaryOp::FloatFromBits, self.payload);
            }
        }
        self.held_by(self.holder)
    }

    /// The payload as an integer, whatever the type.
    pub fn bits(self, b: &mut Builder) -> Value {
        if self.types == TypeSet::FLOAT { b.unary(UnaryOp::FloatToBits, self.payload) } else { self.payload }
    }

    /// A number as a float.
    pub fn to_float(self, b: &mut Builder) -> Value {
        if self.types == TypeSet::FLOAT {
            return self.payload;
        }
        let (is_int, converted) = (self.has_type(b, TypeSet::INT), b.unary(UnaryOp::IntToFloat, self.payload));
        let unchanged =
            if self.types == TypeSet::INT { converted } else { b.unary(UnaryOp::FloatFromBits, self.payload) };
        b.select(is_int, converted, unchanged)
    }

    pub fn has_type(self, b: &mut Builder, types: TypeSet) -> Value {
        tag_is_among(b, self.tag, self.types, types)
    }

    pub fn class(self, b: &mut Builder) -> Value {
        match self.known {
            Known::Class(class) => b.address(class.address()),
            _ => b.load(Width::I64, self.payload, layout::OBJECT_CLASS, memory::ENGINE),
        }
    }
}

/// Tests a tag that is among `possible` for being among `wanted`, with the cheapest test that tells them apart.
pub fn tag_is_among(b: &mut Builder, tag: Value, possible: TypeSet, wanted: TypeSet) -> Value {
    let (yes, no) = (possible & wanted, possible - wanted);
    if yes.is_empty() || no.is_empty() {
        return b.bool(no.is_empty());
    }
    if let Some(truth) = b.truth_of_tag(tag).filter(|_| possible == TypeSet::BOOL) {
        return if yes == TypeSet::TRUE { truth } else { b.not(truth) };
    }
    let span = |types: TypeSet| (i64::from(types.bits().trailing_zeros()), i64::from(types.bits().ilog2()));
    let ((lowest, highest), (lowest_other, highest_other)) = (span(yes), span(no));
    match (sole_tag(yes), sole_tag(no)) {
        (Some(sole), _) => b.test(IntCondition::Equal, tag, sole as i64),
        (_, Some(sole)) => b.test(IntCondition::NotEqual, tag, sole as i64),
        _ if highest < lowest_other => b.test(IntCondition::BelowOrEqual, tag, highest),
        _ if lowest > highest_other => {
            let bound = b.int(lowest);
            b.compare(IntCondition::BelowOrEqual, bound, tag)
        }
        _ if no.bits() & ((2 << highest) - (1 << lowest)) == 0 => {
            let distance = b.with(IntOp::Sub, tag, lowest);
            b.test(IntCondition::BelowOrEqual, distance, highest - lowest)
        }
        _ => {
            let mask = b.int(yes.bits().into());
            let shifted = b.binary(IntOp::ShrUnsigned, mask, tag);
            let bit = b.with(IntOp::And, shifted, 1);
            b.test(IntCondition::NotEqual, bit, 0)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// Empty if the slot is dead.
    pub types: TypeSet,
    pub known: Known,
    /// The payload and the tag. Always there if the frame is stale or the value is borrowed.
    pub words: Option<(Value, Value)>,
    /// Whether the frame holds these same words.
    pub is_stored: bool,
    pub holder: Holder,
    /// Changes whenever the slot is written, so that a loop can tell what it leaves alone.
    pub version: u32,
}

impl Slot {
    pub const DEAD: Self = Self::in_frame(TypeSet::empty());

    pub const fn in_frame(types: TypeSet) -> Self {
        Self { types, known: Known::Nothing, words: None, is_stored: true, holder: Holder::Itself, version: 0 }
    }

    pub fn holding(value: Val, version: u32) -> Self {
        Self {
            types: value.types,
            known: value.known,
            words: Some((value.payload, value.tag)),
            is_stored: false,
            holder: value.holder,
            version,
        }
    }

    /// All such slots share a version that no other has, so that a loop sees no change in a dead variable.
    pub fn undefined(b: &mut Builder) -> Self {
        Self::holding(Val::bare(b, Tag::Undef), u32::MAX)
    }

    pub fn is_dead(&self) -> bool {
        self.types.is_empty()
    }

    pub fn is_borrowed(&self) -> bool {
        self.holder != Holder::Itself
    }

    pub fn value(&self) -> Option<Val> {
        self.words.map(|(payload, tag)| Val { types: self.types, payload, tag, known: self.known, holder: self.holder })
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
