//! All that can be said of a handshake, predicted or captured, under codes that scripts may rely on.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{base::text::named_enum, model::network::Side, tls::Refusal};

named_enum! {
    /// How much a finding matters, least first.
    Severity {
        /// Worth knowing; it costs no time.
        Info = "info",
        /// The handshake is slower or larger than it need be, or some middleboxes drop it.
        Warning = "warning",
        /// The handshake fails, at least with some peers.
        Error = "error",
    }
}

named_enum! {
    /// A finding, or a cause of lost time. Findings of one severity are listed in this order.
    Code {
        // What ends a handshake.
        /// A side cannot be set up so, or does not accept what the other has.
        Refused = "refused",
        /// Whether the handshake succeeds turns on something that is not known or not modelled.
        Undecided = "undecided",
        /// A key or a group is weaker than `--policy` allows.
        Policy = "policy",
        /// The chain leads to another root than before, which its peers may not hold.
        NewRoot = "new-root",
        /// No client is named, and some of the common ones fail.
        CommonClients = "common-clients",
        /// TLS succeeds, and a PostgreSQL login then fails.
        ChannelBinding = "channel-binding",
        BlackHole = "black-hole",
        TimeOut = "time-out",
        NoReply = "no-reply",
        /// The server stops inside its flight, with all of it acknowledged.
        ServerStall = "server-stall",
        /// The server answers the ClientHello in another protocol.
        NotTls = "not-tls",
        Alert = "alert",
        /// A record is longer than the max_fragment_length of the connection.
        RecordOverflow = "record-overflow",
        StackLimit = "stack-limit",
        // What it waits for.
        AmplificationLimit = "amplification-limit",
        InitialWindow = "initial-window",
        ReceiveWindow = "receive-window",
        ClientWindow = "client-window",
        Nagle = "nagle",
        /// Packets too large for the path are sent again after an ICMP message.
        PathMtu = "path-mtu",
        Loss = "loss",
        /// A full queue drops packets on a path that loses none.
        QueueOverflow = "queue-overflow",
        LinkRate = "link-rate",
        HelloRetry = "hello-retry",
        QuicRetry = "quic-retry",
        /// Each fragment of EAP-TLS takes a round trip.
        EapFragments = "eap-fragments",
        Pacing = "pacing",
        /// The round trip was at times longer than its least.
        Jitter = "jitter",
        ServerTime = "server-time",
        ClientTime = "client-time",
        /// The exchange before TLS, such as STARTTLS.
        Preamble = "preamble",
        /// The server answers the SYN for an earlier connection on the same ports.
        PortReuse = "port-reuse",
        Unknown = "unknown",
        // What it carries.
        SplitClientHello = "split-client-hello",
        /// A RADIUS datagram is too large for one IP packet.
        IpFragments = "ip-fragments",
        ChainOrder = "chain-order",
        MissingIntermediate = "missing-intermediate",
        RootSent = "root-sent",
        DuplicateCertificate = "duplicate-certificate",
        UnrelatedCertificate = "unrelated-certificate",
        LargeSanList = "large-san-list",
        LargeCaList = "large-ca-list",
        LargeTickets = "large-tickets",
        OcspStaple = "ocsp-staple",
        CompressionUnused = "compression-unused",
        /// The server holds two chains, and one takes the other's place.
        ChainReplaced = "chain-replaced",
        /// A live server does not take the post-quantum group that its client offers.
        ClassicalKeyExchange = "classical-key-exchange",
        /// A live server wants a certificate, and none is modelled.
        ClientCertificate = "client-certificate",
        /// The client finishes the handshake, and closes the connection without sending data.
        ClosedUnused = "closed-unused",
        // What a capture did to it, and what could not be done with that.
        Malformed = "malformed",
        NoModel = "no-model",
        NotMigrated = "not-migrated",
        PartialCapture = "partial-capture",
        /// Something near the client acknowledges in the server's place.
        LocalAcks = "local-acks",
        Duplicates = "duplicates",
        Offload = "offload",
        SnapLength = "snap-length",
        MissedPackets = "missed-packets",
    }
}

/// One thing that the user should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Finding {
    pub(crate) code: Code,
    pub(crate) severity: Severity,
    /// Whole sentences. They may hold names from certificates.
    pub(crate) message: String,
}

impl From<&Refusal> for Finding {
    fn from(refusal: &Refusal) -> Self {
        refusal.problem.map_or(Code::StackLimit, |_| Code::Refused).found(Severity::Error, &refusal.message)
    }
}

impl Code {
    /// Those that a replay gives time to, in the order of its CSV columns. A new one gets a column after all others.
    pub(crate) const CAUSES: &[Self] = &[
        Self::InitialWindow,
        Self::ReceiveWindow,
        Self::Nagle,
        Self::Loss,
        Self::HelloRetry,
        Self::QuicRetry,
        Self::LinkRate,
        Self::Pacing,
        Self::ServerTime,
        Self::ClientTime,
        Self::Preamble,
        Self::AmplificationLimit,
        Self::PathMtu,
        Self::BlackHole,
        Self::NoReply,
        Self::Unknown,
        Self::ServerStall,
        Self::Jitter,
        Self::EapFragments,
    ];

    pub(crate) fn found(self, severity: Severity, message: impl Into<String>) -> Finding {
        Finding { code: self, severity, message: message.into() }
    }

    pub(crate) const fn host_time(side: Side) -> Self {
        match side {
            Side::Client => Self::ClientTime,
            Side::Server => Self::ServerTime,
        }
    }
}
