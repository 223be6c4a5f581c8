//! The progress bar, and Ctrl-C as a request to stop early.

use indicatif::{ProgressBar, ProgressStyle};
use std::sync::atomic::{AtomicBool, Ordering};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A bar on stderr that counts `unit`s. It stays hidden where stderr is not a terminal.
pub(super) fn bar(total: Option<u64>, unit: &str) -> anyhow::Result<ProgressBar> {
    let template = match total {
        Some(_) => format!("{{wide_bar}} {{pos}}/{{len}} {unit}, {{eta}} left"),
        None => format!("{{spinner}} {{pos}} {unit}, {{elapsed}}"),
    };
    Ok(total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(ProgressStyle::with_template(&template)?))
}

/// From here on Ctrl-C only sets [`interrupted`], so that the results so far can be written.
pub(super) fn catch_interrupt() -> anyhow::Result<()> {
    Ok(ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed))?)
}

pub(super) fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}
