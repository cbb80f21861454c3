//! Prints a report on stdout, in the format that was asked for.

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::cli::measuring::Format;
use crate::render::document::{self, Block};

pub(crate) fn print(format: Format, blocks: &[Block], figures: &impl Serialize) -> Result<()> {
    let text = match format {
        Format::Table => document::terminal(blocks),
        Format::Markdown => document::markdown(blocks),
        Format::Latex => document::latex(blocks),
        Format::Json => serde_json::to_string_pretty(figures)? + "\n",
    };
    print_text(&text)
}

/// A reader that has seen enough is no error.
pub(crate) fn print_text(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("could not print the report"),
        _ => Ok(()),
    }
}
