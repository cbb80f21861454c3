//! The methods of `DOMDocument` that load, save and validate, and those of `DOMDocumentFragment`.

use std::ffi::c_int;

use jitlab_vm::builtin::{OrFalse, methods};
use jitlab_vm::{Modifiers, Object, Result, Str, Value, Vm};

use super::exception::Fault;
use super::insertion::require_writable;
use super::objects::{bind, node_of, optional_node, wrap};
use super::{Settings, text};
use crate::running::{value_error, warn};
use crate::xml::binding::{Document, Grammar, Node, SaveOptions, Source, Syntax, Validity};
use crate::xml::errors::{Wording, reporting, reporting_as};
use crate::xml::loader::{self, require_not_empty, require_path};
use crate::xml::{DTDATTR, DTDLOAD, DTDVALID, NOBLANKS, NOEMPTYTAG, NOENT, NOXMLDECL, RECOVER, SCHEMA_CREATE};

impl Settings {
    fn parser_options(&self) -> i64 {
        let options = [
            (self.validates_on_parse, DTDVALID),
            (self.resolves_externals, DTDATTR | DTDLOAD),
            (self.substitutes_entities, NOENT),
            (!self.preserves_white_space, NOBLANKS),
            (self.recovers, RECOVER),
        ];
        options.iter().filter(|(is_on, _)| *is_on).fold(0, |all, (_, option)| all | option)
    }
}

/// Checks the first argument, and resolves it if it names a file.
fn with_source<T>(vm: &mut Vm, source: Source, work: impl FnOnce(&mut Vm, Source) -> Result<T>) -> Result<T> {
    let (Source::Memory(text) | Source::File(text)) = source;
    require_not_empty(vm, text)?;
    match source {
        Source::Memory(_) => work(vm, source),
        Source::File(name) => {
            require_path(vm, name)?;
            work(vm, Source::File(&loader::resolved(name)))
        }
    }
}

/// Makes the object stand for a new document. The nodes of the old one stay in that.
fn load(vm: &mut Vm, object: &Object, source: Source, syntax: Syntax, options: i64) -> Result<bool> {
    let settings = node_of(object).map(|old| old.document().settings().borrow().clone()).unwrap_or_default();
    let options = if syntax == Syntax::Xml { options | settings.parser_options() } else { options };
    let Ok(flags) = c_int::try_from(options) else { return warn(vm, "Invalid options").map(|()| false) };
    let parsed = with_source(vm, source, |vm, source| {
        reporting_as(vm, Wording::Brief { options }, || Document::parse(source, syntax, flags))
    })?;
    let Some(document) = parsed else { return Ok(false) };
    if syntax == Syntax::Xml && document.uri().is_none() {
        let folder = loader::resolved(b".");
        document.set_uri(&[folder.strip_suffix(b"/").unwrap_or(&folder), b"/"].concat());
    }
    document.settings().replace(settings);
    bind(object, &document);
    Ok(true)
}

receiver!(DomDocument);

impl DomDocument {
    fn is_indented(&self) -> bool {
        self.0.document().settings().borrow().formats_output
    }

    fn xml_of(&self, vm: &mut Vm, node: &Node, options: i64) -> Result<Option<Vec<u8>>> {
        let options = SaveOptions {
            is_indented: self.is_indented(),
            omits_declaration: options & NOXMLDECL != 0,
            expands_empty_tags: options & NOEMPTYTAG != 0,
        };
        reporting(vm, || node.to_xml(options))
    }

    fn whole_html(&self, vm: &mut Vm) -> Result<Option<Vec<u8>>> {
        reporting(vm, || self.0.document_to_html(self.is_indented()))
    }

    fn validate_by(&self, vm: &mut Vm, grammar: Grammar, source: Source) -> Result<bool> {
        let document = self.0.document();
        match (with_source(vm, source, |vm, source| reporting(vm, || document.validate(grammar, source)))?, grammar) {
            (Validity::Valid, _) => Ok(true),
            (Validity::Invalid, _) => Ok(false),
            (Validity::BadGrammar, Grammar::Schema(_)) => warn(vm, "Invalid Schema").map(|()| false),
            (Validity::BadGrammar, Grammar::RelaxNg) => warn(vm, "Invalid RelaxNG").map(|()| false),
        }
    }
}

#[methods(METHODS)]
impl DomDocument {
    #[php("__construct")]
    fn construct(this: &Object, #[default("1.0")] version: &Str, #[default("")] encoding: &Str) {
        let document = Document::new(version);
        if !encoding.is_empty() {
            document.set_encoding(encoding);
        }
        bind(this, &document);
    }

    fn load(vm: &mut Vm, this: &Object, filename: &Str, #[default(0_i64)] options: i64) -> Result<bool> {
        load(vm, this, Source::File(filename), Syntax::Xml, options)
    }

    #[php("loadXML")]
    fn load_xml(vm: &mut Vm, this: &Object, source: &Str, #[default(0_i64)] options: i64) -> Result<bool> {
        load(vm, this, Source::Memory(source), Syntax::Xml, options)
    }

    #[php("loadHTML")]
    fn load_html(vm: &mut Vm, this: &Object, source: &Str, #[default(0_i64)] options: i64) -> Result<bool> {
        load(vm, this, Source::Memory(source), Syntax::Html, options)
    }

    #[php("loadHTMLFile")]
    fn load_html_file(vm: &mut Vm, this: &Object, filename: &Str, #[default(0_i64)] options: i64) -> Result<bool> {
        load(vm, this, Source::File(filename), Syntax::Html, options)
    }

