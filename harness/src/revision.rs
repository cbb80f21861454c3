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

use crate::cache;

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
        let folder = self.cache.join(key(&tree, recipe)?);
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

    fn compile(&self, tree: &Tree, recipe: Recipe) -> Result<PathBuf> {
        let (source, target) = (self.cache.join("source"), self.cache.join("target"));
        tree.mirror(&source)?;
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--release", "--package=jitlab", "--bin=jitlab", "--no-default-features"]);
        cargo.args(recipe.llvm.then_some("--features=llvm")).arg("--target-dir").arg(&target);
        if recipe.rebuild {
            // Cargo hashes a wrapper's name into the workspace's crates and their symbols, and keeps the dependencies.
            cargo.env("RUSTC_WORKSPACE_WRAPPER", "env");
        }
        let status = cargo.current_dir(&source).stdin(Stdio::null()).stdout(io::stderr()).status();
        ensure!(status.context("could not start cargo")?.success(), "cargo failed");
        Ok(target.join("release/jitlab"))
    }
}

impl Tree {
    fn under(root: &Path) -> Self {
        let files = WalkDir::new(root).into_iter().flatten().filter(|entry| entry.path().is_file());
        let files = files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
        Self { root: root.to_owned(), files: files.collect() }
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

/// A name for all that decides what the binary is.
fn key(tree: &Tree, recipe: Recipe) -> Result<String> {
    let mut hash = Sha256::new();
    let mut add = |bytes: &[u8]| {
        hash.update(bytes.len().to_le_bytes());
        hash.update(bytes);
    };
    add(&[recipe.llvm.into(), recipe.rebuild.into()]);
    add(&output(Command::new("rustc").arg("--version").current_dir(&tree.root))?);
    for (name, value) in BTreeSet::from_iter(env::vars_os()) {
        if name.as_bytes().ends_with(b"RUSTFLAGS") || name.as_bytes().starts_with(b"CARGO_PROFILE_RELEASE_") {
            add(&[name.as_bytes(), value.as_bytes()].join(&b'='));
        }
    }
    for file in &tree.files {
        add(file.as_os_str().as_bytes());
        add(&fs::read(tree.root.join(file)).with_context(|| format!("could not read {}", file.display()))?);
    }
    Ok(format!("{:.16x}", hash.finalize()))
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

        let rebuilt = builder.build(&head, Recipe { rebuild: true, ..Recipe::default() }).unwrap();
        assert_eq!(says(&rebuilt), "old false");
        assert!(fs::read(rebuilt).unwrap() != fs::read(old).unwrap());
        assert!(builder.commit("--all").unwrap_err().to_string().ends_with("has no revision `--all`"));
    }
}
