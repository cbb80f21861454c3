//! Putting nodes into a tree and taking them out: the DOM's rules, and the methods of `DOMParentNode` and
//! `DOMChildNode`.

use jitlab_vm::builtin::methods;
use jitlab_vm::{Class, Object, Result, Value, Vm, type_name};

use super::exception::{Fault, OrFault, report_any};
use super::objects::require_node;
use crate::xml::binding::{Node, NodeKind};

/// A node that `new` has made stays as it is until it is in a document, and so does all that a DTD declares.
pub(super) fn require_writable(node: &Node) -> OrFault<()> {
    Fault::NoModificationAllowed.unless(node.has_document() && (node.kind().is_container() || node.kind().has_data()))
}

fn require_removable(node: &Node) -> OrFault<()> {
    node.parent().as_ref().map_or(Ok(()), require_writable)
}

/// Whether `node`, or what a fragment holds, may become a child of `parent`.
pub(super) fn check(parent: &Node, node: &Node) -> OrFault<()> {
    require_writable(parent)?;
    require_removable(node)?;
    if node.has_document() && node.document() != parent.document() {
        return Err(if node.kind().is_document() { Fault::HierarchyRequest } else { Fault::WrongDocument });
    }
    Fault::HierarchyRequest.unless(match node.kind() {
        NodeKind::Attribute => parent.is_element(),
        NodeKind::Fragment => !node.contains(parent) && node.children().all(|child| parent.can_hold(&child)),
        _ => parent.can_hold(node),
    })
}

pub(super) fn require_child(parent: &Node, child: &Node) -> OrFault<()> {
    Fault::NotFound.unless(child.parent().as_ref() == Some(parent) && child.kind() != NodeKind::Attribute)
}

/// Inserts what has passed [`check`].
pub(super) fn insert(parent: &Node, node: &Node, before: Option<&Node>) {
    match node.kind() {
        NodeKind::Attribute => drop(put_attribute(parent, node)),
        NodeKind::Fragment => node.children().for_each(|child| insert(parent, &child, before)),
        _ => {
            parent.insert(node, before);
            node.drop_redundant_declarations();
            node.declare_used_namespaces();
        }
    }
}

/// Gives the attribute that it replaces.
pub(super) fn put_attribute(element: &Node, attribute: &Node) -> Option<Node> {
    let namespace = attribute.namespace();
    let old = element.attribute(&attribute.name(), namespace.as_ref().map(|namespace| &namespace.uri[..]));
    if old.as_ref() == Some(attribute) {
        return None;
    }
    if let Some(old) = &old {
        take_attribute(old);
    }
    element.add_attribute(attribute);
    if namespace.is_some_and(|it| element.resolve_prefix(it.prefix.as_ref()) != Some(it)) {
        element.declare_used_namespaces();
    }
    old
}

pub(super) fn take_attribute(attribute: &Node) {
    attribute.set_is_id(false);
    attribute.detach();
}

/// The nodes for arguments that are nodes or strings.
fn nodes_of(vm: &mut Vm, context: &Node, arguments: &[Value]) -> Result<Vec<Node>> {
    let base = vm.builtin_class("DOMNode");
    let convert = |(index, argument): (usize, &Value)| match (argument.as_str(), argument.as_object()) {
        (Some(text), _) => Ok(context.document().new_text(text)),
        (_, Some(object)) if Class::of(object).is_a(base) => require_node(vm, object),
        _ => {
            let complaint = format!("must be of type DOMNode|string, {} given", type_name(argument));
            Err(vm.argument_error("TypeError", index + 1, complaint))
        }
    };
    arguments.iter().enumerate().map(convert).collect()
}

fn check_all(parent: &Node, nodes: &[Node]) -> OrFault<()> {
    for node in nodes {
        check(parent, node)?;
        Fault::WrongDocument.unless(node.has_document())?;
        Fault::HierarchyRequest.unless(node.kind() != NodeKind::Attribute)?;
    }
    Ok(())
}

