//! Classes and their members.

use super::run;

#[test]
fn own_members_are_listed_before_those_of_traits_and_parents() {
    let code = r#"
        trait T { public $t; function t() {} }
        class A { const X = 1; private const HIDDEN = 2; public $a; public $again; private $secret; function a() {} private function secret() {} }
        class B extends A { use T; const Y = 2; public $b; public $again; static $s; protected function b() {} }
        $class = new ReflectionClass("b");
        show(names($class->getProperties()), $class->getConstants(), $class->hasProperty("secret"), $class->hasMethod("SECRET"));
        show(names($class->getMethods()), names($class->getMethods(ReflectionMethod::IS_PROTECTED)));
        show(names($class->getProperties(ReflectionProperty::IS_STATIC)), $class->getProperty("a")->class);
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["b,again,s,t,a",{"Y":2,"X":1},false,true]
    ["b,t,a","b"]
    ["s","A"]
    "#);
}

#[test]
fn a_missing_member_is_named() {
    let code = r#"
        class A { private $secret; } class B extends A {}
        $class = new ReflectionClass("B");
        attempt(fn() => new ReflectionClass("Nope"));
        attempt(fn() => $class->getMethod("nope"));
        attempt(fn() => $class->getProperty("secret"));
        attempt(fn() => $class->getProperty("A::secret")->class);
        attempt(fn() => $class->getProperty("stdClass::x"));
        attempt(fn() => $class->getConstant("NOPE"));
        attempt(fn() => $class->implementsInterface("A"));
        attempt(fn() => $class->getStaticPropertyValue("nope"));
        attempt(fn() => new ReflectionFunction("nope"));
        attempt(fn() => ReflectionMethod::createFromMethodName("B"));
        attempt(fn() => new ReflectionParameter("strlen", 1));
        attempt(fn() => new ReflectionClassConstant("B", "NOPE"));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ReflectionException: Class "Nope" does not exist
    ReflectionException: Method B::nope() does not exist
    ReflectionException: Property B::$secret does not exist
    ["A"]
    ReflectionException: Fully qualified property name stdClass::$x does not specify a base class of B
    warned: ReflectionClass::getConstant() for a non-existent constant is deprecated, use ReflectionClass::hasConstant() to check if the constant exists
    [false]
    ReflectionException: A is not an interface
    ReflectionException: Property B::$nope does not exist
    ReflectionException: Function nope() does not exist
    ReflectionException: ReflectionMethod::createFromMethodName(): Argument #1 ($method) must be a valid method name
    ReflectionException: The parameter specified by its offset could not be found
    ReflectionException: Constant B::NOPE does not exist
    "#);
}

#[test]
fn each_kind_of_class_says_what_can_be_done_with_it() {
    let code = r#"
        interface I {} interface J { function m(); } trait T {} enum E {} abstract class A {}
        final readonly class F { private function __construct() {} } class C { private function __clone() {} }
        foreach (["I", "J", "T", "E", "A", "F", "C", "Exception", "Generator"] as $name) {
            $class = new ReflectionClass($name);
            show($name, $class->getModifiers(), $class->isAbstract(), $class->isInstantiable(), $class->isCloneable());
        }
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["I",0,false,false,false]
    ["J",0,true,false,false]
    ["T",0,false,false,false]
    ["E",32,false,false,false]
    ["A",64,true,false,false]
    ["F",65568,false,false,true]
    ["C",0,false,true,false]
    ["Exception",0,false,true,false]
    ["Generator",32,false,true,false]
    "#);
}

#[test]
fn objects_are_made_with_or_without_their_constructor() {
    let code = r#"
        class A { function __construct(public $x = 1, public $y = 2) {} }
        class Shy { private function __construct() {} }
        class Failing { function __construct() { throw new Exception("no"); } function __destruct() { echo "destructed"; } }
        $class = new ReflectionClass("A");
        show($class->newInstance(y: 5), $class->newInstanceArgs([7]), $class->newInstanceWithoutConstructor());
        attempt(fn() => new ReflectionClass("Shy")->newInstance());
        attempt(fn() => new ReflectionClass("Failing")->newInstance());
        attempt(fn() => new ReflectionClass("stdClass")->newInstance(1));
        attempt(fn() => new ReflectionClass("Closure")->newInstanceWithoutConstructor());
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [{"x":1,"y":5},{"x":7,"y":2},{"x":null,"y":null}]
    ReflectionException: Access to non-public constructor of class Shy
    Exception: no
    ReflectionException: Class stdClass does not have a constructor, so you cannot pass any constructor arguments
    ReflectionException: Class Closure is an internal class marked as final that cannot be instantiated without invoking its constructor
    "#);
}

#[test]
fn a_property_is_reached_with_the_rights_of_its_class() {
    let code = r#"
        class A { private int $n = 1; public readonly int $once; private static int $count = 0; }
        class B extends A { private $n = "own"; }
        [$object, $n, $once] = [new B, new ReflectionProperty("A", "n"), new ReflectionProperty("A", "once")];
        $n->setValue($object, "5");
        show($n->getValue($object), new ReflectionProperty("B", "n")->getValue($object), $once->isInitialized($object));
        $once->setValue($object, 1);
        attempt(fn() => $once->setValue($object, 2));
        attempt(fn() => $n->setValue($object, []));
        attempt(fn() => $n->getValue(new stdClass));
        attempt(fn() => $n->getValue());
        $class = new ReflectionClass("A");
        $class->getProperty("count")->setValue(null, "3");
        show($class->getStaticProperties(), $class->getDefaultProperties(), $class->getStaticPropertyValue("nope", 9));
        attempt(fn() => $once->getDefaultValue());
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [5,"own",false]
    Error: Cannot modify readonly property A::$once
    TypeError: Cannot assign array to property A::$n of type int
    ReflectionException: Given object is not an instance of the class this property was declared in
    TypeError: ReflectionProperty::getValue(): Argument #1 ($object) must be provided for instance properties
    [{"count":3},{"count":0,"n":1},9]
    warned: ReflectionProperty::getDefaultValue() for a property without a default value is deprecated, use ReflectionProperty::hasDefaultValue() to check if the default value exists
    [null]
    "#);
}

