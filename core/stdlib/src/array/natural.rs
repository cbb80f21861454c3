//! Natural order, in which "img10" comes after "img9".

use std::cmp::Ordering;

pub(crate) fn natural_order(a: &[u8], b: &[u8], ignore_case: bool) -> Ordering {
    let (mut a, mut b) = (without_leading_zeros(a), without_leading_zeros(b));
    while !a.is_empty() && !b.is_empty() {
        (a, b) = (a.trim_ascii_start(), b.trim_ascii_start());
        if let (Some((x, after_x)), Some((y, after_y))) = (split_digits(a), split_digits(b)) {
            // Digits that start with a zero are a fraction, and so are aligned on the left.
            let is_fraction = x[0] == b'0' || y[0] == b'0';
            let order = if is_fraction { x.cmp(y) } else { (x.len(), x).cmp(&(y.len(), y)) };
            if order.is_ne() {
                return order;
            }
            (a, b) = (after_x, after_y);
            if a.is_empty() || b.is_empty() {
                break;
            }
        }
        let fold = |byte: Option<&u8>| byte.map(|byte| if ignore_case { byte.to_ascii_uppercase() } else { *byte });
        let order = fold(a.split_off_first()).cmp(&fold(b.split_off_first()));
        if order.is_ne() {
            return order;
        }
    }
    a.len().cmp(&b.len())
}

fn without_leading_zeros(mut text: &[u8]) -> &[u8] {
    while let [b'0', b'0'..=b'9', ..] = text {
        text = &text[1..];
    }
    text
}

fn split_digits(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| text.split_at(count))
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn runs_of_digits_compare_as_numbers() {
        let code =
            "$a = ['a10', 'A9', 'a 2', '007', '1.10', '1.02']; natcasesort($a); echo json_encode(array_values($a));";
        assert_eq!(php(code), r#"["1.02","1.10","007","a 2","A9","a10"]"#);
    }
}
