//! Virtual objects: how they begin and end, and how a frame state describes them.

use jitlab_vm::{Class, Tag};
use smallvec::{SmallVec, smallvec};

use super::Attempt;
use crate::{Op, Site, Source, StateId, Static, Value, VirtualObject};

/// Every exit carries all that are alive.
const MAX_ALIVE: usize = 12;

#[derive(Clone)]
pub(super) struct Object {
    /// The instruction that made it, or that made its counterpart on the first path into a join.
    pub allocation: Value,
    /// The values that stand for it here. A list's row is among them.
    pub names: SmallVec<[Value; 4]>,
    /// An object's class and id. A list has neither.
    pub identity: Option<(&'static Class, Value)>,
    pub count: u32,
    pub capacity: u32,
    pub fields: SmallVec<[Field; 4]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Value(Value),
    /// Another virtual object, by its allocation.
    Object(Value),
}

pub(super) fn position_of(objects: &[Object], allocation: Value) -> Option<usize> {
    objects.iter().position(|object| object.allocation == allocation)
}

impl Attempt<'_> {
    /// The position of the object that a value stands for. One that did so on only some paths to here escapes.
    pub fn object_named(&mut self, value: Value) -> Option<usize> {
        let &allocation = self.allocations.get(&value)?;
        let position = self.objects.iter().position(|object| object.names.contains(&value));
        if position.is_none() {
            self.escaped.insert(allocation);
        }
        position
    }

    pub fn add_name(&mut self, object: usize, name: Value) {
        self.objects[object].names.push(name);
        self.allocations.insert(name, self.objects[object].allocation);
    }

    pub fn escape(&mut self, object: usize) {
        self.escaped.insert(self.objects[object].allocation);
    }

    pub fn emit(&mut self, op: Op, args: &[Value], site: Site) -> Value {
        let value = self.function.add_op(op, args, site);
        self.insts.push(value);
        value
    }

    pub fn allocate(&mut self, allocation: Value) {
        let site = self.function[allocation].site;
        let mut object =
            Object { allocation, names: smallvec![], identity: None, count: 1, capacity: 0, fields: smallvec![] };
        match self.function[allocation].op {
            Op::NewObject(Static(class)) => {
                object.identity = Some((class, self.emit(Op::TakeId, &[], site)));
                for default in class.fixed_defaults().unwrap_or_default() {
                    let value = self.function.literal(default);
                    if default.tag().is_counted() {
                        self.emit(Op::IncRef, &[value], site);
                    }
                    object.fields.push(Field::Value(value));
                }
                object.capacity = object.fields.len() as u32;
            }
            Op::NewList(capacity) => object.capacity = capacity,
            _ => unreachable!("a candidate is an allocation"),
        }
        self.objects.push(object);
        self.add_name(self.objects.len() - 1, allocation);
        if self.objects.len() > MAX_ALIVE {
            self.escaped.insert(allocation);
        }
    }

    /// Does in the compiler what the runtime would, in the same order. `in_order` is as for [`Op::DecRef`].
    pub fn release(&mut self, position: usize, in_order: &mut bool, site: Site) {
        self.objects[position].count -= 1;
        if self.objects[position].count > 0 {
            return;
        }
        let object = self.objects.remove(position);
        for field in object.fields {
            match field {
                Field::Object(inner) => {
                    // It is gone only if this attempt has already failed.
                    if let Some(inner) = position_of(&self.objects, inner) {
                        self.release(inner, in_order, site);
                    }
                }
                Field::Value(value) if self.function.types(value).intersects(jitlab_bytecode::TypeSet::COUNTED) => {
                    self.emit(Op::DecRef { in_order: *in_order }, &[value], site);
                    *in_order = true;
                }
                Field::Value(_) => {}
            }
        }
        if let Some((class, id)) = object.identity {
            self.emit(Op::ReleaseId { class: Static(class), in_order: *in_order }, &[id], site);
        }
    }

    /// Adds all that are alive to a frame state.
    pub fn describe(&mut self, state: Value, id: StateId) {
        let mut description = self.function.states[id.index()].clone();
        let mut args = self.function[state].args.clone();
        let first = description.objects.len();
        for index in 0..args.len() {
            let Some(object) = self.object_named(args[index]) else { continue };
            args[index] = self.function.bare(Tag::Undef);
            let in_objects = description.objects.iter_mut().flat_map(|object| &mut object.values);
            let sources = description.slots.iter_mut().map(|slot| &mut slot.source).chain(in_objects);
            for source in sources.filter(|source| **source == Source::Operand(index as u32)) {
                *source = Source::Object((first + object) as u32);
            }
        }
        let mut add_operand = |value| {
            args.push(value);
            args.len() as u32 - 1
        };
        for object in &self.objects {
            let identity = object.identity.map(|(class, id)| (class, add_operand(id)));
            let source = |&field: &Field| match field {
                Field::Value(value) => Source::Operand(add_operand(value)),
                Field::Object(inner) => Source::Object((first + position_of(&self.objects, inner).unwrap_or(0)) as u32),
            };
            let values = object.fields.iter().map(source).collect();
            description.objects.push(VirtualObject {
                identity,
                count: object.count,
                capacity: object.capacity,
                values,
            });
        }
        self.function.states[id.index()] = description;
        self.function[state].args = args;
    }
}
