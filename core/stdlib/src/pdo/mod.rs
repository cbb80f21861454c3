//! PDO, with SQLite as its one driver.
//!
//! | File | Job |
//! |---|---|
//! | `binding/` | SQLite's C interface, made safe |
//! | `errors.rs` | SQLSTATEs, and the three ways of reporting them |
//! | `connection.rs`, `open.rs`, `attributes.rs` | `PDO`: its methods, its data source names and its settings |
//! | `callbacks.rs`, `blob.rs` | What `Pdo\Sqlite` adds: PHP functions that SQL calls, and blobs as streams |
//! | `statement.rs`, `parameters.rs` | `PDOStatement`, and the variables that are bound to it |
//! | `fetch_mode.rs`, `fetch.rs`, `iteration.rs`, `row.rs` | The forms in which a row is fetched, and `PDORow` |
//!
//! Converting a value or making an object may run PHP, which may use the same statement. So all state is in cells, and
//! no borrow of one lasts across a call that takes the VM.

#![deny(unsafe_code)]

mod attributes;
mod binding;
mod blob;
mod callbacks;
mod connection;
mod errors;
mod fetch;
mod fetch_mode;
mod iteration;
mod open;
mod parameters;
mod row;
mod statement;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Array, Class, Object, Thrown, Vm, builtin, builtins};

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![pdo_drivers],
    classes: &[
        BuiltinClass {
            methods: connection::Pdo::METHODS,
            handlers: Some(&HANDLERS),
            hidden_slots: 1,
            ..php_class!("PDO")
        },
        BuiltinClass { name: "Pdo\\Sqlite", methods: connection::Pdo::SQLITE_METHODS, ..php_class!("Sqlite") },
        BuiltinClass {
            methods: statement::PdoStatement::METHODS,
            handlers: Some(&HANDLERS),
            hidden_slots: 1,
            ..php_class!("PDOStatement")
        },
        BuiltinClass {
            methods: row::Row::METHODS,
            handlers: Some(&row::HANDLERS),
            hidden_slots: 1,
            ..BuiltinClass::new("PDORow", "final class PDORow { public string $queryString; }")
        },
        BuiltinClass::new(
            "PDOException",
            "class PDOException extends RuntimeException { protected $code = 0; public ?array $errorInfo = null; }",
        ),
    ],
    ..Library::EMPTY
};

const DRIVER: &str = "sqlite";
/// The slot of `$queryString` in a statement, after that of the native state.
const QUERY_STRING: usize = 1;

#[builtin]
fn pdo_drivers() -> Array {
    Array::from_iter([DRIVER])
}

/// PDO's objects are equal only to themselves, and cannot be copied.
const HANDLERS: Handlers = Handlers {
    compare: Some(|_, _, _| Ok(Some(Ordering::Greater))),
    is_cloneable: false,
    is_serializable: false,
    ..Handlers::NONE
};

#[cold]
fn uninitialized(vm: &mut Vm, object: &Object) -> Thrown {
    vm.error(format!("{} object is uninitialized", Class::of(object).display_name()))
}
