//! Engine flags as words for a child process. They stay words because another revision may know flags that we do not.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use tempfile::NamedTempFile;

use crate::cli::{EngineFlags, flag_value};
use crate::engine::EngineOptions;

/// The unoptimized interpreter, with no fast paths: the oracle of `check`, `bisect`, `bench` and `ab`.
const REFERENCE: &str = "--backend interp --passes none --set fast-paths=off";

/// A php.ini setting and its value, as `-d` takes them.
pub(crate) type IniSetting = (String, String);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Flags(Vec<Flag>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Flag {
    name: String,
    value: Option<String>,
}

impl Flag {
    /// What the flag decides. Of two flags with one subject, the later wins.
    fn subject(&self) -> (&str, Option<&str>) {
        let key = self.value.as_deref().and_then(|value| Some(value.split_once('=')?.0));
        (&self.name, key)
    }

    fn word(&self) -> String {
        match &self.value {
            None => self.name.clone(),
            Some(value) if self.name.starts_with("--") => format!("{}={value}", self.name),
            Some(value) => format!("{}{value}", self.name),
        }
    }
}

/// Splits a line as a shell would, and expands nothing.
pub(crate) fn split_words(line: &str) -> Result<Vec<String>> {
    shlex::split(line).with_context(|| format!("`{line}` has a quote that is not closed"))
}

/// The words that add `settings` to a command line of jitlab or PHP, less those that the line sets itself.
pub(crate) fn ini_words(settings: &[IniSetting], line: &[String]) -> Vec<String> {
    let joined = line.iter().filter_map(|word| word.strip_prefix("-d"));
    let apart = line.windows(2).filter(|pair| pair[0] == "-d").map(|pair| pair[1].as_str());
    let own_keys = Vec::from_iter(joined.chain(apart).filter_map(|setting| setting.split('=').next()));
    let added = settings.iter().filter(|(key, _)| !own_keys.contains(&key.as_str()));
    added.map(|(key, value)| format!("-d{key}={value}")).collect()
}

impl Flags {
    pub(crate) fn parse(line: &str) -> Result<Self> {
        Self::from_words(split_words(line)?)
    }

    /// The unoptimized interpreter, whose output is taken as right.
    pub(crate) fn reference() -> Self {
        Self::parse(REFERENCE).expect("they are flags")
    }

    /// Only the `-d` among these. They belong to the program that is run, and not to the engine that runs it.
    pub(crate) fn ini_only(&self) -> Self {
        Self(self.0.iter().filter(|flag| flag.name == "-d").cloned().collect())
    }

    /// Without `--save-profile`, since a child would write over its parent's.
    pub(crate) fn of(options: &EngineOptions) -> Self {
        let mut flags = Self::default().with("--backend", Some(&options.backend.to_string()));
        let named = [
            ("--mode", flag_value(options.mode), "function"),
            ("--passes", options.passes.clone(), "default"),
            ("--jit-passes", options.jit_passes.clone(), "default"),
        ];
        for (name, value, _) in named.iter().filter(|(_, value, default)| value != default) {
            flags = flags.with(name, Some(value));
        }
        for (name, _) in [("--eager", options.eager), ("--verify-types", options.verify_types)].iter().filter(|it| it.1)
        {
            flags = flags.with(name, None);
        }
        if let Some(path) = &options.load_profile {
            flags = flags.with("--load-profile", Some(&path.to_string_lossy()));
        }
        let flags = options.hooks.iter().fold(flags, |flags, (key, value)| flags.with_pair("--hook", key, value));
        options.settings.iter().fold(flags, |flags, (key, value)| flags.with_pair("--set", key, value))
    }

    pub(crate) fn with_pair(self, name: &str, key: &str, value: impl fmt::Display) -> Self {
        self.with(name, Some(&format!("{key}={value}")))
    }

    pub(crate) fn from_words(words: Vec<String>) -> Result<Self> {
        let mut words = words.into_iter().peekable();
        let mut flags = Self::default();
        while let Some(word) = words.next() {
            ensure!(word.starts_with('-'), "`{word}` is not an engine flag; those look like `--passes none`");
            let joined = match word.strip_prefix("-d") {
                Some(setting) => Some(("-d", setting)).filter(|_| !setting.is_empty()),
                None => word.split_once('='),
            };
            flags = match joined {
                Some((name, value)) => flags.with(name, Some(value)),
                None => flags.with(&word, words.next_if(|next| !next.starts_with('-')).as_deref()),
            };
        }
        Ok(flags)
    }

    pub(crate) fn with(mut self, name: &str, value: Option<&str>) -> Self {
        let flag = Flag { name: name.to_owned(), value: value.map(str::to_owned) };
        // An opcode may have several hooks.
        self.0.retain(|earlier| name == "--hook" || earlier.subject() != flag.subject());
        self.0.push(flag);
        self
    }

    pub(crate) fn overridden_by(&self, other: &Self) -> Self {
        let is_kept = |flag: &&Flag| other.0.iter().all(|later| later.subject() != flag.subject());
        Self(self.0.iter().filter(is_kept).chain(&other.0).cloned().collect())
    }

    pub(crate) fn backend(&self) -> Option<&str> {
        self.0.iter().find(|flag| flag.name == "--backend")?.value.as_deref()
    }

    pub(crate) fn needs_llvm(&self) -> bool {
        self.backend().is_some_and(|tiers| tiers.split('+').any(|tier| tier == "llvm"))
    }

    pub(crate) fn words(&self) -> Vec<String> {
        self.0.iter().map(Flag::word).collect()
    }

    /// The flags as this binary's `jitlab run` would read them.
    pub(crate) fn options(&self) -> Result<EngineOptions> {
        #[derive(Parser)]
        #[command(no_binary_name = true, disable_help_flag = true)]
        struct Line {
            #[command(flatten)]
            engine: EngineFlags,
            #[arg(short = 'd')]
            _ini: Vec<String>,
        }
        let line = Line::try_parse_from(self.words()).map_err(|error| anyhow!(one_line(&error.to_string())))?;
        line.engine.options()
    }

    /// Asks another build of jitlab whether it takes the flags.
    pub(crate) fn check_with(&self, jitlab: &Path) -> Result<()> {
        let empty_script = NamedTempFile::new()?;
        let output = Command::new(jitlab).arg("run").args(self.words()).arg(empty_script.path()).output()?;
        ensure!(output.status.success(), one_line(&String::from_utf8_lossy(&output.stderr)));
        Ok(())
    }
}

/// A complaint about a command line, without the advice on usage.
fn one_line(complaint: &str) -> String {
    let is_advice = |line: &&str| line.starts_with("Usage:") || line.starts_with("For more information");
    let lines = complaint.trim_start_matches("error: ").lines().take_while(|line| !is_advice(line));
    Vec::from_iter(lines.map(str::trim).filter(|line| !line.is_empty())).join(" ")
}

impl fmt::Display for Flags {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.words().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str) -> Flags {
        Flags::parse(line).unwrap()
    }

    #[test]
    fn later_flags_replace_only_what_they_name() {
        let base = flags("--backend ir --eager --set a=1 --set=b=2 -d x=1");
        let merged = base.overridden_by(&flags("--backend=template --set b=3 '-dy=$HOME and more'"));
        assert_eq!(merged.to_string(), "--eager --set=a=1 -dx=1 --backend=template --set=b=3 -dy=$HOME and more");
        assert_eq!(merged.backend(), Some("template"));
    }

    #[test]
    fn a_line_keeps_the_settings_that_it_has() {
        let settings = ["a", "b", "c"].map(|key| (key.to_owned(), "x & y".to_owned()));
        assert_eq!(ini_words(&settings, &split_words("php -da=1 -d c").unwrap()), ["-db=x & y"]);
    }

    #[test]
    fn an_opcode_keeps_all_the_hooks_of_one_line() {
        let both = flags("--hook Call=count --hook Call=trace");
        assert_eq!(both.to_string(), "--hook=Call=count --hook=Call=trace");
        assert_eq!(both.overridden_by(&flags("--hook Call=count")).to_string(), "--hook=Call=count");
    }

    #[test]
    fn a_mistake_is_named_on_one_line() {
        let error = flags("--pases none").options().unwrap_err().to_string();
        assert!(error.contains("'--pases'") && error.contains("'--passes'") && !error.contains('\n'), "{error}");
        assert!(Flags::parse("ir").unwrap_err().to_string().contains("`ir` is not an engine flag"));
        assert!(Flags::parse("--passes 'none").unwrap_err().to_string().contains("not closed"));
    }
}
