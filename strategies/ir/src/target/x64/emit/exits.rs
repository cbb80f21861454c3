//! Exits: stubs after all other code, which store each value from wherever it happens to be, and return.
//!
//! A guard therefore costs the code that passes it one jump that is not taken, and no moves. A stub only pushes its
//! status and jumps to the stores for its *location map*, the list of where its values are. Exits with equal maps share
//! all their stores, and maps that begin alike share those of the beginning, so the maps form a tree. A long map
//! seldom finds much to share, and is kept as data instead: see `exit_tables.rs`.

use super::Emitter;
use super::exit_tables::Tables;
use crate::regalloc::program::{Location, Register};
use crate::target::x64::instruction::Exit;
use crate::target::x64::{RAX, SCRATCH};
use jitlab_lir::Width;
use jitlab_machine::x64::{Alu, Input, Label, Place};
use rustc_hash::FxHashMap;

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
    values: Values,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Values {
    Stored(MapId),
    /// An index into the tables.
    Tabled(usize),
}

type MapId = usize;
const EMPTY_MAP: MapId = 0;

/// A location map, as a shorter one and one more location.
#[derive(Clone, Copy)]
struct Map {
    shorter: MapId,
    last: Location,
    length: i32,
    /// The code that stores these values and returns, once it is emitted.
    stores: Option<Label>,
}

pub struct Stubs {
    pub buffer: u64,
    pub tables: Tables,
    pending: Vec<Stub>,
    maps: Vec<Map>,
    longer_maps: FxHashMap<(MapId, Location), MapId>,
}

impl Stubs {
    pub fn new(buffer: u64) -> Self {
        let empty = Map { shorter: EMPTY_MAP, last: Location::Constant(0), length: 0, stores: None };
        Self {
            buffer,
            tables: Tables::default(),
            pending: Vec::new(),
            maps: vec![empty],
            longer_maps: FxHashMap::default(),
        }
    }

    fn map_of(&mut self, locations: &[Location]) -> MapId {
        locations.iter().fold(EMPTY_MAP, |shorter, &last| {
            *self.longer_maps.entry((shorter, last)).or_insert_with(|| {
                self.maps.push(Map { shorter, last, length: self.maps[shorter].length + 1, stores: None });
                self.maps.len() - 1
            })
        })
    }
}

impl Emitter<'_> {
    pub(super) fn stub(&mut self, exit: &Exit, undo: Option<Undo>) -> Label {
        let locations = &self.allocation.locations[exit.values.start as usize..exit.values.end as usize];
        let values = if Tables::suit(locations, self.allocation.slot_count) {
            Values::Tabled(self.stubs.tables.add(locations, &mut self.asm))
        } else {
            Values::Stored(self.stubs.map_of(locations))
        };
        // The guards of one instruction come together, and share an exit.
        match self.stubs.pending.last() {
            Some(last) if (last.status, last.values) == (exit.status, values) && last.undo.or(undo).is_none() => {
                last.label
            }
            _ => {
                let label = self.asm.new_label();
                self.stubs.pending.push(Stub { label, undo, status: exit.status, values });
                label
            }
        }
    }

    pub(super) fn emit_stubs(&mut self) {
        // Stubs of one map go together, within a short jump of its stores.
        const IN_SHORT_RANGE: usize = 16;
        let mut stubs = std::mem::take(&mut self.stubs.pending);
        stubs.sort_by_key(|stub| stub.values);
        self.frame.extra_words = 1;
        for group in stubs.chunk_by(|a, b| a.values == b.values).flat_map(|group| group.chunks(IN_SHORT_RANGE)) {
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
            match group[0].values {
                Values::Stored(map) => self.store_and_return(map),
                Values::Tabled(table) => self.go_to_table_reader(table),
            }
        }
        if self.emit_table_reader() {
            self.store_and_return(EMPTY_MAP);
        }
    }

    fn store_and_return(&mut self, mut map: MapId) {
        if map != EMPTY_MAP {
            self.asm.load_integer(SCRATCH, self.stubs.buffer as i64);
        }
        loop {
            let Map { shorter, last, length, stores } = self.stubs.maps[map];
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
            self.store(Place::at(SCRATCH, 8 * (length - 1)), last);
            map = shorter;
        }
    }
}
