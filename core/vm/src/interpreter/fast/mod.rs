//! The common cases of the common instructions, small enough to inline.
//!
//! Each either does the whole instruction, or gives `None` having changed nothing that the generic implementation would
//! notice. None runs PHP.

mod calls;
mod elements;
mod members;

pub use self::calls::*;
pub use self::elements::*;
pub use self::members::*;

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

use jitlab_bytecode::{Access, BinaryOp, Comparison, Opcode, UpdateOp};
use jitlab_runtime::{Array, Key, Kind, Object, Str, Tag, Value, number};

use super::leaf::holds;
use crate::call::callable::static_call_this;
use crate::call::frame::Frame;
use crate::code::cache::PropertyCache;
use crate::code::op::OperandKind;
use crate::generic::Site;
use crate::generic::elements::byte_at;
use crate::generic::iteration::position;
use crate::generic::members::{named_class, ready_class};
use crate::generic::site::{A, B, C, key_of};
use crate::generic::variables::named_global;
use crate::operators::arithmetic::{append, on_numbers, update_quietly};
use crate::tier::Status;
use crate::{Class, Function, Vm};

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

/// The same where an operand is null, a boolean, or a string that is all a number.
#[inline(always)]
pub fn arithmetic_on_scalars(site: Site) -> Option<Status> {
    use BinaryOp::{Add, Div, Mod, Mul, Sub};
    let op = site.op.opcode.binary().filter(|op| matches!(op, Add | Sub | Mul | Div | Mod))?;
    let (dst, result) = (Destination::of(site)?, on_numbers(op, &number_in(site.peek(A))?, &number_in(site.peek(B))?)?);
    site.release(A);
    site.release(B);
    dst.put(result)
}

/// For compiled code, which has no fast path for the types that it has seen.
#[inline(always)]
pub fn any_arithmetic(site: Site) -> Option<Status> {
    arithmetic(site).or_else(|| arithmetic_on_scalars(site))
}

#[inline(never)]
fn number_in(value: &Value) -> Option<Value> {
    match value.tag() {
        Tag::String => number::parse(value.as_str()?).map(Value::from),
        Tag::Int | Tag::Float => Some(value.clone()),
        Tag::Null | Tag::False => Some(0_i64.into()),
        Tag::True => Some(1_i64.into()),
        _ => None,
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
    // Both may be one slot, which must not be borrowed twice.
    if site.peek(A).payload() == site.peek(B).payload() {
        return None;
    }
    let tail = site.peek(B).as_str()?;
    site.slot(A).as_str_mut().filter(|head| !head.is_empty())?.push_bytes(tail);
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
            (Kind::Null, Kind::Null | Kind::Int(_) | Kind::Array(_) | Kind::Object(_))
            | (Kind::Int(_) | Kind::Array(_) | Kind::Object(_), Kind::Null)
                if is_harmless(site, a, A) && is_harmless(site, b, B) =>
            {
                let truths = [a.is_truthy(), b.is_truthy()];
                site.release(A);
                site.release(B);
                Some(holds(comparison, truths[0], truths[1]))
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
pub fn length(site: Site, of: impl FnOnce(&Value) -> Option<usize>) -> Option<Status> {
    let (dst, length) = (Destination::of(site)?, of(site.peek(A).dereferenced())?);
    site.release(A);
    dst.put(length)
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

/// A deprecated constant's slot holds no PHP value.
#[inline(always)]
pub fn constant(vm: &Vm, site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    let constant = vm.constant_in(site.named_constant().resolve(vm)).filter(|constant| !constant.is_deprecated())?;
    dst.put(constant.value().clone())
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
    (vm.request.rebinding.is_none() && site.is_temp(B) && site.peek(B).tag() == Tag::Ref).then_some(())?;
    drop(std::mem::replace(site.borrowed_place()?, take(site, B)));
    DONE
}
