//! Checks every response of a site's requests, each served many times by one process.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::{CheckArgs, Verdict, fault_of_compiling};
use crate::cli::flags::Flags;
use crate::measure::php::Php;
use crate::measure::sites::{Oracle, Replayer};
use crate::measure::{Program, Selection};

/// A site has thousands of functions to compile.
const TIMEOUT_FACTOR: u32 = 10;

pub(super) struct Requests {
    replayer: Replayer,
    /// By name. An error is why one cannot be checked.
    programs: Vec<(String, Result<Program>)>,
    repeats: u32,
}

impl Requests {
    pub(super) fn prepare(suites: &[PathBuf], args: &CheckArgs, php: Option<&Php>) -> Result<Self> {
        let sources = Selection::requests(suites, &args.sites.only, &args.ini)?;
        let oracle = match php {
            Some(php) => Oracle::Php(php),
            None if args.ignore_expected => Oracle::Interpreter,
            None => Oracle::Stored,
        };
        let mut replayer = Replayer::new(Duration::from_secs(args.timeout.into()) * TIMEOUT_FACTOR)?;
        let programs = sources.iter().map(|source| (source.name.clone(), replayer.prepare(source, oracle))).collect();
        Ok(Self { replayer, programs, repeats: args.sites.requests })
    }

    pub(super) fn count(&self) -> usize {
        self.programs.len()
    }

    pub(super) fn name(&self, place: usize) -> &str {
        &self.programs[place].0
    }

    pub(super) fn verdict(&self, place: usize, configurations: &[Flags]) -> Result<Verdict> {
        let program = self.programs[place].1.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let mut verdict = Verdict::default();
        for flags in configurations {
            let fault = match self.replayer.replay(program, flags, self.repeats) {
                Ok(stats) => {
                    verdict.has_compiled |= stats.counter("regions_compiled") > 0;
                    verdict.has_taken_exit |= stats.counter("side_exits") > 0;
                    fault_of_compiling(stats.counter("regions_failed"))
                }
                Err(error) => Some(format!("{error:#}")),
            };
            if let Some(fault) = fault {
                verdict.faults.entry(fault).or_default().push(flags.to_string());
            }
        }
        Ok(verdict)
    }
}
