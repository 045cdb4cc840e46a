//! The signals that end a run. This is all in the command that differs between systems.

/// Listens from now on, and completes at Ctrl-C or at a request to terminate.
#[cfg(unix)]
pub fn interruption() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};

    // With a handler, a limit on file sizes is an error from `write` and not a silent death.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())));
    let signals = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()));
    async move {
        let (Ok(mut interrupt), Ok(mut terminate)) = signals else {
            return std::future::pending().await;
        };
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(not(unix))]
pub async fn interruption() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
