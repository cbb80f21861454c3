//! Making nodes: the `create` methods of a document, `DOMImplementation`, and the constructors of the small classes.

use jitlab_vm::builtin::methods;
use jitlab_vm::{Object, Result, Str, Value, Vm};

use super::element::attribute_namespace;
use super::exception::{Fault, OrFault, wrap_or_report};
use super::node::has_feature;
use super::objects::{bind, optional_node, require_node, wrap};
use super::{XML_NAMESPACE, XMLNS_NAMESPACE};
use crate::running::{argument_count, warn};
use crate::xml::binding::{Document, ExternalId, Namespace, Node, NodeKind, is_name, is_qualified_name};
use crate::xml::errors::set_text_with_references;
use crate::xml::loader::require_not_empty;
use crate::xml::{non_empty, split_name};

pub(super) fn require_name(name: &[u8]) -> OrFault<()> {
    Fault::InvalidCharacter.unless(is_name(name))
}

pub(super) struct QualifiedName<'a> {
    pub prefix: Option<Str>,
    pub local: &'a [u8],
}

impl<'a> QualifiedName<'a> {
    /// A prefix needs a URI.
    pub fn parse(name: &'a [u8], uri: Option<&Str>) -> OrFault<Self> {
        let (prefix, local) = split_name(name);
        let is_plain = prefix.is_none() && uri.is_none() && !name.is_empty();
        Fault::Namespace.unless(is_plain || (uri.is_some() && is_qualified_name(name)))?;
        Ok(Self { prefix, local })
    }

    /// The reserved prefixes and their URIs go only with each other.
    fn namespace(&self, uri: &Str) -> OrFault<Namespace> {
        Fault::Namespace.unless(match self.prefix.as_deref() {
            None => true,
            Some(b"xml") => **uri == *XML_NAMESPACE,
            Some(prefix) => (prefix == b"xmlns") == (**uri == *XMLNS_NAMESPACE),
        })?;
        Ok(Namespace { prefix: self.prefix.clone(), uri: uri.clone() })
    }
}

pub(super) fn new_element_in(document: &Document, uri: Option<&Str>, name: &[u8]) -> OrFault<Node> {
    let name = QualifiedName::parse(name, non_empty(uri))?;
    require_name(name.local)?;
    let element = document.new_element(name.local);
    if let Some(uri) = uri {
        let namespace = element.resolve_uri(uri).map_or_else(|| name.namespace(uri), Ok)?;
        element.declare(&namespace);
        element.set_namespace(Some(&namespace));
    }
    Ok(element)
}

/// Its namespace is declared on the root.
fn new_attribute_in(root: &Node, uri: Option<&Str>, name: &[u8]) -> OrFault<Node> {
    let name = QualifiedName::parse(name, uri)?;
    require_name(name.local)?;
    let attribute = root.document().new_attribute(name.local);
    let Some(uri) = uri else { return Ok(attribute) };
    let wanted = name.namespace(uri)?;
    let is_declaration = name.prefix.as_deref().unwrap_or(name.local) == b"xmlns";
    Fault::Namespace.unless(is_declaration == (**uri == *XMLNS_NAMESPACE))?;
    attribute.set_namespace(Some(&if is_declaration { wanted } else { attribute_namespace(root, wanted) }));
    Ok(attribute)
}

receiver!(Factory);

impl Factory {
    fn named(&self, vm: &mut Vm, name: &[u8], make: impl FnOnce(&Document) -> Node) -> Result<Value> {
        wrap_or_report(vm, &self.0, require_name(name).map(|()| make(&self.0.document())))
    }

    fn filled(&self, vm: &mut Vm, element: OrFault<Node>, value: &Str) -> Result<Value> {
        if let Ok(element) = &element
            && !value.is_empty()
        {
            set_text_with_references(vm, element, value)?;
        }
        wrap_or_report(vm, &self.0, element)
    }
}

#[methods(METHODS)]
impl Factory {
    #[returns("")]
    fn create_element(&self, vm: &mut Vm, local_name: &Str, #[default("")] value: &Str) -> Result<Value> {
        self.filled(vm, require_name(local_name).map(|()| self.0.document().new_element(local_name)), value)
    }

    #[returns("")]
    #[php("createElementNS")]
    fn create_element_ns(
        &self,
        vm: &mut Vm,
        #[php("?string")] namespace: &Value,
        qualified_name: &Str,
        #[default("")] value: &Str,
    ) -> Result<Value> {
        self.filled(vm, new_element_in(&self.0.document(), namespace.as_str(), qualified_name), value)
    }

    #[returns("")]
    fn create_attribute(&self, vm: &mut Vm, local_name: &Str) -> Result<Value> {
        self.named(vm, local_name, |document| document.new_attribute(local_name))
    }

    #[returns("")]
    #[php("createAttributeNS")]
    fn create_attribute_ns(
        &self,
        vm: &mut Vm,
        #[php("?string")] namespace: &Value,
        qualified_name: &Str,
    ) -> Result<Value> {
        let Some(root) = self.0.document().root() else {
            return warn(vm, "Document Missing Root Element").map(|()| Value::FALSE);
        };
        wrap_or_report(vm, &self.0, new_attribute_in(&root, non_empty(namespace.as_str()), qualified_name))
    }

    #[returns("DOMText")]
    fn create_text_node(&self, vm: &mut Vm, data: &Str) -> Result<Value> {
        wrap(vm, self.0.document().new_text(data))
    }

