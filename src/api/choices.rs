//! The values that a scenario's setters take.

use std::{fmt, str::FromStr};

use crate::{Error, model::network, pki::algorithm, tls::compress};

/// A signature algorithm. Any that `certflight algorithms` lists can be parsed from its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Algorithm(pub(super) algorithm::Signature);

/// A key exchange group. Any that `certflight algorithms` lists can be parsed from its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group(pub(super) algorithm::Group);

/// A certificate compression algorithm of RFC 8879.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// RFC 1950.
    Zlib,
    /// RFC 7932.
    Brotli,
    /// RFC 8478.
    Zstd,
}

/// What carries the handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// TLS over TCP.
    Tcp,
    /// QUIC version 1.
    Quic,
}

impl Algorithm {
    /// RSA with a modulus of 2,048 bits.
    pub const RSA_2048: Self = Self(algorithm::Signature::RSA_2048);
    /// ECDSA on P-256.
    pub const P256: Self = Self(algorithm::Signature::P256);
    /// FIPS 204 at NIST level 2.
    pub const ML_DSA_44: Self = Self(algorithm::Signature::ML_DSA_44);
    /// FIPS 204 at NIST level 3.
    pub const ML_DSA_65: Self = Self(algorithm::Signature::ML_DSA_65);
    /// FIPS 204 at NIST level 5.
    pub const ML_DSA_87: Self = Self(algorithm::Signature::ML_DSA_87);
}

impl Group {
    /// The usual classical group.
    pub const X25519: Self = Self(algorithm::Group::X25519);
    /// X25519 with ML-KEM-768, the usual post-quantum group.
    pub const X25519_MLKEM768: Self = Self(algorithm::Group::X25519_MLKEM768);
}

macro_rules! by_name {
    ($($type:ty),+) => {$(
        impl FromStr for $type {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self, Error> {
                name.parse().map(Self).map_err(Error::usage)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )+};
}
by_name!(Algorithm, Group);

impl Compression {
    pub(super) fn inner(self) -> compress::Compression {
        match self {
            Self::Zlib => compress::Compression::Zlib,
            Self::Brotli => compress::Compression::Brotli,
            Self::Zstd => compress::Compression::Zstd,
        }
    }
}

impl Transport {
    pub(super) fn inner(self) -> network::Transport {
        match self {
            Self::Tcp => network::Transport::Tcp,
            Self::Quic => network::Transport::Quic,
        }
    }
}
