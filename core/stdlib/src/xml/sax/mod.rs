//! The extension `xml`: a parser that calls handlers, with expat's interface.

mod codes;
mod events;

use std::cell::{Cell, RefCell};

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{
    Array, Callable, Class, Engine, Kind, Native, Object, Ref, Result, Str, Value, Vm, builtin, builtins, type_name,
};

use self::events::{Dispatcher, Outline};
use super::binding::PushParser;
use super::errors::{Wording, reporting_as};
use crate::define_all;
use crate::running::{running_name, value_error, warn};

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![
        xml_parser_create,
        xml_parser_create_ns,
        xml_set_object,
        xml_set_element_handler,
        xml_set_character_data_handler,
        xml_set_processing_instruction_handler,
        xml_set_default_handler,
        xml_set_unparsed_entity_decl_handler,
        xml_set_notation_decl_handler,
        xml_set_external_entity_ref_handler,
        xml_set_start_namespace_decl_handler,
        xml_set_end_namespace_decl_handler,
        xml_parse,
        xml_parse_into_struct,
        xml_get_error_code,
        xml_error_string,
        xml_get_current_line_number,
        xml_get_current_column_number,
        xml_get_current_byte_index,
        xml_parser_free,
        xml_parser_set_option,
        xml_parser_get_option,
    ],
    classes: &[BuiltinClass {
        methods: builtins![refuse_construction],
        handlers: Some(&Handlers { is_cloneable: false, ..Handlers::NONE }),
        hidden_slots: 1,
        ..BuiltinClass::new("XMLParser", "final class XMLParser {}")
    }],
    start: define_constants,
    ..Library::EMPTY
};

const CASE_FOLDING: i64 = 1;
const TARGET_ENCODING: i64 = 2;
const SKIP_TAGSTART: i64 = 3;
const SKIP_WHITE: i64 = 4;
const PARSE_HUGE: i64 = 5;

fn define_constants(engine: &mut Engine) {
    for (number, name) in (0_i64..).zip(codes::NAMES) {
        engine.define(name, number);
    }
    let options = [
        ("XML_OPTION_CASE_FOLDING", CASE_FOLDING),
        ("XML_OPTION_TARGET_ENCODING", TARGET_ENCODING),
        ("XML_OPTION_SKIP_TAGSTART", SKIP_TAGSTART),
        ("XML_OPTION_SKIP_WHITE", SKIP_WHITE),
        ("XML_OPTION_PARSE_HUGE", PARSE_HUGE),
    ];
    define_all(engine, &options);
    engine.define("XML_SAX_IMPL", "libxml");
}

/// The encoding in which handlers get their text.
#[derive(Clone, Copy)]
struct Encoding {
    name: &'static str,
    /// The last character that fits in its one byte. UTF-8 has none.
    last: Option<char>,
}

const UTF8: Encoding = Encoding { name: "UTF-8", last: None };

impl Encoding {
    fn named(name: &[u8]) -> Option<Self> {
        let all =
            [UTF8, Self { name: "ISO-8859-1", last: Some('\u{ff}') }, Self { name: "US-ASCII", last: Some('\u{7f}') }];
        all.into_iter().find(|encoding| name.eq_ignore_ascii_case(encoding.name.as_bytes()))
    }

    fn encode(self, utf8: &[u8]) -> Str {
        let Some(last) = self.last else { return utf8.into() };
        String::from_utf8_lossy(utf8)
            .chars()
            .map(|it| if it <= last { it as u8 } else { b'?' })
            .collect::<Vec<_>>()
            .into()
    }
}

#[derive(Clone, Copy)]
enum Handler {
    Start,
    End,
    Text,
    Instruction,
    Default,
    UnparsedEntity,
    Notation,
    ExternalEntity,
    StartNamespace,
    /// As in a PHP that is built on libxml2, it is never called.
    EndNamespace,
}

struct Callback {
    callable: Callable,
    /// Its name, if it is a method of the object that `xml_set_object` has set.
    method: Option<Str>,
}

