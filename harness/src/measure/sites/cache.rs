//! Builds each built-in site on first use, with jitlab as the PHP, and keeps it in the user's cache.
//!
//! A site holds absolute paths, so it is built in its place. What makes it finished is its record, which is written
//! last and holds the state of every file. A site without one, or that has changed since, is built again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha512};
use walkdir::WalkDir;

use super::recipe::{COMMON, NpmPackage, Recipe};
use super::{SUITE, responses};
use crate::measure::configuration::Configuration;
use crate::measure::process::child;
use crate::measure::process::launch::{Input, Launch, Launcher, Length};
use crate::measure::workloads::libraries::{self, LibraryCache};
use crate::measure::{cache, host};
use crate::render::text::counted;

// What the folder of one recipe holds.
const SITE: &str = "site";
const STAGING: &str = "staging";
const LOG: &str = "install.log";
const RECORD: &str = "built.json";

const STEPS: usize = 3;
/// A debug build takes minutes.
const INSTALL_TIMEOUT: Duration = Duration::from_secs(3600);
/// Enough for every cache that a site fills on first use.
const WARMING_ROUNDS: usize = 2;
/// A fault in a JIT must not spoil the site for every later run.
const INSTALL_FLAGS: &str = "--backend interp";

/// The version of each Debian package.
pub(crate) type Versions = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct Record {
    versions: Versions,
    state: String,
}

pub(crate) struct SiteCache {
    folder: PathBuf,
    jitlab: PathBuf,
    apt_get: PathBuf,
    /// By site, so that one which cannot be built is not tried again for each of its requests.
    outcomes: BTreeMap<String, Result<Versions>>,
}

impl SiteCache {
    pub(crate) fn new(folder: PathBuf, jitlab: PathBuf, apt_get: PathBuf) -> Self {
        Self { folder, jitlab, apt_get, outcomes: BTreeMap::new() }
    }

    pub(crate) fn folder_of(&self, recipe: &Recipe) -> PathBuf {
        self.folder.join(format!("{}-{}", recipe.name, recipe.digest()))
    }

    pub(crate) fn script_of(&self, recipe: &Recipe) -> PathBuf {
        self.folder_of(recipe).join(SITE).join(&recipe.script)
    }

    /// For a manifest. A site has packages of its own, which may be of another age than those of `apps`.
    pub(crate) fn versions_used(&self) -> impl Iterator<Item = (String, String)> {
        self.outcomes.iter().flat_map(|(site, outcome)| {
            let versions = outcome.iter().flatten();
            versions.map(move |(package, version)| (format!("{site}/{package}"), version.clone()))
        })
    }

    /// Builds the site unless it is there.
    pub(crate) fn provide(&mut self, recipe: &Recipe, launcher: &Launcher) -> Result<Versions> {
        if !self.outcomes.contains_key(&recipe.name) {
            let outcome = self.find_or_build(recipe, launcher);
            let outcome = outcome.with_context(|| format!("could not build the site {}", recipe.name));
            self.outcomes.insert(recipe.name.clone(), outcome);
        }
        self.outcomes[&recipe.name].as_ref().cloned().map_err(|error| anyhow!("{error:#}"))
    }

    fn find_or_build(&self, recipe: &Recipe, launcher: &Launcher) -> Result<Versions> {
        ensure!(cfg!(feature = "sqlite"), "it needs SQLite; build jitlab with `--features sqlite`");
        let folder = self.folder_of(recipe);
        let turn = cache::lock(&folder)?;
        let record = fs::read(folder.join(RECORD)).ok().and_then(|text| serde_json::from_slice::<Record>(&text).ok());
        match record {
            Some(record) if record.state == state_of(&folder.join(SITE)) => return Ok(record.versions),
            Some(_) => tell!("note: the site {} has changed since it was built", recipe.name),
            None => {}
        }
        self.require_tools(recipe)?;

        tell!("building the site {} in {}", recipe.name, folder.display());
        let started = Instant::now();
        let build = Build { cache: self, recipe, launcher, folder: &folder };
        let versions = build.run(turn.try_clone()?)?;
        let record = Record { versions, state: state_of(&folder.join(SITE)) };
        fs::write(folder.join(RECORD), serde_json::to_string(&record)?)?;
        tell!("built {} in {} s", recipe.name, started.elapsed().as_secs());
        Ok(record.versions)
    }

    /// Names all that are missing at once, before anything is fetched.
    fn require_tools(&self, recipe: &Recipe) -> Result<()> {
        let is_missing = |tool: &Path| host::find_program(tool).is_none();
        ensure!(
            !is_missing(&self.apt_get) && !is_missing(Path::new("dpkg-deb")),
            "it is made of Debian 12's packages, and `apt-get` or `dpkg-deb` was not found; \
             run jitlab on Debian, or in a container of it"
        );
        let mut tools = vec!["bash"];
        if !recipe.npm.is_empty() {
            tools.extend(["npm", "tar"]);
        }
        tools.extend(recipe.tools.iter().map(String::as_str));
        tools.retain(|tool| is_missing(Path::new(tool)));
        ensure!(
            tools.is_empty(),
            "it needs {}, which PATH lacks; on Debian: sudo apt-get install {}",
            tools.join(" and "),
            tools.join(" ")
        );
        Ok(())
    }
}

