//! Programs that PHP finishes within its limits on memory and stack, and so must we.

use crate::engines::{INTERPRETER, Outcome, folder_with, jitlab};

/// On the interpreter and on the default engine, with 16 MiB.
#[track_caller]
fn assert_finishes(code: &str, expected: &str) {
    let folder = folder_with(&[("a.php", &format!("<?php {RESIDENT} {code}"))]);
    for flags in [INTERPRETER, ""] {
        let run = Outcome::of(jitlab(&format!("run {flags} -d memory_limit=16M a.php")).current_dir(&folder));
        assert_eq!((run.status, &*run.stdout), (Some(0), expected), "with {flags}: {}", run.stderr);
    }
}

/// `grows($work)` says whether doing the work again takes megabytes more than doing it once.
const RESIDENT: &str = r"
    function resident() { return explode(' ', file_get_contents('/proc/self/statm'))[1] * 4096; }
    function grows($work) {
        $work(0);
        $before = resident();
        $work(1);
        $work(2);
        echo resident() - $before > 6 << 20 ? 'grows' : 'flat';
    }";

#[test]
fn freed_blocks_serve_other_sizes() {
    let code = "foreach ([300, 500, 900, 1500, 100000] as $length) {
            for ($all = [], $left = 8 << 20; $left > 0; $left -= $length) { $all[] = str_repeat('x', $length); }
            echo '.';
        }";
    assert_finishes(code, ".....");
}

#[test]
fn a_short_result_does_not_keep_the_room_of_its_subject() {
    let code = "for ($i = 0; $i < 100; $i++) {
            $filler = str_repeat('x', 300000);
            $kept[] = [str_replace($filler, '', $filler . $i), preg_replace('/x++/', '', $filler . $i)];
        }
        echo implode(' ', end($kept));";
    assert_finishes(code, "99 99");
}

#[test]
fn code_from_eval_is_freed() {
    assert_finishes("grows(function ($k) { for ($i = 0; $i < 8000; $i++) { eval(\"return $k + $i;\"); } });", "flat");
}

#[test]
fn a_closure_keeps_the_code_of_its_eval() {
    let code = "for ($i = 0; $i < 6000; $i++) {
            $made = eval(\"return fn () => 'number $i';\");
            if ($i % 2000 == 0) { $kept[] = $made; }
        }
        foreach ($kept as $closure) { echo $closure(), ';'; }";
    assert_finishes(code, "number 0;number 2000;number 4000;");
}

#[test]
fn names_given_to_call_are_freed() {
    let code = "class Any { function __call($name, $arguments) {} }
        grows(function ($k) { for ($any = new Any, $i = 0; $i < 50000; $i++) { $any->{\"m{$k}_$i\"}(); } });";
    assert_finishes(code, "flat");
}

#[test]
fn a_fibers_frames_grow() {
    let code = "function depth($n) { return $n ? depth($n - 1) + 1 : Fiber::suspend(); }
        $fiber = new Fiber(fn () => print depth(50000));
        $fiber->start();
        $fiber->resume(7);";
    assert_finishes(code, "50007");
}

#[test]
fn a_loop_that_calls_back_or_switches_fibers_takes_no_more_stack_as_it_goes() {
    let code = "$fiber = new Fiber(function () {
            for ($i = 0; $i < 20000; $i++) { array_map(fn ($x) => $x, [1]); }
            for ($i = 0; $i < 20000; $i++) { Fiber::suspend(); }
        });
        for ($fiber->start(), $turns = 0; !$fiber->isTerminated(); $turns++) { $fiber->resume(); }
        echo $turns;";
    assert_finishes(code, "20000");
}

#[test]
fn a_cycle_through_a_suspended_fiber_is_collected() {
    let code = "class Task {
            static $ended = 0;
            function start() { $this->fiber = new Fiber($this->run(...)); $this->fiber->start(); }
            function run() { try { Fiber::suspend(); } finally { self::$ended++; } }
            public $fiber;
        }
        for ($i = 0; $i < 300; $i++) { new Task()->start(); }
        gc_collect_cycles();
        echo Task::$ended;";
    assert_finishes(code, "300");
}

#[test]
fn a_spread_may_be_larger_than_a_segment() {
    let code = "function last(...$all) { return end($all); }
        new Fiber(fn () => print last(...range(1, 100000)) . ' ' . max(...range(1, 100000)))->start();";
    assert_finishes(code, "100000 100000");
}

#[test]
fn endless_recursion_through_a_built_in_can_be_caught() {
    let code = "function again($x) { return array_map('again', [$x]); }
        ini_set('memory_limit', '128M');
        try { again(1); } catch (Error $error) { echo substr($error->getMessage(), 0, 23); }";
    assert_finishes(code, "Maximum call stack size");
}

#[test]
fn shutdown_functions_run_after_the_memory_limit() {
    let code = "ini_set('display_errors', '0');
        register_shutdown_function(function () { echo substr(error_get_last()['message'], 0, 19); exit(0); });
        for ($i = 0; ; $i++) { $rows[] = str_repeat('x', 5000) . $i; }";
    assert_finishes(code, "Allowed memory size");
}
