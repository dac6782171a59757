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
        network::{Network, Side},
    },
    pki::{algorithm::Group, chain::Chain},
    tls::{Anchors, Options, extension},
};

/// RFC 1035, 2.3.4, as text.
const LONGEST_NAME: Bytes = Bytes(253);
/// Code points below this are elliptic curves (RFC 7919, 2).
const FIRST_FINITE_FIELD_GROUP: u16 = 0x100;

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

/// `None` if no name is sent, or no hello of TLS 1.3 can be planned.
pub(crate) fn server_name_place(chain: &Chain, options: &Options, network: &Network) -> Option<NamePlace> {
    let planner = Planner::new(chain, None, options, network);
    let name = Some(planner.server_name).filter(|&name| name > Bytes::ZERO && !options.is_tls12())?;
    let hello = planner.hellos().ok()?.first;
    let earliest = (planner.before_extensions(planner.cipher_suites()) + extension::server_name(name)).min(hello);
    // A hello of a given length is some other client's. Only a PSK has to come after the name.
    let anywhere =
        planner.client.client.shuffles_extensions || options.agreed.is_some() || options.client_hello.is_some();
    let latest = if anywhere { earliest.max(hello - planner.pre_shared_key().ok()?) } else { earliest };
    let on_the_wire = |end: Bytes| {
        let headers =
            when(planner.has_records(), RECORD_HEADER * end.0.div_ceil(planner.framing[Side::Client].fragment.0));
        (headers + end).saturating_sub(name)..headers + end
    };
    Some(NamePlace { earliest: on_the_wire(earliest), latest: on_the_wire(latest) })
}

/// A transport that carries TLS without records must agree on an application protocol (RFC 9001, 8.1).
pub(crate) fn requires_alpn(network: &Network) -> bool {
    !network.traits().has_tls_records
}

impl Planner<'_> {
    pub(super) fn hellos(&self) -> Result<Hellos> {
        if self.server_name > LONGEST_NAME {
            return Err(Error::usage(format!(
                "the server name has {}, and DNS allows {LONGEST_NAME}",
                self.server_name
            )));
        }
        let required = self.required_extensions()?;
        let fixed = self.before_extensions(self.cipher_suites());
        let of_program = self.hellos_of_program()?;
        let usual = of_program.as_ref().map(|hellos| hellos.second.unwrap_or(hellos.first));
        let last = self.options.client_hello.or(usual).unwrap_or_else(|| fixed + required + self.optional_extensions());
        // The least that a client could send offers one suite and one signature scheme.
        let least = self.before_extensions(1) + required + extension::signature_algorithms(1);
        if last < least && self.options.client_hello.is_some() {
            let ticket = if self.options.resume { " and a ticket" } else { "" };
            let group = self.options.group;
            return Err(Error::usage(format!(
                "--client-hello {} is too short: with a key share for {group}{ticket} it takes at least {least}",
                last.0
            )));
        }
        fits_two_bytes("the ClientHello's extensions", last.saturating_sub(fixed))?;
        if !self.retries() {
            return Ok(Hellos { first: last, second: None });
        }
        let first = match of_program.zip(usual) {
            Some((hellos, usual)) => (last + hellos.first).saturating_sub(usual),
            None => last + Group::X25519.client_share - self.options.group.client_share - self.cookie(),
        };
        Ok(Hellos { first, second: Some(last) })
    }

    /// A second hello has the one share that was asked for, and the cookie (RFC 8446, 4.1.2).
    fn hellos_of_program(&self) -> Result<Option<Hellos>> {
        let Some(agreed) = self.agreed else { return Ok(None) };
        let first = agreed.hello
            + self.draft_extensions()
            + self.name_extension()
            + self.pre_shared_key()?
            + self.quic_extensions(Side::Client);
        let second = first - agreed.shares + Bytes(2 + 2) + agreed.group.client_share + self.cookie();
        Ok(Some(Hellos { first, second: agreed.is_retried.then_some(second) }))
    }

    /// Trust anchor IDs, and the offer of one more compression algorithm.
    fn draft_extensions(&self) -> Bytes {
        let offer = if self.compression(Side::Server).is_some() { Bytes(2) } else { extension::COMPRESS_CERTIFICATE };
        self.options.anchors.map_or(Bytes::ZERO, Anchors::hello_bytes) + when(self.options.shared.is_some(), offer)
    }

    pub(super) fn name_extension(&self) -> Bytes {
        when(self.server_name > Bytes::ZERO, extension::server_name(self.server_name))
    }

    pub(super) fn hello_retry_request(&self) -> Bytes {
        let (version, group) = (extension::SELECTION, extension::SELECTION);
        self.before_server_extensions() + version + group + self.cookie()
    }

    pub(super) fn server_hello(&self) -> Result<Bytes> {
        let (version, psk) = (extension::SELECTION, when(self.options.resume, extension::SELECTION));
        let extensions = version + extension::server_key_share(self.options.group.server_share) + psk;
        fits_two_bytes("the ServerHello's extensions", extensions)?;
        Ok(self.before_server_extensions() + extensions)
    }

    /// ALPN and the transport parameters, which QUIC requires of both sides (RFC 9001, 8).
    pub(super) fn quic_extensions(&self, side: Side) -> Bytes {
        when(
            requires_alpn(self.network),
            extension::ALPN + extension::HEADER + self.network.quic.transport_parameters(side),
        )
    }

    /// Those without which this handshake could not take place.
    fn required_extensions(&self) -> Result<Bytes> {
        Ok(extension::SUPPORTED_VERSIONS
            + extension::supported_groups(1 + u64::from(self.retries()))
            + extension::client_key_share(self.options.group.client_share)
            + when(self.retries(), self.cookie())
            + self.pre_shared_key()?)
    }

    fn optional_extensions(&self) -> Bytes {
        let client = &self.client.client;
        let is_curve = self.options.group.code_point.is_some_and(|group| group < FIRST_FINITE_FIELD_GROUP);
        client.extensions.iter().copied().sum::<Bytes>()
            + extension::PSK_KEY_EXCHANGE_MODES
            + self.draft_extensions()
            + self.name_extension()
            + when(client.point_formats_with_curves && (is_curve || self.retries()), extension::EC_POINT_FORMATS)
            + when(client.always_asks_status || self.options.staple.is_some(), extension::STATUS_REQUEST)
            + when(self.compression(Side::Server).is_some(), extension::COMPRESS_CERTIFICATE)
            + self.quic_extensions(Side::Client)
    }

    pub(super) fn pre_shared_key(&self) -> Result<Bytes> {
        if !self.options.resume {
            return Ok(Bytes::ZERO);
        }
        let ticket = self.ticket()?;
        fits_two_bytes("--resume: a ticket with the client's certificates", ticket)?;
        Ok(extension::pre_shared_key(ticket, self.hash()))
    }

    fn cipher_suites(&self) -> u64 {
        self.client.client.cipher_suites + self.client.client.older_suites * u64::from(self.has_records())
    }

    fn cookie(&self) -> Bytes {
        self.server.server.cookie.map_or(Bytes::ZERO, extension::cookie)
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
        MESSAGE_HEADER
            + Bytes(2 + 32 + 1)
            + when(self.agreed.map_or(self.has_records(), |agreed| agreed.has_session_id), Bytes(32))
    }
}
