//! `jitlab explain`: runs some PHP, and says which lines cost most and why.
//!
//! The JIT keeps [evidence](jitlab_jit::evidence) of its decisions, and its code says where it is. The [`sampler`]
//! looks at that from a timer, [`profile`] adds both up, and [`screen`] and [`page`] show the result.

mod page;
mod profile;
mod reasons;
mod regions;
mod sampler;
mod screen;

use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jitlab_jit::evidence::SharedEvidence;
use jitlab_vm::Vm;

use self::profile::{Code, Profile};
use self::sampler::Sampler;
use self::screen::Sources;
use super::subject::{Subject, SubjectArgs};
use crate::cli::{EngineFlags, output};
use crate::engine::inspect::Probe;
use crate::engine::{Instruments, Tiers};

#[derive(Debug, Args)]
pub(crate) struct ExplainArgs {
    /// Also write a page with a flame graph, and each hot region from source to machine code
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    engine: EngineFlags,
}

struct Profiler {
    sampler: Sampler,
    evidence: SharedEvidence,
    profile: RefCell<Profile>,
}

impl Probe for Profiler {
    fn start(&self, vm: &Vm) {
        self.sampler.start(vm);
    }

    fn end_request(&self, vm: &Vm) {
        let mut profile = self.profile.borrow_mut();
        let mut evidence = self.evidence.borrow_mut();
        self.sampler.pause();
        profile.add_evidence(&mut evidence);
        let code = Code::of(vm);
        if !self.sampler.take(|sample| profile.add_sample(&sample, &code, &evidence)) {
            tell!("warning: the room for samples ran out, so the figures are of the start of the run");
        }
    }
}

pub(crate) fn explain(ExplainArgs { html, subject, engine }: ExplainArgs) -> Result<ExitCode> {
    let options = engine.options()?;
    ensure!(
        options.backend != Tiers::interpreter(),
        "the interpreter decides nothing to explain; choose another --backend"
    );
    let subject = Subject::of(subject)?;
    let page = html.map(|path| open_page(&path, &subject).map(|file| (path, file))).transpose()?;
    let sampler = Sampler::new().context("could not start sampling")?;
    let profiler = Profiler { sampler, evidence: SharedEvidence::default(), profile: RefCell::default() };
    let regions = Rc::default();
    let instruments = Instruments {
        watchers: Vec::from_iter(
            page.is_some().then(|| regions::watcher(profiler.evidence.clone(), Rc::clone(&regions))),
        ),
        evidence: Some(profiler.evidence.clone()),
        on_phase: sampler::note_phase,
    };
    let folder = subject.folder().map_or_else(std::env::current_dir, |folder| Ok(folder.to_owned()));
    let has_succeeded = subject.run(&options, instruments, Some(&profiler))?;
    // The script may have gone elsewhere, and paths are shown from the current folder.
    folder.and_then(std::env::set_current_dir).ok();

    let profile = profiler.profile.into_inner();
    let mut sources = Sources::default();
    output::print_text(&screen::text(&subject.name, &profile, &mut sources))?;
    if let Some((path, mut file)) = page {
        let html = page::html(&subject.name, &profile, &regions.borrow(), &mut sources);
        let written = file.set_len(0).and_then(|()| file.write_all(html.as_bytes()));
        written.with_context(|| format!("could not write {}", path.display()))?;
    }
    ensure!(has_succeeded, "{} failed, so this may not be all of its work", subject.name);
    Ok(ExitCode::SUCCESS)
}

/// It is opened before the run, so that a bad path does not waste one, and emptied only after it.
fn open_page(path: &Path, subject: &Subject) -> Result<File> {
    let real = |path: &Path| path.canonicalize().ok();
    let is_script = real(path).is_some_and(|page| subject.file().and_then(real) == Some(page));
    ensure!(!is_script, "--html names the script itself; give it a file of its own");
    let file = File::options().write(true).create(true).truncate(false).open(path);
    file.with_context(|| format!("could not write {}", path.display()))
}
