//! A comparison in words and tables: conclusions first.

use super::analysis::{Analysis, Comparison, FALSE_ALARM_RATE, LEAST_TIME_CHANGE, Other, Row, Verdict};
use crate::render::document::{self, Block, Line, NO_FIGURE, Table};
use crate::render::text::{counted, number, shortened};
use crate::results::{Kind, metric};
use crate::statistics::Spread;

const FUNCTIONS_SHOWN: usize = 5;
const NAMES: [&str; 2] = ["comparison", "workload"];

impl Analysis<'_> {
    pub(crate) fn blocks(&self) -> Vec<Block> {
        let mut blocks = Block::titled_list("Conclusions", self.conclusions());
        for kind in self.results.kinds() {
            let tables = [Self::instructions, Self::functions, Self::simulation, Self::wall, Self::compilation];
            blocks.extend(tables.into_iter().filter_map(|table| table(self, kind)).map(Block::Table));
        }
        blocks.extend(Block::titled_list("Notes", [self.method(), self.notes.clone()].concat()));
        blocks
    }

    fn conclusions(&self) -> Vec<String> {
        let mut conclusions = Vec::from_iter(self.results.disturbance());
        conclusions.push(format!("a is {}; b is {}.", self.a, self.b));
        for kind in self.results.kinds() {
            conclusions.extend(self.comparisons.iter().map(|comparison| conclusion(comparison, kind)));
        }
        conclusions
    }

    /// A table with a group for each comparison, and the lines that `lines` gives for each of its rows of one kind.
    fn table(
        &self,
        kind: Kind,
        caption: &str,
        names: &[&str],
        figures: &[&str],
        lines: impl Fn(&Row) -> Vec<Line>,
    ) -> Option<Table> {
        let group = |comparison: &Comparison| {
            let named = |row: &Row, line| [vec![comparison.name.clone(), row.workload.clone()], line].concat();
            let rows = comparison.all_rows().filter(|row| row.kind == kind);
            rows.flat_map(|row| lines(row).into_iter().map(move |line| named(row, line))).collect()
        };
        Table::new(caption, &[&NAMES, names].concat(), figures, self.comparisons.iter().map(group).collect())
    }

    fn instructions(&self, kind: Kind) -> Option<Table> {
        let millions = |count: Option<f64>| count.map_or_else(String::new, |count| number(count / 1e6, 3));
        let figures = ["a, millions", "b, millions", "change", "noise floor", "verdict"];
        self.table(kind, &format!("Instructions in {}", kind.measured_work()), &[], &figures, |row| {
            Vec::from_iter(row.instructions.as_ref().map(|count| {
                let (change, floor) =
                    (format!("{:+.3}%", count.change_percent), format!("±{:.3}%", count.floor_percent));
                vec![millions(count.a), millions(count.b), change, floor, count.verdict.word().to_owned()]
            }))
        })
    }

    fn functions(&self, kind: Kind) -> Option<Table> {
        let caption = "Where the instructions changed. Generated code goes by its PHP function";
        self.table(kind, caption, &["function"], &["a", "b", "change", "of a's total"], |row| {
            let changed = row.instructions.as_ref().filter(|count| count.verdict != Verdict::NoChange);
            let Some(total) = changed.and_then(|count| count.a) else { return Vec::new() };
            let differences = row.functions.iter().map(|each| (each, each.b - each.a));
            // What is a hundredth of the largest explains nothing.
            let least = differences.clone().next().map_or(0.0, |(_, largest)| largest.abs() / 100.0);
            let shown = differences.take(FUNCTIONS_SHOWN).filter(|(_, difference)| difference.abs() >= least);
            Vec::from_iter(shown.map(|(each, difference)| {
                let share = format!("{:+.3}%", 100.0 * difference / total);
                vec![
                    function_name(&each.function),
                    format!("{:.0}", each.a),
                    format!("{:.0}", each.b),
                    format!("{difference:+.0}"),
                    share,
                ]
            }))
        })
    }

    fn simulation(&self, kind: Kind) -> Option<Table> {
        let figures = ["L1, a", "change", "last level, a", "change", "branches, a", "change"];
        self.table(kind, &format!("Simulated misses in {}", kind.measured_work()), &[], &figures, |row| {
            let cells = |name| match row.others.get(name) {
                Some(other) => vec![format!("{:.0}", other.a), other.change()],
                None => vec![NO_FIGURE.to_owned(); 2],
            };
            lines_if_any(metric::SIMULATED.into_iter().flat_map(cells).collect())
        })
    }

    fn wall(&self, kind: Kind) -> Option<Table> {
        let figures =
            ["speed-up", "95% interval", "verdict", "pairs", "a mean ± sd", "a min–max", "b mean ± sd", "b min–max"];
        let spread = |spread: Option<Spread>| {
            let Some(spread) = spread else { return vec![String::new(); 2] };
            // All get the mean's decimals.
            let decimals = number(spread.mean / 1e6, 1).split('.').nth(1).map_or(0, str::len);
            let ms = |nanoseconds: f64| format!("{:.decimals$}", nanoseconds / 1e6);
            let deviation = spread.standard_deviation.map(|it| format!(" ± {}", ms(it))).unwrap_or_default();
            vec![ms(spread.mean) + &deviation, format!("{}–{}", ms(spread.min), ms(spread.max))]
        };
        self.table(kind, &format!("Wall time of {}, in ms", kind.measured_work()), &[], &figures, |row| {
            Vec::from_iter(row.wall.as_ref().map(|wall| {
                let pairs =
                    wall.a.zip(wall.b).map(|(a, b)| a.processes.min(b.processes).to_string()).unwrap_or_default();
                let (speedup, interval) = (format!("{:.3}", wall.speedup.value()), document::interval(wall.speedup, 3));
                [vec![speedup, interval, wall.verdict.word().to_owned(), pairs], spread(wall.a), spread(wall.b)]
                    .concat()
            }))
        })
    }

    fn compilation(&self, kind: Kind) -> Option<Table> {
        let figures = ["PHP ms, a", "change", "JIT ms, a", "change", "code KiB, a", "change"];
        let caption = "Compilation in a whole process: PHP to optimized bytecode, then the JIT. ± is the 95% interval";
        self.table(kind, caption, &[], &figures, |row| {
            let cells = |(name, unit): (&str, f64)| match row.others.get(name) {
                Some(other) if name.ends_with("_ns") => {
                    vec![number(other.a / unit, 2), other.change() + &other.margin()]
                }
                Some(other) => vec![number(other.a / unit, 1), other.change()],
                None => vec![NO_FIGURE.to_owned(); 2],
            };
            let counters = [("php_compile_ns", 1e6), ("compile_ns", 1e6), ("code_bytes", 1024.0)];
            lines_if_any(counters.into_iter().flat_map(cells).collect())
        })
    }

    /// What the verdicts mean.
    fn method(&self) -> Vec<String> {
        let rows = || self.comparisons.iter().flat_map(Comparison::all_rows);
        let margins =
            Vec::from_iter(rows().filter_map(|row| Some(row.wall.as_ref()?.speedup.margin().unwrap_or(f64::MAX))));
        let mut notes = Vec::new();
        if rows().any(|row| row.instructions.is_some()) {
            notes.push("Verdicts are of b. The noise floor is measured by changing what should not matter.".to_owned());
        }
        if !margins.is_empty() {
            notes.push(format!(
                "A wall-time verdict needs a change of {}% and p < {FALSE_ALARM_RATE}, corrected for {}. \
                 The intervals are not corrected.",
                100.0 * LEAST_TIME_CHANGE,
                counted(margins.len(), "comparison")
            ));
        }
        if let Some(precision) = self.results.protocol().precision
            && let wide @ 1.. = margins.iter().filter(|&&margin| 100.0 * margin > precision.percent).count()
        {
            notes.push(format!(
                "Wider than the ±{}% aimed at: {}. The budget was {} s; see --budget.",
                precision.percent,
                counted(wide, "interval"),
                precision.budget_seconds
            ));
        }
        notes
    }
}

