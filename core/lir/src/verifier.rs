//! Checks what a back end may assume of a function.
//!
//! - There is an entry. It has at most six parameters, all `I64`, and no edge leads to it.
//! - Every edge leads to a block that exists.
//!
//! The rest holds in reachable blocks, and for the exits that they name:
//!
//! - Every value is defined once, and its definition dominates its uses.
//! - An exit's values are used at each guard, checked operation and terminator that names it.
//! - Operands have the types that their instruction takes.
//! - An instruction has a result exactly when its operation gives one, and of that type.
//! - An edge has an argument for each parameter of its block, of the same type.
//! - A switch has at least one edge.
//! - An alias class is below 32.
//! - A call passes at most six `I64` and eight `F64`, and neither passes nor returns a `Bool`.
//! - A pure call writes nothing.

use jitlab_graph::{Dominators, Rank, Ranking};

use crate::{AliasClass, AliasSet, Call, Callee, Edge, Exit, Function, Inst, Memory, Op};
use crate::{Terminator, Type, Value};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("invalid LIR in {place}: {problem}")]
pub struct VerifyError {
    /// The function, the block and the text of the instruction.
    pub place: String,
    pub problem: String,
}

type Check<T = ()> = Result<T, String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

pub fn verify(function: &Function) -> Result<(), VerifyError> {
    let error = |place: String, problem| VerifyError { place: format!("`{}`{place}", function.name), problem };
    check_graph(function).map_err(|problem| error(String::new(), problem))?;

    let order = function.reverse_postorder();
    let ranking = Ranking::new(function, &order);
    let mut verifier = Verifier {
        function,
        dominators: Dominators::new(&ranking.predecessors),
        block: ranking.rank(Function::ENTRY),
        definitions: vec![None; function.value_types.len()],
        defined: 0,
        checked_exits: vec![None; function.exits.len()],
    };
    for block in order {
        let data = function.block(block);
        verifier.block = ranking.rank(block);
        for &param in &data.params {
            verifier.define(param).map_err(|problem| error(format!(", {block}"), problem))?;
        }
        for inst in &data.insts {
            let place = || format!(", {block}, `{}`", inst.display(function));
            verifier.instruction(inst).map_err(|problem| error(place(), problem))?;
        }
        let place = || format!(", {block}, `{}`", data.terminator);
        verifier.terminator(&data.terminator).map_err(|problem| error(place(), problem))?;
    }
    Ok(())
}

