//! Reads and runs `cases/*.lir`. A case is one or more functions, then the runs that each of them must pass.
//!
//! `docs/lir.md` describes the `; for` and `; run` lines.

use std::collections::HashMap;

use jitlab_lir::{Function, Inst, Op, Type, parse};

use super::sandbox::{Observation, Sandbox, UNTOUCHED, is_nan};
use crate::LirCodeGen;

macro_rules! files {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../../cases/", $name)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "integers.lir",
    "floats.lir",
    "conditions.lir",
    "exits.lir",
    "memory.lir",
    "calls.lir",
    "control.lir",
    "pressure.lir"
];

#[derive(Default)]
struct Case<'a> {
    /// What `$op` stands for. A run has an outcome for each.
    variants: Vec<&'a str>,
    functions: Vec<String>,
    runs: Vec<Run<'a>>,
}

struct Run<'a> {
    line: usize,
    args: Vec<i64>,
    outcomes: Vec<&'a str>,
}

/// Checks the evaluator, and the back end if there is one.
pub fn check(mut backend: Option<&mut dyn LirCodeGen>) {
    let mut sandbox = Sandbox::new();
    for (file, text) in FILES {
        let link = |text: String, &(name, address)| text.replace(&format!("@{name}"), &format!("{address:p}"));
        let text = sandbox.symbols.iter().fold((*text).to_owned(), link);
        for case in split(&text) {
            assert!(!case.runs.is_empty() && !case.functions.is_empty(), "{file} has a case with nothing to run");
            for source in &case.functions {
                for variant in 0..case.variants.len().max(1) {
                    let source = source.replace("$op", case.variants.get(variant).unwrap_or(&""));
                    let mut function = parse(&source).unwrap_or_else(|error| panic!("{file}: {error}"));
                    function.exit_buffer = sandbox.exit_buffer();
                    check_function(&mut sandbox, &mut backend, file, &function, &case.runs, variant);
                }
            }
        }
    }
}

fn check_function(
    sandbox: &mut Sandbox,
    backend: &mut Option<&mut dyn LirCodeGen>,
    file: &str,
    function: &Function,
    runs: &[Run],
    variant: usize,
) {
    let mut compiled = HashMap::new();
    for Run { line, args, outcomes } in runs {
        let evaluated = sandbox.evaluate(function, args).0;
        let expected = expectation(outcomes[variant], &evaluated);
        let compare = |who: &str, function: &Function, actual: Observation| {
            if let Some(difference) = actual.difference(&expected, |slot| expected.exit_values[slot] == NAN) {
                panic!("{function}\n{file}:{line}: on {who}, {difference}");
            }
        };
        compare("the evaluator", function, evaluated);

        let Some(backend) = backend else { continue };
        for constants in choices_of_constants(args) {
            let function = with_constants(function, &constants);
            let code = *compiled.entry(constants).or_insert_with(|| sandbox.compile(&mut **backend, &function));
            compare("the back end", &function, sandbox.run(code, args));
        }
    }
}

fn split(text: &str) -> Vec<Case<'_>> {
    let mut cases = vec![Case::default()];
    for (index, line) in text.lines().enumerate() {
        let opens_case = line.starts_with("; for ") || line.starts_with("function ");
        if opens_case && cases.last().is_some_and(|case| !case.runs.is_empty()) {
            cases.push(Case::default());
        }
        let case = cases.last_mut().expect("there is always a case");
        if let Some(variants) = line.strip_prefix("; for $op in ") {
            case.variants = variants.split('|').map(str::trim).collect();
        } else if let Some(run) = line.strip_prefix("; run ") {
            let (args, outcomes) = run.split_once("->").unwrap_or_else(|| panic!("`{line}` has no `->`"));
            let outcomes: Vec<_> = outcomes.split('|').collect();
            assert_eq!(outcomes.len(), case.variants.len().max(1), "`{line}` needs an outcome for each variant");
            case.runs.push(Run { line: index + 1, args: literals(args).collect(), outcomes });
        } else if line.starts_with("function ") {
            // The blank lines make the parser's line numbers those of the file.
            case.functions.push(format!("{}{line}\n", "\n".repeat(index)));
        } else if let Some(function) = case.functions.last_mut() {
            function.extend([line, "\n"]);
        }
    }
    cases
}

/// Reads `RESULT [EXIT VALUES] & mem[OFFSET] = WORD`. The words that it leaves out must be as the evaluator left them.
fn expectation(outcome: &str, evaluated: &Observation) -> Observation {
    let mut expected = evaluated.clone();
    let mut parts = outcome.split("& mem[");
    let head = parts.next().unwrap_or_default();
    let (result, exit_values) = head.split_once('[').unwrap_or((head, ""));
    expected.result = literal(result);
    expected.exit_values.fill(UNTOUCHED);
    for (slot, value) in expected.exit_values.iter_mut().zip(literals(exit_values.trim().trim_end_matches(']'))) {
        *slot = value;
    }
    for part in parts {
        let (offset, word) = part.split_once("] =").unwrap_or_else(|| panic!("`{outcome}` lacks a `] =`"));
        expected.memory[literal(offset) as usize / 8] = literal(word);
    }
    expected
}

/// What `nan` reads as. As an exit value it matches every NaN.
const NAN: i64 = 0x7ff8 << 48;

fn literals(list: &str) -> impl Iterator<Item = i64> {
    list.split_terminator(',').map(literal)
}

/// An integer, or the bits of a float.
fn literal(text: &str) -> i64 {
    let float = |text: &str| text.parse().ok().map(|float: f64| float.to_bits() as i64).filter(|&bits| !is_nan(bits));
    let bits = match text.trim() {
        "MIN" => Some(i64::MIN),
        "MAX" => Some(i64::MAX),
        "nan" => Some(NAN),
        text if let Some(digits) = text.strip_prefix("0x") => u64::from_str_radix(digits, 16).ok().map(|n| n as i64),
        text => text.parse().ok().or_else(|| float(text)),
    };
    bits.unwrap_or_else(|| panic!("`{text}` is not a number"))
}

/// None of the arguments, each one alone, and all of them.
fn choices_of_constants(args: &[i64]) -> Vec<Vec<Option<i64>>> {
    let choose = |mask: usize| args.iter().enumerate().map(|(n, &arg)| (mask >> n & 1 == 1).then_some(arg)).collect();
    (0..args.len()).map(|index| 1 << index).chain([0, usize::MAX]).map(choose).collect()
}

fn with_constants(function: &Function, constants: &[Option<i64>]) -> Function {
    let mut function = function.clone();
    for (index, constant) in constants.iter().enumerate() {
        let Some(constant) = *constant else { continue };
        let ignored = function.add_value(Type::I64);
        let entry = function.block_mut(Function::ENTRY);
        let param = std::mem::replace(&mut entry.params[index], ignored);
        entry.insts.insert(0, Inst { result: Some(param), op: Op::Int(constant) });
    }
    function
}
