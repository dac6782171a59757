//! From a chain and options to the exact flights of both sides.

mod application;
mod hello;
mod messages;
#[cfg(test)]
pub(crate) mod tests;
mod tls12;
mod wire;

use std::net::IpAddr;

pub(crate) use wire::ENCRYPTED_RECORD_OVERHEAD;
use wire::{Unplaced, Wire};

use super::{Agreement, CipherSpec, Framing, Options, SHA256, SHA384, Session, TicketFormat, TicketTiming, Writes};
use crate::{
    base::{error::Result, units::Bytes},
    model::{
        handshake::{FlightKind, Handshake, MessageKind, Position},
        network::{BySide, Network, Side, Transport},
    },
    pki::chain::Chain,
    tls::Stack,
};

/// Everything that decides the messages of one connection.
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub(crate) chain: &'a Chain,
    pub(crate) client_chain: Option<&'a Chain>,
    pub(crate) options: &'a Options,
    pub(crate) agreed: &'a Agreement,
    /// Only its transport and its QUIC settings matter here.
    pub(crate) network: &'a Network,
}

impl<'a> Planner<'a> {
    /// What the two sides send.
    pub(crate) fn plan(&self) -> Result<Handshake> {
        if self.agreed.is_tls12() {
            return self.plan_tls12();
        }
        let mut wire = Wire::new(BySide::from_fn(|side| self.framing(side)), self.has_records());
        let hello = self.send_hellos(&mut wire)?;
        let server = self.send_server_flight(&mut wire, hello)?;
        self.send_client_flight(&mut wire, server)?;
        application::send(self, &mut wire, server)?;
        Ok(wire.finish())
    }

    /// Whether a full handshake leaves the client with a ticket that fits in its next ClientHello.
    pub(crate) fn can_resume(&self) -> bool {
        let fits = |resumed: Options| Planner { options: &resumed, ..*self }.plan().is_ok();
        // Without tickets, TLS 1.2 resumes by the session's ID.
        (self.agreed.is_tls12() || self.options.tickets != Some(0)) && self.toggle_resumption().is_ok_and(fits)
    }

    /// The options of the resumed handshake for a full one, and the reverse. A ClientHello of a given length gains or
    /// loses the ticket.
    pub(crate) fn toggle_resumption(&self) -> Result<Options> {
        let (options, resumed) = (self.options, Options { resume: true, ..self.options.clone() });
        let planner = Planner { options: &resumed, ..*self };
        let offer = if self.agreed.is_tls12() { planner.session_offer()? } else { planner.pre_shared_key()? };
        let client_hello =
            options.client_hello.map(|hello| if options.resume { hello.saturating_sub(offer) } else { hello + offer });
        Ok(Options { resume: !options.resume, client_hello, ..resumed })
    }

    /// The name in the ClientHello: the one given, or the leaf's first. An address is not sent (RFC 6066, 3).
    pub(crate) fn server_name(&self) -> Option<String> {
        let of_the_leaf = || match self.network.transport {
            Transport::Tcp | Transport::Quic => {
                self.chain.leaf().dns_names().first().map(|it| it.replacen('*', "www", 1))
            }
            // A supplicant knows no name to ask for.
            Transport::EapTls => None,
        };
        let name = self.options.server_name.clone().or_else(of_the_leaf)?;
        let name = name.strip_suffix('.').unwrap_or(&name);
        (!name.is_empty() && name.parse::<IpAddr>().is_err()).then(|| name.to_owned())
    }

    /// Zero without a name.
    fn name_bytes(&self) -> Bytes {
        self.server_name().map_or(Bytes::ZERO, |name| Bytes::of(name.as_bytes()))
    }

