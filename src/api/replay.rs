//! Captures.

use std::{io::Read, net::SocketAddr, time::Duration};

use crate::{
    Error,
    explain::observed,
    tasks::replay::{self, ReplayOptions, report},
    tls::dissect::KeyLog,
};

/// Reads the handshakes of a capture as `certflight replay` does, with the content of a key log if there is one.
pub fn replay(capture: impl Read, key_log: Option<&[u8]>) -> Result<Replay, Error> {
    let keys = key_log.map(KeyLog::parse).transpose()?.unwrap_or_default();
    replay::replay(capture, keys, &ReplayOptions::default()).map(Replay)
}

/// The result of [`replay`].
#[derive(Clone, Debug)]
pub struct Replay(report::Replay);

/// One connection of a capture. `None` is what the capture does not show.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CapturedHandshake {
    /// The side that opened the connection.
    pub client: SocketAddr,
    /// The other side.
    pub server: SocketAddr,
    /// As it stood on the wire: escape it before showing it.
    pub server_name: Option<String>,
    /// The payload of each segment or datagram of the server flight, as observed.
    pub server_segment_sizes: Vec<u64>,
    /// From the first packet until the client had received the server's handshake messages.
    pub observed_time: Option<Duration>,
    /// The same by the model.
    pub model_time: Option<Duration>,
    /// Whether the model gives the observed segments and time.
    pub agrees: Option<bool>,
    /// Where the time beyond the least round trips went, largest first.
    pub causes: Vec<Cause>,
}

/// A reason why a handshake was slow.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cause {
    /// A stable name, such as `nagle`.
    pub code: &'static str,
    /// What it cost.
    pub time: Duration,
    /// The evidence, as Wireshark numbers it.
    pub frames: Vec<u64>,
}

impl Replay {
    /// In the order of their first frames.
    pub fn handshakes(&self) -> impl ExactSizeIterator<Item = CapturedHandshake> {
        let cause = |cause: &observed::Cause| Cause {
            code: cause.code.name(),
            time: cause.ms.into(),
            frames: cause.frames.clone(),
        };
        self.0.handshakes.iter().map(move |entry| CapturedHandshake {
            client: entry.client,
            server: entry.server,
            server_name: entry.tls.sni.clone(),
            server_segment_sizes: super::lengths(&entry.observed.server_segment_sizes),
            observed_time: entry.observed.handshake_ms.map(Into::into),
            model_time: entry.model.handshake_ms.map(Into::into),
            agrees: entry.agrees,
            causes: entry.causes.iter().map(cause).collect(),
        })
    }

    /// What was skipped, cut short or past a limit. With any, the handshakes may not be all that the file held.
    pub fn warnings(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.capture.warnings.iter().map(|warning| warning.message.as_str())
    }

    /// Everything, as `replay --json` prints it.
    pub fn to_json(&self) -> String {
        super::json(&self.0)
    }
}
