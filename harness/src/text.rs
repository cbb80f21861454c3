//! Makes users' text safe to show on one line of a terminal, a table or a chart.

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out_and_letters_are_kept() {
        assert_eq!(printable("café\n\u{1b}[0m"), "café\\n\\u{1b}[0m");
    }

    #[test]
    fn text_is_cut_only_past_the_limit() {
        assert_eq!(shortened("éèêë", 4), "éèêë");
        assert_eq!(shortened("éèêëe", 4), "éèê…");
    }
}
