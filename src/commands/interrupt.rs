//! Ctrl-C: put off while temporary files exist, of which one may hold a private key, and taken as the end of a pipe.

use std::{
    io::{self, Cursor, Read},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use signal_hook::{consts, flag, low_level};

#[cfg(unix)]
const SIGNALS: [i32; 4] = [consts::SIGINT, consts::SIGTERM, consts::SIGHUP, consts::SIGQUIT];
#[cfg(not(unix))]
const SIGNALS: [i32; 2] = [consts::SIGINT, consts::SIGTERM];

#[derive(Default)]
struct Handlers {
    guards: AtomicUsize,
    may_stop: Arc<AtomicBool>,
    /// The signal that came meanwhile.
    pending: Arc<AtomicUsize>,
}

static HANDLERS: LazyLock<Handlers> = LazyLock::new(|| {
    let handlers = Handlers::default();
    for signal in SIGNALS {
        // Without a handler the file is still written.
        let _ = flag::register_conditional_default(signal, handlers.may_stop.clone());
        let _ = flag::register_usize(signal, handlers.pending.clone(), signal as usize);
    }
    handlers
});

/// While one exists, a signal that would end the process waits.
pub(super) struct Uninterrupted(());

impl Uninterrupted {
    pub(super) fn begin() -> Self {
        HANDLERS.guards.fetch_add(1, SeqCst);
        HANDLERS.may_stop.store(false, SeqCst);
        Self(())
    }

    /// Whether a signal is waiting, so that long work should stop and clean up.
    pub(super) fn is_waiting(&self) -> bool {
        HANDLERS.pending.load(SeqCst) != 0
    }
}

impl Drop for Uninterrupted {
    fn drop(&mut self) {
        if HANDLERS.guards.fetch_sub(1, SeqCst) == 1 {
            HANDLERS.may_stop.store(true, SeqCst);
            if let signal @ 1.. = HANDLERS.pending.load(SeqCst) {
                let _ = low_level::emulate_default_handler(signal as i32);
            }
        }
    }
}

/// A pipe that ends at Ctrl-C or SIGTERM, so that what came through it can still be reported.
pub(super) struct UntilInterrupted {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    deadline: Option<Instant>,
    _guard: Uninterrupted,
}

impl UntilInterrupted {
    /// The writer gets the same Ctrl-C, and has this long to empty its buffer and close the pipe.
    const GRACE: Duration = Duration::from_millis(500);
    const POLL: Duration = Duration::from_millis(50);
    /// A pipe on Linux holds this much.
    const CHUNK: usize = 64 << 10;
    const WAITING_CHUNKS: usize = 16;

    /// A read that waits cannot be called off, so another thread does the reading.
    pub(super) fn new(mut pipe: impl Read + Send + 'static) -> Self {
        let (guard, (sender, chunks)) = (Uninterrupted::begin(), mpsc::sync_channel(Self::WAITING_CHUNKS));
        thread::spawn(move || {
            let mut buffer = vec![0; Self::CHUNK];
            loop {
                let chunk = match pipe.read(&mut buffer) {
                    Ok(0) => break,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.map(|length| buffer[..length].to_vec()),
                };
                if sender.send(chunk).is_err() {
                    break;
                }
            }
        });
        Self { chunks, chunk: Cursor::default(), deadline: None, _guard: guard }
    }
}

impl Read for UntilInterrupted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            if HANDLERS.pending.load(SeqCst) != 0
                && Instant::now() >= *self.deadline.get_or_insert_with(|| Instant::now() + Self::GRACE)
            {
                break;
            }
            match self.chunks.recv_timeout(Self::POLL) {
                Ok(chunk) => self.chunk = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.chunk.read(buffer)
    }
}

/// The signal has done its work. The next one ends the process.
impl Drop for UntilInterrupted {
    fn drop(&mut self) {
        let take = |signal: i32| HANDLERS.pending.compare_exchange(signal as usize, 0, SeqCst, SeqCst).is_ok();
        if take(consts::SIGINT) || take(consts::SIGTERM) {
            super::emit::note("Interrupted: this report covers what was read so far.");
        }
    }
}
