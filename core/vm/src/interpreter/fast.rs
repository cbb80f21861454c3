//! The common cases of the common instructions, small enough to inline.
//!
//! Each either does the whole instruction, or gives `None` having changed nothing that the generic implementation would
//! notice. None runs PHP.

use jitlab_bytecode::{Access, BinaryOp, Comparison, Opcode, UpdateOp};
use jitlab_runtime::{Array, Key, Kind, Object, Str, Tag, Value, number};

use super::leaf::holds;
use crate::callable::static_call_this;
use crate::frame::Frame;
use crate::generic::Site;
use crate::generic::elements::byte_at;
use crate::generic::iteration::position;
use crate::generic::members::{cached_class, forwards_called_class};
use crate::generic::site::{A, B, C, key_of};
use crate::generic::variables::named_global;
use crate::op::{OperandKind, PropertyCache};
use crate::operators::arithmetic::{append, on_numbers, update_quietly};
use crate::profile::Profile;
use crate::tier::Status;
use crate::{Class, ClassCheck, Function, Vm};

const DONE: Option<Status> = Some(Status::DONE);

/// Where a result goes, when storing it there needs no type check.
struct Destination {
    place: *mut Value,
    holds_value: bool,
}

impl Destination {
    #[inline(always)]
    fn of(site: Site) -> Option<Self> {
        match site.op.dst_kind {
            OperandKind::Temp => Some(Self { place: site.dst(), holds_value: false }),
            OperandKind::Borrowed => {
                // SAFETY: a variable always holds a value.
                unchecked_place(unsafe { &mut *site.dst() }).map(|place| Self { place, holds_value: true })
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn put(self, value: impl Into<Value>) -> Option<Status> {
        // SAFETY: the place is a dead temporary, or holds a value; releasing operands cannot have freed it.
        unsafe {
            if self.holds_value { drop(self.place.replace(value.into())) } else { self.place.write(value.into()) }
        };
        DONE
    }
}

/// Where an assignment to `place` goes, unless a typed reference is in the way.
#[inline(always)]
fn unchecked_place(place: &mut Value) -> Option<&mut Value> {
    place.as_reference().is_none_or(|reference| reference.constraint().is_null()).then(|| place.dereferenced_mut())
}

#[inline(always)]
fn is_defined(site: Site, index: usize) -> Option<()> {
    (!site.peek(index).is_undef()).then_some(())
}

/// Consumes an operand that is present.
#[inline(always)]
fn take(site: Site, index: usize) -> Value {
    // SAFETY: a temporary is consumed once.
    if site.is_temp(index) { unsafe { site.slot(index).moved() } } else { site.peek(index).copied() }
}

#[inline(always)]
pub fn r#move(site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    is_defined(site, A)?;
    dst.put(take(site, A).into_dereferenced())
}

#[inline(always)]
pub fn free(site: Site) -> Option<Status> {
    site.release(A);
    DONE
}

/// Any operator on numbers, in references too.
#[inline(always)]
pub fn arithmetic(site: Site) -> Option<Status> {
    let op = site.op.opcode.binary()?;
    Destination::of(site)?.put(on_numbers(op, site.peek(A).dereferenced(), site.peek(B).dereferenced())?)
}

/// The same where an operand is a string that is all a number.
#[inline(always)]
pub fn arithmetic_on_text(site: Site) -> Option<Status> {
    let op = site.op.opcode.binary().filter(|op| matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul))?;
    let (dst, result) = (Destination::of(site)?, on_numbers(op, &number_in(site.peek(A))?, &number_in(site.peek(B))?)?);
    site.release(A);
    site.release(B);
    dst.put(result)
}

#[inline(never)]
fn number_in(value: &Value) -> Option<Value> {
    match value.as_str() {
        Some(text) => number::parse(text).map(Value::from),
        None => matches!(value.tag(), Tag::Int | Tag::Float).then(|| value.clone()),
    }
}

/// A concatenation of strings into a temporary, whose first operand is not one.
#[inline(always)]
pub fn join(site: Site) -> Option<()> {
    let text = Str::concat_with_room(&[site.peek(A).as_str()?, site.peek(B).as_str()?], site.op.x as usize);
    site.release(B);
    site.define(text);
    Some(())
}

/// A concatenation of strings whose result is its first operand.
#[inline(always)]
pub fn extend(site: Site) -> Option<()> {
    let (head, tail) = (site.slot(A).as_str_mut()?, site.peek(B).as_str()?);
    (!head.is_empty() && head.address() != tail.address()).then(|| head.push_bytes(tail))?;
    site.release(B);
    Some(())
}

#[inline(always)]
pub fn concat(site: Site) -> Option<Status> {
    let (dst, tail) = (Destination::of(site)?, site.peek(B).dereferenced());
    let head = site.peek(A).dereferenced();
    if head.tag() != Tag::String || !matches!(tail.tag(), Tag::String | Tag::Int) {
        return None;
    }
    if dst.holds_value && std::ptr::eq(dst.place, head) {
        let tail = take(site, B);
        append(site.slot(A).dereferenced_mut().as_str_mut()?, &tail);
        return DONE;
    }
    let text = match (head.as_str()?, tail.as_str()) {
        _ if site.is_temp(A) && site.peek(A).tag() == Tag::String => {
            append(site.slot(A).as_str_mut()?, tail);
            take(site, A)
        }
        (head, Some(tail)) if !site.is_temp(A) => Str::concat_with_room(&[head, tail], site.op.x as usize).into(),
        _ => joined(take(site, A).into_dereferenced(), tail),
    };
    site.release(B);
    dst.put(text)
}

#[inline(never)]
fn joined(mut head: Value, tail: &Value) -> Value {
    if let Some(text) = head.as_str_mut() {
        append(text, tail);
    }
    head
}

/// The comparison, consuming both operands.
#[inline(always)]
pub fn comparison(site: Site, comparison: Comparison) -> Option<bool> {
    let (a, b) = (site.peek(A), site.peek(B));
    if !matches!(comparison, Comparison::Identical | Comparison::NotIdentical) {
        let number = |value: &Value| value.as_float().or_else(|| value.as_int().map(|int| int as f64));
        return match (a.dereferenced().kind(), b.dereferenced().kind()) {
            (Kind::Int(a), Kind::Int(b)) => Some(holds(comparison, a, b)),
            (Kind::Str(x), Kind::Str(y)) => {
                let order = crate::compare_strings(x, y);
                site.release(A);
                site.release(B);
                Some(holds(comparison, order, std::cmp::Ordering::Equal))
            }
            _ => Some(holds(comparison, number(a)?, number(b)?)),
        };
    }
    if !is_harmless(site, a, A) || !is_harmless(site, b, B) {
        return None;
    }
    let identical = match a.as_str().zip(b.as_str()) {
        Some((a, b)) => a == b,
        None => identical(a, b),
    };
    site.release(A);
    site.release(B);
    Some(identical == (comparison == Comparison::Identical))
}

/// Whether the operand is defined, and releasing it can leave no work pending, even if another operand is the same.
#[inline(always)]
fn is_harmless(site: Site, value: &Value, index: usize) -> bool {
    let is_shared = || value.as_object().is_some_and(|object| object.ref_count() > 2 - u32::from(!site.has(B)));
    !value.is_undef() && (value.tag() <= Tag::String || !site.is_temp(index) || is_shared())
}

#[inline(never)]
fn identical(a: &Value, b: &Value) -> bool {
    a.is_identical(b)
}

#[inline(always)]
pub fn compare(site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    dst.put(comparison(site, Comparison::decode(site.op.x))?)
}

#[inline(always)]
pub fn branch(site: Site) -> Option<bool> {
    Some(comparison(site, Comparison::decode(site.op.x))? == (site.op.opcode == Opcode::JumpIfCompare))
}

#[inline(always)]
pub fn truth(site: Site) -> Option<bool> {
    let value = site.peek(A);
    let is_truthy = value.is_truthy();
    (value.dereferenced().tag() != Tag::Float && is_harmless(site, value, A))
        .then(|| site.release(A))
        .and(Some(is_truthy))
}

#[inline(always)]
pub fn has_type(site: Site) -> Option<bool> {
    let value = site.peek(A);
    let has_type = site.op.x & u32::from(value.dereferenced().tag().bit()) != 0;
    is_harmless(site, value, A).then(|| site.release(A)).and(Some(has_type))
}

#[inline(always)]
pub fn instance_of(site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    let answer = site.op.cache.get_for(Class::of(site.peek(A).as_object()?))?;
    site.release(A);
    dst.put(answer == 1)
}

#[inline(always)]
pub fn length(site: Site, of: impl FnOnce(&Value) -> Option<usize>) -> Option<Status> {
    let (dst, length) = (Destination::of(site)?, of(site.peek(A).dereferenced())?);
    site.release(A);
    dst.put(length)
}

#[inline(always)]
pub fn new_array(site: Site) -> Array {
    site.op.planned_keys().map_or_else(|| Array::with_capacity(site.op.x as usize), Array::copy_of_keys)
}

#[inline(always)]
pub fn add_element(site: Site) -> Option<Status> {
    is_defined(site, B)?;
    let array = site.slot(A).as_array_mut()?;
    if let Some(position) = site.op.planned_position().filter(|_| site.has(C)) {
        std::mem::forget(std::mem::replace(array.value_at_mut(position), take(site, B)));
    } else if site.has(C) {
        array.insert(key_of(site.peek(C))?, take(site, B));
        site.release(C);
    } else if array.is_packed() {
        array.push(take(site, B));
    } else {
        return None;
    }
    DONE
}

#[inline(always)]
pub fn get_dim(site: Site) -> Option<Status> {
    let (dst, container, key) = (Destination::of(site)?, site.peek(A).dereferenced(), site.peek(B));
    let value =
        match (container.as_array(), key.dereferenced().as_int().filter(|_| key.tag() == Tag::Int || !site.is_temp(B)))
        {
            (Some(array), Some(index)) => array.get(index)?.copied(),
            (None, Some(index)) => byte_at(container.as_str()?, index)?,
            (array, None) => {
                let value = element(site, array?)??.copied();
                site.release(B);
                value
            }
        };
    site.release(A);
    dst.put(value)
}

/// The element under the key in `b`, unless that is not an integer or a string.
///
/// For a literal string, the cache's key is the position at which it was last found, and its data counts the moves.
#[inline(always)]
fn element(site: Site, array: &Array) -> Option<Option<&Value>> {
    let key = key_of(site.peek(B).dereferenced())?;
    let (Key::Str(name), OperandKind::Const) = (key, site.op.kinds[B]) else { return Some(array.get(key)) };
    Some(array.value_if_key_at(site.op.cache.key.get(), name).or_else(|| {
        let position = array.position_of_name(name)?;
        site.op.cache.key.set(position);
        site.op.cache.data.update(|moves| moves + 1);
        array.next_from(position).map(|(_, value)| value)
    }))
}

/// Looks up an element that may be missing, and consumes both operands.
#[inline(always)]
fn find_element<R>(site: Site, give: impl FnOnce(Option<&Value>) -> R) -> Option<R> {
    let element = element(site, site.peek(A).dereferenced().as_array()?)?;
    if element.is_none() {
        site.op.profile.mark(Profile::MISSING);
    }
    let result = give(element.map(Value::dereferenced));
    site.release(B);
    site.release(A);
    Some(result)
}

/// The same for a byte of a string.
#[inline(always)]
fn find_byte(site: Site) -> Option<Option<Value>> {
    let byte = byte_at(site.peek(A).dereferenced().as_str()?, site.peek(B).as_int()?);
    site.release(A);
    Some(byte)
}

#[inline(always)]
pub fn get_dim_quiet(site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    match find_element(site, |element| element.cloned()) {
        Some(element) => dst.put(element),
        None => dst.put(find_byte(site)?),
    }
}

#[inline(always)]
pub fn isset_dim(site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    let is_set = find_element(site, |element| element.is_some_and(|value| !value.is_null()));
    dst.put(is_set.or_else(|| Some(find_byte(site)?.is_some()))?)
}

#[inline(always)]
fn array_to_change<'a>(site: Site) -> Option<&'a mut Array> {
    site.borrowed_place()?.dereferenced_mut().as_array_mut()
}

#[inline(always)]
fn key<'a>(site: Site) -> Option<Key<'a>> {
    if site.has(B) { key_of(site.peek(B).dereferenced()) } else { None }
}

#[inline(always)]
pub fn dim_place(site: Site) -> Option<Status> {
    let place = Value::place(array_to_change(site)?.get_mut(key(site)?)?);
    site.release(B);
    Some(site.define(place))
}

/// Stores over an element of a packed array that is not shared.
#[inline(always)]
pub fn replace_index(site: Site) -> Option<Status> {
    let element = array_to_change(site)?.unshared_packed_row()?.get_mut(site.peek(B).as_int()? as usize)?;
    // An array in a variable may be the very one that is changed.
    let is_simple = |value: &Value| !matches!(value.tag(), Tag::Undef | Tag::Ref);
    (is_simple(element) && is_simple(site.peek(C)) && (site.is_temp(C) || site.peek(C).tag() != Tag::Array))
        .then(|| drop(std::mem::replace(element, take(site, C))))
        .and(DONE)
}

#[inline(always)]
pub fn set_dim(site: Site) -> Option<Status> {
    let array = array_to_change(site).filter(|_| site.op.dst_kind == OperandKind::None)?;
    is_defined(site, C)?;
    // The value is counted before the array is touched, in case it is that array.
    let value = std::mem::ManuallyDrop::new(take(site, C));
    let place = match site.has(B) {
        true => key(site).and_then(|key| {
            let length = array.len();
            let place = std::ptr::from_mut(array.entry(key));
            if array.len() != length {
                site.op.profile.mark(Profile::MISSING);
            }
            // SAFETY: the element has just been found.
            unchecked_place(unsafe { &mut *place })
        }),
        false => array.append(),
    };
    let Some(place) = place else {
        if !site.is_temp(C) {
            drop(std::mem::ManuallyDrop::into_inner(value));
        }
        return None;
    };
    drop(std::mem::replace(place, std::mem::ManuallyDrop::into_inner(value)));
    site.release(B);
    DONE
}

/// An update that keeps the type of what it changes, and so passes any type that is declared for it.
#[inline(always)]
fn update_in_place(site: Site, place: &mut Value, operand: usize) -> Option<()> {
    let op = UpdateOp::decode(site.op.x);
    let dst = if site.op.dst_kind == OperandKind::None { None } else { Some(Destination::of(site)?) };
    site.op.profile.see_result(place);
    let place = place.dereferenced_mut();
    let old = place.payload();
    let right = if site.has(operand) {
        site.peek(operand).dereferenced()
    } else {
        const { &std::mem::ManuallyDrop::new(Value::NULL) }
    };
    if std::ptr::eq(right, place) || !update_quietly(op, place, right, false) {
        return None;
    }
    let result = dst.map(|dst| {
        // SAFETY: a postfix update that gets here has changed only the payload of a number.
        (dst, if op.is_postfix() { unsafe { Value::from_raw(old, place.tag()) } } else { place.clone() })
    });
    site.release(operand);
    if let Some((dst, result)) = result {
        dst.put(result);
    }
    Some(())
}

#[inline(always)]
pub fn update(site: Site) -> Option<Status> {
    update_in_place(site, site.borrowed_place()?, B).and(DONE)
}

#[inline(always)]
pub fn update_dim(site: Site) -> Option<Status> {
    update_in_place(site, array_to_change(site)?.get_mut(key(site)?)?, C)?;
    site.release(B);
    DONE
}

#[inline(always)]
fn property<'a>(site: Site, object: &Object) -> Option<(&'a mut Value, PropertyCache)> {
    let cache = PropertyCache::decode(site.op.cache.get_for(Class::of(object))?);
    // SAFETY: the offset is that of a slot in objects of this class.
    Some((unsafe { &mut *((object.address() + cache.offset as usize) as *mut Value) }, cache))
}

