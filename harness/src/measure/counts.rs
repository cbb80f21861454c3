//! Keeps what Callgrind has counted, so that `ab` need not count again a side that has not changed.
//!
//! Only the built-in workloads are kept. Nothing says which files a user's workload reads, or whether they have changed.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::configuration::{Configuration, Runner};
use super::workloads::Workload;
use super::{Tools, cache, host};
use crate::results::{Findings, Protocol};

pub(super) struct CountCache {
    folder: PathBuf,
    /// What every count of the run depends on.
    setting: String,
    /// The digest of each binary.
    binaries: HashMap<PathBuf, String>,
}

impl CountCache {
    pub(super) fn new(tools: &Tools, protocol: &Protocol, configurations: &[Configuration]) -> Result<Self> {
        let mut binaries = HashMap::from([(tools.jitlab.clone(), host::digest(&fs::read(&tools.jitlab)?))]);
        for configuration in configurations {
            if let Runner::Jitlab { binary, rebuilt, .. } = &configuration.runner {
                for binary in rebuilt.iter().chain([binary]) {
                    if !binaries.contains_key(binary) {
                        binaries.insert(binary.clone(), host::digest(&fs::read(binary)?));
                    }
                }
            }
        }
        let valgrind = host::answer(Command::new(&tools.valgrind).arg("--version"))?;
        let method = (
            protocol.warmup,
            protocol.counted_iterations,
            protocol.counted_processes,
            protocol.simulates,
            protocol.explains,
        );
        // The running jitlab has the workloads and their driver, and reads the profiles.
        let setting = format!("{} {valgrind} {method:?} {}", binaries[&tools.jitlab], stamp(tools.libraries.folder()));
        Ok(Self { folder: tools.counts.clone(), setting, binaries })
    }

    /// What an earlier run has found, or else what `count` finds.
    pub(super) fn get_or_count(
        &self,
        workload: &Workload,
        configuration: &Configuration,
        process: u32,
        count: impl FnOnce() -> Result<Findings>,
    ) -> Result<Findings> {
        let (Runner::Jitlab { binary, rebuilt, flags }, true) = (&configuration.runner, workload.is_embedded) else {
            return count();
        };
        let builds = Vec::from_iter([binary].into_iter().chain(rebuilt).map(|binary| &self.binaries[binary]));
        let subject = (&workload.entry.name, &workload.entry.digest, process);
        let key = format!("{} {builds:?} {:?} {:?} {subject:?}", self.setting, flags.words(), configuration.env);
        let file = self.folder.join(host::digest(key.as_bytes())).with_extension("json");
        if let Some(kept) = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(kept);
        }
        let found = count()?;
        // A count that cannot be kept is only counted again, and so is one that is cut short.
        fs::create_dir_all(&self.folder).and_then(|()| fs::write(&file, serde_json::to_vec(&found)?)).ok();
        Ok(found)
    }
}

pub(super) fn folder() -> Result<PathBuf> {
    cache::folder("counts")
}

/// It changes when any file under the folder does.
fn stamp(folder: &Path) -> String {
    let files =
        walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten().filter(|it| it.file_type().is_file());
    let described = files.filter(|file| file.file_name() != ".lock").map(|file| {
        let status = file.metadata().ok().map(|status| (status.len(), status.modified().ok()));
        format!("{:?} {status:?}\n", file.path())
    });
    host::digest(String::from_iter(described).as_bytes())
}
