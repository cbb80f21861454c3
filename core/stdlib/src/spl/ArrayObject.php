<?php
class ArrayObject implements IteratorAggregate, ArrayAccess, Countable {
    const int STD_PROP_LIST = 1, ARRAY_AS_PROPS = 2;

    private $storage = [];

    // Without the flag, each of these repeats the access, which then acts as if there were no magic method.
    function &__get($name) {
        if (self::getFlags() & self::ARRAY_AS_PROPS && self::offsetExists($name)) return $this[$name];
        $missing = self::getFlags() & self::ARRAY_AS_PROPS ? $this[$name] : $this->$name;
        return $missing;
    }

    function __set($name, $value) {
        if (self::getFlags() & self::ARRAY_AS_PROPS) $this[$name] = $value;
        else $this->$name = $value;
    }

    function __isset($name) { return self::getFlags() & self::ARRAY_AS_PROPS && isset($this[$name]); }
    function __unset($name) { if (self::getFlags() & self::ARRAY_AS_PROPS) unset($this[$name]); }
}
