//! Checks that a function is one the VM can run without looking.
//!
//! In all code:
//!
//! - Each operand fits its role in the opcode table, and the result fits the output.
//! - Literals, variables, temporaries, static variables, immediates, jump targets and handlers are in range.
//! - A call's result goes to the first temporary of its window.
//! - `IterKey` directly follows the `IterNext` of its iterator.
//! - There are facts for every instruction or for none.
//!
//! In reachable code:
//!
//! - All paths to an instruction agree on which temporaries are alive, and on their kinds.
//! - A temporary is consumed or peeked only while it is alive, and only as what it holds.
//! - A temporary is written only while it is dead, and never inside a window's header or an iterator's position.
//! - A window is opened above all live temporaries, and nothing but its arguments is above it at the call.
//! - A place is consumed by the next instruction, as the base of the next link or of the write.
//! - No temporary outlives `Return`, and none is alive at `StartGenerator`.
//! - The temporaries below a handler's own are the same throughout its range, and nothing there consumes them.
//! - Control does not run off the end.

use crate::{
    Access, CastKind, Comparison, Function, HEADER_SLOTS, ITERATOR_SLOTS, Immediate, IncludeKind, Instr, Opcode,
    Operand, Output, Owned, OwnedKind, Ownership, Pc, Role, TypeSet, UpdateOp, VariableScope,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("instruction {pc}: {message}")]
pub struct VerifyError {
    pub pc: Pc,
    pub message: String,
}

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    }};
}

pub fn verify(function: &Function) -> Result<(), VerifyError> {
    let at = |pc| move |message| VerifyError { pc, message };
    check_tables(function).map_err(at(0))?;
    for (pc, instr) in (0..).zip(&function.code) {
        check_operands(function, instr).and_then(|()| check_opcode_rules(function, pc)).map_err(at(pc))?;
    }
    let mut flow = Flow { before: vec![None; function.code.len()], work: vec![0] };
    flow.before[0] = Some(Vec::new());
    while let Some(pc) = flow.work.pop() {
        flow.visit(function, pc).map_err(at(pc))?;
    }
    Ok(())
}

fn check_tables(function: &Function) -> Check {
    let length = function.code.len();
    require!(length > 0, "the function has no code");
    require!(function.facts.is_empty() || function.facts.len() == length, "the facts do not match the code");
    require!(function.signature.params.len() <= function.variables.len(), "a parameter has no variable");
    for handler in &function.handlers {
        let in_code = handler.start <= handler.end && handler.end as usize <= length;
        let lands = (handler.target as usize) < length && handler.temp < function.temp_count;
        require!(in_code && lands, "{handler:?} is out of range");
    }
    Ok(())
}

fn check_operands(function: &Function, instr: &Instr) -> Check {
    use Operand::{Const, None, Peek, Temp, This, Var};
    let info = instr.op.info();
    for (operand, role) in instr.inputs().into_iter().zip(info.roles) {
        let fits = match role {
            Role::Unused => operand == None,
            Role::Read | Role::Quiet | Role::Element => operand != None,
            Role::Optional => true,
            Role::Place => matches!(operand, Var(_) | Temp(_) | Peek(_) | This),
            Role::Variable => matches!(operand, Var(_)),
            Role::State => matches!(operand, Temp(_) | Peek(_)),
        };
        require!(fits, "{operand:?} does not fit the role {role:?} in {}", info.name);
    }
    let fits = match info.output {
        Output::Nothing => instr.dst == None,
        Output::Value => matches!(instr.dst, None | Var(_) | Temp(_)),
        _ => matches!(instr.dst, Temp(_)),
    };
    require!(fits, "{:?} cannot take the result of {}", instr.dst, info.name);
    for operand in [instr.dst, instr.a, instr.b, instr.c] {
        let in_range = match operand {
            None | This => true,
            Const(index) => (index as usize) < function.literals.len(),
            Var(index) => (index as usize) < function.variables.len(),
            Temp(index) | Peek(index) => index < function.temp_count,
        };
        require!(in_range, "{operand:?} is out of range");
    }
    require!(!instr.op.jumps() || (instr.target as usize) < function.code.len(), "the jump leaves the function");
    let choices = match info.immediate {
        Immediate::Comparison => Comparison::ALL.len(),
        Immediate::UpdateOp => UpdateOp::ALL.len(),
        Immediate::CastKind => CastKind::ALL.len(),
        Immediate::Access => Access::ALL.len(),
        Immediate::VariableScope => VariableScope::ALL.len(),
        Immediate::IncludeKind => IncludeKind::ALL.len(),
        Immediate::TypeSet => usize::from(TypeSet::all().bits()) + 1,
        Immediate::Unused | Immediate::Number | Immediate::Function | Immediate::Class => usize::MAX,
    };
    require!((instr.x as usize) < choices, "{} is no {:?}", instr.x, info.immediate);
    Ok(())
}

