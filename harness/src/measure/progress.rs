//! Shows progress on stderr: a bar on a terminal, and a line for each step in a log.

use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(super) struct Progress {
    bar: ProgressBar,
    started: AtomicUsize,
    steps: usize,
}

impl Progress {
    pub(super) fn new(steps: usize) -> Self {
        // No ticking thread: it would compete with the process being timed.
        let style = ProgressStyle::with_template("{elapsed_precise} {bar:30} {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(steps as u64).with_style(style.expect("the template is valid"));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), started: AtomicUsize::new(0), steps }
    }

    pub(super) fn start(&self, step: String) {
        let number = self.started.fetch_add(1, Ordering::Relaxed) + 1;
        if self.bar.is_hidden() {
            tell!("[{number}/{}] {step}", self.steps);
        }
        self.bar.inc(1);
        self.show(step);
    }

    /// Says what part of the step is under way, on a terminal only.
    pub(super) fn show(&self, part: String) {
        self.bar.set_message(part);
        self.bar.force_draw();
    }

    pub(super) fn say(&self, line: &str) {
        self.bar.suspend(|| tell!("{line}"));
    }
}