#[inline(always)]
pub fn get_prop(site: Site) -> Option<Status> {
    let (dst, (slot, _)) = (Destination::of(site)?, property(site, site.peek(A).dereferenced().as_object()?)?);
    let value = (!slot.is_undef()).then(|| slot.copied())?;
    site.release(A);
    dst.put(value)
}

/// For a site that computes the name, or has seen more classes than its cache holds.
#[inline(always)]
pub fn get_any_prop(vm: &mut Vm, site: Site) -> Option<Status> {
    (site.op.kinds[B] != OperandKind::Const || site.op.cache.is_full()).then_some(())?;
    let (object, name) = (site.peek(A).dereferenced().as_object()?, site.peek(B).dereferenced().as_str()?);
    let slot = &object.slots()[vm.plain_property_slot(Class::of(object), name, site.function().scope)?];
    let (dst, value) =
        (Destination::of(site)?, (!slot.is_undef() && !site.is_constant_expression()).then(|| slot.copied())?);
    site.release(B);
    site.release(A);
    dst.put(value)
}

#[inline(always)]
fn object_to_change<'a>(site: Site) -> Option<&'a Object> {
    site.borrowed_place()?.dereferenced().as_object()
}

#[inline(always)]
pub fn prop_place(site: Site) -> Option<Status> {
    let (slot, cache) = property(site, object_to_change(site)?)?;
    let is_open = slot.tag() == Tag::Object || (slot.tag() == Tag::Array && cache.overwritable & Tag::Array.bit() != 0);
    (is_open && site.op.x != Access::Reference as u32).then(|| site.define(Value::place(slot)))
}

