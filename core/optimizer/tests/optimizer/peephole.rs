//! The `peephole` pass.

use crate::{assert_all_unchanged, assert_rewrites};

#[test]
fn an_identity_becomes_a_move() {
    assert_rewrites(
        "peephole",
        &[
            ("int $a", "return 0 + $a;", "t0 = Move $a; Return t0"),
            ("float $a", "return $a * 1;", "t0 = Move $a; Return t0"),
            ("string $a", "$a .= ''; return $a;", "$a = Move $a; Return $a"),
        ],
    );
}

#[test]
fn what_only_looks_like_an_identity_stays() {
    assert_all_unchanged(
        "peephole",
        &[
            ("float $a", "return $a + 0;"),
            ("string $a", "return $a * 1;"),
            ("int $a", "return 0 - $a;"),
            ("int $a", "return $a * 1.0;"),
            ("int $a", "return $a . '';"),
        ],
    );
}

#[test]
fn a_branch_that_ranges_decide_goes() {
    assert_rewrites(
        "peephole",
        &[("int $a", "$b = $a & 7; if ($b > 7) { g(); } return $b;", "$b = BitAnd $a, 7; Return $b")],
    );
    assert_all_unchanged("peephole", &[("int $a", "$b = $a & 7; if ($b >= 7) { g(); } return $b;")]);
}

#[test]
fn a_test_joins_the_one_branch_that_reads_it() {
    assert_rewrites(
        "peephole",
        &[(
            "$a, $b",
            "$less = $a < $b; if ($less) { return 1; }",
            "JumpUnlessCompare.Less $a, $b -> 2; Return 1; Return null",
        )],
    );
    assert_all_unchanged("peephole", &[("$a, $b", "$less = $a < $b; if ($less) { return $less; }")]);
}

#[test]
fn negated_comparison_is_kept_when_an_operand_may_be_nan() {
    assert_all_unchanged("peephole", &[("float $a, float $b", "return !($a < $b);")]);
    assert_rewrites("peephole", &[("$a, $b", "return !($a == $b);", "t0 = Compare.NotEqual $a, $b; Return t0")]);
}

#[test]
fn echoes_of_known_values_merge() {
    assert_rewrites("peephole,dce", &[("", "$n = 7; echo 'n=', $n;", r#"Echo "n=7"; Return null"#)]);
    assert_all_unchanged("peephole", &[("int $n", "echo 'n=', $n;")]);
}
