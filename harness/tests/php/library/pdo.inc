<?php
require __DIR__ . '/attempt.inc';

// A database of three fruits.
function fruits(array $options = [], string $class = Pdo\Sqlite::class): PDO {
    $db = new $class('sqlite::memory:', null, null, $options);
    $db->exec("CREATE TABLE fruit (id INTEGER PRIMARY KEY, Name TEXT UNIQUE, colour VARCHAR(9), price REAL);
        INSERT INTO fruit VALUES (1, 'apple', 'red', 0.5), (2, 'cherry', 'red', 3), (3, 'lime', '', NULL)");
    return $db;
}
