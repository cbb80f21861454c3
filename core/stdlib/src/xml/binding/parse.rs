//! Parsing, validation and XInclude. Each of these belongs in a [session](super::session::run).

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use super::{Document, Node, Text, sys};

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Memory(&'a [u8]),
    File(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Xml,
    Html,
}

#[derive(Clone, Copy)]
pub(crate) enum Grammar {
    /// With the options of validation.
    Schema(c_int),
    RelaxNg,
}

pub(crate) enum Validity {
    Valid,
    Invalid,
    BadGrammar,
}

const XINCLUDE_NAMESPACES: [&[u8]; 2] = [b"http://www.w3.org/2001/XInclude", b"http://www.w3.org/2003/XInclude"];

impl Document {
    pub fn parse(source: Source, syntax: Syntax, options: c_int) -> Option<Self> {
        // SAFETY: the input outlives the call, and the document is new.
        unsafe {
            Self::own(match source {
                Source::Memory(bytes) => {
                    let read = if syntax == Syntax::Xml { sys::xmlReadMemory } else { sys::htmlReadMemory };
                    read(bytes.as_ptr().cast(), bytes.len().try_into().ok()?, null(), null(), options)
                }
                Source::File(name) => {
                    let read = if syntax == Syntax::Xml { sys::xmlReadFile } else { sys::htmlReadFile };
                    read(Text::new(name).chars(), null(), options)
                }
            })
        }
    }

    /// Parses what could be the content of an element, and gives it in a fragment.
    pub fn parse_fragment(&self, markup: &[u8]) -> Option<Node> {
        let fragment = self.new_fragment();
        let mut list = null_mut();
        // SAFETY: the nodes are new and have no parent, and the fragment takes them over.
        unsafe {
            let status = sys::xmlParseBalancedChunkMemory(
                self.raw(),
                null_mut(),
                null_mut(),
                0,
                Text::new(markup).ptr(),
                &mut list,
            );
            if !list.is_null() {
                sys::xmlAddChildList(fragment.ptr(), list);
            }
            (status == 0).then_some(fragment)
        }
    }

    pub fn is_valid_by_dtd(&self) -> bool {
        // SAFETY: the document is alive, and the context is freed after its one use.
        self.pinned(|| unsafe {
            let context = sys::xmlNewValidCtxt();
            let is_valid = !context.is_null() && sys::xmlValidateDocument(context, self.raw()) == 1;
            sys::xmlFreeValidCtxt(context);
            is_valid
        })
    }

    pub fn validate(&self, grammar: Grammar, source: Source) -> Validity {
        let status = self.pinned(|| match grammar {
            Grammar::Schema(options) => self.validate_by_schema(source, options),
            Grammar::RelaxNg => self.validate_by_relax_ng(source),
        });
        match status {
            Some(0) => Validity::Valid,
            Some(_) => Validity::Invalid,
            None => Validity::BadGrammar,
        }
    }

    fn validate_by_schema(&self, source: Source, options: c_int) -> Option<c_int> {
        // SAFETY: the input and the document outlive the calls, and each thing is freed after its last use.
        unsafe {
            let parser = match source {
                Source::Memory(bytes) => {
                    sys::xmlSchemaNewMemParserCtxt(bytes.as_ptr().cast(), bytes.len().try_into().ok()?)
                }
                Source::File(name) => sys::xmlSchemaNewParserCtxt(Text::new(name).chars()),
            };
            let schema = sys::xmlSchemaParse(parser);
            sys::xmlSchemaFreeParserCtxt(parser);
            if schema.is_null() {
                return None;
            }
            let validator = sys::xmlSchemaNewValidCtxt(schema);
            sys::xmlSchemaSetValidOptions(validator, options);
            let status = sys::xmlSchemaValidateDoc(validator, self.raw());
            sys::xmlSchemaFreeValidCtxt(validator);
            sys::xmlSchemaFree(schema);
            Some(status)
        }
    }

    fn validate_by_relax_ng(&self, source: Source) -> Option<c_int> {
        // SAFETY: the input and the document outlive the calls, and each thing is freed after its last use.
        unsafe {
            let parser = match source {
                Source::Memory(bytes) => {
                    sys::xmlRelaxNGNewMemParserCtxt(bytes.as_ptr().cast(), bytes.len().try_into().ok()?)
                }
                Source::File(name) => sys::xmlRelaxNGNewParserCtxt(Text::new(name).chars()),
            };
            let grammar = sys::xmlRelaxNGParse(parser);
            sys::xmlRelaxNGFreeParserCtxt(parser);
            if grammar.is_null() {
                return None;
            }
            let validator = sys::xmlRelaxNGNewValidCtxt(grammar);
            let status = sys::xmlRelaxNGValidateDoc(validator, self.raw());
            sys::xmlRelaxNGFreeValidCtxt(validator);
            sys::xmlRelaxNGFree(grammar);
            Some(status)
        }
    }

    /// Gives the number of substitutions, or -1.
    pub fn process_includes(&self, options: c_int) -> c_int {
        // libxml2 frees the elements that it replaces, so it is given copies, which have no handles.
        let is_include = |node: &Node| XINCLUDE_NAMESPACES.iter().any(|uri| node.is_in_namespace(Some(uri)));
        let includes: Vec<Node> = self.subtree().filter(is_include).collect();
        for include in includes {
            if let Some(parent) = include.parent().filter(|parent| self.contains(parent))
                && let Some(copy) = include.copy_into(self, true)
            {
                parent.insert(&copy, Some(&include));
                include.detach();
                copy.drop_redundant_declarations();
            }
        }
        let options = options | sys::xmlParserOption_XML_PARSE_NOXINCNODE as c_int;
        // SAFETY: the document is alive, and nothing that has a handle is freed.
        let count = self.pinned(|| unsafe { sys::xmlXIncludeProcessFlags(self.raw(), options) });
        self.note_change();
        count
    }
}
