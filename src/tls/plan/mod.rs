//! From a chain and options to the exact flights of both sides.

mod application;
mod hello;
mod messages;
#[cfg(test)]
mod tests;
mod tls12;
mod wire;

use std::net::IpAddr;

pub(crate) use hello::{requires_alpn, server_name_place};
pub(crate) use wire::ENCRYPTED_RECORD_OVERHEAD;
use wire::{Unplaced, Wire};

use super::{
    Agreement, CipherSpec, Framing, Options, SHA256, SHA384, Session, StackProfile, TicketTiming, Writes,
    program::Behaviour,
};
use crate::{
    base::{error::Result, units::Bytes},
    model::{
        handshake::{FlightKind, Handshake, MessageKind, Position},
        network::{BySide, Network, Side},
    },
    pki::{algorithm::Group, chain::Chain},
    tls::Stack,
};

/// Everything that decides the messages of one connection.
struct Planner<'a> {
    chain: &'a Chain,
    client_chain: Option<&'a Chain>,
    options: &'a Options,
    network: &'a Network,
    /// Each end's stack.
    client: &'static StackProfile,
    server: &'static StackProfile,
    framing: BySide<Framing>,
    agreed: Option<&'a Agreement>,
    /// Zero without a name.
    server_name: Bytes,
}

/// What the two sides send. Only `network.transport` and `network.quic` matter here.
pub(crate) fn plan(
    chain: &Chain,
    client_chain: Option<&Chain>,
    options: &Options,
    network: &Network,
) -> Result<Handshake> {
    let planner = Planner::new(chain, client_chain, options, network);
    if options.is_tls12() {
        return planner.plan_tls12();
    }
    let mut wire = Wire::new(BySide::from_fn(|side| &planner.framing[side]), network.transport);
    let hello = planner.send_hellos(&mut wire)?;
    let server = planner.send_server_flight(&mut wire, hello)?;
    planner.send_client_flight(&mut wire, server)?;
    application::send(&planner, &mut wire, server)?;
    Ok(wire.finish())
}

/// Whether a full handshake leaves the client with a ticket that fits in its next hello.
pub(crate) fn can_resume(chain: &Chain, client_chain: Option<&Chain>, options: &Options, network: &Network) -> bool {
    let fits = |resumed: Options| plan(chain, client_chain, &resumed, network).is_ok();
    // Without tickets, TLS 1.2 resumes by the session's ID.
    (options.is_tls12() || options.tickets != Some(0))
        && toggle_resumption(chain, client_chain, options, network).is_ok_and(fits)
}

/// The options of the resumed handshake for a full one, and the reverse. A hello of a given length gains or loses the ticket.
pub(crate) fn toggle_resumption(
    chain: &Chain,
    client_chain: Option<&Chain>,
    options: &Options,
    network: &Network,
) -> Result<Options> {
    let resumed = Options { resume: true, ..options.clone() };
    let planner = Planner::new(chain, client_chain, &resumed, network);
    let offer = if options.is_tls12() { planner.session_offer()? } else { planner.pre_shared_key()? };
    let client_hello =
        options.client_hello.map(|hello| if options.resume { hello.saturating_sub(offer) } else { hello + offer });
    Ok(Options { resume: !options.resume, client_hello, ..resumed })
}

/// The name in the ClientHello: the one given, or the leaf's first. An address is not sent (RFC 6066, 3).
pub(crate) fn server_name(chain: &Chain, options: &Options) -> Option<String> {
    let of_the_leaf = || chain.leaf().dns_names().first().map(|name| name.replacen('*', "www", 1));
    // A supplicant knows no name to ask for.
    let is_supplicant = options.agreed.as_ref().is_some_and(|agreed| agreed.ends[Side::Client].eap.is_some());
    let name = options.server_name.clone().or_else(|| of_the_leaf().filter(|_| !is_supplicant))?;
    let name = name.strip_suffix('.').unwrap_or(&name);
    (!name.is_empty() && name.parse::<IpAddr>().is_err()).then(|| name.to_owned())
}