/// Inserts the nodes in front of the first of `candidates` that is not one of them.
fn insert_all(parent: &Node, nodes: &[Node], mut candidates: impl Iterator<Item = Node>) -> OrFault<()> {
    check_all(parent, nodes)?;
    let before = candidates.find(|candidate| !nodes.contains(candidate));
    for node in nodes {
        insert(parent, node, before.as_ref());
    }
    Ok(())
}

fn replace_children(parent: &Node, nodes: &[Node]) -> OrFault<()> {
    check_all(parent, nodes)?;
    parent.remove_children();
    insert_all(parent, nodes, std::iter::empty())
}

/// Where `insertAdjacentElement` puts a node: the parent, and the child that is to follow.
pub(super) fn adjacent_place(element: &Node, place: &[u8]) -> OrFault<Option<(Node, Option<Node>)>> {
    Ok(match &place.to_ascii_lowercase()[..] {
        b"beforebegin" => element.parent().map(|parent| (parent, Some(element.clone()))),
        b"afterbegin" => Some((element.clone(), element.first_child())),
        b"beforeend" => Some((element.clone(), None)),
        b"afterend" => element.parent().map(|parent| (parent, element.next())),
        _ => return Err(Fault::Syntax),
    })
}

receiver!(Parent);

#[methods(METHODS)]
impl Parent {
    #[firm]
    fn append(&self, vm: &mut Vm, #[shown("")] nodes: &[Value]) -> Result<()> {
        let nodes = nodes_of(vm, &self.0, nodes)?;
        report_any(vm, &self.0, insert_all(&self.0, &nodes, std::iter::empty()))
    }

    #[firm]
    fn prepend(&self, vm: &mut Vm, #[shown("")] nodes: &[Value]) -> Result<()> {
        let nodes = nodes_of(vm, &self.0, nodes)?;
        report_any(vm, &self.0, insert_all(&self.0, &nodes, self.0.children()))
    }

    #[firm]
    fn replace_children(&self, vm: &mut Vm, #[shown("")] nodes: &[Value]) -> Result<()> {
        let nodes = nodes_of(vm, &self.0, nodes)?;
        report_any(vm, &self.0, replace_children(&self.0, &nodes))
    }
}

receiver!(Child);

impl Child {
    fn insert_beside(&self, nodes: &[Node], candidates: impl Iterator<Item = Node>) -> OrFault<()> {
        self.0.parent().map_or(Ok(()), |parent| insert_all(&parent, nodes, candidates))
    }
}

#[methods(METHODS)]
impl Child {
    #[firm]
    fn remove(&self, vm: &mut Vm) -> Result<()> {
        let outcome = require_writable(&self.0)
            .and(Fault::NotFound.unless(self.0.parent().is_some()))
            .and(require_removable(&self.0));
        report_any(vm, &self.0, outcome.map(|()| self.0.detach()))
    }

    #[firm]
    fn before(&self, vm: &mut Vm, #[shown("")] nodes: &[Value]) -> Result<()> {
        let nodes = nodes_of(vm, &self.0, nodes)?;
        let candidates = std::iter::once(self.0.clone()).chain(self.0.later_siblings());
        report_any(vm, &self.0, self.insert_beside(&nodes, candidates))
    }

    #[firm]
    fn after(&self, vm: &mut Vm, #[shown("")] nodes: &[Value]) -> Result<()> {
        let nodes = nodes_of(vm, &self.0, nodes)?;
        report_any(vm, &self.0, self.insert_beside(&nodes, self.0.later_siblings()))
    }

    #[firm]
    fn replace_with(&self, vm: &mut Vm, #[shown("")] nodes: &[Value]) -> Result<()> {
        let nodes = nodes_of(vm, &self.0, nodes)?;
        let outcome = self.insert_beside(&nodes, self.0.later_siblings());
        if outcome.is_ok() && !nodes.contains(&self.0) {
            self.0.detach();
        }
        report_any(vm, &self.0, outcome)
    }
}
