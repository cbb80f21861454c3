//! What each pass over HIR does to a hot function, and a twin that it must leave alone.
//!
//! A snapshot has the lines that the pass removes and adds. Values are not numbered in it, since one removal would
//! change every later number.

use std::cell::RefCell;
use std::rc::Rc;

use insta::assert_snapshot;
use jitlab_hir::Pipeline;
use jitlab_jit::{CodeGen, CompileError, FromLir, Jit, Optimizations, Relocatable, Settings, Unit};
use jitlab_vm::tier::Thresholds;

/// Keeps the HIR of the function `f`, as it is built and after each pass.
struct Recorder(Rc<RefCell<Vec<String>>>);

impl CodeGen for Recorder {
    fn compile(&mut self, unit: &Unit) -> Result<Relocatable, CompileError> {
        if unit.region().name().starts_with("f:") {
            let mut listings = self.0.borrow_mut();
            listings.clear();
            unit.build_hir(&mut |_, hir| listings.push(hir.lines().into_iter().map(|line| line.text + "\n").collect()));
        }
        FromLir::new(jitlab_ir::Ir::default).compile(unit)
    }
}

const CLASSES: &str = "class Point { public $x = 1; public $y = 2; } function opaque(...$any) {}";

/// Compiles `f` at its fourth call, and no loop on its own.
fn listings(settings: Settings, passes: &str, code: &str, call: &str) -> Vec<String> {
    let listings = Rc::default();
    let settings =
        Settings { thresholds: Thresholds { calls: 3, iterations: u32::MAX, ..settings.thresholds }, ..settings };
    let backend = Box::new(Recorder(Rc::clone(&listings)));
    let jit = Jit::with_tiers(vec![backend], settings, Pipeline::parse(passes, &[]).unwrap()).unwrap();
    let program = format!("{CLASSES} {code} for ($n = 0; $n < 6; $n++) echo json_encode({call});");
    let interpreted = jitlab_vm::testing::run(&program, jitlab_stdlib::libraries(), |_| {}).output;
    assert_eq!(jitlab_vm::testing::run(&program, jitlab_stdlib::libraries(), |vm| jit.install(vm)).output, interpreted);
    listings.take()
}

/// What the last of the passes changes.
fn change(passes: &str, code: &str, call: &str) -> String {
    let optimizations = Optimizations::all() - Optimizations::LOOP_PEELING;
    let listings = listings(Settings { optimizations, ..Settings::default() }, passes, code, call);
    let [before, after] = listings.last_chunk().expect("`f` was compiled").each_ref().map(|text| without_numbers(text));
    let difference = similar::TextDiff::from_lines(&before, &after);
    let changed = difference.iter_all_changes().filter(|line| line.tag() != similar::ChangeTag::Equal);
    changed.map(|line| format!("{} {}", line.tag(), line.value().trim_start())).collect()
}

fn without_numbers(listing: &str) -> String {
    let lines = listing.lines().filter(|line| !line.contains("FrameState"));
    let plain = |word: &str| {
        let is_name = word.starts_with(['v', 'b']) && word[1..].starts_with(|first: char| first.is_ascii_digit());
        if is_name { word.replace(|it: char| it.is_ascii_digit(), "") } else { word.to_owned() }
    };
    lines.map(|line| String::from_iter(line.split_inclusive([' ', '(']).map(plain)) + "\n").collect()
}

#[test]
fn a_repeated_load_and_its_guard_are_removed() {
    assert_snapshot!(change("redundancy", "function f($p) { return $p->x + $p->x; }", "f(new Point)"), @"- v: int = Load<property 0> v else v");
}

#[test]
fn a_load_is_repeated_after_a_store_to_an_object_that_may_be_the_same() {
    let code = "function f($p, $q) { $a = $p->x; $q->x = $a + 1; return $a + $p->x; }";
    let listing = listings(Settings::default(), "redundancy", code, "f($p = new Point, $p)").pop().unwrap();
    assert_eq!(listing.matches("Load<property 0>").count(), 3, "{listing}");
}

const SUM: &str = "function f($p) { for ($i = $s = 0; $i < 3; $i++) { $s += $p->x; BODY } return $s; }";

#[test]
fn an_invariant_guard_and_load_leave_a_loop() {
    let optimizations = Optimizations::all() - Optimizations::LOOP_PEELING;
    let stages =
        listings(Settings { optimizations, ..Settings::default() }, "hoist", &SUM.replace("BODY", ""), "f(new Point)");
    let is_in_loop = |listing: &String| listing.find("Load<property 0>") > listing.find("jump b");
    assert_eq!(Vec::from_iter(stages.iter().map(is_in_loop)), [true, false]);
}

