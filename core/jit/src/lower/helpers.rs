//! The functions that lowered code calls, each with the memory that it may write.
//!
//! Only those that write everything may run PHP. A handle that is passed as `ManuallyDrop` is borrowed.

use std::mem::ManuallyDrop;

use jitlab_bytecode::Effects;
use jitlab_lir::AliasSet;
use jitlab_runtime::number::{self, with_int_digits};
use jitlab_vm::code::cache::{ClassCache, TypeCheck};
use jitlab_vm::{Array, Class, Function, Key, Kind, Object, Str, Type, Value, Vm, generic, tier};

use super::builder::memory::{ARRAY, COUNT, ENGINE, FRAME, IDS, PAYLOAD, PENDING, STRING, TAG};
use crate::routines::{copy_of_keys, key_of, new_array, new_object};

#[derive(Clone, Copy)]
pub struct Helper {
    pub address: *const (),
    pub writes: AliasSet,
}

pub const READS: AliasSet = AliasSet::NONE;
const FREES: AliasSet = READS.with(COUNT).with(PENDING).with(IDS);
const MAKES_STRING: AliasSet = READS.with(COUNT).with(STRING);
const CHANGES_ARRAY: AliasSet = READS.with(COUNT).with(ARRAY).with(PAYLOAD).with(TAG);
/// All that PHP values are made of.
pub const CHANGES_VALUES: AliasSet = CHANGES_ARRAY.with(STRING).with(PENDING).with(IDS);
pub const RUNS_PHP: AliasSet = AliasSet::ALL;

macro_rules! helpers {
    ($($name:ident: $function:path, $writes:expr;)*) => {
        $(pub const $name: Helper = Helper { address: $function as *const (), writes: $writes };)*
    };
}

helpers! {
    DESTROY: jitlab_runtime::destroy, FREES;
    RELEASE_IN_ORDER: release_in_order, FREES;
    FINISH_RELEASE: finish_release, FREES;
    RELEASE_ID: release_id, FREES;
    RELEASE_EXTRAS: tier::release_extras, FREES.with(FRAME);
    RELEASE_ATTACHMENTS: tier::release_attachments, FREES.with(FRAME);
    RESUME: tier::resume, RUNS_PHP;
    CALL_BUILTIN: tier::call_builtin, RUNS_PHP;
    CALL_ANY: tier::call_any, RUNS_PHP;
    LEND_TO_BUILTIN: tier::lend_to_builtin, RUNS_PHP;
    LEND_WITHOUT_FRAME: tier::lend_without_frame, READS.with(COUNT).with(FRAME).with(IDS);
    TRY_BUILTIN: tier::try_builtin, READS.with(COUNT).with(FRAME).with(IDS);
    FIND_METHOD: find_method, READS.with(COUNT);
    FIND_PROPERTY: find_property, READS.with(COUNT);
    FIND_GLOBAL: find_global, READS;
    MAKE_REFERENCE: make_reference, READS.with(FRAME).with(PAYLOAD).with(TAG).with(PENDING);
    IS_INSTANCE: is_instance, READS;
    IS_TRUTHY: is_truthy, READS;
    ARE_IDENTICAL: are_identical, READS;
    ALLOCATE_OBJECT: allocate_object, FREES;
    FRESH_ID: Object::fresh_id, READS.with(IDS);
    ECHO: echo, READS.with(PENDING);
    FIND_ANYWHERE: find_anywhere, READS;
    ENTRY_AT_KEY: entry_at_key, CHANGES_ARRAY;
    REMOVE_KEY: remove_key, CHANGES_ARRAY.with(PENDING).with(IDS);
    COPY_OF_KEYS: copy_of_keys, READS.with(COUNT);
    FIND_LITERAL_NAME: find_literal_name, READS;
    MAY_GO_ON: crate::deopt::stress::may_go_on, READS;
    NEW_OBJECT: new_object, FREES;
    ADMITS_CLASS: admits_class, READS;
    PASSES_CHECK: passes_check, READS;
    NEW_ARRAY: new_array, READS;
    SEPARATE: separate, READS.with(COUNT);
    FIND_INDEX: find_index, READS;
    FIND_NAME: find_name, READS;
    ENTRY_AT_INDEX: entry_at_index, CHANGES_ARRAY;
    ENTRY_AT_NAME: entry_at_name, CHANGES_ARRAY;
    APPEND: append, CHANGES_ARRAY;
    NEXT_POSITION: next_position, READS;
    CONCAT: concat, READS;
    PUSH_STRING: push_string, MAKES_STRING;
    PUSH_INT: push_int, MAKES_STRING;
    INT_TO_STRING: int_to_string, READS.with(COUNT);
    SAME_BYTES: same_bytes, READS;
    COMPARE_STRINGS: compare_strings, READS;
}

