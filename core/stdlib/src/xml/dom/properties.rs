//! The computed properties of every kind of node, each class's in the order that a dump shows them.

use std::iter::successors;

use jitlab_vm::class::handlers::{Accessor, Purpose};
use jitlab_vm::{Array, Class, Object, Result, Str, Value, Vm};

use super::exception::Fault;
use super::lists::{self, Members};
use super::objects::{Declaration, node_of, wrap};
use super::{XML_NAMESPACE, XMLNS_NAMESPACE, text};
use crate::xml::binding::{Namespace, Node, NodeKind, SaveOptions, is_encoding};
use crate::xml::errors::set_text_with_references;
use crate::xml::non_empty;

/// An accessor, from a getter that gives anything that converts to a value, and perhaps a setter.
macro_rules! property {
    ($name:literal, |$vm:pat_param, $node:pat_param| $get:expr $(, $set:expr)?) => {
        Accessor {
            name: $name,
            get: |vm, object| {
                let node = state(vm, object)?;
                let ($vm, $node) = (vm, &node);
                Ok($get.into())
            },
            set: property!(@setter $($set)?),
        }
    };
    (@setter) => { None };
    (@setter $set:expr) => {
        Some(|vm, object, value| {
            let set: fn(&mut Vm, &Node, &Value) -> Result<()> = $set;
            let node = state(vm, object)?;
            set(vm, &node, value)
        })
    };
}

macro_rules! setting {
    ($name:literal, $field:ident) => {
        property!(
            $name,
            |_, node| {
                let is_on = node.document().settings().borrow().$field;
                is_on
            },
            |_, node, value| {
                node.document().settings().borrow_mut().$field = value.is_truthy();
                Ok(())
            }
        )
    };
}

macro_rules! declaration_property {
    ($name:literal, |$vm:pat_param, $declaration:pat_param| $get:expr) => {
        Accessor {
            name: $name,
            get: |vm, object| {
                let declaration =
                    object.native::<Declaration>().cloned().ok_or_else(|| Fault::InvalidState.throw(vm))?;
                let ($vm, $declaration) = (vm, declaration);
                Ok($get.into())
            },
            set: None,
        }
    };
}

fn state(vm: &mut Vm, object: &Object) -> Result<Node> {
    node_of(object).ok_or_else(|| Fault::InvalidState.throw(vm))
}

/// The value of a string property, where null stands for nothing at all.
fn bytes(value: &Value) -> &[u8] {
    value.as_str().map_or(b"", |text| text)
}

pub(super) const NODE: &[Accessor] = &[
    property!("nodeName", |_, node| node_name(node)),
    property!("nodeValue", |_, node| has_value(node).then(|| node.content()), set_value),
    property!("nodeType", |_, node| node_type(node)),
    property!("parentNode", |vm, node| wrap(vm, node.parent())?),
    property!("parentElement", |vm, node| wrap(vm, node.parent().filter(Node::is_element))?),
    property!("childNodes", |vm, node| lists::new_list(vm, Members::Children(node.clone()))?),
    property!("firstChild", |vm, node| wrap(vm, node.first_child().filter(|_| shows_children(node)))?),
    property!("lastChild", |vm, node| wrap(vm, node.last_child().filter(|_| shows_children(node)))?),
    property!("previousSibling", |vm, node| wrap(vm, node.previous())?),
    property!("nextSibling", |vm, node| wrap(vm, node.next())?),
    property!("attributes", |vm, node| {
        node.is_element().then(|| lists::new_map(vm, Members::Attributes(node.clone()))).transpose()?
    }),
    property!("isConnected", |_, node| is_connected(node)),
    property!("ownerDocument", |vm, node| wrap(vm, owner_document(node))?),
    property!("namespaceURI", |_, node| node.namespace().map(|namespace| namespace.uri)),
    property!("prefix", |_, node| node.prefix().unwrap_or_default(), set_prefix),
    property!("localName", |_, node| matches!(node.kind(), NodeKind::Element | NodeKind::Attribute)
        .then(|| node.name())),
    property!("baseURI", |_, node| node.base_uri()),
    property!("textContent", |_, node| node.content(), set_text),
];

