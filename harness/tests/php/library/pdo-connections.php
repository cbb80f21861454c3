<?php
require __DIR__ . '/pdo.inc';

echo "-- opening\n";
attempt(fn() => [extension_loaded('pdo'), extension_loaded('pdo_sqlite'), in_array('sqlite', pdo_drivers())]);
attempt(fn() => pdo_drivers() === PDO::getAvailableDrivers());
foreach (['', 'nothing', 'nothing:x', 'SQLITE::memory:', 'sqlite:/no/such/folder/x', 'sqlite:', 'sqlite:file:x?vfs=no',
    'sqlite:file::memory:', 'uri:/no/such/file', 'uri:data:,sqlite::memory:', "sqlite::memory:\0x"] as $dsn) {
    attempt(fn() => new PDO($dsn));
}
try { new PDO('sqlite:/no/such/folder/x', 'me', 'secret'); } catch (PDOException $e) {
    attempt(fn() => [$e->getCode(), $e->errorInfo, get_debug_type($e->getTrace()[0]['args'][2])]);
}
class Mine extends PDO {}
class MySqlite extends Pdo\Sqlite { function __construct() { echo "not called\n"; } }
foreach ([PDO::class, Pdo\Sqlite::class, Mine::class, MySqlite::class] as $class) {
    attempt(fn() => $class::connect('sqlite::memory:')::class);
}
attempt(fn() => new MySqlite()->exec('SELECT 1'));
$path = tempnam(sys_get_temp_dir(), 'pdo');
$first = new PDO("sqlite:$path");
$first->exec('CREATE TABLE t (a); INSERT INTO t VALUES (1)');
attempt(fn() => new PDO("sqlite:file:$path?mode=ro")->exec('DELETE FROM t'));
attempt(fn() => new PDO("sqlite:$path", options: [Pdo\Sqlite::ATTR_OPEN_FLAGS => Pdo\Sqlite::OPEN_READONLY])->exec('DELETE FROM t'));
attempt(fn() => new PDO("sqlite:$path", options: [Pdo\Sqlite::ATTR_OPEN_FLAGS => 0]));
$first->setAttribute(Pdo\Sqlite::ATTR_TRANSACTION_MODE, Pdo\Sqlite::TRANSACTION_MODE_EXCLUSIVE);
$first->beginTransaction();
$first->exec('DELETE FROM t');
$count = fn() => new PDO("sqlite:$path", options: [PDO::ATTR_TIMEOUT => 0])->query('SELECT count(*) FROM t')->fetchColumn();
attempt($count);
$first = null;
attempt($count);
unlink($path);
$kept = fn($key) => new PDO('sqlite::memory:', options: [PDO::ATTR_PERSISTENT => $key]);
$kept(true)->exec('CREATE TABLE kept (a)');
attempt(fn() => $kept(true)->beginTransaction());
attempt(fn() => [$kept(true)->exec('DELETE FROM kept'), $kept(true)->inTransaction(), $kept(1)->getAttribute(PDO::ATTR_PERSISTENT)]);
attempt(fn() => $kept('other')->exec('DELETE FROM kept'));
attempt(fn() => $kept(true)->setAttribute(PDO::ATTR_STATEMENT_CLASS, [PDOStatement::class]));

echo "-- attributes\n";
$db = new PDO('sqlite::memory:');
attempt(fn() => [$db->errorCode(), $db->errorInfo()]);
attempt(fn() => array_map(fn($name) => $db->query("PRAGMA $name")->fetchColumn(), ['foreign_keys', 'busy_timeout']));
attempt(fn() => $db->query('SELECT sqrt(4), "text"')->fetch(PDO::FETCH_NUM));
foreach ([...range(0, 3), ...range(6, 21), ...range(1000, 1005)] as $attribute) {
    echo "$attribute: ";
    attempt(fn() => $db->getAttribute($attribute));
    attempt(fn() => [$db->setAttribute($attribute, 2), $db->errorCode()]);
}
attempt(fn() => $db->getAttribute(PDO::ATTR_SERVER_VERSION) === $db->query('SELECT sqlite_version()')->fetchColumn());
foreach ([PDO::ATTR_ERRMODE, PDO::ATTR_CASE, PDO::ATTR_ORACLE_NULLS, PDO::ATTR_DEFAULT_FETCH_MODE,
    PDO::ATTR_STRINGIFY_FETCHES, Pdo\Sqlite::ATTR_TRANSACTION_MODE] as $attribute) {
    foreach ([0, 99, '1', 'x', true, 1.0, null, [PDO::FETCH_CLASS]] as $value) {
        attempt(fn() => [($db = fruits())->setAttribute($attribute, $value), $db->getAttribute($attribute)]);
    }
}
attempt(fn() => fruits([PDO::ATTR_CASE => 9]));
attempt(fn() => fruits([PDO::ATTR_ERRMODE => 9]));
attempt(fn() => fruits([PDO::ATTR_EMULATE_PREPARES => true, 'name' => 1])->errorCode());

