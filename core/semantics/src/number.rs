//! Numbers to and from text, and floats to integers, as PHP does them.

use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn to_float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

/// The number that a numeric string stands for. Whitespace may surround it.
#[inline]
pub fn parse(text: &[u8]) -> Option<Number> {
    parse_prefix(text).and_then(|(number, whole)| whole.then_some(number))
}

/// The number that a string starts with, and whether nothing but whitespace follows it.
#[inline]
pub fn parse_prefix(text: &[u8]) -> Option<(Number, bool)> {
    match plain_integer(text) {
        Some(int) => Some((Number::Int(int), true)),
        None if text.first().is_none_or(|&first| first > b'9') => None,
        None => parse_any_prefix(text),
    }
}

/// Nothing but digits, and too few to overflow.
#[inline]
pub(crate) fn plain_integer(text: &[u8]) -> Option<i64> {
    const ONES: u64 = 0x0101_0101_0101_0101;
    (1..=18).contains(&text.len()).then_some(())?;
    let (words, rest) = text.as_chunks::<8>();
    let mut int = 0;
    for &word in words {
        // Eight digits at once: check each byte, then add up neighbours in pairs, fours and eights.
        let digits = u64::from_le_bytes(word) ^ (0x30 * ONES);
        ((digits | digits.wrapping_add(0x76 * ONES)) & (0x80 * ONES) == 0).then_some(())?;
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        int = int * 100_000_000 + i64::from((fours * 10_000 + (fours >> 32)) as u32);
    }
    rest.iter().try_fold(int, |int, byte| byte.is_ascii_digit().then(|| int * 10 + i64::from(byte - b'0')))
}

