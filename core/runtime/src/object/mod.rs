//! Objects: a header, then a slot for each declared property.

pub(crate) mod table;
pub(crate) mod weak;

use std::any::{Any, TypeId};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::memory::heap::{self, heap};
use crate::{Array, Tag, Value};

/// All that the runtime knows of a class. The VM's class starts with one.
#[derive(Debug, Default)]
pub struct Shape {
    /// The constraint that each slot puts on a reference that it holds, if any.
    pub constraints: Vec<Option<*const ()>>,
    /// The flags of a new object.
    pub flags: ObjectFlags,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct ObjectFlags: u16 {
        /// The VM must see the object before it is freed.
        const NEEDS_DESTRUCTOR = 1 << 0;
        const HAS_NATIVE = 1 << 1;
        const WEAKLY_HELD = 1 << 2;
        /// `__clone` is running, and may set readonly properties again.
        const BEING_CLONED = 1 << 3;
        /// Slot 0 holds the entries of a [`crate::WeakMap`].
        const WEAK_MAP = 1 << 4;
        /// A lazy object whose initializer has yet to run.
        const LAZY = 1 << 5;
        /// A lazy object that stands for another, which it has once it is no longer [`Self::LAZY`].
        const PROXY = 1 << 6;
        /// Its native state is the VM's generator, which is asked for too often to be told by its type.
        const GENERATOR = 1 << 7;
        /// It may be false. See [`Native::is_truthy`].
        const OWN_TRUTH = 1 << 8;
        /// It is a `WeakReference`, and slot 0 holds the id of its target for as long as that lives.
        const WEAK_REFERENCE = 1 << 9;
    }
}

/// The Rust state of an object of a built-in class. It lives in slot 0, which such a class reserves.
pub trait Native: Any {
    /// Shows the collector each value that this state owns. Leaving one out only keeps it alive.
    fn trace(&self, _visit: &mut dyn FnMut(&Value)) {}

    /// The state for a clone of the object.
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        None
    }

    /// Tells the state whose it has become. It is dropped before that object is freed.
    fn attach(&self, _owner: &Object) {}

    /// Asked only of an object with [`ObjectFlags::OWN_TRUTH`].
    fn is_truthy(&self) -> bool {
        true
    }
}

/// What slot 0 points at. The type stands beside the state, so that testing it takes no call.
struct Attachment {
    type_id: TypeId,
    state: Box<dyn Native>,
}

#[repr(C)]
pub(crate) struct ObjectHeader {
    pub count: u32,
    pub marks: u16,
    pub flags: ObjectFlags,
    pub shape: *const Shape,
    /// Properties that the class does not declare.
    pub dynamic: Option<Array>,
    id: u32,
    slot_count: u32,
}

pub(crate) const HEADER: usize = size_of::<ObjectHeader>();

#[repr(transparent)]
pub struct Object(pub(crate) NonNull<ObjectHeader>);

impl Object {
    /// There is a default for each slot.
    #[inline(always)]
    pub fn new(shape: &'static Shape, defaults: &[Value]) -> Self {
        // SAFETY: each slot is written at once.
        unsafe {
            let object = Self::allocate(shape, defaults.len());
            for (index, default) in defaults.iter().enumerate() {
                object.slot_ptr(index).write(default.clone());
            }
            object
        }
    }

    /// # Safety
    /// The shape has this many slots, and the caller writes each of them before the object is used or dropped.
    #[inline(always)]
    pub unsafe fn allocate(shape: &'static Shape, slot_count: usize) -> Self {
        let header = heap::allocate(HEADER + slot_count * size_of::<Value>()).cast::<ObjectHeader>();
        heap::spend_collector_budget();
        let (id, slot_count) = (heap().objects.add(header as usize), slot_count as u32);
        // SAFETY: the block is fresh, with room for the header.
        unsafe {
            header.write(ObjectHeader { count: 1, marks: 0, flags: shape.flags, shape, dynamic: None, id, slot_count });
            Self(NonNull::new_unchecked(header))
        }
    }

    /// An id that has never been used, for generated code that finds none free.
    pub extern "C" fn fresh_id() -> u64 {
        heap().objects.extend(1).into()
    }

    /// As [`Self::allocate`], for an object whose id has been taken already.
    ///
    /// # Safety
    /// As for that, and the id is neither free nor any object's.
    pub unsafe fn allocate_with_id(shape: &'static Shape, slot_count: usize, id: u32) -> Self {
        heap().objects.remove(id);
        // SAFETY: as the caller promises.
        unsafe { Self::allocate(shape, slot_count) }
    }

