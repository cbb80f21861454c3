//! The Rust functions that compiled code calls, each with its signature and the memory that it may write.
//!
//! Lowering and the templates both call through this table. Only the helpers that write everything may run PHP.

mod allocation;
mod for_templates;
pub mod memory;
mod signature;

use std::mem::ManuallyDrop;

use jitlab_bytecode::Effects;
use jitlab_lir::AliasSet;
use jitlab_runtime::number::{self, with_int_digits};
use jitlab_vm::builtin::Builtin;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::code::cache::{ClassCache, TypeCheck};
use jitlab_vm::code::op::Op;
use jitlab_vm::instrument::verification::{self, Claims};
use jitlab_vm::tier::Status;
use jitlab_vm::{Array, Class, Function, Key, Kind, Object, Str, Tag, Type, Value, Vm, generic, tier};

use self::allocation::{copy_of_keys, new_array, new_object};
use self::for_templates::NextElement;
use self::memory::{ARRAY, COUNT, ENGINE, FRAME, IDS, PAYLOAD, PENDING, STRING, TAG};
pub use self::signature::Helper;
use self::signature::{InRegisters, helpers};

pub const READS: AliasSet = AliasSet::NONE;
const FREES: AliasSet = READS.with(COUNT).with(PENDING).with(IDS);
const MAKES_STRING: AliasSet = READS.with(COUNT).with(STRING);
const CHANGES_ARRAY: AliasSet = READS.with(COUNT).with(ARRAY).with(PAYLOAD).with(TAG);
/// All that PHP values are made of.
pub const CHANGES_VALUES: AliasSet = CHANGES_ARRAY.with(STRING).with(PENDING).with(IDS);
pub const RUNS_PHP: AliasSet = AliasSet::ALL;