#[inline(always)]
pub fn set_prop(site: Site) -> Option<Status> {
    let object = object_to_change(site).filter(|_| site.op.dst_kind == OperandKind::None)?;
    let ((slot, cache), value) = (property(site, object)?, site.peek(C).dereferenced());
    let has_class = || {
        Class::of(object).slots[cache.slot_index()]
            .and_then(|property| property.ty.as_ref())
            .is_some_and(|ty| ty.accepts_at_once(value))
    };
    if !cache.can_overwrite(slot) || (cache.accepts & value.tag().bit() == 0 && !has_class()) {
        return None;
    }
    drop(std::mem::replace(slot, take(site, C)));
    DONE
}

#[inline(always)]
pub fn update_prop(site: Site) -> Option<Status> {
    let (slot, cache) = property(site, object_to_change(site)?)?;
    if cache.overwritable & slot.dereferenced().tag().bit() == 0 {
        None
    } else {
        update_in_place(site, slot, C).and(DONE)
    }
}

/// A global constant, or one of a class whose name is not `static`.
#[inline(always)]
pub fn fixed_constant(site: Site) -> Option<Status> {
    // SAFETY: the data is null or a constant's value, which is never freed.
    Destination::of(site)?.put(unsafe { (site.op.cache.data.get() as *const Value).as_ref() }?.clone())
}

