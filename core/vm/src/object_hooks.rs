//! How a library gives the objects of its classes their own order, and their own form as an array.

use std::cmp::Ordering;

use jitlab_runtime::{Array, Object};

use crate::{Class, Vm};

/// Libraries add to these through [`Vm::state`]. Each gives nothing for objects that are not its own.
#[derive(Default)]
pub struct ObjectHooks {
    pub orders: Vec<fn(&Object, &Object) -> Option<Ordering>>,
    pub arrays: Vec<fn(&mut Vm, &Object) -> Option<Array>>,
}

/// Only classes with hidden state are asked about, so that ordinary objects pay nothing.
fn hides_state(object: &Object) -> bool {
    Class::of(object).slots.first().is_some_and(Option::is_none)
}

impl Vm {
    pub(crate) fn own_order(&mut self, a: &Object, b: &Object) -> Option<Ordering> {
        hides_state(a).then(|| self.state::<ObjectHooks>().orders.iter().find_map(|order| order(a, b)))?
    }

    /// What `(array)` and `var_export` show in place of the properties.
    pub fn own_array(&mut self, object: &Object) -> Option<Array> {
        let hooks = hides_state(object).then(|| self.state::<ObjectHooks>().arrays.clone())?;
        hooks.iter().find_map(|as_array| as_array(self, object))
    }
}
