//! The tunables of `--set`.

use jitlab_jit::{CompileThread, Optimizations, Settings};
use jitlab_machine::Choice;
use jitlab_vm::TypeCheckCache;

use super::backends::BackendOptions;
use crate::engine::debugger::Perf;

/// All that `--set` can change.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tuning {
    pub(super) jit: Settings,
    pub(super) type_check_cache: TypeCheckCache,
    pub(super) backends: BackendOptions,
    pub(super) debugging: Debugging,
}

/// The tunables that help to find a fault, and do not change what is computed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Debugging {
    pub(super) has_fast_paths: bool,
    pub(super) checks_heap: bool,
    pub(super) perf: Perf,
    pub(super) tells_gdb: bool,
    pub(super) max_pass_runs: u32,
    pub(super) shows_last: bool,
}

impl Default for Debugging {
    fn default() -> Self {
        Self {
            has_fast_paths: true,
            checks_heap: false,
            perf: Perf::Off,
            tells_gdb: false,
            max_pass_runs: u32::MAX,
            shows_last: false,
        }
    }
}

struct Switch {
    name: &'static str,
    help: &'static str,
    field: fn(&mut Tuning) -> &mut bool,
}

const fn switch(name: &'static str, field: fn(&mut Tuning) -> &mut bool, help: &'static str) -> Switch {
    Switch { name, help, field }
}

#[rustfmt::skip]
const SWITCHES: [Switch; 6] = [
    switch("fast-paths", |it| &mut it.debugging.has_fast_paths,
        "Off, the interpreter alone runs only each opcode's complete implementation: the oracle"),
    switch("count-slow-paths", |it| &mut it.jit.counts_slow_paths,
        "List the generic operations and exits of compiled code in --stats"),
    switch("count-checks", |it| &mut it.jit.counts_checks, "Count compiled code's type tests, other guards and count operations in --stats"),
    switch("check-heap", |it| &mut it.debugging.checks_heap, "Let Memcheck see each value, and count leaks in --stats"),
    switch("gdb", |it| &mut it.debugging.tells_gdb, "Give GDB the names and the frames of generated code"),
    switch("show-last", |it| &mut it.debugging.shows_last,
        "Print the last region or pass that max-regions or max-pass-runs allows"),
];

/// A tunable as `jitlab options` lists it.
pub(crate) struct Tunable {
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
    pub(crate) allowed: String,
    pub(crate) default: String,
}

struct Number {
    name: &'static str,
    help: &'static str,
    largest: u32,
    field: fn(&mut Tuning) -> &mut u32,
}

const fn number(name: &'static str, largest: u32, field: fn(&mut Tuning) -> &mut u32, help: &'static str) -> Number {
    Number { name, help, largest, field }
}

#[rustfmt::skip]
const NUMBERS: [Number; 14] = [
    number("call-threshold", u32::MAX, |it| &mut it.jit.thresholds.calls, "Calls of a function before it is compiled"),
    number("loop-threshold", u32::MAX, |it| &mut it.jit.thresholds.iterations, "Turns of a loop before it is compiled"),
    number("exit-threshold", u32::MAX, |it| &mut it.jit.exit_threshold,
        "Times an exit is taken before more is compiled"),
    number("promotion-threshold", u32::MAX, |it| &mut it.jit.promotion_threshold,
        "Calls and turns in the first of two tiers"),
    number("max-recompiles", 1000, |it| &mut it.jit.max_recompiles,
        "Compilations from one start before cold code is included"),
    number("inline-size", 1000, |it| &mut it.jit.inline_size, "The most instructions in an inlined function"),
    number("trace-size", 100_000, |it| &mut it.jit.trace_size, "The most instructions in a trace"),
    number("block-versions", 16, |it| &mut it.jit.block_versions, "The most copies of a block, each for one context of known types; 1 is off"),
    number("lockstep-turns", u32::MAX, |it| &mut it.jit.lockstep_turns, "In lockstep, the calls and turns before a region's new code is installed"),
    number("region-size", u32::MAX, |it| &mut it.jit.region_size,
        "The most instructions in a region; a larger one stays interpreted"),
    number("max-regions", u32::MAX, |it| &mut it.jit.max_regions, "Regions that are compiled in all, for bisection"),
    number("max-pass-runs", u32::MAX, |it| &mut it.debugging.max_pass_runs,
        "Times a pass is applied to a function in all, for bisection"),
    number("code-kilobytes", 1 << 20, |it| &mut it.jit.code_kilobytes,
        "Room for generated code; compilation stops when it is full"),
    number("guard-stress", u32::MAX, |it| &mut it.jit.guard_stress,
        "Unless 0, the seed from which guards fail at random"),
];

const CACHE: &str = "type-check-cache";
const LOWERING: &str = "lowering";
const LOWERINGS: [(&str, Optimizations); 2] = [("full", Optimizations::all()), ("baseline", Optimizations::empty())];
const PERF: &str = "perf";
const THREAD: &str = "compile-thread";

