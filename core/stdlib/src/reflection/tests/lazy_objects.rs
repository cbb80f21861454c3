//! Lazy objects.

use super::run;

#[test]
fn a_ghost_is_initialized_by_its_first_lazy_property() {
    let code = r#"
        class A { public $id; public $name = "default"; }
        $class = new ReflectionClass("A");
        $ghost = $class->newLazyGhost(function ($ghost) { echo "loading $ghost->name\n"; $ghost->name = "loaded"; });
        $class->getProperty("id")->setRawValueWithoutLazyInitialization($ghost, 7);
        show($ghost->id, $class->isUninitializedLazyObject($ghost), $class->getProperty("name")->isLazy($ghost));
        show($class->getProperty("name")->getValue($ghost), $class->getLazyInitializer($ghost));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    [7,true,true]
    loading default
    ["loaded",null]
    "#);
}

#[test]
fn a_failure_is_undone_in_a_ghost_and_kept_in_a_proxy() {
    let code = r#"
        #[AllowDynamicProperties] class A { public $a; public $b; }
        $class = new ReflectionClass("A");
        $fail = function ($object) { $object->a = 1; $object->extra = 2; throw new Exception("failed"); };
        foreach ([$class->newLazyGhost($fail), $class->newLazyProxy($fail)] as $object) {
            attempt(fn() => $object->b);
            show((array) $object, $class->isUninitializedLazyObject($object));
        }
    "#;
    insta::assert_snapshot!(run(code), @r#"
    Exception: failed
    [[],true]
    Exception: failed
    [{"a":1,"extra":2},true]
    "#);
}

#[test]
fn a_reset_destructs_unless_told_not_to() {
    let code = r#"
        class A { public $a = 1; function __destruct() { echo "destructed\n"; } }
        [$class, $object] = [new ReflectionClass("A"), new A];
        $class->resetAsLazyProxy($object, fn() => new A, ReflectionClass::SKIP_DESTRUCTOR);
        attempt(fn() => $class->resetAsLazyGhost($object, fn() => null));
        show($class->initializeLazyObject($object) === $object);
        $class->resetAsLazyGhost($object, fn() => null);
        show($class->markLazyObjectAsInitialized($object)->a);
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ReflectionException: Object is already lazy
    [false]
    destructed
    [1]
    destructed
    "#);
}

#[test]
fn what_cannot_be_lazy_is_refused() {
    let code = r#"
        class A { public $a; static $s; public $v { get => 1; } }
        $class = new ReflectionClass("A");
        attempt(fn() => $class->newLazyGhost(fn() => null, 1));
        attempt(fn() => $class->newLazyProxy(fn() => null, ReflectionClass::SKIP_DESTRUCTOR));
        attempt(fn() => $class->initializeLazyObject(new stdClass));
        attempt(fn() => $class->getProperty("s")->skipLazyInitialization(new A));
        attempt(fn() => $class->getProperty("v")->setRawValueWithoutLazyInitialization(new A, 1));
        attempt(fn() => new ReflectionClass("Exception")->newLazyGhost(fn() => null));
    "#;
    insta::assert_snapshot!(run(code), @r#"
    ReflectionException: ReflectionClass::newLazyGhost(): Argument #2 ($options) contains invalid flags
    ReflectionException: ReflectionClass::newLazyProxy(): Argument #2 ($options) does not accept ReflectionClass::SKIP_DESTRUCTOR
    TypeError: ReflectionClass::initializeLazyObject(): Argument #1 ($object) must be of type A, stdClass given
    ReflectionException: Can not use skipLazyInitialization on static property A::$s
    ReflectionException: Can not use setRawValueWithoutLazyInitialization on virtual property A::$v
    Error: Cannot make instance of internal class lazy: Exception is internal
    "#);
}
