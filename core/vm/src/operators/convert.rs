//! Conversions between PHP's types.

use jitlab_bytecode::CastKind;
use jitlab_runtime::number::{self, Number};
use jitlab_runtime::{Array, Key, Kind, Object, Str, Value};
use jitlab_semantics::key::integer_key;

use crate::class::handlers::{Purpose, scalar_of};
use crate::{Class, Level, Result, Vm};

/// The type of a value as error messages name it: `true`, `int`, or a class.
pub fn type_name(value: &Value) -> String {
    match value.kind() {
        Kind::Bool(truth) => truth.to_string(),
        _ => type_keyword(value),
    }
}

/// As [`type_name`], but with `bool`.
pub(crate) fn type_keyword(value: &Value) -> String {
    match value.kind() {
        Kind::Null => "null",
        Kind::Bool(_) => "bool",
        Kind::Int(_) => "int",
        Kind::Float(_) => "float",
        Kind::Str(_) => "string",
        Kind::Array(_) => "array",
        Kind::Object(object) => return Class::of(object).display_name().into_owned(),
        Kind::Resource(_) => "resource",
    }
    .to_owned()
}

/// What turning this float into an integer for an operator or a key must report.
pub(crate) fn float_to_int_complaint(float: f64) -> Option<(Level, String)> {
    let shown = || number::format_float(float, -1);
    if !number::fits_int(float) {
        return Some((Level::Warning, format!("The float {} is not representable as an int, cast occurred", shown())));
    }
    (float as i64 as f64 != float)
        .then(|| (Level::Deprecated, format!("Implicit conversion from float {} to int loses precision", shown())))
}

/// Whether the same table serves an object and an array, so that a cast from one to the other can share it.
fn has_only_plain_names(array: &Array) -> bool {
    let is_plain = |(key, value): (Key, &Value)| {
        matches!(key, Key::Str(name) if integer_key(name).is_none()) && value.as_reference().is_none()
    };
    array.has_had_only_names() && array.pointer() == 0 && array.iter().all(is_plain)
}

impl Vm {
    /// `(string) $value`.
    #[inline]
    pub fn to_str(&mut self, value: &Value) -> Result<Str> {
        match value.kind() {
            Kind::Str(text) => Ok(text.clone()),
            Kind::Int(int) => Ok(number::int_to_str(int)),
            _ => self.other_to_str(value),
        }
    }

    fn other_to_str(&mut self, value: &Value) -> Result<Str> {
        match value.kind() {
            Kind::Bool(true) => Ok(Str::byte(b'1')),
            Kind::Float(float) => {
                if float.is_nan() {
                    self.warn("unexpected NAN value was coerced to string")?;
                }
                Ok(number::format_float(float, self.request.precision).into())
            }
            Kind::Array(_) => self.warn("Array to string conversion").map(|()| "Array".into()),
            Kind::Resource(resource) => Ok(format!("Resource id #{}", resource.id()).into()),
            Kind::Object(object) => match Class::of(object).magic.to_string {
                Some(method) => {
                    let text = self.call_on(&object.clone(), method, [])?;
                    self.to_str(&text)
                }
                None => Err(self.error(format!(
                    "Object of class {} could not be converted to string",
                    Class::of(object).display_name()
                ))),
            },
            _ => Ok(Str::empty()),
        }
    }

    /// What `(int)` and `(float)` see: a string counts for its numeric prefix.
    #[inline]
    pub fn to_number(&mut self, value: &Value, target: &str) -> Result<Number> {
        value.as_int().map_or_else(|| self.any_to_number(value, target), |int| Ok(Number::Int(int)))
    }

    fn any_to_number(&mut self, value: &Value, target: &str) -> Result<Number> {
        Ok(match value.kind() {
            Kind::Int(int) => Number::Int(int),
            Kind::Float(float) => Number::Float(float),
            Kind::Str(text) => number::parse_prefix(text).map_or(Number::Int(0), |(number, _)| number),
            Kind::Resource(resource) => Number::Int(resource.id().into()),
            Kind::Object(object) if let Some(text) = scalar_of(object) => self.to_number(&text, target)?,
            Kind::Object(object) => {
                self.warn(format!(
                    "Object of class {} could not be converted to {target}",
                    Class::of(object).display_name()
                ))?;
                Number::Int(1)
            }
            _ => Number::Int(value.is_truthy().into()),
        })
    }

    /// `(int) $value`.
    pub fn to_int(&mut self, value: &Value) -> Result<i64> {
        match self.to_number(value, "int")? {
            Number::Int(int) => Ok(int),
            Number::Float(float) if value.dereferenced().as_str().is_some() => Ok(float as i64),
            Number::Float(float) => {
                if let Some((level @ Level::Warning, message)) = float_to_int_complaint(float) {
                    self.raise(level, message)?;
                }
                Ok(number::float_to_int(float))
            }
        }
    }

    /// `(float) $value`.
    pub fn to_float(&mut self, value: &Value) -> Result<f64> {
        let is_negative_zero =
            value.dereferenced().as_str().is_some_and(|text| text.trim_ascii_start().starts_with(b"-0"));
        self.to_number(value, "float")
            .map(|number| if is_negative_zero { -number.to_float().abs() } else { number.to_float() })
    }

    /// `(bool) $value`.
    #[inline]
    pub fn to_bool(&mut self, value: &Value) -> Result<bool> {
        if value.as_float().is_some_and(f64::is_nan) {
            self.warn("unexpected NAN value was coerced to bool")?;
        }
        Ok(value.is_truthy())
    }

