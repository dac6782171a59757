//! What each trial came to. The lab sees both hosts, so it need infer nothing, wherever the user's capture is taken.

use std::{collections::HashMap, net::SocketAddr};

use crate::{
    base::{error::Result, units::Nanos},
    capture::{self, Connection},
    model::trace::{Outcome, Timing, Trace, Vantage},
    tls::dissect::{KeyLog, Progress},
};

/// What one host saw of each connection.
pub(super) struct View(HashMap<SocketAddr, HostRecord>);

struct HostRecord {
    /// Since the Unix epoch.
    started: Nanos,
    outcome: Outcome,
    has_staple: bool,
}

impl View {
    pub(super) fn of(capture: &[u8], vantage: Vantage, rtt: Nanos) -> Result<Self> {
        let mut seen = HashMap::new();
        capture::read(capture, KeyLog::default(), |connection: Connection| {
            let packets = connection.packets.into_iter().map(|sighting| sighting.packet).collect();
            let mut outcome = Outcome::of(&connection.handshake, &Trace { vantage, packets }, rtt);
            if connection.tls.progress < Progress::ServerFlight {
                outcome.withhold_times();
            }
            seen.insert(
                connection.client,
                HostRecord { started: connection.started, outcome, has_staple: connection.tls.staple.is_some() },
            );
        })?;
        Ok(Self(seen))
    }

    /// Whether a whole server flight came without an OCSP response.
    pub(super) fn misses_a_staple(&self) -> bool {
        self.0.values().any(|seen| seen.outcome.timing.handshake.is_some() && !seen.has_staple)
    }
}

/// The time to the server's flight as the client saw it, and the rest as the server did.
pub(super) fn merged(client: SocketAddr, is_complete: bool, at_client: &View, at_server: &View) -> Outcome {
    let Some((near, far)) = at_client.0.get(&client).zip(at_server.0.get(&client)) else { return Outcome::default() };
    let complete = far.outcome.timing.complete.filter(|_| is_complete);
    let timing = Timing {
        complete: complete.map(|time| (far.started + time).saturating_sub(near.started)),
        ..near.outcome.timing
    };
    // A wait for an ACK shows only at the host that waited.
    Outcome { timing, round_trips: near.outcome.round_trips.max(far.outcome.round_trips), ..far.outcome.clone() }
}
