//! Makes the table and the charts from a results folder, and from nothing else.

mod charts;
mod folder;
mod summary;
mod table;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::cli::Format;
pub(crate) use summary::Summary;

/// Writes the charts into `out`, and prints the table.
pub(crate) fn publish(folder: &Path, out: &Path, format: Format) -> Result<()> {
    let summary = Summary::read(folder)?;
    let text = match format {
        Format::Table => table::plain(&summary),
        Format::Markdown => table::markdown(&summary),
        Format::Json => summary.json()? + "\n",
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("could not print the table"),
        _ => write_files(&summary, out),
    }
}

pub(crate) fn write_files(summary: &Summary, out: &Path) -> Result<()> {
    let write = |name: &str, text: String| {
        let path = out.join(name);
        fs::create_dir_all(out)
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("could not write {}", path.display()))?;
        anyhow::Ok(path)
    };
    write("summary.md", table::markdown(summary))?;
    for chart in charts::ALL {
        match (chart.draw)(summary)? {
            Some(svg) => eprintln!("chart: {}", write(chart.file, svg)?.display()),
            None => eprintln!("note: no {}: it needs {}", chart.file, chart.needs),
        }
    }
    Ok(())
}

/// `value` with at least three significant digits and at least `decimals` decimals.
fn number(value: f64, decimals: usize) -> String {
    let needed = if value > 0.0 { (2.0 - value.log10().floor()).max(0.0) as usize } else { 0 };
    format!("{value:.*}", needed.max(decimals))
}
