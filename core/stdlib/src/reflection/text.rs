//! What `__toString` gives for each kind of reflection object.

use jitlab_bytecode::{Expression, Initializer, Literal};
use jitlab_runtime::number;
use jitlab_vm::class::introspection::Annotated;
use jitlab_vm::request::settings::{Access, Setting};
use jitlab_vm::{Array, Class, ClassKind, Kind, Modifiers, Result, Str, Value, Visibility, Vm};

use super::attribute::ReflectedAttribute;
use super::class::ReflectedClass;
use super::class_constant::ReflectedConstant;
use super::constant::ReflectedGlobalConstant;
use super::extension::ReflectedExtension;
use super::function::{ReflectedFunction, Role};
use super::parameter::ReflectedParameter;
use super::property::ReflectedProperty;
use super::{modifier, written_comment};
use crate::extensions::Member;
use crate::process::VERSION;
use crate::process::settings::starting_value;

pub(super) struct Writer<'a> {
    vm: &'a mut Vm,
    text: Str,
    /// The spaces before the declaration being written.
    indent: usize,
}

pub(super) fn render(vm: &mut Vm, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<Str> {
    let mut writer = Writer { vm, text: Str::empty(), indent: 0 };
    write(&mut writer).map(|()| writer.text)
}

/// The keywords of these modifiers, each followed by a space. `order` has those that are wanted.
fn keywords(modifiers: i64, order: &[(i64, &str)]) -> String {
    order.iter().filter(|(bit, _)| modifiers & bit != 0).flat_map(|&(_, word)| [word, " "]).collect()
}

const LEADING: [(i64, &str); 2] = [(modifier::ABSTRACT, "abstract"), (modifier::FINAL, "final")];
const VISIBILITIES: [(i64, &str); 3] =
    [(modifier::PUBLIC, "public"), (modifier::PROTECTED, "protected"), (modifier::PRIVATE, "private")];
const PROPERTY_TRAILING: [(i64, &str); 5] = [
    (modifier::PRIVATE_SET, "private(set)"),
    (modifier::PROTECTED_SET, "protected(set)"),
    (modifier::STATIC, "static"),
    (modifier::READONLY, "readonly"),
    (modifier::VIRTUAL, "virtual"),
];

fn type_of(value: &Value) -> String {
    if matches!(value.kind(), Kind::Bool(_)) { "bool".to_owned() } else { jitlab_vm::type_name(value).to_string() }
}

fn names(classes: &[&'static Class]) -> String {
    classes.iter().map(|class| class.display_name()).collect::<Vec<_>>().join(", ")
}

impl Writer<'_> {
    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.text.push_bytes(&jitlab_bytecode::stand_ins::decode(text.as_ref()));
    }

    /// Starts a line.
    fn start(&mut self, text: impl AsRef<[u8]>) {
        self.put(" ".repeat(self.indent));
        self.put(text);
    }

    /// Writes the members of the current declaration.
    fn indented(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.indent += 4;
        write(self)?;
        self.indent -= 4;
        Ok(())
    }

    fn doc_comment(&mut self, annotated: Option<Annotated>) {
        if let Some(comment) = written_comment(annotated) {
            self.start(comment);
            self.put("\n");
        }
    }

    pub fn extension(&mut self, reflected: ReflectedExtension) -> Result<()> {
        let extension = reflected.0;
        let (number, name) = (extension.number(), extension.name);
        self.put(format!("Extension [ <persistent> extension #{number} {name} version {VERSION} ] {{\n"));
        if !extension.requires.is_empty() {
            self.block("Dependencies", extension.requires, "", Self::dependency)?;
        }
        let settings: Vec<_> = reflected.settings().collect();
        if !settings.is_empty() {
            self.block("INI", &settings, "", Self::setting)?;
        }
        let constants = extension.members(self.vm, Member::Constant);
        let constants = constants.iter().map(|name| ReflectedGlobalConstant::find(self.vm, name));
        let constants = constants.collect::<Result<Vec<_>>>()?;
        if !constants.is_empty() {
            self.section("Constants", &constants, "", Self::global_constant)?;
        }
        let functions = reflected.functions(self.vm)?;
        if !functions.is_empty() {
            self.block("Functions", &functions, "", Self::function)?;
        }
        let classes = reflected.classes(self.vm)?;
        if !classes.is_empty() {
            self.section("Classes", &classes, "\n", Self::class)?;
        }
        self.put("}\n");
        Ok(())
    }

    fn dependency(&mut self, name: &&str) -> Result<()> {
        self.start(format!("Dependency [ {name} (Required) ]\n"));
        Ok(())
    }

    fn setting(&mut self, &setting: &&'static Setting) -> Result<()> {
        let access = match setting.access {
            Access::All => "ALL",
            Access::PerDir => "PERDIR",
            Access::System => "SYSTEM",
            Access::PerDirOrSystem => "PERDIR,SYSTEM",
        };
        let current = Str::from(self.vm.ini(setting.name));
        let original = Str::from(starting_value(self.vm, setting).as_deref().unwrap_or_default());
        self.start(format!("Entry [ {} <{access}> ]\n", setting.name));
        self.start(format!("  Current = '{current}'\n"));
        if current != original {
            self.start(format!("  Default = '{original}'\n"));
        }
        self.start("}\n");
        Ok(())
    }

    pub fn class(&mut self, reflected: &ReflectedClass) -> Result<()> {
        let class = reflected.class;
        self.class_heading(reflected);
        let constants = class.constants.values().map(|&constant| ReflectedConstant(constant));
        let (cases, constants): (Vec<_>, Vec<_>) = constants.partition(ReflectedConstant::is_enum_case);
        let properties = class.reflected_properties().map(ReflectedProperty::declared);
        let (static_properties, properties): (Vec<_>, Vec<_>) = properties.partition(ReflectedProperty::is_static);
        let (static_methods, methods): (Vec<_>, Vec<_>) = reflected.methods(self.vm).partition(|m| m.is_static());
        if !cases.is_empty() {
            self.section("Enum cases", &cases, "", Self::enum_case)?;
        }
        self.section("Constants", &constants, "", Self::class_constant)?;
        self.section("Static properties", &static_properties, "", Self::property)?;
        self.section("Static methods", &static_methods, "\n", Self::function)?;
        self.section("Properties", &properties, "", Self::property)?;
        if reflected.subject().is_some() {
            let mut dynamic = reflected.dynamic_properties();
            dynamic.retain(|property| !class.properties.contains_key(&property.name));
            self.section("Dynamic properties", &dynamic, "", Self::property)?;
        }
        self.section("Methods", &methods, "\n", Self::function)?;
        self.start("}\n");
        Ok(())
    }

    fn class_heading(&mut self, reflected: &ReflectedClass) {
        let (class, decl) = (reflected.class, reflected.class.declaration());
        self.doc_comment(Some(class.annotated()));
        let titles = ["Class", "Interface", "Trait", "Enum"];
        self.start(if reflected.subject().is_some() { "Object of class" } else { titles[class.kind as usize] });
        match reflected.extension(self.vm) {
            Some(extension) => self.put(format!(" [ <internal:{}> ", extension.name)),
            None => self.put(" [ <user> "),
        }
        let is_class = class.kind == ClassKind::Class;
        let has_iterator = class.is_traversable && class.kind != ClassKind::Interface;
        let marks = [
            (has_iterator || class.has_hooks, "<iterateable> "),
            (is_class && reflected.is_abstract(), "abstract "),
            (is_class && reflected.is_final(), "final "),
            (reflected.is_read_only(), "readonly "),
        ];
        marks.into_iter().filter(|&(applies, _)| applies).for_each(|(_, mark)| self.put(mark));
        self.put(format!("{} {}", class.keyword(), class.name));
        if let Some(backing) = &decl.backing_type {
            self.put(format!(": {}", backing.text));
        }
        if let Some(parent) = class.parent {
            self.put(format!(" extends {}", parent.name));
        }
        if !class.interfaces.is_empty() {
            let relation = if class.kind == ClassKind::Interface { "extends" } else { "implements" };
            self.put(format!(" {relation} {}", names(&class.interfaces)));
        }
        self.put(" ] {\n");
        if let Some(file) = class.annotated().context.file() {
            self.put(format!("  @@ {file} {}-{}\n", decl.line, decl.end_line));
        }
    }

    /// A block whose title counts its members.
    fn section<T>(
        &mut self,
        title: &str,
        members: &[T],
        separator: &str,
        write: fn(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        self.block(&format!("{title} [{}]", members.len()), members, separator, write)
    }

    fn block<T>(
        &mut self,
        title: &str,
        members: &[T],
        separator: &str,
        write: fn(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        self.put("\n");
        self.start(format!("  - {title} {{\n"));
        for (index, member) in members.iter().enumerate() {
            self.put(if index == 0 { "" } else { separator });
            self.indented(|writer| write(writer, member))?;
        }
        self.start("  }\n");
        Ok(())
    }

    fn enum_case(&mut self, case: &ReflectedConstant) -> Result<()> {
        self.doc_comment(Some(case.0.annotated()));
        self.start(format!("Case {}", case.0.name));
        let value = case.get_backing_value(self.vm)?;
        if !value.is_null() {
            self.put(" = ");
            self.constant_value(&value)?;
        }
        self.put("\n");
        Ok(())
    }

    pub fn class_constant(&mut self, constant: &ReflectedConstant) -> Result<()> {
        let (value, modifiers) = (constant.get_value(self.vm)?, constant.get_modifiers());
        let ty = constant.0.declared_type().map_or_else(|| type_of(&value), |decl| decl.text.clone());
        self.doc_comment(Some(constant.0.annotated()));
        self.start(format!("Constant [ {}{}", keywords(modifiers, &LEADING), keywords(modifiers, &VISIBILITIES)));
        self.constant_tail(&ty, &constant.0.name, &value)
    }

    pub fn global_constant(&mut self, constant: &ReflectedGlobalConstant) -> Result<()> {
        self.start("Constant [ ");
        self.put(match (constant.file.is_none(), constant.is_deprecated()) {
            (true, true) => "<persistent, deprecated> ",
            (true, false) => "<persistent> ",
            (false, true) => "<deprecated> ",
            (false, false) => "",
        });
        self.constant_tail(&type_of(&constant.value), &constant.name, &constant.value)
    }

    fn constant_tail(&mut self, ty: &str, name: &Str, value: &Value) -> Result<()> {
        self.put(format!("{ty} {name} ] {{ "));
        self.constant_value(value)?;
        self.put(" }\n");
        Ok(())
    }

    fn constant_value(&mut self, value: &Value) -> Result<()> {
        let text = match value.kind() {
            Kind::Array(_) => "Array".into(),
            Kind::Object(_) => "Object".into(),
            // Converting it would warn.
            Kind::Float(float) if float.is_nan() => "NAN".into(),
            _ => self.vm.to_str(value)?,
        };
        self.put(text);
        Ok(())
    }

    pub fn property(&mut self, reflected: &ReflectedProperty) -> Result<()> {
        let Some(property) = reflected.declared else {
            self.start(format!("Property [ <dynamic> public ${} ]\n", reflected.name));
            return Ok(());
        };
        self.doc_comment(property.annotated());
        self.start("Property [ ");
        for order in [&LEADING[..], &VISIBILITIES, &PROPERTY_TRAILING] {
            self.put(keywords(reflected.get_modifiers(), order));
        }
        if let Some(ty) = reflected.declared_type() {
            self.put(format!("{} ", ty.0));
        }
        self.put(format!("${}", property.name));
        // PHP shows an expression until it has worked it out, which for a static property's default is never.
        let is_evaluated = !property.is_static() && self.vm.is_class_initialized(property.class);
        if let Some(decl) = property.declaration().filter(|decl| !decl.default_text.is_empty() && !is_evaluated) {
            self.put(" = ");
            self.put(&decl.default_text);
        } else if let Some(default) = self.vm.declared_default(property)? {
            self.put(" = ");
            self.value(&default);
        } else if property.ty.is_none() && property.modifiers.contains(Modifiers::PROMOTED) {
            self.put(" = NULL");
        }
        if property.has_hooks() {
            self.put(" {");
            for (name, hook) in reflected.hooks() {
                let modifier = if hook.modifiers.contains(Modifiers::FINAL) { " final" } else { "" };
                self.put(format!("{modifier} {name};"));
            }
            self.put(" }");
        }
        self.put(" ]\n");
        Ok(())
    }

    pub fn function(&mut self, reflected: &ReflectedFunction) -> Result<()> {
        self.function_heading(reflected);
        if let Some((file, code)) = reflected.source() {
            self.start(format!("  @@ {file} {} - {}\n", code.line, code.end_line));
        }
        if reflected.is_closure() {
            self.bound_variables(reflected);
        }
        let (count, result) = (reflected.params().len(), reflected.result_type());
        if count > 0 || result.is_some() || reflected.source().is_none() {
            self.put("\n");
            self.start(format!("  - Parameters [{count}] {{\n"));
            for parameter in reflected.parameters() {
                self.start("    ");
                self.parameter(&parameter)?;
                self.put("\n");
            }
            self.start("  }\n");
        }
        if let Some((decl, is_tentative)) = result {
            self.start(format!("  - {} [ {} ]\n", if is_tentative { "Tentative return" } else { "Return" }, decl.text));
        }
        self.start("}\n");
        Ok(())
    }

    fn function_heading(&mut self, reflected: &ReflectedFunction) {
        let owner = reflected.declaring_class();
        self.doc_comment(reflected.source().and(reflected.function.annotated()));
        self.start(match owner {
            _ if reflected.is_closure() => "Closure",
            Some(_) => "Method",
            None => "Function",
        });
        self.put(if reflected.source().is_some() { " [ <user" } else { " [ <internal" });
        self.put(if reflected.is_deprecated() { ", deprecated" } else { "" });
        if let Some(extension) = reflected.extension(self.vm) {
            self.put(format!(":{}", extension.name));
        }
        if let (Role::Method(class), Some(owner)) = (reflected.role, owner) {
            let replaced = class.parent.and_then(|parent| parent.method_named(&reflected.function.name));
            match replaced.filter(|method| method.visibility != Visibility::Private).and_then(|method| method.scope) {
                _ if owner != class => self.put(format!(", inherits {}", owner.name)),
                Some(ancestor) => self.put(format!(", overwrites {}", ancestor.name)),
                None => {}
            }
        }
        if let Some(class) = reflected.prototype().and_then(|prototype| prototype.scope) {
            self.put(format!(", prototype {}", class.name));
        }
        self.put(if owner.is_some() && reflected.is_constructor() { ", ctor> " } else { "> " });
        let modifiers = reflected.get_modifiers();
        self.put(keywords(modifiers, &LEADING) + &keywords(modifiers, &[(modifier::STATIC, "static")]));
        self.put(if owner.is_some() { keywords(modifiers, &VISIBILITIES) + "method " } else { "function ".to_owned() });
        self.put(format!("{}{} ] {{\n", if reflected.returns_reference() { "&" } else { "" }, reflected.get_name()));
    }

    fn bound_variables(&mut self, closure: &ReflectedFunction) {
        let variables = self.vm.static_variables(&closure.callable(self.vm));
        if variables.is_empty() {
            return;
        }
        self.put("\n");
        self.start(format!("  - Bound Variables [{}] {{\n", variables.len()));
        for (index, (name, _)) in variables.iter().enumerate() {
            self.start(format!("      Variable #{index} [ ${} ]\n", name.to_str()));
        }
        self.start("  }\n");
    }

    pub fn parameter(&mut self, reflected: &ReflectedParameter) -> Result<()> {
        let (param, need) = (reflected.param, if reflected.is_optional() { "optional" } else { "required" });
        self.put(format!("Parameter #{} [ <{need}> ", reflected.position));
        if let Some(ty) = reflected.declared_type() {
            self.put(format!("{} ", ty.0));
        }
        self.put(if param.by_ref { "&" } else { "" });
        self.put(if param.variadic { "...$" } else { "$" });
        self.put(&param.name);
        if reflected.is_optional() && !param.variadic {
            self.put(" = ");
            match reflected.known_default() {
                Some(default) if reflected.owner.function.file().is_some() => self.expression(default)?,
                Some(default) => self.builtin_default(default)?,
                None => self.put("<default>"),
            }
        }
        self.put(" ]");
        Ok(())
    }

    pub fn attribute(&mut self, reflected: &ReflectedAttribute) -> Result<()> {
        let arguments = &reflected.attribute.arguments;
        self.put(format!("Attribute [ {} ]", reflected.get_name()));
        if !arguments.is_empty() {
            self.put(format!(" {{\n  - Arguments [{}] {{\n", arguments.len()));
            for (index, (name, argument)) in arguments.iter().enumerate() {
                self.put(format!("    Argument #{index} [ "));
                if let Some(name) = name {
                    self.put([name, &b" = "[..]].concat());
                }
                self.expression(argument)?;
                self.put(" ]\n");
            }
            self.put("  }\n}");
        }
        self.put("\n");
        Ok(())
    }

    fn expression(&mut self, expression: &Expression) -> Result<()> {
        if !expression.text.is_empty() || matches!(expression.value, Initializer::Code(_)) {
            self.put(&expression.text);
            return Ok(());
        }
        let value = self.vm.evaluate_in(None, &expression.value)?;
        self.value(&value);
        Ok(())
    }

    /// PHP shows these as its own declarations spell them.
    fn builtin_default(&mut self, default: &Expression) -> Result<()> {
        match &default.value {
            _ if let Some(name) = default.constant_name() => self.put(name),
            Initializer::Literal(Literal::Null) => self.put("null"),
            Initializer::Literal(Literal::Str(text)) => self.quoted("\"", text),
            _ => self.expression(default)?,
        }
        Ok(())
    }

    /// A default, as it could be written.
    fn value(&mut self, value: &Value) {
        match value.kind() {
            Kind::Null => self.put("NULL"),
            Kind::Bool(truth) => self.put(truth.to_string()),
            Kind::Int(int) => self.put(int.to_string()),
            Kind::Float(float) if float.fract() == 0.0 && float.abs() < 1e14 => self.put(format!("{float:.1}")),
            Kind::Float(float) => self.put(number::format_float(float, 14)),
            Kind::Str(text) => self.quoted("'", text),
            Kind::Array(array) => self.array(array),
            Kind::Object(object) => match (Class::of(object), object.slots().first().and_then(Value::as_str)) {
                (class, Some(case)) if class.kind == ClassKind::Enum => self.put(format!("{}::{case}", class.name)),
                (class, _) => self.put(format!("object({})", class.display_name())),
            },
            Kind::Resource(resource) => self.put(format!("Resource id #{}", resource.id())),
        }
    }

    fn array(&mut self, array: &Array) {
        let is_list = array.is_list();
        self.put("[");
        for (index, (key, element)) in array.iter().enumerate() {
            self.put(if index == 0 { "" } else { ", " });
            if !is_list {
                self.value(&key.into());
                self.put(" => ");
            }
            self.value(element);
        }
        self.put("]");
    }

    fn quoted(&mut self, quote: &str, text: &[u8]) {
        self.put(quote);
        for &byte in text {
            match byte {
                b'\\' | b'\n' | b'\r' | b'\t' => self.put(byte.escape_ascii().to_string()),
                b'"' if quote == "\"" => self.put("\\\""),
                0x0b => self.put("\\v"),
                0x0c => self.put("\\f"),
                0x1b => self.put("\\e"),
                b' '..=b'~' => self.text.push(byte),
                _ => self.put(format!("\\x{byte:02X}")),
            }
        }
        self.put(quote);
    }
}
