//! The charts: what each shows, and in which words.

mod axis;
mod bars;
mod canvas;
mod palette;
mod rankings;
mod scatter;
mod warm_up;

use anyhow::Result;

use super::conclusions;
use super::summary::{Figure, JIT_SPEEDUP, LATENCY_US, Row, Summary};
use crate::commands::ab::{self, Analysis};
use crate::render::text::{counted, number};
use crate::results::Kind;
use crate::statistics::Ratio;
use bars::{Bar, BarChart, Bars, Origin, Panel};
pub(super) use canvas::{TYPEFACES, provenance};
use palette::Series;
use scatter::{Cloud, Scale, Scatter};

pub(super) struct Chart {
    /// Of its files.
    pub(super) name: &'static str,
    pub(super) heading: &'static str,
    pub(super) svg: String,
}

/// Gives nothing when the run lacks the figures.
type Draw = fn(&Summary) -> Result<Option<String>>;

const OF_BENCH: [(&str, &str, Draw); 12] = [
    ("means", "Mean speed-up", rankings::means),
    ("speedup", "Speed-up", speedup),
    ("variants", "Variants", rankings::variants),
    ("latency", "Latency against speed", latency),
    ("compile-phases", "Compile time by phase", compile_phases),
    ("region-size", "Latency against region size", region_size),
    ("warm-up", "Warm-up", warm_up::draw),
    ("instructions", "Instructions", instructions),
    ("instructions-time", "Instructions against time", instructions_against_time),
    ("code-size", "Code size", code_size),
    ("memory", "Memory", memory),
    ("exits", "Exits", exits),
];

pub(super) fn of_bench(summary: &Summary) -> Result<Vec<Chart>> {
    let drawn = OF_BENCH.map(|(name, heading, draw)| Ok(draw(summary)?.map(|svg| Chart { name, heading, svg })));
    drawn.into_iter().filter_map(Result::transpose).collect()
}

pub(super) fn of_ab(analysis: &Analysis) -> Result<Vec<Chart>> {
    let comparisons = &analysis.comparisons;
    let mut groups = Vec::from_iter(analysis.results.workloads.iter().map(|workload| workload.name.clone()));
    let mut kinds = analysis.results.kinds();
    kinds.retain(|&kind| comparisons.iter().any(|comparison| comparison.mean_of(kind).is_some()));
    groups.extend(kinds.iter().map(|kind| match kind {
        Kind::Closure => "geometric mean".to_owned(),
        Kind::Script => "geometric mean of scripts".to_owned(),
    }));
    let bars = |bar: fn(&ab::Row) -> Option<Bar>| {
        let bar = |row: &ab::Row| if row.failure.is_some() { Some(Bar::Failed) } else { bar(row) };
        let of_workload = |workload: usize| comparisons.iter().map(|each| bar(&each.rows[workload])).collect();
        let of_mean = |&kind: &Kind| comparisons.iter().map(|each| each.mean_of(kind).and_then(bar)).collect();
        (0..analysis.results.workloads.len()).map(of_workload).chain(kinds.iter().map(of_mean)).collect()
    };
    let instructions = bars(|row| {
        let (change, floor) = row.instructions.as_ref().map(|count| (count.change_percent, count.floor_percent))?;
        Some(Bar::Value(change, Some([change - floor, change + floor])))
    });
    let times = bars(|row| Some(Bar::of_ratio(row.wall.as_ref()?.speedup)));
    let series = |comparison: &ab::Comparison| Series {
        name: comparison.name.clone(),
        ..Series::of(analysis.results, comparison.configuration)
    };
    let chart = BarChart {
        title: "Side b against side a".to_owned(),
        subtitle: "Whiskers are the noise floor of instructions, and the 95% interval of time.".to_owned(),
        bars: Bars::Each(comparisons.iter().map(series).collect()),
        panels: vec![
            Panel {
                title: "Change in instructions (%)".to_owned(),
                origin: Origin::Zero,
                label: |it| format!("{it:+.3}%"),
                bars: instructions,
            },
            Panel {
                title: "Speed-up in time (log scale)".to_owned(),
                origin: Origin::One,
                label: |it| format!("{it:.3}×"),
                bars: times,
            },
        ],
        groups,
        means: kinds.len(),
    };
    Ok(Vec::from_iter(chart.draw(analysis.results)?.map(|svg| Chart { name: "change", heading: "Change", svg })))
}

