//! Runs PHP with and without the template back end.

use jitlab_jit::{Jit, Settings};
use jitlab_template::Template;
use jitlab_vm::tier::Thresholds;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Interpreter,
    /// Compiles after a few runs, with their profile.
    Profiled,
    Eager,
}

/// Gives the output, having checked that code was compiled if it was meant to be.
pub fn run(code: &str, engine: Engine) -> String {
    let thresholds = Thresholds { calls: 2, iterations: 2, ..Thresholds::default() };
    let settings = Settings { thresholds, eager: engine == Engine::Eager, ..Settings::default() };
    let mut outcome = jitlab_vm::testing::run(code, jitlab_stdlib::libraries(), |vm| {
        if engine != Engine::Interpreter {
            Jit::new(Box::new(Template), settings).expect("code memory can be mapped").install(vm);
        }
    });
    assert_eq!(outcome.status, 0, "{}", outcome.output);
    if let Some(jit) = Jit::uninstall(&mut outcome.vm) {
        assert!(jit.stats.regions_compiled > 0 && jit.failures.is_empty(), "{:?}", jit.failures);
    }
    outcome.output
}
