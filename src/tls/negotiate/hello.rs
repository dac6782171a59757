//! A program's ClientHello under the options of one connection.

use crate::{
    base::units::Bytes,
    model::{handshake::MESSAGE_HEADER, network::Transport},
    pki::algorithm::Group,
    tls::{
        Options,
        compress::Compression,
        dissect::Version,
        extension,
        program::{Behaviour, GroupList},
    },
};

/// Code points below this are elliptic curves, and the next 256 are finite fields (RFC 7919, 2).
const FIRST_FINITE_FIELD_GROUP: u16 = 0x100;

/// What one client offers on one connection.
pub(crate) struct PlannedHello<'a> {
    client: &'a Behaviour,
    is_quic: bool,
    has_tls12: bool,
    has_tls13: bool,
    pub(super) groups: GroupList,
    /// The length of each key share.
    shares: Vec<Bytes>,
    pub(super) compression: Vec<Compression>,
    pub(super) asks_for_staple: bool,
}

/// Whether the client has TLS 1.2 disabled.
pub(super) fn is_tls13_only(client: &Behaviour, options: &Options) -> bool {
    match options.version {
        // Asking a library for a version that it has enabled already can only mean that one alone, as `-tls1_3` does.
        Some(Version::Tls13) => client.is_configurable() && client.enabled_version == Version::Tls13,
        Some(_) => false,
        None => client.offers_minimum,
    }
}

impl<'a> PlannedHello<'a> {
    pub(crate) fn new(client: &'a Behaviour, options: &Options, transport: Transport, groups: GroupList) -> Self {
        let is_quic = transport == Transport::Quic;
        let highest = options.version.unwrap_or(client.enabled_version).min(client.highest_version);
        let mut compression = client.compression.clone();
        let can_add = |it: &Compression| !client.is_fixed && client.other_compression.contains(it);
        compression.extend(options.compression.filter(can_add).filter(|it| !client.compression.contains(it)));
        let shares = groups.shares.iter().filter_map(|&it| Group::from_code_point(it));
        Self {
            client,
            is_quic,
            has_tls12: !is_quic && !is_tls13_only(client, options) && client.lowest_version < Version::Tls13,
            has_tls13: is_quic || highest == Version::Tls13,
            shares: shares.map(|group| group.client_share).collect(),
            groups,
            compression,
            asks_for_staple: client.asks_for_staple || options.staple.is_some() && client.is_configurable(),
        }
    }

    /// Whether the server must send a HelloRetryRequest for `group`. `forced` changes the shares to get that answer.
    pub(super) fn needs_retry(&mut self, group: Group, forced: Option<bool>) -> bool {
        let has_share = group.code_point.is_some_and(|it| self.groups.shares.contains(&it));
        match forced {
            Some(true) => {
                // A share must be of a listed group (RFC 8446, 4.2.8).
                let unlisted = Group::X25519.code_point.filter(|&x25519| self.groups.all().all(|it| it != x25519));
                self.groups.tuples.push(unlisted.into_iter().collect());
                self.shares = vec![Group::X25519.client_share];
                group != Group::X25519
            }
            None if group.code_point.is_some() => !has_share,
            _ if has_share => false,
            _ => {
                self.shares = vec![group.client_share];
                false
            }
        }
    }

    pub(super) fn has_session_id(&self) -> bool {
        let is_sent =
            if self.has_tls13 { self.client.has_session_id } else { self.client.stack.tls12.always_sends_session_id };
        is_sent && !self.is_quic
    }

    /// The shares, each with its group and length.
    pub(super) fn share_bytes(&self) -> Bytes {
        self.shares.iter().map(|&share| Bytes(2 + 2) + share).sum()
    }

    pub(super) fn suite_count(&self) -> u64 {
        let client = self.client;
        if client.offers_minimum && !self.has_tls12 {
            return 1;
        }
        let is_enabled = |suite: u16| if suite >> 8 == 0x13 { self.has_tls13 } else { self.has_tls12 };
        let is_listed = |&&suite: &&u16| is_enabled(suite) || client.lists_disabled_suites && !self.is_quic;
        client.cipher_suites.iter().filter(is_listed).count() as u64
            + u64::from(client.other_suites) * u64::from(self.has_tls12)
    }

    fn group_count(&self) -> u64 {
        let is_finite_field = |group: u16| group >> 8 == FIRST_FINITE_FIELD_GROUP >> 8;
        let is_listed = |&group: &u16| {
            self.has_tls13
                || Group::from_code_point(group).is_none_or(Group::is_tls12_curve)
                || is_finite_field(group) && self.client.stack.tls12.lists_finite_field_groups
        };
        self.groups.all().filter(is_listed).count() as u64
    }

    /// RFC 8446, 4.1.2, without the server name, a ticket, or what QUIC adds.
    pub(crate) fn bytes(&self) -> Bytes {
        let (client, one) = (self.client, u64::from);
        let versions = one(self.has_tls13) + (1 + u64::from(client.older_versions)) * one(self.has_tls12);
        let protocols: u64 = client.offers_alpn.iter().map(|name| 1 + name.len() as u64).sum();
        let extensions = [
            (true, extension::supported_groups(self.group_count())),
            (true, extension::signature_algorithms(client.signature_schemes.len() as u64)),
            (self.has_tls13, extension::holding(1 + 2 * versions)),
            (self.has_tls13, extension::holding(2) + self.share_bytes()),
            (self.has_tls13 && !self.compression.is_empty(), extension::holding(1 + 2 * self.compression.len() as u64)),
            (protocols > 0 && !self.is_quic, extension::holding(2 + protocols)),
            (self.asks_for_staple, extension::STATUS_REQUEST),
        ];
        let present = extensions.into_iter().filter_map(|(is_present, length)| is_present.then_some(length));
        let of_certificates =
            client.certificate_schemes.iter().map(|it| extension::signature_algorithms(it.len() as u64));
        let has_curve = self.groups.all().any(|group| group < FIRST_FINITE_FIELD_GROUP);
        let omitted = extension::EC_POINT_FORMATS * one(client.point_formats_need_curve && !has_curve);
        // The version, the random, the session ID, the suites, the null compression method, and the list's length.
        let opening = Bytes(2 + 32 + 1 + 32 * one(self.has_session_id()) + 2 + 2 * self.suite_count() + 2 + 2);
        MESSAGE_HEADER
            + opening
            + present.chain(of_certificates).sum()
            + extension::all_of(&client.other_extensions).saturating_sub(omitted)
            + Bytes(client.grease_bytes.into())
    }
}
