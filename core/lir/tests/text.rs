//! The text form loads what it saves, and says where a mistake is.

use jitlab_lir::{parse, verify};

const EVERY_FORM: &str = r#"function "A\b::c (loop; 3)"
exit_buffer 0x1000
b0(v0: i64, v1: i64):
    v2 = int -9223372036854775808
    v3 = int 0x100000000
    v4 = float -0.0
    v5 = float 0x7ff8000000000001
    v6 = float 1e-300
    v7 = bool true
    v8 = sar v0, v1
    v9 = fdiv v4, v5
    v10 = ule v0, v1
    v11 = fne v4, v6
    v12 = checked.mul v0, v1, exit0
    v13 = overflows.sub v0, v1
    v14 = load.u16 c31[v0 - 2147483648]
    store.f64 c0[v1 + 8], v9
    call 0x10()
    v15 = call.f64 v3(v0, v4) pure
    v16 = call.i64 0x20(v2) writes [c1, c5]
    call v3(v15) writes all
    guard.false v13, exit1
    jump b2(v7)
b1 cold:
    v17 = select.f64 v18, v19, v4
    switch v0, [b3, b2(v11), b4]
b2(v18: bool):
    v19 = sqrt v6
    branch v18, b1, b5
b3:
    leave exit0
b4:
    unreachable
b5:
    return v16
exit0: status 4294967295 [v0, v4, v7]
exit1: status 1 []
"#;

#[test]
fn every_form_prints_as_it_was_read() {
    let function = parse(EVERY_FORM).unwrap();
    verify(&function).unwrap();
    assert_eq!(function.to_string(), EVERY_FORM);
}

#[test]
fn comments_and_windows_line_ends_change_nothing() {
    let saved = format!("\u{feff}; about\r\n\r\n{}", EVERY_FORM.replace('\n', " ; why\r\n"));
    assert_eq!(parse(&saved), parse(EVERY_FORM));
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (body, message) in [
        ("v1 = frob v0", "line 3: no operation is named `frob`"),
        ("v1 = load.u7 c0[v0]", "line 3: no operation is named `load.u7`"),
        ("v1 = load.u8 c32[v0]", "line 3: expected an alias class from c0 to c31, found `c32`"),
        ("v1 = load.u8 c0[v0 + 2147483648]", "line 3: expected a 32-bit offset, found `2147483648`"),
        ("v1 = load.u8 c0[v0 1 8]", "line 3: expected `+`, `-` or `]`, found `1`"),
        ("v1 = add v0", "line 3: expected `,`, found the end of the line"),
        ("add v0, v0", "line 3: the result of `add` needs a name"),
        ("v1 = call 0x10()", "line 3: `call` gives no result"),
        ("v0 = int 1", "line 3: v0 is defined twice"),
        ("v4000000000 = int 1", "line 3: values are numbered below 16777216"),
        ("v1 = int 1\nb1:", "line 4: b0 has no terminator"),
        ("return v0\nb2:", "line 4: expected `b1`, found `b2`"),
        ("return v0\nreturn v0", "line 4: expected a block or an exit, found `return`"),
        ("return v0 v0", "line 3: expected the end of the line, found `v0`"),
        ("return v9\n\n", "line 3: v9 is never defined"),
        ("jump b1", "line 3: b1 is never defined"),
        ("leave exit0", "line 3: exit0 is never defined"),
    ] {
        let error = parse(&format!("function \"f\"\nb0(v0: i64):\n{body}")).unwrap_err();
        assert_eq!(error.to_string(), message);
    }
    assert_eq!(parse("").unwrap_err().to_string(), "line 1: expected a function with at least one block");
}
