//! The `copies` pass.

use crate::{assert_all_unchanged, assert_rewrites, assert_unchanged};

#[test]
fn a_copy_gives_way_to_its_original_across_blocks() {
    assert_rewrites(
        "copies,dce",
        &[
            ("int $a", "$b = $a; $c = $b; return $c + $b;", "t0 = Add $a, $a; Return t0"),
            ("int $a, $c", "$b = $a; if ($c) { echo $c; } return $b;", "JumpIfFalse $c -> 3; Echo $c; Return $a"),
        ],
    );
}

#[test]
fn a_copy_stays_once_its_original_may_have_changed() {
    assert_all_unchanged(
        "copies",
        &[
            ("int $a", "$b = $a; $a++; return $b;"),
            ("int $a, $c", "$b = $a; if ($c) { $a = 1; } return $b;"),
            ("int $a", "$b = $a; while (g()) { echo $b; $a = g(); }"),
            ("int $a", "$b = $a; try { $a = 1; g(); } catch (E) { return $b; }"),
            ("array $a", "$b = $a; $a[0][1] = $b;"),
            ("array $a", "$b = $a; g(...$a); return $b;"),
            ("&$a", "$b = $a; g(); return $b;"),
            ("", "$b = $undefined; return $b;"),
        ],
    );
    assert_unchanged("copies", "function f(int $a, &$b) { $b = $a; g(); return $b; }");
}

#[test]
fn a_temporary_that_only_passes_a_value_on_goes() {
    assert_rewrites(
        "checks,copies",
        &[
            ("string $a", "echo (string) $a;", "Echo $a; Return null"),
            ("int $a", "$b = (int) ($a & 1); return $b;", "$b = BitAnd $a, 1; Return $b"),
        ],
    );
}