fn speedup(summary: &Summary) -> Result<Option<String>> {
    let others = Vec::from_iter(summary.configurations().filter(|&each| each != summary.baseline));
    let mut chart = by_workload(summary, &others, format!("Speed-up over {}", summary.name(summary.baseline)), "");
    chart.subtitle = what_is_timed(summary)
        + &conclusions::interpreter_against_php(summary).unwrap_or("Further right is faster.".to_owned());
    let mut bars = bars(summary, &others, |row| Some(Bar::Value(row.speedup?, row.speedup_interval)));
    for kind in summary.by_kind() {
        if let count @ 2.. = kind.common_workloads(|row| row.wall_ns).len() {
            bars.push(others.iter().map(|&each| kind.comparable_speedup(each).map(Bar::of_ratio)).collect());
            chart.groups.push(kind.kind.mean_title(count));
            chart.means += 1;
        }
    }
    chart.panels.push(Panel { title: speedup_title(summary), origin: Origin::One, label: ratio, bars });
    chart.draw(summary.results)
}

/// The start of a subtitle.
fn what_is_timed(summary: &Summary) -> String {
    let time = match summary.results.kinds()[..] {
        [Kind::Closure] => "Warm wall time",
        [Kind::Script] => "Wall time of whole processes",
        _ => "Warm wall time, or a script's whole time",
    };
    format!("{time}, with 95% intervals. ")
}

fn latency(summary: &Summary) -> Result<Option<String>> {
    let tradeoffs = summary.tradeoffs();
    let point = |row: &Row| LATENCY_US(row).zip(JIT_SPEEDUP(row)).filter(|_| row.kind == summary.kind);
    let mut clouds = clouds(summary, |_, row| Vec::from_iter(point(row)));
    for (configuration, cloud) in &mut clouds {
        cloud.mean =
            tradeoffs.iter().find(|each| each.configuration == *configuration).map(|it| (it.latency_us, it.speedup));
        cloud.remark = cloud.mean.map(|(latency, speedup)| format!("{}, {} µs", ratio(speedup), number(latency, 0)));
    }
    // What compiles nothing has no latency, and is drawn as a level to beat, if it ran the same workloads.
    let common = summary.common_workloads(LATENCY_US);
    let level = |each| {
        let speedups: Option<Vec<Ratio>> =
            common.iter().map(|&workload| summary.speedup(workload, each, summary.baseline)).collect();
        Some((Series::of(summary.results, each), Ratio::geometric_mean(&speedups?)?.value()))
    };
    let levels =
        summary.configurations().filter(|each| clouds.iter().all(|(jit, _)| jit != each)).filter_map(level).collect();
    let chart = Scatter {
        title: "Compile latency against code speed".to_owned(),
        subtitle: format!(
            "Small dots are workloads, large ones the geometric mean of {}. The line is the Pareto front; \
             up and left is better.",
            common.len()
        ),
        x: Scale { title: "JIT compile time for each bytecode instruction, in µs (log scale)".to_owned(), unit: "" },
        y: Scale { title: speedup_title(summary), unit: "×" },
        clouds: clouds.into_iter().map(|(_, cloud)| cloud).collect(),
        levels,
        line: tradeoffs.iter().filter(|each| each.is_on_front).map(|each| (each.latency_us, each.speedup)).collect(),
    };
    chart.draw(summary.results)
}