struct Build<'a> {
    cache: &'a SiteCache,
    recipe: &'a Recipe,
    launcher: &'a Launcher,
    folder: &'a Path,
}

impl Build<'_> {
    fn run(&self, lock: File) -> Result<Versions> {
        self.clear().with_context(|| format!("could not empty {}", self.folder.display()))?;
        let staging = self.folder.join(STAGING);
        let unpacked = staging.join("packages");

        self.announce(1, &format!("fetching {}", counted(self.recipe.debian.len() + self.recipe.npm.len(), "package")));
        let versions = self.unpack_debian(&unpacked)?;
        for package in &self.recipe.npm {
            let NpmPackage { name, version, .. } = package;
            unpack_npm(package, &unpacked).with_context(|| {
                format!("could not fetch {name} {version} with npm; see that `npm view {name}` reaches a registry")
            })?;
        }

        self.announce(2, "installing, with jitlab as the PHP");
        let installed = self.install(&staging, &unpacked, lock).and_then(|()| {
            self.announce(3, "filling its caches");
            self.warm()
        });
        fs::remove_dir_all(&staging)?;
        match libraries::updates(self.recipe.known_versions(&versions)) {
            Some(updates) => installed.with_context(|| format!("its recipe is for Debian 12, and {updates}"))?,
            None => installed?,
        }
        Ok(versions)
    }

    fn announce(&self, step: usize, work: &str) {
        tell!("[{step}/{STEPS}] {}: {work}", self.recipe.name);
    }

    /// The record goes first, so that what is left of a site never has one.
    fn clear(&self) -> io::Result<()> {
        if self.folder.join(RECORD).exists() {
            fs::remove_file(self.folder.join(RECORD))?;
        }
        for folder in [SITE, STAGING].map(|name| self.folder.join(name)) {
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir(&folder)?;
        }
        Ok(())
    }

    fn unpack_debian(&self, target: &Path) -> Result<Versions> {
        let packages = Vec::from_iter(self.recipe.debian.keys().map(String::as_str));
        let versions = LibraryCache::new(target.to_owned(), self.cache.apt_get.clone()).provide(&packages);
        let versions = versions.map_err(|error| {
            anyhow!("{error:#}; see that apt's sources have Debian 12 (bookworm), and that they can be reached")
        })?;
        Ok(self.recipe.debian.keys().cloned().zip(versions).collect())
    }

    fn install(&self, staging: &Path, unpacked: &Path, lock: File) -> Result<()> {
        let php = staging.join("php");
        symlink(&self.cache.jitlab, &php)?;
        let recipes = self.launcher.files(0).join(SUITE);
        let source = recipes.join(&self.recipe.name);
        let log = self.folder.join(LOG);

        let mut bash = Command::new("bash");
        bash.args(["-c", r#"bash "$SOURCE/install" > "$0" 2>&1"#]).arg(&log).current_dir(self.folder.join(SITE));
        bash.env_clear().envs(["PATH", "LD_LIBRARY_PATH"].iter().filter_map(|name| Some((name, env::var_os(name)?))));
        bash.envs([("LC_ALL", "C"), ("TZ", "UTC"), ("JITLAB_FLAGS", INSTALL_FLAGS)]);
        bash.env("PHP", php).env("SOURCE", source).env("COMMON", recipes.join(COMMON)).env("UNPACKED", unpacked);
        // Its children may outlive a jitlab that is killed. They inherit the lock, so the next build waits for them.
        child::feed_file(&mut bash, lock);
        let finished = child::run_to_any_end(&mut bash, INSTALL_TIMEOUT)?;
        ensure!(
            finished.status.success(),
            "its install script ended with {}: {}; see {}",
            child::ending(finished.status),
            child::complaint(&fs::read(&log)?, &[]).unwrap_or("it printed nothing".to_owned()),
            log.display()
        );
        Ok(())
    }

    fn warm(&self) -> Result<()> {
        let reference = Configuration::unoptimized(&self.cache.jitlab);
        let file = self.cache.script_of(self.recipe);
        let length = Some(Length { warmup: 0, measured: 1 });
        for page in std::iter::repeat_n(&self.recipe.pages, WARMING_ROUNDS).flatten() {
            let request = self.recipe.request(page);
            let input = Input { file: file.clone(), request: Some(request.clone()), ..Input::default() };
            let serve = || {
                let launch = Launch { configuration: &reference, input: &input, length, process: 0 };
                let (finished, _) = self.launcher.native(launch)?;
                request.comparable(responses::split(&finished.stdout, 1)?[0].text)
            };
            serve().with_context(|| format!("the response to {}", request.line()))?;
        }
        Ok(())
    }
}

/// Unpacks it in `target`/npm/NAME. Nothing in it is run.
fn unpack_npm(package: &NpmPackage, target: &Path) -> Result<()> {
    let folder = target.join("npm").join(&package.name);
    fs::create_dir_all(&folder)?;
    let mut npm = Command::new("npm");
    npm.args(["pack", "--loglevel=error", "--ignore-scripts", &format!("{}@{}", package.name, package.version)]);
    let printed = child::run(npm.current_dir(&folder), libraries::TIMEOUT)?.stdout;
    let archive = folder.join(String::from_utf8_lossy(&printed).trim());
    let checksum = crate::measure::host::hex(&Sha512::digest(fs::read(&archive)?));
    ensure!(checksum == package.sha512, "the archive does not have the checksum that the recipe gives");
    let mut tar = Command::new("tar");
    child::run(tar.arg("-xzf").arg(&archive).arg("--strip-components=1").current_dir(&folder), libraries::TIMEOUT)?;
    Ok(())
}

/// A digest of the name, size and time of change of every file in a site. A warm request changes none.
fn state_of(site: &Path) -> String {
    let mut bytes = Vec::new();
    for entry in WalkDir::new(site).sort_by_file_name().into_iter().flatten() {
        bytes.extend(entry.path().as_os_str().as_encoded_bytes());
        if let Some(file) = entry.metadata().ok().filter(fs::Metadata::is_file) {
            bytes.extend(format!(" {} {}.{}\n", file.len(), file.mtime(), file.mtime_nsec()).bytes());
        }
    }
    host::digest(&bytes)
}

#[cfg(all(test, feature = "sqlite"))]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::measure::Tools;
    use crate::measure::tests::shell_script;
    use crate::measure::workloads::libraries::tests::APT_GET;

    struct Lab {
        folder: TempDir,
        apt_get: PathBuf,
        launcher: Launcher,
        recipe: Recipe,
    }

    impl Lab {
        /// None on a system without dpkg.
        fn new(more_of_recipe: &str) -> Option<Self> {
            host::find_program(Path::new("dpkg-deb"))?;
            let folder = tempfile::tempdir().unwrap();
            let text = format!("script = 'a.php'\nrequest = []\ndebian.php-demo = '1.2-3'\n{more_of_recipe}");
            let mut recipe: Recipe = toml::from_str(&text).unwrap();
            recipe.name = "demo".to_owned();
            let launcher = Launcher::on_any_core(&Tools::find().unwrap(), INSTALL_TIMEOUT).unwrap();
            Some(Self { apt_get: shell_script(folder.path(), "apt-get", APT_GET), folder, launcher, recipe })
        }

        /// As a new run would, with this as the recipe's script. Gives the site's own script.
        fn provide(&self, install: &str) -> Result<PathBuf> {
            let source = self.launcher.files(0).join("sites/demo");
            fs::create_dir_all(&source)?;
            fs::write(source.join("install"), install)?;
            let mut cache = SiteCache::new(self.folder.path().join("my sites"), "jitlab".into(), self.apt_get.clone());
            assert_eq!(cache.provide(&self.recipe, &self.launcher)?["php-demo"], "1.2-3");
            Ok(cache.script_of(&self.recipe))
        }
    }

    #[test]
    fn a_site_is_built_once_and_again_when_it_has_changed() {
        let Some(lab) = Lab::new("") else { return };
        let script = lab.provide(r#"cp "$UNPACKED/usr/share/php/Demo/autoload.php" a.php"#).unwrap();
        lab.provide("exit 1").unwrap();
        assert_eq!(fs::read_to_string(&script).unwrap(), "<?php\n");

        fs::write(script.with_file_name("stray"), "").unwrap();
        lab.provide("echo again > a.php").unwrap();
        assert_eq!(fs::read_to_string(&script).unwrap(), "again\n");
        assert!(!script.with_file_name("stray").exists());
    }

    #[test]
    fn a_build_that_is_cut_short_is_not_taken_for_a_site() {
        let Some(lab) = Lab::new("") else { return };
        let error = format!("{:#}", lab.provide("echo half > a.php; echo 'no room'; exit 3").unwrap_err());
        assert!(error.contains("exit status 3: no room; see ") && error.ends_with("/install.log"), "{error}");
        let script = lab.provide("echo whole >> a.php").unwrap();
        assert_eq!(fs::read_to_string(script).unwrap(), "whole\n");
    }

    #[test]
    fn a_missing_tool_is_named_with_its_remedy() {
        let Some(lab) = Lab::new("tools = ['no-such-tool']") else { return };
        let error = format!("{:#}", lab.provide("").unwrap_err());
        assert!(error.ends_with("which PATH lacks; on Debian: sudo apt-get install no-such-tool"), "{error}");
    }
}
