//! Gets a workload ready: fetches what it needs, and finds out what it must print.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, bail};

use super::child::Finished;
use super::configuration::{Configuration, Environment};
use super::embedded::Embedded;
use super::host;
use super::launch::{self, Input, Launch, Launcher, Length};
use super::libraries::LibraryCache;
use crate::results::{Kind, WorkloadEntry};
use crate::text::{printable, shortened};

/// A workload that has been chosen, but not yet run.
#[derive(Debug)]
pub(crate) struct Source {
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) args: Vec<String>,
    pub(super) env: Environment,
    /// What a suite file says that it prints.
    pub(super) expected: Option<Vec<u8>>,
}

#[derive(Debug)]
pub(super) enum Origin {
    Embedded(Embedded),
    /// As typed.
    File(PathBuf),
}

impl Source {
    pub(super) fn new(origin: Origin) -> Self {
        let name = match &origin {
            Origin::Embedded(workload) => workload.name.to_owned(),
            Origin::File(path) => printable(&path.file_stem().unwrap_or_default().to_string_lossy()),
        };
        Self { name, origin, args: Vec::new(), env: Environment::new(), expected: None }
    }
}

pub(super) struct Workload {
    pub(super) entry: WorkloadEntry,
    /// The error is why no configuration can be measured on it.
    pub(super) program: Result<Program>,
}

pub(super) struct Program {
    pub(super) input: Input,
    pub(super) kind: Kind,
    expected: Expected,
    /// Why the stored output is not the one that is checked.
    note: Option<String>,
}

enum Expected {
    Always(Vec<u8>),
    /// For a user's closure, which may print as it goes.
    ByIterations(BTreeMap<u32, Vec<u8>>),
    /// By a person, in an editor.
    Written(Vec<u8>),
}

pub(super) struct Preparation<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) libraries: &'a mut LibraryCache,
    /// Its output is taken as the right one where none is stored.
    pub(super) reference: &'a Configuration,
    /// Of the runs that will be checked.
    pub(super) lengths: &'a [Length],
    pub(super) wants_twins: bool,
}

impl Preparation<'_> {
    pub(super) fn prepare(&mut self, source: Source) -> Workload {
        let Source { name, origin, args, env, expected } = source;
        let (source, file) = match &origin {
            Origin::Embedded(workload) => (workload.suite.to_owned(), workload.file()),
            Origin::File(path) => (path.display().to_string(), path::absolute(path).unwrap_or_else(|_| path.clone())),
        };
        let code = fs::read(self.launcher.files(0).join(&file)).unwrap_or_default();
        let digest = host::digest(&[code, serde_json::json!([args, env]).to_string().into_bytes()].concat());
        let input = Input { file, args, env, twin: None };
        let program = match origin {
            Origin::Embedded(workload) => self.embedded(workload, input),
            Origin::File(_) => self.learn(&name, input, expected),
        };
        let ready = program.as_ref().ok();
        let (kind, note) = (ready.map(|program| program.kind), ready.and_then(|program| program.note.clone()));
        Workload { entry: WorkloadEntry { name, source, kind, digest: Some(digest), note }, program }
    }

    fn embedded(&mut self, workload: Embedded, mut input: Input) -> Result<Program> {
        let twin = workload.twin().filter(|_| self.wants_twins);
        input.twin = twin.map(|source| self.launcher.compile_twin(source)).transpose()?;

        let (packages, known) = workload.packages();
        let versions = self.libraries.provide(&packages)?;
        let updated = packages.iter().zip(known).zip(versions).filter(|((_, known), found)| known != found);
        let updates =
            Vec::from_iter(updated.map(|((package, known), found)| format!("{package} is {found}, not {known}")));
        let (mut expected, mut note) = (workload.expected.to_vec(), None);
        if !updates.is_empty() {
            let (updates, reference) = (updates.join("; "), &self.reference.name);
            let once = self.run(&input, Some(Length { warmup: 0, measured: 1 }));
            let output = once.with_context(|| format!("a package has changed ({updates})"))?.stdout;
            if output != expected {
                let text =
                    format!("a package update changed the checksum ({updates}), so it is checked against {reference}");
                tell!("note: {}: {text}", workload.name);
                (expected, note) = (output, Some(text));
            }
        }
        Ok(Program { input, kind: Kind::Closure, expected: Expected::Always(expected), note })
    }

    /// Runs a user's file to see what kind it is, and what it prints unless that is `written` down.
    fn learn(&self, name: &str, input: Input, written: Option<Vec<u8>>) -> Result<Program> {
        tell!("running {name} on {}, to see what it does", self.reference.name);
        // Alone first, so that an error in the file is reported just as `jitlab run` would.
        let alone = self.run(&input, None)?;
        // What works alone but not when the driver includes it can only be a script.
        let included = self.run(&input, Some(Length { warmup: 0, measured: 0 })).ok();
        let kind =
            if included.as_ref().and_then(launch::iteration_times).is_some() { Kind::Closure } else { Kind::Script };
        let expected = match (written, kind) {
            (Some(written), _) => Expected::Written(written),
            (None, Kind::Script) => Expected::Always(alone.stdout),
            (None, Kind::Closure) => {
                let output = |&length: &Length| Ok((length.total(), self.run(&input, Some(length))?.stdout));
                Expected::ByIterations(self.lengths.iter().map(output).collect::<Result<_>>()?)
            }
        };
        Ok(Program { input, kind, expected, note: None })
    }

    fn run(&self, input: &Input, length: Option<Length>) -> Result<Finished> {
        let finished = self.launcher.native(Launch { configuration: self.reference, input, length, process: 0 });
        finished.map(|(finished, _)| finished).with_context(|| format!("on {}", self.reference.name))
    }
}

