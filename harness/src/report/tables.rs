//! The tables of a benchmark, and which of them each kind of report has.

use super::conclusions::{self, with_interval};
use super::rankings;
use super::summary::{Row, Summary};
use crate::render::document::{self, Block, Line, NO_FIGURE, Table};
use crate::render::text::{number, printable};
use crate::results::{Kind, Part, WITHOUT_OPCACHE, metric, peer};
use crate::statistics::Shape;

/// What a terminal shows last is what is read, so the conclusions follow the main table.
pub(super) fn for_terminal(summary: &Summary) -> Vec<Block> {
    let mut blocks = tables([slow_paths(summary, 1)]);
    blocks.extend(of_each_kind(summary, &[split, checks, processor_time, warm_up, misses, measurements]));
    blocks.extend(Block::titled_list("Conclusions", conclusions::all(summary)));
    blocks.extend(Block::titled_list("Notes", notes(summary)));
    blocks
}

pub(super) fn in_full(summary: &Summary) -> Vec<Block> {
    let mut all = tables(rankings::all(summary));
    all.extend(of_each_kind(summary, &[speedups, measurements, warm_up, processor_time, checks, misses, split]));
    all.extend(tables([slow_paths(summary, 3)]));
    [Block::titled_list("Conclusions", conclusions::all(summary)), all, Block::titled_list("Notes", notes(summary))]
        .concat()
}

/// The means and the speed-ups.
pub(super) fn for_paper(summary: &Summary) -> Vec<Block> {
    let means = tables(summary.by_suite().iter().map(rankings::overview));
    let notes = Vec::from_iter(conclusions::compiling(summary).into_iter().chain(notes(summary)));
    [means, of_each_kind(summary, &[speedups]), Block::titled_list("Notes", notes)].concat()
}

/// Each of these tables for warm iterations, and again for scripts.
fn of_each_kind(summary: &Summary, makers: &[fn(&Summary) -> Option<Table>]) -> Vec<Block> {
    let kinds = summary.by_kind();
    tables(makers.iter().flat_map(|make| kinds.iter().map(make)))
}

fn tables(tables: impl IntoIterator<Item = Option<Table>>) -> Vec<Block> {
    tables.into_iter().flatten().map(Block::Table).collect()
}

pub(super) fn cell(value: Option<f64>, unit: f64, decimals: usize) -> String {
    value.map_or_else(|| NO_FIGURE.to_owned(), |value| number(value / unit, decimals))
}

/// A break-even point.
pub(super) fn iterations(count: f64) -> String {
    match count {
        f64::INFINITY => "never".to_owned(),
        ..0.01 => "<0.01".to_owned(),
        ..10.0 => format!("{count:.2}"),
        _ => format!("{count:.0}"),
    }
}

/// A group for each workload, with a line for each configuration that `figures` gives one for.
fn by_workload(summary: &Summary, figures: impl Fn(&Row) -> Option<Line>) -> Vec<Vec<Line>> {
    let group = |workload: usize| {
        let line = |row: &Row| {
            Some([vec![summary.workload_name(workload), row.configuration.clone()], figures(row)?].concat())
        };
        summary.rows[workload].iter().filter_map(line).collect()
    };
    summary.workloads().into_iter().map(group).collect()
}

const NAMES: [&str; 2] = ["workload", "configuration"];

fn measurements(summary: &Summary) -> Option<Table> {
    let mut groups = by_workload(summary, |row| {
        if row.failure.is_some() {
            return Some(vec!["failed".to_owned()]);
        }
        let interval = row.speedup_interval.map(|ends| ends.map(|end| number(end, 2)).join("–"));
        let line = vec![
            cell(row.wall_ns, 1e6, 2),
            cell(row.speedup, 1.0, 2),
            interval.unwrap_or(NO_FIGURE.to_owned()),
            cell(row.speedup_over_php, 1.0, 2),
            cell(row.instructions, 1e6, 3),
            cell(row.jit_instructions(), 1e6, 2),
            cell(row.stat("compile_ns"), 1e6, 2),
            cell(row.stat("code_bytes"), 1024.0, 1),
            cell(row.peak_rss_bytes, 1048576.0, 1),
        ];
        line.iter().any(|cell| cell != NO_FIGURE).then_some(line)
    });
    let mean = |each| {
        let mean = summary.mean_speedup(each, summary.baseline).filter(|mean| mean.workloads > 1)?;
        let over_php = summary.php.and_then(|php| Some(summary.mean_speedup(each, php)?.ratio.value()));
        let (title, speedup) = (summary.kind.mean_title(mean.workloads), number(mean.ratio.value(), 2));
        Some(vec![
            title,
            summary.name(each),
            String::new(),
            speedup,
            document::interval(mean.ratio, 2),
            cell(over_php, 1.0, 2),
        ])
    };
    groups.push(summary.configurations().filter_map(mean).collect());
    let work = match summary.kind {
        Kind::Closure => "One warm iteration",
        Kind::Script => "A script's whole process",
    };
    let caption = format!("{work}, and its speed-up in time over {}", summary.name(summary.baseline));
    let figures = [
        "time ms",
        "speed-up",
        "95% interval",
        "over PHP",
        "instr M",
        "JIT instr M",
        "compile ms",
        "code KiB",
        "peak MiB",
    ];
    Table::new(&caption, &NAMES, &figures, groups)
}

