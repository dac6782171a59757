//! The choices above the transport that decide what the two sides send.

use std::sync::Arc;

use super::{Agreement, Stack, StartTls, dissect::Version};
use crate::{
    base::{text::named_enum, units::Bytes},
    model::network::BySide,
    pki::algorithm::Group,
    tls::compress::{Compression, Shared},
};

named_enum! {
    /// What the connection goes on to do after the handshake.
    App {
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

/// How TLS is set up on both sides.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Options {
    pub(crate) stacks: BySide<Stack>,
    /// What named programs agreed on. The fields below then repeat it. Without it each stack offers only what is used.
    pub(crate) agreed: Option<Arc<Agreement>>,
    pub(crate) starttls: Option<StartTls>,
    /// TLS 1.3, or 1.2.
    pub(crate) version: Version,
    /// `None` is the one that the server's stack prefers.
    pub(crate) cipher_suite: Option<u16>,
    /// As configured. See [`Self::key_exchange`] for the one that is used.
    pub(crate) group: Group,
    pub(crate) compression: Option<Compression>,
    /// What the server compresses with in its place, for every client.
    pub(crate) shared: Option<Shared>,
    /// `None` unless the client names the server's intermediate, which is then not sent.
    pub(crate) anchors: Option<Anchors>,
    /// The length of the last ClientHello with its header; `None` is the stack's.
    pub(crate) client_hello: Option<Bytes>,
    pub(crate) hello_retry: bool,
    /// `None` is the leaf's first DNS name.
    pub(crate) server_name: Option<String>,
    /// The DER of a stapled OCSP response.
    pub(crate) staple: Option<Vec<u8>>,
    /// Incompressible bytes that lengthen the server's Certificate message.
    pub(crate) pad: Bytes,
    /// Such bytes taken off it, to find by how much it is too long.
    pub(crate) trim: Bytes,
    /// The length of each distinguished name that the CertificateRequest lists.
    pub(crate) ca_names: Vec<Bytes>,
    /// Whether there is a CertificateRequest even without names or a client chain.
    pub(crate) asks_certificate: bool,
    /// `None` is the stack's number.
    pub(crate) tickets: Option<u8>,
    pub(crate) resume: bool,
    pub(crate) app: App,
    /// The application's request and response; `None` is the application's usual size.
    pub(crate) request: Option<Bytes>,
    pub(crate) response: Option<Bytes>,
}

impl Options {
    pub(crate) fn is_tls12(&self) -> bool {
        self.version < Version::Tls13
    }

    /// TLS 1.2 has no hybrid groups, so peers that are set up for one agree on its classical half.
    pub(crate) fn key_exchange(&self) -> Group {
        if self.is_tls12() { self.group.parts()[0] } else { self.group }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            stacks: BySide::both(Stack::OpenSsl),
            agreed: None,
            starttls: None,
            version: Version::Tls13,
            cipher_suite: None,
            group: Group::X25519_MLKEM768,
            compression: None,
            shared: None,
            anchors: None,
            client_hello: None,
            hello_retry: false,
            server_name: None,
            staple: None,
            pad: Bytes::ZERO,
            trim: Bytes::ZERO,
            ca_names: Vec::new(),
            asks_certificate: false,
            tickets: None,
            resume: false,
            app: App::None,
            request: None,
            response: None,
        }
    }
}
