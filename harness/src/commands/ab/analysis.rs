//! The figures and verdicts of a comparison. Their fields are those of `--format json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::render::text::printable;
use crate::results::{Cell, ComparisonEntry, Compiling, FORMAT_VERSION, Kind, Measured, Results, metric};
use crate::statistics::{self, Ratio, Shape, Spread, SteadyState};

/// The chance that a whole run gives any wall-time verdict when the sides are the same.
pub(super) const FALSE_ALARM_RATE: f64 = 0.01;
/// Where a binary happens to lie in memory can change its time by this share, however often it is measured.
pub(super) const LEAST_TIME_CHANGE: f64 = 0.01;
/// A range of two or three counts understates their noise, so the floor is a multiple of it, and has a least share.
const FLOOR_IN_RANGES: f64 = 3.0;
const LEAST_FLOOR: f64 = 0.0001;
const MOST_FUNCTIONS: usize = 20;

/// Of b, against a.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Faster,
    Slower,
    #[default]
    #[serde(rename = "no change")]
    NoChange,
}

#[derive(Serialize)]
pub(crate) struct Analysis<'a> {
    format_version: u64,
    pub(crate) a: String,
    pub(crate) b: String,
    disturbed: Option<bool>,
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) notes: Vec<String>,
    #[serde(skip)]
    pub(crate) results: &'a Results,
}

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub(crate) name: String,
    /// The place of side b's configuration.
    #[cfg(feature = "charts")]
    #[serde(skip)]
    pub(crate) configuration: usize,
    pub(crate) rows: Vec<Row>,
    /// Over the workloads of one kind that pass on both sides, if there are several.
    geometric_mean: Option<Row>,
    /// The same of the scripts, in a run that also has closures.
    script_geometric_mean: Option<Row>,
}

#[derive(Default, Serialize)]
pub(crate) struct Row {
    pub(crate) workload: String,
    pub(crate) kind: Kind,
    pub(crate) failure: Option<String>,
    pub(crate) instructions: Option<Instructions>,
    pub(crate) wall: Option<Wall>,
    /// Compile times, code size and simulated misses.
    pub(crate) others: BTreeMap<&'static str, Other>,
    /// Those whose instructions changed most.
    pub(crate) functions: Vec<FunctionChange>,
}

#[derive(Serialize)]
pub(crate) struct Instructions {
    /// For one iteration. Absent in a mean.
    pub(crate) a: Option<f64>,
    pub(crate) b: Option<f64>,
    pub(crate) change_percent: f64,
    pub(crate) floor_percent: f64,
    pub(crate) verdict: Verdict,
}

#[derive(Serialize)]
pub(crate) struct Wall {
    /// In nanoseconds. Absent in a mean.
    pub(crate) a: Option<Spread>,
    pub(crate) b: Option<Spread>,
    /// The time of a over that of b.
    pub(crate) speedup: Ratio,
    /// Corrected for the number of verdicts in the run.
    pub(crate) p_value: f64,
    pub(crate) verdict: Verdict,
}

#[derive(Serialize)]
pub(crate) struct Other {
    pub(crate) a: f64,
    pub(crate) b: f64,
    /// Of b over a.
    pub(crate) ratio: Option<Ratio>,
}

#[derive(Serialize)]
pub(crate) struct FunctionChange {
    pub(crate) function: String,
    pub(crate) a: f64,
    pub(crate) b: f64,
}

impl<'a> Analysis<'a> {
    /// Gives nothing for the results of `jitlab bench`.
    pub(crate) fn of(results: &'a Results) -> Option<Self> {
        let sides = results.manifest().ab.as_ref()?;
        let mut notes = Vec::new();
        let mut comparisons = Vec::from_iter(sides.comparisons.iter().map(|each| compare(results, each, &mut notes)));
        let rows = comparisons.iter_mut().flat_map(|each| {
            each.rows.iter_mut().chain(&mut each.geometric_mean).chain(&mut each.script_geometric_mean)
        });
        judge_times(rows.filter_map(|row| row.wall.as_mut()).collect());
        let compiling = results.still_compiling(|_| results.protocol().warmup as usize);
        notes.extend(compiling.map(|sentence| format!("{sentence} A longer --warmup may let it finish.")));
        notes.extend(results.notes());
        let (a, b) = (printable(&sides.a), printable(&sides.b));
        Some(Self {
            format_version: FORMAT_VERSION,
            a,
            b,
            disturbed: results.is_disturbed(),
            comparisons,
            notes,
            results,
        })
    }

