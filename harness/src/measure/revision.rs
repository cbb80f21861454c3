//! Builds jitlab from a git revision or from the working tree, aside, and keeps the binaries.
//!
//! Every build happens in one source folder with one target folder. Only the files that differ are rewritten, so cargo
//! rebuilds only the crates that changed, and no path differs between two sides. The user's checkout is only read.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt, fs, io};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::measure::cache;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Revision(String),
    /// What git tracks, and what it does not ignore, as it is on disk.
    WorkingTree,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Revision(name) => write!(formatter, "revision {name}"),
            Self::WorkingTree => formatter.write_str("the working tree"),
        }
    }
}

/// How to build. Reports are always left out.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Recipe {
    pub(crate) llvm: bool,
    pub(crate) sqlite: bool,
    /// A second build of the same source, with other symbol names, to show what a build alone can change.
    pub(crate) rebuild: bool,
}

pub(crate) struct Builder {
    checkout: PathBuf,
    cache: PathBuf,
}

/// Some files under a folder.
struct Tree {
    root: PathBuf,
    files: BTreeSet<PathBuf>,
}

impl Builder {
    /// For the checkout that holds the current folder.
    pub(crate) fn here() -> Result<Self> {
        let top = output(Command::new("git").args(["rev-parse", "--show-toplevel"]))
            .context("to compare revisions, run this inside a git checkout of jitlab")?;
        Ok(Self { checkout: OsStr::from_bytes(top.trim_ascii_end()).into(), cache: cache::folder("builds")? })
    }

    /// The commit that `revision` names.
    pub(crate) fn commit(&self, revision: &str) -> Result<String> {
        let name = format!("{revision}^{{commit}}");
        let commit = output(self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options", &name])).ok();
        let commit = commit.with_context(|| format!("{} has no revision `{revision}`", self.checkout.display()))?;
        Ok(String::from_utf8_lossy(&commit).trim().to_owned())
    }

    /// A release binary of `source`.
    pub(crate) fn build(&self, source: &Source, recipe: Recipe) -> Result<PathBuf> {
        let _turn = cache::lock(&self.cache)?;
        let staging = TempDir::with_prefix("jitlab-revision-")?;
        let tree = match source {
            Source::Revision(revision) => self.export(&self.commit(revision)?, staging.path())?,
            Source::WorkingTree => self.working_tree()?,
        };
        ensure!(
            !recipe.sqlite || tree.has_feature("sqlite"),
            "{source} has no cargo feature `sqlite`, which sites need; compare a later revision, or other workloads"
        );
        let folder = self.cache.join(key(&tree, recipe, &self.source_folder())?);
        let binary = folder.join("jitlab");
        if !binary.is_file() {
            tell!("building {source}{} in {}", if recipe.rebuild { " again" } else { "" }, self.cache.display());
            let built = self.compile(&tree, recipe).with_context(|| format!("could not build {source}"))?;
            fs::create_dir_all(&folder)?;
            let partial = binary.with_extension("partial");
            // Another process copies it: a file that we held open while some thread forked could not be executed.
            output(Command::new("cp").arg(built).arg(&partial))?;
            fs::rename(&partial, &binary)?;
        }
        Ok(binary)
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.checkout);
        git
    }

    fn export(&self, commit: &str, staging: &Path) -> Result<Tree> {
        let (archive, root) = (staging.join("tree.tar"), staging.join("tree"));
        output(self.git().args(["archive", "--prefix=tree/", "--output"]).arg(&archive).arg(commit))?;
        output(Command::new("tar").arg("-xf").arg(&archive).current_dir(staging))?;
        Ok(Tree::under(&root))
    }

