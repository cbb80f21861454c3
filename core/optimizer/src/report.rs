//! What each pass of a pipeline cost, and what it changed.

use std::time::Duration;

use jitlab_bytecode::{Function, FunctionId, Instr, Opcode};

/// One run of one pass on one function.
pub struct Step<'a> {
    /// In the pipeline. It is one past the end where `facts` runs again because a later pass changed the code.
    pub position: usize,
    pub pass: &'static str,
    pub id: FunctionId,
    /// The code that the pass was given.
    pub before: &'a [Instr],
    pub function: &'a Function,
    pub edits: usize,
    /// An analysis is charged to the first pass that asks for it.
    pub time: Duration,
}

/// The sums of any number of steps of one pipeline.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub passes: Vec<PassReport>,
}

#[derive(Clone, Debug)]
pub struct PassReport {
    pub name: &'static str,
    pub time: Duration,
    pub functions_changed: usize,
    pub edits: usize,
    /// How many fewer instructions there are of each opcode, in the order of [`Opcode::ALL`]. `Nop`s do not count, so
    /// the credit goes to the pass that makes an instruction one, and not to the pass that sweeps it up.
    pub saved: Vec<i64>,
}

impl Report {
    pub fn add(&mut self, step: &Step) {
        if step.position == self.passes.len() {
            let saved = vec![0; Opcode::ALL.len()];
            let pass = PassReport { name: step.pass, time: Duration::ZERO, functions_changed: 0, edits: 0, saved };
            self.passes.push(pass);
        }
        let pass = &mut self.passes[step.position];
        pass.time += step.time;
        if step.edits == 0 {
            return;
        }
        pass.functions_changed += 1;
        pass.edits += step.edits;
        for (code, sign) in [(step.before, 1), (&step.function.code[..], -1)] {
            for instr in code.iter().filter(|instr| instr.op != Opcode::Nop) {
                pass.saved[instr.op as usize] += sign;
            }
        }
    }
}
