//! libxml2's text writer, which writes to memory.

use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};

use jitlab_vm::Str;

use super::{Text, append_to_vec, session, sys};

pub(crate) struct Writer {
    raw: NonNull<sys::xmlTextWriter>,
    output: *mut Vec<u8>,
}

/// An argument of one of the writer's functions.
trait ForC {
    type Held;
    type Raw;

    fn hold(self) -> Self::Held;
    fn raw(held: &Self::Held) -> Self::Raw;
}

impl ForC for Option<&Str> {
    type Held = Text;
    type Raw = *const u8;

    fn hold(self) -> Text {
        Text::optional(self)
    }

    fn raw(held: &Text) -> *const u8 {
        held.ptr()
    }
}

impl ForC for &Str {
    type Held = Text;
    type Raw = *const u8;

    fn hold(self) -> Text {
        Text::new(self)
    }

    fn raw(held: &Text) -> *const u8 {
        held.ptr()
    }
}

impl ForC for bool {
    type Held = bool;
    type Raw = c_int;

    fn hold(self) -> bool {
        self
    }

    fn raw(held: &bool) -> c_int {
        (*held).into()
    }
}

/// Each tells whether it has succeeded.
macro_rules! operations {
    ($($name:ident = $function:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub fn $name(&self, $($argument: $type),*) -> bool {
            // SAFETY: the writer is alive, and the strings outlive the call.
            unsafe { sys::$function(self.raw.as_ptr(), $(<$type>::raw(&$argument.hold()) as _),*) >= 0 }
        }
    )*};
}

impl Writer {
    pub fn new() -> Self {
        session::initialize();
        let output = Box::into_raw(Box::<Vec<u8>>::default());
        // SAFETY: the writer owns the buffer, and the vector outlives both.
        let raw = unsafe {
            sys::xmlNewTextWriter(sys::xmlOutputBufferCreateIO(Some(append_to_vec), None, output.cast(), null_mut()))
        };
        Self { raw: NonNull::new(raw).expect("libxml2 is out of memory"), output }
    }

    /// All that has been written since the output was last emptied.
    pub fn output(&self, empties: bool) -> Vec<u8> {
        // SAFETY: the writer is alive, and uses the vector only during its calls.
        unsafe {
            sys::xmlTextWriterFlush(self.raw.as_ptr());
            if empties { std::mem::take(&mut *self.output) } else { (*self.output).clone() }
        }
    }

    operations! {
        set_indent = xmlTextWriterSetIndent(enable: bool);
        set_indent_string = xmlTextWriterSetIndentString(indentation: &Str);
        start_document = xmlTextWriterStartDocument(
            version: Option<&Str>, encoding: Option<&Str>, standalone: Option<&Str>
        );
        end_document = xmlTextWriterEndDocument();
        start_element = xmlTextWriterStartElement(name: &Str);
        start_element_ns = xmlTextWriterStartElementNS(prefix: Option<&Str>, name: &Str, uri: Option<&Str>);
        end_element = xmlTextWriterEndElement();
        full_end_element = xmlTextWriterFullEndElement();
        start_attribute = xmlTextWriterStartAttribute(name: &Str);
        start_attribute_ns = xmlTextWriterStartAttributeNS(prefix: Option<&Str>, name: &Str, uri: Option<&Str>);
        end_attribute = xmlTextWriterEndAttribute();
        write_attribute = xmlTextWriterWriteAttribute(name: &Str, value: &Str);
        write_attribute_ns = xmlTextWriterWriteAttributeNS(
            prefix: Option<&Str>, name: &Str, uri: Option<&Str>, value: &Str
        );
        text = xmlTextWriterWriteString(content: &Str);
        write_raw = xmlTextWriterWriteRaw(content: &Str);
        start_comment = xmlTextWriterStartComment();
        end_comment = xmlTextWriterEndComment();
        write_comment = xmlTextWriterWriteComment(content: &Str);
        start_pi = xmlTextWriterStartPI(target: &Str);
        end_pi = xmlTextWriterEndPI();
        write_pi = xmlTextWriterWritePI(target: &Str, content: &Str);
        start_cdata = xmlTextWriterStartCDATA();
        end_cdata = xmlTextWriterEndCDATA();
        write_cdata = xmlTextWriterWriteCDATA(content: &Str);
        start_dtd = xmlTextWriterStartDTD(name: &Str, public: Option<&Str>, system: Option<&Str>);
        end_dtd = xmlTextWriterEndDTD();
        write_dtd = xmlTextWriterWriteDTD(name: &Str, public: Option<&Str>, system: Option<&Str>, subset: Option<&Str>);
        start_dtd_element = xmlTextWriterStartDTDElement(name: &Str);
        end_dtd_element = xmlTextWriterEndDTDElement();
        write_dtd_element = xmlTextWriterWriteDTDElement(name: &Str, content: &Str);
        start_dtd_attlist = xmlTextWriterStartDTDAttlist(name: &Str);
        end_dtd_attlist = xmlTextWriterEndDTDAttlist();
        write_dtd_attlist = xmlTextWriterWriteDTDAttlist(name: &Str, content: &Str);
        start_dtd_entity = xmlTextWriterStartDTDEntity(is_parameter: bool, name: &Str);
        end_dtd_entity = xmlTextWriterEndDTDEntity();
        write_dtd_entity = xmlTextWriterWriteDTDEntity(
            is_parameter: bool, name: &Str, public: Option<&Str>, system: Option<&Str>,
            notation: Option<&Str>, content: &Str
        );
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // SAFETY: both are ours. The writer goes first, since it flushes.
        unsafe {
            sys::xmlFreeTextWriter(self.raw.as_ptr());
            drop(Box::from_raw(self.output));
        }
    }
}
