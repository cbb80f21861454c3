//! What a coroutine runtime needs from the engine, with the JIT left on.
//!
//! `exit` must end one coroutine rather than the server, so it becomes an exception. And the runtime must know
//! when `@` is in force, because a coroutine that is suspended there would silence all the others.
//!
//!     cargo run --example coroutine_runtime -- run harness/examples/coroutine_runtime.php

use std::process::ExitCode;

use jitlab::Jitlab;
use jitlab::hook::{Action, Hook, Instruction, Value};

fn end_coroutine(exit: &Instruction) -> Action {
    let status = exit.operand(0).unwrap_or(Value::Int(0));
    Action::Throw { class: "CoroutineExit".to_owned(), message: format!("status {status}") }
}

#[derive(Default)]
struct Silence {
    begun: u64,
    ended: u64,
}

impl Hook for Silence {
    fn before(&mut self, instruction: &Instruction) -> Action {
        *if instruction.opcode() == "BeginSilence" { &mut self.begun } else { &mut self.ended } += 1;
        Action::Continue
    }

    fn finish(&mut self) {
        println!("@ began {} times and ended {} times", self.begun, self.ended);
    }
}

pub(crate) fn main() -> ExitCode {
    Jitlab::new().hook(&["Exit"], end_coroutine).hook(&["BeginSilence", "EndSilence"], Silence::default()).main()
}
