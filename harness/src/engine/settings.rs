//! The tunables of `--set`.

use jitlab_jit::{Optimizations, Settings};
use jitlab_machine::Choice;
use jitlab_vm::TypeCheckCache;

use super::backends::BackendOptions;

/// All that `--set` can change.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tuning {
    pub(super) jit: Settings,
    pub(super) type_check_cache: TypeCheckCache,
    pub(super) backends: BackendOptions,
}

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
    field: fn(&mut Settings) -> &mut u32,
}

const fn number(name: &'static str, largest: u32, field: fn(&mut Settings) -> &mut u32, help: &'static str) -> Number {
    Number { name, help, largest, field }
}

#[rustfmt::skip]
const NUMBERS: [Number; 9] = [
    number("call-threshold", u32::MAX, |it| &mut it.thresholds.calls, "Calls of a function before it is compiled"),
    number("loop-threshold", u32::MAX, |it| &mut it.thresholds.iterations, "Turns of a loop before it is compiled"),
    number("exit-threshold", u32::MAX, |it| &mut it.exit_threshold, "Times an exit is taken before more is compiled"),
    number("promotion-threshold", u32::MAX, |it| &mut it.promotion_threshold, "Calls and turns in the first of two tiers"),
    number("max-recompiles", 1000, |it| &mut it.max_recompiles, "Compilations from one start before cold code is included"),
    number("inline-size", 1000, |it| &mut it.inline_size, "The most instructions in an inlined function"),
    number("trace-size", 100_000, |it| &mut it.trace_size, "The most instructions in a trace"),
    number("code-kilobytes", 1 << 20, |it| &mut it.code_kilobytes, "Room for generated code; compilation stops when it is full"),
    number("guard-stress", u32::MAX, |it| &mut it.guard_stress, "Unless 0, the seed from which guards fail at random"),
];

const CACHE: &str = "type-check-cache";
const LOWERING: &str = "lowering";
const LOWERINGS: [(&str, Optimizations); 2] = [("full", Optimizations::all()), ("baseline", Optimizations::empty())];
const SLOW_PATHS: &str = "count-slow-paths";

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
            SLOW_PATHS => self.jit.counts_slow_paths = bool::parse(name, value)?,
            _ if let Some(Number { largest, field, .. }) = NUMBERS.iter().find(|it| it.name == name) => {
                let number = value.parse().ok().filter(|number| number <= largest);
                *field(&mut self.jit) = number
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
    let mut all = Vec::from_iter(NUMBERS.iter().map(|&Number { name, help, largest, field }| {
        choice(name, help, format!("0 to {largest}"), &field(&mut defaults.jit).to_string())
    }));
    all.extend([
        choice(CACHE, "Where a type check keeps the classes that it names", listed(&TypeCheckCache::ALL), cache),
        choice(
            SLOW_PATHS,
            "List the generic operations and exits of compiled code in --stats",
            listed(bool::NAMES),
            "off",
        ),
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
