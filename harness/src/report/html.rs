//! The report as one page that needs no other file, no script and no network.

use std::collections::BTreeSet;

use html_escape::encode_text as text;

use super::Report;
use crate::render::document::{Align, Block, Table};
use crate::render::text::printable;
use crate::results::Results;

const STYLE: &str = include_str!("page.css");

pub(super) fn page(report: &Report) -> String {
    let (title, results) = (report.title, report.results);
    // The charts go before the tables, except for a first table that sums up.
    let first_table = report.blocks.iter().position(|block| matches!(block, Block::Table(_)));
    let (conclusions, rest) = report.blocks.split_at(first_table.unwrap_or(0));
    let (leading, rest) = rest.split_at(first_table.map_or(0, |_| 1));

    let mut sections = Vec::from_iter(report.charts.iter().map(|chart| {
        let figure = chart.svg.replacen("<svg ", &format!("<svg role=\"img\" aria-label=\"{}\" ", chart.heading), 1);
        (chart.name, chart.heading, figure)
    }));
    // A chart holds its own title.
    for (id, heading, body) in [("tables", "Tables", blocks(rest)), ("method", "How it was measured", method(results))]
    {
        sections.push((id, heading, format!("<h2>{heading}</h2>\n{body}")));
    }
    let links: String = sections.iter().map(|(id, heading, _)| format!("<a href=\"#{id}\">{heading}</a>\n")).collect();
    let sections: String =
        (sections.iter()).map(|(id, _, body)| format!("<section id=\"{id}\">\n{body}</section>\n")).collect();
    let conclusions = if conclusions.is_empty() {
        String::new()
    } else {
        format!("<div class=\"conclusions\">\n{}</div>\n", blocks(conclusions))
    };
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n\
         <header>\n<h1>{title}</h1>\n<p>{}</p>\n</header>\n{conclusions}{}\
         <nav>\n{links}</nav>\n{sections}</body>\n</html>\n",
        text(&super::charts::provenance(results)),
        blocks(leading),
    )
}

fn blocks(blocks: &[Block]) -> String {
    let html = |block: &Block| match block {
        Block::Heading(title) => format!("<h2>{}</h2>\n", text(title)),
        Block::List(items) => {
            format!("<ul>\n{}</ul>\n", String::from_iter(items.iter().map(|item| format!("<li>{}</li>\n", text(item)))))
        }
        Block::Table(contents) => table(contents),
    };
    blocks.iter().map(html).collect()
}

fn table(table: &Table) -> String {
    let row = |tag: &str, cells: Vec<&String>| {
        let cells = cells.iter().zip(&table.columns).map(|(cell, (_, align))| {
            let class = if *align == Align::Right { " class=\"figure\"" } else { "" };
            format!("<{tag}{class}>{}</{tag}>", text(cell))
        });
        format!("<tr>{}</tr>\n", String::from_iter(cells))
    };
    let header = row("th", table.columns.iter().map(|(title, _)| title).collect());
    let groups = table.groups.iter().map(|group| {
        format!("<tbody>\n{}</tbody>\n", String::from_iter(group.iter().map(|line| row("td", line.iter().collect()))))
    });
    let (caption, groups) = (text(&table.caption), String::from_iter(groups));
    format!(
        "<div class=\"table\"><table>\n<caption>{caption}</caption>\n<thead>{header}</thead>\n{groups}</table></div>\n"
    )
}

fn method(results: &Results) -> String {
    let protocol = results.protocol();
    let mut facts = Vec::new();
    for (number, machine) in (1..).zip(results.machines()) {
        let memory = machine.memory_bytes.map(|bytes| format!("{:.0} GiB", bytes as f64 / f64::from(1 << 30)));
        let parts = [
            machine.cpu.clone(),
            Some(format!("{} cores", machine.cores)),
            memory,
            machine.os.clone(),
            machine.kernel.clone(),
        ];
        facts.push((format!("Machine {number}"), Vec::from_iter(parts.into_iter().flatten()).join(", ")));
    }
    let processes = if protocol.precision.is_some() { "At least " } else { "" };
    let warm =
        if protocol.finds_steady_state { " Warm time starts at the steady state, where there is one." } else { "" };
    facts.push((
        "Timing".to_owned(),
        format!(
            "{processes}{} processes each, pinned to a core and shuffled with seed {}; {} + {} iterations.{warm}",
            protocol.timed_processes, protocol.seed, protocol.warmup, protocol.timed_iterations
        ),
    ));
    for configuration in &results.configurations {
        let variables = configuration.env.iter().map(|(name, value)| format!("{name}={value}"));
        facts.push((
            configuration.name.clone(),
            Vec::from_iter(variables.chain(configuration.command.clone())).join(" "),
        ));
    }
    let versions = results.manifests.iter().flat_map(|each| each.tools.iter().chain(&each.libraries));
    let versions = BTreeSet::from_iter(versions.map(|(name, version)| format!("{name} {version}")));
    facts.push(("Versions".to_owned(), Vec::from_iter(versions).join(", ")));

    let entry = |(term, fact): &(String, String)| {
        format!("<dt>{}</dt><dd>{}</dd>\n", text(&printable(term)), text(&printable(fact)))
    };
    format!("<dl>\n{}</dl>\n", String::from_iter(facts.iter().map(entry)))
}
