//! The stages of the JIT, taken from each region just after it is compiled.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use jitlab_bytecode::{Opcode, Operand, Pc};
use jitlab_jit::{Compiled, Region, Unit, Watcher};
use jitlab_vm::tier::Start;

use super::graph::{self, Block};
use super::names::{Names, name_of};
use super::{Filter, Section, Stage, disassembly};
use crate::render::text::{counted, printable};

/// Those of the regions that `compile` shows to its watcher.
pub(super) fn sections(
    stage: Stage,
    filter: &Filter,
    passes_done: Option<usize>,
    compile: impl FnOnce(Watcher) -> Result<()>,
) -> Result<Vec<Section>> {
    let sections = Rc::new(RefCell::new(Vec::new()));
    let (found, filter, mut names) = (sections.clone(), filter.clone(), Names::default());
    let watcher = move |compiled: Compiled| {
        if filter.admits(&name_of(compiled.unit.region().function)) {
            names.update(compiled.unit);
            found.borrow_mut().push(section(compiled, stage, passes_done, &names));
        }
    };
    compile(Box::new(watcher))?;
    // The first of two tiers may lack a stage that the second has.
    let (shown, lacking): (Vec<_>, Vec<_>) = sections.take().into_iter().partition(Result::is_ok);
    if shown.is_empty() { lacking } else { shown }.into_iter().collect()
}

/// A region's bytecode, its HIR and LIR if the back end read those, and its machine code.
pub(crate) fn stages_of(Compiled { unit, backend, code }: Compiled) -> String {
    let mut names = Names::default();
    names.update(unit);
    let stages = [("Bytecode", Stage::Regions), ("HIR", Stage::Hir), ("LIR", Stage::Lir), ("Machine code", Stage::Asm)];
    let shown = stages.into_iter().filter(|(_, stage)| unit.is_lowered() || !matches!(stage, Stage::Hir | Stage::Lir));
    let text = |(title, stage)| {
        Some(format!("{title}:\n{}\n", text_of(Compiled { unit, backend: &mut *backend, code }, stage, &names)?))
    };
    shown.filter_map(text).collect()
}

/// Nothing if the back end lacks the stage.
pub(crate) fn text_of(compiled: Compiled, stage: Stage, names: &Names) -> Option<String> {
    section(compiled, stage, None, names).ok().map(|section| section.text)
}

pub(crate) fn title_of(region: &Region) -> String {
    let line = region.linked().bytecode.code[region.first() as usize].line;
    let start = if region.start == Start::Entry { "" } else { "entered midway at " };
    format!("{}, {start}line {line}", name_of(region.function))
}

/// HIR is shown once so many passes have run, or else after the last.
fn section(
    Compiled { unit, backend, code }: Compiled,
    stage: Stage,
    passes_done: Option<usize>,
    names: &Names,
) -> Result<Section> {
    let region = unit.region();
    let title = title_of(region);
    let is_lowered_stage = matches!(stage, Stage::Hir | Stage::Lir);
    ensure!(
        !is_lowered_stage || unit.is_lowered() || !unit.is_first_tier(),
        "nothing got hot enough for the second tier, which has this stage; try `--backend ir`"
    );
    let of_blocks = |blocks: Vec<Block>| (graph::text(&blocks), blocks);
    let of_listing = |listing: &str, status_of: &dyn Fn(u64) -> Option<u64>| {
        let name = |word: &str| match word.rsplit_once("exit") {
            Some((_, number)) => names.exit(unit, status_of(number.parse().ok()?)?),
            None => names.address(number(word)?),
        };
        let text = commented(listing, name);
        (text.clone(), graph::blocks_of(&text))
    };
    let (text, blocks) = match stage {
        Stage::Hir => {
            let text = passes_done.map_or_else(|| unit.hir().to_string(), |count| hir_after(unit, count));
            let text = String::from_iter(text.lines().map(|line| printable(line) + "\n"));
            (text.clone(), graph::blocks_of(&text))
        }
        Stage::Lir => {
            let lir = unit.lir();
            of_listing(&lir.to_string(), &|exit| Some(lir.exits.get(exit as usize)?.status.into()))
        }
        Stage::BackendIr => {
            let listing = backend.own_ir(unit).context("this back end has no IR of its own; try `--stage asm`")?;
            of_listing(&listing, &Some)
        }
        Stage::Asm => of_blocks(disassembly::blocks(code, names, |status| names.exit(unit, status))),
        _ => of_blocks(region_blocks(region, "")),
    };
    Ok(Section { title, text, blocks })
}

