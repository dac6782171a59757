//! What else a capture may hold where its owner expects TLS, told by ports and first bytes.

use super::{Datagram, link::big};

/// Traffic that is named, and not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Foreign {
    Dtls,
    Radius,
    OpenVpn,
    Ike,
    OtherQuic,
    MislabelledWifi,
}

impl Foreign {
    pub(super) fn of_datagram(datagram: &Datagram<'_>) -> Option<Self> {
        let has_port =
            |ports: &[u16]| [datagram.source, datagram.destination].iter().any(|end| ports.contains(&end.port()));
        let states_length = |at| big(datagram.payload, at).is_some_and(|length| u64::from(length) == datagram.length.0);
        Some(match *datagram.payload {
            // RFC 9147, 4: a record in the clear, of version 1.0 or 1.2.
            [20..=25, 0xfe, 0xff | 0xfd, ..] => Self::Dtls,
            // RFC 2865, 3: an Access-Request, -Accept, -Reject or -Challenge.
            [1..=3 | 11, ..] if states_length(2) && has_port(&[1812, 1645]) => Self::Radius,
            // RFC 7296, 3.1, on port 4500 after the four zeros of RFC 3948, 2.2.
            [_, ..] if has_port(&[500]) && states_length(26) => Self::Ike,
            [0, 0, 0, 0, ..] if has_port(&[4500]) => Self::Ike,
            // OpenVPN's opcodes, in the first five bits.
            [first, ..] if (1..=11).contains(&(first >> 3)) && has_port(&[1194]) => Self::OpenVpn,
            // RFC 8999, 5.1: a long header with a draft's, Google's or Meta's version, or Version Negotiation.
            [0xc0..=0xff, 0xff, 0, 0, ..]
            | [0xc0..=0xff, b'Q' | b'T', b'0', ..]
            | [0xc0..=0xff, 0xfa, 0xce, 0xb0, ..] => Self::OtherQuic,
            [0x80..=0xff, _, _, _, _, 0..=20, ..] if has_port(&[443]) && datagram.length.0 >= 1_200 => Self::OtherQuic,
            _ => return None,
        })
    }

    /// What is counted, and what follows the count.
    pub(super) fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Dtls => ("DTLS datagram", " (DTLS is not read)"),
            Self::Radius => ("RADIUS datagram", ""),
            Self::OpenVpn => ("OpenVPN datagram", " (the TLS inside is not read)"),
            Self::Ike => ("IKE datagram", " (IKE is not read)"),
            Self::OtherQuic => ("datagram", " of a QUIC version that is not read"),
            Self::MislabelledWifi => ("Wi-Fi frame", " labelled as Ethernet (convert with `editcap -T ieee-802-11`)"),
        }
    }
}
