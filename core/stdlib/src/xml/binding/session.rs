//! A call into libxml2 that may report errors or call back: how its callbacks find the VM.
//!
//! libxml2 calls one error handler and one loader, and tells neither whose call it is. So a thread-local points to the
//! session. It is null while PHP runs, which may start another session or switch fibers.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::io::{Cursor, Read};
use std::ptr::null_mut;

use jitlab_vm::{Result, Thrown, Vm};

use super::{ExternalId, Text, borrowed, copied, sys};
use crate::xml::loader::{self, Request};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Parser,
    Namespaces,
    Validity,
    Html,
    Input,
    Other,
}

#[derive(Clone)]
pub(crate) struct Error {
    pub origin: Origin,
    pub level: i64,
    pub code: i64,
    pub message: Vec<u8>,
    pub file: Option<Vec<u8>>,
    pub line: i64,
    pub column: i64,
    /// The input where a parser stood, and its position in that.
    pub excerpt: Option<(Vec<u8>, usize)>,
}

struct Session {
    vm: *mut Vm,
    errors: Vec<Error>,
    /// Once PHP has thrown, no more of it runs.
    thrown: Option<Thrown>,
}

thread_local! {
    static CURRENT: Cell<*mut Session> = const { Cell::new(null_mut()) };
    static IS_INITIALIZED: Cell<bool> = const { Cell::new(false) };
}

/// Gives the result of `work`, and the errors that libxml2 reported meanwhile.
pub(crate) fn run<T>(vm: &mut Vm, work: impl FnOnce() -> T) -> Result<(T, Vec<Error>)> {
    initialize();
    let mut session = Session { vm, errors: Vec::new(), thrown: None };
    CURRENT.set(&raw mut session);
    let result = work();
    CURRENT.set(null_mut());
    session.thrown.map_or(Ok((result, session.errors)), Err)
}

/// Forgets a session that was abandoned when its request ran out of memory.
pub(crate) fn reset() {
    CURRENT.set(null_mut());
}

/// For callbacks. Gives nothing if this call or an earlier one has thrown.
pub(super) fn call_php<T>(work: impl FnOnce(&mut Vm) -> Result<T>) -> Option<T> {
    let current = CURRENT.replace(null_mut());
    // SAFETY: `run` is waiting further down the stack, and has lent the VM. Nothing else can reach the session now.
    let (session, vm) = unsafe { (current.as_mut()?, &mut *(*current).vm) };
    let mut result = None;
    if session.thrown.is_none() {
        match work(vm) {
            Ok(value) => result = Some(value),
            Err(thrown) => session.thrown = Some(thrown),
        }
    }
    CURRENT.set(current);
    result
}

fn note(error: Error) {
    // SAFETY: a session that is current is alive, and not borrowed.
    if let Some(session) = unsafe { CURRENT.get().as_mut() } {
        session.errors.push(error);
    }
}

/// Keeps libxml2 from printing, and from opening anything.
#[allow(clippy::missing_transmute_annotations, reason = "the types differ between versions of libxml2")]
pub(super) fn initialize() {
    extern "C" fn ignore(_context: *mut c_void, _format: *const c_char) {}

    static PROCESS: std::sync::Once = std::sync::Once::new();
    if IS_INITIALIZED.replace(true) {
        return;
    }
    // SAFETY: the error is `const` in some versions only, which makes no difference to a call. Nor do the variadic
    // arguments that `ignore` does not read.
    unsafe {
        PROCESS.call_once(|| {
            sys::xmlInitParser();
            sys::xmlSetExternalEntityLoader(Some(load));
        });
        sys::xmlSetStructuredErrorFunc(null_mut(), std::mem::transmute(on_error as *const ()));
        sys::xmlSetGenericErrorFunc(null_mut(), std::mem::transmute(ignore as *const ()));
    }
}

