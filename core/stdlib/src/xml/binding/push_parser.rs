//! libxml2's push parser, which builds no tree and reports events. Feeding it belongs in a
//! [session](super::session::run).

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null, null_mut};

use jitlab_vm::{Result, Vm};

use super::{borrowed, session, sys};

type Bytes<'a> = &'a [u8];

/// Without namespaces, `local` is all of it.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    pub local: Bytes<'a>,
    pub prefix: Option<Bytes<'a>>,
    pub uri: Option<Bytes<'a>>,
}

pub(crate) enum Entity<'a> {
    Undeclared,
    Predefined(Bytes<'a>),
    Internal(Bytes<'a>),
    External { system: Option<Bytes<'a>>, public: Option<Bytes<'a>> },
}

pub(crate) enum Event<'a> {
    Start {
        name: Name<'a>,
        declarations: Vec<(Option<Bytes<'a>>, Bytes<'a>)>,
        attributes: Vec<(Name<'a>, Bytes<'a>)>,
    },
    End(Name<'a>),
    Text(Bytes<'a>),
    Comment(Bytes<'a>),
    Instruction {
        target: Bytes<'a>,
        data: Option<Bytes<'a>>,
    },
    Reference(Bytes<'a>, Entity<'a>),
    Notation {
        name: Bytes<'a>,
        system: Option<Bytes<'a>>,
        public: Option<Bytes<'a>>,
    },
    UnparsedEntity {
        name: Bytes<'a>,
        system: Option<Bytes<'a>>,
        public: Option<Bytes<'a>>,
        notation: Option<Bytes<'a>>,
    },
}

/// It tells whether to go on. If not, the error is that an external entity could not be handled.
type Listener<'a> = &'a dyn Fn(&mut Vm, Event) -> Result<bool>;

pub(crate) struct PushParser {
    raw: NonNull<sys::xmlParserCtxt>,
    is_running: Cell<bool>,
}

pub(crate) struct Position {
    pub line: i64,
    pub column: i64,
    pub byte: i64,
}

/// The number that expat gives this error.
const EXTERNAL_ENTITY_HANDLING: c_int = 21;

impl PushParser {
    pub fn new(has_namespaces: bool) -> Self {
        session::initialize();
        // SAFETY: a table of null callbacks is valid, and libxml2 copies it. With no user data, each gets the parser.
        unsafe {
            let mut callbacks = sys::xmlSAXHandler {
                initialized: sys::XML_SAX2_MAGIC,
                getEntity: Some(on_reference),
                notationDecl: Some(on_notation),
                unparsedEntityDecl: Some(on_unparsed_entity),
                characters: Some(on_text),
                ignorableWhitespace: Some(on_text),
                cdataBlock: Some(on_text),
                processingInstruction: Some(on_instruction),
                comment: Some(on_comment),
                ..std::mem::zeroed()
            };
            if has_namespaces {
                callbacks.startElementNs = Some(on_start_ns);
                callbacks.endElementNs = Some(on_end_ns);
            } else {
                callbacks.startElement = Some(on_start);
                callbacks.endElement = Some(on_end);
            }
            let raw = sys::xmlCreatePushParserCtxt(&mut callbacks, null_mut(), null(), 0, null());
            let raw = NonNull::new(raw).expect("libxml2 is out of memory");
            if !has_namespaces {
                // Only this makes older versions use the callbacks of SAX 1.
                (*(*raw.as_ptr()).sax).initialized = 1;
            }
            Self { raw, is_running: Cell::new(false) }
        }
    }

    pub fn is_running(&self) -> bool {
        self.is_running.get()
    }

    /// Tells whether all is well so far. Fails if the parser is running already.
    pub fn feed(&self, bytes: &[u8], is_final: bool, allows_huge: bool, listener: Listener) -> bool {
        let Ok(length) = c_int::try_from(bytes.len()) else { return false };
        if self.is_running.replace(true) {
            return false;
        }
        let huge = if allows_huge { sys::xmlParserOption_XML_PARSE_HUGE } else { 0 };
        let options = sys::xmlParserOption_XML_PARSE_OLDSAX | sys::xmlParserOption_XML_PARSE_NOENT | huge;
        let parser = self.raw.as_ptr();
        // SAFETY: the parser is alive and not running, and the listener outlives the call.
        let is_well = unsafe {
            sys::xmlCtxtUseOptions(parser, options as c_int);
            // As in PHP, this keeps libxml2 from expanding or loading an entity once it has reported the reference.
            (*parser).wellFormed = 0;
            (*parser)._private = (&raw const listener).cast_mut().cast();
            let status = sys::xmlParseChunk(parser, bytes.as_ptr().cast(), length, is_final.into());
            (*parser)._private = null_mut();
            let is_mild = |error: &sys::xmlError| error.level <= sys::xmlErrorLevel_XML_ERR_WARNING;
            status == 0 || sys::xmlCtxtGetLastError(parser.cast()).as_ref().is_some_and(is_mild)
        };
        self.is_running.set(false);
        is_well
    }

    pub fn error_code(&self) -> i64 {
        // SAFETY: the parser is alive.
        unsafe { (*self.raw.as_ptr()).errNo.into() }
    }

    pub fn position(&self) -> Position {
        // SAFETY: the parser is alive, and so is its input.
        let input = unsafe { (*self.raw.as_ptr()).input.as_ref() };
        input.map_or(Position { line: 0, column: 0, byte: 0 }, |input| Position {
            line: input.line.into(),
            column: input.col.into(),
            byte: input.consumed as i64 + (input.cur.addr() - input.base.addr()) as i64,
        })
    }
}

impl Drop for PushParser {
    fn drop(&mut self) {
        // SAFETY: the parser is ours, and so is the document in which it keeps the entities.
        unsafe {
            sys::xmlFreeDoc((*self.raw.as_ptr()).myDoc);
            sys::xmlFreeParserCtxt(self.raw.as_ptr());
        }
    }
}

/// # Safety
/// `parser` is being fed.
unsafe fn report(parser: *mut c_void, event: Event) {
    let parser = parser.cast::<sys::xmlParserCtxt>();
    // SAFETY: as the caller promises, so `_private` is the listener.
    unsafe {
        let Some(listener) = (*parser)._private.cast::<Listener>().as_ref() else { return };
        if session::call_php(|vm| listener(vm, event)) == Some(false) {
            sys::xmlStopParser(parser);
            (*parser).errNo = EXTERNAL_ENTITY_HANDLING;
        }
    }
}

/// # Safety
/// Each is null or a C string that lasts for `'a`.
unsafe fn name_of<'a>(local: *const u8, prefix: *const u8, uri: *const u8) -> Name<'a> {
    // SAFETY: as the caller promises.
    unsafe { Name { local: borrowed(local).unwrap_or_default(), prefix: borrowed(prefix), uri: borrowed(uri) } }
}

unsafe extern "C" fn on_start(parser: *mut c_void, name: *const u8, mut pairs: *mut *const u8) {
    let mut attributes = Vec::new();
    // SAFETY: libxml2 passes null, or names and values in turn up to a null.
    unsafe {
        while !pairs.is_null() && !(*pairs).is_null() {
            attributes.push((name_of(*pairs, null(), null()), borrowed(*pairs.add(1)).unwrap_or_default()));
            pairs = pairs.add(2);
        }
        report(parser, Event::Start { name: name_of(name, null(), null()), declarations: Vec::new(), attributes });
    }
}

unsafe extern "C" fn on_end(parser: *mut c_void, name: *const u8) {
    // SAFETY: libxml2 passes the parser and a string.
    unsafe { report(parser, Event::End(name_of(name, null(), null()))) };
}

unsafe extern "C" fn on_start_ns(
    parser: *mut c_void,
    local: *const u8,
    prefix: *const u8,
    uri: *const u8,
    declaration_count: c_int,
    declarations: *mut *const u8,
    attribute_count: c_int,
    _defaulted_count: c_int,
    attributes: *mut *const u8,
) {
    // SAFETY: libxml2 passes two pointers for each declaration, and five for each attribute.
    unsafe {
        let declarations = (0..declaration_count as usize).map(|index| {
            let [prefix, uri] = *declarations.cast::<[*const u8; 2]>().add(index);
            (borrowed(prefix), borrowed(uri).unwrap_or_default())
        });
        let attributes = (0..attribute_count as usize).map(|index| {
            let [local, prefix, uri, start, end] = *attributes.cast::<[*const u8; 5]>().add(index);
            (name_of(local, prefix, uri), std::slice::from_raw_parts(start, end.addr() - start.addr()))
        });
        let name = name_of(local, prefix, uri);
        report(parser, Event::Start { name, declarations: declarations.collect(), attributes: attributes.collect() });
    }
}

unsafe extern "C" fn on_end_ns(parser: *mut c_void, local: *const u8, prefix: *const u8, uri: *const u8) {
    // SAFETY: libxml2 passes the parser, and strings or nulls.
    unsafe { report(parser, Event::End(name_of(local, prefix, uri))) };
}

unsafe extern "C" fn on_text(parser: *mut c_void, text: *const u8, length: c_int) {
    // SAFETY: libxml2 passes the parser, and text of this length.
    unsafe { report(parser, Event::Text(std::slice::from_raw_parts(text, length as usize))) };
}

unsafe extern "C" fn on_comment(parser: *mut c_void, text: *const u8) {
    // SAFETY: libxml2 passes the parser and a string.
    unsafe { report(parser, Event::Comment(borrowed(text).unwrap_or_default())) };
}

unsafe extern "C" fn on_instruction(parser: *mut c_void, target: *const u8, data: *const u8) {
    // SAFETY: libxml2 passes the parser, and strings or nulls.
    unsafe {
        report(parser, Event::Instruction { target: borrowed(target).unwrap_or_default(), data: borrowed(data) })
    };
}

unsafe extern "C" fn on_notation(parser: *mut c_void, name: *const u8, public: *const u8, system: *const u8) {
    // SAFETY: libxml2 passes the parser, and strings or nulls.
    unsafe {
        let name = borrowed(name).unwrap_or_default();
        report(parser, Event::Notation { name, system: borrowed(system), public: borrowed(public) });
    }
}

unsafe extern "C" fn on_unparsed_entity(
    parser: *mut c_void,
    name: *const u8,
    public: *const u8,
    system: *const u8,
    notation: *const u8,
) {
    // SAFETY: libxml2 passes the parser, and strings or nulls.
    unsafe {
        let (name, notation) = (borrowed(name).unwrap_or_default(), borrowed(notation));
        report(parser, Event::UnparsedEntity { name, system: borrowed(system), public: borrowed(public), notation });
    }
}

unsafe extern "C" fn on_reference(context: *mut c_void, name: *const u8) -> *mut sys::xmlEntity {
    let parser = context.cast::<sys::xmlParserCtxt>();
    // SAFETY: libxml2 passes the parser and a string, and an entity lasts as long as the parser.
    unsafe {
        if (*parser).inSubset != 0 {
            return null_mut();
        }
        let found = sys::xmlGetDocEntity((*parser).myDoc, name);
        let entity = match found.as_ref() {
            None => Entity::Undeclared,
            Some(_) if (*parser).instate != sys::xmlParserInputState_XML_PARSER_CONTENT => return found,
            Some(entity) => match (entity.etype, borrowed(entity.content).unwrap_or_default()) {
                (sys::xmlEntityType_XML_INTERNAL_PREDEFINED_ENTITY, text) => Entity::Predefined(text),
                (sys::xmlEntityType_XML_INTERNAL_GENERAL_ENTITY, text) => Entity::Internal(text),
                (sys::xmlEntityType_XML_EXTERNAL_GENERAL_PARSED_ENTITY, _) => {
                    Entity::External { system: borrowed(entity.SystemID), public: borrowed(entity.ExternalID) }
                }
                _ => return found,
            },
        };
        report(context, Event::Reference(borrowed(name).unwrap_or_default(), entity));
        found
    }
}
