//! libxml2's C interface, made safe.
//!
//! Only what every version from 2.9 on declares is used. libxml2 never opens a file or a socket itself: it reads
//! through the loader in `session.rs`, and writes to memory.

#![allow(unsafe_code)]

mod document;
mod edit;
mod lifetime;
mod namespace;
mod node;
mod output;
mod parse;
mod push_parser;
pub(super) mod session;
mod writer;
pub(super) mod xpath;

use std::ffi::{CStr, CString, c_char, c_int};

use jitlab_vm::Str;
use libxml::bindings as sys;

pub(super) use self::document::{Document, ExternalId};
pub(super) use self::namespace::Namespace;
pub(super) use self::node::{Node, NodeKind};
pub(super) use self::output::{Canonical, SaveOptions};
pub(super) use self::parse::{Grammar, Source, Syntax, Validity};
pub(super) use self::push_parser::{Entity, Event, Name, PushParser};
pub(super) use self::writer::Writer;

/// A string for C, or a null pointer. As in PHP, it ends at its first zero byte.
struct Text(Option<CString>);

impl Text {
    fn new(bytes: &[u8]) -> Self {
        let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
        Self(CString::new(&bytes[..end]).ok())
    }

    fn optional(text: Option<&Str>) -> Self {
        text.map_or(Self(None), |text| Self::new(text))
    }

    fn chars(&self) -> *const c_char {
        self.0.as_deref().map_or(std::ptr::null(), CStr::as_ptr)
    }

    fn ptr(&self) -> *const u8 {
        self.chars().cast()
    }
}

/// # Safety
/// `text` is null, or a C string that stays as it is for `'a`.
unsafe fn borrowed<'a>(text: *const u8) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) }.to_bytes())
}

/// # Safety
/// `text` is null or a C string.
unsafe fn copied(text: *const u8) -> Option<Str> {
    // SAFETY: as the caller promises.
    unsafe { borrowed(text) }.map(Str::from)
}

/// # Safety
/// `text` is null, or a C string that libxml2 has allocated and handed over.
unsafe fn taken(text: *mut u8) -> Option<Str> {
    // SAFETY: as the caller promises.
    unsafe {
        let copy = copied(text);
        free(text);
        copy
    }
}

/// # Safety
/// `block` is null, or libxml2 has allocated it and nothing uses it any more.
unsafe fn free(block: *const u8) {
    // SAFETY: as the caller promises. The allocator is never replaced.
    unsafe {
        if let Some(free) = sys::xmlFree {
            free(block.cast_mut().cast());
        }
    }
}

/// The version that was compiled against, as in 20914.
pub(super) const VERSION: i64 = sys::LIBXML_VERSION as i64;

pub(super) fn is_name(name: &[u8]) -> bool {
    // SAFETY: it only reads the string.
    !name.contains(&0) && unsafe { sys::xmlValidateName(Text::new(name).ptr(), 0) } == 0
}

/// Whether it is a name with at most one colon, which is not at an end.
pub(super) fn is_qualified_name(name: &[u8]) -> bool {
    // SAFETY: it only reads the string.
    unsafe { sys::xmlValidateQName(Text::new(name).ptr(), 0) == 0 }
}

pub(super) fn is_encoding(name: &[u8]) -> bool {
    session::initialize();
    // SAFETY: a handler that is found is closed at once.
    unsafe {
        let handler = sys::xmlFindCharEncodingHandler(Text::new(name).chars());
        if !handler.is_null() {
            sys::xmlCharEncCloseFunc(handler);
        }
        !handler.is_null()
    }
}

/// Undoes the percent signs of a URI.
pub(super) fn unescape_uri(uri: &[u8]) -> Str {
    // SAFETY: without a target, it allocates the result.
    unsafe { taken(sys::xmlURIUnescapeString(Text::new(uri).chars(), 0, std::ptr::null_mut()).cast()) }
        .unwrap_or_default()
}

/// An output callback.
///
/// # Safety
/// `context` is a `Vec<u8>` that is not borrowed, and `bytes` has this length.
unsafe extern "C" fn append_to_vec(context: *mut std::ffi::c_void, bytes: *const c_char, length: c_int) -> c_int {
    if length > 0 {
        // SAFETY: as the caller promises.
        unsafe { (*context.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(bytes.cast::<u8>(), length as usize)) };
    }
    length
}
