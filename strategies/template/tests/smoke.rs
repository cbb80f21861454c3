//! Compiled code gives PHP's answers.

use jitlab_jit::{Jit, Settings};

#[test]
fn hot_code_is_compiled() {
    let code = "function f($n) { return $n < 2 ? $n : f($n - 1) + f($n - 2); } for ($i = $s = 0; $i < 999; $i++) $s += f(5); echo $s;";
    for eager in [false, true] {
        let jit = Jit::new(Box::new(jitlab_template::Template), Settings { eager, ..Settings::default() }).unwrap();
        let mut outcome = jitlab_vm::testing::run(code, jitlab_stdlib::libraries(), |vm| jit.install(vm));
        let stats = Jit::uninstall(&mut outcome.vm).unwrap().stats;
        assert_eq!((outcome.output.as_str(), stats.regions_compiled > 0, stats.regions_failed), ("4995", true, 0));
    }
}
