//! Source text: its bytes, its lines, its size and its mistakes.

use insta::assert_snapshot;
use jitlab_bytecode::{Literal, Opcode, Program};
use jitlab_compiler::{SourceKind, compile};

use crate::{program, verified};

fn rejection(code: &str) -> String {
    let error = compile(code.as_bytes(), b"test.php", SourceKind::Eval).unwrap_err();
    format!("{:?}: {error}", error.kind)
}

#[test]
fn bytes_that_are_not_utf8_survive() {
    let source = b"#!/bin/php\n\xff<?php echo '\xe9\xf4\x8f\xbf\xbf', \"\\xfe\xc3\xa9\", __COMPILER_HALT_OFFSET__; __halt_compiler();\x80";
    let text = |bytes: &[u8]| Literal::Str(bytes.into());
    let halt_offset = Literal::Int(source.len() as i64 - 1);
    let expected = [text(b"\xff"), text(b"\xe9\xf4\x8f\xbf\xbf"), text(b"\xfe\xc3\xa9"), halt_offset, Literal::Int(1)];
    assert_eq!(verified(source, SourceKind::File).function(Program::MAIN).literals, expected);
}

#[test]
fn eval_starts_in_php_mode_and_gives_null() {
    assert_snapshot!(verified(b"echo __DIR__ ?>\ntext", SourceKind::Eval), @r#"
    f0: function {main}() [top_level dynamic_variables]
       0  Echo "/app"
       1  Echo "text"
       2  Return null
    "#);
}

#[test]
fn a_call_has_the_line_of_its_name() {
    assert_snapshot!(format!("{:#}", program("f(\n$a,\n1\n)\n->m(\n2);")), @r#"
    f0: function {main}() [top_level dynamic_variables]
       0  t0 = InitFunction "f"  ; line 1
       1  t4 = SendVar.0 $a, ^t0  ; line 2
       2  t5 = Move 1  ; line 3
       3  t0 = Call.2 t0  ; line 1
       4  t0 = InitMethod t0, "m"  ; line 5
       5  t4 = Move 2  ; line 6
       6  t0 = Call.1 t0  ; line 5
       7  Free t0  ; line 5
       8  Return 1  ; line 5
    "#);
}

/// What top-level code echoes, if all of it is literal.
fn echoed(source: &[u8]) -> Vec<u8> {
    let program = verified(source, SourceKind::File);
    let main = program.function(Program::MAIN);
    let echoes = main.code.iter().filter(|instr| instr.op == Opcode::Echo);
    let pieces = echoes.map(|instr| match main.literal(instr.a) {
        Some(Literal::Str(bytes)) => bytes.to_vec(),
        Some(Literal::Int(value)) => value.to_string().into_bytes(),
        other => panic!("{other:?}"),
    });
    pieces.flatten().collect()
}

#[test]
fn any_line_ending_counts_a_line_and_is_swallowed_by_a_closing_tag() {
    for ending in ["\n", "\r\n", "\r"] {
        let source = "<?php // comment\necho __LINE__, <<<A\n  a\n  b\n  A ?>\nc".replace('\n', ending);
        assert_eq!(echoed(source.as_bytes()), format!("2a{ending}bc").as_bytes());
    }
}

#[test]
fn a_byte_order_mark_is_output() {
    assert_eq!(echoed(b"\xef\xbb\xbf<?php echo 1;"), b"\xef\xbb\xbf1");
}

#[test]
fn a_short_tag_opens_code_but_not_inside_a_string() {
    assert_eq!(echoed(b"a<? echo '<?', 1 ?>b<?= 2 ?><?echo 3;"), b"a<?1b23");
}

#[test]
fn an_integer_that_overflows_rounds_as_it_does_in_php() {
    let literals = &program(&format!("echo 0b{}, 0x8000_0000_0000_0000;", "1".repeat(64))).functions[0].literals;
    assert_eq!(literals[..2], [1.844674407370955e19, 2f64.powi(63)].map(Literal::Float));
}

#[test]
fn long_expressions_compile_or_name_the_limit() {
    let check = || {
        let chain = |link: &str, count| format!("echo $a{};", link.repeat(count));
        assert_eq!(program(&chain(".$a", 30_000)).function(Program::MAIN).code.len(), 30_002);
        let too_long = "Fatal: An expression cannot chain more than 20000 operators or 250000 concatenations on line 1";
        assert_eq!(rejection(&chain("+$a", 30_000)), too_long);
        let too_deep = "Fatal: Code cannot be nested more than 512 levels deep on line 1";
        assert_eq!(rejection(&format!("{}1{};", "(".repeat(30_000), ")".repeat(30_000))), too_deep);
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn doubtful_code_gives_notices() {
    let notices =
        program("function f($a = 1, $b, A $c = null) { while (1) switch ($a) { case 1: continue; } }").notices;
    let lines: Vec<_> = notices.iter().map(|notice| format!("{}: {}", notice.level, notice.message)).collect();
    assert_snapshot!(lines.join("\n"), @r#"
    8192: f(): Optional parameter $a declared before required parameter $b is implicitly treated as a required parameter
    8192: f(): Implicitly marking parameter $c as nullable is deprecated, the explicit nullable type must be used instead
    128: "continue" targeting switch is equivalent to "break". Did you mean to use "continue 2"?
    "#);
}

#[test]
fn finally_blocks_cannot_multiply_without_bound() {
    let code = "try { f(); } finally { ".repeat(24) + &"}".repeat(24);
    assert_snapshot!(rejection(&code), @r"Fatal: A file cannot have more than 50000 ways into finally blocks on line 1");
}

#[test]
fn a_huge_array_needs_one_temporary() {
    let program = program(&format!("$a = [{} $b];", "[1, 'k' => 2],".repeat(10_000)));
    assert_eq!(program.function(Program::MAIN).temp_count, 1);
}
