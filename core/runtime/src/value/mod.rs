//! A PHP value: two machine words, a payload and a tag.

pub(crate) mod reference;
pub(crate) mod resource;
pub(crate) mod string;

use std::mem::{ManuallyDrop, transmute};

use crate::{Array, Object, Ref, Resource, Str};

/// A whole word, so that a value is always copied as two plain words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u64)]
pub enum Tag {
    Undef,
    Null,
    False,
    True,
    Int,
    Float,
    /// Points at another value, which it does not own.
    Place,
    /// A pointer that only the engine understands.
    Opaque,
    String,
    Array,
    Object,
    Resource,
    Ref,
}

impl Tag {
    /// Set in each tag whose payload points at a block that starts with a 32-bit count.
    pub const COUNTED_BIT: u64 = 8;

    pub const ALL: [Self; 13] = {
        use Tag::{Array, False, Float, Int, Null, Object, Opaque, Place, Ref, Resource, String, True, Undef};
        [Undef, Null, False, True, Int, Float, Place, Opaque, String, Array, Object, Resource, Ref]
    };

    #[inline(always)]
    pub fn is_counted(self) -> bool {
        self as u64 & Self::COUNTED_BIT != 0
    }

    #[inline(always)]
    pub fn bit(self) -> u16 {
        1 << self as u64
    }
}

#[repr(C)]
pub struct Value {
    pub(crate) payload: *mut u8,
    pub(crate) tag: Tag,
}

