//! SimpleXML: `view.rs` says what an object stands for, `access.rs` has its properties and elements, and `methods.rs`
//! its methods.

mod access;
mod methods;
mod view;

use std::cell::RefCell;
use std::ffi::c_int;
use std::rc::Rc;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse, Receiver};
use jitlab_vm::{Class, Native, Object, Result, Str, Value, Vm, builtin, builtins};

use self::view::{Extent, Filter, View};
use super::binding::{Document, Namespace, Node, Source, Syntax};
use super::errors::{Wording, reporting_as};
use super::loader::require_path;
use crate::running::{value_error, warn};

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![simplexml_load_file, simplexml_load_string, simplexml_import_dom],
    classes: &[
        BuiltinClass {
            methods: Simple::METHODS,
            handlers: Some(&access::HANDLERS),
            hidden_slots: 1,
            ..BuiltinClass::new(
                BASE_CLASS,
                "class SimpleXMLElement implements Stringable, Countable, RecursiveIterator {}",
            )
        },
        BuiltinClass::new("SimpleXMLIterator", "class SimpleXMLIterator extends SimpleXMLElement {}"),
    ],
    ..Library::EMPTY
};

const BASE_CLASS: &str = "SimpleXMLElement";

struct State {
    view: View,
    /// That of the object, which passes to each object that it gives.
    class: &'static Class,
    /// The object of the member that a loop is on, or null. As in PHP, all loops over one object share it.
    current: RefCell<Value>,
    xpath_namespaces: RefCell<Vec<Namespace>>,
}

#[derive(Clone)]
struct Simple(Rc<State>);

impl Native for Simple {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.0.current.borrow());
    }

    fn duplicate(&self) -> Option<Box<dyn Native>> {
        let (view, document) = (&self.0.view, self.0.view.node.document());
        let is_root = document.root().as_ref() == Some(&view.node);
        let node = if is_root { document.copy(true)?.root() } else { view.node.copy_into(&document, true) }?;
        Some(Box::new(Self::new(self.0.class, View { node, ..view.clone() })))
    }

    fn is_truthy(&self) -> bool {
        self.0.view.is_truthy()
    }
}

impl Receiver for Simple {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        object.native().cloned().ok_or_else(|| vm.error("SimpleXMLElement is not properly initialized"))
    }
}

impl Simple {
    fn new(class: &'static Class, view: View) -> Self {
        Self(Rc::new(State { view, class, current: RefCell::default(), xpath_namespaces: RefCell::default() }))
    }

    /// An object of the same class, or null for no view.
    fn spawn(&self, vm: &mut Vm, view: impl Into<Option<View>>) -> Result<Value> {
        view.into().map(|view| instantiate(vm, self.0.class, view)).transpose().map(Value::from)
    }

    fn spawn_single(&self, vm: &mut Vm, node: Option<Node>) -> Result<Value> {
        self.spawn(vm, node.map(|node| self.0.view.single(node)))
    }
}

fn instantiate(vm: &mut Vm, class: &'static Class, view: View) -> Result<Object> {
    let object = vm.instantiate(class)?;
    object.set_native(Box::new(Simple::new(class, view)));
    Ok(object)
}

fn view_of(object: &Object) -> Option<&View> {
    object.native::<Simple>().map(|simple| &simple.0.view)
}

/// The node that the DOM gets for an object.
pub(super) fn exported_node(object: &Object) -> Option<Node> {
    view_of(object)?.first()
}

/// Gives the root element.
fn parse(vm: &mut Vm, source: Source, options: c_int) -> Result<Option<Node>> {
    let wording = Wording::Full { options: options.into() };
    Ok(reporting_as(vm, wording, || Document::parse(source, Syntax::Xml, options))?
        .and_then(|document| document.root()))
}

/// The class that the second argument names.
fn class_named(vm: &mut Vm, name: Option<&Str>) -> Result<&'static Class> {
    let base = vm.builtin_class(BASE_CLASS);
    let Some(name) = name else { return Ok(base) };
    vm.find_class(name, true)?.filter(|class| class.is_a(base)).ok_or_else(|| {
        vm.argument_error(
            "TypeError",
            2,
            format!("must be a class name derived from {BASE_CLASS} or null, {name} given"),
        )
    })
}

fn load(
    vm: &mut Vm,
    source: Source,
    class_name: Option<&Str>,
    options: i64,
    filter: Filter,
) -> Result<OrFalse<Object>> {
    let class = class_named(vm, class_name)?;
    let options = options.try_into().map_err(|_| value_error(vm, 3, "is too large"))?;
    let root = parse(vm, source, options)?;
    root.map(|root| instantiate(vm, class, View::new(root, Extent::Single, filter))).transpose().map(OrFalse)
}

#[builtin]
#[returns("SimpleXMLElement|false")]
fn simplexml_load_file(
    vm: &mut Vm,
    filename: &Str,
    #[default(BASE_CLASS)]
    #[spelled("SimpleXMLElement::class")]
    class_name: Option<&Str>,
    #[default(0_i64)] options: i64,
    #[default("")] namespace_or_prefix: &Str,
    #[default(false)] is_prefix: bool,
) -> Result<OrFalse<Object>> {
    require_path(vm, filename)?;
    load(vm, Source::File(filename), class_name, options, Filter::new(Some(namespace_or_prefix), is_prefix))
}

#[builtin]
#[returns("SimpleXMLElement|false")]
fn simplexml_load_string(
    vm: &mut Vm,
    data: &Str,
    #[default(BASE_CLASS)]
    #[spelled("SimpleXMLElement::class")]
    class_name: Option<&Str>,
    #[default(0_i64)] options: i64,
    #[default("")] namespace_or_prefix: &Str,
    #[default(false)] is_prefix: bool,
) -> Result<OrFalse<Object>> {
    load(vm, Source::Memory(data), class_name, options, Filter::new(Some(namespace_or_prefix), is_prefix))
}

#[builtin]
#[returns("?SimpleXMLElement")]
fn simplexml_import_dom(
    vm: &mut Vm,
    node: &Object,
    #[default(BASE_CLASS)]
    #[spelled("SimpleXMLElement::class")]
    class_name: Option<&Str>,
) -> Result<Option<Object>> {
    let class = class_named(vm, class_name)?;
    let Some(node) = super::dom::node_of(node).or_else(|| exported_node(node)) else {
        return Err(vm.argument_error("TypeError", 1, "must be a valid XML node"));
    };
    if !node.has_document() {
        return warn(vm, "Imported Node must have associated Document").map(|()| None);
    }
    match if node.kind().is_document() { node.document().root() } else { Some(node).filter(Node::is_element) } {
        Some(element) => instantiate(vm, class, View::new(element, Extent::Single, Filter::default())).map(Some),
        None => warn(vm, "Invalid Nodetype to import").map(|()| None),
    }
}