    fn working_tree(&self) -> Result<Tree> {
        let list = output(self.git().args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]))?;
        let files = list.split(|&byte| byte == 0).map(|name| PathBuf::from(OsStr::from_bytes(name)));
        let files = files.filter(|file| self.checkout.join(file).is_file()).collect();
        Ok(Tree { root: self.checkout.clone(), files })
    }

    fn source_folder(&self) -> PathBuf {
        self.cache.join("source")
    }

    fn compile(&self, tree: &Tree, recipe: Recipe) -> Result<PathBuf> {
        let source = self.source_folder();
        tree.mirror(&source)?;
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--release", "--package=jitlab", "--bin=jitlab", "--no-default-features"]);
        cargo.args(recipe.llvm.then_some("--features=llvm")).args(recipe.sqlite.then_some("--features=sqlite"));
        cargo.arg("--target-dir").arg(self.cache.join("target"));
        cargo.arg("--message-format=json-render-diagnostics");
        if recipe.rebuild {
            // Cargo hashes a wrapper's name into the workspace's crates and their symbols, and keeps the dependencies.
            cargo.env("RUSTC_WORKSPACE_WRAPPER", "env");
        }
        let built = cargo.current_dir(&source).stdin(Stdio::null()).stderr(Stdio::inherit()).output();
        let built = built.context("could not start cargo")?;
        ensure!(built.status.success(), "cargo failed");
        executable_in(&built.stdout).context("cargo named no executable")
    }
}

/// Where cargo's messages say that it put the binary. That depends on its configuration, such as `build.target`.
fn executable_in(messages: &[u8]) -> Option<PathBuf> {
    let lines = messages.split(|&byte| byte == b'\n');
    let mut messages = lines.filter_map(|line| serde_json::from_slice::<serde_json::Value>(line).ok());
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from))
}

impl Tree {
    fn under(root: &Path) -> Self {
        let files = WalkDir::new(root).into_iter().flatten().filter(|entry| entry.path().is_file());
        let files = files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
        Self { root: root.to_owned(), files: files.collect() }
    }

    /// Whether the package `jitlab` has it, wherever in the tree that stands.
    fn has_feature(&self, feature: &str) -> bool {
        let manifests = self.files.iter().filter(|file| file.ends_with("Cargo.toml"));
        let read = |file| fs::read_to_string(self.root.join(file)).ok()?.parse::<toml::Table>().ok();
        manifests.filter_map(read).any(|manifest| {
            let entry = |table: &str, key: &str| manifest.get(table)?.get(key);
            entry("package", "name").and_then(toml::Value::as_str) == Some("jitlab")
                && entry("features", feature).is_some()
        })
    }

    /// Makes `folder` hold just these files, and leaves alone those that are already right.
    fn mirror(&self, folder: &Path) -> io::Result<()> {
        for stale in Self::under(folder).files.difference(&self.files) {
            fs::remove_file(folder.join(stale))?;
        }
        for file in &self.files {
            let (from, to) = (self.root.join(file), folder.join(file));
            if to.is_dir() {
                fs::remove_dir_all(&to)?;
            }
            if fs::read(&to).ok() != Some(fs::read(&from)?) {
                fs::create_dir_all(to.parent().expect("it is inside the folder"))?;
                fs::copy(from, to)?;
            }
        }
        Ok(())
    }
}

/// Whether cargo, rustc or a build script may make other code for another value of this environment variable.
fn affects_build(variable: &str) -> bool {
    const PREFIXES: [&str; 7] =
        ["CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_TARGET_", "RUSTC", "LLVM_SYS_", "PCRE2_", "VALGRIND_REQUESTS_"];
    // The C compiler's also come with a target before or after them, as in `HOST_CFLAGS` and `CC_x86_64_…`.
    const WORDS: [&str; 8] = ["RUSTFLAGS", "INCREMENTAL", "CC", "CXX", "AR", "CFLAGS", "CXXFLAGS", "LDFLAGS"];
    const EXCEPTIONS: [&str; 3] = ["CARGO_BUILD_JOBS", "CARGO_BUILD_TARGET_DIR", "CARGO_TARGET_DIR"];
    let has_prefix = PREFIXES.iter().any(|prefix| variable.starts_with(prefix));
    let has_word = variable.split('_').any(|word| WORDS.contains(&word));
    (has_prefix || has_word) && !EXCEPTIONS.contains(&variable)
}

/// The files that configure a build in `source_folder`, apart from those of the tree itself. Most do not exist.
fn cargo_configurations(source_folder: &Path) -> Vec<PathBuf> {
    let home = cache::path_from_environment("CARGO_HOME").or_else(|| Some(env::home_dir()?.join(".cargo")));
    let folders = source_folder.ancestors().skip(1).map(|folder| folder.join(".cargo")).chain(home);
    folders.flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name))).collect()
}

