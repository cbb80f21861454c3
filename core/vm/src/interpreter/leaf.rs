//! The commonest cases of all, which call nothing, so that their handlers need save no registers.
//!
//! Each either does the whole instruction, or changes nothing and leaves it to [`super::fast`].

use std::hint::cold_path;

use jitlab_bytecode::{BinaryOp, Comparison};
use jitlab_runtime::{Str, Tag, Value};

use super::fast::{callee, open};
use crate::Class;
use crate::generic::Site;
use crate::generic::iteration::position;
use crate::generic::site::{A, B, C};
use crate::op::{OperandKind, PropertyCache};
use crate::operators::arithmetic::on_floats;
use crate::profile::Profile;
use crate::tier::Status;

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
    // SAFETY: the slot is in the frame, and its second word starts with the tag's low byte.
    let tag = unsafe { site.dst().cast::<u64>().add(1).cast::<u8>().read() };
    if tag & site.op.dst_kind as u8 == 0 { Some(site.dst()) } else { declined() }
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

/// Any comparison but `===` and `!==`.
#[inline(always)]
pub fn comparison<const WHERE: u8>(site: Site, comparison: Comparison) -> Option<bool> {
    let (a, b) = pair::<WHERE>(site);
    if let Some((a, b)) = a.as_int().zip(b.as_int()) {
        return Some(holds(comparison, a, b));
    }
    if a.tag() == Tag::Float && b.tag() == Tag::Float {
        return Some(holds(comparison, float(a), float(b)));
    }
    if a.tag() == Tag::Float && b.tag() == Tag::Int {
        return Some(holds(comparison, float(a), b.payload() as i64 as f64));
    }
    // Strings whose first bytes differ, and cannot both start a number, are ordered by those bytes.
    let (a, b) = a.as_str().zip(b.as_str()).filter(|_| !site.is_temp(A) && !site.is_temp(B))?;
    let (x, y) = (*a.first()?, *b.first()?);
    let is_decided = (x != y || (a.len() == 1 && b.len() == 1)) && x.max(y) > b'9';
    is_decided.then(|| holds(comparison, x, y))
}

#[inline(always)]
pub fn identical<const WHERE: u8>(site: Site) -> Option<bool> {
    let (a, b) = pair::<WHERE>(site);
    if let Some((a, b)) = a.as_int().zip(b.as_int()) {
        return Some(a == b);
    }
    (is_plain(a) && (WHERE == SLOT_AND_LITERAL || (is_plain(b) && !site.is_temp(B)))).then_some(())?;
    let is_same = match a.as_str().zip(b.as_str()) {
        Some((a, b)) if a.address() == b.address() => true,
        Some((a, b)) if a.len() != b.len() || a.first() != b.first() => false,
        Some((a, _)) => (a.len() <= 1).then_some(true)?,
        None if a.tag() != b.tag() => false,
        None => (a.tag() == Tag::Object).then(|| a.payload() == b.payload())?,
    };
    let_go(site).and(Some(is_same))
}

/// A concatenation whose result is its first operand, of a short string that need not be freed.
#[inline(always)]
pub fn append_few(site: Site) -> Option<()> {
    let (head, tail) = (site.slot(A).as_str_mut()?, site.peek(B).as_str()?);
    let is_kept = !site.is_temp(B) || tail.ref_count() > 1;
    (is_kept && head.address() != tail.address() && head.push_few(tail)).then_some(())?;
    (!site.is_temp(B) || site.slot(B).release_if_shared()).then_some(())
}

#[inline(always)]
pub fn length(site: Site, of: impl FnOnce(&Value) -> Option<usize>) -> Option<()> {
    let (dst, length) = (vacant(site)?, of(site.slot(A))?);
    let_go(site).and_then(|()| put(dst, length))
}

/// `$array[] = $value`, or the same in a literal. Operand `value` is not an array that may be that very one.
#[inline(always)]
pub fn push(site: Site, array: &mut Value, value: usize) -> Option<()> {
    let array = array.as_array_mut().filter(|array| array.has_room_to_push())?;
    (site.is_temp(value) || site.peek(value).tag() != Tag::Array).then_some(())?;
    array.push(take_plain(site, value)?).then_some(())
}

