//! Loose comparison.

use std::cmp::Ordering;

use jitlab_bytecode::{ClassKind, Comparison, FunctionFlags};
use jitlab_runtime::number::{self, Number};
use jitlab_runtime::{Array, Kind, Object, ObjectFlags, Value};
use jitlab_semantics::compare::{UNORDERED, compare_numbers, compare_strings, may_both_be_numeric};

use crate::builtin::closure;
use crate::class::handlers::scalar_of;
use crate::{Class, Level, Result, Vm};

/// How far a comparison has gone into its left operand. It finds a cycle by Brent's method, which needs no list.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    /// The address of the container that was entered at the last power of two.
    checkpoint: usize,
}

fn as_number(kind: Kind) -> Option<Number> {
    match kind {
        Kind::Int(int) => Some(Number::Int(int)),
        Kind::Float(float) => Some(Number::Float(float)),
        Kind::Resource(resource) => Some(Number::Int(resource.id().into())),
        _ => None,
    }
}

/// The two would be compared as text, and the text of a finite number is numeric.
#[inline(always)]
fn is_number_beside_word(number: &Value, word: &Value) -> bool {
    let is_number = number.as_int().is_some() || number.as_float().is_some_and(f64::is_finite);
    is_number && word.as_str().is_some_and(|text| text.first().is_none_or(|&first| first > b'9'))
}

impl Vm {
    /// `$a <=> $b`.
    #[inline]
    pub fn compare(&mut self, a: &Value, b: &Value) -> Result<Ordering> {
        let number = |value: &Value| value.as_int().map(Number::Int).or(value.as_float().map(Number::Float));
        match (number(a), number(b)) {
            (Some(a), Some(b)) => Ok(compare_numbers(a, b)),
            _ if let Some((a, b)) = a.as_str().zip(b.as_str()) => Ok(compare_strings(a, b)),
            _ if let Some((a, b)) = a.as_object().zip(b.as_object()) => self.compare_objects(a, b, Nesting::default()),
            _ => self.compare_nested(a, b, Nesting::default()),
        }
    }

    /// `$a == $b`.
    #[inline]
    pub fn loosely_equal(&mut self, a: &Value, b: &Value) -> Result<bool> {
        match a.as_str().zip(b.as_str()) {
            Some((a, b)) if !may_both_be_numeric(a, b) => Ok(a == b),
            _ if is_number_beside_word(a, b) || is_number_beside_word(b, a) => Ok(false),
            _ => self.compare(a, b).map(Ordering::is_eq),
        }
    }

    #[inline]
    pub(crate) fn test(&mut self, comparison: Comparison, a: &Value, b: &Value) -> Result<bool> {
        Ok(match comparison {
            Comparison::Identical => a.is_identical(b),
            Comparison::NotIdentical => !a.is_identical(b),
            Comparison::Equal => self.loosely_equal(a, b)?,
            Comparison::NotEqual => !self.loosely_equal(a, b)?,
            Comparison::Less => self.compare(a, b)?.is_lt(),
            Comparison::LessOrEqual => self.compare(a, b)?.is_le(),
        })
    }

    fn enter(&mut self, outer: Nesting, address: usize, kind: &str) -> Result<Nesting> {
        if address == outer.checkpoint {
            return Err(self.error("Nesting level too deep - recursive dependency?"));
        }
        if !self.can_recurse(outer.depth) {
            return Err(self.error(format!("Maximum call stack size reached during {kind} comparison")));
        }
        let depth = outer.depth + 1;
        Ok(Nesting { depth, checkpoint: if depth.is_power_of_two() { address } else { outer.checkpoint } })
    }

    fn compare_nested(&mut self, a: &Value, b: &Value, nesting: Nesting) -> Result<Ordering> {
        Ok(match (a.kind(), b.kind()) {
            (Kind::Str(a), Kind::Str(b)) => compare_strings(a, b),
            (Kind::Null, Kind::Str(text)) => 0.cmp(&text.len()),
            (Kind::Str(text), Kind::Null) => text.len().cmp(&0),
            (Kind::Null | Kind::Bool(_), _) | (_, Kind::Null | Kind::Bool(_)) => a.is_truthy().cmp(&b.is_truthy()),
            (Kind::Array(a), Kind::Array(b)) => self.compare_arrays(&a.clone(), &b.clone(), nesting)?,
            (Kind::Object(a), Kind::Object(b)) => self.compare_objects(a, b, nesting)?,
            (Kind::Object(object), _) => match self.stand_in(&object.clone(), b)? {
                Some(a) => self.compare_nested(&a, b, nesting)?,
                None => UNORDERED,
            },
            (_, Kind::Object(object)) => match self.stand_in(&object.clone(), a)? {
                Some(b) => self.compare_nested(a, &b, nesting)?,
                None if Class::of(object).kind == ClassKind::Enum => UNORDERED,
                None => Ordering::Less,
            },
            (Kind::Array(_), _) => Ordering::Greater,
            (_, Kind::Array(_)) => Ordering::Less,
            (Kind::Float(float), _) | (_, Kind::Float(float)) if float.is_nan() => UNORDERED,
            (x, y) => {
                let numeric = |kind| if let Kind::Str(text) = kind { number::parse(text) } else { as_number(kind) };
                match numeric(x).zip(numeric(y)) {
                    Some((x, y)) => compare_numbers(x, y),
                    None => self.to_str(a)?[..].cmp(&self.to_str(b)?),
                }
            }
        })
    }

