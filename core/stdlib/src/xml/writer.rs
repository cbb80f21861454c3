//! `XMLWriter`, and the function that stands for each of its methods.
//!
//! A writer hands what it has written to its stream after each call, since it cannot reach the VM when it is freed.

use std::cell::Cell;
use std::rc::Rc;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse, Receiver, methods};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Native, Object, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::binding::{Writer, is_name};
use super::errors::reporting;
use super::loader::{self, as_path, local_path, require_not_empty, require_path};
use crate::running::{called_class, value_error, warn};

struct State {
    writer: Writer,
    stream: Option<Resource>,
    /// The bytes that have gone to the stream since `flush` last told of them.
    unreported: Cell<usize>,
}

#[derive(Clone)]
struct XmlWriter(Rc<State>);

impl Native for XmlWriter {}

impl Receiver for XmlWriter {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        object.native().cloned().ok_or_else(|| vm.error("Invalid or uninitialized XMLWriter object"))
    }
}

/// A name that an operation checks: its kind, and the argument that PHP blames, which is counted as for the function.
type NameCheck<'a> = (&'a str, usize, &'a Str);

impl XmlWriter {
    fn open(object: &Object, stream: Option<Resource>) {
        object.set_native(Box::new(Self(Rc::new(State { writer: Writer::new(), stream, unreported: Cell::new(0) }))));
    }

    fn perform(&self, vm: &mut Vm, check: Option<NameCheck>, operation: impl FnOnce(&Writer) -> bool) -> Result<bool> {
        if let Some((kind, argument, name)) = check.filter(|(.., name)| !is_name(name)) {
            return Err(value_error(vm, argument, &format!("must be a valid {kind}, \"{name}\" given")));
        }
        let State { writer, stream, unreported } = &*self.0;
        let has_succeeded = reporting(vm, || operation(writer))?;
        let Some(stream) = stream else { return Ok(has_succeeded) };
        let bytes = writer.output(true);
        unreported.set(unreported.get() + bytes.len());
        Ok((bytes.is_empty() || loader::write(vm, stream, &bytes)?.is_some()) && has_succeeded)
    }
}

/// Gives nothing if the file's folder is missing, and a stream unless that has warned.
fn open_file(vm: &mut Vm, uri: &Str) -> Result<Option<Option<Resource>>> {
    require_path(vm, uri)?;
    require_not_empty(vm, uri)?;
    let folder = local_path(uri).and_then(|path| as_path(path).parent());
    if folder.is_some_and(|folder| !folder.as_os_str().is_empty() && !folder.exists()) {
        return Ok(None);
    }
    loader::open(vm, uri, "wb").map(Some)
}

/// As `new static` does.
fn construct_static(vm: &mut Vm, stream: Option<Resource>) -> Result<Object> {
    let object = vm.construct(called_class(vm), [])?;
    XmlWriter::open(&object, stream);
    Ok(object)
}

#[builtin]
#[returns("XMLWriter|false")]
fn xmlwriter_open_uri(vm: &mut Vm, uri: &Str) -> Result<OrFalse<Object>> {
    let class = vm.builtin_class("XMLWriter");
    let object = vm.instantiate(class)?;
    Ok(OrFalse(XmlWriter::open_uri(vm, &object, uri)?.then_some(object)))
}

#[builtin]
#[returns("XMLWriter|false")]
fn xmlwriter_open_memory(vm: &mut Vm) -> Result<Object> {
    let class = vm.builtin_class("XMLWriter");
    vm.instantiate(class).inspect(|object| XmlWriter::open(object, None))
}

#[builtin]
fn xmlwriter_output_memory(
    vm: &mut Vm,
    #[php("XMLWriter")] writer: &Object,
    #[default(true)] flush: bool,
) -> Result<Str> {
    Ok(XmlWriter::of_object(vm, writer)?.output_memory(flush))
}

#[builtin]
#[returns("string|int")]
fn xmlwriter_flush(vm: &mut Vm, #[php("XMLWriter")] writer: &Object, #[default(true)] empty: bool) -> Result<Value> {
    Ok(XmlWriter::of_object(vm, writer)?.flush(empty))
}

