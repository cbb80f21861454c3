//! Numbers to and from text. The expected values are PHP's.

use jitlab_semantics::number::{self, Number};

#[test]
fn numeric_strings_are_the_ones_that_php_accepts() {
    for (text, expected) in [
        (" 12 ", Some(Number::Int(12))),
        ("+7", Some(Number::Int(7))),
        ("007", Some(Number::Int(7))),
        ("1.", Some(Number::Float(1.0))),
        (".5", Some(Number::Float(0.5))),
        ("1e3", Some(Number::Float(1000.0))),
        ("-1.5E-2", Some(Number::Float(-0.015))),
        ("9223372036854775807", Some(Number::Int(9223372036854775807))),
        ("9223372036854775808", Some(Number::Float(9.223372036854776e18))),
        ("", None),
        (".", None),
        ("1e", None),
        ("0x1A", None),
        ("1 2", None),
        ("- 1", None),
        ("INF", None),
    ] {
        assert_eq!(number::parse(text.as_bytes()), expected, "{text}");
    }
}

#[test]
fn floats_are_written_as_php_writes_them() {
    for (value, with_14_digits, shortest) in [
        (0.1 + 0.2, "0.3", "0.30000000000000004"),
        (1.0 / 3.0, "0.33333333333333", "0.3333333333333333"),
        (-0.0, "-0", "-0"),
        (100.0, "100", "100"),
        (1e14, "1.0E+14", "100000000000000"),
        (1e15, "1.0E+15", "1000000000000000"),
        (1e17, "1.0E+17", "1.0E+17"),
        (0.0001, "0.0001", "0.0001"),
        (0.00001, "1.0E-5", "1.0E-5"),
        (1.5e300, "1.5E+300", "1.5E+300"),
        (5e-324, "4.9406564584125E-324", "5.0E-324"),
    ] {
        assert_eq!(number::format_float(value, 14), with_14_digits);
        assert_eq!(number::format_float(value, -1), shortest);
    }
}

#[test]
fn of_two_shortest_forms_that_are_equally_near_the_even_one_is_written() {
    for (exact, shortest) in [
        ("1743535450596859.25", "1743535450596859.2"),
        ("-809667717128152.75", "-809667717128152.8"),
        ("-123405642040565.625", "-123405642040565.62"),
    ] {
        assert_eq!(number::format_float(exact.parse().unwrap(), -1), shortest);
    }
}

#[test]
fn a_small_integer_that_is_rounded_down_from_a_tie_keeps_its_zeros() {
    for (value, precision, expected) in [
        (126668523208605.0, 14, "1.2666852320860E+14"),
        (-428602193128005.0, 14, "-4.2860219312800E+14"),
        (1000500.0, 4, "1.000E+6"),
        (126668523208604.0, 14, "1.266685232086E+14"),
        (126668523208595.0, 14, "1.266685232086E+14"),
        (1266685232086050.0, 14, "1.266685232086E+15"),
        (1000.5, 4, "1000"),
    ] {
        assert_eq!(number::format_float(value, precision), expected);
    }
}

#[test]
fn floats_out_of_range_wrap_round() {
    assert_eq!(
        [-1.9, 1e19, -1e19, f64::NAN].map(number::float_to_int),
        [-1, -8446744073709551616, 8446744073709551616, 0]
    );
}

#[test]
fn the_shortest_form_reads_back_as_the_same_float() {
    let patterns = (1..5000_u64).map(|seed| f64::from_bits(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
    for value in patterns.filter(|value| value.is_finite()) {
        assert_eq!(number::parse(number::format_float(value, -1).as_bytes()).map(Number::to_float), Some(value));
    }
}
