//! A program's ClientHello, once the flags have set it up.

use super::Wishes;
use crate::{
    base::units::Bytes,
    model::handshake::MESSAGE_HEADER,
    pki::algorithm::Group,
    tls::{
        compress::Compression,
        dissect::Version,
        extension,
        program::{Behaviour, GroupList},
    },
};

/// What one client offers on one connection.
pub(crate) struct Proposal<'a> {
    client: &'a Behaviour,
    is_bare: bool,
    has_tls12: bool,
    has_tls13: bool,
    pub(super) groups: GroupList,
    /// The length of each key share.
    shares: Vec<Bytes>,
    pub(super) compression: Vec<Compression>,
    pub(super) asks_for_staple: bool,
}

impl<'a> Proposal<'a> {
    pub(crate) fn as_it_comes(client: &'a Behaviour) -> Self {
        Self::new(client, Wishes::default(), client.groups.clone())
    }

    pub(super) fn new(client: &'a Behaviour, wishes: Wishes, groups: GroupList) -> Self {
        let highest = wishes.version.unwrap_or(client.enabled_version).min(client.highest_version);
        let mut compression = client.compression.clone();
        let can_add = |it: &Compression| !client.is_fixed && client.other_compression.contains(it);
        compression.extend(wishes.compression.filter(can_add).filter(|it| !client.compression.contains(it)));
        // A library leaves to its application what a program has chosen.
        let is_library = client.offers_alpn.is_empty() && !client.is_fixed;
        // Asking a library for the version that it has on already can only mean that one alone, as `-tls1_3` does.
        let is_pinned =
            is_library && wishes.version == Some(Version::Tls13) && client.enabled_version == Version::Tls13;
        Self {
            client,
            is_bare: wishes.is_bare,
            has_tls12: !wishes.is_bare && !is_pinned && client.lowest_version < Version::Tls13,
            has_tls13: wishes.is_bare || highest == Version::Tls13,
            shares: groups
                .shares
                .iter()
                .filter_map(|&it| Group::from_code_point(it))
                .map(|it| it.client_share)
                .collect(),
            groups,
            compression,
            asks_for_staple: client.asks_for_staple || wishes.has_staple && is_library,
        }
    }

    /// Whether the server must ask for a share of `group`. `--hello-retry` changes the shares so that it must, or need not.
    pub(super) fn needs_retry(&mut self, group: Group, wish: Option<bool>) -> bool {
        let has_share = group.code_point.is_some_and(|it| self.groups.shares.contains(&it));
        match wish {
            Some(true) => {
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
        self.client.has_session_id && self.has_tls13 && !self.is_bare
    }

    /// The shares, each with its group and length.
    pub(super) fn share_bytes(&self) -> Bytes {
        self.shares.iter().map(|&share| Bytes(2 + 2) + share).sum()
    }

    /// RFC 8446, 4.1.2, without the server name, a ticket, or what QUIC adds.
    pub(crate) fn bytes(&self) -> Bytes {
        let (client, one) = (self.client, u64::from);
        let is_offered = |suite: &&u16| if **suite >> 8 == 0x13 { self.has_tls13 } else { self.has_tls12 };
        let suites = client.cipher_suites.iter().filter(is_offered).count() as u64
            + u64::from(client.other_suites) * one(self.has_tls12);
        let is_listed =
            |group: &u16| self.has_tls13 || Group::from_code_point(*group).is_none_or(Group::is_tls12_curve);
        let versions = one(self.has_tls13) + (1 + u64::from(client.older_versions)) * one(self.has_tls12);
        let protocols: u64 = client.offers_alpn.iter().map(|name| 1 + name.len() as u64).sum();
        let extensions = [
            (true, extension::supported_groups(self.groups.all().filter(is_listed).count() as u64)),
            (true, extension::signature_algorithms(client.signature_schemes.len() as u64)),
            (self.has_tls13, extension::holding(1 + 2 * versions)),
            (self.has_tls13, extension::holding(2) + self.share_bytes()),
            (self.has_tls13 && !self.compression.is_empty(), extension::holding(1 + 2 * self.compression.len() as u64)),
            (protocols > 0 && !self.is_bare, extension::holding(2 + protocols)),
            (self.asks_for_staple, extension::STATUS_REQUEST),
        ];
        let of_certificates =
            client.certificate_schemes.iter().map(|it| extension::signature_algorithms(it.len() as u64));
        let others = client.other_extensions.iter().map(|&body| extension::holding(body.into()));
        // The version, the random, the session ID, the suites, the null compression method, and the list's length.
        let opening = Bytes(2 + 32 + 1 + 32 * one(self.has_session_id()) + 2 + 2 * suites + 2 + 2);
        let present = extensions.into_iter().filter_map(|(is_present, length)| is_present.then_some(length));
        MESSAGE_HEADER
            + opening
            + present.chain(of_certificates).chain(others).sum()
            + Bytes(client.grease_bytes.into())
    }
}