#[inline(always)]
pub fn global_place(vm: &Vm, site: Site) -> Option<Status> {
    Some(site.define(Value::place(named_global(vm, site, site.literal(A).as_str()?)?)))
}

/// Another count of a reference that is there already.
#[inline(always)]
pub fn share_reference(site: Site) -> Option<Status> {
    Some(site.define(site.borrowed_place()?.as_reference()?.clone()))
}

#[inline(always)]
pub fn bind_ref(vm: &Vm, site: Site) -> Option<Status> {
    (vm.rebinding.is_none() && site.is_temp(B) && site.peek(B).tag() == Tag::Ref).then_some(())?;
    drop(std::mem::replace(site.borrowed_place()?, take(site, B)));
    DONE
}

#[inline(always)]
pub fn open(site: Site, function: usize, this: Value) -> Option<Status> {
    // SAFETY: these instructions' caches hold functions, and their result is a window.
    unsafe { Frame::open(site.dst().cast(), Function::at(function), this, 0) };
    DONE
}

#[inline(always)]
pub fn init_function(site: Site) -> Option<Status> {
    open(site, Some(site.op.cache.data.get()).filter(|&function| function != 0)?, Value::UNDEF)
}

#[inline(always)]
pub fn init_method(site: Site) -> Option<Status> {
    let method = site.op.cache.get_for(Class::of(site.peek(A).dereferenced().as_object()?))?;
    open(site, method, take(site, A))
}

