//! Reduces the figures that each process gives once to their medians, with polars.

use std::collections::BTreeMap;

use anyhow::Result;
use polars::prelude::{ChunkQuantile, df};

use crate::results::Cell;

/// By metric, then phase.
pub(super) type Medians = BTreeMap<String, BTreeMap<String, f64>>;

pub(super) fn of(cell: &Cell) -> Result<Medians> {
    let samples = cell.timed.iter().chain(&cell.counted).flat_map(|process| &process.samples);
    let totals = Vec::from_iter(samples.filter(|sample| sample.iteration.is_none()));
    let mut medians = Medians::new();
    if totals.is_empty() {
        return Ok(medians);
    }
    let frame = df!(
        "metric" => Vec::from_iter(totals.iter().map(|sample| sample.metric.as_str())),
        "phase" => Vec::from_iter(totals.iter().map(|sample| sample.phase.as_str())),
        "value" => Vec::from_iter(totals.iter().map(|sample| sample.value as f64)),
    )?;
    for group in frame.partition_by_stable(["metric", "phase"], true)? {
        let key = |column| anyhow::Ok(group.column(column)?.str()?.get(0).unwrap_or_default().to_owned());
        let median = group.column("value")?.f64()?.median().expect("no group is empty");
        medians.entry(key("metric")?).or_default().insert(key("phase")?, median);
    }
    Ok(medians)
}
