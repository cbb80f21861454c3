//! A document: its own fields, the nodes that it makes, and what its DTD declares.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ops::Deref;
use std::ptr::{null, null_mut};

use jitlab_vm::Str;

use super::lifetime::{Shared, replace_text};
use super::{Node, NodeKind, Text, copied, session, sys};
use crate::xml::dom::Settings;

#[derive(Clone, PartialEq)]
pub(crate) struct Document(pub(super) Node);

impl Deref for Document {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

#[derive(Default, PartialEq)]
pub(crate) struct ExternalId {
    pub public: Option<Str>,
    pub system: Option<Str>,
}

/// Declares the reader and the writer of one of a document's strings.
macro_rules! text_field {
    ($field:ident, $get:ident, $set:ident) => {
        pub fn $get(&self) -> Option<Str> {
            // SAFETY: the document is alive.
            unsafe { copied((*self.raw()).$field) }
        }

        pub fn $set(&self, text: &[u8]) {
            // SAFETY: the document is alive, and owns the string.
            unsafe { replace_text((&raw mut (*self.raw()).$field).cast(), Text::new(text).ptr()) };
        }
    };
}

/// Takes the node that one of libxml2's constructors has made.
macro_rules! made {
    ($call:expr) => {
        // SAFETY: the document is alive, the strings are copied, and the handle owns the result.
        unsafe { Node::hold($call.cast()) }.expect("libxml2 is out of memory")
    };
}

impl Document {
    /// # Safety
    /// `raw` is null, or a document that nothing else owns.
    pub(super) unsafe fn own(raw: *mut sys::xmlDoc) -> Option<Self> {
        // SAFETY: as the caller promises.
        let document = unsafe {
            raw.as_mut()?._private = Box::into_raw(Box::<Shared>::default()).cast();
            Self(Node::hold(raw.cast())?)
        };
        document.note_change();
        Some(document)
    }

    pub fn new(version: &[u8]) -> Self {
        session::initialize();
        // SAFETY: the document is new.
        unsafe { Self::own(sys::xmlNewDoc(Text::new(version).ptr())) }.expect("libxml2 is out of memory")
    }

    /// Makes nodes that PHP sees as having no document.
    pub fn placeholder() -> Self {
        let document = Self::new(b"1.0");
        document.shared().is_placeholder.set(true);
        document
    }

    pub fn copy(&self, is_deep: bool) -> Option<Self> {
        // SAFETY: the document is alive, and the copy is new.
        let copy = unsafe { Self::own(sys::xmlCopyDoc(self.raw(), is_deep.into())) }?;
        copy.settings().replace(self.settings().borrow().clone());
        Some(copy)
    }

    pub(super) fn raw(&self) -> *mut sys::xmlDoc {
        self.ptr().cast()
    }

    pub(super) fn note_change(&self) {
        self.shared().note_change();
    }

    pub fn settings(&self) -> &RefCell<Settings> {
        &self.shared().settings
    }

    text_field!(version, version, set_version);
    text_field!(encoding, encoding, set_encoding);
    text_field!(URL, uri, set_uri);

    pub fn is_standalone(&self) -> bool {
        // SAFETY: the document is alive.
        unsafe { (*self.raw()).standalone > 0 }
    }

    pub fn set_standalone(&self, is_standalone: bool) {
        // SAFETY: the document is alive.
        unsafe { (*self.raw()).standalone = is_standalone.into() };
    }

    pub fn root(&self) -> Option<Node> {
        self.children().find(Node::is_element)
    }

    pub fn dtd(&self) -> Option<Node> {
        // SAFETY: the document is alive, and so is its DTD.
        unsafe { Node::hold(sys::xmlGetIntSubset(self.raw()).cast()) }
    }

    /// The attribute, which need not be in the tree.
    pub fn find_id(&self, id: &[u8]) -> Option<Node> {
        // SAFETY: an attribute leaves the table before it is freed. An entry without one gives the document.
        let found = unsafe { Node::hold(sys::xmlGetID(self.raw(), Text::new(id).ptr()).cast()) };
        found.filter(|node| node.kind() == NodeKind::Attribute)
    }

    pub fn new_element(&self, name: &[u8]) -> Node {
        made!(sys::xmlNewDocNode(self.raw(), null_mut(), Text::new(name).ptr(), null()))
    }

    pub fn new_attribute(&self, name: &[u8]) -> Node {
        made!(sys::xmlNewDocProp(self.raw(), Text::new(name).ptr(), null()))
    }

    pub fn new_text(&self, text: &[u8]) -> Node {
        made!(sys::xmlNewDocText(self.raw(), Text::new(text).ptr()))
    }

    pub fn new_comment(&self, text: &[u8]) -> Node {
        made!(sys::xmlNewDocComment(self.raw(), Text::new(text).ptr()))
    }

