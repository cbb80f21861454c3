//! `CachingIterator` and `RecursiveCachingIterator`, whose inner iterator is always one step ahead.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::{Array, Class, Key, Object, Result, Str, Value, Vm};

use super::outer::{self, Outer, outer_receiver};
use super::recursive::{CATCH_GET_CHILD, catching_if};
use crate::array::elements::insert_at_offset;
use crate::running::value_error;
use crate::spl::arguments::key_argument;
use crate::spl::state::HiddenSlots;
use crate::spl::structures::array_object::elements::warn_of_undefined;

const FLAGS: usize = outer::SLOT_COUNT;
/// The current element as a string, where the flags ask for one to be made in advance.
const TEXT: usize = FLAGS + 1;
const CACHE: usize = FLAGS + 2;
const CHILDREN: usize = FLAGS + 3;

const CALL_TOSTRING: i64 = 1;
const TOSTRING_USE_KEY: i64 = 2;
const TOSTRING_USE_CURRENT: i64 = 4;
const TOSTRING_USE_INNER: i64 = 8;
const ANY_TOSTRING: i64 = CALL_TOSTRING | TOSTRING_USE_KEY | TOSTRING_USE_CURRENT | TOSTRING_USE_INNER;
const FULL_CACHE: i64 = 256;
const PUBLIC_FLAGS: i64 = 0xffff;
const IS_RECURSIVE: i64 = 1 << 16;

pub(super) const CACHING: BuiltinClass = BuiltinClass {
    methods: Caching::METHODS,
    hidden_slots: CHILDREN + 1,
    ..BuiltinClass::new(
        "CachingIterator",
        "class CachingIterator extends IteratorIterator implements ArrayAccess, Countable, Stringable {
            const int CALL_TOSTRING = 1, CATCH_GET_CHILD = 16, TOSTRING_USE_KEY = 2, TOSTRING_USE_CURRENT = 4;
            const int TOSTRING_USE_INNER = 8, FULL_CACHE = 256;
        }",
    )
};

pub(super) const RECURSIVE_CACHING: BuiltinClass = BuiltinClass {
    methods: Caching::RECURSIVE_METHODS,
    ..BuiltinClass::new(
        "RecursiveCachingIterator",
        "class RecursiveCachingIterator extends CachingIterator implements RecursiveIterator {}",
    )
};

fn require_one_string_flag(vm: &mut Vm, argument: usize, flags: i64) -> Result<()> {
    let complaint = "must contain only one of CachingIterator::CALL_TOSTRING, CachingIterator::TOSTRING_USE_KEY, \
                     CachingIterator::TOSTRING_USE_CURRENT, or CachingIterator::TOSTRING_USE_INNER";
    if (flags & ANY_TOSTRING).count_ones() > 1 { Err(value_error(vm, argument, complaint)) } else { Ok(()) }
}

outer_receiver!(Caching);

impl Caching {
    fn has_flag(&self, flags: i64) -> bool {
        self.object().int_in(FLAGS) & flags != 0
    }

    fn require_flag(&self, vm: &mut Vm, flags: i64, purpose: &str) -> Result<()> {
        if self.has_flag(flags) {
            return Ok(());
        }
        let class = Class::of(self.object()).display_name();
        let message = format!("{class} does not {purpose} (see CachingIterator::__construct)");
        Err(vm.throw_new("BadMethodCallException", message))
    }

    fn cache_key(&self, vm: &mut Vm, key: &Value) -> Result<Str> {
        let key = key_argument(vm, key)?;
        self.require_flag(vm, FULL_CACHE, "use a full cache").map(|()| key)
    }

    fn cache_current(&self, vm: &mut Vm) -> Result<()> {
        let mut cache = self.object().replace_slot(CACHE, Value::UNDEF).into_array().unwrap_or_default();
        let outcome = insert_at_offset(vm, &mut cache, &self.key(), self.current());
        self.object().put(CACHE, cache);
        outcome
    }

    fn cache_children(&self, vm: &mut Vm) -> Result<()> {
        if self.call_inner(vm, "haschildren", [])?.is_truthy() {
            let children = self.call_inner(vm, "getchildren", [])?;
            let class = vm.builtin_class("RecursiveCachingIterator");
            self.object().put(CHILDREN, vm.construct(class, [children, self.get_flags().into()])?);
        }
        Ok(())
    }
}

