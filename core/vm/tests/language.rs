//! Rules of the language that the VM has had to get right. Each expected output is what PHP 8.5 prints.

use jitlab_vm::testing::run;

fn output(code: &str) -> String {
    run(code, jitlab_stdlib::libraries(), |_| {}).output
}

fn fatal_error(code: &str) -> String {
    let outcome = run(code, jitlab_stdlib::libraries(), |_| {});
    assert_eq!(outcome.status, 255);
    let message =
        outcome.output.trim_start().strip_prefix("Fatal error: ").and_then(|rest| rest.split(" in test.php").next());
    message.unwrap_or(&outcome.output).to_owned()
}

#[test]
fn destructors_run_depth_first() {
    let code = r"
        class D { function __construct(public $n, public $c = null) {} function __destruct() { echo $this->n; } }
        $a = [new D('a', new D('b')), new D('c')];
        $a = null;
        echo '.';
    ";
    assert_eq!(output(code), "abc.");
}

#[test]
fn an_object_whose_constructor_throws_is_not_destructed() {
    let code = r"
        class D { function __construct() { throw new Exception('no'); } function __destruct() { echo 'destructed'; } }
        try { new D; } catch (Exception $e) { echo $e->getMessage(); }
    ";
    assert_eq!(output(code), "no");
}

#[test]
fn an_exception_from_a_destructor_has_the_earlier_one_as_previous() {
    let code = r"
        class D { function __destruct() { throw new Exception('late'); } }
        function f() { $d = new D; throw new Exception('early'); }
        try { f(); } catch (Exception $e) { echo $e->getMessage(), ' ', $e->getPrevious()->getMessage(); }
    ";
    assert_eq!(output(code), "late early");
}

#[test]
fn an_exception_releases_the_arguments_of_a_half_built_call() {
    let code = r"
        class D { function __destruct() { echo 'released '; } }
        function f($a, $b) {}
        try { f(new D, throw new Exception); } catch (Exception) { echo 'caught'; }
    ";
    assert_eq!(output(code), "released caught");
}

#[test]
fn destroying_a_suspended_generator_runs_finally_but_not_catch() {
    let code = r"
        function g() { try { yield 1; } catch (Throwable) { echo 'catch'; } finally { echo 'finally'; } }
        $g = g();
        $g->current();
        $g = null;
        echo '.';
    ";
    assert_eq!(output(code), "finally.");
}

#[test]
fn yield_from_passes_values_in_and_gives_the_result() {
    let code = r"
        function inner() { echo yield 1; return 'result'; }
        function outer() { echo yield from inner(); yield 2; }
        $g = outer();
        echo $g->current(), $g->send('sent');
    ";
    assert_eq!(output(code), "1sentresult2");
}

#[test]
fn a_handler_that_replaces_the_array_cannot_break_the_write_that_warned() {
    let code = r"
        set_error_handler(function ($level, $message) use (&$a) { echo $message; $a = null; });
        $a = [[]];
        $a[0]['n'] += 1;
        var_dump($a);
    ";
    assert_eq!(output(code), "Undefined array key \"n\"NULL\n");
}

#[test]
fn a_deferred_warning_reaches_the_handler_before_a_later_one() {
    let code = r#"
        set_error_handler(function ($level, $message) { echo substr($message, 0, 22), "\n"; });
        $a = [];
        --$a[1];
    "#;
    assert_eq!(output(code), "Undefined array key 1\nDecrement on type null\n");
}

#[test]
fn a_notice_about_an_argument_comes_before_the_callee_runs() {
    let code = r"
        set_error_handler(function ($level, $message) { echo $message, ', '; });
        function f(&$x) { echo 'then f'; }
        function g() { return 1; }
        f(g());
    ";
    assert_eq!(output(code), "Only variables should be passed by reference, then f");
}

#[test]
fn named_arguments_may_skip_optional_parameters() {
    let code = r"
        function f($a, $b = 2, $c = 3, ...$rest) { echo json_encode([$a, $b, $c, $rest]); }
        f(1, c: 5, other: 6);
    ";
    assert_eq!(output(code), "[1,2,5,{\"other\":6}]");
}

#[test]
fn foreach_by_reference_goes_on_from_its_position_after_a_sort() {
    let code = r"
        $a = [1, 2, 3, 4, 5, 0];
        foreach ($a as &$v) { echo $v; if ($v == 3) rsort($a); }
    ";
    assert_eq!(output(code), "123210");
}

#[test]
fn a_reference_returned_by_offset_get_or_get_is_written_through() {
    let code = r"
        class Bag extends stdClass implements ArrayAccess {
            public $items = [];
            function &__get($name) { return $this->items[$name]; }
            function &offsetGet(mixed $key): mixed { return $this->items[$key]; }
            function offsetExists(mixed $key): bool { return true; }
            function offsetSet(mixed $key, mixed $value): void {}
            function offsetUnset(mixed $key): void {}
        }
        $bag = new Bag;
        $bag['a'][] = 1;
        $bag->b[] = 2;
        echo json_encode($bag->items);
    ";
    assert_eq!(output(code), "{\"a\":[1],\"b\":[2]}");
}

