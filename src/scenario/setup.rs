//! Who talks to whom, and on which terms. This is the one place where a negotiation starts.

use std::sync::Arc;

use super::{Key, Scenario, SentChains, Setting, Subject, device};
use crate::{
    base::{error::Result, units::Bytes},
    model::{
        handshake::Handshake,
        network::{BySide, QuicStack, Side, Transport},
    },
    pki::chain::Chain,
    tls::{self, Agreement, Anchors, Credentials, Planner, compress::Shared, program::Program},
};

/// A subject under some flags, once its two ends have negotiated.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub(crate) subject: Arc<Subject>,
    /// The flags alone. Every what-if starts from these.
    pub(crate) asked: Scenario,
    /// With what was observed, and with the programs' own sockets and QUIC.
    pub(crate) scenario: Scenario,
    /// With the one that this client gets as the server's.
    pub(crate) chains: Arc<SentChains>,
    pub(crate) agreed: Arc<Agreement>,
}

impl Setup {
    /// `chains` are the subject's under `asked`.
    pub(crate) fn new(subject: &Arc<Subject>, asked: Scenario, mut chains: Arc<SentChains>) -> Self {
        let mut scenario = subject.scenario(&asked);
        let programs = BySide::from_fn(|side| &**scenario.program(side));
        let credentials = Credentials { held: &chains.held(), client: chains.client.as_ref(), trust: &chains.trust };
        let agreed = tls::negotiate(programs, &scenario.tls, scenario.network.transport, credentials);
        SentChains::serve(&mut chains, agreed.chain);
        scenario.adopt_transport(&agreed, &chains);
        scenario.adopt_extensions(&agreed);
        Self { subject: subject.clone(), asked, scenario, chains, agreed: Arc::new(agreed) }
    }

    /// The settings that give both ends every algorithm and draft, each with the records of its own library.
    pub(crate) fn generic_ends(&self) -> [Setting; 2] {
        Side::BOTH.map(|side| {
            let program = self.scenario.program(side);
            let on_stack = || Program::built_in(&format!("{}+{}", Program::generic().name, self.stack(side).name));
            let is_kept = program.is_generic() || self.scenario.network.transport == Transport::EapTls;
            Setting::program(
                side,
                &Some(program.clone()).filter(|_| is_kept).or_else(on_stack).unwrap_or(Program::generic().clone()),
            )
        })
    }

    pub(crate) fn planner(&self) -> Planner<'_> {
        Planner {
            chain: &self.chains.server,
            client_chain: self.chains.client.as_ref(),
            options: &self.scenario.tls,
            agreed: &self.agreed,
            network: &self.scenario.network,
        }
    }

    /// The flights of both sides, with the devices' compute time.
    pub(crate) fn flights(&self) -> Result<Handshake> {
        self.scenario.validate()?;
        let mut handshake = self.planner().plan()?;
        let devices = BySide::from_fn(|side| self.scenario.devices[side].as_deref());
        device::charge(&mut handshake, devices, self.agreed.group, &self.chains.server, self.chains.client.as_ref())?;
        Ok(handshake)
    }

    pub(crate) fn chain(&self, side: Side) -> Option<&Chain> {
        if side == Side::Server { Some(&self.chains.server) } else { self.chains.client.as_ref() }
    }

    pub(crate) fn stack(&self, side: Side) -> &tls::Stack {
        &self.agreed.ends[side].stack
    }
}

impl Scenario {
    /// How each program runs its transport, where no setting says otherwise.
    fn adopt_transport(&mut self, agreed: &Agreement, chains: &SentChains) {
        for side in Side::BOTH {
            let (end, is_lwip) = (&agreed.ends[side], self.network.hosts[side].tcp.stack.is_lwip());
            let (nagle_key, window_key, nagle) = match side {
                Side::Client => (Key::ClientNagle, Key::ClientInitcwnd, end.client_nagle || is_lwip),
                Side::Server => (Key::Nagle, Key::Initcwnd, end.server_nagle),
            };
            if !self.is_given(nagle_key) {
                self.network.hosts[side].nagle = nagle && self.network.transport == Transport::Tcp;
            }
            if !self.is_given(Key::QuicStack) {
                self.network.quic.stacks[side] = end.quic.unwrap_or(QuicStack::Generic);
            }
            let datagram =
                end.quic_datagram_bytes.filter(|_| !self.is_given(Key::QuicStack)).map(|size| Bytes(size.into()));
            let quic = &mut self.network.quic;
            let given = if side == Side::Client { &mut quic.initial_datagram } else { &mut quic.server_datagram };
            *given = given.or(datagram);
            if self.network.transport == Transport::Quic && !self.is_given(window_key) {
                self.network.hosts[side].initcwnd = self.network.quic.profile(side).window;
            }
        }
        let starttls = agreed.ends[Side::Server].starttls.filter(|_| self.network.transport == Transport::Tcp);
        self.tls.starttls = self.tls.starttls.or(starttls);
        self.adopt_eap(agreed, chains);
    }

    /// What the server sends only to a client that asks for it.
    fn adopt_extensions(&mut self, agreed: &Agreement) {
        // Only a named client is known to lack the draft.
        let anchors = match agreed.ends[Side::Client].names_trust_anchors {
            true => Some(Anchors::OneMore),
            false => self.named(Side::Client).is_none().then_some(Anchors::WholeList),
        };
        self.tls.anchors = anchors.filter(|_| self.has_trust_anchor_ids && !agreed.is_tls12());
        self.tls.staple.take_if(|_| !agreed.is_stapled);
        let abridged = self.ca_bundle.clone().filter(|_| self.abridges);
        let abridged = abridged.map(|listing| Shared::Abridged { listing, by_subject: self.target.is_some() });
        self.tls.shared = abridged.or(self.samples.clone().filter(|_| self.has_dictionary).map(Shared::Dictionary));
    }
}
