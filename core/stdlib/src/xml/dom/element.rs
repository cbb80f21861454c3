//! The methods of `DOMElement` and `DOMAttr`.
//!
//! libxml2 keeps an element's namespace declarations apart from its attributes, but most of these methods take both.

use jitlab_vm::builtin::methods;
use jitlab_vm::{Array, Object, Result, Str, Value, Vm};

use super::XMLNS_NAMESPACE;
use super::creation::{QualifiedName, new_element_in, require_name};
use super::exception::{Fault, OrFault, report_any, wrap_or_report};
use super::insertion::{adjacent_place, check, insert, put_attribute, require_writable, take_attribute};
use super::objects::{bind, require_node, wrap, wrap_item};
use crate::running::value_error;
use crate::xml::binding::xpath::Item;
use crate::xml::binding::{Document, Namespace, Node, NodeKind, is_name};
use crate::xml::errors::set_text_with_references;
use crate::xml::loader::require_not_empty;
use crate::xml::{non_empty, split_name};

receiver!(Element);

impl Element {
    /// The namespace that a name's prefix stands for here, and the rest. If there is none, the name stays whole.
    fn resolve<'a>(&self, name: &'a [u8]) -> (Option<Namespace>, &'a [u8]) {
        let (prefix, local) = split_name(name);
        match prefix.and_then(|prefix| self.0.resolve_prefix(Some(&prefix))) {
            Some(namespace) => (Some(namespace), local),
            None => (None, name),
        }
    }

    fn declaration(&self, prefix: Option<&[u8]>) -> Option<Item> {
        let found = self.0.declarations().into_iter().find(|namespace| namespace.prefix.as_deref() == prefix);
        found.map(|namespace| Item::Namespace(self.0.clone(), namespace))
    }

    fn find(&self, name: &[u8]) -> Option<Item> {
        if is_declaration(name) {
            return self.declaration(name.get("xmlns:".len()..));
        }
        let (namespace, local) = self.resolve(name);
        self.0.attribute(local, namespace.as_ref().map(|namespace| &namespace.uri[..])).map(Item::Node)
    }

    fn find_in(&self, uri: &Value, local: &Str) -> Option<Item> {
        let uri = non_empty(uri.as_str()).map(|uri| &uri[..]);
        let declared = || self.declaration(non_empty(Some(local)).map(|prefix| &prefix[..]));
        self.0.attribute(local, uri).map(Item::Node).or_else(|| declared().filter(|_| uri == Some(XMLNS_NAMESPACE)))
    }

    /// It may be a default from the DTD.
    fn value(&self, name: &[u8]) -> Option<Str> {
        if is_declaration(name) {
            return self.find(name).map(value_of);
        }
        self.find(name).map(value_of).or_else(|| {
            let (namespace, local) = self.resolve(name);
            self.0.attribute_value(local, namespace.as_ref().map(|namespace| &namespace.uri))
        })
    }

    fn value_in(&self, uri: &Value, local: &Str) -> Option<Str> {
        self.find_in(uri, local).map(value_of).or_else(|| self.0.attribute_value(local, non_empty(uri.as_str())))
    }

    fn remove_item(&self, item: Item) {
        match item {
            Item::Node(attribute) => take_attribute(&attribute),
            Item::Namespace(_, namespace) => {
                if !self.undeclare(&namespace).is_empty() {
                    self.0.declare(&namespace);
                }
            }
        }
    }

    /// Gives the nodes that needed the declaration.
    fn undeclare(&self, namespace: &Namespace) -> Vec<Node> {
        self.0.undeclare(namespace.prefix.as_deref());
        let nodes = self.0.subtree().flat_map(|node| node.attributes().chain([node]));
        let users = nodes.filter(|node| node.namespace().as_ref() == Some(namespace));
        users.filter(|user| user.resolve_prefix(namespace.prefix.as_ref()).as_ref() != Some(namespace)).collect()
    }

    fn set_in(&self, uri: Option<&Str>, name: &Str, value: &Str) -> OrFault<()> {
        let QualifiedName { prefix, local } = QualifiedName::parse(name, uri)?;
        let Some(uri) = uri else {
            require_name(local)?;
            self.0.set_attribute(local, None, value);
            return Ok(());
        };
        if **uri == *XMLNS_NAMESPACE && prefix.as_deref().unwrap_or(local) == b"xmlns" {
            self.0.redeclare(&Namespace { prefix: prefix.map(|_| local.into()), uri: value.clone() });
            return Ok(());
        }
        let wanted = Namespace { prefix, uri: uri.clone() };
        // As in PHP, a new namespace is declared as it was asked for, even without a prefix.
        let is_new = self.0.resolve_uri(uri).is_none() && self.0.declare(&wanted);
        let namespace = if is_new { wanted } else { attribute_namespace(&self.0, wanted) };
        self.0.set_attribute(local, Some(&namespace), value);
        Ok(())
    }

    fn mark_id(&self, vm: &mut Vm, attribute: Option<Node>, is_id: bool) -> Result<()> {
        report_any(vm, &self.0, attribute.map(|attribute| attribute.set_is_id(is_id)).ok_or(Fault::NotFound))
    }

    /// Tells whether there was such a place.
    fn insert_adjacent(&self, place: &[u8], node: &Node) -> OrFault<bool> {
        let Some((parent, before)) = adjacent_place(&self.0, place)? else { return Ok(false) };
        if node.document() != parent.document() {
            node.adopt_into(&parent.document());
        }
        check(&parent, node)?;
        insert(&parent, node, before.as_ref());
        Ok(true)
    }
}