fn check_graph(function: &Function) -> Check {
    require!(!function.blocks.is_empty(), "there is no entry block");
    let params = &function.block(Function::ENTRY).params;
    require!(params.len() <= 6, "the entry has more than six parameters");
    for param in params {
        require!(function.value_types.get(param.index()) == Some(&Type::I64), "entry parameter {param} is not i64");
    }
    for (index, data) in function.blocks.iter().enumerate() {
        for &Edge { block, .. } in data.terminator.edges() {
            require!(block.index() < function.blocks.len(), "b{index} leads to {block}, which does not exist");
            require!(block != Function::ENTRY, "b{index} leads to the entry");
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Definition {
    block: Rank,
    sequence: u32,
}

/// Walks in reverse postorder, so a definition that has not been seen cannot dominate.
struct Verifier<'a> {
    function: &'a Function,
    dominators: Dominators<Rank>,
    block: Rank,
    definitions: Vec<Option<Definition>>,
    defined: u32,
    /// The last-defined value of each exit seen so far. The others dominate it, so it stands for them all.
    checked_exits: Vec<Option<Value>>,
}

impl Verifier<'_> {
    fn type_of(&self, value: Value) -> Check<Type> {
        self.function.value_types.get(value.index()).copied().ok_or_else(|| format!("{value} does not exist"))
    }

    fn define(&mut self, value: Value) -> Check<Type> {
        let ty = self.type_of(value)?;
        let definition = Definition { block: self.block, sequence: self.defined };
        require!(self.definitions[value.index()].replace(definition).is_none(), "{value} is defined twice");
        self.defined += 1;
        Ok(ty)
    }

    fn read(&self, value: Value) -> Check<Type> {
        let ty = self.type_of(value)?;
        let definition = self.definitions[value.index()];
        let dominated = definition.is_some_and(|definition| self.dominators.dominates(definition.block, self.block));
        require!(dominated, "no definition of {value} dominates this use");
        Ok(ty)
    }

    fn read_as(&self, expected: Type, values: &[Value]) -> Check {
        for &value in values {
            let ty = self.read(value)?;
            require!(ty == expected, "{value} is {ty}, but {expected} is needed");
        }
        Ok(())
    }

    fn instruction(&mut self, inst: &Inst) -> Check {
        self.operands(&inst.op)?;
        if let Some(exit) = inst.op.exit() {
            self.exit(exit)?;
        }
        match (inst.result, inst.op.result_type(self.function)) {
            (Some(result), Some(expected)) => {
                let ty = self.define(result)?;
                require!(ty == expected, "{result} is {ty}, but the operation gives {expected}");
            }
            (result, expected) => {
                require!(result.is_none(), "the operation gives no result");
                require!(expected.is_none(), "the result has no name");
            }
        }
        Ok(())
    }

    fn operands(&self, op: &Op) -> Check {
        match *op {
            Op::Int(_) | Op::Float(_) | Op::Bool(_) => Ok(()),
            Op::IntBinary(_, a, b) | Op::IntCompare(_, a, b) | Op::Checked(_, a, b, _) | Op::Overflows(_, a, b) => {
                self.read_as(Type::I64, &[a, b])
            }
            Op::FloatBinary(_, a, b) | Op::FloatCompare(_, a, b) => self.read_as(Type::F64, &[a, b]),
            Op::Unary(op, a) => self.read_as(op.operand_type(), &[a]),
            Op::Select { condition, if_true, if_false } => {
                self.read_as(Type::Bool, &[condition])?;
                self.read_as(self.read(if_true)?, &[if_false])
            }
            Op::Load(memory) => self.memory(memory),
            Op::Store(memory, value) => self.memory(memory).and(self.read_as(memory.width.value_type(), &[value])),
            Op::Call(ref call) => self.call(call),
            Op::Guard { condition, .. } => self.read_as(Type::Bool, &[condition]),
        }
    }

    fn memory(&self, memory: Memory) -> Check {
        require!(memory.class.0 < AliasClass::COUNT, "there are only {} alias classes", AliasClass::COUNT);
        self.read_as(Type::I64, &[memory.base])
    }

    fn call(&self, call: &Call) -> Check {
        if let Callee::Indirect(target) = call.callee {
            self.read_as(Type::I64, &[target])?;
        }
        let mut ints = 0;
        let mut floats = 0;
        for &arg in &call.args {
            match self.read(arg)? {
                Type::I64 => ints += 1,
                Type::F64 => floats += 1,
                Type::Bool => return Err(format!("a call cannot pass {arg}, a bool")),
            }
        }
        require!(ints <= 6 && floats <= 8, "a call passes at most six i64 and eight f64");
        require!(call.returns != Some(Type::Bool), "a call cannot return a bool");
        require!(!call.pure || call.writes == AliasSet::NONE, "a pure call cannot write memory");
        Ok(())
    }

    fn exit(&mut self, exit: Exit) -> Check {
        require!(exit.index() < self.function.exits.len(), "{exit} does not exist");
        let values = &self.function.exit(exit).values;
        let last = self.checked_exits[exit.index()];
        for &value in if last.is_some() { last.as_slice() } else { values } {
            self.read(value).map_err(|problem| format!("in {exit}, {problem}"))?;
        }
        if last.is_none() {
            let sequence = |value: &Value| self.definitions[value.index()].map(|definition| definition.sequence);
            self.checked_exits[exit.index()] = values.iter().copied().max_by_key(sequence);
        }
        Ok(())
    }

    fn terminator(&mut self, terminator: &Terminator) -> Check {
        match *terminator {
            Terminator::Jump(_) | Terminator::Unreachable => {}
            Terminator::Branch(condition, _) => self.read_as(Type::Bool, &[condition])?,
            Terminator::Switch(index, ref edges) => {
                require!(!edges.is_empty(), "a switch needs an edge");
                self.read_as(Type::I64, &[index])?;
            }
            Terminator::Return(value) => self.read_as(Type::I64, &[value])?,
            Terminator::Exit(exit) => self.exit(exit)?,
        }
        terminator.edges().try_for_each(|edge| self.edge(edge))
    }

    fn edge(&self, Edge { block, args }: &Edge) -> Check {
        let params = &self.function.block(*block).params;
        require!(args.len() == params.len(), "{block} takes {} arguments, but gets {}", params.len(), args.len());
        args.iter().zip(params).try_for_each(|(&arg, &param)| self.read_as(self.type_of(param)?, &[arg]))
    }
}
