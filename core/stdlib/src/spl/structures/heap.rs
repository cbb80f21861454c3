//! `SplHeap`, `SplMinHeap`, `SplMaxHeap` and `SplPriorityQueue`: binary heaps in packed arrays.
//!
//! Elements sift exactly as in PHP, because programs can see the order in which equal ones leave.

use jitlab_vm::builtin::{Builtin, BuiltinClass};
use jitlab_vm::class::handlers::{Handlers, Iteration};
use jitlab_vm::{Array, Class, Function, Object, Result, Thrown, Value, Vm, builtin, builtins};

use crate::record;
use crate::spl::state::{HiddenSlots, properties, restore_properties, serialized_fields, with_private_fields};

/// What is compared: the elements of a heap, or the priorities of a queue.
const KEYS: usize = 0;
const STATUS: usize = 1;
/// Only a queue has these two. Its data is in step with its priorities.
const DATA: usize = 2;
const EXTRACT_FLAGS: usize = 3;

const SOUND: i64 = 0;
/// A comparison threw.
const CORRUPTED: i64 = 1;
/// Elements are sifting, and a comparison may be running PHP.
const LOCKED: i64 = 2;

const EXTRACT_DATA: i64 = 1;
const EXTRACT_PRIORITY: i64 = 2;
const EXTRACT_BOTH: i64 = 3;

macro_rules! with_shared_methods {
    ($($own:ident),*) => {
        builtins![
            $($own,)* extract, top, count, is_empty, rewind, current, key, next, valid, recover_from_corruption,
            is_corrupted, debug_info, save, restore
        ]
    };
}

const HEAP_METHODS: &[Builtin] = with_shared_methods![insert];
const QUEUE_METHODS: &[Builtin] =
    with_shared_methods![compare_priorities, insert_with_priority, set_extract_flags, get_extract_flags];

pub(super) const HEAP: BuiltinClass = BuiltinClass {
    methods: HEAP_METHODS,
    hidden_slots: DATA,
    handlers: Some(&HANDLERS),
    ..BuiltinClass::new(
        "SplHeap",
        "abstract class SplHeap implements Iterator, Countable {
            abstract protected function compare(mixed $value1, mixed $value2): int;
        }",
    )
};

pub(super) const MIN_HEAP: BuiltinClass = BuiltinClass {
    methods: builtins![smaller_first],
    ..BuiltinClass::new("SplMinHeap", "class SplMinHeap extends SplHeap {}")
};

pub(super) const MAX_HEAP: BuiltinClass = BuiltinClass {
    methods: builtins![larger_first],
    ..BuiltinClass::new("SplMaxHeap", "class SplMaxHeap extends SplHeap {}")
};

pub(super) const PRIORITY_QUEUE: BuiltinClass = BuiltinClass {
    methods: QUEUE_METHODS,
    hidden_slots: EXTRACT_FLAGS + 1,
    handlers: Some(&HANDLERS),
    ..BuiltinClass::new(
        "SplPriorityQueue",
        "class SplPriorityQueue implements Iterator, Countable {
            const int EXTR_BOTH = 3, EXTR_PRIORITY = 2, EXTR_DATA = 1;
        }",
    )
};

static HANDLERS: Handlers = Handlers {
    count: Some(count),
    iteration: Some(&Iteration {
        rewind: |_, _| Ok(()),
        valid: |_, walk| Ok(valid(walk.object())),
        current: |vm, walk| require_sound(vm, walk.object()).map(|()| current(walk.object())),
        key: |_, walk| Ok(key(walk.object()).into()),
        next: |vm, walk| next(vm, walk.object()),
        reference: None,
    }),
    // A clone that a comparison makes may be out of order, and no sifting will unlock it.
    finish_clone: Some(|_, _, copy| {
        if copy.int_in(STATUS) == LOCKED {
            copy.put(STATUS, CORRUPTED);
        }
        Ok(())
    }),
    ..Handlers::NONE
};

#[inline]
fn is_queue(this: &Object) -> bool {
    matches!(Class::of(this).slots.get(DATA), Some(None))
}

/// Which of two elements belongs nearer the top.
#[derive(Clone, Copy)]
enum Order {
    LargerFirst,
    SmallerFirst,
    ByMethod(&'static Function),
}

/// A heap whose elements are being put in order.
struct Sifter<'a> {
    heap: &'a Object,
    order: Order,
    is_queue: bool,
}

