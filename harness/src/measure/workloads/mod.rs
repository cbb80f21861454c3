//! Gets a workload ready: fetches what it needs, and finds out what it must print.

pub(crate) mod embedded;
pub(crate) mod libraries;
mod requests;
pub(crate) mod selection;
mod suite_file;

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use self::embedded::Embedded;
use super::configuration::{Configuration, Environment};
use super::process::child::Finished;
use super::process::launch::{self, Input, Launch, Launcher, Length};
use super::sites::recipe::{Page, Recipe};
use super::sites::request::Request;
use super::sites::{self, responses};
use super::{Tools, host};
use crate::cli::flags::IniSetting;
use crate::render::text::{printable, shortened};
use crate::results::{Kind, WorkloadEntry};

const KNOWN_PACKAGES: &str = "those of Debian 12 and 13 work, and PHP_LIBS may name a folder that holds them";

/// A workload that has been chosen, but not yet run.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(super) origin: Origin,
    pub(super) args: Vec<String>,
    pub(super) env: Environment,
    pub(super) ini: Vec<IniSetting>,
    pub(super) stdin: Option<PathBuf>,
    /// What the file serves, if it is a site's script.
    pub(super) request: Option<Request>,
    /// What a suite file says that it prints.
    pub(super) expected: Option<Vec<u8>>,
}

#[derive(Debug)]
pub(super) enum Origin {
    Embedded(Embedded),
    Site(&'static Recipe, &'static Page),
    /// As typed.
    File(PathBuf),
}

impl Source {
    pub(super) fn new(origin: Origin) -> Self {
        let name = match &origin {
            Origin::Embedded(workload) => workload.name.to_owned(),
            Origin::Site(recipe, page) => format!("{}/{}", recipe.name, page.name),
            Origin::File(path) => printable(&path.file_stem().unwrap_or_default().to_string_lossy()),
        };
        let request = match origin {
            Origin::Site(recipe, page) => Some(recipe.request(page)),
            Origin::Embedded(_) | Origin::File(_) => None,
        };
        let (args, env, ini) = Default::default();
        Self { name, origin, args, env, ini, stdin: None, request, expected: None }
    }

    pub(crate) fn is_request(&self) -> bool {
        self.request.is_some()
    }

    /// The names that choose it: its own, and for a request that of its site.
    fn names(&self) -> impl Iterator<Item = &str> {
        let site = self.name.split_once('/').filter(|_| self.is_request()).map(|(site, _)| site);
        site.into_iter().chain([self.name.as_str()])
    }

    /// The built-in suite, or the file as typed.
    fn suite_or_file(&self) -> String {
        match &self.origin {
            Origin::Embedded(workload) => workload.suite.to_owned(),
            Origin::Site(..) => sites::SUITE.to_owned(),
            Origin::File(path) => path.display().to_string(),
        }
    }
}

pub(super) struct Workload {
    pub(super) entry: WorkloadEntry,
    pub(super) is_embedded: bool,
    /// One for each of the [`References`]. An error is why its configurations cannot be measured on it.
    programs: Vec<Result<Program>>,
    /// For each configuration, the place of its program.
    places: Vec<usize>,
}

impl Workload {
    pub(super) fn program(&self, configuration: usize) -> Result<&Program> {
        self.programs[self.places[configuration]].as_ref().map_err(|error| anyhow!("{error:#}"))
    }
}

/// The runs whose output is taken as right where none is stored. Configurations with the same settings share one.
pub(super) struct References {
    distinct: Vec<Configuration>,
    /// For each configuration, the place of its own reference, if it has one.
    places: Vec<Option<usize>>,
}

impl References {
    pub(super) fn of(configurations: &[Configuration], jitlab: &Path) -> Self {
        let mut distinct = Vec::new();
        let mut place_of = |reference: Configuration| {
            distinct.iter().position(|known| *known == reference).unwrap_or_else(|| {
                distinct.push(reference);
                distinct.len() - 1
            })
        };
        let places = configurations.iter().map(|each| each.reference(jitlab).map(&mut place_of)).collect();
        if distinct.is_empty() {
            // Only outside commands are measured, and the first speaks for them all.
            distinct.push(configurations[0].clone());
        }
        Self { distinct, places }
    }
}

