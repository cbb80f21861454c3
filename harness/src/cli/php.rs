//! The habits of a `php` user: PHP's own flags, and the binary under the name `php` or `php-cgi`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::flags::split_words;

#[derive(Debug, Args)]
#[command(next_help_heading = "As in php")]
pub(crate) struct PhpFlags {
    /// Run this code, which has no opening tag
    #[arg(short = 'r', value_name = "CODE", allow_hyphen_values = true, group = "task")]
    pub code: Option<OsString>,
    /// Run this file
    #[arg(short = 'f', value_name = "FILE", conflicts_with = "code")]
    pub file: Option<OsString>,
    /// Check the syntax of the files, and run nothing
    #[arg(short = 'l', group = "task")]
    pub lints: bool,
    /// Print the version of PHP
    #[arg(short = 'v', long = "version", group = "task")]
    pub shows_version: bool,
    /// List the extensions
    #[arg(short = 'm', group = "task")]
    pub lists_extensions: bool,
    #[command(flatten)]
    pub ini_file: IniFile,
    /// Print no headers, as is always so here
    #[arg(short = 'q', hide = true, overrides_with = "_is_quiet")]
    _is_quiet: bool,
}

#[derive(Debug, Args)]
pub(crate) struct IniFile {
    /// Read settings from this php.ini, or from the one in this folder
    #[arg(short = 'c', value_name = "PATH")]
    path: Option<PathBuf>,
    /// Read no other php.ini, as is always so
    #[arg(short = 'n', overrides_with = "_reads_none")]
    _reads_none: bool,
}

impl IniFile {
    /// The settings for the engine: the file's, and then the `-d` flags.
    pub fn followed_by(&self, flags: &[(String, String)]) -> Result<Vec<(String, String)>> {
        let Some(path) = &self.path else { return Ok(flags.to_vec()) };
        let file = if path.is_dir() { path.join("php.ini") } else { path.clone() };
        let real = file.canonicalize().with_context(|| format!("could not open {}", file.display()))?;
        let name = real.to_str().with_context(|| format!("the path {} is not UTF-8", real.display()))?;
        Ok([&[(jitlab_stdlib::INI_FILE.to_owned(), name.to_owned())], flags].concat())
    }
}

/// This process's arguments, with the command and the engine flags that the name `php` or `php-cgi` stands for.
pub(crate) fn command_line() -> Result<Vec<OsString>> {
    let mut words: Vec<OsString> = env::args_os().collect();
    let name = words.first().and_then(|program| Path::new(program).file_name()?.to_str());
    let command = match name {
        Some("php") => "run",
        Some("php-cgi") => "cgi",
        _ => return Ok(words),
    };
    let flags = env::var_os("JITLAB_FLAGS").unwrap_or_default();
    let flags = split_words(&flags.to_string_lossy()).context("in JITLAB_FLAGS")?;
    let added = ["jitlab", command].map(String::from).into_iter().chain(flags);
    words.splice(..1, added.map(OsString::from));
    Ok(words)
}

/// Whether `--` stands just before the last so many arguments. The parser drops it, and to PHP it means that no file
/// is named.
pub(crate) fn follows_separator(count: usize) -> bool {
    env::args_os().nth_back(count).is_some_and(|word| word == "--")
}
