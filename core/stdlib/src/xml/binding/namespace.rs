//! Namespaces: those that nodes are in, and those that elements declare.
//!
//! They pass in and out as values, so that no pointer to one is held outside the tree.

use std::ptr::null_mut;

use jitlab_vm::Str;

use super::lifetime::replace_text;
use super::{Document, Node, NodeKind, Text, borrowed, copied, sys};

#[derive(Clone, PartialEq)]
pub(crate) struct Namespace {
    pub prefix: Option<Str>,
    pub uri: Str,
}

impl Namespace {
    /// # Safety
    /// `raw` is null or alive.
    pub(super) unsafe fn read(raw: *const sys::xmlNs) -> Option<Self> {
        // SAFETY: as the caller promises.
        unsafe {
            raw.as_ref().map(|raw| Self { prefix: copied(raw.prefix), uri: copied(raw.href).unwrap_or_default() })
        }
    }

    /// The name of the attribute that declares it.
    pub fn attribute_name(&self) -> Str {
        self.prefix.as_ref().map_or_else(|| "xmlns".into(), |prefix| Str::concat(&[b"xmlns:", prefix]))
    }
}

impl Node {
    fn raw_namespace(&self) -> Option<&sys::xmlNs> {
        let has_field = matches!(self.kind(), NodeKind::Element | NodeKind::Attribute);
        // SAFETY: both kinds have the field in the same place, and a namespace lasts as long as its document.
        has_field.then(|| unsafe { (*self.ptr()).ns.as_ref() })?
    }

    pub fn namespace(&self) -> Option<Namespace> {
        // SAFETY: it is alive.
        unsafe { Namespace::read(self.raw_namespace()?) }
    }

    pub fn prefix(&self) -> Option<Str> {
        // SAFETY: the namespace is alive.
        unsafe { copied(self.raw_namespace()?.prefix) }
    }

    pub fn has_prefix(&self, prefix: Option<&[u8]>) -> bool {
        // SAFETY: the namespace is alive.
        self.raw_namespace().and_then(|namespace| unsafe { borrowed(namespace.prefix) }) == prefix
    }

    pub fn is_in_namespace(&self, uri: Option<&[u8]>) -> bool {
        // SAFETY: the namespace is alive.
        self.raw_namespace().and_then(|namespace| unsafe { borrowed(namespace.href) }) == uri
    }

    /// Those that the element itself declares.
    pub fn declarations(&self) -> Vec<Namespace> {
        let mut all = Vec::new();
        // SAFETY: an element has this field, and the list is alive.
        unsafe {
            let mut declaration = if self.is_element() { (*self.ptr()).nsDef } else { null_mut() };
            while let Some(namespace) = Namespace::read(declaration) {
                all.push(namespace);
                declaration = (*declaration).next;
            }
        }
        all
    }

    /// The element whose declarations are the nearest.
    fn scope(&self) -> Option<Self> {
        self.lineage().find(Self::is_element)
    }

    fn search(&self, prefix: Option<&Str>) -> *mut sys::xmlNs {
        let Some(scope) = self.scope() else { return null_mut() };
        // SAFETY: the element is alive.
        unsafe { sys::xmlSearchNs(scope.raw_document(), scope.ptr(), Text::optional(prefix).ptr()) }
    }

    /// What a prefix means here.
    pub fn resolve_prefix(&self, prefix: Option<&Str>) -> Option<Namespace> {
        // SAFETY: what is found is alive.
        unsafe { Namespace::read(self.search(prefix)) }
    }

    /// The declarations of prefixes here and in the ancestors, with those that win last.
    pub fn prefixes_in_force(&self) -> Vec<Namespace> {
        let mut all: Vec<Namespace> = self.lineage().flat_map(|ancestor| ancestor.declarations()).collect();
        all.retain(|namespace| namespace.prefix.is_some());
        all.reverse();
        all
    }

    /// A declaration of this URI that is in force here.
    pub fn resolve_uri(&self, uri: &[u8]) -> Option<Namespace> {
        let scope = self.scope()?;
        // SAFETY: the element is alive, and so is what is found.
        unsafe { Namespace::read(sys::xmlSearchNsByHref(scope.raw_document(), scope.ptr(), Text::new(uri).ptr())) }
    }