fn is_call(op: Opcode) -> bool {
    op.is_call() || op == Opcode::CallableToClosure
}

fn check_opcode_rules(function: &Function, pc: Pc) -> Check {
    let instr = &function.code[pc as usize];
    match instr.op {
        op if is_call(op) => {
            require!(instr.dst == instr.a, "a call's result must replace its window");
            require!(instr.x <= function.temp_count, "the arguments are out of range");
        }
        Opcode::BindStatic | Opcode::InitStatic => {
            require!(instr.x < function.static_count, "static variable {} is out of range", instr.x);
        }
        Opcode::LoadCapture => {
            require!((instr.x as usize) < function.captures.len(), "capture {} is out of range", instr.x);
        }
        Opcode::IterKey => {
            let follows = function.code[..pc as usize].last().is_some_and(|previous| {
                matches!(previous.op, Opcode::IterNext | Opcode::IterNextRef) && previous.a == instr.a
            });
            require!(follows, "IterKey must directly follow the IterNext of its iterator");
        }
        _ => {}
    }
    Ok(())
}

/// Carries the live temporaries along every edge.
struct Flow {
    before: Vec<Option<Vec<Owned>>>,
    work: Vec<Pc>,
}

impl Flow {
    fn visit(&mut self, function: &Function, pc: Pc) -> Check {
        let instr = &function.code[pc as usize];
        let alive = self.before[pc as usize].clone().unwrap_or_default();
        check_uses(instr, &alive)?;
        let surviving = Ownership::surviving(instr, &alive);
        check_survivors(instr, &surviving)?;
        let after = Ownership::after(instr, &alive);
        check_layout(&after, function.temp_count)?;
        for handler in function.handlers_at(pc) {
            require!(instr.consumed().all(|temp| temp >= handler.temp), "consumes a temporary that a handler keeps");
            let mut landed: Vec<_> = alive.iter().copied().filter(|owned| owned.temp < handler.temp).collect();
            landed.push(Owned { temp: handler.temp, kind: OwnedKind::Value });
            check_layout(&landed, function.temp_count)?;
            self.reach(handler.target, landed)?;
        }
        if instr.op.jumps() {
            self.reach(instr.target, surviving)?;
        }
        if instr.op.falls_through() {
            self.reach(pc + 1, after)?;
        }
        Ok(())
    }

    fn reach(&mut self, pc: Pc, alive: Vec<Owned>) -> Check {
        match self.before.get_mut(pc as usize).ok_or("control runs off the end")? {
            Some(known) => require!(*known == alive, "reaches {pc} with {alive:?}, and another path with {known:?}"),
            unknown => {
                *unknown = Some(alive);
                self.work.push(pc);
            }
        }
        Ok(())
    }
}

/// What the temporary in operand `index` may hold.
fn accepted_kinds(op: Opcode, index: usize) -> &'static [OwnedKind] {
    match (op, op.info().roles[index]) {
        (_, Role::Place) => &[OwnedKind::Value, OwnedKind::Place],
        (Opcode::Free, _) => &[OwnedKind::Value, OwnedKind::Iterator],
        (Opcode::EndSilence, _) => &[OwnedKind::Silence],
        (Opcode::IterNext | Opcode::IterNextRef | Opcode::IterKey, _) => &[OwnedKind::Iterator],
        (Opcode::SendVar | Opcode::SendResult | Opcode::JumpIfByRef, Role::State) => &[OwnedKind::Window],
        _ if is_call(op) && index == 0 => &[OwnedKind::Window],
        _ => &[OwnedKind::Value],
    }
}

fn check_uses(instr: &Instr, alive: &[Owned]) -> Check {
    let kind_of = |temp| alive.iter().find(|owned| owned.temp == temp).map(|owned| owned.kind);
    for (index, operand) in instr.inputs().into_iter().enumerate() {
        if let Operand::Temp(temp) | Operand::Peek(temp) = operand {
            let kind = kind_of(temp).ok_or_else(|| format!("t{temp} is dead"))?;
            require!(accepted_kinds(instr.op, index).contains(&kind), "t{temp} holds the wrong kind: {kind:?}");
        }
    }
    let named = instr.inputs().iter().filter(|operand| matches!(operand, Operand::Temp(_))).count();
    let consumed: Vec<_> = instr.consumed().collect();
    for (index, temp) in consumed[..named].iter().enumerate() {
        require!(!consumed[..index].contains(temp), "t{temp} is consumed twice");
    }
    for &argument in &consumed[named..] {
        require!(kind_of(argument) == Some(OwnedKind::Value), "the argument t{argument} holds no value");
    }
    Ok(())
}

