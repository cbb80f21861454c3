//! Each compiled region at every stage, as rows that know their PHP line.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::rc::Rc;

use jitlab_jit::evidence::{FIRST_PLACE, Instruction, Place, SharedEvidence};
use jitlab_jit::{Compiled, Watcher};
use jitlab_vm::Function;

use super::profile::Location;
use crate::commands::dump::names::{Names, name_of};
use crate::commands::dump::{self, Stage};

pub(super) struct Row {
    pub text: String,
    pub location: Option<Location>,
}

pub(super) struct Region {
    pub title: String,
    /// The indices of its places.
    pub places: Range<usize>,
    /// The lines of its function and of those that it inlines.
    pub source: BTreeSet<Location>,
    /// Each with its heading.
    pub stages: Vec<(&'static str, Vec<Row>)>,
}

pub(super) fn watcher(evidence: SharedEvidence, regions: Rc<RefCell<Vec<Region>>>) -> Watcher {
    let mut names = Names::default();
    Box::new(move |compiled| {
        names.update(compiled.unit);
        let first = regions.borrow().last().map_or(0, |region| region.places.end);
        regions.borrow_mut().push(describe(compiled, &names, &evidence.borrow().places, first));
    })
}

fn describe(Compiled { unit, backend, code }: Compiled, names: &Names, places: &[Place], first: usize) -> Region {
    let mut functions = vec![unit.region().function];
    for instruction in places[first..].iter().flat_map(|place| &place.path) {
        if !functions.contains(&instruction.function) {
            functions.push(instruction.function);
        }
    }
    let mut listing = |stage| {
        let text = dump::text_of(Compiled { unit, backend: &mut *backend, code }, stage, names);
        follow_marks(&text.unwrap_or_default(), places)
    };
    let mut stages = vec![("Bytecode", functions.iter().flat_map(|function| bytecode(function)).collect())];
    if unit.is_lowered() {
        let row = |line: jitlab_hir::Line| {
            let location = line.site.map(|site| Location::of(Instruction { function: site.function, op: site.op }));
            Row { text: line.text, location }
        };
        stages.push(("HIR", unit.hir().lines().into_iter().map(row).collect()));
        stages.push(("LIR", listing(Stage::Lir)));
    }
    stages.push(("Machine code", listing(Stage::Asm)));
    let title = format!(
        "{}, as {} code",
        dump::title_of(unit.region()),
        if unit.is_lowered() { "optimized" } else { "template" }
    );
    Region { title, places: first..places.len(), source: functions.into_iter().flat_map(lines_of).collect(), stages }
}

fn lines_of(function: &'static Function) -> impl Iterator<Item = Location> {
    let code = function.linked().bytecode;
    let last = code.code.iter().map(|instr| instr.line).max().unwrap_or(0);
    (code.line.max(1)..=last).map(|line| Location { file: crate::engine::file_of(function), line })
}

fn bytecode(function: &'static Function) -> Vec<Row> {
    let linked = function.linked();
    let instructions = (0..).zip(&linked.bytecode.code).zip(linked.ops).map(|((pc, instr), op)| Row {
        text: format!("{pc:4}  {}", linked.bytecode.display_instr(instr)),
        location: Some(Location::of(Instruction { function, op })),
    });
    std::iter::once(Row { text: format!("{}:", name_of(function)), location: None }).chain(instructions).collect()
}

/// No back end keeps a table of lines. But this code stores the number of each place that it gets to, so a row belongs
/// to the last number on the way to it.
fn follow_marks(listing: &str, places: &[Place]) -> Vec<Row> {
    let place_of = |word: &str| places.get((dump::number(word)? as usize).checked_sub(FIRST_PLACE)?);
    // LIR names each number once, and then uses that name.
    let mut constants: HashMap<&str, &Place> = HashMap::new();
    // Where each word was first used, which for a label is the first jump to it.
    let mut first_uses: HashMap<&str, &Place> = HashMap::new();
    let mut current = None;
    let mut rows = Vec::new();
    for line in listing.lines() {
        let words = Vec::from_iter(dump::words(line));
        match words[..] {
            [name, "int", number] if let Some(place) = place_of(number) => _ = constants.insert(name, place),
            [label, ..] if !line.starts_with(' ') => current = first_uses.get(label).copied(),
            _ => current = words.iter().find_map(|word| place_of(word).or(constants.get(word).copied())).or(current),
        }
        if let Some(place) = current {
            words.into_iter().for_each(|word| _ = first_uses.entry(word).or_insert(place));
        }
        let location = current.and_then(|place| place.path.last()).map(|&at| Location::of(at));
        rows.push(Row { text: line.to_owned(), location });
    }
    rows
}
