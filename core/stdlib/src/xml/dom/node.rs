//! The methods of `DOMNode`.

use jitlab_vm::builtin::{OrFalse, methods};
use jitlab_vm::{Array, Class, Level, Object, Result, Str, Thrown, Value, Vm, type_name};

use super::exception::{Fault, OrFault, wrap_or_report};
use super::insertion::{check, insert, require_child, require_writable};
use super::objects::{Declaration, copy, optional_node, require_node, wrap};
use super::properties::shows_children;
use super::{comparison, text};
use crate::running::{running_name, value_error, warn};
use crate::xml::binding::xpath::{Evaluated, Query};
use crate::xml::binding::{Canonical, Namespace, Node, NodeKind};
use crate::xml::errors::reporting;
use crate::xml::{loader, non_empty};

receiver!(DomNode);

#[methods(METHODS)]
impl DomNode {
    #[returns("")]
    fn append_child(&self, vm: &mut Vm, #[php("DOMNode")] node: &Object) -> Result<Value> {
        self.insert_before(vm, node, None)
    }

    #[returns("")]
    fn insert_before(
        &self,
        vm: &mut Vm,
        #[php("DOMNode")] node: &Object,
        #[php("DOMNode")] child: Option<&Object>,
    ) -> Result<Value> {
        let (parent, node, before) = (&self.0, require_node(vm, node)?, optional_node(vm, child)?);
        if !shows_children(parent) {
            return Ok(Value::FALSE);
        }
        let outcome = check(parent, &node).and(before.as_ref().map_or(Ok(()), |before| require_child(parent, before)));
        if let Err(fault) = outcome {
            return fault.report(vm, parent);
        }
        let first = if node.kind() == NodeKind::Fragment { node.first_child() } else { Some(node.clone()) };
        if first.is_none() {
            return warn(vm, "Document Fragment is empty").map(|()| Value::FALSE);
        }
        insert(parent, &node, before.as_ref());
        wrap(vm, first)
    }

    #[returns("")]
    fn replace_child(
        &self,
        vm: &mut Vm,
        #[php("DOMNode")] node: &Object,
        #[php("DOMNode")] child: &Object,
    ) -> Result<Value> {
        let (new, old) = (require_node(vm, node)?, require_node(vm, child)?);
        if !shows_children(&self.0) || self.0.first_child().is_none() {
            return Ok(Value::FALSE);
        }
        wrap_or_report(vm, &self.0, replace(&self.0, &new, &old).map(|()| old))
    }

    #[returns("")]
    fn remove_child(&self, vm: &mut Vm, #[php("DOMNode")] child: &Object) -> Result<Value> {
        let child = require_node(vm, child)?;
        let outcome = require_child(&self.0, &child).and(require_writable(&self.0));
        if outcome.is_ok() {
            child.detach();
        }
        wrap_or_report(vm, &self.0, outcome.map(|()| child))
    }

    #[returns("")]
    fn clone_node(&self, vm: &mut Vm, #[default(false)] deep: bool) -> Result<Value> {
        copy(&self.0, deep).map_or(Ok(Value::FALSE), |copy| wrap(vm, copy))
    }

    fn normalize(&self) {
        text::normalize(&self.0);
    }

    fn get_line_no(&self) -> i64 {
        self.0.line()
    }

    fn get_node_path(&self) -> Option<Str> {
        self.0.path()
    }

    #[firm]
    #[returns("DOMNode")]
    fn get_root_node(&self, vm: &mut Vm, _options: Option<&Array>) -> Result<Value> {
        wrap(vm, self.0.lineage().last())
    }

    fn has_attributes(&self) -> bool {
        self.0.first_attribute().is_some()
    }

    fn has_child_nodes(&self) -> bool {
        shows_children(&self.0) && self.0.first_child().is_some()
    }

    fn is_same_node(&self, vm: &mut Vm, #[php("DOMNode")] other_node: &Object) -> Result<bool> {
        Ok(require_node(vm, other_node)? == self.0)
    }

    #[firm]
    fn is_equal_node(&self, vm: &mut Vm, #[php("?DOMNode")] other_node: &Value) -> Result<bool> {
        Ok(optional_node(vm, other_node.as_object())?.is_some_and(|other| comparison::are_equal(&self.0, &other)))
    }

    #[firm]
    fn contains(&self, vm: &mut Vm, #[php("DOMNode|DOMNameSpaceNode|null")] other: &Value) -> Result<bool> {
        let other = match other.as_object().and_then(Object::native::<Declaration>) {
            Some(declaration) => Some(declaration.element.clone()),
            None => optional_node(vm, other.as_object())?,
        };
        Ok(other.is_some_and(|other| self.0.contains(&other)))
    }

    #[firm]
    fn compare_document_position(&self, vm: &mut Vm, #[php("DOMNode")] other: &Object) -> Result<i64> {
        Ok(comparison::position(&self.0, &require_node(vm, other)?))
    }

    fn is_supported(_this: &Object, feature: &Str, version: &Str) -> bool {
        has_feature(feature, version)
    }

    fn is_default_namespace(&self, namespace: &Str) -> bool {
        !namespace.is_empty() && self.scope().resolve_prefix(None).is_some_and(|default| default.uri == *namespace)
    }

    #[php("lookupNamespaceURI")]
    fn lookup_namespace_uri(&self, #[php("?string")] prefix: &Value) -> Option<Str> {
        self.scope().resolve_prefix(non_empty(prefix.as_str())).map(|namespace| namespace.uri)
    }