    /// What an object counts as beside `other`, which is not one.
    fn stand_in(&mut self, object: &Object, other: &Value) -> Result<Option<Value>> {
        let class = Class::of(object);
        match other.kind() {
            Kind::Str(_) if class.magic.to_string.is_some() => Ok(Some(self.to_str(&object.into())?.into())),
            Kind::Int(_) if let Some(text) = scalar_of(object) => Ok(Some(self.to_int(&text)?.into())),
            Kind::Float(_) if let Some(text) = scalar_of(object) => Ok(Some(self.to_float(&text)?.into())),
            Kind::Int(_) | Kind::Float(_) if class.kind != ClassKind::Enum => {
                self.raise(
                    Level::Notice,
                    format!(
                        "Object of class {} could not be converted to {}",
                        class.display_name(),
                        crate::type_name(other)
                    ),
                )?;
                Ok(Some(1_i64.into()))
            }
            _ => Ok(None),
        }
    }

    fn compare_arrays(&mut self, a: &Array, b: &Array, nesting: Nesting) -> Result<Ordering> {
        if a.len() != b.len() || a.address() == b.address() {
            return Ok(a.len().cmp(&b.len()));
        }
        let inner = self.enter(nesting, a.address(), "array")?;
        self.compare_entries(a, b, inner)
    }

    fn compare_entries(&mut self, a: &Array, b: &Array, nesting: Nesting) -> Result<Ordering> {
        if a.len() != b.len() {
            return Ok(a.len().cmp(&b.len()));
        }
        for (key, value) in a.iter() {
            let Some(other) = b.get(key) else { return Ok(UNORDERED) };
            let order = self.compare_members(value, other, nesting)?;
            if order.is_ne() {
                return Ok(order);
            }
        }
        Ok(Ordering::Equal)
    }

    /// Two elements or properties, which a comparison of their own may move.
    #[inline(always)]
    fn compare_members(&mut self, a: &Value, b: &Value, nesting: Nesting) -> Result<Ordering> {
        match (a.kind(), b.kind()) {
            (Kind::Int(a), Kind::Int(b)) => Ok(a.cmp(&b)),
            (Kind::Str(a), Kind::Str(b)) if a.address() == b.address() => Ok(Ordering::Equal),
            (Kind::Str(a), Kind::Str(b)) => Ok(compare_strings(a, b)),
            _ => self.compare_nested(&a.copied(), &b.copied(), nesting),
        }
    }

    /// For objects of one class that have only its declared properties.
    fn compare_slots(&mut self, a: &Object, b: &Object, nesting: Nesting) -> Result<Ordering> {
        for property in Class::of(a).slots.iter().flatten() {
            let [x, y] = [a, b].map(|object| &object.slots()[property.slot]);
            let order = match (x.is_undef(), y.is_undef()) {
                (false, false) => self.compare_members(x, y, nesting)?,
                (true, true) => Ordering::Equal,
                _ => UNORDERED,
            };
            if order.is_ne() {
                return Ok(order);
            }
        }
        Ok(Ordering::Equal)
    }

    fn compare_objects(&mut self, a: &Object, b: &Object, nesting: Nesting) -> Result<Ordering> {
        if a.address() == b.address() {
            return Ok(Ordering::Equal);
        }
        if let Some(order) = self.own_order(a, b)? {
            return Ok(order);
        }
        if Class::of(a) != Class::of(b) || Class::of(a).kind == ClassKind::Enum {
            return Ok(UNORDERED);
        }
        if self.is_closure(a) {
            let (a, b) = (closure::callable(a), closure::callable(b));
            let is_same = a.function.address() == b.function.address() && a.this.payload() == b.this.payload();
            let is_named = !a.function.flags.contains(FunctionFlags::CLOSURE);
            return Ok(if is_same && is_named { Ordering::Equal } else { UNORDERED });
        }
        let inner = self.enter(nesting, a.address(), "object")?;
        let contents = |object: &Object| Class::of(object).handlers().contents.map(|contents| contents(object));
        if let Some(left) = contents(a)
            && let Some(right) = contents(b)
        {
            let order = self.compare_entries(&left, &right, inner)?;
            if order.is_ne() {
                return Ok(order);
            }
        }
        let mut real = |object: &Object| match object.has_flag(ObjectFlags::LAZY | ObjectFlags::PROXY) {
            true => self.initialize_lazy(object),
            false => Ok(object.clone()),
        };
        let (a, b) = (real(a)?, real(b)?);
        let is_plain = |object: &Object| {
            let class = Class::of(object);
            object.dynamic_properties().is_none() && class.handlers().to_array.is_none() && class == Class::of(&a)
        };
        if is_plain(&a) && is_plain(&b) {
            return self.compare_slots(&a, &b, inner);
        }
        let (a, b) = (self.to_array(&a.into()), self.to_array(&b.into()));
        self.compare_entries(&a, &b, inner)
    }
}