pub(crate) struct Program {
    pub(crate) input: Input,
    pub(super) kind: Kind,
    expected: Expected,
    /// What reports should say, such as why the stored output is not the one that is checked.
    note: Option<String>,
    /// What a user can do about a wrong response.
    advice: Option<&'static str>,
}

#[derive(PartialEq)]
enum Expected {
    Always(Vec<u8>),
    /// For a user's closure, which may print as it goes.
    ByIterations(BTreeMap<u32, Vec<u8>>),
    /// By a person, in an editor.
    Written(Vec<u8>),
}

pub(super) struct Preparation<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) tools: &'a mut Tools,
    /// Of the runs that will be checked.
    pub(super) lengths: &'a [Length],
    pub(super) wants_twins: bool,
}

impl Preparation<'_> {
    pub(super) fn prepare(&mut self, source: &Source, references: &References) -> Workload {
        let input = self.input_of(source);
        let mut programs = Vec::new();
        for reference in &references.distinct {
            programs.push(match source.origin {
                _ if source.is_request() => self.request(reference, source, true),
                Origin::Embedded(workload) => self.embedded(reference, workload, input.clone()),
                _ => self.learn(reference, &source.name, input.clone(), source.expected.clone()),
            });
        }
        let first_ready = programs.iter().position(Result::is_ok).unwrap_or(0);
        let places = references.places.iter().map(|place| place.unwrap_or(first_ready)).collect();

        let kind = programs[first_ready].as_ref().ok().map(|program| program.kind);
        for program in &mut programs {
            if program.as_ref().is_ok_and(|program| Some(program.kind) != kind) {
                *program = Err(anyhow!("it returns a closure with the settings of some configurations only"));
            }
        }
        let entry = WorkloadEntry {
            name: source.name.clone(),
            source: source.suite_or_file(),
            kind,
            request: source.request.as_ref().map(Request::line),
            digest: Some(self.digest(&input)),
            ini: input.ini.into_iter().collect(),
            note: note_on(&programs),
        };
        Workload { entry, is_embedded: matches!(source.origin, Origin::Embedded(_)), programs, places }
    }

    fn input_of(&self, source: &Source) -> Input {
        let file = match &source.origin {
            Origin::Embedded(workload) => workload.file(),
            Origin::Site(recipe, _) => self.tools.sites.script_of(recipe),
            Origin::File(path) => path::absolute(path).unwrap_or_else(|_| path.clone()),
        };
        Input {
            file,
            args: source.args.clone(),
            env: source.env.clone(),
            ini: source.ini.clone(),
            stdin: source.stdin.clone(),
            twin: None,
            request: source.request.clone(),
        }
    }

    /// Of all that the workload is given. Folders are merged only where this is equal.
    fn digest(&self, input: &Input) -> String {
        let mut bytes = fs::read(self.launcher.files(0).join(&input.file)).unwrap_or_default();
        bytes.extend(serde_json::json!([input.args, input.env]).to_string().bytes());
        bytes.extend(input.ini.iter().flat_map(|(key, value)| format!("\n{key}={value}").into_bytes()));
        bytes.extend(input.stdin.iter().flat_map(|file| fs::read(file).unwrap_or_default()));
        if let Some(request) = &input.request {
            let volatile = Vec::from_iter(request.volatile.iter().map(|pattern| pattern.as_str()));
            bytes.extend(serde_json::json!([request.variables, volatile]).to_string().bytes());
            bytes.extend(request.body.iter().flatten());
        }
        host::digest(&bytes)
    }

    fn embedded(&mut self, reference: &Configuration, workload: Embedded, mut input: Input) -> Result<Program> {
        let twin = workload.twin().filter(|_| self.wants_twins);
        input.twin = twin.map(|source| self.launcher.compile_twin(source)).transpose()?;

        let (packages, known) = workload.packages();
        let versions = self.tools.libraries.provide(&packages)?;
        let found = packages.iter().zip(known).zip(&versions);
        let (mut expected, mut note) = (workload.expected.to_vec(), None);
        if let Some(updates) = libraries::updates(found.map(|((&package, known), found)| [package, known, found])) {
            self.tools.libraries.provide(&workload.newer_packages())?;
            let once = self.run(reference, &input, Some(Length { warmup: 0, measured: 1 }));
            let output = once.with_context(|| format!("a package has changed ({updates}); {KNOWN_PACKAGES}"))?.stdout;
            if output != expected {
                (expected, note) = (output, Some(update_note(workload.name, &updates, reference)));
            }
        }
        Ok(Program { input, kind: Kind::Closure, expected: Expected::Always(expected), note, advice: None })
    }

    /// Runs a user's file to see what kind it is, and what it prints unless that is `written` down.
    fn learn(&self, reference: &Configuration, name: &str, input: Input, written: Option<Vec<u8>>) -> Result<Program> {
        tell!("running {name} on {}, to see what it does", reference.name);
        // Alone first, so that an error in the file is reported just as `jitlab run` would.
        let alone = self.run(reference, &input, None)?;
        // What works alone but not when the driver includes it can only be a script.
        let included = self.run(reference, &input, Some(Length { warmup: 0, measured: 0 })).ok();
        let kind =
            if included.as_ref().and_then(launch::iteration_times).is_some() { Kind::Closure } else { Kind::Script };
        let expected = match (written, kind) {
            (Some(written), _) => Expected::Written(written),
            (None, Kind::Script) => Expected::Always(alone.stdout),
            (None, Kind::Closure) => {
                let output = |&length: &Length| Ok((length.total(), self.run(reference, &input, Some(length))?.stdout));
                Expected::ByIterations(self.lengths.iter().map(output).collect::<Result<_>>()?)
            }
        };
        Ok(Program { input, kind, expected, note: None, advice: None })
    }

    fn run(&self, reference: &Configuration, input: &Input, length: Option<Length>) -> Result<Finished> {
        let finished = self.launcher.native(Launch { configuration: reference, input, length, process: 0 });
        finished.map(|(finished, _)| finished).with_context(|| format!("on {}", reference.name))
    }
}

