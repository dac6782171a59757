//! What differs between QUIC's implementations.

use super::QUIC_MIN_DATAGRAM;
use crate::{
    base::{
        text::named_enum,
        units::{Bytes, Nanos, Segments},
    },
    model::network::BySide,
};

named_enum! {
    /// Whose choices fill in what QUIC's specifications leave open.
    QuicStack {
        /// quinn without its two ways to fail after a loss, neither of which is QUIC's.
        Generic = "generic",
        Quinn = "quinn",
        /// The specifications' rules wherever quinn departs from them.
        Strict = "strict",
        QuicGo = "quic-go",
        Nginx = "nginx",
        /// Cloudflare's.
        Quiche = "quiche",
        GoogleQuiche = "google-quiche",
        Ngtcp2 = "ngtcp2",
        Msquic = "msquic",
        Haproxy = "haproxy",
        /// Firefox's.
        Neqo = "neqo",
    }
}

/// What differs between QUIC implementations.
#[derive(Debug)]
pub(crate) struct QuicProfile {
    /// Whether a test holds the profile against a real implementation.
    pub(crate) verified: bool,
    /// The UDP payload of a full datagram.
    pub(crate) datagram: Bytes,
    /// Whether a server's are as large as the client's Initial.
    pub(super) follows_initial: bool,
    /// The first congestion window, in datagrams.
    pub(crate) window: Segments,
    /// Whether its user can change that.
    pub(crate) has_window_setting: bool,
    /// The length of its own IDs, in each role.
    pub(crate) connection_id: BySide<Bytes>,
    /// The ID that a client makes up for the server, until the server has chosen its own.
    pub(crate) first_connection_id: Bytes,
    /// The NEW_CONNECTION_ID frames that each side sends as soon as it has 1-RTT keys.
    pub(crate) extra_connection_ids: u8,
    /// Whether the server moves to one of the client's other connection IDs at once, and the client replaces the old one.
    pub(crate) switches_connection_id: bool,
    /// The transport parameters that both sides send, without those that hold a connection ID.
    pub(super) common_parameters: Bytes,
    /// An address token without the address and, in a Retry, the port and the first connection ID.
    pub(super) token: Bytes,
    /// A further packet joins a datagram only if this much room is left.
    pub(crate) coalescing_room: Bytes,
    /// Whether a server with any budget left sends a whole datagram.
    pub(crate) overshoots_budget: bool,
    /// Whether the bytes in flight may reach the window, or must stay below it.
    pub(crate) fills_window: bool,
    /// Whether packets that arrive before their keys are kept.
    pub(crate) keeps_early_packets: bool,
    /// The datagrams that the pacer lets out at once; `None` is the first window.
    pub(crate) burst: Option<u64>,
    /// Whether the pacer goes on as soon as one datagram is due, or only when a whole burst is.
    pub(crate) paces_singly: bool,
    /// The datagrams sent when the probe timer runs out with packets in flight.
    pub(crate) probes: u8,
    /// Whether a probe carries waiting bytes of a lower level than the one that timed out. Without that, a lost
    /// ServerHello can wait for ever behind a window full of packets that the client cannot read.
    pub(crate) probes_lowest_level: bool,
    /// Whether discarding keys and a Retry end the back-off, and 1-RTT is probed only once the handshake is confirmed.
    pub(crate) has_rfc_probe_timer: bool,
    /// A receiver closes the connection on CRYPTO bytes that lie further than this beyond a gap.
    pub(crate) crypto_buffer: Option<Bytes>,
    /// In each role, the most CRYPTO bytes that it takes at one encryption level, and in one message.
    pub(crate) crypto_limits: BySide<[Option<Bytes>; 2]>,
    pub(crate) idle_timeout: Nanos,
}

/// quinn-proto 0.11.19 with its default configuration, each value from the item named.
const QUINN: QuicProfile = QuicProfile {
    verified: true,
    // INITIAL_MTU
    datagram: QUIC_MIN_DATAGRAM,
    // HashedConnectionIdGenerator
    connection_id: BySide::both(Bytes(8)),
    follows_initial: false,
    // BASE_DATAGRAM_SIZE and CubicConfig::default
    window: Segments(10),
    has_window_setting: true,
    paces_singly: false,
    crypto_limits: BySide::both([None; 2]),
    // ClientConfig::new
    first_connection_id: Bytes(20),
    // Connection::issue_first_cids
    extra_connection_ids: 4,
    // Connection::process_payload
    switches_connection_id: true,
    // TransportParameters::new: 69 B, and a reserved parameter of 9 to 24 B at random.
    common_parameters: Bytes(69 + 17),
    // Token::encode: kind, address family, time, tag and nonce.
    token: Bytes(1 + 1 + 8 + 16 + 16),
    // MIN_PACKET_SPACE and a tag.
    coalescing_room: Bytes(87 + 16),
    // Connection::poll_transmit
    overshoots_budget: true,
    fills_window: false,
    // packet_crypto::unprotect_header
    keeps_early_packets: false,
    // MIN_BURST_SIZE
    burst: Some(10),
    // Connection::on_loss_detection_timeout
    probes: 2,
    probes_lowest_level: false,
    has_rfc_probe_timer: false,
    // TransportConfig::default
    crypto_buffer: Some(Bytes(16_384)),
    idle_timeout: Nanos::secs(30),
};

