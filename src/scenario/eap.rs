//! EAP-TLS in a scenario: what its programs ask of the client, and their limits.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Key, Plan, Prediction, Scenario, SentChains};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::{
        network::{BySide, Network, Side, Transport},
        sim,
    },
    tls::{
        Agreement, Refusal,
        program::{Counts, Limit, Limited},
    },
};

/// How near a handshake comes to one limit.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Margin {
    pub(crate) program: String,
    pub(crate) of: String,
    /// `B` or `requests`.
    pub(crate) unit: &'static str,
    pub(crate) limit: u64,
    pub(crate) needed: u64,
    #[serde(skip)]
    refusal: Option<Refusal>,
}

impl Scenario {
    pub(super) fn adopt_eap(&mut self, agreed: &Agreement, chains: &SentChains) {
        let profiles = BySide::from_fn(|side| agreed.ends[side].eap);
        let [Some(client), Some(server)] = profiles.into_array() else { return };
        self.network.eap.profiles = BySide::new(client, server);
        self.tls.tickets = self.tls.tickets.or(Some(server.tickets));
        // The server names each CA of its trust file, which holds at least the client's root.
        let top = chains.client.as_ref().and_then(|chain| chain.path().last().map(|&top| &chain.certificates()[top]));
        if let Some(top) = top.filter(|_| !self.is_given(Key::CaList)) {
            self.tls.ca_names = vec![Bytes::of(top.issuer_der())];
        }
    }

    pub(super) fn validate_eap(&self) -> Result<()> {
        let is_eap = self.network.transport == Transport::EapTls;
        let mut named = Side::BOTH.into_iter().filter_map(|side| self.programs[side].as_ref());
        let fault = match named.find(|program| program.behaviour(None).eap.is_some() != is_eap) {
            Some(program) if is_eap => {
                format!("{} has no EAP-TLS: wpa-supplicant, freeradius and hostapd do", program.title)
            }
            Some(program) => format!("{} needs --transport eap-tls", program.title),
            None if !is_eap => return Ok(()),
            None if self.client_chain.is_none() => {
                "--transport eap-tls needs --client-chain: both ends authenticate".into()
            }
            None => match [Key::App, Key::Starttls].into_iter().find(|&key| self.is_given(key)) {
                Some(key) => format!("{key} does not go with --transport eap-tls"),
                None => return Ok(()),
            },
        };
        Err(Error::usage(fault))
    }
}

impl Plan {
    /// The Access-Requests that it takes if nothing is lost and nobody gives up. `None` for another transport.
    pub(crate) fn eap_requests(&self) -> Option<u32> {
        let mut network = Network { black_hole: false, ..self.scenario.network.ideal() };
        (network.eap.drops_fragments, network.rtt) = (false, Network::default().rtt);
        (network.transport == Transport::EapTls).then(|| sim::round_trips(&self.handshake, &network))?
    }

    /// Each limit of EAP-TLS, whether it is passed or not.
    pub(crate) fn eap_margins(&self) -> Vec<Margin> {
        let Some(requests) = self.eap_requests() else { return Vec::new() };
        let of_access_point = self.scenario.network.eap.most_requests.map(|most| Limit {
            of: Limited::Requests,
            role: None,
            most: most.into(),
            counts: Counts::default(),
            error: "a failed authentication".into(),
            setting: Some("the access point's own".into()),
            varies: false,
            owner: "The access point".into(),
        });
        let own =
            Side::BOTH.map(|end| self.scenario.program(end).behaviour(None).limits.iter().map(move |it| (end, it)));
        let largest = |from| self.handshake.flights.iter().filter(|it| it.from == from).map(|it| it.bytes().0).max();
        let margin = |(end, limit): (Side, &Limit)| {
            let (of, unit, needed) = match limit.of {
                Limited::Requests => ("the authentication".into(), "requests", requests.into()),
                Limited::Flight => (format!("the {}'s flight", end.peer()), "B", largest(end.peer())?),
                Limited::OwnFlight => ("its own flight".into(), "B", largest(end)?),
                _ => return None,
            };
            let refusal = limit.on(end, &of, needed);
            Some(Margin { program: limit.owner.clone(), of, unit, limit: limit.most, needed, refusal })
        };
        own.into_iter()
            .flatten()
            .chain(of_access_point.iter().map(|it| (Side::Client, it)))
            .filter_map(margin)
            .collect()
    }

    /// Those that are not known already. A limit on requests is reached last.
    pub(super) fn past_eap(&self) -> Vec<Refusal> {
        let mut margins = self.eap_margins();
        margins.sort_by_key(|margin| (margin.unit != "B", margin.limit));
        margins.into_iter().filter_map(|margin| margin.refusal).filter(|it| !self.refusals.contains(it)).collect()
    }
}

impl Prediction {
    /// The largest RADIUS packet of `side`, if it goes in IP fragments.
    pub(crate) fn split_by_ip(&self, side: Side) -> Option<Bytes> {
        let network = Some(self.network()).filter(|network| network.transport == Transport::EapTls)?;
        let largest = self.ideal.trace.sent_by(side).map(|packet| packet.payload).max()?;
        (network.ip_fragments(largest).count() > 1).then_some(largest)
    }
}
