//! TLS 1.2 with ECDHE and an AEAD: the full and the abbreviated handshake (RFC 5246, 7.3).
//!
//! `messages` has their lengths.

mod messages;

use super::{Planner, application, wire::Wire};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::{
        handshake::{FlightKind, Handshake, MessageKind, Position, RECORD_HEADER},
        network::{BySide, Side},
    },
    tls::{ENCRYPTED_RECORD_OVERHEAD, FULL_FRAGMENT, Framing, Ramp},
};

/// The part of the nonce that each record carries under GCM and CCM (RFC 5288, 3; RFC 6655, 3).
const EXPLICIT_NONCE: Bytes = Bytes(8);
const TAG: Bytes = Bytes(16);

/// What encryption adds to a record.
fn expansion(suite: u16) -> Result<Bytes> {
    match suite {
        // RFC 5289 and RFC 7251.
        0xc02b | 0xc02c | 0xc02f | 0xc030 | 0xc0ac | 0xc0ad => Ok(EXPLICIT_NONCE + TAG),
        0xc0ae | 0xc0af => Ok(EXPLICIT_NONCE + TAG / 2),
        // RFC 7905, 2: ChaCha20-Poly1305 sends no nonce.
        0xcca8 | 0xcca9 => Ok(TAG),
        other => Err(Error::usage(format!(
            "the cipher suite {other:#06x} is not modelled: TLS 1.2 is planned with ECDHE and an AEAD only"
        ))),
    }
}

impl Planner<'_> {
    pub(super) fn plan_tls12(&self) -> Result<Handshake> {
        let expansion = expansion(self.agreed.cipher_suite)?;
        let framing = BySide::from_fn(|side| self.framing12(side, expansion));
        let mut wire = Wire::new(framing, self.has_records()).under_tls12(expansion);
        let hello = [(MessageKind::ClientHello, self.client_hello12()?)];
        let preamble = self.send_preamble(&mut wire);
        let hello = wire.send(Side::Client, FlightKind::Hello, preamble, &hello, self.framing(Side::Client).hellos);
        let server_finished = match self.options.resume {
            true => self.send_abbreviated(&mut wire, hello)?,
            false => self.send_full(&mut wire, hello)?,
        };
        application::send(self, &mut wire, server_finished)?;
        Ok(wire.finish())
    }

    /// Returns where the server's Finished ends.
    fn send_full(&self, wire: &mut Wire, hello: Option<Position>) -> Result<Option<Position>> {
        let (client, server) = (self.framing(Side::Client).handshake, self.framing(Side::Server).handshake);
        let offer = wire.send(Side::Server, FlightKind::Server, hello, &self.through_hello_done()?, server);
        let answer = wire.send(Side::Client, FlightKind::Client, offer, &self.client_messages12()?, client);
        Ok(wire.send(Side::Server, FlightKind::Server, answer, &self.server_closing()?, server))
    }

    /// Returns where the server's Finished ends.
    fn send_abbreviated(&self, wire: &mut Wire, hello: Option<Position>) -> Result<Option<Position>> {
        let mut parts = vec![(MessageKind::ServerHello, self.server_hello12())];
        parts.extend(self.server_closing()?);
        let end = wire.send(Side::Server, FlightKind::Server, hello, &parts, self.framing(Side::Server).handshake);
        wire.send(Side::Client, FlightKind::Client, end, &messages::CLOSING, self.framing(Side::Client).handshake);
        Ok(end)
    }

    /// A stack writes as it does under TLS 1.3. Records have no padding, and a ramp keeps its records' size on the wire.
    fn framing12(&self, side: Side, expansion: Bytes) -> Framing {
        let framing = self.framing(side);
        let step = |ramp: Ramp| ramp.step + ENCRYPTED_RECORD_OVERHEAD - RECORD_HEADER - expansion;
        Framing {
            joins_messages: side == Side::Server && self.stack(side).tls12.joins_first_flight,
            fragment: FULL_FRAGMENT,
            padding: Bytes::ZERO,
            ramp: framing.ramp.map(|ramp| Ramp { step: step(ramp), ..ramp }),
            ..framing
        }
    }
}
