//! From settings to one connection: the programs negotiate, the flights are laid out, and each end checks its limits.

use std::sync::Arc;

use super::{Key, Scenario, SentChains, Setting, device};
use crate::{
    base::{
        error::Result,
        units::{Bytes, Nanos},
    },
    model::{
        handshake::{FlightKind, Handshake, MessageKind, Stream},
        network::{BySide, QuicStack, Side},
        trials::Trials,
    },
    pki::{algorithm::Signature, chain::Chain},
    tls::{
        Anchors, CertificateMessage, Credentials, Refusal, Wishes,
        compress::Shared,
        program::{Counts, Limit, Limited, Problem, Program},
        {self},
    },
};

/// One connection, before the network has its say.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// With what was agreed in place of the defaults.
    pub(crate) scenario: Scenario,
    /// With the one that this client gets as the server's.
    pub(crate) chains: Arc<SentChains>,
    /// As far as it can be told after a refusal.
    pub(crate) handshake: Handshake,
    /// In the order in which they would arise.
    pub(crate) refusals: Vec<Refusal>,
}

impl Scenario {
    /// The program at one end. One that is not named is the library of `--stack`.
    pub(crate) fn program(&self, side: Side) -> &Program {
        let stack = self.given.iter().find_map(|it| if let Setting::Stack(stack) = it { Some(*stack) } else { None });
        self.programs[side].as_deref().unwrap_or_else(|| stack.unwrap_or(tls::Stack::OpenSsl).program())
    }

    pub(crate) fn names_a_program(&self) -> bool {
        Side::BOTH.iter().any(|&side| self.programs[side].is_some())
    }

    /// Whether the ends are real programs. If not they stand for any that has the chain's algorithms.
    pub(crate) fn has_real_ends(&self) -> bool {
        self.names_a_program() || self.is_given(Key::Stack)
    }

    pub(crate) fn wishes(&self) -> Wishes {
        let mut wishes = Wishes { is_bare: !self.network.traits().has_tls_records, ..Wishes::default() };
        for setting in &self.given {
            match setting {
                Setting::Tls(version) => wishes.version = Some(*version),
                Setting::Kex(group) => wishes.group = Some(*group),
                Setting::Compress(algorithm) => wishes.compression = *algorithm,
                Setting::HelloRetry(on) => wishes.hello_retry = Some(*on),
                Setting::Staple(file) => wishes.has_staple = !file.value.is_empty(),
                _ => {}
            }
        }
        wishes
    }

    /// Has the two ends negotiate. It reads only the settings that were given, so it can be done again after more.
    fn settle(&mut self, chains: &mut Arc<SentChains>) -> Vec<Refusal> {
        let credentials = Credentials { held: &chains.held(), client: chains.client.as_ref() };
        let programs = BySide::from_fn(|side| self.program(side));
        if !self.names_a_program() {
            // The released stacks offer whatever group is asked for, so only their chains can be refused.
            let wishes = Wishes { version: Some(self.tls.version), ..Wishes::default() };
            let is_certain = |it: &Refusal| self.has_real_ends() || it.problem == Some(Problem::Suite);
            let is_judged = self.has_real_ends() || self.tls.is_tls12();
            let Some(agreed) = is_judged.then(|| tls::negotiate(programs, wishes, credentials)) else {
                return Vec::new();
            };
            // No program at all could send such a leaf, so any would send its other chain.
            if self.tls.is_tls12() && chains.held()[0].leaf().key_algorithm().is_some_and(Signature::is_post_quantum) {
                SentChains::serve(chains, agreed.chain);
            }
            return agreed.refusals.into_iter().filter(is_certain).collect();
        }
        let mut agreed = tls::negotiate(programs, self.wishes(), credentials);
        let mut refusals = std::mem::take(&mut agreed.refusals);
        refusals.splice(0..0, self.settle_network(&agreed));
        SentChains::serve(chains, agreed.chain);

        let staple = self.given.iter().find_map(|it| if let Setting::Staple(file) = it { Some(file) } else { None });
        let tls = &mut self.tls;
        tls.staple = staple.filter(|_| agreed.is_stapled).map(|file| file.value.to_vec());
        tls.stacks = BySide::from_fn(|side| agreed.ends[side].stack);
        (tls.version, tls.cipher_suite, tls.group) = (agreed.version, Some(agreed.cipher_suite), agreed.group);
        (tls.hello_retry, tls.compression) = (agreed.is_retried, agreed.compression);
        tls.agreed = Some(Arc::new(agreed));
        refusals
    }

