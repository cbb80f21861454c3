//! Exits from compiled code, and the snapshots that rebuild the frame for the interpreter.
//!
//! An exit only stores its values in a buffer and returns its number, so a back end needs no stack maps or patching.

use jitlab_vm::frame::Frame;
use jitlab_vm::op::Op;
use jitlab_vm::tier::Status;
use jitlab_vm::{Array, Class, Object, Tag, Value};

/// What happens once the frame is whole again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resume {
    /// A guess about the instruction was wrong, and the interpreter runs it.
    Retry,
    /// The instruction is not in the region.
    Unreached,
    /// The instruction is done, and has left work pending.
    Settle,
    /// As `Settle`, and the instruction takes its jump.
    SettleJump,
    /// The frame's variables do not have the types that the region was entered with before.
    Entry,
    /// The region is hot enough for the next tier, or it is time to look at the time limit.
    CountedOut,
    /// The instruction has thrown.
    Unwind,
}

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
    pub function: &'static jitlab_vm::Function,
    pub op: &'static Op,
    pub resume: Resume,
    pub writes: Vec<Write>,
    pub unallocated: Vec<Unallocated>,
}

impl Unallocated {
    /// Gives the block's address, and that of its first value.
    ///
    /// # Safety
    /// An object's id has been taken for it, and the caller writes each value.
    unsafe fn allocate(&self, word: impl Fn(Word) -> u64) -> (u64, *mut Value) {
        let (block, first): (Value, _) = match self.object {
            Some((class, id)) => {
                // SAFETY: as the caller promises.
                let object = unsafe { Object::allocate_with_id(class.shape(), self.capacity, word(id) as u32) };
                let first = object.slot_ptr(0);
                (object.into(), first)
            }
            None => {
                let mut list = Array::with_capacity(self.capacity);
                self.values.iter().for_each(|_| _ = list.push(Value::NULL));
                let first = list.packed_row().as_ptr().cast_mut();
                (list.into(), first)
            }
        };
        (1..self.count).for_each(|_| std::mem::forget(block.clone()));
        (std::mem::ManuallyDrop::new(block).payload(), first)
    }
}

pub(crate) struct ExitRecord {
    pub snapshot: Snapshot,
    /// The index of the compiled region.
    pub region: usize,
    /// The times that count against the code, and all times.
    pub taken: u32,
    pub total: u64,
    /// Whether it leads to a side region, once it is hot.
    pub is_linked: bool,
    /// The instruction's count of failures when this code was compiled.
    pub earlier_failures: u8,
}

/// Lowering keeps fewer values than this out of the frame.
pub(crate) const MAX_EXIT_VALUES: usize = 4096;

#[derive(Default)]
pub(crate) struct ExitTable {
    pub records: Vec<ExitRecord>,
    /// The region that is being compiled.
    pub current_region: usize,
    pub generic_counts: crate::slow_paths::GenericCounts,
    buffer: Box<[std::cell::Cell<u64>]>,
}

impl ExitTable {
    pub fn new() -> Self {
        Self {
            records: Vec::new(),
            current_region: 0,
            generic_counts: Default::default(),
            buffer: vec![0.into(); MAX_EXIT_VALUES].into(),
        }
    }

    pub fn buffer_address(&self) -> u64 {
        self.buffer.as_ptr() as u64
    }

    /// Gives the status that stands for the exit.
    pub fn add(&mut self, snapshot: Snapshot) -> u32 {
        self.records.push(ExitRecord {
            earlier_failures: snapshot.op.profile.failures.get(),
            snapshot,
            region: self.current_region,
            taken: 0,
            total: 0,
            is_linked: false,
        });
        Status::FIRST_EXIT + self.records.len() as u32 - 1
    }

    /// Writes back what the code kept out of the frames, and gives the innermost one.
    ///
    /// # Safety
    /// Code for `frame` has only just taken this exit.
    pub unsafe fn restore(&mut self, exit: usize, frame: *mut Frame) -> *mut Frame {
        let mut innermost = frame;
        let record = &self.records[exit];
        let word_among = |word, blocks: &[(u64, *mut Value)]| match word {
            Word::Constant(bits) => bits,
            Word::Saved(index) => self.buffer[index as usize].get(),
            Word::Unallocated(index) => blocks[index as usize].0,
        };
        // SAFETY: the snapshot names slots of this frame, and words that make up what belongs in each and in each block.
        unsafe {
            let unallocated = &record.snapshot.unallocated;
            let blocks: Vec<_> = unallocated.iter().map(|it| it.allocate(|id| word_among(id, &[]))).collect();
            let word = |word| word_among(word, &blocks);
            for (block, &(_, first)) in unallocated.iter().zip(&blocks) {
                (0..)
                    .zip(&block.values)
                    .for_each(|(at, value)| first.cast::<[u64; 2]>().add(at).write(value.map(word)));
            }
            for write in &record.snapshot.writes {
                let (payload, tag) = (word(write.payload), word(write.tag));
                Frame::slot(frame, write.slot).cast::<[u64; 2]>().write([payload, tag]);
                if write.is_borrowed {
                    let value = std::mem::ManuallyDrop::new(Value::from_raw(payload, Tag::ALL[tag as usize]));
                    std::mem::forget(Value::clone(&value));
                }
            }
            for &InlinedCall { call, base } in &record.snapshot.calls {
                let callee = Frame::slot(frame, base).cast::<Frame>();
                ((*innermost).pc, (*callee).caller) = (call, innermost);
                innermost = callee;
            }
            (*innermost).pc = record.snapshot.op;
        }
        innermost
    }
}
