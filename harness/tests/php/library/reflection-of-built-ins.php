<?php
// Extensions, and what Reflection shows of the functions and classes in them.
require __DIR__ . '/attempt.inc';

foreach (['strlen', 'substr', 'time', 'md5', 'hash', 'ctype_digit', 'filter_var', 'iconv', 'spl_object_id', 'attempt'] as $name) {
    attempt(fn() => [$name, new ReflectionFunction($name)->getExtensionName()]);
}
foreach (['stdClass', 'Attribute', 'JsonException', 'RuntimeException', 'AssertionError', 'Random\Randomizer'] as $name) {
    attempt(fn() => [$name, new ReflectionClass($name)->getExtension()]);
}
foreach (['true', 'PHP_EOL', 'M_PI', 'STDIN', 'T_OPEN_TAG'] as $name) {
    attempt(fn() => [new ReflectionConstant($name), new ReflectionConstant($name)->getExtensionName()]);
}

$json = new ReflectionExtension('JSON');
attempt(fn() => [$json->getName(), $json->getVersion() === phpversion('json'), $json->isPersistent()]);
attempt(fn() => array_keys($json->getFunctions()) === get_extension_funcs('json'));
attempt(fn() => $json->getConstants() === get_defined_constants(true)['json']);
attempt(fn() => [count($json->getClassNames()), $json->getClasses()['JsonException'], $json->getINIEntries()]);
attempt(fn() => new ReflectionExtension('pcre')->getINIEntries()['pcre.backtrack_limit']);
attempt(fn() => new ReflectionExtension('mbstring')->getDependencies());
attempt(fn() => [get_extension_funcs('Reflection'), get_extension_funcs('none'), phpversion('none')]);
attempt(fn() => array_slice(explode("\n", new ReflectionExtension('Reflection')), 1, 6));
attempt(fn() => new ReflectionExtension('none'));
attempt(fn() => new ReflectionZendExtension('none'));
$json->info();

echo new ReflectionClass('ReflectionNamedType'), new ReflectionMethod('ReflectionFiber', 'getTrace');
echo new ReflectionFunction('sort'), new ReflectionMethod('Closure', 'bindTo'), new ReflectionConstant('E_STRICT');
attempt(fn() => new ReflectionParameter('count', 'mode')->getDefaultValueConstantName());
foreach ([new ReflectionFunction('lcg_value'), new ReflectionMethod('ReflectionParameter', 'isArray'), new ReflectionConstant('E_STRICT')] as $old) {
    attempt(fn() => [$old->isDeprecated(), $old->getAttributes()[0]->newInstance()]);
}
foreach ([['ReflectionClass', 'getName'], ['ReflectionClass', 'isEnum'], ['Throwable', 'getLine'], ['Countable', 'count']] as $method) {
    attempt(fn() => new ReflectionMethod(...$method)->hasTentativeReturnType());
}

$class = new ReflectionClass('Closure');
attempt(fn() => $class->name = 'Other');
attempt(fn() => clone $json);
attempt(fn() => $class->getMethod('__invoke')->invoke(fn($word) => "$word!", 'hello'));

class Defaults {
    public $later = self::MISSING + 1;
    public /** Its own. */ $documented = [Other::A, \Other::B];
    function method($named = Other::A) {}
}
echo new ReflectionProperty('Defaults', 'later'), new ReflectionProperty('Defaults', 'documented');
echo new ReflectionParameter(['Defaults', 'method'], 0), "\n";
