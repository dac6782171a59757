//! The kinds of value in a file of programs.

use std::{cmp::Ordering, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Condition, Counts, Directive, Limited};
use crate::{
    base::text::{distinct, named_enum, same_name},
    model::network::{QuicStack, Side, Transport},
    pki::{
        algorithm::{Family, Group, Signature, group_name},
        chain::KeyType,
    },
    tls::{Forwarding, StartTls, Writes, compress::Compression, dissect::Version},
};

named_enum! {
    /// Why a program ends a handshake, as the key of the error that it reports.
    Problem {
        Version = "version",
        Group = "group",
        Suite = "suite",
        Protocol = "protocol",
        /// The peer offers no scheme for its key.
        Scheme = "scheme",
        /// It cannot load its own key.
        Key = "key",
        /// It will not load a chain with such a CA.
        Issuer = "issuer",
        /// It cannot verify the peer's chain.
        Chain = "chain",
        /// It does not hold the root of the peer's chain.
        Trust = "trust",
        /// The peer's chain stops short of any certificate that it trusts.
        Intermediate = "intermediate",
        /// Its QUIC datagrams do not fit the path.
        Datagram = "datagram",
        NoCertificate = "no_certificate",
        /// The server has refused, and this is what a client shows.
        Alert = "alert",
    }
}

named_enum! {
    /// How a server chooses between two chains.
    PicksChain {
        /// The first for whose key the client offers a scheme.
        FirstUsable = "first-usable",
        /// It holds one for each type of key, and takes that of the best shared scheme.
        ByKeyType = "by-key-type",
        /// That for the first of the client's schemes that it has a key for.
        ClientOrder = "client-order",
        /// ECDSA, then RSA, then any other, by the client's schemes alone.
        ClassicalFirst = "classical-first",
        /// ECDSA for a client that offers it, and otherwise the last other one, whatever the client offers.
        EcdsaElseLast = "ecdsa-else-last",
        /// Always the first.
        First = "first",
        /// It cannot be given two.
        HoldsOne = "holds-one",
        Unknown = "unknown",
    }
}

named_enum! {
    /// How an ML-DSA private key is written (RFC 9881, 6), as OpenSSL's `ml-dsa.output_formats` names it.
    KeyForm {
        Seed = "seed-only",
        /// What OpenSSL writes by default.
        Both = "seed-priv",
        Expanded = "priv-only",
    }
}

named_enum! {
    /// When a server lists its groups in its EncryptedExtensions.
    ListsGroups {
        Never = "never",
        UnlessFirst = "unless-first",
        Always = "always",
    }
}

named_enum! {
    /// How a program hands a flight to its socket.
    WriteStyle {
        AsStack = "as-stack",
        EachRecord = "each-record",
        WholeFlight = "whole-flight",
        HelloApart = "hello-apart",
    }
}

named_enum! {
    /// What a server does with two leaves of one type of key, such as P-256 and P-384.
    TwinKeys {
        /// As `picks_chain` says.
        AsOthers = "as-others",
        KeepsFirst = "keeps-first",
        /// It does not start.
        Refuses = "refuses",
        Unknown = "unknown",
    }
}

/// Groups as OpenSSL 3.5 lists them: `*X25519MLKEM768 / *X25519:secp256r1`. A client sends a share for those with a
/// star. A server sends a HelloRetryRequest rather than go past a slash.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct GroupList {
    pub(crate) tuples: Vec<Vec<u16>>,
    pub(crate) shares: Vec<u16>,
}

/// Names of signature algorithms, or of whole families.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Algorithms(Vec<String>);

/// What a program needs before it compresses.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CompressionCaveat {
    pub(crate) text: String,
    /// The one algorithm that it is about, if not all.
    pub(crate) only: Option<Compression>,
}

/// A program's version: numbers with dots between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(Vec<u32>);

impl PicksChain {
    /// Which chain it sends.
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::FirstUsable => "the first that the client can use",
            Self::ByKeyType => {
                "that of the best shared signature scheme; a later chain replaces one with the same type of key"
            }
            Self::ClientOrder => "the one that the client prefers",
            Self::ClassicalFirst => "ECDSA, then RSA, and any other only to a client that has neither",
            Self::EcdsaElseLast => "ECDSA to a client that has it, and otherwise the last",
            Self::First => "always the first",
            Self::HoldsOne => "neither: it holds only one",
            Self::Unknown => "one that cannot be predicted",
        }
    }
}

