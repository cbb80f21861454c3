//! What becomes a region under tracing and with two tiers, and what stress and the switches do.

use std::cell::RefCell;
use std::rc::Rc;

use jitlab_jit::{CodeGen, CompileError, FromLir, Jit, Mode, Optimizations, Relocatable, Settings, Unit};
use jitlab_vm::tier::Start;

/// A compilation: which tier made it, of what function, and from where.
type Made = (usize, String, Start);

struct Logger(usize, Rc<RefCell<Vec<Made>>>);

impl CodeGen for Logger {
    fn compile(&mut self, unit: &Unit) -> Result<Relocatable, CompileError> {
        self.1.borrow_mut().push((self.0, unit.region().function.full_name(), unit.region().start));
        FromLir::new(jitlab_ir::Ir::default).compile(unit)
    }
}

fn run(settings: Settings, tiers: usize, code: &str) -> (String, Box<Jit>, Vec<Made>) {
    let made = Rc::default();
    let backends = (0..tiers).map(|tier| Box::new(Logger(tier, Rc::clone(&made))) as Box<dyn CodeGen>).collect();
    let jit = Jit::with_tiers(backends, settings, Default::default()).unwrap();
    let mut outcome = jitlab_vm::testing::run(code, jitlab_stdlib::libraries(), |vm| jit.install(vm));
    let jit = Jit::uninstall(&mut outcome.vm).unwrap();
    assert_eq!(jit.stats.regions_failed, 0);
    (outcome.output, jit, made.take())
}

fn tracing() -> Settings {
    Settings { mode: Mode::Tracing, ..Settings::default() }
}

#[test]
fn a_trace_takes_in_a_path_that_gets_hot_later() {
    let code = "for ($i = $s = 0; $i < 20000; $i++) { if ($i > 5000 && $i % 2) $s += 3; else $s++; } echo $s;";
    let (output, jit, made) = run(tracing(), 1, code);
    assert_eq!(output, "35000");
    assert!((2..=3).contains(&made.len()) && jit.stats.side_exits < 100, "{made:?} {:?}", jit.stats);
}

#[test]
fn an_exit_that_is_not_yet_hot_is_seldom_recorded() {
    let code = "for ($i = $s = 0; $i < 6000; $i++) { if ($i >= 5000) $s += 3; else $s++; } echo $s;";
    let (output, jit, _) = run(Settings { exit_threshold: 5000, ..tracing() }, 1, code);
    assert_eq!(output, "8000");
    assert!(jit.stats.side_exits > 900 && (2..30).contains(&jit.stats.recordings), "{:?}", jit.stats);
}

#[test]
fn past_its_size_a_trace_is_linked_to_regions_that_start_at_its_exits() {
    let cases: String = (0..12).map(|n| format!("if ($k == {n}) $s += $i % {};", n + 2)).collect();
    let code = format!(
        "function f() {{ for ($i = $s = 0; $i < 60000; $i++) {{ $k = intdiv($i, 5000); {cases} }} return $s; }} echo f();"
    );
    let (output, _, made) = run(Settings { trace_size: 30, ..tracing() }, 1, &code);
    assert_eq!(output, (0..60000).map(|i| i % (i / 5000 + 2)).sum::<u32>().to_string());
    assert!(made.iter().any(|(.., start)| matches!(start, Start::Side { .. })), "{made:?}");
}

#[test]
fn a_start_whose_recordings_keep_throwing_is_blacklisted() {
    let code = "function fail() { throw new Exception; }
        for ($i = $n = 0; $i < 2000; $i++) try { fail(); } catch (Exception) { $n++; } echo $n;";
    let (output, jit, _) = run(tracing(), 1, code);
    assert_eq!(output, "2000");
    assert!(jit.stats.starts_blacklisted > 0);
}

#[test]
fn only_what_stays_hot_reaches_the_second_tier() {
    let code = "function warm($x) { return $x + 1; } function hot($x) { return $x + 2; }
        echo array_sum(array_map('warm', range(1, 200))), ' ', array_sum(array_map('hot', range(1, 5000)));";
    let (output, _, made) = run(Settings::default(), 2, code);
    assert_eq!(output, "20300 12512500");
    let tiers = Vec::from_iter(made.iter().map(|(tier, name, _)| (*tier, name.as_str())));
    assert_eq!(tiers, [(0, "warm"), (0, "hot"), (1, "hot")]);
}

const SQUARES: &str = "function square($x) { return $x * $x; }
    function sum($list) { $s = 0; foreach ($list as $x) $s += square($x) + strlen('n' . $x); return $s; }
    for ($i = 0; $i < 100; $i++) $last = sum(range(1, 50)); echo $last;";

#[test]
fn stress_takes_exits_and_throws_no_code_away() {
    let (calm, stressed) = (Settings::default(), Settings { guard_stress: 5, ..Settings::default() });
    let [(expected, calm, calm_made), (output, stressed, made)] = [calm, stressed].map(|it| run(it, 1, SQUARES));
    assert_eq!((output.as_str(), expected.as_str()), ("43066", "43066"));
    assert!(stressed.stats.side_exits > calm.stats.side_exits + 20, "{:?}", stressed.stats);
    assert!(made.len() <= calm_made.len() + 2, "{made:?}");
}

#[test]
fn the_baseline_lowering_calls_generic_implementations_and_says_where() {
    let generic_calls = |optimizations| {
        let (output, jit, _) =
            run(Settings { optimizations, counts_slow_paths: true, ..Settings::default() }, 1, SQUARES);
        assert_eq!(output, "43066");
        let paths = jit.slow_paths().into_iter().filter(|path| path.opcode == "IterNext" && path.reason == "generic");
        paths.map(|path| (path.function.full_name(), path.line)).collect::<Vec<_>>()
    };
    assert_eq!(generic_calls(Optimizations::all()), []);
    assert_eq!(generic_calls(Optimizations::empty()), [("sum".to_owned(), 2)]);
}