pub(super) const DECLARATION: &[Accessor] = &[
    declaration_property!("nodeName", |_, it| it.namespace.attribute_name()),
    declaration_property!("nodeValue", |_, it| it.namespace.uri),
    declaration_property!("nodeType", |_, _| NodeKind::Namespace as i64),
    declaration_property!("prefix", |_, it| it.namespace.prefix.unwrap_or_default()),
    declaration_property!("localName", |_, it| it.namespace.prefix.unwrap_or_else(|| "xmlns".into())),
    declaration_property!("namespaceURI", |_, it| it.namespace.uri),
    declaration_property!("isConnected", |_, it| is_connected(&it.element)),
    declaration_property!("ownerDocument", |vm, it| wrap(vm, owner_document(&it.element))?),
    declaration_property!("parentNode", |vm, it| wrap(vm, it.element)?),
    declaration_property!("parentElement", |vm, it| wrap(vm, it.element)?),
];

const FIRST_ELEMENT: Accessor =
    property!("firstElementChild", |vm, node| wrap(vm, node.children().find(Node::is_element))?);
const LAST_ELEMENT: Accessor = property!("lastElementChild", |vm, node| {
    wrap(vm, successors(node.last_child(), Node::previous).find(Node::is_element))?
});
const ELEMENT_COUNT: Accessor =
    property!("childElementCount", |_, node| node.children().filter(Node::is_element).count());
const PREVIOUS_ELEMENT: Accessor =
    property!("previousElementSibling", |vm, node| wrap(vm, node.earlier_siblings().find(Node::is_element))?);
const NEXT_ELEMENT: Accessor =
    property!("nextElementSibling", |vm, node| wrap(vm, node.later_siblings().find(Node::is_element))?);
const DATA: Accessor = property!("data", |_, node| node.content(), set_text);
const SCHEMA_TYPE: Accessor = property!("schemaTypeInfo", |_, _| Value::NULL);
const PUBLIC_ID: Accessor = property!("publicId", |_, node| node.external_id().public.unwrap_or_default());
const SYSTEM_ID: Accessor = property!("systemId", |_, node| node.external_id().system.unwrap_or_default());

pub(super) const FRAGMENT: &[Accessor] = &[FIRST_ELEMENT, LAST_ELEMENT, ELEMENT_COUNT];

pub(super) const DOCUMENT: &[Accessor] = &[
    property!("doctype", |vm, node| wrap(vm, node.document().dtd())?),
    Accessor { name: "implementation", get: new_implementation, set: None },
    property!("documentElement", |vm, node| wrap(vm, node.document().root())?),
    property!("actualEncoding", |vm, node| deprecated(vm, "DOMDocument::$actualEncoding", node.document().encoding())?),
    property!("encoding", |_, node| node.document().encoding(), set_encoding),
    property!("xmlEncoding", |_, node| node.document().encoding()),
    property!("standalone", |_, node| node.document().is_standalone(), set_standalone),
    property!("xmlStandalone", |_, node| node.document().is_standalone(), set_standalone),
    property!("version", |_, node| node.document().version(), set_version),
    property!("xmlVersion", |_, node| node.document().version(), set_version),
    setting!("strictErrorChecking", is_strict),
    property!("documentURI", |_, node| node.document().uri(), |_, node, uri| {
        node.document().set_uri(bytes(uri));
        Ok(())
    }),
    property!("config", |vm, _| deprecated(vm, "DOMDocument::$config", None)?),
    setting!("formatOutput", formats_output),
    setting!("validateOnParse", validates_on_parse),
    setting!("resolveExternals", resolves_externals),
    setting!("preserveWhiteSpace", preserves_white_space),
    setting!("recover", recovers),
    setting!("substituteEntities", substitutes_entities),
    FIRST_ELEMENT,
    LAST_ELEMENT,
    ELEMENT_COUNT,
];

