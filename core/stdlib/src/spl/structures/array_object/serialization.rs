//! The dumped and serialized forms of `ArrayObject` and `ArrayIterator`.

use jitlab_vm::{Array, Class, Object, Result, Str, Value, Vm, builtin};

use super::elements::require_not_sorting;
use super::{FLAGS, ITERATOR_CLASS, PUBLIC_FLAGS, STORAGE, WRAPS_ITSELF, set_flags, wrap};
use crate::serialize::{Stop, read_pieces, write_pieces};
use crate::spl::state::{
    HiddenSlots, ill_typed_data, properties, restore_properties, serialized_fields, with_private_fields,
};

fn saved_flags(this: &Object) -> Value {
    (this.int_in(FLAGS) & (PUBLIC_FLAGS | WRAPS_ITSELF)).into()
}

/// Nothing if the object wraps itself.
fn storage(this: &Object) -> Option<Value> {
    match &this.slots()[STORAGE] {
        _ if this.int_in(FLAGS) & WRAPS_ITSELF != 0 => None,
        storage if storage.is_undef() => Some(Array::new().into()),
        storage => Some(storage.clone()),
    }
}

/// `storage` is ignored where the flags say that the object wraps itself.
fn restore_storage(vm: &mut Vm, this: &Object, flags: i64, storage: &Value) -> Result<()> {
    set_flags(this, flags);
    if flags & WRAPS_ITSELF != 0 {
        return wrap(vm, this, &this.into());
    }
    if storage.as_array().is_none() && storage.as_object().is_none() {
        return Err(vm.throw_new("InvalidArgumentException", "Passed variable is not an array or object"));
    }
    super::wrap_argument(vm, this, storage)
}

#[builtin("__debugInfo")]
pub(super) fn debug_info(vm: &mut Vm, this: &Object) -> Array {
    let shown = properties(vm, this);
    match storage(this) {
        Some(storage) => with_private_fields(shown, &Class::of(this).root().display_name(), [("storage", storage)]),
        None => shown,
    }
}

#[builtin("__serialize")]
pub(super) fn save(vm: &mut Vm, this: &Object) -> Array {
    let iterator_class = this.slots()[ITERATOR_CLASS].as_str().filter(|name| name[..] != *b"ArrayIterator");
    Array::from_iter([saved_flags(this), storage(this).into(), properties(vm, this).into(), iterator_class.into()])
}

#[builtin("__unserialize")]
pub(super) fn restore(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    let [flags, storage, properties, iterator_class] = serialized_fields(data);
    let names_class = iterator_class.is_undef() || iterator_class.is_null() || iterator_class.as_str().is_some();
    let (Some(flags), Some(properties), true) = (flags.as_int(), properties.as_array(), names_class) else {
        return Err(ill_typed_data(vm));
    };
    require_not_sorting(vm, this)?;
    restore_storage(vm, this, flags, &storage)?;
    restore_properties(vm, this, properties)?;
    let Some(name) = iterator_class.as_str() else { return Ok(()) };
    let complaint = match vm.find_class(name, true)? {
        Some(class) if class.is_named(b"ArrayIterator") => {
            this.put(ITERATOR_CLASS, class.name);
            return Ok(());
        }
        Some(class) if class.is_named(b"Iterator") => "this class is not derived from ArrayIterator",
        Some(_) => "this class does not implement the Iterator interface",
        None => "no such class exists",
    };
    let message = format!("Cannot deserialize ArrayObject with iterator class '{name}'; {complaint}");
    Err(vm.throw_new("UnexpectedValueException", message))
}

#[builtin]
pub(super) fn serialize(vm: &mut Vm, this: &Object) -> Result<Str> {
    let (flags, properties) = (("x:", saved_flags(this)), properties(vm, this).into());
    match storage(this) {
        Some(storage) => write_pieces(vm, [flags, ("", storage), (";m:", properties)]),
        None => write_pieces(vm, [flags, ("m:", properties)]),
    }
}

#[builtin]
pub(super) fn unserialize(vm: &mut Vm, this: &Object, data: &Str) -> Result<()> {
    if data.is_empty() {
        return Ok(());
    }
    require_not_sorting(vm, this)?;
    read_pieces(vm, data, |pieces| {
        pieces.expect(b"x:")?;
        let flags = pieces.int()?;
        let has_storage = flags & WRAPS_ITSELF == 0;
        let storage = if has_storage { pieces.value_starting_with(b"aOCr")? } else { this.into() };
        if storage.as_array().is_none() && storage.as_object().is_none() {
            return Err(Stop::Malformed);
        }
        restore_storage(pieces.vm(), this, flags, &storage)?;
        pieces.expect(if has_storage { b";m:" } else { b"m:" })?;
        let properties = pieces.array()?;
        Ok(restore_properties(pieces.vm(), this, &properties)?)
    })
}
