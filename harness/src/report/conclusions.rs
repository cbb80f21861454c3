//! What a benchmark showed, in a few sentences.

use super::summary::{Summary, first_warm};
use crate::render::document;
use crate::render::text::{counted, listed, number};
use crate::results::{Kind, peer};
use crate::statistics::{self, Ratio, Shape};

type Sentence = fn(&Summary) -> Option<String>;

pub(super) fn all(summary: &Summary) -> Vec<String> {
    const OF_EACH_KIND: [Sentence; 5] = [fastest, against_php, against_c, front, break_even];
    const OF_THE_RUN: [Sentence; 4] = [compiling, prediction, unsettled, failures];
    let mut sentences = Vec::from_iter(summary.results.disturbance());
    sentences.extend(emptiness(summary));
    for kind in summary.by_kind() {
        sentences.extend(OF_EACH_KIND.iter().filter_map(|sentence| Some(kind.labelled(&sentence(&kind)?))));
    }
    sentences.extend(OF_THE_RUN.iter().filter_map(|sentence| sentence(summary)));
    sentences
}

/// "2.50× [2.41–2.60]".
pub(super) fn with_interval(ratio: Ratio) -> String {
    let interval = ratio.interval().map(|_| format!(" [{}]", document::interval(ratio, 0))).unwrap_or_default();
    format!("{}×{interval}", number(ratio.value(), 0))
}

fn emptiness(summary: &Summary) -> Option<String> {
    let mut cells = summary.results.workloads.iter().flat_map(|workload| &workload.cells);
    cells.all(|cell| cell.timed.is_empty() && cell.counted.is_empty()).then(|| "Nothing has been measured.".to_owned())
}

/// Our own configurations, the fastest first.
fn ranking(summary: &Summary) -> Vec<usize> {
    let speedup = |each| Some((each, summary.mean_speedup(each, summary.baseline)?.ratio.value()));
    let ours = summary.configurations().filter(|&each| summary.results.configurations[each].peer.is_none());
    let mut ranked = Vec::from_iter(ours.filter_map(speedup));
    ranked.sort_by(|left, right| right.1.total_cmp(&left.1));
    ranked.into_iter().map(|(each, _)| each).collect()
}

fn fastest(summary: &Summary) -> Option<String> {
    let ranking = ranking(summary);
    let (&best, next) = (ranking.first()?, ranking.get(1));
    let over = if best == summary.baseline { *next? } else { summary.baseline };
    let mean = summary.mean_speedup(best, over)?;
    let mut sentence = format!(
        "{} runs at {} the speed of {}, in the geometric mean of {}.",
        summary.name(best),
        with_interval(mean.ratio),
        summary.name(over),
        counted(mean.workloads, "workload")
    );
    if let Some(&next) = next.filter(|&&next| next != over) {
        let lead = summary.mean_speedup(best, next)?.ratio;
        let is_clear = lead.interval().is_some_and(|[low, _]| low > 1.0);
        let (name, lead) = (summary.name(next), with_interval(lead));
        sentence += &if !is_clear {
            format!(" It cannot be told apart from {name}: {lead}.")
        } else if summary.kind == Kind::Closure && summary.results.may_hold_compile_time(next) {
            format!(" Its lead over {name} is {lead}, which may be compile time.")
        } else {
            format!(" It is the fastest, ahead of {name}: {lead}.")
        };
    }
    Some(sentence)
}

/// A speed-up over our interpreter means little until that is set against PHP's.
pub(super) fn interpreter_against_php(summary: &Summary) -> Option<String> {
    let mean = summary.mean_speedup(summary.interpreter?, summary.php?)?;
    Some(format!("Our interpreter runs at {} the speed of PHP with its JIT off.", with_interval(mean.ratio)))
}

