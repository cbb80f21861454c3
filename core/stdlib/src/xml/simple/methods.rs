//! The methods of `SimpleXMLElement`.

use jitlab_vm::builtin::{OrFalse, methods};
use jitlab_vm::{Array, Class, Object, Result, Str, Value, Vm};

use super::access::add_child;
use super::view::{Extent, Filter, View};
use super::{Simple, parse, view_of};
use crate::running::warn;
use crate::xml::binding::xpath::{Datum, Item, Query};
use crate::xml::binding::{Namespace, Node, NodeKind, SaveOptions, Source};
use crate::xml::errors::{reporting, set_text_with_references};
use crate::xml::loader::{self, require_not_empty};
use crate::xml::split_name;

/// The first URI of each prefix.
fn by_prefix(namespaces: impl Iterator<Item = Namespace>) -> Array {
    let mut array = Array::new();
    for Namespace { prefix, uri } in namespaces {
        let prefix = prefix.unwrap_or_default();
        if array.get(&prefix).is_none() {
            array.insert(&prefix, uri);
        }
    }
    array
}

fn reach(node: &Node, is_recursive: bool) -> impl Iterator<Item = Node> + use<> {
    node.subtree().take(if is_recursive { usize::MAX } else { 1 })
}

impl Simple {
    fn current_node(&self) -> Option<Node> {
        Some(view_of(self.0.current.borrow().as_object()?)?.node.clone())
    }

    fn require_current(&self, vm: &mut Vm) -> Result<Node> {
        self.current_node().ok_or_else(|| vm.error("Iterator not initialized or already consumed"))
    }

    fn move_to(&self, vm: &mut Vm, member: Option<Node>) -> Result<()> {
        self.0.current.take();
        self.0.current.replace(self.spawn_single(vm, member)?);
        Ok(())
    }

    fn list(&self, vm: &mut Vm, extent: Extent, filter: Filter) -> Result<Value> {
        let node = self.0.view.first().filter(|_| self.0.view.extent != Extent::Attributes);
        self.spawn(vm, node.map(|node| View::new(node, extent, filter)))
    }

    fn found(&self, vm: &mut Vm, item: Item) -> Result<Value> {
        let single = |node| View::new(node, Extent::Single, Filter::default());
        let view = match item {
            Item::Namespace(element, _) => Some(single(element)),
            Item::Node(node) if node.kind() == NodeKind::Text => node.parent().map(single),
            Item::Node(node) if node.kind() == NodeKind::Attribute => node.parent().map(|element| {
                let filter = Filter::new(node.namespace().map(|namespace| namespace.uri).as_ref(), false);
                View { name: Some(node.name()), ..View::new(element, Extent::Attributes, filter) }
            }),
            Item::Node(node) => Some(single(node)),
        };
        self.spawn(vm, view)
    }
}

