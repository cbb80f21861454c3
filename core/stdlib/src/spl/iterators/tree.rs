//! `RecursiveTreeIterator`, which draws a tree in text. It looks one step ahead to know which branches go on.

use jitlab_vm::builtin::{BuiltinClass, Receiver, methods};
use jitlab_vm::{Object, Result, Str, Value, Vm};

use super::recursive::{self, CATCH_GET_CHILD, Recursive, SELF_FIRST, unwrap_aggregate};
use crate::running::value_error;
use crate::spl::state::HiddenSlots;

const POSTFIX: usize = 1;
/// The first of a slot for each part of the prefix. One that is undefined has its default.
const PARTS: usize = 2;

const DEFAULT_PARTS: [&str; 6] = ["", "| ", "  ", "|-", "\\-", ""];
const LEFT: usize = 0;
/// These two are for a level that has more elements. The part after each is for one that has not.
const MIDDLE: usize = 1;
const END: usize = 3;
const RIGHT: usize = 5;

const BYPASS_CURRENT: i64 = 4;
const BYPASS_KEY: i64 = 8;

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: Tree::METHODS,
    hidden_slots: PARTS + DEFAULT_PARTS.len(),
    handlers: Some(&recursive::HANDLERS),
    ..BuiltinClass::new(
        "RecursiveTreeIterator",
        "class RecursiveTreeIterator extends RecursiveIteratorIterator {
            const int BYPASS_CURRENT = 4, BYPASS_KEY = 8;
            const int PREFIX_LEFT = 0, PREFIX_MID_HAS_NEXT = 1, PREFIX_MID_LAST = 2;
            const int PREFIX_END_HAS_NEXT = 3, PREFIX_END_LAST = 4, PREFIX_RIGHT = 5;
        }",
    )
};

struct Tree(Recursive);

impl Receiver for Tree {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        Recursive::of_object(vm, object).map(Self)
    }
}

impl Tree {
    fn object(&self) -> &Object {
        &self.0.0
    }

    fn push_part(&self, prefix: &mut Str, part: usize) {
        let custom = self.object().slots()[PARTS + part].as_str();
        prefix.push_bytes(custom.map_or(DEFAULT_PARTS[part].as_bytes(), |custom| custom));
    }

    fn decorate(&self, vm: &mut Vm, text: &Str) -> Result<Value> {
        Ok(Str::concat(&[&self.get_prefix(vm)?, text, &self.get_postfix()]).into())
    }
}

#[methods(METHODS)]
impl Tree {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        iterator: &Object,
        #[default(BYPASS_KEY)] flags: i64,
        #[default(CATCH_GET_CHILD)]
        #[spelled("CachingIterator::CATCH_GET_CHILD")]
        caching_iterator_flags: i64,
        #[default(SELF_FIRST)] mode: i64,
    ) -> Result<()> {
        let root = unwrap_aggregate(vm, iterator)?;
        let class = vm.builtin_class("RecursiveCachingIterator");
        let root = vm.construct(class, [root.into(), caching_iterator_flags.into()])?;
        Recursive::construct(vm, this, &root, mode, flags)
    }

    fn key(&self, vm: &mut Vm) -> Result<Value> {
        let key = self.0.key(vm)?;
        if self.0.flags() & BYPASS_KEY != 0 {
            return Ok(key);
        }
        let key = vm.to_str(&key)?;
        self.decorate(vm, &key)
    }

    fn current(&self, vm: &mut Vm) -> Result<Value> {
        if self.0.flags() & BYPASS_CURRENT != 0 {
            return self.0.current(vm);
        }
        let entry = self.get_entry(vm)?;
        self.decorate(vm, &entry)
    }

    fn get_prefix(&self, vm: &mut Vm) -> Result<Str> {
        let (mut prefix, depth) = (Str::empty(), self.0.get_depth());
        self.push_part(&mut prefix, LEFT);
        for level in 0..=depth {
            let Some(iterator) = self.0.get_sub_iterator(Some(level)) else { break };
            let is_last = !vm.call_method(&iterator, "hasnext", [])?.is_truthy();
            self.push_part(&mut prefix, if level < depth { MIDDLE } else { END } + usize::from(is_last));
        }
        self.push_part(&mut prefix, RIGHT);
        Ok(prefix)
    }

    fn set_postfix(&self, postfix: &Str) {
        self.object().put(POSTFIX, postfix);
    }

    fn set_prefix_part(&self, vm: &mut Vm, part: i64, value: &Str) -> Result<()> {
        if !(0..DEFAULT_PARTS.len() as i64).contains(&part) {
            return Err(value_error(vm, 1, "must be a RecursiveTreeIterator::PREFIX_* constant"));
        }
        self.object().put(PARTS + part as usize, value);
        Ok(())
    }

    /// An array is named without the usual warning.
    fn get_entry(&self, vm: &mut Vm) -> Result<Str> {
        let entry = self.0.current(vm)?;
        if entry.as_array().is_some() { Ok("Array".into()) } else { vm.to_str(&entry) }
    }

    fn get_postfix(&self) -> Str {
        self.object().str_in(POSTFIX)
    }
}