/// Declares each operation as a function and as a method, and the library that lists them.
macro_rules! operations {
    ($(
        $function:ident, $method:ident($($(#[$($attribute:tt)*])* $param:ident: $type:ty),*)
        $(checks $check:expr)? => $operation:expr;
    )*) => {
        $(
            #[builtin]
            fn $function(
                vm: &mut Vm,
                #[php("XMLWriter")] writer: &Object,
                $($(#[$($attribute)*])* $param: $type),*
            ) -> Result<bool> {
                XmlWriter::of_object(vm, writer)?.$method(vm, $($param),*)
            }
        )*

        #[allow(clippy::too_many_arguments)]
        #[methods(METHODS)]
        impl XmlWriter {
            fn open_uri(vm: &mut Vm, this: &Object, uri: &Str) -> Result<bool> {
                let Some(stream) = open_file(vm, uri)? else {
                    return warn(vm, "Unable to resolve file path").map(|()| false);
                };
                Ok(stream.map(|stream| Self::open(this, Some(stream))).is_some())
            }

            fn open_memory(this: &Object) -> bool {
                Self::open(this, None);
                true
            }

            #[firm]
            #[returns("static")]
            fn to_uri(vm: &mut Vm, uri: &Str) -> Result<Object> {
                let stream = open_file(vm, uri)?;
                let stream = stream.ok_or_else(|| value_error(vm, 1, "must resolve to a valid file path"))?;
                let stream = stream.ok_or_else(|| vm.error("Could not construct libxml writer"))?;
                construct_static(vm, Some(stream))
            }

            #[firm]
            #[returns("static")]
            fn to_memory(vm: &mut Vm) -> Result<Object> {
                construct_static(vm, None)
            }

            #[firm]
            #[returns("static")]
            fn to_stream(vm: &mut Vm, #[shown("")] stream: &Value) -> Result<Object> {
                let stream = loader::require_resource(vm, stream)?;
                construct_static(vm, Some(stream))
            }

            fn output_memory(&self, #[default(true)] flush: bool) -> Str {
                self.0.writer.output(flush).into()
            }

            #[returns("string|int")]
            fn flush(&self, #[default(true)] empty: bool) -> Value {
                if self.0.stream.is_some() { self.0.unreported.take().into() } else { self.output_memory(empty).into() }
            }

            $(
                fn $method(&self, vm: &mut Vm, $($(#[$($attribute)*])* $param: $type),*) -> Result<bool> {
                    self.perform(vm, None $(.or(Some($check)))?, $operation)
                }
            )*
        }

        pub(crate) static LIBRARY: Library = Library {
            functions: builtins![
                xmlwriter_open_uri, xmlwriter_open_memory, $($function,)* xmlwriter_output_memory, xmlwriter_flush
            ],
            classes: &[BuiltinClass {
                methods: XmlWriter::METHODS,
                handlers: Some(&Handlers { is_cloneable: false, ..Handlers::NONE }),
                hidden_slots: 1,
                ..BuiltinClass::new("XMLWriter", "class XMLWriter {}")
            }],
            ..Library::EMPTY
        };
    };
}

const ELEMENT: &str = "element name";
const ATTRIBUTE: &str = "attribute name";
const TARGET: &str = "PI target";

operations! {
    xmlwriter_set_indent, set_indent(enable: bool) => |it| it.set_indent(enable);
    xmlwriter_set_indent_string, set_indent_string(indentation: &Str) => |it| it.set_indent_string(indentation);
    xmlwriter_start_comment, start_comment() => Writer::start_comment;
    xmlwriter_end_comment, end_comment() => Writer::end_comment;
    xmlwriter_write_comment, write_comment(content: &Str) => |it| it.write_comment(content);

    xmlwriter_start_attribute, start_attribute(name: &Str) checks (ATTRIBUTE, 2, name) => |it| it.start_attribute(name);
    xmlwriter_end_attribute, end_attribute() => Writer::end_attribute;
    xmlwriter_write_attribute, write_attribute(name: &Str, value: &Str)
        checks (ATTRIBUTE, 2, name) => |it| it.write_attribute(name, value);
    xmlwriter_start_attribute_ns,
        start_attribute_ns(#[php("?string")] prefix: &Value, name: &Str, #[php("?string")] namespace: &Value)
        checks (ATTRIBUTE, 3, name) => |it| it.start_attribute_ns(prefix.as_str(), name, namespace.as_str());
    xmlwriter_write_attribute_ns, write_attribute_ns(
            #[php("?string")] prefix: &Value, name: &Str, #[php("?string")] namespace: &Value, value: &Str
        ) checks (ATTRIBUTE, 3, name) => |it| it.write_attribute_ns(prefix.as_str(), name, namespace.as_str(), value);

    xmlwriter_start_element, start_element(name: &Str) checks (ELEMENT, 2, name) => |it| it.start_element(name);
    xmlwriter_end_element, end_element() => Writer::end_element;
    xmlwriter_full_end_element, full_end_element() => Writer::full_end_element;
    xmlwriter_start_element_ns,
        start_element_ns(#[php("?string")] prefix: &Value, name: &Str, #[php("?string")] namespace: &Value)
        checks (ELEMENT, 3, name) => |it| it.start_element_ns(prefix.as_str(), name, namespace.as_str());
    xmlwriter_write_element, write_element(name: &Str, content: Option<&Str>)
        checks (ELEMENT, 2, name) => |it| it.start_element(name) && finish_element(it, content);
    xmlwriter_write_element_ns, write_element_ns(
            #[php("?string")] prefix: &Value, name: &Str, #[php("?string")] namespace: &Value, content: Option<&Str>
        ) checks (ELEMENT, 3, name)
        => |it| it.start_element_ns(prefix.as_str(), name, namespace.as_str()) && finish_element(it, content);

    xmlwriter_start_pi, start_pi(target: &Str) checks (TARGET, 2, target) => |it| it.start_pi(target);
    xmlwriter_end_pi, end_pi() => Writer::end_pi;
    xmlwriter_write_pi, write_pi(target: &Str, content: &Str)
        checks (TARGET, 2, target) => |it| it.write_pi(target, content);
    xmlwriter_start_cdata, start_cdata() => Writer::start_cdata;
    xmlwriter_end_cdata, end_cdata() => Writer::end_cdata;
    xmlwriter_write_cdata, write_cdata(content: &Str) => |it| it.write_cdata(content);
    xmlwriter_text, text(content: &Str) => |it| it.text(content);
    xmlwriter_write_raw, write_raw(content: &Str) => |it| it.write_raw(content);
    xmlwriter_start_document,
        start_document(#[default("1.0")] version: Option<&Str>, encoding: Option<&Str>, standalone: Option<&Str>)
        => |it| it.start_document(version, encoding, standalone);
    xmlwriter_end_document, end_document() => Writer::end_document;

    xmlwriter_start_dtd, start_dtd(
            #[named("qualifiedName")] name: &Str,
            #[named("publicId")] public: Option<&Str>,
            #[named("systemId")] system: Option<&Str>
        ) => |it| it.start_dtd(name, public, system);
    xmlwriter_end_dtd, end_dtd() => Writer::end_dtd;
    xmlwriter_write_dtd, write_dtd(
            name: &Str,
            #[named("publicId")] public: Option<&Str>,
            #[named("systemId")] system: Option<&Str>,
            content: Option<&Str>
        ) => |it| it.write_dtd(name, public, system, content);
    xmlwriter_start_dtd_element, start_dtd_element(#[named("qualifiedName")] name: &Str)
        checks (ELEMENT, 2, name) => |it| it.start_dtd_element(name);
    xmlwriter_end_dtd_element, end_dtd_element() => Writer::end_dtd_element;
    xmlwriter_write_dtd_element, write_dtd_element(name: &Str, content: &Str)
        checks (ELEMENT, 2, name) => |it| it.write_dtd_element(name, content);
    xmlwriter_start_dtd_attlist, start_dtd_attlist(name: &Str)
        checks (ELEMENT, 2, name) => |it| it.start_dtd_attlist(name);
    xmlwriter_end_dtd_attlist, end_dtd_attlist() => Writer::end_dtd_attlist;
    xmlwriter_write_dtd_attlist, write_dtd_attlist(name: &Str, content: &Str)
        checks (ELEMENT, 2, name) => |it| it.write_dtd_attlist(name, content);
    xmlwriter_start_dtd_entity, start_dtd_entity(name: &Str, #[named("isParam")] is_parameter: bool)
        checks (ATTRIBUTE, 2, name) => |it| it.start_dtd_entity(is_parameter, name);
    xmlwriter_end_dtd_entity, end_dtd_entity() => Writer::end_dtd_entity;
    xmlwriter_write_dtd_entity, write_dtd_entity(
            name: &Str,
            content: &Str,
            #[named("isParam")] #[default(false)] is_parameter: bool,
            #[named("publicId")] public: Option<&Str>,
            #[named("systemId")] system: Option<&Str>,
            #[named("notationData")] notation: Option<&Str>
        ) checks (ELEMENT, 2, name) => |it| it.write_dtd_entity(is_parameter, name, public, system, notation, content);
}

fn finish_element(writer: &Writer, content: Option<&Str>) -> bool {
    content.is_none_or(|content| writer.text(content)) && writer.end_element()
}
