//! How a library gives the objects of its classes their own order, and their own form as an array.

use std::cmp::Ordering;

use jitlab_runtime::{Array, Object};

use crate::class::Property;
use crate::{Class, Result, Vm};

type Order = fn(&mut Vm, &Object, &Object) -> Result<Option<Ordering>>;

/// Libraries add to these as they start. Each gives nothing for objects that are not its own.
#[derive(Default)]
pub struct ObjectHooks {
    /// These take the place of a comparison of the properties.
    pub orders: Vec<Order>,
    /// What a container holds, which is compared before its properties.
    pub contents: Vec<fn(&Object) -> Option<Array>>,
    /// What `(array)`, `var_export` and `json_encode` show in place of the properties.
    pub arrays: Vec<fn(&mut Vm, &Object) -> Option<Array>>,
}

impl Property {
    /// Whether it holds state of a built-in class that PHP keeps out of sight. Exceptions' private properties do show.
    pub fn is_internal(&self) -> bool {
        self.class.is_builtin && self.visibility == crate::Visibility::Private && !self.class.is_throwable
    }
}

/// Only classes with hidden state are asked about, so that ordinary objects pay nothing.
pub(crate) fn hides_state(object: &Object) -> bool {
    Class::of(object).slots.first().is_some_and(|slot| slot.is_none_or(Property::is_internal))
}

impl Vm {
    fn hooks_for<H: Clone>(&mut self, object: &Object, select: impl FnOnce(&ObjectHooks) -> &Vec<H>) -> Vec<H> {
        if hides_state(object) { select(&self.engine.object_hooks).clone() } else { Vec::new() }
    }

    pub(crate) fn hooked_order(&mut self, a: &Object, b: &Object) -> Result<Option<Ordering>> {
        if !hides_state(a) {
            return Ok(None);
        }
        // By index, since a sort of dates comes here for each comparison and should not copy the list.
        for index in 0..self.engine.object_hooks.orders.len() {
            let hook = self.engine.object_hooks.orders[index];
            if let Some(order) = hook(self, a, b)? {
                return Ok(Some(order));
            }
        }
        Ok(None)
    }

    pub(crate) fn own_contents(&mut self, object: &Object) -> Option<Array> {
        if let Some(contents) = Class::of(object).handlers().contents {
            return Some(contents(object));
        }
        self.hooks_for(object, |hooks| &hooks.contents).iter().find_map(|hook| hook(object))
    }

    /// See [`ObjectHooks::arrays`].
    pub(crate) fn hooked_array(&mut self, object: &Object) -> Option<Array> {
        self.hooks_for(object, |hooks| &hooks.arrays).iter().find_map(|hook| hook(self, object))
    }
}
