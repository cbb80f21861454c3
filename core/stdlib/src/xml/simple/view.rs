//! What a `SimpleXMLElement` stands for: one node, or some of the children or attributes of one.

use std::iter::successors;

use jitlab_vm::Str;

use crate::xml::binding::{Node, NodeKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// The node itself. A loop over it visits its children.
    Single,
    /// Its children of one name, as `$node->name` gives.
    Named,
    Children,
    Attributes,
}

/// The namespace that a view shows. Without one, it shows what has no prefix.
#[derive(Clone, Default)]
pub(super) struct Filter {
    pub namespace: Option<Str>,
    pub is_prefix: bool,
}

impl Filter {
    pub fn new(namespace: Option<&Str>, is_prefix: bool) -> Self {
        Self { namespace: crate::xml::non_empty(namespace).cloned(), is_prefix }
    }

    pub fn admits(&self, node: &Node) -> bool {
        match self.namespace.as_deref() {
            Some(uri) if !self.is_prefix => node.is_in_namespace(Some(uri)),
            prefix => node.has_prefix(prefix),
        }
    }
}

#[derive(Clone)]
pub(super) struct View {
    pub node: Node,
    pub extent: Extent,
    /// The only name that its members may have.
    pub name: Option<Str>,
    pub filter: Filter,
}

/// A key of the array that a view converts to.
pub(super) enum Label {
    Attribute(Str),
    Name(Str),
    Next,
}

pub(super) enum Entry {
    Text(Str),
    Node(Node),
}

impl View {
    pub fn new(node: Node, extent: Extent, filter: Filter) -> Self {
        Self { node, extent, name: None, filter }
    }

    /// Of one node, with the same filter.
    pub fn single(&self, node: Node) -> Self {
        Self::new(node, Extent::Single, self.filter.clone())
    }

    fn is_member(&self, node: &Node) -> bool {
        (self.extent == Extent::Attributes || node.is_element())
            && self.name.as_ref().is_none_or(|name| node.has_name(name))
            && self.filter.admits(node)
    }

    /// What a loop visits.
    pub fn members(&self) -> impl Iterator<Item = Node> {
        let first =
            if self.extent == Extent::Attributes { self.node.first_attribute() } else { self.node.first_child() };
        successors(first, Node::next).filter(|node| self.is_member(node))
    }

    pub fn member_after(&self, member: &Node) -> Option<Node> {
        member.later_siblings().find(|node| self.is_member(node))
    }

    /// The node that it stands for where one is wanted.
    pub fn first(&self) -> Option<Node> {
        if self.extent == Extent::Single { Some(self.node.clone()) } else { self.members().next() }
    }

    /// What `$view[index]` is.
    pub fn nth(&self, index: i64) -> Option<Node> {
        match self.extent {
            Extent::Single => (index == 0).then(|| self.node.clone()),
            _ => self.members().nth(index.max(0) as usize),
        }
    }

    /// The node whose children `$view->name` looks among.
    pub fn parent_of_named(&self) -> Option<Node> {
        if self.extent == Extent::Children { Some(self.node.clone()) } else { self.first() }
    }

    /// What `$view->name` is.
    pub fn named(&self, name: &Str) -> Option<Self> {
        Some(Self {
            name: Some(name.clone()),
            ..Self::new(self.parent_of_named()?, Extent::Named, self.filter.clone())
        })
    }

    /// What `$view['name']` is.
    pub fn attribute(&self, name: &[u8]) -> Option<Node> {
        match self.extent {
            Extent::Attributes => self.members().find(|attribute| attribute.has_name(name)),
            Extent::Children => None,
            _ => self.first()?.attributes().find(|attribute| attribute.has_name(name) && self.filter.admits(attribute)),
        }
    }

    pub fn text(&self) -> Str {
        self.first()
            .map_or_else(Str::empty, |node| if node.kind().has_data() { node.content() } else { node.own_text() })
    }

    pub fn is_truthy(&self) -> bool {
        (self.extent != Extent::Single && self.first().is_some()) || self.entries(false).next().is_some()
    }

    /// What it converts to. A dump shows the attributes of the parent of a list of children too.
    pub fn entries(&self, is_dump: bool) -> impl Iterator<Item = (Label, Entry)> {
        let owner = match self.extent {
            Extent::Named => self.first(),
            Extent::Children if !is_dump => None,
            _ => Some(self.node.clone()),
        };
        let attributes = owner.into_iter().flat_map(|owner| owner.attributes()).filter(|attribute| match self.extent {
            Extent::Attributes => self.is_member(attribute),
            _ => self.filter.admits(attribute),
        });
        attributes.map(|it| (Label::Attribute(it.name()), Entry::Text(it.own_text()))).chain(self.content())
    }

    fn content(&self) -> Box<dyn Iterator<Item = (Label, Entry)> + '_> {
        let Some(first) = self.first().filter(|_| self.extent != Extent::Attributes) else {
            return Box::new(std::iter::empty());
        };
        let holds_one_leaf =
            first.first_child().is_some_and(|child| child.next().is_none() && child.first_child().is_none());
        let start = match self.extent {
            _ if first.kind() == NodeKind::Attribute => {
                return Box::new(std::iter::once((Label::Next, Entry::Text(first.own_text()))));
            }
            Extent::Named if holds_one_leaf && self.member_after(&first).is_some() => {
                return Box::new(self.members().map(|member| (Label::Next, entry_of(member))));
            }
            Extent::Children => Some(first),
            _ => first.first_child(),
        };
        Box::new(successors(start, Node::next).filter_map(|node| match node.kind() {
            NodeKind::Text if node.previous().is_some() || node.next().is_some() || node.is_blank() => None,
            NodeKind::Text => Some((Label::Next, Entry::Text(node.content()))),
            NodeKind::Element if !self.filter.admits(&node) => None,
            NodeKind::Cdata => None,
            _ => Some((Label::Name(node.name()), entry_of(node))),
        }))
    }
}

/// An element that starts with text is shown as a string.
fn entry_of(node: Node) -> Entry {
    let starts_with_text = node.first_child().is_some_and(|child| child.kind() == NodeKind::Text && !child.is_blank());
    if starts_with_text { Entry::Text(node.own_text()) } else { Entry::Node(node) }
}