impl Program {
    /// Fails, quoting the first line that differs, unless `output` is right for a run of this length.
    pub(super) fn check(&self, output: &[u8], length: Length) -> Result<()> {
        match &self.expected {
            Expected::Always(expected) => compare(output, expected),
            Expected::ByIterations(outputs) => compare(output, &outputs[&length.total()]),
            Expected::Written(expected) => compare(&as_written(output), &as_written(expected)),
        }
    }
}

/// Without what editors add and remove unasked: a byte-order mark, carriage returns, and line ends at the end.
fn as_written(text: &[u8]) -> Vec<u8> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let lines = text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut lines = Vec::from_iter(lines);
    while lines.pop_if(|line| line.is_empty()).is_some() {}
    lines.join(&b'\n')
}

fn compare(output: &[u8], expected: &[u8]) -> Result<()> {
    if output == expected {
        return Ok(());
    }
    let same = output.iter().zip(expected).take_while(|(got, wanted)| got == wanted).count();
    let line = output[..same].iter().filter(|&&byte| byte == b'\n').count() + 1;
    let line_start = output[..same].iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    let from = line_start.max(same.saturating_sub(40));
    bail!("wrong output at line {line}: expected {}, got {}", quote(&expected[from..]), quote(&output[from..]))
}

fn quote(rest: &[u8]) -> String {
    match rest.split_inclusive(|&byte| byte == b'\n').next() {
        Some(line) => format!("`{}`", printable(&shortened(&String::from_utf8_lossy(line), 100))),
        None => "the end of the output".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_output_is_quoted_where_it_first_differs() {
        let error = |output| compare(output, b"a\nb 1\n").unwrap_err().to_string();
        assert_eq!(error(b"a\nb 2\n"), "wrong output at line 2: expected `b 1\\n`, got `b 2\\n`");
        assert_eq!(error(b"a\n"), "wrong output at line 2: expected `b 1\\n`, got the end of the output");
        assert_eq!(error(b"a\nb 1\nc"), "wrong output at line 3: expected the end of the output, got `c`");
    }

    #[test]
    fn written_output_may_come_from_any_editor() {
        assert_eq!(as_written("\u{feff}a \r\n\r\nb\r\n\r\n".as_bytes()), b"a \n\nb");
    }
}