    fn stack(&self, side: Side) -> &'a Stack {
        &self.agreed.ends[side].stack
    }

    fn framing(&self, side: Side) -> Framing {
        let own = self.stack(side).framing;
        Framing { handshake: self.agreed.ends[side].writes.or(own.handshake), ..own }
    }

    /// Of the suite: the length of a Finished and of a binder (RFC 8446, B.4).
    fn hash(&self) -> Bytes {
        if self.agreed.cipher_suite == 0x1302 { SHA384 } else { SHA256 }
    }

    fn acknowledges_name(&self) -> bool {
        self.agreed.ends[Side::Server].acknowledges_name && self.name_bytes() > Bytes::ZERO && !self.options.resume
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
        let writes = self.framing(Side::Client).hellos;
        let hellos = self.hellos()?;
        let first = [(MessageKind::ClientHello, hellos.first)];
        let preamble = self.send_preamble(wire);
        let first = wire.send(Side::Client, FlightKind::Hello, preamble, &first, writes);
        let Some(second) = hellos.second else { return Ok(first) };

        let mut retry = vec![(MessageKind::HelloRetryRequest, self.hello_retry_request())];
        retry.extend(self.cipher_spec(true));
        let retry = wire.send(Side::Server, FlightKind::HelloRetry, first, &retry, self.framing(Side::Server).hellos);
        let mut again =
            Vec::from_iter(self.cipher_spec(self.framing(Side::Client).cipher_spec != CipherSpec::AfterServerHello));
        again.push((MessageKind::ClientHello, second));
        Ok(wire.send(Side::Client, FlightKind::Hello, retry, &again, writes))
    }

    /// From the ServerHello through the Finished, and tickets that go with it. Returns where the Finished ends.
    fn send_server_flight(&self, wire: &mut Wire, hello: Option<Position>) -> Result<Option<Position>> {
        let framing = self.framing(Side::Server);
        let mut parts = vec![(MessageKind::ServerHello, self.server_hello()?)];
        let server = &self.agreed.ends[Side::Server];
        let is_compatible = server.eap.is_none() || server.has_session_id;
        let is_due = framing.cipher_spec == CipherSpec::AfterServerHello || !self.agreed.is_retried;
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
        let framing = self.framing(Side::Client);
        let (is_due, is_alone) = match framing.cipher_spec {
            // RFC 8446, D.4.
            _ if !self.agreed.has_session_id => (false, false),
            CipherSpec::WithSecondFlight => (!self.agreed.is_retried, false),
            CipherSpec::AfterRead(_) => (!self.agreed.is_retried, true),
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
            wire.send(Side::Server, FlightKind::Tickets, end, &self.tickets()?, self.framing(Side::Server).traffic);
        }
        if self.network.transport == Transport::EapTls {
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
        match self.stack(Side::Server).tickets.timing {
            _ if !self.has_records() || self.agreed.is_tls12() => TicketTiming::AfterFinished,
            TicketTiming::WithServerFlight if self.requests_certificate() => TicketTiming::AfterFinished,
            timing => timing,
        }
    }

    fn has_records(&self) -> bool {
        match self.network.transport {
            Transport::Tcp | Transport::EapTls => true,
            // RFC 9001, 4.1.3.
            Transport::Quic => false,
        }
    }

    /// A CA list without a client chain is a request that the client declines.
    fn requests_certificate(&self) -> bool {
        !self.options.resume
            && (self.options.asks_certificate || self.client_chain.is_some() || !self.options.ca_names.is_empty())
    }

    fn session(&self) -> Session<'_> {
        let server = &self.agreed.ends[Side::Server];
        Session {
            server_name: self.name_bytes(),
            secret: self.hash(),
            context: Bytes(server.session_context_bytes.into()),
            is_name_acknowledged: server.acknowledges_name,
            protocol: self.agreed.protocol.as_deref(),
            server_chain: self.chain,
            holds_server_chain: server.ticket_holds_own_chain,
            client_chain: self.client_chain,
        }
    }

    fn ticket_format(&self) -> TicketFormat {
        match self.network.transport {
            Transport::Tcp | Transport::Quic => self.stack(Side::Server).tickets.format,
            // RADIUS servers keep the session, and send its ID (SSL_OP_NO_TICKET).
            Transport::EapTls => TicketFormat::SessionId,
        }
    }

    fn ticket(&self) -> Result<Bytes> {
        self.ticket_format().length(&self.session())
    }
}