const GENERIC: QuicProfile = QuicProfile {
    // RFC 9002, 6.2.4.
    probes_lowest_level: true,
    // RFC 9000, 7.5, lets the buffer grow during the handshake.
    crypto_buffer: None,
    ..QUINN
};

const STRICT: QuicProfile = QuicProfile {
    verified: false,
    // RFC 9000, 8.1.
    overshoots_budget: false,
    // RFC 9002, 7.
    fills_window: true,
    // RFC 9002, 7.7.
    burst: None,
    // RFC 9001, 4.1.4.
    keeps_early_packets: true,
    // RFC 9002, A.11, 6.3 and 6.2.1.
    has_rfc_probe_timer: true,
    ..GENERIC
};

/// What the others share with the specifications. Only the values with a name beside them were read in their source.
const OTHER: QuicProfile = QuicProfile {
    first_connection_id: Bytes(8),
    extra_connection_ids: 0,
    switches_connection_id: false,
    has_window_setting: false,
    paces_singly: true,
    ..STRICT
};

/// pcaps/programs/*-caddy-quic.pcap hold it, as a server.
const QUIC_GO: QuicProfile = QuicProfile {
    verified: true,
    // InitialPacketSize
    datagram: Bytes(1_280),
    // initialCongestionWindow
    window: Segments(32),
    // DefaultConnectionIDLength
    connection_id: BySide::both(Bytes(4)),
    common_parameters: Bytes(62),
    // MinCoalescedPacketSize
    coalescing_room: Bytes(128),
    overshoots_budget: true,
    // maxBurstSizePackets
    burst: Some(10),
    // MaxCryptoStreamOffset
    crypto_limits: BySide::both([Some(Bytes(16_384)), None]),
    ..OTHER
};

const NGINX: QuicProfile = QuicProfile {
    // NGX_QUIC_SERVER_CID_LEN
    connection_id: BySide::both(Bytes(20)),
    // NGX_QUIC_MAX_BUFFERED
    crypto_buffer: Some(Bytes(65_535)),
    keeps_early_packets: false,
    ..OTHER
};

const QUICHE: QuicProfile = QuicProfile {
    // MAX_CONN_ID_LEN
    connection_id: BySide::both(Bytes(20)),
    // Config::set_initial_congestion_window_packets
    has_window_setting: true,
    // MAX_CRYPTO_STREAM_OFFSET
    crypto_limits: BySide::both([Some(Bytes(65_536)), None]),
    ..OTHER
};

/// pcaps/programs/chrome-caddy-quic.pcap holds it, as a client.
const GOOGLE_QUICHE: QuicProfile = QuicProfile {
    // kDefaultMaxPacketSize
    datagram: Bytes(1_250),
    follows_initial: true,
    // kInitialCongestionWindow
    window: Segments(32),
    // kQuicDefaultConnectionIdLength
    connection_id: BySide::new(Bytes::ZERO, Bytes(8)),
    common_parameters: Bytes(83),
    overshoots_budget: true,
    // kInitialUnpacedBurst
    burst: Some(10),
    // BoringSSL's SSL_quic_max_handshake_flight_len. A server has this one where it asks for a certificate, and
    // holds a ClientHello to 16,384 B.
    crypto_limits: BySide::new([Some(Bytes(204_800)), None], [Some(Bytes(102_400)), None]),
    ..OTHER
};

// NGTCP2_MAX_REORDERED_CRYPTO_DATA
const NGTCP2: QuicProfile = QuicProfile { crypto_buffer: Some(Bytes(65_536)), ..OTHER };

const MSQUIC: QuicProfile = QuicProfile {
    // QUIC_DPLPMTUD_DEFAULT_MIN_MTU, over IPv4
    datagram: Bytes(1_260),
    // QUIC_SETTINGS.InitialWindowPackets
    has_window_setting: true,
    // QuicCryptoInitialize: half of QUIC_DEFAULT_STREAM_FC_WINDOW_SIZE, drained by whole messages.
    crypto_limits: BySide::both([None, Some(Bytes(32_768))]),
    ..OTHER
};

const HAPROXY: QuicProfile = QuicProfile {
    // QUIC_INITIAL_IPV4_MTU
    datagram: Bytes(1_252),
    // A buffer of 16,384 B, of which one bit in nine is its map.
    crypto_buffer: Some(Bytes(14_563)),
    ..OTHER
};

/// pcaps/programs/firefox-caddy-quic.pcap holds it, as a client.
const NEQO: QuicProfile = QuicProfile {
    datagram: Bytes(1_252),
    connection_id: BySide::both(Bytes(3)),
    common_parameters: Bytes(75),
    // BUFFER_LIMIT
    crypto_buffer: Some(Bytes(65_536)),
    ..OTHER
};

impl QuicStack {
    /// Those that differ only in their rules, so that a replay can try each on what a capture shows.
    pub(crate) const RULE_SETS: &[Self] = &[Self::Generic, Self::Quinn, Self::Strict];

    pub(crate) fn profile(self) -> &'static QuicProfile {
        match self {
            Self::Generic => &GENERIC,
            Self::Quinn => &QUINN,
            Self::Strict => &STRICT,
            Self::QuicGo => &QUIC_GO,
            Self::Nginx => &NGINX,
            Self::Quiche => &QUICHE,
            Self::GoogleQuiche => &GOOGLE_QUICHE,
            Self::Ngtcp2 => &NGTCP2,
            Self::Msquic => &MSQUIC,
            Self::Haproxy => &HAPROXY,
            Self::Neqo => &NEQO,
        }
    }
}
