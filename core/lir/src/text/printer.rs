//! Writes LIR as text. It also prints invalid functions, since the verifier quotes them.

use std::fmt::{Display, Formatter, Result, from_fn};

use crate::{AliasSet, Call, Callee, Edge, Function, Inst, Memory, Op, Terminator, Value};

fn list<T: Display>(items: &[T]) -> impl Display {
    from_fn(move |f| {
        items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { ", " } else { "" }))
    })
}

fn type_name(function: &Function, value: Value) -> impl Display {
    from_fn(move |f| match function.value_types.get(value.index()) {
        Some(ty) => ty.fmt(f),
        None => f.write_str("?"),
    })
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "function \"{}\"", self.name.replace(['"', '\n', '\r'], "_"))?;
        if self.exit_buffer != 0 {
            writeln!(f, "exit_buffer {:#x}", self.exit_buffer)?;
        }
        for (index, block) in self.blocks.iter().enumerate() {
            write!(f, "b{index}")?;
            if !block.params.is_empty() {
                let typed = |&param| format!("{param}: {}", type_name(self, param));
                write!(f, "({})", list(&block.params.iter().map(typed).collect::<Vec<_>>()))?;
            }
            writeln!(f, "{}:", if block.cold { " cold" } else { "" })?;
            for inst in &block.insts {
                writeln!(f, "    {}", inst.display(self))?;
            }
            writeln!(f, "    {}", block.terminator)?;
        }
        for (index, exit) in self.exits.iter().enumerate() {
            writeln!(f, "exit{index}: status {} [{}]", exit.status, list(&exit.values))?;
        }
        Ok(())
    }
}

impl Inst {
    pub fn display(&self, function: &Function) -> impl Display {
        from_fn(move |f| {
            if let Some(result) = self.result {
                write!(f, "{result} = ")?;
            }
            write_op(f, &self.op, function)
        })
    }
}

fn write_op(f: &mut Formatter<'_>, op: &Op, function: &Function) -> Result {
    match *op {
        // So large a number is most likely an address or a mask.
        Op::Int(int) if int > u32::MAX.into() => write!(f, "int {int:#x}"),
        Op::Int(int) => write!(f, "int {int}"),
        Op::Float(bits) if f64::from_bits(bits).is_nan() => write!(f, "float {bits:#x}"),
        Op::Float(bits) => write!(f, "float {:?}", f64::from_bits(bits)),
        Op::Bool(bool) => write!(f, "bool {bool}"),
        Op::IntBinary(op, a, b) => write!(f, "{op} {a}, {b}"),
        Op::FloatBinary(op, a, b) => write!(f, "{op} {a}, {b}"),
        Op::Unary(op, a) => write!(f, "{op} {a}"),
        Op::IntCompare(condition, a, b) => write!(f, "{condition} {a}, {b}"),
        Op::FloatCompare(condition, a, b) => write!(f, "{condition} {a}, {b}"),
        Op::Checked(op, a, b, exit) => write!(f, "checked.{op} {a}, {b}, {exit}"),
        Op::Overflows(op, a, b) => write!(f, "overflows.{op} {a}, {b}"),
        Op::Select { condition, if_true, if_false } => {
            write!(f, "select.{} {condition}, {if_true}, {if_false}", type_name(function, if_true))
        }
        Op::Load(memory) => write!(f, "load.{} {memory}", memory.width),
        Op::Store(memory, value) => write!(f, "store.{} {memory}, {value}", memory.width),
        Op::Call(ref call) => call.fmt(f),
        Op::Guard { condition, expected, exit } => write!(f, "guard.{expected} {condition}, {exit}"),
    }
}

impl Display for Memory {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let sign = if self.offset < 0 { '-' } else { '+' };
        write!(f, "c{}[{} {sign} {}]", self.class.0, self.base, self.offset.unsigned_abs())
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.returns {
            Some(ty) => write!(f, "call.{ty} ")?,
            None => f.write_str("call ")?,
        }
        match self.callee {
            Callee::Address(address) => write!(f, "{address:#x}")?,
            Callee::Indirect(target) => target.fmt(f)?,
        }
        write!(f, "({}){}", list(&self.args), if self.pure { " pure" } else { "" })?;
        match self.writes {
            AliasSet::NONE => Ok(()),
            AliasSet::ALL => f.write_str(" writes all"),
            set => write!(f, " writes [{}]", list(&set.classes().map(|c| format!("c{}", c.0)).collect::<Vec<_>>())),
        }
    }
}

impl Display for Edge {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if self.args.is_empty() { self.block.fmt(f) } else { write!(f, "{}({})", self.block, list(&self.args)) }
    }
}

impl Display for Terminator {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Jump(edge) => write!(f, "jump {edge}"),
            Self::Branch(condition, edges) => write!(f, "branch {condition}, {}", list(edges)),
            Self::Switch(index, edges) => write!(f, "switch {index}, [{}]", list(edges)),
            Self::Return(value) => write!(f, "return {value}"),
            Self::Exit(exit) => write!(f, "leave {exit}"),
            Self::Unreachable => f.write_str("unreachable"),
        }
    }
}