fn compile_phases(summary: &Summary) -> Result<Option<String>> {
    const PHASES: [(&str, Figure); 4] = [
        ("PHP to bytecode", |row| row.stat("php_compile_ns")),
        ("starting the back end", |row| row.stat("backend_init_ns")),
        ("lowering", |row| Some(row.stat("compile_ns")? - row.stat("backend_ns")?)),
        ("the back end", |row| row.stat("backend_ns")),
    ];
    let compiles: Figure = |row| row.stat("compile_ns");
    let (jits, common) = (summary.configurations_with(compiles), summary.common_workloads(compiles));
    let bar = |figure: Figure, jit: usize| {
        let total: f64 = common.iter().filter_map(|&workload| figure(&summary.rows[workload][jit])).sum();
        (total > 0.0).then_some(Bar::Value(total / 1e6, None))
    };
    let subtitle = format!("Summed over one process of each of {}.", counted(common.len(), "workload"));
    let bars = PHASES.iter().map(|&(_, figure)| jits.iter().map(|&jit| bar(figure, jit)).collect()).collect();
    let chart = BarChart {
        groups: PHASES.map(|(name, _)| name.to_owned()).into(),
        panels: vec![Panel {
            title: "Milliseconds".to_owned(),
            origin: Origin::Zero,
            label: |ms| format!("{ms:.2}"),
            bars,
        }],
        ..by_workload(summary, &jits, "Compile time by phase".to_owned(), &subtitle)
    };
    chart.draw(summary.results)
}

fn region_size(summary: &Summary) -> Result<Option<String>> {
    let regions = |(workload, configuration): (usize, usize), _: &Row| {
        let regions = &summary.results.workloads[workload].cells[configuration].regions;
        regions.iter().map(|&(ops, nanoseconds)| (ops, nanoseconds / 1e3)).collect()
    };
    let chart = Scatter {
        title: "Compile latency against region size".to_owned(),
        subtitle: "Each dot is one compiled region. Where there are very many, an even sample is drawn.".to_owned(),
        x: Scale { title: "Bytecode instructions, inlined ones included (log scale)".to_owned(), unit: "" },
        y: Scale { title: "Compile time in µs (log scale)".to_owned(), unit: "" },
        clouds: clouds(summary, regions).into_iter().map(|(_, cloud)| cloud).collect(),
        levels: Vec::new(),
        line: Vec::new(),
    };
    chart.draw(summary.results)
}

fn instructions_against_time(summary: &Summary) -> Result<Option<String>> {
    let point = |(workload, configuration): (usize, usize), row: &Row| {
        let baseline =
            summary.rows[workload][summary.baseline].instructions.filter(|_| configuration != summary.baseline);
        Vec::from_iter(baseline.zip(row.instructions).map(|(baseline, own)| baseline / own).zip(row.speedup))
    };
    let clouds = Vec::from_iter(clouds(summary, point).into_iter().map(|(_, cloud)| cloud));
    let values = || clouds.iter().flat_map(|cloud| &cloud.points).flat_map(|&(x, y)| [x, y]);
    let ends = [values().fold(1.0, f64::min), values().fold(1.0, f64::max)];
    let chart = Scatter {
        title: "Instructions against time".to_owned(),
        subtitle: "Each dot is a workload. On the line, time fell just as instructions did; below it, time fell less."
            .to_owned(),
        x: Scale {
            title: format!("Times fewer instructions than {} (log scale)", summary.name(summary.baseline)),
            unit: "×",
        },
        y: Scale { title: speedup_title(summary), unit: "×" },
        line: ends.map(|end| (end, end)).into(),
        clouds,
        levels: Vec::new(),
    };
    chart.draw(summary.results)
}

fn instructions(summary: &Summary) -> Result<Option<String>> {
    let subtitle = "Counted by Callgrind. Counts show work, not speed: they do not rank code generators.";
    amounts(
        summary,
        "Instructions executed",
        subtitle,
        [
            ("One warm iteration (millions)", |row| Some(row.instructions? / 1e6)),
            ("JIT compilation (millions)", |row| Some(row.jit_instructions()? / 1e6)),
        ],
    )
}

