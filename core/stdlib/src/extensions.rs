//! The extensions that this PHP has, and the libraries that make up each.
//!
//! [`EXTENSIONS`] is the one list: the engine installs what it names, and `extension_loaded`, Reflection and their kin
//! answer from it. Programs take a loaded extension as leave to call any of its functions, so one is listed only when
//! most of them are here.

use std::rc::Rc;

use indexmap::IndexMap;
use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Engine, Str, Vm, builtin, builtins};
use rustc_hash::FxBuildHasher;

use crate::language::symbols::LITERALS;
#[cfg(feature = "sqlite")]
use crate::pdo;
use crate::process::VERSION;
#[cfg(feature = "xml")]
use crate::xml;
use crate::{
    array, date, file, hash, html, image, json, language, math, multibyte, password, pcre, posix, process, random,
    reflection, serialize, spl, string, tokenizer, web, zlib,
};

pub(crate) struct Extension {
    pub name: &'static str,
    /// Each group is usually a module's `LIBRARIES`.
    libraries: &'static [&'static [&'static Library]],
    /// Functions, classes and constants that are this extension's in PHP, but stand here in another's library, beside
    /// their kin. They are separated by white space, and a final `*` stands for any ending.
    adopted: &'static str,
    /// The extensions that it builds on.
    pub requires: &'static [&'static str],
}

/// The first is the core, which also has the VM's own libraries and an embedder's.
static EXTENSIONS: &[Extension] = &[
    Extension::new("Core", &[language::CORE_LIBRARIES, reflection::CORE_LIBRARIES, &[&LIBRARY]]).adopting(CORE_NAMES),
    Extension::new("date", &[date::LIBRARIES]).adopting("time"),
    Extension::new("pcre", &[pcre::LIBRARIES]),
    Extension::new("zlib", &[zlib::LIBRARIES]),
    Extension::new("ctype", &[&[&string::ctype::LIBRARY]]),
    Extension::new("json", &[json::LIBRARIES]).adopting("JsonException"),
    Extension::new("mbstring", &[multibyte::LIBRARIES]).requiring(&["pcre"]),
    Extension::new("SPL", &[spl::LIBRARIES, &[&language::autoload::LIBRARY]]).adopting(SPL_NAMES).requiring(&["json"]),
    Extension::new("filter", &[&[&string::filter::LIBRARY, &web::input::LIBRARY]]),
    Extension::new("hash", &[hash::LIBRARIES]),
    Extension::new("iconv", &[&[&multibyte::iconv::LIBRARY, &multibyte::iconv_mime::LIBRARY]]),
    Extension::new("standard", STANDARD_LIBRARIES).adopting(STANDARD_NAMES),
    #[cfg(feature = "sqlite")]
    Extension::new("PDO", &[pdo::LIBRARIES]).requiring(&["spl"]),
    #[cfg(feature = "sqlite")]
    Extension::new("pdo_sqlite", &[]).adopting("Pdo\\Sqlite").requiring(&["pdo"]),
    Extension::new("posix", &[posix::LIBRARIES]),
    Extension::new("random", &[random::LIBRARIES]),
    Extension::new("Reflection", &[reflection::LIBRARIES]),
    Extension::new("tokenizer", &[tokenizer::LIBRARIES]),
    #[cfg(feature = "xml")]
    Extension::new("libxml", &[&[&xml::LIBRARY]]).requiring(&["standard"]),
    #[cfg(feature = "xml")]
    Extension::new("dom", &[&[&xml::dom::LIBRARY]]).requiring(&["libxml"]),
    #[cfg(feature = "xml")]
    Extension::new("SimpleXML", &[&[&xml::simple::LIBRARY]]).requiring(&["libxml"]),
    #[cfg(feature = "xml")]
    Extension::new("xml", &[&[&xml::sax::LIBRARY]]).requiring(&["libxml"]),
    #[cfg(feature = "xml")]
    Extension::new("xmlwriter", &[&[&xml::writer::LIBRARY]]).requiring(&["libxml"]),
];

const STANDARD_LIBRARIES: &[&[&Library]] = &[
    array::LIBRARIES,
    file::LIBRARIES,
    html::LIBRARIES,
    image::LIBRARIES,
    language::LIBRARIES,
    math::LIBRARIES,
    password::LIBRARIES,
    process::LIBRARIES,
    serialize::LIBRARIES,
    string::LIBRARIES,
    web::LIBRARIES,
];

const CORE_NAMES: &str = "
    strlen strcmp strncmp strcasecmp strncasecmp define defined get_defined_* function_exists func_* get_resource*
    get_included_files get_required_files zend_version gc_* InternalIterator RequestParseBodyException
    PHP_VERSION* PHP_MAJOR_VERSION PHP_MINOR_VERSION PHP_RELEASE_VERSION PHP_EXTRA_VERSION PHP_SAPI PHP_BINARY PHP_OS*
    PHP_EOL PHP_SHLIB_SUFFIX PHP_DEBUG PHP_ZTS PHP_MAXPATHLEN PHP_FD_SETSIZE PHP_INT_* PHP_FLOAT_* PHP_OUTPUT_HANDLER_*
    DEFAULT_INCLUDE_PATH ZEND_* UPLOAD_ERR_* STDIN STDOUT STDERR";

const SPL_NAMES: &str = "
    class_implements class_parents class_uses spl_* LogicException BadFunctionCallException BadMethodCallException
    DomainException InvalidArgumentException LengthException OutOfRangeException RuntimeException OutOfBoundsException
    OverflowException RangeException UnderflowException UnexpectedValueException";

const STANDARD_NAMES: &str = "
    crc32 md5 md5_file sha1 sha1_file shuffle str_shuffle array_rand utf8_* error_get_last
    error_clear_last highlight_* show_source php_strip_whitespace phpversion AssertionError";

