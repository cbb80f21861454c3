//! Turns the arguments of a run into its workloads, and the configurations that its suite files name.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::embedded::{self, SUITES};
use super::{Origin, Source, suite_file};
use crate::cli::measuring::RunFlags;
use crate::measure::sweep::Variant;
use crate::render::text::{printable, suggestion};

#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub(crate) workloads: Vec<Source>,
    pub(crate) variants: Vec<Variant>,
    pub(crate) baseline: Option<String>,
}

impl Selection {
    /// `quick` names the workloads that `--quick` measures when nothing else names any.
    pub(crate) fn new(flags: &RunFlags, quick: &[&str]) -> Result<Self> {
        let mut selection = Self::default();
        let mut seen = HashSet::new();
        for word in &flags.sources {
            if let Some(suite) = SUITES.into_iter().find(|suite| word.as_os_str() == *suite) {
                if seen.insert(word.clone()) {
                    selection.workloads.extend(built_in(|workload| workload.suite == suite));
                }
            } else if !seen.insert(readable_file(word)?) {
                continue;
            } else if word.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
                let suite = suite_file::read(word)?;
                selection.workloads.extend(suite.workloads);
                selection.variants.extend(suite.variants);
                selection.baseline = selection.baseline.or(suite.baseline);
            } else {
                selection.workloads.push(Source::new(Origin::File(word.clone())));
            }
        }
        let workloads = &mut selection.workloads;
        if workloads.is_empty() {
            let takes_all = !flags.quick || !flags.only.is_empty();
            *workloads = built_in(|workload| takes_all || quick.contains(&workload.name));
        }
        name_apart(workloads)?;
        for source in workloads.iter_mut() {
            // The later of two settings holds, so a workload's own win.
            source.ini.splice(..0, flags.ini.iter().cloned());
        }

        let names = Vec::from_iter(workloads.iter().map(|source| source.name.as_str()));
        if let Some(unknown) = flags.only.iter().find(|name| !names.contains(&name.as_str())) {
            bail!("--only: no workload is named `{unknown}`; {}", suggestion(unknown, &names));
        }
        workloads.retain(|source| flags.only.is_empty() || flags.only.contains(&source.name));
        if let Some(shard) = flags.shard {
            *workloads = workloads.drain(..).skip(shard.number - 1).step_by(shard.of).collect();
        }
        Ok(selection)
    }
}

pub(super) fn built_in(is_wanted: impl FnMut(&embedded::Embedded) -> bool) -> Vec<Source> {
    embedded::workloads().filter(is_wanted).map(|workload| Source::new(Origin::Embedded(workload))).collect()
}

/// The canonical path of a user's file.
fn readable_file(word: &Path) -> Result<PathBuf> {
    let shown = word.display();
    if embedded::workloads().any(|workload| word.as_os_str() == workload.name) && !word.is_file() {
        bail!("`{shown}` is a workload, not a suite; write --only {shown}");
    }
    ensure!(word.exists(), "`{shown}` is neither a file nor a suite ({})", SUITES.join(", "));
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
        ensure!(taken.insert(source.name.clone()), "two workloads are named `{}`; rename or drop one", source.name);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::cli::measuring::parsed;

    fn names(words: &[&str]) -> Vec<String> {
        Selection::new(&parsed(words), &["nbody"]).unwrap().workloads.into_iter().map(|source| source.name).collect()
    }

    #[test]
    fn quick_narrows_the_workloads_only_when_none_are_named() {
        assert_eq!(names(&[]).len(), 21);
        assert_eq!(names(&["--quick"]), ["nbody"]);
        assert_eq!(names(&["--quick", "apps", "apps"]).len(), 7);
        assert_eq!(names(&["--quick", "--only=sieve,lexer"]), ["lexer", "sieve"]);
    }

    #[test]
    fn shards_are_dealt_the_workloads_in_turn() {
        assert_eq!(names(&["apps", "--shard=2/3"]), ["parsedown", "symfony-yaml"]);
        assert!(names(&["apps", "--shard=8/8"]).is_empty());
    }

    #[test]
    fn files_that_share_a_name_go_by_their_paths() {
        let folder = tempfile::tempdir().unwrap();
        let [clash, own] = ["parsedown.php", "own.php"].map(|name| folder.path().join(name).display().to_string());
        for file in [&clash, &own] {
            fs::write(file, "<?php").unwrap();
        }
        assert_eq!(names(&["apps", &clash, &own, &own])[7..], [&clash, "own"]);
    }
}
