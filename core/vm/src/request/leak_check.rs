//! Looks for leaks once a request is over, by letting go of everything that it may rightly still hold.

use jitlab_bytecode::ClassKind;
use jitlab_runtime::memory::collector;
use jitlab_runtime::{Object, Value};

use crate::errors::pending::cancel_destructors;
use crate::{Class, Vm};

impl Vm {
    /// Gives the number of objects that nothing explains. No PHP may run afterwards.
    pub fn count_leaked_objects(&mut self) -> usize {
        cancel_destructors();
        self.request.globals.names().iter().for_each(|name| self.request.globals.unset(name));
        let variables = self.engine.cache.linked.iter().flat_map(|function| &function.linked().statics).copied();
        let properties = self.request.classes.iter().flat_map(|(_, class)| class.properties.values());
        let statics: Vec<_> = variables.chain(properties.filter_map(|property| property.static_slot)).collect();
        statics.into_iter().for_each(|slot| self.set_slot_value(slot, Value::UNDEF));
        (self.request.error_handler, self.request.exception_handler) = (None, None);
        self.request.autoloaders.clear();
        self.request.shutdown_functions.clear();
        self.request.parked.clear();
        self.request.states = Default::default();
        collector::collect();
        let constants = self.defined_constants();
        let is_constant = |object: &Object| {
            Class::of(object).kind == ClassKind::Enum
                || constants.iter().any(|(_, it)| it.as_object().is_some_and(|it| it.id() == object.id()))
        };
        Object::all().iter().filter(|object| !is_constant(object)).count()
    }
}
