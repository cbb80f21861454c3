//! `sccp`: puts literals in place of the operands that inference found constant, and folds what that allows.
//!
//! A temporary must be consumed on every path, so it gives way to a literal only if its definition and all its other
//! uses go too. Branches on literals are left for `cfg` to settle.

use jitlab_bytecode::{FunctionFlags, Instr, Literal, Opcode, Operand, Pc, UpdateOp};

use crate::analysis::{Inference, User, Value};
use crate::fold;
use crate::table::Table;
use crate::unit::Unit;

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    let mut rewriter =
        Rewriter { unit, inference: &inference, removed: Table::filled(inference.ssa.definitions.len(), None) };
    for pc in inference.ssa.cfg.reachable_pcs() {
        rewriter.substitute(pc);
        rewriter.fold(pc);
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
        let instr = self.unit.instr(pc);
        let mut operands = instr.inputs();
        for (position, value) in self.inference.ssa.names(pc).inputs.into_iter().enumerate() {
            let Some(value) = value else { continue };
            if let Some(literal) = self.removed[value] {
                if instr.op == Opcode::Free {
                    return self.unit.remove(pc);
                }
                operands[position] = literal;
            } else if !matches!(operands[position], Operand::Temp(_))
                && let Some(literal) = self.inference.value(value).literal()
                && self.accepts(&instr, position, &literal)
            {
                operands[position] = self.unit.add_literal(literal);
            }
        }
        let [a, b, c] = operands;
        self.unit.replace(pc, Instr { a, b, c, ..instr });
    }

    fn fold(&mut self, pc: Pc) {
        let (instr, function) = (self.unit.instr(pc), self.unit.function());
        let b = function.literal(instr.b);
        if let (Opcode::Update, Operand::None, Operand::Var(_)) = (instr.op, instr.dst, instr.a) {
            let old = self.inference.input(function, pc, 0).literal();
            if let Some(new) = old.and_then(|old| fold::update(UpdateOp::decode(instr.x), &old, b)) {
                let a = self.unit.add_literal(new);
                self.unit.replace(pc, Instr { dst: instr.a, a, ..Instr::new(Opcode::Move, instr.line) });
            }
            return;
        }
        let Some(literal) = function.literal(instr.a).and_then(|a| fold::result(&instr, a, b)) else { return };
        let removable = self
            .inference
            .ssa
            .names(pc)
            .result
            .filter(|&result| matches!(instr.dst, Operand::Temp(_)) && self.all_users_accept(result, &literal));
        let source = if instr.op == Opcode::Move { instr.a } else { self.unit.add_literal(literal) };
        if let Some(result) = removable {
            self.removed[result] = Some(source);
            self.unit.remove(pc);
        } else {
            self.unit.replace_with_move(pc, source);
        }
    }

    fn all_users_accept(&self, value: Value, literal: &Literal) -> bool {
        self.inference.ssa.users[value].iter().all(|&user| {
            let User::Instr(pc) = user else { return false };
            let instr = self.unit.instr(pc);
            let inputs = self.inference.ssa.names(pc).inputs;
            let mut positions = (0..inputs.len()).filter(|&position| inputs[position] == Some(value)).peekable();
            // A call's argument is used without being an input.
            positions.peek().is_some()
                && (instr.op == Opcode::Free || positions.all(|position| self.accepts(&instr, position, literal)))
        })
    }

    /// Whether a literal in this position means the same as a slot that holds it.
    ///
    /// That is not so for names, which as literals are already resolved: `new $class` with `'static'` is not `new
    /// static`.
    fn accepts(&self, instr: &Instr, position: usize, literal: &Literal) -> bool {
        use Opcode::*;
        match (instr.op, position) {
            (
                Move | MoveQuiet | Compare | Spaceship | Not | BitNot | Cast | TypeIs | Isset | Count | Strlen | Echo,
                _,
            )
            | (JumpIfTrue | JumpIfFalse | JumpIfCompare | JumpUnlessCompare | JumpIfType, _)
            | (Assign | Update | AddElement, 1)
            | (SetDim | UpdateDim | SetProp | UpdateProp, 2) => true,
            (Return | CheckReturn, _) => !self.unit.function().flags.contains(FunctionFlags::RETURNS_REF),
            (GetDim | GetDimQuiet | IssetDim | DimPlace | SetDim | UpdateDim | UnsetDim, 1) | (AddElement, 2) => {
                matches!(literal, Literal::Int(_))
            }
            (op, _) => op.binary().is_some(),
        }
    }
}
