//! The classic DOM: `DOMDocument` and its kin.
//!
//! | File | Job |
//! |---|---|
//! | `classes.rs` | The declarations |
//! | `objects.rs`, `exception.rs` | The one object that stands for a node, and `DOMException` |
//! | `properties.rs` | The computed properties of every kind of node |
//! | `node.rs`, `comparison.rs`, `insertion.rs` | The methods of `DOMNode`, `DOMParentNode` and `DOMChildNode` |
//! | `element.rs`, `text.rs` | The methods of elements, and of character data |
//! | `document.rs`, `creation.rs` | Loading, saving and validating, and making nodes |
//! | `lists.rs`, `xpath.rs` | `DOMNodeList` and `DOMNamedNodeMap`, and `DOMXPath` |

/// Declares the `self` of a class's methods, which is the node that the object stands for.
macro_rules! receiver {
    ($name:ident) => {
        pub(super) struct $name(Node);

        impl jitlab_vm::builtin::Receiver for $name {
            fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
                super::objects::require_node(vm, object).map(Self)
            }
        }
    };
}

mod classes;
mod comparison;
mod creation;
mod document;
mod element;
mod exception;
mod insertion;
mod lists;
mod node;
mod objects;
mod properties;
mod text;
mod xpath;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Class, Engine, Object, Result, Value, Vm, builtin, builtins};

pub(super) use self::objects::node_of;
use super::binding::NodeKind;
use crate::define_all;
use crate::running::value_error;

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![dom_import_simplexml],
    classes: classes::ALL,
    start: define_constants,
    ..Library::EMPTY
};

const XML_NAMESPACE: &[u8] = b"http://www.w3.org/XML/1998/namespace";
const XMLNS_NAMESPACE: &[u8] = b"http://www.w3.org/2000/xmlns/";

/// What the properties of a `DOMDocument` set. It outlasts that object, and passes to a document that it loads.
#[derive(Clone)]
pub(super) struct Settings {
    formats_output: bool,
    validates_on_parse: bool,
    resolves_externals: bool,
    preserves_white_space: bool,
    substitutes_entities: bool,
    recovers: bool,
    is_strict: bool,
    /// Each built-in class that `registerNodeClass` has replaced, with its replacement.
    classes: Vec<(&'static Class, &'static Class)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            formats_output: false,
            validates_on_parse: false,
            resolves_externals: false,
            preserves_white_space: true,
            substitutes_entities: false,
            recovers: false,
            is_strict: true,
            classes: Vec::new(),
        }
    }
}

#[builtin]
#[returns("DOMAttr|DOMElement")]
fn dom_import_simplexml(vm: &mut Vm, node: &Object) -> Result<Value> {
    match super::simple::exported_node(node) {
        Some(node) if matches!(node.kind(), NodeKind::Element | NodeKind::Attribute) => objects::wrap(vm, node),
        None if !Class::of(node).is_named(b"SimpleXMLElement") && node_of(node).is_none() => {
            Err(vm.argument_error("TypeError", 1, "is not a valid node type"))
        }
        _ => Err(value_error(vm, 1, "is not a valid node type")),
    }
}

fn define_constants(engine: &mut Engine) {
    let node_types = [
        "ELEMENT",
        "ATTRIBUTE",
        "TEXT",
        "CDATA_SECTION",
        "ENTITY_REF",
        "ENTITY",
        "PI",
        "COMMENT",
        "DOCUMENT",
        "DOCUMENT_TYPE",
        "DOCUMENT_FRAG",
        "NOTATION",
        "HTML_DOCUMENT",
        "DTD",
        "ELEMENT_DECL",
        "ATTRIBUTE_DECL",
        "ENTITY_DECL",
        "NAMESPACE_DECL",
    ];
    for (number, name) in (1_i64..).zip(node_types) {
        engine.define(format!("XML_{name}_NODE"), number);
    }
    let others = [
        ("XML_LOCAL_NAMESPACE", 18),
        ("XML_ATTRIBUTE_CDATA", 1),
        ("XML_ATTRIBUTE_ID", 2),
        ("XML_ATTRIBUTE_IDREF", 3),
        ("XML_ATTRIBUTE_IDREFS", 4),
        ("XML_ATTRIBUTE_ENTITY", 6),
        ("XML_ATTRIBUTE_NMTOKEN", 7),
        ("XML_ATTRIBUTE_NMTOKENS", 8),
        ("XML_ATTRIBUTE_ENUMERATION", 9),
        ("XML_ATTRIBUTE_NOTATION", 10),
    ];
    define_all(engine, &others);
    for (number, name) in (0_i64..).zip(exception::CONSTANTS) {
        engine.define(name, number);
    }
}
