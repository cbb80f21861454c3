//! Live intervals, with holes, and the distance from any point to a value's next use.
//!
//! Instruction `i` reads its operands at position `2i` and writes its result at `2i + 1`. A phi is written at the first
//! position of its block.

use crate::cfg::Cfg;
use crate::id::{BlockId, ValueId};
use crate::regalloc::program::{Program, RegisterSet, Role};
use jitlab_graph::Lists;
use std::cell::Cell;

pub type Position = u32;

/// Added to a distance for each loop that is left on the way, since the loop runs many times first.
pub const LOOP_EXIT: u32 = 1 << 20;
pub const NEVER: u32 = u32::MAX;

/// `start..end`, but `Copy`.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

pub fn read_position(inst: usize) -> Position {
    2 * inst as Position
}

pub struct Intervals<'a> {
    cfg: &'a Cfg,
    pub blocks: Vec<Span>,
    /// By value: where it is defined.
    pub definitions: Vec<(BlockId, Position)>,
    spans: Lists<ValueId, Span>,
    /// The uses that have a claim to a register: not those of exits or cold blocks.
    hot_uses: Lists<ValueId, Position>,
    /// By value: the span in which it was last found live. The scan moves forward, so it mostly asks about that again.
    recent: Vec<Cell<Span>>,
}

impl<'a> Intervals<'a> {
    pub fn new(program: &Program, cfg: &'a Cfg) -> Self {
        let span =
            |insts: &std::ops::Range<usize>| Span { start: read_position(insts.start), end: read_position(insts.end) };
        let blocks: Vec<Span> = program.blocks.iter().map(|block| span(&block.insts)).collect();
        let mut definitions = vec![(BlockId::ENTRY, 0); program.value_count()];
        let mut ends = Vec::with_capacity(program.operands.len());
        let mut hot_uses = Vec::with_capacity(program.operands.len());
        for (block, data) in cfg.blocks().zip(&program.blocks) {
            for &phi in &data.phis {
                definitions[phi] = (block, blocks[block].start);
                ends.push((phi, (block, blocks[block].start + 1)));
            }
            for inst in data.insts.clone() {
                let position = read_position(inst);
                for (_, operand) in program.operands_of(inst) {
                    if operand.role == Role::Result {
                        definitions[operand.value] = (block, position + 1);
                    } else if operand.role != Role::Exit && !data.cold {
                        hot_uses.push((operand.value, position));
                    }
                    if program.constants[operand.value].is_none() {
                        let is_late = operand.late || operand.role == Role::Result;
                        ends.push((operand.value, (block, position + 1 + Position::from(is_late))));
                    }
                }
            }
        }
        let spans = find_spans(cfg, &blocks, &definitions, &Lists::group(program.value_count(), ends.iter().copied()));
        let recent = vec![Cell::new(Span { start: 0, end: 0 }); program.value_count()];
        Self {
            cfg,
            blocks,
            definitions,
            spans,
            recent,
            hot_uses: Lists::group(program.value_count(), hot_uses.iter().copied()),
        }
    }

    /// In ascending order. A constant has none.
    pub fn spans(&self, value: ValueId) -> &[Span] {
        &self.spans[value]
    }

    #[inline]
    pub fn is_live(&self, value: ValueId, position: Position) -> bool {
        let Span { start, end } = self.recent[value].get();
        (start..end).contains(&position) || self.find_span(value, position)
    }

    fn find_span(&self, value: ValueId, position: Position) -> bool {
        let spans = self.spans(value);
        let next = spans.get(spans.partition_point(|span| span.end <= position));
        next.inspect(|&&span| self.recent[value].set(span)).is_some_and(|span| span.start <= position)
    }

    /// Whether `value` is carried into `block`, which its own phis are not.
    #[inline]
    pub fn is_live_in(&self, value: ValueId, block: BlockId) -> bool {
        self.definitions[value].0 != block && self.is_live(value, self.blocks[block].start)
    }

    pub fn loop_span(&self, header: BlockId) -> Span {
        Span { start: self.blocks[header].start, end: self.blocks[self.cfg.last_block_of_loop(header)].end }
    }

    /// About how far it is from `position`, in `block`, to the next use of `value`.
    pub fn distance(&self, value: ValueId, block: BlockId, position: Position) -> u32 {
        let uses = &self.hot_uses[value];
        let (passed, ahead) = uses.split_at(uses.partition_point(|&at| at < position));
        let next = ahead.first().map_or(NEVER, |&at| at - position);
        let mut exits: u32 = 0;
        for header in self.cfg.loops.around(block) {
            let Span { start, end } = self.loop_span(header);
            if next < end - position {
                break;
            }
            if self.definitions[value].0 < header
                && let Some(&first) = passed.get(passed.partition_point(|&at| at < start))
            {
                return exits.saturating_add(end - position + first - start);
            }
            exits = exits.saturating_add(LOOP_EXIT);
        }
        exits.saturating_add(next)
    }

