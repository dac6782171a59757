//! What EAP-TLS takes.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::units::Bytes,
    model::{
        network::Side,
        trace::{PacketKind, Trace},
    },
    scenario::{Margin, Prediction},
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Eap {
    /// Access-Requests until the Accept, the identity included, if no limit ends it sooner.
    pub(crate) requests: u32,
    pub(crate) client: EapSender,
    pub(crate) server: EapSender,
    pub(crate) margins: Vec<Margin>,
}

/// What one end sends, as far as it gets without loss.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct EapSender {
    pub(crate) fragment_size: Bytes,
    /// Its packets that hold TLS.
    pub(crate) fragments: usize,
    pub(crate) radius_sizes: Vec<Bytes>,
    /// How many of those IP fragments.
    pub(crate) ip_fragmented: usize,
}

impl Eap {
    pub(crate) fn of(prediction: &Prediction) -> Option<Self> {
        let requests = prediction.eap_requests()?;
        let (network, trace): (_, &Trace) = (prediction.network(), &prediction.ideal.trace);
        let sender = |side: Side| {
            let own = || trace.sent_by(side).filter(|it| it.kind != PacketKind::IpFragment && it.resend.is_none());
            EapSender {
                fragment_size: network.eap.fragment_size(side),
                fragments: own().filter(|packet| packet.kind == PacketKind::Data).count(),
                radius_sizes: own().map(|packet| packet.payload).collect(),
                ip_fragmented: own().filter(|packet| network.ip_fragments(packet.payload).count() > 1).count(),
            }
        };
        Some(Self {
            requests,
            client: sender(Side::Client),
            server: sender(Side::Server),
            margins: prediction.eap_margins(),
        })
    }
}
