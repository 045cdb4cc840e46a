//! The signals that end a run. This is all in the command that differs between systems.

use std::io;

use tokio::sync::oneshot;

/// The exit code.
pub const INTERRUPTED: u8 = 130;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    CtrlC,
    #[cfg(unix)]
    Terminate,
}

/// Answers at the first Ctrl-C or request to terminate, so that the run can end in good order.
///
/// A second one, or one after the receiver is dropped, ends the process at once: it may be stuck
/// writing to a full pipe.
pub fn watch() -> oneshot::Receiver<Interruption> {
    let (notice, interruption) = oneshot::channel();
    // If this fails, signals keep their usual effect, which is just as safe.
    let _ = tokio::runtime::Builder::new_current_thread().enable_io().build().and_then(|runtime| {
        let mut next_signal = runtime.block_on(async { listen() })?;
        std::thread::Builder::new().spawn(move || {
            if notice.send(runtime.block_on(next_signal())).is_ok() {
                runtime.block_on(next_signal());
            }
            std::process::exit(INTERRUPTED.into())
        })
    });
    interruption
}

#[cfg(unix)]
fn listen() -> io::Result<impl AsyncFnMut() -> Interruption> {
    use tokio::signal::unix::{SignalKind, signal};

    // With a handler, a limit on file sizes is an error from `write` and not a silent death.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => Interruption::CtrlC,
            _ = terminate.recv() => Interruption::Terminate,
        }
    })
}

#[cfg(windows)]
fn listen() -> io::Result<impl AsyncFnMut() -> Interruption> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move || {
        interrupt.recv().await;
        Interruption::CtrlC
    })
}