fn hir_after(unit: &Unit, passes: usize) -> String {
    let mut listings = Vec::new();
    unit.build_hir(&mut |_, hir| listings.extend((listings.len() <= passes).then(|| hir.to_string())));
    listings.pop().unwrap_or_default()
}

/// Adds to each line the name of the first of its words that has one.
fn commented(listing: &str, name: impl Fn(&str) -> Option<String>) -> String {
    let line = |line: &str| match graph::words(line).find_map(&name) {
        Some(name) => format!("{line}  ; {name}\n"),
        None => format!("{line}\n"),
    };
    listing.lines().map(line).collect()
}

pub(crate) fn number(word: &str) -> Option<u64> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(&digits.replace('_', ""), 16).ok(),
        None => word.parse().ok(),
    }
}

/// The blocks that the region enters. It leaves for the interpreter at any instruction that it does not include.
///
/// Those of each call that a trace goes through follow, labelled with the number of the call and the callee's name.
fn region_blocks(region: &Region, path: &str) -> Vec<Block> {
    let mut listed = jitlab_optimizer::listing::blocks(region.linked().bytecode);
    listed.retain(|block| block.pcs.clone().any(|pc| region.includes(pc)));
    let numbers: Vec<_> = listed.iter().map(|block| block.number).collect();
    for block in &mut listed {
        block.successors.retain(|(number, _)| numbers.binary_search(number).is_ok());
        for (pc, line) in block.pcs.clone().zip(&mut block.lines) {
            *line += &if region.includes(pc) { seen(region, pc) } else { "  ; left out".to_owned() };
        }
    }
    let mut blocks: Vec<_> = listed.iter().map(|block| Block::labelled(block, path)).collect();
    for (index, block) in listed.iter().enumerate() {
        for (pc, callee) in block.pcs.clone().flat_map(|pc| region.callees_at(pc).map(move |callee| (pc, callee))) {
            let inner = region_blocks(callee, &format!("{path}{pc}/{}/", name_of(callee.function)));
            blocks[index].successors.extend(inner.first().map(|entry| (entry.label.clone(), "call")));
            blocks.extend(inner);
        }
    }
    blocks
}

/// The types and counts in the instruction's profile.
fn seen(region: &Region, pc: Pc) -> String {
    let (function, profile) = (region.linked().bytecode, &region.op(pc).profile);
    let instr = &function.code[pc as usize];
    let inputs = instr.inputs().into_iter().zip(&profile.inputs);
    let slots = inputs.filter(|(operand, _)| !matches!(operand, Operand::None | Operand::Const(_)));
    let named = slots.map(|(operand, seen)| (function.display_operand(operand).to_string(), seen));
    let all = named.chain([("result".to_owned(), &profile.result)]).filter(|(_, seen)| !seen.get().types().is_empty());
    let mut parts: Vec<_> = all.map(|(name, seen)| format!("{name} {}", seen.get().types())).collect();
    let op = region.op(pc);
    let [jumps, _] = op.outcomes();
    match instr.op {
        _ if op.runs() == 0 => {}
        Opcode::Call | Opcode::CallForRef => parts.push(counted(op.runs() as usize, "call")),
        opcode if opcode.jumps() && opcode.falls_through() => parts.push(format!("jumped in {jumps} of {}", op.runs())),
        _ => {}
    }
    if parts.is_empty() { String::new() } else { format!("  ; seen: {}", parts.join(", ")) }
}
