//! `SplDoublyLinkedList`, and its subclasses `SplQueue` and `SplStack`.

use std::cell::{Cell, OnceCell};

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::class::handlers::{Handlers, Iteration};
use jitlab_vm::{Array, Class, Native, Object, ObjectIterator, Result, Str, Thrown, Value, Vm};

use super::deque::{Cursor, Deque, Node};
use crate::serialize::{read_pieces, write_pieces};
use crate::spl::arguments::index_argument;
use crate::spl::state::{
    ill_typed_data, properties, receiver, restore_properties, serialized_fields, with_private_fields,
};

const DELETE: i64 = 1;
const LIFO: i64 = 2;
/// The direction of a queue or a stack cannot be changed.
const FIXED_DIRECTION: i64 = 4;

pub(super) const LIST: BuiltinClass = BuiltinClass {
    methods: LinkedList::METHODS,
    hidden_slots: 1,
    handlers: Some(&HANDLERS),
    ..BuiltinClass::new(
        "SplDoublyLinkedList",
        "class SplDoublyLinkedList implements Iterator, Countable, ArrayAccess, Serializable {
            const int IT_MODE_LIFO = 2, IT_MODE_FIFO = 0, IT_MODE_DELETE = 1, IT_MODE_KEEP = 0;
        }",
    )
};

pub(super) const QUEUE: BuiltinClass = BuiltinClass {
    methods: LinkedList::QUEUE_METHODS,
    ..BuiltinClass::new("SplQueue", "class SplQueue extends SplDoublyLinkedList {}")
};

pub(super) const STACK: BuiltinClass = BuiltinClass::new("SplStack", "class SplStack extends SplDoublyLinkedList {}");

#[derive(Default)]
struct List {
    deque: Deque,
    /// They depend on the class at first.
    flags: Cell<Option<i64>>,
    /// That of the methods. Each `foreach` has its own.
    position: Position,
}

#[derive(Default)]
struct Position {
    cursor: OnceCell<Cursor>,
    key: Cell<i64>,
    /// The list's flags at the last rewind. A `foreach` keeps to these.
    first_flags: Cell<i64>,
}

impl Native for Position {}

impl Position {
    fn node(&self) -> Node {
        self.cursor.get().map_or(Node::None, |cursor| cursor.get())
    }

    fn move_to(&self, list: &List, node: Node) {
        self.cursor.get_or_init(|| list.deque.new_cursor()).set(node);
    }

    fn rewind(&self, list: &List) {
        let first = if list.is_lifo() { list.deque.len() as i64 - 1 } else { 0 };
        self.key.set(first);
        self.first_flags.set(list.flags());
        self.move_to(list, list.deque.node_at(first as usize));
    }

    fn current(&self, list: &List) -> Value {
        match self.node() {
            Node::At(index) => list.deque.get(index).into(),
            _ => Value::NULL,
        }
    }

    fn step(&self, list: &List, flags: i64) {
        if self.node() == Node::None {
            return;
        }
        let (is_backward, deletes) = (flags & LIFO != 0, flags & DELETE != 0);
        self.move_to(list, list.deque.neighbour(self.node(), is_backward));
        self.key.update(|key| if is_backward { key - 1 } else { key + i64::from(!deletes) });
        if deletes {
            drop(if is_backward { list.deque.pop() } else { list.deque.shift() });
        }
    }
}

impl Native for List {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        self.deque.for_each(visit);
    }

    fn duplicate(&self) -> Option<Box<dyn Native>> {
        let copy = Self { flags: self.flags.clone(), ..Self::default() };
        for value in (0..self.deque.len()).filter_map(|index| self.deque.get(index)) {
            copy.deque.push(value);
        }
        copy.position.move_to(&copy, copy.deque.node_at(0));
        Some(Box::new(copy))
    }

    fn attach(&self, owner: &Object) {
        let class = Class::of(owner);
        let initial = if class.is_named(b"SplStack") {
            FIXED_DIRECTION | LIFO
        } else if class.is_named(b"SplQueue") {
            FIXED_DIRECTION
        } else {
            0
        };
        self.flags.update(|flags| flags.or(Some(initial)));
    }
}

impl List {
    #[inline]
    fn of(object: &Object) -> &Self {
        object.native_or_default()
    }

    fn flags(&self) -> i64 {
        self.flags.get().unwrap_or(0)
    }

    fn is_lifo(&self) -> bool {
        self.flags() & LIFO != 0
    }

