//! A handle on a node, and all that can be read through it.

use std::iter::successors;
use std::ptr::NonNull;

use jitlab_vm::Str;

use super::lifetime::Shared;
use super::{Document, Text, borrowed, copied, sys, taken};

/// Keeps a node and its document alive.
#[derive(PartialEq, Eq)]
pub(crate) struct Node(pub(super) NonNull<sys::xmlNode>);

/// The numbers are libxml2's, and the DOM's where it has the kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NodeKind {
    Element = 1,
    Attribute = 2,
    Text = 3,
    Cdata = 4,
    EntityReference = 5,
    Instruction = 7,
    Comment = 8,
    Document = 9,
    Fragment = 11,
    Notation = 12,
    HtmlDocument = 13,
    Dtd = 14,
    ElementDeclaration = 15,
    AttributeDeclaration = 16,
    Entity = 17,
    /// Only XPath has these, and no [`Node`] is one.
    Namespace = 18,
    Other = 0,
}

impl NodeKind {
    /// # Safety
    /// `node` is alive. It may be a namespace, whose type is in the same place.
    pub(super) unsafe fn of(node: *const sys::xmlNode) -> Self {
        // SAFETY: as the caller promises.
        match unsafe { (*node).type_ } {
            1 => Self::Element,
            2 => Self::Attribute,
            3 => Self::Text,
            4 => Self::Cdata,
            5 => Self::EntityReference,
            7 => Self::Instruction,
            8 => Self::Comment,
            9 => Self::Document,
            11 => Self::Fragment,
            12 => Self::Notation,
            13 => Self::HtmlDocument,
            14 => Self::Dtd,
            15 => Self::ElementDeclaration,
            16 => Self::AttributeDeclaration,
            17 => Self::Entity,
            18 => Self::Namespace,
            _ => Self::Other,
        }
    }

    pub fn is_document(self) -> bool {
        matches!(self, Self::Document | Self::HtmlDocument)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Cdata)
    }

    /// Whether the node holds a string, and never children.
    pub fn has_data(self) -> bool {
        matches!(self, Self::Text | Self::Cdata | Self::Comment | Self::Instruction)
    }

    /// Whether children may be put into it.
    pub fn is_container(self) -> bool {
        self.is_document() || matches!(self, Self::Element | Self::Attribute | Self::Fragment)
    }

    /// Whether it can be in a container, and so can be moved.
    pub fn is_content(self) -> bool {
        self.has_data() || matches!(self, Self::Element | Self::EntityReference)
    }
}

/// Follows one of the links that every kind of node has.
macro_rules! follow {
    ($node:expr, $link:ident) => {
        // SAFETY: a live node links only to live nodes.
        unsafe { Node::hold((*$node.ptr()).$link) }
    };
}

impl Node {
    pub(super) fn ptr(&self) -> *mut sys::xmlNode {
        self.0.as_ptr()
    }

    pub(super) fn raw_document(&self) -> *mut sys::xmlDoc {
        // SAFETY: the node is alive.
        unsafe { (*self.ptr()).doc }
    }

    /// Must not be kept while the node moves to another document.
    pub(super) fn shared(&self) -> &Shared {
        // SAFETY: the handle keeps the document alive, and that has its state.
        unsafe { &*(*self.raw_document())._private.cast() }
    }

    pub fn address(&self) -> usize {
        self.ptr().addr()
    }

    pub fn kind(&self) -> NodeKind {
        // SAFETY: the node is alive.
        unsafe { NodeKind::of(self.ptr()) }
    }

    pub fn is_element(&self) -> bool {
        self.kind() == NodeKind::Element
    }

    pub fn document(&self) -> Document {
        // SAFETY: the handle keeps the document alive.
        Document(unsafe { Self::hold(self.raw_document().cast()) }.expect("a node with a handle has a document"))
    }

    /// False for a node that PHP's `new` has made, until it is put into a document.
    pub fn has_document(&self) -> bool {
        !self.shared().is_placeholder.get()
    }

    /// Differs after any change to the shape of the document's trees.
    pub fn stamp(&self) -> u64 {
        self.shared().stamp.get()
    }

    pub fn parent(&self) -> Option<Self> {
        follow!(self, parent)
    }

    /// That of an entity reference is the entity.
    pub fn first_child(&self) -> Option<Self> {
        follow!(self, children)
    }

    pub fn last_child(&self) -> Option<Self> {
        follow!(self, last)
    }

    pub fn next(&self) -> Option<Self> {
        follow!(self, next)
    }

    pub fn previous(&self) -> Option<Self> {
        follow!(self, prev)
    }

