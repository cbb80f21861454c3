//! Changes to a tree.
//!
//! libxml2's own functions free what they replace, and merge text nodes. So nodes are linked by hand here, and only
//! ever freed by dropping a handle.

use std::ptr::null_mut;

use super::lifetime::forget_id;
use super::{Document, Namespace, Node, NodeKind, Text, sys};

impl Node {
    /// Takes it from its parent. What is part of a DTD stays.
    pub fn detach(&self) {
        let Some(parent) = self.parent() else { return };
        if !parent.kind().is_container() {
            return;
        }
        // SAFETY: the node is alive, and this handle now owns it.
        unsafe { sys::xmlUnlinkNode(self.ptr()) };
        self.note_move(&parent);
    }

    fn note_move(&self, parent: &Self) {
        // Lists of elements need not be read again after a change to an attribute.
        if self.kind() != NodeKind::Attribute && parent.kind() != NodeKind::Attribute {
            self.shared().note_change();
        }
    }

    /// Detaches it, and makes it belong to `document`. Fails for a document, and for a DTD that has had one.
    pub fn adopt_into(&self, document: &Document) -> bool {
        let is_movable = match self.kind() {
            NodeKind::Attribute | NodeKind::Fragment => true,
            NodeKind::Dtd => !self.has_document() || self.document() == *document,
            kind => kind.is_content() && self.parent().is_none_or(|parent| parent.kind().is_container()),
        };
        if !is_movable {
            return false;
        }
        self.detach();
        if self.raw_document() != document.raw() {
            self.move_to(document);
        }
        true
    }

    /// Whether [`Self::insert`] would leave a tree that libxml2 can work on.
    pub fn can_hold(&self, child: &Self) -> bool {
        let suits = match (self.kind(), child.kind()) {
            (NodeKind::Attribute, kind) => matches!(kind, NodeKind::Text | NodeKind::EntityReference),
            (kind, NodeKind::Dtd) => kind.is_document(),
            (parent, child) => parent.is_container() && child.is_content(),
        };
        suits && !child.contains(self)
    }

    /// Moves `child` in front of another child, or to the end. Does nothing unless it [can hold](Self::can_hold) it.
    pub fn insert(&self, child: &Self, before: Option<&Self>) {
        let is_other_child =
            |next: &Self| next != child && next.kind() != NodeKind::Attribute && next.parent().as_ref() == Some(self);
        if !self.can_hold(child) || !before.is_none_or(is_other_child) || !child.adopt_into(&self.document()) {
            return;
        }
        let (parent, node, next) = (self.ptr(), child.ptr(), before.map_or(null_mut(), Self::ptr));
        // SAFETY: all are alive and in one document. `node` has no parent, and `next` is null or a child of `parent`.
        unsafe {
            let link_back = if next.is_null() { &raw mut (*parent).last } else { &raw mut (*next).prev };
            let previous = link_back.replace(node);
            let link_forward = if previous.is_null() { &raw mut (*parent).children } else { &raw mut (*previous).next };
            link_forward.write(node);
            ((*node).parent, (*node).prev, (*node).next) = (parent, previous, next);
            if child.kind() == NodeKind::Dtd {
                (*self.raw_document()).intSubset = node.cast();
            }
        }
        child.note_move(self);
    }

    pub fn append(&self, child: &Self) {
        self.insert(child, None);
    }

    /// Moves an attribute behind the others of this element, whatever their names.
    pub fn add_attribute(&self, attribute: &Self) {
        if !self.is_element() || attribute.kind() != NodeKind::Attribute || !attribute.adopt_into(&self.document()) {
            return;
        }
        let (element, node, last) = (self.ptr(), attribute.ptr(), self.attributes().last());
        // SAFETY: all are alive, of these kinds and in one document, and `node` has no parent.
        let is_id = unsafe {
            match last {
                Some(last) => ((*last.ptr()).next, (*node).prev) = (node, last.ptr()),
                None => (*element).properties = node.cast(),
            }
            (*node).parent = element;
            sys::xmlIsID(self.raw_document(), element, node.cast()) == 1
        };
        // The element's own declaration takes the place of any that was found before.
        attribute.set_namespace(attribute.namespace().as_ref());
        if is_id {
            attribute.set_is_id(true);
        }
    }

