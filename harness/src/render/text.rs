//! Puts users' text, and figures, on one line of a terminal, a table or a chart.

/// Spells out what would break a line, drive a terminal or be invalid in XML.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// `text`, cut to at most `limit` characters, the last of which is then an ellipsis.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit - 1).chain(['…']).collect()
}

/// The valid name that `unknown` may be a slip for.
pub(crate) fn nearest<'a>(unknown: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), &name.to_lowercase());
    valid.max_by(|left, right| likeness(left).total_cmp(&likeness(right))).filter(|name| likeness(name) > 0.75)
}

/// The end of a message about an unknown name: the nearest valid one, or all of them if none is near.
pub(crate) fn suggestion(unknown: &str, valid: &[&str]) -> String {
    match nearest(unknown, valid.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the names are {}", valid.join(", ")),
    }
}

/// `value` with at least three significant digits and at least `decimals` decimals.
pub(crate) fn number(value: f64, decimals: usize) -> String {
    let needed = if value > 0.0 { (2.0 - value.log10().floor()).max(0.0) as usize } else { 0 };
    format!("{value:.*}", needed.max(decimals))
}

/// "1 workload", "2 workloads".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a, b, c, d and 2 more", or nothing for no items.
pub(crate) fn listed(items: impl Iterator<Item = String>) -> Option<String> {
    const MOST_NAMED: usize = 4;
    let items = Vec::from_iter(items);
    match items.len() {
        0 => None,
        1..=MOST_NAMED => Some(items.join(", ")),
        count => Some(format!("{} and {} more", items[..MOST_NAMED].join(", "), count - MOST_NAMED)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out_and_letters_are_kept() {
        assert_eq!(printable("café\n\u{1b}[0m"), "café\\n\\u{1b}[0m");
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(suggestion("Arsg", &["name", "args"]), "did you mean `args`?");
        assert_eq!(suggestion("zzz", &["name", "args"]), "the names are name, args");
    }

    #[test]
    fn text_is_cut_only_past_the_limit() {
        assert_eq!(shortened("éèêë", 4), "éèêë");
        assert_eq!(shortened("éèêëe", 4), "éèê…");
    }
}
