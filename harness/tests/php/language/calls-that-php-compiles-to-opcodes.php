<?php
// PHP compiles some calls of built-ins to opcodes, so their errors' traces have no frame for them.
namespace {
    function show($closure) {
        try {
            $closure(null, [], new stdClass);
        } catch (Error $error) {
            $name = fn($frame) => strtok($frame['function'], ':') . '@' . ($frame['line'] ?? '-');
            echo $error->getMessage(), ' | ', implode(' ', array_map($name, $error->getTrace())), "\n";
        }
    }
    class Refuses {
        public function __toString() { throw new Error('no text'); }
    }
    show(fn($null) => array_key_exists(1, $null));
    show(fn($null, $array) => \array_key_exists($array, $array));
    show(fn($null, $array, $object) => array_key_exists(...[$object, $array]));
    show(fn($null, $array) => key_exists($array, $array));
    show(fn($null) => get_class($null));
    show(fn() => get_called_class());
    show(fn() => sprintf('%s%%', new Refuses));
    show(fn() => sprintf('%5s', new Refuses));
    show(fn($null, $array, $object) => call_user_func($object));
    show(fn($null, $array, $object) => call_user_func('strlen', $object));
    show(fn($null, $array, $object) => call_user_func(...['strlen', $object]));
    show(fn($null, $array, $object) => call_user_func_array('strlen', $object));
    show(fn($null, $array, $object) => call_user_func_array('strlen', [$object]));
}

namespace Inside {
    show(fn($null) => array_key_exists(1, $null));
    show(fn($null) => \array_key_exists(1, $null));
}
