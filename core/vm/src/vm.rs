//! The state of one running PHP request.

use std::any::{Any, TypeId};
use std::hash::BuildHasher;
use std::io::Write;
use std::ptr::NonNull;

use indexmap::{IndexMap, IndexSet};
use jitlab_optimizer::Pipeline;
use jitlab_runtime::{Array, Str, Value};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::builtin::{Builtin, BuiltinClass, Library};
use crate::call::frame::Frame;
use crate::call::stack::{MAIN_STACK_BYTES, Stack};
use crate::class::MagicGuard;
use crate::code::name_cache::Lookups;
use crate::coroutine::generator::Generator;
use crate::errors::throwable::Unwinding;
use crate::instrument::around::Around;
use crate::instrument::opcode_hooks::OpcodeHooks;
use crate::request::settings::Settings;
use crate::tier::{Thresholds, Tier};
use crate::{Callable, Class, Diagnostic, Function, Level, Output, Symbols};

pub(crate) type Table<V> = IndexMap<Str, V, FxBuildHasher>;

pub struct Options {
    pub pipeline: Pipeline,
    pub libraries: Vec<&'static Library>,
    /// Gets each `echo` as it happens, so it should have a buffer, as [`crate::Stdout`] does.
    pub stdout: Box<dyn Write>,
    /// Is given the work of compiling and optimizing each file.
    pub around_compile: Option<Around>,
}

pub struct Vm {
    /// The innermost frame. It is up to date wherever PHP may run or a backtrace be taken, and only there.
    pub(crate) frame: *mut Frame,
    /// The frame whose return ends the innermost run of the interpreter.
    pub(crate) base_frame: *mut Frame,
    pub(crate) stopped_in: *mut Frame,
    /// How many more jumps, calls and returns the interpreter's handlers may make before they return to its loop.
    pub(crate) fuel: i32,
    /// The end of a call that is being set up while PHP runs, which calls from Rust must not overwrite.
    pub(crate) reserved: *mut Frame,
    pub(crate) stack: Stack,
    pub(crate) unwinding: Option<Unwinding>,
    pub(crate) tier: Option<Box<dyn Tier>>,
    pub(crate) thresholds: Thresholds,
    pub(crate) recorded_frame: *mut Frame,

    pub(crate) opcode_hooks: OpcodeHooks,
    /// Without them every instruction runs its complete implementation alone. It applies to code that has yet to run.
    pub has_fast_paths: bool,
    pub(crate) pipeline: Pipeline,
    pub(crate) around_compile: Option<Around>,
    pub(crate) interned: FxHashSet<Str>,
    pub(crate) builtin_functions: FxHashMap<&'static [u8], &'static Builtin>,
    /// Those that `disable_functions` has taken out of `builtin_functions`.
    pub(crate) disabled_functions: FxHashMap<&'static [u8], &'static Function>,
    pub(crate) builtin_classes: FxHashMap<Vec<u8>, &'static BuiltinClass>,
    pub(crate) closure_class: Option<&'static Class>,
    pub(crate) standard_class: Option<&'static Class>,
    pub(crate) generator_class: Option<&'static Class>,
    pub(crate) no_constructor: Option<&'static Function>,
    /// By lower-case name. Built-ins join when they are first asked for.
    pub(crate) functions: Table<&'static Function>,
    pub(crate) classes: Table<&'static Class>,
    pub(crate) constants: Table<&'static Value>,
    pub(crate) methods: Lookups<&'static Function>,
    pub(crate) properties: Lookups<crate::class::Lookup>,
    pub(crate) class_names: Lookups<Option<&'static Class>>,
    pub(crate) function_names: Lookups<&'static Function>,
    pub(crate) engine_methods: crate::code::name_cache::EngineMethods,
    /// Every PHP function that has been made ready to run.
    pub(crate) linked: Vec<&'static Function>,
    pub(crate) autoloading: Vec<Vec<u8>>,
    pub(crate) magic_guards: Vec<MagicGuard>,
    pub(crate) generator: *const Generator,
    /// Diagnostics raised in the middle of a chain of places, where no handler may run.
    pub(crate) deferred: Vec<(Level, String)>,
    /// While a file's declarations are being hoisted, the diagnostics that wait for the end of that.
    pub(crate) held_diagnostics: Option<Vec<Diagnostic>>,
    /// Temporary values that a chain of places points into.
    pub(crate) parked: Vec<Value>,
    /// The typed property whose place has just been made for `=&`.
    pub(crate) rebinding: Option<&'static crate::class::Property>,
    extensions: FxHashMap<TypeId, Box<dyn Any>>,
    /// In front of `extensions`. A type's place here is a constant.
    recent_extensions: [Option<(TypeId, NonNull<()>)>; 64],
    /// In seconds, or zero.
    pub(crate) time_limit: u32,

