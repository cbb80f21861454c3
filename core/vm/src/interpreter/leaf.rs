//! The commonest cases of all, which call nothing, so that their handlers need save no registers.
//!
//! Each either does the whole instruction, or changes nothing and leaves it to [`super::fast`].

use std::hint::cold_path;

use jitlab_bytecode::{BinaryOp, Comparison};
use jitlab_runtime::{Tag, Value};

use crate::Class;
use crate::generic::Site;
use crate::generic::iteration::position;
use crate::generic::site::{A, B, C};
use crate::op::{OperandKind, PropertyCache};
use crate::operators::arithmetic::on_floats;

// Where operands `a` and `b` are, when that is known before the program runs.
pub const ANY: u8 = 0;
pub const SLOTS: u8 = 1;
pub const SLOT_AND_LITERAL: u8 = 2;

#[inline(always)]
fn pair<'a, const WHERE: u8>(site: Site) -> (&'a Value, &'a Value) {
    match WHERE {
        SLOTS => (site.slot(A), site.slot(B)),
        SLOT_AND_LITERAL => (site.slot(A), site.literal(B)),
        _ => (site.peek(A), site.peek(B)),
    }
}

#[inline(always)]
fn declined<T>() -> Option<T> {
    cold_path();
    None
}

/// The result's slot, if nothing in it needs releasing. The instruction has a result.
#[inline(always)]
fn vacant(site: Site) -> Option<*mut Value> {
    // SAFETY: the slot is in the frame, and a dead temporary's stale tag is only tested.
    if unsafe { (*site.dst()).tag() }.is_counted() {
        cold_path();
        return (site.op.dst_kind == OperandKind::Temp).then(|| site.dst());
    }
    Some(site.dst())
}

#[inline(always)]
fn put(slot: *mut Value, value: impl Into<Value>) -> Option<()> {
    // SAFETY: callers have found the slot vacant.
    unsafe { slot.write(value.into()) };
    Some(())
}

/// Goes straight to a float register: a detour through an integer one lengthens every chain of float operations.
#[inline(always)]
fn float(value: &Value) -> f64 {
    // SAFETY: a value starts with its payload, and any bits are a float.
    unsafe { std::ptr::from_ref(value).cast::<f64>().read_volatile() }
}

#[inline(always)]
fn put_float(slot: *mut Value, value: f64) -> Option<()> {
    // SAFETY: the slot is vacant, and a value is a payload and then a tag.
    unsafe {
        slot.cast::<f64>().write_volatile(value);
        slot.cast::<Tag>().add(1).write(Tag::Float);
    }
    Some(())
}

#[inline(always)]
pub fn arithmetic<const WHERE: u8>(site: Site, op: BinaryOp) -> Option<()> {
    let ((a, b), dst) = (pair::<WHERE>(site), vacant(site)?);
    let int = |value: &Value| value.payload() as i64;
    if a.tag() == Tag::Int && b.tag() == Tag::Int {
        let (a, b) = (int(a), int(b));
        let exact = match op {
            BinaryOp::Add => a.checked_add(b),
            BinaryOp::Sub => a.checked_sub(b),
            BinaryOp::Mul => a.checked_mul(b),
            BinaryOp::Mod if (a | b) as u64 <= u32::MAX.into() => (a as u32).checked_rem(b as u32).map(i64::from),
            BinaryOp::Mod => a.checked_rem(b),
            BinaryOp::BitAnd => Some(a & b),
            BinaryOp::BitOr => Some(a | b),
            BinaryOp::BitXor => Some(a ^ b),
            BinaryOp::Shl => (0..64).contains(&b).then(|| a << b),
            BinaryOp::Shr => (0..64).contains(&b).then(|| a >> b),
            BinaryOp::Div | BinaryOp::Pow | BinaryOp::Concat => None,
        };
        return put(dst, exact.or_else(declined)?);
    }
    if a.tag() == Tag::Float && b.tag() == Tag::Float {
        return put_float(dst, on_floats(op, float(a), float(b))?);
    }
    cold_path();
    match (a.tag(), b.tag()) {
        (Tag::Float, Tag::Int) => put_float(dst, on_floats(op, float(a), int(b) as f64)?),
        (Tag::Int, Tag::Float) => put_float(dst, on_floats(op, int(a) as f64, float(b))?),
        _ => None,
    }
}

/// The optimizer has proved that both slots hold floats, and that the result's holds no count.
#[inline(always)]
pub fn proved_floats(site: Site, op: BinaryOp) -> Option<()> {
    put_float(site.dst(), on_floats(op, float(site.slot(A)), float(site.slot(B)))?)
}

#[inline(always)]
pub fn holds<T: PartialOrd>(comparison: Comparison, a: T, b: T) -> bool {
    match comparison {
        Comparison::Equal | Comparison::Identical => a == b,
        Comparison::NotEqual | Comparison::NotIdentical => a != b,
        Comparison::Less => a < b,
        Comparison::LessOrEqual => a <= b,
    }
}

