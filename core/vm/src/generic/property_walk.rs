//! `foreach` over an object's properties. It sees changes that the loop makes, and calls `get` hooks as it goes.

use std::cell::{Cell, OnceCell, RefCell};

use jitlab_bytecode::Hook;
use jitlab_runtime::array::Cursor;
use jitlab_runtime::{Key, Object, Tag, Value};

use crate::class::Property;
use crate::class::Write;
use crate::{Class, Result, Vm};

pub(super) struct PropertyWalk {
    object: Object,
    next_slot: Cell<usize>,
    /// Among the dynamic properties, once the slots are done.
    cursor: OnceCell<Cursor>,
    key: RefCell<Value>,
}

impl PropertyWalk {
    pub fn new(vm: &mut Vm, object: &Object) -> Result<Self> {
        let object = vm.initialize_lazy(object)?;
        Ok(Self { object, next_slot: 0.into(), cursor: OnceCell::new(), key: RefCell::default() })
    }

    pub fn key(&self) -> Value {
        self.key.take()
    }

    pub fn next(&self, vm: &mut Vm, by_reference: bool) -> Result<Option<Value>> {
        let (class, scope) = (Class::of(&self.object), vm.scope());
        while let Some(&slot) = class.slots.get(self.next_slot.get()) {
            self.next_slot.update(|slot| slot + 1);
            if let Some(property) = slot.filter(|property| class.exposes(&property.name, Some(property), scope))
                && let Some(value) = self.declared(vm, property, by_reference)?
            {
                self.key.replace((&property.name).into());
                return Ok(Some(value));
            }
        }
        if self.object.dynamic_properties().is_none() {
            return Ok(None);
        }
        Ok(self.object.with_dynamic_properties(|properties| {
            let cursor = self.cursor.get_or_init(|| Cursor::new(properties));
            loop {
                let (position, _) = properties.next_from(cursor.position(properties))?;
                cursor.set(properties, position + 1);
                let Key::Str(name) = properties.key_at(position) else { continue };
                if class.exposes(name, None, scope) {
                    let unmarked = name.first().filter(|&&byte| byte == 0).and(name.rsplit(|&byte| byte == 0).next());
                    self.key.replace(unmarked.map_or_else(|| name.into(), Value::from));
                    let value = properties.value_at_mut(position);
                    return Some(if by_reference { value.make_reference().into() } else { value.copied() });
                }
            }
        }))
    }

    fn declared(&self, vm: &mut Vm, property: &'static Property, by_reference: bool) -> Result<Option<Value>> {
        let name = || format!("{}::${}", Class::of(&self.object).display_name(), property.name);
        let mut value = match property.hooks[Hook::Get as usize] {
            Some(get) if by_reference => vm.call_for_reference(&self.object, get, [])?,
            Some(get) => vm.call_on(&self.object, get, [])?,
            None => self.object.slots()[property.slot].clone(),
        };
        if value.is_undef() || (property.is_virtual() && property.hooks[Hook::Get as usize].is_none()) {
            return Ok(None);
        }
        if by_reference && value.tag() != Tag::Ref {
            if property.has_hooks() {
                return Err(vm.error(format!("Cannot create reference to property {}", name())));
            }
            if property.is_readonly() {
                return Err(vm.error(format!("Cannot acquire reference to readonly property {}", property.full_name())));
            }
            vm.require_set_access(property, Write::Indirect, vm.scope())?;
            value.make_reference();
            property.store(&self.object, value.clone());
        }
        Ok(Some(value))
    }
}
