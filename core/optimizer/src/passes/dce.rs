//! `dce`: removes the instructions and the stores that nothing can observe.
//!
//! Everything is dead until it is found to be needed, so values that only feed each other round a loop go too.
//!
//! A value can be observed without being read. Backtraces show parameters, and whatever holds a counted value decides
//! when that value's destructor runs and its memory is freed. So no store to a parameter is removed, and none that
//! keeps or lets go of a counted value.

use jitlab_bytecode::{CastKind, Comparison, Function, Instr, Literal, Opcode, Operand, Output, Pc, TypeSet, UpdateOp};

use crate::analysis::{Definition, Inference, User, Value};
use crate::table::{Groups, Table};
use crate::unit::Unit;

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    let needed = Needed::find(unit.function(), &inference);
    for pc in inference.ssa.cfg.reachable_pcs() {
        let (instr, names) = (unit.instr(pc), inference.ssa.names(pc));
        let without_result = Instr { dst: Operand::None, ..instr };
        if needed.instrs[pc as usize] {
            if stored_value(&inference, &instr, pc).is_some_and(|value| !needed.values[value]) {
                unit.replace(pc, without_result);
            }
            continue;
        }
        // The temporaries that are still written must still be consumed.
        let mut to_free = instr.inputs().into_iter().zip(names.inputs).filter(|&(operand, value)| {
            matches!(operand, Operand::Temp(_)) && value.is_some_and(|value| needed.values[value])
        });
        match (to_free.next(), to_free.next()) {
            (None, _) => unit.remove(pc),
            (Some((temp, _)), None) => unit.replace_with_free(pc, temp),
            (Some(_), Some(_)) => unit.replace(pc, without_result),
        }
    }
}

struct Needed {
    instrs: Vec<bool>,
    values: Table<Value, bool>,
}

impl Needed {
    fn find(function: &Function, inference: &Inference) -> Self {
        let ssa = &inference.ssa;
        let mut instrs = vec![false; function.code.len()];
        let mut work = Vec::new();
        for pc in ssa.cfg.reachable_pcs() {
            let instr = &function.code[pc as usize];
            let stored = stored_value(inference, instr, pc);
            // A variable that SSA does not follow may be read by anyone.
            if !is_silent(function, inference, pc) || (stored.is_none() && instr.dst != Operand::None) {
                instrs[pc as usize] = true;
                work.extend(ssa.names(pc).inputs.into_iter().flatten());
            }
            work.extend(stored.filter(|&value| must_be_stored(function, inference, pc, value)));
            // A temporary that is changed in place is still there afterwards, under its new name.
            work.extend(ssa.names(pc).changed.filter(|_| matches!(instr.a, Operand::Peek(_))));
        }

        let count = ssa.definitions.len();
        let merged_by = Groups::new(count, ssa.phi_inputs.iter().map(|(_, input)| (input.phi, input.value)));
        let mut values = Table::filled(count, false);
        while let Some(value) = work.pop() {
            if std::mem::replace(&mut values[value], true) {
                continue;
            }
            work.extend_from_slice(&merged_by[value]);
            if let Definition::Instr(pc) = ssa.definitions[value] {
                instrs[pc as usize] = true;
                work.extend(ssa.names(pc).inputs.into_iter().flatten());
            }
        }
        // A temporary that no instruction wrote is there whether it is wanted or not.
        for (value, _) in ssa.definitions.iter().filter(|(_, definition)| **definition == Definition::Phi) {
            values[value] = true;
        }
        Self { instrs, values }
    }
}

/// What the instruction leaves in `dst`.
fn stored_value(inference: &Inference, instr: &Instr, pc: Pc) -> Option<Value> {
    let names = inference.ssa.names(pc);
    if matches!(instr.dst, Operand::Temp(_)) { names.result } else { names.assigned }
}

/// Whether `dst` must be written even if no operand reads it.
fn must_be_stored(function: &Function, inference: &Inference, pc: Pc, value: Value) -> bool {
    let (instr, names) = (&function.code[pc as usize], inference.ssa.names(pc));
    let is_counted = |value| inference.types(value).intersects(TypeSet::COUNTED);
    let is_literal = instr.op == Opcode::Move && matches!(instr.a, Operand::Const(_));
    if instr.op.info().output != Output::Value || (is_counted(names.result) && !is_literal) {
        return true;
    }
    if let Operand::Var(_) = instr.dst {
        return is_parameter(function, instr.dst) || is_counted(names.overwritten);
    }
    // Paths that join must agree on which temporaries are alive, and a call takes its arguments without naming them.
    inference.ssa.users[value].iter().any(|&user| match user {
        User::Phi(_) => true,
        User::Instr(pc) => !inference.ssa.names(pc).inputs.contains(&Some(value)),
    })
}

fn is_parameter(function: &Function, operand: Operand) -> bool {
    matches!(operand, Operand::Var(index) if (index as usize) < function.signature.params.len())
}

/// Whether the instruction does nothing but define values and consume its temporaries: it cannot warn, throw or run
/// PHP.
fn is_silent(function: &Function, inference: &Inference, pc: Pc) -> bool {
    let instr = &function.code[pc as usize];
    let [a, b] = [0, 1].map(|position| inference.input(function, pc, position).types);
    let both = |types: TypeSet| types.contains(a | b);
    // NaN warns when it is coerced to a boolean.
    let has_quiet_truth = (TypeSet::MIXED - TypeSet::FLOAT - TypeSet::OBJECT).contains(a);
    let b_is_positive = || matches!(function.literal(instr.b), Some(Literal::Int(1..)));
    let changes_local = matches!(instr.a, Operand::Var(_)) && !is_parameter(function, instr.a);
    match instr.op {
        Opcode::Nop | Opcode::Free | Opcode::MoveQuiet | Opcode::Isset => true,
        Opcode::Move | Opcode::TypeIs => !a.contains(TypeSet::UNDEF),
        Opcode::Add | Opcode::Sub | Opcode::Mul => both(TypeSet::NUMBER),
        Opcode::Div => both(TypeSet::NUMBER) && b_is_positive(),
        Opcode::Mod | Opcode::Shl | Opcode::Shr => both(TypeSet::INT) && b_is_positive(),
        Opcode::BitAnd | Opcode::BitOr | Opcode::BitXor => both(TypeSet::INT),
        Opcode::BitNot => a == TypeSet::INT,
        // Comparing arrays that contain themselves is an error.
        Opcode::Compare if matches!(Comparison::decode(instr.x), Comparison::Identical | Comparison::NotIdentical) => {
            both(TypeSet::MIXED) && !(a & b).contains(TypeSet::ARRAY)
        }
        Opcode::Compare | Opcode::Spaceship => both(TypeSet::NUMBER) || both(TypeSet::STRING),
        Opcode::Not => has_quiet_truth,
        Opcode::Cast => match CastKind::decode(instr.x) {
            CastKind::Bool => has_quiet_truth,
            CastKind::Float => TypeSet::NUMBER.contains(a),
            _ => false,
        },
        Opcode::Count => a == TypeSet::ARRAY,
        Opcode::Strlen => a == TypeSet::STRING,
        Opcode::Update => changes_local && UpdateOp::decode(instr.x).binary().is_none() && TypeSet::NUMBER.contains(a),
        Opcode::Unset => changes_local && !a.intersects(TypeSet::COUNTED),
        _ => false,
    }
}