#[inline(always)]
pub fn comparison<const WHERE: u8>(site: Site, comparison: Comparison) -> Option<bool> {
    let (a, b) = pair::<WHERE>(site);
    if let Some((a, b)) = a.as_int().zip(b.as_int()) {
        return Some(holds(comparison, a, b));
    }
    if a.tag() == Tag::Float && b.tag() == Tag::Float {
        return Some(holds(comparison, float(a), float(b)));
    }
    if comparison != Comparison::Identical && a.tag() == Tag::Float && b.tag() == Tag::Int {
        return Some(holds(comparison, float(a), b.payload() as i64 as f64));
    }
    // Strings whose first bytes differ, and cannot both start a number, are ordered by those bytes.
    let (a, b) = a.as_str().zip(b.as_str()).filter(|_| !site.is_temp(A) && !site.is_temp(B))?;
    let (x, y) = (*a.first()?, *b.first()?);
    let is_decided =
        (x != y || (a.len() == 1 && b.len() == 1)) && (comparison == Comparison::Identical || x.max(y) > b'9');
    is_decided.then(|| holds(comparison, x, y))
}

#[inline(always)]
pub fn truth(site: Site) -> Option<bool> {
    let value = site.peek(A);
    match value.tag() {
        Tag::True => Some(true),
        Tag::False | Tag::Null => Some(false),
        Tag::Int => Some(value.payload() != 0),
        Tag::Object if !site.is_temp(A) => Some(true),
        _ => None,
    }
}

#[inline(always)]
pub fn not(site: Site) -> Option<()> {
    put(vacant(site)?, !truth(site)?)
}

/// `$i++` or `$i--` on a variable, with no result.
#[inline(always)]
pub fn step(site: Site, by: i64) -> Option<()> {
    let variable = site.slot(A);
    put(variable, variable.as_int().and_then(|int| int.checked_add(by)).or_else(declined)?)
}

/// A counted copy of something that is defined and is not a reference.
#[inline(always)]
fn plain_copy(value: &Value) -> Option<Value> {
    if matches!(value.tag(), Tag::Undef | Tag::Ref) { declined() } else { Some(value.clone()) }
}

#[inline(always)]
fn take_plain(site: Site, index: usize) -> Option<Value> {
    // SAFETY: a temporary is consumed once.
    if site.is_temp(index) { Some(unsafe { std::ptr::read(site.slot(index)) }) } else { plain_copy(site.peek(index)) }
}

#[inline(always)]
pub fn r#move(site: Site) -> Option<()> {
    let dst = vacant(site).filter(|_| site.peek(A).tag() != Tag::Ref)?;
    put(dst, take_plain(site, A)?)
}

#[inline(always)]
pub fn get_index<const WHERE: u8>(site: Site) -> Option<()> {
    let ((container, key), dst) = (pair::<WHERE>(site), vacant(site)?);
    let array = container.dereferenced().as_array().or_else(declined)?;
    let element = array.packed_row().get(key.as_int()? as usize)?;
    if !site.is_temp(A) {
        return put(dst, plain_copy(element)?);
    }
    let value = (array.ref_count() > 1).then(|| plain_copy(element))??;
    // SAFETY: the temporary's count, which this gives up, is not the last.
    unsafe { *(array.address() as *mut u32) -= 1 };
    put(dst, value)
}

/// Stores over a number, null or boolean in a packed array that is not shared.
#[inline(always)]
pub fn set_index(site: Site) -> Option<()> {
    let array = site.borrowed_place()?.dereferenced_mut().as_array_mut()?;
    let element = array.unshared_packed_row()?.get_mut(site.peek(B).as_int()? as usize)?;
    let is_scalar = |value: &Value| !value.is_undef() && !value.tag().is_counted();
    let value = site.peek(C);
    // SAFETY: a value that is not counted can be copied bit for bit.
    (is_scalar(element) && is_scalar(value)).then(|| put(element, unsafe { std::ptr::read(value) }))?
}

/// Reads a property of an object that is not a temporary.
#[inline(always)]
pub fn get_prop(site: Site) -> Option<()> {
    let (dst, object) = (vacant(site)?, site.slot(A).as_object().or_else(declined)?);
    let offset = PropertyCache::decode(site.op.cache.get_for(Class::of(object))?).offset;
    // SAFETY: the offset is that of a slot in objects of this class.
    let slot = unsafe { &*((object.address() + offset as usize) as *const Value) };
    put(dst, plain_copy(slot)?)
}

/// Stores over something that holds no count, in an object that is not a temporary.
#[inline(always)]
pub fn set_prop(site: Site) -> Option<()> {
    let object = site.slot(A).as_object().or_else(declined)?;
    let cache = PropertyCache::decode(site.op.cache.get_for(Class::of(object))?);
    let slot = (object.address() + cache.offset as usize) as *mut Value;
    // SAFETY: the offset is that of a slot in objects of this class.
    let old = unsafe { &*slot };
    let is_allowed = cache.can_overwrite(old) && cache.accepts & site.peek(C).tag().bit() != 0;
    if is_allowed && !old.tag().is_counted() { put(slot, take_plain(site, C)?) } else { declined() }
}

/// A value of a type that passes as it is, or an object of the class that passed last.
#[inline(always)]
pub fn check_type(site: Site) -> Option<()> {
    let value = site.slot(A);
    let passed_last = || value.as_object().is_some_and(|object| Class::of(object).address() == site.op.cache.key.get());
    (site.op.x & u32::from(value.tag().bit()) != 0 || passed_last()).then_some(())
}

#[inline(always)]
pub fn iter_next(site: Site) -> Option<()> {
    let dst = vacant(site)?;
    put(dst, plain_copy(site.slot(A).as_array()?.packed_row().get(*position(site))?)?)?;
    *position(site) += 1;
    Some(())
}

#[inline(always)]
pub fn iter_key(site: Site) -> Option<()> {
    let index = position(site).wrapping_sub(1);
    (index < site.slot(A).as_array()?.packed_row().len()).then(|| put(vacant(site)?, index))?
}
