//! The native functions that test programs call. A text case names one as `@name`.

/// Spells its arguments as decimal digits, so that any two in the wrong order show.
pub extern "C" fn digits(a: i64, b: i64, c: i64, d: i64, e: i64, f: i64) -> i64 {
    spell([a, b, c, d, e, f])
}

pub extern "C" fn float_digits(a: f64, b: f64, c: f64, d: f64, e: f64, f: f64, g: f64, h: f64) -> f64 {
    [a, b, c, d, e, f, g, h].into_iter().fold(0.0, |number, digit| number * 10.0 + digit)
}

/// Takes every argument register, of the two kinds in turn.
#[rustfmt::skip]
pub extern "C" fn mixed_digits(
    a: f64, b: i64, c: f64, d: i64, e: f64, f: i64, g: f64, h: i64, i: f64, j: i64, k: f64, l: i64, m: f64, n: f64,
) -> i64 {
    spell([a as i64, b, c as i64, d, e as i64, f, g as i64, h, i as i64, j, k as i64, l, m as i64, n as i64])
}

fn spell(digits: impl IntoIterator<Item = i64>) -> i64 {
    digits.into_iter().fold(0, |number, digit| number.wrapping_mul(10).wrapping_add(digit))
}

pub extern "C" fn read(word: &i64) -> i64 {
    *word
}

/// Gives the old value.
pub extern "C" fn increment(word: &mut i64) -> i64 {
    std::mem::replace(word, word.wrapping_add(1))
}

/// Overwrites every register that a callee may. Gives its argument back, unless the stack is misaligned.
// SAFETY: it follows the System V convention, and touches no memory.
#[unsafe(naked)]
pub extern "C" fn clobber(value: i64) -> i64 {
    std::arch::naked_asm!(
        "lea rax, [rsp + 8]",
        "and eax, 15",
        "add rax, rdi",
        ".irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
        "mov \\register, -0x5eed",
        ".endr",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movq xmm\\number, rcx",
        ".endr",
        "ret",
    )
}

/// `lea rax, [rdi + 1]; ret`. It goes into code memory, so it is always in reach of a direct call.
pub const SUCCESSOR_CODE: &[u8] = &[0x48, 0x8d, 0x47, 0x01, 0xc3];

pub fn all() -> [(&'static str, *const u8); 7] {
    [
        // The C library and this executable are far apart, so one of them is out of reach of a direct call.
        ("labs", libc::labs as _),
        ("digits", digits as _),
        ("float_digits", float_digits as _),
        ("mixed_digits", mixed_digits as _),
        ("read", read as _),
        ("increment", increment as _),
        ("clobber", clobber as _),
    ]
}
