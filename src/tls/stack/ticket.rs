//! Session tickets: when they are sent, and how long each way of encoding a session makes them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SHA256, SHA384};
use crate::{
    base::{error::Result, units::Bytes},
    pki::chain::{Certificate, Chain},
    tls::{CertificateMessage, compress::Encoder},
};

/// RFC 5246, 8.1.
const MASTER_SECRET: Bytes = SHA384;

/// The NewSessionTicket messages of TLS 1.3.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tickets {
    pub(crate) format: TicketFormat,
    pub(crate) count: u8,
    /// Whether a resumed connection gets one at most.
    #[serde(default)]
    pub(crate) one_when_resumed: bool,
    pub(crate) nonce_bytes: u8,
    /// The length of the body of each extension.
    #[serde(default)]
    pub(crate) extensions: Vec<u16>,
    #[serde(default)]
    pub(crate) timing: TicketTiming,
}

/// When tickets are sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TicketTiming {
    #[default]
    AfterFinished,
    /// In the write of the server flight, unless that asks for a certificate.
    WithServerFlight,
    /// In the server's first write of application data.
    WithResponse,
}

/// What a ticket holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TicketFormat {
    /// Only the ID of a session that the server keeps.
    #[serde(rename = "session-id")]
    SessionId,
    OpenSsl,
    BoringSsl,
    Go,
    Jdk,
}

/// What a ticket has to remember.
#[derive(Clone, Copy, Debug)]
pub(in crate::tls) struct Session<'a> {
    /// Zero without a name.
    pub(in crate::tls) server_name: Bytes,
    /// The length of the secret, which is that of the suite's hash.
    pub(in crate::tls) secret: Bytes,
    /// The length of OpenSSL's session ID context.
    pub(in crate::tls) context: Bytes,
    pub(in crate::tls) is_name_acknowledged: bool,
    pub(in crate::tls) protocol: Option<&'a str>,
    pub(in crate::tls) server_chain: &'a Chain,
    pub(in crate::tls) holds_server_chain: bool,
    pub(in crate::tls) client_chain: Option<&'a Chain>,
}

impl TicketFormat {
    pub(in crate::tls) fn length(self, session: &Session) -> Result<Bytes> {
        Ok(match self {
            Self::SessionId => Bytes(32),
            Self::OpenSsl => session.openssl(),
            Self::BoringSsl => session.boringssl(),
            Self::Go => session.go(),
            Self::Jdk => session.jdk()?,
        })
    }

    /// `None` if the server issues no ticket under TLS 1.2.
    pub(in crate::tls) fn tls12_length(self, session: &Session) -> Result<Option<Bytes>> {
        Ok(match self {
            Self::SessionId => None,
            Self::OpenSsl => Some(session.openssl_tls12()),
            Self::BoringSsl => Some(session.boringssl() + MASTER_SECRET - SHA256),
            // SessionState.Bytes adds the curve.
            Self::Go => Some(session.go() + MASTER_SECRET - SHA256 + Bytes(2)),
            Self::Jdk => Some(session.jdk()?),
        })
    }
}

