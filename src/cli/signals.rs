//! Ctrl-C, SIGTERM and SIGHUP: a request to stop early, or an order to stop at once.

use crate::io::temporary;
use nix::sys::signal::{self, SigSet, Signal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// `timeout` signals the process and then its group, which is one request and not two.
const ECHO: Duration = Duration::from_millis(50);

const STACK_BYTES: usize = 128 << 10;

static CAN_STOP_EARLY: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Takes the signals on a thread of their own. Call it before any other thread starts, since those inherit the mask.
pub(super) fn watch() -> anyhow::Result<()> {
    let mut signals = Signal::SIGINT | Signal::SIGTERM;
    signals.extend((!is_hangup_ignored()).then_some(Signal::SIGHUP));
    signals.thread_block()?;
    std::thread::Builder::new().name("signals".into()).stack_size(STACK_BYTES).spawn(move || {
        let mut first = None;
        while let Ok(signal) = signals.wait() {
            // A terminal that closes sends SIGHUP more than once.
            let insists = first.get_or_insert_with(Instant::now).elapsed() > ECHO && signal != Signal::SIGHUP;
            if insists || !CAN_STOP_EARLY.load(Relaxed) {
                stop_at_once(signal);
            }
            INTERRUPTED.store(true, Relaxed);
        }
    })?;
    Ok(())
}

/// From here on the first signal only sets [`interrupted`], so that the results so far can be written.
pub(super) fn allow_early_stop() {
    CAN_STOP_EARLY.store(true, Relaxed);
}

pub(super) fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// Ends by the signal itself where it can, since exit handlers may wait for a busy GPU.
fn stop_at_once(signal: Signal) -> ! {
    temporary::remove_all();
    SigSet::from(signal).thread_unblock().and_then(|()| signal::raise(signal)).ok();
    std::process::exit(128 + signal as i32)
}

/// Whether the process was started as by `nohup`, and so must outlive its terminal.
pub(crate) fn is_hangup_ignored() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask >> (Signal::SIGHUP as u32 - 1) & 1 == 1)
}