#[inline(always)]
pub fn spaceship(site: Site) -> Option<()> {
    put(vacant(site)?, site.peek(A).as_int()?.cmp(&site.peek(B).as_int()?) as i64)
}

/// Consumes operand `a`, unless that would free something. It must be the last step that can decline.
#[inline(always)]
pub fn let_go(site: Site) -> Option<()> {
    (!site.is_temp(A) || site.slot(A).release_if_shared()).then_some(())
}

/// Stores what `test` says of operand `a`, which is a slot, as it is for each test that follows.
#[inline(always)]
pub fn predicate(site: Site, test: impl FnOnce(Site) -> Option<bool>) -> Option<()> {
    put(vacant(site)?, test(site)?)
}

/// The truth of null or a boolean. One `match` with [`other_truth`] would become an indirect jump.
#[inline(always)]
pub fn boolean(site: Site) -> Option<bool> {
    let tag = site.slot(A).tag();
    (Tag::Null..=Tag::True).contains(&tag).then_some(tag == Tag::True)
}

#[inline(always)]
pub fn other_truth(site: Site) -> Option<bool> {
    let value = site.slot(A);
    if let Some(int) = value.as_int() {
        return Some(int != 0);
    }
    let is_truthy = match value.as_array() {
        Some(array) => !array.is_empty(),
        None => (value.tag() == Tag::Object).then_some(true)?,
    };
    let_go(site).and(Some(is_truthy))
}

#[inline(always)]
pub fn truth(site: Site) -> Option<bool> {
    boolean(site).or_else(|| other_truth(site))
}

#[inline(always)]
pub fn has_type(site: Site) -> Option<bool> {
    let has_type = site.op.x >> site.slot(A).tag() as u32 & 1 != 0;
    is_plain(site.slot(A)).then(|| let_go(site))?.and(Some(has_type))
}

#[inline(always)]
pub fn is_set(site: Site) -> Option<bool> {
    let is_set = !site.slot(A).dereferenced().is_null();
    let_go(site).and(Some(is_set))
}

/// Once the cache has an entry, the name is known to raise no error.
#[inline(always)]
pub fn instance_of(site: Site) -> Option<bool> {
    let value = site.slot(A);
    let is_instance = match value.as_object() {
        Some(object) => site.op.cache.get_for(Class::of(object))? == 1,
        None => (is_plain(value) && site.op.cache.key.get() != 0).then_some(false)?,
    };
    let_go(site).and(Some(is_instance))
}

#[inline(always)]
pub fn isset_prop(site: Site) -> Option<bool> {
    let value = cached_property(site)?;
    let is_set = is_plain(value).then(|| !value.is_null())?;
    let_go(site).and(Some(is_set))
}

/// `$i++` or `$i--` on a variable, with no result.
#[inline(always)]
pub fn step(site: Site, by: i64) -> Option<()> {
    let variable = site.slot(A);
    put(variable, variable.as_int().and_then(|int| int.checked_add(by)).or_else(declined)?)
}

#[inline(always)]
fn is_plain(value: &Value) -> bool {
    !matches!(value.tag(), Tag::Undef | Tag::Ref)
}

#[inline(always)]
fn plain_copy(value: &Value) -> Option<Value> {
    if is_plain(value) { Some(value.clone()) } else { declined() }
}

/// Gives the instruction's result from inside operand `a`, which therefore outlives the instruction.
#[inline(always)]
fn put_member(site: Site, dst: *mut Value, member: &Value) -> Option<()> {
    is_plain(member).then(|| let_go(site)).flatten().or_else(declined)?;
    put(dst, member.clone())
}

#[inline(always)]
fn take_plain(site: Site, index: usize) -> Option<Value> {
    // SAFETY: a temporary is consumed once.
    if site.is_temp(index) { Some(unsafe { site.slot(index).moved() }) } else { plain_copy(site.peek(index)) }
}