echo "-- errors\n";
foreach ([PDO::ERRMODE_SILENT, PDO::ERRMODE_WARNING, PDO::ERRMODE_EXCEPTION] as $mode) {
    $db = fruits([PDO::ATTR_ERRMODE => $mode]);
    foreach (['exec', 'query', 'prepare'] as $method) {
        foreach (['SELEKT', 'INSERT INTO fruit (id) VALUES (1)'] as $sql) {
            attempt(fn() => $db->$method($sql));
            attempt(fn() => [$db->errorCode(), $db->errorInfo()]);
        }
    }
    $insert = $db->prepare('INSERT INTO fruit (id) VALUES (?)');
    attempt(fn() => [$insert->errorCode(), $insert->errorInfo()]);
    foreach ([4, 4, 5] as $id) {
        attempt(fn() => $insert->execute([$id]));
        attempt(fn() => [$insert->errorInfo(), $db->errorInfo()]);
    }
    attempt(fn() => $insert->nextRowset());
    attempt(fn() => $insert->errorInfo());
    attempt(fn() => $db->prepare('SELECT 1', [PDO::ATTR_CURSOR => PDO::CURSOR_SCROLL]));
    attempt(fn() => $db->quote("a\0b"));
    $rows = $db->query('SELECT abs(column1) FROM (VALUES (1), (-9223372036854775807 - 1))');
    attempt(fn() => $rows->fetchAll(PDO::FETCH_COLUMN));
    attempt(fn() => $rows->errorInfo());
    attempt(fn() => $rows->fetchColumn());
}
try { $db->exec('INSERT INTO fruit (id) VALUES (1)'); } catch (PDOException $e) { attempt(fn() => [$e->getCode(), $e->errorInfo]); }
try { $db->getAttribute(99); } catch (PDOException $e) { attempt(fn() => [$e->getCode(), $e->errorInfo]); }
$db->setAttribute(Pdo\Sqlite::ATTR_EXTENDED_RESULT_CODES, true);
attempt(fn() => $db->exec('INSERT INTO fruit (id) VALUES (1)'));
foreach (['exec', 'query', 'prepare'] as $method) {
    attempt(fn() => $db->$method(''));
    attempt(fn() => $db->$method(' -- nothing'));
}

echo "-- changes and transactions\n";
$db = fruits();
attempt(fn() => [$db->lastInsertId(), $db->exec("UPDATE fruit SET price = 1 WHERE colour = 'red'"), $db->exec('SELECT 1')]);
attempt(fn() => [$db->quote("it's"), $db->quote(''), $db->quote('1', PDO::PARAM_INT), $db->quote("a'", PDO::PARAM_LOB)]);
attempt(fn() => bin2hex(serialize($db->query("SELECT '\xff' AS \"\xfe\"")->fetch(PDO::FETCH_ASSOC))));
attempt($db->commit(...));
attempt($db->rollBack(...));
attempt(fn() => [$db->beginTransaction(), $db->inTransaction(), $db->exec('DELETE FROM fruit')]);
attempt($db->beginTransaction(...));
attempt(fn() => [$db->rollBack(), $db->inTransaction(), $db->query('SELECT count(*) FROM fruit')->fetchColumn()]);
attempt(fn() => [$db->exec('BEGIN'), $db->inTransaction(), $db->commit()]);

echo "-- the classes\n";
attempt(fn() => [PDO::SQLITE_DETERMINISTIC, PDO::SQLITE_ATTR_OPEN_FLAGS, PDO::SQLITE_OPEN_READONLY, PDO::SQLITE_OPEN_READWRITE,
    PDO::SQLITE_OPEN_CREATE, PDO::SQLITE_ATTR_READONLY_STATEMENT, PDO::SQLITE_ATTR_EXTENDED_RESULT_CODES, PDO::FETCH_SERIALIZE]);
foreach ([$db, $db->query('SELECT 1'), $db->query('SELECT 1')->fetch(PDO::FETCH_LAZY)] as $object) {
    attempt(fn() => clone $object);
    attempt(fn() => serialize($object));
}
attempt(fn() => [$db == $db, $db == fruits(), $db->prepare('SELECT 1') == $db->prepare('SELECT 1')]);
attempt(fn() => $db->prepare('SELECT 1')->queryString = 'changed');
$blank = new PDOStatement;
attempt(fn() => $blank->queryString = 'first');
attempt(fn() => new PDORow);
attempt(fn() => new PDOStatement()->fetch());
attempt(fn() => $db->noSuchMethod());
class Statement extends PDOStatement { protected function __construct(public $note = null) { echo "$this->queryString\n"; } }
class Open extends PDOStatement { function __construct() {} }
class Bare extends PDOStatement {}
foreach (['x', [], ['Missing'], ['stdClass'], ['Open'], ['Statement', 1], ['Statement', null], ['Bare', [1]], ['Statement', ['hello']]] as $class) {
    attempt(fn() => $db->prepare('SELECT 1', [PDO::ATTR_STATEMENT_CLASS => $class]));
    attempt(fn() => [$db->setAttribute(PDO::ATTR_STATEMENT_CLASS, $class), $db->getAttribute(PDO::ATTR_STATEMENT_CLASS), $db->query('SELECT 2')]);
}
eval(<<<'PHP'
    class Untyped extends Pdo\Sqlite {
        function exec($statement) {}
        #[ReturnTypeWillChange] function commit() {}
        function openBlob(...$any) {}
    }
    PHP);
