//! Exits from compiled code.
//!
//! An exit only stores its values in a buffer and returns its number, so a back end needs no stack maps or patching.

use jitlab_hir::Resume;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::code::op::Op;
use jitlab_vm::tier::Status;

use crate::deopt::snapshot::{self, Snapshot};
use crate::evidence::{Instruction, SharedEvidence};

pub(crate) struct ExitRecord {
    /// Where the innermost frame goes on.
    pub op: &'static Op,
    pub resume: Resume,
    /// How many inlined calls lead to that frame.
    pub depth: u8,
    /// Where its snapshot starts among the table's bytes.
    snapshot: u32,
    /// The index of the compiled region.
    pub region: u32,
    /// The times that count against the code, and all times.
    pub taken: u32,
    pub total: u64,
    /// How often it has led to a side region.
    pub linked: u32,
    /// A recording from it has seen something new at its instruction, so its guard was not a guess that must fail.
    pub is_explained: bool,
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
    pub generic_counts: crate::driver::slow_paths::GenericCounts,
    pub evidence: Option<SharedEvidence>,
    pub links: super::links::Links,
    snapshots: Vec<u8>,
    buffer: Box<[std::cell::Cell<u64>]>,
}

impl ExitTable {
    pub fn new() -> Self {
        Self { buffer: vec![0.into(); MAX_EXIT_VALUES].into(), ..Self::default() }
    }

    pub fn buffer_address(&self) -> u64 {
        self.buffer.as_ptr() as u64
    }

    /// Gives the status that stands for the exit.
    pub fn add(&mut self, snapshot: Snapshot) -> u32 {
        self.records.push(ExitRecord {
            earlier_failures: snapshot.op.profile.failures.get(),
            op: snapshot.op,
            resume: snapshot.resume,
            depth: snapshot.depth.try_into().expect("calls are inlined only a few deep"),
            snapshot: self.snapshots.len().try_into().expect("snapshots are smaller than their code"),
            region: self.current_region as u32,
            taken: 0,
            total: 0,
            linked: 0,
            is_explained: false,
        });
        snapshot.encode(&mut self.snapshots);
        Status::FIRST_EXIT + self.records.len() as u32 - 1
    }

    /// That of the exit's innermost frame.
    pub fn function_of(&self, record: &ExitRecord) -> &'static jitlab_vm::Function {
        // SAFETY: the record's snapshot starts there.
        unsafe { snapshot::function_of(&self.snapshots[record.snapshot as usize..]) }
    }

    pub fn instruction_of(&self, exit: usize) -> Instruction {
        Instruction { function: self.function_of(&self.records[exit]), op: self.records[exit].op }
    }

    /// Writes back what the code kept out of the frames, and gives the innermost one.
    ///
    /// # Safety
    /// Code for `frame` has only just taken this exit.
    pub unsafe fn restore(&mut self, exit: usize, frame: *mut Frame) -> *mut Frame {
        let record = &self.records[exit];
        // SAFETY: as the caller promises.
        unsafe {
            if let Some(evidence) = &self.evidence {
                evidence.borrow_mut().note_exit(exit, self.instruction_of(exit), record.resume, self.buffer[0].get());
            }
            let innermost = snapshot::restore(&self.snapshots[record.snapshot as usize..], &self.buffer, frame);
            (*innermost).pc = record.op;
            innermost
        }
    }
}
