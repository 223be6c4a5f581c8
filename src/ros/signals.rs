//! The signals that end a node in good order.

use futures::future;
use std::io;
use tokio::signal::unix::{SignalKind, signal};

/// Resolves at the first of them. Later ones are ignored, since `ros2 launch` repeats the terminal's Ctrl-C.
///
/// It must be called inside a runtime.
pub(super) fn stop() -> io::Result<impl Future<Output = ()>> {
    let hang_up = Some(SignalKind::hangup()).filter(|_| !crate::cli::signals::is_hangup_ignored());
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hang_up);
    let mut signals = kinds.map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}