helpers! {
    DESTROY: jitlab_runtime::destroy(*mut u8, Tag), FREES;
    RELEASE_IN_ORDER: release_in_order(Value), FREES;
    FINISH_RELEASE: finish_release(Borrowed<Value>), FREES;
    RELEASE_ID: release_id(&'static Class, u32), FREES;
    RELEASE_EXTRAS: tier::release_extras(*mut Frame), FREES.with(FRAME);
    RELEASE_ATTACHMENTS: tier::release_attachments(*mut Frame), FREES.with(FRAME);
    RESUME: tier::resume(*mut Vm, *mut Frame, Status) -> Status, RUNS_PHP;
    SETTLE: tier::settle(*mut Vm, *mut Frame, *const Op) -> Status, RUNS_PHP;
    CALL_BUILTIN: tier::call_builtin(*mut Vm, *mut Frame, &Builtin) -> Status, RUNS_PHP;
    CALL_ANY: tier::call_any(*mut Vm, *mut Frame) -> Status, RUNS_PHP;
    LEND_TO_BUILTIN: tier::lend_to_builtin(*mut Vm, *mut Frame, &Builtin) -> Status, RUNS_PHP;
    LEND_WITHOUT_FRAME: tier::lend_without_frame(*mut Vm, *mut Frame, &Builtin, usize) -> Status,
        READS.with(COUNT).with(FRAME).with(IDS);
    TRY_BUILTIN: tier::try_builtin(*mut Vm, *mut Frame, &Builtin, usize) -> Status,
        READS.with(COUNT).with(FRAME).with(IDS);
    FIND_METHOD: find_method(
        &mut Vm, &'static Class, Borrowed<Str>, Option<&'static Class>, &ClassCache<&'static Function>
    ) -> Option<&'static Function>, READS.with(COUNT);
    FIND_PROPERTY: find_property(&mut Vm, Borrowed<Object>, Borrowed<Str>, Option<&'static Class>) -> usize,
        READS.with(COUNT);
    FIND_UNDECLARED: find_undeclared(&mut Vm, Borrowed<Object>, Borrowed<Str>, Option<&'static Class>, usize) -> usize,
        READS.with(COUNT);
    FIND_GLOBAL: find_global(&Vm, Borrowed<Str>) -> usize, READS;
    DEFINE_GLOBAL: define_global(&Vm, Borrowed<Str>) -> *mut Value, CHANGES_ARRAY.with(FRAME);
    MAKE_REFERENCE: make_reference(&mut Value) -> usize, READS.with(FRAME).with(PAYLOAD).with(TAG).with(PENDING);
    IS_INSTANCE: is_instance(&Class, Option<&Class>) -> u64, READS;
    IS_TRUTHY: is_truthy(Borrowed<Value>) -> u64, READS;
    ARE_IDENTICAL: are_identical(Borrowed<Value>, Borrowed<Value>) -> u64, READS;
    ALLOCATE_OBJECT: allocate_object(&'static Class, usize) -> Object, FREES;
    FRESH_ID: Object::fresh_id() -> u64, READS.with(IDS);
    ECHO: echo(&mut Vm, Borrowed<Str>) -> u64, READS.with(PENDING);
    FIND_ANYWHERE: find_anywhere(Borrowed<Value>, Borrowed<Value>) -> usize, READS;
    ENTRY_AT_KEY: entry_at_key(Borrowed<Array>, Borrowed<Value>) -> *mut Value, CHANGES_ARRAY;
    REMOVE_KEY: remove_key(Borrowed<Array>, Borrowed<Value>), CHANGES_ARRAY.with(PENDING).with(IDS);
    COPY_OF_KEYS: copy_of_keys(&Array) -> Array, READS.with(COUNT);
    FIND_LITERAL_NAME: find_literal_name(Borrowed<Array>, Borrowed<Str>) -> usize, READS;
    MAY_GO_ON: crate::deopt::stress::may_go_on() -> u64, READS;
    NEW_OBJECT: new_object(&mut Vm, &'static Class) -> Object, FREES;
    ADMITS_CLASS: admits_class(&Type, &Class) -> u64, READS;
    PASSES_CHECK: passes_check(&mut Vm, &TypeCheck, &'static Class) -> u64, READS;
    NEW_ARRAY: new_array(usize) -> Array, READS;
    SEPARATE: separate(Array) -> Array, READS.with(COUNT);
    FIND_INDEX: find_index(Borrowed<Array>, i64) -> usize, READS;
    FIND_NAME: find_name(Borrowed<Array>, Borrowed<Str>) -> usize, READS;
    ENTRY_AT_INDEX: entry_at_index(Borrowed<Array>, i64) -> *mut Value, CHANGES_ARRAY;
    ENTRY_AT_NAME: entry_at_name(Borrowed<Array>, Borrowed<Str>) -> *mut Value, CHANGES_ARRAY;
    APPEND: append(Borrowed<Array>) -> usize, CHANGES_ARRAY;
    NEXT_POSITION: next_position(Borrowed<Array>, usize) -> i64, READS;
    CONCAT: concat(Borrowed<Str>, Borrowed<Str>, usize) -> Str, READS;
    PUSH_STRING: push_string(Str, Borrowed<Str>) -> Str, MAKES_STRING;
    PUSH_INT: push_int(Str, i64) -> Str, MAKES_STRING;
    INT_TO_STRING: int_to_string(i64) -> Str, READS.with(COUNT);
    SET_BYTE: set_byte(Str, usize, usize) -> Str, MAKES_STRING;
    PARSE_INT: parse_int(Borrowed<Str>) -> i64, READS;
    COMPARE_SCALARS: compare_scalars(&mut Vm, Borrowed<Value>, Borrowed<Value>) -> i64, READS;
    DIFFER_LOOSELY: differ_loosely(&mut Vm, Borrowed<Value>, Borrowed<Value>) -> i64, READS;
    SAME_BYTES: same_bytes(Borrowed<Str>, Borrowed<Str>) -> u64, READS;
    COMPARE_STRINGS: compare_strings(Borrowed<Str>, Borrowed<Str>) -> i64, READS;
    RUN_WITHOUT_PHP: generic::run_without_php(&mut Vm, *mut Frame, &'static Op) -> Status, FREES.with(FRAME);
    CHECK_OPERANDS: verification::check_operands(*mut Vm, *mut Frame, &Claims), READS;
    CHECK_RESULTS: verification::check_results(*mut Vm, *mut Frame, &Claims), READS;

    DESTROY_VARIABLE: tier::destroy_variable(*mut Frame, u32, u32, bool), FREES;
    RETURN_FROM: tier::return_from(*mut Frame, Value) -> Status, FREES.with(FRAME);
    FIND_NAMED_ELEMENT: for_templates::find_named_element(Borrowed<Array>, Borrowed<Str>) -> *const Value, READS;
    ELEMENT_TO_WRITE: for_templates::element_to_write(&mut Array, Option<&Value>) -> *mut Value, CHANGES_ARRAY;
    FIND_ELEMENT: for_templates::find_element(Borrowed<Array>, &Value) -> *const Value, READS;
    FIND_OR_ADD_ELEMENT: for_templates::find_or_add_element(Borrowed<Array>, &Value) -> *mut Value, CHANGES_ARRAY;
    NEXT_ELEMENT: for_templates::next_element(Borrowed<Array>, usize) -> NextElement, READS;
    PUSH_VALUE: for_templates::push_value(Str, &Value) -> Str, MAKES_STRING;
    ORDER_STRINGS: for_templates::order_strings(Borrowed<Str>, Borrowed<Str>) -> i32, READS;
    DIFFER: for_templates::differ(&Value, &Value) -> i32, READS;
}

/// The generic implementation of an instruction that has these effects, where it cannot run PHP.
pub fn without_php(effects: Effects) -> Helper {
    let mut helper = RUN_WITHOUT_PHP;
    if effects.intersects(Effects::BINDS | Effects::ENGINE) {
        helper.writes = helper.writes.with(ARRAY).with(PAYLOAD).with(TAG).with(ENGINE);
    }
    helper
}

/// What a lookup gives for a missing element.
pub fn missing() -> usize {
    static MISSING: [u64; 2] = [0, Tag::Undef as u64];
    MISSING.as_ptr() as usize
}

/// A handle or a value that the calling code goes on owning.
type Borrowed<T> = ManuallyDrop<T>;

/// `key` is an integer or a string.
#[inline]
fn key_of(key: &Value) -> Key<'_> {
    key.as_str().map_or(Key::Int(key.payload() as i64), Key::from)
}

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

extern "C" fn find_undeclared(
    vm: &mut Vm,
    object: Borrowed<Object>,
    name: Borrowed<Str>,
    scope: Option<&'static Class>,
    is_written: usize,
) -> usize {
    vm.undeclared_place(&object, &name, scope, is_written != 0).map_or_else(missing, |place| place as usize)
}

extern "C" fn find_global(vm: &Vm, name: Borrowed<Str>) -> usize {
    vm.request.globals.find_defined(&name).map_or_else(missing, |place| place as usize)
}

extern "C" fn define_global(vm: &Vm, name: Borrowed<Str>) -> *mut Value {
    vm.request.globals.place(&name)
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

extern "C" fn set_byte(mut text: Str, offset: usize, byte: usize) -> Str {
    text.bytes_mut()[offset] = byte as u8;
    text
}

extern "C" fn parse_int(text: Borrowed<Str>) -> i64 {
    if let Some(number::Number::Int(int)) = number::parse(&text) { int } else { i64::MIN }
}

extern "C" fn compare_scalars(vm: &mut Vm, a: Borrowed<Value>, b: Borrowed<Value>) -> i64 {
    vm.compare(&a, &b).expect("comparing scalars raises nothing") as i64
}

extern "C" fn differ_loosely(vm: &mut Vm, a: Borrowed<Value>, b: Borrowed<Value>) -> i64 {
    (!vm.loosely_equal(&a, &b).expect("comparing scalars raises nothing")).into()
}

extern "C" fn same_bytes(a: Borrowed<Str>, b: Borrowed<Str>) -> u64 {
    (*a == *b).into()
}

extern "C" fn compare_strings(a: Borrowed<Str>, b: Borrowed<Str>) -> i64 {
    jitlab_vm::compare_strings(&a, &b) as i64
}
