//! The charts that have one bar for each configuration, and so stay readable however many there are.

use anyhow::Result;

use super::bars::{Bar, BarChart, Bars, Origin, Panel};
use super::{palette, ratio, what_is_timed};
use crate::render::text::counted;
use crate::report::conclusions;
use crate::report::summary::Summary;

pub(super) fn means(summary: &Summary) -> Result<Option<String>> {
    let suites = summary.by_suite();
    let has_bar = |&each: &usize| suites.iter().any(|suite| suite.comparable_speedup(each).is_some());
    let all = Vec::from_iter(summary.configurations().filter(has_bar));
    let panel = |suite: &Summary| {
        let count = suite.common_workloads(|row| row.wall_ns).len();
        Panel {
            title: suite.labelled(&format!("{} (log scale)", counted(count, "workload"))),
            origin: Origin::One,
            label: ratio,
            bars: all.iter().map(|&each| vec![suite.comparable_speedup(each).map(Bar::of_ratio)]).collect(),
        }
    };
    let title = format!("Mean speed-up over {}", summary.name(summary.baseline));
    let subtitle = what_is_timed(summary) + &conclusions::interpreter_against_php(summary).unwrap_or_default();
    draw(summary, &all, title, subtitle, suites.iter().map(panel).collect())
}

pub(super) fn variants(summary: &Summary) -> Result<Option<String>> {
    let pairs = summary.variants();
    let bars =
        |bar: &dyn Fn(usize, usize) -> Option<Bar>| pairs.iter().map(|&(each, first)| vec![bar(each, first)]).collect();
    let panels = vec![
        Panel {
            title: "Change in instructions (%)".to_owned(),
            origin: Origin::Zero,
            label: |it| format!("{it:+.2}%"),
            bars: bars(&|each, first| {
                Some(Bar::Value(100.0 * (summary.mean_ratio(|row| row.instructions, each, first)? - 1.0), None))
            }),
        },
        Panel {
            title: "Speed-up in time (log scale)".to_owned(),
            origin: Origin::One,
            label: ratio,
            bars: bars(&|each, first| Some(Bar::of_ratio(summary.mean_speedup(each, first)?.ratio))),
        },
    ];
    let title = "Against the first configuration on the same back end".to_owned();
    let subtitle =
        format!("Geometric means over the workloads, of {}. Whiskers are 95% intervals.", summary.kind.measured_work());
    draw(summary, &Vec::from_iter(pairs.iter().map(|&(each, _)| each)), title, subtitle, panels)
}

fn draw(
    summary: &Summary,
    shown: &[usize],
    title: String,
    subtitle: String,
    panels: Vec<Panel>,
) -> Result<Option<String>> {
    let groups = shown.iter().map(|&each| summary.name(each)).collect();
    let colours = shown.iter().map(|&each| palette::colour(&summary.results.configurations[each])).collect();
    BarChart { title, subtitle, bars: Bars::One(colours), groups, means: 0, panels }.draw(summary.results)
}
