//! `jitlab bisect`: finds the one application of a pass, or the one compiled region, that makes a script go wrong.
//!
//! The engine does the same in every run, so it can be told to stop optimizing or compiling after so many steps.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use jitlab_bytecode::Function;
use jitlab_jit::{Optimizations, Watcher};

use crate::cli::flags::Flags;
use crate::cli::{EngineFlags, ini_setting, inputs, output};
use crate::commands::dump;
use crate::commands::trial::{Outcome, Trial};
use crate::engine::Backend;

/// Sets what `show-last` prints apart from what the script writes to stderr.
const FENCE: &str = "-----8<-----\n";
/// Far more steps than any program takes.
const MAX_STEPS: u32 = 1 << 26;

#[derive(Debug, Args)]
#[command(after_help = "Example: jitlab bisect --backend cranelift --mode tracing script.php")]
pub(crate) struct BisectArgs {
    /// Change a php.ini setting
    #[arg(short = 'd', value_name = "KEY=VALUE", value_parser = ini_setting)]
    ini: Vec<(String, String)>,
    /// A run that takes longer has gone wrong
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The script; everything after it is the script's own
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true)]
    script_and_args: Vec<OsString>,
    #[command(flatten)]
    engine: EngineFlags,
}

pub(crate) fn bisect(BisectArgs { ini, timeout, script_and_args, engine }: BisectArgs) -> Result<ExitCode> {
    let options = engine.options()?;
    let flags = Flags::of(&options);
    inputs::require_script(Path::new(&script_and_args[0]))?;
    let trial = Trial { script_and_args, ini, timeout: Duration::from_secs(timeout.into()), ..Trial::default() };
    let search = Search { right: trial.on(&Flags::reference())?, trial };
    ensure!(search.right.has_exited, "the unoptimized interpreter does not finish it: {}", search.right.ending);
    if let Some(change) = search.difference(&Flags::reference())? {
        bail!("the script does not do the same twice, even on the unoptimized interpreter: {change}");
    }
    let Some(difference) = search.difference(&flags)? else {
        bail!("with {flags} the script does the same as on the unoptimized interpreter; `jitlab check` tries others");
    };
    let interpreted = flags.clone().with("--backend", Some("interp"));
    let verdict = if search.is_wrong(&interpreted.clone().with("--passes", Some("none")))? {
        "It goes wrong with no pass and no region, so the cause is one of the interpreter's fast paths.\n".to_owned()
    } else if search.is_wrong(&interpreted)? {
        search.blame(&interpreted, "max-pass-runs")?
    } else if search.is_wrong(&interpreted.clone().with("--verify-types", None))? {
        let advice = "Compiled code relies on a wrong inference, which --verify-types names.\n";
        search.blame(&flags, "max-pass-runs")? + advice
    } else {
        let passes = options.jit_pipeline().map_err(anyhow::Error::msg)?;
        let pass = search.blame_jit_pass(&flags, &Vec::from_iter(passes.names()))?;
        search.blame(&flags, "max-regions")? + &pass + &search.hints(&flags)?
    };
    output::print_text(&format!("With {flags}, {difference}.\n\n{verdict}")).map(|()| ExitCode::SUCCESS)
}

struct Search {
    trial: Trial,
    right: Outcome,
}

impl Search {
    fn difference(&self, flags: &Flags) -> Result<Option<String>> {
        Ok(self.trial.on(flags)?.difference_from(&self.right))
    }

    fn is_wrong(&self, flags: &Flags) -> Result<bool> {
        Ok(self.difference(flags)?.is_some())
    }

    /// Describes a step before which all is well, and with which it is not. The tunable `limit` counts the steps.
    fn blame(&self, flags: &Flags, limit: &str) -> Result<String> {
        let limited = |steps: u32| flags.clone().with_pair("--set", limit, steps);
        ensure!(!self.is_wrong(&limited(0))?, "it goes wrong even with {limit}=0, so no pass or region is the cause");
        let (mut good, mut bad) = (0, 1);
        while !self.is_wrong(&limited(bad))? {
            ensure!(bad < MAX_STEPS, "it no longer goes wrong, so the fault does not repeat");
            (good, bad) = (bad, 2 * bad);
        }
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *if self.is_wrong(&limited(middle))? { &mut bad } else { &mut good } = middle;
        }
        let stderr = self.trial.on(&limited(bad).with_pair("--set", "show-last", "on"))?.stderr;
        let stderr = String::from_utf8_lossy(&stderr);
        let unfinished = format!("The engine fails during step {bad}:\n{stderr}");
        let shown = stderr.split(FENCE).nth(1).unwrap_or(&unfinished);
        let cause = shown.lines().next().unwrap_or_default();
        let [good, bad] = [good, bad].map(|steps| self.trial.command_line(&limited(steps)));
        Ok(format!("{}\n\n{cause}\nright: {good}\nwrong: {bad}\n", shown[cause.len()..].trim_matches('\n')))
    }

    /// Names the first pass over HIR with which it goes wrong. It says nothing if it goes wrong with none.
    fn blame_jit_pass(&self, flags: &Flags, passes: &[&str]) -> Result<String> {
        let with_first = |count: usize| {
            let list = if count == 0 { "none".to_owned() } else { passes[..count].join(",") };
            flags.clone().with("--jit-passes", Some(&list))
        };
        let mut count = 0;
        while count < passes.len() && !self.is_wrong(&with_first(count))? {
            count += 1;
        }
        let Some(culprit) = count.checked_sub(1) else { return Ok(String::new()) };
        let [right, wrong] = [culprit, count].map(|count| self.trial.command_line(&with_first(count)));
        let name = passes[culprit];
        Ok(format!(
            "\nIt begins with the JIT pass `{name}`, number {count} of the list.\nright: {right}\nwrong: {wrong}\n"
        ))
    }

    /// A fault that the back ends share is in lowering, and a switch that hides it says where.
    fn hints(&self, flags: &Flags) -> Result<String> {
        let (mut wrong, mut switches) = (Vec::new(), Vec::new());
        for backend in Backend::names() {
            wrong.extend(self.is_wrong(&flags.clone().with("--backend", Some(&backend)))?.then_some(backend));
        }
        for (name, ..) in Optimizations::DESCRIBED {
            switches.extend((!self.is_wrong(&flags.clone().with_pair("--set", name, "off"))?).then_some(name));
        }
        let line = |title, list: String| if list.is_empty() { list } else { format!("{title}: {list}\n") };
        Ok(line("Back ends that go wrong", wrong.join(", "))
            + &line("Right with any of these off", switches.join(", ")))
    }
}

pub(crate) fn show_pass(pass: &str, before: &Function, after: &Function) {
    let name = if after.name.is_empty() { "{main}".into() } else { String::from_utf8_lossy(&after.name) };
    let cause = format!("The cause is the pass `{pass}`, on {name} at line {}.", after.line.max(1));
    tell!("{FENCE}{cause}\nBefore:\n{before:#}\nAfter:\n{after:#}{FENCE}");
}

/// Prints the region with this number, counting from 1.
pub(crate) fn region_watcher(number: u32) -> Watcher {
    let mut count = 0;
    Box::new(move |compiled| {
        count += 1;
        if count == number {
            let name = compiled.unit.region().name();
            tell!("{FENCE}The cause is the region {name}.\n{}{FENCE}", dump::stages_of(compiled));
        }
    })
}
