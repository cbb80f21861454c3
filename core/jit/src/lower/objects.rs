//! Objects and their classes.

use std::mem::offset_of;

use jitlab_bytecode::TypeSet;
use jitlab_hir::{self as hir, Constant, Op};
use jitlab_lir::{IntCondition, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::Class;

use super::Lowerer;
use super::cells::Location;
use super::words::Words;
use crate::Optimizations;
use crate::helpers::{self, memory};

const MAX_INLINE_DEFAULTS: usize = 8;

impl Lowerer<'_> {
    pub fn class_of(&mut self, inst: hir::Value) -> Value {
        let value = self.arg(inst, 0);
        let is_object = value.has_type(&mut self.b, TypeSet::OBJECT);
        let none = self.b.int(0);
        let [class] = self.b.either(is_object, false, [none], |b| {
            [b.load(Width::I64, value.payload, layout::OBJECT_CLASS, memory::ENGINE)]
        });
        class
    }

    /// Whether a class may be the zero that stands for what is not an object.
    pub fn may_be_no_class(&self, class: hir::Value) -> bool {
        match self.hir[class].op {
            Op::ClassOf => self.hir.types(self.hir[class].args[0]) != TypeSet::OBJECT,
            _ => self.hir.as_class(class).is_none(),
        }
    }

    pub fn has_hooks(&mut self, inst: hir::Value) -> Value {
        let class = self.word_arg(inst, 0);
        let has_hooks = self.b.load(Width::U8, class, offset_of!(Class, has_hooks) as i32, memory::ENGINE);
        self.b.is_not_zero(has_hooks)
    }

    pub fn is_instance(&mut self, inst: hir::Value) -> Value {
        let [class, target] = [0, 1].map(|index| self.word_arg(inst, index));
        let is_object =
            if self.may_be_no_class(self.hir[inst].args[0]) { self.b.is_not_zero(class) } else { self.b.bool(true) };
        let no = self.b.bool(false);
        let [is_instance] = self.b.either(is_object, false, [no], |b| {
            let answer = b.call(helpers::IS_INSTANCE, &[class, target]);
            [b.is_not_zero(answer)]
        });
        is_instance
    }

    pub fn was_unset(&mut self, inst: hir::Value) -> Value {
        let value = self.arg(inst, 0);
        let is_undefined = value.has_type(&mut self.b, TypeSet::UNDEF);
        let no = self.b.bool(false);
        let [was_unset] = self.b.either(is_undefined, false, [no], |b| {
            [b.test(IntCondition::NotEqual, value.payload, jitlab_vm::Value::NEVER_SET as i64)]
        });
        was_unset
    }

    pub fn new_object(&mut self, class: &'static Class) -> Value {
        let address = self.b.address(class.address());
        let may_inline = self.settings.has(Optimizations::INLINE_ALLOCATION);
        let Some(defaults) = class.fixed_defaults().filter(|it| may_inline && it.len() <= MAX_INLINE_DEFAULTS) else {
            return self.b.call(helpers::NEW_OBJECT, &[self.vm, address]);
        };
        let slot_count = self.b.address(defaults.len());
        let object = self.b.call(helpers::ALLOCATE_OBJECT, &[address, slot_count]);
        // A back end can then drop the stores that the constructor overwrites.
        for (slot, default) in (0..).zip(defaults) {
            let location = Location::on_heap(object, layout::OBJECT_SLOTS + slot * layout::VALUE_SIZE);
            let value =
                Words::of_constant(&mut self.b, Constant::Php { tag: default.tag(), payload: default.payload() });
            value.increment(&mut self.b);
            location.store(&mut self.b, value, false);
            if default.is_undef() {
                location.store_payload(&mut self.b, value.payload);
            }
        }
        object
    }
}