fn code_size(summary: &Summary) -> Result<Option<String>> {
    amounts(
        summary,
        "Generated code",
        "All that one process compiled, with its constants and its exits.",
        [
            ("KiB", |row| Some(row.stat("code_bytes")? / 1024.0)),
            ("Bytes for each bytecode instruction", Row::code_bytes_per_op),
        ],
    )
}

fn memory(summary: &Summary) -> Result<Option<String>> {
    amounts(
        summary,
        "Peak memory",
        "The whole process holds the engine and its compilers as well as PHP's values.",
        [
            ("Whole process (MiB)", |row| Some(row.peak_rss_bytes? / 1048576.0)),
            ("PHP heap (MiB)", |row| Some(row.stat("peak_heap_bytes")? / 1048576.0)),
        ],
    )
}

fn exits(summary: &Summary) -> Result<Option<String>> {
    amounts(
        summary,
        "Exits from compiled code",
        "In one process. An exit that is taken often has its region compiled again.",
        [
            ("Side exits taken", |row| row.stat("regions_compiled").and(row.stats.get("side_exits").copied())),
            ("Regions compiled", |row| row.stat("regions_compiled")),
        ],
    )
}

/// Two figures of each workload, side by side.
fn amounts(summary: &Summary, title: &str, subtitle: &str, panels: [(&str, Figure); 2]) -> Result<Option<String>> {
    let has_figure =
        |each: &usize| panels.iter().any(|&(_, figure)| summary.configurations_with(figure).contains(each));
    let configurations = Vec::from_iter(summary.configurations().filter(has_figure));
    let panels = panels.map(|(title, figure)| Panel {
        title: title.to_owned(),
        origin: Origin::Zero,
        label: |value| if value.fract() == 0.0 { format!("{value:.0}") } else { number(value, 0) },
        bars: bars(summary, &configurations, |row| Some(Bar::Value(figure(row)?, None))),
    });
    BarChart { panels: panels.into(), ..by_workload(summary, &configurations, title.to_owned(), subtitle) }
        .draw(summary.results)
}

/// A bar chart that has a group for each workload, and no panels yet.
fn by_workload(summary: &Summary, configurations: &[usize], title: String, subtitle: &str) -> BarChart {
    BarChart {
        title,
        subtitle: subtitle.to_owned(),
        bars: Bars::Each(configurations.iter().map(|&each| Series::of(summary.results, each)).collect()),
        groups: (0..summary.rows.len()).map(|workload| summary.workload_name(workload)).collect(),
        means: 0,
        panels: Vec::new(),
    }
}

fn bars(summary: &Summary, configurations: &[usize], bar: impl Fn(&Row) -> Option<Bar>) -> Vec<Vec<Option<Bar>>> {
    let bar = |row: &Row| if row.failure.is_some() { Some(Bar::Failed) } else { bar(row) };
    summary.rows.iter().map(|across| configurations.iter().map(|&each| bar(&across[each])).collect()).collect()
}

/// Each configuration that has any points. `points` is given a workload and a configuration, and their row.
fn clouds(summary: &Summary, points: impl Fn((usize, usize), &Row) -> Vec<(f64, f64)>) -> Vec<(usize, Cloud)> {
    let cloud = |each| {
        let all =
            summary.rows.iter().enumerate().flat_map(|(workload, across)| points((workload, each), &across[each]));
        let points = Vec::from_iter(all.filter(|&(x, y)| x.is_normal() && y.is_normal()));
        let series = Series::of(summary.results, each);
        (!points.is_empty()).then_some((each, Cloud { series, points, mean: None, remark: None }))
    };
    summary.configurations().filter_map(cloud).collect()
}

fn ratio(value: f64) -> String {
    if (0.1..1.0).contains(&value) { format!("{value:.2}×") } else { number(value, 0) + "×" }
}

fn speedup_title(summary: &Summary) -> String {
    format!("Speed-up over {} (log scale)", summary.name(summary.baseline))
}
