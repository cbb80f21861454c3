//! Functions, parameters, types, and suspended code.

use super::run;

#[test]
fn parameters_give_their_defaults() {
    let code = r#"
        class A { const N = 2; function m(int $a, &$b, $c = self::N, $d = [1], $e = new stdClass, ...$rest) {} }
        foreach (new ReflectionMethod("A", "m")->getParameters() as $p) {
            $default = $p->isDefaultValueAvailable() ? [$p->getDefaultValue(), $p->getDefaultValueConstantName()] : null;
            show($p->name, $p->isOptional(), $p->isPassedByReference(), $p->allowsNull(), $default);
        }
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["a",false,false,false,null]
    ["b",false,true,true,null]
    ["c",true,false,true,[2,"self::N"]]
    ["d",true,false,true,[[1],null]]
    ["e",true,false,true,[{},null]]
    ["rest",true,false,true,null]
    "#);
}

#[test]
fn a_builtin_has_defaults_and_a_result_type() {
    let code = r#"
        $function = new ReflectionFunction("array_slice");
        echo implode("\n", $function->getParameters()), "\n";
        show("{$function->getReturnType()}", "" . new ReflectionFunction("strpos")->getReturnType(), $function->isInternal());
        $method = new ReflectionMethod("ReflectionClass", "getConstructor");
        show($method->hasReturnType(), "{$method->getTentativeReturnType()}");
        show(array_slice([1, 2], 1, preserve_keys: true), str_pad("a", 3, pad_type: STR_PAD_LEFT));
        attempt(fn() => array_keys([1], strict: true));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    Parameter #0 [ <required> array $array ]
    Parameter #1 [ <required> int $offset ]
    Parameter #2 [ <optional> ?int $length = null ]
    Parameter #3 [ <optional> bool $preserve_keys = false ]
    ["array","int|false",true]
    [false,"?ReflectionMethod"]
    [{"1":2},"  a"]
    ArgumentCountError: array_keys(): Argument #2 ($filter_value) must be passed explicitly, because the default value is not known
    "#);
}

#[test]
fn types_come_in_three_kinds() {
    let code = r#"
        function f(?int $a, iterable $b, A|string|null $c, A&B $d, (A&B)|false $e, mixed $f) {}
        foreach (new ReflectionFunction("f")->getParameters() as $parameter) {
            $type = $parameter->getType();
            $parts = $type instanceof ReflectionNamedType ? [$type->getName(), $type->isBuiltin()] : array_map("strval", $type->getTypes());
            show($type::class, "$type", $type->allowsNull(), $parts);
        }
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["ReflectionNamedType","?int",true,["int",true]]
    ["ReflectionNamedType","iterable",false,["iterable",true]]
    ["ReflectionUnionType","A|string|null",true,["A","string","null"]]
    ["ReflectionIntersectionType","A&B",false,["A","B"]]
    ["ReflectionUnionType","(A&B)|false",false,["A&B","false"]]
    ["ReflectionNamedType","mixed",true,["mixed",true]]
    "#);
}

#[test]
fn a_method_is_invoked_as_it_was_declared() {
    let code = r#"
        abstract class A { private function m($a, $b) { return "A$a$b"; } static function who() { return static::class; } abstract function later(); }
        class B extends A { function m($a, $b) { return "B"; } function later() {} }
        $m = new ReflectionMethod("A", "m");
        show($m->invoke(new B, b: 1, a: 2), $m->invokeArgs(new B, [3, 4]), $m->getClosure(new B)(5, 6));
        show(new ReflectionMethod("B", "who")->invoke(null));
        attempt(fn() => $m->invoke(null));
        attempt(fn() => $m->invoke(new stdClass));
        attempt(fn() => new ReflectionMethod("A", "later")->invoke(new B));
        attempt(fn() => $m->setAccessible(true));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["A21","A34","A56"]
    ["B"]
    ReflectionException: Trying to invoke non static method A::m() without an object
    ReflectionException: Given object is not an instance of the class this method was declared in
    ReflectionException: Trying to invoke abstract method A::later()
    warned: Method ReflectionMethod::setAccessible() is deprecated since 8.5, as it has no effect since PHP 8.1
    [null]
    "#);
}

