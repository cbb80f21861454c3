//! How classes are declared and linked. Each expected output is what PHP 8.5 prints.

use jitlab_vm::testing::run;

#[track_caller]
fn assert_prints(code: &str, expected: &str) {
    assert_eq!(run(code, jitlab_stdlib::libraries(), |_| {}).output, expected);
}

#[track_caller]
fn assert_refused(code: &str, line: u32, message: &str) {
    assert_prints(code, &format!("\nFatal error: {message} in test.php on line {line}\n"));
}

#[test]
fn a_return_type_may_narrow_and_a_parameter_may_widen() {
    assert_prints(
        "interface X {} interface Y {} class Z implements X, Y {}
         class A { function f(Z $a, int $b): X|Y|null {} function g(): iterable {}
             function h(): mixed {} function i(): A {} }
         class B extends A { function f(X&Y $a, $b): Z {} function g(): array {}
             function h(): never {} function i(): static {} }
         echo 'linked';",
        "linked",
    );
}

#[test]
fn a_type_that_varies_the_wrong_way_is_refused() {
    assert_refused(
        "class A { function f(): int {} } class B extends A { function f(): ?int {} }",
        1,
        "Declaration of B::f(): ?int must be compatible with A::f(): int",
    );
    assert_refused(
        "class A { function f($a) {} } class B extends A { function f(int $a) {} }",
        1,
        "Declaration of B::f(int $a) must be compatible with A::f($a)",
    );
    assert_refused(
        "class A { function f(): mixed {} } class B extends A { function f(): void {} }",
        1,
        "Declaration of B::f(): void must be compatible with A::f(): mixed",
    );
    assert_refused(
        "class A { function f(): static {} } class B extends A { function f(): self {} }",
        1,
        "Declaration of B::f(): B must be compatible with A::f(): static",
    );
    assert_refused(
        "interface X {} interface Y {} class A { function f(): X&Y {} } class B extends A { function f(): X {} }",
        1,
        "Declaration of B::f(): X must be compatible with A::f(): X&Y",
    );
}

#[test]
fn a_final_class_may_return_itself_for_static() {
    assert_prints(
        "interface I { function f(): static; }
         final class A implements I { function f(): self {} } echo 'linked';",
        "linked",
    );
}

#[test]
fn a_signature_shows_its_defaults_in_brief() {
    assert_refused(
        "class A { function f($a = 'rather long text', $b = [1], $c = PHP_EOL, $d = new A, &...$e) {} }
         class B extends A { function f() {} }",
        2,
        "Declaration of B::f() must be compatible with A::f($a = 'rather lon...', $b = [...], $c = PHP_EOL, $d = \
         <expression>, &...$e)",
    );
}

#[test]
fn a_class_can_be_extended_while_its_check_waits_for_the_subclass() {
    assert_prints(
        "spl_autoload_register(function ($name) {
             echo $name;
             if ($name === 'B') { class B extends A { function f(): C {} } } else { class C extends B {} }
         });
         class A { function f(): B {} }
         echo new C instanceof A ? ' linked' : '';",
        "CB linked",
    );
}

#[test]
fn a_class_is_invisible_until_its_checks_have_passed() {
    assert_prints(
        "spl_autoload_register(function ($name) { var_dump(class_exists('B')); class C extends A {} });
         class A { function f(): A {} }
         class B extends A { function f(): C {} }
         var_dump(class_exists('B'));",
        "bool(false)\nbool(true)\n",
    );
}

#[test]
fn equal_names_need_no_loading() {
    assert_prints(
        "spl_autoload_register(function ($name) { echo $name; });
         class A { function f(X $a): X {} } class B extends A { function f(x $a): X {} } echo 'linked';",
        "linked",
    );
}

#[test]
fn a_class_that_cannot_be_loaded_leaves_the_check_undecided() {
    assert_refused(
        "class A { function f(): A {} } class B extends A { function f(): Gone {} }",
        1,
        "Could not check compatibility between B::f(): Gone and A::f(): A, because class Gone is not available",
    );
}

