//! The storage of `SplDoublyLinkedList`: a ring buffer, with cursors that act as if they pointed at nodes.
//!
//! Both ends take constant time, as in a linked list. The middle takes no longer than a walk to it would.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use jitlab_runtime::memory::heap;
use jitlab_vm::Value;

const SMALLEST_CAPACITY: usize = 4;

/// What a cursor points at.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Node {
    #[default]
    None,
    At(usize),
    /// It has been removed, and has no neighbours.
    Detached,
}

pub(super) type Cursor = Rc<Cell<Node>>;

#[derive(Default)]
pub(super) struct Deque {
    values: RefCell<VecDeque<Value>>,
    /// The bytes that have been counted against `memory_limit`.
    charged: Cell<usize>,
    cursors: RefCell<Vec<Weak<Cell<Node>>>>,
}

impl Deque {
    pub fn len(&self) -> usize {
        self.values.borrow().len()
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.values.borrow().get(index).cloned()
    }

    pub fn for_each(&self, visit: impl FnMut(&Value)) {
        self.values.borrow().iter().for_each(visit);
    }

    pub fn set(&self, index: usize, value: Value) {
        let replaced = std::mem::replace(&mut self.values.borrow_mut()[index], value);
        drop(replaced);
    }

    #[inline]
    pub fn push(&self, value: Value) {
        self.make_room();
        self.values.borrow_mut().push_back(value);
    }

    pub fn insert(&self, index: usize, value: Value) {
        self.make_room();
        self.values.borrow_mut().insert(index, value);
        self.move_cursors(|node| match node {
            Node::At(at) if at >= index => Node::At(at + 1),
            _ => node,
        });
    }

    #[inline]
    pub fn pop(&self) -> Option<Value> {
        let value = self.values.borrow_mut().pop_back()?;
        self.follow_removal(self.len());
        Some(value)
    }

    #[inline]
    pub fn shift(&self) -> Option<Value> {
        let value = self.values.borrow_mut().pop_front()?;
        self.follow_removal(0);
        Some(value)
    }

    pub fn remove(&self, index: usize) -> Option<Value> {
        let value = self.values.borrow_mut().remove(index)?;
        self.follow_removal(index);
        Some(value)
    }

    /// A cursor that points at nothing yet, and follows its node for as long as it lives.
    pub fn new_cursor(&self) -> Cursor {
        let (cursor, mut cursors) = (Cursor::default(), self.cursors.borrow_mut());
        if cursors.len() == cursors.capacity() {
            cursors.retain(|cursor| cursor.strong_count() > 0);
        }
        cursors.push(Rc::downgrade(&cursor));
        cursor
    }

    /// The node at an index that may be out of range, or have wrapped around.
    pub fn node_at(&self, index: usize) -> Node {
        if index < self.len() { Node::At(index) } else { Node::None }
    }

    pub fn neighbour(&self, node: Node, is_backward: bool) -> Node {
        match node {
            Node::At(index) if is_backward => self.node_at(index.wrapping_sub(1)),
            Node::At(index) => self.node_at(index + 1),
            Node::Detached | Node::None => Node::None,
        }
    }

    #[inline]
    fn follow_removal(&self, index: usize) {
        self.move_cursors(|node| match node {
            Node::At(at) if at == index => Node::Detached,
            Node::At(at) if at > index => Node::At(at - 1),
            _ => node,
        });
    }

    #[inline]
    fn move_cursors(&self, moved: impl Fn(Node) -> Node) {
        self.cursors.borrow_mut().retain(|cursor| cursor.upgrade().inspect(|node| node.update(&moved)).is_some());
    }

    #[inline]
    fn make_room(&self) {
        if self.len() * size_of::<Value>() == self.charged.get() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&self) {
        let more = self.len().max(SMALLEST_CAPACITY);
        let bytes = more * size_of::<Value>();
        // This does not return if the limit is reached, so nothing may be borrowed.
        heap::require(bytes);
        heap::charge(bytes);
        self.charged.update(|charged| charged + bytes);
        self.values.borrow_mut().reserve_exact(more);
    }
}

impl Drop for Deque {
    fn drop(&mut self) {
        heap::refund(self.charged.get());
    }
}
