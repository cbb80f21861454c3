//! Evaluating XPath, and the functions that it calls back. It belongs in a [session](super::session::run).

use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};

use jitlab_vm::{Result, Str, Vm};

use super::{Namespace, Node, NodeKind, Text, copied, session, sys, taken};

pub(crate) enum Item {
    Node(Node),
    /// With the element where it is in force.
    Namespace(Node, Namespace),
}

pub(crate) enum Datum {
    Nodes(Vec<Item>),
    Bool(bool),
    Number(f64),
    Text(Str),
}

/// A call of a function that is not XPath's own.
pub(crate) struct Call {
    pub uri: Str,
    pub name: Str,
    pub arguments: Vec<Evaluated>,
}

/// It gives a node set with one node at most.
type Callback<'a> = &'a dyn Fn(&mut Vm, Call) -> Result<Datum>;

#[derive(Default)]
pub(crate) struct Query<'a> {
    /// Later ones win.
    pub namespaces: &'a [Namespace],
    /// The URI and the name of each function that `callback` answers.
    pub functions: &'a [(Str, Str)],
    pub callback: Option<Callback<'a>>,
}

/// A result in libxml2's form. Its handles keep the nodes alive.
pub(crate) struct Evaluated {
    raw: NonNull<sys::xmlXPathObject>,
    items: Vec<Item>,
}

impl Evaluated {
    /// # Safety
    /// `raw` is null or ours, and its nodes are alive.
    unsafe fn own(raw: *mut sys::xmlXPathObject) -> Option<Self> {
        let mut result = Self { raw: NonNull::new(raw)?, items: Vec::new() };
        // SAFETY: as the caller promises. In a node set, a namespace's `next` is its element.
        unsafe {
            let Some(set) = result.raw_nodes().as_ref() else { return Some(result) };
            for index in 0..set.nodeNr as usize {
                let node = *set.nodeTab.add(index);
                result.items.extend(if NodeKind::of(node) == NodeKind::Namespace {
                    let namespace = node.cast::<sys::xmlNs>();
                    let parts = Node::hold((*namespace).next.cast()).zip(Namespace::read(namespace));
                    parts.map(|(element, namespace)| Item::Namespace(element, namespace))
                } else {
                    Node::hold(node).map(Item::Node)
                });
            }
        }
        Some(result)
    }

    fn raw(&self) -> &sys::xmlXPathObject {
        // SAFETY: it is ours.
        unsafe { self.raw.as_ref() }
    }

    pub(super) fn raw_nodes(&self) -> *mut sys::xmlNodeSet {
        self.raw().nodesetval
    }

    pub fn is_node_set(&self) -> bool {
        self.raw().type_ == sys::xmlXPathObjectType_XPATH_NODESET
    }

    /// What XPath's `string()` gives.
    pub fn to_text(&self) -> Str {
        // SAFETY: the object and its nodes are alive, and the result is ours.
        unsafe { taken(sys::xmlXPathCastToString(self.raw.as_ptr())) }.unwrap_or_default()
    }

    pub fn into_datum(mut self) -> Datum {
        match self.raw().type_ {
            sys::xmlXPathObjectType_XPATH_NODESET => Datum::Nodes(self.take_items()),
            sys::xmlXPathObjectType_XPATH_BOOLEAN => Datum::Bool(self.raw().boolval != 0),
            sys::xmlXPathObjectType_XPATH_NUMBER => Datum::Number(self.raw().floatval),
            _ => Datum::Text(self.to_text()),
        }
    }

    /// None, unless it is a node set.
    pub fn into_items(mut self) -> Vec<Item> {
        self.take_items()
    }

    fn take_items(&mut self) -> Vec<Item> {
        std::mem::take(&mut self.items)
    }
}

impl Drop for Evaluated {
    fn drop(&mut self) {
        // SAFETY: it is ours. Freeing it reads the type of each node, and those are still alive.
        unsafe { sys::xmlXPathFreeObject(self.raw.as_ptr()) };
    }
}

/// What the context's `userData` points to.
struct Calls<'a> {
    callback: Option<Callback<'a>>,
    /// The nodes that functions have given, which may belong to other documents.
    results: Vec<Node>,
}

