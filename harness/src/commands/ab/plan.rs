//! Turns two sides and the engine flags into pairs of configurations.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cli::flags::Flags;
use crate::cli::measuring::{AbArgs, Metric};
use crate::cli::sides::{Program, Side};
use crate::measure::php::{Jit, Php};
use crate::measure::revision::{Builder, Recipe, Source};
use crate::measure::sweep::{self, Engine, Variant};
use crate::measure::{Configuration, Defaults, Experiment, Runner, Selection, host};
use crate::render::text::printable;
use crate::results::{AbEntry, ComparisonEntry};

/// What `--quick` measures: a tight kernel and a real library. Each costs six processes under Callgrind.
const QUICK_WORKLOADS: [&str; 2] = ["heapsort", "parsedown"];
const SIDE_NAMES: [&str; 2] = ["a", "b"];

/// One way of running both sides.
pub(super) struct Pairing {
    pub(super) name: String,
    pub(super) engines: [Engine; 2],
    env: BTreeMap<String, String>,
}

/// What a run asks of a side that is built for it.
#[derive(Clone, Copy)]
struct Needs {
    rebuild: bool,
    sites: bool,
    counts: bool,
}

pub(super) fn plan(args: &AbArgs) -> Result<Experiment> {
    let flags = &args.run;
    let sides = args.sides.sides()?;
    let selection = Selection::new(flags, &QUICK_WORKLOADS)?;
    let pairings = pairings(&sides, sweep::cross(&flags.sweep, &selection.variants, &[])?)?;
    let (a, b) = (describe(&sides[0])?, describe(&sides[1])?);

    let counts = flags.metrics.contains(&Metric::Instructions);
    let needs = Needs {
        // A second build takes minutes, and only instruction counts are fine enough to show its effect.
        rebuild: !flags.quick && counts,
        sites: selection.workloads.iter().any(|source| source.is_request()),
        counts,
    };
    let by_side = [
        configurations(&sides[0], 0, &pairings, needs)?,
        configurations(&sides[1], 1, &pairings, Needs { rebuild: false, ..needs })?,
    ];
    let comparison = |(place, pairing): (usize, &Pairing)| ComparisonEntry {
        name: pairing.name.clone(),
        a: by_side[0][place].name.clone(),
        b: by_side[1][place].name.clone(),
    };
    let comparisons = pairings.iter().enumerate().map(comparison).collect();

    let (timed_iterations, precision) = if flags.quick { (3, 2.0) } else { (5, 1.0) };
    // An outside command's count holds the randomness of its start-up, which two processes show too little of.
    let has_outsider = sides.iter().any(|side| matches!(side.program, Program::Command(_)));
    let counted_processes = if flags.quick && !has_outsider { 2 } else { 3 };
    Ok(Experiment {
        workloads: selection.workloads,
        has_only_requests: selection.has_only_requests,
        configurations: by_side.concat(),
        baseline: 0,
        ab: Some(AbEntry { a, b, comparisons }),
        defaults: Defaults {
            timed_iterations,
            timed_processes: 10,
            precision_percent: Some(precision),
            counted_processes,
        },
        versions: BTreeMap::new(),
    })
}

