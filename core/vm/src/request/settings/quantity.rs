//! Numbers with a multiplier, such as `128M`, read as leniently as PHP reads them.

pub struct Quantity {
    pub value: i64,
    /// PHP's warning, if the text is malformed.
    pub complaint: Option<String>,
}

impl Quantity {
    pub fn parse(whole: &[u8]) -> Self {
        let text = whole.trim_ascii();
        let invalid = |value, fault: &str| {
            let complaint = format!("Invalid quantity \"{}\"{fault} for backwards compatibility", escaped(whole));
            Self { value, complaint: Some(complaint) }
        };
        let (is_negative, unsigned) = match text {
            [] => return Self { value: 0, complaint: None },
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let (radix, digits) = match unsigned {
            [b'0', b'x' | b'X', rest @ ..] => (16, rest),
            [b'0', b'o' | b'O', rest @ ..] => (8, rest),
            [b'0', b'b' | b'B', rest @ ..] => (2, rest),
            [b'0', next, ..] if !next.is_ascii_digit() && shift_of(*next).is_none() => {
                let prefix = format!("0{}", char::from(*next));
                let complaint =
                    format!("Invalid prefix \"{prefix}\", interpreting as \"0\" for backwards compatibility");
                return Self { value: 0, complaint: Some(complaint) };
            }
            [b'0', ..] => (8, unsigned),
            [b'1'..=b'9', ..] => (10, unsigned),
            _ => return invalid(0, ": no valid leading digits, interpreting as \"0\""),
        };
        let length = digits.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
        if length == 0 {
            return invalid(0, ": no digits after base prefix, interpreting as \"0\"");
        }
        let (digits, suffix) = digits.split_at(length);
        let magnitude = u64::from_str_radix(&String::from_utf8_lossy(digits), radix).unwrap_or(u64::MAX);
        let number = if is_negative { -i128::from(magnitude) } else { i128::from(magnitude) };

        let suffix = suffix.trim_ascii_start();
        let before_suffix = escaped(&whole.trim_ascii_end()[..whole.trim_ascii_end().len() - suffix.len()]);
        let mut value = number;
        if let Some(&last) = suffix.last() {
            let multiplier = escaped(&[last]);
            let Some(shift) = shift_of(last) else {
                let fault = format!(": unknown multiplier \"{multiplier}\", interpreting as \"{before_suffix}\"");
                return invalid(number as i64, &fault);
            };
            value <<= shift;
            if suffix.len() > 1 {
                return invalid(value as i64, &format!(", interpreting as \"{before_suffix}{multiplier}\""));
            }
        }
        match i64::try_from(value) {
            Ok(value) => Self { value, complaint: None },
            Err(_) => invalid(value as i64, ": value is out of range, using overflow result"),
        }
    }
}

fn shift_of(multiplier: u8) -> Option<u32> {
    match multiplier.to_ascii_lowercase() {
        b'k' => Some(10),
        b'm' => Some(20),
        b'g' => Some(30),
        _ => None,
    }
}

fn escaped(text: &[u8]) -> String {
    text.escape_ascii().to_string()
}
