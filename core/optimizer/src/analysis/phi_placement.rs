//! Decides which slots need a phi at the start of which blocks.
//!
//! Besides the dominance frontiers of a slot's definitions, three kinds of edge need one, even into a block with a
//! single predecessor:
//! - an exception, which may leave before or after any definition in the block;
//! - the jump of an instruction that writes its result only when it falls through;
//! - both ways out of a test of a type or of an order, where the phi gives the narrower value a name.

use jitlab_bytecode::{Effects, Function, FunctionFlags, Instr, Opcode, Operand, Role};
use jitlab_graph::{Id, Lists, id};
use smallvec::SmallVec;

use super::cfg::{Block, Cfg, EdgeKind};
use super::dominance::Dominance;
use super::rules::branches;
use crate::table::Table;

id!(
    /// A variable or a temporary that SSA follows.
    Slot, "s"
);

/// Many slots alive across many edges would cost quadratic time and memory, so such a function is not analysed.
/// An entry is one phi input, or one temporary alive on one edge.
const ENTRIES_PER_INSTRUCTION: usize = 128;

/// Numbers the slots: variables, then temporaries.
#[derive(Clone, Copy)]
pub struct Slots {
    /// None at all if other code can reach them by name.
    pub variables: usize,
    pub count: usize,
    /// Bit `n % 64` is set if variable `n` is spread into a call, which may make references of its elements without
    /// naming it as what it changes. Such a variable is not followed.
    spread: u64,
}

impl Slots {
    pub fn of(function: &Function) -> Self {
        let are_shared = function.flags.intersects(FunctionFlags::DYNAMIC_VARIABLES | FunctionFlags::TOP_LEVEL);
        let variables = if are_shared { 0 } else { function.variables.len() };
        let spread = function.code.iter().fold(0, |bits, instr| match (instr.op, instr.b, instr.c) {
            (Opcode::AddArguments, Operand::Var(index), Operand::None) => bits | 1 << (index % u64::BITS),
            _ => bits,
        });
        Self { variables, count: variables + function.temp_count as usize, spread }
    }

    pub fn temp(self, temp: u32) -> Slot {
        Slot::new(self.variables + temp as usize)
    }

    pub fn operand(self, slot: Slot) -> Operand {
        match slot.index().checked_sub(self.variables) {
            Some(temp) => Operand::Temp(temp as u32),
            None => Operand::Var(slot.index() as u32),
        }
    }

    pub fn named_by(self, operand: Operand) -> Option<Slot> {
        match operand {
            Operand::Var(index) if self.variables == 0 || self.spread >> (index % u64::BITS) & 1 == 1 => None,
            Operand::Var(index) => Some(Slot::new(index as usize)),
            Operand::Temp(temp) | Operand::Peek(temp) => Some(self.temp(temp)),
            Operand::None | Operand::Const(_) | Operand::This => None,
        }
    }

    /// The slot that `instr` changes in place. In the opcode table that is only ever `a`.
    pub fn changed_by(self, instr: &Instr) -> Option<Slot> {
        let changes = match instr.op {
            op if op.has(Effects::EXTENDS_ARRAY) => true,
            Opcode::JumpIfPassed => false,
            op => matches!(op.info().roles[0], Role::Place | Role::Variable),
        };
        if changes && !matches!(instr.a, Operand::Temp(_)) { self.named_by(instr.a) } else { None }
    }
}

/// In rising order of slots. `None` if there would be too many.
pub fn place(function: &Function, cfg: &Cfg, dominance: &Dominance, slots: Slots) -> Option<Vec<(Block, Slot)>> {
    let mut budget = ENTRIES_PER_INSTRUCTION * function.code.len();
    let alive = temporaries_at_entry(function, cfg, slots, &mut budget)?;
    let sites = Lists::group(slots.count, sites(function, cfg, slots).iter().copied());
    let mut phis = Vec::new();
    let mut has_phi = Table::filled(cfg.block_count(), None);
    let mut spread_from = Table::filled(cfg.block_count(), None);
    let mut work = Vec::new();
    for slot in (0..slots.count).map(Slot::new) {
        work.extend_from_slice(&sites[slot]);
        while let Some(site) = work.pop() {
            match site {
                Site::Definition(block) => {
                    if spread_from[block].replace(slot) != Some(slot) {
                        work.extend(dominance.frontier[block].iter().copied().map(Site::Phi));
                    }
                }
                Site::Phi(block) => {
                    let is_alive = || slot.index() < slots.variables || alive[block].contains(&slot);
                    if has_phi[block].replace(slot) != Some(slot) && is_alive() {
                        budget = budget.checked_sub(dominance.predecessor_count(block))?;
                        phis.push((block, slot));
                        work.push(Site::Definition(block));
                    }
                }
            }
        }
    }
    Some(phis)
}