impl Query<'_> {
    /// Adds to a list of namespaces for later queries. Fails for an empty prefix.
    pub fn register(namespaces: &mut Vec<Namespace>, prefix: &Str, uri: &Str) -> bool {
        if prefix.is_empty() {
            return false;
        }
        namespaces.retain(|old| old.prefix.as_ref() != Some(prefix));
        namespaces.push(Namespace { prefix: Some(prefix.clone()), uri: uri.clone() });
        true
    }

    pub fn evaluate(&self, expression: &[u8], node: &Node) -> Option<Evaluated> {
        let mut calls = Calls { callback: self.callback, results: Vec::new() };
        // SAFETY: no node is freed until the result has its handles, and `calls` outlives the context.
        node.pinned(|| unsafe {
            let context = NonNull::new(sys::xmlXPathNewContext(node.raw_document()))?.as_ptr();
            (*context).node = node.ptr();
            (*context).userData = (&raw mut calls).cast();
            for Namespace { prefix, uri } in self.namespaces {
                sys::xmlXPathRegisterNs(context, Text::optional(prefix.as_ref()).ptr(), Text::new(uri).ptr());
            }
            for (uri, name) in self.functions {
                sys::xmlXPathRegisterFuncNS(context, Text::new(name).ptr(), Text::new(uri).ptr(), Some(call_function));
            }
            let result = Evaluated::own(sys::xmlXPathEval(Text::new(expression).ptr(), context));
            sys::xmlXPathFreeContext(context);
            result
        })
    }
}

/// Takes the last value off the stack. libxml2's functions for the stack have other names from version 2.14 on.
///
/// # Safety
/// The parser is alive, and has a value on its stack.
unsafe fn pop(parser: &mut sys::xmlXPathParserContext) -> *mut sys::xmlXPathObject {
    parser.valueNr -= 1;
    let count = parser.valueNr as usize;
    // SAFETY: as the caller promises.
    unsafe {
        parser.value = if count == 0 { null_mut() } else { *parser.valueTab.add(count - 1) };
        parser.valueTab.add(count).replace(null_mut())
    }
}

/// # Safety
/// The parser is alive, and `value` is ours to give.
unsafe fn push(parser: *mut sys::xmlXPathParserContext, value: *mut sys::xmlXPathObject) {
    // SAFETY: as the caller promises. `true()` grows the stack, and its result is replaced.
    unsafe {
        let count = (*parser).valueNr;
        sys::xmlXPathTrueFunction(parser, 0);
        if (*parser).valueNr == count {
            return sys::xmlXPathFreeObject(value);
        }
        sys::xmlXPathFreeObject((*parser).valueTab.add(count as usize).replace(value));
        (*parser).value = value;
    }
}

unsafe extern "C" fn call_function(parser: *mut sys::xmlXPathParserContext, count: c_int) {
    // SAFETY: `evaluate` made the context, and libxml2 has pushed this many arguments and takes over the result.
    unsafe {
        let context = (*parser).context;
        let calls = &mut *(*context).userData.cast::<Calls>();
        let mut arguments: Vec<_> = (0..count).filter_map(|_| Evaluated::own(pop(&mut *parser))).collect();
        arguments.reverse();
        let uri = copied((*context).functionURI).unwrap_or_default();
        let call = Call { uri, name: copied((*context).function).unwrap_or_default(), arguments };
        let result = match calls.callback.and_then(|callback| session::call_php(|vm| callback(vm, call))) {
            Some(Datum::Bool(truth)) => sys::xmlXPathNewBoolean(truth.into()),
            Some(Datum::Number(number)) => sys::xmlXPathNewFloat(number),
            Some(Datum::Text(text)) => sys::xmlXPathNewString(Text::new(&text).ptr()),
            Some(Datum::Nodes(ref items)) if let Some(Item::Node(node)) = items.first() => {
                calls.results.push(node.clone());
                sys::xmlXPathNewNodeSet(node.ptr())
            }
            _ => sys::xmlXPathNewNodeSet(null_mut()),
        };
        push(parser, result);
    }
}
