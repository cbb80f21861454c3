//! Runs a script in a child process, to compare what it does there with what it does elsewhere.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::cli::flags::{self, Flags, IniSetting};
use crate::engine::Stats;
use crate::measure::php::Php;
use crate::measure::process::child;
use crate::render::text::{printable, shortened};

/// A script, and all that it is given.
#[derive(Clone, Default)]
pub(crate) struct Trial {
    pub(crate) script_and_args: Vec<OsString>,
    pub(crate) ini: Vec<IniSetting>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) stdin: Option<PathBuf>,
    /// Whether what it writes to stderr counts as printed.
    pub(crate) merges_stderr: bool,
    pub(crate) timeout: Duration,
}

pub(crate) struct Outcome {
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    /// In words: an exit status, a signal or a time-out.
    pub(crate) ending: String,
    /// Whether the ending is an exit status.
    pub(crate) has_exited: bool,
    /// All zero if the engine wrote none.
    pub(crate) stats: Stats,
}

impl Trial {
    pub(crate) fn on(&self, flags: &Flags) -> Result<Outcome> {
        let stats = NamedTempFile::new().context("could not make a temporary file")?;
        let mut command = Command::new(std::env::current_exe()?);
        let outcome = self.run(command.args(["run", "--stats"]).arg(stats.path()).args(flags.words()));
        Ok(Outcome { stats: serde_json::from_slice(&fs::read(&stats)?).unwrap_or_default(), ..outcome })
    }

    pub(crate) fn on_php(&self, php: &Php) -> Outcome {
        self.run(Command::new(&php.words[0]).args(&php.words[1..]))
    }

    /// The command that [`Self::on`] runs, for a shell.
    pub(crate) fn command_line(&self, flags: &Flags) -> String {
        let words = ["jitlab", "run"].map(String::from).into_iter().chain(flags.words()).chain(self.ini_words());
        let words = words.chain(self.script_and_args.iter().map(|word| word.to_string_lossy().into_owned()));
        // The quoting library takes `=` for special, which it is only in a command's first word.
        let quoted = |word: String| {
            let parts = word.split('=').map(|part| shlex::try_quote(part).unwrap_or_default());
            Vec::from_iter(parts).join("=")
        };
        Vec::from_iter(words.map(quoted)).join(" ")
    }

    fn ini_words(&self) -> Vec<String> {
        flags::ini_words(&self.ini, &[])
    }

    fn finish(&self, command: &mut Command) -> Result<child::Finished> {
        command.args(self.ini_words()).args(&self.script_and_args).envs(self.env.iter().cloned());
        if let Some(file) = &self.stdin {
            child::feed(command, file)?;
        }
        if self.merges_stderr {
            child::merge_stderr(command);
        }
        child::run_to_any_end(command, self.timeout)
    }

    fn run(&self, command: &mut Command) -> Outcome {
        let (stdout, stderr, ending, has_exited) = match self.finish(command) {
            Ok(it) => (it.stdout, it.stderr, child::ending(it.status), it.status.code().is_some()),
            Err(error) => (Vec::new(), Vec::new(), format!("{error:#}"), false),
        };
        Outcome { stdout, stderr, ending, has_exited, stats: Stats::default() }
    }
}

impl Outcome {
    /// How this differs from the right outcome, if it does.
    pub(crate) fn difference_from(&self, right: &Self) -> Option<String> {
        let in_ending = (self.ending != right.ending).then(|| format!("{}, instead of {}", self.ending, right.ending));
        let in_output = || first_different_line(&self.stdout, &right.stdout);
        if self.has_exited { in_output().or(in_ending) } else { in_ending }
    }
}

pub(crate) fn first_different_line(printed: &[u8], right: &[u8]) -> Option<String> {
    let [mut printed, mut right] = [printed, right].map(|text| text.split_inclusive(|&byte| byte == b'\n'));
    let pairs = std::iter::repeat_with(|| (printed.next(), right.next())).take_while(|pair| *pair != (None, None));
    let (number, (printed, right)) = (1..).zip(pairs).find(|(_, (printed, right))| printed != right)?;
    Some(format!("line {number} is {}, instead of {}", shown_line(printed), shown_line(right)))
}

pub(crate) fn shown_line(line: Option<&[u8]>) -> String {
    let shown = |line: &[u8]| printable(&shortened(&String::from_utf8_lossy(line), 100));
    line.map_or_else(|| "the end".to_owned(), |line| format!("`{}`", shown(line)))
}
