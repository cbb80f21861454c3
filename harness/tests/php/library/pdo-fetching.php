<?php
require __DIR__ . '/pdo.inc';

$db = fruits();
$all = fn(string $columns = 'colour, Name, id') => $db->query("SELECT $columns FROM fruit ORDER BY fruit.id");

echo "-- modes and flags\n";
foreach ([0, PDO::FETCH_GROUP, PDO::FETCH_UNIQUE, PDO::FETCH_GROUP | PDO::FETCH_UNIQUE, PDO::FETCH_PROPS_LATE] as $flags) {
    foreach ([...range(0, 11), 13] as $mode) {
        // PHP crashes when it groups bound columns.
        if ($mode == PDO::FETCH_BOUND && $flags) continue;
        echo "$mode | $flags\n";
        attempt(fn() => $all()->fetch($mode | $flags));
        attempt(fn() => $all()->fetchAll($mode | $flags));
        if ($flags <= PDO::FETCH_GROUP) attempt(fn() => [($rows = $all())->setFetchMode($mode | $flags), $rows->fetch(), $rows->fetchAll()]);
    }
}
foreach ([-1, 16, 18, 1024, 65536] as $mode) attempt(fn() => $all()->fetch($mode));
foreach ([PDO::FETCH_ASSOC, PDO::FETCH_COLUMN, PDO::FETCH_CLASS, PDO::FETCH_CLASS | PDO::FETCH_CLASSTYPE, PDO::FETCH_INTO, PDO::FETCH_FUNC] as $mode) {
    foreach ([[1], [-1], [9], ['Missing'], [null], ['stdClass', [1]], ['stdClass', 1], ['stdClass', null], [1, 2, 3]] as $arguments) {
        echo "$mode ", json_encode($arguments), "\n";
        attempt(fn() => $all('id, price')->fetchAll($mode, ...$arguments));
        attempt(fn() => $db->query('SELECT 1, 2', $mode, ...$arguments)->fetch());
    }
}
attempt(fn() => $all('Name, price')->fetchAll(PDO::FETCH_KEY_PAIR));
attempt(fn() => $all('price, id')->fetchAll(PDO::FETCH_KEY_PAIR));
attempt(fn() => $all('price, id')->fetchAll(PDO::FETCH_GROUP | PDO::FETCH_NUM));
attempt(fn() => $all('Name, price')->fetch(PDO::FETCH_KEY_PAIR));
foreach ([0, 1, 2] as $column) attempt(fn() => $all()->fetchAll(PDO::FETCH_COLUMN | PDO::FETCH_GROUP, $column));
attempt(fn() => $all()->fetchAll(PDO::FETCH_COLUMN | PDO::FETCH_UNIQUE, 2));
attempt(fn() => $all()->fetchAll(PDO::FETCH_FUNC | PDO::FETCH_GROUP, fn($name, $id) => "$name$id"));
foreach ([PDO::FETCH_NAMED, PDO::FETCH_BOTH, PDO::FETCH_ASSOC, PDO::FETCH_OBJ] as $mode) {
    print_r($db->query("SELECT 'a' AS x, 'b' AS x, 'c' AS x, 'd' AS '0', 'e' AS '5', 'f' AS ''")->fetch($mode));
}
attempt(fn() => [($rows = $all())->fetchColumn(), $rows->fetchColumn(1), $rows->fetchColumn(2), $rows->fetchColumn(), $rows->fetch()]);
attempt(fn() => $all()->fetchColumn(3));
attempt(fn() => $all()->fetchColumn(-1));
attempt(fn() => [$db->prepare('SELECT 1')->fetch(), $db->prepare('SELECT 1')->fetchAll(), $db->prepare('SELECT 1')->columnCount()]);
attempt(fn() => [($rows = $all())->fetch(), $rows->closeCursor(), $rows->fetch(), $rows->execute(), $rows->fetch()]);

echo "-- values\n";
$values = "SELECT 9223372036854775807 AS Big, 0.1 + 0.2 AS f, 1.0 AS g, '' AS e, NULL AS n, x'410042' AS b";
foreach ([[], [PDO::ATTR_STRINGIFY_FETCHES => true], [PDO::ATTR_CASE => PDO::CASE_UPPER], [PDO::ATTR_CASE => PDO::CASE_LOWER],
    [PDO::ATTR_ORACLE_NULLS => PDO::NULL_EMPTY_STRING], [PDO::ATTR_ORACLE_NULLS => PDO::NULL_TO_STRING],
    [PDO::ATTR_DEFAULT_FETCH_MODE => PDO::FETCH_OBJ], [PDO::ATTR_DEFAULT_FETCH_MODE => PDO::FETCH_CLASS]] as $options) {
    attempt(fn() => serialize(fruits($options)->query($values)->fetch()));
}

