//! The profile as one screen of text, and the words that the page shares with it.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use super::profile::{Location, Profile};
use super::sampler::PERIOD;
use crate::render::text::{counted, number, printable, shortened};

const ROWS: usize = 40;
const MOST_EXPLANATIONS: usize = 3;
const WIDEST_SOURCE: usize = 100;
/// With fewer, a share of a tenth is uncertain by a third of itself.
const FEW_SAMPLES: u64 = 400;

/// The lines of each file that has been asked for.
#[derive(Default)]
pub(super) struct Sources(HashMap<String, Vec<String>>);

impl Sources {
    /// It is empty for code that is in no file.
    pub fn line(&mut self, location: &Location) -> &str {
        let read = || {
            let bytes = std::fs::read(&location.file).unwrap_or_default();
            String::from_utf8_lossy(&bytes).lines().map(|line| printable(&line.replace('\t', "    "))).collect()
        };
        let lines = self.0.entry(location.file.clone()).or_insert_with(read);
        lines.get((location.line as usize).wrapping_sub(1)).map_or("", String::as_str)
    }
}

/// `file:line`, from the current folder if the file is under it.
pub(super) fn place(location: &Location) -> String {
    let path = Path::new(&location.file);
    let near = std::env::current_dir().ok().and_then(|folder| path.strip_prefix(folder).ok());
    printable(&format!("{}:{}", near.unwrap_or(path).display(), location.line))
}

pub(super) fn summary(name: &str, profile: &Profile) -> String {
    let total = profile.total();
    let milliseconds = number(total as f64 * PERIOD.as_secs_f64() * 1e3, 0);
    let mut text = format!("{}: {} in {milliseconds} ms.", printable(name), counted(total as usize, "sample"));
    for (samples, activity) in [(profile.compiling_php, "Compiling PHP"), (profile.compiling_jit, "The JIT")] {
        if samples > 0 {
            let _ = write!(text, " {activity} took {:.1}%.", profile.percent(samples));
        }
    }
    if total < FEW_SAMPLES {
        text += " That is few: give it more work, or more --iterations or --requests.";
    }
    text
}

pub(super) fn text(name: &str, profile: &Profile, sources: &mut Sources) -> String {
    let mut rows = vec![summary(name, profile), String::new()];
    let mut lines = profile.ranked().into_iter().peekable();
    while let Some((location, line)) = lines.next_if(|_| rows.len() + MOST_EXPLANATIONS + 3 <= ROWS) {
        rows.push(format!("{:5.1}%  {}  {}", profile.percent(line.samples), place(location), line.function));
        let source = shortened(sources.line(location).trim(), WIDEST_SOURCE);
        rows.extend((!source.is_empty()).then(|| format!("        | {source}")));
        let explanations = line.explanations().into_iter().take(MOST_EXPLANATIONS);
        rows.extend(explanations.map(|explanation| format!("        - {}", printable(&explanation))));
    }
    let rest = Vec::from_iter(lines.map(|(_, line)| line.samples));
    if !rest.is_empty() {
        rows.push(format!("{:5.1}%  {}", profile.percent(rest.iter().sum()), counted(rest.len(), "other line")));
    }
    rows.join("\n") + "\n"
}