#[methods(METHODS)]
impl Caching {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        #[php("Iterator")] iterator: &Object,
        #[default(CALL_TOSTRING)] flags: i64,
    ) -> Result<()> {
        require_one_string_flag(vm, 2, flags)?;
        Outer::initialize(vm, this, Some(iterator))?;
        this.put(FLAGS, flags & PUBLIC_FLAGS);
        Ok(())
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        self.rewind_inner(vm)?;
        self.object().put(CACHE, Value::UNDEF);
        self.next(vm)
    }

    fn valid(&self) -> bool {
        self.0.valid()
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.object().put(TEXT, Value::UNDEF);
        self.object().put(CHILDREN, Value::UNDEF);
        if !self.fetch(vm)? {
            return Ok(());
        }
        if self.has_flag(FULL_CACHE) {
            self.cache_current(vm)?;
        }
        if self.has_flag(IS_RECURSIVE) {
            catching_if(vm, self.has_flag(CATCH_GET_CHILD), |vm| self.cache_children(vm))?;
        }
        if self.has_flag(CALL_TOSTRING | TOSTRING_USE_INNER) {
            let shown = if self.has_flag(CALL_TOSTRING) { self.current() } else { self.get_inner_iterator().into() };
            self.object().put(TEXT, vm.to_str(&shown)?);
        }
        self.step_inner(vm)
    }

    fn has_next(&self, vm: &mut Vm) -> Result<bool> {
        self.inner_is_valid(vm)
    }

    #[php("__toString")]
    #[firm]
    fn to_text(&self, vm: &mut Vm) -> Result<Str> {
        self.require_flag(vm, ANY_TOSTRING, "fetch string value")?;
        match self.get_flags() & ANY_TOSTRING {
            TOSTRING_USE_KEY => vm.to_str(&self.key()),
            TOSTRING_USE_CURRENT => vm.to_str(&self.current()),
            _ => Ok(self.object().str_in(TEXT)),
        }
    }

    fn get_flags(&self) -> i64 {
        self.object().int_in(FLAGS) & PUBLIC_FLAGS
    }

    fn set_flags(&self, vm: &mut Vm, flags: i64) -> Result<()> {
        require_one_string_flag(vm, 1, flags)?;
        for (flag, name) in [(CALL_TOSTRING, "CALL_TO_STRING"), (TOSTRING_USE_INNER, "TOSTRING_USE_INNER")] {
            if self.has_flag(flag) && flags & flag == 0 {
                return Err(vm.throw_new("InvalidArgumentException", format!("Unsetting flag {name} is not possible")));
            }
        }
        if !self.has_flag(FULL_CACHE) {
            self.object().put(CACHE, Value::UNDEF);
        }
        self.object().put(FLAGS, self.object().int_in(FLAGS) & IS_RECURSIVE | flags & PUBLIC_FLAGS);
        Ok(())
    }

    fn offset_get(&self, vm: &mut Vm, key: &Value) -> Result<Value> {
        let key = self.cache_key(vm, key)?;
        let cached = self.object().array_in(CACHE).get(&key).cloned();
        cached.map_or_else(|| warn_of_undefined(vm, Key::Str(&key)).map(|()| Value::NULL), Ok)
    }

    fn offset_set(&self, vm: &mut Vm, key: &Value, value: &Value) -> Result<()> {
        let key = self.cache_key(vm, key)?;
        self.object().with_array_in_slot(CACHE, |cache| cache.insert(&key, value.clone()));
        Ok(())
    }

    fn offset_unset(&self, vm: &mut Vm, key: &Value) -> Result<()> {
        let key = self.cache_key(vm, key)?;
        self.object().with_array_in_slot(CACHE, |cache| cache.remove(&key));
        Ok(())
    }

    fn offset_exists(&self, vm: &mut Vm, key: &Value) -> Result<bool> {
        let key = self.cache_key(vm, key)?;
        Ok(self.object().array_in(CACHE).get(&key).is_some_and(|value| !value.is_null()))
    }

    fn get_cache(&self, vm: &mut Vm) -> Result<Array> {
        self.require_flag(vm, FULL_CACHE, "use a full cache").map(|()| self.object().array_in(CACHE))
    }

    fn count(&self, vm: &mut Vm) -> Result<usize> {
        Ok(self.get_cache(vm)?.len())
    }
}

#[methods(RECURSIVE_METHODS)]
impl Caching {
    #[php("__construct")]
    fn construct_recursive(
        vm: &mut Vm,
        this: &Object,
        #[php("RecursiveIterator")] iterator: &Object,
        #[default(CALL_TOSTRING)] flags: i64,
    ) -> Result<()> {
        Self::construct(vm, this, iterator, flags)?;
        this.put(FLAGS, this.int_in(FLAGS) | IS_RECURSIVE);
        Ok(())
    }

    fn has_children(&self) -> bool {
        self.get_children().is_some()
    }

    #[returns("?RecursiveCachingIterator")]
    fn get_children(&self) -> Option<Object> {
        self.object().slots()[CHILDREN].as_object().cloned()
    }
}
