//! `DOMXPath`, and the PHP functions that an expression may call.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use jitlab_vm::builtin::{Receiver, methods};
use jitlab_vm::class::handlers::Accessor;
use jitlab_vm::{Array, Callable, Key, Kind, Native, Object, Result, Str, Value, Vm};

use super::exception::Fault;
use super::lists::{Members, new_list};
use super::objects::{node_of, optional_node, require_node, wrap, wrap_item};
use crate::running::{argument_count, value_error};
use crate::xml::binding::xpath::{Call, Datum, Evaluated, Item, Query};
use crate::xml::binding::{Namespace, Node, is_name};
use crate::xml::errors::reporting;

const PHP_NAMESPACE: &str = "http://php.net/xpath";

struct Function {
    uri: Str,
    name: Str,
    callable: Callable,
}

pub(super) struct State {
    document: Node,
    /// Keeps the document's object, with any properties of its own.
    document_object: Object,
    registers_node_namespaces: Cell<bool>,
    namespaces: RefCell<Vec<Namespace>>,
    functions: RefCell<Vec<Function>>,
    allows_any_function: Cell<bool>,
}

#[derive(Clone)]
pub(super) struct XPath(Rc<State>);

impl Native for XPath {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.0.document_object.as_value());
        self.0.functions.borrow().iter().for_each(|function| function.callable.trace(visit));
    }
}

impl Receiver for XPath {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        object.native().cloned().ok_or_else(|| vm.error("Invalid XPath Context"))
    }
}

pub(super) const PROPERTIES: &[Accessor] = &[
    Accessor {
        name: "document",
        get: |vm, object| match object.native::<XPath>() {
            Some(xpath) => wrap(vm, xpath.0.document.clone()),
            None => Err(Fault::InvalidState.throw(vm)),
        },
        set: None,
    },
    Accessor {
        name: "registerNodeNamespaces",
        get: |_, object| Ok(object.native::<XPath>().is_none_or(|it| it.0.registers_node_namespaces.get()).into()),
        set: Some(|vm, object, value| {
            XPath::of_object(vm, object).map(|xpath| xpath.0.registers_node_namespaces.set(value.is_truthy()))
        }),
    },
];

impl XPath {
    fn run(
        &self,
        vm: &mut Vm,
        expression: &Str,
        context: Option<&Object>,
        registers: bool,
    ) -> Result<Option<Evaluated>> {
        let state = &self.0;
        let node = optional_node(vm, context)?.or_else(|| state.document.document().root());
        let node = node.unwrap_or_else(|| state.document.clone());
        if Node::clone(&node.document()) != state.document {
            return Err(vm.error("Node from wrong document"));
        }
        let mut namespaces = state.namespaces.borrow().clone();
        let registers = if argument_count(vm) > 2 { registers } else { state.registers_node_namespaces.get() };
        if registers {
            namespaces.extend(node.prefixes_in_force());
        }
        let mut functions =
            vec![(PHP_NAMESPACE.into(), "function".into()), (PHP_NAMESPACE.into(), "functionString".into())];
        let registered = state.functions.borrow();
        let own = registered.iter().filter(|function| *function.uri != *PHP_NAMESPACE.as_bytes());
        functions.extend(own.map(|function| (function.uri.clone(), function.name.clone())));
        drop(registered);
        let query =
            Query { namespaces: &namespaces, functions: &functions, callback: Some(&|vm, call| self.call(vm, call)) };
        reporting(vm, || query.evaluate(expression, &node))
    }

    fn register(&self, uri: &Str, name: &Str, callable: Callable) {
        let mut functions = self.0.functions.take();
        functions.retain(|function| function.uri != *uri || function.name != *name);
        functions.push(Function { uri: uri.clone(), name: name.clone(), callable });
        self.0.functions.replace(functions);
    }

    fn find(&self, vm: &mut Vm, uri: &Str, name: &Str) -> Result<Callable> {
        let state = &self.0;
        if let Some(function) = state.functions.borrow().iter().find(|it| it.uri == *uri && it.name == *name) {
            return Ok(function.callable.clone());
        }
        if state.allows_any_function.get() {
            return vm
                .resolve_callable(&name.into())?
                .map_err(|reason| vm.error(format!("Invalid callback {name}, {reason}")));
        }
        if state.functions.borrow().iter().all(|function| function.uri != *uri) {
            return Err(vm.error("No callbacks were registered"));
        }
        Err(vm.error(format!("No callback handler \"{name}\" registered")))
    }

    fn call(&self, vm: &mut Vm, call: Call) -> Result<Datum> {
        let is_generic = *call.uri == *PHP_NAMESPACE.as_bytes();
        let wants_strings = is_generic && *call.name == *b"functionString";
        let mut arguments = call.arguments.into_iter();
        let name = match is_generic.then(|| arguments.next().map(Evaluated::into_datum)) {
            None => call.name,
            Some(Some(Datum::Text(name))) => name,
            Some(Some(_)) => return Err(vm.type_error("Handler name must be a string")),
            Some(None) => return Err(vm.error("Function name must be passed as the first argument")),
        };
        let convert = |argument: Evaluated| match argument {
            nodes if nodes.is_node_set() && wants_strings => Ok(nodes.to_text().into()),
            argument => to_value(vm, argument.into_datum(), |_, objects| Ok(Array::from_iter(objects).into())),
        };
        let arguments = arguments.map(convert).collect::<Result<Vec<Value>>>()?;
        let callable = self.find(vm, &call.uri, &name)?;
        let result = vm.call(&callable, arguments)?;
        match result.kind() {
            Kind::Bool(truth) => Ok(Datum::Bool(truth)),
            Kind::Object(object) => match node_of(object) {
                Some(node) => Ok(Datum::Nodes(vec![Item::Node(node)])),
                None => Err(vm.type_error(
                    "Only objects that are instances of DOM nodes can be converted to an XPath expression",
                )),
            },
            _ => vm.to_str(&result).map(Datum::Text),
        }
    }
}

