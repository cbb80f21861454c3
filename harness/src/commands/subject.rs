//! What `dump` and `explain` run in their own process: a script, a built-in workload, or one request of a site.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use tempfile::TempDir;

use crate::cli::flags::IniSetting;
use crate::cli::ini_setting;
use crate::cli::measuring::MAX_ITERATIONS;
use crate::cli::sites::SiteFlags;
use crate::engine::inspect::{self, Probe};
use crate::engine::requests::{Repeats, Site};
use crate::engine::{EngineOptions, Instruments};
use crate::measure::sites::{self, Oracle, Replayer};
use crate::measure::workloads::embedded::{self, Embedded};
use crate::measure::workloads::libraries::LibraryCache;
use crate::measure::{Program, Selection};

/// For the processes that build a site and find out its response.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Debug, Args)]
pub(crate) struct SubjectArgs {
    /// Change a php.ini setting
    #[arg(short = 'd', value_name = "KEY=VALUE", value_parser = ini_setting)]
    ini: Vec<IniSetting>,
    /// How many times a workload's closure is called
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=MAX_ITERATIONS))]
    iterations: u32,
    /// A PHP file; a built-in workload or request, as in `twig` or `symfony/post`; or `sites` or a suite, with --only
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The script's own arguments; put `--` before any that looks like a flag of jitlab
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
    #[command(flatten)]
    sites: SiteFlags,
}

impl SubjectArgs {
    pub(crate) fn is_request(&self) -> bool {
        self.sites.is_suite(&self.file)
    }
}

pub(crate) struct Subject {
    pub(crate) name: String,
    kind: Kind,
    ini: Vec<IniSetting>,
    /// Of the closure's calls, or of the requests.
    count: u32,
}

enum Kind {
    /// The folder holds the built-in workloads, if it is one.
    Script {
        file: PathBuf,
        args: Vec<OsString>,
        folder: Option<TempDir>,
    },
    Request(Box<Program>),
}

impl Subject {
    pub(crate) fn of(SubjectArgs { ini, iterations, file, args, sites }: SubjectArgs) -> Result<Self> {
        let name = file.display().to_string();
        let workload = embedded::workloads().find(|workload| workload.name == name && !file.exists());
        let is_site = sites.is_suite(&file);
        ensure!(is_site || sites.only.is_empty(), "--only chooses a site's request; give `sites` or a suite file");
        if let Some(stray) = args.first().filter(|_| is_site || workload.is_some()) {
            bail!("`{name}` takes no arguments, and `{}` is no flag of this command", stray.display());
        }
        if is_site {
            let (name, program) = prepare_request(&file, &sites, &ini)?;
            return Ok(Self { name, kind: Kind::Request(program.into()), ini, count: sites.requests });
        }
        let kind = workload.map_or(Ok(Kind::Script { file, args, folder: None }), unpack)?;
        Ok(Self { name, kind, ini, count: iterations })
    }

    /// Nothing for a request, which has many.
    pub(crate) fn file(&self) -> Option<&Path> {
        match &self.kind {
            Kind::Script { file, .. } => Some(file),
            Kind::Request(_) => None,
        }
    }

    /// Where a built-in workload has been written.
    pub(crate) fn folder(&self) -> Option<&Path> {
        match &self.kind {
            Kind::Script { folder, .. } => folder.as_ref().map(TempDir::path),
            Kind::Request(_) => None,
        }
    }

    /// With a probe, the count is run twice: once to warm up, and once for the probe. Tells whether PHP ended well.
    pub(crate) fn run(
        &self,
        options: &EngineOptions,
        instruments: Instruments,
        probe: Option<&dyn Probe>,
    ) -> Result<bool> {
        let repeats = Repeats { warmup: self.count, timed: if probe.is_some() { self.count } else { 0 } };
        match &self.kind {
            Kind::Script { file, args, .. } => {
                let script = inspect::Script { file, args, ini: &self.ini };
                inspect::run(options, script, repeats, instruments, probe)
            }
            Kind::Request(program) => self.serve(program, options, repeats, instruments, probe).map(|_| true),
        }
    }

    /// A request is served once, to see which files it runs.
    pub(crate) fn files(&self, options: &EngineOptions) -> Result<Vec<PathBuf>> {
        match &self.kind {
            Kind::Script { file, .. } => Ok(vec![file.clone()]),
            Kind::Request(program) => {
                self.serve(program, options, Repeats { warmup: 1, timed: 0 }, Instruments::default(), None)
            }
        }
    }

    /// A wrong response is only a warning, since its code is then worth seeing.
    fn serve(
        &self,
        program: &Program,
        options: &EngineOptions,
        repeats: Repeats,
        instruments: Instruments,
        probe: Option<&dyn Probe>,
    ) -> Result<Vec<PathBuf>> {
        let input = &program.input;
        let request = input.request.as_ref().expect("it was chosen among requests");
        // SAFETY: these commands start no thread, and those that read their children's output have been joined.
        unsafe { request.give_to_this_process(&input.file)? };
        let ini = sites::settings(&input.ini);
        let visit = inspect::visit(options, Site { script: &input.file, ini: &ini }, repeats, instruments, probe)?;
        if let Err(fault) = program.check_responses(visit.responses.iter().map(Vec::as_slice)) {
            tell!("warning: {}: {fault:#}", self.name);
        }
        Ok(visit.files)
    }
}

fn prepare_request(word: &Path, flags: &SiteFlags, ini: &[IniSetting]) -> Result<(String, Program)> {
    let is_suite = word.exists() || word.as_os_str() == sites::SUITE || crate::measure::is_suite_file(word);
    let sources = if is_suite {
        Selection::requests(&[word.to_owned()], &flags.only, ini)?
    } else {
        Selection::requests(&[sites::SUITE.into()], &[word.display().to_string()], ini)?
    };
    let [source] = &sources[..] else {
        let names = Vec::from_iter(sources.iter().map(|source| source.name.as_str()));
        bail!("choose one request{}: {}", if is_suite { " with --only" } else { "" }, names.join(", "));
    };
    Ok((source.name.clone(), Replayer::new(TIMEOUT)?.prepare(source, Oracle::Stored)?))
}

/// Writes a built-in workload out, and fetches its libraries.
fn unpack(workload: Embedded) -> Result<Kind> {
    let folder = TempDir::with_prefix("jitlab-").context("could not make a temporary folder")?;
    embedded::unpack(folder.path()).context("could not unpack the embedded workloads")?;
    let mut libraries = LibraryCache::from_environment()?;
    let (packages, known) = workload.packages();
    if libraries.provide(&packages)? != known {
        libraries.provide(&workload.newer_packages())?;
    }
    // SAFETY: as in `Subject::serve`.
    unsafe { std::env::set_var("PHP_LIBS", libraries.folder()) };
    Ok(Kind::Script { file: folder.path().join(workload.file()), args: Vec::new(), folder: Some(folder) })
}
