//! What may make a run's figures mislead, in the words that the reports of both `bench` and `ab` use.

use super::{Cell, ConfigurationEntry, Kind, Measured, Results, metric, phase};
use crate::render::text::{listed, printable};

/// Compiling is worth a word when it took this share of the warm iterations' time.
const NOTABLE_SHARE: f64 = 0.01;

/// One workload on one configuration.
struct Pair<'a> {
    workload: &'a Measured,
    configuration: &'a ConfigurationEntry,
    cell: &'a Cell,
}

impl Pair<'_> {
    fn name(&self) -> String {
        printable(&format!("{} on {}", self.workload.name, self.configuration.name))
    }
}

impl Results {
    fn pairs(&self) -> impl Iterator<Item = Pair<'_>> {
        self.workloads.iter().flat_map(|workload| {
            let cells = self.configurations.iter().zip(&workload.cells);
            cells.map(move |(configuration, cell)| Pair { workload, configuration, cell })
        })
    }

    /// Not known for a run that did not record it, or that timed nothing.
    pub(crate) fn is_disturbed(&self) -> Option<bool> {
        self.pairs().filter_map(|pair| pair.cell.starved_processes()).max().map(|most| most > 0)
    }

    /// The conclusion that comes before all others.
    pub(crate) fn disturbance(&self) -> Option<String> {
        let sentence =
            "This run was disturbed by other work, so do not trust its times. Measure again on an idle machine.";
        self.is_disturbed()?.then(|| sentence.to_owned())
    }

    /// Whether a JIT was timed by a jitlab that did not record compile time for each iteration.
    pub(crate) fn may_hold_compile_time(&self, configuration: usize) -> bool {
        let is_jit = self.configurations[configuration].backend.as_deref().is_some_and(|backend| backend != "interp");
        is_jit && self.workloads.iter().any(|workload| workload.cells[configuration].lacks_compile_times())
    }

    /// Names the JITs that compiled during their warm iterations. `first_warm` says where those start.
    pub(crate) fn still_compiling(&self, first_warm: impl Fn(&Cell) -> usize) -> Option<String> {
        let pairs = self.busy_with(metric::JIT_COMPILE_NS, first_warm)?;
        Some(format!("The JIT was still compiling, for this share of the warm iterations: {pairs}."))
    }

    /// The pairs whose warm iterations spent a notable share of their time on `metric`, the largest first.
    fn busy_with(&self, metric: &str, first_warm: impl Fn(&Cell) -> usize) -> Option<String> {
        let with_share = |pair: Pair| {
            let first = first_warm(pair.cell);
            let share = pair.cell.per_iteration(metric, first)? / pair.cell.per_iteration(metric::WALL_NS, first)?;
            Some((pair.name(), share))
        };
        let mut shares = Vec::from_iter(self.pairs().filter_map(with_share));
        shares.retain(|&(_, share)| share >= NOTABLE_SHARE);
        shares.sort_by(|left, right| right.1.total_cmp(&left.1));
        listed(shares.iter().map(|(name, share)| format!("{name} ({:.0}%)", 100.0 * share)))
    }

    pub(super) fn caveats(&self) -> Vec<String> {
        [self.starvation(), self.outside_compiling(), self.cold_caches()].into_iter().flatten().collect()
    }

    fn starvation(&self) -> Option<String> {
        let pairs =
            listed(self.pairs().filter(|pair| pair.cell.starved_processes() > Some(0)).map(|pair| pair.name()))?;
        let starved: usize = self.pairs().filter_map(|pair| pair.cell.starved_processes()).sum();
        let timed: usize = self.pairs().map(|pair| pair.cell.timed.len()).sum();
        Some(format!(
            "Disturbed: other work kept {starved} of {timed} timed processes from their core: {pairs}. \
             Instruction counts are not affected."
        ))
    }

    /// A workload that keeps calling `eval` or `include` has that left out of jitlab's figures alone.
    fn outside_compiling(&self) -> Option<String> {
        if self.configurations.iter().all(|each| each.backend.is_some()) {
            return None;
        }
        let pairs = self.busy_with(metric::PHP_COMPILE_NS, |_| self.protocol().warmup as usize)?;
        Some(format!(
            "PHP source was compiled for this share of the warm iterations: {pairs}. \
             An outside command's warm figures still hold that work."
        ))
    }

    /// Where a simulation has no count of the warm-up, its caches did not see it either.
    fn cold_caches(&self) -> Option<String> {
        let is_cold = |pair: Pair| {
            let is_marked = pair.workload.kind == Kind::Closure && pair.configuration.backend.is_some();
            is_marked
                && pair.cell.counted.iter().any(|process| {
                    process.value(metric::SIMULATED[0], phase::WARM).is_some()
                        && process.value(metric::INSTRUCTIONS, phase::WARMUP).is_none()
                })
        };
        let note = "The simulated caches were empty when counting began, so the misses are not those of warm code.";
        (self.protocol().quick && self.pairs().any(is_cold)).then(|| note.to_owned())
    }
}