    /// By value: the registers that it would be thrown out of while it is still needed, such as by a call.
    pub fn hazards(&self, program: &Program) -> Vec<RegisterSet> {
        let mut kinds: Vec<(RegisterSet, Vec<(BlockId, Position)>)> = Vec::new();
        for (block, data) in self.cfg.blocks().zip(&program.blocks).filter(|(_, data)| !data.cold) {
            for inst in data.insts.clone().filter(|&inst| !program.insts[inst].evicts().is_empty()) {
                let evicts = program.insts[inst].evicts();
                let site = (block, read_position(inst));
                match kinds.iter_mut().find(|kind| kind.0 == evicts) {
                    Some(kind) => kind.1.push(site),
                    None => kinds.push((evicts, vec![site])),
                }
            }
        }
        let mut hazards = vec![RegisterSet::EMPTY; program.value_count()];
        for (evicts, sites) in kinds {
            for (index, hazard) in hazards.iter_mut().enumerate() {
                let value = ValueId::new(index);
                let crosses = |span: &Span| {
                    sites.get(sites.partition_point(|site| site.1 < span.start)).is_some_and(|&(block, position)| {
                        position + 2 < span.end && self.distance(value, block, position + 2) != NEVER
                    })
                };
                if self.spans(value).iter().any(crosses) {
                    *hazard = *hazard | evicts;
                }
            }
        }
        hazards
    }

    /// By position and class: how many values are live.
    pub fn pressure(&self, program: &Program) -> Vec<[i32; 2]> {
        let mut pressure = vec![[0; 2]; read_position(program.insts.len()) as usize + 1];
        for (index, &class) in program.classes.iter().enumerate() {
            for span in self.spans(ValueId::new(index)) {
                pressure[span.start as usize][class as usize] += 1;
                pressure[span.end as usize][class as usize] -= 1;
            }
        }
        let mut live = [0; 2];
        for change in &mut pressure {
            live = [live[0] + change[0], live[1] + change[1]];
            *change = live;
        }
        pressure
    }
}

pub fn overlaps(spans: &[Span], span: Span) -> bool {
    spans.get(spans.partition_point(|other| other.end <= span.start)).is_some_and(|other| other.start < span.end)
}

/// In SSA form a value is live on the paths from its uses back to its definition, so no fixed point is needed.
fn find_spans(
    cfg: &Cfg,
    blocks: &[Span],
    definitions: &[(BlockId, Position)],
    ends: &Lists<ValueId, (BlockId, Position)>,
) -> Lists<ValueId, Span> {
    let mut spans: Vec<(ValueId, Span)> = Vec::with_capacity(definitions.len());
    // How far into each block the current value lives, or zero.
    let mut live_until = vec![0; blocks.len()];
    let mut touched = Vec::new();
    for (index, &(home, definition)) in definitions.iter().enumerate() {
        let value = ValueId::new(index);
        let ends = &ends[value];
        let (Some(first), Some(last)) = (ends.first(), ends.last()) else { continue };
        if first.0 == home && last.0 == home {
            let end = ends.iter().fold(0, |furthest, &(_, end)| end.max(furthest));
            spans.push((value, Span { start: definition, end }));
            continue;
        }
        let mut extend = |touched: &mut Vec<BlockId>, block: BlockId, end| {
            if std::mem::replace(&mut live_until[block], end) == 0 {
                touched.push(block);
            }
        };
        let mut furthest = 0;
        for &(block, end) in ends {
            furthest = end.max(furthest);
            extend(&mut touched, block, furthest);
        }
        let mut visited = 0;
        while let Some(&block) = touched.get(visited) {
            visited += 1;
            if block != home {
                cfg.predecessors[block].iter().for_each(|&from| extend(&mut touched, from, blocks[from.index()].end));
            }
        }
        touched.sort_unstable();
        for block in touched.drain(..) {
            let start = if block == home { definition } else { blocks[block.index()].start };
            let end = std::mem::take(&mut live_until[block]);
            match spans.last_mut() {
                Some((owner, last)) if *owner == value && last.end == start => last.end = end,
                _ => spans.push((value, Span { start, end })),
            }
        }
    }
    Lists::group(definitions.len(), spans.iter().copied())
}
