<?php
require __DIR__ . '/pdo.inc';

$db = fruits();
$column = fn(string $sql) => $db->query($sql)->fetchAll(PDO::FETCH_COLUMN);

echo "-- functions\n";
attempt(fn() => $db->createFunction('show', fn(...$arguments) => serialize($arguments)));
attempt(fn() => $column("SELECT show(1, 5000000000, 1.5, 'a', x'0041', NULL, '')"));
foreach ([1, 5000000000, 1.5, 'a', "a\0b", null, true, false, [], new stdClass] as $value) {
    $db->createFunction('give', fn() => $value, 0, Pdo\Sqlite::DETERMINISTIC);
    attempt(fn() => $db->query('SELECT give(), typeof(give())')->fetch(PDO::FETCH_NUM));
}
attempt(fn() => $column('SELECT give(1)'));
attempt(fn() => $db->createFunction('f', 'missing'));
attempt(fn() => $db->createFunction('f', 'strlen', -5));
$db->createFunction('fail', fn($id) => $id == 2 ? throw new LogicException("at $id") : $id);
attempt(fn() => $column('SELECT fail(id) FROM fruit ORDER BY id'));
attempt(fn() => $db->exec('UPDATE fruit SET price = fail(id)'));
attempt(fn() => [$db->errorInfo(), $column('SELECT price FROM fruit')]);
$db->createFunction('name_of', fn($id) => $db->query("SELECT Name FROM fruit WHERE id = $id")->fetchColumn());
attempt(fn() => $column('SELECT name_of(4 - id) FROM fruit ORDER BY id'));
$db->createFunction('replace_me', fn() => (int) $db->createFunction('replace_me', fn() => 2));
attempt(fn() => $column('SELECT replace_me() FROM fruit'));
$db->createFunction('pause', fn($id) => Fiber::suspend($id));
$fiber = new Fiber(fn() => attempt(fn() => $column('SELECT pause(id) FROM fruit ORDER BY id')));
for ($id = $fiber->start(); $id; $id = $fiber->resume($column("SELECT name_of($id)")[0]));

echo "-- aggregates\n";
$db->createAggregate('join_up', fn($text, $row, $value) => "$text$row$value", fn($text, $rows) => "$text/$rows", 1);
attempt(fn() => $column('SELECT join_up(Name) FROM fruit GROUP BY colour'));
attempt(fn() => $column('SELECT join_up(Name) FROM fruit WHERE 0'));
$db->createAggregate('gather', function (&$list, $row, $value) { $list[] = $value; return $list; }, fn($list) => count($list));
attempt(fn() => $column('SELECT gather(id) FROM fruit'));
$db->createAggregate('bad_step', fn() => throw new LogicException('step'), fn() => print "not reached\n");
$db->createAggregate('bad_end', fn() => 1, fn() => throw new LogicException('end'));
attempt(fn() => $column('SELECT bad_step(id) FROM fruit'));
attempt(fn() => $column('SELECT bad_end(id) FROM fruit'));

echo "-- collations\n";
$lookup = fn($name) => $db->query("SELECT id FROM fruit WHERE Name = '$name'")->fetchColumn();
foreach ([fn($a, $b) => strlen($a) - strlen($b), fn($a, $b) => $lookup($b) - $lookup($a), fn() => 'x', fn() => throw new LogicException('order')] as $order) {
    $db->createCollation('mine', $order);
    attempt(fn() => $column('SELECT Name FROM fruit ORDER BY Name COLLATE mine'));
}

echo "-- the authorizer\n";
$db->setAuthorizer(function (...$arguments) { echo json_encode($arguments), "\n"; return $arguments[2] === 'price' ? Pdo\Sqlite::IGNORE : Pdo\Sqlite::OK; });
attempt(fn() => $column('SELECT price FROM fruit'));
foreach ([fn() => Pdo\Sqlite::DENY, fn() => 'x', fn() => 9, fn() => throw new LogicException('no'), null] as $authorizer) {
    $db->setAuthorizer($authorizer);
    attempt(fn() => $column('SELECT 1'));
}

echo "-- the old names\n";
foreach ([PDO::class, Pdo\Sqlite::class] as $class) {
    $old = fruits(class: $class);
    attempt(fn() => [method_exists($old, 'sqliteCreateFunction'), is_callable([$old, 'sqliteCreateFunction'])]);
    attempt(fn() => $old->sqliteCreateFunction('twice', fn($x) => 2 * $x, 1));
    attempt(fn() => $old->SQLITECREATEAGGREGATE('total', fn($sum, $row, $x) => $sum + $x, fn($sum) => $sum));
    attempt(fn() => $old->sqliteCreateCollation('backwards', fn($a, $b) => $b <=> $a));
    attempt(fn() => $old->query('SELECT total(twice(id)), min(Name COLLATE backwards) FROM fruit')->fetch(PDO::FETCH_NUM));
}

echo "-- lifetimes\n";
class Noisy extends Pdo\Sqlite { function __destruct() { echo "closed\n"; } }
$noisy = fruits(class: Noisy::class);
$rows = $noisy->query('SELECT id FROM fruit');
$noisy = null;
attempt(fn() => $rows->fetchColumn());
$rows = null;
$noisy = fruits(class: Noisy::class);
$rows = $noisy->prepare('SELECT 1');
$noisy->createFunction('cycle', fn() => [$noisy, $rows]);
$noisy = $rows = null;
echo "collecting\n";
gc_collect_cycles();
$noisy = fruits(class: Noisy::class);
$noisy->createFunction('forget', function () use (&$noisy, &$rows) { $noisy = $rows = null; return 1; });
$rows = $noisy->prepare('SELECT forget() FROM fruit');
var_dump($rows->execute());
$db->createFunction('leave', fn() => exit("left\n"));
$column('SELECT leave()');
