//! TLS secrets, gathered for a capture.

use std::sync::{Mutex, PoisonError};

use crate::tls::dissect::KeyLog;

/// Secrets in the SSLKEYLOGFILE format.
#[derive(Debug, Default)]
pub(crate) struct KeyRecorder(Mutex<String>);

impl KeyRecorder {
    /// The lines logged since the last call.
    pub(crate) fn take(&self) -> String {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The same, for the dissector.
    pub(crate) fn take_log(&self) -> KeyLog {
        let mut log = KeyLog::default();
        log.add(self.take().as_bytes());
        log
    }
}

impl rustls::KeyLog for KeyRecorder {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        let line = format!("{label} {} {}\n", hex::encode(client_random), hex::encode(secret));
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push_str(&line);
    }
}
