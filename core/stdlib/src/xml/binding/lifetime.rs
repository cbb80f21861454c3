//! Who frees what.
//!
//! Each [`Node`] counts once in its node's `_private` field, and once in the [`Shared`] state of its document. A
//! document is freed with the last handle on any of its nodes. A node without a parent is freed with the last handle on
//! itself, and as in PHP, each descendant that has a handle is cut loose first.
//!
//! Other nodes may point to a namespace declaration or into a DTD, so these are *retired*: they last as long as the
//! document.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};

use rustc_hash::FxHashMap;

use super::{Document, Node, NodeKind, free, sys};
use crate::xml::dom::Settings;

/// What the `_private` field of a document points to.
#[derive(Default)]
pub(super) struct Shared {
    handles: Cell<usize>,
    /// Changes whenever a child is added or removed. No two documents have the same, unless it is zero.
    pub stamp: Cell<u64>,
    /// The document only stands in for none, for a node that PHP's `new` has made.
    pub is_placeholder: Cell<bool>,
    pub settings: RefCell<Settings>,
    /// How many calls into libxml2 that may run PHP are under way. No node is freed meanwhile.
    pins: Cell<usize>,
    spared: RefCell<Vec<Node>>,
    /// Each is the head of a list.
    pub retired_namespaces: RefCell<Vec<*mut sys::xmlNs>>,
    /// Those of the retired namespaces that no element ever declared, by prefix and URI.
    pub loose_namespaces: RefCell<FxHashMap<Vec<u8>, *mut sys::xmlNs>>,
    retired_dtds: RefCell<Vec<*mut sys::xmlNode>>,
}

impl Node {
    /// Gives nothing for null, and for the predefined entities, which belong to no document.
    ///
    /// # Safety
    /// `node` is null or alive, and is no namespace. A document that has `_private` set came from [`Document::own`].
    pub(super) unsafe fn hold(node: *mut sys::xmlNode) -> Option<Self> {
        let held = NonNull::new(node)?;
        // SAFETY: as the caller promises. Every kind of node starts with the same fields, up to `doc`.
        unsafe {
            let document = NonNull::new((*node).doc)?.as_ptr();
            let shared = (*document)._private.cast::<Shared>().as_ref()?;
            shared.handles.set(shared.handles.get() + 1);
            if node != document.cast() {
                (*node)._private = (*node)._private.wrapping_byte_add(1);
            }
        }
        Some(Self(held))
    }

    /// Runs `work`, during which no node of the document is freed.
    pub(super) fn pinned<T>(&self, work: impl FnOnce() -> T) -> T {
        let document = self.document();
        let shared = document.shared();
        shared.pins.set(shared.pins.get() + 1);
        let result = work();
        shared.pins.set(shared.pins.get() - 1);
        if shared.pins.get() == 0 {
            drop(shared.spared.take());
        }
        result
    }

    /// Moves a node without a parent, and all that is in it, to another document.
    ///
    /// `xmlDOMWrapAdoptNode` would take along declarations that nodes which stay behind still point to.
    pub(super) fn move_to(&self, target: &Document) {
        let source = self.document();
        let (from, to) = (source.shared(), target.shared());
        let mut copies = FxHashMap::default();
        let move_one = |node: *mut sys::xmlNode| {
            // SAFETY: the node is alive and in `source`, and only the fields of its kind are used.
            unsafe {
                if from.pins.get() > 0 {
                    from.spared.borrow_mut().extend(Node::hold(node));
                }
                let kind = NodeKind::of(node);
                forget_id(node);
                leave_dictionary(&raw mut (*node).name, source.raw());
                match kind {
                    NodeKind::Element => copy_declarations(node, from, &mut copies),
                    NodeKind::EntityReference => {
                        let entity = sys::xmlGetDocEntity(target.raw(), (*node).name);
                        ((*node).children, (*node).last, (*node).content) = (entity.cast(), entity.cast(), null_mut());
                    }
                    _ if kind.has_data() => leave_dictionary((&raw mut (*node).content).cast(), source.raw()),
                    _ => {}
                }
                if let Some(namespace) = Node::hold(node).and_then(|node| node.namespace()) {
                    let copy = copies.get(&(*node).ns).copied();
                    (*node).ns = copy.unwrap_or_else(|| target.loose_namespace(&namespace));
                }
                let handles = (*node)._private.addr();
                from.handles.set(from.handles.get() - handles);
                to.handles.set(to.handles.get() + handles);
                (*node).doc = target.raw();
            }
            true
        };
        // SAFETY: the handle keeps the tree alive, and nothing is freed.
        unsafe { walk(self.ptr(), move_one) };
        target.note_change();
    }
}

impl Clone for Node {
    fn clone(&self) -> Self {
        // SAFETY: this handle keeps the node alive.
        unsafe { Self::hold(self.ptr()) }.expect("a node with a handle has a document")
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let node = self.ptr();
        // SAFETY: this handle has kept the node and its document alive, and each is freed only with its last count.
        unsafe {
            let document = (*node).doc;
            let shared = &*(*document)._private.cast::<Shared>();
            if node != document.cast() {
                (*node)._private = (*node)._private.wrapping_byte_sub(1);
                if (*node)._private.is_null() && (*node).parent.is_null() {
                    discard(node, shared);
                }
            }
            shared.handles.set(shared.handles.get() - 1);
            if shared.handles.get() == 0 {
                free_document(document);
            }
        }
    }
}

