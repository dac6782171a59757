//! The lengths of the hellos (RFC 8446, 4.1), and where the server name lies.

use std::ops::Range;

use super::{
    Planner,
    messages::{fits_two_bytes, when},
};
use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    model::{
        handshake::{MESSAGE_HEADER, RECORD_HEADER},
        network::Side,
    },
    tls::{Anchors, extension},
};

/// RFC 1035, 2.3.4, as text.
const LONGEST_NAME: Bytes = Bytes(253);

/// The ClientHello, and the one that answers a HelloRetryRequest.
pub(super) struct Hellos {
    pub(super) first: Bytes,
    pub(super) second: Option<Bytes>,
}

/// The stream bytes of the server name in the first ClientHello. The two differ where its place is not fixed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NamePlace {
    pub(crate) earliest: Range<Bytes>,
    pub(crate) latest: Range<Bytes>,
}

impl Planner<'_> {
    /// `None` if no name is sent, or no ClientHello of TLS 1.3 can be planned.
    pub(crate) fn server_name_place(&self) -> Option<NamePlace> {
        let name = Some(self.name_bytes()).filter(|&name| name > Bytes::ZERO && !self.agreed.is_tls12())?;
        let hello = self.hellos().ok()?.first;
        let earliest = (self.before_extensions(self.agreed.suite_count) + extension::server_name(name)).min(hello);
        // A ClientHello of a given length is some other client's. Only a PSK has to come after the name.
        let is_first = self.agreed.ends[Side::Client].name_comes_first && self.options.client_hello.is_none();
        let latest = if is_first { earliest } else { earliest.max(hello - self.pre_shared_key().ok()?) };
        let on_the_wire = |end: Bytes| {
            let headers =
                when(self.has_records(), RECORD_HEADER * end.0.div_ceil(self.framing(Side::Client).fragment.0));
            (headers + end).saturating_sub(name)..headers + end
        };
        Some(NamePlace { earliest: on_the_wire(earliest), latest: on_the_wire(latest) })
    }

    pub(super) fn hellos(&self) -> Result<Hellos> {
        let (agreed, name) = (self.agreed, self.name_bytes());
        if name > LONGEST_NAME {
            return Err(Error::usage(format!("the server name has {name}, and DNS allows {LONGEST_NAME}")));
        }
        let first = agreed.hello
            + self.draft_extensions()
            + self.name_extension()
            + self.pre_shared_key()?
            + self.quic_extensions(Side::Client);
        // The second ClientHello has the one share that was asked for, and the cookie (RFC 8446, 4.1.2).
        let second = first - agreed.shares + Bytes(2 + 2) + agreed.group.client_share + self.cookie();
        let [first, second] = [first, second].map(|hello| self.padded(hello));
        let usual = if agreed.is_retried { second } else { first };
        let last = self.options.client_hello.unwrap_or(usual);
        // The least that a client could send offers one suite and one signature scheme.
        let least = self.before_extensions(1) + self.required_extensions()? + extension::signature_algorithms(1);
        if last < least && self.options.client_hello.is_some() {
            let (group, ticket) = (agreed.group, if self.options.resume { " and a ticket" } else { "" });
            return Err(Error::usage(format!(
                "--client-hello {} is too short: with a key share for {group}{ticket} it takes at least {least}",
                last.0
            )));
        }
        fits_two_bytes(
            "the ClientHello's extensions",
            last.saturating_sub(self.before_extensions(agreed.suite_count)),
        )?;
        Ok(Hellos { first: (last + first).saturating_sub(usual), second: agreed.is_retried.then_some(last) })
    }

    /// RFC 7685, 4. The extension has a body of one byte at least.
    pub(super) fn padded(&self, hello: Bytes) -> Bytes {
        let is_due = self.agreed.ends[Side::Client].pads_hello && self.has_records() && (256..512).contains(&hello.0);
        if is_due { Bytes(512).max(hello + extension::holding(1)) } else { hello }
    }

    /// Trust anchor IDs, and the offer of one more compression algorithm.
    fn draft_extensions(&self) -> Bytes {
        let offer = if self.compression(Side::Server).is_some() { Bytes(2) } else { extension::COMPRESS_CERTIFICATE };
        self.options.anchors.map_or(Bytes::ZERO, Anchors::hello_bytes) + when(self.options.shared.is_some(), offer)
    }

    pub(super) fn name_extension(&self) -> Bytes {
        when(self.name_bytes() > Bytes::ZERO, extension::server_name(self.name_bytes()))
    }

    pub(super) fn hello_retry_request(&self) -> Bytes {
        let (version, group) = (extension::SELECTION, extension::SELECTION);
        self.before_server_extensions() + version + group + self.cookie()
    }

    pub(super) fn server_hello(&self) -> Result<Bytes> {
        let (version, psk) = (extension::SELECTION, when(self.options.resume, extension::SELECTION));
        let extensions = version + extension::server_key_share(self.agreed.group.server_share) + psk;
        fits_two_bytes("the ServerHello's extensions", extensions)?;
        Ok(self.before_server_extensions() + extensions)
    }

    /// ALPN and the transport parameters, which QUIC requires of both sides (RFC 9001, 8).
    pub(super) fn quic_extensions(&self, side: Side) -> Bytes {
        when(!self.has_records(), extension::ALPN + extension::HEADER + self.network.quic.transport_parameters(side))
    }

    /// Those without which this handshake could not take place.
    fn required_extensions(&self) -> Result<Bytes> {
        Ok(extension::SUPPORTED_VERSIONS
            + extension::supported_groups(1 + u64::from(self.agreed.is_retried))
            + extension::client_key_share(self.agreed.group.client_share)
            + when(self.agreed.is_retried, self.cookie())
            + self.pre_shared_key()?)
    }

    pub(super) fn pre_shared_key(&self) -> Result<Bytes> {
        if !self.options.resume {
            return Ok(Bytes::ZERO);
        }
        let ticket = self.ticket()?;
        fits_two_bytes("--resume: a ticket with the client's certificates", ticket)?;
        Ok(extension::pre_shared_key(ticket, self.hash()))
    }

    fn cookie(&self) -> Bytes {
        self.stack(Side::Server).cookie_bytes.map_or(Bytes::ZERO, |cookie| extension::cookie(Bytes(cookie.into())))
    }

    /// A ClientHello up to its first extension: the suites, the null compression method and the list's length.
    fn before_extensions(&self, cipher_suites: u64) -> Bytes {
        self.opening() + Bytes(2 + 2 * cipher_suites + 2 + 2)
    }

    fn before_server_extensions(&self) -> Bytes {
        self.opening() + Bytes(2 + 1 + 2)
    }

    /// The version, the random and the session ID, which is empty over QUIC (RFC 9001, 8.4).
    fn opening(&self) -> Bytes {
        MESSAGE_HEADER + Bytes(2 + 32 + 1) + when(self.agreed.has_session_id, Bytes(32))
    }
}
