//! EAP packets, and the RADIUS and EAPOL around them.

use crate::{
    capture::link::big,
    model::network::{RADIUS_HEADER, Side},
};

const IDENTITY: u8 = 1;
const TLS: u8 = 13;

/// One EAP packet (RFC 3748, 4).
#[derive(Debug, PartialEq)]
pub(super) struct EapPacket<'a> {
    pub(super) from: Side,
    pub(super) id: u8,
    pub(super) body: Body<'a>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Body<'a> {
    Identity,
    /// RFC 5216, 3.1. The length is that of the whole flight.
    Tls {
        length: Option<u32>,
        data: &'a [u8],
    },
    /// Another method, or the refusal of one.
    Other,
    Success,
    Failure,
}

/// What matters of a RADIUS packet (RFC 2865, 3).
#[derive(Debug, Default)]
pub(super) struct Radius<'a> {
    pub(super) code: u8,
    pub(super) id: u8,
    /// The Calling-Station-Id, or else the User-Name.
    pub(super) station: &'a [u8],
    /// Its EAP-Message attributes, joined (RFC 3579, 3.1).
    pub(super) eap: Vec<u8>,
    /// Whether its attributes fill it exactly. The first of several IP fragments is read as far as it goes.
    pub(super) is_whole: bool,
}

impl<'a> EapPacket<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let &[code, id, _, _, ref rest @ ..] = bytes.get(..big(bytes, 2)?.into())? else { return None };
        let body = match (code, rest) {
            (3, _) => Body::Success,
            (4, _) => Body::Failure,
            (1 | 2, [IDENTITY, ..]) => Body::Identity,
            (1 | 2, [TLS, flags, rest @ ..]) => {
                let (length, data) = if flags & 0x80 == 0 {
                    (None, rest)
                } else {
                    rest.split_first_chunk().map(|(length, data)| (Some(u32::from_be_bytes(*length)), data))?
                };
                Body::Tls { length, data }
            }
            (1 | 2, [kind, ..]) if *kind != TLS => Body::Other,
            _ => return None,
        };
        Some(Self { from: if code == 2 { Side::Client } else { Side::Server }, id, body })
    }
}

impl<'a> Radius<'a> {
    pub(super) const REQUEST: u8 = 1;
    pub(super) const ACCEPT: u8 = 2;
    pub(super) const REJECT: u8 = 3;

    /// `None` unless it is an Access-Request or an answer to one.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let &[code @ (1..=3 | 11), id, ..] = bytes else { return None };
        let length = usize::from(big(bytes, 2)?);
        let mut rest = bytes.get(RADIUS_HEADER.as_usize()..length.min(bytes.len()))?;
        let mut radius = Self { code, id, ..Self::default() };
        while let &[kind, size @ 2..=255, ..] = rest
            && let Some((attribute, after)) = rest.split_at_checked(size.into())
        {
            match kind {
                1 if radius.station.is_empty() => radius.station = &attribute[2..],
                31 => radius.station = &attribute[2..],
                79 => radius.eap.extend(&attribute[2..]),
                _ => {}
            }
            rest = after;
        }
        radius.is_whole = rest.is_empty() && length <= bytes.len();
        Some(radius)
    }
}

/// The EAP packet in an EAPOL frame, unless that is one of 802.1X's own (IEEE 802.1X, 11.3).
pub(super) fn in_eapol(frame: &[u8]) -> Option<&[u8]> {
    let &[_version, 0, _, _, ref packet @ ..] = frame else { return None };
    Some(packet)
}
