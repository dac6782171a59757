//! What one connection costs, from its first packet to its last. `docs/connections.md` describes the keys.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::units::{Bytes, Nanos},
    tls::App,
};

/// An application's connection, with a full handshake and with a resumed one.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct ConnectionCosts {
    pub(crate) app: App,
    pub(crate) request_bytes: Bytes,
    pub(crate) response_bytes: Bytes,
    /// The one that the flags describe: `resumed` with `--resume`, and otherwise `full`.
    #[serde(flatten)]
    pub(crate) asked: Cost,
    pub(crate) full: Cost,
    /// `None` where the client is left without a ticket that it could offer.
    pub(crate) resumed: Option<Cost>,
    /// Whether the ticket carries the client's certificate, there and back.
    pub(crate) ticket_holds_certificate: bool,
    pub(crate) reconnect_every_ms: Option<Nanos>,
    /// In 30 days.
    pub(crate) connections_per_month: Option<f64>,
}

/// One simulated connection.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Cost {
    /// In both directions, with ACKs and lost packets.
    pub(crate) ip_bytes: Bytes,
    pub(crate) client_ip_bytes: Bytes,
    pub(crate) server_ip_bytes: Bytes,
    pub(crate) packets: u32,
    pub(crate) retransmissions: u32,
    pub(crate) client_hello_bytes: Bytes,
    /// Of all NewSessionTicket messages.
    pub(crate) ticket_bytes: Bytes,
    /// Until the client holds the CONNACK, or the response's last byte. `None`: it never does.
    pub(crate) response_ms: Option<Nanos>,
    /// Its least and most over the phases of the client's timer, without random loss.
    pub(crate) response_ms_range: Option<[Nanos; 2]>,
    pub(crate) ip_bytes_per_month: Option<Bytes>,
}