#[methods(METHODS)]
impl Simple {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        data: &Str,
        #[default(0_i64)] options: i64,
        #[named("dataIsURL")]
        #[default(false)]
        data_is_url: bool,
        #[default("")] namespace_or_prefix: &Str,
        #[default(false)] is_prefix: bool,
    ) -> Result<()> {
        let options = options.try_into().map_err(|_| vm.argument_error("Exception", 2, "is invalid"))?;
        let root = parse(vm, if data_is_url { Source::File(data) } else { Source::Memory(data) }, options)?;
        let root = root.ok_or_else(|| vm.throw_new("Exception", "String could not be parsed as XML"))?;
        let view = View::new(root, Extent::Single, Filter::new(Some(namespace_or_prefix), is_prefix));
        this.set_native(Box::new(Self::new(Class::of(this), view)));
        Ok(())
    }

    #[returns("array|false|null")]
    fn xpath(&self, vm: &mut Vm, expression: &Str) -> Result<Value> {
        let Some(node) = self.0.view.first().filter(|_| self.0.view.extent != Extent::Attributes) else {
            return Ok(Value::NULL);
        };
        let mut namespaces = self.0.xpath_namespaces.borrow().clone();
        namespaces.extend(node.prefixes_in_force());
        let query = Query { namespaces: &namespaces, ..Query::default() };
        let Some(result) = reporting(vm, || query.evaluate(expression, &node))? else { return Ok(Value::FALSE) };
        let kind = match result.into_datum() {
            Datum::Nodes(mut items) => {
                items.retain(|item| !matches!(item, Item::Node(node) if node.kind().is_document()));
                return items.into_iter().map(|item| self.found(vm, item)).collect::<Result<Array>>().map(Value::from);
            }
            Datum::Bool(_) => "bool",
            Datum::Number(_) => "number",
            Datum::Text(_) => "string",
        };
        warn(vm, format!("XPath expression must return a node set, {kind} returned")).map(|()| Value::FALSE)
    }

    #[php("registerXPathNamespace")]
    fn register_xpath_namespace(&self, prefix: &Str, namespace: &Str) -> bool {
        Query::register(&mut self.0.xpath_namespaces.borrow_mut(), prefix, namespace)
    }

    #[php("asXML")]
    #[returns("string|bool")]
    fn as_xml(&self, vm: &mut Vm, filename: Option<&Str>) -> Result<Value> {
        let Some(node) = self.0.view.first() else { return Ok(Value::FALSE) };
        let node = node.parent().filter(|parent| parent.kind().is_document()).unwrap_or(node);
        let text = reporting(vm, || node.to_xml(SaveOptions::default()))?;
        match filename {
            Some(filename) => Ok(loader::save(vm, filename, text)?.is_some().into()),
            None => Ok(text.map_or(Value::FALSE, |text| text[..].into())),
        }
    }

    #[php("saveXML")]
    #[returns("string|bool")]
    fn save_xml(&self, vm: &mut Vm, filename: Option<&Str>) -> Result<Value> {
        self.as_xml(vm, filename)
    }

    fn get_namespaces(&self, #[default(false)] recursive: bool) -> Array {
        let nodes = self.0.view.first().into_iter().flat_map(|first| reach(&first, recursive));
        by_prefix(
            nodes
                .flat_map(|node| [node.clone()].into_iter().chain(node.attributes()))
                .filter_map(|node| node.namespace()),
        )
    }

    fn get_doc_namespaces(
        &self,
        #[default(false)] recursive: bool,
        #[default(true)] from_root: bool,
    ) -> OrFalse<Array> {
        let node = &self.0.view.node;
        let start = if from_root { node.document().root() } else { Some(node.clone()) };
        OrFalse(start.map(|start| by_prefix(reach(&start, recursive).flat_map(|node| node.declarations()))))
    }

    #[returns("?SimpleXMLElement")]
    fn children(
        &self,
        vm: &mut Vm,
        namespace_or_prefix: Option<&Str>,
        #[default(false)] is_prefix: bool,
    ) -> Result<Value> {
        self.list(vm, Extent::Children, Filter::new(namespace_or_prefix, is_prefix))
    }

    #[returns("?SimpleXMLElement")]
    fn attributes(
        &self,
        vm: &mut Vm,
        namespace_or_prefix: Option<&Str>,
        #[default(false)] is_prefix: bool,
    ) -> Result<Value> {
        self.list(vm, Extent::Attributes, Filter::new(namespace_or_prefix, is_prefix))
    }

    #[returns("?SimpleXMLElement")]
    fn add_child(
        &self,
        vm: &mut Vm,
        qualified_name: &Str,
        value: Option<&Str>,
        namespace: Option<&Str>,
    ) -> Result<Value> {
        require_not_empty(vm, qualified_name)?;
        if self.0.view.extent == Extent::Attributes {
            return warn(vm, "Cannot add element to attributes").map(|()| Value::NULL);
        }
        let Some(parent) = self.0.view.first() else {
            return warn(vm, "Cannot add child. Parent is not a permanent member of the XML tree")
                .map(|()| Value::NULL);
        };
        let (prefix, local) = split_name(qualified_name);
        let child = add_child(&parent, local);
        if let Some(uri) = namespace {
            let known = parent.resolve_uri(uri).filter(|_| !uri.is_empty());
            let namespace = known.unwrap_or_else(|| {
                let new = Namespace { prefix: prefix.clone(), uri: uri.clone() };
                child.declare(&new);
                new
            });
            child.set_namespace(Some(&namespace).filter(|_| !uri.is_empty()));
        }
        if let Some(value) = value {
            set_text_with_references(vm, &child, value)?;
        }
        self.spawn(vm, View::new(child, Extent::Single, Filter::new(prefix.as_ref(), true)))
    }

    fn add_attribute(&self, vm: &mut Vm, qualified_name: &Str, value: &Str, namespace: Option<&Str>) -> Result<()> {
        require_not_empty(vm, qualified_name)?;
        let Some(element) = self.0.view.first().and_then(|first| first.lineage().find(Node::is_element)) else {
            return warn(vm, "Unable to locate parent Element");
        };
        let (uri, (prefix, local)) = (crate::xml::non_empty(namespace), split_name(qualified_name));
        if uri.is_some() && prefix.is_none() {
            return warn(vm, "Attribute requires prefix for namespace");
        }
        if element.attribute(local, uri.map(|uri| &uri[..])).is_some() {
            return warn(vm, "Attribute already exists");
        }
        let namespace = uri.and_then(|uri| {
            let new = Namespace { prefix, uri: uri.clone() };
            element.resolve_uri(uri).or_else(|| element.declare(&new).then_some(new))
        });
        element.set_attribute(local, namespace.as_ref(), value);
        Ok(())
    }

    fn get_name(&self) -> Str {
        self.0.view.first().map(|node| node.name()).unwrap_or_default()
    }

    #[firm]
    #[php("__toString")]
    fn text(&self) -> Str {
        self.0.view.text()
    }

    #[firm]
    #[php("__debugInfo")]
    fn debug_info(vm: &mut Vm, this: &Object) -> Result<Option<Array>> {
        this.native::<Self>().cloned().map_or(Ok(Array::new()), |simple| simple.to_array(vm, true)).map(Some)
    }

    fn count(&self) -> usize {
        self.0.view.members().count()
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        self.move_to(vm, self.0.view.members().next())
    }

    fn valid(&self) -> bool {
        !self.0.current.borrow().is_null()
    }

    #[returns("SimpleXMLElement")]
    fn current(&self, vm: &mut Vm) -> Result<Value> {
        self.require_current(vm).map(|_| self.0.current.borrow().clone())
    }

    fn key(&self, vm: &mut Vm) -> Result<Str> {
        self.require_current(vm).map(|node| node.name())
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.move_to(vm, self.current_node().and_then(|node| self.0.view.member_after(&node)))
    }

    fn has_children(&self) -> bool {
        self.current_node().is_some_and(|node| node.children().any(|child| child.is_element()))
    }

    #[returns("?SimpleXMLElement")]
    fn get_children(&self) -> Value {
        if self.0.view.extent == Extent::Attributes { Value::NULL } else { self.0.current.borrow().clone() }
    }
}