/// `gather` makes one value of the objects of a node set.
fn to_value(vm: &mut Vm, datum: Datum, gather: fn(&mut Vm, Vec<Value>) -> Result<Value>) -> Result<Value> {
    match datum {
        Datum::Nodes(items) => {
            let objects = items.into_iter().map(|item| wrap_item(vm, item)).collect::<Result<_>>()?;
            gather(vm, objects)
        }
        Datum::Bool(truth) => Ok(truth.into()),
        Datum::Number(number) => Ok(number.into()),
        Datum::Text(text) => Ok(text.into()),
    }
}

fn to_list(vm: &mut Vm, objects: Vec<Value>) -> Result<Value> {
    new_list(vm, Members::Found(objects)).map(Value::from)
}

#[methods(METHODS)]
impl XPath {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        #[php("DOMDocument")] document: &Object,
        #[named("registerNodeNS")]
        #[default(true)]
        registers: bool,
    ) -> Result<()> {
        this.set_native(Box::new(Self(Rc::new(State {
            document: require_node(vm, document)?,
            document_object: document.clone(),
            registers_node_namespaces: Cell::new(registers),
            namespaces: RefCell::default(),
            functions: RefCell::default(),
            allows_any_function: Cell::new(false),
        }))));
        Ok(())
    }

    fn evaluate(
        &self,
        vm: &mut Vm,
        expression: &Str,
        #[php("DOMNode")] context_node: Option<&Object>,
        #[named("registerNodeNS")]
        #[default(true)]
        registers: bool,
    ) -> Result<Value> {
        let result = self.run(vm, expression, context_node, registers)?;
        result.map_or(Ok(Value::FALSE), |result| to_value(vm, result.into_datum(), to_list))
    }

    fn query(
        &self,
        vm: &mut Vm,
        expression: &Str,
        #[php("DOMNode")] context_node: Option<&Object>,
        #[named("registerNodeNS")]
        #[default(true)]
        registers: bool,
    ) -> Result<Value> {
        let result = self.run(vm, expression, context_node, registers)?;
        result.map_or(Ok(Value::FALSE), |result| to_value(vm, Datum::Nodes(result.into_items()), to_list))
    }

    fn register_namespace(&self, prefix: &Str, namespace: &Str) -> bool {
        Query::register(&mut self.0.namespaces.borrow_mut(), prefix, namespace)
    }

    fn register_php_functions(&self, vm: &mut Vm, #[php("array|string")] restrict: Option<&Value>) -> Result<()> {
        let Some(restrict) = restrict else {
            self.0.allows_any_function.set(true);
            return Ok(());
        };
        let (entries, expected) = match restrict.as_array() {
            Some(entries) => (entries.clone(), "an array with valid callbacks as values"),
            None => (Array::from_iter([restrict.clone()]), "a callable"),
        };
        for (key, entry) in entries.iter() {
            let callable = vm.resolve_callable(entry.dereferenced())?;
            let callable = callable
                .map_err(|reason| vm.argument_error("TypeError", 1, format!("must be {expected}, {reason}")))?;
            let name = if let Key::Str(name) = key { name.clone() } else { vm.to_str(entry)? };
            if name.is_empty() || name.contains(&0) {
                return Err(value_error(vm, 1, "must be an array containing valid callback names"));
            }
            self.register(&PHP_NAMESPACE.into(), &name, callable);
        }
        self.0.allows_any_function.set(false);
        Ok(())
    }

    #[firm]
    #[php("registerPhpFunctionNS")]
    fn register_php_function_ns(
        &self,
        vm: &mut Vm,
        #[named("namespaceURI")] uri: &Str,
        name: &Str,
        callable: Callable,
    ) -> Result<()> {
        if **uri == *PHP_NAMESPACE.as_bytes() {
            return Err(value_error(vm, 1, &format!("must not be \"{PHP_NAMESPACE}\" because it is reserved by PHP")));
        }
        if !is_name(name) || name.contains(&b':') {
            return Err(value_error(vm, 2, "must be a valid callback name"));
        }
        self.register(uri, name, callable);
        Ok(())
    }

    /// XPath has no escapes, so a string with both kinds of quote is put together from pieces.
    #[firm]
    fn quote(str: &Str) -> Str {
        let mut pieces = Vec::new();
        let mut rest = &str[..];
        loop {
            let reach = |quote: u8| memchr::memchr(quote, rest).unwrap_or(rest.len());
            let is_single = reach(b'\'') > reach(b'"') || reach(b'\'') == rest.len();
            let quote = if is_single { b'\'' } else { b'"' };
            let (piece, tail) = rest.split_at(reach(quote));
            pieces.push([&[quote], piece, &[quote]].concat());
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        match &pieces[..] {
            [only] => only[..].into(),
            _ => Str::concat(&[b"concat(", &pieces.join(&b','), b")"]),
        }
    }
}
