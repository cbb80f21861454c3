//! The text form of the graph, and the verifier that guards it.

use jitlab_ir::{Input, Options};
use jitlab_machine::{CompileError, LirCodeGen, Reach, Relocatable};

const OPTIONS: Options = Options { verify: true, ..Options::DEFAULT };

const SAMPLE: &str = "\
b0:
    n0 = parameter.0
    n1 = load.u8.c1-8(n0)
    n2: f64 = call.pure(4096, n1, nan.7ff8000000000001, -inf)
    n3 = mulhigh(n0, n1)
    jump b1(n3, n2, true)
b1(n4, n5: f64, n6: bool):
    n7 = checked.add.exit3(n4, 1, n5)
    guard.false.exit4(n6, n7)
    n8 = rem(n7, n0)
    switch(n8) [b2, b3]
b2 cold:
    call.c0.c31(n0)
    n9 = fmul(n5, 1e300)
    store.f64.c0+16(n0, n9)
    n10 = fless(n9, 0.5)
    jump b1(n8, n9, n10)
b3:
    n11 = call.all(n0)
    exit5(n11)
";

fn reprint(text: &str) -> Result<String, String> {
    Ok(Input::parse(text, OPTIONS)?.dump_passes().unwrap().remove(0).1)
}

#[test]
fn graph_prints_as_it_was_loaded() {
    assert_eq!(reprint(SAMPLE).unwrap(), SAMPLE);
}

#[test]
fn marks_spacing_and_comments_change_nothing() {
    let saved = format!("\u{feff}; a graph\n\n{SAMPLE}").replace(' ', " \t").replace('\n', " ; note\r\n");
    assert_eq!(reprint(&saved).unwrap(), SAMPLE);
}

#[test]
fn each_broken_rule_is_named() {
    for (right, wrong, message) in [
        ("mulhigh", "mulhi", "line 5: no operation is named `mulhi`"),
        ("rem(n7, n0)", "rem(n7, n9)", "line 10: `n9` is neither a constant nor a node defined above"),
        ("4096", "9223372036854775808", "line 4: `9223372036854775808` is neither"),
        ("n3 =", "n1 =", "line 5: n1 is defined twice"),
        ("fmul(n5,", "fmul(n4,", "line 14: expected inputs (f64, f64), found (i64, f64)"),
        ("rem(n7, n0)", "rem(n7)", "line 10: expected inputs (i64, i64), found (i64)"),
        ("n8 = rem", "rem", "line 10: `rem` needs a name for its result"),
        ("call.all(n0)", "call.all(n0, n6)", "line 19: a call passes at most"),
        ("b3:", "b4:", "line 18: expected the header of b3"),
        ("[b2, b3]", "[b2, b9]", "b9 does not exist"),
        ("[b2, b3]", "[b2, b0]", "an edge leads to the entry"),
        ("[b2, b3]", "[b2, b1, b3]", "b1: the edge to b1 is critical"),
        ("    exit5(n11)\n", "", "b3: there is no terminator"),
        ("call.c0.c31(n0)", "return(n0)", "b2: `return` is out of place"),
        ("call.all(n0)", "parameter.1", "b3: parameter 1 is repeated, too high or not in the entry"),
        ("b1(n8, n9, n10)", "b1(n8, n9)", "b2: the jump has no input of the right type for phi 2"),
        ("b1(n8, n9, n10)", "b1(n9, n8, n10)", "b2: the jump has no input of the right type for phi 0"),
    ] {
        let error = reprint(&SAMPLE.replace(right, wrong)).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn floating_node_may_be_used_only_where_its_inputs_are_defined() {
    let text = "b0:\nn0 = parameter.0\nswitch(n0) [b1, b2]
        b1:\nn1 = load.i64.c0+0(n0)\nn2 = add(n0, 1)\nn3 = add(n1, 1)\nreturn(n3)\nb2:\n";
    assert!(reprint(&format!("{text}return(n2)")).is_ok());
    let error = reprint(&format!("{text}return(n3)")).unwrap_err();
    assert_eq!(error, "b2: `return` has an input that is not defined on every path to it");
}

#[test]
fn text_with_any_line_or_character_missing_is_refused_or_compiles() {
    let without_line = SAMPLE.lines().map(|line| SAMPLE.replacen(line, "", 1));
    let without_character = (0..SAMPLE.len()).map(|at| format!("{}{}", &SAMPLE[..at], &SAMPLE[at + 1..]));
    for text in without_line.chain(without_character) {
        if let Ok(input) = Input::parse(&text, OPTIONS) {
            assert!(input.compile(0, Reach::NOWHERE).is_ok(), "{text}");
        }
    }
}

/// Compiles what was printed after a pass, and takes the next pass each time.
struct ThroughText(usize);

impl LirCodeGen for ThroughText {
    fn compile(&mut self, function: &jitlab_lir::Function, reach: Reach) -> Result<Relocatable, CompileError> {
        let dumps = Input::from_lir(function, OPTIONS).dump_passes()?;
        self.0 += 1;
        let input = Input::parse(&dumps[self.0 % dumps.len()].1, OPTIONS).map_err(CompileError::Backend)?;
        input.compile(function.exit_buffer, reach)
    }
}

#[test]
fn graph_loaded_after_any_pass_means_the_same() {
    jitlab_machine::conformance::check_generated(&mut ThroughText(0), 0..40);
}
