//! Tables of signature algorithms, key exchange groups and cipher suites.

use std::{fmt, str::FromStr};

use crate::units::Bytes;

/// A key exchange group, from the table or with custom sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub(crate) name: &'static str,
    pub(crate) code_point: Option<u16>,
    pub(crate) client_share: Bytes,
    pub(crate) server_share: Bytes,
}

impl Group {
    pub(crate) const X25519: Self =
        Self { name: "X25519", code_point: Some(29), client_share: Bytes(32), server_share: Bytes(32) };
    pub(crate) const X25519_MLKEM768: Self = Self {
        name: "X25519MLKEM768",
        code_point: Some(0x11ec),
        client_share: Bytes(1_216),
        server_share: Bytes(1_120),
    };

    pub(crate) fn from_code_point(code_point: u16) -> Option<Self> {
        [Self::X25519, Self::X25519_MLKEM768].into_iter().find(|group| group.code_point == Some(code_point))
    }
}

impl FromStr for Group {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        crate::text::choose(name, &[Self::X25519, Self::X25519_MLKEM768])
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