#[test]
fn a_trace_goes_straight_to_the_reflection_method() {
    let code = r#"
        class A { private int $n = 0; }
        try { new ReflectionProperty("A", "n")->setValue(new A, []); } catch (TypeError $e) { show(array_column($e->getTrace(), "function")); }
    "#;
    insta::assert_snapshot!(run(code), @r#"[["setValue"]]"#);
}

#[test]
fn raw_values_go_round_hooks() {
    let code = r#"
        class A {
            public int $n = 1 { get => $this->n * 10; set(int|string $value) => strlen($value); }
            public $computed { get => 1; }
            public private(set) int $guarded = 0;
        }
        [$object, $n, $computed] = [new A, new ReflectionProperty("A", "n"), new ReflectionProperty("A", "computed")];
        $n->setValue($object, "abc");
        show($n->getValue($object), $n->getRawValue($object), $n->setRawValue($object, 7), $object->n);
        show(names($n->getHooks()), "{$n->getSettableType()}", "{$computed->getSettableType()}");
        show($computed->hasHook(PropertyHookType::Set), $computed->isVirtual(), $computed->hasDefaultValue());
        attempt(fn() => $computed->getRawValue($object));
        show(Reflection::getModifierNames(new ReflectionProperty("A", "guarded")->getModifiers()));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [30,3,null,70]
    ["$n::get,$n::set","string|int","never"]
    [false,true,false]
    Error: Must not read from virtual property A::$computed
    [["final","public","private(set)"]]
    "#);
}

#[test]
fn only_an_object_shows_its_dynamic_properties() {
    let code = r#"
        $object = (object) ["a" => 1];
        $property = new ReflectionObject($object)->getProperties()[0];
        show($property->isDynamic(), $property->getValue($object), new ReflectionClass($object)->hasProperty("a"));
    "#;
    insta::assert_snapshot!(run(code), @r#"[true,1,false]"#);
}

#[test]
fn enums_list_their_cases_apart_from_their_constants() {
    let code = r#"
        enum Suit: int { case Hearts = 1; const Trumps = self::Hearts; } enum Pure { case One; }
        $enum = new ReflectionEnum("Suit");
        $case = $enum->getCases()[0];
        show(names($enum->getCases()), $case::class, $case->getBackingValue(), "{$enum->getBackingType()}");
        attempt(fn() => $enum->getCase("Trumps"));
        attempt(fn() => new ReflectionEnumBackedCase("Pure", "One"));
        attempt(fn() => new ReflectionEnum("stdClass"));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["Hearts","ReflectionEnumBackedCase",1,"int"]
    ReflectionException: Suit::Trumps is not a case
    ReflectionException: Enum case Pure::One is not a backed case
    ReflectionException: Class "stdClass" is not an enum
    "#);
}

#[test]
fn a_subclass_must_call_the_constructor() {
    let code = r#"
        class Own extends ReflectionClass {
            public $extra = "kept";
            function __construct($name) { if ($name) parent::__construct($name); }
            function getShortName(): string { return strtoupper(parent::getShortName()); }
        }
        show(new Own("Own")->getShortName(), new Own("Own"));
        attempt(fn() => new Own(null)->getName());
        attempt(fn() => clone new Own("Own"));
        attempt(fn() => serialize(new ReflectionClass("Own")));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["OWN",{"name":"Own","extra":"kept"}]
    Error: Internal error: Failed to retrieve the reflection object
    Error: Trying to clone an uncloneable object of class Own
    Exception: Serialization of 'ReflectionClass' is not allowed
    "#);
}

#[test]
fn constants_and_declarations_are_listed() {
    let code = r#"
        /** Old. */ #[Deprecated] const OLD = 1;
        define("Name\\Spaced", 2);
        class A { public $a = 1; public int $unset; private static $hidden = 2; static function own() { return get_class_vars("B"); } }
        class B extends A { static $b = 3; } trait T {}
        class_alias("A", "Other");
        show(get_defined_constants(true)["user"], get_class_vars("B"), A::own(), get_declared_traits());
        show(array_slice(get_declared_classes(), -3), in_array("strlen", get_defined_functions()["internal"]));
        $spaced = new ReflectionConstant("name\\Spaced");
        show($spaced->getShortName(), new ReflectionConstant("OLD")->isDeprecated(), new ReflectionConstant("E_ALL")->getFileName());
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [{"OLD":1,"Name\\Spaced":2},{"a":1,"unset":null,"b":3},{"a":1,"unset":null,"b":3,"hidden":2},["T"]]
    [["A","B","other"],true]
    ["Spaced",true,false]
    "#);
}

#[test]
fn elements_that_share_a_reference_share_an_id() {
    let code = r#"
        $array = [1, 2, 3, 4];
        $array[1] = &$array[0];
        $other = &$array[2];
        $id = fn($key) => ReflectionReference::fromArrayElement($array, $key)?->getId();
        show($id(0) === $id(1), $id(0) === $id(2), $id(3), strlen($id(0)));
        attempt(fn() => $id(9));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [true,false,null,20]
    ReflectionException: Array key not found
    "#);
}