/// How many digits `text` starts with.
#[inline(always)]
fn count_digits(text: &[u8]) -> usize {
    let are_digits = |block: &&[u8; 8]| block.iter().fold(true, |all, byte| all & byte.is_ascii_digit());
    let start = 8 * text.as_chunks().0.iter().take_while(are_digits).count();
    start + text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn parse_any_prefix(text: &[u8]) -> Option<(Number, bool)> {
    let is_space = |byte: &u8| matches!(byte, b' ' | b'\t'..=b'\r');
    let text = &text[text.iter().position(|byte| !is_space(byte))?..];
    let digits_from = |start: usize| start + count_digits(&text[start..]);
    let sign_from = |start: usize| start + usize::from(matches!(text.get(start), Some(b'+' | b'-')));

    let first_digit = sign_from(0);
    let integer_end = digits_from(first_digit);
    let mut end = if text.get(integer_end) == Some(&b'.') { digits_from(integer_end + 1) } else { integer_end };
    if integer_end == first_digit && end <= integer_end + 1 {
        return None;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) && digits_from(sign_from(end + 1)) > sign_from(end + 1) {
        end = digits_from(sign_from(end + 1));
    }
    let is_whole = text[end..].iter().all(is_space);
    if let Some(int) = plain_integer(&text[first_digit..end]) {
        return Some((Number::Int(if text[0] == b'-' { -int } else { int }), is_whole));
    }
    let literal = str::from_utf8(&text[..end]).ok()?;
    let may_fit = integer_end - first_digit <= 19 || text[first_digit] == b'0';
    let integer = Some(literal).filter(|_| end == integer_end && may_fit).and_then(|digits| digits.parse().ok());
    let number = integer.map(Number::Int).or_else(|| literal.parse().ok().map(Number::Float))?;
    Some((number, is_whole))
}

/// `(bool) $text`.
#[inline(always)]
pub fn is_truthy_text(text: &[u8]) -> bool {
    !matches!(text, b"" | b"0")
}

/// Whether truncating the float gives an `i64`.
#[inline]
pub fn fits_int(value: f64) -> bool {
    (i64::MIN as f64..-(i64::MIN as f64)).contains(&value)
}

/// Truncates, and wraps round modulo 2⁶⁴. NaN and the infinities give zero.
#[inline]
pub fn float_to_int(value: f64) -> i64 {
    if fits_int(value) { value as i64 } else { (value % 2f64.powi(64)) as i128 as i64 }
}

/// Runs `use_digits` on the decimal form of `value`.
#[inline]
pub fn with_int_digits<R>(value: i64, use_digits: impl FnOnce(&[u8]) -> R) -> R {
    use_digits(itoa::Buffer::new().format(value).as_bytes())
}

/// This many digits tell any two floats apart.
const MAX_SHORTEST_DIGITS: i32 = 17;

/// Writes a float with `precision` significant digits, or with -1 as few as will read back the same.
///
/// `echo` uses the setting `precision` (14), and `var_dump` and `var_export` use `serialize_precision` (-1).
pub fn format_float(value: f64, precision: i32) -> String {
    if !value.is_finite() {
        return if value.is_nan() {
            "NAN"
        } else if value > 0.0 {
            "INF"
        } else {
            "-INF"
        }
        .to_owned();
    }
    let widest = if precision < 0 { MAX_SHORTEST_DIGITS } else { precision.max(1) };
    let Decimal { digits, exponent } = decimal_of(value.abs(), precision);
    let mut text = String::with_capacity(digits.len() + 8);
    let zeros = |count: i32| std::iter::repeat_n('0', count.max(0) as usize);
    let digits = digits.iter().map(|&digit| char::from(digit));
    text.extend(value.is_sign_negative().then_some('-'));
    if exponent < -4 || exponent >= widest {
        text.extend(digits.clone().take(1).chain(['.']));
        text.extend(digits.clone().skip(1).chain(zeros(2 - digits.len() as i32)));
        text.push_str(if exponent < 0 { "E" } else { "E+" });
        text.push_str(itoa::Buffer::new().format(exponent));
    } else if exponent < 0 {
        text.push_str("0.");
        text.extend(zeros(-exponent - 1).chain(digits));
    } else {
        let whole = exponent as usize + 1;
        text.extend(digits.clone().take(whole).chain(zeros(exponent + 1 - digits.len() as i32)));
        text.extend((digits.len() > whole).then_some('.'));
        text.extend(digits.skip(whole));
    }
    text
}

/// A number's significant digits, and the first one's power of ten.
struct Decimal {
    digits: SmallVec<[u8; 24]>,
    exponent: i32,
}

/// `value` is finite and not negative.
fn decimal_of(value: f64, precision: i32) -> Decimal {
    // More digits than that would show the float's own error.
    let shows_all = |it: &Decimal| precision < 0 || (it.digits.len() as i32..=f64::DIGITS as i32).contains(&precision);
    if let Some(decimal) = with_few_places(value).filter(shows_all) {
        return decimal;
    }
    // Between two shortest forms that are equally near, PHP and Ryu take the even one. Rust takes the larger.
    let shortest = Decimal::parse(ryu::Buffer::new().format_finite(value));
    if precision < 0 {
        return shortest;
    }
    let precision = precision.max(1) as usize;
    // A midpoint between the value and its shortest form would be a shorter or a nearer form, so both round alike.
    let rounds_alike = precision < f64::DIGITS as usize && (value.is_normal() || value == 0.0);
    if rounds_alike && shortest.digits.get(precision..) != Some(b"5") {
        return shortest.rounded(precision);
    }
    let exact = || Decimal::parse(&format!("{:.*e}", precision - 1, value));
    round_small_integer_tie(value, precision).unwrap_or_else(exact)
}

/// The shortest form of a float such as a price, which needs no search.
fn with_few_places(value: f64) -> Option<Decimal> {
    const PLACES: i32 = 4;
    const SCALE: f64 = 1e4;
    // With fewer than 15 digits, no two decimals are the same float.
    const LIMIT: f64 = 1e10;
    let scaled = (value * SCALE + 0.5) as u64;
    if value >= LIMIT || scaled == 0 || scaled as f64 / SCALE != value {
        return None;
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(scaled);
    let exponent = digits.len() as i32 - 1 - PLACES;
    Some(Decimal { digits: SmallVec::from_slice(digits.trim_end_matches('0').as_bytes()), exponent })
}

impl Decimal {
    /// Reads a number such as `0.025` or `2.50e-2`, and drops the zeros at either end.
    fn parse(text: &str) -> Self {
        let end = text.bytes().position(|byte| byte == b'e').unwrap_or(text.len());
        let power: i32 = text.get(end + 1..).map_or(0, |power| power.parse().expect("the exponent is an integer"));
        let mantissa = &text.as_bytes()[..end];
        let whole = mantissa.iter().position(|&byte| byte == b'.').unwrap_or(end);
        let all = mantissa.iter().copied().filter(|&byte| byte != b'.');
        let Some(leading_zeros) = all.clone().position(|digit| digit != b'0') else {
            return Self { digits: smallvec![b'0'], exponent: 0 };
        };
        let mut digits = SmallVec::from_iter(all.skip(leading_zeros));
        while digits.last() == Some(&b'0') {
            digits.pop();
        }
        Self { digits, exponent: power + whole as i32 - 1 - leading_zeros as i32 }
    }

    /// To the nearest with at most so many digits. It must not be a tie.
    fn rounded(mut self, count: usize) -> Self {
        let Some(&next) = self.digits.get(count) else { return self };
        let goes_up = next >= b'5';
        self.digits.truncate(count);
        while self.digits.last() == Some(if goes_up { &b'9' } else { &b'0' }) {
            self.digits.pop();
        }
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(goes_up),
            None => return Self { digits: smallvec![b'1'], exponent: self.exponent + 1 },
        }
        self
    }
}

/// PHP rounds integers below 10¹⁵ by a path of their own, which keeps the trailing zeros when it rounds a tie down.
/// Gives those digits if `value` is such a tie.
fn round_small_integer_tie(value: f64, precision: usize) -> Option<Decimal> {
    const SMALL_INTEGER_LIMIT: f64 = 1e15;
    let integer = value as u64;
    if value >= SMALL_INTEGER_LIMIT || integer as f64 != value {
        return None;
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(integer);
    let (kept, dropped) = digits.split_at_checked(precision)?;
    if !kept.ends_with('0') || dropped.trim_end_matches('0') != "5" {
        return None;
    }
    Some(Decimal { digits: kept.as_bytes().into(), exponent: digits.len() as i32 - 1 })
}