fn choose<T: Copy>(name: &str, value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|(known, _)| *known == value).map(|&(_, choice)| choice);
    chosen.ok_or_else(|| format!("`{name}` takes one of {}, not `{value}`", listed(choices)))
}

fn listed<T>(choices: &[(&str, T)]) -> String {
    Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ")
}

impl Tuning {
    /// Later pairs win.
    pub(super) fn parse(pairs: &[(String, String)]) -> Result<Self, String> {
        let mut tuning = Self::default();
        pairs.iter().try_for_each(|(name, value)| tuning.set(name, value))?;
        Ok(tuning)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            CACHE => self.type_check_cache = choose(name, value, &TypeCheckCache::ALL)?,
            LOWERING => self.jit.optimizations = choose(name, value, &LOWERINGS)?,
            THREAD => self.jit.compile_thread = choose(name, value, &CompileThread::ALL)?,
            PERF => self.debugging.perf = choose(name, value, &Perf::ALL)?,
            _ if let Some(Switch { field, .. }) = SWITCHES.iter().find(|it| it.name == name) => {
                *field(self) = bool::parse(name, value)?;
            }
            _ if let Some(Number { largest, field, .. }) = NUMBERS.iter().find(|it| it.name == name) => {
                let number = value.parse().ok().filter(|number| number <= largest);
                *field(self) = number
                    .ok_or_else(|| format!("`{name}` takes a whole number from 0 to {largest}, not `{value}`"))?;
            }
            _ if let Some(&(_, switch, _)) = Optimizations::DESCRIBED.iter().find(|it| it.0 == name) => {
                self.jit.optimizations.set(switch, bool::parse(name, value)?);
            }
            _ => {
                for options in self.backends.each() {
                    if options.set(name, value)? {
                        return Ok(());
                    }
                }
                return Err(super::unknown("setting", name, tunables().iter().map(|it| it.name.to_owned())));
            }
        }
        Ok(())
    }
}

pub(crate) fn tunables() -> Vec<Tunable> {
    let mut defaults = Tuning::default();
    let choice = |name, help, allowed, default: &str| Tunable { name, help, allowed, default: default.to_owned() };
    let cache = TypeCheckCache::ALL.iter().find(|it| it.1 == defaults.type_check_cache).expect("each has a name").0;
    let thread = CompileThread::ALL.iter().find(|it| it.1 == defaults.jit.compile_thread).expect("each has a name").0;
    let mut all = Vec::from_iter(NUMBERS.iter().map(|&Number { name, help, largest, field }| {
        choice(name, help, format!("0 to {largest}"), &field(&mut defaults).to_string())
    }));
    all.extend(SWITCHES.map(|Switch { name, help, field }| {
        choice(name, help, listed(bool::NAMES), if *field(&mut defaults) { "on" } else { "off" })
    }));
    all.extend([
        choice(
            THREAD,
            "Run a LIR back end beside the program; in lockstep, runs repeat",
            listed(&CompileThread::ALL),
            thread,
        ),
        choice(CACHE, "Where a type check keeps the classes that it names", listed(&TypeCheckCache::ALL), cache),
        choice(PERF, "How to give perf the names of generated code", listed(&Perf::ALL), "off"),
        choice(LOWERING, "`baseline` turns off all the switches of lowering, which follow", listed(&LOWERINGS), "full"),
    ]);
    all.extend(Optimizations::DESCRIBED.map(|(name, _, help)| choice(name, help, listed(bool::NAMES), "on")));
    let of_backends = defaults.backends.each().into_iter().flat_map(|options| options.describe());
    all.extend(of_backends.map(|it| choice(it.name, it.help, it.allowed.join(", "), it.value)));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(pairs: &[(&str, &str)]) -> Result<Tuning, String> {
        Tuning::parse(&Vec::from_iter(pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()))))
    }

    #[test]
    fn setting_a_tunable_to_its_listed_default_changes_nothing() {
        for Tunable { name, default, .. } in tunables() {
            assert_eq!(format!("{:?}", parse(&[(name, &default)]).unwrap()), format!("{:?}", Tuning::default()));
        }
    }

    #[test]
    fn a_switch_can_be_turned_back_on_over_the_baseline() {
        let tuning = parse(&[("lowering", "baseline"), ("inlining", "on")]).unwrap();
        assert_eq!(tuning.jit.optimizations, Optimizations::INLINING);
    }

    #[test]
    fn mistakes_are_named() {
        assert!(parse(&[("inline-szie", "1")]).unwrap_err().contains("did you mean `inline-size`"));
        assert!(parse(&[(CACHE, "slots")]).unwrap_err().contains("none, slot, name, slot+name, last-class"));
        assert!(parse(&[("inline-size", "-1")]).unwrap_err().contains("from 0 to 1000"));
    }
}
