//! EAP-TLS over RADIUS: what each end puts into a fragment, and the datagram that carries it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BySide, Network, Side, UDP_HEADER, within};
use crate::base::{
    error::Result,
    units::{Bytes, Nanos},
};

/// The code, identifier and length (RFC 3748, 4), then the type and the flags (RFC 5216, 3.1).
pub(crate) const EAP_TLS_HEADER: Bytes = Bytes(4 + 2);
/// The TLS Message Length field.
pub(crate) const EAP_TLS_LENGTH: Bytes = Bytes(4);
/// RFC 2865, 3.
pub(crate) const RADIUS_HEADER: Bytes = Bytes(20);
const LARGEST_RADIUS: Bytes = Bytes(4_096);
/// What one EAP-Message attribute holds, behind two bytes of its own (RFC 3579, 3.1).
const ATTRIBUTE_VALUE: u64 = 253;
/// The Framed-MTU that hostapd states as an access point (ieee802_1x_encapsulate_radius).
const FRAMED_MTU: Bytes = Bytes(1_400);
/// An access point repeats a request after this time, and then ever half as often (RADIUS_CLIENT_FIRST_WAIT of hostapd).
pub(crate) const RADIUS_FIRST_WAIT: Nanos = Nanos::secs(3);
/// It gives the session up after this long without an answer (BE_AUTH_DEFAULT_serverTimeout).
pub(crate) const RADIUS_PATIENCE: Nanos = Nanos::secs(30);

/// One program's EAP-TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EapProfile {
    /// Its setting with default settings.
    pub(crate) fragment_size: u16,
    /// What it takes off that setting at once.
    setting_overhead: u8,
    /// Whether it then keeps to the access point's Framed-MTU.
    obeys_framed_mtu: bool,
    /// What it takes off each fragment after that, and off the first of several besides.
    header_overhead: u8,
    first_overhead: u8,
    /// Whether each fragment has the length of the flight, and not only the first of several.
    pub(crate) always_states_length: bool,
    /// The attributes of its RADIUS packets, beside EAP-Message and State.
    attribute_bytes: u16,
    /// A server's State attribute, which each request returns.
    state_bytes: u8,
    /// Under TLS 1.3.
    pub(crate) tickets: u8,
}

/// Both ends of EAP-TLS, and what lies between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct EapSettings {
    pub(crate) profiles: BySide<EapProfile>,
    /// `None` is the profile's.
    pub(crate) fragment_sizes: BySide<Option<Bytes>>,
    /// The Access-Requests that the access point allows.
    pub(crate) most_requests: Option<u32>,
    /// Whether a firewall drops IP fragments.
    pub(crate) drops_fragments: bool,
}

impl Default for EapProfile {
    fn default() -> Self {
        Self {
            fragment_size: 1_398,
            setting_overhead: 0,
            obeys_framed_mtu: false,
            header_overhead: 0,
            first_overhead: 0,
            always_states_length: false,
            // The Message-Authenticator (RFC 3579, 3.2).
            attribute_bytes: 18,
            state_bytes: 0,
            tickets: 0,
        }
    }
}

impl EapSettings {
    pub(crate) fn fragment_size(&self, side: Side) -> Bytes {
        self.fragment_sizes[side].unwrap_or(Bytes(self.profiles[side].fragment_size.into()))
    }

    /// The TLS bytes in the next fragment of a flight of which `left` are unsent.
    pub(crate) fn fragment(&self, side: Side, left: Bytes, is_first: bool) -> Bytes {
        let less = |bytes: Bytes, overhead: u8| bytes.saturating_sub(Bytes(overhead.into())).max(Bytes(1));
        let profile = &self.profiles[side];
        let set = less(self.fragment_size(side), profile.setting_overhead);
        let full = less(if profile.obeys_framed_mtu { set.min(FRAMED_MTU) } else { set }, profile.header_overhead);
        if left > full && is_first { less(full, profile.first_overhead) } else { left.min(full) }
    }

    /// The RADIUS packet around an EAP packet of this length.
    pub(crate) fn radius_bytes(&self, from: Side, eap: Bytes) -> Bytes {
        let others =
            u64::from(self.profiles[from].attribute_bytes) + u64::from(self.profiles[Side::Server].state_bytes);
        RADIUS_HEADER + Bytes(others + 2 * eap.0.div_ceil(ATTRIBUTE_VALUE)) + eap
    }

    fn largest_radius(&self, from: Side) -> Bytes {
        self.radius_bytes(from, EAP_TLS_HEADER + EAP_TLS_LENGTH + self.fragment(from, LARGEST_RADIUS * 16, false))
    }

    pub(super) fn validate(&self) -> Result<()> {
        for (flag, side) in [("--fragment-size", Side::Server), ("--client-fragment-size", Side::Client)] {
            // FreeRADIUS refuses less (eaptls_conf_parse).
            within(flag, self.fragment_size(side), Bytes(100), LARGEST_RADIUS)?;
            within(
                &format!("the RADIUS packet for that {flag}"),
                self.largest_radius(side),
                RADIUS_HEADER,
                LARGEST_RADIUS,
            )?;
        }
        Ok(())
    }
}

impl Network {
    /// The IP packets of a datagram with this payload. Routers fragment too, unless they are a black hole.
    pub(crate) fn ip_fragments(&self, payload: Bytes) -> impl Iterator<Item = Bytes> + Clone + use<> {
        let mtu = self.path_mtu.filter(|_| !self.black_hole).map_or(self.mtu, |narrow| narrow.min(self.mtu));
        let (whole, header) = (payload + UDP_HEADER, self.ip.header());
        // IPv6 adds a Fragment header (RFC 8200, 4.5). Offsets count in eights.
        let header = if whole + header <= mtu { header } else { header + self.ip.fragment_header() };
        let room = if whole + header <= mtu { whole } else { Bytes((mtu - header).0 / 8 * 8) };
        (0..whole.0.div_ceil(room.0)).map(move |index| header + room.min(whole - room * index))
    }

    /// The largest `fragment_size` of `side` whose datagrams IP need not fragment, if its own is larger.
    pub(crate) fn unfragmented_size(&self, side: Side) -> Option<Bytes> {
        let fits = |size: &Bytes| {
            let mut eap = self.eap;
            eap.fragment_sizes[side] = Some(*size);
            Self { black_hole: false, ..self.clone() }.ip_fragments(eap.largest_radius(side)).count() == 1
        };
        let own = self.eap.fragment_size(side);
        (100..=own.0).rev().map(Bytes).find(fits).filter(|&size| size < own)
    }
}
