//! What can be said of a program. Each key is declared once, for the file, the listing and the negotiation.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Directive, Limit, RecipeTemplate,
    values::{
        Algorithms, CompressionCaveat, GroupList, KeyForm, ListsGroups, PicksChain, Problem, TwinKeys, VerifyDepth,
        WriteStyle,
    },
};
use crate::{
    base::text::named_enum,
    model::network::{EapProfile, QuicStack, Side},
    tls::{Forwarding, Stack, StartTls, compress::Compression, dissect::Version},
};

named_enum! {
    /// When a block of facts holds, if not always.
    Condition {
        Quic = "quic",
        /// With TLS 1.3 disabled.
        Tls12 = "tls-1.2",
        /// At a client with TLS 1.2 disabled, and over QUIC.
        Tls13 = "tls-1.3",
    }
}

macro_rules! facts {
    ($($(#[doc = $doc:literal])* $key:ident: $type:ty = $default:expr,)+) => {
        /// Some values of one program, and where they come from.
        #[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct Facts {
            pub(crate) source: String,
            /// The name of a file in `pcaps/programs`, which a test holds these values against.
            pub(crate) capture: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) when: Option<Condition>,
            /// The role in which it holds, if not in both.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) role: Option<Side>,
            /// The platforms or libraries with which it holds, if not with all.
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            pub(crate) on: Vec<String>,
            /// Whether `learn` found these values by running the program.
            #[serde(default, skip_serializing_if = "std::ops::Not::not")]
            pub(crate) is_learned: bool,
            /// The library whose records, writes and tickets it has.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) stack: Option<String>,
            $(#[serde(skip_serializing_if = "Option::is_none")] pub(crate) $key: Option<$type>,)+
            #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
            pub(crate) errors: BTreeMap<Problem, String>,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            pub(crate) limits: Vec<Limit>,
            #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
            pub(crate) recipes: BTreeMap<Directive, RecipeTemplate>,
        }

        /// What a program does.
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) struct Behaviour {
            pub(crate) stack: Arc<Stack>,
            $($(#[doc = $doc])* pub(crate) $key: $type,)+
            /// What it reports, where that is known.
            pub(crate) errors: BTreeMap<Problem, String>,
            pub(crate) limits: Vec<Limit>,
            pub(crate) recipes: BTreeMap<Directive, RecipeTemplate>,
        }

        impl Facts {
            /// Leaves out the values that `base` has anyway.
            #[cfg(feature = "cli")]
            pub(crate) fn keep_differences(&mut self, base: &Behaviour) {
                $(self.$key.take_if(|value| *value == base.$key);)+
                self.stack.take_if(|name| *name == base.stack.name);
                self.certificate_schemes.take_if(|own| own.as_ref().filter(|it| !it.is_empty()) == base.certificate_schemes.as_ref());
                self.errors.retain(|problem, text| base.errors.get(problem).is_none_or(|known| !text.contains(known)));
            }
        }

        impl Behaviour {
            /// Before any facts apply.
            pub(crate) fn on(stack: Arc<Stack>) -> Self {
                Self { stack, $($key: $default,)+ errors: BTreeMap::new(), limits: Vec::new(), recipes: BTreeMap::new() }
            }

            fn take_values(&mut self, facts: &Facts) {
                $(if let Some(value) = &facts.$key {
                    self.$key.clone_from(value);
                })+
            }
        }
    };
}

facts! {
    writes: WriteStyle = WriteStyle::AsStack,
    has_quic: bool = true,
    /// `None` if it has no QUIC.
    quic: Option<QuicStack> = None,
    /// The UDP payload of its full datagrams, if not that of its QUIC library.
    quic_datagram_bytes: Option<u16> = None,
    /// `None` if it has no EAP-TLS. One that has runs no other TLS.
    eap: Option<EapProfile> = None,
    /// What a server speaks before TLS.
    starttls: Option<StartTls> = None,
    client_nagle: bool = false,
    server_nagle: bool = false,
    /// Whether `--kex`, `--compress` and `--staple` leave it as it is, like a browser.
    is_fixed: bool = false,
    /// Whether each release comes with its library, so that its version alone decides.
    has_own_library: bool = false,
    /// Whether it stands for any program that has the algorithms in question, so that it refuses none.
    is_generic: bool = false,

    lowest_version: Version = Version::Tls12,
    highest_version: Version = Version::Tls13,
    /// The highest that is enabled by default; `--tls` can raise it to `highest_version`.
    enabled_version: Version = Version::Tls13,
    /// Those of TLS 1.3, and those of TLS 1.2 with ECDHE and an AEAD, best first.
    cipher_suites: Vec<u16> = Vec::new(),
    groups: GroupList = GroupList::default(),
    /// Those that it can be set to as well.
    other_groups: GroupList = GroupList::default(),
    /// Those that a client offers, and then cannot complete.
    failing_groups: GroupList = GroupList::default(),
    signature_schemes: Vec<u16> = Vec::new(),
    /// Its signature_algorithms_cert, if it sends one.
    certificate_schemes: Option<Vec<u16>> = None,
    /// The keys that it can load and sign with, where those differ from its schemes.
    signs: Option<Algorithms> = None,
    /// What it takes as the key of a peer's CA.
    verifies: Algorithms = Algorithms::default(),
    /// What a program cannot do even where its library can.
    cannot_sign: Algorithms = Algorithms::default(),
    cannot_verify: Algorithms = Algorithms::default(),
    /// What it offers for the peer's leaf, and then cannot verify.
    fails_to_verify: Algorithms = Algorithms::default(),
    /// The algorithms of which it is not known whether it can sign with them, or verify them. These take precedence.
    may_sign: Algorithms = Algorithms::default(),
    may_verify: Algorithms = Algorithms::default(),
    /// The forms in which it reads an ML-DSA key. Empty if that is not known.
    key_forms: Vec<KeyForm> = Vec::new(),
    /// Whether a trusted certificate that is not self-signed ends a path. `None` if that is not known.
    trusts_intermediates: Option<bool> = None,
    /// Whether it passes over certificates beyond the trusted one that it could not verify. `None` if that is not known.
    ignores_unused_certificates: Option<bool> = None,
    /// Its limit on the length of a path, where the default is short.
    verify_depth: Option<VerifyDepth> = None,
    /// What a client offers.
    compression: Vec<Compression> = Vec::new(),
    /// What it can be set to as well.
    other_compression: Vec<Compression> = Vec::new(),
    /// What else compression needs.
    compression_caveat: Option<CompressionCaveat> = None,

    /// Whether its ClientHello has only TLS 1.3, one suite and the group in use.
    offers_minimum: bool = false,
    /// Whether the server name is its first extension. Otherwise that may be anywhere.
    name_comes_first: bool = false,
    /// Whether over TCP it lists the suites of a version that is disabled.
    lists_disabled_suites: bool = false,
    /// Whether it leaves ec_point_formats out of `other_extensions` when it lists no elliptic curve.
    point_formats_need_curve: bool = false,
    /// Whether it pads a hello of 256 to 511 B to 512 (RFC 7685).
    pads_hello: bool = false,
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
    /// Whether it goes by the client's order of groups all the same.
    follows_client_groups: bool = false,
    /// Whether it takes the best group even where that needs a HelloRetryRequest and another would not.
    ignores_key_shares: bool = false,
    picks_chain: PicksChain = PicksChain::FirstUsable,
    /// Whether it holds back a leaf whose signature the peer's signature_algorithms_cert lacks. `by-key-type` implies it.
    heeds_certificate_schemes: bool = false,
    /// Whether it starts with a key that it cannot use, and serves its other chain.
    skips_unusable_keys: bool = false,
    twin_keys: TwinKeys = TwinKeys::AsOthers,
    /// Whether its password logins hash the server's certificate as its signature does (RFC 5929, 4.1).
    binds_channel: bool = false,
    /// Whether a session ticket holds the server's whole chain.
    ticket_holds_own_chain: bool = false,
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

impl Condition {
    /// No condition, and then each in the order of their declaration.
    pub(super) const EACH: [Option<Self>; 4] = [None, Some(Self::Quic), Some(Self::Tls12), Some(Self::Tls13)];
}

impl Facts {
    pub(super) fn holds_under(&self, role: Side, condition: Option<Condition>) -> bool {
        // RFC 9001, 4.2.
        let is_implied = (self.when, condition) == (Some(Condition::Tls13), Some(Condition::Quic));
        (self.when.is_none() || self.when == condition || is_implied) && self.role.is_none_or(|own| own == role)
    }
}

impl Behaviour {
    pub(crate) fn can_compress(&self, algorithm: Compression) -> bool {
        self.compression.contains(&algorithm) || self.other_compression.contains(&algorithm)
    }

    /// With the values of `facts` in place of its own.
    pub(crate) fn with(&self, facts: &Facts) -> Self {
        let mut behaviour = self.clone();
        behaviour.take_values(facts);
        behaviour.certificate_schemes.take_if(|schemes| schemes.is_empty());
        behaviour
    }

    /// The form in which it must be given an ML-DSA key, if it does not read OpenSSL's default.
    pub(crate) fn needed_key_form(&self) -> Option<KeyForm> {
        self.key_forms.first().copied().filter(|_| !self.key_forms.contains(&KeyForm::Both) && !self.is_generic)
    }

    /// The same as a sentence.
    pub(crate) fn key_form_note(&self, role: Side) -> Option<String> {
        let form = self.needed_key_form()?;
        Some(format!(
            "The {role} does not read an ML-DSA key as OpenSSL writes it by default: add -provparam ml-dsa.output_formats={form}."
        ))
    }

    /// Whether it has the group, by default or by a setting.
    pub(crate) fn has_group(&self, group: u16) -> bool {
        self.is_generic || self.groups.all().chain(self.other_groups.all()).any(|own| own == group)
    }

    /// Whether it leaves to its application what a finished program has decided.
    pub(crate) fn is_configurable(&self) -> bool {
        self.offers_alpn.is_empty() && !self.is_fixed
    }

    /// `facts` are in the order in which they apply. `owner` is named in the messages of the limits.
    pub(super) fn of(facts: &[&Facts], stack: Arc<Stack>, owner: &str) -> Self {
        let mut behaviour = Self::on(stack);
        for facts in facts {
            behaviour.take_values(facts);
            behaviour.recipes.extend(facts.recipes.clone());
            behaviour.errors.extend(facts.errors.clone());
            let is_replaced = |old: &Limit| facts.limits.iter().any(|new| (new.of, new.role) == (old.of, old.role));
            behaviour.limits.retain(|limit| !is_replaced(limit));
            behaviour.limits.extend(facts.limits.iter().map(|limit| Limit { owner: owner.into(), ..limit.clone() }));
        }
        behaviour.quic.take_if(|_| !behaviour.has_quic);
        behaviour.certificate_schemes.take_if(|schemes| schemes.is_empty());
        behaviour.heeds_certificate_schemes |= behaviour.picks_chain == PicksChain::ByKeyType;
        behaviour
    }
}
