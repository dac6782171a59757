//! The least that an organization allows: `--policy`.

use std::{fmt, str::FromStr};

use super::{Group, SecurityLevel, Signature};
use crate::base::text::same_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Policy {
    /// The NSA's profile for TLS 1.3, draft-becker-cnsa2-tls-profile: ML-KEM-1024 and ML-DSA-87, and nothing else.
    Cnsa2,
    /// This NIST security category or a higher one.
    Level(u8),
}

impl Policy {
    /// `None` is an algorithm that the catalogue lacks.
    pub(crate) fn allows_key(self, key: Option<Signature>) -> bool {
        match self {
            Self::Cnsa2 => key == Some(Signature::ML_DSA_87),
            Self::Level(least) => key.and_then(|key| key.level) >= Some(SecurityLevel::Nist(least)),
        }
    }

    pub(crate) fn allows_group(self, group: Group) -> bool {
        match self {
            Self::Cnsa2 => group == Group::MLKEM1024,
            Self::Level(least) => group.level >= Some(SecurityLevel::Nist(least)),
        }
    }

    /// The smallest ML-DSA that it allows.
    pub(crate) fn signature(self) -> Signature {
        let smaller = [Signature::ML_DSA_44, Signature::ML_DSA_65];
        smaller.into_iter().find(|&key| self.allows_key(Some(key))).unwrap_or(Signature::ML_DSA_87)
    }

    /// The most widely supported group that it allows.
    pub(crate) fn group(self) -> Group {
        Some(Group::X25519_MLKEM768).filter(|&usual| self.allows_group(usual)).unwrap_or(Group::MLKEM1024)
    }

    /// What it asks for, as a clause.
    pub(crate) fn requirement(self) -> String {
        match self {
            Self::Cnsa2 => "CNSA 2.0 allows only ML-DSA-87 and MLKEM1024 (draft-becker-cnsa2-tls-profile)".into(),
            Self::Level(least) => format!("the policy asks for NIST level {least} or more"),
        }
    }
}

impl FromStr for Policy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut all = [Self::Cnsa2].into_iter().chain((1..=5).map(Self::Level));
        all.find(|policy| same_name(&policy.to_string(), text.trim()))
            .ok_or_else(|| "expected cnsa-2.0, or level-1 to level-5".into())
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cnsa2 => f.write_str("cnsa-2.0"),
            Self::Level(least) => write!(f, "level-{least}"),
        }
    }
}
