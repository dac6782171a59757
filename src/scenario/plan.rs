//! The flights of one connection, and every reason why an end refuses it.

use std::{ops::Deref, sync::Arc};

use super::{Key, Keys, Scenario, Setting, Setup, Subject};
use crate::{
    base::{
        error::Result,
        units::{Bytes, Nanos},
    },
    model::{
        handshake::{FlightKind, Handshake, MessageKind, Stream},
        network::{QUIC_MIN_DATAGRAM, Side, Transport},
        trials::Trials,
    },
    tls::{
        self, CertificateMessage, Doubt, Refusal,
        program::{Counts, Limit, Limited, Problem},
    },
};

/// One connection, before the network delays it.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) setup: Setup,
    /// As far as it can be told after a refusal.
    pub(crate) handshake: Handshake,
    /// In the order in which they would arise.
    pub(crate) refusals: Vec<Refusal>,
    /// Why it is unknown whether it succeeds. Any refusal settles that.
    pub(crate) doubts: Vec<Doubt>,
    /// The same connection with the other libraries or versions that a program may have.
    pub(crate) alternatives: Vec<Setup>,
}

impl Deref for Plan {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl Plan {
    /// `subject` under the flags of `asked`.
    pub(crate) fn new(subject: &Arc<Subject>, asked: Scenario, keys: Keys) -> Result<Self> {
        let chains = subject.chains(&asked, keys)?;
        Self::of(Setup::new(subject, asked, chains))
    }

    pub(crate) fn of(setup: Setup) -> Result<Self> {
        Self::alone(setup)?.among_alternatives()
    }

    /// With just the programs of `setup`.
    pub(super) fn alone(setup: Setup) -> Result<Self> {
        let doubts = setup.agreed.doubts.clone();
        let mut plan =
            Self { handshake: setup.flights()?, setup, refusals: Vec::new(), doubts, alternatives: Vec::new() };
        plan.refusals =
            [plan.unusable_keys(), plan.without_quic(), plan.oversized_datagrams(), plan.agreed.refusals.clone()]
                .concat();
        for side in Side::BOTH {
            let past = [plan.past(&plan.agreed.ends[side].limits, side), plan.past_quic(side)].concat();
            plan.refusals.extend(past);
        }
        plan.refusals.extend(plan.past_eap());
        plan.weigh_versions();
        plan.weigh_probe();
        plan.doubts.extend(plan.unprobed_key().into_iter().chain(plan.lacking_certificate()));
        plan.refusals.extend(plan.forwarding());
        Ok(plan)
    }

    /// The same chains under other flags, which must not differ in one that changes a chain.
    pub(crate) fn under(&self, asked: Scenario) -> Result<Self> {
        Self::of(Setup::new(&self.subject, asked, self.chains.clone()))
    }

    /// The same chains under further settings.
    pub(crate) fn with<'a>(&self, settings: impl IntoIterator<Item = &'a Setting>) -> Result<Self> {
        self.under(self.asked.with(settings))
    }

    /// Whether both ends accept it. `None` if that is unknown.
    pub(crate) fn is_accepted(&self) -> Option<bool> {
        (!self.refusals.is_empty() || self.doubts.is_empty()).then_some(self.refusals.is_empty())
    }

    /// Whether no time is to be given. A handshake that lacks only a root keeps its figures for the day that it has one,
    /// and generic ends keep theirs past a limit, which another program may lack.
    pub(crate) fn is_refused(&self) -> bool {
        let withholds = |it: &Refusal| !it.is_of_trust() && (it.problem.is_some() || self.scenario.names_a_program());
        self.refusals.iter().any(withholds)
    }

    /// The largest message or record that `side` receives before the handshake is over.
    pub(crate) fn buffer_needed(&self, side: Side) -> Bytes {
        let flights = self.handshake.flights.iter().filter(|flight| flight.from == side.peer());
        let flights = flights.filter(|flight| flight.kind.is_handshake() || flight.kind == FlightKind::Tickets);
        let sizes = flights.flat_map(|flight| {
            flight.messages.iter().map(|message| message.length).chain(flight.records.iter().copied())
        });
        sizes.max().unwrap_or_default()
    }

    /// `trials` of this connection: if it is refused, none ends in time.
    pub(crate) fn trials(&self, trials: Trials) -> Trials {
        Trials { timeout: self.is_refused().then_some(Nanos::ZERO).or(trials.timeout), ..trials }
    }

    fn unusable_keys(&self) -> Vec<Refusal> {
        let refusal = |by: Side| {
            let reason = format!("the {by}'s key is {}, which cannot sign", tls::unusable_key(self.chain(by)?)?);
            let message = format!("No handshake is possible: {reason}. Issue the leaf with a signature key.");
            Some(Refusal::new(by, format!("any {by}"), Some(Problem::Key), reason, message))
        };
        Side::BOTH.into_iter().filter_map(refusal).collect()
    }

    fn without_quic(&self) -> Vec<Refusal> {
        let needs_own = self.scenario.network.transport == Transport::Quic && !self.scenario.is_given(Key::QuicStack);
        let refusal = |by: Side| {
            let program = self.scenario.program(by);
            let reason = format!("{program} has no QUIC");
            let message = format!("{reason}. Use TCP, or name an implementation with --quic-stack.");
            Refusal::new(by, program.title.clone(), Some(Problem::Protocol), reason, message)
        };
        Side::BOTH.into_iter().filter(|&side| needs_own && self.agreed.ends[side].quic.is_none()).map(refusal).collect()
    }

