//! The three SVG charts: what each shows, and in which words.

mod axis;
mod bars;
mod canvas;
mod tradeoff;

use anyhow::Result;

use super::number;
use super::summary::{Row, Summary};
use bars::{BarChart, Origin, Panel};

pub(super) struct Chart {
    pub(super) file: &'static str,
    /// Gives nothing when the run lacks the figures.
    pub(super) draw: fn(&Summary) -> Result<Option<String>>,
    pub(super) needs: &'static str,
}

pub(super) const ALL: [Chart; 3] = [
    Chart { file: "speedup.svg", draw: speedup, needs: "wall times of the baseline and another configuration" },
    Chart { file: "instructions.svg", draw: instructions, needs: "instruction counts" },
    Chart { file: "latency.svg", draw: tradeoff::draw, needs: "speed-ups and compile times of a JIT" },
];

fn speedup(summary: &Summary) -> Result<Option<String>> {
    let baseline = summary.configuration_name(summary.baseline);
    let protocol = &summary.manifest.protocol;
    let panel =
        Panel { axis_title: speedup_title(summary), figure: |row| row.speedup, origin: Origin::One, label: ratio };
    let chart = BarChart {
        title: format!("Speed-up over {baseline}"),
        subtitle: format!(
            "Median wall time of {} iterations after {} of warm-up. Further right is faster.",
            protocol.timed_iterations * protocol.timed_processes,
            protocol.warmup
        ),
        configurations: (0..summary.manifest.configurations.len()).filter(|&each| each != summary.baseline).collect(),
        panels: vec![panel],
    };
    chart.draw(summary)
}

fn instructions(summary: &Summary) -> Result<Option<String>> {
    let panel = |title: &str, figure| Panel {
        axis_title: format!("{title} (millions)"),
        figure,
        origin: Origin::Zero,
        label: |millions| number(millions, 0),
    };
    let chart = BarChart {
        title: "Instructions executed".to_owned(),
        subtitle: "Counted by Callgrind. Counts show work, not speed: they do not rank code generators.".to_owned(),
        configurations: (0..summary.manifest.configurations.len()).collect(),
        panels: vec![
            panel("One warm iteration", |row: &Row| Some(row.instructions? / 1e6)),
            panel("JIT compilation", |row: &Row| Some(row.jit_instructions()? / 1e6)),
        ],
    };
    chart.draw(summary)
}

fn ratio(value: f64) -> String {
    if (0.1..1.0).contains(&value) { format!("{value:.2}×") } else { number(value, 0) + "×" }
}

fn speedup_title(summary: &Summary) -> String {
    format!("Speed-up over {} (log scale)", summary.configuration_name(summary.baseline))
}
