//! Everything about the JIT that an experiment can change.

use jitlab_vm::tier::Thresholds;

/// How hot code is divided into regions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// A whole function, with the small callees that it inlines.
    #[default]
    Function,
    /// The paths recorded from a hot loop, call or exit.
    Tracing,
}

/// Where a back end that reads LIR works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CompileThread {
    /// On the program's thread, which waits for it.
    #[default]
    Off,
    /// On a thread of its own. Code is installed as soon as it is ready, so no two runs are quite alike.
    On,
    /// On a thread of its own. Code is installed after a fixed count, for which the program may have to wait.
    Lockstep,
}

impl CompileThread {
    pub const ALL: [(&str, Self); 3] = [("off", Self::Off), ("on", Self::On), ("lockstep", Self::Lockstep)];
}

bitflags::bitflags! {
    /// What lowering may do. [`Optimizations::DESCRIBED`] says what each is.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Optimizations: u32 {
        const REGISTERS = 1 << 0;
        const BORROWING = 1 << 1;
        const INLINING = 1 << 2;
        const POLYMORPHIC_SITES = 1 << 3;
        const POLYMORPHIC_INLINING = 1 << 4;
        const INTRINSICS = 1 << 5;
        const STRINGS = 1 << 6;
        const FOREACH = 1 << 7;
        const FACTS = 1 << 8;
        const DIRECT_BUILTINS = 1 << 9;
        const KEY_POSITIONS = 1 << 10;
        const INLINE_ALLOCATION = 1 << 11;
        const ESCAPE_ANALYSIS = 1 << 12;
        const LOOP_PEELING = 1 << 13;
        const JUMP_TABLES = 1 << 14;
    }
}

impl Optimizations {
    pub const DESCRIBED: [(&str, Self, &str); 15] = [
        ("registers", Self::REGISTERS, "Keep values out of the frame from one instruction to the next"),
        ("borrowing", Self::BORROWING, "Leave uncounted a value that something else keeps alive"),
        ("inlining", Self::INLINING, "Inline functions, methods, constructors and closures"),
        (
            "polymorphic-sites",
            Self::POLYMORPHIC_SITES,
            "Specialise calls and properties that have seen several classes",
        ),
        ("polymorphic-inlining", Self::POLYMORPHIC_INLINING, "Inline each callee of such a call"),
        ("intrinsics", Self::INTRINSICS, "Replace calls of hot built-ins with a few instructions"),
        ("strings", Self::STRINGS, "Index and append to strings without the generic implementation"),
        ("foreach", Self::FOREACH, "Iterate without the generic implementation"),
        ("facts", Self::FACTS, "Drop the type, overflow and bounds checks that the optimizer has proved"),
        (
            "direct-builtins",
            Self::DIRECT_BUILTINS,
            "Lend arguments to a built-in, and give it no frame if it needs none",
        ),
        ("key-positions", Self::KEY_POSITIONS, "Look for a literal key where it was last found"),
        ("inline-allocation", Self::INLINE_ALLOCATION, "Write a new object's defaults in compiled code"),
        ("escape-analysis", Self::ESCAPE_ANALYSIS, "Keep short-lived objects and lists in registers"),
        ("loop-peeling", Self::LOOP_PEELING, "Run a loop's first turn before it, so that invariant checks leave it"),
        ("jump-tables", Self::JUMP_TABLES, "Choose among the cases of a switch or a match with one jump"),
    ];
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub mode: Mode,
    pub thresholds: Thresholds,
    /// Compile every block of a function when it first runs, with no profile and no trace.
    pub eager: bool,
    /// How often an exit is taken before its region is compiled again.
    pub exit_threshold: u32,
    /// After this many compilations of a function from one start, what has never run is compiled too.
    pub max_recompiles: u32,
    /// With two tiers: the calls and turns of loops in a region of the first before the second compiles it.
    pub promotion_threshold: u32,
    /// The most instructions in a function that is inlined, in function mode.
    pub inline_size: u32,
    /// The most instructions in a trace, with all that it inlines.
    pub trace_size: u32,
    /// A region with more instructions of its own stays interpreted.
    pub region_size: u32,
    /// For bisection: how many regions are compiled in all.
    pub max_regions: u32,
    pub optimizations: Optimizations,
    /// The most copies of a block, each for one context of known types.
    pub block_versions: u32,
    pub compile_thread: CompileThread,
    /// In lockstep: the calls and turns of a region between the start of its compilation and its first use.
    pub lockstep_turns: u32,
    /// Instructions are being counted. In lockstep the program's thread then does the back end's work, so that it
    /// falls in the right phase. The same code is installed at the same counts.
    pub is_counted: bool,
    /// Count the checks that compiled code runs, for [`crate::Jit::check_counts`].
    pub counts_checks: bool,
    /// Unless zero, the seed from which guards are made to fail at random.
    pub guard_stress: u32,
    /// Count the calls of generic implementations, for [`crate::Jit::slow_paths`].
    pub counts_slow_paths: bool,
    pub code_kilobytes: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            thresholds: Thresholds::default(),
            eager: false,
            exit_threshold: 10,
            max_recompiles: 8,
            promotion_threshold: 2000,
            inline_size: 48,
            trace_size: 2400,
            region_size: 20_000,
            max_regions: u32::MAX,
            optimizations: Optimizations::all(),
            block_versions: 1,
            compile_thread: CompileThread::default(),
            lockstep_turns: 256,
            is_counted: false,
            counts_checks: false,
            guard_stress: 0,
            counts_slow_paths: false,
            code_kilobytes: 256 << 10,
        }
    }
}

impl Settings {
    pub fn has(&self, optimization: Optimizations) -> bool {
        self.optimizations.contains(optimization)
    }

    pub(crate) fn is_tracing(&self) -> bool {
        self.mode == Mode::Tracing && !self.eager
    }
}