/// Each variant gives a pairing with the JIT off and one with it on, unless a side has already settled that.
pub(super) fn pairings(sides: &[Side; 2], variants: Vec<Variant>) -> Result<Vec<Pairing>> {
    let has_jitlab = sides.iter().any(|side| !matches!(side.program, Program::Command(_)));
    let mut pairings = Vec::<Pairing>::new();
    for variant in variants {
        let Engine::Flags(common) = &variant.engine else {
            tell!("note: `{}` is an outside command, which only `jitlab bench` measures", variant.name);
            continue;
        };
        ensure!(has_jitlab || *common == Flags::default(), "engine flags mean nothing to two outside commands");
        let engines = sides.each_ref().map(|side| match &side.program {
            Program::Command(words) => Engine::Command(words.clone()),
            _ => Engine::Flags(common.overridden_by(&side.flags)),
        });
        let switched = |jit| Some([with_jit(&engines[0], jit)?, with_jit(&engines[1], jit)?]);
        let rows = match switched(Jit::Off) {
            Some(off) => vec![("JIT off", Some(off)), ("JIT on", switched(Jit::Tracing))],
            None => vec![("", Some(engines))],
        };
        for (suffix, engines) in rows.into_iter().filter_map(|(suffix, engines)| Some((suffix, engines?))) {
            if pairings.iter().all(|earlier| earlier.engines != engines || earlier.env != variant.env) {
                let name = [variant.name.as_str(), suffix].into_iter().filter(|part| !part.is_empty());
                let name = Some(Vec::from_iter(name).join(", ")).filter(|name| !name.is_empty());
                pairings.push(Pairing {
                    name: name.unwrap_or("as given".to_owned()),
                    engines,
                    env: variant.env.clone(),
                });
            }
        }
    }
    ensure!(!pairings.is_empty(), "the suite has no configuration with engine flags");
    Ok(pairings)
}

/// Gives nothing for an engine that cannot be switched so. With its JIT on, jitlab uses its own default back end.
fn with_jit(engine: &Engine, jit: Jit) -> Option<Engine> {
    match engine {
        Engine::Flags(flags) if flags.backend().is_some() => None,
        Engine::Flags(flags) if jit == Jit::Off => Some(Engine::Flags(flags.clone().with("--backend", Some("interp")))),
        Engine::Flags(_) => Some(engine.clone()),
        Engine::Command(words) => Php::switchable(words)?.with_opcache(jit).map(Engine::Command),
    }
}

/// One side of each pairing. Builds the side if need be, and has it check its flags.
fn configurations(side: &Side, place: usize, pairings: &[Pairing], needs: Needs) -> Result<Vec<Configuration>> {
    // Both sides get the same cargo features, or their start-up would differ.
    let mut engines = pairings.iter().flat_map(|pairing| &pairing.engines);
    let llvm = engines.any(|engine| matches!(engine, Engine::Flags(flags) if flags.needs_llvm()));
    let recipe = Recipe { llvm, sqlite: needs.sites, rebuild: false };
    let binary = side.jitlab(recipe)?;
    if let (Program::Built(source), Some(binary), true) = (&side.program, &binary, needs.sites) {
        require_sites(source, binary, needs.counts)?;
    }
    let rebuilds = needs.rebuild && matches!(side.program, Program::Built(_));
    let rebuilt = if rebuilds { side.jitlab(Recipe { rebuild: true, ..recipe })? } else { None };

    let configuration = |pairing: &Pairing| {
        let runner = match pairing.engines[place].clone() {
            Engine::Command(words) => Runner::Command(words),
            Engine::Flags(flags) => {
                let binary = binary.clone().expect("a side with flags is a jitlab");
                flags.check_with(&binary).with_context(|| format!("side {}", SIDE_NAMES[place]))?;
                Runner::Jitlab { binary, rebuilt: rebuilt.clone(), flags }
            }
        };
        let name = format!("{} ({})", SIDE_NAMES[place], pairing.name);
        Ok(Configuration { name, runner, env: pairing.env.clone(), peer: None })
    };
    pairings.iter().map(configuration).collect()
}

/// Asks a build whether it takes the command line that serves a site.
fn require_sites(source: &Source, binary: &Path, counts: bool) -> Result<()> {
    let takes = |flags: &[&str]| host::answer(Command::new(binary).arg("cgi").args(flags).arg("--help")).is_ok();
    ensure!(takes(&[]), "{source} has no `jitlab cgi`, which sites need; compare a later revision, or other workloads");
    ensure!(
        !counts || takes(&["--count-phases=all"]),
        "{source} cannot count the instructions of a request; compare a later revision, or give --metrics wall,compile"
    );
    Ok(())
}

/// A branch moves on, so the commit is given too.
fn describe(side: &Side) -> Result<String> {
    let mut text = printable(&side.to_string());
    if let Program::Built(Source::Revision(revision)) = &side.program {
        text += &format!(" (commit {:.12})", Builder::here()?.commit(revision)?);
    }
    Ok(text)
}