#[test]
fn the_prototype_is_the_topmost_declaration() {
    let code = r#"
        interface I { function m(); }
        class A implements I { function __construct() {} function m() {} function n() {} }
        class B extends A { function __construct() {} function m() {} function n() {} }
        class C extends B { function n() {} }
        foreach (["m", "n", "__construct"] as $name) attempt(fn() => new ReflectionMethod("C", $name)->getPrototype()->class);
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ["I"]
    ["A"]
    ReflectionException: Method C::__construct does not have a prototype
    "#);
}

#[test]
fn a_closure_shows_what_it_is_bound_to() {
    let code = r#"
        class A { function make($x) { return function (int $n) use ($x) { static $calls = 0; return ++$calls; }; } }
        class B extends A {}
        $closure = new B()->make(5);
        $function = new ReflectionFunction($closure);
        show($function->getStaticVariables(), $function->invoke(1), $function->getStaticVariables(), $function->getClosureUsedVariables());
        show($function->getClosureThis()::class, $function->getClosureScopeClass()->name, $function->getClosureCalledClass()->name);
        $invoke = new ReflectionMethod($closure, "__invoke");
        show($invoke, names($invoke->getParameters()), $invoke->invoke($closure, 1));
        $method = new ReflectionFunction(new B()->make(...));
        show($method->name, $method->isClosure(), $method->isAnonymous(), $function->isAnonymous());
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [{"x":5,"calls":0},1,{"x":5,"calls":1},{"x":5}]
    ["B","A","B"]
    [{"name":"__invoke","class":"Closure"},"n",2]
    ["make",true,false,true]
    "#);
}

#[test]
fn a_generator_shows_where_it_waits() {
    let code = r#"
        function inner() { yield 1; }
        function outer() {
            yield from inner();
        }
        $generator = outer();
        $generator->current();
        $reflection = new ReflectionGenerator($generator);
        show($reflection->getExecutingLine() - $reflection->getFunction()->getStartLine(), array_column($reflection->getTrace(), "function"));
        show(new ReflectionGenerator($reflection->getExecutingGenerator())->getFunction()->name);
        $generator->next();
        attempt(fn() => $reflection->getThis());
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [1,["inner","outer"]]
    ["inner"]
    ReflectionException: Cannot fetch information from a closed Generator
    "#);
}

#[test]
fn a_fiber_shows_only_its_own_frames() {
    let code = r#"
        function pause() {
            show(array_column(new ReflectionFiber(Fiber::getCurrent())->getTrace(), "function"));
            Fiber::suspend();
        }
        $fiber = new Fiber("pause");
        $reflection = new ReflectionFiber($fiber);
        attempt(fn() => $reflection->getTrace());
        (fn() => $fiber->start())();
        show(array_column($reflection->getTrace(), "function"), $reflection->getExecutingLine() - new ReflectionFunction("pause")->getStartLine());
        $fiber->resume();
        attempt(fn() => $reflection->getCallable());
    "#;
    insta::assert_snapshot!(run(code), @r#"
    Error: Cannot fetch information from a fiber that has not been started or is terminated
    [["getTrace","pause"]]
    [["suspend","pause"],2]
    Error: Cannot fetch the callable from a fiber that has terminated
    "#);
}

#[test]
fn members_print_as_their_declarations() {
    let code = r#"
        class A {
            /** Doc. */ final protected const int N = 1;
            public private(set) ?array $list = ["a\n" => 1.0];
            public $hooked { final get => 1; }
            function m(int|string &$a, $b = self::N, ...$c): ?static {}
        }
        echo new ReflectionClassConstant("A", "N"), new ReflectionProperty("A", "list"), new ReflectionProperty("A", "hooked");
        echo preg_replace("/ *@@.*\n/", "", new ReflectionMethod("A", "m"));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    /** Doc. */
    Constant [ final protected int N ] { 1 }
    Property [ final public private(set) ?array $list = ['a\n' => 1.0] ]
    Property [ public virtual $hooked { final get; } ]
    Method [ <user> public method m ] {

      - Parameters [3] {
        Parameter #0 [ <required> string|int &$a ]
        Parameter #1 [ <optional> $b = self::N ]
        Parameter #2 [ <optional> ...$c ]
      }
      - Return [ ?static ]
    }
    "#);
}