struct Parser {
    raw: PushParser,
    /// Goes between a URI and a local name.
    separator: Vec<u8>,
    handlers: RefCell<[Option<Callback>; Handler::EndNamespace as usize + 1]>,
    /// Otherwise tags go to the default handler.
    handles_elements: Cell<bool>,
    target: RefCell<Value>,
    outline: RefCell<Option<Outline>>,
    encoding: Cell<Encoding>,
    folds_case: Cell<bool>,
    skipped_tag_start: Cell<usize>,
    skips_white: Cell<bool>,
    allows_huge: Cell<bool>,
}

impl Native for Parser {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.target.borrow());
        self.handlers.borrow().iter().flatten().for_each(|callback| callback.callable.trace(visit));
    }
}

#[builtin("__construct")]
fn refuse_construction(vm: &mut Vm, _this: &Object) -> Result<()> {
    Err(vm.error("Cannot directly construct XMLParser, use xml_parser_create() or xml_parser_create_ns() instead"))
}

fn state<'a>(vm: &mut Vm, parser: &'a Object) -> Result<&'a Parser> {
    parser.native().ok_or_else(|| vm.error("XMLParser is not properly initialized"))
}

fn create(vm: &mut Vm, encoding: Option<&Str>, separator: Option<&Str>) -> Result<Object> {
    let encoding = super::non_empty(encoding).map_or(Some(UTF8), |name| Encoding::named(name));
    let encoding = encoding.ok_or_else(|| value_error(vm, 1, "is not a supported source encoding"))?;
    let class = vm.builtin_class("XMLParser");
    let object = vm.instantiate(class)?;
    object.set_native(Box::new(Parser {
        raw: PushParser::new(separator.is_some()),
        separator: separator.and_then(|separator| separator.get(..1)).unwrap_or_default().to_vec(),
        handlers: RefCell::default(),
        handles_elements: Cell::new(false),
        target: RefCell::default(),
        outline: RefCell::default(),
        encoding: Cell::new(encoding),
        folds_case: Cell::new(true),
        skipped_tag_start: Cell::new(0),
        skips_white: Cell::new(false),
        allows_huge: Cell::new(false),
    }));
    Ok(object)
}

#[builtin]
#[returns("XMLParser")]
fn xml_parser_create(vm: &mut Vm, encoding: Option<&Str>) -> Result<Object> {
    create(vm, encoding, None)
}

#[builtin]
#[returns("XMLParser")]
fn xml_parser_create_ns(vm: &mut Vm, encoding: Option<&Str>, #[default(":")] separator: &Str) -> Result<Object> {
    create(vm, encoding, Some(separator))
}

/// As in PHP, the method may be private.
fn method_of(vm: &mut Vm, object: &Object, name: &Str) -> Result<Option<Callback>> {
    let pair = Array::from_iter([Value::from(object), name.into()]).into();
    let callable = vm.within_class(Class::of(object), |vm| vm.resolve_callable(&pair))?;
    Ok(callable.ok().map(|callable| Callback { callable, method: Some(name.clone()) }))
}

/// The handler that this argument stands for.
fn callback(vm: &mut Vm, parser: &Parser, handler: &Value, argument: usize) -> Result<Option<Callback>> {
    if handler.is_null() {
        return Ok(None);
    }
    if let Ok(callable) = vm.resolve_callable(handler)? {
        return Ok(Some(Callback { callable, method: None }));
    }
    let Some(name) = handler.as_str() else {
        return Err(vm.argument_error("TypeError", argument, "must be of type callable|string|null"));
    };
    vm.deprecated(format!("{}(): Passing non-callable strings is deprecated since 8.4", running_name(vm)))?;
    let target = parser.target.borrow().clone();
    match target.as_object() {
        _ if name.is_empty() => Ok(None),
        None => {
            Err(value_error(vm, argument, "an object must be set via xml_set_object() to be able to lookup method"))
        }
        Some(object) => method_of(vm, object, name)?.map(Some).ok_or_else(|| {
            value_error(vm, argument, &format!("method {}::{name}() does not exist", Class::of(object).display_name()))
        }),
    }
}

