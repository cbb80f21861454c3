//! The function being optimized, with the analyses that still describe it.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use jitlab_bytecode::{Facts, Function, FunctionId, Instr, Literal, Opcode, Operand, Pc};

use crate::analysis::{Callee, Cfg, Inference, Knowledge, Ssa};
use crate::context::{Builtins, Context};

/// Analyses are handed out shared, so a pass may go on reading those it began with while it rewrites in place.
///
/// The methods that rewrite instructions tell whether they did. They refuse to change or create one that has a hook, so
/// a pass that uses only them keeps hooks working without knowing of them.
pub struct Unit<'a> {
    id: FunctionId,
    function: &'a mut Function,
    context: &'a Context<'a>,
    analyses: Analyses,
    edits: usize,
    facts_are_stale: bool,
    has_new_literals: bool,
    has_hooks: bool,
    /// From the latest inference. No pass changes what a function returns, so this outlives any edit.
    returned: Cell<Option<Knowledge>>,
}

#[derive(Default)]
struct Analyses {
    cfg: OnceCell<Rc<Cfg>>,
    inference: OnceCell<Option<Rc<Inference>>>,
}

impl<'a> Unit<'a> {
    pub(crate) fn new(id: FunctionId, function: &'a mut Function, context: &'a Context<'a>) -> Self {
        Self {
            id,
            has_hooks: context.hooked.occurs_in(function),
            function,
            context,
            analyses: Analyses::default(),
            edits: 0,
            facts_are_stale: false,
            has_new_literals: false,
            returned: Cell::new(None),
        }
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

    /// `None` for a function that is too large to analyse.
    pub fn inference(&self) -> Option<Rc<Inference>> {
        let infer = || {
            let inference = Inference::of(self.id, self.function, Ssa::of(self.function, self.cfg())?, self.context);
            self.returned.set(Some(inference.returned.clone()));
            Some(Rc::new(inference))
        };
        self.analyses.inference.get_or_init(infer).clone()
    }

    pub fn replace(&mut self, pc: Pc, instr: Instr) -> bool {
        self.replace_all(&[(pc, instr)])
    }

    /// For an instruction with the same operands, result and jumps, which every analysis therefore still describes.
    pub(crate) fn respell(&mut self, pc: Pc, instr: Instr) {
        let analyses = std::mem::take(&mut self.analyses);
        self.replace(pc, instr);
        self.analyses = analyses;
    }

    /// Makes all of the replacements, or none.
    pub fn replace_all(&mut self, replacements: &[(Pc, Instr)]) -> bool {
        let is_allowed = |&(pc, instr): &(Pc, Instr)| {
            !(self.is_hooked(instr.op) || self.is_hooked(self.instr(pc).op)) || self.instr(pc) == instr
        };
        if !replacements.iter().all(is_allowed) {
            return false;
        }
        for &(pc, instr) in replacements {
            if self.instr(pc) != instr {
                self.edit().code[pc as usize] = instr;
            }
        }
        true
    }

    /// Leaves a `Nop`, so that other instructions keep their numbers.
    pub fn remove(&mut self, pc: Pc) -> bool {
        self.replace_all(&[self.removal(pc)])
    }

    /// For [`Self::replace_all`].
    pub fn removal(&self, pc: Pc) -> (Pc, Instr) {
        (pc, Instr::new(Opcode::Nop, self.instr(pc).line))
    }

    /// Keeps the instruction's destination, and gives it `source`.
    pub fn replace_with_move(&mut self, pc: Pc, source: Operand) -> bool {
        let Instr { dst, line, .. } = self.instr(pc);
        self.replace(pc, Instr { dst, a: source, ..Instr::new(Opcode::Move, line) })
    }

    /// The replacement that does nothing but consume `temp`.
    pub fn release(&self, pc: Pc, temp: Operand) -> (Pc, Instr) {
        let old = self.instr(pc);
        let free = Instr { a: temp, ..Instr::new(Opcode::Free, old.line) };
        let would_discard = old.op != Opcode::Free && pc > 0 && self.instr(pc - 1).is_call_discarded_by(&free);
        (pc, if would_discard { Instr { op: Opcode::Move, ..free } } else { free })
    }

    /// Literals are shared between instructions, so they are only ever added.
    pub fn add_literal(&mut self, literal: Literal) -> Operand {
        self.has_new_literals = true;
        self.function.literals.push(literal);
        Operand::Const(self.function.literals.len() as u32 - 1)
    }

    pub(crate) fn id(&self) -> FunctionId {
        self.id
    }

    pub(crate) fn cfg(&self) -> Rc<Cfg> {
        self.analyses.cfg.get_or_init(|| Rc::new(Cfg::of(self.function))).clone()
    }

    pub(crate) fn builtins(&self) -> &'a dyn Builtins {
        self.context.builtins
    }

