<?php
foreach ([PDO::class, Pdo\Sqlite::class, PDOStatement::class] as $class) {
    $lines = [];
    foreach (new ReflectionClass($class)->getMethods() as $method) {
        // Some builds of PHP lack `loadExtension`, and PHP's reflection does not list the old `sqliteCreate*` names.
        if ($method->class !== $class || preg_match('/^(loadExtension|sqliteCreate)/', $method->name)) continue;
        $parameters = array_map(
            fn($it) => $it->getType() . ($it->isPassedByReference() ? ' &' : ' ') . ($it->isVariadic() ? '...' : '') . $it->name
                . ($it->isDefaultValueAvailable() ? ' = ' . json_encode($it->getDefaultValue()) : ''),
            $method->getParameters());
        $result = $method->hasTentativeReturnType() ? "tentative {$method->getTentativeReturnType()}" : $method->getReturnType();
        $lines[] = ($method->isStatic() ? 'static ' : '') . "$class::$method->name(" . implode(', ', $parameters) . ") $result\n";
    }
    foreach (new ReflectionClass($class)->getReflectionConstants() as $constant) {
        if ($constant->class !== $class || str_starts_with($constant->name, 'PGSQL')) continue;
        $lines[] = "{$constant->getType()} $class::$constant->name = {$constant->getValue()}\n";
    }
    sort($lines);
    echo implode($lines);
}
