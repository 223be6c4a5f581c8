//! Stamps in the names of scan files, which natural order gets wrong where their decimals differ in number.

use crate::io::text::{self, NANOSECONDS_PER_SECOND};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

/// Unix time in seconds has this many digits. A shorter whole number is more likely an index.
const EPOCH_DIGITS: usize = 10;
/// Unix time from 2001 on, in nanoseconds, as far as stamps may go.
const EPOCH: RangeInclusive<i64> = 1_000_000_000 * NANOSECONDS_PER_SECOND..=4_600_000_000 * NANOSECONDS_PER_SECOND;
/// Numbers are stamps only if they usually lie these nanoseconds apart: from 250 Hz to one an hour.
const PERIODS: RangeInclusive<i64> = 4_000_000..=3600 * NANOSECONDS_PER_SECOND;
/// Milliseconds, microseconds and nanoseconds, by their number of decimals.
const SUBSECOND_DIGITS: [usize; 3] = [3, 6, 9];

/// A number in a name: `12`, `12.5`, or Unix seconds or a date and time with a fraction after `.`, `_` or `-`.
#[derive(Clone)]
struct Number<'a> {
    /// The text before it.
    prefix: &'a str,
    whole: String,
    fraction: &'a str,
    has_point: bool,
    is_date: bool,
}

impl<'a> Number<'a> {
    /// The one in the name that looks most like a time, and otherwise the last.
    fn in_name(path: &'a Path) -> Option<Self> {
        let digits = |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let stem = path.file_stem()?.to_str()?;
        let (mut rest, mut numbers) = (stem, Vec::new());
        while let Some(start) = rest.find(|character: char| character.is_ascii_digit()) {
            let (prefix, (whole, after)) = (&stem[..stem.len() - rest.len() + start], digits(&rest[start..]));
            let date = date_in_seconds(&rest[start..]);
            let (is_date, (whole, after)) = (date.is_some(), date.unwrap_or((whole.to_owned(), after)));
            let separators: &[char] = if whole.len() == EPOCH_DIGITS { &['.', ',', '_', '-'] } else { &['.', ','] };
            let (fraction, beyond) = after.strip_prefix(separators).map_or(("", after), digits);
            // After a date, a longer number or one with decimals of its own is another time.
            let is_apart = is_date && (fraction.len() > 9 || beyond.starts_with('.'));
            let (fraction, beyond) = if is_apart { ("", after) } else { (fraction, beyond) };
            let has_point = after.starts_with(['.', ',']) && !fraction.is_empty();
            numbers.push(Self { prefix, whole, fraction, has_point, is_date });
            rest = beyond;
        }
        let is_bare_date = |number: &Self| number.is_date && number.fraction.is_empty();
        numbers.into_iter().max_by_key(|it| (it.is_long() && !is_bare_date(it), it.has_point, it.is_date))
    }

    fn is_long(&self) -> bool {
        self.whole.trim_start_matches('0').len() >= EPOCH_DIGITS
    }

    /// Seconds, with zeros before the fraction until it has `width` digits.
    fn in_seconds(&self, width: usize) -> Option<i64> {
        text::stamp(&format!("{}.{:0>width$}0", self.whole, self.fraction)).ok()
    }

    fn in_units_of(&self, nanoseconds: i64) -> Option<i64> {
        self.whole.parse::<i64>().ok()?.checked_mul(nanoseconds)
    }
}

/// The Unix time of the `2024-01-31_12-00-59` or `20240131T120059` that `text` starts with, and what follows it.
fn date_in_seconds(text: &str) -> Option<(String, &str)> {
    let (mut rest, mut date) = (text, String::new());
    for (width, mark) in [(4, '-'), (2, '-'), (2, 'T'), (2, ':'), (2, ':'), (2, 'Z')] {
        let (part, after) =
            rest.strip_prefix(['-', '_', ':', '.', 'T', ' ']).unwrap_or(rest).split_at_checked(width)?;
        date.extend(part.chars().chain([mark]));
        rest = after;
    }
    let seconds = humantime::parse_rfc3339(&date).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs();
    // Unix time in nanoseconds may begin like a date, from 2032 on.
    (!rest.starts_with(|character: char| character.is_ascii_digit())).then(|| (seconds.to_string(), rest))
}