#[test]
fn a_declaration_whose_parent_fails_to_load_can_be_tried_again() {
    assert_prints(
        "function declare_b() { class B extends A {} }
         try { declare_b(); } catch (Error $e) { echo $e->getMessage(); }
         if (true) { class A {} }
         declare_b();
         echo ', then ', get_parent_class('B');",
        "Class \"A\" not found, then A",
    );
}

#[test]
fn a_class_is_hoisted_only_if_its_checks_can_be_decided() {
    assert_prints(
        "echo +class_exists('B'), +class_exists('C');
         class A { function f(): A {} }
         class B extends A { function f(): B {} }
         if (true) { class D extends A {} }
         class C extends A { function f(): D {} }
         echo +class_exists('C');",
        "101",
    );
}

#[test]
fn a_name_is_declared_once() {
    assert_refused(
        "function f() { interface A {} } f(); f();",
        1,
        "Cannot redeclare interface A (previously declared in test.php:1)",
    );
    assert_refused("class STDCLASS {}", 1, "Cannot redeclare class stdClass");
}

#[test]
fn a_tentative_return_type_is_only_deprecated() {
    assert_prints(
        "set_error_handler(function ($level, $message) { echo strstr($message, ' should', true); });
         class A implements Countable { function count() {} }
         class B implements Countable { #[ReturnTypeWillChange] function count() {} }",
        "Return type of A::count()",
    );
}

#[test]
fn an_error_handler_can_use_the_class_that_it_is_warned_of() {
    assert_prints(
        "set_error_handler(function () { var_dump(class_exists('A')); });
         class A implements Countable { function count() {} }",
        "bool(true)\n",
    );
}

#[test]
fn a_class_cannot_be_extended_while_its_traits_are_compared() {
    assert_prints(
        "spl_autoload_register(function ($name) { class K extends A { const C = 1; } });
         trait T { const C = K::C; } class A { use T; const C = 1; }",
        "\nWarning: Uncaught Error: Class \"A\" not found in test.php:1\nStack trace:\n#0 test.php(2): \
         {closure:test.php:1}('K')\n#1 {main}\n  thrown in test.php on line 1\n\nFatal error: A and T define the \
         same constant (C) in the composition of A. However, the definition differs and is considered \
         incompatible. Class was composed in test.php on line 2\n",
    );
}

#[test]
fn a_method_in_rust_binds_its_overrides() {
    assert_refused(
        "class A extends ReflectionClass { function getName($a): string {} }",
        1,
        "Declaration of A::getName($a): string must be compatible with ReflectionClass::getName(): string",
    );
}

#[test]
fn an_inherited_built_in_method_satisfies_an_interface() {
    assert_prints(
        "interface Sized extends Countable { function count(): int; }
         class A extends ArrayIterator implements Sized {} echo count(new A([1]));",
        "1",
    );
}

#[test]
fn only_an_abstract_constructor_binds_those_below_it() {
    assert_prints(
        "class A { function __construct(int $a) {} }
         class B extends A { private function __construct() {} } echo 'linked';",
        "linked",
    );
    assert_refused(
        "interface I { function __construct(int $a); } class A implements I { function __construct(int $a) {} }
         class B extends A { function __construct() {} }",
        2,
        "Declaration of B::__construct() must be compatible with I::__construct(int $a)",
    );
}

#[test]
fn override_needs_something_to_override() {
    assert_prints(
        "interface I { function f(); } class A implements I { #[Override] function f() {} } echo 'linked';",
        "linked",
    );
    assert_refused(
        "class A { private function f() {} } class B extends A { #[Override] function f() {} }",
        1,
        "B::f() has #[\\Override] attribute, but no matching parent method exists",
    );
    assert_refused(
        "trait T { #[Override] public $p; } class A { use T; }",
        1,
        "A::$p has #[\\Override] attribute, but no matching parent property exists",
    );
}

#[test]
fn a_property_keeps_its_type_and_access() {
    assert_refused(
        "class A { public int $p; } class B extends A { public ?int $p; }",
        1,
        "Type of B::$p must be int (as in class A)",
    );
    assert_refused(
        "class A { public int $p; } class B extends A { public protected(set) int $p; }",
        1,
        "Set access level of B::$p must be omitted (as in class A)",
    );
    assert_refused(
        "class A { public private(set) int $p; } class B extends A { public int $p; }",
        1,
        "Cannot override final property A::$p",
    );
    assert_refused(
        "class A { public readonly int $p; } class B extends A { public int $p; }",
        1,
        "Cannot redeclare readonly property A::$p as non-readonly B::$p",
    );
}

#[test]
fn a_property_that_is_only_read_may_narrow() {
    assert_prints(
        "interface I { public ?int $p { get; } } class A implements I { public readonly int $p; } echo 'linked';",
        "linked",
    );
    assert_refused(
        "interface I { public int $p { get; } } class A implements I { public ?int $p; }",
        1,
        "Type of A::$p must be subtype of int (as in class I)",
    );
}

#[test]
fn hooks_are_inherited_one_by_one() {
    assert_prints(
        "class A { public $p { get => $this->p . 'g'; } }
         class B extends A { public $p { set => $value . 's'; } }
         $b = new B; $b->p = 'v'; echo $b->p;",
        "vsg",
    );
}

#[test]
fn an_interfaces_property_is_met_by_storage_or_by_a_hook() {
    assert_prints(
        "interface I { public $p { get; set; } } class A { public $p; }
         class B extends A implements I {} echo 'linked';",
        "linked",
    );
    assert_refused(
        "interface I { public $p { get; set; } }
         class A { public $p { get => 1; } } class B extends A implements I {}",
        2,
        "Class B contains 1 abstract method and must therefore be declared abstract or implement the remaining \
         method (I::$p::set)",
    );
}

#[test]
fn constants_keep_their_rules_when_inherited() {
    assert_refused(
        "class A { const int C = 1; } class B extends A { const ?int C = 1; }",
        1,
        "Type of B::C must be compatible with A::C of type int",
    );
    assert_refused(
        "interface I { final const C = 1; } class A implements I { const C = 2; }",
        1,
        "A::C cannot override final constant I::C",
    );
    assert_refused(
        "interface I { const C = 1; } interface J { const C = 1; } class A implements I, J {}",
        1,
        "Class A inherits both I::C and J::C, which is ambiguous",
    );
}

#[test]
fn a_typed_constant_is_checked_when_it_is_computed() {
    assert_prints(
        "class A { const float F = N; const string S = N; } define('N', 1); var_dump(A::F);
         try { A::S; } catch (TypeError $e) { echo $e->getMessage(); }",
        "float(1)\nCannot assign int to class constant A::S of type string",
    );
}

#[test]
fn a_constant_cannot_depend_on_itself() {
    assert_prints(
        "class A { const X = self::Y; const Y = A::X; } try { A::X; } catch (Error $e) { echo $e->getMessage(); }",
        "Cannot declare self-referencing constant self::Y",
    );
}

#[test]
fn a_deprecated_constant_warns_at_every_use() {
    assert_prints(
        "set_error_handler(function ($level, $message) { echo $message, ';'; });
         class A { #[Deprecated('use D', since: '2')] const C = 1; }
         for ($i = 0; $i < 2; $i++) $c = A::C;",
        "Constant A::C is deprecated since 2, use D;Constant A::C is deprecated since 2, use D;",
    );
}

#[test]
fn trait_methods_are_chosen_and_renamed() {
    assert_prints(
        "trait T { function f() { return 't'; } } trait U { function f() { return 'u'; } }
         class A { use T, U { T::f insteadof U; U::f as g; } }
         echo (new A)->f(), (new A)->g();",
        "tu",
    );
}

#[test]
fn trait_rules_must_name_one_method() {
    assert_refused(
        "trait T { function f() {} } trait U { function f() {} } class A { use T, U; }",
        1,
        "Trait method U::f has not been applied as A::f, because of collision with T::f",
    );
    assert_refused(
        "trait T { function f() {} } class A { use T { T::g as h; } }",
        1,
        "An alias was defined for T::g but this method does not exist",
    );
    assert_refused(
        "trait T { function f() {} } trait U { function f() {} } class A { use T { U::f as g; } }",
        1,
        "Required Trait U wasn't added to A",
    );
    assert_refused(
        "trait T { function f() {} } trait U { function f() {} } class A { use T { U::f insteadof T; } }",
        1,
        "Required Trait U wasn't added to A",
    );
    assert_refused(
        "trait T {} trait U { function f() {} } class A { use T, U { T::f insteadof U; } }",
        1,
        "A precedence rule was defined for T::f but this method does not exist",
    );
}

#[test]
fn a_traits_abstract_method_binds_even_an_inherited_one() {
    assert_refused(
        "trait T { abstract function f(self $a); } class A { function f(int $a) {} } class B extends A { use T; }",
        1,
        "Declaration of A::f(int $a) must be compatible with T::f(B $a)",
    );
}

#[test]
fn traits_may_repeat_a_member_only_exactly() {
    assert_prints(
        "trait T { public $p = 2; const C = [1]; }
         class A { use T; public $p = 1 + 1; const C = [1]; } echo 'linked';",
        "linked",
    );
    assert_refused(
        "trait T { public $p = 1; } trait U { public $p = '1'; } class A { use T, U; }",
        1,
        "T and U define the same property ($p) in the composition of A. However, the definition differs and is \
         considered incompatible. Class was composed",
    );
}

#[test]
fn a_traits_constant_belongs_to_its_users() {
    assert_prints(
        "trait T { const C = 1; } class A { use T; }
         echo A::C; try { T::C; } catch (Error $e) { echo $e->getMessage(); }",
        "1Cannot access trait constant T::C directly",
    );
}

#[test]
fn an_enum_has_no_state_of_its_own() {
    assert_refused("trait T { public $p; } enum E { use T; }", 1, "Enum E cannot include properties");
    assert_refused(
        "trait T { function __get($name) {} } enum E { use T; }",
        1,
        "Enum E cannot include magic method __get",
    );
    assert_refused("enum E: int { static function from($value) {} }", 1, "Cannot redeclare E::from()");
}

#[test]
fn the_values_of_cases_are_distinct() {
    assert_prints("enum E: string { case A = '1'; case B = '01'; } echo E::from(1)->name, E::from('01')->name;", "AB");
    assert_prints(
        "enum E: int { case A = 1; case B = 2 - 1; } try { E::A; } catch (Error $e) { echo $e->getMessage(); }",
        "Duplicate value in enum E for cases A and B",
    );
}

#[test]
fn some_interfaces_are_not_for_every_class() {
    assert_refused(
        "class A implements UnitEnum { static function cases(): array {} }",
        1,
        "Non-enum class A cannot implement interface UnitEnum",
    );
    assert_refused(
        "class A implements Countable, Countable { function count(): int {} }",
        1,
        "Class A cannot implement previously implemented interface Countable",
    );
}

#[test]
fn an_autoloader_may_register_another() {
    assert_prints(
        "function first($name) { echo 'first '; spl_autoload_register('second'); }
         function second($name) { echo 'second '; }
         spl_autoload_register('first');
         spl_autoload_register(function ($name) { echo 'other '; });
         class_exists('A');",
        "first other second ",
    );
}

#[test]
fn an_autoloader_never_sees_a_name_that_no_class_can_have() {
    assert_prints(
        r"spl_autoload_register(function ($name) { echo $name; });
          class_exists('../a'); class_exists('a b'); class_exists('\\N\\A');",
        "N\\A",
    );
}

#[test]
fn clone_with_may_set_a_readonly_property_after_clone_has() {
    assert_prints(
        "class A {
             function __construct(public readonly int $p) {}
             function __clone() { $this->p = 2; }
             function with(int $p) { return clone($this, ['p' => $p]); }
         }
         echo (new A(1))->with(3)->p, (clone new A(1))->p;",
        "32",
    );
}
