//! `jitlab check`: runs scripts on every back end and mode, and reports each that does what it should not.

mod expectation;
mod mirror;
mod phpt;
mod sites;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use self::expectation::Expectation;
use self::mirror::Mirror;
use self::phpt::Prepared;
use self::sites::Requests;
use crate::cli::flags::Flags;
use crate::cli::measuring::SweepFlags;
use crate::cli::sites::SiteFlags;
use crate::cli::{ini_setting, inputs, output};
use crate::commands::trial::{Outcome, Trial};
use crate::engine::Tiers;
use crate::measure::php::Php;
use crate::measure::sweep::{self, Engine};
use crate::render::text::{counted, printable};

#[derive(Debug, Args)]
#[command(after_help = "Example: jitlab check --php php --set guard-stress=0,7 tests/")]
pub(crate) struct CheckArgs {
    /// .php and .phpt files, folders to search for them, `sites`, or a suite's .toml file that has sites
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The arguments of each .php file, after `--`
    #[arg(value_name = "ARGS", last = true)]
    script_args: Vec<OsString>,
    /// Change a php.ini setting
    #[arg(short = 'd', value_name = "KEY=VALUE", value_parser = ini_setting)]
    ini: Vec<(String, String)>,
    /// Compare with what this PHP binary does [default: the expected output, or else the unoptimized interpreter]
    #[arg(long, value_name = "PATH")]
    php: Option<PathBuf>,
    /// Compare with the unoptimized interpreter, even where there is an expected output
    #[arg(long, conflicts_with = "php")]
    ignore_expected: bool,
    /// A run that takes longer has gone wrong; that of a site gets ten times as long
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// How many files to check at a time [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    sweep: SweepFlags,
    #[command(flatten)]
    sites: SiteFlags,
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    File(&'a Path),
    Request(&'a Requests, usize),
}

/// What became of one subject.
#[derive(Default)]
struct Verdict {
    /// Why it was not checked.
    skipped: Option<String>,
    /// For each way of going wrong, the configurations that did.
    faults: BTreeMap<String, Vec<String>>,
    has_compiled: bool,
    has_taken_exit: bool,
}

/// What a run is compared with.
enum Standard {
    Expected(Expectation),
    Outcome(Box<Outcome>),
}

pub(crate) fn check(mut args: CheckArgs) -> Result<ExitCode> {
    let (suites, paths): (Vec<_>, Vec<_>) = args.paths.iter().cloned().partition(|path| args.sites.is_suite(path));
    ensure!(
        args.sites.only.is_empty() || !suites.is_empty(),
        "--only chooses among sites; add `sites` or a suite file"
    );
    let files = inputs::files_among(&paths, &["php", "phpt"])?;
    let checker = Checker {
        php: args.php.as_deref().map(Php::at).transpose()?,
        configurations: configurations(&mut args.sweep)?,
        mirror: Mirror::around(files.iter().filter(|file| is_phpt(file)))?,
        args: &args,
    };
    let requests = (!suites.is_empty()).then(|| Requests::prepare(&suites, &args, checker.php.as_ref())).transpose()?;
    let mut subjects = Vec::from_iter(files.iter().map(|file| Subject::File(file)));
    subjects.extend(requests.iter().flat_map(|all| (0..all.count()).map(move |place| Subject::Request(all, place))));

    let jobs = args.jobs.map_or_else(std::thread::available_parallelism, Ok)?.get().min(subjects.len());
    let (next, (sender, receiver)) = (AtomicUsize::new(0), mpsc::channel());
    let verdicts = std::thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, jobs) {
            let mut queue = std::iter::from_fn(|| subjects.get(next.fetch_add(1, Ordering::Relaxed)));
            let checker = &checker;
            scope.spawn(move || queue.try_for_each(|&subject| sender.send((subject, checker.verdict(subject))).ok()));
        }
        let report = |(subject, verdict): (_, Verdict)| output::print_text(&verdict.lines(subject)).map(|()| verdict);
        receiver.into_iter().map(report).collect::<Result<Vec<_>>>()
    })?;
    let count = |has: fn(&Verdict) -> bool| verdicts.iter().filter(|verdict| has(verdict)).count();
    let wrong = count(|it| !it.faults.is_empty());
    let kinds = [(files.len(), "file"), (subjects.len() - files.len(), "request")];
    let kinds = Vec::from_iter(kinds.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| counted(count, noun)));
    output::print_text(&format!(
        "{} on {}: {wrong} wrong, {} skipped. {} reached compiled code, and {} took an exit from it.\n",
        kinds.join(" and "),
        counted(checker.configurations.len(), "configuration"),
        count(|it| it.skipped.is_some()),
        count(|it| it.has_compiled),
        count(|it| it.has_taken_exit),
    ))?;
    if wrong > 0 && !files.is_empty() {
        tell!("`jitlab bisect FLAGS FILE` finds the pass or the region at fault.");
    }
    Ok(if wrong == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Unless modes are named: both, and `--eager` too, since few tests get hot.
fn configurations(sweep: &mut SweepFlags) -> Result<Vec<Flags>> {
    let modes = std::mem::take(&mut sweep.modes);
    let manners = match (&modes[..], sweep.eager) {
        ([], true) => vec![("--eager", None)],
        ([], false) => vec![("--mode", Some("function")), ("--mode", Some("tracing")), ("--eager", None)],
        _ => modes.iter().map(|mode| ("--mode", Some(mode.as_str()))).collect(),
    };
    let mut all = Vec::new();
    for variant in sweep::cross(sweep, &[], &Tiers::usual_names())? {
        let Engine::Flags(flags) = variant.engine else { continue };
        match flags.backend() {
            Some("interp") => all.push(flags),
            _ => all.extend(manners.iter().map(|&(name, value)| flags.clone().with(name, value))),
        }
    }
    all.iter().try_for_each(|flags| flags.options().map(drop)).map(|()| all)
}

fn is_phpt(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("phpt"))
}

