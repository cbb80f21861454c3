//! The cycle collector.
//!
//! Every cycle passes through an object or a reference, and the heap can list both. So the collector starts from all of
//! them, and releasing a value need not record possible roots: it is a decrement and nothing more. It finds what is
//! held from outside by taking away the counts that the graph explains, so it needs no view of any stack.

use std::mem::ManuallyDrop;

use crate::memory::heap::heap;
use crate::object::weak;
use crate::value::reference;
use crate::{Kind, Object, ObjectFlags, Tag, Value, WeakMap};

pub(crate) const MINIMUM_BUDGET: isize = 10_000;

const SEEN: u16 = 1;
const ALIVE: u16 = 2;
/// The marks of an array in an arena, which holds no object or reference, and so is never looked into.
pub(crate) const ALWAYS_ALIVE: u16 = SEEN | ALIVE | 4;

pub enum Outcome {
    /// This many objects and arrays were freed.
    Freed(usize),
    /// These are garbage, but must first have their destructors run, which may revive them. Then collect again.
    NeedDestructors(Vec<Object>),
}

/// An array, object or reference, not counted. All three have their marks right after their count.
type Node = ManuallyDrop<Value>;

/// Whether enough objects and references have piled up for a collection to be worth its cost.
pub fn is_due() -> bool {
    heap().collector_budget.get() < 0
}

/// Puts off the next collection.
pub fn postpone() {
    heap().collector_budget.update(|left| left.max(MINIMUM_BUDGET));
}

pub fn collect() -> Outcome {
    let (nodes, edges) = subtract_internal_counts();
    mark_alive(&nodes);
    nodes.iter().for_each(|node| for_each_child(node, |child| *count(child) += 1));
    let garbage: Vec<&Node> = nodes.iter().filter(|node| std::mem::take(marks(node)) & ALIVE == 0).collect();
    // The next run waits for growth in proportion to the work of this one, which keeps the total cost linear.
    let surviving = nodes.len() - garbage.len();
    let budget = MINIMUM_BUDGET.max((surviving + edges * surviving / nodes.len().max(1)) as isize);
    heap().collector_budget.set(budget);

    let objects = garbage.iter().filter_map(|node| node.as_object());
    let doomed: Vec<Object> =
        objects.filter(|object| object.has_flag(ObjectFlags::NEEDS_DESTRUCTOR)).cloned().collect();
    if !doomed.is_empty() {
        return Outcome::NeedDestructors(doomed);
    }
    // A table of properties is part of its object.
    let tables = garbage.iter().filter_map(|node| node.as_object()?.dynamic_properties()).count();
    let freed = garbage.iter().filter(|node| node.tag != Tag::Ref).count().saturating_sub(tables);
    break_cycles(garbage.into_iter().filter(|node| node.tag != Tag::Array).map(|node| (**node).clone()).collect());
    heap().collector_budget.set(budget);
    Outcome::Freed(freed)
}

fn subtract_internal_counts() -> (Vec<Node>, usize) {
    let objects = heap().objects.live().map(|header| Value { payload: header.cast(), tag: Tag::Object });
    let mut nodes: Vec<Node> = objects.map(ManuallyDrop::new).collect();
    reference::for_each_live(|cell| nodes.push(ManuallyDrop::new(Value { payload: cell.cast(), tag: Tag::Ref })));
    nodes.iter().for_each(|node| *marks(node) = SEEN);
    let (mut next, mut edges) = (0, 0);
    while let Some(node) = nodes.get(next).map(|node| alias(node)) {
        edges += node.as_array().map_or(0, |array| array.len() / 8);
        for_each_child(&node, |child| {
            *count(child) -= 1;
            if std::mem::replace(marks(child), SEEN) == 0 {
                nodes.push(alias(child));
            }
        });
        next += 1;
    }
    (nodes, edges)
}

fn mark_alive(nodes: &[Node]) {
    let mut work: Vec<Node> = nodes.iter().filter(|node| *count(node) > 0).map(|node| alias(node)).collect();
    work.iter().for_each(|node| *marks(node) |= ALIVE);
    while let Some(node) = work.pop() {
        let reach = |child: &Value| {
            if is_node(child) && std::mem::replace(marks(child), SEEN | ALIVE) & ALIVE == 0 {
                work.push(alias(child));
            }
        };
        match node.as_object().filter(|object| object.has_flag(ObjectFlags::WEAK_MAP | ObjectFlags::WEAKLY_HELD)) {
            Some(object) => reach_through_weak_maps(&node, object, reach),
            None => for_each_child(&node, reach),
        }
    }
}

/// A weak map's value is alive only if both the map and its key are. Whichever is found second reaches it.
fn reach_through_weak_maps(node: &Value, object: &Object, mut reach: impl FnMut(&Value)) {
    let is_alive = |id: u32| *marks(&weak::object_by_id(id).as_value()) & ALIVE != 0;
    let mut entries: Vec<(u32, u32)> = weak::maps_holding(object).into_iter().map(|map| (map, object.id())).collect();
    match WeakMap::existing(object) {
        Some(map) => entries.extend(map.ids().into_iter().map(|key| (object.id(), key))),
        None => for_each_child(node, &mut reach),
    }
    for (map, key) in entries.into_iter().filter(|&(map, key)| is_alive(map) && is_alive(key)) {
        WeakMap::of(&weak::object_by_id(map)).entries().get(i64::from(key)).map(&mut reach);
    }
}

fn is_node(value: &Value) -> bool {
    matches!(value.tag, Tag::Array | Tag::Object | Tag::Ref) && *marks(value) != ALWAYS_ALIVE
}

fn break_cycles(garbage: Vec<Value>) {
    for node in &garbage {
        if let Some(object) = node.as_object() {
            object.clear(drop);
        } else if let Some(reference) = node.as_reference() {
            reference.replace(Value::NULL);
        }
    }
}

fn for_each_child(node: &Value, mut visit: impl FnMut(&Value)) {
    let mut visit = |value: &Value| {
        if is_node(value) {
            visit(value);
        }
    };
    match node.kind() {
        _ if node.tag == Tag::Ref => visit(node.dereferenced()),
        Kind::Array(array) => array.values().for_each(visit),
        Kind::Object(object) if let Some(map) = WeakMap::existing(object) => map.entries().values().for_each(visit),
        Kind::Object(object) => {
            object.slots().iter().for_each(&mut visit);
            if let Some(properties) = object.dynamic_properties() {
                visit(&ManuallyDrop::new(Value { payload: properties.0.as_ptr().cast(), tag: Tag::Array }));
            }
            if let Some(state) = object.native_state() {
                state.trace(&mut visit);
            }
        }
        _ => {}
    }
}

fn alias(value: &Value) -> Node {
    ManuallyDrop::new(Value { payload: value.payload, tag: value.tag })
}

fn count<'a>(node: &Value) -> &'a mut u32 {
    // SAFETY: a node's block is alive throughout the collection, starts with its count, and is not borrowed.
    unsafe { &mut *node.payload.cast() }
}

fn marks<'a>(node: &Value) -> &'a mut u16 {
    const {
        assert!(std::mem::offset_of!(crate::array::ArrayHeader, marks) == 4);
        assert!(std::mem::offset_of!(crate::object::ObjectHeader, marks) == 4);
        assert!(std::mem::offset_of!(crate::value::reference::RefData, marks) == 4);
    }
    // SAFETY: as for `count`, at the offset checked above.
    unsafe { &mut *node.payload.add(4).cast() }
}
