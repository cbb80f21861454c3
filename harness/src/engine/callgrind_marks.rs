//! Tells Callgrind, from inside the measured process, which phase each instruction belongs to.
//!
//! At a boundary the counts so far are dumped under the name of the innermost open phase. A dump visits all the code
//! that has ever run, so a compilation gets its own only in the warm phase, whose functions must be known without it.
//! Elsewhere it is found in the call graph, as the cost of a [frame](FRAMES) that only compilations have.
//!
//! Switching instrumentation makes Valgrind translate all code again, so it is switched only around long stretches.

use std::ffi::CStr;
use std::hint::black_box;
use std::sync::Mutex;

use clap::ValueEnum;
use valgrind_requests::callgrind;

use crate::engine::{Boundary, Phase};

// The marks that workloads/drive.php raises.
pub(crate) const SETUP: Phase = Phase::Marked(1);
pub(crate) const WARMUP: Phase = Phase::Marked(2);
pub(crate) const WARM: Phase = Phase::Marked(3);
/// From the end of one request to the script of the next, where workloads/drive-request.php ends it. It is dumped apart
/// from the warm phase, but is a part of it.
pub(crate) const BETWEEN_REQUESTS: Phase = Phase::Marked(4);
pub(crate) const BETWEEN_REQUESTS_LABEL: &CStr = c"between_requests";

/// Each phase's name in Callgrind's dumps, and in `samples.csv`.
const LABELS: [(Phase, &CStr); 6] = [
    (SETUP, c"setup"),
    (WARMUP, c"warmup"),
    (WARM, c"warm"),
    (BETWEEN_REQUESTS, BETWEEN_REQUESTS_LABEL),
    (Phase::PhpCompile, c"php_compile"),
    (Phase::JitCompile, c"jit_compile"),
];

/// The function that is on the stack throughout each compilation, and the label of its phase.
const FRAMES: [(&str, &str); 2] = [("::php_compile_frame", "php_compile"), ("::jit_compile_frame", "jit_compile")];

/// The name of everything outside the phases.
pub(crate) const OUTSIDE: &CStr = c"startup";

/// How much of a run is instrumented.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Scope {
    All,
    /// Neither warm-up nor JIT compilation, which are most of the cost, nor what comes before warm-up.
    Quick,
}

