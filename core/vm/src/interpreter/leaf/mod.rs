//! The commonest cases of all, which call nothing, so that their handlers need save no registers.
//!
//! Each either does the whole instruction, or changes nothing and leaves it to [`super::fast`].

mod elements;
mod members;

pub use self::elements::*;
pub use self::members::*;

use std::hint::cold_path;

use jitlab_bytecode::{BinaryOp, CastKind, Comparison};
use jitlab_runtime::{ObjectFlags, Str, Tag, Value};
use jitlab_semantics::arithmetic::on_floats;

use super::fast::{callee, open};
use crate::Class;
use crate::code::op::OperandKind;
use crate::generic::Site;
use crate::generic::iteration::position;
use crate::generic::site::{A, B, C};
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
    (site.peek(A).as_str()?.address() != site.peek(B).as_str()?.address()).then_some(())?;
    let (head, tail) = (site.slot(A).as_str_mut()?, site.peek(B).as_str()?);
    let is_kept = !site.is_temp(B) || tail.ref_count() > 1;
    (is_kept && head.push_few(tail)).then_some(())?;
    (!site.is_temp(B) || site.slot(B).release_if_shared()).then_some(())
}

#[inline(always)]
pub fn length(site: Site, of: impl FnOnce(&Value) -> Option<usize>) -> Option<()> {
    let (dst, length) = (vacant(site)?, of(site.slot(A))?);
    let_go(site).and_then(|()| put(dst, length))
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
        None => (!value.as_object()?.has_flag(ObjectFlags::OWN_TRUTH)).then_some(true)?,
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

/// A cast to the type that the value has, which is not a float.
#[inline(always)]
pub fn cast_to_same(site: Site) -> Option<()> {
    let is_same = match CastKind::decode(site.op.x) {
        CastKind::Bool => matches!(site.slot(A).tag(), Tag::False | Tag::True),
        CastKind::Int => site.slot(A).tag() == Tag::Int,
        CastKind::String => site.slot(A).tag() == Tag::String,
        CastKind::Array => site.slot(A).tag() == Tag::Array,
        CastKind::Float | CastKind::Object => false,
    };
    is_same.then(|| put(vacant(site)?, take_plain(site, A)?))?
}