    /// The workloads on which b is surely worse, and by more than `percent`.
    pub(super) fn regressions_above(&self, percent: f64) -> Vec<String> {
        let regression = |comparison: &Comparison, row: &Row| {
            let (verdict, change, what) = match (&row.instructions, &row.wall) {
                (Some(count), _) => (count.verdict, count.change_percent, "instructions"),
                (None, Some(wall)) => (wall.verdict, 100.0 * (wall.speedup.value().recip() - 1.0), "time"),
                (None, None) => return None,
            };
            (verdict == Verdict::Slower && change > percent)
                .then(|| format!("{} ({}) {change:+.3}% {what}", row.workload, comparison.name))
        };
        self.comparisons.iter().flat_map(|each| each.rows.iter().filter_map(|row| regression(each, row))).collect()
    }
}

impl Comparison {
    /// The workloads, and then their means.
    pub(crate) fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().chain(self.means())
    }

    pub(crate) fn mean_of(&self, kind: Kind) -> Option<&Row> {
        self.means().find(|mean| mean.kind == kind)
    }

    fn means(&self) -> impl Iterator<Item = &Row> {
        self.geometric_mean.iter().chain(&self.script_geometric_mean)
    }
}

fn compare(results: &Results, entry: &ComparisonEntry, notes: &mut Vec<String>) -> Comparison {
    let name = printable(&entry.name);
    let places = [&entry.a, &entry.b].map(|name| results.place_of(name));
    // To leave compiling out on one side alone would favour it.
    let mut compiling = Compiling::LeftOut;
    if places.iter().any(|&place| results.may_hold_compile_time(place)) {
        compiling = Compiling::Included;
        notes.push(format!(
            "A side did not record compile time for each iteration ({name}), so the warm times of both may hold some."
        ));
    }
    let mut rows = Vec::new();
    let mut unsettled = Vec::new();
    for workload in &results.workloads {
        let cells = places.map(|place| &workload.cells[place]);
        rows.push(Row::new(results, workload, cells, compiling));
        let never_settles =
            |cell: &Cell| SteadyState::find(&cell.curve(compiling)).is_some_and(|it| it.shape == Shape::NoSteadyState);
        if cells.into_iter().any(never_settles) {
            unsettled.push(workload.name.as_str());
        }
    }
    if !unsettled.is_empty() {
        notes.push(format!("No steady state ({name}): {}. A longer --warmup may reach one.", unsettled.join(", ")));
    }
    let mut means = results.kinds().into_iter().map(|kind| Row::geometric_mean(&rows, kind));
    Comparison {
        name,
        #[cfg(feature = "charts")]
        configuration: places[1],
        geometric_mean: means.next().flatten(),
        script_geometric_mean: means.next().flatten(),
        rows,
    }
}

impl Row {
    fn new(results: &Results, workload: &Measured, cells: [&Cell; 2], compiling: Compiling) -> Self {
        let named = Self { workload: workload.name.clone(), kind: workload.kind, ..Self::default() };
        if let Some(failure) = cells.iter().find_map(|cell| cell.failure.clone()) {
            return Self { failure: Some(failure), ..named };
        }
        let iterations = results.counted_iterations(workload.kind);
        let counts = |metric| {
            cells.map(|cell| Vec::from_iter(cell.counts(workload.kind, metric).iter().map(|n| n / iterations)))
        };
        let (warmup, quantile) = (results.protocol().warmup as usize, results.manifest().process_quantile());
        let [a, b] = cells.map(|cell| cell.times(workload.kind, warmup, quantile, compiling));

        let counters =
            ["compile_ns", "php_compile_ns", "code_bytes"].map(|name| (name, cells.map(|cell| cell.counters(name))));
        let others = counters.into_iter().chain(metric::SIMULATED.map(|name| (name, counts(name))));
        Self {
            instructions: Instructions::new(&counts(metric::INSTRUCTIONS)),
            wall: Ratio::of_pairs(&a, &b).map(|speedup| Wall {
                a: Spread::of(&a),
                b: Spread::of(&b),
                ..Wall::new(speedup)
            }),
            others: others.filter_map(|(name, values)| Some((name, Other::new(&values)?))).collect(),
            functions: function_changes(cells, iterations),
            ..named
        }
    }