pub(super) const CHARACTER_DATA: &[Accessor] =
    &[DATA, property!("length", |_, node| text::length(&node.content())), PREVIOUS_ELEMENT, NEXT_ELEMENT];

pub(super) const TEXT: &[Accessor] = &[property!("wholeText", |_, node| text::whole_text(node))];

pub(super) const ATTRIBUTE: &[Accessor] = &[
    property!("name", |_, node| node.name()),
    property!("specified", |_, _| true),
    property!("value", |_, node| node.content(), set_value),
    property!("ownerElement", |vm, node| wrap(vm, node.parent())?),
    SCHEMA_TYPE,
];

pub(super) const ELEMENT: &[Accessor] = &[
    property!("tagName", |_, node| node.qualified_name()),
    property!("className", |_, node| node.attribute_value(b"class", None).unwrap_or_default(), |_, node, value| {
        node.set_attribute(b"class", None, bytes(value));
        Ok(())
    }),
    property!("id", |_, node| node.attribute_value(b"id", None).unwrap_or_default(), |_, node, value| {
        node.set_attribute(b"id", None, bytes(value)).set_is_id(true);
        Ok(())
    }),
    SCHEMA_TYPE,
    FIRST_ELEMENT,
    LAST_ELEMENT,
    ELEMENT_COUNT,
    PREVIOUS_ELEMENT,
    NEXT_ELEMENT,
];

pub(super) const DOCUMENT_TYPE: &[Accessor] = &[
    property!("name", |_, node| node.name()),
    property!("entities", |vm, node| lists::new_map(vm, Members::Declared(node.entities()))?),
    property!("notations", |vm, node| lists::new_map(vm, Members::Declared(node.notations()))?),
    PUBLIC_ID,
    SYSTEM_ID,
    property!("internalSubset", |_, node| internal_subset(node)),
];

pub(super) const NOTATION: &[Accessor] = &[PUBLIC_ID, SYSTEM_ID];

pub(super) const ENTITY: &[Accessor] = &[
    property!("publicId", |_, node| node.external_id().public),
    property!("systemId", |_, node| node.external_id().system),
    property!("notationName", |_, node| node.notation_name()),
    property!("actualEncoding", |vm, _| deprecated(vm, "DOMEntity::$actualEncoding", None)?),
    property!("encoding", |vm, _| deprecated(vm, "DOMEntity::$encoding", None)?),
    property!("version", |vm, _| deprecated(vm, "DOMEntity::$version", None)?),
];

pub(super) const INSTRUCTION: &[Accessor] = &[property!("target", |_, node| node.name()), DATA];

/// A dump shows the computed properties too, but no object in them, since that would show the whole tree.
pub(super) fn dump(vm: &mut Vm, object: &Object, purpose: Purpose) -> Option<Array> {
    if purpose != Purpose::Dump {
        return None;
    }
    let mut shown = vm.to_array(&object.into());
    let classes = successors(Some(Class::of(object)), |class| class.parent).filter(|class| class.is_builtin);
    for accessor in classes.flat_map(|class| class.handlers().accessors) {
        match vm.without_diagnostics(|vm| (accessor.get)(vm, object)) {
            Ok(value) if value.as_object().is_some() => shown.insert_named(accessor.name, "(object value omitted)"),
            Ok(value) => shown.insert_named(accessor.name, value),
            // The constructor has not run.
            Err(thrown) => drop(vm.catch(thrown).ok()?),
        }
    }
    Some(shown)
}

