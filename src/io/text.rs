//! Numbers and stamps in small text files.

use super::Parsed;
use crate::{Error, Result};
use std::path::Path;

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';
pub(crate) const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
/// Stamps stay within this many seconds of zero, so that their differences fit 64 bits of nanoseconds.
const MAX_SECONDS: f64 = 4.6e9;
const MAX_QUOTED_CHARACTERS: usize = 60;

/// A text file, without the byte order mark that some editors put first.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
    Ok(text.trim_start_matches(BYTE_ORDER_MARK).to_owned())
}

/// Parses the words of every line that is neither blank nor a `#` comment. Spaces, tabs or commas separate them.
pub(super) fn read_rows<T>(path: &Path, mut parse: impl FnMut(&[&str]) -> Parsed<T>) -> Result<Vec<T>> {
    let text = read_text(path)?;
    let lines = text.lines().map(str::trim).zip(1..);
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| parse(&words(line)).map_err(|cause| Error::file(path, format!("line {number}: {cause}"))))
        .collect()
}

fn words(line: &str) -> Vec<&str> {
    // A comma inside a word may be a decimal comma, which is better refused than taken for a separator.
    if line.contains(char::is_whitespace) || line.matches(',').count() < 2 {
        line.split_whitespace().map(|word| word.trim_end_matches(',')).collect()
    } else {
        line.split(',').collect()
    }
}

pub(super) fn number(word: &str) -> Parsed<f64> {
    word.parse().map_err(|_| {
        let remedy =
            if word.contains(',') { "; write decimals with a point, and put spaces between values" } else { "" };
        format!("{} is not a number{remedy}", quoted(word))
    })
}

/// Seconds as nanoseconds. Plain decimals are exact, where f64 would round a Unix time to 240 ns.
pub(super) fn stamp(word: &str) -> Parsed<i64> {
    let seconds = number(word)?;
    if !(-MAX_SECONDS..MAX_SECONDS).contains(&seconds) {
        return Err(format!("{} is not a time in seconds", quoted(word)));
    }
    let nanoseconds = |seconds: f64| (seconds * NANOSECONDS_PER_SECOND as f64).round() as i64;
    let exact = word.find('.').filter(|_| !word.contains(['e', 'E'])).and_then(|point| {
        let (whole, fraction) = (word[..point].parse::<i64>().ok()?, word[point..].parse::<f64>().ok()?);
        Some(whole * NANOSECONDS_PER_SECOND + nanoseconds(fraction.copysign(seconds)))
    });
    Ok(exact.unwrap_or(seconds as i64 * NANOSECONDS_PER_SECOND + nanoseconds(seconds.fract())))
}

/// Nanoseconds as seconds, exactly.
pub(crate) fn format_stamp(stamp: i64) -> String {
    let (sign, second) = (if stamp < 0 { "-" } else { "" }, NANOSECONDS_PER_SECOND as u64);
    format!("{sign}{}.{:09}", stamp.unsigned_abs() / second, stamp.unsigned_abs() % second)
}

/// Text from a file, made short and printable for a message.
pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", text.chars().take(MAX_QUOTED_CHARACTERS).flat_map(char::escape_debug).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::{format_stamp, stamp};

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn stamps_survive_text_exactly(nanoseconds in -4_000_000_000_000_000_000_i64..4_000_000_000_000_000_000, shift in 0..60) {
            assert_eq!(stamp(&format_stamp(nanoseconds >> shift)), Ok(nanoseconds >> shift));
        }
    }

    #[test]
    fn stamps_are_read_as_people_write_them() {
        assert_eq!(
            ["1.037359e-01", ".5", "7", "2."].map(|word| stamp(word).unwrap()),
            [103_735_900, 500_000_000, 7_000_000_000, 2_000_000_000]
        );
        assert!(["nan", "inf", "1690309709285305600", "0,1"].iter().all(|word| stamp(word).is_err()));
    }
}