/// A name for all that decides what the binary is.
fn key(tree: &Tree, recipe: Recipe, source_folder: &Path) -> Result<String> {
    let mut hash = Sha256::new();
    let mut add = |bytes: &[u8]| {
        hash.update(bytes.len().to_le_bytes());
        hash.update(bytes);
    };
    add(&[recipe.llvm.into(), recipe.sqlite.into(), recipe.rebuild.into()]);
    add(&output(Command::new("rustc").arg("--version").current_dir(&tree.root))?);
    for (name, value) in BTreeSet::from_iter(env::vars_os()) {
        if affects_build(&name.to_string_lossy()) {
            add(&[name.as_bytes(), value.as_bytes()].join(&b'='));
        }
    }
    for file in cargo_configurations(source_folder) {
        add(&fs::read(file).unwrap_or_default());
    }
    for file in &tree.files {
        add(file.as_os_str().as_bytes());
        add(&fs::read(tree.root.join(file)).with_context(|| format!("could not read {}", file.display()))?);
    }
    Ok(super::host::hex(&hash.finalize()[..8]))
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("could not start {}", command.get_program().display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANIFEST: &str =
        "[package]\nname = 'jitlab'\nedition = '2024'\n[features]\ndefault = ['report']\nreport = []\n";

    #[test]
    fn revisions_are_built_aside_and_once() {
        let folder = tempfile::tempdir().unwrap();
        let builder = Builder { checkout: folder.path().join("my checkout"), cache: folder.path().join("cache") };
        let git = |line: &str| output(builder.git().args(line.split(' '))).unwrap();
        let write_main = |text: &str| {
            let main = format!("fn main() {{ print!(\"{text} {{}}\", cfg!(feature = \"report\")) }}");
            fs::write(builder.checkout.join("src/main.rs"), main).unwrap();
        };
        fs::create_dir_all(builder.checkout.join("src")).unwrap();
        fs::write(builder.checkout.join("Cargo.toml"), MANIFEST).unwrap();
        write_main("old");
        git("init");
        git("add .");
        git("-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -m first");

        let build = |source: &Source| builder.build(source, Recipe::default()).unwrap();
        let says = |binary: &Path| String::from_utf8(output(&mut Command::new(binary)).unwrap()).unwrap();
        let head = Source::Revision("HEAD".to_owned());
        let old = build(&head);
        assert_eq!(build(&Source::WorkingTree), old);
        write_main("new");
        assert_eq!([says(&build(&Source::WorkingTree)), says(&build(&head))], ["new false", "old false"]);
        assert_eq!(git("status --porcelain --ignored"), b" M src/main.rs\n");

        let for_sites = builder.build(&head, Recipe { sqlite: true, ..Recipe::default() }).unwrap_err().to_string();
        assert!(for_sites.starts_with("revision HEAD has no cargo feature `sqlite`"), "{for_sites}");
        let tree = builder.working_tree().unwrap();
        assert!(tree.has_feature("report"));

        let rebuilt = builder.build(&head, Recipe { rebuild: true, ..Recipe::default() }).unwrap();
        assert_eq!(says(&rebuilt), "old false");
        assert!(fs::read(rebuilt).unwrap() != fs::read(&old).unwrap());
        assert!(builder.commit("--all").unwrap_err().to_string().ends_with("has no revision `--all`"));

        // With a target named, cargo leaves its earlier binary where it was, and puts the new one elsewhere.
        let about_rustc = String::from_utf8(output(Command::new("rustc").arg("-vV")).unwrap()).unwrap();
        let host = about_rustc.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        fs::create_dir(folder.path().join(".cargo")).unwrap();
        fs::write(folder.path().join(".cargo/config.toml"), format!("build.target = '{host}'")).unwrap();
        write_main("newer");
        assert_eq!(says(&build(&Source::WorkingTree)), "newer false");
        assert_ne!(build(&head), old, "a binary from before the configuration changed was used again");
    }

    #[test]
    fn only_variables_that_can_change_the_code_count() {
        for variable in ["CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_TARGET", "RUSTC_WRAPPER", "CC", "TARGET_CFLAGS"] {
            assert!(affects_build(variable), "{variable}");
        }
        for variable in ["CARGO_TARGET_DIR", "CARGO_BUILD_JOBS", "CARGO_PKG_NAME", "TERM"] {
            assert!(!affects_build(variable), "{variable}");
        }
    }
}