/// Says, at once and for reports, that `reference` stands in for a stored output.
fn update_note(workload: &str, updates: &str, reference: &Configuration) -> String {
    let oracle = &reference.name;
    let note = format!("a package update changed the checksum ({updates}), so it is checked against {oracle}");
    tell!("note: {workload}: {note}");
    note
}

/// What reports should say about a workload.
fn note_on(programs: &[Result<Program>]) -> Option<String> {
    let mut ready = programs.iter().flatten();
    let first = ready.next()?;
    if ready.any(|other| other.expected != first.expected) {
        return Some("its output depends on a configuration's settings, so not all did the same work".to_owned());
    }
    first.note.clone()
}

impl Program {
    /// Fails, quoting the first line that differs, unless `output` is right for a run of this length.
    pub(super) fn check(&self, output: &[u8], length: Length) -> Result<()> {
        if self.input.request.is_none() {
            return self.expected.check(output, length.total());
        }
        let responses = responses::split(output, length.total())?;
        self.check_responses(responses.iter().map(|response| response.text))
    }

    /// As [`Self::check`], for a request.
    pub(crate) fn check_responses<'a>(&self, responses: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let request = self.input.request.as_ref().expect("only a request has responses");
        for (number, response) in (1..).zip(responses) {
            let comparable = request.comparable(response).with_context(|| format!("response {number}"))?;
            if let Err(difference) = self.expected.check(&comparable, 1) {
                let advice = self.advice.map(|advice| format!("; {advice}")).unwrap_or_default();
                bail!("response {number}: {difference}{advice}");
            }
        }
        Ok(())
    }
}

impl Expected {
    fn check(&self, output: &[u8], iterations: u32) -> Result<()> {
        match self {
            Self::Always(expected) => compare(output, expected),
            Self::ByIterations(outputs) => compare(output, &outputs[&iterations]),
            Self::Written(expected) => compare(&as_written(output), &as_written(expected)),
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
