//! The progress bar.

use indicatif::{ProgressBar, ProgressStyle};

/// A bar on stderr that counts `unit`s. It stays hidden where stderr is not a terminal.
pub(super) fn bar(total: Option<u64>, unit: &str) -> anyhow::Result<ProgressBar> {
    let template = match total {
        Some(_) => format!("{{wide_bar}} {{pos}}/{{len}} {unit}, {{eta}} left"),
        None => format!("{{spinner}} {{pos}} {unit}, {{elapsed}}"),
    };
    Ok(total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(ProgressStyle::with_template(&template)?))
}
