//! Chooses the workloads of a run, and finds out what each must print.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::configuration::Runner;
use super::launch::{self, Launch, Launcher, Length};
use super::libraries::LibraryCache;
use super::suites::{self, Embedded};
use crate::cli::BenchArgs;
use crate::results::{Kind, WorkloadEntry};
use crate::text::{printable, shortened};

/// A workload that has been chosen, but not yet run.
#[derive(Debug)]
pub(super) struct Source {
    name: String,
    origin: Origin,
}

#[derive(Debug)]
enum Origin {
    Embedded(&'static Embedded),
    /// As typed.
    File(PathBuf),
}

pub(super) struct Workload {
    pub(super) name: String,
    source: String,
    /// The error is why no configuration can be measured on it.
    pub(super) program: Result<Program>,
}

pub(super) struct Program {
    pub(super) file: PathBuf,
    pub(super) kind: Kind,
    expected: Expected,
}

enum Expected {
    Always(Vec<u8>),
    /// For a user's closure, which may print as it goes.
    ByIterations(BTreeMap<u32, Vec<u8>>),
}

pub(super) fn select(args: &BenchArgs) -> Result<Vec<Source>> {
    let embedded =
        |workload: &'static Embedded| Source { name: workload.name.into(), origin: Origin::Embedded(workload) };
    let mut sources = Vec::new();
    if args.sources.is_empty() {
        let all = !args.quick || !args.only.is_empty();
        sources.extend(suites::workloads().filter(|each| all || suites::QUICK.contains(&each.name)).map(embedded));
    }
    let mut seen = HashSet::new();
    for word in &args.sources {
        if !suites::NAMES.iter().any(|name| word.as_os_str() == *name) {
            if seen.insert(readable_file(word)?) {
                let name = printable(&word.file_stem().unwrap_or_default().to_string_lossy());
                sources.push(Source { name, origin: Origin::File(word.clone()) });
            }
        } else if seen.insert(word.clone()) {
            sources.extend(suites::workloads().filter(|each| word.as_os_str() == each.suite).map(embedded));
        }
    }
    name_apart(&mut sources)?;

    if let Some(unknown) = args.only.iter().find(|&name| !sources.iter().any(|source| source.name == *name)) {
        let names: Vec<_> = sources.iter().map(|source| source.name.as_str()).collect();
        bail!("--only: no workload is named `{unknown}`; the names are {}", names.join(", "));
    }
    sources.retain(|source| args.only.is_empty() || args.only.contains(&source.name));
    Ok(sources)
}

/// The canonical path of a user's file.
fn readable_file(word: &Path) -> Result<PathBuf> {
    let shown = word.display();
    if suites::workloads().any(|workload| word.as_os_str() == workload.name) && !word.is_file() {
        bail!("`{shown}` is a workload, not a suite; write --only {shown}");
    }
    ensure!(word.exists(), "`{shown}` is neither a file nor a suite ({})", suites::NAMES.join(", "));
    ensure!(
        word.is_file(),
        "{shown} is not a regular file; for the files of a folder, write {}",
        word.join("*.php").display()
    );
    File::open(word).and_then(|_| word.canonicalize()).with_context(|| format!("could not read {shown}"))
}

/// Names a file by its whole path when another workload has its short name.
fn name_apart(sources: &mut [Source]) -> Result<()> {
    let mut uses = HashMap::<String, usize>::new();
    for source in &*sources {
        *uses.entry(source.name.clone()).or_default() += 1;
    }
    let mut taken = HashSet::new();
    for source in sources {
        if let Origin::File(path) = &source.origin
            && uses[&source.name] > 1
        {
            source.name = printable(&path.to_string_lossy());
        }
        ensure!(taken.insert(source.name.clone()), "two workloads are named `{}`; rename one file", source.name);
    }
    Ok(())
}

impl Source {
    /// Fetches what the workload needs, and learns its output for runs of these lengths.
    pub(super) fn prepare(self, launcher: &Launcher, libraries: &mut LibraryCache, lengths: &[Length]) -> Workload {
        let (source, program) = match &self.origin {
            Origin::Embedded(workload) => (workload.suite.to_owned(), embedded(workload, launcher, libraries, lengths)),
            Origin::File(path) => (path.display().to_string(), learn(&self.name, path, launcher, lengths)),
        };
        Workload { name: self.name, source, program }
    }
}

fn embedded(workload: &Embedded, launcher: &Launcher, cache: &mut LibraryCache, lengths: &[Length]) -> Result<Program> {
    let file = launcher.embedded(workload.file.0);
    if let Some(library) = &workload.library {
        let version = cache.provide(library)?;
        if !library.is_known(&version) {
            eprintln!("note: the stored output is for {} {}, not {version}", library.package, library.known_version);
            return learn(workload.name, &file, launcher, lengths);
        }
    }
    Ok(Program { file, kind: Kind::Closure, expected: Expected::Always(workload.expected.to_vec()) })
}

/// Takes the unoptimized interpreter's output as the right one.
fn learn(name: &str, file: &Path, launcher: &Launcher, lengths: &[Length]) -> Result<Program> {
    eprintln!("running {name} on the unoptimized interpreter, to learn its output");
    let file = path::absolute(file)?;
    let runner = Runner::reference();
    let run = |length| {
        let finished = launcher.native(Launch { runner: &runner, file: &file, length });
        finished.map(|(finished, _)| finished).context("on the unoptimized interpreter")
    };

    // Alone first, so that an error in the file is reported just as `jitlab run` would.
    let alone = run(None)?;
    // What works alone but not when the driver includes it can only be a script.
    let included = run(Some(Length { warmup: 0, measured: 0 })).ok();
    let (kind, expected) = if included.as_ref().and_then(launch::iteration_times).is_none() {
        (Kind::Script, Expected::Always(alone.stdout))
    } else {
        let outputs = lengths.iter().map(|&length| Ok((length.total(), run(Some(length))?.stdout)));
        (Kind::Closure, Expected::ByIterations(outputs.collect::<Result<_>>()?))
    };
    Ok(Program { file, kind, expected })
}

impl Workload {
    pub(super) fn entry(&self) -> WorkloadEntry {
        let kind = self.program.as_ref().ok().map(|program| program.kind);
        WorkloadEntry { name: self.name.clone(), source: self.source.clone(), kind }
    }
}

impl Program {
    /// Fails, quoting the first line that differs, unless `output` is right for a run of this length.
    pub(super) fn check(&self, output: &[u8], length: Length) -> Result<()> {
        let expected = match &self.expected {
            Expected::Always(expected) => expected,
            Expected::ByIterations(outputs) => &outputs[&length.total()],
        };
        if output == expected {
            return Ok(());
        }
        let same = output.iter().zip(expected).take_while(|(got, wanted)| got == wanted).count();
        let line = output[..same].iter().filter(|&&byte| byte == b'\n').count() + 1;
        let line_start = output[..same].iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
        let from = line_start.max(same.saturating_sub(40));
        bail!("wrong output at line {line}: expected {}, got {}", quote(&expected[from..]), quote(&output[from..]))
    }
}

fn quote(rest: &[u8]) -> String {
    match rest.split_inclusive(|&byte| byte == b'\n').next() {
        Some(line) => format!("`{}`", printable(&shortened(&String::from_utf8_lossy(line), 100))),
        None => "the end of the output".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::cli::bench_args;

    fn names(words: &[&str]) -> Vec<String> {
        select(&bench_args(words)).unwrap().into_iter().map(|source| source.name).collect()
    }

    #[test]
    fn quick_narrows_the_workloads_only_when_none_are_named() {
        assert_eq!(names(&[]).len(), 16);
        assert_eq!(names(&["--quick"]), suites::QUICK);
        assert_eq!(names(&["--quick", "apps", "apps"]), ["brick-math", "parsedown"]);
        assert_eq!(names(&["--quick", "--only=sieve,lexer"]), ["lexer", "sieve"]);
    }

    #[test]
    fn files_that_share_a_name_go_by_their_paths() {
        let folder = tempfile::tempdir().unwrap();
        let [clash, own] = ["parsedown.php", "own.php"].map(|name| folder.path().join(name).display().to_string());
        for file in [&clash, &own] {
            fs::write(file, "<?php").unwrap();
        }
        assert_eq!(names(&["apps", &clash, &own, &own]), ["brick-math", "parsedown", &clash, "own"]);
    }

    #[test]
    fn wrong_output_is_quoted_where_it_first_differs() {
        let program =
            Program { file: PathBuf::new(), kind: Kind::Script, expected: Expected::Always(b"a\nb 1\n".into()) };
        let error = |output| program.check(output, Length { warmup: 0, measured: 1 }).unwrap_err().to_string();
        assert_eq!(error(b"a\nb 2\n"), "wrong output at line 2: expected `b 1\\n`, got `b 2\\n`");
        assert_eq!(error(b"a\n"), "wrong output at line 2: expected `b 1\\n`, got the end of the output");
        assert_eq!(error(b"a\nb 1\nc"), "wrong output at line 3: expected the end of the output, got `c`");
    }
}