impl WriteStyle {
    pub(crate) fn or(self, of_stack: Writes) -> Writes {
        match self {
            Self::AsStack => of_stack,
            Self::EachRecord => Writes::EachRecord,
            Self::WholeFlight => Writes::WholeFlight,
            Self::HelloApart => Writes::HelloApart,
        }
    }
}

impl GroupList {
    /// One group, with a share.
    pub(crate) fn only(group: u16) -> Self {
        Self { tuples: vec![vec![group]], shares: vec![group] }
    }

    /// The same groups after `first`, which a server then asks for with a HelloRetryRequest if need be.
    pub(crate) fn behind(&self, first: u16) -> Self {
        let rest = self.tuples.iter().map(|tuple| Vec::from_iter(tuple.iter().copied().filter(|&it| it != first)));
        Self { tuples: [vec![first]].into_iter().chain(rest).filter(|it| !it.is_empty()).collect(), shares: Vec::new() }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = u16> + Clone {
        self.tuples.iter().flatten().copied()
    }
}

impl FromStr for GroupList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut list = Self::default();
        for tuple in text.split('/') {
            let mut groups = Vec::new();
            for word in tuple.split(':').map(str::trim) {
                let name = word.trim_start_matches('*');
                let code_point = match name.strip_prefix("0x") {
                    Some(digits) => u16::from_str_radix(digits, 16).ok(),
                    None => name.parse::<Group>()?.code_point,
                };
                groups.push(code_point.ok_or_else(|| format!("`{name}` is no group's name or code point"))?);
                list.shares.extend(code_point.filter(|_| word != name));
            }
            list.tuples.push(groups);
        }
        Ok(list)
    }
}

impl fmt::Display for GroupList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name =
            |group: &u16| format!("{}{}", if self.shares.contains(group) { "*" } else { "" }, group_name(*group));
        let tuples = self.tuples.iter().map(|tuple| tuple.iter().map(name).collect::<Vec<_>>().join(":"));
        f.write_str(&tuples.collect::<Vec<_>>().join(" / "))
    }
}

impl Algorithms {
    pub(crate) fn holds(&self, key: &KeyType) -> bool {
        self.0
            .iter()
            .any(|listed| same_name(listed, &key.name) || key.family.is_some_and(|it| same_name(listed, it.name())))
    }

    /// A family whose algorithms are all there stands for them.
    pub(crate) fn of(algorithms: impl IntoIterator<Item = Signature>) -> Self {
        let all = Vec::from_iter(algorithms);
        let is_whole =
            |family| family == Family::Rsa || Signature::all().all(|it| it.family != family || all.contains(&it));
        Self(distinct(all.iter().map(|it| if is_whole(it.family) { it.family.name() } else { it.name }.into())))
    }
}

impl TryFrom<Vec<String>> for Algorithms {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        let spelled = |name: &String| match name.parse::<Family>() {
            Ok(family) => Ok(family.name().into()),
            Err(_) => name.parse::<Signature>().map(|algorithm| algorithm.name.into()),
        };
        names.iter().map(spelled).collect::<Result<_, _>>().map(Self)
    }
}

impl Release {
    /// By as many numbers as both have, so that 1.31.5 equals 1.31.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let shared = self.0.len().min(other.0.len());
        self.0[..shared].cmp(&other.0[..shared])
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.trim().trim_start_matches('v').split('.').map(str::parse).collect::<Result<_, _>>();
        numbers.map(Self).map_err(|_| format!("`{text}` is no version: expected numbers with dots, such as 1.31"))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}

macro_rules! from_text {
    ($($type:ty),+) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    )+};
}

from_text!(Compression, Condition, Counts, Forwarding, GroupList, Limited, ListsGroups, PicksChain, Problem, TwinKeys);
from_text!(Directive, KeyForm, QuicStack, Release, Side, StartTls, Transport, Version, WriteStyle);

crate::base::schema_as!(GroupList => String, Release => String);

impl Serialize for GroupList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// How many CAs a verifier allows above a leaf.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct VerifyDepth {
    pub(crate) setting: String,
    pub(crate) default: usize,
    /// Whether the root is one of them.
    pub(crate) counts_root: bool,
}
