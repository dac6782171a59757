//! The two hellos (RFC 8446, 4.1). Each is read as far as its bytes go, since a snap length may cut it anywhere.

use super::{ClientHello, TlsFacts, Version, reader::Reader};
use crate::{base::units::Bytes, model::handshake::MessageKind, tls::compress::Compression};

/// SHA-256 of "HelloRetryRequest", which stands in the place of the random (RFC 8446, 4.1.3).
const RETRY_RANDOM: [u8; 32] = [
    0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c, 0x02, 0x1e, 0x65, 0xb8, 0x91, 0xc2, 0xa2, 0x11,
    0x16, 0x7a, 0xbb, 0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c,
];
/// So many bytes of a random do not match by chance.
const TELLING_PREFIX: usize = 8;

/// ExtensionType (RFC 8446, 4.2).
pub(super) mod extension {
    pub(crate) const SERVER_NAME: u16 = 0;
    pub(crate) const MAX_FRAGMENT_LENGTH: u16 = 1;
    pub(crate) const STATUS_REQUEST: u16 = 5;
    pub(crate) const SUPPORTED_GROUPS: u16 = 10;
    pub(crate) const SIGNATURE_ALGORITHMS: u16 = 13;
    pub(crate) const ALPN: u16 = 16;
    pub(crate) const PADDING: u16 = 21;
    pub(crate) const COMPRESS_CERTIFICATE: u16 = 27;
    /// The key share's number until draft 22.
    pub(crate) const DRAFT_KEY_SHARE: u16 = 40;
    pub(crate) const PRE_SHARED_KEY: u16 = 41;
    pub(crate) const EARLY_DATA: u16 = 42;
    pub(crate) const SUPPORTED_VERSIONS: u16 = 43;
    pub(crate) const CERTIFICATE_AUTHORITIES: u16 = 47;
    pub(crate) const SIGNATURE_ALGORITHMS_CERT: u16 = 50;
    pub(crate) const KEY_SHARE: u16 = 51;
    pub(crate) const QUIC_TRANSPORT_PARAMETERS: u16 = 57;
    pub(crate) const ENCRYPTED_CLIENT_HELLO: u16 = 0xfe0d;
}

impl Version {
    fn from_code_point(code_point: u16) -> Option<Self> {
        match code_point {
            0x0300 => Some(Self::Ssl3),
            0x0301 => Some(Self::Tls10),
            0x0302 => Some(Self::Tls11),
            0x0303 => Some(Self::Tls12),
            // The drafts, and Google's and Facebook's trials of them.
            0x0304 | 0x7f00..=0x7f1c | 0x7e01..=0x7e04 | 0xfb17 | 0xfb1a => Some(Self::Tls13),
            _ => None,
        }
    }
}

impl ClientHello {
    /// `None` if the body ends early. What came before that is kept.
    pub(super) fn read(&mut self, mut body: Reader<'_>) -> Option<()> {
        self.offer.versions.extend(Version::from_code_point(body.u16()?));
        self.random = body.take(32)?.try_into().ok();
        self.session_id = body.vector(1)?.rest().to_vec();
        self.offer.cipher_suites = listed(body.vector(2)?);
        let _compression_methods = body.vector(1)?;
        // Extensions are optional before TLS 1.3 (RFC 5246, 7.4.1.2).
        for (kind, data) in body.vector_start(2).into_iter().flat_map(Reader::extensions) {
            // One odd extension says nothing against the others.
            let _ = self.read_extension(kind, data);
        }
        Some(())
    }

    fn read_extension(&mut self, kind: u16, mut data: Reader<'_>) -> Option<()> {
        match kind {
            extension::SERVER_NAME => {
                let mut list = data.vector_start(2)?;
                let (_host_name, name) = (list.u8()?, list.vector(2)?);
                self.server_name = Some(String::from_utf8_lossy(name.rest()).into_owned());
                self.server_name_at = Some(name.position().into()..list.position().into());
            }
            extension::SUPPORTED_VERSIONS => {
                self.offer.versions = data.vector(1)?.code_points().filter_map(Version::from_code_point).collect();
                self.offer.versions.dedup();
            }
            extension::SUPPORTED_GROUPS => self.offer.groups = listed(data.vector(2)?),
            extension::SIGNATURE_ALGORITHMS => self.offer.signature_schemes = listed(data.vector(2)?),
            extension::SIGNATURE_ALGORITHMS_CERT => {
                self.offer.certificate_signature_schemes = Some(listed(data.vector(2)?))
            }
            extension::MAX_FRAGMENT_LENGTH => self.max_fragment = max_fragment(data),
            extension::STATUS_REQUEST => self.offer.status_request = true,
            extension::ALPN => self.offer.alpn = protocol_names(data)?,
            extension::COMPRESS_CERTIFICATE => {
                self.offer.compression =
                    data.vector(1)?.code_points().filter_map(Compression::from_code_point).collect();
            }
            extension::KEY_SHARE | extension::DRAFT_KEY_SHARE => {
                // A share has the form of an extension: a code point and a vector.
                let groups = data.vector_start(2)?.extensions().map(|(group, _)| group);
                self.offer.key_shares = groups.filter(|&group| !is_grease(group)).collect();
            }
            extension::PADDING => self.padding = Some(Bytes::of(data.rest())),
            extension::PRE_SHARED_KEY => self.pre_shared_key = true,
            extension::EARLY_DATA => self.early_data = true,
            extension::ENCRYPTED_CLIENT_HELLO => self.ech = true,
            extension::QUIC_TRANSPORT_PARAMETERS => self.transport_parameters = Some(data.rest().to_vec()),
            _ => {}
        }
        Some(())
    }
}

