//! Exits: stubs after all other code, which store each value from wherever it happens to be, and return.
//!
//! A guard therefore costs the code that passes it one jump that is not taken, and no moves. A stub only pushes its
//! status and jumps to the stores for its *location map*, the list of where its values are. Exits with equal maps share
//! all their stores, and maps that begin alike share those of the beginning, so the maps form a tree. A long map
//! begins with the values that have stayed put the longest, since the next exit is likely to find them there too.

use super::Emitter;
use crate::program::{Location, Register};
use crate::x64::assembler::Label;
use crate::x64::encode::{Input, Place};
use crate::x64::instruction::{Alu, Exit};
use crate::x64::{RAX, SCRATCH};
use jitlab_lir::Width;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Gets back the operand that an overflowing addition or subtraction has overwritten.
#[derive(Clone, Copy)]
pub struct Undo {
    pub op: Alu,
    pub register: Register,
    pub input: Input,
}

struct Stub {
    label: Label,
    undo: Option<Undo>,
    status: u32,
    map: MapId,
}

type MapId = usize;
const EMPTY_MAP: MapId = 0;
/// A map no longer than this keeps the order of the exit buffer, so that equal ones are found however far apart.
const SHORT_MAP: usize = 8;

/// An index into the exit buffer, and where the value for it is.
type Entry = (u32, Location);

/// A location map, as a shorter one and one more entry.
#[derive(Clone, Copy)]
struct Map {
    shorter: MapId,
    last: Entry,
    /// The code that stores these values and returns, once it is emitted.
    stores: Option<Label>,
}

pub struct Stubs {
    buffer: u64,
    pending: Vec<Stub>,
    maps: Vec<Map>,
    longer_maps: FxHashMap<(MapId, Entry), MapId>,
    /// The entries of the latest map, each with the map that ends at it.
    latest: Vec<(Entry, MapId)>,
}

impl Stubs {
    pub fn new(buffer: u64) -> Self {
        let empty = Map { shorter: EMPTY_MAP, last: (0, Location::Constant(0)), stores: None };
        Self { buffer, pending: Vec::new(), maps: vec![empty], longer_maps: FxHashMap::default(), latest: Vec::new() }
    }

    fn map_of(&mut self, locations: &[Location]) -> MapId {
        if locations.len() <= SHORT_MAP {
            return (0..).zip(locations).fold(EMPTY_MAP, |map, (index, &location)| self.extend(map, (index, location)));
        }
        let holds = |&((index, location), _): &(Entry, MapId)| locations.get(index as usize) == Some(&location);
        let mut entries = std::mem::take(&mut self.latest);
        let shared = entries.iter().take_while(|entry| holds(entry)).count();
        entries.retain(holds);
        let mut is_listed: SmallVec<[bool; 64]> = smallvec![false; locations.len()];
        entries.iter().for_each(|&((index, _), _)| is_listed[index as usize] = true);
        let moved = (0..).zip(locations.iter().copied()).filter(|&(index, _)| !is_listed[index as usize]);
        entries.extend(moved.map(|entry| (entry, EMPTY_MAP)));

        let mut map = entries[..shared].last().map_or(EMPTY_MAP, |&(_, map)| map);
        for (entry, ending_here) in &mut entries[shared..] {
            map = self.extend(map, *entry);
            *ending_here = map;
        }
        self.latest = entries;
        map
    }

    fn extend(&mut self, shorter: MapId, last: Entry) -> MapId {
        *self.longer_maps.entry((shorter, last)).or_insert_with(|| {
            self.maps.push(Map { shorter, last, stores: None });
            self.maps.len() - 1
        })
    }
}

impl Emitter<'_> {
    pub(super) fn stub(&mut self, exit: &Exit, undo: Option<Undo>) -> Label {
        let map = self.stubs.map_of(&self.allocation.locations[exit.values.start as usize..exit.values.end as usize]);
        // The guards of one instruction come together, and share an exit.
        match self.stubs.pending.last() {
            Some(last) if (last.status, last.map) == (exit.status, map) && last.undo.or(undo).is_none() => last.label,
            _ => {
                let label = self.asm.new_label();
                self.stubs.pending.push(Stub { label, undo, status: exit.status, map });
                label
            }
        }
    }

    pub(super) fn emit_stubs(&mut self) {
        // Stubs of one map go together, within a short jump of its stores.
        const IN_SHORT_RANGE: usize = 16;
        let mut stubs = std::mem::take(&mut self.stubs.pending);
        stubs.sort_by_key(|stub| stub.map);
        self.frame.extra_words = 1;
        for group in stubs.chunk_by(|a, b| a.map == b.map).flat_map(|group| group.chunks(IN_SHORT_RANGE)) {
            let shared = self.asm.new_label();
            for &Stub { label, undo, status, .. } in group {
                self.asm.bind(label);
                if let Some(Undo { op, register, input }) = undo {
                    self.asm.alu(op, Width::I64, Place::Register(register), input);
                }
                self.asm.push_immediate(status as i32);
                self.asm.jump(None, shared);
            }
            self.asm.bind(shared);
            self.store_and_return(group[0].map);
        }
    }

    fn store_and_return(&mut self, mut map: MapId) {
        if map != EMPTY_MAP {
            self.asm.load_integer(SCRATCH, self.stubs.buffer as i64);
        }
        loop {
            let Map { shorter, last: (index, location), stores } = self.stubs.maps[map];
            if let Some(emitted) = stores {
                return self.asm.jump(None, emitted);
            }
            let label = *self.stubs.maps[map].stores.insert(self.asm.new_label());
            self.asm.bind(label);
            if map == EMPTY_MAP {
                self.asm.pop(RAX);
                self.asm.zero_extend(Width::U32, RAX, Place::Register(RAX));
                return self.epilogue();
            }
            self.store(Place::at(SCRATCH, 8 * index as i32), location);
            map = shorter;
        }
    }
}
