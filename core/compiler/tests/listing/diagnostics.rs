//! Errors, warnings and deprecations, with PHP's text and line.

use jitlab_bytecode::Notice;
use jitlab_compiler::{ErrorKind, SourceKind, compile};

use crate::program;

fn lines(notices: &[Notice]) -> Vec<String> {
    notices.iter().map(|notice| format!("{}: {}", notice.line, notice.message)).collect()
}

#[track_caller]
fn assert_rejected(kind: ErrorKind, cases: &[(&str, &str)]) {
    for (code, expected) in cases {
        let error = compile(code.as_bytes(), b"test.php", SourceKind::Eval).unwrap_err();
        assert_eq!((error.kind, format!("{}: {}", error.line, error.message).as_str()), (kind, *expected), "{code}");
    }
}

#[track_caller]
fn assert_noticed(cases: &[(&str, &str)]) {
    for (code, expected) in cases {
        assert_eq!(lines(&program(code).notices).join("\n"), *expected, "{code}");
    }
}

#[test]
fn a_syntax_error_names_the_token_and_what_would_fit() {
    assert_rejected(
        ErrorKind::Parse,
        &[
            ("$a = 1\n$b;", r#"2: syntax error, unexpected variable "$b""#),
            ("echo 1 'x';", r#"1: syntax error, unexpected single-quoted string "x", expecting "," or ";""#),
            ("f(1,,2);", r#"1: syntax error, unexpected token ",", expecting ")""#),
            ("return 1 \\A\\B;", r#"1: syntax error, unexpected fully qualified name "\A\B", expecting ";""#),
            ("const die = 1;", r#"1: syntax error, unexpected token "exit", expecting identifier"#),
            ("use A\\{B,,};", r#"1: syntax error, unexpected token ",", expecting "}""#),
            ("1__2;", r#"1: syntax error, unexpected identifier "__2""#),
            ("$a = <<<END\n", "2: syntax error, unexpected end of file"),
            ("<<<A\n a\n  A;", "2: Invalid body indentation level (expecting an indentation level of at least 2)"),
            ("if (1) {\n\n", "3: Unclosed '{' on line 1"),
            ("(1];", "1: Unclosed '(' does not match ']'"),
            ("}", "1: Unmatched '}'"),
            ("\n/* ", "2: Unterminated comment starting line 2"),
        ],
    );
}

#[test]
fn a_syntax_error_comes_before_a_broken_rule_on_an_earlier_line() {
    assert_rejected(ErrorKind::Parse, &[("break;\n1 2;", r#"2: syntax error, unexpected integer "2""#)]);
}

#[test]
fn clashing_modifiers_are_their_own_kind_of_error() {
    assert_rejected(
        ErrorKind::Modifiers,
        &[
            ("final final class A {}", "1: Multiple final modifiers are not allowed"),
            ("new abstract class {};", "1: Cannot use the abstract modifier on an anonymous class"),
        ],
    );
}

#[test]
fn what_the_grammar_allows_is_a_fatal_error() {
    assert_rejected(
        ErrorKind::Fatal,
        &[
            ("class float {}", r#"1: Cannot use "float" as a class name as it is reserved"#),
            ("const null = 1;", "1: Cannot redeclare constant 'null'"),
            ("trait T { case A; }", "1: Case can only be used in enums"),
            (
                "namespace N; class A { public $p { fetch {} } }",
                r#"1: Unknown hook "fetch" for property N\A::$p, expected "get" or "set""#,
            ),
            ("[&$a] = [1];", "1: Cannot assign reference to non referenceable value"),
            ("function __autoload() {}", "1: __autoload() is no longer supported, use spl_autoload_register() instead"),
            ("function f(&$a) {}\nf(LIMITS[0]);", "2: Cannot use temporary expression in write context"),
            ("#[A(x: 1, x: 2)]\nfunction f() {}", "2: Duplicate named parameter $x"),
            ("#[Attribute]\n#[B]\nenum E {}", r"3: Cannot apply #[\Attribute] to enum E"),
            ("$a = [[] => 1];", "1: Illegal offset type"),
        ],
    );
}

#[test]
fn a_folded_default_must_fit_its_type() {
    assert_rejected(
        ErrorKind::Fatal,
        &[
            ("function f(int $a = 1 / 2) {}", "1: Cannot use float as default value for parameter $a of type int"),
            (
                "class A { public bool $p = PHP_INT_MAX; }",
                "1: Cannot use int as default value for property A::$p of type bool",
            ),
        ],
    );
    // A parameter's constants are looked at only when it is called.
    assert_noticed(&[("function f(string $a = PHP_INT_MAX, float $b = 1 + 1) {}", "")]);
}

#[test]
fn a_declaration_and_an_import_cannot_share_a_name() {
    assert_rejected(
        ErrorKind::Fatal,
        &[
            ("use A\\B; enum b {}", "1: Cannot redeclare class b (previously declared as local import)"),
            (
                "use function A\\f; function F() {}",
                "1: Cannot redeclare function F() (previously declared as local import)",
            ),
            ("use const A\\C; const C = 1;", "1: Cannot declare const C because the name is already in use"),
            ("class B {} use A\\B;", r"1: Cannot use A\B as B because the name is already in use"),
        ],
    );
    assert_noticed(&[
        ("namespace A; use A\\B; class B {}", ""),
        ("use const A\\C; const c = 1;", ""),
        ("namespace A; class B {} namespace A; use Other\\B;", ""),
    ]);
}

#[test]
fn the_right_side_of_false_and_is_never_compiled() {
    assert_noticed(&[("false && function (int $a = null) { break; };", "")]);
}

#[test]
fn old_spellings_are_deprecated() {
    assert_noticed(&[
        ("(Integer) $a; (int) $a;", "1: Non-canonical cast (integer) is deprecated, use the (int) cast instead"),
        ("\"${a} {${$b}} {$c}\";", "1: Using ${var} in strings is deprecated, use {$var} instead"),
        ("\"${$a}\";", "1: Using ${expr} (variable variables) in strings is deprecated, use {${expr}} instead"),
        ("`ls`;", "1: The backtick (`) operator is deprecated, use shell_exec() instead"),
        (
            "switch ($a) { case 1 /* ; */ :\ndefault; }",
            "2: Case statements followed by a semicolon (;) are deprecated, use a colon (:) instead",
        ),
        ("trait _ {}", r#"1: Using "_" as a trait name is deprecated since 8.4"#),
        ("function &f(): void {}", "1: f(): Returning by reference from a void function is deprecated"),
        ("$http_response_header = null; echo $http_response_header;", ""),
    ]);
}

#[test]
fn likely_mistakes_warn() {
    assert_noticed(&[
        ("class A { private function __GET($n) {} }", "1: The magic method A::__GET() must have public visibility"),
        ("class A { private function __clone() {} final private function __construct() {} }", ""),
        (
            "class A { final private function f() {} }",
            "1: Private methods cannot be final as they are never overridden by other classes",
        ),
        ("use A; use B as C;", "1: The use statement with non-compound name 'A' has no effect"),
        (
            "function f(double $a, \\integer $b) {}",
            r#"1: "double" will be interpreted as a class name. Did you mean "float"? Write "\double" to suppress this warning"#,
        ),
        (r#""\400 \\400"; '\400';"#, r"1: Octal escape sequence overflow \400 is greater than \377"),
        ("declare(speed=1);", "1: Unsupported declare 'speed'"),
    ]);
}

#[test]
fn code_that_is_compiled_twice_warns_once() {
    assert_eq!(program("try { f(); } finally { while ((double) $a); }").notices.len(), 1);
}

#[test]
fn an_error_keeps_the_notices_of_earlier_lines() {
    let error = compile(b"use A;\nclass int {}\nuse B;", b"test.php", SourceKind::Eval).unwrap_err();
    assert_eq!(lines(&error.notices), ["1: The use statement with non-compound name 'A' has no effect"]);
}
