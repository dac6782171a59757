//! Putting off Ctrl-C while temporary files exist, of which one may hold a private key.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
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