    fn save(&self, vm: &mut Vm, filename: &Str, #[default(0_i64)] options: i64) -> Result<OrFalse<usize>> {
        require_not_empty(vm, filename)?;
        let text = self.xml_of(vm, &self.0, options & NOEMPTYTAG)?;
        loader::save(vm, filename, text).map(OrFalse)
    }

    #[php("saveXML")]
    #[returns("string|false")]
    fn save_xml(
        &self,
        vm: &mut Vm,
        #[php("DOMNode")] node: Option<&Object>,
        #[default(0_i64)] options: i64,
    ) -> Result<Value> {
        let node = optional_node(vm, node)?.unwrap_or_else(|| self.0.clone());
        if node.document() != self.0.document() {
            return Fault::WrongDocument.report(vm, &self.0);
        }
        match self.xml_of(vm, &node, options)? {
            Some(text) => Ok(text[..].into()),
            None => warn(vm, "Could not save document").map(|()| Value::FALSE),
        }
    }

    #[php("saveHTML")]
    #[returns("string|false")]
    fn save_html(&self, vm: &mut Vm, #[php("DOMNode")] node: Option<&Object>) -> Result<Value> {
        let text = match optional_node(vm, node)? {
            Some(node) if node.document() != self.0.document() => return Fault::WrongDocument.report(vm, &self.0),
            Some(node) => reporting(vm, || node.to_html(self.is_indented()))?,
            None => self.whole_html(vm)?,
        };
        Ok(text.map_or(Value::FALSE, |text| text[..].into()))
    }

    #[php("saveHTMLFile")]
    fn save_html_file(&self, vm: &mut Vm, filename: &Str) -> Result<OrFalse<usize>> {
        require_not_empty(vm, filename)?;
        let text = self.whole_html(vm)?;
        loader::save(vm, filename, text).map(OrFalse)
    }

    fn validate(&self, vm: &mut Vm) -> Result<bool> {
        reporting(vm, || self.0.document().is_valid_by_dtd())
    }

    fn schema_validate(&self, vm: &mut Vm, filename: &Str, #[default(0_i64)] flags: i64) -> Result<bool> {
        self.validate_by(vm, Grammar::Schema((flags & SCHEMA_CREATE) as c_int), Source::File(filename))
    }

    fn schema_validate_source(&self, vm: &mut Vm, source: &Str, #[default(0_i64)] flags: i64) -> Result<bool> {
        self.validate_by(vm, Grammar::Schema((flags & SCHEMA_CREATE) as c_int), Source::Memory(source))
    }

    #[php("relaxNGValidate")]
    fn relax_ng_validate(&self, vm: &mut Vm, filename: &Str) -> Result<bool> {
        self.validate_by(vm, Grammar::RelaxNg, Source::File(filename))
    }

    #[php("relaxNGValidateSource")]
    fn relax_ng_validate_source(&self, vm: &mut Vm, source: &Str) -> Result<bool> {
        self.validate_by(vm, Grammar::RelaxNg, Source::Memory(source))
    }

    fn xinclude(&self, vm: &mut Vm, #[default(0_i64)] options: i64) -> Result<OrFalse<i64>> {
        let Ok(options) = c_int::try_from(options) else { return warn(vm, "Invalid flags").map(|()| OrFalse(None)) };
        let count = reporting(vm, || self.0.document().process_includes(options))?;
        Ok(OrFalse((count != 0).then_some(count.into())))
    }

    #[returns("?DOMElement")]
    fn get_element_by_id(&self, vm: &mut Vm, element_id: &Str) -> Result<Value> {
        let element = self.0.document().find_id(element_id).and_then(|attribute| attribute.parent());
        wrap(vm, element.filter(|element| self.0.contains(element)))
    }

    fn normalize_document(&self) {
        text::normalize(&self.0);
    }

    #[returns("true")]
    fn register_node_class(
        &self,
        vm: &mut Vm,
        base_class: &Str,
        #[php("?string")] extended_class: &Value,
    ) -> Result<bool> {
        let node_class = vm.builtin_class("DOMNode");
        let Some(base) = vm.find_class(base_class, true)?.filter(|base| base.is_a(node_class)) else {
            let complaint = format!("must be a class name derived from DOMNode, {base_class} given");
            return Err(vm.argument_error("TypeError", 1, complaint));
        };
        let mut replacement = None;
        if let Some(name) = extended_class.as_str() {
            let Some(class) = vm.find_class(name, true)? else {
                return Err(vm.argument_error(
                    "TypeError",
                    2,
                    format!("must be a valid class name or null, {name} given"),
                ));
            };
            if !class.is_a(base) {
                let complaint =
                    format!("must be a class name derived from {} or null, {} given", base.name, class.name);
                return Err(vm.argument_error("Error", 2, complaint));
            }
            if class.modifiers.contains(Modifiers::ABSTRACT) {
                return Err(value_error(vm, 2, "must not be an abstract class"));
            }
            replacement = Some((base, class));
        }
        let document = self.0.document();
        let classes = &mut document.settings().borrow_mut().classes;
        classes.retain(|(replaced, _)| *replaced != base);
        classes.extend(replacement);
        Ok(true)
    }
}

receiver!(Fragment);

#[methods(METHODS)]
impl Fragment {
    #[php("__construct")]
    fn construct(this: &Object) {
        bind(this, &Document::placeholder().new_fragment());
    }

    #[php("appendXML")]
    fn append_xml(&self, vm: &mut Vm, data: &Str) -> Result<bool> {
        if let Err(fault) = require_writable(&self.0) {
            return fault.report(vm, &self.0).map(|_| false);
        }
        let Some(parsed) = reporting(vm, || self.0.document().parse_fragment(data))? else { return Ok(false) };
        parsed.children().for_each(|child| self.0.append(&child));
        Ok(true)
    }
}