    pub fn first_attribute(&self) -> Option<Self> {
        // SAFETY: an element has this field, and its attributes are alive.
        self.is_element().then(|| unsafe { Self::hold((*self.ptr()).properties.cast()) })?
    }

    /// Each step is taken before the node is given, so the node may be removed.
    pub fn children(&self) -> impl Iterator<Item = Self> + use<> {
        let has_one = self.kind() == NodeKind::EntityReference;
        successors(self.first_child(), move |child| if has_one { None } else { child.next() })
    }

    pub fn attributes(&self) -> impl Iterator<Item = Self> + use<> {
        successors(self.first_attribute(), Self::next)
    }

    pub fn later_siblings(&self) -> impl Iterator<Item = Self> + use<> {
        successors(self.next(), Self::next)
    }

    pub fn earlier_siblings(&self) -> impl Iterator<Item = Self> + use<> {
        successors(self.previous(), Self::previous)
    }

    /// Starts with the node itself.
    pub fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        successors(Some(self.clone()), Self::parent)
    }

    /// Whether `other` is this node or is in it.
    pub fn contains(&self, other: &Self) -> bool {
        let is_empty = self.first_child().is_none() && self.first_attribute().is_none();
        if is_empty { self == other } else { other.lineage().any(|ancestor| ancestor == *self) }
    }

    /// The next node within `root`, in document order.
    pub fn following(&self, root: &Self) -> Option<Self> {
        // The child of an entity reference has another parent, so there would be no way back.
        if (self.is_element() || (self == root && self.kind() != NodeKind::EntityReference))
            && let Some(child) = self.first_child()
        {
            return Some(child);
        }
        self.lineage().take_while(|ancestor| ancestor != root).find_map(|ancestor| ancestor.next())
    }

    /// Starts with the node itself.
    pub fn subtree(&self) -> impl Iterator<Item = Self> + use<> {
        let root = self.clone();
        successors(Some(self.clone()), move |node| node.following(&root))
    }

    /// Without any prefix that stands for a namespace.
    pub fn name(&self) -> Str {
        // SAFETY: the node is alive.
        unsafe { copied((*self.ptr()).name) }.unwrap_or_default()
    }

    pub fn has_name(&self, name: &[u8]) -> bool {
        // SAFETY: the node is alive.
        unsafe { borrowed((*self.ptr()).name) == Some(name) }
    }

    pub fn qualified_name(&self) -> Str {
        match self.prefix() {
            Some(prefix) => Str::concat(&[&prefix, b":", &self.name()]),
            None => self.name(),
        }
    }

    /// All the text in it, at any depth.
    pub fn content(&self) -> Str {
        // SAFETY: the node is alive, and the result is ours.
        unsafe { taken(sys::xmlNodeGetContent(self.ptr())) }.unwrap_or_default()
    }

    /// The text of its children, but not of theirs.
    pub fn own_text(&self) -> Str {
        // SAFETY: the node is alive, and the result is ours.
        unsafe { taken(sys::xmlNodeListGetString(self.raw_document(), (*self.ptr()).children, 1)) }.unwrap_or_default()
    }

    /// Whether it is text with nothing but white space.
    pub fn is_blank(&self) -> bool {
        // SAFETY: the node is alive.
        unsafe { sys::xmlIsBlankNode(self.ptr()) == 1 }
    }

    pub fn line(&self) -> i64 {
        // SAFETY: the node is alive.
        unsafe { sys::xmlGetLineNo(self.ptr()) }
    }

    pub fn path(&self) -> Option<Str> {
        // SAFETY: the node is alive, and the result is ours.
        unsafe { taken(sys::xmlGetNodePath(self.ptr())) }
    }

    pub fn base_uri(&self) -> Option<Str> {
        // SAFETY: the node is alive, and the result is ours.
        unsafe { taken(sys::xmlNodeGetBase(self.raw_document(), self.ptr())) }
    }

    pub fn attribute(&self, name: &[u8], uri: Option<&[u8]>) -> Option<Self> {
        self.attributes().find(|attribute| attribute.has_name(name) && attribute.is_in_namespace(uri))
    }

    /// The value of an attribute, or else the default that the DTD gives it.
    pub fn attribute_value(&self, name: &[u8], uri: Option<&Str>) -> Option<Str> {
        // SAFETY: the node is alive, and the result is ours.
        unsafe { taken(sys::xmlGetNsProp(self.ptr(), Text::new(name).ptr(), Text::optional(uri).ptr())) }
    }

    pub fn is_id(&self) -> bool {
        let attribute = self.ptr().cast::<sys::xmlAttr>();
        // SAFETY: an attribute has this field.
        self.kind() == NodeKind::Attribute && unsafe { (*attribute).atype } == sys::xmlAttributeType_XML_ATTRIBUTE_ID
    }
}