fn conclusion(comparison: &Comparison, kind: Kind) -> String {
    let rows = || comparison.rows.iter().filter(|row| row.kind == kind);
    let passed = || rows().filter(|row| row.failure.is_none());
    let mean = comparison.mean_of(kind);
    let Some(overall) = mean.or_else(|| passed().next()) else {
        return format!("{}: {} failed on a side.", comparison.name, counted(rows().count(), "workload"));
    };
    let tally = |verdict_of: fn(&Row) -> Option<Verdict>| {
        let count = |verdict| passed().filter(|row| verdict_of(row) == Some(verdict)).count();
        let counts = [Verdict::Faster, Verdict::Slower].map(|verdict| (count(verdict), verdict.word()));
        let parts =
            Vec::from_iter(counts.iter().filter(|(count, _)| *count > 0).map(|(n, word)| format!("{n} {word}")));
        let has_parts = mean.is_some() && !parts.is_empty();
        if has_parts { format!(" (workloads: {})", parts.join(", ")) } else { String::new() }
    };
    let instructions = overall.instructions.as_ref().map(|count| {
        let tally = tally(|row| Some(row.instructions.as_ref()?.verdict));
        format!(" Instructions {:+.3}%: {}{tally}.", count.change_percent, count.verdict.phrase())
    });
    let wall = overall.wall.as_ref().map(|wall| {
        let (tally, interval) = (tally(|row| Some(row.wall.as_ref()?.verdict)), document::interval(wall.speedup, 3));
        format!(" Speed-up in time {:.3} [{interval}]: {}{tally}.", wall.speedup.value(), wall.verdict.phrase())
    });
    let failed = rows().count() - passed().count();
    let failed = (failed > 0).then(|| format!(" {} failed.", counted(failed, "workload")));
    format!("{}, {}.", comparison.name, overall.workload)
        + &String::from_iter([instructions, wall, failed].into_iter().flatten())
}

/// A long path is cut at its start, since its end says the most. A Rust method goes by its type, and not its trait.
pub(super) fn function_name(name: &str) -> String {
    let without_trait = || {
        let (implementation, method) = name.strip_prefix('<')?.rsplit_once(">::")?;
        Some(format!("{}::{method}", implementation.rsplit_once(" as ")?.0))
    };
    let name = &without_trait().unwrap_or_else(|| name.to_owned());
    let backwards = |text: &str| text.chars().rev().collect::<String>();
    backwards(&shortened(&backwards(name), 64))
}

fn lines_if_any(line: Line) -> Vec<Line> {
    if line.iter().all(|cell| cell == NO_FIGURE) { Vec::new() } else { vec![line] }
}

impl Other {
    fn change(&self) -> String {
        let ratio = self.ratio.map_or(self.b / self.a, |ratio| ratio.value());
        if ratio.is_finite() { format!("{:+.1}%", 100.0 * (ratio - 1.0)) } else { "only in b".to_owned() }
    }

    fn margin(&self) -> String {
        self.ratio
            .and_then(|ratio| Some(format!(" ± {:.1}", 100.0 * ratio.value() * ratio.margin()?)))
            .unwrap_or_default()
    }
}

impl Verdict {
    fn word(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::NoChange => "no change",
        }
    }

    fn phrase(self) -> String {
        if self == Self::NoChange { "no detectable change".to_owned() } else { format!("b is {}", self.word()) }
    }
}
