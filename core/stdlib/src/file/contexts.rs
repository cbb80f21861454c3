//! Stream contexts: options that a script passes to wrappers.

use std::cell::RefCell;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Key, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::stream::Stream;
use super::{new_resource, state_of};
use crate::running::{argument_count, value_error};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        stream_context_create,
        stream_context_get_default,
        stream_context_set_default,
        stream_context_get_options,
        stream_context_set_option,
        stream_context_set_options,
        stream_context_get_params,
        stream_context_set_params
    ],
    ..Library::EMPTY
};

#[derive(Default)]
struct Context {
    /// By wrapper, then by name.
    options: RefCell<Array>,
    /// Only the wrappers for networks would call it.
    notification: RefCell<Option<Value>>,
}

#[derive(Default)]
struct DefaultContext(Option<Resource>);

fn new_context(vm: &mut Vm) -> Resource {
    new_resource(vm, "stream-context", Context::default())
}

pub(crate) fn or_default(vm: &mut Vm, given: Option<&Resource>) -> Result<Resource> {
    if let Some(given) = given {
        return state_of::<Context>(vm, given, "Stream-Context").map(|_| given.clone());
    }
    let context = vm.state::<DefaultContext>().0.clone().unwrap_or_else(|| new_context(vm));
    Ok(vm.state::<DefaultContext>().0.insert(context).clone())
}

pub(crate) fn option(context: &Resource, wrapper: &str, name: &str) -> Option<Value> {
    let options = context.state::<Context>()?.options.borrow();
    options.get_named(wrapper.as_bytes())?.as_array()?.get_named(name.as_bytes()).cloned()
}

/// A stream stands for its context, which it gets when that is first asked for.
fn with_context<T>(vm: &mut Vm, resource: &Resource, work: impl FnOnce(&mut Vm, &Context) -> Result<T>) -> Result<T> {
    let resource = match Stream::if_open(resource) {
        Some(stream) => stream.context.borrow_mut().get_or_insert_with(|| new_context(vm)).clone(),
        None => resource.clone(),
    };
    let context =
        resource.state().ok_or_else(|| vm.argument_error("TypeError", 1, "must be a valid stream/context"))?;
    work(vm, context)
}

impl Context {
    fn set_option(&self, wrapper: Key, name: Key, value: Value) {
        let mut wrappers = self.options.borrow_mut();
        let mut options = wrappers.entry(wrapper).take().into_array().unwrap_or_default();
        options.insert(name, value);
        wrappers.insert(wrapper, options);
    }

    fn set_options(&self, vm: &mut Vm, options: &Array) -> Result<bool> {
        let is_name = |key: &Key| matches!(key, Key::Str(_));
        for (wrapper, options) in options.iter() {
            let form = "Options should have the form [\"wrappername\"][\"optionname\"] = $value";
            let options = options.dereferenced().as_array().filter(|_| is_name(&wrapper));
            for (name, value) in
                options.ok_or_else(|| vm.throw_new("ValueError", form))?.iter().filter(|(name, _)| is_name(name))
            {
                self.set_option(wrapper, name, value.copied());
            }
        }
        Ok(true)
    }
}

#[builtin]
#[returns("")]
fn stream_context_create(vm: &mut Vm, options: Option<&Array>, params: Option<&Array>) -> Result<Resource> {
    let context = new_context(vm);
    options.map(|options| stream_context_set_options(vm, &context, options)).transpose()?;
    params.map(|params| stream_context_set_params(vm, &context, params)).transpose()?;
    Ok(context)
}

#[builtin]
#[returns("")]
fn stream_context_get_default(vm: &mut Vm, options: Option<&Array>) -> Result<Resource> {
    let context = or_default(vm, None)?;
    options.map(|options| stream_context_set_options(vm, &context, options)).transpose()?;
    Ok(context)
}

#[builtin]
#[returns("")]
fn stream_context_set_default(vm: &mut Vm, options: &Array) -> Result<Resource> {
    stream_context_get_default(vm, Some(options))
}

#[builtin]
fn stream_context_get_options(vm: &mut Vm, stream_or_context: &Resource) -> Result<Array> {
    with_context(vm, stream_or_context, |_, context| Ok(context.options.borrow().clone()))
}

#[builtin]
#[returns("true")]
fn stream_context_set_options(vm: &mut Vm, context: &Resource, options: &Array) -> Result<bool> {
    with_context(vm, context, |vm, context| context.set_options(vm, options))
}

#[builtin]
#[returns("true")]
fn stream_context_set_option(
    vm: &mut Vm,
    context: &Resource,
    #[php("array|string")] wrapper_or_options: &Value,
    option_name: Option<&Str>,
    #[default(Value::UNDEF)] value: &Value,
) -> Result<bool> {
    if argument_count(vm) == 2 {
        let advice = "use stream_context_set_options() instead";
        vm.deprecated(format!("Calling stream_context_set_option() with 2 arguments is deprecated, {advice}"))?;
    }
    with_context(vm, context, |vm, context| {
        let (argument, rule, kind) = match (wrapper_or_options.as_array(), wrapper_or_options.as_str().zip(option_name))
        {
            (Some(_), _) if option_name.is_some() => (3, "must be null", "an array"),
            (Some(_), _) if !value.is_undef() => (4, "cannot be provided", "an array"),
            (Some(options), _) => return context.set_options(vm, options),
            (None, None) => (3, "cannot be null", "a string"),
            (None, Some(_)) if value.is_undef() => (4, "must be provided", "a string"),
            (None, Some((wrapper, name))) => {
                context.set_option(wrapper.into(), name.into(), value.clone());
                return Ok(true);
            }
        };
        Err(value_error(vm, argument, &format!("{rule} when argument #2 ($wrapper_or_options) is {kind}")))
    })
}

#[builtin]
fn stream_context_get_params(vm: &mut Vm, context: &Resource) -> Result<Array> {
    with_context(vm, context, |_, context| {
        let notification = context.notification.borrow().clone().map(|callback| ("notification", callback));
        Ok(crate::record(notification.into_iter().chain([("options", context.options.borrow().clone().into())])))
    })
}

#[builtin]
#[returns("true")]
fn stream_context_set_params(vm: &mut Vm, context: &Resource, params: &Array) -> Result<bool> {
    with_context(vm, context, |vm, context| {
        if let Some(callback) = params.get_named(b"notification").map(Value::copied) {
            context.notification.take();
            if let Err(reason) = vm.resolve_callable(&callback)? {
                let complaint = format!("must be an array with valid callbacks as values, {reason}");
                return Err(vm.argument_error("TypeError", 1, complaint));
            }
            context.notification.replace(Some(callback));
        }
        let Some(options) = params.get_named(b"options") else { return Ok(true) };
        let options =
            options.dereferenced().as_array().ok_or_else(|| vm.type_error("Invalid stream/context parameter"))?;
        context.set_options(vm, options)
    })
}