    /// Where in the deque an offset is. Offsets count in the direction of iteration.
    fn index_of(&self, offset: i64) -> Option<usize> {
        let remaining = self.deque.len().checked_sub(usize::try_from(offset).ok()? + 1)?;
        Some(if self.is_lifo() { remaining } else { offset as usize })
    }

    fn remove(&self, index: usize) {
        if self.position.node() == Node::At(index) {
            self.position.move_to(self, Node::None);
        }
        self.deque.remove(index);
    }

    fn to_array(&self) -> Array {
        (0..self.deque.len()).map(|index| self.deque.get(index)).collect()
    }
}

/// The list and the index, if the offset is an integer in range.
#[inline]
fn locate<'a>(this: &'a Object, offset: &Value) -> Option<(&'a List, usize)> {
    let list = List::of(this);
    Some((list, list.index_of(offset.as_int()?)?))
}

static HANDLERS: Handlers = Handlers {
    get: Some(|vm, this, offset| match locate(this, offset) {
        Some((list, index)) => Ok(list.deque.get(index).into()),
        None => vm.call_method(this, "offsetget", [if offset.is_undef() { Value::NULL } else { offset.clone() }]),
    }),
    set: Some(|vm, this, offset, value| {
        match locate(this, offset) {
            Some((list, index)) => list.deque.set(index, value),
            None if offset.is_undef() => List::of(this).deque.push(value),
            None => drop(vm.call_method(this, "offsetset", [offset.clone(), value])?),
        }
        Ok(())
    }),
    isset: Some(|vm, this, offset| match offset.as_int() {
        Some(_) => Ok(locate(this, offset).is_some()),
        None => Ok(vm.call_method(this, "offsetexists", [offset.clone()])?.is_truthy()),
    }),
    unset: Some(|vm, this, offset| {
        match locate(this, offset) {
            Some((list, index)) => list.remove(index),
            None => drop(vm.call_method(this, "offsetunset", [offset.clone()])?),
        }
        Ok(())
    }),
    count: Some(|this| List::of(this).deque.len()),
    iteration: Some(&Iteration {
        rewind: |_, walk| in_loop(walk, Position::rewind),
        valid: |_, walk| Ok(walk.state::<Position>().node() != Node::None),
        current: |_, walk| in_loop(walk, Position::current),
        key: |_, walk| Ok(walk.state::<Position>().key.get().into()),
        next: |_, walk| in_loop(walk, |position, list| position.step(list, position.first_flags.get())),
        reference: None,
    }),
    ..Handlers::NONE
};

#[inline]
fn in_loop<T>(walk: &ObjectIterator, step: impl FnOnce(&Position, &List) -> T) -> Result<T> {
    Ok(step(walk.state(), List::of(walk.object())))
}

#[cold]
fn empty(vm: &mut Vm, action: &str) -> Thrown {
    vm.throw_new("RuntimeException", format!("Can't {action} an empty datastructure"))
}

receiver!(LinkedList);

impl LinkedList {
    #[inline]
    fn list(&self) -> &List {
        List::of(&self.0)
    }

    fn checked_index(&self, vm: &mut Vm, offset: i64) -> Result<usize> {
        self.list().index_of(offset).ok_or_else(|| vm.argument_error("OutOfRangeException", 1, "is out of range"))
    }

    fn index_in_argument(&self, vm: &mut Vm, offset: &Value, wanted: &str) -> Result<usize> {
        let offset = index_argument(vm, offset, wanted)?;
        self.checked_index(vm, offset)
    }
}

#[methods(METHODS)]
impl LinkedList {
    fn add(&self, vm: &mut Vm, index: i64, value: &Value) -> Result<()> {
        let length = self.count();
        let index = if index == length as i64 { length } else { self.checked_index(vm, index)? };
        self.list().deque.insert(index, value.clone());
        Ok(())
    }

    fn pop(&self, vm: &mut Vm) -> Result<Value> {
        self.list().deque.pop().ok_or_else(|| empty(vm, "pop from"))
    }

    fn shift(&self, vm: &mut Vm) -> Result<Value> {
        self.list().deque.shift().ok_or_else(|| empty(vm, "shift from"))
    }

    fn push(&self, value: &Value) {
        self.list().deque.push(value.clone());
    }

    fn unshift(&self, value: &Value) {
        self.list().deque.insert(0, value.clone());
    }

    fn top(&self, vm: &mut Vm) -> Result<Value> {
        self.list().deque.get(self.count().wrapping_sub(1)).ok_or_else(|| empty(vm, "peek at"))
    }

    fn bottom(&self, vm: &mut Vm) -> Result<Value> {
        self.list().deque.get(0).ok_or_else(|| empty(vm, "peek at"))
    }