/// Visits a node, its attributes and its descendants, each after its parent. `visit` says whether to go into a node.
///
/// # Safety
/// The tree is alive, and `visit` frees none of it.
unsafe fn walk(root: *mut sys::xmlNode, mut visit: impl FnMut(*mut sys::xmlNode) -> bool) {
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if !visit(node) {
            continue;
        }
        // SAFETY: as the caller promises. Only an element is asked for attributes.
        unsafe {
            let lists = match NodeKind::of(node) {
                NodeKind::Element => [(*node).children, (*node).properties.cast()],
                NodeKind::Attribute | NodeKind::Fragment => [(*node).children, null_mut()],
                _ => continue,
            };
            for mut inner in lists {
                while !inner.is_null() {
                    pending.push(inner);
                    inner = (*inner).next;
                }
            }
        }
    }
}

/// # Safety
/// `root` has neither a parent nor a handle, and `shared` is its document's.
unsafe fn discard(root: *mut sys::xmlNode, shared: &Shared) {
    // SAFETY: as the caller promises. Whatever can still be reached is taken out of the tree before that is freed.
    unsafe {
        if shared.pins.get() > 0 {
            return shared.spared.borrow_mut().extend(Node::hold(root));
        }
        if NodeKind::of(root) == NodeKind::Dtd {
            let mut retired = shared.retired_dtds.borrow_mut();
            if !retired.contains(&root) {
                retired.push(root);
            }
            return;
        }
        let mut has_survivors = false;
        walk(root, |node| {
            if !(*node)._private.is_null() {
                has_survivors = true;
                sys::xmlUnlinkNode(node);
                return false;
            }
            forget_id(node);
            if NodeKind::of(node) == NodeKind::Element {
                retire_declarations(node, shared);
            }
            true
        });
        if has_survivors {
            shared.note_change();
        }
        sys::xmlFreeNode(root);
    }
}

/// # Safety
/// No node of the document has a handle.
unsafe fn free_document(document: *mut sys::xmlDoc) {
    // SAFETY: as the caller promises. A DTD needs its document's dictionary, so it goes first.
    unsafe {
        let shared = Box::from_raw((*document)._private.cast::<Shared>());
        for dtd in shared.retired_dtds.take() {
            if (*dtd).parent.is_null() && ![(*document).intSubset, (*document).extSubset].contains(&dtd.cast()) {
                sys::xmlFreeDtd(dtd.cast());
            }
        }
        sys::xmlFreeDoc(document);
        for list in shared.retired_namespaces.take() {
            sys::xmlFreeNsList(list);
        }
    }
}

/// # Safety
/// `element` is a live element, and `shared` is its document's.
unsafe fn retire_declarations(element: *mut sys::xmlNode, shared: &Shared) {
    // SAFETY: as the caller promises.
    let list = unsafe { (&raw mut (*element).nsDef).replace(null_mut()) };
    if !list.is_null() {
        shared.retired_namespaces.borrow_mut().push(list);
    }
}

/// Replaces an element's declarations with copies, and notes the copy of each.
///
/// # Safety
/// As for [`retire_declarations`].
unsafe fn copy_declarations(
    element: *mut sys::xmlNode,
    shared: &Shared,
    copies: &mut FxHashMap<*mut sys::xmlNs, *mut sys::xmlNs>,
) {
    // SAFETY: as the caller promises. Retired declarations stay alive.
    unsafe {
        let mut original = (*element).nsDef;
        retire_declarations(element, shared);
        while !original.is_null() {
            copies.insert(original, sys::xmlNewNs(element, (*original).href, (*original).prefix));
            original = (*original).next;
        }
    }
}

/// Gives a field a string of its own, if the document's dictionary has the present one.
///
/// # Safety
/// Both are alive.
unsafe fn leave_dictionary(field: *mut *const u8, document: *mut sys::xmlDoc) {
    // SAFETY: as the caller promises.
    unsafe {
        if sys::xmlDictOwns((*document).dict, *field) == 1 {
            *field = sys::xmlStrdup(*field);
        }
    }
}

/// Takes an attribute out of its document's table of IDs, and tells whether it was an ID.
///
/// # Safety
/// `node` is alive.
pub(super) unsafe fn forget_id(node: *mut sys::xmlNode) -> bool {
    unsafe extern "C" fn clear_entry(entry: *mut c_void, attribute: *mut c_void, _name: *const u8) {
        let entry = entry.cast::<sys::xmlID>();
        // SAFETY: the table of IDs holds these.
        unsafe {
            if (*entry).attr == attribute.cast() {
                (*entry).attr = null_mut();
            }
        }
    }

    let attribute = node.cast::<sys::xmlAttr>();
    // SAFETY: as the caller promises, and its kind is checked first.
    unsafe {
        if NodeKind::of(node) != NodeKind::Attribute || (*attribute).atype != sys::xmlAttributeType_XML_ATTRIBUTE_ID {
            return false;
        }
        // Older versions look for the entry under the attribute's value, and miss it if that has changed.
        if sys::xmlRemoveID((*node).doc, attribute) != 0 {
            sys::xmlHashScan((*(*node).doc).ids.cast(), Some(clear_entry), attribute.cast());
        }
        (*attribute).atype = sys::xmlAttributeType_XML_ATTRIBUTE_CDATA;
    }
    true
}

/// Replaces a string that a document owns.
///
/// # Safety
/// `field` is in a live document, which allocated its string.
pub(super) unsafe fn replace_text(field: *mut *const u8, text: *const u8) {
    // SAFETY: as the caller promises.
    unsafe { free(field.replace(sys::xmlStrdup(text))) };
}

impl Shared {
    pub fn note_change(&self) {
        thread_local! {
            static LAST_STAMP: Cell<u64> = const { Cell::new(0) };
        }
        LAST_STAMP.set(LAST_STAMP.get() + 1);
        self.stamp.set(LAST_STAMP.get());
    }
}
