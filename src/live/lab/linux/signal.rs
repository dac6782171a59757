//! How a trial's threads wait for packets and for each other.

use std::{
    io::{self, PipeReader, PipeWriter, Write},
    os::fd::{AsFd, BorrowedFd},
    time::Duration,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, ppoll},
};

/// The turning points of a trial.
pub(super) struct Signals {
    /// The client has sent its first packet.
    pub(super) started: Signal,
    /// The server holds the client's Finished.
    pub(super) completed: Signal,
    /// A peer has given up.
    pub(super) failed: Signal,
    /// The capture is over.
    pub(super) stop: Signal,
}

/// A flag that stays raised, and that `poll` can wait for beside sockets.
pub(super) struct Signal(PipeReader, PipeWriter);

impl Signals {
    pub(super) fn new() -> io::Result<Self> {
        let signal = || io::pipe().map(|(reader, writer)| Signal(reader, writer));
        Ok(Self { started: signal()?, completed: signal()?, failed: signal()?, stop: signal()? })
    }

    /// Waits for `source`, and tells whether the trial goes on.
    pub(super) fn wait_for(&self, source: PollFd<'_>, timeout: Option<Duration>) -> io::Result<bool> {
        wait(&mut [source, self.stop.raised()], timeout)?;
        Ok(!self.stop.is_raised())
    }
}

impl Signal {
    pub(super) fn raise(&self) {
        if !self.is_raised() {
            // The reader is open and the pipe is empty, so this cannot fail.
            let _ = (&self.1).write(&[1]);
        }
    }

    pub(super) fn is_raised(&self) -> bool {
        wait(&mut [self.raised()], Some(Duration::ZERO)).unwrap_or(false)
    }

    pub(super) fn raised(&self) -> PollFd<'_> {
        readable(self.0.as_fd())
    }
}

pub(super) fn readable(source: BorrowedFd<'_>) -> PollFd<'_> {
    PollFd::new(source, PollFlags::POLLIN)
}

/// Whether any of `sources` became ready in time.
pub(super) fn wait(sources: &mut [PollFd<'_>], timeout: Option<Duration>) -> io::Result<bool> {
    loop {
        match ppoll(sources, timeout.map(Into::into), None) {
            Err(Errno::EINTR) => {}
            ready => return Ok(ready? > 0),
        }
    }
}

/// `None` where a non-blocking call has nothing to do yet.
pub(super) fn if_ready<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}
