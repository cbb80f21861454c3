//! Damages valid input at random, to test whatever parses it.

const EXTREMES: [&str; 8] =
    ["0", "-1", "255", "65536", "2147483648", "4294967295", "9223372036854775807", "99999999999999999999"];

/// Endless copies of `valid`, each with a few bytes changed, dropped, repeated or replaced by an extreme number.
pub fn damaged(valid: &[u8], seed: u64) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(move || {
        let mut text = valid.to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=text.len());
            let source = random.usize(..valid.len());
            let end = text.len().min(start + random.usize(..3));
            let piece = match random.u8(..10) {
                0 => {
                    text.truncate(end);
                    Vec::new()
                }
                1 => vec![random.u8(..)],
                2 | 3 => Vec::new(),
                4..7 => EXTREMES[random.usize(..EXTREMES.len())].into(),
                _ => valid[source..valid.len().min(source + random.usize(1..12))].to_vec(),
            };
            text.splice(start..end, piece);
        }
        text
    })
}
