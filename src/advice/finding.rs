//! What can be wrong with a handshake, under codes that scripts may rely on.

use serde::Serialize;

use crate::text::named_enum;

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
    /// A kind of finding. `docs/analyze.md` says when each is given.
    Code {
        BlackHole = "black-hole",
        TimeOut = "time-out",
        StackLimit = "stack-limit",
        AmplificationLimit = "amplification-limit",
        InitialWindow = "initial-window",
        ReceiveWindow = "receive-window",
        ClientWindow = "client-window",
        Nagle = "nagle",
        PathMtu = "path-mtu",
        LinkRate = "link-rate",
        HelloRetry = "hello-retry",
        QuicRetry = "quic-retry",
        SplitClientHello = "split-client-hello",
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
    }
}

/// One thing that the user should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Finding {
    pub(crate) code: Code,
    pub(crate) severity: Severity,
    /// Whole sentences. They may hold names from certificates.
    pub(crate) message: String,
}

impl Code {
    pub(crate) fn found(self, severity: Severity, message: impl Into<String>) -> Finding {
        Finding { code: self, severity, message: message.into() }
    }
}