    fn lookup_prefix(&self, namespace: &Str) -> Option<Str> {
        self.scope().resolve_uri(non_empty(Some(namespace))?)?.prefix
    }

    #[php("C14N")]
    fn c14n(
        &self,
        vm: &mut Vm,
        #[default(false)] exclusive: bool,
        #[default(false)] with_comments: bool,
        xpath: Option<&Array>,
        ns_prefixes: Option<&Array>,
    ) -> Result<OrFalse<Str>> {
        let selection = xpath.map(|xpath| self.select(vm, xpath, 3)).transpose()?;
        let text = self.canonicalize(vm, exclusive, with_comments, selection, ns_prefixes)?;
        Ok(OrFalse(text.map(Str::from)))
    }

    #[php("C14NFile")]
    fn c14n_file(
        &self,
        vm: &mut Vm,
        uri: &Str,
        #[default(false)] exclusive: bool,
        #[default(false)] with_comments: bool,
        xpath: Option<&Array>,
        ns_prefixes: Option<&Array>,
    ) -> Result<OrFalse<usize>> {
        let selection = xpath.map(|xpath| self.select(vm, xpath, 4)).transpose()?;
        let text = self.canonicalize(vm, exclusive, with_comments, selection, ns_prefixes)?;
        loader::save(vm, uri, text).map(OrFalse)
    }
}

impl DomNode {
    /// A document answers for its root.
    fn scope(&self) -> Node {
        let root = self.0.kind().is_document().then(|| self.0.document().root());
        root.flatten().unwrap_or_else(|| self.0.clone())
    }

    /// Evaluates the `$xpath` of `C14N`, which is this argument.
    fn select(&self, vm: &mut Vm, xpath: &Array, argument: usize) -> Result<Evaluated> {
        let Some(query) = xpath.get_named(b"query").map(Value::dereferenced) else {
            return Err(value_error(vm, argument, "must have a \"query\" key"));
        };
        let Some(expression) = query.as_str() else {
            let complaint = format!("\"query\" option must be a string, {} given", type_name(query));
            return Err(vm.argument_error("TypeError", argument, complaint));
        };
        let declared = xpath.get_named(b"namespaces").and_then(|value| value.dereferenced().as_array());
        let namespaces = declared.into_iter().flat_map(Array::iter).filter_map(|(prefix, uri)| {
            Some(Namespace { prefix: Some(prefix.to_str()), uri: uri.dereferenced().as_str()?.clone() })
        });
        let query = Query { namespaces: &namespaces.collect::<Vec<_>>(), ..Query::default() };
        let result = reporting(vm, || query.evaluate(expression, &self.0))?;
        result.filter(Evaluated::is_node_set).ok_or_else(|| vm.error("XPath query did not return a nodeset"))
    }

    fn canonicalize(
        &self,
        vm: &mut Vm,
        is_exclusive: bool,
        has_comments: bool,
        selection: Option<Evaluated>,
        prefixes: Option<&Array>,
    ) -> Result<Option<Vec<u8>>> {
        if !self.0.has_document() {
            return Err(vm.error("Node must be associated with a document"));
        }
        if prefixes.is_some() && !is_exclusive {
            let message =
                format!("{}(): Inclusive namespace prefixes only allowed in exclusive mode.", running_name(vm));
            vm.raise(Level::Notice, message)?;
        }
        let prefixes =
            prefixes.into_iter().flat_map(Array::values).filter_map(|it| it.dereferenced().as_str().cloned());
        let inclusive_prefixes = &prefixes.collect::<Vec<_>>();
        let options = Canonical { is_exclusive, has_comments, inclusive_prefixes, selection: selection.as_ref() };
        reporting(vm, || self.0.to_canonical(&options))
    }
}

fn replace(parent: &Node, new: &Node, old: &Node) -> OrFault<()> {
    check(parent, new)?;
    Fault::HierarchyRequest.unless(new.kind() != NodeKind::Attribute && old.kind() != NodeKind::Attribute)?;
    require_child(parent, old)?;
    if new != old {
        insert(parent, new, Some(old));
        old.detach();
    }
    Ok(())
}

pub(super) fn has_feature(feature: &[u8], version: &[u8]) -> bool {
    match &feature.to_ascii_lowercase()[..] {
        b"xml" => matches!(version, b"" | b"1.0" | b"2.0"),
        b"core" => version == b"1.0",
        _ => false,
    }
}

/// A node is refused by methods, so that a subclass can replace them.
pub(super) struct Unserializable;

#[methods(METHODS)]
impl Unserializable {
    #[firm]
    #[php("__sleep")]
    fn sleep(vm: &mut Vm, this: &Object) -> Result<Array> {
        Err(refuse(vm, this, "Serialization"))
    }

    #[firm]
    #[php("__wakeup")]
    fn wake_up(vm: &mut Vm, this: &Object) -> Result<()> {
        Err(refuse(vm, this, "Unserialization"))
    }
}

fn refuse(vm: &mut Vm, object: &Object, action: &str) -> Thrown {
    let (class, kind) = (Class::of(object).display_name(), action.to_lowercase());
    vm.throw_new(
        "Exception",
        format!("{action} of '{class}' is not allowed, unless {kind} methods are implemented in a subclass"),
    )
}