    /// `origin` is the float, or the string that it came from.
    pub(crate) fn warn_if_precision_is_lost(&mut self, float: f64, origin: &Value) -> Result<()> {
        match (float_to_int_complaint(float), origin.as_str()) {
            (None, _) => Ok(()),
            (Some(_), Some(text)) => {
                self.deprecated(format!("Implicit conversion from float-string \"{text}\" to int loses precision"))
            }
            (Some((level, message)), None) => self.raise(level, message),
        }
    }

    /// `(array) $value`.
    pub fn cast_to_array(&mut self, value: &Value) -> Array {
        let own = value.dereferenced().as_object().and_then(|object| self.own_array(object, Purpose::Cast));
        own.unwrap_or_else(|| self.to_array(value))
    }

    /// As [`Self::cast_to_array`], but an object gives its properties even if its class has a form of its own.
    pub fn to_array(&self, value: &Value) -> Array {
        match value.kind() {
            Kind::Null => Array::new(),
            Kind::Array(array) => array.clone(),
            Kind::Object(object) if !self.is_closure(object) => {
                let object = crate::class::members::lazy::real_instance(object).unwrap_or(object);
                let (class, dynamic) = (Class::of(object), object.dynamic_properties());
                if let Some(all) = dynamic.filter(|all| class.slots.is_empty() && has_only_plain_names(all)) {
                    return all.clone();
                }
                let count = class.slots.len() + dynamic.map_or(0, Array::len);
                let mut array = if count == 0 { Array::new() } else { Array::with_room_for_keys(count) };
                for (property, value) in class.slots.iter().zip(object.slots()).filter(|(_, value)| !value.is_undef()) {
                    if let Some(property) = property {
                        array.insert(&property.key_in_array, value.element_copy());
                    }
                }
                // A lazy object keeps its own state among them, under integer keys.
                for (key, value) in dynamic.into_iter().flat_map(Array::iter) {
                    if let Key::Str(name) = key {
                        array.insert(name, value.element_copy());
                    }
                }
                array
            }
            _ => Array::from_iter([value.copied()]),
        }
    }

    /// `(object) $value`.
    pub fn to_object(&mut self, value: &Value) -> Object {
        if let Kind::Object(object) = value.kind() {
            return object.clone();
        }
        let class = self.standard_class();
        let object = self.new_object(class);
        if let Some(properties) = value.as_array().filter(|array| has_only_plain_names(array)) {
            object.set_dynamic_properties(properties.clone());
            return object;
        }
        object.with_dynamic_properties(|properties| match value.kind() {
            Kind::Null => {}
            Kind::Array(array) => {
                array.iter().for_each(|(key, value)| properties.insert(Key::Str(&key.to_str()), value.element_copy()))
            }
            _ => properties.insert_named("scalar", value.copied()),
        });
        object
    }

    pub fn cast(&mut self, kind: CastKind, value: &Value) -> Result<Value> {
        if matches!(kind, CastKind::Array | CastKind::Object) && value.as_float().is_some_and(f64::is_nan) {
            let target = if kind == CastKind::Array { "array" } else { "object" };
            self.warn(format!("unexpected NAN value was coerced to {target}"))?;
        }
        Ok(match kind {
            CastKind::Bool => self.to_bool(value)?.into(),
            CastKind::Int => self.to_int(value)?.into(),
            CastKind::Float => self.to_float(value)?.into(),
            CastKind::String => self.to_str(value)?.into(),
            CastKind::Array => self.cast_to_array(value).into(),
            CastKind::Object => self.to_object(value).into(),
        })
    }

    /// An integer or a string, to be given to `Key::from`. Diagnostics wait for the end of the instruction.
    /// `context` ends the message for a value that cannot be a key, as in "on array" or "in unset on ArrayObject".
    pub fn to_key(&mut self, value: &Value, context: &str) -> Result<Value> {
        Ok(match value.kind() {
            Kind::Int(_) | Kind::Str(_) => value.copied(),
            Kind::Bool(truth) => i64::from(truth).into(),
            Kind::Null => {
                self.raise_later(
                    Level::Deprecated,
                    "Using null as an array offset is deprecated, use an empty string instead".to_owned(),
                );
                Str::empty().into()
            }
            Kind::Float(float) => {
                if let Some((level, message)) = float_to_int_complaint(float) {
                    self.raise_later(level, message);
                }
                number::float_to_int(float).into()
            }
            Kind::Resource(resource) => {
                self.raise_later(
                    Level::Warning,
                    format!("Resource ID#{0} used as offset, casting to integer ({0})", resource.id()),
                );
                i64::from(resource.id()).into()
            }
            _ if let Some(container) = context.strip_prefix("in unset") => {
                let container = if container.is_empty() { " on array" } else { container };
                return Err(self.type_error(format!("Cannot unset offset of type {}{container}", type_keyword(value))));
            }
            _ => return Err(self.type_error(format!("Cannot access offset of type {} {context}", type_keyword(value)))),
        })
    }

    /// `count($value)`.
    pub fn count(&mut self, value: &Value) -> Result<i64> {
        match value.kind() {
            Kind::Array(array) => Ok(array.len() as i64),
            Kind::Object(object) if let Some(count) = Class::of(object).handlers().count => Ok(count(object) as i64),
            Kind::Object(object) if Class::of(object).is_named(b"Countable") => {
                let count = self.call_method(&object.clone(), "count", [])?;
                self.to_int(&count)
            }
            _ => Err(self.type_error(format!(
                "count(): Argument #1 ($value) must be of type Countable|array, {} given",
                type_name(value)
            ))),
        }
    }
}
