//! Numbers and stamps in small text files.

use super::Parsed;
use crate::{Error, Result};
use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';
pub(crate) const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
/// Stamps stay within this many seconds of zero, so that their differences fit 64 bits of nanoseconds.
const MAX_SECONDS: f64 = 4.6e9;
const MAX_QUOTED_CHARACTERS: usize = 60;
/// The most bytes in a file that is read whole, such as settings.
pub(super) const MAX_WHOLE_BYTES: u64 = 4 << 20;
/// The most bytes in a file that is read by the line, such as poses, and in one line of any file.
const MAX_LINED_BYTES: u64 = 1 << 30;
pub(super) const MAX_LINE_BYTES: u64 = 1 << 20;

/// A text file, without the byte order mark that some editors put first.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_WHOLE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::file(path, error))? as u64 > MAX_WHOLE_BYTES {
        return Err(too_large(path, MAX_WHOLE_BYTES));
    }
    decode(&bytes).map(Cow::into_owned).map_err(|cause| Error::file(path, cause))
}

/// Bytes that are not UTF-8 do no harm in a comment, and elsewhere make a word that is refused.
fn decode(bytes: &[u8]) -> Parsed<Cow<'_, str>> {
    if bytes.contains(&0) {
        return Err("this is not UTF-8 text; save the file in UTF-8".into());
    }
    Ok(String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)))
}

fn too_large(path: &Path, limit: u64) -> Error {
    Error::file(path, format!("the file is past the limit of {} MiB; check that it is the right one", limit >> 20))
}

/// Visits every line that is not blank, trimmed. An error gets the line's number.
pub(super) fn read_lines(path: &Path, mut visit: impl FnMut(&str) -> Parsed<()>) -> Result<()> {
    let failed = |error| Error::file(path, error);
    let file = File::open(path).map_err(failed)?;
    if file.metadata().map_err(failed)?.len() > MAX_LINED_BYTES {
        return Err(too_large(path, MAX_LINED_BYTES));
    }
    let (mut reader, mut bytes, mut number) = (BufReader::new(file), Vec::new(), 0);
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).map_err(failed)? > 0 {
        let at = |number: usize, cause| Error::file(path, format!("line {number}: {cause}"));
        if bytes.len() as u64 == MAX_LINE_BYTES {
            return Err(at(number + 1, format!("it is past the limit of {} MiB", MAX_LINE_BYTES >> 20)));
        }
        for line in decode(&bytes).map_err(|cause| at(number + 1, cause))?.trim_end().split('\r').map(str::trim) {
            number += 1;
            if !line.is_empty() {
                visit(line).map_err(|cause| at(number, cause))?;
            }
        }
        bytes.clear();
    }
    Ok(())
}

/// Parses the [`words`] of every line that has any and is not a `#` comment.
pub(super) fn read_rows<T>(path: &Path, mut parse: impl FnMut(&[&str]) -> Parsed<T>) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    read_lines(path, |line| {
        let words = words(line);
        if !line.starts_with('#') && !words.is_empty() {
            rows.push(parse(&words)?);
        }
        Ok(())
    })?;
    Ok(rows)
}

/// A line's values, up to any `#` comment. Spaces, tabs, semicolons or commas separate them.
pub(super) fn words(line: &str) -> Vec<&str> {
    let line = line.split('#').next().unwrap_or_default().trim_end_matches([',', ';', ' ', '\t']);
    // A comma inside a word may be a decimal comma, which is better refused than taken for a separator.
    let words: Vec<&str> = if line.contains(';') {
        line.split(';').collect()
    } else if line.contains(char::is_whitespace) || line.matches(',').count() < 2 {
        line.split_whitespace().map(|word| word.trim_end_matches(',')).collect()
    } else {
        line.split(',').collect()
    };
    words.into_iter().map(|word| word.trim().trim_matches('"')).collect()
}

/// Whether these are not values, but a header, a title or a comment. A title may hold a number or two.
pub(super) fn is_heading(words: &[&str]) -> bool {
    let is_number = |word: &&&str| word.parse::<f64>().or_else(|_| word.replace(',', ".").parse()).is_ok();
    !words.first().as_ref().is_some_and(is_number) && words.iter().filter(is_number).count() < 3
}

/// The names in a header, which may be written as a comment, and may hold units.
pub(super) fn column_names(line: &str) -> Vec<&str> {
    let names = line.trim_start_matches(['#', '%', ' ']);
    match [';', '\t', ','].into_iter().find(|&separator| names.contains(separator)) {
        Some(separator) => names.trim_end_matches(separator).split(separator).collect(),
        None => names.split_whitespace().filter(|word| !word.starts_with(['[', '(']) && !word.ends_with(':')).collect(),
    }
}

/// A column's name in lower case, without its unit and its punctuation.
pub(super) fn letters_of(name: &str) -> String {
    let bare = name.split(['[', '(']).next().unwrap_or_default();
    bare.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect()
}

pub(super) fn names_time(letters: &str) -> bool {
    ["t", "ts", "sec", "secs", "seconds"].contains(&letters)
        || letters.starts_with("time")
        || letters.ends_with("stamp")
}

/// The first column that has each of the roles 0 to `N - 1`, if all are there.
pub(super) fn places_of<const N: usize>(roles: &[Option<usize>]) -> Option<[usize; N]> {
    let places: Option<Vec<_>> = (0..N).map(|role| roles.iter().position(|&found| found == Some(role))).collect();
    places?.try_into().ok()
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
