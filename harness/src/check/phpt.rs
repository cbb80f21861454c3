//! PHP's own format for tests: a script, its settings and its expected output, in sections of one file.

use std::collections::HashMap;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use tempfile::TempDir;

use crate::flags::{Flags, split_words};
use crate::trial::{Trial, first_different_line, shown_line};

/// Those that are followed, or that are only for readers. A test with any other is skipped.
const SECTIONS: [&str; 15] = [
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
    "FILE",
    "FILEEOF",
    "EXPECT",
    "EXPECTF",
    "EXPECTREGEX",
];

const WILDCARDS: [(char, &str); 12] = [
    ('e', "/"),
    ('s', r"[^\r\n]+"),
    ('S', r"[^\r\n]*"),
    ('a', ".+"),
    ('A', ".*"),
    ('w', r"\s*"),
    ('i', r"[+-]?\d+"),
    ('d', r"\d+"),
    ('x', "[0-9a-fA-F]+"),
    ('f', r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[Ee][+-]?\d+)?"),
    ('c', "."),
    ('0', r"\x00"),
];

/// Line endings, a byte-order mark, and white space at either end do not count.
pub(super) enum Expectation {
    Text(String),
    Pattern { whole: Regex, lines: Vec<String> },
}

/// A character for each byte, since PHP's output need not be UTF-8.
fn as_characters(bytes: &[u8]) -> String {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    String::from_iter(bytes.trim_ascii().iter().copied().map(char::from)).replace("\r\n", "\n")
}

fn as_bytes(characters: &str) -> Vec<u8> {
    characters.chars().map(|character| character as u8).collect()
}

fn anchored(pattern: &str) -> Result<Regex, regex_lite::Error> {
    Regex::new(&format!("(?s)^(?:{pattern})$"))
}

/// The regular expression for an `EXPECTF` section.
fn with_wildcards(format: &str) -> String {
    let (mut pattern, mut rest) = (String::new(), format);
    while let Some(first) = rest.chars().next() {
        let wildcard = WILDCARDS.iter().find(|(letter, _)| first == '%' && rest[1..].starts_with(*letter));
        let (piece, after) = match (wildcard, rest.strip_prefix("%r").and_then(|it| it.split_once("%r"))) {
            (Some((_, piece)), _) => ((*piece).to_owned(), &rest[2..]),
            (_, Some((inner, after))) => (format!("(?:{inner})"), after),
            _ => (regex_lite::escape(&rest[..first.len_utf8()]), &rest[first.len_utf8()..]),
        };
        pattern += &piece;
        rest = after;
    }
    pattern
}

impl Expectation {
    pub(super) fn exactly(text: &[u8]) -> Self {
        Self::Text(as_characters(text))
    }

    pub(super) fn fault_of(&self, stdout: &[u8]) -> Option<String> {
        let printed = as_characters(stdout);
        match self {
            Self::Text(right) => first_different_line(&as_bytes(&printed), &as_bytes(right)),
            Self::Pattern { whole, .. } if whole.is_match(&printed) => None,
            Self::Pattern { lines, .. } => {
                let fits =
                    |line: &str, format: &str| anchored(&with_wildcards(format)).is_ok_and(|it| it.is_match(line));
                let first = (1..).zip(printed.lines().zip(lines)).find(|(_, (line, format))| !fits(line, format));
                Some(first.map_or("the output does not match the expected pattern".to_owned(), |(number, pair)| {
                    let [line, format] = [pair.0, pair.1].map(|text| shown_line(Some(&as_bytes(text))));
                    format!("line {number} is {line}, instead of {format}")
                }))
            }
        }
    }
}

/// Temporary folders of links to all that is beside the tests. A script goes there under its test's name, where it
/// finds what it includes, and the user's own folder is not written to.
pub(super) struct Mirrors {
    root: TempDir,
    by_folder: Mutex<HashMap<PathBuf, PathBuf>>,
}

impl Mirrors {
    pub(super) fn new() -> Result<Self> {
        let root = TempDir::with_prefix("jitlab-").context("could not make a temporary folder")?;
        Ok(Self { root, by_folder: Mutex::default() })
    }

    fn write_beside(&self, test: &Path, extension: &str, script: &[u8]) -> Result<PathBuf> {
        let test = path::absolute(test)?;
        let (folder, name) = test.parent().zip(test.file_name()).context("it is not a file")?;
        let mut by_folder = self.by_folder.lock().expect("mirroring does not panic");
        if !by_folder.contains_key(folder) {
            let mirror = self.root.path().join(by_folder.len().to_string()).join(folder.file_name().unwrap_or(name));
            fs::create_dir_all(&mirror)?;
            by_folder.insert(folder.to_owned(), mirror.clone());
            for entry in folder.read_dir()? {
                let entry = entry?;
                std::os::unix::fs::symlink(entry.path(), mirror.join(entry.file_name()))?;
            }
        }
        let path = by_folder[folder].join(name).with_extension(extension);
        // A link of that name would lead the write to the user's file.
        fs::remove_file(&path).ok();
        Ok(fs::write(&path, script).map(|()| path)?)
    }
}

