//! What a process printed for a repeated request: its responses, and the clocks at the start of each.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use pcre2::bytes::{Regex, RegexBuilder};

use super::request::Request;
use crate::render::text::{counted, printable};
use crate::results::metric;

/// What workloads/drive-request.php writes before each response.
static STAMP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\njitlab-request ((?:[0-9a-f]{16})+)\n").expect("the pattern is valid"));
const DIGITS_OF_A_CLOCK: usize = 16;
/// What the clocks of a stamp measure, in their order. Only jitlab has more than the first.
const CLOCKS: [&str; 3] = [metric::WALL_NS, metric::JIT_COMPILE_NS, metric::PHP_COMPILE_NS];

const MASK: &[u8] = b"<volatile>";

pub(crate) struct Response<'a> {
    /// The head and the body.
    pub(crate) text: &'a [u8],
    clocks: Vec<u64>,
}

/// Fails unless there are `count` responses, and nothing else.
pub(crate) fn split(output: &[u8], count: u32) -> Result<Vec<Response<'_>>> {
    let stamps = STAMP.captures_iter(output).collect::<Result<Vec<_>, _>>()?;
    let bounds = Vec::from_iter(stamps.iter().filter_map(|stamp| stamp.get(0)));
    ensure!(
        !bounds.is_empty(),
        "it served no request; it must take the arguments of php-cgi, and leave `auto_prepend_file` to the site's `ini`"
    );
    ensure!(bounds.len() == count as usize, "it gave {}, instead of {count}", counted(bounds.len(), "response"));
    let before = String::from_utf8_lossy(&output[..bounds[0].start()]);
    let complaint = before.trim().lines().last().unwrap_or_default();
    ensure!(before.is_empty(), "it printed before the script began: {}", printable(complaint));

    let ends = bounds.iter().skip(1).map(|next| next.start()).chain([output.len()]);
    let texts = bounds.iter().zip(ends).map(|(stamp, end)| &output[stamp.end()..end]);
    Ok(texts.zip(&stamps).map(|(text, stamp)| Response { text, clocks: clocks(&stamp[1]) }).collect())
}

fn clocks(digits: &[u8]) -> Vec<u64> {
    let clock = |digits| u64::from_str_radix(&String::from_utf8_lossy(digits), 16).expect("the pattern has checked it");
    digits.chunks(DIGITS_OF_A_CLOCK).map(clock).collect()
}

/// Each metric's nanoseconds from the start of one request to that of the next, so the last request has none.
pub(crate) fn times(responses: &[Response]) -> Vec<(&'static str, Vec<u64>)> {
    let series = |(place, metric): (usize, _)| {
        let between = |pair: &[Response]| Some(pair[1].clocks.get(place)?.saturating_sub(*pair[0].clocks.get(place)?));
        Some((metric, responses.windows(2).map(between).collect::<Option<_>>()?))
    };
    CLOCKS.into_iter().enumerate().filter_map(series).collect()
}

/// One of a request's `volatile` patterns. `^` and `$` match at each line, whether it ends as in a head or in a body.
pub(crate) fn pattern(text: &str) -> Result<Regex, pcre2::Error> {
    RegexBuilder::new().multi_line(true).crlf(true).jit_if_available(true).build(text)
}

impl Request {
    /// `response` with a placeholder for all that may vary. Fails if it lacks a text that it must contain.
    pub(crate) fn comparable(&self, response: &[u8]) -> Result<Vec<u8>> {
        let text = String::from_utf8_lossy(response);
        for wanted in &self.contains {
            let status = || status_line(response).map(|line| format!("; it has `{line}`")).unwrap_or_default();
            ensure!(text.contains(wanted), "it does not contain `{}`{}", printable(wanted), status());
        }
        self.masked(response)
    }

    pub(crate) fn masked(&self, response: &[u8]) -> Result<Vec<u8>> {
        let mut text = response.to_vec();
        for pattern in &self.volatile {
            text = with_masks(&text, pattern).with_context(|| format!("could not match `{}`", pattern.as_str()))?;
        }
        Ok(text)
    }
}

fn with_masks(text: &[u8], pattern: &Regex) -> Result<Vec<u8>> {
    let mut masked = Vec::with_capacity(text.len());
    let mut done = 0;
    for found in pattern.find_iter(text) {
        let found = found?;
        // `\K` in an assertion can make a match start before the last one's end.
        masked.extend(text.get(done..found.start()).unwrap_or_default());
        masked.extend(MASK);
        done = found.end();
    }
    masked.extend(&text[done..]);
    Ok(masked)
}

/// The `Status` header, which a response has first unless it is 200.
pub(crate) fn status_line(response: &[u8]) -> Option<String> {
    let line = response.split(|&byte| byte == b'\r').next()?;
    line.starts_with(b"Status: ").then(|| printable(&String::from_utf8_lossy(line)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamped(clocks: &[u64], text: &str) -> String {
        format!("\njitlab-request {}\n{text}", String::from_iter(clocks.iter().map(|clock| format!("{clock:016x}"))))
    }

    #[test]
    fn stamps_part_the_responses_and_time_all_but_the_last() {
        let output = [stamped(&[10, 0, 0], "a\n"), stamped(&[300, 7, 9], ""), stamped(&[350, 8, 9], "c")].concat();
        let responses = split(output.as_bytes(), 3).unwrap();
        assert_eq!(Vec::from_iter(responses.iter().map(|each| each.text)), [&b"a\n"[..], b"", b"c"]);
        let expected = [("wall_ns", vec![290, 50]), ("jit_compile_ns", vec![7, 1]), ("php_compile_ns", vec![9, 0])];
        assert_eq!(times(&responses), expected);

        let of_php = [stamped(&[10], "a"), stamped(&[30], "a")].concat();
        assert_eq!(times(&split(of_php.as_bytes(), 2).unwrap()), [("wall_ns", vec![20])]);
    }

    #[test]
    fn a_missing_response_or_stray_output_is_a_failure() {
        let error = |output: &str| split(output.as_bytes(), 2).err().unwrap().to_string();
        let one = stamped(&[1], "a");
        assert_eq!(error(&one), "it gave 1 response, instead of 2");
        assert_eq!(error(&format!("Warning: x\n{one}{one}")), "it printed before the script began: Warning: x");
        assert!(error("a").starts_with("it served no request"));
    }

    #[test]
    fn a_pattern_masks_each_match_and_stops_at_either_kind_of_line_end() {
        let volatile = ["^Date: .*$", r"took \K\d+"].map(|text| pattern(text).unwrap()).into();
        let masked = Request { volatile, ..Request::default() }.masked(b"Date: now\r\nA: b\r\n\r\ntook 1\ntook 22");
        assert_eq!(masked.unwrap(), b"<volatile>\r\nA: b\r\n\r\ntook <volatile>\ntook <volatile>");
    }
}
