//! How each built-in site is made, and what is asked of it. The recipes are embedded, from harness/workloads/sites.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use include_dir::{Dir, DirEntry};
use serde::Deserialize;

use super::cache::Versions;
use super::request::Request;
use super::{SUITE, responses};
use crate::measure::host;
use crate::measure::workloads::embedded::FILES;

/// The folder beside the recipes that holds what they share.
pub(super) const COMMON: &str = "common";

static RECIPES: LazyLock<Vec<Recipe>> = LazyLock::new(|| folders().dirs().filter_map(Recipe::in_folder).collect());

/// A `site.toml`. Beside it, the bash script `install` makes the site out of the packages.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipe {
    #[serde(skip)]
    pub(crate) name: String,
    /// Within the site.
    pub(super) script: PathBuf,
    #[serde(default)]
    volatile: Vec<String>,
    /// What `install` runs, besides PHP and the base system.
    #[serde(default)]
    pub(super) tools: Vec<String>,
    #[serde(rename = "request")]
    pub(crate) pages: Vec<Page>,
    #[serde(default)]
    pub(super) npm: Vec<NpmPackage>,
    /// Each package, and the version that the digests come from.
    pub(super) debian: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Page {
    pub(crate) name: String,
    uri: String,
    contains: Vec<String>,
    /// Of stock PHP's response, masked. The response itself is not ours to keep.
    pub(crate) digest: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NpmPackage {
    pub(super) name: String,
    pub(super) version: String,
    /// Of its archive.
    pub(super) sha512: String,
}

pub(crate) fn all() -> &'static [Recipe] {
    &RECIPES
}

fn folders() -> &'static Dir<'static> {
    FILES.get_dir(SUITE).expect("the recipes are embedded")
}

impl Recipe {
    fn in_folder(folder: &Dir) -> Option<Self> {
        let text = folder.get_file(folder.path().join("site.toml"))?.contents_utf8()?;
        let name = folder.path().file_name()?.to_str()?.to_owned();
        Some(Self { name, ..toml::from_str(text).expect("a test reads every recipe") })
    }

    pub(crate) fn request(&self, page: &Page) -> Request {
        let variables = [("HTTP_HOST", format!("{}.test", self.name)), ("REQUEST_URI", page.uri.clone())];
        let pattern = |text: &String| responses::pattern(text).expect("a test reads every recipe");
        Request {
            variables: variables.map(|(name, value)| (name.to_owned(), value)).into(),
            body: None,
            volatile: self.volatile.iter().map(pattern).collect(),
            contains: page.contains.clone(),
        }
    }

    /// Each Debian package, with the version that the recipe knows and the one that was `found`.
    pub(crate) fn known_versions<'a>(&'a self, found: &'a Versions) -> impl Iterator<Item = [&'a str; 3]> {
        self.debian.iter().filter_map(|(package, known)| Some([package.as_str(), known, found.get(package)?]))
    }

    /// Of all its files, so that a changed recipe makes another site.
    pub(super) fn digest(&self) -> String {
        let mut bytes = Vec::new();
        for folder in folders().dirs().filter(|it| it.path().ends_with(COMMON) || it.path().ends_with(&self.name)) {
            add_files(folder, &mut bytes);
        }
        host::digest(&bytes)
    }
}

fn add_files(folder: &Dir, bytes: &mut Vec<u8>) {
    for entry in folder.entries() {
        bytes.extend(entry.path().as_os_str().as_encoded_bytes());
        match entry {
            DirEntry::Dir(inner) => add_files(inner, bytes),
            DirEntry::File(file) => bytes.extend(file.contents()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_recipe_is_valid_and_has_its_install_script() {
        assert_eq!(Vec::from_iter(all().iter().map(|recipe| &recipe.name)), ["mediawiki", "symfony", "wordpress"]);
        for recipe in all() {
            assert!(FILES.contains(format!("{SUITE}/{}/install", recipe.name)));
            for page in &recipe.pages {
                assert!(recipe.request(page).line().starts_with("GET /"));
                assert_eq!(page.digest.len(), host::digest(b"").len());
            }
        }
    }
}