fn is_declaration(name: &[u8]) -> bool {
    name == b"xmlns" || name.starts_with(b"xmlns:")
}

fn value_of(item: Item) -> Str {
    match item {
        Item::Node(attribute) => attribute.content(),
        Item::Namespace(_, namespace) => namespace.uri,
    }
}

/// A namespace with this URI that is in force on the element and has a prefix, as that of an attribute must.
pub(super) fn attribute_namespace(element: &Node, wanted: Namespace) -> Namespace {
    let in_force =
        |namespace: &Namespace| element.resolve_prefix(namespace.prefix.as_ref()).as_ref() == Some(namespace);
    let mut declared = element.resolve_uri(&wanted.uri).into_iter().chain(element.declarations());
    if let Some(found) = declared.find(|it| it.uri == wanted.uri && it.prefix.is_some() && in_force(it)) {
        return found;
    }
    if wanted.prefix.is_some() && element.declare(&wanted) {
        return wanted;
    }
    let numbered = (1..).map(|number| Str::from(format!("default{number}")));
    let prefix =
        std::iter::once("default".into()).chain(numbered).find(|it| element.resolve_prefix(Some(it)).is_none());
    let invented = Namespace { prefix, uri: wanted.uri };
    element.declare(&invented);
    invented
}

#[methods(METHODS)]
impl Element {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        qualified_name: &Str,
        value: Option<&Str>,
        #[default("")] namespace: &Str,
    ) -> Result<()> {
        let made = require_name(qualified_name)
            .and_then(|()| new_element_in(&Document::placeholder(), non_empty(Some(namespace)), qualified_name));
        let element = made.map_err(|fault| fault.throw(vm))?;
        bind(this, &element);
        value.map_or(Ok(()), |value| set_text_with_references(vm, &element, value))
    }

    fn get_attribute(&self, qualified_name: &Str) -> Str {
        self.value(qualified_name).unwrap_or_default()
    }

    #[php("getAttributeNS")]
    fn get_attribute_ns(&self, #[php("?string")] namespace: &Value, local_name: &Str) -> Str {
        self.value_in(namespace, local_name).unwrap_or_default()
    }

    #[firm]
    fn get_attribute_names(&self) -> Array {
        let declarations = self.0.declarations();
        declarations
            .iter()
            .map(Namespace::attribute_name)
            .chain(self.0.attributes().map(|it| it.qualified_name()))
            .collect()
    }

    #[returns("")]
    fn get_attribute_node(&self, vm: &mut Vm, qualified_name: &Str) -> Result<Value> {
        self.find(qualified_name).map_or(Ok(Value::FALSE), |item| wrap_item(vm, item))
    }

    #[returns("")]
    #[php("getAttributeNodeNS")]
    fn get_attribute_node_ns(
        &self,
        vm: &mut Vm,
        #[php("?string")] namespace: &Value,
        local_name: &Str,
    ) -> Result<Value> {
        self.find_in(namespace, local_name).map_or(Ok(Value::NULL), |item| wrap_item(vm, item))
    }

    fn has_attribute(&self, qualified_name: &Str) -> bool {
        self.value(qualified_name).is_some()
    }

    #[php("hasAttributeNS")]
    fn has_attribute_ns(&self, #[php("?string")] namespace: &Value, local_name: &Str) -> bool {
        self.value_in(namespace, local_name).is_some()
    }

    fn remove_attribute(&self, qualified_name: &Str) -> bool {
        self.find(qualified_name).map(|item| self.remove_item(item)).is_some()
    }

    #[php("removeAttributeNS")]
    fn remove_attribute_ns(&self, #[php("?string")] namespace: &Value, local_name: &Str) {
        let uri = non_empty(namespace.as_str());
        let attribute = self.0.attribute(local_name, uri.map(|uri| &uri[..]));
        // PHP also takes the name for a prefix, and the URI for what that is declared as.
        if let Some(Item::Namespace(_, declared)) = self.declaration(non_empty(Some(local_name)).map(|it| &it[..])) {
            if uri != Some(&declared.uri) {
                return;
            }
            self.undeclare(&declared).iter().for_each(|user| user.set_namespace(None));
        }
        if let Some(attribute) = attribute {
            take_attribute(&attribute);
        }
    }

    #[returns("")]
    fn remove_attribute_node(&self, vm: &mut Vm, #[php("DOMAttr")] attr: &Object) -> Result<Value> {
        let attribute = require_node(vm, attr)?;
        if attribute.parent().as_ref() != Some(&self.0) {
            return Fault::NotFound.report(vm, &self.0);
        }
        take_attribute(&attribute);
        Ok(attr.into())
    }

    #[returns("")]
    fn set_attribute(&self, vm: &mut Vm, qualified_name: &Str, value: &Str) -> Result<Value> {
        require_not_empty(vm, qualified_name)?;
        require_name(qualified_name).map_err(|fault| fault.throw(vm))?;
        if let Some(Item::Namespace(..)) = self.find(qualified_name) {
            return Ok(Value::FALSE);
        }
        if **qualified_name == *b"xmlns" {
            return Ok(self.0.declare(&Namespace { prefix: None, uri: value.clone() }).into());
        }
        let (namespace, local) = self.resolve(qualified_name);
        wrap(vm, self.0.set_attribute(local, namespace.as_ref(), value))
    }

    #[php("setAttributeNS")]
    fn set_attribute_ns(
        &self,
        vm: &mut Vm,
        #[php("?string")] namespace: &Value,
        qualified_name: &Str,
        value: &Str,
    ) -> Result<()> {
        if qualified_name.is_empty() {
            return Err(value_error(vm, 2, "must not be empty"));
        }
        report_any(vm, &self.0, self.set_in(non_empty(namespace.as_str()), qualified_name, value))
    }

    #[returns("")]
    fn set_attribute_node(&self, vm: &mut Vm, #[php("DOMAttr")] attr: &Object) -> Result<Value> {
        let attribute = require_node(vm, attr)?;
        let is_ours = !attribute.has_document() || attribute.document() == self.0.document();
        wrap_or_report(vm, &self.0, Fault::WrongDocument.unless(is_ours).map(|()| put_attribute(&self.0, &attribute)))
    }

    #[returns("")]
    #[php("setAttributeNodeNS")]
    fn set_attribute_node_ns(&self, vm: &mut Vm, #[php("DOMAttr")] attr: &Object) -> Result<Value> {
        self.set_attribute_node(vm, attr)
    }

    fn set_id_attribute(&self, vm: &mut Vm, qualified_name: &Str, is_id: bool) -> Result<()> {
        self.mark_id(vm, self.0.attribute(qualified_name, None), is_id)
    }

    #[php("setIdAttributeNS")]
    fn set_id_attribute_ns(&self, vm: &mut Vm, namespace: &Str, qualified_name: &Str, is_id: bool) -> Result<()> {
        self.mark_id(vm, self.0.attribute(qualified_name, Some(namespace)), is_id)
    }

    fn set_id_attribute_node(&self, vm: &mut Vm, #[php("DOMAttr")] attr: &Object, is_id: bool) -> Result<()> {
        let attribute = Some(require_node(vm, attr)?).filter(|attribute| attribute.parent().as_ref() == Some(&self.0));
        self.mark_id(vm, attribute, is_id)
    }

    #[firm]
    fn toggle_attribute(&self, vm: &mut Vm, qualified_name: &Str, force: Option<bool>) -> Result<bool> {
        if !is_name(qualified_name) {
            return Err(Fault::InvalidCharacter.throw(vm));
        }
        let is_html = self.0.document().kind() == NodeKind::HtmlDocument && self.0.is_in_namespace(None);
        let name = if is_html { qualified_name.to_ascii_lowercase() } else { qualified_name.to_vec() };
        let found = self.find(&name);
        let is_wanted = force.unwrap_or(found.is_none());
        match found {
            Some(item) if !is_wanted => self.remove_item(item),
            None if is_wanted && is_declaration(&name) => {
                self.0.declare(&Namespace { prefix: name.get("xmlns:".len()..).map(Str::from), uri: Str::empty() });
            }
            None if is_wanted => {
                let (namespace, local) = self.resolve(&name);
                self.0.set_attribute(local, namespace.as_ref(), b"").remove_children();
            }
            _ => {}
        }
        Ok(is_wanted)
    }

    #[firm]
    #[returns("?DOMElement")]
    fn insert_adjacent_element(
        &self,
        vm: &mut Vm,
        r#where: &Str,
        #[php("DOMElement")] element: &Object,
    ) -> Result<Value> {
        let node = require_node(vm, element)?;
        match self.insert_adjacent(r#where, &node) {
            Ok(has_place) => Ok(has_place.then_some(element).into()),
            Err(fault) => fault.report(vm, &self.0).map(|_| Value::NULL),
        }
    }

    #[firm]
    fn insert_adjacent_text(&self, vm: &mut Vm, r#where: &Str, data: &Str) -> Result<()> {
        let outcome =
            require_writable(&self.0).and_then(|()| self.insert_adjacent(r#where, &self.0.document().new_text(data)));
        report_any(vm, &self.0, outcome.map(drop))
    }
}

receiver!(Attribute);

#[methods(METHODS)]
impl Attribute {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, name: &Str, #[default("")] value: &Str) -> Result<()> {
        require_name(name).map_err(|fault| fault.throw(vm))?;
        let attribute = Document::placeholder().new_attribute(name);
        if !value.is_empty() {
            attribute.set_text(value);
        }
        bind(this, &attribute);
        Ok(())
    }

    fn is_id(&self) -> bool {
        self.0.is_id()
    }
}