/// The generic implementation of an instruction that has these effects, where it cannot run PHP.
pub fn without_php(effects: Effects) -> Helper {
    let mut writes = FREES.with(FRAME);
    if effects.intersects(Effects::BINDS | Effects::ENGINE) {
        writes = writes.with(ARRAY).with(PAYLOAD).with(TAG).with(ENGINE);
    }
    Helper { address: generic::run_without_php as *const (), writes }
}

/// What a lookup gives for a missing element.
pub fn missing() -> usize {
    static MISSING: [u64; 2] = [0, jitlab_vm::Tag::Undef as u64];
    MISSING.as_ptr() as usize
}

type Borrowed<T> = ManuallyDrop<T>;

extern "C" fn release_in_order(value: Value) {
    value.release_in_order();
}

/// The caller has already taken one from the count, which may have to wait in the queue instead.
extern "C" fn finish_release(value: Borrowed<Value>) {
    Value::clone(&value).release_in_order();
}

/// Frees the id of an object that never had memory, after any that are queued.
extern "C" fn release_id(class: &'static Class, id: u32) {
    // SAFETY: the id was taken for this object, which has no slots to write.
    Value::from(unsafe { Object::allocate_with_id(class.shape(), 0, id) }).release_in_order();
}

/// The caller writes every slot.
extern "C" fn allocate_object(class: &'static Class, slot_count: usize) -> Object {
    // SAFETY: lowered code fills the slots before anything can see them.
    unsafe { class.allocate_object(slot_count) }
}

/// Null unless it is an instance method that the scope can call. It leaves the cache alone, which is also a profile.
extern "C" fn find_method(
    vm: &mut Vm,
    class: &'static Class,
    name: Borrowed<Str>,
    scope: Option<&'static Class>,
    cache: &ClassCache<&'static Function>,
) -> Option<&'static Function> {
    let look_up = || vm.lookup_method(class, &name, scope).ok().filter(|method| !method.is_static());
    cache.get(class).or_else(look_up)
}

extern "C" fn find_property(
    vm: &mut Vm,
    object: Borrowed<Object>,
    name: Borrowed<Str>,
    scope: Option<&'static Class>,
) -> usize {
    vm.plain_property_slot(Class::of(&object), &name, scope).map_or_else(missing, |slot| object.slot_ptr(slot) as usize)
}

extern "C" fn find_global(vm: &Vm, name: Borrowed<Str>) -> usize {
    vm.request.globals.find_defined(&name).map_or_else(missing, |place| place as usize)
}

extern "C" fn make_reference(place: &mut Value) -> usize {
    place.make_reference().address()
}

extern "C" fn is_instance(class: &Class, target: Option<&Class>) -> u64 {
    target.is_some_and(|target| class.is_a(target)).into()
}

extern "C" fn is_truthy(value: Borrowed<Value>) -> u64 {
    value.is_truthy().into()
}

extern "C" fn are_identical(a: Borrowed<Value>, b: Borrowed<Value>) -> u64 {
    a.is_identical(&b).into()
}

/// The name is known not to stand for an integer.
extern "C" fn find_literal_name(array: Borrowed<Array>, name: Borrowed<Str>) -> usize {
    place_or_missing(array.get(Key::Str(&name)))
}