    pub globals: Symbols,
    pub output: Output,
    pub included_files: IndexSet<Str, FxBuildHasher>,
    pub autoloaders: Vec<Callable>,
    pub shutdown_functions: Vec<(Callable, Vec<Value>)>,
    pub error_reporting: i64,
    /// With the levels that it wants.
    pub error_handler: Option<(Callable, i64)>,
    pub exception_handler: Option<Callable>,
    pub last_error: Option<Diagnostic>,
    /// Where the program was at its fatal error.
    pub fatal_backtrace: Option<Array>,
    /// Writes a line to the error log. The library knows the date, and so can write to a file.
    pub error_logger: fn(&mut Vm, &[u8]),
    pub collector_enabled: bool,
    pub collector_runs: i64,
    pub collected: i64,
    pub(crate) is_collecting: bool,
    /// The setting `precision`.
    pub(crate) precision: i32,
    /// Lets a library keep what it has read from the settings until they change.
    pub ini_changes: u64,
    pub(crate) settings: Settings,
}

impl Vm {
    /// Boxed, because generated code keeps the VM's address. A thread can have one VM at a time.
    pub fn new(options: Options) -> Box<Self> {
        let mut vm = Box::new(Self {
            frame: std::ptr::null_mut(),
            base_frame: std::ptr::null_mut(),
            stopped_in: std::ptr::null_mut(),
            fuel: 0,
            reserved: std::ptr::null_mut(),
            stack: Stack::new(MAIN_STACK_BYTES).expect("there is address space for the VM's stack"),
            unwinding: None,
            tier: None,
            thresholds: Thresholds::default(),
            recorded_frame: std::ptr::null_mut(),
            opcode_hooks: Vec::new(),
            has_fast_paths: true,
            pipeline: options.pipeline,
            around_compile: options.around_compile,
            interned: FxHashSet::default(),
            builtin_functions: FxHashMap::default(),
            disabled_functions: FxHashMap::default(),
            builtin_classes: FxHashMap::default(),
            closure_class: None,
            standard_class: None,
            generator_class: None,
            no_constructor: None,
            functions: Table::default(),
            classes: Table::default(),
            constants: Table::default(),
            methods: Lookups::default(),
            properties: Lookups::default(),
            class_names: Lookups::default(),
            function_names: Lookups::default(),
            engine_methods: Default::default(),
            linked: Vec::new(),
            autoloading: Vec::new(),
            magic_guards: Vec::new(),
            generator: std::ptr::null(),
            deferred: Vec::new(),
            held_diagnostics: None,
            parked: Vec::new(),
            rebinding: None,
            extensions: FxHashMap::default(),
            recent_extensions: [None; _],
            time_limit: 0,
            globals: Symbols::default(),
            output: Output::new(options.stdout),
            included_files: IndexSet::default(),
            autoloaders: Vec::new(),
            shutdown_functions: Vec::new(),
            error_reporting: Level::ALL,
            error_handler: None,
            exception_handler: None,
            last_error: None,
            fatal_backtrace: None,
            error_logger: Self::log_to_stderr,
            collector_enabled: true,
            collector_runs: 0,
            collected: 0,
            is_collecting: false,
            precision: 14,
            ini_changes: 0,
            settings: Settings::default(),
        });
        vm.make_current();
        vm.apply_settings();
        let own = [
            &crate::errors::throwable::LIBRARY,
            &crate::builtin::closure::LIBRARY,
            &crate::coroutine::generator::LIBRARY,
            &crate::builtin::exit::LIBRARY,
            &crate::coroutine::fiber::LIBRARY,
            &crate::builtin::weak::LIBRARY,
            &crate::class::LIBRARY,
        ];
        for library in own.into_iter().chain(options.libraries) {
            vm.install(library);
        }
        vm
    }

    fn install(&mut self, library: &'static Library) {
        self.builtin_functions.extend(library.functions.iter().map(|builtin| (builtin.name.as_bytes(), builtin)));
        self.builtin_classes
            .extend(library.classes.iter().map(|class| (class.name.to_ascii_lowercase().into(), class)));
        (library.start)(self);
    }

    /// The request's one value of a library's own type.
    #[inline(always)]
    pub fn state<T: Any + Default>(&mut self) -> &mut T {
        let place = FxBuildHasher.hash_one(TypeId::of::<T>()) as usize % self.recent_extensions.len();
        let state = match self.recent_extensions[place] {
            Some((id, state)) if id == TypeId::of::<T>() => state,
            _ => self.find_state::<T>(place),
        };
        // SAFETY: states are boxed, and are stored under their own type.
        unsafe { state.cast().as_mut() }
    }

    #[cold]
    fn find_state<T: Any + Default>(&mut self, place: usize) -> NonNull<()> {
        let state = self.extensions.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        self.recent_extensions[place].insert((TypeId::of::<T>(), NonNull::from(&mut **state).cast())).1
    }

    pub(crate) fn drop_states(&mut self) {
        self.recent_extensions.fill(None);
        self.extensions.clear();
    }

    /// The one copy of a name or literal, so that equal ones usually compare by address.
    pub fn intern(&mut self, bytes: &[u8]) -> Str {
        if let Some(known) = self.interned.get(bytes) {
            return known.clone();
        }
        let text = Str::from(bytes);
        self.interned.insert(text.clone());
        text
    }
}
