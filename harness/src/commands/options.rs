//! `jitlab options`: the names that the engine's flags take.

use std::fmt::Write as _;

use jitlab_bytecode::Opcode;
use jitlab_optimizer::Pipeline;

use crate::engine::{Additions, tunables};

const OPCODES_IN_A_ROW: usize = 6;

pub(crate) fn listing() -> String {
    let mut text = String::from("Tunables, for --set KEY=VALUE:\n");
    for tunable in tunables() {
        let default = format!("{}={}", tunable.name, tunable.default);
        _ = writeln!(text, "  {default:32} {} ({})", tunable.help, tunable.allowed);
    }
    text += "\nPasses, for --passes:\n";
    for (name, help) in
        Pipeline::available().chain(Additions::installed().passes.iter().map(|it| (it.name, it.summary)))
    {
        _ = writeln!(text, "  {name:32} {help}");
    }
    _ = writeln!(text, "  {:32} {}", "default", Vec::from_iter(Pipeline::default().names()).join(","));
    text += "\nPasses over HIR, for --jit-passes:\n";
    for pass in jitlab_hir::Pipeline::available().iter().chain(&Additions::installed().jit_passes) {
        _ = writeln!(text, "  {:32} {}", pass.name, pass.summary);
    }
    _ = writeln!(text, "  {:32} {}", "default", jitlab_hir::Pipeline::default());
    text += "\nOpcodes, for --hook OPCODE=count and --hook OPCODE=trace:\n";
    for row in Opcode::ALL.chunks(OPCODES_IN_A_ROW) {
        let names = String::from_iter(row.iter().map(|opcode| format!("{:19}", opcode.info().name)));
        _ = writeln!(text, "  {}", names.trim_end());
    }
    text
}
