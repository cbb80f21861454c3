//! One way of running PHP that an experiment measures.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::cli::flags::Flags;
use crate::engine::Tiers;
use crate::results::ConfigurationEntry;

const UNOPTIMIZED: &str = "the unoptimized interpreter";

pub(crate) type Environment = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Configuration {
    pub(crate) name: String,
    pub(crate) runner: Runner,
    pub(crate) env: Environment,
    pub(crate) peer: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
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

    pub(super) fn of_jitlab(name: String, binary: &Path, flags: Flags) -> Self {
        let runner = Runner::Jitlab { binary: binary.to_owned(), rebuilt: None, flags };
        Self { name, runner, env: Environment::new(), peer: None }
    }

    pub(super) fn unoptimized(jitlab: &Path) -> Self {
        Self::of_jitlab(UNOPTIMIZED.to_owned(), jitlab, Flags::reference())
    }

    /// What says how a user's file behaves on this configuration: the unoptimized interpreter, with the same `-d` and
    /// environment. An outside command has no reference of its own.
    pub(super) fn reference(&self, jitlab: &Path) -> Option<Self> {
        let Runner::Jitlab { flags, .. } = &self.runner else { return None };
        let flags = Flags::reference().overridden_by(&flags.ini_only());
        Some(Self { env: self.env.clone(), ..Self::of_jitlab(UNOPTIMIZED.to_owned(), jitlab, flags) })
    }

    pub(super) fn is_jitlab(&self) -> bool {
        matches!(self.runner, Runner::Jitlab { .. })
    }

    pub(super) fn has_compiler_thread(&self) -> bool {
        let Runner::Jitlab { flags, .. } = &self.runner else { return false };
        flags.options().is_ok_and(|options| options.has_compiler_thread())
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
            Runner::Twin => (crate::measure::process::launch::C_COMPILER.map(str::to_owned).into(), None),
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