#[test]
fn an_uninitialised_typed_property_can_be_bound_and_hands_on_its_type() {
    let code = r"
        class A { public int $p; public static int $s; }
        $a = new A;
        $x = $y = 1;
        $a->p = &$x;
        A::$s = &$y;
        $x = '2';
        $y = '3';
        var_dump($x, $y);
    ";
    assert_eq!(output(code), "int(2)\nint(3)\n");
}

#[test]
fn a_fractional_float_becomes_an_int_in_a_union_without_float() {
    let code = r"
        function f(int|string $x) { var_dump($x); }
        @f(3.5);
    ";
    assert_eq!(output(code), "int(3)\n");
}

#[test]
fn an_integer_string_that_overflows_is_not_equal_to_the_largest_int() {
    let code = r"
        var_dump('9223372036854775807' == '9223372036854775808', '1e3' == '1000');
    ";
    assert_eq!(output(code), "bool(false)\nbool(true)\n");
}

#[test]
fn the_shortest_form_of_a_float_rounds_a_tie_to_even() {
    let code = r"
        var_dump(145.964630126953125, 0.1 + 0.2, 1e15, 1e17);
    ";
    assert_eq!(
        output(code),
        "float(145.96463012695312)\nfloat(0.30000000000000004)\nfloat(1000000000000000)\nfloat(1.0E+17)\n"
    );
}

#[test]
fn a_backslash_before_a_quote_is_kept_in_a_heredoc() {
    let code = r#"$x = 1;
echo <<<E
a\"b $x \\"c
E, "\"";"#;
    assert_eq!(output(code), "a\\\"b 1 \\\"c\"");
}

#[test]
fn a_trace_escapes_and_shortens_strings() {
    let code = r#"
        function f($s) { echo strstr((new Exception)->getTraceAsString(), 'f('); }
        f("\xd1\n'a long string of text");
    "#;
    assert_eq!(output(code), "f('\\xD1\\n'a long strin...')\n#1 {main}");
}

#[test]
fn top_level_variables_are_the_globals() {
    let code = r"
        function f() { global $a; $a++; $GLOBALS['b'] = 'made'; unset($GLOBALS['c']); }
        $a = $c = 1;
        f();
        echo $a, $b, isset($c) ? 'set' : 'unset';
    ";
    assert_eq!(output(code), "2madeunset");
}

#[test]
fn an_override_may_widen_parameters_and_narrow_its_result() {
    let code = r"
        interface Shape {}
        class Square implements Shape {}
        class A { function f(Square $s, int $n): Shape|int { return 1; } }
        class B extends A { function f(Shape $s, int|string $n, $more = 1): Square { return $s; } }
        echo get_class((new B)->f(new Square, 1));
    ";
    assert_eq!(output(code), "Square");
}

#[test]
fn an_override_may_not_narrow_a_parameter() {
    let code = "class A { function f(int|string $x) {} } class B extends A { function f(int $x) {} }";
    assert_eq!(fatal_error(code), "Declaration of B::f(int $x) must be compatible with A::f(string|int $x)");
}

#[test]
fn an_override_may_not_widen_its_result() {
    let code = "class A { function f(): A {} } class B extends A { function f(): ?A {} }";
    assert_eq!(fatal_error(code), "Declaration of B::f(): ?A must be compatible with A::f(): A");
}

#[test]
fn an_override_may_not_be_less_visible() {
    let code = "class A { function f() {} } class B extends A { private function f() {} }";
    assert_eq!(fatal_error(code), "Access level to B::f() must be public (as in class A)");
}

#[test]
fn a_final_method_cannot_be_overridden() {
    let code = "class A { final function f() {} } class B extends A { function f() {} }";
    assert_eq!(fatal_error(code), "Cannot override final method A::f()");
}

#[test]
fn a_redeclared_property_keeps_its_type() {
    let code = "class A { public int $p; } class B extends A { public ?int $p; }";
    assert_eq!(fatal_error(code), "Type of B::$p must be int (as in class A)");
}

#[test]
fn a_final_constant_cannot_be_overridden() {
    let code = "class A { final const C = 1; } class B extends A { const C = 2; }";
    assert_eq!(fatal_error(code), "B::C cannot override final constant A::C");
}

#[test]
fn a_concrete_class_implements_every_method() {
    let code = "interface I { function f(); } class A implements I {}";
    assert_eq!(
        fatal_error(code),
        "Class A contains 1 abstract method and must therefore be declared abstract or implement the remaining method (I::f)"
    );
}

#[test]
fn two_traits_may_not_bring_the_same_method() {
    let code = "trait S { function f() {} } trait T { function f() {} } class A { use S, T; }";
    assert_eq!(fatal_error(code), "Trait method T::f has not been applied as A::f, because of collision with S::f");
}

#[test]
fn an_alias_names_its_class_in_declared_types() {
    let code = "
        class Real {}
        class_alias('Real', 'Alias');
        class A { function f(Real $x): callable {} }
        class B extends A { function f(Alias $x): Closure { return fn() => get_class($x); } }
        echo (new B)->f(new Real)();
    ";
    assert_eq!(output(code), "Real");
}
