//! Attributes.

use super::run;

#[test]
fn attributes_are_filtered_by_name_or_by_class() {
    let code = r#"
        class Base {} class Derived extends Base {}
        #[Base, Derived(1, key: PHP_INT_SIZE), Unknown] function f() {}
        $function = new ReflectionFunction("f");
        show(names($function->getAttributes()), names($function->getAttributes("base")), $function->getAttributes()[1]->getArguments());
        show(names($function->getAttributes("Base", ReflectionAttribute::IS_INSTANCEOF)));
        attempt(fn() => $function->getAttributes("Base", 1));
        attempt(fn() => $function->getAttributes("Unknown", ReflectionAttribute::IS_INSTANCEOF));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["Base,Derived,Unknown","Base",{"0":1,"key":8}]
    ["Base,Derived"]
    ValueError: ReflectionFunctionAbstract::getAttributes(): Argument #2 ($flags) must be a valid attribute filter flag
    Error: Class "Unknown" not found
    "#);
}

#[test]
fn an_attribute_is_checked_when_it_is_instantiated() {
    let code = r#"
        #[Attribute(Attribute::TARGET_METHOD | Attribute::TARGET_PROPERTY)] class Member {}
        #[Attribute] class Once {}
        #[Attribute(Attribute::TARGET_CLASS | Attribute::IS_REPEATABLE)] class Many { function __construct(public $n) {} }
        #[Attribute] class Bare {}
        class Plain {}
        #[Member, Once, Once, Many(self::N), Many(n: 2), Plain, Unknown, Bare(1)] class A { private const N = 1; }
        foreach (new ReflectionClass("A")->getAttributes() as $attribute) attempt(fn() => $attribute->newInstance());
    "#;
    insta::assert_snapshot!(run(code), @r#"
    Error: Attribute "Member" cannot target class (allowed targets: method, property)
    Error: Attribute "Once" must not be repeated
    Error: Attribute "Once" must not be repeated
    [{"n":1}]
    [{"n":2}]
    Error: Attempting to use non-attribute class "Plain" as attribute
    Error: Attribute class "Unknown" not found
    [{}]
    "#);
}

#[test]
fn an_attribute_is_constructed_from_its_own_line() {
    let code = r#"
        #[Attribute] class Where { public $line; function __construct() { $this->line = debug_backtrace()[0]["line"]; } }
        #[Where]
        function f() {}
        $function = new ReflectionFunction("f");
        show($function->getStartLine() - $function->getAttributes()[0]->newInstance()->line);
    "#;
    insta::assert_snapshot!(run(code), @r#"[1]"#);
}

#[test]
fn delayed_validation_happens_at_instantiation() {
    let code = r#"
        #[DelayedTargetValidation, Override] class A {}
        #[DelayedTargetValidation, AllowDynamicProperties] interface I {}
        #[DelayedTargetValidation, Deprecated] class C {}
        foreach (["A", "I", "C"] as $name) attempt(fn() => new ReflectionClass($name)->getAttributes()[1]->newInstance());
    "#;
    insta::assert_snapshot!(run(code), @r#"
    Error: Attribute "Override" cannot target class (allowed targets: method, property)
    Error: Cannot apply #[\AllowDynamicProperties] to interface I
    Error: Cannot apply #[\Deprecated] to class C
    "#);
}

#[test]
fn a_sensitive_value_shows_only_when_asked() {
    let code = r#"
        $value = new SensitiveParameterValue("secret");
        show($value, (array) $value, str_contains(print_r($value, true) . var_export($value, true), "secret"), (clone $value)->getValue());
        attempt(fn() => serialize($value));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [{},[],false,"secret"]
    Exception: Serialization of 'SensitiveParameterValue' is not allowed
    "#);
}
