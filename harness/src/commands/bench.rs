//! `jitlab bench`: every workload on each back end, and on the peers.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::cli::measuring::BenchArgs;
use crate::engine::Tiers;
use crate::measure::php::Php;
use crate::measure::sweep::{self, Engine};
use crate::measure::{self, Configuration, Defaults, Destination, Experiment, Runner, Selection, Tools};
use crate::render::text::suggestion;
use crate::results::peer;

/// What `--quick` measures: arrays, floats, objects, calls and a real library.
const QUICK_WORKLOADS: [&str; 5] = ["heapsort", "nbody", "raytracer", "recursion", "parsedown"];

pub(crate) fn bench(args: &BenchArgs) -> Result<ExitCode> {
    let tools = Tools::find()?;
    let out = Destination::of(&args.run)?;
    let (folder, failures) = plan(args, &tools)?.run(out, &args.run, tools)?;

    #[cfg(feature = "charts")]
    crate::report::after_bench(&folder, args.run.format)?;
    #[cfg(not(feature = "charts"))]
    tell!(
        "note: for the table and the charts, give {} to `jitlab report` from a build with the cargo feature `report`",
        folder.display()
    );

    ensure!(failures == 0, "{failures} of the measurements failed");
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn plan(args: &BenchArgs, tools: &Tools) -> Result<Experiment> {
    let selection = Selection::new(&args.run, &QUICK_WORKLOADS)?;
    let mut configurations = Vec::new();
    for variant in sweep::cross(&args.run.sweep, &selection.variants, &Tiers::usual_names())? {
        let runner = match variant.engine {
            Engine::Flags(flags) => {
                flags.options()?;
                Runner::Jitlab { binary: tools.jitlab.clone(), rebuilt: None, flags }
            }
            Engine::Command(words) => Runner::Command(words),
        };
        configurations.push(Configuration { name: variant.name, runner, env: variant.env, peer: None });
    }
    let mut versions = BTreeMap::new();
    if let Some(binary) = &args.php {
        let (version, peers) = Php::at(binary)?.peers();
        versions.insert("php".to_owned(), version);
        configurations.extend(peers);
    }
    if args.native {
        versions.insert("cc".to_owned(), measure::c_compiler_version()?);
        configurations.push(Configuration::peer(peer::C, Runner::Twin));
    }
    for (place, configuration) in configurations.iter().enumerate() {
        let is_unique = configurations[..place].iter().all(|earlier| earlier.name != configuration.name);
        ensure!(is_unique, "two configurations are named `{}`; rename the suite's", configuration.name);
    }

    let (timed_iterations, timed_processes) = if args.run.quick { (4, 3) } else { (10, 5) };
    Ok(Experiment {
        workloads: selection.workloads,
        has_only_requests: selection.has_only_requests,
        baseline: baseline(&configurations, selection.baseline.as_deref())?,
        configurations,
        ab: None,
        defaults: Defaults { timed_iterations, timed_processes, precision_percent: None, counted_processes: 1 },
        versions,
    })
}

/// The one that a suite names, or else the interpreter, or else PHP, or else the first.
fn baseline(configurations: &[Configuration], named: Option<&str>) -> Result<usize> {
    let Some(named) = named else {
        let interpreter = configurations.iter().position(|each| each.backend().as_deref() == Some("interp"));
        let php = configurations.iter().position(|each| each.peer == Some(peer::PHP));
        return Ok(interpreter.or(php).unwrap_or(0));
    };
    // A sweep adds to the name.
    let names = Vec::from_iter(configurations.iter().map(|each| each.name.as_str()));
    let place = names.iter().position(|&name| name == named);
    let place = place.or_else(|| names.iter().position(|name| name.starts_with(&format!("{named} "))));
    place.ok_or_else(|| anyhow::anyhow!("the baseline `{named}` is not measured; {}", suggestion(named, &names)))
}
