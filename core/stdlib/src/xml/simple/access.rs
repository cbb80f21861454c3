//! The properties and elements of a `SimpleXMLElement`, and its conversions.

use std::cmp::Ordering;

use jitlab_vm::builtin::Receiver;
use jitlab_vm::class::handlers::{Handlers, Place, Probe, PropertyHandlers, Purpose};
use jitlab_vm::{Access, Array, Class, Kind, Object, Result, Str, Value, Vm, type_name};

use super::view::{Entry, Extent, Label, View};
use super::{Simple, view_of};
use crate::xml::binding::{Node, NodeKind};
use crate::xml::errors::warn_here;

pub(super) static HANDLERS: Handlers = Handlers {
    get: Some(|vm, object, offset| at_offset(vm, object, offset)?.read(vm)),
    place: Some(|vm, object, offset, access| at_offset(vm, object, offset)?.place(vm, access)),
    set: Some(|vm, object, offset, value| at_offset(vm, object, offset)?.write(vm, &value)),
    probe: Some(|vm, object, offset, probe| at_offset(vm, object, offset)?.probe(vm, probe)),
    unset: Some(|vm, object, offset| at_offset(vm, object, offset).map(|part| part.unset())),
    properties: Some(&Properties),
    to_array: Some(|vm, object, purpose| {
        let Some(simple) = object.native::<Simple>().cloned() else { return Some(Array::new()) };
        simple.to_array(vm, purpose == Purpose::Dump).or_else(|thrown| vm.catch(thrown).map(|_| Array::new())).ok()
    }),
    compare: Some(|_, a, b| {
        let is_same = view_of(a).map(|view| &view.node) == view_of(b).map(|view| &view.node);
        Ok(Some(if is_same { Ordering::Equal } else { Ordering::Greater }))
    }),
    scalar: Some(|object| view_of(object).map(View::text).unwrap_or_default()),
    ..Handlers::NONE
};

struct Properties;

impl PropertyHandlers for Properties {
    fn get(&self, vm: &mut Vm, object: &Object, name: &Str) -> Result<Value> {
        at_property(vm, object, name)?.read(vm)
    }

    fn probe(&self, vm: &mut Vm, object: &Object, name: &Str, probe: Probe) -> Result<Value> {
        at_property(vm, object, name)?.probe(vm, probe)
    }

    fn place(&self, vm: &mut Vm, object: &Object, name: &Str, access: Access) -> Result<Place> {
        at_property(vm, object, name)?.place(vm, access)
    }

    fn set(&self, vm: &mut Vm, object: &Object, name: &Str, value: Value) -> Result<()> {
        at_property(vm, object, name)?.write(vm, &value)
    }

    fn unset(&self, vm: &mut Vm, object: &Object, name: &Str) -> Result<()> {
        at_property(vm, object, name).map(|part| part.unset())
    }
}

enum Selector {
    Child(Str),
    Attribute(Str),
    Index(i64),
    /// `$object[]`.
    Appended,
}

/// A property or an element of an object.
struct Part {
    owner: Simple,
    selector: Selector,
}

fn at_property(vm: &mut Vm, object: &Object, name: &Str) -> Result<Part> {
    let owner = Simple::of_object(vm, object)?;
    let is_attribute = owner.0.view.extent == Extent::Attributes;
    Ok(Part {
        owner,
        selector: if is_attribute { Selector::Attribute(name.clone()) } else { Selector::Child(name.clone()) },
    })
}

fn at_offset(vm: &mut Vm, object: &Object, offset: &Value) -> Result<Part> {
    let selector = match offset.kind() {
        _ if offset.is_undef() => Selector::Appended,
        Kind::Int(index) => Selector::Index(index),
        _ => Selector::Attribute(vm.to_str(offset)?),
    };
    Ok(Part { owner: Simple::of_object(vm, object)?, selector })
}

impl Part {
    fn view(&self) -> &View {
        &self.owner.0.view
    }

