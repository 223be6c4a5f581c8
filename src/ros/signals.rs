//! The signals that end a node in good order.

use futures::future;
use std::io;
use tokio::signal::unix::{SignalKind, signal};

/// Resolves at the first of them. Later ones are ignored, since `ros2 launch` repeats the terminal's Ctrl-C.
///
/// It must be called inside a runtime.
pub(super) fn stop() -> io::Result<impl Future<Output = ()>> {
    let hang_up = Some(SignalKind::hangup()).filter(|&kind| !is_ignored(kind));
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hang_up);
    let mut signals = kinds.map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// As under `nohup`, which a handler would undo.
fn is_ignored(kind: SignalKind) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| (mask >> (kind.as_raw_value() - 1)) & 1 == 1)
}