    #[php("__debugInfo")]
    fn debug_info(&self, vm: &mut Vm) -> Array {
        let fields = [("flags", self.list().flags().into()), ("dllist", self.to_array().into())];
        with_private_fields(properties(vm, &self.0), "SplDoublyLinkedList", fields)
    }

    fn count(&self) -> usize {
        self.list().deque.len()
    }

    fn is_empty(&self, vm: &mut Vm) -> Result<bool> {
        // A subclass may count in its own way.
        let count = if Class::of(&self.0).is_builtin { self.count() as i64 } else { vm.count(&self.0.as_value())? };
        Ok(count == 0)
    }

    fn to_array(&self) -> Array {
        self.list().to_array()
    }

    fn set_iterator_mode(&self, vm: &mut Vm, mode: i64) -> Result<i64> {
        let flags = self.list().flags();
        if flags & FIXED_DIRECTION != 0 && (flags ^ mode) & LIFO != 0 {
            let message = "Iterators' LIFO/FIFO modes for SplStack/SplQueue objects are frozen";
            return Err(vm.throw_new("RuntimeException", message));
        }
        self.list().flags.set(Some(mode & (LIFO | DELETE) | flags & FIXED_DIRECTION));
        Ok(self.list().flags())
    }

    fn get_iterator_mode(&self) -> i64 {
        self.list().flags()
    }

    fn offset_exists(&self, vm: &mut Vm, #[shown("")] index: &Value) -> Result<bool> {
        let offset = index_argument(vm, index, "int")?;
        Ok(self.list().index_of(offset).is_some())
    }

    fn offset_get(&self, vm: &mut Vm, #[shown("")] index: &Value) -> Result<Value> {
        let index = self.index_in_argument(vm, index, "int")?;
        Ok(self.list().deque.get(index).into())
    }

    fn offset_set(&self, vm: &mut Vm, #[shown("")] index: &Value, value: &Value) -> Result<()> {
        if index.is_null() {
            self.push(value);
        } else {
            let index = self.index_in_argument(vm, index, "?int")?;
            self.list().deque.set(index, value.clone());
        }
        Ok(())
    }

    fn offset_unset(&self, vm: &mut Vm, #[shown("")] index: &Value) -> Result<()> {
        let index = self.index_in_argument(vm, index, "int")?;
        self.list().remove(index);
        Ok(())
    }

    fn rewind(&self) {
        let list = self.list();
        list.position.rewind(list);
    }

    fn current(&self) -> Value {
        let list = self.list();
        list.position.current(list)
    }

    fn key(&self) -> i64 {
        self.list().position.key.get()
    }

    fn prev(&self) {
        let list = self.list();
        list.position.step(list, list.flags() ^ LIFO);
    }

    fn next(&self) {
        let list = self.list();
        list.position.step(list, list.flags());
    }

    fn valid(&self) -> bool {
        self.list().position.node() != Node::None
    }

    fn unserialize(&self, vm: &mut Vm, data: &Str) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        while self.list().deque.pop().is_some() {}
        read_pieces(vm, data, |pieces| {
            self.list().flags.set(Some(pieces.int()?));
            while !pieces.is_finished() {
                pieces.expect(b":")?;
                self.push(&pieces.value()?);
            }
            Ok(())
        })
    }

    fn serialize(&self, vm: &mut Vm) -> Result<Str> {
        let elements = self.to_array();
        let pieces = elements.values().map(|element| (":", element.clone()));
        write_pieces(vm, std::iter::once(("", self.list().flags().into())).chain(pieces))
    }

    #[php("__serialize")]
    fn save(&self, vm: &mut Vm) -> Array {
        Array::from_iter([Value::from(self.list().flags()), self.to_array().into(), properties(vm, &self.0).into()])
    }

    #[php("__unserialize")]
    fn restore(&self, vm: &mut Vm, data: &Array) -> Result<()> {
        let [flags, elements, properties] = serialized_fields(data);
        let (Some(flags), Some(elements), Some(properties)) =
            (flags.as_int(), elements.as_array(), properties.as_array())
        else {
            return Err(ill_typed_data(vm));
        };
        self.list().flags.set(Some(flags));
        elements.values().for_each(|element| self.push(element.dereferenced()));
        restore_properties(vm, &self.0, properties)
    }
}

#[methods(QUEUE_METHODS)]
impl LinkedList {
    fn enqueue(&self, value: &Value) {
        self.push(value);
    }

    fn dequeue(&self, vm: &mut Vm) -> Result<Value> {
        self.shift(vm)
    }
}
