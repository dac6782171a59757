//! What differs between TLS implementations. A stack is one file of constants and a capture in `pcaps/stacks/`.

mod boringssl;
mod go;
mod jdk;

mod obstacle;
mod openssl;
mod profile;
mod rustls;
mod writes;

pub(crate) use obstacle::{can_precompress, compression_is_blocked, compression_obstacles};
pub(crate) use profile::*;
pub(crate) use writes::Writes;

use crate::{
    base::{text::named_enum, units::Bytes},
    model::network::Transport,
    tls::compress::Compression,
};

named_enum! {
    /// A TLS implementation whose records and writes are modelled.
    Stack {
        OpenSsl = "openssl",
        Rustls = "rustls",
        BoringSsl = "boringssl",
        Go = "go",
        Jdk = "jdk",
    }
}

impl Stack {
    pub(crate) const fn profile(self) -> &'static StackProfile {
        match self {
            Self::OpenSsl => &openssl::PROFILE,
            Self::Rustls => &rustls::PROFILE,
            Self::BoringSsl => &boringssl::PROFILE,
            Self::Go => &go::PROFILE,
            Self::Jdk => &jdk::PROFILE,
        }
    }

    /// Whether a test holds the plan against the real stack over this transport.
    pub(crate) fn is_verified(self, transport: Transport) -> bool {
        self.profile().verified.contains(&transport)
    }

    /// Whether the stack can send its chain under `algorithm`. If not, the plan sends it plain.
    pub(crate) fn compresses(self, _algorithm: Compression) -> bool {
        self.profile().compression.is_some()
    }

    /// Whether a ticket grows with the client's certificate.
    pub(crate) fn keeps_certificate_in_ticket(self) -> bool {
        self.profile().tickets.holds_session
    }

    /// The lengths of the writes in which these records of a server or client flight leave.
    pub(crate) fn writes(self, records: &[Bytes]) -> Vec<Bytes> {
        self.profile().framing.handshake.cut(records)
    }

    /// The buffer that cuts a flight into writes, where the stack has one.
    pub(crate) fn write_buffer(self) -> Option<Bytes> {
        match self.profile().framing.handshake {
            Writes::Buffered(size) => Some(size),
            Writes::EachRecord | Writes::WholeFlight => None,
        }
    }
}
