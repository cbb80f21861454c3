//! Snapshots, which rebuild the frames for the interpreter when compiled code exits.
//!
//! There is one for nearly every instruction and few are ever used, so they are kept as strings of small numbers.

use std::cell::Cell;

use jitlab_hir::Resume;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::code::op::Op;
use jitlab_vm::{Array, Class, Function, Object, Tag, Value};

/// Where a snapshot finds one word.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Word {
    Constant(u64),
    /// An index into the exit's values.
    Saved(u32),
    /// The address that one of the snapshot's unallocated blocks gets.
    Unallocated(u32),
}

/// An object or a list that compiled code has so far kept in registers.
pub(crate) struct Unallocated {
    /// An object's class and id. A list has neither.
    pub object: Option<(&'static Class, Word)>,
    pub count: u32,
    /// A list that is still being built has room for more than its values.
    pub capacity: usize,
    /// The payload and the tag of each.
    pub values: Vec<[Word; 2]>,
}

/// One slot that compiled code was keeping elsewhere.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Write {
    pub slot: u32,
    pub payload: Word,
    pub tag: Word,
    /// The code held the value without counting it.
    pub is_borrowed: bool,
}

/// A call that compiled code has inlined.
#[derive(Clone, Copy)]
pub(crate) struct InlinedCall {
    pub call: &'static Op,
    /// The slot at which the callee's frame starts.
    pub base: u32,
}

/// Slots are counted from the frame that the code was entered with.
pub(crate) struct Snapshot {
    /// Outermost first.
    pub calls: Vec<InlinedCall>,
    /// How many inlined calls lead to the innermost frame, counting those that have real frames.
    pub depth: usize,
    /// Of the innermost frame.
    pub function: &'static Function,
    pub op: &'static Op,
    pub resume: Resume,
    pub writes: Vec<Write>,
    pub unallocated: Vec<Unallocated>,
}

// A word starts with a number whose low bits are one of these.
const SAVED: u64 = 0;
const UNALLOCATED: u64 = 1;
const TAG_SIZED: u64 = 2;
const LARGE: u64 = 3;

struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn number(&mut self, number: u64) {
        leb128::write::unsigned(self.0, number).expect("a vector takes any bytes");
    }

    fn address<T>(&mut self, target: &'static T) {
        self.number(std::ptr::from_ref(target) as u64);
    }

    fn word(&mut self, word: Word) {
        match word {
            Word::Saved(index) => self.number(u64::from(index) << 2 | SAVED),
            Word::Unallocated(index) => self.number(u64::from(index) << 2 | UNALLOCATED),
            Word::Constant(bits @ 0..16) => self.number(bits << 2 | TAG_SIZED),
            Word::Constant(bits) => [LARGE, bits].into_iter().for_each(|number| self.number(number)),
        }
    }
}

impl Snapshot {
    /// Appends what [`function_of`] and [`restore`] read.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        let mut out = Writer(bytes);
        out.address(self.function);
        out.number(self.unallocated.len() as u64);
        for block in &self.unallocated {
            [block.count.into(), block.capacity as u64, block.values.len() as u64]
                .into_iter()
                .for_each(|it| out.number(it));
            out.number(block.object.map_or(0, |(class, _)| class.address() as u64));
            block.object.inspect(|&(_, id)| out.word(id));
        }
        // A block may hold any other, so the values follow once all have addresses.
        self.unallocated.iter().flat_map(|block| block.values.as_flattened()).for_each(|&word| out.word(word));
        out.number(self.writes.len() as u64);
        for write in &self.writes {
            out.number(u64::from(write.slot) << 1 | u64::from(write.is_borrowed));
            out.word(write.payload);
            out.word(write.tag);
        }
        out.number(self.calls.len() as u64);
        for call in &self.calls {
            out.address(call.call);
            out.number(call.base.into());
        }
    }
}

/// A block that has just been allocated, and the values that it is yet to be given.
struct Block {
    address: u64,
    values: *mut [[u64; 2]],
}

struct Reader<'a> {
    bytes: &'a [u8],
    saved: &'a [Cell<u64>],
}

impl Reader<'_> {
    #[inline]
    fn number(&mut self) -> u64 {
        leb128::read::unsigned(&mut self.bytes).expect("a snapshot is whole")
    }

    #[inline]
    fn word(&mut self, blocks: &[Block]) -> u64 {
        let number = self.number();
        match number & 3 {
            SAVED => self.saved[number as usize >> 2].get(),
            UNALLOCATED => blocks[number as usize >> 2].address,
            TAG_SIZED => number >> 2,
            _ => self.number(),
        }
    }

    /// # Safety
    /// An object's id has been taken for it, and the caller writes each value.
    unsafe fn allocate(&mut self) -> Block {
        let [count, capacity, length, class] = [(); 4].map(|()| self.number() as usize);
        let (block, first): (Value, _) = if class == 0 {
            let mut list = Array::with_capacity(capacity);
            (0..length).for_each(|_| _ = list.push(Value::NULL));
            let first = list.packed_row().as_ptr().cast_mut();
            (list.into(), first)
        } else {
            // SAFETY: as the caller promises, and a class outlives the code.
            let object = unsafe { Object::allocate_with_id(Class::at(class).shape(), capacity, self.word(&[]) as u32) };
            let first = object.slot_ptr(0);
            (object.into(), first)
        };
        (1..count).for_each(|_| std::mem::forget(block.clone()));
        let values = std::ptr::slice_from_raw_parts_mut(first.cast(), length);
        Block { address: std::mem::ManuallyDrop::new(block).payload(), values }
    }
}

/// That of the innermost frame.
///
/// # Safety
/// `bytes` starts with a snapshot.
pub(crate) unsafe fn function_of(bytes: &[u8]) -> &'static Function {
    // SAFETY: a snapshot starts with its function, which outlives the code.
    unsafe { Function::at(Reader { bytes, saved: &[] }.number() as usize) }
}

/// Writes back what the code kept out of the frames, and gives the innermost one.
///
/// # Safety
/// Code for `frame` has only just taken the exit whose snapshot `bytes` starts with, and left its values in `saved`.
pub(crate) unsafe fn restore(bytes: &[u8], saved: &[Cell<u64>], frame: *mut Frame) -> *mut Frame {
    let (mut reader, mut innermost) = (Reader { bytes, saved }, frame);
    let _function = reader.number();
    // SAFETY: the snapshot names slots of this frame, and words that make up what belongs in each and in each block.
    unsafe {
        let blocks: Vec<_> = (0..reader.number()).map(|_| reader.allocate()).collect();
        for block in &blocks {
            for index in 0..block.values.len() {
                block.values.cast::<[u64; 2]>().add(index).write([reader.word(&blocks), reader.word(&blocks)]);
            }
        }
        for _ in 0..reader.number() {
            let (place, payload, tag) = (reader.number(), reader.word(&blocks), reader.word(&blocks));
            Frame::slot(frame, place as u32 >> 1).cast::<[u64; 2]>().write([payload, tag]);
            if place & 1 != 0 {
                let borrowed = std::mem::ManuallyDrop::new(Value::from_raw(payload, Tag::ALL[tag as usize]));
                std::mem::forget(Value::clone(&borrowed));
            }
        }
        for _ in 0..reader.number() {
            let (call, callee) =
                (reader.number() as *const Op, Frame::slot(frame, reader.number() as u32).cast::<Frame>());
            ((*innermost).pc, (*callee).caller) = (call, innermost);
            innermost = callee;
        }
    }
    innermost
}
