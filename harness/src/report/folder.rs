//! Reads a results folder, and reduces its samples to medians with polars.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use polars::prelude::{ChunkQuantile, DataFrame, Float64Chunked, NamedFrom, Series};

use crate::results::{FAILURES_FILE, FORMAT_VERSION, MANIFEST_FILE, Manifest, SAMPLES_FILE};

/// The line of a CSV file's first row.
const FIRST_LINE: u32 = 2;

/// What a folder holds about one workload on one configuration.
#[derive(Default)]
pub(super) struct Record {
    /// By metric, then phase: the median over processes of each process's median.
    pub(super) medians: BTreeMap<String, BTreeMap<String, f64>>,
    pub(super) failure: Option<String>,
}

/// By workload and configuration.
pub(super) type Records = BTreeMap<(String, String), Record>;

pub(super) fn manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST_FILE);
    let text = fs::read_to_string(&path)
        .with_context(|| format!("{} is not a results folder: could not read its {MANIFEST_FILE}", folder.display()))?;
    parse_manifest(text.trim_start_matches('\u{feff}')).with_context(|| path.display().to_string())
}

fn parse_manifest(text: &str) -> Result<Manifest> {
    // The version comes first, because a newer manifest may have any shape.
    let json: serde_json::Value = serde_json::from_str(text)?;
    let version = json["format_version"].as_u64().context("`format_version` is missing or not a number")?;
    ensure!(
        version <= FORMAT_VERSION,
        "it has results format {version}, and this jitlab reads up to {FORMAT_VERSION}; use a newer jitlab"
    );
    Ok(serde_json::from_str(text)?)
}

pub(super) fn records(folder: &Path, manifest: &Manifest) -> Result<Records> {
    let mut records = Records::new();
    for workload in &manifest.workloads {
        for configuration in &manifest.configurations {
            records.insert((workload.name.clone(), configuration.name.clone()), Record::default());
        }
    }
    let (samples, failures) = (folder.join(SAMPLES_FILE), folder.join(FAILURES_FILE));
    read_samples(&samples, &mut records).with_context(|| samples.display().to_string())?;
    read_failures(&failures, &mut records).with_context(|| failures.display().to_string())?;
    Ok(records)
}

fn read_samples(path: &Path, records: &mut Records) -> Result<()> {
    let mut samples = read_csv(path, &["workload", "configuration", "process", "metric", "phase", "value"])?;
    let values = (0..samples.height()).map(|row| {
        let value = text(&samples, "value", row)?;
        let line = samples.column("line")?.get(row)?;
        let whole: u64 = value.parse().map_err(|_| anyhow!("line {line}: `{value}` is not a whole number"))?;
        Ok(whole as f64)
    });
    let values = Series::new("value".into(), values.collect::<Result<Vec<f64>>>()?);
    samples.with_column(values.into())?;

    for series in samples.partition_by_stable(["workload", "configuration", "metric", "phase"], true)? {
        let mut process_medians = Vec::new();
        for process in series.partition_by_stable(["process"], true)? {
            process_medians.extend(process.column("value")?.f64()?.median());
        }
        let median = Float64Chunked::from_vec("median".into(), process_medians).median().expect("no group is empty");
        let phases = record(records, &series, 0)?.medians.entry(text(&series, "metric", 0)?.to_owned()).or_default();
        phases.insert(text(&series, "phase", 0)?.to_owned(), median);
    }
    Ok(())
}

fn read_failures(path: &Path, records: &mut Records) -> Result<()> {
    let failures = read_csv(path, &["workload", "configuration", "reason"])?;
    for row in 0..failures.height() {
        record(records, &failures, row)?.failure = Some(text(&failures, "reason", row)?.to_owned());
    }
    Ok(())
}

/// The rows that are not blank, each with its `line` and with text in all of `columns`. No type is inferred, since
/// a workload may well be called `1` or `true`.
fn read_csv(path: &Path, columns: &[&str]) -> Result<DataFrame> {
    const ADVICE: &str = "the file must be UTF-8 with commas between the columns, and name them in its first line";
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_path(path)?;
    let header = reader.headers().context(ADVICE)?.clone();
    let rows: Vec<_> = reader.records().collect::<Result<_, _>>().context(ADVICE)?;
    let column = |(index, name): (usize, &str)| {
        let cells = Vec::from_iter(rows.iter().map(|row| row.get(index).filter(|cell| !cell.is_empty())));
        Series::new(name.into(), cells).into()
    };
    let frame = DataFrame::new(rows.len(), header.iter().enumerate().map(column).collect())?;
    let mut cells = Vec::new();
    for name in columns {
        cells.push(frame.column(name).map_err(|_| anyhow!("there is no column `{name}`; {ADVICE}"))?.str()?);
    }
    let mut filled = Vec::new();
    for row in 0..frame.height() {
        let is_blank = cells.iter().all(|column| column.get(row).is_none_or(|cell| cell.trim().is_empty()));
        if let Some(empty) = cells.iter().find(|column| !is_blank && column.get(row).is_none()) {
            bail!("line {}: `{}` is empty", row + FIRST_LINE as usize, empty.name());
        }
        filled.push(!is_blank);
    }
    Ok(frame.with_row_index("line".into(), Some(FIRST_LINE))?.filter(&filled.into_iter().collect())?)
}

/// A cell, without the apostrophe that `results::cell_text` may have put first.
fn text<'a>(frame: &'a DataFrame, column: &str, row: usize) -> Result<&'a str> {
    let cell = frame.column(column)?.str()?.get(row).expect("`read_csv` refuses empty cells");
    Ok(cell.strip_prefix('\'').unwrap_or(cell))
}

fn record<'a>(records: &'a mut Records, frame: &DataFrame, row: usize) -> Result<&'a mut Record> {
    let (workload, configuration) = (text(frame, "workload", row)?, text(frame, "configuration", row)?);
    records
        .get_mut(&(workload.to_owned(), configuration.to_owned()))
        .with_context(|| format!("{MANIFEST_FILE} does not list `{workload}` on `{configuration}`"))
}
