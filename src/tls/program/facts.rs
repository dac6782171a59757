//! What can be said of a program. Each key is declared once, for the file, the listing and the negotiation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Limit,
    values::{Algorithms, GroupList, ListsGroups, PicksChain, Problem, WriteStyle},
};
use crate::{
    base::text::named_enum,
    model::network::{EapProfile, QuicStack},
    tls::{Forwarding, Stack, compress::Compression, dissect::Version},
};

named_enum! {
    /// When a block of facts holds, if not always.
    Condition {
        Quic = "quic",
        /// With TLS 1.3 switched off.
        Tls12 = "tls-1.2",
    }
}

macro_rules! facts {
    ($($(#[doc = $doc:literal])* $key:ident: $type:ty = $default:expr,)+) => {
        /// Some values of one program, and where they come from.
        #[derive(Clone, Debug, Default, Deserialize, Serialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct Facts {
            pub(crate) source: String,
            /// The name of a file in `pcaps/programs`, which a test holds these values against.
            pub(crate) capture: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) when: Option<Condition>,
            $(#[serde(skip_serializing_if = "Option::is_none")] pub(super) $key: Option<$type>,)+
            #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
            pub(super) errors: BTreeMap<Problem, String>,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            pub(super) limits: Vec<Limit>,
        }

        /// What a program does.
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) struct Behaviour {
            $($(#[doc = $doc])* pub(crate) $key: $type,)+
            /// What it reports, where that is known.
            pub(crate) errors: BTreeMap<Problem, String>,
            pub(crate) limits: Vec<Limit>,
        }

        impl Default for Behaviour {
            fn default() -> Self {
                Self { $($key: $default,)+ errors: BTreeMap::new(), limits: Vec::new() }
            }
        }

        impl Behaviour {
            fn take_values(&mut self, facts: &Facts) {
                $(if let Some(value) = &facts.$key {
                    self.$key.clone_from(value);
                })+
            }
        }
    };
}

facts! {
    /// Whose records, writes and tickets it has.
    stack: Stack = Stack::OpenSsl,
    writes: WriteStyle = WriteStyle::AsStack,
    has_quic: bool = true,
    /// `None` if it has no QUIC.
    quic: Option<QuicStack> = None,
        /// `None` if it has no EAP-TLS. One that has runs no other TLS.
    eap: Option<EapProfile> = None,
client_nagle: bool = false,
    server_nagle: bool = false,
    /// Whether `--kex`, `--compress` and `--staple` leave it as it is, like a browser.
    is_fixed: bool = false,

    lowest_version: Version = Version::Tls12,
    highest_version: Version = Version::Tls13,
    /// The highest that is switched on; `--tls` can raise it to `highest_version`.
    enabled_version: Version = Version::Tls13,
    /// Those of TLS 1.3, and those of TLS 1.2 with ECDHE and an AEAD, best first.
    cipher_suites: Vec<u16> = Vec::new(),
    groups: GroupList = GroupList::default(),
    /// Those that it can be set to as well.
    other_groups: GroupList = GroupList::default(),
    signature_schemes: Vec<u16> = Vec::new(),
    /// Its signature_algorithms_cert, if it sends one.
    certificate_schemes: Option<Vec<u16>> = None,
    /// The keys that it can load and sign with, where those differ from its schemes.
    signs: Option<Algorithms> = None,
    /// What it takes as the key of a peer's CA.
    verifies: Algorithms = Algorithms::default(),
    /// What a client offers.
    compression: Vec<Compression> = Vec::new(),
    /// What it can be set to as well.
    other_compression: Vec<Compression> = Vec::new(),

    offers_alpn: Vec<String> = Vec::new(),
    asks_for_staple: bool = false,
    names_trust_anchors: bool = false,
        /// Whether a hello of TLS 1.3 has one (RFC 8446, D.4). A server of EAP-TLS without it sends no ChangeCipherSpec.
    has_session_id: bool = true,
    /// How many more suites of TLS 1.2 its hello lists.
    other_suites: u16 = 0,
    /// How many versions before TLS 1.2 it lists.
    older_versions: u8 = 0,
    /// What GREASE adds to the lists (RFC 8701).
    grease_bytes: u16 = 0,
    /// The length of the body of each extension that no other key stands for.
    other_extensions: Vec<u16> = Vec::new(),

    accepts_alpn: Vec<String> = Vec::new(),
    /// Whether a server goes by its own order of suites, groups and schemes.
    keeps_own_order: bool = false,
    /// Whether it takes the best group even where that needs a HelloRetryRequest and another would not.
    ignores_key_shares: bool = false,
    picks_chain: PicksChain = PicksChain::FirstUsable,
    /// Whether it refuses to load a chain whose signatures it could not verify.
    checks_own_issuers: bool = false,
    /// Whether it compresses only at start-up: no staple, and only the key types built into it.
    compresses_in_advance: bool = false,
    acknowledges_name: bool = false,
    lists_groups: ListsGroups = ListsGroups::Never,
    /// What names the application in OpenSSL's tickets.
    session_context_bytes: u8 = 4,
    /// How it usually passes a client's certificate on.
    forwards: Forwarding = Forwarding::UrlPem,
    /// What a report should add when it accepts a post-quantum chain.
    caveat: Option<String> = None,
}

impl Behaviour {
    /// `facts` are in the order in which they apply. `owner` is named in the messages of the limits.
    pub(super) fn of<'a>(facts: impl Iterator<Item = &'a Facts>, condition: Option<Condition>, owner: &str) -> Self {
        let mut behaviour = Self::default();
        for facts in facts.filter(|facts| facts.when.is_none() || facts.when == condition) {
            behaviour.take_values(facts);
            behaviour.errors.extend(facts.errors.clone());
            let is_replaced = |old: &Limit| facts.limits.iter().any(|new| (new.of, new.role) == (old.of, old.role));
            behaviour.limits.retain(|limit| !is_replaced(limit));
            behaviour.limits.extend(facts.limits.iter().map(|limit| Limit { owner: owner.into(), ..limit.clone() }));
        }
        behaviour.quic.take_if(|_| !behaviour.has_quic);
        behaviour
    }
}