struct Checker<'a> {
    args: &'a CheckArgs,
    php: Option<Php>,
    configurations: Vec<Flags>,
    mirror: Mirror,
}

impl Checker<'_> {
    fn verdict(&self, subject: Subject) -> Verdict {
        let verdict = match subject {
            Subject::File(file) => self.verdict_on_file(file),
            Subject::Request(requests, place) => requests.verdict(place, &self.configurations),
        };
        let unusable = |error| Verdict { faults: [(format!("{error:#}"), Vec::new())].into(), ..Verdict::default() };
        let mut verdict = verdict.unwrap_or_else(unusable);
        verdict.faults.values_mut().filter(|all| all.len() == self.configurations.len().max(2)).for_each(Vec::clear);
        verdict
    }

    fn verdict_on_file(&self, file: &Path) -> Result<Verdict> {
        let skipped = |reason| Ok(Verdict { skipped: Some(reason), ..Verdict::default() });
        let timeout = Duration::from_secs(self.args.timeout.into());
        let common = Trial { ini: self.args.ini.clone(), timeout, ..Trial::default() };
        let (trial, expected) = if is_phpt(file) {
            // A hook reports on stderr, and that is no part of the test's output.
            let merges_stderr = self.args.sweep.hooks.is_empty();
            match phpt::prepare(file, &self.mirror, common)? {
                Prepared::Ready(trial, expectation) => (Trial { merges_stderr, ..trial }, Some(expectation)),
                Prepared::Skipped(reason) => return skipped(reason),
            }
        } else {
            let beside = Some(file.with_extension("out")).filter(|path| path.is_file());
            let expected = beside.map(fs::read).transpose().context("could not read its .out file")?;
            let script = if file.to_string_lossy().starts_with('-') { Path::new(".").join(file) } else { file.into() };
            let script_and_args = [&[script.into()], &self.args.script_args[..]].concat();
            let trial = Trial { script_and_args, ..common };
            (trial, expected.as_deref().map(Expectation::exactly))
        };
        let reference = || self.php.as_ref().map_or_else(|| trial.on(&Flags::reference()), |it| Ok(trial.on_php(it)));
        let standard = match expected.filter(|_| self.args.php.is_none() && !self.args.ignore_expected) {
            Some(expectation) => Standard::Expected(expectation),
            None => match reference()? {
                outcome if outcome.has_exited => Standard::Outcome(outcome.into()),
                outcome => anyhow::bail!("there is nothing to compare with: {}", outcome.ending),
            },
        };
        let mut verdict = Verdict::default();
        for flags in &self.configurations {
            let outcome = trial.on(flags)?;
            verdict.has_compiled |= outcome.stats.jit.regions_compiled > 0;
            verdict.has_taken_exit |= outcome.stats.jit.side_exits > 0;
            if let Some(fault) = standard.fault_of(&outcome) {
                verdict.faults.entry(fault).or_default().push(flags.to_string());
            }
        }
        if !verdict.faults.is_empty()
            && matches!(standard, Standard::Outcome(_))
            && let Some(change) = standard.fault_of(&reference()?)
        {
            return skipped(format!("it does not do the same twice: {change}"));
        }
        Ok(verdict)
    }
}

impl Standard {
    fn fault_of(&self, outcome: &Outcome) -> Option<String> {
        let difference = match self {
            Self::Outcome(right) => outcome.difference_from(right),
            Self::Expected(_) if !outcome.has_exited => Some(outcome.ending.clone()),
            Self::Expected(expectation) => expectation.fault_of(&outcome.stdout),
        };
        difference.or(fault_of_compiling(outcome.stats.jit.regions_failed))
    }
}

fn fault_of_compiling(regions_failed: u64) -> Option<String> {
    (regions_failed > 0).then(|| format!("{} failed to compile", counted(regions_failed as usize, "region")))
}

impl Verdict {
    /// A fault that all configurations share is given without them.
    fn lines(&self, subject: Subject) -> String {
        let name = match subject {
            Subject::File(file) => printable(&file.to_string_lossy()),
            Subject::Request(requests, place) => requests.name(place).to_owned(),
        };
        let skipped = self.skipped.iter().map(|reason| format!("skipped {name}: {}\n", printable(reason)));
        let faults = self.faults.iter().map(|(fault, configurations)| {
            let listed = String::from_iter(configurations.iter().map(|flags| format!("    with {flags}\n")));
            format!("WRONG {name}: {fault}\n{listed}")
        });
        skipped.chain(faults).collect()
    }
}
