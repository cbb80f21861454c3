//! Serves a site's request in this process, so that its code can be shown.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use jitlab_jit::Watcher;

use crate::cli::sites::SiteFlags;
use crate::engine::requests::Site;
use crate::engine::{EngineOptions, inspect};
use crate::measure::sites::{self, Oracle, Replayer};
use crate::measure::{Program, Selection};

/// For the processes that build the site and find out its response.
const TIMEOUT: Duration = Duration::from_secs(600);

pub(super) struct ChosenRequest {
    pub(super) name: String,
    program: Program,
}

impl ChosenRequest {
    pub(super) fn of(suite: &Path, flags: &SiteFlags) -> Result<Self> {
        let sources = Selection::requests(&[suite.to_owned()], &flags.only, &[])?;
        let [source] = &sources[..] else {
            let names = Vec::from_iter(sources.iter().map(|source| source.name.as_str()));
            bail!("choose one request with --only: {}", names.join(", "));
        };
        Ok(Self { name: source.name.clone(), program: Replayer::new(TIMEOUT)?.prepare(source, Oracle::Stored)? })
    }

    /// Gives the files that the request ran. A wrong response is only a warning, since its code is then worth seeing.
    pub(super) fn serve(&self, options: &EngineOptions, count: u32, watchers: Vec<Watcher>) -> Result<Vec<PathBuf>> {
        let input = &self.program.input;
        let request = input.request.as_ref().expect("it was chosen among requests");
        // SAFETY: `dump` starts no thread, and those that read its children's output have been joined.
        unsafe { request.give_to_this_process(&input.file)? };
        let ini = sites::settings(&input.ini);
        let visit = inspect::visit(options, Site { script: &input.file, ini: &ini }, count, watchers)?;
        if let Err(fault) = self.program.check_responses(visit.responses.iter().map(Vec::as_slice)) {
            tell!("warning: {}: {fault:#}", self.name);
        }
        Ok(visit.files)
    }
}