unsafe extern "C" fn on_error(_context: *mut c_void, error: *const sys::xmlError) {
    // SAFETY: libxml2 passes an error, whose context is a parser's for these domains.
    unsafe {
        let error = &*error;
        // Versions before 2.14 take each element that HTML 5 has added for an error.
        if error.code == sys::xmlParserErrors_XML_HTML_UNKNOWN_TAG as c_int {
            return;
        }
        let origin = match error.domain as u32 {
            sys::xmlErrorDomain_XML_FROM_PARSER => Origin::Parser,
            sys::xmlErrorDomain_XML_FROM_NAMESPACE => Origin::Namespaces,
            sys::xmlErrorDomain_XML_FROM_DTD | sys::xmlErrorDomain_XML_FROM_VALID => Origin::Validity,
            sys::xmlErrorDomain_XML_FROM_HTML => Origin::Html,
            sys::xmlErrorDomain_XML_FROM_IO => Origin::Input,
            _ => Origin::Other,
        };
        let is_parsing = matches!(origin, Origin::Parser | Origin::Namespaces);
        note(Error {
            origin,
            level: error.level.into(),
            code: error.code.into(),
            message: borrowed(error.message.cast()).unwrap_or_default().to_vec(),
            file: borrowed(error.file.cast()).map(<[u8]>::to_vec),
            line: error.line.into(),
            column: error.int2.into(),
            excerpt: if is_parsing { excerpt(error.ctxt.cast()) } else { None },
        });
    }
}

/// The line that a parser is on, as libxml2 would print it.
///
/// # Safety
/// `parser` is null or alive.
unsafe fn excerpt(parser: *const sys::xmlParserCtxt) -> Option<(Vec<u8>, usize)> {
    const WIDTH: usize = 80;
    // SAFETY: as the caller promises. An input's buffer runs from `base` to `end`.
    let (text, position) = unsafe {
        let input = parser.as_ref()?.input.as_ref().filter(|input| !input.base.is_null())?;
        let length = input.end.addr().checked_sub(input.base.addr())?;
        (std::slice::from_raw_parts(input.base, length), input.cur.addr().checked_sub(input.base.addr())?)
    };
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let before = text.get(..position)?;
    let breaks = if text.get(position).is_some_and(is_break) {
        before.iter().rev().take_while(|it| is_break(it)).count()
    } else {
        0
    };
    let start = position - breaks - before.iter().rev().skip(breaks).take(WIDTH).take_while(|it| !is_break(it)).count();
    let line: Vec<u8> = text[start..].iter().take(WIDTH).take_while(|it| !is_break(it)).copied().collect();
    let column = (position - start).min(line.len()).min(WIDTH - 1);
    Some((line, column))
}

/// Opens every document, DTD, entity and schema that libxml2 asks for.
unsafe extern "C" fn load(
    url: *const c_char,
    public_id: *const c_char,
    parser: *mut sys::xmlParserCtxt,
) -> *mut sys::xmlParserInput {
    let outcome = call_php(|vm| {
        // SAFETY: libxml2 passes strings and a parser, or nulls.
        let request = unsafe {
            let field = |read: fn(&sys::xmlParserCtxt) -> *const u8| parser.as_ref().and_then(|it| copied(read(it)));
            Request {
                id: ExternalId { public: copied(public_id.cast()), system: copied(url.cast()) },
                directory: field(|parser| parser.directory.cast()),
                dtd_name: field(|parser| parser.intSubName),
                dtd_id: ExternalId {
                    public: field(|parser| parser.extSubSystem),
                    system: field(|parser| parser.extSubURI),
                },
            }
        };
        loader::load(vm, &request)
    });
    let file = match outcome {
        Some(Ok(file)) => file,
        Some(Err(error)) => {
            note(error);
            return null_mut();
        }
        None => return null_mut(),
    };
    let reader = Box::into_raw(Box::new(Cursor::new(file.bytes)));
    let encoding = sys::xmlCharEncoding_XML_CHAR_ENCODING_NONE;
    // SAFETY: the buffer owns the reader, and the input owns the buffer and its name.
    unsafe {
        let buffer = sys::xmlParserInputBufferCreateIO(Some(read), Some(close), reader.cast(), encoding);
        let input = sys::xmlNewIOInputStream(parser, buffer, encoding);
        if let Some(input) = input.as_mut() {
            input.filename = sys::xmlPathToURI(Text::new(&file.name).ptr()).cast();
        }
        input
    }
}

unsafe extern "C" fn read(reader: *mut c_void, buffer: *mut c_char, length: c_int) -> c_int {
    // SAFETY: the reader is the one that `load` made, and the buffer has this length.
    let (reader, buffer) = unsafe {
        (&mut *reader.cast::<Cursor<Vec<u8>>>(), std::slice::from_raw_parts_mut(buffer.cast(), length as usize))
    };
    reader.read(buffer).map_or(-1, |count| count as c_int)
}

unsafe extern "C" fn close(reader: *mut c_void) -> c_int {
    // SAFETY: the reader is the one that `load` made, and libxml2 closes it once.
    drop(unsafe { Box::from_raw(reader.cast::<Cursor<Vec<u8>>>()) });
    0
}