pub(super) fn node_name(node: &Node) -> Str {
    match node.kind() {
        NodeKind::Text => "#text".into(),
        NodeKind::Cdata => "#cdata-section".into(),
        NodeKind::Comment => "#comment".into(),
        NodeKind::Document | NodeKind::HtmlDocument => "#document".into(),
        NodeKind::Fragment => "#document-fragment".into(),
        _ => node.qualified_name(),
    }
}

fn node_type(node: &Node) -> i64 {
    const DOCUMENT_TYPE_NODE: i64 = 10;
    if node.kind() == NodeKind::Dtd { DOCUMENT_TYPE_NODE } else { node.kind() as i64 }
}

/// Unlike the standard, PHP gives an element a value.
fn has_value(node: &Node) -> bool {
    node.kind().has_data() || matches!(node.kind(), NodeKind::Element | NodeKind::Attribute)
}

/// The declarations in a DTD are not its children to the DOM.
pub(super) fn shows_children(node: &Node) -> bool {
    !node.kind().has_data() && !matches!(node.kind(), NodeKind::Dtd | NodeKind::Notation)
}

fn is_connected(node: &Node) -> bool {
    node.lineage().any(|ancestor| ancestor.kind().is_document())
}

fn owner_document(node: &Node) -> Option<Node> {
    (node.has_document() && !node.kind().is_document()).then(|| Node::clone(&node.document()))
}

fn internal_subset(dtd: &Node) -> Option<Str> {
    let declarations = dtd.children().filter_map(|child| child.to_xml(SaveOptions::default()));
    let text: Vec<u8> = declarations.flatten().collect();
    (!text.is_empty()).then(|| text.into())
}

fn new_implementation(vm: &mut Vm, _document: &Object) -> Result<Value> {
    let class = vm.builtin_class("DOMImplementation");
    vm.instantiate(class).map(Value::from)
}

fn deprecated(vm: &mut Vm, property: &str, value: Option<Str>) -> Result<Option<Str>> {
    vm.deprecated(format!("Property {property} is deprecated")).map(|()| value)
}

fn set_text(_vm: &mut Vm, node: &Node, value: &Value) -> Result<()> {
    node.set_text(bytes(value));
    Ok(())
}

fn set_value(vm: &mut Vm, node: &Node, value: &Value) -> Result<()> {
    if has_value(node) { set_text_with_references(vm, node, bytes(value)) } else { Ok(()) }
}

fn set_prefix(vm: &mut Vm, node: &Node, value: &Value) -> Result<()> {
    let prefix = non_empty(value.as_str()).cloned();
    let scope = node.lineage().find(Node::is_element).or_else(|| node.document().root());
    let (Some(scope), Some(old)) = (scope, node.namespace()) else { return Ok(()) };
    if old.prefix == prefix {
        return Ok(());
    }
    let new = Namespace { prefix, uri: old.uri };
    let is_reserved = match bytes(value) {
        b"xml" => *new.uri != *XML_NAMESPACE,
        b"xmlns" if !node.is_element() => *new.uri != *XMLNS_NAMESPACE,
        _ => !node.is_element() && node.has_name(b"xmlns"),
    };
    if is_reserved || !(scope.declarations().contains(&new) || scope.declare(&new)) {
        return Fault::Namespace.report(vm, node).map(drop);
    }
    node.set_namespace(Some(&new));
    Ok(())
}

fn set_encoding(vm: &mut Vm, node: &Node, value: &Value) -> Result<()> {
    if value.is_null() || !is_encoding(bytes(value)) {
        return Err(vm.throw_new("ValueError", "Invalid document encoding"));
    }
    node.document().set_encoding(bytes(value));
    Ok(())
}

fn set_standalone(_vm: &mut Vm, node: &Node, value: &Value) -> Result<()> {
    node.document().set_standalone(value.is_truthy());
    Ok(())
}

fn set_version(_vm: &mut Vm, node: &Node, value: &Value) -> Result<()> {
    node.document().set_version(bytes(value));
    Ok(())
}
