//! Serves a site's requests outside any measurement, for the commands that look for faults.

use std::time::Duration;

use anyhow::Result;

use crate::cli::flags::Flags;
use crate::measure::php::Php;
use crate::measure::process::launch::{Launch, Launcher, Length, Stats};
use crate::measure::workloads::{Preparation, Program};
use crate::measure::{Configuration, Runner, Source, Tools};
use crate::results::peer;

/// What says which response is right.
#[derive(Clone, Copy)]
pub(crate) enum Oracle<'a> {
    /// The recipe or the suite file, or else the unoptimized interpreter.
    Stored,
    Interpreter,
    Php(&'a Php),
}

pub(crate) struct Replayer {
    tools: Tools,
    launcher: Launcher,
}

impl Replayer {
    pub(crate) fn new(timeout: Duration) -> Result<Self> {
        let tools = Tools::find()?;
        Ok(Self { launcher: Launcher::on_any_core(&tools, timeout)?, tools })
    }

    /// Builds the site of a request if need be, and finds out what the response must be.
    pub(crate) fn prepare(&mut self, source: &Source, oracle: Oracle) -> Result<Program> {
        let reference = match oracle {
            Oracle::Stored | Oracle::Interpreter => Configuration::unoptimized(&self.tools.jitlab),
            Oracle::Php(php) => Configuration::peer(peer::PHP, Runner::Command(php.words.clone())),
        };
        let mut preparation =
            Preparation { launcher: &self.launcher, tools: &mut self.tools, lengths: &[], wants_twins: false };
        preparation.request(&reference, source, matches!(oracle, Oracle::Stored))
    }

    /// Serves a request `count` times in one process. Fails unless every response is right.
    pub(crate) fn replay(&self, program: &Program, flags: &Flags, count: u32) -> Result<Stats> {
        let configuration = Configuration::of_jitlab(flags.to_string(), &self.tools.jitlab, flags.clone());
        let length = Length { warmup: 0, measured: count };
        let launch = Launch { configuration: &configuration, input: &program.input, length: Some(length), process: 0 };
        let (finished, stats) = self.launcher.native(launch)?;
        program.check(&finished.stdout, length)?;
        Ok(stats)
    }
}
