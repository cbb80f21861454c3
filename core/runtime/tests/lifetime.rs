//! Freeing values, by their counts and by the collector.

use jitlab_runtime::collector::{self, Outcome};
use jitlab_runtime::{Array, Object, ObjectFlags, Ref, Shape, Value, heap};

fn shape(flags: u16) -> &'static Shape {
    Box::leak(Box::new(Shape { defaults: vec![Value::NULL; 2].into(), constraints: vec![None; 2], flags }))
}

#[test]
fn a_very_long_chain_is_freed_without_overflowing_the_stack() {
    let (shape, before) = (shape(0), heap::used_bytes());
    let mut chain = Value::NULL;
    for _ in 0..200_000 {
        let link = Object::new(shape);
        link.replace_slot(0, Array::from_iter([chain]).into());
        chain = link.into();
    }
    drop(chain);
    assert_eq!(heap::used_bytes(), before);
}

#[test]
fn an_object_with_a_destructor_is_queued_rather_than_freed() {
    let id = Object::new(shape(ObjectFlags::NEEDS_DESTRUCTOR)).id();
    assert!(heap::is_pending());
    assert_eq!(heap::take_doomed().iter().map(Object::id).collect::<Vec<_>>(), [id]);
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
    let object = Object::new(shape(ObjectFlags::NEEDS_DESTRUCTOR));
    object.replace_slot(0, (&object).into());
    drop(object);
    assert!(matches!(collector::collect(), Outcome::NeedDestructors(doomed) if doomed.len() == 1));
}

#[test]
fn the_collector_keeps_exactly_what_is_reachable() {
    const NODES: usize = 40;
    let shape = shape(0);
    for seed in 0..100_u64 {
        let target = |node: usize, slot: usize| {
            let edge = seed * 100 + (node * 2 + slot) as u64;
            ((edge * edge).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % NODES
        };
        let mut objects: Vec<Object> = (0..NODES).map(|_| Object::new(shape)).collect();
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
