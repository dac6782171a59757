//! A client's certificate as a proxy passes it on, in an HTTP header.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    Refusal,
    program::{Limit, Limited},
};
use crate::{
    base::{text::named_enum, units::Bytes},
    model::network::Side,
    pki::chain::{Certificate, Chain},
};

named_enum! {
    /// The encodings that proxies use.
    Forwarding {
        /// nginx's `$ssl_client_escaped_cert`.
        UrlPem = "url-pem",
        /// The same, and a second header with the intermediates.
        UrlPemChain = "url-pem-chain",
        /// HAProxy's `ssl_c_der,base64`.
        Base64 = "base64",
        /// Client-Cert and Client-Cert-Chain.
        Rfc9440 = "rfc9440",
        /// Envoy's x-forwarded-client-cert, with the hash and the leaf.
        Xfcc = "xfcc",
    }
}

/// Taken for the request's line and its other headers.
pub(crate) const OTHER_HEADERS: Bytes = Bytes(200);
/// Between a header's name and its value, and at its end.
const PUNCTUATION: Bytes = Bytes(2 + 2);

impl Forwarding {
    /// The name of each header, and the length of its value. The leaf's comes first.
    fn headers(self, chain: &Chain) -> Vec<(&'static str, Bytes)> {
        // RFC 3986, 2.3: any other byte takes three.
        let width = |byte: u8| if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) { 1 } else { 3 };
        let escaped = |it: &Certificate| Bytes(it.to_pem().bytes().map(width).sum());
        let base64 = |it: &Certificate| Bytes::from(BASE64_STANDARD.encode(it.der()).len());
        let (leaf, others) = (chain.leaf(), chain.certificates().iter().filter(|&it| it != chain.leaf()));
        let mut headers = match self {
            Self::UrlPem => vec![("X-Client-Cert", escaped(leaf))],
            Self::UrlPemChain => {
                vec![("X-Client-Cert", escaped(leaf)), ("X-Client-Cert-Chain", others.map(escaped).sum())]
            }
            Self::Base64 => vec![("X-Client-Cert", base64(leaf))],
            // Each stands between colons, with a comma and a space before the next (RFC 9440, 2).
            Self::Rfc9440 => {
                let list: Bytes = others.map(|it| base64(it) + Bytes(2 + 2)).sum();
                vec![("Client-Cert", base64(leaf) + Bytes(2)), ("Client-Cert-Chain", list.saturating_sub(Bytes(2)))]
            }
            Self::Xfcc => vec![("x-forwarded-client-cert", Bytes::of(b"Hash=;Cert=\"\"") + Bytes(64) + escaped(leaf))],
        };
        headers.retain(|&(_, value)| value > Bytes::ZERO);
        headers
    }

    /// What a backend sets against a limit `of` that kind, and its length.
    pub(crate) fn read_as(self, chain: &Chain, of: Limited) -> Option<(&'static str, Bytes)> {
        let lines =
            self.headers(chain).into_iter().map(|(name, value)| Bytes::of(name.as_bytes()) + PUNCTUATION + value);
        match of {
            Limited::Header => Some(("the header with the client's certificate", lines.max()?)),
            Limited::Headers => Some(("a request with the client's certificate", OTHER_HEADERS + lines.sum())),
            _ => None,
        }
    }

    /// The limits that the headers are past: of the `proxy` that writes them, and of the `backend` that reads them.
    pub(crate) fn refusals(self, chain: &Chain, proxy: &[Limit], backend: &[Limit]) -> Vec<Refusal> {
        let headers = self.headers(chain);
        let written = proxy.iter().filter_map(|limit| match limit.of {
            Limited::ForwardedLeaf => Some((limit, "the forwarded leaf", headers.first()?.1)),
            Limited::ForwardedChain => Some((limit, "the forwarded chain", headers.get(1)?.1)),
            _ => None,
        });
        let read = backend
            .iter()
            .filter_map(|limit| self.read_as(chain, limit.of).map(|(what, length)| (limit, what, length)));
        let refusal = |(limit, what, length): (&Limit, &str, Bytes)| {
            limit.on(Side::Server, &format!("{what} as {self}"), length.0)
        };
        written.chain(read).filter_map(refusal).collect()
    }
}
