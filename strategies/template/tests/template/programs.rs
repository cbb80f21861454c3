//! Compiled programs print what PHP does, in the places where a template could go wrong unnoticed.

use super::engines::{Engine, run};

fn assert_prints(code: &str, expected: &str) {
    for engine in [Engine::Profiled, Engine::Eager] {
        assert_eq!(run(code, engine), expected, "{engine:?}");
    }
}

const NOISY: &str = "class Noisy { function __construct(public $name = '', public $next = null) {}
    function __destruct() { echo $this->name; } }";

#[test]
fn a_hot_loop_is_entered_midway_and_left_where_it_has_never_run() {
    assert_prints("$s = 0; for ($i = 0; $i < 100; $i++) { $s += $i == 90 ? 0.5 : $i; } echo $s;", "4860.5");
}

#[test]
fn a_destructor_runs_at_the_end_of_the_instruction_that_lets_go() {
    let code = "function f($loud) {
            $x = new Noisy($loud ? 'a' : ''); $x = 1; echo $loud ? '1' : '';
            $list = [new Noisy($loud ? 'b' : '')]; $list[0] = 1; echo $loud ? '2' : '';
            $o = new Noisy('', new Noisy($loud ? 'c' : '')); $o->next = null; echo $loud ? '3' : '';
            $x = (new Noisy($loud ? 'd' : ''))->next; echo $loud ? '4' : '';
            $x = new Noisy($loud ? 'e' : ''); unset($x); echo $loud ? '5' : '';
            $x = new Noisy($loud ? 'f' : '');
        }
        function g($loud) { f($loud); echo $loud ? '6' : ''; }
        for ($i = 0; $i < 30; $i++) g($i % 10 == 0);";
    assert_prints(&format!("{NOISY} {code}"), &"a1b2c3d4e5f6".repeat(3));
}

#[test]
fn comparing_the_last_two_holders_of_an_object_frees_it() {
    let code = "function give(&$o, $last) { $given = $o; if ($last) $o = null; return $given; }
        function f() { $o = new Noisy('d'); echo give($o, false) === give($o, true) ? 'y' : 'n'; }
        for ($i = 0; $i < 10; $i++) f();";
    assert_prints(&format!("{NOISY} {code}"), &"dy".repeat(10));
}

#[test]
fn a_warning_from_a_link_is_raised_when_its_chain_ends() {
    let code = "set_error_handler(function () { echo 'w'; });
        function f($known) { $a = ['' => [[1]], 'k' => [[1]]]; $a[''][0][0] = $a['k'][0][0] = 2;
            if ($known) $key = 'k';
            $a[$key][0][0] = 3; echo '.'; }
        for ($i = 0; $i < 10; $i++) f(true);
        ob_start(); f(false); echo substr(ob_get_clean(), -2);";
    assert_prints(code, "..........w.");
}

#[test]
fn an_array_stored_in_itself_is_copied() {
    let code =
        "function f() { $a = [0]; $a[] = 1; $a[0] = $a; $a[] = $a; $r = &$a; $a[1] = $r; return json_encode($a); }
        for ($i = 0; $i < 10; $i++) $last = f(); echo $last;";
    assert_prints(code, "[[0,1],[[0,1],1,[[0,1],1]],[[0,1],1]]");
}

#[test]
fn a_string_appended_to_itself_doubles() {
    let code = "function f($o) { $s = 'a'; $s .= 1; $s .= $s; $o->p = $s; $o->p .= $s; $s .= '!'; return $s . $o->p; }
        class Box { public $p; } for ($i = 0; $i < 10; $i++) $last = f(new Box); echo $last;";
    assert_prints(code, "a1a1!a1a1a1a1");
}

#[test]
fn calls_fill_in_defaults_pass_references_and_propagate_exceptions() {
    let code = "function add(&$total, $by = 2) { if ($by < 0) throw new Exception('negative'); $total += $by; }
        function f($by) { $total = 0; add($total); try { add($total, $by); } catch (Exception) { return -$total; } return $total; }
        for ($i = 9; $i > -2; $i--) echo f($i), ' ';";
    assert_prints(code, "11 10 9 8 7 6 5 4 3 2 -2 ");
}

#[test]
fn static_calls_forward_the_called_class() {
    let code = "class A { const N = 'a'; static $count = 0;
            static function make() { static::$count++; return new static; }
            static function relay() { return self::make()->name(); }
            function name() { return static::N; } }
        class B extends A { const N = 'b'; static $count = 0; function name() { return parent::name() . '!'; } }
        for ($i = 0; $i < 8; $i++) echo $i % 3 ? A::relay() : B::relay();
        echo A::$count, B::$count;";
    assert_prints(code, "b!aab!aab!a53");
}

#[test]
fn one_site_finds_a_property_in_different_slots() {
    let code =
        "class A { public $p = 1; } class B { public $o = 0; public $p = 20; } class C extends B { public $p = 300; }
        function f($x) { $x->p++; $x->p = $x->p * 2; return $x->p; }
        for ($i = $s = 0; $i < 20; $i++) $s += f($i == 19 ? new C : ($i % 2 ? new A : new B));
        echo $s;";
    assert_prints(code, "1058");
}

#[test]
fn closures_and_generators_keep_their_captures() {
    let code = "function each_of($list) { foreach ($list as $k => $v) yield $k => $v; }
        function f($list) { $sum = 0; $by = 2; $add = function ($k, $v) use (&$sum, $by) { $sum += $k * $v * $by; };
            foreach (each_of($list) as $k => $v) $add($k, $v); return $sum; }
        $holes = range(0, 9); unset($holes[3]);
        echo f(range(0, 9)), ' ', f($holes), ' ', f([7 => 1, 2 => 3]), ' ', f([]);";
    assert_prints(code, "570 552 26 0");
}