#[inline(always)]
pub fn init_static_method(site: Site) -> Option<Status> {
    let class = cached_class(site)?;
    let address = site.op.cache.get_for(class)?;
    // SAFETY: the cache holds functions.
    open(
        site,
        address,
        static_call_this(class, unsafe { Function::at(address) }, &site.header().this, forwards_called_class(site))?,
    )
}

/// A static method of a class whose name is not `static`. With `FORWARDS`, the caller's `static` is kept.
#[inline(always)]
pub fn init_fixed_static<const FORWARDS: bool>(site: Site) -> Option<Status> {
    let (class, address) = (site.op.cache.key.get(), site.op.cache.data.get());
    // SAFETY: the cache holds the named class and its method.
    let class = (class != 0 && unsafe { Function::at(address) }.is_static()).then(|| unsafe { Class::at(class) })?;
    open(site, address, site.header().called_class().filter(|_| FORWARDS).unwrap_or(class).as_this())
}

#[inline(always)]
pub fn new(site: Site) -> Option<Status> {
    let class = cached_class(site).filter(|class| site.op.cache.get_for(class).is_some())?;
    Some(site.define(class.new_object()))
}

#[inline(always)]
pub fn init_constructor(site: Site) -> Option<Status> {
    let object = site.slot(A).as_object()?;
    let constructor = site.op.cache.get_for(Class::of(object))?;
    // SAFETY: the cache holds functions, and the result is a window.
    unsafe { Frame::open(site.dst().cast(), Function::at(constructor), object.into(), Frame::CONSTRUCTING) };
    DONE
}

