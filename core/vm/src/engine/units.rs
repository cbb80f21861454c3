//! Compiled files and `eval`s, by their source.
//!
//! A unit is *transient* if it is an `eval`'s, or its file has changed since. It is *pinned* once anything outside it
//! may refer to it, other than a closure: a declaration, an inline cache, the JIT or Reflection. Every so often the
//! transient units that are neither pinned nor in use are freed.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;

use jitlab_bytecode::{ClassDecl, FunctionId, Opcode, Program};
use jitlab_compiler::SourceKind;
use jitlab_optimizer::Progress;
use jitlab_runtime::{Interned, Object, Str};
use rustc_hash::{FxHashMap, FxHashSet};

use super::name_map::NameMap;
use super::slots::RequestSlot;
use crate::builtin::closure;
use crate::class::{LinkedClass, Precedent};
use crate::load::files::Stamp;
use crate::{Class, Function, Vm};

// What a unit's bytecode, instructions and caches are taken to weigh, in bytes.
const BASE_WEIGHT: usize = 2048;
const WEIGHT_PER_SOURCE_BYTE: usize = 12;
/// A sweep waits for transient units of this weight, and for more in proportion to the objects that it must look at.
const SWEEP_WEIGHT: usize = 2 << 20;
const SWEEP_WEIGHT_PER_OBJECT: usize = 16;
/// A transient unit that none of so many requests has run is waste.
const RECENT_REQUESTS: u64 = 16;

/// A function that is declared before its file runs, with the slot of its name.
type HoistedFunction = (&'static Function, RequestSlot<Function>);

/// A compiled file, and what has been made from it.
pub(crate) struct Unit {
    /// As it was compiled.
    pub program: Program,
    /// For each function, what the optimizer has made of it, once that is wanted.
    pub optimized: Box<[OnceCell<Box<jitlab_bytecode::Function>>]>,
    pub progress: RefCell<Progress>,
    /// It is from `eval`, and its top-level code has no loop. To optimize that would take longer than to run it.
    pub runs_straight_through: bool,
    pub file: Interned,
    pub is_builtin: bool,
    /// Whether the source names `$_ENV`, and whether it names `$_REQUEST`.
    pub names_env: bool,
    pub names_request: bool,
    /// Its top-level code declares classes and functions and does nothing else, so it cannot reach any variable.
    pub only_declares: bool,
    /// That code, in the scope in which it last ran.
    pub top_level: Cell<Option<&'static Function>>,
    pub hoisted: OnceCell<Box<[HoistedFunction]>>,
    /// By the bytecode and the address of the scope. Methods belong to their classes.
    pub functions: RefCell<FxHashMap<(FunctionId, usize), Box<Function>>>,
    /// One for each of the program's classes.
    pub classes: Vec<ClassSite>,
    /// For each function, what inference claims of each instruction, once types are being verified.
    pub claims: OnceCell<Vec<Vec<jitlab_optimizer::Claims>>>,
    /// How many `include`s of it are under way.
    pub includers: Cell<u32>,
    pub source_length: usize,
    key: Option<SourceKey>,
    /// The number of the last request that loaded it.
    last_request: Cell<Option<u64>>,
    is_transient: Cell<bool>,
    is_pinned: Cell<bool>,
    slots: RefCell<Vec<RequestSlot<()>>>,
}

/// One declaration of a class.
pub(crate) struct ClassSite {
    /// The class, if it was hoisted or is anonymous, so that its declaration has nothing more to do in this request.
    pub declared: RequestSlot<Class>,
    pub name: Interned,
    /// The names of its parent, its traits and its interfaces, in that order.
    pub relatives: Box<[Interned]>,
    /// One for each set of ancestors and traits that the declaration has met.
    pub linked: RefCell<Vec<&'static LinkedClass>>,
    pub precedent: RefCell<Option<Precedent>>,
}

/// All that a unit's bytecode depends on, given the engine.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SourceKey {
    pub file: Interned,
    pub hash: u128,
    pub allows_short_tags: bool,
}

impl Unit {
    /// It will last as long as the cache.
    pub fn pin(&self) {
        self.is_pinned.set(true);
    }

    /// Whether it may be freed before the cache is.
    pub fn may_be_swept(&self) -> bool {
        self.is_transient.get() && !self.is_pinned.get()
    }

    fn weight(&self) -> usize {
        BASE_WEIGHT + WEIGHT_PER_SOURCE_BYTE * self.source_length
    }
}

