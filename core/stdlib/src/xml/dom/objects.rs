//! The objects that stand for nodes. A node has one at most, for as long as the program holds that.

use std::cell::RefCell;

use jitlab_runtime::WeakObject;
use jitlab_vm::{Class, Native, Object, Result, Value, Vm};
use rustc_hash::FxHashMap;

use crate::xml::binding::xpath::Item;
use crate::xml::binding::{Namespace, Node, NodeKind};

thread_local! {
    /// By the address of the node. An entry goes with its object's state, so none outlasts a request.
    static OBJECTS: RefCell<FxHashMap<usize, WeakObject>> = RefCell::default();
}

/// The state of a `DOMNode`.
struct Held(Node);

impl Native for Held {
    fn attach(&self, owner: &Object) {
        OBJECTS.with_borrow_mut(|objects| objects.insert(self.0.address(), owner.downgrade()));
    }

    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(Self(copy(&self.0, true)?)))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        OBJECTS.with_borrow_mut(|objects| objects.remove(&self.0.address()));
    }
}

/// The state of a `DOMNameSpaceNode`.
#[derive(Clone)]
pub(super) struct Declaration {
    pub element: Node,
    pub namespace: Namespace,
}

impl Native for Declaration {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(self.clone()))
    }
}

pub(super) fn copy(node: &Node, is_deep: bool) -> Option<Node> {
    let document = node.document();
    match node.kind() {
        kind if kind.is_document() => document.copy(is_deep).map(|copy| Node::clone(&copy)),
        NodeKind::Dtd => document.copy_dtd(node),
        _ => node.copy_into(&document, is_deep),
    }
}

/// Makes an object stand for a node that has none yet.
pub(super) fn bind(object: &Object, node: &Node) {
    object.set_native(Box::new(Held(node.clone())));
}

pub(in crate::xml) fn node_of(object: &Object) -> Option<Node> {
    object.native::<Held>().map(|held| held.0.clone())
}

pub(super) fn require_node(vm: &mut Vm, object: &Object) -> Result<Node> {
    node_of(object).ok_or_else(|| vm.error(format!("Couldn't fetch {}", Class::of(object).display_name())))
}

pub(super) fn optional_node(vm: &mut Vm, object: Option<&Object>) -> Result<Option<Node>> {
    object.map(|object| require_node(vm, object)).transpose()
}

/// The node's object, or null for none.
pub(super) fn wrap(vm: &mut Vm, node: impl Into<Option<Node>>) -> Result<Value> {
    let Some(node) = node.into() else { return Ok(Value::NULL) };
    if let Some(object) = OBJECTS.with_borrow(|objects| objects.get(&node.address())?.upgrade()) {
        return Ok(object.into());
    }
    let class_name = match node.kind() {
        NodeKind::Element => "DOMElement",
        NodeKind::Attribute => "DOMAttr",
        NodeKind::Text => "DOMText",
        NodeKind::Cdata => "DOMCdataSection",
        NodeKind::EntityReference => "DOMEntityReference",
        NodeKind::Instruction => "DOMProcessingInstruction",
        NodeKind::Comment => "DOMComment",
        NodeKind::Document | NodeKind::HtmlDocument => "DOMDocument",
        NodeKind::Fragment => "DOMDocumentFragment",
        NodeKind::Notation => "DOMNotation",
        NodeKind::Dtd => "DOMDocumentType",
        NodeKind::Entity | NodeKind::ElementDeclaration => "DOMEntity",
        kind => return Err(vm.error(format!("Unsupported node type: {}", kind as i64))),
    };
    let object = instantiate(vm, class_name, &node)?;
    bind(&object, &node);
    Ok(object.into())
}

pub(super) fn wrap_item(vm: &mut Vm, item: Item) -> Result<Value> {
    match item {
        Item::Node(node) => wrap(vm, node),
        Item::Namespace(element, namespace) => {
            let object = instantiate(vm, "DOMNameSpaceNode", &element)?;
            object.set_native(Box::new(Declaration { element, namespace }));
            Ok(object.into())
        }
    }
}

/// Of the class that the node's document has registered in place of this one, if any.
fn instantiate(vm: &mut Vm, class_name: &str, node: &Node) -> Result<Object> {
    let base = vm.builtin_class(class_name);
    let registered = node.document().settings().borrow().classes.iter().find(|(it, _)| *it == base).map(|it| it.1);
    vm.instantiate(registered.unwrap_or(base))
}
