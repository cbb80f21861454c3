//! Turns the arguments of a run into its workloads, and the configurations that its suite files name.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::embedded;
use super::{Origin, Source, suite_file};
use crate::cli::flags::IniSetting;
use crate::cli::measuring::RunFlags;
use crate::measure::sites::{self, recipe};
use crate::measure::sweep::Variant;
use crate::render::text::{listed, printable, suggestion};

pub(super) const SUITES: [&str; 4] = [embedded::SUITES[0], embedded::SUITES[1], embedded::SUITES[2], sites::SUITE];

#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub(crate) workloads: Vec<Source>,
    pub(crate) variants: Vec<Variant>,
    pub(crate) baseline: Option<String>,
    /// Of the whole run, so that all its shards measure alike.
    pub(crate) has_only_requests: bool,
}

impl Selection {
    /// `quick` names the workloads that `--quick` measures when nothing else names any.
    pub(crate) fn new(flags: &RunFlags, quick: &[&str]) -> Result<Self> {
        let mut selection = Self::of(&flags.sources)?;
        if selection.workloads.is_empty() {
            // Features and sites take long to measure, so they must be asked for.
            selection.workloads = built_in(|source| match (flags.only.is_empty(), flags.quick) {
                (false, _) => true,
                (true, true) => quick.contains(&source.name.as_str()),
                (true, false) => embedded::DEFAULT_SUITES.iter().any(|&suite| source.suite_or_file() == suite),
            });
        }
        selection.narrow(&flags.only, &flags.ini)?;
        let workloads = &mut selection.workloads;
        selection.has_only_requests = workloads.iter().all(Source::is_request);
        if let Some(shard) = flags.shard {
            *workloads = workloads.drain(..).skip(shard.number - 1).step_by(shard.of).collect();
        }
        Ok(selection)
    }

    /// The requests among the workloads of some suites, for a command that takes nothing else from a suite.
    pub(crate) fn requests(suites: &[PathBuf], only: &[String], ini: &[IniSetting]) -> Result<Vec<Source>> {
        let mut selection = Self::of(suites)?;
        let (requests, others): (Vec<_>, _) = selection.workloads.into_iter().partition(Source::is_request);
        ensure!(!requests.is_empty(), "the suite has no [[site]]; name its PHP files themselves");
        if let Some(names) = listed(others.into_iter().map(|source| source.name)) {
            tell!("note: only a suite's sites are taken, and not {names}");
        }
        selection.workloads = requests;
        selection.narrow(only, ini)?;
        Ok(selection.workloads)
    }

    fn of(suites_and_files: &[PathBuf]) -> Result<Self> {
        let mut selection = Self::default();
        let mut seen = HashSet::new();
        for word in suites_and_files {
            if let Some(suite) = SUITES.into_iter().find(|suite| word.as_os_str() == *suite) {
                if seen.insert(word.clone()) {
                    selection.workloads.extend(built_in(|source| source.suite_or_file() == suite));
                }
            } else if !seen.insert(readable_file(word)?) {
                continue;
            } else if is_suite_file(word) {
                let suite = suite_file::read(word)?;
                selection.workloads.extend(suite.workloads);
                selection.variants.extend(suite.variants);
                selection.baseline = selection.baseline.or(suite.baseline);
            } else {
                selection.workloads.push(Source::new(Origin::File(word.clone())));
            }
        }
        Ok(selection)
    }

    /// Applies `--only` and `-d`.
    fn narrow(&mut self, only: &[String], ini: &[IniSetting]) -> Result<()> {
        let workloads = &mut self.workloads;
        name_apart(workloads)?;
        for source in workloads.iter_mut() {
            // The later of two settings holds, so a workload's own win.
            source.ini.splice(..0, ini.iter().cloned());
        }

        let names = names_of(workloads);
        if let Some(unknown) = only.iter().find(|name| !names.contains(&name.as_str())) {
            bail!("--only: no workload is named `{unknown}`; {}", suggestion(unknown, &names));
        }
        workloads.retain(|source| only.is_empty() || source.names().any(|name| only.iter().any(|it| it == name)));
        Ok(())
    }
}

pub(crate) fn is_suite_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub(super) fn built_in(is_wanted: impl FnMut(&Source) -> bool) -> Vec<Source> {
    let pages = recipe::all().iter().flat_map(|recipe| recipe.pages.iter().map(move |page| Origin::Site(recipe, page)));
    embedded::workloads().map(Origin::Embedded).chain(pages).map(Source::new).filter(is_wanted).collect()
}

/// Each name that chooses any of `sources`, once.
pub(super) fn names_of(sources: &[Source]) -> Vec<&str> {
    let mut seen = HashSet::new();
    sources.iter().flat_map(Source::names).filter(|&name| seen.insert(name)).collect()
}

/// Fails if `word`, which stands where a suite or a file should, is the name of a built-in workload or site.
fn refuse_workload_name(word: &Path) -> Result<()> {
    let shown = word.display();
    match built_in(|source| source.names().any(|name| word.as_os_str() == name)).first() {
        Some(source) if source.is_request() => bail!("`{shown}` is not a suite; write `sites --only {shown}`"),
        Some(_) => bail!("`{shown}` is a workload, not a suite; write --only {shown}"),
        None => Ok(()),
    }
}

/// The canonical path of a user's file.
fn readable_file(word: &Path) -> Result<PathBuf> {
    let shown = word.display();
    if !word.is_file() {
        refuse_workload_name(word)?;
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
            && !source.is_request()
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
    fn sites_are_measured_only_when_named_and_a_site_stands_for_its_requests() {
        assert_eq!(names(&["sites"]).len(), 8);
        assert_eq!(names(&["sites", "--only=symfony"]), ["symfony/index", "symfony/post", "symfony/missing"]);
        assert_eq!(names(&["--only=wordpress/post,twig"]), ["twig", "wordpress/post"]);
    }

    #[test]
    fn features_are_measured_only_when_named() {
        assert_eq!(names(&["features"]).len(), 132);
        assert_eq!(names(&["--only=array-access"]), ["array-access"]);
        assert!(!names(&[]).contains(&"array-access".to_owned()));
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
