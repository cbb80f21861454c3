//! One request: all that PHP forgets when a script ends. It starts empty, and goes at once.

mod leak_check;
mod memory_limit;
pub(crate) mod output;
pub(crate) mod output_buffers;
pub mod settings;
mod stages;
pub(crate) mod stdout;
pub(crate) mod superglobals;
pub(crate) mod symbols;
mod ticks;
pub(crate) mod time_limit;

use std::any::Any;
use std::io::Write;
use std::time::{Duration, Instant};

use jitlab_runtime::{Array, Interned, Str, Value};

use self::settings::Settings;
use crate::call::stack::Stack;
use crate::class::members::{ConstantWork, Members};
use crate::class::{MagicGuard, Property};
use crate::load::constants::Deprecated;
use crate::states::States;
use crate::{Callable, Class, Diagnostic, Function, Level, Output, Symbols, Vm};

pub(crate) const FAILURE: i32 = 255;

#[expect(clippy::vec_box, reason = "slots hold the addresses of what is boxed")]
pub struct Request {
    // What an instruction keeps for a moment.
    /// Diagnostics raised in the middle of a chain of places, where no handler may run.
    pub(crate) deferred: Vec<(Level, String)>,
    /// Temporary values that a chain of places points into.
    pub(crate) parked: Vec<Value>,
    /// The typed property whose place has just been made for `=&`.
    pub(crate) rebinding: Option<&'static Property>,
    pub(crate) magic_guards: Vec<MagicGuard>,
    pub(crate) constants_under_way: Vec<ConstantWork>,
    pub(crate) autoloading: Vec<Str>,
    /// While a file's declarations are being hoisted, the diagnostics that wait for the end of that.
    pub(crate) held_diagnostics: Option<Vec<Diagnostic>>,

    // What it has declared, in order. Names are looked up through their slots.
    pub(crate) functions: Vec<&'static Function>,
    /// Each with the name that it was declared by. An alias is in lower case.
    pub(crate) classes: Vec<(Interned, &'static Class)>,
    pub(crate) constants: Vec<Interned>,
    pub(crate) class_members: Vec<Box<Members>>,
    pub(crate) deprecated_constants: Vec<Box<Deprecated>>,
    /// Each real path, under itself.
    pub(crate) included_files: Array,

    pub globals: Symbols,
    pub output: Output,
    /// The script has changed the stream wrappers, so any name in an `include` may be a wrapper's.
    pub has_own_wrappers: bool,
    /// Cleared by whatever makes PHP forget its last `stat`, such as opening, reading or writing a file.
    pub is_stat_cache_valid: bool,
    pub autoloaders: Vec<Callable>,
    pub shutdown_functions: Vec<(Callable, Vec<Value>)>,
    pub error_reporting: i64,
    /// With the levels that it wants.
    pub error_handler: Option<(Callable, i64)>,
    pub exception_handler: Option<Callable>,
    pub last_error: Option<Diagnostic>,
    /// Where the program was at its fatal error.
    pub fatal_backtrace: Option<Array>,
    pub collector_enabled: bool,
    pub collector_runs: i64,
    pub collected: i64,
    pub collector_time: Duration,
    pub is_collecting: bool,
    pub started: Instant,
    /// The setting `precision`.
    pub(crate) precision: i32,
    /// The setting `short_open_tag`.
    pub(crate) allows_short_tags: bool,
    /// In seconds, or zero.
    pub(crate) time_limit: u32,
    /// What the JIT has taken, and the limit has not yet been moved on by.
    pub(crate) time_owed: std::time::Duration,
    /// Lets a library keep what it has read from the settings until they change.
    pub ini_changes: u64,
    pub(crate) settings: Settings,
    /// The frames that running out of memory has cut short. Variables that are reached by name may still be in them.
    pub(crate) abandoned_stacks: Vec<Stack>,
    states: States,
}

impl Request {
    pub(crate) fn new(stdout: Box<dyn Write>) -> Self {
        Self {
            deferred: Vec::new(),
            parked: Vec::new(),
            rebinding: None,
            magic_guards: Vec::new(),
            constants_under_way: Vec::new(),
            autoloading: Vec::new(),
            held_diagnostics: None,
            functions: Vec::new(),
            classes: Vec::new(),
            constants: Vec::new(),
            class_members: Vec::new(),
            deprecated_constants: Vec::new(),
            included_files: Array::new(),
            globals: Symbols::default(),
            output: Output::new(stdout),
            has_own_wrappers: false,
            is_stat_cache_valid: false,
            autoloaders: Vec::new(),
            shutdown_functions: Vec::new(),
            error_reporting: Level::ALL,
            error_handler: None,
            exception_handler: None,
            last_error: None,
            fatal_backtrace: None,
            collector_enabled: true,
            collector_runs: 0,
            collected: 0,
            collector_time: Duration::ZERO,
            is_collecting: false,
            started: Instant::now(),
            precision: 14,
            allows_short_tags: true,
            time_limit: 0,
            time_owed: std::time::Duration::ZERO,
            ini_changes: 0,
            settings: Settings::default(),
            abandoned_stacks: Vec::new(),
            states: States::default(),
        }
    }
}

impl Vm {
    pub(crate) fn begin_request(&mut self) {
        self.reset_registers();
        self.apply_settings();
        for index in 0..self.engine.libraries.len() {
            (self.engine.libraries[index].begin_request)(self);
        }
    }

    /// As they are while no PHP is running.
    fn reset_registers(&mut self) {
        self.frame = std::ptr::null_mut();
        self.base_frame = std::ptr::null_mut();
        self.recorded_frame = std::ptr::null_mut();
        self.reserved = std::ptr::null_mut();
        self.nesting = 0;
        self.generator = std::ptr::null();
    }

    /// How many requests came before this one.
    pub fn request_number(&self) -> u64 {
        self.engine.requests
    }

    /// The request's one value of a library's own type.
    #[inline(always)]
    pub fn state<T: Any + Default>(&mut self) -> &mut T {
        self.request.states.get()
    }
}