    /// Every live object, by rising id.
    pub fn all() -> Vec<Object> {
        // SAFETY: the table lists live objects only.
        heap().objects.live().map(|header| unsafe { Self::retained(header) }).collect()
    }

    /// How many ids have been used, which is what [`Self::all`] costs.
    pub fn ids_used() -> usize {
        heap().objects.last_id()
    }

    /// # Safety
    /// `address` came from [`Self::address`], and that object is alive.
    pub unsafe fn at(address: usize) -> Self {
        // SAFETY: as the caller promises.
        unsafe { Self::retained(address as *mut ObjectHeader) }
    }

    /// # Safety
    /// The object is alive.
    pub(crate) unsafe fn retained(header: *mut ObjectHeader) -> Self {
        // SAFETY: the caller passes a live object.
        unsafe {
            (*header).count += 1;
            Self(NonNull::new_unchecked(header))
        }
    }

    #[inline(always)]
    pub fn shape_ptr(&self) -> *const Shape {
        self.header().shape
    }

    /// The object as a value, without a count of its own: for showing to the collector.
    pub fn as_value(&self) -> ManuallyDrop<Value> {
        ManuallyDrop::new(Value { payload: self.0.as_ptr().cast(), tag: Tag::Object })
    }

    #[inline]
    pub fn id(&self) -> u32 {
        self.header().id
    }

    #[inline(always)]
    pub fn has_flag(&self, flag: ObjectFlags) -> bool {
        self.header().flags.intersects(flag)
    }

    #[inline(always)]
    pub fn is_truthy(&self) -> bool {
        !self.has_flag(ObjectFlags::OWN_TRUTH) || self.own_truth()
    }

    #[cold]
    fn own_truth(&self) -> bool {
        self.native_state().is_none_or(Native::is_truthy)
    }

    #[inline]
    pub fn set_flag(&self, flag: ObjectFlags, on: bool) {
        // SAFETY: the object is alive, and its flags are never borrowed.
        let flags = unsafe { &mut (*self.0.as_ptr()).flags };
        flags.set(flag, on);
    }

    #[inline(always)]
    pub fn slot_ptr(&self, index: usize) -> *mut Value {
        self.0.as_ptr().wrapping_byte_add(HEADER).cast::<Value>().wrapping_add(index)
    }

    /// The slots as they are. Clone what is needed before anything that may run PHP.
    #[inline(always)]
    pub fn slots(&self) -> &[Value] {
        // SAFETY: the slots follow the header, and are all written.
        unsafe { std::slice::from_raw_parts(self.slot_ptr(0), self.header().slot_count as usize) }
    }

    /// Stores a value without regard to the property's type, and gives the old one.
    #[inline]
    pub fn replace_slot(&self, index: usize, value: Value) -> Value {
        assert!(index < self.slots().len());
        assert!(index != 0 || !self.has_flag(ObjectFlags::HAS_NATIVE), "slot 0 holds the object's native state");
        // SAFETY: the slot exists, and nothing runs while it is written.
        unsafe { self.slot_ptr(index).replace(value) }
    }

    /// Changes the array in a hidden slot, which becomes one if it is not. `change` must not run PHP, nor read the slot.
    #[inline(always)]
    pub fn with_array_in_slot<R>(&self, index: usize, change: impl FnOnce(&mut Array) -> R) -> R {
        if self.slots()[index].tag() != Tag::Array {
            self.replace_slot(index, Array::new().into());
        }
        // SAFETY: the slot exists and holds an array, and `change` cannot reach it again without running PHP.
        change(unsafe { (*self.slot_ptr(index)).as_array_mut().unwrap_unchecked() })
    }

    /// The properties that the class does not declare, all under string keys.
    #[inline]
    pub fn dynamic_properties(&self) -> Option<&Array> {
        self.header().dynamic.as_ref()
    }

    /// For a new object.
    #[inline]
    pub fn set_dynamic_properties(&self, properties: Array) {
        // SAFETY: the object is alive, and releasing the old ones runs no PHP.
        unsafe { (*self.0.as_ptr()).dynamic = Some(properties) };
    }