fn sections(text: &[u8]) -> Result<HashMap<String, Vec<u8>>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    let (mut sections, mut current) = (HashMap::<String, Vec<u8>>::new(), None);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let name = line.trim_ascii_end().strip_prefix(b"--").and_then(|rest| rest.strip_suffix(b"--"));
        match name.filter(|name| !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_'))
        {
            Some(name) => {
                let name = current.insert(String::from_utf8_lossy(name).into_owned());
                ensure!(sections.insert(name.clone(), Vec::new()).is_none(), "it has two sections --{name}--");
            }
            None => {
                let section = current.as_ref().and_then(|name| sections.get_mut(name));
                section.context("it must be UTF-8, and start with a section such as --TEST--")?.extend(line);
            }
        }
    }
    Ok(sections)
}

/// The inner error says why the test is skipped.
pub(super) fn prepare(
    test: &Path,
    mirrors: &Mirrors,
    timeout: Duration,
) -> Result<Result<(Trial, Expectation), String>> {
    let sections = sections(&fs::read(test).context("could not read it")?)?;
    if let Some(name) = sections.keys().filter(|name| !SECTIONS.contains(&name.as_str())).min() {
        return Ok(Err(format!("the section --{name}-- is not supported")));
    }
    let text_of = |name: &str| sections.get(name).map(|text| String::from_utf8_lossy(text)).unwrap_or_default();
    let pairs = |name| {
        let pair = |(key, value): (&str, &str)| (key.trim().to_owned(), value.trim().trim_matches('"').to_owned());
        Vec::from_iter(text_of(name).lines().filter_map(|line| line.split_once('=')).map(pair))
    };
    let trial_of = |extension, script: &[u8]| {
        let script_and_args = vec![mirrors.write_beside(test, extension, script)?.into()];
        anyhow::Ok(Trial { script_and_args, ini: pairs("INI"), env: pairs("ENV"), timeout })
    };
    if let Some(script) = sections.get("SKIPIF") {
        let answer = trial_of("skip.php", script)?.on(&Flags::reference())?.stdout;
        if let Some(reason) = String::from_utf8_lossy(&answer).trim().strip_prefix("skip") {
            return Ok(Err(reason.trim().to_owned()));
        }
    }
    let script = sections.get("FILE").map(Vec::as_slice).or(sections.get("FILEEOF").map(|it| it.trim_ascii_end()));
    let mut trial = trial_of("php", script.context("it has no section --FILE--")?)?;
    trial.script_and_args.extend(split_words(&text_of("ARGS"))?.into_iter().map(Into::into));
    let pattern = |pattern: &str, lines| {
        let whole = anchored(pattern).context("its expected output is not a regular expression that can be used")?;
        anyhow::Ok(Expectation::Pattern { whole, lines })
    };
    let expected = ["EXPECT", "EXPECTF", "EXPECTREGEX"].map(|name| sections.get(name).map(|text| as_characters(text)));
    let expectation = match expected {
        [Some(text), ..] => Expectation::Text(text),
        [_, Some(format), _] => pattern(&with_wildcards(&format), format.lines().map(str::to_owned).collect())?,
        [.., Some(regex)] => pattern(&regex, Vec::new())?,
        _ => anyhow::bail!("it has no section --EXPECT--, --EXPECTF-- or --EXPECTREGEX--"),
    };
    Ok(Ok((trial, expectation)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_what_they_stand_for_and_the_rest_is_plain_text() {
        let pattern = anchored(&with_wildcards("f(%d) in %s: %f 100% %r[ab]+%r.*")).unwrap();
        assert!(pattern.is_match("f(12) in /a.php: -1.5E+3 100% abba.*"));
        assert!(!pattern.is_match("f(x) in /a.php: 1 100% a.*"));
        assert!(!pattern.is_match("f(1) in /a.php: 1 100% abc"));
    }

    #[test]
    fn a_test_saved_on_windows_has_the_same_sections() {
        let found = sections("\u{feff}--TEST--\r\nname\r\n--EXPECT--\r\na\r\n--b--\r\n".as_bytes()).unwrap();
        assert_eq!(Expectation::exactly(&found["EXPECT"]).fault_of(b"a\n--b--\n"), None);
    }
}
