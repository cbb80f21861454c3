//! The hooks of `--hook`. They report on stderr.

use std::collections::BTreeMap;
use std::io::Write;

use jitlab_vm::instrument::opcode_hooks::{OpcodeHook, OpcodeHooks};

use super::{Action, Adapter, Hook, Instruction, opcodes_named};

type Shipped = (&'static str, fn() -> Box<dyn OpcodeHook>);

const SHIPPED: [Shipped; 2] =
    [("count", || Box::new(Adapter(Count::default()))), ("trace", || Box::new(Adapter(trace)))];

/// One hook of each kind that the `OPCODE=HOOK` pairs name.
pub(crate) fn named(pairs: &[(String, String)]) -> Result<OpcodeHooks, String> {
    let mut opcodes = BTreeMap::<usize, Vec<_>>::new();
    for (opcode, hook) in pairs {
        let unknown = || crate::engine::unknown("hook", hook, SHIPPED.iter().map(|(name, _)| (*name).to_owned()));
        let kind = SHIPPED.iter().position(|(name, _)| name == hook).ok_or_else(unknown)?;
        opcodes.entry(kind).or_default().extend(opcodes_named(opcode)?);
    }
    Ok(opcodes.into_iter().map(|(kind, opcodes)| (opcodes, SHIPPED[kind].1())).collect())
}

#[derive(Default)]
struct Count(BTreeMap<&'static str, u64>);

impl Hook for Count {
    fn before(&mut self, instruction: &Instruction) -> Action {
        *self.0.entry(instruction.opcode()).or_default() += 1;
        Action::Continue
    }

    fn finish(&mut self) {
        let mut counts = Vec::from_iter(&self.0);
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts.iter().for_each(|(opcode, count)| tell!("{count:>12} {opcode}"));
        tell!("{:>12} in all", self.0.values().sum::<u64>());
    }
}

fn trace(instruction: &Instruction) -> Action {
    let operands = (0..3).filter_map(|index| instruction.operand(index)).map(|value| format!(" {value}"));
    let (file, line, opcode) = (instruction.file(), instruction.line(), instruction.opcode());
    // One write for each line, and a reader that has seen enough does not stop the script.
    let _ = std::io::stderr().write_all(format!("{file}:{line} {opcode}{}\n", String::from_iter(operands)).as_bytes());
    Action::Continue
}