impl Sifter<'_> {
    /// Runs `work` with the heap locked. If a comparison throws, the heap is left corrupted.
    #[inline(always)]
    fn run(vm: &mut Vm, heap: &Object, work: impl FnOnce(&Sifter, &mut Vm) -> Result<()>) -> Result<()> {
        let compare = vm.method_named(Class::of(heap), "compare").expect("every heap has this method");
        let order = match compare.scope {
            _ if !compare.is_builtin() => Order::ByMethod(compare),
            Some(class) if class.name[..] == *b"SplMinHeap" => Order::SmallerFirst,
            _ => Order::LargerFirst,
        };
        heap.put(STATUS, LOCKED);
        let outcome = work(&Sifter { heap, order, is_queue: is_queue(heap) }, vm);
        heap.put(STATUS, if outcome.is_ok() { SOUND } else { CORRUPTED });
        outcome
    }

    /// Positive if the element at `a` belongs above that at `b`.
    #[inline(always)]
    fn compare(&self, vm: &mut Vm, a: usize, b: usize) -> Result<i64> {
        let keys = self.heap.list_in(KEYS);
        let (a, b) = match self.order {
            Order::LargerFirst => (&keys[a], &keys[b]),
            Order::SmallerFirst => (&keys[b], &keys[a]),
            Order::ByMethod(compare) => {
                let answer = vm.call_on(self.heap, compare, [keys[a].clone(), keys[b].clone()])?;
                return answer.as_int().map_or_else(|| vm.to_int(&answer), Ok);
            }
        };
        match a.as_int().zip(b.as_int()) {
            Some((a, b)) => Ok(a.cmp(&b) as i64),
            None => Ok(vm.compare(&a.clone(), &b.clone())? as i64),
        }
    }

    #[inline(always)]
    fn swap(&self, a: usize, b: usize) {
        swap_in(self.heap, KEYS, a, b);
        if self.is_queue {
            swap_in(self.heap, DATA, a, b);
        }
    }

    fn sift_up(&self, vm: &mut Vm) -> Result<()> {
        let mut child = count(self.heap) - 1;
        while child > 0 {
            let parent = (child - 1) / 2;
            if self.compare(vm, parent, child)? >= 0 {
                break;
            }
            self.swap(parent, child);
            child = parent;
        }
        Ok(())
    }

    fn sift_down(&self, vm: &mut Vm) -> Result<()> {
        let (mut parent, length) = (0, count(self.heap));
        while parent < length / 2 {
            let left = 2 * parent + 1;
            let prefers_right = left + 1 < length && self.compare(vm, left + 1, left)? > 0;
            let child = left + usize::from(prefers_right);
            if self.compare(vm, parent, child)? >= 0 {
                break;
            }
            self.swap(parent, child);
            parent = child;
        }
        Ok(())
    }
}

#[inline(always)]
fn swap_in(this: &Object, slot: usize, a: usize, b: usize) {
    this.with_array_in_slot(slot, |list| {
        list.separate();
        list.unshared_packed_row().expect("the list has just been separated").swap(a, b);
    });
}

/// Takes the first element of a list that has one, and puts the last in its place.
#[inline]
fn swap_remove_first(this: &Object, slot: usize) -> Value {
    swap_in(this, slot, 0, this.list_in(slot).len() - 1);
    this.with_array_in_slot(slot, Array::pop).into()
}

#[cold]
fn refuse(vm: &mut Vm, reason: &str) -> Thrown {
    vm.throw_new("RuntimeException", reason)
}

#[inline]
fn require_sound(vm: &mut Vm, this: &Object) -> Result<()> {
    if is_corrupted(this) {
        Err(refuse(vm, "Heap is corrupted, heap properties are no longer ensured."))
    } else {
        Ok(())
    }
}

#[inline]
fn require_writable(vm: &mut Vm, this: &Object) -> Result<()> {
    if this.int_in(STATUS) == LOCKED {
        return Err(refuse(vm, "Heap cannot be changed when it is already being modified."));
    }
    require_sound(vm, this)
}

/// What a queue gives for an entry.
fn present(flags: i64, data: Value, priority: Value) -> Value {
    match flags {
        EXTRACT_DATA => data,
        EXTRACT_PRIORITY => priority,
        _ => record([("data", data), ("priority", priority)]).into(),
    }
}

/// In the order that they are stored.
fn elements(this: &Object) -> Array {
    if !is_queue(this) {
        return this.array_in(KEYS);
    }
    let entries = this.list_in(DATA).iter().zip(this.list_in(KEYS));
    entries.map(|(data, priority)| present(EXTRACT_BOTH, data.clone(), priority.clone())).collect()
}

#[builtin("protected compare")]
fn smaller_first(vm: &mut Vm, value1: &Value, value2: &Value) -> Result<i64> {
    larger_first(vm, value2, value1)
}

#[builtin("protected compare")]
fn larger_first(vm: &mut Vm, value1: &Value, value2: &Value) -> Result<i64> {
    Ok(vm.compare(value1, value2)? as i64)
}

#[builtin("compare")]
fn compare_priorities(vm: &mut Vm, priority1: &Value, priority2: &Value) -> Result<i64> {
    larger_first(vm, priority1, priority2)
}

#[builtin]
#[returns("true")]
fn insert(vm: &mut Vm, this: &Object, value: &Value) -> Result<bool> {
    require_writable(vm, this)?;
    this.with_array_in_slot(KEYS, |keys| keys.push(value.clone()));
    Sifter::run(vm, this, |sifter, vm| sifter.sift_up(vm)).map(|()| true)
}

#[builtin("insert")]
#[returns("true")]
fn insert_with_priority(vm: &mut Vm, this: &Object, value: &Value, priority: &Value) -> Result<bool> {
    require_writable(vm, this)?;
    this.with_array_in_slot(DATA, |data| data.push(value.clone()));
    insert(vm, this, priority)
}

