//! Lays a summary out as a table, for a terminal or as Markdown.

use unicode_width::UnicodeWidthStr;

use super::number;
use super::summary::{Figure, Row, Summary};

struct Column {
    title: &'static str,
    figure: Figure,
    /// How many of the figure make one unit of the title.
    unit: f64,
    decimals: usize,
}

const SPEEDUP: Column = Column { title: "speed-up", figure: |row| row.speedup, unit: 1.0, decimals: 2 };

const COLUMNS: [Column; 7] = [
    Column { title: "time ms", figure: |row| row.wall_ns, unit: 1e6, decimals: 2 },
    SPEEDUP,
    Column { title: "instr M", figure: |row| row.instructions, unit: 1e6, decimals: 3 },
    Column { title: "JIT instr M", figure: Row::jit_instructions, unit: 1e6, decimals: 2 },
    Column { title: "compile ms", figure: |row| row.stat("compile_ns"), unit: 1e6, decimals: 2 },
    Column { title: "code KiB", figure: |row| row.stat("code_bytes"), unit: 1024.0, decimals: 1 },
    Column { title: "peak MiB", figure: |row| row.peak_rss_bytes, unit: 1048576.0, decimals: 1 },
];

/// The columns that hold names, and so are aligned left.
const NAME_COLUMNS: usize = 2;

pub(super) fn plain(summary: &Summary) -> String {
    let mut groups = cells(summary);
    pad(&mut groups);
    let line = |cells: &Vec<String>| cells.join("  ").trim_end().to_owned() + "\n";
    let mut blocks: Vec<String> = groups.iter().map(|group| group.iter().map(line).collect()).collect();
    let header = blocks.remove(0);
    let rule = "-".repeat(header.trim_end().width());
    format!("\n{header}{rule}\n{}\n{}\n", blocks.join("\n"), notes(summary).join("\n"))
}

pub(super) fn markdown(summary: &Summary) -> String {
    let mut groups = cells(summary);
    groups.iter_mut().flatten().flatten().for_each(|cell| *cell = escape_markdown(cell));
    pad(&mut groups);
    let rule = groups[0][0]
        .iter()
        .enumerate()
        .map(|(index, title)| "-".repeat(title.width() - 1) + if index < NAME_COLUMNS { "-" } else { ":" });
    let rule = rule.collect();
    groups[0].push(rule);
    let table: String = groups.iter().flatten().map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    let notes: String = notes(summary).iter().map(|note| format!("- {}\n", escape_markdown(note))).collect();
    format!("{table}\n{notes}")
}

/// Groups of lines of cells: the header, each workload, then the means. Columns with no figure are left out.
fn cells(summary: &Summary) -> Vec<Vec<Vec<String>>> {
    // The first always stays, to have somewhere to say "failed".
    let has_figures = |column: &&Column| !summary.configurations_with(column.figure).is_empty();
    let columns: Vec<_> = COLUMNS[..1].iter().chain(COLUMNS[1..].iter().filter(has_figures)).collect();
    let line = |first: bool, workload: &str, configuration: &str, cell: &dyn Fn(usize, &Column) -> String| {
        let names = [if first { workload } else { "" }, configuration].map(str::to_owned);
        Vec::from_iter(names.into_iter().chain(columns.iter().enumerate().map(|(at, column)| cell(at, column))))
    };
    let show = |column: &Column, value: Option<f64>| {
        value.map_or_else(|| "-".to_owned(), |value| number(value / column.unit, column.decimals))
    };

    let mut groups = vec![vec![line(true, "workload", "configuration", &|_, column| column.title.to_owned())]];
    for (workload, across) in summary.rows.iter().enumerate() {
        let mark = if summary.is_script(workload) { " (script)" } else { "" };
        groups.push(Vec::from_iter(across.iter().enumerate().map(|(index, row)| {
            line(index == 0, &(row.workload.clone() + mark), &row.configuration, &|at, column| match row.failure {
                None => show(column, (column.figure)(row)),
                Some(_) if at == 0 => "failed".to_owned(),
                Some(_) => String::new(),
            })
        })));
    }
    let means = summary.means(SPEEDUP.figure);
    if means.workloads > 1 && means.values.iter().any(Option::is_some) {
        let title = format!("geometric mean of {}", means.workloads);
        groups.push(Vec::from_iter(means.values.iter().enumerate().map(|(index, &mean)| {
            line(index == 0, &title, &summary.configuration_name(index), &|_, column| {
                if column.title == SPEEDUP.title { show(column, mean) } else { String::new() }
            })
        })));
    }
    groups
}

fn pad(groups: &mut [Vec<Vec<String>>]) {
    for column in 0..groups[0][0].len() {
        let width = groups.iter().flatten().map(|line| line[column].width()).max().unwrap_or(0);
        for line in groups.iter_mut().flatten() {
            let cell = &mut line[column];
            let at = if column < NAME_COLUMNS { cell.len() } else { 0 };
            cell.insert_str(at, &" ".repeat(width - cell.width()));
        }
    }
}

/// What a reader needs to know to trust the table.
fn notes(summary: &Summary) -> Vec<String> {
    let mut notes = vec![format!(
        "Time and instructions are for one warm iteration. Speed-up is in time, over {}.",
        summary.configuration_name(summary.baseline)
    )];
    if (0..summary.rows.len()).any(|workload| summary.is_script(workload)) {
        notes.push("A script is measured as a whole process, with start-up and compilation.".to_owned());
    }
    if summary.manifest.configurations.iter().any(|each| each.backend.as_deref() == Some("template")) {
        notes.push("The template back end lowers bytecode itself; the other JITs share one lowering.".to_owned());
    }
    for row in summary.rows.iter().flatten() {
        let pair = format!("{} on {}", row.workload, row.configuration);
        notes.extend(row.failure.as_ref().map(|reason| format!("Failed: {pair}: {reason}")));
        notes.extend(
            row.stat("regions_failed").map(|n| format!("Warning: {pair}: {n} of its regions did not compile.")),
        );
    }
    notes
}

fn escape_markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if r"\`*_[]<>|&~$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
