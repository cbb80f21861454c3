//! PHP's own format for tests: a script, its settings and its expected output, in sections of one file.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::expectation::Expectation;
use super::mirror::Mirror;
use crate::cli::flags::{Flags, split_words};
use crate::commands::trial::Trial;

/// Those that are followed, or that are only for readers. A test with any other is skipped.
const SECTIONS: [&str; 16] = [
    "TEST",
    "DESCRIPTION",
    "CREDITS",
    "EXTENSIONS",
    "CONFLICTS",
    "CLEAN",
    "SKIPIF",
    "INI",
    "ENV",
    "ARGS",
    "STDIN",
    "FILE",
    "FILEEOF",
    "EXPECT",
    "EXPECTF",
    "EXPECTREGEX",
];

/// Prints the first of its arguments that is not an extension of the engine.
const FIND_MISSING_EXTENSION: &[u8] =
    b"<?php foreach (array_slice($argv, 1) as $name) { if (!extension_loaded($name)) { exit($name); } }";

pub(super) enum Prepared {
    Ready(Trial, Expectation),
    Skipped(String),
}

/// `common` is what the command line gives every test. The test's own settings win.
pub(super) fn prepare(path: &Path, mirror: &Mirror, common: Trial) -> Result<Prepared> {
    let sections = sections(&fs::read(path).context("could not read it")?)?;
    let mut test = Test { path, mirror, sections, common };
    let settings = test.pairs("INI")?;
    test.common.ini.extend(settings);
    test.common.env = test.pairs("ENV")?;
    if let Some(reason) = test.reason_to_skip()? {
        return Ok(Prepared::Skipped(reason));
    }
    let mut trial = test.trial("php", test.script()?, split_words(&test.text("ARGS"))?)?;
    if let Some(input) = test.sections.get("STDIN") {
        trial.stdin = Some(mirror.write_beside(path, "stdin", input)?);
    }
    Ok(Prepared::Ready(trial, test.expectation()?))
}

struct Test<'a> {
    path: &'a Path,
    mirror: &'a Mirror,
    sections: HashMap<String, Vec<u8>>,
    common: Trial,
}

impl Test<'_> {
    fn text(&self, section: &str) -> String {
        String::from_utf8_lossy(self.sections.get(section).map_or(&[], Vec::as_slice)).into_owned()
    }

    /// The lines `KEY=VALUE` of a section. The engine reads a setting's quotes and constants.
    fn pairs(&self, section: &str) -> Result<Vec<(String, String)>> {
        let text = self.text(section).replace("{PWD}", &self.mirror.folder_of(self.path)?.to_string_lossy());
        let text = text.replace("{TMP}", &env::temp_dir().to_string_lossy());
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        Ok(pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect())
    }

    fn trial(&self, extension: &str, script: &[u8], args: Vec<String>) -> Result<Trial> {
        let mut script_and_args = vec![self.mirror.write_beside(self.path, extension, script)?.into()];
        script_and_args.extend(args.into_iter().map(Into::into));
        Ok(Trial { script_and_args, ..self.common.clone() })
    }

    /// What a script prints on the unoptimized interpreter.
    fn answer(&self, script: &[u8], args: Vec<String>) -> Result<String> {
        let printed = self.trial("skip.php", script, args)?.on(&Flags::reference())?.stdout;
        Ok(String::from_utf8_lossy(&printed).trim().to_owned())
    }

    fn reason_to_skip(&self) -> Result<Option<String>> {
        if let Some(name) = self.sections.keys().filter(|name| !SECTIONS.contains(&name.as_str())).min() {
            return Ok(Some(format!("the section --{name}-- is not supported")));
        }
        if self.text("INI").contains("{ENV:") || self.text("INI").contains("{MAIL:") {
            return Ok(Some("{ENV:…} and {MAIL:…} are not supported in --INI--".to_owned()));
        }
        let extensions = Vec::from_iter(self.text("EXTENSIONS").split_whitespace().map(str::to_owned));
        if !extensions.is_empty() {
            let missing = self.answer(FIND_MISSING_EXTENSION, extensions.clone())?;
            if extensions.contains(&missing) {
                return Ok(Some(format!("it needs the extension {missing}")));
            }
        }
        let Some(script) = self.sections.get("SKIPIF") else { return Ok(None) };
        let answer = self.answer(script, Vec::new())?;
        // `xfail` says that the test is known to fail here.
        let reason = ["skip", "xfail"].into_iter().find_map(|word| {
            let (start, rest) = answer.split_at_checked(word.len())?;
            start.eq_ignore_ascii_case(word).then(|| rest.trim().to_owned())
        });
        Ok(reason)
    }

    fn script(&self) -> Result<&[u8]> {
        if let Some(script) = self.sections.get("FILE") {
            return Ok(script);
        }
        let mut script = self.sections.get("FILEEOF").context("it has no section --FILE--")?.as_slice();
        while let [rest @ .., b'\r' | b'\n'] = script {
            script = rest;
        }
        Ok(script)
    }

    fn expectation(&self) -> Result<Expectation> {
        match ["EXPECT", "EXPECTF", "EXPECTREGEX"].map(|name| self.sections.get(name)) {
            [Some(text), ..] => Ok(Expectation::exactly(text)),
            [_, Some(format), _] => Expectation::with_wildcards(format),
            [.., Some(regex)] => Expectation::matching(regex),
            _ => bail!("it has no section --EXPECT--, --EXPECTF-- or --EXPECTREGEX--"),
        }
    }
}

fn sections(text: &[u8]) -> Result<HashMap<String, Vec<u8>>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    let mut sections = HashMap::<String, Vec<u8>>::new();
    let mut current = None;
    let mut is_done = false;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        if let Some(name) = section_started_by(line) {
            ensure!(sections.insert(name.clone(), Vec::new()).is_none(), "it has two sections --{name}--");
            current = Some(name);
            is_done = false;
        } else if !is_done {
            let name = current.as_ref().context("it must be UTF-8, and start with a section such as --TEST--")?;
            sections.entry(name.clone()).or_default().extend(line);
            // What follows this line of a script is for those who run the file by hand.
            is_done = name.starts_with("FILE") && line.trim_ascii_end() == b"===DONE===";
        }
    }
    Ok(sections)
}

fn section_started_by(line: &[u8]) -> Option<String> {
    let name = line.trim_ascii_end().strip_prefix(b"--")?.strip_suffix(b"--")?;
    let is_name = !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    is_name.then(|| String::from_utf8_lossy(name).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_saved_on_windows_has_the_same_sections() {
        let found = sections("\u{feff}--TEST--\r\nname\r\n--EXPECT--\r\na\r\n--b--\r\n".as_bytes()).unwrap();
        assert_eq!(Expectation::exactly(&found["EXPECT"]).fault_of(b"a\n--b--\n"), None);
    }
}
