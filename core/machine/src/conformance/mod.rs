//! The checks that every back end that reads LIR must pass. Each panics at a mismatch, and prints the function.

mod callees;
mod damage;
mod generator;
mod sandbox;
mod shrink;
mod text_cases;

use std::ops::Range;

use jitlab_lir::{AliasSet, Call, Callee, Function, IntCondition, IntOp, Op, Terminator, Type, UnaryOp};

use crate::{CodeMemory, LirCodeGen, Reach};
pub use damage::damaged;
use sandbox::Sandbox;

/// Declares a test for each check, on the given back end.
#[macro_export]
macro_rules! conformance_tests {
    ($backend:expr, seeds: $seeds:expr) => {
        #[test]
        fn text_cases_give_their_written_results() {
            $crate::conformance::check_text_cases(&mut $backend);
        }

        #[test]
        fn generated_programs_agree_with_the_evaluator() {
            $crate::conformance::check_generated(&mut $backend, $crate::conformance::seeds($seeds));
        }

        #[test]
        fn each_of_many_similar_exits_stores_its_own_values() {
            $crate::conformance::check_many_exits(&mut $backend);
        }

        #[test]
        fn a_callee_that_is_out_of_reach_is_called_all_the_same() {
            $crate::conformance::check_far_call(&mut $backend);
        }
    };
}

/// Runs the functions in `cases/*.lir`, and compares what they do with what is written beside them.
///
/// Each run is repeated with its arguments turned into constants, which reaches folding rules and immediate forms.
pub fn check_text_cases(backend: &mut dyn LirCodeGen) {
    backend.initialize();
    text_cases::check(Some(backend));
}

/// The `quick` seeds, unless `JITLAB_SEEDS` names others.
pub fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("JITLAB_SEEDS") else { return quick };
    let bounds = range.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.expect("JITLAB_SEEDS is a range, such as 100..2000")
}

/// Compiles a random program for each seed, and compares its result, exit values and memory with the evaluator's.
pub fn check_generated(backend: &mut dyn LirCodeGen, seeds: Range<u64>) {
    backend.initialize();
    let mut sandbox = Sandbox::new();
    for seed in seeds {
        let generator::Program { function, inputs } = generator::generate(seed, &sandbox);
        let mut fault_of = |function: &Function| {
            let code = sandbox.compile(backend, function);
            inputs.iter().find_map(|args| {
                let (expected, exit) = sandbox.evaluate(function, args);
                let is_float = |slot: usize| {
                    let value = exit.and_then(|exit| function.exit(exit).values.get(slot));
                    value.is_some_and(|&value| function.type_of(value) == Type::F64)
                };
                let difference = sandbox.run(code, args).difference(&expected, is_float)?;
                Some(format!("seed {seed} with arguments {args:?}: {difference}"))
            })
        };
        if fault_of(&function).is_some() {
            let shrunk = shrink::shrink(function, |smaller| fault_of(smaller).is_some());
            panic!("{shrunk}\n{}", fault_of(&shrunk).unwrap_or_default());
        }
    }
}

/// Takes each exit of a function that has so many, and so alike, that a back end will want to share their code.
pub fn check_many_exits(backend: &mut dyn LirCodeGen) {
    const EXITS: u32 = 70;
    let mut sandbox = Sandbox::new();
    let mut function = Function { exit_buffer: sandbox.exit_buffer(), ..Function::default() };
    let entry = function.add_block(false);
    let chosen = function.add_param(entry, Type::I64);
    let mut values = [chosen; 40];
    for step in 0..EXITS {
        let mut compute = |op| function.append(entry, op).expect("it has a result");
        let number = compute(Op::Int(step.into()));
        let condition = compute(Op::IntCompare(IntCondition::Equal, chosen, number));
        let sum = compute(Op::IntBinary(IntOp::Add, chosen, number));
        let float = compute(Op::Unary(UnaryOp::IntToFloat, sum));
        values[step as usize * 7 % 40] = [sum, float, sum, number, condition][step as usize % 5];
        let exit = function.add_exit(u32::MAX - step, values[..if step < 48 { 40 } else { 20 }].to_vec());
        function.append(entry, Op::Guard { condition, expected: false, exit });
    }
    function.block_mut(entry).terminator = Terminator::Return(chosen);

    backend.initialize();
    let code = sandbox.compile(backend, &function);
    for args in (0..=EXITS).map(|chosen| [chosen.into()]) {
        let expected = sandbox.evaluate(&function, &args).0;
        if let Some(difference) = sandbox.run(code, &args).difference(&expected, |_| false) {
            panic!("{function}\nwith arguments {args:?}: {difference}");
        }
    }
}

/// Compiles for a memory from which no direct call reaches anything.
pub fn check_far_call(backend: &mut dyn LirCodeGen) {
    extern "C" fn triple(number: i64) -> i64 {
        3 * number
    }
    let mut function = Function::default();
    let entry = function.add_block(false);
    let args = vec![function.add_param(entry, Type::I64)];
    let callee = Callee::Address(triple as *const () as u64);
    let call = Call { callee, args, returns: Some(Type::I64), writes: AliasSet::ALL, pure: false };
    let result = function.append(entry, Op::Call(Box::new(call))).expect("it has a result");
    function.block_mut(entry).terminator = Terminator::Return(result);

    backend.initialize();
    let code = backend.compile(&function, Reach::NOWHERE).expect("the back end compiles a call");
    assert!(!code.relocations.iter().any(|relocation| matches!(relocation, crate::Relocation::Distance { .. })));
    let mut memory = CodeMemory::new(1 << 16).expect("code memory can be mapped");
    let code = memory.install(code).expect("the memory has room");
    // SAFETY: the function has that signature, and the memory outlives the call.
    let call_triple = unsafe { std::mem::transmute::<*const u8, extern "C" fn(i64) -> i64>(code.entry) };
    assert_eq!(call_triple(14), 42);
}

#[cfg(test)]
mod tests {
    use jitlab_lir::parse;

    use super::*;
    use crate::{CompileError, Relocatable};

    /// Compiles everything to `xor eax, eax; ret`.
    struct AlwaysZero;

    impl LirCodeGen for AlwaysZero {
        fn compile(&mut self, _: &Function, _: Reach) -> Result<Relocatable, CompileError> {
            Ok(vec![0x31, 0xc0, 0xc3].into())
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
    fn shrinking_leaves_what_the_failure_needs() {
        let size = |function: &Function| function.blocks.iter().map(|block| block.insts.len()).sum::<usize>();
        let has_store =
            |it: &Function| it.blocks.iter().flat_map(|it| &it.insts).any(|it| matches!(it.op, Op::Store(..)));
        let function = generator::generate(3, &Sandbox::new()).function;
        let shrunk = shrink::shrink(function.clone(), has_store);
        assert!(has_store(&shrunk) && size(&shrunk) < size(&function));
    }

    #[test]
    fn damaged_text_is_refused_or_read_but_never_panics() {
        let sandbox = Sandbox::new();
        let mut refused = 0;
        for seed in seeds(0..20) {
            let text = generator::generate(seed, &sandbox).function.to_string();
            refused += damaged(text.as_bytes(), seed).take(20).fold(0, |refused, text| {
                let function = parse(&String::from_utf8_lossy(&text));
                refused + usize::from(!function.is_ok_and(|function| jitlab_lir::verify(&function).is_ok()))
            });
        }
        assert!(refused > 0);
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