#[test]
fn nothing_leaves_a_loop_that_runs_other_php() {
    assert_snapshot!(change("hoist", &SUM.replace("BODY", "opaque($p);"), "f(new Point)"), @"");
}

#[test]
fn an_object_that_does_not_escape_keeps_only_its_id() {
    let code = "function f($n) { $p = new Point; $p->x = $n; return $p->x + $p->y; }";
    assert_snapshot!(change("redundancy,escape", code, "f($n)"), @"
    - v: object = NewObject<Point>
    + v: word = TakeId
    - Store<property 0> v, v
    + ReleaseId<in order> v
    ");
}

#[test]
fn an_object_with_a_destructor_is_allocated() {
    let code = "class Loud { public $x; function __destruct() { echo 'gone'; } }
        function f($n) { $p = new Loud; $p->x = $n; return $p->x; }";
    assert_snapshot!(change("redundancy,escape", code, "f($n)"), @"");
}

#[test]
fn a_test_is_folded_when_every_path_brings_one_type() {
    let code = "function f($n) { $p = new Point; if ($n & 1) $p->x = $n; return $p->x + 1; }";
    assert_snapshot!(change("redundancy,escape,types", code, "f($n)"), @"
    - jump b(1, 2, v)
    + jump b(1)
    - jump b(v, 2, v)
    - b(v: mixed|undef|ref, v: mixed|undef|ref, v: word):
    - v: int = GuardType v else v
    + jump b(v)
    + b(v: int):
    - DecRef v
    - DecRef<in order> v
    ");
}

#[test]
fn a_test_is_kept_when_paths_bring_different_types() {
    let code = "function f($n) { $a = [$n, 0.5]; if ($n & 1) $a = [$n, 2]; return is_int($a[1]) ? 1 : 2; }";
    let listing = listings(Settings::default(), "default", code, "f($n)").pop().unwrap();
    assert!(listing.contains("IsType<"), "{listing}");
}

const BOXED: &str = r#"class Box { function __construct(public $content) { BODY } }
    function f($n) { return new Box("a$n"); }"#;

#[test]
fn a_count_that_is_given_up_at_once_is_not_taken() {
    assert_snapshot!(change("redundancy,counts", &BOXED.replace("BODY", ""), "f($n)"), @"
    - IncRef v
    - DecRef v
    ");
}

#[test]
fn a_count_is_kept_across_what_may_release_the_value() {
    assert_snapshot!(change("redundancy,counts", &BOXED.replace("BODY", "opaque();"), "f($n)"), @"");
}

#[test]
fn pending_work_is_not_looked_for_where_no_object_is_released() {
    let code = "function f($n) { $a = [$n, 1]; $n = $a[0]; $a = null; return $n + 1; }";
    assert_snapshot!(change("redundancy,escape,types,pending", code, "f($n)"), @"- Settle else v");
}

#[test]
fn pending_work_is_looked_for_after_the_release_of_an_object() {
    let code = "function f($p) { $p = null; echo 1; }";
    let listing = listings(Settings::default(), "default", code, "f(new Point)").pop().unwrap();
    assert!(listing.contains("DecRef v0\n    v1 = FrameState<Settle>"), "{listing}");
}

#[test]
fn what_nothing_uses_is_removed_and_its_guards_stay() {
    let code = "function f($p) { $unused = $p->x < $p->y; return 1; }";
    assert_snapshot!(change("dead-code", code, "f(new Point)"), @"
    - v: condition = Compare<Less> v, v
    - v: false|true = FromBool v
    ");
}

#[test]
fn the_budget_for_inlining_goes_to_the_calls_that_run_most() {
    let code = format!(
        "function cold($x) {{ return ($x + 1) * 3 - 2; }} function hot($x) {{ return ($x + 2) * 5 - 1; }}
         function f($n) {{ {} for ($i = 0; $i < 9; $i++) $n = hot($n) & 255; return $n; }}",
        "$n = cold($n) & 255;".repeat(30)
    );
    let listing =
        listings(Settings { inline_size: 6, ..Settings::default() }, "default", &code, "f($n)").pop().unwrap();
    assert!(listing.contains("because hotter calls"), "{listing}");
    assert!(!listing.lines().any(|line| line.contains("CallPhp") && line.contains("function hot")), "{listing}");
}

#[test]
fn a_side_that_a_branch_seldom_takes_is_rare_and_the_end_of_a_loop_is_not() {
    let is_rare = |period: u32| {
        let code =
            format!("function f() {{ for ($i = $s = 0; $i < 500; $i++) if ($i % {period} == 0) $s++; return $s; }}");
        listings(Settings::default(), "none", &code, "f()")[0].contains("rare")
    };
    assert_eq!([is_rare(250), is_rare(5)], [true, false]);
}
