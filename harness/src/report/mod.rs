//! Makes the tables, the charts and the page from results folders, and from nothing else.

mod charts;
mod conclusions;
mod html;
mod medians;
#[cfg(feature = "pdf")]
mod pdf;
mod rankings;
mod summary;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cli::measuring::{Format, ReportArgs};
use crate::cli::output;
use crate::commands::ab::Analysis;
use crate::measure::Destination;
use crate::render::document::{self, Block};
use crate::results::Results;
use charts::Chart;
use summary::Summary;

/// The charts that a run of `bench` ends by naming.
const MAIN_CHARTS: [&str; 3] = ["speedup", "instructions", "latency"];

/// All that is written about some results.
pub(crate) struct Report<'a> {
    title: &'static str,
    results: &'a Results,
    /// The conclusions, which come first, and then the tables and notes.
    blocks: Vec<Block>,
    /// The tables for a paper.
    paper: Vec<Block>,
    charts: Vec<Chart>,
}

pub(crate) fn report(args: &ReportArgs) -> Result<ExitCode> {
    let results = Results::read(&args.folders)?;
    let report = match Analysis::of(&results) {
        Some(analysis) => {
            output::print(args.format, &analysis.blocks(), &analysis)?;
            Report::of_ab(&analysis)?
        }
        None => print_bench(&results, args.format)?,
    };
    let out = match (&args.out, &args.folders[..]) {
        (Some(folder), _) | (None, [folder]) => folder.clone(),
        (None, _) => Destination::New { suffix: "-report".to_owned() }.claim()?,
    };
    let page = report.write(&out)?;
    #[cfg(feature = "pdf")]
    pdf::write_all(&report.charts, &out)?;
    tell!("report: {}, with its figures and tables beside it", page.display());
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn after_bench(folder: &Path, format: Format) -> Result<()> {
    let results = Results::read(&[folder.to_owned()])?;
    let report = print_bench(&results, format)?;
    tell!("\nreport: {}", report.write(folder)?.display());
    for name in MAIN_CHARTS.into_iter().filter(|name| report.charts.iter().any(|chart| chart.name == *name)) {
        tell!("chart: {}.svg", folder.join(name).display());
    }
    Ok(())
}

pub(crate) fn after_ab(analysis: &Analysis, folder: &Path) -> Result<()> {
    tell!("\nreport: {}", Report::of_ab(analysis)?.write(folder)?.display());
    Ok(())
}

fn print_bench(results: &Results, format: Format) -> Result<Report<'_>> {
    let summary = Summary::of(results)?;
    let report = Report::of_bench(&summary)?;
    let blocks = match format {
        Format::Table => &tables::for_terminal(&summary),
        Format::Latex => &report.paper,
        Format::Markdown | Format::Json => &report.blocks,
    };
    output::print(format, blocks, &summary.json())?;
    Ok(report)
}

impl<'a> Report<'a> {
    fn of_bench(summary: &Summary<'a>) -> Result<Self> {
        let (blocks, paper) = (tables::in_full(summary), tables::for_paper(summary));
        Ok(Self { title: "JIT benchmark", results: summary.results, blocks, paper, charts: charts::of_bench(summary)? })
    }

    fn of_ab(analysis: &Analysis<'a>) -> Result<Self> {
        let (blocks, charts) = (analysis.blocks(), charts::of_ab(analysis)?);
        Ok(Self { title: "A/B comparison", results: analysis.results, paper: blocks.clone(), blocks, charts })
    }

    /// Writes all but the PDF files, and gives the page's path.
    fn write(&self, out: &Path) -> Result<PathBuf> {
        let mut markdown = document::markdown(&self.blocks);
        for chart in &self.charts {
            write(out, &format!("{}.svg", chart.name), &chart.svg)?;
            markdown += &format!("\n![{}]({}.svg)\n", chart.heading, chart.name);
        }
        write(out, "summary.md", markdown)?;
        write(out, "tables.tex", document::latex(&self.paper))?;
        write(out, "report.html", html::page(self))
    }
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
    let path = folder.join(name);
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&path, contents))
        .with_context(|| format!("could not write {}", path.display()))?;
    Ok(path)
}
