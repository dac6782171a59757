//! The choices above the transport that decide what the two sides send.

use super::{StartTls, dissect::Version, program::GroupList};
use crate::{
    base::{text::named_enum, units::Bytes},
    model::network::BySide,
    pki::algorithm::Group,
    tls::compress::{Compression, Shared},
};

named_enum! {
    /// What the connection goes on to do after the handshake.
    #[derive(Default)]
    App {
        #[default]
        None = "none",
        Mqtt = "mqtt",
        Https = "https",
    }
}

/// What trust anchor IDs add to a ClientHello (draft-ietf-tls-trust-anchor-ids-04).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchors {
    /// The client lists its roots already.
    OneMore,
    WholeList,
}

impl Anchors {
    /// An ID such as 11129.9.10, with its length.
    pub(crate) const ID: Bytes = Bytes(1 + 5);
    /// Chrome 156's extension, which lists 28.
    const ROOTS: Bytes = Bytes(4 + 186);

    pub(crate) fn hello_bytes(self) -> Bytes {
        Self::ID + if self == Self::WholeList { Self::ROOTS } else { Bytes::ZERO }
    }
}

/// How TLS is set up on both sides. `None` leaves a value to the programs, and [`super::Agreement`] has the result.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Options {
    pub(crate) starttls: Option<StartTls>,
    /// TLS 1.3 or 1.2, enabled at both ends.
    pub(crate) version: Option<Version>,
    /// The only group of each end that can be configured.
    pub(crate) group: Option<Group>,
    /// The groups of one end, which take precedence over `group`.
    pub(crate) groups: BySide<Option<GroupList>>,
    pub(crate) compression: Option<Compression>,
    /// What the server compresses with in its place, for every client.
    pub(crate) shared: Option<Shared>,
    /// `None` unless the client names the server's intermediate, which is then not sent.
    pub(crate) anchors: Option<Anchors>,
    /// The length of the last ClientHello with its header; `None` is the program's.
    pub(crate) client_hello: Option<Bytes>,
    pub(crate) hello_retry: Option<bool>,
    /// `None` is the leaf's first DNS name.
    pub(crate) server_name: Option<String>,
    /// The DER of a stapled OCSP response.
    pub(crate) staple: Option<Vec<u8>>,
    /// Incompressible bytes that lengthen the server's Certificate message.
    pub(crate) pad: Bytes,
    /// Such bytes taken off it, to find by how much it is too long.
    pub(crate) trim: Bytes,
    /// Bytes of an observed server flight that no option accounts for. They lengthen the EncryptedExtensions.
    pub(crate) unexplained: Bytes,
    /// The length of each distinguished name that the CertificateRequest lists.
    pub(crate) ca_names: Vec<Bytes>,
    /// Whether there is a CertificateRequest even without names or a client chain.
    pub(crate) asks_certificate: bool,
    /// `None` is the program's number.
    pub(crate) tickets: Option<u8>,
    pub(crate) resume: bool,
    pub(crate) app: App,
    /// The application's request and response; `None` is the application's usual size.
    pub(crate) request: Option<Bytes>,
    pub(crate) response: Option<Bytes>,
}
