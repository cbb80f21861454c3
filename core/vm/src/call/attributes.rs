//! `#[Deprecated]` and `#[NoDiscard]` on functions. A function with either is never called by a fast path.

use jitlab_bytecode::Attribute;
use jitlab_runtime::{Array, Object, Str};

use crate::call::frame::{Frame, FrameFlags};
use crate::code::function::Body;
use crate::engine::units::Unit;
use crate::{Callable, Class, Function, Level, Result, Vm};

impl Function {
    fn attribute(&self, name: &str) -> Option<&'static Attribute> {
        self.declaring().bytecode()?.annotations.attribute(name)
    }

    /// The function whose code runs.
    pub(crate) fn declaring(&self) -> &Self {
        if let Body::Magic(target) = self.body { target } else { self }
    }
}

pub(crate) fn announces_calls(body: Body) -> bool {
    match body {
        Body::Php(unit, id) => {
            let annotations = &unit.program.function(id).annotations;
            annotations.attribute("Deprecated").or(annotations.attribute("NoDiscard")).is_some()
        }
        Body::Magic(target) => target.announces_calls,
        Body::Builtin(_) => false,
    }
}

impl Vm {
    /// Raises what the callee's attributes ask for. On failure the frame is released.
    ///
    /// # Safety
    /// The frame has its header and arguments, and `self.frame` is its caller.
    #[cold]
    pub(crate) unsafe fn announce_call(&mut self, frame: *mut Frame) -> Result<()> {
        // SAFETY: as the caller promises.
        let Frame { function, flags, .. } = unsafe { &*frame };
        let is_discarded = flags.contains(FrameFlags::DISCARDS_RESULT);
        let unit = function.declaring().unit().expect("only PHP code has attributes");
        let is_method = function.scope.is_some() && !function.flags.contains(jitlab_bytecode::FunctionFlags::CLOSURE);
        let name = if is_method { function.full_name() } else { function.name.to_string() };
        let announce = |vm: &mut Self| {
            if let Some(attribute) = function.attribute("Deprecated") {
                let kind = if is_method { "Method" } else { "Function" };
                let reason = vm.attribute_reason(unit, attribute, function.scope)?;
                let head = format!("{kind} {name}() is deprecated");
                vm.raise(Level::UserDeprecated, Str::concat(&[head.as_bytes(), &reason]))?;
            }
            if let Some(attribute) = function.attribute("NoDiscard").filter(|_| is_discarded) {
                let kind = if is_method { "method" } else { "function" };
                let reason = vm.attribute_reason(unit, attribute, function.scope)?;
                let head = format!(
                    "The return value of {kind} {name}() should either be used or intentionally ignored by \
                     casting it as (void)"
                );
                vm.raise(Level::UserWarning, Str::concat(&[head.as_bytes(), &reason]))?;
            }
            Ok(())
        };
        // SAFETY: as the caller promises.
        unsafe { self.before_entering(frame, announce) }
    }

    /// ` since 1.0, message`, from the arguments of `#[Deprecated]` or `#[NoDiscard]`.
    pub(crate) fn attribute_reason(
        &mut self,
        unit: &'static Unit,
        attribute: &'static Attribute,
        scope: Option<&'static Class>,
    ) -> Result<Str> {
        let mut reason = Str::empty();
        if attribute.arguments.is_empty() {
            return Ok(reason);
        }
        let instance = self.construct_attribute(unit, attribute, scope)?;
        for (property, lead) in [("since", " since "), ("message", ", ")] {
            let text = self.get_property_quietly(&instance, &property.into())?;
            if let Some(text) = text.as_str().filter(|text| !text.is_empty()) {
                reason = Str::concat(&[&reason, lead.as_bytes(), text]);
            }
        }
        Ok(reason)
    }

    fn construct_attribute(
        &mut self,
        unit: &'static Unit,
        attribute: &'static Attribute,
        scope: Option<&'static Class>,
    ) -> Result<Object> {
        let mut arguments = Array::new();
        for (name, argument) in &attribute.arguments {
            let value = self.evaluate(unit, &argument.value, scope)?;
            match name {
                Some(name) => arguments.insert(&Str::from(&name[..]), value),
                None => drop(arguments.push(value)),
            }
        }
        let class = self.class(&attribute.name[..].into())?;
        let instance = self.instantiate(class)?;
        if let Some(constructor) = class.magic.construct {
            self.call_with_array(&Callable::new(constructor, (&instance).into()), &arguments)?;
        }
        Ok(instance)
    }
}
