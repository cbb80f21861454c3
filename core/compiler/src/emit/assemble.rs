//! Turns drafted instructions into final code: tidies jumps, drops what cannot run, and derives the handler ranges.
//!
//! Each draft names its innermost handler, so code can be emitted anywhere and ranges fall out at the end.

use std::cmp::Reverse;

use jitlab_bytecode::{Handler, HandlerKind, Instr, Opcode, Pc, TypeSet};

/// An inner region's number is greater than its parent's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegionId(pub u32);

/// The instructions that one handler covers.
pub struct Region {
    pub kind: HandlerKind,
    pub target: Pc,
    pub temp: u32,
    pub parent: Option<RegionId>,
}

pub struct Draft {
    pub instr: Instr,
    pub region: Option<RegionId>,
}

/// Bounds the following of jumps to jumps, which may form a cycle.
const MAX_HOPS: usize = 8;

pub fn assemble(mut code: Vec<Draft>, regions: &[Region]) -> (Vec<Instr>, Vec<Handler>) {
    thread_jumps(&mut code);
    let mut kept = reachable(&code, regions);
    drop_needless_jumps(&mut code, regions, &mut kept);

    let mut count = 0;
    let new_pc: Vec<Pc> = kept.iter().map(|&kept| (count, count += Pc::from(kept)).0).collect();
    let mut kept = kept.into_iter();
    code.retain(|_| kept.next() == Some(true));
    let handlers = handlers(&code, regions, &new_pc);
    let relocated = |&Draft { instr, .. }: &Draft| match instr.op.jumps() {
        true => Instr { target: new_pc[instr.target as usize], ..instr },
        false => instr,
    };
    // By reference, since collecting in place would keep the drafts' far larger block.
    (code.iter().map(relocated).collect(), handlers)
}

/// The branch that jumps exactly when `instr` does not.
fn inverse(instr: &Instr) -> Option<Instr> {
    let (op, x) = match instr.op {
        Opcode::JumpIfTrue => (Opcode::JumpIfFalse, instr.x),
        Opcode::JumpIfFalse => (Opcode::JumpIfTrue, instr.x),
        Opcode::JumpIfCompare => (Opcode::JumpUnlessCompare, instr.x),
        Opcode::JumpUnlessCompare => (Opcode::JumpIfCompare, instr.x),
        Opcode::JumpIfType => (Opcode::JumpIfType, u32::from(TypeSet::MIXED.bits()) & !instr.x),
        _ => return None,
    };
    Some(Instr { op, x, ..*instr })
}

fn thread_jumps(code: &mut [Draft]) {
    for pc in (0..code.len()).rev() {
        if code[pc].instr.op == Opcode::Jump || inverse(&code[pc].instr).is_some() {
            for _ in 0..MAX_HOPS {
                let landing = code[code[pc].instr.target as usize].instr;
                if landing.op != Opcode::Jump {
                    break;
                }
                code[pc].instr.target = landing.target;
            }
        }
    }
}

fn enclosing(regions: &[Region], innermost: Option<RegionId>) -> impl Iterator<Item = RegionId> {
    std::iter::successors(innermost, |id| regions[id.0 as usize].parent)
}

fn reachable(code: &[Draft], regions: &[Region]) -> Vec<bool> {
    let mut seen = vec![false; code.len()];
    let mut work = vec![0];
    while let Some(pc) = work.pop() {
        if std::mem::replace(&mut seen[pc as usize], true) {
            continue;
        }
        let Draft { instr, region } = &code[pc as usize];
        work.extend(enclosing(regions, *region).map(|id| regions[id.0 as usize].target));
        work.extend(instr.op.jumps().then_some(instr.target));
        work.extend(instr.op.falls_through().then_some(pc + 1));
    }
    seen
}

/// Drops each jump to the next instruction, and turns a branch over a jump into the opposite branch.
fn drop_needless_jumps(code: &mut [Draft], regions: &[Region], kept: &mut [bool]) {
    let mut is_target = vec![false; code.len()];
    let jumps = code.iter().zip(&*kept).filter(|(draft, kept)| **kept && draft.instr.op.jumps());
    for target in jumps.map(|(draft, _)| draft.instr.target).chain(regions.iter().map(|region| region.target)) {
        is_target[target as usize] = true;
    }
    let mut next_kept = code.len();
    for pc in (0..code.len()).rev() {
        let instr = code[pc].instr;
        let is_next = |target: Pc| (pc + 1..=next_kept).contains(&(target as usize));
        if kept[pc] && instr.op == Opcode::Jump {
            if is_next(instr.target) {
                kept[pc] = false;
            } else if !is_target[pc]
                && let Some(before) = code[..pc].last_mut()
                && let Some(opposite) = inverse(&before.instr)
                && is_next(opposite.target)
            {
                before.instr = Instr { target: instr.target, ..opposite };
                kept[pc] = false;
            }
        }
        if kept[pc] {
            next_kept = pc;
        }
    }
}

fn handlers(code: &[Draft], regions: &[Region], new_pc: &[Pc]) -> Vec<Handler> {
    let mut ranges: Vec<(RegionId, Handler)> = Vec::new();
    let mut latest_range: Vec<Option<usize>> = vec![None; regions.len()];
    for (pc, draft) in (0..).zip(code) {
        for id in enclosing(regions, draft.region) {
            let latest = &mut latest_range[id.0 as usize];
            match *latest {
                Some(index) if ranges[index].1.end == pc => ranges[index].1.end += 1,
                _ => {
                    let Region { kind, target, temp, .. } = regions[id.0 as usize];
                    *latest = Some(ranges.len());
                    ranges.push((id, Handler { kind, start: pc, end: pc + 1, target: new_pc[target as usize], temp }));
                }
            }
        }
    }
    ranges.sort_by_key(|&(id, _)| Reverse(id));
    ranges.into_iter().map(|(_, handler)| handler).collect()
}