impl TlsFacts {
    /// Reads a ServerHello or a HelloRetryRequest. `None` if the body ends early.
    pub(super) fn read_server_hello(&mut self, mut body: Reader<'_>, whole: bool) -> Option<()> {
        let legacy_version = Version::from_code_point(body.u16()?);
        // Only the extensions tell 1.3 from 1.2.
        if whole || legacy_version != Some(Version::Tls12) {
            self.version = legacy_version;
        }
        body.take(32)?;
        // Until draft 22, TLS 1.3 named itself here and had neither a session ID nor a compression method.
        let is_early_draft = legacy_version == Some(Version::Tls13);
        if !is_early_draft {
            let session_id = body.vector(1)?.rest();
            let is_echo = self.hello.as_ref().is_some_and(|hello| hello.session_id == session_id);
            // RFC 5246, 7.4.1.3. TLS 1.3 always echoes it, and its extension takes this back.
            self.resumed = whole && is_echo && !session_id.is_empty();
        }
        self.cipher_suite = Some(body.u16()?);
        body.take(usize::from(!is_early_draft))?;
        let mut has_pre_shared_key = false;
        for (kind, mut data) in body.vector_start(2).into_iter().flat_map(Reader::extensions) {
            match kind {
                extension::SUPPORTED_VERSIONS => self.version = data.u16().and_then(Version::from_code_point),
                extension::KEY_SHARE | extension::DRAFT_KEY_SHARE => self.group = data.u16(),
                extension::MAX_FRAGMENT_LENGTH => self.max_fragment = max_fragment(data),
                extension::PRE_SHARED_KEY => has_pre_shared_key = true,
                extension::ALPN => self.alpn = protocol_names(data).and_then(|mut names| names.pop()),
                _ => {}
            }
        }
        // RFC 8446, B.4: these suites belong to TLS 1.3, and it has next to no others.
        self.version = self.version.or(match self.cipher_suite? >> 8 {
            0x13 => Some(Version::Tls13),
            _ => legacy_version,
        });
        if self.version == Some(Version::Tls13) {
            self.resumed = has_pre_shared_key;
        }
        Some(())
    }
}

/// Tells a HelloRetryRequest from a ServerHello by the start of its body.
pub(super) fn server_hello_kind(body: &[u8]) -> MessageKind {
    let random = body.get(2..body.len().min(2 + RETRY_RANDOM.len())).unwrap_or_default();
    if random.len() >= TELLING_PREFIX && RETRY_RANDOM.starts_with(random) {
        MessageKind::HelloRetryRequest
    } else {
        MessageKind::ServerHello
    }
}

/// RFC 6066, 4: the values 1 to 4 stand for 2^9 to 2^12.
pub(super) fn max_fragment(mut data: Reader<'_>) -> Option<Bytes> {
    data.u8().filter(|code| (1..=4).contains(code)).map(|code| Bytes(256 << code))
}

/// RFC 7301, 3.1.
pub(super) fn protocol_names(mut data: Reader<'_>) -> Option<Vec<String>> {
    let mut list = data.vector(2)?;
    let names = std::iter::from_fn(|| list.vector(1));
    Some(names.map(|name| String::from_utf8_lossy(name.rest()).into_owned()).collect())
}

fn listed(list: Reader<'_>) -> Vec<u16> {
    let mut code_points = Vec::with_capacity(list.rest().len() / 2);
    code_points.extend(list.code_points().filter(|&code_point| !is_grease(code_point)));
    code_points
}

/// RFC 8701, 2.
fn is_grease(code_point: u16) -> bool {
    let [high, low] = code_point.to_be_bytes();
    high == low && low & 0x0f == 0x0a
}
