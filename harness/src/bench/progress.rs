//! Shows progress on stderr: a bar on a terminal, and a line for each measurement in a log.

use std::sync::atomic::{AtomicU64, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(super) struct Progress {
    bar: ProgressBar,
    started: AtomicU64,
    steps: u64,
}

impl Progress {
    pub(super) fn new(steps: usize) -> Self {
        // No ticking thread: it would compete with the process being timed.
        let style = ProgressStyle::with_template("{elapsed_precise} {bar:30} {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(steps as u64).with_style(style.expect("the template is valid"));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), started: AtomicU64::new(0), steps: steps as u64 }
    }

    pub(super) fn start(&self, step: String) {
        let number = self.skip();
        if self.bar.is_hidden() {
            eprintln!("[{number}/{}] {step}", self.steps);
        }
        self.bar.set_message(step);
        self.bar.force_draw();
    }

    /// Passes a step without showing it, and gives its number.
    pub(super) fn skip(&self) -> u64 {
        self.bar.inc(1);
        self.started.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) fn say(&self, line: &str) {
        self.bar.suspend(|| eprintln!("{line}"));
    }
}
