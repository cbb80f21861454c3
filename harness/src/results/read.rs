//! Reads one results folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use csv::StringRecord;

use super::{
    Cell, FAILURES_FILE, FORMAT_VERSION, FUNCTIONS_FILE, MANIFEST_FILE, Manifest, REGIONS_FILE, SAMPLES_FILE,
    SLOW_PATHS_FILE, Sample,
};

use crate::engine::SlowPath;

const ADVICE: &str = "the file must be UTF-8 with commas between the columns, and name them in its first line";

pub(crate) struct Folder {
    pub(crate) manifest: Manifest,
    /// By workload and configuration: one for every pair.
    cells: BTreeMap<(String, String), Cell>,
}

impl Folder {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut folder = Self::empty(Manifest::read(path)?);
        folder.read_table(&path.join(SAMPLES_FILE), |cell, row| {
            let iteration = row.text("iteration").ok().map(|_| row.number("iteration")).transpose()?;
            let sample = Sample::new(row.text("metric")?, row.text("phase")?, row.number("value")?);
            cell.add(row.number("process")?, Sample { iteration, ..sample });
            Ok(())
        })?;
        folder.read_table(&path.join(FAILURES_FILE), |cell, row| {
            cell.failure = Some(row.text("reason")?.to_owned());
            Ok(())
        })?;
        if path.join(REGIONS_FILE).exists() {
            folder.read_table(&path.join(REGIONS_FILE), |cell, row| {
                cell.regions.push((row.number::<u64>("ops")? as f64, row.number::<u64>("compile_ns")? as f64));
                Ok(())
            })?;
        }
        if path.join(FUNCTIONS_FILE).exists() {
            folder.read_table(&path.join(FUNCTIONS_FILE), |cell, row| {
                cell.functions.insert(row.text("function")?.to_owned(), row.number::<i64>("instructions")? as f64);
                Ok(())
            })?;
        }
        if path.join(SLOW_PATHS_FILE).exists() {
            folder.read_table(&path.join(SLOW_PATHS_FILE), |cell, row| {
                let [function, file, opcode, reason] =
                    ["function", "file", "opcode", "reason"].map(|name| row.text(name).unwrap_or_default().to_owned());
                let (line, count) = (row.number("line")?, row.number("count")?);
                cell.slow_paths.push(SlowPath { function, file, line, opcode, reason, count });
                Ok(())
            })?;
        }
        Ok(folder)
    }

    fn empty(manifest: Manifest) -> Self {
        let mut cells = BTreeMap::new();
        for workload in &manifest.workloads {
            for configuration in &manifest.configurations {
                cells.insert((workload.name.clone(), configuration.name.clone()), Cell::default());
            }
        }
        Self { manifest, cells }
    }

    pub(crate) fn cell(&self, workload: &str, configuration: &str) -> Option<&Cell> {
        self.cells.get(&(workload.to_owned(), configuration.to_owned()))
    }

    fn read_table(&mut self, path: &Path, add: impl Fn(&mut Cell, &Row) -> Result<()>) -> Result<()> {
        let mut read = || {
            let bytes = fs::read(path)?;
            let whole = whole_lines(&bytes);
            if whole.len() < bytes.len() {
                tell!("warning: {}: ignoring the last line, which has no end and may be cut short", path.display());
            }
            let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(whole);
            let header = reader.headers().context(ADVICE)?.clone();
            for record in reader.records() {
                let row = Row { header: &header, record: &record.context(ADVICE)? };
                if row.record.iter().all(|cell| cell.trim().is_empty()) {
                    continue;
                }
                let (workload, configuration) = row.pair()?;
                let cell = self.cells.get_mut(&(workload.to_owned(), configuration.to_owned()));
                add(
                    cell.with_context(|| format!("{MANIFEST_FILE} does not list `{workload}` on `{configuration}`"))?,
                    &row,
                )?;
            }
            anyhow::Ok(())
        };
        read().with_context(|| path.display().to_string())
    }
}

impl Manifest {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST_FILE);
        let text = fs::read_to_string(&path).with_context(|| {
            format!("{} is not a results folder: could not read its {MANIFEST_FILE}", folder.display())
        })?;
        Self::parse(text.trim_start_matches('\u{feff}')).with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        // The version comes first, because a newer manifest may have any shape.
        let json: serde_json::Value = serde_json::from_str(text)?;
        let version = json["format_version"].as_u64().context("`format_version` is missing or not a number")?;
        ensure!(
            version <= FORMAT_VERSION,
            "it has results format {version}, and this jitlab reads up to {FORMAT_VERSION}; use a newer jitlab"
        );
        let manifest: Self = serde_json::from_str(text)?;
        let is_listed = |name: &String| manifest.configurations.iter().any(|each| each.name == *name);
        ensure!(is_listed(&manifest.baseline), "the baseline `{}` is not a configuration", manifest.baseline);
        for name in manifest.ab.iter().flat_map(|ab| &ab.comparisons).flat_map(|each| [&each.a, &each.b]) {
            ensure!(is_listed(name), "the side `{name}` is not a configuration");
        }
        Ok(manifest)
    }
}

/// Up to the end of the last line that has one.
pub(super) fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |end| end + 1)]
}

pub(super) struct Row<'a> {
    pub(super) header: &'a StringRecord,
    pub(super) record: &'a StringRecord,
}

impl Row<'_> {
    pub(super) fn pair(&self) -> Result<(&str, &str)> {
        Ok((self.text("workload")?, self.text("configuration")?))
    }

    /// A cell, without the apostrophe that may guard it from spreadsheets.
    pub(super) fn text(&self, column: &str) -> Result<&str> {
        let index = self.header.iter().position(|name| name == column);
        let cell = self.record.get(index.with_context(|| format!("there is no column `{column}`; {ADVICE}"))?);
        let cell = cell.filter(|cell| !cell.is_empty());
        let cell = cell.with_context(|| format!("line {}: `{column}` is empty", self.line()))?;
        Ok(cell.strip_prefix('\'').unwrap_or(cell))
    }

    pub(super) fn number<T: FromStr>(&self, column: &str) -> Result<T> {
        let text = self.text(column)?;
        text.parse().map_err(|_| anyhow!("line {}: `{text}` is not a whole number", self.line()))
    }

    fn line(&self) -> u64 {
        self.record.position().map_or(0, |position| position.line())
    }
}