fn warm_up(summary: &Summary) -> Option<Table> {
    let groups = by_workload(summary, |row| {
        let steady = row.steady_state.map_or(NO_FIGURE.to_owned(), |steady| match (steady.shape, steady.start) {
            (Shape::Slowdown, Some(start)) => format!("{}, after slowing", start + 1),
            (_, Some(start)) => (start + 1).to_string(),
            (_, None) => "never".to_owned(),
        });
        let break_even = row.break_even_iterations.map_or(NO_FIGURE.to_owned(), iterations);
        let compiling = cell(row.warm_compile_ns.filter(|&time| time > 0.0), 1e6, 2);
        Some(vec![number(row.first_iteration_ns? / 1e6, 2), cell(row.wall_ns, 1e6, 2), compiling, steady, break_even])
    });
    let caption = "Warm-up, and the iterations after which a JIT has saved as much time as it took";
    Table::new(caption, &NAMES, &["first ms", "warm ms", "still compiling ms", "steady from", "break-even"], groups)
}

/// Only where a compiler thread makes the two differ.
fn processor_time(summary: &Summary) -> Option<Table> {
    let mut words = summary.results.configurations.iter().flat_map(|each| &each.command);
    words.find(|word| word.contains("compile-thread=") && !word.ends_with("=off"))?;
    let times = |row: &Row| Some(vec![number(row.process_wall_ns? / 1e6, 1), cell(row.cpu_ns, 1e6, 1)]);
    let caption = "The whole process. A configuration with a compiler thread has two cores";
    Table::new(caption, &NAMES, &["wall ms", "CPU ms"], by_workload(summary, times))
}

fn checks(summary: &Summary) -> Option<Table> {
    let counts = |row: &Row| metric::CHECKS.iter().map(|&name| Some(number(row.stats.get(name)? / 1e6, 3))).collect();
    let caption = "Checks that compiled code runs in the whole process, in millions";
    Table::new(caption, &NAMES, &["type tests", "other guards", "count operations"], by_workload(summary, counts))
}

fn misses(summary: &Summary) -> Option<Table> {
    let counts =
        |row: &Row| metric::SIMULATED.iter().map(|&name| Some(format!("{:.0}", row.misses.get(name)?))).collect();
    Table::new(
        &format!("Simulated misses in {}", summary.kind.measured_work()),
        &NAMES,
        &["L1", "last level", "branches"],
        by_workload(summary, counts),
    )
}

fn split(summary: &Summary) -> Option<Table> {
    // Only sites have these two, as a rule.
    let is_used = |part: Part| {
        let mut rows = summary.workloads().into_iter().flat_map(|workload| &summary.rows[workload]);
        rows.any(|row| row.instructions_by_part.get(part.name()).is_some_and(|&count| count > 0.0))
    };
    let mut parts = Part::ALL.to_vec();
    parts.retain(|&part| !matches!(part, Part::Sqlite | Part::Request) || is_used(part));
    let groups = by_workload(summary, |row| {
        let total = Some(row.instructions_by_part.values().sum::<f64>()).filter(|&total| total > 0.0)?;
        let share = |part: Part| row.instructions_by_part.get(part.name()).map_or(0.0, |count| count / total);
        let rest = 1.0 - share(Part::GeneratedCode) - share(Part::Interpreter);
        let ceiling = if rest < 0.01 { ">100".to_owned() } else { number(1.0 / rest, 1) };
        Some(parts.iter().map(|&part| format!("{:.1}", 100.0 * share(part))).chain([ceiling]).collect())
    });
    let whose = if summary.kind == Kind::Script { "a script's" } else { "warm" };
    let caption = format!(
        "Where {whose} instructions go, in percent. The ceiling is the speed-up if generated code and the interpreter \
         cost nothing"
    );
    let columns = Vec::from_iter(parts.iter().map(|part| part.name()).chain(["ceiling"]));
    Table::new(&caption, &NAMES, &columns, groups)
}

