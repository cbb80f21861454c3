//! What jitlab refuses because SQLite could not bear it. The tests that compare with PHP are in the harness.

use crate::testing::php;

/// Runs `code` with a table `t` of three rows, and a function `attempt` that prints what its argument throws.
fn with_table(code: &str) -> String {
    php(&format!(
        "function attempt($work) {{ try {{ $work(); }} catch (Error $e) {{ echo $e->getMessage(), ';'; }} }}
        $db = new Pdo\\Sqlite('sqlite::memory:');
        $db->exec(\"CREATE TABLE t (a); INSERT INTO t VALUES ('x'), ('y'), ('z')\");
        {code}"
    ))
}

const RUNNING: &str = "Cannot use a statement while it is running a callback;";

#[test]
fn a_statement_refuses_its_own_callback_and_goes_on() {
    for call in ["execute()", "execute([1])", "closeCursor()", "fetch()", "fetchAll()", "setAttribute(1004, 1)"] {
        let code = format!(
            "$db->createFunction('f', function ($a) use (&$rows) {{
                if ($a == 'y') attempt(fn() => $rows->{call});
                return $a;
            }});
            $rows = $db->prepare('SELECT f(a) || ? FROM t');
            $rows->execute([str_repeat('-', 2)]);
            echo implode($rows->fetchAll(PDO::FETCH_COLUMN));"
        );
        assert_eq!(with_table(&code), format!("{RUNNING}x--y--z--"), "with {call}");
    }
}

#[test]
fn a_statement_that_is_suspended_in_a_fiber_refuses_other_fibers() {
    let code = "$db->createFunction('f', fn($a) => Fiber::suspend());
        $rows = $db->prepare('SELECT f(a) FROM t');
        $fiber = new Fiber(fn() => $rows->execute());
        $fiber->start();
        attempt($rows->closeCursor(...));
        $fiber = null;
        echo json_encode([$rows->closeCursor(), $db->exec('DELETE FROM t')]);";
    assert_eq!(with_table(code), format!("{RUNNING}[true,3]"));
}

#[test]
fn a_collation_may_not_change_the_database() {
    let code = "$delete = $db->prepare('DELETE FROM t');
        $db->createCollation('c', function ($a, $b) use ($db, $delete) {
            attempt(fn() => $db->exec('DROP TABLE t'));
            attempt($delete->execute(...));
            return 0;
        });
        echo $db->query(\"SELECT count(*) FROM t WHERE rowid = 1 AND a = 'q' COLLATE c\")->fetchColumn();";
    assert_eq!(with_table(code), "Cannot change a database from one of its own collations;".repeat(2) + "1");
}

#[test]
fn what_the_authorizer_drops_is_closed_afterwards() {
    let code = "$open = $db->query('SELECT a FROM t');
        $db->setAuthorizer(function () use ($db, &$open) {
            $open = null;
            attempt(fn() => $db->setAuthorizer(null));
            return Pdo\\Sqlite::OK;
        });
        $db->query('SELECT 1');
        $db->setAuthorizer(null);
        $db->exec('DROP TABLE t');";
    assert_eq!(with_table(code), "Cannot use a connection from its own authorizer;");
}

#[test]
fn a_query_outlives_a_second_call_of_the_constructor() {
    let code = "$db->createFunction('f', function ($a) use ($db) { $db->__construct('sqlite::memory:'); return $a; });
        echo implode($db->query('SELECT f(a) FROM t')->fetchAll(PDO::FETCH_COLUMN));";
    assert_eq!(with_table(code), "xyz");
}

#[test]
fn binding_a_typed_property_keeps_its_type() {
    let code = "class Typed { public int $n = 4; }
        $typed = new Typed;
        $select = $db->prepare('SELECT ?');
        $select->bindParam(1, $typed->n);
        $select->execute();
        echo json_encode([$select->fetchColumn(), $typed->n]);";
    assert_eq!(with_table(code), r#"["4",4]"#);
}

#[test]
fn the_end_of_a_request_closes_its_connections() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT zeroblob(9999) FROM n";
    let runs_out_of_memory = format!("ini_set('memory_limit', '8M'); $db->query('{endless}')->fetchAll();");
    for (is_persistent, ending) in [(false, ""), (true, ""), (false, &runs_out_of_memory)] {
        let code = format!(
            "$db = new Pdo\\Sqlite('sqlite:' . {path:?}, options: [PDO::ATTR_PERSISTENT => {is_persistent}]);
            $db->createFunction('cycle', fn() => $db);
            $db->exec('BEGIN EXCLUSIVE; CREATE TABLE t (a)');
            echo 'locked';
            {ending}"
        );
        let mut outcome = jitlab_vm::testing::run(&code, crate::libraries(), |_| {});
        assert!(outcome.output.starts_with("locked"), "{}", outcome.output);
        assert_eq!(outcome.output.contains("Allowed memory size"), !ending.is_empty(), "{}", outcome.output);
        #[allow(unsafe_code)]
        // SAFETY: nothing of the request has been kept.
        unsafe {
            outcome.vm.next_request()
        };
        let other = rusqlite::Connection::open(&path).unwrap();
        other.execute_batch("BEGIN EXCLUSIVE; CREATE TABLE t (a); ROLLBACK").unwrap();
    }
}
