//! The tables that have a line for each configuration.

use super::conclusions::with_interval;
use super::summary::{Figure, LATENCY_US, Row, Summary};
use super::tables::{cell, iterations};
use crate::render::document::{Line, NO_FIGURE, Table};
use crate::results::{Kind, run_lengths};
use crate::statistics;

pub(super) fn all(summary: &Summary) -> Vec<Option<Table>> {
    let suites = summary.by_suite();
    let by_suite = suites.iter().map(overview).chain(suites.iter().map(whole_runs));
    let kinds = summary.by_kind();
    by_suite.chain(kinds.iter().map(instructions_of_variants)).chain(kinds.iter().map(speed_of_variants)).collect()
}

/// "+1.250%" for a ratio of 1.0125.
fn change(ratio: f64) -> String {
    format!("{:+.3}%", 100.0 * (ratio - 1.0))
}

fn table(summary: &Summary, caption: &str, names: &[&str], figures: &[String], lines: Vec<Line>) -> Option<Table> {
    let caption = summary.labelled(caption);
    Table::new(&caption, names, &Vec::from_iter(figures.iter().map(String::as_str)), vec![lines])
}

fn or_none(figure: Option<String>) -> String {
    figure.unwrap_or(NO_FIGURE.to_owned())
}

pub(super) fn overview(summary: &Summary) -> Option<Table> {
    let line = |each| {
        let over = |base: Option<usize>| base.and_then(|base| summary.mean_speedup(each, base));
        let ratio = |base| or_none(over(base).map(|mean| with_interval(mean.ratio)));
        let mean = |figure: Figure, unit, decimals| cell(summary.mean(figure, each), unit, decimals);
        vec![
            summary.name(each),
            or_none(over(Some(summary.baseline)).map(|mean| mean.workloads.to_string())),
            ratio(Some(summary.baseline)),
            ratio(summary.php),
            mean(LATENCY_US, 1.0, 1),
            mean(Row::code_bytes_per_op, 1.0, 0),
            mean(|row| row.peak_rss_bytes, 1048576.0, 1),
            or_none(summary.median_break_even(each).map(iterations)),
        ]
    };
    let speedup = format!("over {}", summary.name(summary.baseline));
    let figures = ["workloads", &speedup, "over PHP", "compile µs/op", "code bytes/op", "peak MiB", "break-even"];
    let caption = "Geometric means, with 95% intervals, and the median break-even. An op is a bytecode instruction";
    table(
        summary,
        caption,
        &["configuration"],
        &figures.map(str::to_owned),
        summary.configurations().map(line).collect(),
    )
}

/// Which configuration suits which length of run.
fn whole_runs(summary: &Summary) -> Option<Table> {
    let workloads = summary.common_workloads(|row| row.run_times.first().copied());
    let speedup = |each: usize, length: usize| {
        let time = |workload: usize, each: usize| summary.rows[workload][each].run_times.get(length);
        let ratios = workloads.iter().map(|&workload| Some(time(workload, summary.baseline)? / time(workload, each)?));
        statistics::geometric_mean(ratios.collect::<Option<Vec<_>>>()?)
    };
    let line = |each| {
        let cells = (0..run_lengths().count()).map(|length| cell(speedup(each, length), 1.0, 2));
        std::iter::once(summary.name(each)).chain(cells).collect()
    };
    let caption = format!(
        "Mean speed-up over {} of a whole process, with start-up and compilation, that runs so many iterations",
        summary.name(summary.baseline)
    );
    let lengths = Vec::from_iter(run_lengths().map(|length| length.to_string()));
    table(summary, &caption, &["configuration"], &lengths, summary.configurations().map(line).collect())
}

/// `figure` is given a variant, what it varies, and a workload or nothing for the mean.
fn variants(
    summary: &Summary,
    caption: &str,
    figure: impl Fn(usize, usize, Option<usize>) -> Option<String>,
) -> Option<Table> {
    let mut columns = Vec::from_iter(summary.workloads().into_iter().map(Some));
    if columns.len() > 1 {
        columns.push(None);
    }
    let line = |(each, first)| {
        let cells = columns.iter().map(|&workload| or_none(figure(each, first, workload)));
        [summary.name(each), summary.name(first)].into_iter().chain(cells).collect()
    };
    let title = |column: &Option<usize>| column.map_or("geometric mean".to_owned(), |it| summary.workload_name(it));
    let (titles, lines) = (Vec::from_iter(columns.iter().map(title)), summary.variants().into_iter().map(line));
    table(summary, caption, &["configuration", "against"], &titles, lines.collect())
}

fn instructions_of_variants(summary: &Summary) -> Option<Table> {
    let counted = if summary.kind == Kind::Script { "instructions" } else { "warm instructions" };
    let caption = format!("Change in {counted}, against the first configuration on the same back end");
    variants(summary, &caption, |each, first, workload| {
        Some(change(match workload.map(|workload| &summary.rows[workload]) {
            Some(across) => across[each].instructions? / across[first].instructions?,
            None => summary.mean_ratio(|row| row.instructions, each, first)?,
        }))
    })
}

fn speed_of_variants(summary: &Summary) -> Option<Table> {
    let speedup = if summary.kind == Kind::Script { "Speed-up" } else { "Warm speed-up" };
    let caption = format!("{speedup} over the first configuration on the same back end, with 95% intervals");
    variants(summary, &caption, |each, first, workload| {
        Some(with_interval(match workload {
            Some(workload) => summary.speedup(workload, each, first)?,
            None => summary.mean_speedup(each, first)?.ratio,
        }))
    })
}