    /// The callee of the window that `instr` opens, if anything is certain about it.
    pub(crate) fn callee(&self, instr: &Instr) -> Option<Callee> {
        self.context.callee(self.id, self.function, instr)
    }

    /// Passes may always leave a `Nop`: if that has a hook, the pipeline sweeps them up.
    pub(crate) fn is_hooked(&self, op: Opcode) -> bool {
        self.context.hooked.contains(op) && op != Opcode::Nop
    }

    /// Whether a variable can be seen without being an operand: by a backtrace if it is a parameter, or by a hook.
    pub(crate) fn is_exposed(&self, operand: Operand) -> bool {
        let params = self.function.signature.params.len();
        matches!(operand, Operand::Var(index) if self.has_hooks || (index as usize) < params)
    }

    /// Every change to the code goes through here, so that no analysis and no fact can outlive what it describes.
    pub(crate) fn edit(&mut self) -> &mut Function {
        self.edits += 1;
        self.analyses = Analyses::default();
        self.facts_are_stale |= !self.function.facts.is_empty();
        self.function.facts.clear();
        self.function
    }

    /// For giving literals and temporaries other numbers. Inference and facts name neither, so they stay.
    pub(crate) fn renumber(&mut self) -> &mut Function {
        self.edits += 1;
        self.analyses.cfg.take();
        self.function
    }

    /// Tells whether there were any. A `Nop` stays if it keeps a `Free` from directly following a call.
    pub(crate) fn remove_nops(&mut self) -> bool {
        let code = &self.function.code;
        if code.iter().all(|instr| instr.op != Opcode::Nop) {
            return false;
        }
        let mut kept: Vec<Pc> = Vec::with_capacity(code.len());
        for pc in self.pcs().filter(|&pc| self.instr(pc).op != Opcode::Nop) {
            if kept.last().is_some_and(|&last| last + 1 < pc && self.instr(last).is_call_discarded_by(&self.instr(pc)))
            {
                kept.push(pc - 1);
            }
            kept.push(pc);
        }
        let mut new_pcs = Vec::with_capacity(code.len() + 1);
        for (new_pc, &pc) in (0..).zip(kept.iter().chain([&self.pcs().end])) {
            new_pcs.resize(pc as usize + 1, new_pc);
        }
        let has_fewer = kept.len() < code.len();
        if has_fewer {
            self.rearrange(&kept, &new_pcs, |end| new_pcs[end as usize]);
        }
        has_fewer
    }

    /// Makes the code the instructions at `order`. `new_pcs` and `new_end` move targets and the ends of ranges.
    pub(crate) fn rearrange(&mut self, order: &[Pc], new_pcs: &[Pc], new_end: impl Fn(Pc) -> Pc) {
        let function = self.edit();
        function.code = order.iter().map(|&pc| function.code[pc as usize]).collect();
        for instr in function.code.iter_mut().filter(|instr| instr.op.jumps()) {
            instr.target = new_pcs[instr.target as usize];
        }
        for handler in &mut function.handlers {
            handler.start = new_pcs[handler.start as usize];
            handler.end = new_end(handler.end);
            handler.target = new_pcs[handler.target as usize];
        }
        function.handlers.retain(|handler| handler.start < handler.end);
    }

    pub(crate) fn edits(&self) -> usize {
        self.edits
    }

    /// Whether a pass has added a literal, which may repeat another.
    pub(crate) fn has_new_literals(&self) -> bool {
        self.has_new_literals
    }

    pub(crate) fn publish(&mut self, facts: Vec<Facts>) {
        self.function.facts = facts;
        self.facts_are_stale = false;
    }

    /// Whether the function had facts, and a change has dropped them.
    pub(crate) fn facts_are_stale(&self) -> bool {
        self.facts_are_stale
    }

    /// What the function returns, if any pass has had that inferred.
    pub(crate) fn into_returned(self) -> Option<Knowledge> {
        self.returned.into_inner()
    }
}