extern "C" fn admits_class(ty: &Type, class: &Class) -> u64 {
    ty.admits(class, None).into()
}

/// The type does not say `static`, so no frame is needed.
extern "C" fn passes_check(vm: &mut Vm, check: &TypeCheck, class: &'static Class) -> u64 {
    check.admits(vm, class, None).into()
}

extern "C" fn separate(mut array: Array) -> Array {
    array.separate();
    array
}

fn place_or_missing(element: Option<&Value>) -> usize {
    element.map_or_else(missing, |element| std::ptr::from_ref(element) as usize)
}

extern "C" fn find_index(array: Borrowed<Array>, index: i64) -> usize {
    place_or_missing(array.get(index))
}

extern "C" fn find_name(array: Borrowed<Array>, name: Borrowed<Str>) -> usize {
    place_or_missing(array.get(&*name))
}

/// For an integer or a string as the key, and anything but an object as the container. Null if it cannot tell.
extern "C" fn find_anywhere(container: Borrowed<Value>, key: Borrowed<Value>) -> usize {
    thread_local! {
        static BYTES: &'static [Value] = Vec::from_iter((0..=u8::MAX).map(|byte| Str::byte(byte).into())).leak();
    }
    match (container.kind(), key.kind()) {
        (Kind::Array(array), _) => place_or_missing(array.get(key_of(&key))),
        (Kind::Str(text), Kind::Int(offset @ 0..)) => {
            place_or_missing(text.get(offset as usize).map(|&byte| BYTES.with(|bytes| &bytes[usize::from(byte)])))
        }
        (Kind::Str(_), Kind::Str(name)) if number::parse_prefix(name).is_none() => missing(),
        (Kind::Str(_), _) => 0,
        _ => missing(),
    }
}

extern "C" fn echo(vm: &mut Vm, text: Borrowed<Str>) -> u64 {
    vm.request.output.write_unless_first(&text).into()
}

// The arrays of the next five are not shared, so they stay where they are.

extern "C" fn entry_at_key(mut array: Borrowed<Array>, key: Borrowed<Value>) -> *mut Value {
    array.entry(key_of(&key))
}

extern "C" fn remove_key(mut array: Borrowed<Array>, key: Borrowed<Value>) {
    array.remove(key_of(&key));
}

extern "C" fn entry_at_index(mut array: Borrowed<Array>, index: i64) -> *mut Value {
    array.entry(index)
}

extern "C" fn entry_at_name(mut array: Borrowed<Array>, name: Borrowed<Str>) -> *mut Value {
    array.entry(&*name)
}

extern "C" fn append(mut array: Borrowed<Array>) -> usize {
    place_or_missing(array.append().as_deref())
}

/// Negative at the end.
extern "C" fn next_position(array: Borrowed<Array>, position: usize) -> i64 {
    array.next_from(position).map_or(-1, |(found, _)| found as i64)
}

extern "C" fn concat(head: Borrowed<Str>, tail: Borrowed<Str>, spare: usize) -> Str {
    Str::concat_with_room(&[&head, &tail], spare)
}

extern "C" fn push_string(mut head: Str, tail: Borrowed<Str>) -> Str {
    // The count makes `head` copy itself if both are one string.
    let tail = Str::clone(&tail);
    if head.is_empty() && head.ref_count() > 1 {
        return tail;
    }
    head.push_bytes(&tail);
    head
}

extern "C" fn push_int(mut head: Str, tail: i64) -> Str {
    with_int_digits(tail, |digits| head.push_bytes(digits));
    head
}

extern "C" fn int_to_string(int: i64) -> Str {
    number::int_to_str(int)
}

extern "C" fn same_bytes(a: Borrowed<Str>, b: Borrowed<Str>) -> u64 {
    (*a == *b).into()
}

extern "C" fn compare_strings(a: Borrowed<Str>, b: Borrowed<Str>) -> i64 {
    jitlab_vm::compare_strings(&a, &b) as i64
}