echo "-- objects\n";
class Fruit {
    private $Name = 'unset';
    public int $id;
    function __construct(...$arguments) { echo "made $this->Name ", json_encode($arguments), "\n"; }
}
class Magic { function __set($name, $value) { echo "set $name\n"; } }
class Hidden { public readonly int $id; protected $Name; private function __construct() { echo "hidden\n"; } }
abstract class Unfinished {}
attempt(fn() => $all('Name, id')->fetchAll(PDO::FETCH_CLASS, Fruit::class, [1, 'named' => 2]));
attempt(fn() => $all('Name, id')->fetchAll(PDO::FETCH_CLASS | PDO::FETCH_PROPS_LATE, Fruit::class));
attempt(fn() => $all("CASE id WHEN 1 THEN 'Fruit' WHEN 2 THEN 'Missing' END, id")->fetchAll(PDO::FETCH_CLASS | PDO::FETCH_CLASSTYPE));
attempt(fn() => $all("colour, 'Fruit', id")->fetchAll(PDO::FETCH_CLASS | PDO::FETCH_CLASSTYPE | PDO::FETCH_GROUP));
foreach ([null, Fruit::class, Magic::class, Hidden::class, Unfinished::class, 'Missing'] as $class) {
    attempt(fn() => $all('Name, id')->fetchObject($class));
}
attempt(fn() => $all('id')->fetchObject(Magic::class, [1]));
attempt(fn() => $all('Name AS id')->fetchObject(Fruit::class));
attempt(fn() => $all('price')->fetchObject(Fruit::class));
attempt(fn() => [($rows = $all('id'))->setFetchMode(PDO::FETCH_CLASS, Fruit::class, [7]), $rows->fetchObject(), $rows->fetch(), $rows->fetchAll(PDO::FETCH_CLASS)]);
$target = new Fruit;
attempt(fn() => [$db->query('SELECT 4 AS id', PDO::FETCH_INTO, $target)->fetch() === $target, $target]);
attempt(fn() => $db->query('SELECT 4 AS Name', PDO::FETCH_INTO, $target)->fetch());
class Packed implements Serializable {
    public $data;
    function serialize() {}
    function unserialize($data) { $this->data = $data; }
    function __serialize() {}
    function __unserialize($data) {}
}
attempt(fn() => $all('Name')->fetchAll(PDO::FETCH_CLASS | 512, Packed::class));
attempt(fn() => $all('Name')->fetchAll(PDO::FETCH_CLASS | 512, Magic::class));

echo "-- lazy rows\n";
$rows = $all('Name, price');
$row = $rows->fetch(PDO::FETCH_LAZY);
print_r($row);
attempt(fn() => [$row->Name, $row['price'], $row[0], $row->{1}, $row['1'], $row->queryString, $row[7], $row->missing]);
attempt(fn() => [$rows->fetch(PDO::FETCH_LAZY) === $row, $row->Name, $rows->fetch(PDO::FETCH_LAZY)->Name]);
attempt(fn() => [isset($row->Name), isset($row->price), isset($row[0]), isset($row['missing']), empty($row['Name'])]);
attempt(fn() => $row->Name = 1);
attempt(fn() => $row['Name'] = 1);
attempt(fn() => $row[] = 1);
attempt(function () use ($row) { unset($row->Name); });
attempt(function () use ($row) { unset($row[0]); });
attempt(fn() => [$rows->fetch(PDO::FETCH_LAZY), $row->Name]);

echo "-- iteration\n";
attempt(fn() => iterator_to_array($db->query('SELECT Name FROM fruit', PDO::FETCH_COLUMN, 0)));
$rows = $all('id');
foreach ($rows as $key => $row) { echo "$key: $row[0]\n"; break; }
foreach ($rows as $key => $row) echo "$key: $row[0]\n";
$iterator = $all('id')->getIterator();
attempt(fn() => [$iterator::class, $iterator->current(), $iterator->rewind(), $iterator->key(), $iterator->next(), $iterator->current()]);
attempt(fn() => [$iterator->rewind(), $iterator->current()]);

echo "-- descriptions\n";
$rows = $all("id, colour, price, NULL, x'00' AS bytes");
foreach (range(-1, 5) as $column) attempt(fn() => $rows->getColumnMeta($column));
attempt(fn() => $db->query('SELECT id FROM fruit WHERE 0')->getColumnMeta(0));
attempt(fn() => $db->prepare('SELECT id FROM fruit')->getColumnMeta(0));
attempt(fn() => [$rows->columnCount(), $rows->rowCount(), $db->query('UPDATE fruit SET price = 1')->rowCount()]);
foreach ([PDO::ATTR_EMULATE_PREPARES, PDO::ATTR_CASE, Pdo\Sqlite::ATTR_READONLY_STATEMENT, Pdo\Sqlite::ATTR_BUSY_STATEMENT, Pdo\Sqlite::ATTR_EXPLAIN_STATEMENT] as $attribute) {
    attempt(fn() => $rows->getAttribute($attribute));
}
$plan = $db->prepare('SELECT * FROM fruit');
attempt(fn() => $plan->setAttribute(PDO::ATTR_CASE, 1));
foreach (['x', 3, Pdo\Sqlite::EXPLAIN_MODE_EXPLAIN_QUERY_PLAN] as $mode) attempt(fn() => $plan->setAttribute(Pdo\Sqlite::ATTR_EXPLAIN_STATEMENT, $mode));
attempt(fn() => [$plan->execute(), $plan->fetch()['detail']]);
$plan = $rows = $row = $iterator = null;
$rows = $all('*');
$rows->closeCursor();
$db->exec('ALTER TABLE fruit ADD extra');
attempt(fn() => [$rows->execute(), $rows->fetch(PDO::FETCH_ASSOC)]);
$rows->closeCursor();
$db->exec('ALTER TABLE fruit RENAME extra TO renamed');
attempt(fn() => [$rows->execute(), $rows->fetch(PDO::FETCH_ASSOC)]);
attempt(fn() => [($nothing = $db->prepare(' '))->execute(), $nothing->fetch()]);