/// What the files of one scan in different formats have in common.
pub(super) fn identity(path: &Path) -> String {
    match Number::in_name(path).filter(|number| !number.is_date) {
        Some(number) => format!("{}.{}", number.whole.trim_start_matches('0'), number.fraction),
        None => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

/// Where the names are stamps, the files in their order, and the stamps. Otherwise the files as they are.
pub(super) fn in_time_order(files: Vec<PathBuf>) -> (Vec<PathBuf>, Option<Vec<i64>>) {
    let read = |is_wanted: fn(&Number) -> bool| {
        let numbers: Vec<_> = files.iter().map(|file| Number::in_name(file).filter(is_wanted)).collect();
        let stamps = stamps_of(&numbers.iter().flatten().cloned().collect::<Vec<_>>())?;
        (stamps.len() * 2 > files.len()).then_some((numbers, stamps))
    };
    // Among Unix times a short number is a stray, while a clock that starts at zero passes through every length.
    let in_epoch = read(|number| number.is_long()).filter(|(_, stamps)| stamps.iter().all(|it| EPOCH.contains(it)));
    let Some((numbers, stamps)) = in_epoch.or_else(|| read(|_| true)) else { return (files, None) };

    let (scans, others): (Vec<_>, Vec<_>) = files.iter().zip(&numbers).partition(|(_, number)| number.is_some());
    if let [(first, _), more @ ..] = others.as_slice() {
        let more = if more.is_empty() { String::new() } else { format!(", with {} more", more.len()) };
        tracing::warn!(
            "{}: the scans are named by their stamps, and this is not; it is left out{more}",
            first.display()
        );
    }
    let mut scans: Vec<_> = scans.into_iter().map(|(file, _)| file).zip(numbers.iter().flatten()).zip(stamps).collect();
    // A short number may be only the last part of a time, as in `12-00-59.5`, so what stands before it comes first.
    scans.sort_by_key(|&(_, stamp)| stamp);
    if !scans.iter().all(|(_, stamp)| EPOCH.contains(stamp)) {
        scans.sort_by(|((_, a), _), ((_, b), _)| natord::compare(a.prefix, b.prefix));
    }
    let (files, stamps): (_, Vec<_>) = scans.into_iter().map(|((file, _), stamp)| (file.clone(), stamp)).unzip();
    (files, stamps.is_sorted().then_some(stamps))
}

/// The reading of the numbers that gives the steadiest rate, among those that give a lidar's.
fn stamps_of(numbers: &[Number]) -> Option<Vec<i64>> {
    let read = |stamp: &dyn Fn(&Number) -> Option<i64>| numbers.iter().map(stamp).collect::<Option<Vec<_>>>();
    let width = numbers.iter().map(|number| number.fraction.len()).max()?;
    let readings = if width == 0 && numbers.iter().any(|number| number.is_date) {
        // A date in whole seconds tells when the file was saved.
        [None, None]
    } else if width == 0 {
        let in_epoch = |unit| read(&|number| number.in_units_of(unit).filter(|stamp| EPOCH.contains(stamp)));
        // A clock that counts from boot can be told only in nanoseconds.
        let since_boot = read(&|number| number.in_units_of(1).filter(|stamp| stamp < EPOCH.start()));
        [[NANOSECONDS_PER_SECOND, 1_000_000, 1000, 1].into_iter().find_map(in_epoch), since_boot]
    } else {
        let is_subsecond = SUBSECOND_DIGITS.contains(&width);
        let has_points = numbers.iter().filter(|number| number.has_point).count() * 2 >= numbers.len();
        // Printing seconds and nanoseconds as two whole numbers drops the zeros after the point, not those at the end.
        let is_unpadded = numbers.iter().all(|number| number.fraction == "0" || !number.fraction.starts_with('0'));
        // Unlike decimals, an index only grows from one second to the next.
        let index = |number: &Number| number.fraction.parse::<u64>().ok();
        let has_seconds = numbers.windows(2).any(|two| two[0].whole != two[1].whole && index(&two[1]) < index(&two[0]));
        [(has_points || is_subsecond || has_seconds, 0), (is_subsecond && is_unpadded, width)]
            .map(|(applies, width)| read(&|number| number.in_seconds(width)).filter(|_| applies))
    };
    let rated = readings.into_iter().flatten().filter_map(|stamps| Some((unsteadiness(&stamps, numbers)?, stamps)));
    rated.min_by_key(|&(unsteadiness, _)| unsteadiness).map(|(_, stamps)| stamps)
}

/// How far the gaps are from their median, in all. `None` if these cannot be the stamps of scans.
fn unsteadiness(stamps: &[i64], numbers: &[Number]) -> Option<u64> {
    let mut sorted: Vec<_> = stamps.iter().zip(numbers.iter().map(|number| (&number.whole, number.fraction))).collect();
    sorted.sort_by_key(|&(stamp, _)| stamp);
    sorted.dedup();
    let mut gaps: Vec<_> = sorted.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    gaps.sort_unstable();
    let period = *gaps.get(gaps.len() / 2)?;
    // `1.1` beside `1.10` is a series and an index.
    (gaps[0] > 0 && PERIODS.contains(&period))
        .then(|| gaps.iter().map(|gap| gap.abs_diff(period)).fold(0, u64::saturating_add))
}

#[cfg(test)]
mod tests {
    use super::{PathBuf, in_time_order};

    /// The stamps found in names that are given in their true order, as milliseconds after the first.
    fn milliseconds(names: &str) -> Option<Vec<i64>> {
        let files: Vec<PathBuf> = names.split(' ').map(|name| format!("{name}.ply").into()).collect();
        let mut listed = files.clone();
        listed.sort_by(|a, b| crate::io::folder::compare(a, b));
        let (sorted, stamps) = in_time_order(listed);
        assert_eq!(sorted, files);
        stamps.map(|stamps| stamps.iter().map(|stamp| (stamp - stamps[0]) / 1_000_000).collect())
    }

    #[test]
    fn stamps_are_found_however_they_are_spelt() {
        for names in [
            "1700000000.85 1700000000.9 1700000000.95 1700000001.0 1700000001.05",
            "os64_0.85 os64_0.9 os64_0.95 os64_1 os64_1.05",
            "7_1700000000.85_a 8_1700000000.9_a 9_1700000000.95_a 10_1700000001_a 11_1700000001.05_a",
            "1700000000.900000000 1700000000.950000000 1700000001.0 1700000001.50000000 1700000001.100000000",
            "1700000000_900000 1700000000_950000 1700000001_000000 1700000001_050000 1700000001_100000",
            "1700000000900 1700000000950 1700000001000 1700000001050 1700000001100",
            "n015-2018-07-24+0800__TOP__1532402927600000.pcd n015-2018-07-24+0800__TOP__1532402927650000.pcd \
             a1532402927700000 b1532402927750000 1532402927800000",
            "1700000000000000000 1700000000050000000 1700000000100000000 1700000000150000000 1700000000200000000",
            "900000000 950000000 1000000000 1050000000 1100000000",
            "0,85 0,9 0,95 1 1,05",
            "1700000000_85 1700000000_9 1700000000_95 1700000001_0 1700000001_05",
            "20240131_120000_0.85 20240131_120000_0.9 20240131_120000_0.95 20240131_120000_1.0 20240131_120000_1.05",
            "2024-01-31_23-59-59.85 2024-01-31_23-59-59.9 2024-01-31_23-59-59.95 2024-02-01_00-00-00 \
             2024-02-01_00-00-00.05",
            "a_20240131T120059_900 a_20240131T120059_950 a_20240131T120100_000 a_20240131T120100_050 \
             a_20240131T120100_100",
        ] {
            assert_eq!(milliseconds(names), Some(vec![0, 50, 100, 150, 200]), "{names}");
        }
    }

    #[test]
    fn the_last_part_of_a_time_orders_scans_only_within_the_rest() {
        for names in [
            "12-00-59.8 12-00-59.95 12-01-00.1 12-01-00.25 12-01-00.4",
            "995_500000000 995_750000000 996_0 996_250000000 996_500000000",
            "first_0.1 first_0.25 first_0.4 second_0.1 second_0.25",
        ] {
            assert_eq!(milliseconds(names), None, "{names}");
        }
    }

    #[test]
    fn counters_are_not_taken_for_stamps() {
        for names in [
            "0000000000 0000000001 0000000002",
            "100 200 300",
            "1.1 1.2 1.9 1.10 1.11",
            "scan1.001 scan1.002 scan1.003",
            "1700000000_1 1700000000_2 1700000000_30",
            "1700000000_000001 1700000000_000002",
            "1700000000_1 1700000000_2 1700000001_3 1700000001_10",
            "1700000000000_1 1700000000000_2",
            "20230101_120000_1 20230101_120000_2 20230101_120000_10",
            "20230101_120000_frame1 20230101_120000_frame2 20230101_120000_frame10",
            "20230101120000 20230101120001",
            "2023010112_1 2023010112_2",
            "v1.2_scan1 v1.2_scan2 v1.2_scan10",
        ] {
            assert_eq!(milliseconds(names), None, "{names}");
        }
    }
}