impl Parser {
    fn install(&self, handler: usize, callback: Option<Callback>) {
        let old = std::mem::replace(&mut self.handlers.borrow_mut()[handler], callback);
        drop(old);
    }

    fn feed(&self, vm: &mut Vm, object: &Object, data: &[u8], is_final: bool) -> Result<i64> {
        let dispatcher = Dispatcher { parser: self, object };
        let feed =
            || self.raw.feed(data, is_final, self.allows_huge.get(), &|vm, event| dispatcher.dispatch(vm, event));
        reporting_as(vm, Wording::Silent, feed).map(i64::from)
    }
}

#[builtin]
#[returns("true")]
#[deprecation("8.4", "provide a proper method callable to xml_set_*_handler() functions")]
fn xml_set_object(vm: &mut Vm, #[php("XMLParser")] parser: &Object, object: &Object) -> Result<bool> {
    let parser = state(vm, parser)?;
    let names: Vec<Option<Str>> = parser.handlers.borrow().iter().map(|it| it.as_ref()?.method.clone()).collect();
    for (handler, name) in names.iter().enumerate().filter_map(|(handler, name)| Some((handler, name.as_ref()?))) {
        let Some(callback) = method_of(vm, object, name)? else {
            let class = Class::of(object).display_name();
            return Err(value_error(
                vm,
                2,
                &format!("cannot safely swap to object of class {class} as method \"{name}\" does not exist"),
            ));
        };
        parser.install(handler, Some(callback));
    }
    parser.target.replace(object.into());
    Ok(true)
}

#[builtin]
#[returns("true")]
fn xml_set_element_handler(
    vm: &mut Vm,
    #[php("XMLParser")] parser: &Object,
    #[php("callable|string|null")] start_handler: &Value,
    #[php("callable|string|null")] end_handler: &Value,
) -> Result<bool> {
    let parser = state(vm, parser)?;
    let start = callback(vm, parser, start_handler, 2)?;
    let end = callback(vm, parser, end_handler, 3)?;
    parser.install(Handler::Start as usize, start);
    parser.install(Handler::End as usize, end);
    parser.handles_elements.set(true);
    Ok(true)
}

macro_rules! handler_setters {
    ($($function:ident: $handler:ident,)*) => {$(
        #[builtin]
        #[returns("true")]
        fn $function(
            vm: &mut Vm,
            #[php("XMLParser")] parser: &Object,
            #[php("callable|string|null")] handler: &Value,
        ) -> Result<bool> {
            let parser = state(vm, parser)?;
            parser.install(Handler::$handler as usize, callback(vm, parser, handler, 2)?);
            Ok(true)
        }
    )*};
}

handler_setters! {
    xml_set_character_data_handler: Text,
    xml_set_processing_instruction_handler: Instruction,
    xml_set_default_handler: Default,
    xml_set_unparsed_entity_decl_handler: UnparsedEntity,
    xml_set_notation_decl_handler: Notation,
    xml_set_external_entity_ref_handler: ExternalEntity,
    xml_set_start_namespace_decl_handler: StartNamespace,
    xml_set_end_namespace_decl_handler: EndNamespace,
}

const RECURSION: &str = "Parser must not be called recursively";

#[builtin]
fn xml_parse(
    vm: &mut Vm,
    #[php("XMLParser")] parser: &Object,
    data: &Str,
    #[default(false)] is_final: bool,
) -> Result<i64> {
    let state = state(vm, parser)?;
    if state.raw.is_running() { Err(vm.error(RECURSION)) } else { state.feed(vm, parser, data, is_final) }
}

#[builtin]
fn xml_parse_into_struct(
    vm: &mut Vm,
    #[php("XMLParser")] parser: &Object,
    data: &Str,
    values: &Ref,
    index: Option<&Ref>,
) -> Result<OrFalse<i64>> {
    let state = state(vm, parser)?;
    if state.raw.is_running() {
        return warn(vm, RECURSION).map(|()| OrFalse(None));
    }
    state.handles_elements.set(true);
    state.outline.replace(Some(Outline::default()));
    let status = state.feed(vm, parser, data, true);
    let outline = state.outline.take().unwrap_or_default();
    let status = status?;
    if let Some(index) = index {
        vm.assign_reference(index, outline.index.into())?;
    }
    vm.assign_reference(values, Array::from_iter(outline.values).into())?;
    Ok(OrFalse(Some(status)))
}

