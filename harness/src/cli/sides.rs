//! The two sides of a comparison: what `--a`, `--a-rev` and `--a-cmd` say, and the same for b.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::flags::{self, Flags};
use crate::measure::revision::{Builder, Recipe, Source};

#[derive(Debug, Args)]
#[command(next_help_heading = "Sides")]
pub(crate) struct SideArgs {
    /// The engine flags of side a, the baseline, as one argument: --a '--passes none'
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    a: Option<String>,
    /// Build side a from this git revision; with no --b-rev or --b-cmd, side b is the working tree
    #[arg(long, value_name = "REV")]
    a_rev: Option<String>,
    /// An outside command that runs PHP files, as side a
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["a", "a_rev"])]
    a_cmd: Option<String>,
    /// The engine flags of side b, the change
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    b: Option<String>,
    /// Build side b from this git revision
    #[arg(long, value_name = "REV")]
    b_rev: Option<String>,
    /// An outside command, as side b
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["b", "b_rev"])]
    b_cmd: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Program {
    /// The jitlab that is running.
    This,
    /// A jitlab built from the git checkout that holds the current folder.
    Built(Source),
    /// An outside program and its arguments.
    Command(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Side {
    pub(crate) program: Program,
    /// Empty for an outside command. Checked only for [`Program::This`].
    pub(crate) flags: Flags,
}

impl SideArgs {
    pub(crate) fn sides(&self) -> Result<[Side; 2]> {
        let given = [&self.a, &self.a_rev, &self.a_cmd, &self.b, &self.b_rev, &self.b_cmd];
        ensure!(
            given.iter().any(|flag| flag.is_some()),
            "say what to compare, as in `--a '--passes none' --b '--passes default'` or `--a-rev HEAD`"
        );
        Ok([
            self.side(&self.a, &self.a_rev, &self.a_cmd).context("side a")?,
            self.side(&self.b, &self.b_rev, &self.b_cmd).context("side b")?,
        ])
    }

    fn side(&self, flags: &Option<String>, revision: &Option<String>, command: &Option<String>) -> Result<Side> {
        let flags = Flags::parse(flags.as_deref().unwrap_or_default())?;
        let program = if let Some(command) = command {
            let words = flags::split_words(command)?;
            ensure!(!words.is_empty(), "the command is empty");
            Program::Command(words)
        } else if let Some(revision) = revision {
            Program::Built(Source::Revision(revision.clone()))
        } else if self.a_rev.is_some() || self.b_rev.is_some() {
            // The running binary may be stale, and has other cargo features.
            Program::Built(Source::WorkingTree)
        } else {
            flags.options()?;
            Program::This
        };
        Ok(Side { program, flags })
    }
}

impl Side {
    /// The side's jitlab, built if need be. An outside command has none.
    pub(crate) fn jitlab(&self, recipe: Recipe) -> Result<Option<PathBuf>> {
        match &self.program {
            Program::This => std::env::current_exe().map(Some).context("could not find the jitlab binary"),
            Program::Built(source) => Builder::here()?.build(source, recipe).map(Some),
            Program::Command(_) => Ok(None),
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let program = match &self.program {
            Program::This => "jitlab".to_owned(),
            Program::Built(source) => source.to_string(),
            Program::Command(words) => words.join(" "),
        };
        formatter.write_str(format!("{program} {}", self.flags).trim_end())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn sides(words: &[&str]) -> Result<[String; 2]> {
        #[derive(Parser)]
        #[command(no_binary_name = true)]
        struct Line {
            #[command(flatten)]
            sides: SideArgs,
        }
        Ok(Line::try_parse_from(words)?.sides.sides()?.map(|side| side.to_string()))
    }

    #[test]
    fn a_revision_alone_is_compared_with_the_working_tree() {
        assert_eq!(sides(&["--a-rev", "HEAD~2"]).unwrap(), ["revision HEAD~2", "the working tree"]);
        assert_eq!(sides(&["--a", "--passes none"]).unwrap(), ["jitlab --passes=none", "jitlab"]);
    }

    #[test]
    fn only_this_binarys_flags_are_checked() {
        assert!(format!("{:#}", sides(&["--b", "--novel"]).unwrap_err()).starts_with("side b: unexpected argument"));
        assert_eq!(sides(&["--b", "--novel", "--b-rev", "next"]).unwrap()[1], "revision next --novel");
    }
}
