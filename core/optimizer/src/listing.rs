//! A function as a graph of blocks of text, for dumps: plain, or in SSA form with what inference found.

use jitlab_bytecode::{Function, Instr, Operand, Output, Pc, Program};

use crate::analysis::{Block, Cfg, EdgeKind, Inference, Value};
use crate::{Builtins, Pipeline};

#[derive(Clone, Debug)]
pub struct ListedBlock {
    pub number: usize,
    pub pcs: std::ops::Range<Pc>,
    pub lines: Vec<String>,
    /// The number of each block that may come next, and how: `next`, `jump` or `throw`.
    pub successors: Vec<(usize, &'static str)>,
}

/// The reachable blocks, in the order of the code.
pub fn blocks(function: &Function) -> Vec<ListedBlock> {
    let cfg = Cfg::of(function);
    let line = |pc: Pc| format!("{pc:4}  {}", function.display_instr(&function.code[pc as usize]));
    list(&cfg, |block| cfg.pcs(block).map(line).collect())
}

impl Pipeline {
    /// Each function of `program` in SSA form, or `None` for one that is too large to analyse.
    pub fn ssa_listings(&self, program: &Program, builtins: &dyn Builtins) -> Vec<Option<Vec<ListedBlock>>> {
        self.analyse(program, builtins, |function, inference| {
            Some(SsaPrinter { function, inference: inference? }.blocks())
        })
    }
}

fn list(cfg: &Cfg, lines: impl Fn(Block) -> Vec<String>) -> Vec<ListedBlock> {
    let label = |kind| match kind {
        EdgeKind::Next => "next",
        EdgeKind::Jump => "jump",
        EdgeKind::Exception { .. } => "throw",
    };
    let mut blocks = cfg.order[1..].to_vec();
    blocks.sort();
    let listed = blocks.into_iter().map(|block| ListedBlock {
        number: block.index(),
        pcs: cfg.pcs(block),
        lines: lines(block),
        successors: cfg.outgoing(block).map(|(_, edge)| (edge.to.index(), label(edge.kind))).collect(),
    });
    listed.collect()
}

struct SsaPrinter<'a> {
    function: &'a Function,
    inference: &'a Inference,
}

impl SsaPrinter<'_> {
    fn blocks(&self) -> Vec<ListedBlock> {
        let ssa = &self.inference.ssa;
        let merged = ssa.merged_values();
        list(&ssa.cfg, |block| {
            let phis = ssa.phis(block).map(|(operand, phi)| {
                let inputs: Vec<_> = merged[phi].iter().map(|value| format!("#{}", value.index())).collect();
                let claim = self.inference.value(phi).claim();
                format!("      {} = phi {}  ; {claim}", self.name(operand, Some(phi)), inputs.join(", "))
            });
            phis.chain(ssa.cfg.pcs(block).map(|pc| self.instruction(pc))).collect()
        })
    }

    fn instruction(&self, pc: Pc) -> String {
        let instr = self.function.code[pc as usize];
        let names = self.inference.ssa.names(pc);
        let bare = self.function.display_instr(&Instr { x: instr.x, ..Instr::new(instr.op, 0) }).to_string();
        let mut line = format!("{pc:4}  ");
        if instr.dst != Operand::None {
            line += &format!("{} = ", self.name(instr.dst, names.stored_in(instr.dst)));
        }
        line += bare.split(' ').next().unwrap_or_default();
        let count = instr.inputs().iter().rposition(|&operand| operand != Operand::None).map_or(0, |last| last + 1);
        for (position, operand) in instr.inputs().into_iter().enumerate().take(count) {
            line += if position == 0 { " " } else { ", " };
            line += &self.name(operand, names.inputs[position]);
        }
        if instr.op.jumps() {
            line += &format!(" -> {}", instr.target);
        }
        if !self.inference.is_reached(pc) {
            return line + "  ; never runs";
        }
        let has_value = instr.dst != Operand::None && matches!(instr.op.info().output, Output::Value | Output::Temp);
        if let Some(result) = names.result.filter(|_| has_value) {
            line += &format!("  ; {}", self.inference.value(result).claim());
        }
        if let Some(changed) = names.changed {
            line += &format!("  ; {}: {}", self.name(instr.a, Some(changed)), self.inference.value(changed).claim());
        }
        line
    }

    fn name(&self, operand: Operand, value: Option<Value>) -> String {
        let number = value.map(|value| format!("#{}", value.index())).unwrap_or_default();
        format!("{}{number}", self.function.display_operand(operand))
    }
}
