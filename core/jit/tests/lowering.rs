//! Shows that each of lowering's optimizations happens, and what the engine does when its guesses are wrong.

use std::cell::RefCell;
use std::rc::Rc;

use jitlab_jit::{CodeGen, CompileError, FromLir, Jit, Relocatable, Settings, Stats, Unit};
use jitlab_lir::{AliasSet, Callee, Function, Op, Width};
use jitlab_vm::builtin::Library;
use jitlab_vm::tier::Thresholds;
use jitlab_vm::{Object, Ref, Value, builtin, builtins};

/// Keeps the LIR of each region that it compiles.
struct Recorder(Rc<RefCell<Vec<Function>>>);

impl CodeGen for Recorder {
    fn compile(&mut self, unit: &Unit) -> Result<Relocatable, CompileError> {
        self.0.borrow_mut().push(unit.lir().clone());
        FromLir::new(jitlab_ir::Ir::default).compile(unit)
    }
}

/// Built-ins that change what they are given, without taking the VM.
static WRITERS: Library = Library { functions: builtins![set_reference, set_first_property], ..Library::EMPTY };

#[builtin]
fn set_reference(reference: &Ref, value: &Value) {
    reference.replace(value.clone());
}

#[builtin]
fn set_first_property(object: &Object, value: i64) {
    object.replace_slot(0, value.into());
}

struct Run {
    output: String,
    stats: Stats,
    regions: Vec<Function>,
}

fn run_with(settings: Settings, code: &str) -> Run {
    let regions = Rc::default();
    let jit = Jit::new(Box::new(Recorder(Rc::clone(&regions))), settings).unwrap();
    let libraries = [jitlab_stdlib::libraries(), vec![&WRITERS]].concat();
    let mut outcome = jitlab_vm::testing::run(code, libraries, |vm| jit.install(vm));
    Run { output: outcome.output, stats: Jit::uninstall(&mut outcome.vm).unwrap().stats, regions: regions.take() }
}

/// Compiles functions at their fourth call, and no loop on its own.
fn settings() -> Settings {
    Settings {
        thresholds: Thresholds { calls: 3, iterations: u32::MAX, ..Thresholds::default() },
        ..Settings::default()
    }
}

fn run(code: &str) -> Run {
    run_with(settings(), code)
}

impl Run {
    fn versions_of(&self, function: &str) -> Vec<&Function> {
        self.regions.iter().filter(|region| region.name.starts_with(&format!("{function}:"))).collect()
    }

    /// How many instructions outside cold blocks pass the test, in the last code for a function.
    fn count(&self, function: &str, test: impl Fn(&Op) -> bool) -> usize {
        let region = self.versions_of(function).pop().expect("the function was compiled");
        let blocks =
            region.reverse_postorder().into_iter().map(|block| region.block(block)).filter(|block| !block.cold);
        blocks.flat_map(|block| &block.insts).filter(|inst| test(&inst.op)).count()
    }
}

fn is_call(op: &Op) -> bool {
    matches!(op, Op::Call(_))
}

fn is_call_of_php(op: &Op) -> bool {
    matches!(op, Op::Call(call) if matches!(call.callee, Callee::Indirect(_)))
}

fn is_store(op: &Op) -> bool {
    matches!(op, Op::Store(..))
}

/// Counts are the only 32-bit fields that these programs write.
fn changes_count(op: &Op) -> bool {
    matches!(op, Op::Store(memory, _) if memory.width == Width::U32)
}