    /// QUIC's datagrams are never fragmented, and a handshake does not search for a size (RFC 9000, 14).
    fn oversized_datagrams(&self) -> Vec<Refusal> {
        let network = &self.scenario.network;
        let refusal = |by: Side| {
            let datagram = Some(network.quic.datagram(by)).filter(|&size| size > network.largest_datagram())?;
            let (needed, mtu) =
                (datagram + network.udp_overhead(), network.largest_datagram() + network.udp_overhead());
            let reason = format!("the {by}'s QUIC datagrams of {datagram} do not fit an MTU of {}", mtu.0);
            let fix = match network.largest_datagram() < QUIC_MIN_DATAGRAM {
                true => format!("QUIC's datagrams have {QUIC_MIN_DATAGRAM} at least, so use TCP."),
                false => format!("Have the {by} send smaller ones."),
            };
            let message =
                format!("The handshake times out: {reason}. Over {} they need {}. {fix}", network.ip, needed.0);
            Some(Refusal::new(by, self.scenario.program(by).title.clone(), Some(Problem::Datagram), reason, message))
        };
        Side::BOTH.into_iter().filter(|_| network.transport == Transport::Quic).filter_map(refusal).collect()
    }

    /// Which of one program's `limits` the handshake is past, if that program is at this end.
    pub(crate) fn past(&self, limits: &[Limit], end: Side) -> Vec<Refusal> {
        let from = end.peer();
        // A stack with compression holds the declared length to its limit, and one without gets the plain message.
        let plain = |kind, length| match (kind, self.chain(from)) {
            (MessageKind::CompressedCertificate, Some(chain)) if from == Side::Server => {
                (MessageKind::Certificate, CertificateMessage::of_server(chain, &self.scenario.tls).bytes())
            }
            (MessageKind::CompressedCertificate, Some(chain)) => {
                (MessageKind::Certificate, CertificateMessage::new(chain, None).bytes())
            }
            _ => (kind, length),
        };
        let mut past = Vec::new();
        for flight in self.handshake.flights.iter().filter(|flight| flight.from == from) {
            let messages = || flight.messages.iter().map(|message| plain(message.kind, message.length));
            let whole: Bytes = messages().map(|(_, length)| length).sum();
            for (kind, length) in messages() {
                past.extend(limits.iter().find_map(|limit| limit.on_message(from, kind, length, whole)));
            }
        }
        let count =
            self.chain(from).filter(|_| !self.scenario.tls.resume).map(|chain| chain.certificates().len() as u64);
        let own = self.handshake.flights.iter().filter(|flight| flight.from == end && flight.kind.is_handshake());
        let own = own.map(|flight| flight.bytes().0).max();
        past.extend(limits.iter().filter_map(|limit| match limit.of {
            Limited::ChainLength => limit.on(end, &format!("the {from}'s chain"), count?),
            Limited::OwnFlight => limit.on(end, "its own flight", own?),
            _ => None,
        }));
        past.dedup();
        past
    }

    /// RFC 9000, 7.5.
    fn past_quic(&self, end: Side) -> Vec<Refusal> {
        let (quic, from) = (&self.scenario.network.quic, end.peer());
        let flights = self.handshake.flights.iter().filter(|it| it.from == from && it.kind != FlightKind::Tickets);
        let messages = flights
            .flat_map(|flight| &flight.messages)
            .filter(|it| matches!(it.stream, Stream::Initial | Stream::Handshake));
        let sizes = [
            ("flight", messages.clone().map(|message| message.wire.end).max()),
            ("largest message", messages.map(|message| message.length).max()),
        ];
        let check = |(most, (what, length)): (Option<Bytes>, (&str, Option<Bytes>))| {
            let (error, owner) = ("CRYPTO_BUFFER_EXCEEDED".into(), quic.stacks[end].to_string());
            let limit = Limit {
                of: Limited::Message,
                role: None,
                most: most?.0,
                counts: Counts::Flight,
                error,
                setting: None,
                varies: false,
                owner,
            };
            limit.on(end, &format!("the {from}'s {what}"), length?.0)
        };
        quic.profile(end).crypto_limits[end].into_iter().zip(sizes).filter_map(check).collect()
    }

    /// The limits of the program that the client's certificate is forwarded to, as it is set up.
    fn backend_limits(&self) -> Vec<Limit> {
        let own = self.scenario.backend.iter().flat_map(|backend| &backend.end(Side::Server, None).limits);
        let set =
            |limit: &Limit| Limit { most: self.scenario.header_limit.map_or(limit.most, |it| it.0), ..limit.clone() };
        own.filter(|limit| limit.of.is_of_http()).map(set).collect()
    }

    /// What the backend's limit must be for the forwarded certificate, where it is less and a setting raises it.
    pub(crate) fn needed_header_limit(&self) -> Option<Bytes> {
        let needed = |limit: Limit| {
            let (_, length) = self.scenario.forwarding().read_as(self.chains.client.as_ref()?, limit.of)?;
            (length.0 > limit.most && limit.setting.is_some()).then_some(length)
        };
        self.backend_limits().into_iter().filter_map(needed).max()
    }

    fn forwarding(&self) -> Vec<Refusal> {
        let (Some(_), Some(chain)) = (&self.scenario.backend, &self.chains.client) else { return Vec::new() };
        let proxy = self.scenario.program(Side::Server).end(Side::Server, None);
        self.scenario.forwarding().refusals(chain, &proxy.limits, &self.backend_limits())
    }
}
