//! Reads a suite from a TOML file. See docs/suites.md.
//!
//! Every later release must read what this does. Each mistake is reported with its line, before anything runs.

mod site;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::selection::{self, SUITES, Selection};
use super::{Origin, Source};
use crate::cli::flags::{self, Flags};
use crate::measure::sweep::{Engine, Variant};
use crate::render::text::{nearest, printable, suggestion};
use crate::results::peer;

const VERSION: u64 = 1;

const TOP_KEYS: &[&str] = &["version", "baseline", "workload", "site", "configuration"];
const WORKLOAD_KEYS: &[&str] = &["name", "file", "builtin", "args", "env", "ini", "stdin", "expected", "expected_file"];
const CONFIGURATION_KEYS: &[&str] = &["name", "flags", "command", "env"];

type Value<'a> = Spanned<DeValue<'a>>;

pub(crate) fn read(path: &Path) -> Result<Selection> {
    let text = fs::read_to_string(path).with_context(|| format!("could not read {} as UTF-8 text", path.display()))?;
    Reader { path, text: text.trim_start_matches('\u{feff}') }.suite()
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
}

impl<'a> Reader<'a> {
    fn suite(&self) -> Result<Selection> {
        let top = DeTable::parse(self.text).map_err(|error| self.syntax_error(&error))?;
        let top = top.get_ref();
        // The version comes first, because a newer suite may have any keys.
        if let Some(version) = top.get("version") {
            self.check_version(version)?;
        }
        self.check_keys(top, TOP_KEYS)?;

        let mut suite = Selection::default();
        let mut sources = Vec::new();
        for (span, table) in self.entries(top, "workload", WORKLOAD_KEYS)? {
            sources.extend(self.workloads(span.clone(), table)?.into_iter().map(|source| (span.clone(), source)));
        }
        for (span, table) in self.entries(top, "site", site::SITE_KEYS)? {
            sources.extend(self.site(span, table)?);
        }
        for (span, source) in sources {
            if suite.workloads.iter().any(|earlier| earlier.name == source.name) {
                let advice = if source.is_request() { "rename one" } else { "give it a `name`" };
                return Err(self.at(span, format!("a second workload is named `{}`; {advice}", source.name)));
            }
            suite.workloads.push(source);
        }
        for (span, table) in self.entries(top, "configuration", CONFIGURATION_KEYS)? {
            let variant = self.configuration(span.clone(), table)?;
            if suite.variants.iter().any(|earlier| earlier.name == variant.name) {
                return Err(self.at(span, format!("a second configuration is named `{}`", variant.name)));
            }
            suite.variants.push(variant);
        }
        if suite.workloads.is_empty() && suite.variants.is_empty() {
            return Err(self.at(0..0, "there is no [[workload]], no [[site]] and no [[configuration]]"));
        }
        suite.baseline = top.get("baseline").map(|value| self.baseline(value, &suite.variants)).transpose()?;
        Ok(suite)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let is_escape = error.message().contains("escape");
        let advice = if is_escape { "; write text that has a backslash in single quotes" } else { "" };
        self.at(error.span().unwrap_or(0..0), format!("{}{advice}", error.message()))
    }

    fn check_version(&self, value: &Value) -> Result<()> {
        let number = value.get_ref().as_integer().and_then(|it| u64::from_str_radix(it.as_str(), it.radix()).ok());
        match number {
            Some(1..=VERSION) => Ok(()),
            Some(newer @ 1..) => Err(self.at(
                value.span(),
                format!("it has suite format {newer}, and this jitlab reads up to {VERSION}; use a newer jitlab"),
            )),
            _ => Err(self.at(value.span(), format!("write `version = {VERSION}`"))),
        }
    }