impl Session<'_> {
    /// i2d_SSL_SESSION. It keeps the client's first certificate only.
    fn openssl(&self) -> Bytes {
        let (format, version, suite, id, secret) = (plain(1), plain(2), plain(2), plain(32), plain(self.secret.0));
        let (time, lifetime, age_add, group) = (tagged(4), tagged(2), tagged(4), tagged(2));
        let name = Some(self.server_name.0).filter(|&name| self.is_name_acknowledged && name > 0);
        let protocol = self.protocol.map(|name| name.len() as u64);
        let context = tagged(self.context.0) + name.into_iter().chain(protocol).map(tagged).sum();
        let peer = self.client_certificates().next().map_or(Bytes::ZERO, der_element);
        sealed_with_cbc([format, version, suite, id, secret, time, lifetime, peer, context, age_add, group])
    }

    /// The same without a session ID, and with the flag for the extended master secret.
    fn openssl_tls12(&self) -> Bytes {
        let (format, version, suite, id, secret) = (plain(1), plain(2), plain(2), plain(0), plain(MASTER_SECRET.0));
        let (time, lifetime, context, flags, group) = (tagged(4), tagged(2), tagged(4), tagged(1), tagged(1));
        let peer = self.client_certificates().next().map_or(Bytes::ZERO, der_element);
        sealed_with_cbc([format, version, suite, id, secret, time, lifetime, peer, context, flags, group])
    }

    /// SSL_SESSION_to_bytes_full for a ticket. It keeps the client's whole chain.
    fn boringssl(&self) -> Bytes {
        let (format, version, suite, id, secret) = (plain(1), plain(2), plain(2), plain(0), plain(SHA256.0));
        let (time, lifetimes, context, group, age_add) = (tagged(4), tagged(3) * 2, tagged(0), tagged(2), tagged(4));
        let mut certificates = self.client_certificates();
        let leaf = certificates.next().map_or(Bytes::ZERO, |leaf| der_element(leaf) + tagged(2));
        let issuers = certificates.reduce(std::ops::Add::add).map_or(Bytes::ZERO, der_element);
        sealed_with_cbc([format, version, suite, id, secret, time, lifetimes, context, group, age_add, leaf, issuers])
    }

    /// SessionState.Bytes under encryptTicket. It holds the client's chain as sent, and again from the first issuer to
    /// the root as verified.
    fn go(&self) -> Bytes {
        // Version, role, suite, time, secret, an empty list, two flags, and the lengths of the two lists below.
        let fixed = Bytes(2 + 1 + 2 + 8 + 1 + SHA256.0 + 3 + 2 + 3 + 3);
        let sent: Bytes = self.client_certificates().map(|der| Bytes(3) + der + Bytes(2)).sum();
        // A root that is not sent is assumed to be as long as the last certificate that is.
        let root_is_sent =
            self.client_chain.and_then(|chain| chain.certificates().last()).is_some_and(Certificate::is_self_signed);
        let root = self.client_certificates().last().filter(|_| !root_is_sent);
        let issuers: Bytes = self.client_certificates().skip(1).chain(root).map(|der| Bytes(3) + der).sum();
        let verified = self.client_chain.map_or(Bytes::ZERO, |_| Bytes(3) + issuers);
        let (iv, mac) = (Bytes(16), SHA256);
        iv + fixed + sent + verified + mac
    }

    /// SSLSessionImpl.write under SessionTicketSpec.encrypt. A state that holds a client's chain is long enough to be
    /// gzipped: that length is an estimate, in which only the chain shrinks.
    fn jdk(&self) -> Result<Bytes> {
        // Version, suite, 16 schemes, secret, two absent strings, sizes, time, port, and four counts.
        let fixed = Bytes(2 + 2 + 1 + 2 * 16 + 2 + SHA384.0 + 2 + 8 + 8 + 2 + 2 + 1 + 1 + 1);
        let name = if self.server_name == Bytes::ZERO { Bytes::ZERO } else { Bytes(1) + self.server_name };
        let address = Bytes::of(b"192.0.2.1");
        // The name of each key's algorithm, as in "RSA", and a checksum.
        let own = self.server_chain.certificates().iter();
        // Older releases keep each certificate, behind its length.
        let own_chain: Bytes =
            own.map(|it| if self.holds_server_chain { Bytes(4) + Bytes::of(it.der()) } else { Bytes(1 + 3 + 4) }).sum();
        let client_chain = match self.client_chain {
            // gzip's wrapping is 18 bytes where zlib's is 6.
            Some(chain) => CertificateMessage::new(chain, None).encoded(Encoder::Zlib(6))? + Bytes(18 - 6),
            None => Bytes::ZERO,
        };
        // The key's number, the IV, a flag for compression, and AES-GCM's tag.
        let sealing = Bytes(4 + 16 + 1 + 16);
        Ok(fixed + name + address + own_chain + client_chain + sealing)
    }

    /// The length of each certificate that the client sent.
    fn client_certificates(&self) -> impl Iterator<Item = Bytes> {
        self.client_chain.into_iter().flat_map(Chain::certificates).map(|certificate| Bytes::of(certificate.der()))
    }
}

/// A DER element with this much content, and a tag of one byte.
fn der_element(content: Bytes) -> Bytes {
    let long_form = if content.0 < 128 { 0 } else { content.0.ilog(256) + 1 };
    Bytes(2 + u64::from(long_form)) + content
}

fn plain(content: u64) -> Bytes {
    der_element(Bytes(content))
}

/// Under an explicit tag.
fn tagged(content: u64) -> Bytes {
    der_element(plain(content))
}

/// A SEQUENCE of `fields` as RFC 5077, 4 recommends: key name, IV, the state under AES-CBC, and an HMAC-SHA-256.
fn sealed_with_cbc(fields: impl IntoIterator<Item = Bytes>) -> Bytes {
    const BLOCK: u64 = 16;
    let state = der_element(fields.into_iter().sum());
    Bytes(16 + BLOCK + (state.0 / BLOCK + 1) * BLOCK) + SHA256
}
