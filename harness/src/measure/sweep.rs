//! Crosses the lists among the engine flags with each other, and with the configurations that suites name.

use anyhow::{Result, ensure};

use super::configuration::Environment;
use crate::cli::flags::Flags;
use crate::cli::measuring::SweepFlags;
use crate::render::text::printable;

const MAX_VARIANTS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Engine {
    Flags(Flags),
    Command(Vec<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Variant {
    pub(crate) name: String,
    pub(crate) engine: Engine,
    pub(crate) env: Environment,
}

/// One flag and the values that it takes in turn.
struct Axis {
    flag: &'static str,
    /// As they follow the flag, and show in a name.
    values: Vec<String>,
}

/// Without `named` variants there is a single, nameless one, and `backends` are swept unless `--backend` is given.
pub(crate) fn cross(sweep: &SweepFlags, named: &[Variant], backends: &[String]) -> Result<Vec<Variant>> {
    let backends = if sweep.backends.is_empty() && named.is_empty() { backends } else { &sweep.backends };
    let mut swept = vec![(Vec::new(), fixed_flags(sweep))];
    for Axis { flag, values } in axes(sweep, backends)? {
        ensure!(
            named.len().max(1) * swept.len() * values.len() <= MAX_VARIANTS,
            "this sweep has more than {MAX_VARIANTS} configurations; split it into several runs"
        );
        let is_in_name = values.len() > 1 || flag == "--backend" && named.is_empty();
        let extended = |(mut words, flags): (Vec<String>, Flags), value: &String| {
            words.extend(is_in_name.then(|| value.clone()));
            (words, flags.with(flag, Some(value)))
        };
        swept = swept.iter().flat_map(|base| values.iter().map(|value| extended(base.clone(), value))).collect();
    }

    let nameless = [Variant { name: String::new(), engine: Engine::Flags(Flags::default()), env: Environment::new() }];
    let mut variants = Vec::new();
    for variant in if named.is_empty() { &nameless } else { named } {
        let Engine::Flags(own) = &variant.engine else {
            variants.push(variant.clone());
            continue;
        };
        // A suite's own flags win, which can make several points of the sweep the same.
        let mut crossed = Vec::<Variant>::new();
        for (words, flags) in &swept {
            let engine = Engine::Flags(flags.overridden_by(own));
            if crossed.iter().all(|earlier| earlier.engine != engine) {
                let name = printable(format!("{} {}", variant.name, words.join(" ")).trim());
                crossed.push(Variant { name, engine, env: variant.env.clone() });
            }
        }
        if let [only] = &mut crossed[..]
            && !named.is_empty()
        {
            only.name.clone_from(&variant.name);
        }
        variants.extend(crossed);
    }
    Ok(variants)
}

fn fixed_flags(sweep: &SweepFlags) -> Flags {
    let switches = [("--eager", sweep.eager), ("--verify-types", sweep.verify_types)];
    let switches = switches.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| (name, None));
    let lists = [("--passes", sweep.passes.as_deref()), ("--jit-passes", sweep.jit_passes.as_deref())];
    let passes = lists.into_iter().filter(|(_, list)| list.is_some());
    let hooks = sweep.hooks.iter().map(|hook| ("--hook", Some(hook.as_str())));
    switches.chain(passes).chain(hooks).fold(Flags::default(), |flags, (name, value)| flags.with(name, value))
}

fn axes(sweep: &SweepFlags, backends: &[String]) -> Result<Vec<Axis>> {
    let mut axes = vec![Axis::new("--backend", "", backends)?, Axis::new("--mode", "", &sweep.modes)?];
    for (place, (key, list)) in sweep.settings.iter().enumerate() {
        let is_repeated = sweep.settings[..place].iter().any(|(earlier, _)| earlier == key);
        ensure!(!is_repeated, "--set names `{key}` twice; to compare values, write --set {key}=A,B");
        axes.push(Axis::new("--set", &format!("{key}="), list.split(','))?);
    }
    axes.retain(|axis| !axis.values.is_empty());
    Ok(axes)
}

impl Axis {
    fn new(flag: &'static str, prefix: &str, list: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut values = Vec::new();
        for item in list {
            ensure!(!item.as_ref().trim().is_empty(), "the list of {flag} {prefix}… has an empty value");
            let value = format!("{prefix}{}", item.as_ref().trim());
            if !values.contains(&value) && values.len() <= MAX_VARIANTS {
                values.push(value);
            }
        }
        Ok(Self { flag, values })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::measuring::parsed;

    /// Each variant's name and flags.
    fn crossed(words: &[&str], named: &[(&str, &str)]) -> Result<Vec<String>> {
        let named = Vec::from_iter(named.iter().map(|(name, flags)| Variant {
            name: (*name).to_owned(),
            engine: Engine::Flags(Flags::parse(flags).unwrap()),
            env: Environment::new(),
        }));
        let shown = |variant: &Variant| match &variant.engine {
            Engine::Flags(flags) => format!("{}: {flags}", variant.name),
            Engine::Command(_) => unreachable!(),
        };
        Ok(cross(&parsed(words), &named, &["ir".to_owned()])?.iter().map(shown).collect())
    }

    #[test]
    fn lists_are_crossed_and_only_swept_keys_are_named() {
        let variants = crossed(&["--set=a=1,2,1", "--set=fixed=0", "--mode=x, y", "--eager"], &[]).unwrap();
        assert_eq!(variants.len(), 4);
        assert_eq!(variants[1], "ir x a=2: --eager --backend=ir --mode=x --set=a=2 --set=fixed=0");
    }

    #[test]
    fn a_suites_configurations_take_the_sweep_where_they_leave_room() {
        let variants = crossed(&["--backend=ir,llvm"], &[("plain", "--backend interp"), ("bare", "--passes none")]);
        let expected = [
            "plain: --backend=interp",
            "bare ir: --backend=ir --passes=none",
            "bare llvm: --backend=llvm --passes=none",
        ];
        assert_eq!(variants.unwrap(), expected);
    }

    #[test]
    fn a_mistaken_sweep_is_refused() {
        let error = |words| crossed(words, &[]).unwrap_err().to_string();
        assert!(error(&["--set=a=1,2,3,4,5,6,7,8,9", "--set=b=1,2,3,4,5,6,7,8"]).contains("more than 64"));
        assert!(error(&["--set=a=1", "--set=a=2"]).contains("names `a` twice"));
        assert!(error(&["--set=a=1,"]).contains("has an empty value"));
    }
}