impl<'a> Planner<'a> {
    fn new(chain: &'a Chain, client_chain: Option<&'a Chain>, options: &'a Options, network: &'a Network) -> Self {
        let server_name = server_name(chain, options).map_or(Bytes::ZERO, |name| Bytes::of(name.as_bytes()));
        let [client, server] = options.stacks.into_array().map(Stack::profile);
        let agreed = options.agreed.as_deref();
        let framing = BySide::from_fn(|side| {
            let own = options.stacks[side].profile().framing;
            let handshake = agreed.map_or(own.handshake, |agreed| agreed.ends[side].writes.or(own.handshake));
            Framing { handshake, ..own }
        });
        Self { chain, client_chain, options, network, client, server, framing, agreed, server_name }
    }

    fn program(&self, side: Side) -> Option<&'a Behaviour> {
        self.agreed.map(|agreed| &*agreed.ends[side])
    }

    /// Of the suite: the length of a Finished and of a binder (RFC 8446, B.4).
    fn hash(&self) -> Bytes {
        match self.options.cipher_suite.filter(|_| !self.options.is_tls12()) {
            Some(0x1302) => SHA384,
            Some(_) => SHA256,
            None => self.server.hash,
        }
    }

    fn acknowledges_name(&self) -> bool {
        let does = self.program(Side::Server).map_or(self.server.server.acknowledges_name, |it| it.acknowledges_name);
        does && self.server_name > Bytes::ZERO && !self.options.resume
    }

    /// The dialogue of STARTTLS, with the shortest replies. Returns where the last one ends.
    fn send_preamble(&self, wire: &mut Wire) -> Option<Position> {
        let steps = self.options.starttls.iter().flat_map(|protocol| protocol.steps());
        steps.fold(None, |last, step| {
            let command = wire.send_clear(Side::Client, last, Bytes::of(step.command));
            wire.send_clear(Side::Server, command, Bytes::of(step.accepted.as_bytes()))
        })
    }

    /// Everything before the ServerHello. Returns where the last ClientHello ends.
    fn send_hellos(&self, wire: &mut Wire) -> Result<Option<Position>> {
        let writes = self.framing[Side::Client].hellos;
        let hellos = self.hellos()?;
        let first = [(MessageKind::ClientHello, hellos.first)];
        let preamble = self.send_preamble(wire);
        let first = wire.send(Side::Client, FlightKind::Hello, preamble, &first, writes);
        let Some(second) = hellos.second else { return Ok(first) };

        let mut retry = vec![(MessageKind::HelloRetryRequest, self.hello_retry_request())];
        retry.extend(self.cipher_spec(true));
        let retry = wire.send(Side::Server, FlightKind::HelloRetry, first, &retry, self.framing[Side::Server].hellos);
        let mut again =
            Vec::from_iter(self.cipher_spec(self.framing[Side::Client].cipher_spec != CipherSpec::AfterServerHello));
        again.push((MessageKind::ClientHello, second));
        Ok(wire.send(Side::Client, FlightKind::Hello, retry, &again, writes))
    }

    /// From the ServerHello through the Finished, and tickets that go with it. Returns where the Finished ends.
    fn send_server_flight(&self, wire: &mut Wire, hello: Option<Position>) -> Result<Option<Position>> {
        let framing = &self.framing[Side::Server];
        let mut parts = vec![(MessageKind::ServerHello, self.server_hello()?)];
        let is_compatible =
            self.program(Side::Server).is_none_or(|server| server.eap.is_none() || server.has_session_id);
        let is_due = framing.cipher_spec == CipherSpec::AfterServerHello || !self.retries();
        parts.extend(self.cipher_spec(is_due && is_compatible));
        parts.extend(self.server_messages()?);
        let end = wire.send(Side::Server, FlightKind::Server, hello, &parts, framing.handshake);
        if self.ticket_timing() == TicketTiming::WithServerFlight {
            wire.send(Side::Server, FlightKind::Tickets, hello, &self.tickets()?, Writes::WholeFlight);
            wire.join_last_two();
        }
        Ok(end)
    }

    /// Through the client's Finished, and the tickets that answer it.
    fn send_client_flight(&self, wire: &mut Wire, server: Option<Position>) -> Result<()> {
        let framing = &self.framing[Side::Client];
        let (is_due, is_alone) = match framing.cipher_spec {
            // RFC 8446, D.4.
            _ if self.agreed.is_some_and(|agreed| !agreed.has_session_id) => (false, false),
            CipherSpec::WithSecondFlight => (!self.retries(), false),
            CipherSpec::AfterRead(_) => (!self.retries(), true),
            CipherSpec::AfterServerHello => (true, true),
        };
        let mut parts = Vec::from_iter(self.cipher_spec(is_due));
        if is_alone {
            let server_hello = wire.end_of(MessageKind::ServerHello);
            wire.send(Side::Client, FlightKind::Client, server_hello, &std::mem::take(&mut parts), framing.handshake);
        }
        parts.extend(self.client_messages()?);
        let end = wire.send(Side::Client, FlightKind::Client, server, &parts, framing.handshake);
        if let CipherSpec::AfterRead(size) = framing.cipher_spec
            && is_due
            && server.is_some_and(|end| end.offset <= size)
        {
            wire.join_if_due_together();
        }
        if self.ticket_timing() == TicketTiming::AfterFinished {
            wire.send(Side::Server, FlightKind::Tickets, end, &self.tickets()?, self.framing[Side::Server].traffic);
        }
        if self.network.traits().is_lock_step {
            // The protected success indication (RFC 9190, 2.5).
            wire.send(
                Side::Server,
                FlightKind::Tickets,
                end,
                &[(MessageKind::ApplicationData, Bytes(1))],
                Writes::WholeFlight,
            );
        }
        Ok(())
    }

    /// QUIC has no ChangeCipherSpec (RFC 9001, 8.4).
    fn cipher_spec(&self, due: bool) -> Option<Unplaced> {
        (due && self.has_records()).then_some((MessageKind::ChangeCipherSpec, Bytes(1)))
    }

    /// Over QUIC the transport does the writing, and tickets follow the handshake.
    fn ticket_timing(&self) -> TicketTiming {
        match self.server.tickets.timing {
            _ if !self.has_records() || self.options.is_tls12() => TicketTiming::AfterFinished,
            TicketTiming::WithServerFlight if self.requests_certificate() => TicketTiming::AfterFinished,
            timing => timing,
        }
    }

    fn has_records(&self) -> bool {
        self.network.traits().has_tls_records
    }

    /// A server that wants X25519 is content with the first hello's share.
    fn retries(&self) -> bool {
        self.agreed.map_or(self.options.hello_retry && self.options.group != Group::X25519, |agreed| agreed.is_retried)
    }

    /// A CA list without a client chain is a request that the client declines.
    fn requests_certificate(&self) -> bool {
        !self.options.resume
            && (self.options.asks_certificate || self.client_chain.is_some() || !self.options.ca_names.is_empty())
    }

    fn session(&self) -> Session<'_> {
        // `s_server` names its context in four bytes.
        let context = self.program(Side::Server).map_or(4, |server| server.session_context_bytes);
        Session {
            server_name: self.server_name,
            secret: self.hash(),
            context: (Bytes(context.into()), self.program(Side::Server).is_some_and(|it| it.acknowledges_name)),
            protocol: self.agreed.and_then(|agreed| agreed.protocol.as_deref()),
            server_chain: self.chain,
            client_chain: self.client_chain,
        }
    }

    fn ticket(&self) -> Result<Bytes> {
        // Servers of EAP-TLS keep the session, and send its ID (SSL_OP_NO_TICKET).
        if self.network.traits().is_lock_step { Ok(Bytes(32)) } else { (self.server.tickets.length)(&self.session()) }
    }
}
