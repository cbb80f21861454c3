//! SPL's containers.
//!
//! Elements, `count` and `foreach` go through handlers, which have no frame. Where a handler meets an offset that it
//! cannot take, it calls the method that it stands for, so that the complaint comes in that method's name.

pub(super) mod array_object;
mod deque;
mod fixed_array;
mod heap;
mod linked_list;
pub(super) mod object_storage;

use jitlab_vm::builtin::Library;

pub(super) static LIBRARY: Library = Library {
    classes: &[
        array_object::ARRAY_OBJECT,
        array_object::ARRAY_ITERATOR,
        array_object::RECURSIVE_ARRAY_ITERATOR,
        fixed_array::CLASS,
        linked_list::LIST,
        linked_list::QUEUE,
        linked_list::STACK,
        heap::HEAP,
        heap::MIN_HEAP,
        heap::MAX_HEAP,
        heap::PRIORITY_QUEUE,
        object_storage::CLASS,
    ],
    ..Library::EMPTY
};