#[test]
fn a_numeric_loop_keeps_its_variables_out_of_the_frame() {
    let run = run("function f() { $s = 0.0; for ($i = 0; $i < 9; $i++) $s += sqrt($i * $i); return $s; }
        for ($n = 0; $n < 5; $n++) echo f(), ' ';");
    assert_eq!(run.output, "36 36 36 36 36 ");
    assert_eq!(run.count("f", is_call), 0);
    assert_eq!(run.count("f", is_store), 2, "only the result's two words");
}

const CALLER: &str = "function twice($x) { return 2 * $x; } function f($x) { return twice($x) + 1; }
    for ($n = 0; $n < 5; $n++) echo f($n);";

#[test]
fn a_small_callee_is_inlined() {
    let run = run(CALLER);
    assert_eq!((run.output.as_str(), run.count("f", is_call)), ("13579", 0));
}

#[test]
fn a_callee_is_called_natively_when_inlining_is_off() {
    let run = run_with(Settings { inline_size: 0, ..settings() }, CALLER);
    assert_eq!((run.output.as_str(), run.count("f", is_call_of_php)), ("13579", 1));
}

#[test]
fn what_is_only_read_through_is_not_counted() {
    let run = run("function f($a) { return $a[0][0]; } for ($n = 0; $n < 5; $n++) echo f([[$n]]);");
    assert_eq!(run.output, "01234");
    assert_eq!(run.count("f", changes_count), 1, "only the release of the parameter");
}

#[test]
fn what_outlives_its_holder_is_counted() {
    let run = run("function f($a) { return $a[0]; } for ($n = 0; $n < 5; $n++) echo f([[$n]])[0];");
    assert_eq!((run.output.as_str(), run.count("f", changes_count)), ("01234", 2));
}

#[test]
fn an_exit_in_an_inlined_callee_rebuilds_both_frames() {
    let run =
        run("function inner($x) { if ($x == 6) echo json_encode(array_column(debug_backtrace(), 'args')); return $x; }
        function f($x) { $kept = $x * 10; return inner($x + 1) + $kept; }
        for ($n = 0; $n < 6; $n++) echo f($n), ' ';");
    assert_eq!(run.output, "1 12 23 34 45 [[6],[5]]56 ");
    assert_eq!((run.count("f", is_call), run.stats.side_exits), (0, 1));
}

#[test]
fn a_guard_that_keeps_failing_leads_to_code_that_no_longer_exits() {
    let run = run("function f($x) { return $x + 1; }
        for ($n = $sum = 0; $n < 2000; $n++) $sum += f($n < 10 ? 1 : [0.5, '2', 1, null][$n % 4]);
        echo $sum;");
    assert_eq!(run.output, "3750.5");
    assert!((2..=3).contains(&run.versions_of("f").len()));
    assert!(run.stats.side_exits < 50, "{} exits", run.stats.side_exits);
}

#[test]
fn a_hot_loop_at_top_level_is_entered_midway() {
    let run = run_with(Settings::default(), "for ($i = $s = 0; $i < 1000; $i++) $s += $i; echo $s;");
    assert_eq!((run.output.as_str(), run.stats.regions_compiled), ("499500", 1));
    assert_eq!(run.count("{main}", is_call), 0);
}

#[test]
fn a_full_code_memory_stops_compilation_and_not_the_program() {
    let functions: String = (0..200).map(|n| format!("function f{n}($x) {{ return $x . 'a'; }}")).collect();
    let run = run_with(
        Settings { eager: true, code_kilobytes: 4, ..Settings::default() },
        &format!("{functions} for ($s = '', $n = 0; $n < 200; $n++) $s = ('f' . $n)($s); echo strlen($s);"),
    );
    assert_eq!(run.output, "200");
    assert!((1..200).contains(&run.stats.regions_compiled) && run.stats.regions_failed == 0, "{:?}", run.stats);
}

#[test]
fn a_string_variable_stays_a_plain_string_when_a_float_is_written_into_it() {
    let run = run("function f($byte) { $s = 'abc'; $s[1] = $byte; return strlen($s) . $s; }
        for ($n = 0; $n < 5; $n++) echo f(7.0);");
    assert_eq!((run.output.as_str(), run.versions_of("f").len()), ("3a7c3a7c3a7c3a7c3a7c", 1));
}

fn without(optimization: jitlab_jit::Optimizations) -> Settings {
    Settings { optimizations: jitlab_jit::Optimizations::all() - optimization, ..settings() }
}

const POINT: &str = "class Point { function __construct(public $x, public $y) {} }";

#[test]
fn an_object_or_a_list_that_does_not_escape_is_not_allocated() {
    let code = format!(
        "{POINT} function sum($n) {{ $p = new Point($n, 2); [$a, $b] = [$p->y, $p->x]; $pair = [$a, $b]; return $pair[0] + $pair[1]; }}
         for ($i = 0; $i < 9; $i++) echo sum($i);"
    );
    let (replaced, allocated) = (run(&code), run_with(without(jitlab_jit::Optimizations::ESCAPE_ANALYSIS), &code));
    assert_eq!((&*replaced.output, replaced.count("sum", is_call)), ("2345678910", 0));
    assert!(allocated.count("sum", is_call) >= 2);
}

#[test]
fn an_object_that_is_returned_is_allocated() {
    let run = run(&format!(
        "{POINT} function make($n) {{ return new Point($n, 2); }} for ($i = 0; $i < 9; $i++) echo make($i)->x;"
    ));
    assert_eq!((&*run.output, run.count("make", is_call)), ("012345678", 1));
}

#[test]
fn an_object_that_a_loop_carries_round_is_not_allocated() {
    let run = run(&format!(
        "{POINT} function walk($n) {{ $p = new Point(0, 0); for ($i = 0; $i < $n; $i++) $p = new Point($p->y, $p->x + $i); return $p->y; }}
         for ($i = 0; $i < 6; $i++) echo walk(5);"
    ));
    assert_eq!((&*run.output, run.count("walk", is_call)), ("666666", 0));
}

#[test]
fn a_loop_is_peeled_unless_it_runs_other_php() {
    let multiplications = |call: &str| {
        let code = format!(
            "function total($a) {{ for ($i = 0, $sum = 0; $i < 2; $i++) {{ $sum += $a[$i] * 3; {call} }} return $sum; }}
             for ($i = 0; $i < 6; $i++) total([1, 2]);"
        );
        run(&code).count("total", |op| matches!(op, Op::Checked(jitlab_lir::CheckedOp::Mul, ..)))
    };
    assert_eq!([multiplications(""), multiplications("error_reporting();")], [2, 1]);
}

fn may_run_php(op: &Op) -> bool {
    matches!(op, Op::Call(call) if call.writes == AliasSet::ALL)
}

#[test]
fn making_a_closure_runs_no_php_unless_a_captured_variable_may_be_undefined() {
    let calls_that_run_php = |body: &str| {
        let run = run(&format!("function f($x) {{ {body} }} for ($n = 0; $n < 5; $n++) echo f($n + 1)();"));
        assert_eq!(run.output, "12345");
        run.count("f", may_run_php)
    };
    assert_eq!(calls_that_run_php("return function () use ($x) { return $x; };"), 0);
    assert_eq!(calls_that_run_php("if ($x) $y = $x; return fn () => $y;"), 0);
    assert_eq!(calls_that_run_php("if ($x % 2) $y = $x; return function () use ($x, &$y) { return $x; };"), 0);
    assert_eq!(calls_that_run_php("if ($x % 2) $y = $x; return @function () use ($x, $y) { return $x; };"), 1);
}

#[test]
fn what_a_builtin_writes_through_its_arguments_is_read_again() {
    for (call, body) in [
        ("$v = 1; echo f($v);", "$before = $x + 0; set_reference($x, $before + 1); return $before . $x;"),
        ("$v = new Point(1, 0); echo f($v);", "$before = $x->x; set_first_property($x, 2); return $before . $x->x;"),
    ] {
        let run = run(&format!("{POINT} function f(&$x) {{ {body} }} for ($n = 0; $n < 5; $n++) {{ {call} }}"));
        assert_eq!((&*run.output, run.count("f", may_run_php)), ("1212121212", 0), "{body}");
    }
}

#[test]
fn what_a_builtin_overwrites_is_destructed_when_it_returns() {
    let run = run("class Noisy { function __destruct() { echo 'a'; } }
        function f(&$x) { set_reference($x, 0); echo 'b'; }
        for ($n = 0; $n < 5; $n++) { $v = new Noisy; f($v); }");
    assert_eq!((&*run.output, run.count("f", may_run_php)), ("ababababab", 0));
}

#[test]
fn a_builtin_that_only_rejects_arguments_gets_no_frame_and_still_throws_from_one() {
    let run = run("function f($offset) { return strpos('abc', 'c', $offset); }
        for ($n = 0; $n < 5; $n++) echo f($n % 3);
        try { f(9); } catch (ValueError $e) { echo ' ', $e->getMessage(), ' ', $e->getTrace()[0]['function']; }");
    let expected = "22222 strpos(): Argument #3 ($offset) must be contained in argument #1 ($haystack) strpos";
    assert_eq!((&*run.output, run.count("f", may_run_php)), (expected, 0));
}

#[test]
fn dense_cases_become_a_table_and_sparse_ones_do_not() {
    let has_table = |step: usize| {
        let arms = String::from_iter((0..8).map(|case| format!("{} => {case},", case * step)));
        let run = run(&format!(
            "function pick($n) {{ return match ($n) {{ {arms} }}; }} for ($i = 7; $i >= 0; $i--) echo pick($i * {step});"
        ));
        assert_eq!(run.output, "76543210");
        run.versions_of("pick")[0]
            .blocks
            .iter()
            .any(|block| matches!(block.terminator, jitlab_lir::Terminator::Switch(..)))
    };
    assert_eq!([has_table(1), has_table(1000)], [true, false]);
}
