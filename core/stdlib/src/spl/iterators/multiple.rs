//! `MultipleIterator`: several iterators in step.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::{Array, Object, Result, Value, Vm};

use crate::array::elements::as_key;
use crate::spl::state::{HiddenSlots, receiver};
use crate::spl::structures::object_storage::{self, Storage};

const FLAGS: usize = object_storage::SLOT_COUNT;

const NEED_ALL: i64 = 1;
const KEYS_ASSOC: i64 = 2;

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: Multiple::METHODS,
    hidden_slots: FLAGS + 1,
    ..BuiltinClass::new(
        "MultipleIterator",
        "class MultipleIterator implements Iterator {
            const int MIT_NEED_ANY = 0, MIT_NEED_ALL = 1, MIT_KEYS_NUMERIC = 0, MIT_KEYS_ASSOC = 2;
        }",
    )
};

fn is_valid(vm: &mut Vm, iterator: &Object) -> Result<bool> {
    Ok(vm.call_method(iterator, "valid", [])?.is_identical(&Value::TRUE))
}

receiver!(Multiple);

impl Multiple {
    fn iterators(&self) -> Storage {
        Storage::of(&self.0)
    }

    fn call_each(&self, vm: &mut Vm, method: &'static str) -> Result<()> {
        self.iterators().entries().iter().try_for_each(|(iterator, _)| vm.call_method(iterator, method, []).map(drop))
    }

    /// What each iterator answers to `current` or `key`.
    fn gather(&self, vm: &mut Vm, method: &'static str) -> Result<Array> {
        let entries = self.iterators().entries();
        if entries.is_empty() {
            return Err(vm.throw_new("RuntimeException", format!("Called {method}() on an invalid iterator")));
        }
        let mut answers = Array::with_capacity(entries.len());
        for (iterator, info) in entries {
            let answer = if is_valid(vm, &iterator)? {
                vm.call_method(&iterator, method, [])?
            } else if self.get_flags() & NEED_ALL != 0 {
                return Err(vm.throw_new("RuntimeException", format!("Called {method}() with non valid sub iterator")));
            } else {
                Value::NULL
            };
            match as_key(&info) {
                _ if self.get_flags() & KEYS_ASSOC == 0 => drop(answers.push(answer)),
                Some(key) => answers.insert(key, answer),
                None => return Err(vm.throw_new("InvalidArgumentException", "Sub-Iterator is associated with NULL")),
            }
        }
        Ok(answers)
    }
}

#[methods(METHODS)]
impl Multiple {
    #[php("__construct")]
    fn construct(&self, #[default(NEED_ALL)] flags: i64) {
        self.set_flags(flags);
    }

    fn get_flags(&self) -> i64 {
        self.0.int_in(FLAGS)
    }

    fn set_flags(&self, flags: i64) {
        self.0.put(FLAGS, flags);
    }

    fn attach_iterator(
        &self,
        vm: &mut Vm,
        #[php("Iterator")] iterator: &Object,
        #[php("string|int")] info: Option<&Value>,
    ) -> Result<()> {
        if info.is_some_and(|info| self.iterators().entries().iter().any(|(_, taken)| taken.is_identical(info))) {
            return Err(vm.throw_new("InvalidArgumentException", "Key duplication error"));
        }
        self.iterators().insert(vm, iterator, info.cloned().into())
    }

    fn detach_iterator(&self, vm: &mut Vm, #[php("Iterator")] iterator: &Object) -> Result<()> {
        self.iterators().remove(vm, iterator)
    }

    fn contains_iterator(&self, vm: &mut Vm, #[php("Iterator")] iterator: &Object) -> Result<bool> {
        self.iterators().has(vm, iterator)
    }

    fn count_iterators(&self) -> usize {
        self.iterators().len()
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        self.call_each(vm, "rewind")
    }

    fn valid(&self, vm: &mut Vm) -> Result<bool> {
        let (entries, needs_all) = (self.iterators().entries(), self.get_flags() & NEED_ALL != 0);
        for (iterator, _) in &entries {
            if is_valid(vm, iterator)? != needs_all {
                return Ok(!needs_all);
            }
        }
        Ok(needs_all && !entries.is_empty())
    }

    fn key(&self, vm: &mut Vm) -> Result<Array> {
        self.gather(vm, "key")
    }

    fn current(&self, vm: &mut Vm) -> Result<Array> {
        self.gather(vm, "current")
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.call_each(vm, "next")
    }

    #[php("__debugInfo")]
    fn debug_info(&self, vm: &mut Vm) -> Array {
        self.iterators().dump(vm)
    }
}