#[inline(always)]
pub fn callee(site: Site, window: usize) -> &'static Function {
    // SAFETY: the operand is an open window.
    unsafe { (*std::ptr::from_mut(site.slot(window)).cast::<Frame>()).function }
}

#[inline(always)]
pub fn send_var(site: Site) -> Option<Status> {
    let variable = site.slot(A);
    if callee(site, B).takes_by_ref(site.op.x) {
        return Some(site.define(variable.make_reference()));
    }
    (!variable.is_undef()).then(|| site.define(variable.copied()))
}

/// `x` is the tags that the type accepts.
#[inline(always)]
fn has_declared_type(vm: &Vm, site: Site, value: &Value) -> bool {
    site.op.x & u32::from(value.tag().bit()) != 0
        || value.as_object().is_some_and(|object| ClassCheck::admits(vm, site.op, Class::of(object), site.frame))
}

#[inline(always)]
pub fn check_in_place(vm: &Vm, site: Site) -> Option<Status> {
    has_declared_type(vm, site, site.slot(A).dereferenced()).then_some(Status::DONE)
}

#[inline(always)]
pub fn check_return(vm: &Vm, site: Site) -> Option<Status> {
    (site.has(A) && has_declared_type(vm, site, site.peek(A))).then_some(())?;
    Destination::of(site)?.put(take(site, A))
}

#[inline(always)]
pub fn iter_next(site: Site) -> Option<Status> {
    let (dst, array) = (Destination::of(site)?, site.slot(A).as_array()?);
    let Some((found, value)) = array.next_from(*position(site)) else { return Some(Status::JUMP) };
    *position(site) = found + 1;
    dst.put(value.copied())
}

#[inline(always)]
pub fn iter_key(site: Site) -> Option<Status> {
    Destination::of(site)?.put(site.slot(A).as_array()?.key_at(*position(site) - 1))
}