    /// Without configurations of its own, a suite may name any that the command line gives.
    fn baseline(&self, value: &Value, variants: &[Variant]) -> Result<String> {
        let name = self.name(value)?;
        let mut names = Vec::from_iter(variants.iter().map(|variant| variant.name.as_str()));
        names.extend([peer::PHP, peer::PHP_FUNCTION, peer::PHP_TRACING]);
        if variants.is_empty() || names.contains(&name.as_str()) {
            return Ok(name);
        }
        Err(self.unknown(value.span(), "configuration", &name, &names))
    }

    fn workloads(&self, span: Range<usize>, table: &DeTable) -> Result<Vec<Source>> {
        if let Some(builtin) = table.get("builtin") {
            return match table.keys().find(|key| key.get_ref() != "builtin") {
                Some(key) => Err(self.at(key.span(), format!("a `builtin` workload takes no `{}`", key.get_ref()))),
                None => self.built_in(builtin),
            };
        }
        let file = table.get("file").ok_or_else(|| self.at(span, "this workload needs a `file` or a `builtin`"))?;
        let mut source = Source::new(Origin::File(self.file(file)?));
        if let Some(name) = table.get("name") {
            source.name = self.name(name)?;
        }
        source.args = table.get("args").map_or(Ok(Vec::new()), |args| self.words(args))?;
        source.env = self.pairs(table, "env")?;
        source.ini = self.pairs(table, "ini")?.into_iter().collect();
        source.stdin = table.get("stdin").map(|file| self.file(file)).transpose()?;
        source.expected = self.text_or_file(table, "expected")?;
        Ok(vec![source])
    }

    /// The text under `key`, or the bytes of the file under `key` and `_file`.
    fn text_or_file(&self, table: &DeTable, key: &str) -> Result<Option<Vec<u8>>> {
        match (table.get(key), table.get(format!("{key}_file").as_str())) {
            (Some(_), Some(file)) => Err(self.at(file.span(), format!("give `{key}` or `{key}_file`, not both"))),
            (Some(text), None) => Ok(Some(self.text(text)?.into_bytes())),
            (None, Some(file)) => fs::read(self.file(file)?).map(Some).map_err(|error| self.at(file.span(), error)),
            (None, None) => Ok(None),
        }
    }

    fn built_in(&self, value: &Value) -> Result<Vec<Source>> {
        let name = self.text(value)?;
        let sources = selection::built_in(|it| it.suite_or_file() == name || it.names().any(|own| own == name));
        if sources.is_empty() {
            let all = selection::built_in(|_| true);
            let names = [&SUITES[..], &selection::names_of(&all)].concat();
            return Err(self.unknown(value.span(), "built-in workload or suite", &name, &names));
        }
        Ok(sources)
    }

    fn configuration(&self, span: Range<usize>, table: &DeTable) -> Result<Variant> {
        let name = table.get("name").ok_or_else(|| self.at(span, "this configuration needs a `name`"))?;
        let engine = match (table.get("flags"), table.get("command")) {
            (Some(_), Some(command)) => return Err(self.at(command.span(), "give `flags` or `command`, not both")),
            (None, Some(command)) => Engine::Command(self.command(command)?),
            (Some(value), None) => {
                let flags = Flags::from_words(self.words(value)?).and_then(|flags| flags.options().map(|_| flags));
                Engine::Flags(flags.map_err(|error| self.at(value.span(), error))?)
            }
            (None, None) => Engine::Flags(Flags::default()),
        };
        Ok(Variant { name: self.name(name)?, engine, env: self.pairs(table, "env")? })
    }

    /// A program that is given by its path is found from the suite's folder.
    fn command(&self, value: &Value) -> Result<Vec<String>> {
        let mut words = self.words(value)?;
        let program = words.first_mut().ok_or_else(|| self.at(value.span(), "the command is empty"))?;
        if program.contains('/') {
            *program = self.existing(value.span(), program)?.display().to_string();
        }
        Ok(words)
    }

