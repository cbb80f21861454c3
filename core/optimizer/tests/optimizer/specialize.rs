//! The `specialize` pass.

use crate::{assert_all_unchanged, assert_rewrites};

#[test]
fn proved_types_and_ranges_choose_a_cheaper_instruction() {
    assert_rewrites(
        "specialize",
        &[
            ("int $a, int $b", "return $a != $b;", "t0 = Compare.NotIdentical $a, $b; Return t0"),
            ("string $a", "return $a == 'on';", r#"t0 = Compare.Identical $a, "on"; Return t0"#),
            ("string $a", "return strlen($a) % 8;", "t0 = Strlen $a; t0 = BitAnd t0, 7; Return t0"),
            ("float $a", "return $a / 4;", "t0 = Mul $a, 0.25; Return t0"),
            ("float $a", "return $a / 3;", "t0 = Div $a, 3.0; Return t0"),
            ("int $a", "return $a ** 2;", "t0 = Mul $a, $a; Return t0"),
        ],
    );
}

#[test]
fn an_instruction_stays_where_the_cheaper_one_would_differ() {
    assert_all_unchanged(
        "specialize",
        &[
            ("int $a, float $b", "return $a == $b;"),
            ("string $a, string $b", "return $a == $b;"),
            ("string $a", "return $a == '1e3';"),
            ("int $a", "return $a % 8;"),
            ("string $a", "return strlen($a) % 6;"),
            ("int $a", "return $a / 4;"),
            ("$a", "return $a ** 2;"),
            ("string $a", "[$b] = $a; return $b;"),
        ],
    );
}