/// Every built-in, for an engine to install.
pub fn libraries() -> Vec<&'static Library> {
    EXTENSIONS.iter().flat_map(Extension::libraries).collect()
}

impl Extension {
    const fn new(name: &'static str, libraries: &'static [&'static [&'static Library]]) -> Self {
        Self { name, libraries, adopted: "", requires: &[] }
    }

    const fn adopting(self, adopted: &'static str) -> Self {
        Self { adopted, ..self }
    }

    const fn requiring(self, requires: &'static [&'static str]) -> Self {
        Self { requires, ..self }
    }

    pub fn core() -> &'static Self {
        &EXTENSIONS[0]
    }

    /// In any case.
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        EXTENSIONS.iter().find(|extension| name.eq_ignore_ascii_case(extension.name.as_bytes()))
    }

    pub fn all() -> &'static [Self] {
        EXTENSIONS
    }

    /// Its place in the list.
    pub fn number(&self) -> usize {
        EXTENSIONS.iter().take_while(|&other| other != self).count()
    }

    /// The extension of the built-in that was declared with this name.
    pub fn owning(vm: &mut Vm, kind: Member, name: &[u8]) -> Option<&'static Self> {
        Catalog::of(vm).owners[kind as usize].get(name).copied()
    }

    /// The names of its functions, classes or constants, in the order of their declarations.
    pub fn members(&self, vm: &mut Vm, kind: Member) -> Vec<Str> {
        let catalog = Catalog::of(vm);
        let own = catalog.owners[kind as usize].iter().filter(|&(_, &owner)| owner == self);
        let mut names: Vec<_> = own.map(|(name, _)| Str::from(&name[..])).collect();
        if kind == Member::Function {
            names.retain(|name| !vm.engine.is_disabled(name));
        }
        names
    }

    fn libraries(&self) -> impl Iterator<Item = &'static Library> {
        self.libraries.iter().copied().flatten().copied()
    }

    fn of_library(library: &Library) -> &'static Self {
        let has_it = |extension: &&Self| extension.libraries().any(|own| std::ptr::eq(own, library));
        EXTENSIONS.iter().find(has_it).unwrap_or(Self::core())
    }
}

impl PartialEq for Extension {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Member {
    Function,
    Class,
    Constant,
}

type Owners = IndexMap<Box<[u8]>, &'static Extension, FxBuildHasher>;

/// The extension of each built-in. An engine makes it when a program first asks.
#[derive(Default)]
struct Catalog {
    /// Indexed by [`Member`].
    owners: [Owners; 3],
}

impl Catalog {
    fn of(vm: &mut Vm) -> Rc<Self> {
        if let Some(catalog) = vm.engine.state::<Option<Rc<Self>>>() {
            return catalog.clone();
        }
        let catalog = Rc::new(Self::build(&vm.engine));
        vm.engine.state::<Option<Rc<Self>>>().insert(catalog).clone()
    }

    fn build(engine: &Engine) -> Self {
        let mut catalog = Self::default();
        let [functions, classes, constants] = &mut catalog.owners;
        constants.extend(LITERALS.iter().map(|(name, _)| (name.as_bytes().into(), Extension::core())));
        for &library in engine.libraries() {
            let owner = Extension::of_library(library);
            functions.extend(library.functions.iter().map(|function| (function.name.as_bytes().into(), owner)));
            classes.extend(library.classes.iter().map(|class| (class.name.as_bytes().into(), owner)));
        }
        for (name, library) in engine.constants_by_library() {
            constants.insert(name.into(), library.map_or(Extension::core(), Extension::of_library));
        }
        for extension in EXTENSIONS {
            extension.adopted.split_whitespace().for_each(|pattern| catalog.adopt(pattern, extension));
        }
        catalog
    }

    fn adopt(&mut self, pattern: &str, extension: &'static Extension) {
        for owners in &mut self.owners {
            if let Some(prefix) = pattern.strip_suffix('*') {
                let matching = owners.iter_mut().filter(|(name, _)| name.starts_with(prefix.as_bytes()));
                matching.for_each(|(_, owner)| *owner = extension);
            } else if let Some(owner) = owners.get_mut(pattern.as_bytes()) {
                *owner = extension;
            }
        }
    }
}

#[builtin]
pub(crate) fn extension_loaded(extension: &Str) -> bool {
    Extension::named(extension).is_some()
}

#[builtin]
pub(crate) fn get_loaded_extensions(#[default(false)] zend_extensions: bool) -> Array {
    if zend_extensions { Array::new() } else { EXTENSIONS.iter().map(|extension| extension.name).collect() }
}

#[builtin]
fn get_extension_funcs(vm: &mut Vm, extension: &Str) -> OrFalse<Array> {
    let found =
        if extension.eq_ignore_ascii_case(b"zend") { Some(Extension::core()) } else { Extension::named(extension) };
    let names = found.map(|extension| Array::from_iter(extension.members(vm, Member::Function)));
    OrFalse(names.filter(|names| !names.is_empty()))
}

#[builtin]
fn phpversion(extension: Option<&Str>) -> OrFalse<Str> {
    OrFalse(extension.is_none_or(extension_loaded).then(|| VERSION.into()))
}

static LIBRARY: Library = Library {
    functions: builtins![extension_loaded, get_loaded_extensions, get_extension_funcs, phpversion],
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use rustc_hash::FxHashSet;

    #[test]
    fn no_library_is_in_two_extensions() {
        let libraries = super::libraries();
        let distinct: FxHashSet<_> = libraries.iter().map(|&library| std::ptr::from_ref(library)).collect();
        assert_eq!(distinct.len(), libraries.len());
    }
}
