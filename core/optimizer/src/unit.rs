//! The function being optimized, with the analyses that still describe it.

use std::cell::OnceCell;
use std::rc::Rc;

use jitlab_bytecode::{Facts, Function, Instr, Literal, Opcode, Operand, Pc};

use crate::analysis::{Callees, Cfg, Inference, Ssa};

/// Analyses are handed out shared, so a pass may go on reading those it began with while it rewrites in place.
pub struct Unit<'a> {
    function: &'a mut Function,
    callees: &'a Callees<'a>,
    analyses: Analyses,
    edits: usize,
    facts_are_stale: bool,
}

#[derive(Default)]
struct Analyses {
    cfg: OnceCell<Rc<Cfg>>,
    ssa: OnceCell<Option<Rc<Ssa>>>,
    inference: OnceCell<Option<Rc<Inference>>>,
}

impl<'a> Unit<'a> {
    pub fn new(function: &'a mut Function, callees: &'a Callees<'a>) -> Self {
        Self { function, callees, analyses: Analyses::default(), edits: 0, facts_are_stale: false }
    }

    pub fn function(&self) -> &Function {
        self.function
    }

    pub fn pcs(&self) -> std::ops::Range<Pc> {
        0..self.function.code.len() as Pc
    }

    pub fn instr(&self, pc: Pc) -> Instr {
        self.function.code[pc as usize]
    }

    pub fn cfg(&self) -> Rc<Cfg> {
        self.analyses.cfg.get_or_init(|| Rc::new(Cfg::of(self.function))).clone()
    }

    /// `None` for a function that is too large to analyse.
    pub fn ssa(&self) -> Option<Rc<Ssa>> {
        self.analyses.ssa.get_or_init(|| Ssa::of(self.function, self.cfg()).map(Rc::new)).clone()
    }

    /// `None` for a function that is too large to analyse.
    pub fn inference(&self) -> Option<Rc<Inference>> {
        let infer = || Some(Rc::new(Inference::of(self.function, self.ssa()?, self.callees)));
        self.analyses.inference.get_or_init(infer).clone()
    }

    /// The only way to change the code, so that no analysis and no fact can outlive what it describes.
    pub fn edit(&mut self) -> &mut Function {
        self.edits += 1;
        self.analyses = Analyses::default();
        self.facts_are_stale |= !self.function.facts.is_empty();
        self.function.facts.clear();
        self.function
    }

    pub fn edits(&self) -> usize {
        self.edits
    }

    pub fn replace(&mut self, pc: Pc, instr: Instr) {
        if self.instr(pc) != instr {
            self.edit().code[pc as usize] = instr;
        }
    }

    /// Leaves a `Nop`, so that other instructions keep their numbers.
    pub fn remove(&mut self, pc: Pc) {
        self.replace(pc, Instr::new(Opcode::Nop, self.instr(pc).line));
    }

    /// Keeps the instruction's destination, and gives it `source`.
    pub fn replace_with_move(&mut self, pc: Pc, source: Operand) {
        let Instr { dst, line, .. } = self.instr(pc);
        self.replace(pc, Instr { dst, a: source, ..Instr::new(Opcode::Move, line) });
    }

    pub fn replace_with_free(&mut self, pc: Pc, temp: Operand) {
        self.replace(pc, Instr { a: temp, ..Instr::new(Opcode::Free, self.instr(pc).line) });
    }

    /// Replaces a branch that consumes nothing, and always goes one way.
    pub fn settle_branch(&mut self, pc: Pc, jumps: bool) {
        let Instr { target, line, .. } = self.instr(pc);
        if jumps {
            self.replace(pc, Instr { target, ..Instr::new(Opcode::Jump, line) });
        } else {
            self.remove(pc);
        }
    }

    /// Literals are shared between instructions, so they are only ever added.
    pub fn add_literal(&mut self, literal: Literal) -> Operand {
        self.function.literals.push(literal);
        Operand::Const(self.function.literals.len() as u32 - 1)
    }

    pub fn publish(&mut self, facts: Vec<Facts>) {
        self.function.facts = facts;
        self.facts_are_stale = false;
    }

    /// Whether the function had facts, and a change has dropped them.
    pub fn facts_are_stale(&self) -> bool {
        self.facts_are_stale
    }
}