    pub fn new_cdata(&self, text: &[u8]) -> Node {
        let length = c_int::try_from(text.len()).unwrap_or(c_int::MAX);
        made!(sys::xmlNewCDataBlock(self.raw(), text.as_ptr(), length))
    }

    pub fn new_instruction(&self, target: &[u8], data: Option<&Str>) -> Node {
        made!(sys::xmlNewDocPI(self.raw(), Text::new(target).ptr(), Text::optional(data).ptr()))
    }

    pub fn new_reference(&self, name: &[u8]) -> Node {
        made!(sys::xmlNewReference(self.raw(), Text::new(name).ptr()))
    }

    pub fn new_fragment(&self) -> Node {
        made!(sys::xmlNewDocFragment(self.raw()))
    }

    pub fn new_dtd(&self, name: &[u8], id: &ExternalId) -> Node {
        let (public, system) = (Text::optional(id.public.as_ref()), Text::optional(id.system.as_ref()));
        made!({
            // Given the document, libxml2 would make this its external subset.
            let dtd = sys::xmlNewDtd(null_mut(), Text::new(name).ptr(), public.ptr(), system.ptr());
            if let Some(dtd) = dtd.as_mut() {
                dtd.doc = self.raw();
            }
            dtd
        })
    }

    /// Gives nothing for a DTD that declares anything.
    pub fn copy_dtd(&self, dtd: &Node) -> Option<Node> {
        dtd.first_child().is_none().then(|| self.new_dtd(&dtd.name(), &dtd.external_id()))
    }

    /// A notation is no node to libxml2, so one with nothing but its name stands for it.
    fn new_notation(&self, name: &[u8]) -> Node {
        let node = self.new_instruction(name, None);
        // SAFETY: the node is new, and is freed in the same way with either type.
        unsafe { (*node.ptr()).type_ = sys::xmlElementType_XML_NOTATION_NODE };
        node
    }
}

impl Node {
    fn as_dtd(&self) -> Option<&sys::xmlDtd> {
        // SAFETY: the node is alive, and of this kind.
        (self.kind() == NodeKind::Dtd).then(|| unsafe { &*self.ptr().cast() })
    }

    fn as_unparsed_entity(&self) -> Option<&sys::xmlEntity> {
        // SAFETY: the node is alive, and of this kind.
        let entity = (self.kind() == NodeKind::Entity).then(|| unsafe { &*self.ptr().cast::<sys::xmlEntity>() });
        entity.filter(|entity| entity.etype == sys::xmlEntityType_XML_EXTERNAL_GENERAL_UNPARSED_ENTITY)
    }

    /// Of a DTD, an unparsed entity or a notation.
    pub fn external_id(&self) -> ExternalId {
        let (public, system): (*const u8, *const u8) = if let Some(dtd) = self.as_dtd() {
            (dtd.ExternalID as _, dtd.SystemID as _)
        } else if let Some(entity) = self.as_unparsed_entity() {
            (entity.ExternalID as _, entity.SystemID as _)
        } else {
            // SAFETY: the document is alive, and so is what its DTD declares.
            let notation =
                unsafe { sys::xmlGetDtdNotationDesc((*self.raw_document()).intSubset, (*self.ptr()).name).as_ref() };
            notation.map_or((null(), null()), |notation| (notation.PublicID, notation.SystemID))
        };
        // SAFETY: the strings last as long as the document.
        unsafe { ExternalId { public: copied(public), system: copied(system) } }
    }

    /// Of an unparsed entity.
    pub fn notation_name(&self) -> Option<Str> {
        // SAFETY: the entity is alive.
        unsafe { copied(self.as_unparsed_entity()?.content) }
    }

    /// The general entities of a DTD.
    pub fn entities(&self) -> Vec<Node> {
        let Some(dtd) = self.as_dtd() else { return Vec::new() };
        let is_general = |child: &Node| {
            // SAFETY: the DTD and its child are alive.
            let found = unsafe { sys::xmlHashLookup(dtd.entities.cast(), (*child.ptr()).name) };
            found == child.ptr().cast()
        };
        self.children().filter(is_general).collect()
    }

    /// The notations of a DTD, by name.
    pub fn notations(&self) -> Vec<Node> {
        unsafe extern "C" fn collect(_notation: *mut c_void, names: *mut c_void, name: *const u8) {
            // SAFETY: `names` is the vector below, and `name` is a key of the table.
            unsafe { (*names.cast::<Vec<Str>>()).extend(copied(name)) };
        }

        let Some(dtd) = self.as_dtd() else { return Vec::new() };
        let mut names = Vec::<Str>::new();
        // SAFETY: the table is null or alive.
        unsafe { sys::xmlHashScan(dtd.notations.cast(), Some(collect), (&raw mut names).cast()) };
        names.sort_by(|a, b| a[..].cmp(b));
        names.iter().map(|name| self.document().new_notation(name)).collect()
    }
}