/// So many generic operations, and as many exits, for each workload and configuration.
fn slow_paths(summary: &Summary, most: usize) -> Option<Table> {
    let lines_of = |row: &Row| {
        let hottest = |is_exit| row.slow_paths.iter().filter(move |it| it.is_exit() == is_exit).take(most);
        Vec::from_iter(hottest(false).chain(hottest(true)).map(|it| {
            let place = printable(&format!(
                "{} ({}:{})",
                it.function.rsplit('\\').next().unwrap_or_default(),
                it.file,
                it.line
            ));
            let (opcode, reason) = (printable(&it.opcode), printable(&it.reason));
            vec![row.workload.clone(), row.configuration.clone(), place, opcode, reason, it.count.to_string()]
        }))
    };
    let groups = summary.rows.iter().map(|across| across.iter().flat_map(lines_of).collect()).collect();
    let names = [&NAMES[..], &["place", "opcode", "why"]].concat();
    Table::new("The hottest generic operations and exits of compiled code, in one process", &names, &["times"], groups)
}

/// A column for each configuration.
fn speedups(summary: &Summary) -> Option<Table> {
    let others = Vec::from_iter(summary.configurations().filter(|&each| each != summary.baseline));
    let line = |workload: usize| {
        let cell = |&each: &usize| match summary.speedup(workload, each, summary.baseline) {
            None if summary.rows[workload][each].failure.is_some() => "failed".to_owned(),
            speedup => speedup.map_or(NO_FIGURE.to_owned(), with_interval),
        };
        std::iter::once(summary.workload_name(workload)).chain(others.iter().map(cell)).collect()
    };
    let count = summary.common_workloads(|row| row.wall_ns).len();
    let mean = |&each: &usize| summary.comparable_speedup(each).map_or(NO_FIGURE.to_owned(), with_interval);
    let means =
        (count > 1).then(|| std::iter::once(summary.kind.mean_title(count)).chain(others.iter().map(mean)).collect());
    let against_php = conclusions::interpreter_against_php(summary).map(|it| format!(" {it}")).unwrap_or_default();
    let caption = format!("Speed-up over {}, with 95% intervals.{against_php}", summary.name(summary.baseline));
    let names = Vec::from_iter(others.iter().map(|&each| summary.name(each)));
    let groups = vec![summary.workloads().into_iter().map(line).collect(), Vec::from_iter(means)];
    Table::new(&summary.labelled(&caption), &["workload"], &Vec::from_iter(names.iter().map(String::as_str)), groups)
}

/// What a reader needs to know to trust the tables.
/// What favours `ir` over a back end that it is compared with here.
fn tilts(summary: &Summary) -> impl Iterator<Item = &'static str> {
    const TILTS: [(&str, &str); 2] = [
        (
            "cranelift",
            "Cranelift compiles each exit as ordinary code, where ir has stubs and tables. It also keeps the repeated \
             tests that lowering makes within one operation, which ir and LLVM remove.",
        ),
        (
            "llvm",
            "LLVM compiles each exit as ordinary code, where ir has stubs and tables, and its short pipeline has no \
             loop passes above 200 exits. It knows the frame and the VM as pointers, but not what is on the heap.",
        ),
    ];
    let backends = summary.results.configurations.iter().filter_map(|each| each.backend.as_ref());
    let has = move |name| backends.clone().flat_map(|tiers| tiers.split('+')).any(|tier| tier == name);
    TILTS.into_iter().filter(move |(rival, _)| has("ir") && has(rival)).map(|(_, note)| note)
}

fn notes(summary: &Summary) -> Vec<String> {
    let mut notes = Vec::new();
    let mut backends = summary.results.configurations.iter().filter_map(|each| each.backend.as_ref());
    if backends.any(|backend| backend.contains("template")) {
        notes.push("The template back end lowers bytecode itself; the other JITs share one lowering.".to_owned());
    }
    notes.extend(tilts(summary).map(str::to_owned));
    if summary.peer(peer::PHP).is_some() {
        let mut versions = summary.results.manifests.iter().filter_map(|manifest| manifest.tools.get("php"));
        let opcache = if versions.any(|version| version.ends_with(WITHOUT_OPCACHE)) {
            "PHP ran without opcache and its optimizer, which flatters every speed-up over it."
        } else {
            "PHP has opcache and its optimizer on."
        };
        notes.push(format!("{opcache} \"Over PHP\" is with its JIT off."));
    }
    if [peer::PHP_FUNCTION, peer::PHP_TRACING].iter().any(|name| summary.peer(name).is_some()) {
        notes.push("PHP does not tell how long its JIT compiles, so its warm times may hold some of that.".to_owned());
    }
    notes.extend(summary.results.notes());
    notes
}
