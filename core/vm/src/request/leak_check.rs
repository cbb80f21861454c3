//! Looks for leaks once a request is over, by letting go of everything that it may rightly still hold.

use jitlab_bytecode::ClassKind;
use jitlab_runtime::memory::collector;
use jitlab_runtime::{Array, Object, Value};

use crate::errors::pending::cancel_destructors;
use crate::{Class, Vm};

impl Vm {
    /// Gives the number of objects that nothing explains. No PHP may run afterwards.
    pub fn count_leaked_objects(&mut self) -> usize {
        cancel_destructors();
        self.globals.names().iter().for_each(|name| self.globals.unset(name));
        self.linked.iter().for_each(|function| drop(function.statics.replace(Array::new())));
        for property in self.classes.values().flat_map(|class| class.properties.values()) {
            // SAFETY: nothing is running that could point at the value.
            drop(unsafe { property.static_value.get().replace(Value::UNDEF) });
        }
        (self.error_handler, self.exception_handler) = (None, None);
        self.autoloaders.clear();
        self.shutdown_functions.clear();
        self.parked.clear();
        self.drop_states();
        collector::collect();
        let is_constant = |object: &Object| {
            Class::of(object).kind == ClassKind::Enum
                || self.constants.values().any(|it| it.as_object().is_some_and(|it| it.id() == object.id()))
        };
        Object::all().iter().filter(|object| !is_constant(object)).count()
    }
}
