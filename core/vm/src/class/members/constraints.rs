//! The types of properties, and of the references that typed properties hold.

use jitlab_bytecode::{Instr, Literal, Opcode};
use jitlab_runtime::{Object, Ref, Value};

use crate::call::frame::Frame;
use crate::class::Property;
use crate::{Result, Thrown, Vm, type_name};

impl Property {
    /// The first typed property that holds the reference.
    pub(crate) fn constraining(reference: &Ref) -> Option<&'static Self> {
        // SAFETY: the only constraints are properties, which outlive every request that uses them.
        unsafe { reference.constraint().cast::<Self>().as_ref() }
    }

    /// Every typed property that holds the reference.
    pub(crate) fn all_constraining(reference: &Ref) -> impl Iterator<Item = &'static Self> + use<> {
        // SAFETY: as above.
        reference.constraints().map(|property| unsafe { &*property.cast::<Self>() })
    }

    /// `Class::$name of type T`.
    pub(crate) fn with_type(&self) -> String {
        format!("{} of type {}", self.full_name(), self.ty.as_ref().map_or("", |ty| &ty.decl.text))
    }
}

impl Vm {
    /// `holder` is how the message names the property.
    pub(crate) fn conform_to_property(
        &mut self,
        property: &Property,
        mut value: Value,
        strict: bool,
        holder: &str,
    ) -> Result<Value> {
        let Some(ty) = &property.ty else { return Ok(value) };
        if self.conform(ty, &mut value, strict)? {
            return Ok(value);
        }
        Err(self.type_error(format!("Cannot assign {} to {holder} {}", type_name(&value), property.with_type())))
    }

    /// PHP's assignment: through a reference, and subject to its type. Gives the value as it was stored.
    ///
    /// # Safety
    /// `place` points at a value.
    pub(crate) unsafe fn assign(&mut self, place: *mut Value, value: Value) -> Result<Value> {
        // SAFETY: as the caller promises.
        let place = unsafe { &mut *place };
        match place.as_reference() {
            Some(reference) => self.assign_reference(&reference.clone(), value),
            None => {
                *place = value.clone();
                Ok(value)
            }
        }
    }

    /// Assigns to a by-reference argument.
    pub fn assign_reference(&mut self, reference: &Ref, mut value: Value) -> Result<Value> {
        if !reference.constraint().is_null() {
            value = self.conform_to_reference(reference, value)?;
        }
        reference.replace(value.clone());
        Ok(value)
    }

    /// Each of the reference's types must take the value, and all must coerce it alike.
    fn conform_to_reference(&mut self, reference: &Ref, value: Value) -> Result<Value> {
        let mut agreed: Option<(&Property, Value)> = None;
        for property in Property::all_constraining(reference) {
            let holder = self.describe_holder(property, "reference held by property");
            let coerced = self.conform_to_property(property, value.clone(), self.is_strict(), holder)?;
            match &agreed {
                Some((first, earlier)) if earlier.tag() != coerced.tag() => {
                    return Err(self.inconsistent_coercion(&value, first, property));
                }
                Some(_) => {}
                None => agreed = Some((property, coerced)),
            }
        }
        Ok(agreed.map_or(value, |(_, coerced)| coerced))
    }

    #[cold]
    fn inconsistent_coercion(&mut self, value: &Value, first: &Property, second: &Property) -> Thrown {
        self.type_error(format!(
            "Cannot assign {} to reference held by property {} and property {}, as this would result in an \
             inconsistent type conversion",
            type_name(value),
            first.with_type(),
            second.with_type()
        ))
    }

    /// A typed static property is always a reference, which a message mentions only if the program came by another way.
    pub(crate) fn describe_holder(&self, property: &Property, through_reference: &'static str) -> &'static str {
        let came_by_name = self.frames().next().and_then(Frame::place_in_code).is_some_and(|(code, pc)| {
            let previous = code.code[..pc].last();
            let names_it = |instr: &Instr| {
                code.literal(instr.b)
                    .is_none_or(|name| matches!(name, Literal::Str(name) if name[..] == property.name[..]))
            };
            previous.is_some_and(|instr| instr.op == Opcode::StaticPropPlace && names_it(instr))
        });
        if property.is_static() && came_by_name { "property" } else { through_reference }
    }

    /// Stores in a declared property as `unserialize` does: whatever its visibility, hooks or `readonly`, with strict
    /// types, and in place of any reference that it holds.
    pub fn restore_property(&mut self, object: &Object, property: &'static Property, value: Value) -> Result<()> {
        let coerced = self.conform_to_property(property, value.copied(), true, "property")?;
        let Some(reference) = value.as_reference() else {
            property.store(object, coerced);
            return Ok(());
        };
        self.coerce_reference(property, reference, coerced)?;
        property.store(object, value);
        Ok(())
    }

    /// Gives a reference the value that `property` has made of it, unless another property's type holds it.
    fn coerce_reference(&mut self, property: &Property, reference: &Ref, coerced: Value) -> Result<()> {
        let value = reference.get();
        if let Some(other) = Property::constraining(reference).filter(|_| coerced.tag() != value.tag()) {
            return Err(self.type_error(format!(
                "Reference with value of type {} held by property {} is not compatible with property {}",
                type_name(&value),
                other.with_type(),
                property.with_type()
            )));
        }
        reference.replace(coerced);
        Ok(())
    }

    /// Makes a typed property's place hold `reference`, which takes on the property's type.
    pub(crate) fn bind_property(
        &mut self,
        property: &'static Property,
        place: &mut Value,
        reference: &Ref,
    ) -> Result<()> {
        let value = reference.get();
        // Calling `__toString` here could move the place.
        let strict = self.is_strict() || value.as_object().is_some();
        let coerced = self.conform_to_property(property, value, strict, "property")?;
        self.coerce_reference(property, reference, coerced)?;
        reference.add_constraint(std::ptr::from_ref(property).cast());
        if let Some(old) = std::mem::replace(place, reference.into()).as_reference() {
            old.remove_constraint(std::ptr::from_ref(property).cast());
        }
        Ok(())
    }
}
