//! Turning a tree into XML, HTML or canonical XML.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use jitlab_vm::Str;

use super::xpath::Evaluated;
use super::{Node, NodeKind, Text, append_to_vec, free, sys};

#[derive(Clone, Copy, Default)]
pub(crate) struct SaveOptions {
    pub is_indented: bool,
    pub omits_declaration: bool,
    pub expands_empty_tags: bool,
}

pub(crate) struct Canonical<'a> {
    pub is_exclusive: bool,
    pub has_comments: bool,
    pub inclusive_prefixes: &'a [Str],
    /// The nodes to write, if not all that are in the node.
    pub selection: Option<&'a Evaluated>,
}

/// Gives what `write` has put into a buffer of libxml2's, unless it returns a negative status.
fn buffered(write: impl FnOnce(*mut sys::xmlOutputBuffer) -> c_int) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    // SAFETY: the vector outlives the buffer.
    let buffer =
        unsafe { sys::xmlOutputBufferCreateIO(Some(append_to_vec), None, (&raw mut bytes).cast(), null_mut()) };
    if buffer.is_null() {
        return None;
    }
    let status = write(buffer);
    // SAFETY: this is the buffer's last use.
    unsafe { sys::xmlOutputBufferClose(buffer) };
    (status >= 0).then_some(bytes)
}

impl Node {
    /// A document is written in its own encoding, and any other node in UTF-8.
    pub fn to_xml(&self, options: SaveOptions) -> Option<Vec<u8>> {
        let (document, is_whole) = (self.raw_document(), self.kind().is_document());
        let flags = [
            (true, sys::xmlSaveOption_XML_SAVE_AS_XML),
            (options.is_indented, sys::xmlSaveOption_XML_SAVE_FORMAT),
            (options.omits_declaration, sys::xmlSaveOption_XML_SAVE_NO_DECL),
            (options.expands_empty_tags, sys::xmlSaveOption_XML_SAVE_NO_EMPTY),
            (!is_whole && self.is_in_xhtml(), sys::xmlSaveOption_XML_SAVE_XHTML),
        ];
        let flags = flags.iter().filter(|(applies, _)| *applies).fold(0, |all, (_, flag)| all | *flag as c_int);
        let mut bytes = Vec::new();
        // SAFETY: the node is alive, the vector outlives the context, and the document gets its own encoding back.
        let status = unsafe {
            let own_encoding = (*document).encoding;
            let encoding = if is_whole { own_encoding.cast() } else { c"UTF-8".as_ptr() };
            let context = sys::xmlSaveToIO(Some(append_to_vec), None, (&raw mut bytes).cast(), encoding, flags);
            if context.is_null() {
                return None;
            }
            // Older versions go by the document's encoding when they escape an attribute.
            (*document).encoding = encoding as _;
            let status =
                if is_whole { sys::xmlSaveDoc(context, document) } else { sys::xmlSaveTree(context, self.ptr()) };
            (*document).encoding = own_encoding;
            sys::xmlSaveClose(context);
            status
        };
        (status >= 0).then_some(bytes)
    }

    fn is_in_xhtml(&self) -> bool {
        let Some(id) = self.document().dtd().map(|dtd| dtd.external_id()) else { return false };
        // SAFETY: it only reads the strings.
        unsafe {
            sys::xmlIsXHTML(Text::optional(id.system.as_ref()).ptr(), Text::optional(id.public.as_ref()).ptr()) == 1
        }
    }

    pub fn to_html(&self, is_indented: bool) -> Option<Vec<u8>> {
        if self.kind() == NodeKind::Fragment {
            let parts: Option<Vec<_>> = self.children().map(|child| child.to_html(is_indented)).collect();
            return Some(parts?.concat());
        }
        buffered(|buffer| {
            // SAFETY: the node and the buffer are alive.
            unsafe {
                sys::htmlNodeDumpFormatOutput(buffer, self.raw_document(), self.ptr(), null(), is_indented.into())
            };
            0
        })
    }

    /// The node's whole document, in the encoding that its `meta` element names.
    pub fn document_to_html(&self, is_indented: bool) -> Option<Vec<u8>> {
        let (mut text, mut length) = (null_mut(), 0);
        // SAFETY: the document is alive, and the result is ours and has this length.
        unsafe {
            sys::htmlDocDumpMemoryFormat(self.raw_document(), &mut text, &mut length, is_indented.into());
            let bytes = (!text.is_null()).then(|| std::slice::from_raw_parts(text, length as usize).to_vec());
            free(text);
            bytes
        }
    }

    pub fn to_canonical(&self, options: &Canonical) -> Option<Vec<u8>> {
        let prefixes: Vec<Text> = options.inclusive_prefixes.iter().map(|prefix| Text::new(prefix)).collect();
        let mut prefixes: Vec<*mut u8> = prefixes.iter().map(|it| it.ptr().cast_mut()).chain([null_mut()]).collect();
        let prefixes = if options.is_exclusive { prefixes.as_mut_ptr() } else { null_mut() };
        let (document, mode, comments) =
            (self.raw_document(), options.is_exclusive.into(), options.has_comments.into());
        // SAFETY: the nodes, the list of prefixes and the buffer are alive.
        buffered(|buffer| unsafe {
            match options.selection {
                Some(selection) => {
                    sys::xmlC14NDocSaveTo(document, selection.raw_nodes(), mode, prefixes, comments, buffer)
                }
                None => {
                    sys::xmlC14NExecute(document, Some(is_within), self.ptr().cast(), mode, prefixes, comments, buffer)
                }
            }
        })
    }
}

unsafe extern "C" fn is_within(root: *mut c_void, node: *mut sys::xmlNode, parent: *mut sys::xmlNode) -> c_int {
    if node == root.cast() {
        return 1;
    }
    let mut ancestor = parent;
    while !ancestor.is_null() && ancestor != root.cast() {
        // SAFETY: libxml2 passes a live parent, which unlike `node` is never a namespace.
        ancestor = unsafe { (*ancestor).parent };
    }
    (!ancestor.is_null()).into()
}