    /// Gives the attribute of that name and URI, which is made if there is none.
    pub fn set_attribute(&self, name: &[u8], namespace: Option<&Namespace>, value: &[u8]) -> Self {
        if let Some(attribute) = self.attribute(name, namespace.map(|namespace| &namespace.uri[..])) {
            attribute.set_text(value);
            attribute.set_namespace(namespace);
            return attribute;
        }
        let attribute = self.document().new_attribute(name);
        attribute.set_text(value);
        attribute.set_namespace(namespace);
        self.add_attribute(&attribute);
        attribute
    }

    pub fn set_is_id(&self, is_id: bool) {
        if self.kind() != NodeKind::Attribute || is_id == self.is_id() {
            return;
        }
        // SAFETY: it is a live attribute, and is taken out of the table before it is freed.
        unsafe {
            if is_id {
                sys::xmlAddID(null_mut(), self.raw_document(), Text::new(&self.content()).ptr(), self.ptr().cast());
            } else {
                forget_id(self.ptr());
            }
        }
    }

    pub fn remove_children(&self) {
        self.children().for_each(|child| child.detach());
    }

    /// Replaces its data, or all its children, with this very text.
    pub fn set_text(&self, text: &[u8]) {
        if self.kind().has_data() {
            // SAFETY: the node is alive and has no children, and the text is copied.
            unsafe { sys::xmlNodeSetContent(self.ptr(), Text::new(text).ptr()) };
        } else {
            self.refill(|| self.append(&self.document().new_text(text)));
        }
    }

    /// As [`Self::set_text`], but in an element or an attribute `&` starts a reference, and no text makes no child.
    pub fn set_text_with_references(&self, text: &[u8]) {
        if self.kind().has_data() || (!text.is_empty() && !text.contains(&b'&')) {
            return self.set_text(text);
        }
        // SAFETY: the node is alive and has no children by now, and the text is copied.
        self.refill(|| unsafe {
            sys::xmlNodeSetContent(self.ptr(), Text::new(text).ptr());
            self.shared().note_change();
        });
    }

    /// Adds to its data.
    pub fn append_text(&self, text: &[u8]) {
        if self.kind().has_data() {
            // SAFETY: the node is alive and has no children, and the text is copied.
            unsafe { sys::xmlNodeAddContent(self.ptr(), Text::new(text).ptr()) };
        }
    }

    fn refill(&self, fill: impl FnOnce()) {
        if !matches!(self.kind(), NodeKind::Element | NodeKind::Attribute | NodeKind::Fragment) {
            return;
        }
        let is_id = self.is_id();
        self.set_is_id(false);
        self.remove_children();
        fill();
        self.set_is_id(is_id);
    }

    /// A copy without a parent. A shallow one of an element has its attributes. Documents and DTDs give none.
    pub fn copy_into(&self, document: &Document, is_deep: bool) -> Option<Self> {
        const DEEP: i32 = 1;
        const WITH_ATTRIBUTES: i32 = 2;
        if !self.kind().is_content() && !matches!(self.kind(), NodeKind::Attribute | NodeKind::Fragment) {
            return None;
        }
        let extent = if is_deep { DEEP } else { WITH_ATTRIBUTES };
        // SAFETY: both are alive, and the handle owns the copy.
        let copy = unsafe { Self::hold(sys::xmlDocCopyNode(self.ptr(), document.raw(), extent)) }?;
        if self.kind() == NodeKind::Attribute {
            copy.set_namespace(self.namespace().as_ref());
        }
        Some(copy)
    }
}