#[derive(Clone, Copy)]
enum Site {
    Definition(Block),
    Phi(Block),
}

fn sites(function: &Function, cfg: &Cfg, slots: Slots) -> Vec<(Slot, Site)> {
    let mut sites = Vec::with_capacity(2 * function.code.len());
    // A slot is written many times in a block, and once is enough to know.
    let mut latest_block = Table::filled(slots.count, Cfg::entry());
    let mut defined = Vec::new();
    for &block in &cfg.order[1..] {
        let pcs = cfg.pcs(block);
        let code = &function.code[pcs.start as usize..pcs.end as usize];
        defined.clear();
        let mut define = |slot: Option<Slot>| {
            if let Some(slot) = slot.filter(|&slot| std::mem::replace(&mut latest_block[slot], block) != block) {
                defined.push(slot);
                sites.push((slot, Site::Definition(block)));
            }
        };
        for instr in code {
            define(slots.changed_by(instr));
            define(slots.named_by(instr.dst));
        }

        let last = &code[code.len() - 1];
        let narrowed =
            branches::narrowed(last).map(|it| slots.named_by(it).filter(|_| !matches!(it, Operand::Temp(_))));
        for (_, edge) in cfg.outgoing(block) {
            let phi = |&slot: &Slot| (slot, Site::Phi(edge.to));
            if let EdgeKind::Exception { temp, .. } = edge.kind {
                sites.extend(defined.iter().chain([&slots.temp(temp)]).map(phi));
                continue;
            }
            let unwritten = slots.named_by(last.dst).filter(|_| edge.kind == EdgeKind::Jump);
            for slot in [narrowed[0], narrowed[1], unwritten].iter().flatten() {
                sites.push(phi(slot));
            }
        }
    }
    sites
}

type Alive = SmallVec<[Slot; 4]>;

/// A few slots serve for all of a function's temporaries, so without this every join would have phis for them.
fn temporaries_at_entry(
    function: &Function,
    cfg: &Cfg,
    slots: Slots,
    budget: &mut usize,
) -> Option<Table<Block, Alive>> {
    let mut at_entry = Table::with_capacity(cfg.block_count());
    for _ in 0..cfg.block_count() {
        at_entry.push(Alive::new());
    }
    for &block in &cfg.order {
        let mut alive = Alive::from_slice(&at_entry[block]);
        let mut result = None;
        for instr in cfg.pcs(block).map(|pc| &function.code[pc as usize]) {
            if let Some(result) = result {
                alive.push(result);
            }
            if !alive.is_empty() {
                instr.consumed().for_each(|temp| {
                    if let Some(position) = alive.iter().rposition(|&slot| slot == slots.temp(temp)) {
                        alive.swap_remove(position);
                    }
                });
            }
            result = slots.named_by(instr.dst).filter(|_| matches!(instr.dst, Operand::Temp(_)));
        }
        // In valid code all paths into a block agree, so any of them may have the last word.
        for (_, edge) in cfg.outgoing(block) {
            at_entry[edge.to] = match edge.kind {
                EdgeKind::Next if result.is_some() => alive.iter().copied().chain(result).collect(),
                EdgeKind::Next | EdgeKind::Jump => Alive::from_slice(&alive),
                EdgeKind::Exception { temp, .. } => {
                    let caught = slots.temp(temp);
                    at_entry[block].iter().copied().filter(|&slot| slot < caught).chain([caught]).collect()
                }
            };
            *budget = budget.checked_sub(at_entry[edge.to].len())?;
        }
    }
    Some(at_entry)
}