#[builtin]
fn extract(vm: &mut Vm, this: &Object) -> Result<Value> {
    require_writable(vm, this)?;
    if is_empty(this) {
        return Err(refuse(vm, "Can't extract from an empty heap"));
    }
    let mut top = swap_remove_first(this, KEYS);
    if is_queue(this) {
        top = present(get_extract_flags(this), swap_remove_first(this, DATA), top);
    }
    Sifter::run(vm, this, |sifter, vm| sifter.sift_down(vm)).map(|()| top)
}

#[builtin]
fn top(vm: &mut Vm, this: &Object) -> Result<Value> {
    require_sound(vm, this)?;
    if is_empty(this) { Err(refuse(vm, "Can't peek at an empty heap")) } else { Ok(current(this)) }
}

#[builtin]
fn count(this: &Object) -> usize {
    this.list_in(KEYS).len()
}

#[builtin("isEmpty")]
fn is_empty(this: &Object) -> bool {
    count(this) == 0
}

/// Iteration consumes a heap, so there is nothing to go back to.
#[builtin]
fn rewind() {}

#[builtin]
fn current(this: &Object) -> Value {
    match this.list_in(KEYS).first().cloned() {
        Some(priority) if is_queue(this) => present(get_extract_flags(this), this.list_in(DATA)[0].clone(), priority),
        top => top.into(),
    }
}

#[builtin]
fn key(this: &Object) -> i64 {
    count(this) as i64 - 1
}

#[builtin]
fn next(vm: &mut Vm, this: &Object) -> Result<()> {
    if is_empty(this) { require_writable(vm, this) } else { extract(vm, this).map(drop) }
}

#[builtin]
fn valid(this: &Object) -> bool {
    !is_empty(this)
}

#[builtin("recoverFromCorruption")]
#[returns("true")]
fn recover_from_corruption(this: &Object) -> bool {
    if is_corrupted(this) {
        this.put(STATUS, SOUND);
    }
    true
}

#[builtin("isCorrupted")]
fn is_corrupted(this: &Object) -> bool {
    this.int_in(STATUS) == CORRUPTED
}

#[builtin("setExtractFlags")]
fn set_extract_flags(vm: &mut Vm, this: &Object, flags: i64) -> Result<i64> {
    let flags = flags & EXTRACT_BOTH;
    if flags == 0 {
        return Err(refuse(vm, "Must specify at least one extract flag"));
    }
    this.put(EXTRACT_FLAGS, flags);
    Ok(flags)
}

#[builtin("getExtractFlags")]
fn get_extract_flags(this: &Object) -> i64 {
    this.int_in(EXTRACT_FLAGS).max(EXTRACT_DATA)
}

fn shown_flags(this: &Object) -> Value {
    Value::from(if is_queue(this) { get_extract_flags(this) } else { 0 })
}

#[builtin("__debugInfo")]
fn debug_info(vm: &mut Vm, this: &Object) -> Array {
    let fields =
        [("flags", shown_flags(this)), ("isCorrupted", is_corrupted(this).into()), ("heap", elements(this).into())];
    with_private_fields(properties(vm, this), &Class::of(this).root().display_name(), fields)
}

#[builtin("__serialize")]
fn save(vm: &mut Vm, this: &Object) -> Result<Array> {
    require_sound(vm, this)?;
    if this.int_in(STATUS) == LOCKED {
        return Err(refuse(vm, "Cannot serialize heap while it is being modified."));
    }
    let state = record([("flags", shown_flags(this)), ("heap_elements", elements(this).into())]);
    Ok(Array::from_iter([properties(vm, this), state]))
}

#[builtin("__unserialize")]
fn restore(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    let invalid = |vm: &mut Vm| {
        vm.throw_new("Exception", format!("Invalid serialization data for {} object", Class::of(this).display_name()))
    };
    let field = |of: &Value, name: &str| Some(of.dereferenced().as_array()?.get_named(name.as_bytes())?.copied());

    require_writable(vm, this)?;
    let [properties, state] = serialized_fields(data);
    let properties = properties.as_array().filter(|_| data.len() == 2);
    let flags = field(&state, "flags").and_then(|flags| flags.as_int());
    let flags = flags.filter(|&flags| if is_queue(this) { flags & EXTRACT_BOTH != 0 } else { flags == 0 });
    let elements = field(&state, "heap_elements").and_then(|elements| elements.into_array().ok());
    let (Some(properties), Some(flags), Some(elements)) = (properties, flags, elements) else {
        return Err(invalid(vm));
    };
    restore_properties(vm, this, properties)?;
    if !is_queue(this) {
        return elements.values().try_for_each(|element| insert(vm, this, &element.copied()).map(drop));
    }
    set_extract_flags(vm, this, flags)?;
    for entry in elements.values() {
        let (data, priority) = field(entry, "data").zip(field(entry, "priority")).ok_or_else(|| invalid(vm))?;
        insert_with_priority(vm, this, &data, &priority)?;
    }
    Ok(())
}