    /// Changes the undeclared properties. `change` must not run PHP.
    #[inline]
    pub fn with_dynamic_properties<R>(&self, change: impl FnOnce(&mut Array) -> R) -> R {
        // SAFETY: the object is alive, and `change` cannot reach it again without running PHP.
        change(unsafe { (*self.0.as_ptr()).dynamic.get_or_insert_with(|| Array::with_room_for_keys(8)) })
    }

    pub fn set_native(&self, state: Box<dyn Native>) {
        drop(self.take_native());
        state.attach(self);
        let attachment = Attachment { type_id: (&*state as &dyn Any).type_id(), state };
        self.replace_slot(0, Value::opaque(Box::into_raw(Box::new(attachment))));
        self.set_flag(ObjectFlags::HAS_NATIVE, true);
    }

    #[inline(always)]
    fn attachment(&self) -> Option<&Attachment> {
        // SAFETY: with this flag, slot 0 holds the pointer that `set_native` made.
        self.has_flag(ObjectFlags::HAS_NATIVE).then(|| unsafe { &*(*self.slot_ptr(0)).payload.cast() })
    }

    #[inline]
    pub fn native_state(&self) -> Option<&dyn Native> {
        Some(&*self.attachment()?.state)
    }

    #[inline(always)]
    pub fn native<T: Native>(&self) -> Option<&T> {
        let attachment = self.attachment().filter(|attachment| attachment.type_id == TypeId::of::<T>())?;
        // SAFETY: the state has that type.
        Some(unsafe { &*std::ptr::from_ref(&*attachment.state).cast() })
    }

    /// The state, made on first use. The class reserves slot 0, and its state has no other type.
    #[inline]
    pub fn native_or_default<T: Native + Default>(&self) -> &T {
        self.native().unwrap_or_else(|| self.make_native())
    }

    #[inline(never)]
    fn make_native<T: Native + Default>(&self) -> &T {
        if !self.has_flag(ObjectFlags::HAS_NATIVE) {
            self.set_native(Box::new(T::default()));
        }
        self.native().expect("an object's state has one type")
    }

    pub(crate) fn take_native(&self) -> Option<Box<dyn Native>> {
        self.native_state()?;
        self.set_flag(ObjectFlags::HAS_NATIVE | ObjectFlags::GENERATOR, false);
        // SAFETY: slot 0 held the pointer that `set_native` made, and no longer does.
        Some(unsafe { Box::from_raw(self.replace_slot(0, Value::UNDEF).payload.cast::<Attachment>()) }.state)
    }

    /// Empties the object, handing each value that it owned to `release`.
    #[inline(always)]
    pub(crate) fn clear(&self, mut release: impl FnMut(Value)) {
        if self.has_flag(ObjectFlags::WEAKLY_HELD | ObjectFlags::HAS_NATIVE | ObjectFlags::WEAK_MAP) {
            self.clear_attachments();
        }
        // SAFETY: the object is unreachable, so nothing else reads these fields; its shape outlives it.
        unsafe {
            if let Some(properties) = (*self.0.as_ptr()).dynamic.take() {
                release(properties.into());
            }
            for index in 0..self.header().slot_count as usize {
                let slot = &mut *self.slot_ptr(index);
                if slot.tag.is_counted() {
                    if let Some(reference) = slot.as_reference()
                        && let Some(property) = (&(*self.shape_ptr()).constraints)[index]
                    {
                        reference.remove_constraint(property);
                    }
                    release(slot.take());
                }
            }
        }
    }

    #[cold]
    fn clear_attachments(&self) {
        weak::forget(self);
        drop(self.take_native());
    }

    /// # Safety
    /// Nothing refers to the object any more, and it has been cleared.
    #[inline(always)]
    pub(crate) unsafe fn free_block(&self) {
        heap().objects.remove(self.id());
        heap::refund_collector_budget();
        // SAFETY: the block was allocated with this size.
        unsafe { heap::free(self.0.as_ptr().cast(), HEADER + size_of_val(self.slots())) };
    }

    #[inline(always)]
    fn header(&self) -> &ObjectHeader {
        // SAFETY: the handle keeps the block alive.
        unsafe { self.0.as_ref() }
    }
}

/// Drops what each object owns outside the heap. Releases are being held, so no object is freed meanwhile.
pub(crate) fn drop_native_states() {
    for header in heap().objects.live() {
        let object = ManuallyDrop::new(Object(NonNull::new(header).expect("an object has an address")));
        drop(object.take_native());
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "object #{}", self.id())
    }
}
