//! XML, on libxml2: the extensions `libxml`, `dom`, `SimpleXML`, `xmlwriter` and `xml`.
//!
//! | File | Job |
//! |---|---|
//! | `binding/` | libxml2's C interface, made safe. `binding/lifetime.rs` says who frees what |
//! | `errors.rs` | libxml2's errors, as warnings or as a list |
//! | `loader.rs` | The files that are read and written, through PHP's streams |
//! | `dom/` | `DOMDocument` and its kin |
//! | `simple/` | `SimpleXMLElement` |
//! | `writer.rs` | `XMLWriter` |
//! | `sax/` | `xml_parse` and its handlers |

#![deny(unsafe_code)]

mod binding;
pub(crate) mod dom;
mod errors;
mod loader;
pub(crate) mod sax;
pub(crate) mod simple;
pub(crate) mod writer;

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Engine, Str, builtins};

use crate::define_all;

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![
        loader::libxml_set_streams_context,
        errors::libxml_use_internal_errors,
        errors::libxml_get_last_error,
        errors::libxml_get_errors,
        errors::libxml_clear_errors,
        loader::libxml_disable_entity_loader,
        loader::libxml_set_external_entity_loader,
        loader::libxml_get_external_entity_loader,
    ],
    classes: &[BuiltinClass::new(
        "LibXMLError",
        "class LibXMLError {
            public int $level;
            public int $code;
            public int $column;
            public string $message;
            public string $file;
            public int $line;
        }",
    )],
    start: define_constants,
    begin_request: |_| binding::session::reset(),
};

const RECOVER: i64 = 1;
const NOENT: i64 = 2;
const DTDLOAD: i64 = 4;
const DTDATTR: i64 = 8;
const DTDVALID: i64 = 16;
const NOERROR: i64 = 32;
const NOWARNING: i64 = 64;
const NOBLANKS: i64 = 256;
const NOXMLDECL: i64 = 2;
const NOEMPTYTAG: i64 = 4;
const SCHEMA_CREATE: i64 = 1;

fn define_constants(engine: &mut Engine) {
    let version = binding::VERSION;
    engine.define("LIBXML_VERSION", version);
    engine.define("LIBXML_DOTTED_VERSION", &*format!("{}.{}.{}", version / 10000, version / 100 % 100, version % 100));
    engine.define("LIBXML_LOADED_VERSION", &*version.to_string());
    if version >= 21300 {
        engine.define("LIBXML_NO_XXE", 1_i64 << 23);
    }
    let constants = [
        ("LIBXML_RECOVER", RECOVER),
        ("LIBXML_NOENT", NOENT),
        ("LIBXML_DTDLOAD", DTDLOAD),
        ("LIBXML_DTDATTR", DTDATTR),
        ("LIBXML_DTDVALID", DTDVALID),
        ("LIBXML_NOERROR", NOERROR),
        ("LIBXML_NOWARNING", NOWARNING),
        ("LIBXML_NOBLANKS", NOBLANKS),
        ("LIBXML_XINCLUDE", 1 << 10),
        ("LIBXML_NSCLEAN", 1 << 13),
        ("LIBXML_NOCDATA", 1 << 14),
        ("LIBXML_NONET", 1 << 11),
        ("LIBXML_PEDANTIC", 1 << 7),
        ("LIBXML_COMPACT", 1 << 16),
        ("LIBXML_NOXMLDECL", NOXMLDECL),
        ("LIBXML_PARSEHUGE", 1 << 19),
        ("LIBXML_BIGLINES", 1 << 22),
        ("LIBXML_NOEMPTYTAG", NOEMPTYTAG),
        ("LIBXML_SCHEMA_CREATE", SCHEMA_CREATE),
        ("LIBXML_HTML_NOIMPLIED", 1 << 13),
        ("LIBXML_HTML_NODEFDTD", 4),
        ("LIBXML_ERR_NONE", 0),
        ("LIBXML_ERR_WARNING", errors::WARNING),
        ("LIBXML_ERR_ERROR", errors::ERROR),
        ("LIBXML_ERR_FATAL", 3),
    ];
    define_all(engine, &constants);
}

/// The prefix and the local name. A colon at either end is part of the name.
fn split_name(name: &[u8]) -> (Option<Str>, &[u8]) {
    match memchr::memchr(b':', name) {
        Some(colon) if colon > 0 && colon + 1 < name.len() => (Some(name[..colon].into()), &name[colon + 1..]),
        _ => (None, name),
    }
}

/// An empty string stands for none in most places.
fn non_empty(text: Option<&Str>) -> Option<&Str> {
    text.filter(|text| !text.is_empty())
}
