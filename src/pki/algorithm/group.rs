//! Key exchange groups.

use std::{fmt, str::FromStr};

use super::{
    SecurityLevel::{self, Classical, Nist},
    custom_sizes, unknown_name,
};
use crate::base::{text::same_name, units::Bytes};

/// A key share has a 16-bit length (RFC 8446, 4.2.8).
const SHARE_LIMIT: Bytes = Bytes(65_535);

const ALIASES: [(&str, &str); 7] = [
    ("P-256", "secp256r1"),
    ("prime256v1", "secp256r1"),
    ("P-384", "secp384r1"),
    ("P-521", "secp521r1"),
    ("HQC-1", "HQC-128"),
    ("HQC-3", "HQC-192"),
    ("HQC-5", "HQC-256"),
];

const TLS: &str = "RFC 8446";
const BRAINPOOL: &str = "RFC 8734";
const FINITE_FIELD: &str = "RFC 7919";
const ML_KEM: &str = "FIPS 203, draft-ietf-tls-mlkem";
const HYBRID: &str = "RFC 10024";
const KYBER: &str = "draft-tls-westerbaan-xyber768d00";
const HQC: &str = "HQC of 2025-08-22; oqs-provider's code point";
const BIKE: &str = "liboqs; oqs-provider's code point";
const FRODO: &str = "FrodoKEM with salt; oqs-provider's code point";

/// A key exchange group, from the table or with custom sizes. It displays as it is parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub(crate) name: &'static str,
    /// `None` for custom sizes, as is `level`.
    pub(crate) code_point: Option<u16>,
    pub(crate) level: Option<SecurityLevel>,
    pub(crate) client_share: Bytes,
    pub(crate) server_share: Bytes,
    pub(crate) source: &'static str,
}

const fn row(name: &'static str, code: u16, level: SecurityLevel, shares: [u64; 2], source: &'static str) -> Group {
    let (client_share, server_share) = (Bytes(shares[0]), Bytes(shares[1]));
    Group { name, code_point: Some(code), level: Some(level), client_share, server_share, source }
}

impl Group {
    pub(crate) const X25519: Self = row("X25519", 0x001d, Classical(128), [32, 32], TLS);
    pub(crate) const X25519_MLKEM768: Self = row("X25519MLKEM768", 0x11ec, Nist(3), [1_216, 1_120], HYBRID);

    pub(crate) const MLKEM1024: Self = row("MLKEM1024", 0x0202, Nist(5), [1_568, 1_568], ML_KEM);

    pub(crate) const ALL: &[Self] = &[
        Self::X25519,
        row("X448", 0x001e, Classical(224), [56, 56], TLS),
        row("secp256r1", 0x0017, Classical(128), [65, 65], TLS),
        row("secp384r1", 0x0018, Classical(192), [97, 97], TLS),
        row("secp521r1", 0x0019, Classical(256), [133, 133], TLS),
        row("brainpoolP256r1tls13", 0x001f, Classical(128), [65, 65], BRAINPOOL),
        row("brainpoolP384r1tls13", 0x0020, Classical(192), [97, 97], BRAINPOOL),
        row("brainpoolP512r1tls13", 0x0021, Classical(256), [129, 129], BRAINPOOL),
        row("ffdhe2048", 0x0100, Classical(112), [256, 256], FINITE_FIELD),
        row("ffdhe3072", 0x0101, Classical(128), [384, 384], FINITE_FIELD),
        row("ffdhe4096", 0x0102, Classical(152), [512, 512], FINITE_FIELD),
        row("ffdhe6144", 0x0103, Classical(176), [768, 768], FINITE_FIELD),
        row("ffdhe8192", 0x0104, Classical(200), [1_024, 1_024], FINITE_FIELD),
        row("MLKEM512", 0x0200, Nist(1), [800, 768], ML_KEM),
        row("MLKEM768", 0x0201, Nist(3), [1_184, 1_088], ML_KEM),
        Self::MLKEM1024,
        Self::X25519_MLKEM768,
        row("SecP256r1MLKEM768", 0x11eb, Nist(3), [1_249, 1_153], HYBRID),
        row("SecP384r1MLKEM1024", 0x11ed, Nist(5), [1_665, 1_665], HYBRID),
        row("X25519Kyber768Draft00", 0x6399, Nist(3), [1_216, 1_120], KYBER),
        row("HQC-128", 0xfe33, Nist(1), [2_241, 4_433], HQC),
        row("HQC-192", 0xfe36, Nist(3), [4_514, 8_978], HQC),
        row("HQC-256", 0xfe39, Nist(5), [7_237, 14_421], HQC),
        row("BIKE-L1", 0xfe10, Nist(1), [1_541, 1_573], BIKE),
        row("BIKE-L3", 0xfe13, Nist(3), [3_083, 3_115], BIKE),
        row("BIKE-L5", 0xfe16, Nist(5), [5_122, 5_154], BIKE),
        row("FrodoKEM-640-AES", 0xfe23, Nist(1), [9_616, 9_752], FRODO),
        row("FrodoKEM-976-AES", 0xfe29, Nist(3), [15_632, 15_792], FRODO),
        row("FrodoKEM-1344-AES", 0xfe2f, Nist(5), [21_520, 21_696], FRODO),
    ];

    pub(crate) const fn custom(client_share: Bytes, server_share: Bytes) -> Self {
        Self { name: "custom", code_point: None, level: None, client_share, server_share, source: "given" }
    }

    pub(crate) fn from_code_point(code_point: u16) -> Option<Self> {
        Self::ALL.iter().copied().find(|group| group.code_point == Some(code_point))
    }

    pub(crate) fn is_post_quantum(self) -> bool {
        self.level.is_some_and(SecurityLevel::is_post_quantum)
    }

    /// RFC 8422, 5.1.1. The code points above are for TLS 1.3 or for finite fields.
    pub(crate) fn is_tls12_curve(self) -> bool {
        self.code_point.is_some_and(|code_point| code_point <= 0x001e)
    }

    /// The two groups of a hybrid, classical first; any other group alone.
    pub(crate) fn parts(self) -> Vec<Self> {
        let halves = match self.name {
            "X25519MLKEM768" | "X25519Kyber768Draft00" => ["X25519", "MLKEM768"],
            "SecP256r1MLKEM768" => ["secp256r1", "MLKEM768"],
            "SecP384r1MLKEM1024" => ["secp384r1", "MLKEM1024"],
            _ => return vec![self],
        };
        Self::ALL.iter().copied().filter(|group| halves.contains(&group.name)).collect()
    }
}

impl FromStr for Group {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some(sizes) = custom_sizes(text, ["client", "server"], SHARE_LIMIT) {
            return sizes.map(|[client, server]| Self::custom(client, server));
        }
        let name = ALIASES.iter().find(|(alias, _)| same_name(alias, text)).map_or(text, |&(_, name)| name);
        let found = Self::ALL.iter().copied().find(|group| same_name(group.name, name));
        found.ok_or_else(|| unknown_name("key exchange group", text, Self::ALL.iter().map(|group| group.name)))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code_point {
            Some(_) => f.pad(self.name),
            None => f.pad(&format!("custom:client={},server={}", self.client_share.0, self.server_share.0)),
        }
    }
}