    fn geometric_mean(rows: &[Self], kind: Kind) -> Option<Self> {
        let rows = Vec::from_iter(rows.iter().filter(|row| row.kind == kind));
        let counts = Vec::from_iter(rows.iter().filter_map(|row| row.instructions.as_ref()));
        let speedups = Vec::from_iter(rows.iter().filter_map(|row| Some(row.wall.as_ref()?.speedup)));
        let workloads = counts.len().max(speedups.len());
        let ratio = statistics::geometric_mean(counts.iter().map(|count| 1.0 + count.change_percent / 100.0));
        let floor = statistics::mean(counts.iter().map(|count| count.floor_percent / 100.0));
        (workloads > 1).then(|| Self {
            workload: kind.mean_title(workloads),
            kind,
            // A run that was cut short may lack some of either.
            instructions: (ratio.zip(floor).filter(|_| counts.len() == workloads))
                .map(|(ratio, floor)| Instructions::judged(ratio - 1.0, floor)),
            wall: Ratio::geometric_mean(&speedups).filter(|_| speedups.len() == workloads).map(Wall::new),
            ..Self::default()
        })
    }
}

impl Instructions {
    /// The change is between processes with the same paths and environment. The floor is from those that differ
    /// in them.
    pub(super) fn new(counts: &[Vec<f64>; 2]) -> Option<Self> {
        let pairs = counts[0].len().min(counts[1].len());
        let [a, b] = counts.each_ref().map(|side| statistics::mean(side[..pairs].iter().copied()));
        let (a, b) = (a.filter(|&count| count > 0.0)?, b?);
        let ranges = counts.iter().filter_map(|side| Spread::of(side)).map(|spread| spread.max - spread.min);
        let floor = FLOOR_IN_RANGES * ranges.fold(0.0, f64::max) / a;
        Some(Self { a: Some(a), b: Some(b), ..Self::judged(b / a - 1.0, floor.max(LEAST_FLOOR)) })
    }

    fn judged(change: f64, floor: f64) -> Self {
        let verdict = Verdict::of(change.abs() > floor, change < 0.0);
        Self { a: None, b: None, change_percent: 100.0 * change, floor_percent: 100.0 * floor, verdict }
    }
}

impl Verdict {
    fn of(is_detected: bool, is_faster: bool) -> Self {
        match (is_detected, is_faster) {
            (false, _) => Self::NoChange,
            (true, true) => Self::Faster,
            (true, false) => Self::Slower,
        }
    }
}

impl Wall {
    /// Not yet judged.
    pub(super) fn new(speedup: Ratio) -> Self {
        Self { a: None, b: None, speedup, p_value: speedup.p_value(), verdict: Verdict::NoChange }
    }
}

/// Gives all the wall-time verdicts of a run together.
pub(super) fn judge_times(walls: Vec<&mut Wall>) {
    let corrected = statistics::holm(&Vec::from_iter(walls.iter().map(|wall| wall.p_value)));
    for (wall, p_value) in walls.into_iter().zip(corrected) {
        let change = wall.speedup.value().ln();
        wall.p_value = p_value;
        wall.verdict = Verdict::of(p_value < FALSE_ALARM_RATE && change.abs() > LEAST_TIME_CHANGE, change > 0.0);
    }
}

impl Other {
    fn new(values: &[Vec<f64>; 2]) -> Option<Self> {
        let [a, b] = values.each_ref().map(|side| statistics::median(side.iter().copied()));
        Some(Self { a: a?, b: b?, ratio: Ratio::of_pairs(&values[1], &values[0]) }).filter(|it| it.a + it.b > 0.0)
    }
}

fn function_changes(cells: [&Cell; 2], iterations: f64) -> Vec<FunctionChange> {
    if cells.iter().any(|cell| cell.functions.is_empty()) {
        return Vec::new();
    }
    let change = |function: &String| {
        let [a, b] = cells.map(|cell| cell.functions.get(function).map_or(0.0, |count| count / iterations));
        FunctionChange { function: printable(function), a, b }
    };
    let names = BTreeSet::from_iter(cells.iter().flat_map(|cell| cell.functions.keys()));
    let mut changes = Vec::from_iter(names.into_iter().map(change).filter(|change| change.a != change.b));
    changes.sort_by(|left, right| (right.b - right.a).abs().total_cmp(&(left.b - left.a).abs()));
    changes.truncate(MOST_FUNCTIONS);
    changes
}
