//! Stamps in the names of scan files, which natural order gets wrong where their decimals differ in number.

use crate::io::text::{self, NANOSECONDS_PER_SECOND};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// Unix time in seconds has this many digits. A shorter whole number is more likely an index.
const EPOCH_DIGITS: usize = 10;
/// Unix time from 2001 on, in nanoseconds, as far as stamps may go.
const EPOCH: RangeInclusive<i64> = 1_000_000_000 * NANOSECONDS_PER_SECOND..=4_600_000_000 * NANOSECONDS_PER_SECOND;
/// Numbers are stamps only if they usually lie these nanoseconds apart: from 250 Hz to one an hour.
const PERIODS: RangeInclusive<i64> = 4_000_000..=3600 * NANOSECONDS_PER_SECOND;
/// Milliseconds, microseconds and nanoseconds, by their number of decimals.
const SUBSECOND_DIGITS: [usize; 3] = [3, 6, 9];

/// A number in a name: `12`, `12.5`, or Unix seconds with a fraction after `_` or `-`.
#[derive(Clone, Copy, PartialEq)]
struct Number<'a> {
    whole: &'a str,
    fraction: &'a str,
    has_point: bool,
}

impl<'a> Number<'a> {
    /// The one in the name that looks most like a time, and otherwise the last.
    fn in_name(path: &'a Path) -> Option<Self> {
        let digits = |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (mut rest, mut numbers) = (path.file_stem()?.to_str()?, Vec::new());
        while let Some(start) = rest.find(|character: char| character.is_ascii_digit()) {
            let (whole, after) = digits(&rest[start..]);
            let separators: &[char] = if whole.len() == EPOCH_DIGITS { &['.', '_', '-'] } else { &['.'] };
            let (fraction, beyond) = after.strip_prefix(separators).map_or(("", after), digits);
            numbers.push(Self { whole, fraction, has_point: after.starts_with('.') && !fraction.is_empty() });
            rest = beyond;
        }
        numbers.into_iter().max_by_key(|number| (number.is_long(), number.has_point))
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

/// What the files of one scan in different formats have in common.
pub(super) fn identity(path: &Path) -> String {
    match Number::in_name(path) {
        Some(number) => format!("{}.{}", number.whole.trim_start_matches('0'), number.fraction),
        None => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

/// Where the names are stamps, the files in their order, and the stamps. Otherwise the files as they are.
pub(super) fn in_time_order(files: Vec<PathBuf>) -> (Vec<PathBuf>, Option<Vec<i64>>) {
    let read = |is_wanted: fn(&Number) -> bool| {
        let numbers: Vec<_> = files.iter().map(|file| Number::in_name(file).filter(is_wanted)).collect();
        let stamps = stamps_of(&numbers.iter().flatten().copied().collect::<Vec<_>>())?;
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
    let mut scans: Vec<_> = stamps.into_iter().zip(scans).map(|(stamp, (file, _))| (file.clone(), stamp)).collect();
    scans.sort_by_key(|&(_, stamp)| stamp);
    let (files, stamps) = scans.into_iter().unzip();
    (files, Some(stamps))
}

/// The reading of the numbers that gives the steadiest rate, among those that give a lidar's.
fn stamps_of(numbers: &[Number]) -> Option<Vec<i64>> {
    let read = |stamp: &dyn Fn(&Number) -> Option<i64>| numbers.iter().map(stamp).collect::<Option<Vec<_>>>();
    let width = numbers.iter().map(|number| number.fraction.len()).max()?;
    let readings = if width == 0 {
        let in_epoch = |unit| read(&|number| number.in_units_of(unit).filter(|stamp| EPOCH.contains(stamp)));
        // A clock that counts from boot can be told only in nanoseconds.
        let since_boot = read(&|number| number.in_units_of(1).filter(|stamp| stamp < EPOCH.start()));
        [[NANOSECONDS_PER_SECOND, 1_000_000, 1000, 1].into_iter().find_map(in_epoch), since_boot]
    } else {
        let is_subsecond = SUBSECOND_DIGITS.contains(&width);
        let has_points = numbers.iter().filter(|number| number.has_point).count() * 2 >= numbers.len();
        // Printing seconds and nanoseconds as two whole numbers drops the zeros after the point, not those at the end.
        let is_unpadded = numbers.iter().all(|number| number.fraction == "0" || !number.fraction.starts_with('0'));
        [(has_points || is_subsecond, 0), (is_subsecond && is_unpadded, width)]
            .map(|(applies, width)| read(&|number| number.in_seconds(width)).filter(|_| applies))
    };
    let rated = readings.into_iter().flatten().filter_map(|stamps| Some((unsteadiness(&stamps, numbers)?, stamps)));
    rated.min_by_key(|&(unsteadiness, _)| unsteadiness).map(|(_, stamps)| stamps)
}

/// How far the gaps are from their median, in all. `None` if these cannot be the stamps of scans.
fn unsteadiness(stamps: &[i64], numbers: &[Number]) -> Option<u64> {
    let mut sorted: Vec<_> = stamps.iter().zip(numbers).collect();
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
        ] {
            assert_eq!(milliseconds(names), Some(vec![0, 50, 100, 150, 200]), "{names}");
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
            "1700000000000_1 1700000000000_2",
            "20230101120000 20230101120001",
            "2023010112_1 2023010112_2",
            "v1.2_scan1 v1.2_scan2 v1.2_scan10",
        ] {
            assert_eq!(milliseconds(names), None, "{names}");
        }
    }
}