#[derive(Default)]
pub(crate) struct Units {
    /// Each is a leaked box.
    all: FxHashSet<NonNull<Unit>>,
    transient: Vec<&'static Unit>,
    by_source: FxHashMap<SourceKey, &'static Unit>,
    /// What each file held when it was last read, and how to tell that it still does.
    by_file: NameMap<(&'static Unit, Option<Stamp>)>,
    weight: usize,
    transient_weight_since_sweep: usize,
    request: u64,
}

impl Units {
    pub fn find_by_source(&self, key: &SourceKey) -> Option<&'static Unit> {
        self.by_source.get(key).copied().filter(|unit| self.can_load(unit))
    }

    /// The unit that the file last held, and the stamp that the file then had.
    pub fn find_by_file(&self, file: &Str, allows_short_tags: bool) -> Option<(&'static Unit, Option<&Stamp>)> {
        let (unit, known) = self.by_file.get(file)?;
        let is_same_dialect = unit.key.is_some_and(|key| key.allows_short_tags == allows_short_tags);
        (is_same_dialect && self.can_load(unit)).then_some((unit, known.as_ref()))
    }

    /// A unit that hoists classes records them in its slots, so a second `include` in one request needs a copy.
    fn can_load(&self, unit: &Unit) -> bool {
        unit.program.hoisted_classes.is_empty() || !self.is_loaded(unit)
    }

    /// Whether this request has loaded it.
    pub fn is_loaded(&self, unit: &Unit) -> bool {
        unit.last_request.get() == Some(self.request)
    }

    pub fn note_loaded(&self, unit: &Unit) {
        unit.last_request.set(Some(self.request));
    }

    /// Records that the unit is what its file holds. Without a stamp, only the source can tell that it still is.
    pub fn set_current(&mut self, unit: &'static Unit, stamp: Option<Stamp>) {
        if unit.key.is_none() {
            return;
        }
        if unit.is_transient.replace(false) {
            let position = self.transient.iter().rposition(|&other| std::ptr::eq(other, unit));
            self.transient.swap_remove(position.expect("each transient unit is listed"));
            self.transient_weight_since_sweep = self.transient_weight_since_sweep.saturating_sub(unit.weight());
        }
        match self.by_file.insert(unit.file, (unit, stamp)) {
            Some((replaced, _)) if !std::ptr::eq(replaced, unit) => self.make_transient(replaced),
            _ => {}
        }
    }

    fn make_transient(&mut self, unit: &'static Unit) {
        unit.is_transient.set(true);
        self.transient.push(unit);
        self.transient_weight_since_sweep += unit.weight();
    }