#[inline(always)]
pub fn copy_literal(site: Site) -> Option<()> {
    put(vacant(site)?, site.literal(A).clone())
}

#[inline(always)]
pub fn copy_variable(site: Site) -> Option<()> {
    put(vacant(site)?, plain_copy(site.slot(A))?)
}

#[inline(always)]
pub fn move_temp(site: Site) -> Option<()> {
    let dst = vacant(site).filter(|_| site.slot(A).tag() != Tag::Ref)?;
    // SAFETY: a temporary is consumed once.
    put(dst, unsafe { site.slot(A).moved() })
}

/// A move into a variable whose old value lives on elsewhere.
#[inline(always)]
pub fn move_over_shared(site: Site) -> Option<()> {
    (is_plain(site.peek(A)) && !std::ptr::eq(site.dst(), site.peek(A))).then_some(())?;
    put(vacate(site)?, take_plain(site, A)?)
}

/// Empties the result's variable if that frees nothing. It must be the last step that can decline.
#[inline(always)]
fn vacate(site: Site) -> Option<*mut Value> {
    // SAFETY: a variable always holds a value.
    let old = (site.op.dst_kind == OperandKind::Borrowed).then(|| unsafe { &mut *site.dst() })?;
    (old.tag() != Tag::Ref && old.release_if_shared()).then_some(old)
}

#[inline(always)]
pub fn load_this(site: Site) -> Option<()> {
    put(vacant(site)?, site.header().this.as_object()?)
}

#[inline(always)]
pub fn send_var(site: Site) -> Option<()> {
    (!callee(site, B).takes_by_ref(site.op.x)).then(|| put(site.dst(), plain_copy(site.slot(A).dereferenced())?))?
}

#[inline(always)]
pub fn get_index<const WHERE: u8>(site: Site) -> Option<()> {
    let ((container, key), dst) = (pair::<WHERE>(site), vacant(site)?);
    let array = container.dereferenced().as_array().or_else(declined)?;
    put_member(site, dst, array.packed_row().get(key.as_int()? as usize)?)
}

/// A byte of a string.
#[inline(always)]
pub fn get_byte(site: Site) -> Option<()> {
    let (dst, byte) = (vacant(site)?, *site.slot(A).as_str()?.get(site.peek(B).as_int()? as usize)?);
    let_go(site).and_then(|()| put(dst, Str::byte(byte)))
}

/// A literal string key that is where it was last found.
#[inline(always)]
pub fn get_key(site: Site) -> Option<()> {
    let (dst, array) = (vacant(site)?, site.slot(A).as_array()?);
    put_member(site, dst, array.value_if_key_at(site.op.cache.key.get(), site.literal(B).as_str()?)?)
}

/// The element under a string that is not a temporary and cannot be an integer. It keeps the cache as `fast` does.
#[inline(always)]
fn named_element<'a>(site: Site) -> Option<Option<&'a Value>> {
    let (array, name) = (site.slot(A).dereferenced().as_array()?, site.peek(B).as_str()?);
    (!site.is_temp(B) && *name.first()? > b'9').then_some(())?;
    let Some(position) = array.position_of_very_name(name)? else { return Some(None) };
    if site.op.kinds[B] == OperandKind::Const && site.op.cache.key.replace(position) != position {
        site.op.cache.data.update(|moves| moves + 1);
    }
    array.value_if_key_at(position, name).map(Some)
}

#[inline(always)]
pub fn get_named(site: Site) -> Option<()> {
    put_member(site, vacant(site)?, named_element(site)??)
}

#[inline(always)]
pub fn get_named_quietly(site: Site) -> Option<()> {
    let dst = vacant(site)?;
    match named_element(site)? {
        Some(element) => put_member(site, dst, element),
        None => miss(site).and_then(|()| put(dst, Value::NULL)),
    }
}

#[inline(always)]
pub fn isset_named(site: Site) -> Option<bool> {
    match named_element(site)?.map(|element| !element.dereferenced().is_null()) {
        Some(is_set) => let_go(site).and(Some(is_set)),
        None => miss(site).and(Some(false)),
    }
}

