//! A program's own settings, as fixes print them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::text::named_enum;

named_enum! {
    /// What a setting does. Each names the values that its text may hold in braces.
    Directive {
        /// Sets the certificates that are sent: `{content}`.
        ChainFile = "chain_file",
        SecondChain = "second_chain",
        /// Gives a client its own chain.
        ClientChain = "client_chain",
        /// Sets the roots for the servers that it calls, and for its clients.
        TrustServers = "trust_servers",
        TrustClients = "trust_clients",
        /// Sets the groups of a server, and of a client: `{groups}`.
        ServerGroups = "server_groups",
        ClientGroups = "client_groups",
        /// `{bytes}` or `{kibibytes}`.
        HeaderLimit = "header_limit",
        /// `{bytes}`.
        FragmentSize = "fragment_size",
        NoChannelBinding = "no_channel_binding",
        EnableTls13 = "enable_tls13",
        ClassicalGroup = "classical_group",
        TrustAnchorIds = "trust_anchor_ids",
        ServerNoDelay = "server_no_delay",
        ClientNoDelay = "client_no_delay",
        NoRetry = "no_retry",
        /// QUIC's initial window: `{bytes}` or `{packets}`.
        InitialWindow = "initial_window",
        /// `{code_point}`.
        Compress = "compress",
        AddressTokens = "address_tokens",
        NoCaList = "no_ca_list",
        NoStaple = "no_staple",
        /// `{group}`.
        KeyShare = "key_share",
        /// `{bytes}`.
        InitialDatagram = "initial_datagram",
        /// `{algorithm}`, `{level}` and `{form}`.
        NewMlDsaKey = "new_ml_dsa_key",
        /// `{level}`.
        NewP256Key = "new_p256_key",
    }
}

/// One setting of one program.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecipeTemplate {
    pub(crate) setting: String,
    /// Whether a test runs it on the real program and sees its effect.
    #[serde(default)]
    pub(crate) verified: bool,
    /// What `{bytes}` must exceed the size by, because the program keeps that much for itself.
    #[serde(default)]
    pub(crate) reserved_bytes: u16,
    /// The title of the program or library whose setting it is.
    #[serde(skip)]
    pub(crate) software: String,
}