    /// The sockets and the QUIC of the programs, where no flag says otherwise.
    fn settle_network(&mut self, agreed: &tls::Agreement) -> Vec<Refusal> {
        let (traits, mut refusals) = (self.network.traits(), Vec::new());
        for (side, key) in [(Side::Client, Key::ClientNagle), (Side::Server, Key::Nagle)] {
            let end = &agreed.ends[side];
            if !self.is_given(key) {
                let is_device = self.network.hosts[side].tcp.stack.is_lwip();
                let nagle = if side == Side::Client { end.client_nagle || is_device } else { end.server_nagle };
                self.network.hosts[side].nagle = nagle && traits.has_nagle;
            }
            if self.is_given(Key::QuicStack) {
                continue;
            }
            self.network.quic.stacks[side] = end.quic.unwrap_or(QuicStack::Generic);
            if let (None, Some(program), true) = (end.quic, &self.programs[side], traits.validates_address) {
                let reason = format!("{program} has no QUIC");
                let message = format!("{reason}. Use TCP, or name an implementation with --quic-stack.");
                refusals.push(Refusal {
                    by: side,
                    program: program.title.clone(),
                    problem: Some(Problem::Protocol),
                    reason,
                    message,
                });
            }
        }
        refusals
    }

    /// The flights of both sides, with the devices' compute time, where the ends have been settled.
    pub(crate) fn flights(&self, chains: &SentChains) -> Result<Handshake> {
        self.validate()?;
        let client = chains.client.as_ref();
        let mut handshake = tls::plan(&chains.server, client, &self.tls, &self.network)?;
        let devices = BySide::from_fn(|side| self.devices[side].as_deref());
        device::charge(&mut handshake, devices, self.tls.key_exchange(), &chains.server, client)?;
        Ok(handshake)
    }

    /// This scenario as its programs make it, without the flights.
    pub(crate) fn settled(mut self, mut chains: Arc<SentChains>) -> (Self, Arc<SentChains>, Vec<Refusal>) {
        self.name_eap_programs();
        self.settle_eap(&chains);
        let refusals = self.settle(&mut chains);
        let client = self.programs[Side::Client].as_ref();
        let names_anchors = client.is_none_or(|client| client.behaviour(None).names_trust_anchors);
        self.tls.anchors = (self.has_trust_anchor_ids && names_anchors && !self.tls.is_tls12())
            .then_some(if client.is_some() { Anchors::OneMore } else { Anchors::WholeList });
        let abridged = self.ca_bundle.clone().filter(|_| self.abridges);
        let abridged = abridged.map(|listing| Shared::Abridged { listing, by_subject: self.target.is_some() });
        self.tls.shared = abridged.or(self.samples.clone().filter(|_| self.has_dictionary).map(Shared::Dictionary));
        for (side, key) in [(Side::Client, Key::ClientInitcwnd), (Side::Server, Key::Initcwnd)] {
            let has_own = self.names_a_program() || self.is_given(Key::QuicStack);
            if has_own && self.network.traits().has_byte_window && !self.is_given(key) {
                self.network.hosts[side].initcwnd = self.network.quic.profile(side).window;
            }
        }
        (self, chains, refusals)
    }
}

impl Plan {
    pub(crate) fn new(scenario: Scenario, chains: Arc<SentChains>) -> Result<Self> {
        let (scenario, chains, refusals) = scenario.settled(chains);
        let mut plan = Self { handshake: scenario.flights(&chains)?, scenario, chains, refusals };
        plan.refusals.splice(0..0, plan.unusable_keys());
        for side in Side::BOTH {
            let own = plan.scenario.tls.agreed.as_ref().map(|agreed| &agreed.ends[side]);
            let limits = &own.unwrap_or_else(|| plan.scenario.program(side).behaviour(None)).limits;
            let past = [plan.past(limits, side), plan.past_quic(side)].concat();
            plan.refusals.extend(past);
        }
        plan.refusals.extend(plan.past_eap());
        plan.refusals.extend(plan.forwarding());
        Ok(plan)
    }

    /// Whether no time is to be given: real programs would refuse. A what-if keeps its figures past a limit.
    pub(crate) fn is_refused(&self) -> bool {
        self.refusals.iter().any(|refusal| refusal.problem.is_some() || self.scenario.has_real_ends())
    }

    /// `trials` of this connection: if it is refused, none ends in time.
    pub(crate) fn trials(&self, trials: Trials) -> Trials {
        Trials { timeout: self.is_refused().then_some(Nanos::ZERO).or(trials.timeout), ..trials }
    }

    pub(crate) fn chain(&self, side: Side) -> Option<&Chain> {
        if side == Side::Server { Some(&self.chains.server) } else { self.chains.client.as_ref() }
    }

    fn unusable_keys(&self) -> Vec<Refusal> {
        let refusal = |by: Side| {
            let reason = format!("the {by}'s key is {}, which cannot sign", tls::unusable_key(self.chain(by)?)?);
            let message = format!("No handshake is possible: {reason}. Issue the leaf with a signature key.");
            Some(Refusal { by, program: format!("any {by}"), problem: Some(Problem::Key), reason, message })
        };
        Side::BOTH.into_iter().filter_map(refusal).collect()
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
        let own = self.scenario.backend.iter().flat_map(|backend| &backend.behaviour(None).limits);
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
        let proxy = self.scenario.program(Side::Server).behaviour(None);
        self.scenario.forwarding().refusals(chain, &proxy.limits, &self.backend_limits())
    }
}