    /// The table of names and values under `key`.
    fn pairs(&self, table: &DeTable, key: &str) -> Result<BTreeMap<String, String>> {
        let mut pairs = BTreeMap::new();
        if let Some(value) = table.get(key) {
            let mistake = || self.at(value.span(), format!("write `{key} = {{ NAME = \"value\" }}`"));
            self.add_pairs(value.get_ref().as_table().ok_or_else(mistake)?, "", &mut pairs)?;
        }
        Ok(pairs)
    }

    /// TOML reads a name with a dot, such as `pcre.jit`, as a table within the table.
    fn add_pairs(&self, table: &DeTable, prefix: &str, pairs: &mut BTreeMap<String, String>) -> Result<()> {
        for (name, value) in table {
            let name = format!("{prefix}{}", name.get_ref());
            if let Some(inner) = value.get_ref().as_table() {
                self.add_pairs(inner, &format!("{name}."), pairs)?;
            } else {
                pairs.insert(name, self.text(value)?);
            }
        }
        Ok(())
    }

    /// The tables of `[[header]]`, each with its place. `parent` holds them under the header's last part.
    fn entries<'t>(
        &self,
        parent: &'t DeTable<'a>,
        header: &str,
        keys: &[&str],
    ) -> Result<Vec<(Range<usize>, &'t DeTable<'a>)>> {
        let key = header.rsplit_once('.').map_or(header, |(_, last)| last);
        let Some(value) = parent.get(key) else { return Ok(Vec::new()) };
        let mistake = || self.at(value.span(), format!("start each {key} with [[{header}]], in double brackets"));
        let entry = |item: &'t Value<'a>| {
            let table = item.get_ref().as_table().ok_or_else(mistake)?;
            self.check_keys(table, keys).map(|()| (item.span(), table))
        };
        value.get_ref().as_array().ok_or_else(mistake)?.iter().map(entry).collect()
    }

    fn check_keys(&self, table: &DeTable, valid: &[&str]) -> Result<()> {
        let Some(key) = table.keys().find(|key| !valid.contains(&key.get_ref().as_ref())) else { return Ok(()) };
        if TOP_KEYS.contains(&key.get_ref().as_ref()) {
            return Err(self.at(key.span(), format!("`{}` belongs above the first [[table]]", key.get_ref())));
        }
        if key.get_ref() == "request" {
            return Err(self.at(key.span(), "write [[site.request]], below the [[site]] that it is sent to"));
        }
        Err(self.unknown(key.span(), "key here", key.get_ref(), valid))
    }

    /// A string, or a number or a boolean as it is written.
    fn text(&self, value: &Value) -> Result<String> {
        match value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => Err(self.at(value.span(), "this should be a string in quotes")),
            _ => Ok(self.text[value.span()].to_owned()),
        }
    }

    fn name(&self, value: &Value) -> Result<String> {
        let name = printable(self.text(value)?.trim());
        if name.is_empty() { Err(self.at(value.span(), "the name is empty")) } else { Ok(name) }
    }

    /// A list of words, or a line to split into them.
    fn words(&self, value: &Value) -> Result<Vec<String>> {
        match value.get_ref().as_array() {
            Some(items) => items.iter().map(|item| self.text(item)).collect(),
            None => flags::split_words(&self.text(value)?).map_err(|error| self.at(value.span(), error)),
        }
    }

    fn file(&self, value: &Value) -> Result<PathBuf> {
        self.existing(value.span(), &self.text(value)?)
    }

    fn existing(&self, span: Range<usize>, relative: &str) -> Result<PathBuf> {
        let folder = self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let path = folder.join(relative);
        if path.is_file() {
            return Ok(path);
        }
        let neighbours = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let names = Vec::from_iter(neighbours.filter_map(|entry| entry.file_name().into_string().ok()));
        let wanted = path.file_name().unwrap_or_default().to_string_lossy();
        let nearest = nearest(&wanted, names.iter().map(String::as_str).filter(|name| *name != wanted));
        let advice = nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        Err(self.at(span, format!("there is no file {}{advice}", path.display())))
    }

    fn unknown(&self, span: Range<usize>, kind: &str, name: &str, valid: &[&str]) -> Error {
        self.at(span, format!("no {kind} is named `{name}`; {}", suggestion(name, valid)))
    }

    fn at(&self, span: Range<usize>, message: impl Display) -> Error {
        let line = self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        anyhow!("{}:{line}: {}", self.path.display(), printable(&message.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixture_folder() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/suite-v1")
    }

    /// The fixture's text, edited, as if it were in the fixture's place.
    fn edited(edit: impl Fn(String) -> String) -> Result<Selection> {
        let path = fixture_folder().join("suite.toml");
        Reader { path: &path, text: &edit(fs::read_to_string(&path).unwrap()) }.suite()
    }

    #[test]
    fn a_suite_of_version_1_is_read() {
        let suite = read(&fixture_folder().join("suite.toml")).unwrap();
        assert_eq!(Vec::from_iter(suite.workloads.iter().map(|each| &each.name)), ["greeting", "somme é", "sieve"]);
        let greeting = &suite.workloads[0];
        assert_eq!((&greeting.args[..], &greeting.env["TIMES"][..]), (&["$USER".to_owned(), "3".to_owned()][..], "2"));
        assert_eq!(suite.workloads[1].expected.as_deref(), Some(&b"4950\n"[..]));
        assert_eq!(suite.variants[1].engine, Engine::Flags(Flags::parse("--backend=ir --eager").unwrap()));
        assert_eq!(suite.variants[2].engine, Engine::Command(["php", "-d", "a=b c"].map(str::to_owned).into()));
        assert_eq!(suite.baseline.as_deref(), Some("plain"));
    }

    #[test]
    fn a_suite_saved_on_windows_reads_the_same() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ma suite é.toml");
        fs::write(&path, "\u{feff}[[workload]]\r\nbuiltin = 'apps'\r\n\r\n[[configuration]]\r\nname = 'é'").unwrap();
        let suite = read(&path).unwrap();
        assert_eq!((suite.workloads.len(), suite.variants[0].name.as_str()), (7, "é"));
    }

    #[test]
    fn a_mistake_gets_its_line_and_the_nearest_name() {
        let mistakes = [
            ("version = 1", "version = 2\nnovel = 1", ":1: it has suite format 2, and this jitlab reads up to 1"),
            ("= \"plain\"\n\n", "= \"plan\"\n\n", ":2: no configuration is named `plan`; did you mean `plain`?"),
            ("[[workload]]", "[[workloads]]", ":4: no key here is named `workloads`; did you mean `workload`?"),
            ("greet.php", "gret.php", "gret.php; did you mean `greet.php`?"),
            ("args =", "arg =", ":7: no key here is named `arg`; did you mean `args`?"),
            ("args =", "baseline =", ":7: `baseline` belongs above"),
            ("{ TIMES = 2 }", "'TIMES=2'", ":8: write `env = {"),
            ("args =", "ini = 'a=1'\nargs =", ":7: write `ini = {"),
            ("args =", "stdin = 'input.txt'\nargs =", ":7: there is no file"),
            ("\"greeting\"", "\"sieve\"", ":15: a second workload is named `sieve`"),
            ("\"sieve\"", "\"seive\"", ":16: no built-in workload or suite is named `seive`; did you mean `sieve`?"),
            ("\"sieve\"", "sieve", ":16: "),
            ("--backend interp", "--backend intrep", ":20: invalid value 'intrep'"),
            ("--backend interp", "--passes nonsense", ":20: no pass is named `nonsense`"),
            ("name = \"eager\"\n", "", ":22: this configuration needs a `name`"),
        ];
        for (from, to, message) in mistakes {
            let error = edited(|text| text.replacen(from, to, 1)).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
