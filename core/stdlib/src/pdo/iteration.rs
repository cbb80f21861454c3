//! The iterator of a `PDOStatement`, which is one row ahead and cannot go back.

use std::cell::{Cell, RefCell};

use jitlab_vm::builtin::Receiver;
use jitlab_vm::class::handlers::Iteration;
use jitlab_vm::{Native, ObjectIterator, Result, Tag, Value, Vm};

use super::statement::PdoStatement;

#[derive(Default)]
struct Progress {
    /// False after the last one.
    row: RefCell<Value>,
    index: Cell<i64>,
}

impl Native for Progress {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.row.borrow());
    }
}

pub(super) static ROWS: Iteration = Iteration {
    rewind: |vm, rows| match rows.state::<Progress>().index.get() {
        0 => Ok(()),
        _ => Err(vm.error("Iterator does not support rewinding")),
    },
    valid: |_, rows| Ok(row(rows).is_some()),
    current: |_, rows| Ok(row(rows).into()),
    key: |_, rows| Ok(row(rows).map(|_| rows.state::<Progress>().index.get()).into()),
    next: |vm, rows| {
        rows.state::<Progress>().index.update(|index| index + 1);
        fetch(vm, rows)
    },
    reference: None,
};

fn row(rows: &ObjectIterator) -> Option<Value> {
    Some(rows.state::<Progress>().row.borrow().clone()).filter(|row| row.tag() != Tag::False)
}

pub(super) fn fetch(vm: &mut Vm, rows: &ObjectIterator) -> Result<()> {
    let row = PdoStatement::of_object(vm, rows.object())?.fetch_in_default_mode(vm)?;
    rows.state::<Progress>().row.replace(row);
    Ok(())
}
