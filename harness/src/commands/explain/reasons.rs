//! The JIT's evidence, in words.

use jitlab_bytecode::{Opcode, Operand};
use jitlab_hir::{Check, Refusal, Resume};
use jitlab_jit::evidence::{Expectation, Instruction, Recompilation, TakenExit, Witness, Work};
use jitlab_vm::Function;

use crate::commands::dump::names;

pub(super) const INTERPRETED: &str = "interpreted";

/// PHP names a closure outside any function after the whole path of its file.
pub(super) fn name_of(function: &Function) -> String {
    let name = names::name_of(function);
    let folders = name.find('/').zip(name.rfind('/'));
    folders.map_or(name.clone(), |(first, last)| [&name[..first], &name[last + 1..]].concat())
}

/// Specialized code needs no excuse.
pub(super) fn of_work(at: Instruction, work: Work) -> Option<String> {
    Some(match work {
        Work::Specialized => return None,
        Work::Template => "in template code, which has not been compiled by an optimizing back end".to_owned(),
        Work::Generic(refusal) => {
            let types = if refusal == Refusal::OperandTypes { operand_types(at) } else { String::new() };
            format!("{} is generic, because {}{types}", at.op.opcode.info().name, refusal.reason())
        }
        Work::Call(refusal) => format!("the call{} is not inlined, because {}", callees(at), refusal.reason()),
        Work::Builtin(name) => format!("in the built-in {name}"),
    })
}

fn operand_types(at: Instruction) -> String {
    let linked = at.function.linked();
    let operands = linked.bytecode.code[linked.pc_of(at.op) as usize].inputs().into_iter().zip(&at.op.profile.inputs);
    let seen = operands.filter(|(operand, seen)| *operand != Operand::None && !seen.get().types().is_empty());
    let types = Vec::from_iter(seen.map(|(_, seen)| seen.get().types().to_string()));
    if types.is_empty() { String::new() } else { format!(": {}", types.join(" and ")) }
}

fn callees(at: Instruction) -> String {
    let linked = at.function.linked();
    let is_call = matches!(at.op.opcode, Opcode::Call | Opcode::CallForRef);
    let mut names = Vec::from_iter(linked.likely_callees(linked.pc_of(at.op)).filter(|_| is_call).map(name_of));
    names.dedup();
    match &names[..] {
        [] => String::new(),
        [only] => format!(" of {only}"),
        [first, ..] => format!(" of {first} and others"),
    }
}

/// Nothing for an exit that is part of the engine's routine.
pub(super) fn of_exit(exit: &TakenExit) -> Option<String> {
    let opcode = exit.at.op.opcode.info().name;
    Some(match (exit.resume, &exit.guard) {
        (Resume::CountedOut, _) => return None,
        (Resume::Retry | Resume::Entry, Some((expected, witness))) => {
            let seen = witness.map(|witness| format!(", and saw {}", of_witness(witness))).unwrap_or_default();
            let owner = if exit.resume == Resume::Entry { "the entry to this loop" } else { opcode };
            format!("a guard of {owner} expected {}{seen}", of_expectation(expected))
        }
        (resume, _) => format!("compiled code was left at {opcode}, because {}", of_resume(resume)),
    })
}

pub(super) fn of_recompilation(recompilation: &Recompilation) -> String {
    format!("{} was compiled again, because {}", name_of(recompilation.region), of_resume(recompilation.resume))
}

pub(super) fn with_count(reason: &str, count: u64) -> String {
    if count == 1 { reason.to_owned() } else { format!("{reason} ({count} times)") }
}

fn of_resume(resume: Resume) -> &'static str {
    match resume {
        Resume::Retry => "a guess here was wrong",
        Resume::Unreached => "this path had not run when it was compiled",
        Resume::Settle | Resume::SettleJump => "a destructor, a warning or the collector was due here",
        Resume::Entry => "the variables had other types when this loop was entered",
        Resume::CountedOut => "it had become hot",
        Resume::Unwind => "an exception was thrown here",
    }
}

fn of_expectation(expected: &Expectation) -> String {
    match expected {
        Expectation::Types(types) => types.to_string(),
        Expectation::Classes(classes) => Vec::from_iter(classes.iter().map(|class| class.display_name())).join(" or "),
        Expectation::Declared(text) => text.clone(),
        Expectation::Callees(callees) => Vec::from_iter(callees.iter().map(|callee| name_of(callee))).join(" or "),
        Expectation::NoOverflow => "a result that fits an int".to_owned(),
        Expectation::Other(check) => check.map_or("its common case", of_check).to_owned(),
    }
}

fn of_check(check: Check) -> &'static str {
    match check {
        Check::Class => "the class that it had seen",
        Check::Callee => "the callee that it had seen",
        Check::Bounds => "an index inside a list or a string",
        Check::Present => "the element, property or variable to be there",
        Check::Unshared => "an array with no other holder",
        Check::Operand => "an ordinary number, such as a divisor other than 0",
        Check::Name => "the name to mean what it did",
        Check::Unconstrained => "no declared type to enforce",
        Check::StackRoom => "room on the stack",
        Check::Convention => "arguments by value, and a result that is used",
        Check::Status => "no exception",
    }
}

fn of_witness(witness: Witness) -> String {
    match witness {
        Witness::Type(types) => types.to_string(),
        Witness::Class(class) => class.display_name().into_owned(),
        Witness::Callee(callee) => name_of(callee),
    }
}