fn check_survivors(instr: &Instr, surviving: &[Owned]) -> Check {
    let must_be_below = match instr.dst {
        Operand::Temp(window) if is_call(instr.op) || instr.op.info().output == Output::Window => window,
        _ if matches!(instr.op, Opcode::Return | Opcode::StartGenerator) => 0,
        _ => u32::MAX,
    };
    for &Owned { temp, kind } in surviving {
        require!(instr.dst != Operand::Temp(temp), "t{temp} is overwritten while alive");
        require!(temp < must_be_below, "t{temp} is still alive at {}", instr.op.info().name);
        require!(kind != OwnedKind::Place || instr.op == Opcode::Nop, "the place t{temp} is not used at once");
    }
    Ok(())
}

/// Windows and iterators cover more than their first slot.
fn check_layout(alive: &[Owned], temp_count: u32) -> Check {
    let mut first_free = 0;
    for &Owned { temp, kind } in alive {
        require!(temp >= first_free, "t{temp} lies inside a window's header or an iterator");
        let width = match kind {
            OwnedKind::Window => HEADER_SLOTS,
            OwnedKind::Iterator => ITERATOR_SLOTS,
            OwnedKind::Value | OwnedKind::Place | OwnedKind::Silence => 1,
        };
        first_free = temp + width;
    }
    require!(first_free <= temp_count, "{first_free} temporaries are needed, and the frame has {temp_count}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Opcode::{Call, DimPlace, Echo, Free, InitFunction, JumpIfTrue, Move, Return};
    use crate::Operand::{Const, None, Temp, Var};
    use crate::{Handler, HandlerKind, Literal};

    fn instr(op: Opcode, dst: Operand, a: Operand) -> Instr {
        Instr { dst, a, ..Instr::new(op, 1) }
    }

    fn function(body: &[Instr]) -> Function {
        let code = [body, &[instr(Return, None, Const(0))]].concat();
        let variables = vec![b"v"[..].into()];
        Function { code, variables, literals: vec![Literal::Null], temp_count: 6, ..Function::default() }
    }

    #[track_caller]
    fn assert_rejected(function: &Function, reason: &str) {
        let message = verify(function).unwrap_err().message;
        assert!(message.contains(reason), "{message}");
    }

    #[test]
    fn a_call_consumes_its_window_and_arguments() {
        let call = Instr { x: 1, ..instr(Call, Temp(0), Temp(0)) };
        let open = instr(InitFunction, Temp(0), Const(0));
        let free = instr(Free, None, Temp(0));
        assert_eq!(verify(&function(&[open, instr(Move, Temp(4), Var(0)), call, free])), Ok(()));
        assert_rejected(&function(&[open, call, free]), "argument t4");
        assert_rejected(&function(&[open, instr(Move, Temp(2), Var(0))]), "header");
        assert_rejected(&function(&[instr(Move, Temp(5), Var(0)), open]), "still alive");
    }

    #[test]
    fn a_temporary_is_consumed_exactly_once() {
        let write = instr(Move, Temp(0), Var(0));
        assert_rejected(&function(&[instr(Echo, None, Temp(0))]), "dead");
        assert_rejected(&function(&[write, write]), "overwritten");
        assert_rejected(&function(&[write]), "still alive at Return");
        let skip = Instr { target: 2, ..instr(JumpIfTrue, None, Var(0)) };
        assert_rejected(&function(&[skip, write]), "another path");
    }

    #[test]
    fn nothing_runs_while_a_place_is_alive() {
        assert_rejected(&function(&[instr(DimPlace, Temp(0), Var(0)), instr(Echo, None, Var(0))]), "place");
    }

    #[test]
    fn operands_and_control_stay_in_range() {
        assert_rejected(&function(&[instr(Echo, None, Const(1))]), "out of range");
        assert_rejected(&function(&[instr(Free, None, Var(0))]), "role");
        assert_rejected(&Function { code: vec![instr(Echo, None, Var(0))], ..function(&[]) }, "off the end");
    }

    #[test]
    fn a_handler_keeps_the_temporaries_below_its_own() {
        let mut function = function(&[instr(Move, Temp(0), Var(0)), instr(Free, None, Temp(0))]);
        function.handlers.push(Handler { kind: HandlerKind::Catch, start: 1, end: 2, target: 2, temp: 1 });
        assert_rejected(&function, "handler keeps");
    }
}