/// What a value is, for `match`. References are looked through, and whatever is not a PHP value is `Null`.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(&'a Str),
    Array(&'a Array),
    Object(&'a Object),
    Resource(&'a Resource),
}

macro_rules! handle {
    ($type:ident, $tag:ident, $as_ref:ident, $into:ident $(, $as_mut:ident)?) => {
        impl Value {
            #[inline(always)]
            pub fn $as_ref(&self) -> Option<&$type> {
                // SAFETY: under this tag the payload is that handle, which is a transparent pointer.
                (self.tag == Tag::$tag).then(|| unsafe { &*(&raw const self.payload).cast::<$type>() })
            }

            #[inline(always)]
            pub fn $into(self) -> Result<$type, Self> {
                if self.tag != Tag::$tag {
                    return Err(self);
                }
                // SAFETY: as above, and the handle takes over the count.
                Ok(unsafe { transmute::<*mut u8, $type>(ManuallyDrop::new(self).payload) })
            }

            $(
                #[inline(always)]
                pub fn $as_mut(&mut self) -> Option<&mut $type> {
                    // SAFETY: as above.
                    (self.tag == Tag::$tag).then(|| unsafe { &mut *(&raw mut self.payload).cast::<$type>() })
                }
            )?
        }

        impl From<$type> for Value {
            #[inline(always)]
            fn from(handle: $type) -> Self {
                Self { payload: ManuallyDrop::new(handle).0.as_ptr().cast(), tag: Tag::$tag }
            }
        }

        impl From<&$type> for Value {
            #[inline(always)]
            fn from(handle: &$type) -> Self {
                handle.clone().into()
            }
        }

        impl $type {
            #[inline(always)]
            pub fn ref_count(&self) -> u32 {
                // SAFETY: a live block starts with its count.
                unsafe { self.0.cast::<u32>().read() }
            }

            /// The count of a constant wanders around a large number, and means nothing.
            pub fn is_counted(&self) -> bool {
                self.ref_count() < $crate::memory::arena::IMMORTAL_COUNT / 2
            }

            /// The identity of the block.
            #[inline(always)]
            pub fn address(&self) -> usize {
                self.0.as_ptr() as usize
            }
        }

        impl Clone for $type {
            #[inline(always)]
            fn clone(&self) -> Self {
                // SAFETY: a live block starts with its count.
                unsafe { *self.0.cast::<u32>().as_ptr() += 1 };
                Self(self.0)
            }
        }

        impl Drop for $type {
            #[inline(always)]
            fn drop(&mut self) {
                drop(Value { payload: self.0.as_ptr().cast(), tag: Tag::$tag });
            }
        }
    };
}

handle!(Str, String, as_str, into_str, as_str_mut);
handle!(Array, Array, as_array, into_array, as_array_mut);
handle!(Object, Object, as_object, into_object);
handle!(Resource, Resource, as_resource, into_resource);
handle!(Ref, Ref, as_reference, into_reference);

impl Value {
    pub const UNDEF: Self = Self::bare(Tag::Undef);
    pub const NULL: Self = Self::bare(Tag::Null);
    pub const FALSE: Self = Self::bare(Tag::False);
    pub const TRUE: Self = Self::bare(Tag::True);

    /// The payload of an undefined property that has never had a value, as opposed to one that was unset.
    pub const NEVER_SET: u64 = 1;

    /// An undefined value that says why it is undefined.
    pub const fn undefined_because(reason: u64) -> Self {
        Self { payload: reason as *mut u8, tag: Tag::Undef }
    }

    #[inline(always)]
    pub fn was_never_set(&self) -> bool {
        self.is_undef() && self.payload() == Self::NEVER_SET
    }

    const fn bare(tag: Tag) -> Self {
        Self { payload: std::ptr::null_mut(), tag }
    }

    /// # Safety
    /// The payload is what the tag says, and the value takes over one count of it.
    #[inline(always)]
    pub unsafe fn from_raw(payload: u64, tag: Tag) -> Self {
        Self { payload: payload as *mut u8, tag }
    }

    #[inline(always)]
    pub fn place(target: *mut Value) -> Self {
        Self { payload: target.cast(), tag: Tag::Place }
    }

    #[inline(always)]
    pub fn opaque<T>(pointer: *const T) -> Self {
        Self { payload: pointer.cast_mut().cast(), tag: Tag::Opaque }
    }

    #[inline(always)]
    pub fn tag(&self) -> Tag {
        self.tag
    }

    #[inline(always)]
    pub fn payload(&self) -> u64 {
        self.payload as u64
    }

    #[inline(always)]
    pub fn is_undef(&self) -> bool {
        self.tag == Tag::Undef
    }

    /// Null or undefined.
    #[inline(always)]
    pub fn is_null(&self) -> bool {
        self.tag <= Tag::Null
    }

    #[inline(always)]
    pub fn as_int(&self) -> Option<i64> {
        (self.tag == Tag::Int).then_some(self.payload as i64)
    }

    #[inline(always)]
    pub fn as_float(&self) -> Option<f64> {
        (self.tag == Tag::Float).then_some(f64::from_bits(self.payload as u64))
    }

    /// What a reference holds, or the value itself. Clone it before anything that may run PHP.
    #[inline(always)]
    pub fn dereferenced(&self) -> &Value {
        match self.as_reference() {
            // SAFETY: the reference outlives `self`, and callers do not keep the result across a write to it.
            Some(reference) => unsafe { &*reference.value_ptr() },
            None => self,
        }
    }

    /// Where an assignment to this value goes.
    #[inline(always)]
    pub fn dereferenced_mut(&mut self) -> &mut Value {
        match self.as_reference() {
            // SAFETY: as for `dereferenced`.
            Some(reference) => unsafe { &mut *reference.value_ptr() },
            None => self,
        }
    }

    /// A copy that takes over this value's count.
    ///
    /// It is read as two words. One wide load would have to wait until the two stores that made the value had left the
    /// processor's store buffer.
    ///
    /// # Safety
    /// This value is not used or dropped afterwards.
    #[inline(always)]
    pub unsafe fn moved(&self) -> Value {
        // SAFETY: a reference is valid to read.
        Self { payload: unsafe { (&raw const self.payload).read_volatile() }, tag: self.tag }
    }

    /// A copy that is not a reference.
    #[inline(always)]
    pub fn copied(&self) -> Value {
        self.dereferenced().clone()
    }

    #[inline(always)]
    pub fn into_dereferenced(self) -> Value {
        if self.tag == Tag::Ref { self.copied() } else { self }
    }

    /// A copy for another array or object: a reference stays one only if something else shares it.
    #[inline(always)]
    pub fn element_copy(&self) -> Value {
        match self.as_reference() {
            Some(reference) if reference.ref_count() == 1 => self.copied(),
            _ => self.clone(),
        }
    }

    /// Turns this value into a reference, if it is not one. Undefined becomes null.
    #[inline]
    pub fn make_reference(&mut self) -> &Ref {
        if self.tag != Tag::Ref {
            let value = self.take();
            *self = Ref::new(if value.is_undef() { Value::NULL } else { value }).into();
        }
        self.as_reference().expect("it was just made a reference")
    }

    /// Gives up this value's count and leaves it undefined, unless that would free something. Tells whether it holds no
    /// count now.
    #[inline(always)]
    pub fn release_if_shared(&mut self) -> bool {
        // SAFETY: the value is made undefined if it had a count.
        let is_released = unsafe { self.give_up_shared_count() };
        if is_released && self.tag.is_counted() {
            self.tag = Tag::Undef;
        }
        is_released
    }

    /// As [`Self::release_if_shared`], leaving the value's bits as they are.
    ///
    /// # Safety
    /// If this succeeds, the value is not used or dropped afterwards.
    #[inline(always)]
    pub unsafe fn give_up_shared_count(&self) -> bool {
        if self.tag.is_counted() {
            // SAFETY: a counted payload points at a live block that starts with its count.
            let count = unsafe { &mut *self.payload.cast::<u32>() };
            if *count == 1 {
                return false;
            }
            *count -= 1;
        }
        true
    }

    #[inline(always)]
    pub fn take(&mut self) -> Value {
        std::mem::replace(self, Self::UNDEF)
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind<'_> {
        let value = self.dereferenced();
        let handle = &raw const value.payload;
        // SAFETY: each tag's payload is the handle that is read from it.
        unsafe {
            match value.tag {
                Tag::False => Kind::Bool(false),
                Tag::True => Kind::Bool(true),
                Tag::Int => Kind::Int(value.payload as i64),
                Tag::Float => Kind::Float(f64::from_bits(value.payload as u64)),
                Tag::String => Kind::Str(&*handle.cast()),
                Tag::Array => Kind::Array(&*handle.cast()),
                Tag::Object => Kind::Object(&*handle.cast()),
                Tag::Resource => Kind::Resource(&*handle.cast()),
                Tag::Undef | Tag::Null | Tag::Place | Tag::Opaque | Tag::Ref => Kind::Null,
            }
        }
    }

    #[inline]
    pub fn is_truthy(&self) -> bool {
        match self.kind() {
            Kind::Null => false,
            Kind::Bool(value) => value,
            Kind::Int(value) => value != 0,
            Kind::Float(value) => value != 0.0,
            Kind::Str(text) => crate::number::is_truthy_text(text),
            Kind::Array(array) => !array.is_empty(),
            Kind::Object(object) => object.is_truthy(),
            Kind::Resource(_) => true,
        }
    }

    /// PHP's `===`.
    #[inline]
    pub fn is_identical(&self, other: &Value) -> bool {
        match (self.kind(), other.kind()) {
            (Kind::Null, Kind::Null) => true,
            (Kind::Bool(a), Kind::Bool(b)) => a == b,
            (Kind::Int(a), Kind::Int(b)) => a == b,
            (Kind::Float(a), Kind::Float(b)) => a == b,
            (Kind::Str(a), Kind::Str(b)) => a == b,
            (Kind::Array(a), Kind::Array(b)) => a.is_identical(b),
            (Kind::Object(a), Kind::Object(b)) => a.address() == b.address(),
            (Kind::Resource(a), Kind::Resource(b)) => a.address() == b.address(),
            _ => false,
        }
    }
}

impl Clone for Value {
    #[inline(always)]
    fn clone(&self) -> Self {
        // SAFETY: the copy gets a count of its own, and a counted payload points at a block that starts with its count.
        unsafe {
            let copy = self.moved();
            if copy.tag.is_counted() {
                *copy.payload.cast::<u32>() += 1;
            }
            copy
        }
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        if self.tag.is_counted() {
            // SAFETY: this value owns one count, and the last owner destroys the block.
            unsafe {
                let count = self.payload.cast::<u32>();
                *count -= 1;
                if *count == 0 {
                    crate::destroy(self.payload, self.tag);
                }
            }
        }
    }
}

impl Default for Value {
    #[inline]
    fn default() -> Self {
        Self::NULL
    }
}

impl From<bool> for Value {
    #[inline(always)]
    fn from(value: bool) -> Self {
        Self::bare(if value { Tag::True } else { Tag::False })
    }
}

impl From<i64> for Value {
    #[inline(always)]
    fn from(value: i64) -> Self {
        Self { payload: value as *mut u8, tag: Tag::Int }
    }
}

impl From<usize> for Value {
    #[inline(always)]
    fn from(value: usize) -> Self {
        (value as i64).into()
    }
}

impl From<f64> for Value {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self { payload: value.to_bits() as *mut u8, tag: Tag::Float }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Str::from(text).into()
    }
}

impl From<&[u8]> for Value {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Str::from(bytes).into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.tag {
            Tag::Undef | Tag::Place | Tag::Opaque => self.tag.fmt(f),
            Tag::Ref => write!(f, "&{:?}", self.kind()),
            _ => self.kind().fmt(f),
        }
    }
}