#[inline(always)]
fn miss(site: Site) -> Option<()> {
    site.op.profile.mark(Profile::MISSING);
    let_go(site)
}

/// Stores over a number, null or boolean in a packed array that is not shared.
#[inline(always)]
pub fn set_index(site: Site) -> Option<()> {
    let array = site.borrowed_place()?.dereferenced_mut().as_array_mut()?;
    let element = array.unshared_packed_row()?.get_mut(site.peek(B).as_int()? as usize)?;
    let is_scalar = |value: &Value| !value.is_undef() && !value.tag().is_counted();
    let value = site.peek(C);
    // SAFETY: a value that is not counted can be copied bit for bit.
    (is_scalar(element) && is_scalar(value)).then(|| put(element, unsafe { value.moved() }))?
}

#[inline(always)]
fn cached_property<'a>(site: Site) -> Option<&'a Value> {
    let object = site.slot(A).as_object().or_else(declined)?;
    let offset = PropertyCache::decode(site.op.cache.get_for(Class::of(object))?).offset;
    // SAFETY: the offset is that of a slot in objects of this class.
    Some(unsafe { &*((object.address() + offset as usize) as *const Value) })
}

/// As [`get_prop`], for the first class that the site saw.
#[inline(always)]
pub fn get_prop_of_first(site: Site) -> Option<()> {
    let object = site.slot(A).as_object().or_else(declined)?;
    let offset = PropertyCache::decode(site.op.cache.get_first_for(Class::of(object))?).offset;
    // SAFETY: the offset is that of a slot in objects of this class.
    put(vacant(site)?, plain_copy(unsafe { &*((object.address() + offset as usize) as *const Value) })?)
}

/// Opens a call on an object of the first class that the site saw.
#[inline(always)]
pub fn init_method_of_first(site: Site) -> Option<Status> {
    let method = site.op.cache.get_first_for(Class::of(site.slot(A).as_object()?))?;
    // SAFETY: a temporary is consumed once.
    open(site, method, if site.is_temp(A) { unsafe { site.slot(A).moved() } } else { site.slot(A).clone() })
}

/// Reads a property of an object that is not a temporary.
#[inline(always)]
pub fn get_prop(site: Site) -> Option<()> {
    put(vacant(site)?, plain_copy(cached_property(site)?)?)
}

#[inline(always)]
pub fn get_prop_of_temp(site: Site) -> Option<()> {
    put_member(site, vacant(site)?, cached_property(site)?)
}

/// Of a class whose name is not `static`.
#[inline(always)]
pub fn fixed_static_prop(site: Site) -> Option<()> {
    // SAFETY: the data is null or a static property, which is never freed.
    let property = unsafe { (site.op.cache.data.get() as *const Value).as_ref() }?;
    put(vacant(site)?, plain_copy(property.dereferenced())?)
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
pub fn iter_init(site: Site) -> Option<()> {
    site.slot(A).as_array()?;
    let array = take_plain(site, A)?;
    put(site.dst().wrapping_add(1), 0_i64)?;
    put(site.dst(), array)
}

#[inline(always)]
pub fn iter_next(site: Site) -> Option<()> {
    let dst = vacant(site)?;
    put(dst, plain_copy(site.slot(A).as_array()?.packed_row().get(*position(site))?)?)?;
    *position(site) += 1;
    Some(())
}

/// The same over the last turn's value, in a hash table too, and at the end.
#[inline(always)]
pub fn iter_next_over_shared(site: Site) -> Option<Status> {
    let Some((found, value)) = site.slot(A).as_array()?.next_from(*position(site)) else { return Some(Status::JUMP) };
    let dst = vacant(site).or_else(|| vacate(site))?;
    *position(site) = found + 1;
    put(dst, value.copied()).and(Some(Status::DONE))
}

#[inline(always)]
pub fn iter_key(site: Site) -> Option<()> {
    let index = position(site).wrapping_sub(1);
    (index < site.slot(A).as_array()?.packed_row().len()).then(|| put(vacant(site)?, index))?
}
