//! Freeing values, by their counts and by the collector.

use jitlab_runtime::memory::collector::{self, Outcome};
use jitlab_runtime::memory::{heap, release};
use jitlab_runtime::{Array, Object, ObjectFlags, Ref, Shape, Value};

fn shape(flags: ObjectFlags) -> &'static Shape {
    Box::leak(Box::new(Shape { constraints: vec![None; 2], flags }))
}

#[test]
fn a_very_long_chain_is_freed_without_overflowing_the_stack() {
    let (shape, before) = (shape(ObjectFlags::empty()), heap::used_bytes());
    let mut chain = Value::NULL;
    for _ in 0..200_000 {
        let link = Object::new(shape, &[Value::NULL; 2]);
        link.replace_slot(0, Array::from_iter([chain]).into());
        chain = link.into();
    }
    drop(chain);
    assert_eq!(heap::used_bytes(), before);
}

#[test]
fn an_object_with_a_destructor_is_queued_rather_than_freed() {
    let id = Object::new(shape(ObjectFlags::NEEDS_DESTRUCTOR), &[Value::NULL; 2]).id();
    assert!(heap::is_pending());
    assert_eq!(queued_ids(), [id]);
}

fn queued_ids() -> Vec<u32> {
    release::take_queue().iter().filter_map(Value::as_object).map(Object::id).collect()
}

#[test]
fn what_is_released_after_a_queued_object_waits_its_turn() {
    let [before, after, holder] = [(); 3].map(|()| Object::new(shape(ObjectFlags::empty()), &[Value::NULL; 2]));
    let queued = Object::new(shape(ObjectFlags::NEEDS_DESTRUCTOR), &[Value::NULL; 2]);
    let expected = [queued.id(), after.id(), holder.id()];
    holder.replace_slot(0, Array::from_iter([before, queued, after]).into());
    drop(holder);
    assert_eq!(queued_ids(), expected);
}

#[test]
fn a_long_chain_frees_its_last_link_first() {
    let shape = shape(ObjectFlags::empty());
    let mut chain = Value::NULL;
    for _ in 0..1000 {
        let link = Object::new(shape, &[Value::NULL; 2]);
        link.replace_slot(0, chain);
        chain = link.into();
    }
    drop(chain);
    let reused: Vec<Object> = (0..1000).map(|_| Object::new(shape, &[Value::NULL; 2])).collect();
    assert!(reused.iter().map(Object::id).eq((1..=1000).rev()));
}

#[test]
fn an_array_that_holds_itself_is_collected() {
    let reference = Ref::new(Value::NULL);
    reference.replace(Array::from_iter([&reference]).into());
    assert!(matches!(collector::collect(), Outcome::Freed(0)));
    drop(reference);
    assert!(matches!(collector::collect(), Outcome::Freed(1)));
}

#[test]
fn a_cycle_with_a_destructor_waits_for_it() {
    let object = Object::new(shape(ObjectFlags::NEEDS_DESTRUCTOR), &[Value::NULL; 2]);
    object.replace_slot(0, (&object).into());
    drop(object);
    assert!(matches!(collector::collect(), Outcome::NeedDestructors(doomed) if doomed.len() == 1));
}

#[test]
fn the_collector_keeps_exactly_what_is_reachable() {
    const NODES: usize = 40;
    let shape = shape(ObjectFlags::empty());
    for seed in 0..100_u64 {
        let target = |node: usize, slot: usize| {
            let edge = seed * 100 + (node * 2 + slot) as u64;
            ((edge * edge).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % NODES
        };
        let mut objects: Vec<Object> = (0..NODES).map(|_| Object::new(shape, &[Value::NULL; 2])).collect();
        for (node, object) in objects.iter().enumerate() {
            object.replace_slot(0, (&objects[target(node, 0)]).into());
            object.replace_slot(1, Array::from_iter([Ref::new((&objects[target(node, 1)]).into())]).into());
        }
        let (mut reachable, mut work) = (vec![false; NODES], vec![0]);
        while let Some(node) = work.pop() {
            if !std::mem::replace(&mut reachable[node], true) {
                work.extend([target(node, 0), target(node, 1)]);
            }
        }
        let watchers: Vec<_> = objects.iter().map(Object::downgrade).collect();
        objects.truncate(1);
        collector::collect();
        let alive: Vec<bool> = watchers.iter().map(|watcher| watcher.upgrade().is_some()).collect();
        assert_eq!(alive, reachable, "seed {seed}");
    }
}