    /// Fails if the element already declares the prefix.
    pub fn declare(&self, namespace: &Namespace) -> bool {
        let (uri, prefix) = (Text::new(&namespace.uri), Text::optional(namespace.prefix.as_ref()));
        // SAFETY: the element is alive, and owns the result.
        self.is_element() && !unsafe { sys::xmlNewNs(self.ptr(), uri.ptr(), prefix.ptr()) }.is_null()
    }

    /// Declares a prefix, or gives the element's declaration of it another URI, along with the nodes that use it.
    pub fn redeclare(&self, namespace: &Namespace) {
        let is_declared = self.declarations().iter().any(|own| own.prefix == namespace.prefix);
        if !is_declared {
            self.declare(namespace);
            return;
        }
        // SAFETY: the element's own declaration is found first, and it owns its URI.
        unsafe {
            if let Some(declaration) = self.search(namespace.prefix.as_ref()).as_mut() {
                replace_text((&raw mut declaration.href).cast(), Text::new(&namespace.uri).ptr());
            }
        }
    }

    /// Nodes that are in the namespace stay in it.
    pub fn undeclare(&self, prefix: Option<&[u8]>) {
        if !self.is_element() {
            return;
        }
        // SAFETY: the list is the element's, and what is taken out of it is retired.
        unsafe {
            let mut link = &raw mut (*self.ptr()).nsDef;
            while !(*link).is_null() {
                let declaration = *link;
                if borrowed((*declaration).prefix) == prefix {
                    *link = std::mem::take(&mut (*declaration).next);
                    return self.shared().retired_namespaces.borrow_mut().push(declaration);
                }
                link = &raw mut (*declaration).next;
            }
        }
    }

    /// Puts an element or an attribute in a namespace, whether or not that is declared.
    pub fn set_namespace(&self, namespace: Option<&Namespace>) {
        let raw = match namespace {
            None => null_mut(),
            Some(wanted) if self.resolve_prefix(wanted.prefix.as_ref()).as_ref() == namespace => {
                self.search(wanted.prefix.as_ref())
            }
            Some(wanted) => self.document().loose_namespace(wanted),
        };
        if matches!(self.kind(), NodeKind::Element | NodeKind::Attribute) {
            // SAFETY: both kinds have the field in the same place, and the namespace is of the same document.
            unsafe { (*self.ptr()).ns = raw };
        }
    }

    /// Drops the declarations of an element that its ancestors make as well.
    pub fn drop_redundant_declarations(&self) {
        for own in self.declarations() {
            let outer = self.parent().and_then(|parent| parent.resolve_uri(&own.uri));
            if outer.is_some_and(|outer| own.prefix.is_none() || own.prefix == outer.prefix) {
                self.undeclare(own.prefix.as_deref());
            }
        }
    }

    /// Declares on an element whatever namespace is used in it and not in force.
    pub fn declare_used_namespaces(&self) {
        if self.is_element() {
            // SAFETY: the element is alive, and nothing is freed.
            unsafe { sys::xmlReconciliateNs(self.raw_document(), self.ptr()) };
        }
    }
}

impl Document {
    /// A namespace that no element declares.
    pub(super) fn loose_namespace(&self, namespace: &Namespace) -> *mut sys::xmlNs {
        let key = [&namespace.attribute_name()[..], b"=", &namespace.uri].concat();
        *self.shared().loose_namespaces.borrow_mut().entry(key).or_insert_with(|| {
            // SAFETY: the strings are copied. The prefix is set by hand because `xmlNewNs` refuses `xml`.
            let raw = unsafe {
                let raw = sys::xmlNewNs(null_mut(), Text::new(&namespace.uri).ptr(), std::ptr::null());
                assert!(!raw.is_null(), "libxml2 is out of memory");
                (*raw).prefix = sys::xmlStrdup(Text::optional(namespace.prefix.as_ref()).ptr());
                raw
            };
            self.shared().retired_namespaces.borrow_mut().push(raw);
            raw
        })
    }
}
