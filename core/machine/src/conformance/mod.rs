//! The checks that every back end that reads LIR must pass. Each panics at a mismatch, and prints the function.

mod callees;
mod generator;
mod sandbox;
mod text_cases;

use std::ops::Range;

use crate::LirCodeGen;
use sandbox::Sandbox;

/// Runs the functions in `cases/*.lir`, and compares what they do with what is written beside them.
///
/// Each run is repeated with its arguments turned into constants, which reaches folding rules and immediate forms.
pub fn check_text_cases(backend: &mut dyn LirCodeGen) {
    backend.initialize();
    text_cases::check(Some(backend));
}

/// Compiles a random program for each seed, and compares its result, exit values and memory with the evaluator's.
pub fn check_generated(backend: &mut dyn LirCodeGen, seeds: Range<u64>) {
    backend.initialize();
    let mut sandbox = Sandbox::new();
    for seed in seeds {
        let program = generator::generate(seed, &sandbox);
        let function = &program.function;
        let code = sandbox.compile(backend, function);
        for args in &program.inputs {
            let (expected, exit) = sandbox.evaluate(function, args);
            let is_float = |slot: usize| {
                let value = exit.and_then(|exit| function.exit(exit).values.get(slot));
                value.is_some_and(|&value| function.type_of(value) == jitlab_lir::Type::F64)
            };
            if let Some(difference) = sandbox.run(code, args).difference(&expected, is_float) {
                panic!("{function}\nseed {seed} with arguments {args:?}: {difference}");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use jitlab_lir::{Function, parse};

    use super::*;
    use crate::{Code, CodeMemory, CompileError};

    /// Compiles everything to `xor eax, eax; ret`.
    struct AlwaysZero;

    impl LirCodeGen for AlwaysZero {
        fn compile(&mut self, _: &Function, memory: &mut CodeMemory) -> Result<Code, CompileError> {
            memory.install(&[0x31, 0xc0, 0xc3])
        }
    }

    #[test]
    fn the_evaluator_gives_the_results_written_in_the_cases() {
        text_cases::check(None);
    }

    #[test]
    #[should_panic(expected = "the result is 0x0")]
    fn a_wrong_back_end_fails_the_text_cases() {
        check_text_cases(&mut AlwaysZero);
    }

    #[test]
    #[should_panic(expected = "seed 0 with arguments")]
    fn a_wrong_back_end_fails_on_generated_programs() {
        check_generated(&mut AlwaysZero, 0..1);
    }

    #[test]
    fn generated_programs_survive_the_text_form() {
        let sandbox = Sandbox::new();
        for seed in 0..50 {
            let function = generator::generate(seed, &sandbox).function;
            assert_eq!(parse(&function.to_string()), Ok(function));
        }
    }

    #[test]
    fn generated_programs_often_reach_their_end_and_often_leave_early() {
        let mut sandbox = Sandbox::new();
        let mut finished = Vec::new();
        for seed in 0..200 {
            let generator::Program { function, inputs } = generator::generate(seed, &sandbox);
            let last_status = function.exits.last().unwrap().status.into();
            finished.extend(inputs.iter().map(|args| sandbox.evaluate(&function, args).0.result == last_status));
        }
        let percent = 100 * finished.iter().filter(|&&finished| finished).count() / finished.len();
        assert!((40..85).contains(&percent), "{percent}% of runs reach the end");
    }
}