fn against_php(summary: &Summary) -> Option<String> {
    let against_jit = || {
        let best = *ranking(summary).first()?;
        let jits = [peer::PHP_FUNCTION, peer::PHP_TRACING].into_iter().filter_map(|name| summary.peer(name));
        let leads = jits.filter_map(|jit| Some((jit, summary.mean_speedup(best, jit)?.ratio)));
        let (jit, lead) = leads.min_by(|left, right| left.1.value().total_cmp(&right.1.value()))?;
        let (best, jit) = (summary.name(best), summary.name(jit));
        Some(format!("{best} runs at {} the speed of PHP's faster JIT, {jit}.", with_interval(lead)))
    };
    let sentences = Vec::from_iter([interpreter_against_php(summary), against_jit()].into_iter().flatten());
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn against_c(summary: &Summary) -> Option<String> {
    let best = *ranking(summary).first()?;
    let mean = summary.mean_speedup(best, summary.peer(peer::C)?)?;
    let (name, twins) = (summary.name(best), counted(mean.workloads, "kernel"));
    Some(format!("{name} runs at {} the speed of C, on the {twins} with a twin.", with_interval(mean.ratio)))
}

fn front(summary: &Summary) -> Option<String> {
    let tradeoffs = summary.tradeoffs();
    let front = tradeoffs.iter().filter(|each| each.is_on_front).map(|each| {
        format!(
            "{} ({} µs, {}×)",
            summary.name(each.configuration),
            number(each.latency_us, 0),
            number(each.speedup, 0)
        )
    });
    let front = Vec::from_iter(front).join(", ");
    (tradeoffs.len() > 1)
        .then(|| format!("Unbeaten in both compile time for a bytecode instruction and speed: {front}."))
}

fn break_even(summary: &Summary) -> Option<String> {
    let medians = summary.configurations().filter_map(|each| {
        Some(format!("{} {}", summary.name(each), super::tables::iterations(summary.median_break_even(each)?)))
    });
    let medians = Vec::from_iter(medians);
    (!medians.is_empty())
        .then(|| format!("Iterations to repay compile time, on the median workload: {}.", medians.join(", ")))
}

/// Whether a JIT was at work during the warm iterations, or that this is not known.
pub(super) fn compiling(summary: &Summary) -> Option<String> {
    let results = summary.results;
    if summary.configurations().any(|each| results.may_hold_compile_time(each)) {
        let sentence = "Compile time was not recorded for each iteration, so a JIT's warm time may hold some.";
        return Some(sentence.to_owned());
    }
    let sentence = results.still_compiling(|cell| first_warm(results.protocol(), cell))?;
    Some(format!("{sentence} Warm times leave that out, but the code may not have been final."))
}

/// How well the ratio of two instruction counts stands in for that of the times.
fn prediction(summary: &Summary) -> Option<String> {
    const FEWEST_PAIRS: usize = 10;
    let mut errors = Vec::new();
    for across in &summary.rows {
        let times_per_instruction =
            Vec::from_iter(across.iter().filter_map(|row| Some(row.wall_ns? / row.instructions?)));
        for (place, one) in times_per_instruction.iter().enumerate() {
            errors.extend(times_per_instruction[..place].iter().map(|other| (one / other).max(other / one)));
        }
    }
    let [median, high] = [0.5, 0.9].map(|share| statistics::quantile(errors.iter().copied(), share));
    let (median, high) = median.zip(high).filter(|_| errors.len() >= FEWEST_PAIRS)?;
    Some(format!(
        "Of {} pairs of configurations on a workload, instruction counts give the ratio of times within {}× for half, \
         and within {}× for nine in ten.",
        errors.len(),
        number(median, 2),
        number(high, 2)
    ))
}

fn unsettled(summary: &Summary) -> Option<String> {
    let rows =
        summary.rows.iter().flatten().filter(|row| row.steady_state.is_some_and(|it| it.shape == Shape::NoSteadyState));
    let pairs = listed(rows.map(|row| format!("{} on {}", row.workload, row.configuration)))?;
    Some(format!("No steady state: {pairs}."))
}

fn failures(summary: &Summary) -> Option<String> {
    let failed = summary.rows.iter().filter(|across| across.iter().any(|row| row.failure.is_some())).count();
    (failed > 0).then(|| format!("{} failed on some configuration; the notes say why.", counted(failed, "workload")))
}