    pub fn end_request(&mut self) {
        self.request += 1;
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn stale_weight(&self) -> usize {
        let is_stale = |unit: &&&Unit| {
            let is_recent = unit.last_request.get().is_some_and(|last| last + RECENT_REQUESTS >= self.request);
            unit.key.is_none() || !is_recent
        };
        self.transient.iter().filter(is_stale).map(|unit| unit.weight()).sum()
    }

    /// # Safety
    /// No unit is used afterwards.
    pub unsafe fn free(self) {
        // SAFETY: each is a leaked box.
        self.all.into_iter().for_each(|unit| drop(unsafe { Box::from_raw(unit.as_ptr()) }));
    }
}

fn only_declares(program: &Program) -> bool {
    let top_level = program.function(Program::MAIN);
    let declares = |opcode| matches!(opcode, Opcode::DeclareClass | Opcode::DeclareFunction | Opcode::Return);
    top_level.variables.is_empty() && top_level.code.iter().all(|instr| declares(instr.op))
}

fn has_loop(function: &jitlab_bytecode::Function) -> bool {
    (0..).zip(&function.code).any(|(pc, instr)| instr.op.jumps() && instr.target <= pc)
}

/// Where a unit comes from.
#[derive(Clone, Copy)]
pub(crate) enum UnitOrigin {
    /// A built-in class or function that is written in PHP.
    Builtin,
    /// Code that a tool or a built-in keeps.
    Kept,
    /// A file or an `eval`. It starts as transient.
    Loaded(SourceKey),
}

impl Vm {
    pub(crate) fn add_unit(
        &mut self,
        program: Program,
        file: &[u8],
        source: &[u8],
        kind: SourceKind,
        origin: UnitOrigin,
    ) -> &'static Unit {
        let cache = &mut self.engine.cache;
        let key = match origin {
            // A copy is not found by its source.
            UnitOrigin::Loaded(key) if !cache.units.by_source.contains_key(&key) => Some(key),
            _ => None,
        };
        let class_site = |decl: &ClassDecl| ClassSite {
            declared: cache.slots.allocate(),
            name: cache.arena.intern(&decl.name),
            relatives: decl.relatives().map(|name| cache.arena.intern(name)).collect(),
            linked: RefCell::default(),
            precedent: RefCell::default(),
        };
        let classes: Vec<_> = program.classes.iter().map(class_site).collect();
        let unit = Unit {
            file: cache.arena.intern(file),
            is_builtin: matches!(origin, UnitOrigin::Builtin),
            names_env: memchr::memmem::find(source, b"$_ENV").is_some(),
            names_request: memchr::memmem::find(source, b"$_REQUEST").is_some(),
            only_declares: only_declares(&program),
            optimized: program.functions.iter().map(|_| OnceCell::new()).collect(),
            progress: RefCell::default(),
            runs_straight_through: matches!(kind, SourceKind::Eval) && !has_loop(program.function(Program::MAIN)),
            top_level: Cell::new(None),
            hoisted: OnceCell::new(),
            functions: RefCell::default(),
            slots: RefCell::new(classes.iter().map(|site| site.declared.untyped()).collect()),
            classes,
            claims: OnceCell::new(),
            includers: Cell::new(0),
            source_length: source.len(),
            key,
            last_request: Cell::new(None),
            is_transient: Cell::new(false),
            // A hook may keep any function that it is shown.
            is_pinned: Cell::new(!self.engine.opcode_hooks.is_empty()),
            program,
        };
        let unit = NonNull::from(Box::leak(Box::new(unit)));
        let units = &mut cache.units;
        units.all.insert(unit);
        // SAFETY: the box lasts until it is swept, which nothing that refers to it allows.
        let unit = unsafe { unit.as_ref() };
        units.weight += unit.weight();
        units.by_source.extend(key.map(|key| (key, unit)));
        if matches!(origin, UnitOrigin::Loaded(_)) {
            units.make_transient(unit);
        }
        unit
    }

    /// A slot that is given back if the unit is swept.
    pub(crate) fn allocate_slot_for<T>(&mut self, unit: &Unit) -> RequestSlot<T> {
        let slot = self.engine.cache.slots.allocate();
        if !unit.is_pinned.get() {
            unit.slots.borrow_mut().push(slot.untyped());
        }
        slot
    }

    pub(crate) fn sweep_units_if_due(&mut self) {
        let due = SWEEP_WEIGHT + SWEEP_WEIGHT_PER_OBJECT * Object::ids_used();
        if self.engine.cache.units.transient_weight_since_sweep > due {
            self.sweep_units();
        }
    }

    #[cold]
    fn sweep_units(&mut self) {
        let objects = Object::all();
        let closures = objects.iter().filter(|object| self.is_closure(object));
        let held: FxHashSet<*const Unit> =
            closures.filter_map(|object| closure::function_of(object).unit()).map(std::ptr::from_ref).collect();
        drop(objects);
        let is_unused =
            |unit: &Unit| unit.may_be_swept() && unit.includers.get() == 0 && !held.contains(&std::ptr::from_ref(unit));

        let cache = &mut self.engine.cache;
        cache.units.transient_weight_since_sweep = 0;
        cache.linked.retain(|function| !function.unit().is_some_and(is_unused));
        let unused: Vec<_> = cache.units.transient.extract_if(.., |unit| is_unused(unit)).map(NonNull::from).collect();
        for unit in unused {
            let owned = self.engine.cache.units.all.take(&unit).expect("each unit is listed");
            // SAFETY: it is a leaked box, and nothing that is not forgotten here refers to it.
            self.free_unit(*unsafe { Box::from_raw(owned.as_ptr()) });
        }
        self.engine.cache.arena.free_unused_arrays();
    }

    fn free_unit(&mut self, unit: Unit) {
        let cache = &mut self.engine.cache;
        cache.units.weight -= unit.weight();
        if let Some(key) = &unit.key {
            cache.units.by_source.remove(key);
        }
        // Its names and strings stay interned.
        cache.add_waste(unit.source_length);
        unit.slots.take().into_iter().for_each(|slot| self.free_slot(slot));
    }
}