    #[returns("DOMComment")]
    fn create_comment(&self, vm: &mut Vm, data: &Str) -> Result<Value> {
        wrap(vm, self.0.document().new_comment(data))
    }

    #[returns("")]
    #[php("createCDATASection")]
    fn create_cdata_section(&self, vm: &mut Vm, data: &Str) -> Result<Value> {
        wrap(vm, self.0.document().new_cdata(data))
    }

    #[returns("DOMDocumentFragment")]
    fn create_document_fragment(&self, vm: &mut Vm) -> Result<Value> {
        wrap(vm, self.0.document().new_fragment())
    }

    #[returns("")]
    fn create_entity_reference(&self, vm: &mut Vm, name: &Str) -> Result<Value> {
        self.named(vm, name, |document| document.new_reference(name))
    }

    #[returns("")]
    fn create_processing_instruction(&self, vm: &mut Vm, target: &Str, #[default("")] data: &Str) -> Result<Value> {
        let data = Some(data).filter(|_| argument_count(vm) > 1);
        self.named(vm, target, |document| document.new_instruction(target, data))
    }

    #[returns("")]
    fn import_node(&self, vm: &mut Vm, #[php("DOMNode")] node: &Object, #[default(false)] deep: bool) -> Result<Value> {
        let (node, document) = (require_node(vm, node)?, self.0.document());
        if node.kind().is_document() {
            return warn(vm, "Cannot import: Node Type Not Supported").map(|()| Value::FALSE);
        }
        if node.document() == document {
            return wrap(vm, node);
        }
        let copy =
            if node.kind() == NodeKind::Dtd { document.copy_dtd(&node) } else { node.copy_into(&document, deep) };
        let Some(copy) = copy else { return Ok(Value::FALSE) };
        if let (NodeKind::Attribute, Some(namespace), Some(root)) = (copy.kind(), copy.namespace(), document.root()) {
            copy.set_namespace(Some(&attribute_namespace(&root, namespace)));
        }
        wrap(vm, copy)
    }

    #[returns("DOMNode|false")]
    fn adopt_node(&self, vm: &mut Vm, #[php("DOMNode")] node: &Object) -> Result<Value> {
        let node = require_node(vm, node)?;
        let is_adopted = node.kind() != NodeKind::Dtd && node.adopt_into(&self.0.document());
        wrap_or_report(vm, &self.0, Fault::NotSupported.unless(is_adopted).map(|()| node))
    }
}

pub(super) struct Implementation;

#[methods(METHODS)]
impl Implementation {
    fn has_feature(_this: &Object, feature: &Str, version: &Str) -> bool {
        has_feature(feature, version)
    }

    #[returns("")]
    fn create_document_type(
        vm: &mut Vm,
        _this: &Object,
        qualified_name: &Str,
        #[default("")] public_id: &Str,
        #[default("")] system_id: &Str,
    ) -> Result<Value> {
        require_not_empty(vm, qualified_name)?;
        let id =
            ExternalId { public: non_empty(Some(public_id)).cloned(), system: non_empty(Some(system_id)).cloned() };
        wrap(vm, Document::placeholder().new_dtd(qualified_name, &id))
    }

    #[returns("DOMDocument")]
    fn create_document(
        vm: &mut Vm,
        _this: &Object,
        namespace: Option<&Str>,
        #[default("")] qualified_name: &Str,
        #[php("DOMDocumentType")] doctype: Option<&Object>,
    ) -> Result<Value> {
        let (document, dtd) = (Document::new(b"1.0"), optional_node(vm, doctype)?);
        if dtd.as_ref().is_some_and(Node::has_document) {
            return Err(Fault::WrongDocument.throw(vm));
        }
        let root = non_empty(Some(qualified_name)).map(|name| {
            Fault::Namespace.unless(is_qualified_name(name))?;
            match non_empty(namespace) {
                None => Ok(document.new_element(split_name(name).1)),
                uri => new_element_in(&document, uri, name),
            }
        });
        let root = root.transpose().map_err(|fault| fault.throw(vm))?;
        dtd.iter().chain(&root).for_each(|child| document.append(child));
        wrap(vm, Node::clone(&document))
    }
}

pub(super) struct Comment;

#[methods(METHODS)]
impl Comment {
    #[php("__construct")]
    fn construct(this: &Object, #[default("")] data: &Str) {
        bind(this, &Document::placeholder().new_comment(data));
    }
}

pub(super) struct Cdata;

#[methods(METHODS)]
impl Cdata {
    #[php("__construct")]
    fn construct(this: &Object, data: &Str) {
        bind(this, &Document::placeholder().new_cdata(data));
    }
}

pub(super) struct Reference;

#[methods(METHODS)]
impl Reference {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, name: &Str) -> Result<()> {
        require_name(name).map_err(|fault| fault.throw(vm))?;
        bind(this, &Document::placeholder().new_reference(name));
        Ok(())
    }
}

pub(super) struct Instruction;

#[methods(METHODS)]
impl Instruction {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, name: &Str, #[default("")] value: &Str) -> Result<()> {
        require_name(name).map_err(|fault| fault.throw(vm))?;
        bind(this, &Document::placeholder().new_instruction(name, Some(value).filter(|_| argument_count(vm) > 1)));
        Ok(())
    }
}