impl Scope {
    fn skips(self, phase: Phase) -> bool {
        self == Scope::Quick && (phase == WARMUP || phase == Phase::JitCompile)
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Request {
    Dump(&'static CStr),
    StartInstrumentation,
    StopInstrumentation,
}

struct Tracker {
    scope: Scope,
    /// Outermost first.
    open: Vec<(Phase, &'static CStr)>,
}

impl Tracker {
    fn is_instrumented(&self) -> bool {
        !self.open.iter().any(|&(phase, _)| self.scope.skips(phase))
    }

    fn cross(&mut self, phase: Phase, boundary: Boundary, mut send: impl FnMut(Request)) {
        let Some(&labelled) = LABELS.iter().find(|(known, _)| *known == phase) else { return };
        if ![SETUP, WARMUP, WARM].contains(&phase) && !self.open.iter().any(|&(open, _)| open == WARM) {
            return;
        }
        let was_instrumented = self.is_instrumented();
        if was_instrumented {
            send(Request::Dump(self.open.last().map_or(OUTSIDE, |&(_, label)| label)));
        }
        match boundary {
            Boundary::Begin => self.open.push(labelled),
            Boundary::End => {
                // A fatal error may have skipped the ends of inner phases.
                if let Some(depth) = self.open.iter().rposition(|&(open, _)| open == phase) {
                    self.open.truncate(depth);
                }
            }
        }
        match (was_instrumented, self.is_instrumented()) {
            (true, false) => send(Request::StopInstrumentation),
            (false, true) => send(Request::StartInstrumentation),
            _ => {}
        }
    }
}

static TRACKER: Mutex<Tracker> = Mutex::new(Tracker { scope: Scope::All, open: Vec::new() });

/// Phases are marked with macros from Valgrind's headers, which may have been missing when this was built.
pub(crate) const CAN_BE_MARKED: bool = valgrind_requests::VALGRIND_VERSION.is_some();
pub(crate) const HEADERS_ADVICE: &str = "instruction counts need a jitlab that was built with Valgrind's headers; \
    install them (on Debian or Ubuntu they are in `valgrind`), run `cargo clean --release -p valgrind-requests`, and \
    build again";

/// What the engine calls at each boundary. Without a scope it does nothing, so a user's own profile stays whole.
pub(crate) fn observer(scope: Option<Scope>) -> fn(Phase, Boundary) {
    let Some(scope) = scope.filter(|_| CAN_BE_MARKED) else { return |_, _| {} };
    TRACKER.lock().expect("the tracker does not panic").scope = scope;
    |phase, boundary| {
        TRACKER.lock().expect("the tracker does not panic").cross(phase, boundary, |request| match request {
            Request::Dump(label) => callgrind::dump_stats_at(label),
            Request::StartInstrumentation => callgrind::start_instrumentation(),
            Request::StopInstrumentation => callgrind::stop_instrumentation(),
        });
    }
}

/// The phase that a call of `function` belongs to, whichever dump it is in.
pub(crate) fn of_frame(function: &str) -> Option<&'static str> {
    FRAMES.iter().find(|(frame, _)| function.contains(frame)).map(|&(_, label)| label)
}

pub(crate) fn php_compile(on_phase: fn(Phase, Boundary), work: &mut dyn FnMut()) {
    on_phase(Phase::PhpCompile, Boundary::Begin);
    php_compile_frame(work);
    on_phase(Phase::PhpCompile, Boundary::End);
}

pub(crate) fn jit_compile(on_phase: fn(Phase, Boundary), work: &mut dyn FnMut()) {
    on_phase(Phase::JitCompile, Boundary::Begin);
    jit_compile_frame(work);
    on_phase(Phase::JitCompile, Boundary::End);
}

// What follows each call keeps it from becoming a jump, and the two functions from being merged.
#[inline(never)]
fn php_compile_frame(work: &mut dyn FnMut()) {
    work();
    black_box(Phase::PhpCompile);
}

#[inline(never)]
fn jit_compile_frame(work: &mut dyn FnMut()) {
    work();
    black_box(Phase::JitCompile);
}

#[cfg(test)]
mod tests {
    use super::Boundary::{Begin, End};
    use super::Phase::{JitCompile, Marked, PhpCompile};
    use super::Request::{Dump, StartInstrumentation, StopInstrumentation};
    use super::*;

    fn requests(scope: Scope, boundaries: &[(Phase, Boundary)]) -> Vec<Request> {
        let mut tracker = Tracker { scope, open: Vec::new() };
        let mut sent = Vec::new();
        for &(phase, boundary) in boundaries {
            tracker.cross(phase, boundary, |request| sent.push(request));
        }
        sent
    }

    #[test]
    fn a_compilation_is_dumped_apart_from_the_warm_phase() {
        let sent = requests(Scope::All, &[(WARM, Begin), (JitCompile, Begin), (JitCompile, End), (WARM, End)]);
        assert_eq!(sent, [c"startup", c"warm", c"jit_compile", c"warm"].map(Dump));
    }

    #[test]
    fn other_compilations_cost_no_dump_and_no_switch() {
        let compilations = [(PhpCompile, Begin), (PhpCompile, End), (JitCompile, Begin), (JitCompile, End)];
        for scope in [Scope::All, Scope::Quick] {
            let sent = requests(scope, &[&compilations[..], &[(SETUP, Begin)], &compilations[..]].concat());
            assert_eq!(sent, [Dump(OUTSIDE)]);
        }
    }

    #[test]
    fn a_quick_warm_up_switches_instrumentation_once_however_much_it_compiles() {
        let compilations = [(PhpCompile, Begin), (PhpCompile, End), (JitCompile, Begin), (JitCompile, End)];
        let sent = requests(Scope::Quick, &[&[(WARMUP, Begin)], &compilations[..], &[(WARMUP, End)]].concat());
        assert_eq!(sent, [Dump(c"startup"), StopInstrumentation, StartInstrumentation]);
    }

    #[test]
    fn an_end_closes_the_phases_left_open_inside_it() {
        let sent = requests(Scope::All, &[(WARM, Begin), (PhpCompile, Begin), (WARM, End), (SETUP, Begin)]);
        assert_eq!(sent.last(), Some(&Dump(OUTSIDE)));
    }

    #[test]
    fn other_marks_are_ignored() {
        assert_eq!(requests(Scope::All, &[(Marked(-4), Begin), (Marked(9), End)]), []);
    }
}
