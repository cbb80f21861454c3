//! One way of running PHP that an experiment measures.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::engine::Tiers;
use crate::flags::Flags;
use crate::results::ConfigurationEntry;

pub(crate) type Environment = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub(crate) struct Configuration {
    pub(crate) name: String,
    pub(crate) runner: Runner,
    pub(crate) env: Environment,
    pub(crate) peer: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) enum Runner {
    Jitlab {
        binary: PathBuf,
        /// Another build of the same source, which is counted once to widen the noise floor.
        rebuilt: Option<PathBuf>,
        flags: Flags,
    },
    /// An outside program and its arguments, to which a script is added.
    Command(Vec<String>),
    /// The workload's twin in C.
    Twin,
}

impl Configuration {
    pub(crate) fn peer(name: &'static str, runner: Runner) -> Self {
        Self { name: name.to_owned(), runner, env: Environment::new(), peer: Some(name) }
    }

    /// What says how a user's file behaves: our interpreter without the optimizer, unless only outsiders are measured.
    pub(super) fn reference(measured: &[Self], jitlab: &Path) -> Self {
        if !measured.iter().any(Self::is_jitlab) {
            return measured[0].clone();
        }
        let runner = Runner::Jitlab { binary: jitlab.to_owned(), rebuilt: None, flags: Flags::reference() };
        Self { name: "the unoptimized interpreter".to_owned(), runner, env: Environment::new(), peer: None }
    }

    pub(super) fn is_jitlab(&self) -> bool {
        matches!(self.runner, Runner::Jitlab { .. })
    }

    pub(crate) fn backend(&self) -> Option<String> {
        let Runner::Jitlab { flags, .. } = &self.runner else { return None };
        Some(flags.backend().map_or_else(|| Tiers::default().to_string(), str::to_owned))
    }

    pub(super) fn entry(&self) -> ConfigurationEntry {
        let (command, program) = match &self.runner {
            Runner::Jitlab { binary, flags, .. } => {
                ([vec!["jitlab".to_owned(), "run".to_owned()], flags.words()].concat(), Some(binary.as_path()))
            }
            Runner::Command(words) => (words.clone(), Some(Path::new(&words[0]))),
            Runner::Twin => (super::launch::C_COMPILER.map(str::to_owned).into(), None),
        };
        let file = program.and_then(|program| fs::metadata(program).ok());
        ConfigurationEntry {
            name: self.name.clone(),
            backend: self.backend(),
            peer: self.peer.map(str::to_owned),
            command,
            env: self.env.clone(),
            build: file.map(|file| format!("{} bytes, written at {}", file.len(), file.mtime())),
        }
    }
}