    fn is_for_attribute(&self) -> bool {
        self.view().extent == Extent::Attributes || matches!(self.selector, Selector::Attribute(_))
    }

    /// The first node that it selects.
    fn find(&self) -> Option<Node> {
        match &self.selector {
            Selector::Child(name) => self.view().named(name)?.first(),
            Selector::Attribute(name) => self.view().attribute(name),
            Selector::Index(index) => self.view().nth(*index),
            Selector::Appended => None,
        }
    }

    fn find_all(&self) -> Vec<Node> {
        match &self.selector {
            Selector::Child(name) => self.view().named(name).map(|named| named.members().collect()).unwrap_or_default(),
            _ => self.find().into_iter().collect(),
        }
    }

    fn read(&self, vm: &mut Vm) -> Result<Value> {
        let view = self.view();
        match &self.selector {
            Selector::Child(name) => self.owner.spawn(vm, view.named(name)),
            Selector::Index(index) if view.extent == Extent::Single => {
                self.warn_of_gap(vm, *index, 0)?;
                self.owner.spawn_single(vm, view.first())
            }
            _ => self.owner.spawn_single(vm, self.find()),
        }
    }

    fn probe(&self, vm: &mut Vm, probe: Probe) -> Result<Value> {
        let Some(node) = self.find() else { return Ok(Value::NULL) };
        match probe {
            Probe::Isset => Ok(Value::TRUE),
            Probe::Fetch => self.read(vm),
            Probe::Empty => {
                let is_falsy_text = |child: Node| {
                    child.kind() == NodeKind::Text
                        && child.next().is_none()
                        && !Value::from(child.content()).is_truthy()
                };
                Ok((!node.first_child().is_none_or(is_falsy_text)).into())
            }
        }
    }

    /// Makes what the program is about to write through, if that is missing.
    fn place(&self, vm: &mut Vm, access: Access) -> Result<Place> {
        let is_made = match self.selector {
            _ if access == Access::Unset || self.find().is_some() => false,
            Selector::Attribute(_) => false,
            Selector::Index(_) => self.view().extent != Extent::Single,
            Selector::Child(_) | Selector::Appended => true,
        };
        if !is_made {
            return self.read(vm).map(Place::Detached);
        }
        let made = self.create(vm)?;
        self.owner.spawn_single(vm, made).map(Place::Detached)
    }

    fn write(&self, vm: &mut Vm, value: &Value) -> Result<()> {
        let text = self.text_to_assign(vm, value)?;
        let mut found = self.find_all();
        if found.len() > 1 {
            return warn_here(vm, "Cannot assign to an array of nodes (duplicate subnodes or attr detected)");
        }
        match found.pop() {
            Some(node) if !node.is_element() && !self.is_for_attribute() => {
                return Err(vm.error("Cannot create duplicate attribute"));
            }
            Some(node) if text.is_empty() => node.set_text_with_references(b""),
            Some(node) => node.set_text(&text),
            None => self.create(vm)?.iter().for_each(|node| node.set_text(&text)),
        }
        Ok(())
    }

    fn text_to_assign(&self, vm: &mut Vm, value: &Value) -> Result<Str> {
        match value.kind() {
            Kind::Object(object) if Class::of(object).is_named(b"SimpleXMLElement") => {
                Ok(Simple::of_object(vm, object)?.0.view.text())
            }
            Kind::Object(_) | Kind::Array(_) | Kind::Resource(_) => {
                let parts = if self.is_for_attribute() { "attributes" } else { "properties" };
                Err(vm.type_error(format!(
                    "It's not possible to assign a complex type to {parts}, {} given",
                    type_name(value)
                )))
            }
            _ => vm.to_str(value),
        }
    }