#[builtin]
fn xml_get_error_code(vm: &mut Vm, #[php("XMLParser")] parser: &Object) -> Result<i64> {
    Ok(state(vm, parser)?.raw.error_code())
}

#[builtin]
#[returns("?string")]
fn xml_error_string(error_code: i64) -> Str {
    usize::try_from(error_code).ok().and_then(|code| codes::MESSAGES.get(code).copied()).unwrap_or("Unknown").into()
}

#[builtin]
fn xml_get_current_line_number(vm: &mut Vm, #[php("XMLParser")] parser: &Object) -> Result<i64> {
    Ok(state(vm, parser)?.raw.position().line)
}

#[builtin]
fn xml_get_current_column_number(vm: &mut Vm, #[php("XMLParser")] parser: &Object) -> Result<i64> {
    Ok(state(vm, parser)?.raw.position().column)
}

#[builtin]
fn xml_get_current_byte_index(vm: &mut Vm, #[php("XMLParser")] parser: &Object) -> Result<i64> {
    Ok(state(vm, parser)?.raw.position().byte)
}

#[builtin]
#[deprecation("8.5", "as it has no effect since PHP 8.0")]
fn xml_parser_free(vm: &mut Vm, #[php("XMLParser")] parser: &Object) -> Result<bool> {
    if state(vm, parser)?.raw.is_running() {
        return warn(vm, "Parser cannot be freed while it is parsing").map(|()| false);
    }
    Ok(true)
}

const NO_SUCH_OPTION: &str = "must be a XML_OPTION_* constant";

#[builtin]
fn xml_parser_set_option(
    vm: &mut Vm,
    #[php("XMLParser")] parser: &Object,
    option: i64,
    #[shown("")] value: &Value,
) -> Result<bool> {
    let parser = state(vm, parser)?;
    if !matches!(value.kind(), Kind::Bool(_) | Kind::Int(_) | Kind::Str(_)) {
        warn(vm, format!("Argument #3 ($value) must be of type string|int|bool, {} given", type_name(value)))?;
    }
    match option {
        CASE_FOLDING => parser.folds_case.set(value.is_truthy()),
        SKIP_WHITE => parser.skips_white.set(value.is_truthy()),
        PARSE_HUGE if parser.raw.is_running() => {
            return Err(vm.error("Cannot change option XML_OPTION_PARSE_HUGE while parsing"));
        }
        PARSE_HUGE => parser.allows_huge.set(value.is_truthy()),
        SKIP_TAGSTART => match i32::try_from(vm.to_int(value)?) {
            Ok(count @ 0..) => parser.skipped_tag_start.set(count as usize),
            _ => {
                warn(vm, "Argument #3 ($value) must be between 0 and 2147483647 for option XML_OPTION_SKIP_TAGSTART")?;
                return Ok(false);
            }
        },
        TARGET_ENCODING => {
            let encoding = Encoding::named(&vm.to_str(value)?);
            parser.encoding.set(encoding.ok_or_else(|| value_error(vm, 3, "is not a supported target encoding"))?);
        }
        _ => return Err(value_error(vm, 2, NO_SUCH_OPTION)),
    }
    Ok(true)
}

#[builtin]
#[returns("string|int|bool")]
fn xml_parser_get_option(vm: &mut Vm, #[php("XMLParser")] parser: &Object, option: i64) -> Result<Value> {
    let parser = state(vm, parser)?;
    Ok(match option {
        CASE_FOLDING => parser.folds_case.get().into(),
        SKIP_WHITE => parser.skips_white.get().into(),
        PARSE_HUGE => parser.allows_huge.get().into(),
        SKIP_TAGSTART => parser.skipped_tag_start.get().into(),
        TARGET_ENCODING => parser.encoding.get().name.into(),
        _ => return Err(value_error(vm, 2, NO_SUCH_OPTION)),
    })
}
