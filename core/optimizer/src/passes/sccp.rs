//! `sccp`: puts literals in place of the operands that inference found constant, and folds what that allows.
//!
//! A temporary must be consumed on every path, so it gives way to a literal only if its definition and all its other
//! uses go too. Branches on literals are left for `cfg` to settle.

use jitlab_bytecode::{Instr, Literal, Opcode, Operand, Pc, UpdateOp};

use crate::analysis::{Inference, User, Value, is_silent};
use crate::table::Table;
use crate::{Unit, evaluate, patterns};

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    let mut rewriter =
        Rewriter { unit, inference: &inference, removed: Table::filled(inference.ssa.definitions.len(), None) };
    for pc in inference.ssa.cfg.reachable_pcs() {
        if !rewriter.unit.is_hooked(rewriter.unit.instr(pc).op) {
            rewriter.substitute(pc);
            rewriter.fold(pc);
        }
    }
}

struct Rewriter<'a, 'u> {
    unit: &'a mut Unit<'u>,
    inference: &'a Inference,
    /// The literal that stands for each temporary whose definition is gone.
    removed: Table<Value, Option<Operand>>,
}

impl Rewriter<'_, '_> {
    fn substitute(&mut self, pc: Pc) {
        for (position, value) in self.inference.ssa.names(pc).inputs.into_iter().enumerate() {
            let Some(value) = value else { continue };
            let instr = self.unit.instr(pc);
            let literal = if let Some(literal) = self.removed[value] {
                literal
            } else if let Some(literal) = self.constant(value)
                && !matches!(instr.inputs()[position], Operand::Temp(_))
                && patterns::accepts_literal(self.unit.function(), &instr, position, &literal)
            {
                self.unit.add_literal(literal)
            } else {
                continue;
            };
            if instr.op == Opcode::Free {
                self.unit.remove(pc);
            } else {
                self.unit.replace(pc, patterns::with_input(instr, position, literal));
            }
        }
    }

    /// Arrays are left where they are, since each literal becomes an array of its own when the code is loaded.
    fn constant(&self, value: Value) -> Option<Literal> {
        self.inference.value(value).literal().filter(|literal| !matches!(literal, Literal::Array(_)))
    }

    fn fold(&mut self, pc: Pc) {
        let instr = self.unit.instr(pc);
        let names = self.inference.ssa.names(pc);
        if instr.op == Opcode::Update {
            return self.fold_update(pc);
        }
        let Some((result, literal)) = names.result.and_then(|result| Some((result, self.constant(result)?))) else {
            return;
        };
        if instr.consumed().next().is_some() || !self.only_computes(pc) {
            return;
        }
        let is_removable = matches!(instr.dst, Operand::Temp(_)) && self.all_users_accept(result, &literal);
        let is_literal_move = instr.op == Opcode::Move && matches!(instr.a, Operand::Const(_));
        let source = if is_literal_move { instr.a } else { self.unit.add_literal(literal) };
        if is_removable {
            self.removed[result] = Some(source);
            self.unit.remove(pc);
        } else {
            self.unit.replace_with_move(pc, source);
        }
    }

    fn fold_update(&mut self, pc: Pc) {
        let instr = self.unit.instr(pc);
        if matches!((instr.dst, instr.a), (Operand::None, Operand::Var(_)))
            && let Some(old) = self.inference.input(pc, 0).literal()
            && let Some(new) = evaluate::update(UpdateOp::decode(instr.x), &old, self.unit.function().literal(instr.b))
        {
            let a = self.unit.add_literal(new);
            self.unit.replace(pc, Instr { dst: instr.a, a, ..Instr::new(Opcode::Move, instr.line) });
        }
    }

    fn only_computes(&self, pc: Pc) -> bool {
        let [a, b] = [0, 1].map(|position| self.inference.input(pc, position).literal());
        is_silent(self.unit, self.inference, pc)
            || a.is_some_and(|a| evaluate::result(&self.unit.instr(pc), &a, b.as_ref()).is_some())
    }

    fn all_users_accept(&self, value: Value, literal: &Literal) -> bool {
        self.inference.ssa.users[value].iter().all(|&user| {
            let User::Instr(pc) = user else { return false };
            let instr = self.unit.instr(pc);
            let inputs = self.inference.ssa.names(pc).inputs;
            let accepts = |position| patterns::accepts_literal(self.unit.function(), &instr, position, literal);
            let mut positions = (0..inputs.len()).filter(|&position| inputs[position] == Some(value)).peekable();
            // A call's argument is used without being an input.
            positions.peek().is_some()
                && !self.unit.is_hooked(instr.op)
                && (instr.op == Opcode::Free || positions.all(accepts))
        })
    }
}