    /// Adds an empty node.
    fn create(&self, vm: &mut Vm) -> Result<Option<Node>> {
        let view = self.view();
        match &self.selector {
            Selector::Child(name) if name.is_empty() => {
                Err(vm.throw_new("ValueError", "Cannot create element with an empty name"))
            }
            Selector::Attribute(name) if name.is_empty() => {
                Err(vm.throw_new("ValueError", "Cannot create attribute with an empty name"))
            }
            Selector::Child(name) => Ok(view.parent_of_named().map(|parent| add_child(&parent, name))),
            Selector::Attribute(name) => {
                let element = match view.extent {
                    Extent::Named => view.first().or_else(|| Some(add_child(&view.node, view.name.as_ref()?))),
                    Extent::Single => Some(view.node.clone()),
                    Extent::Children | Extent::Attributes => None,
                };
                Ok(element.filter(Node::is_element).map(|element| element.set_attribute(name, None, b"")))
            }
            Selector::Index(index) if view.extent == Extent::Attributes => {
                let count = view.members().count();
                warn_here(vm, &format!("Cannot change attribute number {index} when only {count} attributes exist"))?;
                Ok(None)
            }
            Selector::Index(index) if view.extent == Extent::Single => {
                self.warn_of_gap(vm, *index, 0).map(|()| view.first())
            }
            Selector::Index(index) => {
                self.warn_of_gap(vm, *index, view.members().count())?;
                Ok(self.add_sibling())
            }
            Selector::Appended => {
                let is_root =
                    view.first().and_then(|first| first.parent()).is_some_and(|parent| parent.kind().is_document());
                if is_root || view.extent == Extent::Attributes {
                    return Err(vm.throw_new("ValueError", "Cannot append to an attribute list"));
                }
                // An element that was made only to be appended to is the new element.
                let is_fresh = view.extent == Extent::Single && view.node.first_child().is_none();
                Ok(if is_fresh { view.first() } else { self.add_sibling() })
            }
        }
    }

    /// Adds another element like the first.
    fn add_sibling(&self) -> Option<Node> {
        let view = self.view();
        let Some(first) = view.first() else { return Some(add_child(&view.node, view.name.as_ref()?)) };
        let sibling = add_child(&first.parent()?, &first.name());
        sibling.set_namespace(first.namespace().as_ref());
        Some(sibling)
    }

    fn warn_of_gap(&self, vm: &mut Vm, index: i64, count: usize) -> Result<()> {
        let Some(first) = self.view().first().filter(|_| index > count as i64) else { return Ok(()) };
        warn_here(
            vm,
            &format!("Cannot add element {} number {index} when only {count} such elements exist", first.name()),
        )
    }

    fn unset(&self) {
        self.find_all().iter().for_each(Node::detach);
    }
}

/// It is in its parent's namespace.
pub(super) fn add_child(parent: &Node, name: &[u8]) -> Node {
    let child = parent.document().new_element(name);
    parent.append(&child);
    child.set_namespace(parent.namespace().as_ref());
    child
}

impl Simple {
    pub(super) fn to_array(&self, vm: &mut Vm, is_dump: bool) -> Result<Array> {
        let mut array = Array::new();
        for (label, entry) in self.0.view.entries(is_dump) {
            let value = match entry {
                Entry::Text(text) => text.into(),
                Entry::Node(node) => self.spawn_single(vm, Some(node))?,
            };
            match label {
                Label::Next => drop(array.push(value)),
                Label::Attribute(name) => as_list(array.entry(&Str::from("@attributes"))).insert(&name, value),
                Label::Name(name) if array.get(&name).is_none() => array.insert(&name, value),
                Label::Name(name) => drop(as_list(array.entry(&name)).push(value)),
            }
        }
        Ok(array)
    }
}

/// Turns a value into an array that holds it, unless it is an array. Null turns into an empty one.
fn as_list(place: &mut Value) -> &mut Array {
    if place.as_array().is_none() {
        *place = Array::from_iter(Some(place.take()).filter(|old| !old.is_null())).into();
    }
    place.as_array_mut().expect("it is an array by now")
}
