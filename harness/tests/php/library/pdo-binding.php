<?php
require __DIR__ . '/pdo.inc';

$db = fruits();
$run = fn(string $sql, array $values) => [($rows = $db->prepare($sql))->execute($values), $rows->fetch(PDO::FETCH_NUM)];

echo "-- parameters\n";
attempt(fn() => $run('SELECT ?, ?, ?, ?, ?', [1, 1.5, null, false, "'; DROP TABLE fruit; --"]));
attempt(fn() => $run('SELECT :a, :b, :a', ['b' => 1, ':a' => 2]));
attempt(fn() => $run('SELECT :a, ?2, @c', [1, 2, 3]));
attempt(fn() => $run('SELECT ?, ?', [1]));
attempt(fn() => $run('SELECT ?', [1, 2]));
attempt(fn() => $run('SELECT ?', [-5 => 1]));
attempt(fn() => $run('SELECT :a', ['b' => 1]));
attempt(fn() => $run('SELECT ?', [[]]));
attempt(fn() => $run('SELECT ?', [new stdClass]));
$select = $db->prepare('SELECT typeof(?1), ?1');
foreach ([PDO::PARAM_NULL, PDO::PARAM_INT, PDO::PARAM_STR, PDO::PARAM_LOB, PDO::PARAM_STMT, PDO::PARAM_BOOL, PDO::PARAM_INT | PDO::PARAM_INPUT_OUTPUT, 77] as $type) {
    foreach ([null, true, 7, 2.5, '12 a', ''] as $value) {
        attempt(fn() => [$select->bindValue(1, $value, $type), $select->execute(), $select->fetch(PDO::FETCH_NUM)]);
    }
}
attempt(fn() => $select->bindValue(0, 1));
attempt(fn() => $select->bindValue('', 1));
attempt(fn() => $select->bindParam(0, $unused));
attempt(fn() => $select->bindColumn(0, $unused));
attempt(fn() => $select->bindColumn('', $unused));
$number = 1;
$select->bindParam(1, $number);
var_dump($number);
foreach ([2, 3] as $number) attempt(fn() => [$select->execute(), $select->fetchColumn(1)]);
var_dump($number);
attempt(fn() => [$select->execute([8]), $select->execute(), $select->fetchColumn(1), $select->execute([]), $select->fetchColumn(1)]);

$select = $db->prepare('SELECT :a, :b, ?');
$select->debugDumpParams();
$select->bindValue('a', 1, PDO::PARAM_INT);
$select->bindParam(':b', $number, PDO::PARAM_STR | PDO::PARAM_INPUT_OUTPUT, 10);
$select->bindValue(3, null);
$select->bindValue(':a', 2, PDO::PARAM_BOOL);
$select->debugDumpParams();
$select->execute();
var_dump($select->debugDumpParams());

echo "-- columns\n";
$rows = $db->prepare('SELECT id, Name, price, id FROM fruit');
$rows->bindColumn('Name', $name);
$rows->execute();
$rows->bindColumn(1, $id);
$rows->bindColumn('price', $price, PDO::PARAM_INT);
$rows->bindColumn(4, $truth, PDO::PARAM_BOOL);
while ($rows->fetch(PDO::FETCH_BOUND)) attempt(fn() => [$id, $name, $price, $truth]);
attempt(fn() => $rows->bindColumn('missing', $unused));
attempt(fn() => [$rows->bindColumn(9, $unused), $rows->execute(), $rows->fetch()]);

echo "-- large objects\n";
$db->exec('CREATE TABLE file (data BLOB)');
$source = fopen('php://memory', 'w+');
fwrite($source, "skip one\0two\nthree");
fseek($source, 5);
$insert = $db->prepare('INSERT INTO file VALUES (?)');
$insert->bindValue(1, $source, PDO::PARAM_LOB);
$insert->execute();
$insert->execute();
$insert->bindValue(1, stream_context_create(), PDO::PARAM_LOB);
attempt($insert->execute(...));
$rows = $db->query('SELECT data FROM file');
$rows->bindColumn(1, $stream, PDO::PARAM_LOB);
while ($rows->fetch(PDO::FETCH_BOUND)) attempt(fn() => [get_debug_type($stream), stream_get_contents($stream)]);
$blob = $db->openBlob('file', 'data', 1);
attempt(fn() => [fread($blob, 3), ftell($blob), feof($blob), fgets($blob), stream_get_contents($blob), feof($blob), fstat($blob)['size']]);
attempt(fn() => stream_get_meta_data($blob));
attempt(fn() => fwrite($blob, 'x'));
fclose($blob);
$blob = $db->openBlob('file', 'data', 1, flags: Pdo\Sqlite::OPEN_READWRITE);
attempt(fn() => [fwrite($blob, 'ONE'), fseek($blob, -2, SEEK_END), fwrite($blob, 'long'), fwrite($blob, 'EE'), fseek($blob, 99)]);
fclose($blob);
attempt(fn() => $db->query('SELECT data FROM file')->fetchColumn());
attempt(fn() => $db->openBlob('file', 'data', 9));
