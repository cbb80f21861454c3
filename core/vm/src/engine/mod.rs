//! What lasts from one request to the next: how the VM is set up, its built-ins, and all that it has compiled.
//!
//! Nothing here holds a value of the request's heap. Strings are [`Interned`], and arrays are in the cache's arena.

pub(crate) mod cache;
pub(crate) mod caseless;
mod name_map;
pub(crate) mod slots;
pub(crate) mod units;

use std::any::Any;
use std::cell::LazyCell;

use indexmap::IndexMap;
use jitlab_bytecode::Literal;
use jitlab_optimizer::Pipeline;
use jitlab_runtime::{Interned, Kind, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::cache::CodeCache;
use crate::builtin::{Builtin, BuiltinClass, Deprecation, Library};
use crate::call::stack::SpareStacks;
use crate::instrument::around::Around;
use crate::instrument::opcode_hooks::OpcodeHooks;
use crate::load::real_paths::RealPaths;
use crate::load::wrappers::{Included, OpenIncluded};
use crate::states::States;
use crate::tier::{Thresholds, Tier};
use crate::{Resource, Result, TypeCheckCache, Vm};

/// The libraries that the VM itself has.
static CORE_LIBRARIES: [&Library; 7] = [
    &crate::errors::throwable::LIBRARY,
    &crate::builtin::closure::LIBRARY,
    &crate::coroutine::generator::LIBRARY,
    &crate::builtin::exit::LIBRARY,
    &crate::coroutine::fiber::LIBRARY,
    &crate::builtin::weak::LIBRARY,
    &crate::class::LIBRARY,
];

pub struct Engine {
    pub(crate) tier: Option<Box<dyn Tier>>,
    pub(crate) thresholds: Thresholds,
    /// A request has had a time limit, so compiled code looks for one from now on.
    pub(crate) watches_time: bool,
    /// A fiber has started, so compiled code keeps its frames fit for the collector from now on.
    pub(crate) has_fibers: bool,

    // These apply to code that has yet to run.
    /// Without them every instruction runs its complete implementation alone.
    pub has_fast_paths: bool,
    /// Whether running values are checked against what the optimizer inferred of them.
    pub verifies_types: bool,
    pub type_check_cache: TypeCheckCache,
    pub(crate) opcode_hooks: OpcodeHooks,
    pub(crate) pipeline: Pipeline,
    pub(crate) around_compile: Option<Around>,

    pub(crate) libraries: Vec<&'static Library>,
    pub(crate) builtin_functions: FxHashMap<&'static [u8], &'static Builtin>,
    /// Those that `disable_functions` has taken out of `builtin_functions`.
    pub(crate) disabled_functions: FxHashMap<&'static [u8], &'static Builtin>,
    pub(crate) builtin_classes: FxHashMap<Vec<u8>, &'static BuiltinClass>,
    pub(crate) builtin_constants: IndexMap<Box<[u8]>, BuiltinConstant, FxBuildHasher>,
    /// Writes a line to the error log. The library knows the date, and so can write to a file.
    pub error_logger: fn(&mut Vm, &[u8]),
    /// Is called before the error is shown.
    pub on_fatal_error: fn(&mut Vm),
    pub open_included: OpenIncluded,
    /// Is called once for a resource that [needs closing](Resource::set_needs_closing), when it or the request ends.
    pub close_resource: fn(&mut Vm, &Resource) -> Result<()>,
    /// If not, a file that has been compiled is taken never to change.
    pub checks_files: bool,

    /// How many have ended.
    pub(crate) requests: u64,
    pub(crate) cache: CodeCache,
    pub(crate) real_paths: RealPaths,
    pub(crate) spare_stacks: SpareStacks,
    states: States,
}

pub(crate) struct BuiltinConstant {
    pub value: LazyCell<Literal, Box<dyn FnOnce() -> Literal>>,
    /// What follows "is deprecated" in the message.
    pub deprecation: Option<&'static str>,
    library: Option<&'static Library>,
}

impl Engine {
    pub(crate) fn new(pipeline: Pipeline, libraries: Vec<&'static Library>, around_compile: Option<Around>) -> Self {
        let mut engine = Self {
            tier: None,
            thresholds: Thresholds::default(),
            watches_time: false,
            has_fibers: false,
            has_fast_paths: true,
            verifies_types: false,
            type_check_cache: TypeCheckCache::default(),
            opcode_hooks: Vec::new(),
            pipeline,
            around_compile,
            libraries: Vec::new(),
            builtin_functions: FxHashMap::default(),
            disabled_functions: FxHashMap::default(),
            builtin_classes: FxHashMap::default(),
            builtin_constants: IndexMap::default(),
            error_logger: Vm::log_to_stderr,
            on_fatal_error: |_| {},
            open_included: |_, name, _| Ok(Included::Local(name.clone())),
            close_resource: |_, _| Ok(()),
            checks_files: true,
            requests: 0,
            cache: CodeCache::default(),
            real_paths: RealPaths::default(),
            spare_stacks: SpareStacks::default(),
            states: States::default(),
        };
        for library in CORE_LIBRARIES.into_iter().chain(libraries) {
            engine.install(library);
        }
        engine
    }

    fn install(&mut self, library: &'static Library) {
        let functions = library.functions.iter().map(|builtin| (builtin.name.as_bytes(), builtin));
        self.builtin_functions.extend(functions);
        let classes = library.classes.iter().map(|class| (class.name.to_ascii_lowercase().into(), class));
        self.builtin_classes.extend(classes);
        self.libraries.push(library);
        let earlier = self.builtin_constants.len();
        (library.start)(self);
        for constant in self.builtin_constants[earlier..].values_mut() {
            constant.library = Some(library);
        }
    }

    /// Defines a built-in constant. Its value is a scalar, and the namespace in its name is in lower case.
    pub fn define(&mut self, name: impl AsRef<[u8]>, value: impl Into<Value>) {
        let value = match value.into().kind() {
            Kind::Null => Literal::Null,
            Kind::Bool(truth) => Literal::Bool(truth),
            Kind::Int(int) => Literal::Int(int),
            Kind::Float(float) => Literal::Float(float),
            Kind::Str(text) => Literal::Str(text[..].into()),
            other => panic!("a built-in constant is a scalar, and not {other:?}"),
        };
        self.define_on_demand(name, || value);
    }

    /// As [`Self::define`], for a value that is worked out only if a program names the constant.
    pub fn define_on_demand(&mut self, name: impl AsRef<[u8]>, value: impl FnOnce() -> Literal + 'static) {
        let constant = BuiltinConstant { value: LazyCell::new(Box::new(value)), deprecation: None, library: None };
        self.builtin_constants.insert(name.as_ref().into(), constant);
    }

    /// Each built-in constant, with the library that was starting when it was defined. An embedder's may have none.
    pub fn constants_by_library(&self) -> impl Iterator<Item = (&[u8], Option<&'static Library>)> {
        self.builtin_constants.iter().map(|(name, constant)| (&name[..], constant.library))
    }

    pub fn constant_deprecation(&self, name: &[u8]) -> Option<Deprecation> {
        let reason = self.builtin_constants.get(name)?.deprecation?;
        let (since, advice) = reason.split_once(", ").unwrap_or((reason, ""));
        Some(Deprecation { since: since.trim_start_matches("since "), advice })
    }

    /// The VM's own come first.
    pub fn libraries(&self) -> &[&'static Library] {
        &self.libraries
    }

    /// It may be one that `disable_functions` has hidden.
    pub fn builtin(&self, name: &[u8]) -> Option<&'static Builtin> {
        self.builtin_functions.get(name).or_else(|| self.disabled_functions.get(name)).copied()
    }

    /// Whether `disable_functions` has hidden this built-in from programs.
    pub fn is_disabled(&self, name: &[u8]) -> bool {
        self.disabled_functions.contains_key(name)
    }

    /// `reason` follows "is deprecated" in the message.
    pub fn deprecate_constant(&mut self, name: &str, reason: &'static str) {
        self.builtin_constants[name.as_bytes()].deprecation = Some(reason);
    }

    /// Makes a built-in undefined, before any PHP has been compiled.
    pub fn disable_function(&mut self, name: &[u8]) {
        self.disabled_functions.extend(self.builtin_functions.remove_entry(name));
    }

    /// The engine's one value of an embedder's own type. It must hold no PHP value, class or function.
    pub fn state<T: Any + Default>(&mut self) -> &mut T {
        self.states.get()
    }

    /// As [`Self::state`], for what a library can make again. It may hold [`Interned`] strings, classes and functions,
    /// and is dropped with them.
    pub fn cached<T: Any + Default>(&mut self) -> &mut T {
        self.cache.states.get()
    }

    /// The one copy of a name or literal, so that equal ones usually compare by address.
    pub fn intern(&mut self, bytes: &[u8]) -> Interned {
        self.cache.arena.intern(bytes)
    }

    /// Frees all that has been compiled.
    ///
    /// # Safety
    /// No request is under way, and nothing that the cache owns is used afterwards.
    pub(crate) unsafe fn renew_cache(&mut self) {
        if let Some(tier) = &mut self.tier {
            tier.forget_everything();
        }
        // SAFETY: as the caller promises.
        unsafe { std::mem::take(&mut self.cache).free() };
    }
}
