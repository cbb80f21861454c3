//! `jitlab ab`: measures two sides against each other, and says whether, where and why they differ.

mod analysis;
mod plan;
mod presentation;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::cli::measuring::{AbArgs, Metric};
use crate::cli::output;
use crate::measure::{Destination, Tools};
use crate::results::Results;
pub(crate) use analysis::Analysis;
#[cfg(feature = "charts")]
pub(crate) use analysis::{Comparison, Row};

pub(crate) fn ab(args: &AbArgs) -> Result<ExitCode> {
    let can_gate = args.run.metrics.iter().any(|&metric| matches!(metric, Metric::Instructions | Metric::Wall));
    ensure!(can_gate || args.fail_above.is_none(), "--fail-above needs the metric `instructions` or `wall`");
    let out = Destination::of(&args.run)?;
    let (folder, failures) = plan::plan(args)?.run(out, &args.run, Tools::find()?)?;

    let results = Results::read(std::slice::from_ref(&folder))?;
    let analysis = Analysis::of(&results).expect("the manifest has sides");
    output::print(args.run.format, &analysis.blocks(), &analysis)?;
    #[cfg(feature = "charts")]
    crate::report::after_ab(&analysis, &folder)?;

    ensure!(failures == 0, "{failures} of the measurements failed");
    if let Some(percent) = args.fail_above {
        let regressions = analysis.regressions_above(percent);
        ensure!(regressions.is_empty(), "b is more than {percent}% worse: {}", regressions.join("; "));
    }
    Ok(ExitCode::SUCCESS)
}
