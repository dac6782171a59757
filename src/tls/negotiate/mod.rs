//! What a client and a server agree on, or which of them refuses and why.
//!
//! `proposal` is the client's offer once the flags have set it up. This file settles the version, the group, ALPN and
//! compression, and `credentials` the chains and the suite. After a refusal the rest is still settled as far as it can
//! be, so that sizes can be shown.

mod credentials;
mod proposal;
mod refusal;

use std::sync::Arc;

pub(crate) use credentials::{MODELLED_SUITES, replaces, unusable_key};
pub(crate) use proposal::Proposal;
pub(crate) use refusal::Refusal;

use super::{
    compress::Compression,
    dissect::Version,
    program::{Behaviour, Condition, GroupList, ListsGroups, Problem, Program},
};
use crate::{
    base::units::Bytes,
    model::network::{BySide, Side},
    pki::{
        algorithm::{Group, group_name},
        chain::Chain,
    },
};

/// What the flags set up at both ends. `None` leaves each program as it comes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wishes {
    pub(crate) version: Option<Version>,
    pub(crate) group: Option<Group>,
    pub(crate) compression: Option<Compression>,
    pub(crate) hello_retry: Option<bool>,
    pub(crate) has_staple: bool,
    /// Whether TLS runs without records, as in QUIC.
    pub(crate) is_bare: bool,
}

/// The chains of one connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Credentials<'a> {
    /// In the order of the server's configuration. Never empty.
    pub(crate) held: &'a [&'a Chain],
    pub(crate) client: Option<&'a Chain>,
}

/// What two programs come to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Agreement {
    pub(crate) ends: BySide<Arc<Behaviour>>,
    pub(crate) version: Version,
    pub(crate) cipher_suite: u16,
    pub(crate) group: Group,
    pub(crate) is_retried: bool,
    pub(crate) protocol: Option<String>,
    pub(crate) compression: Option<Compression>,
    pub(crate) is_stapled: bool,
    /// Which of the server's chains it sends.
    pub(crate) chain: usize,
    /// The first ClientHello without the name, a ticket, or what QUIC adds.
    pub(crate) hello: Bytes,
    /// Its key shares, which a second hello replaces.
    pub(crate) shares: Bytes,
    pub(crate) has_session_id: bool,
    /// How many groups the server's EncryptedExtensions list.
    pub(crate) listed_groups: u64,
    /// In the order in which they would arise, so only the first is ever seen.
    pub(crate) refusals: Vec<Refusal>,
}

/// A negotiation under way.
struct Parley<'a> {
    programs: BySide<&'a Program>,
    ends: BySide<Arc<Behaviour>>,
    wishes: Wishes,
    refusals: Vec<Refusal>,
}

pub(crate) fn negotiate(programs: BySide<&Program>, wishes: Wishes, credentials: Credentials<'_>) -> Agreement {
    let condition = match wishes.version {
        _ if wishes.is_bare => Some(Condition::Quic),
        Some(Version::Tls12) => Some(Condition::Tls12),
        None if programs[Side::Client].behaviour(None).eap.is_some() => Some(Condition::Tls12),
        _ => None,
    };
    let ends = BySide::from_fn(|side| programs[side].behaviour(condition).clone());
    let mut parley = Parley { programs, ends: ends.clone(), wishes, refusals: Vec::new() };
    let (client, server) = (&ends[Side::Client], &ends[Side::Server]);

    parley.check_loading(credentials);
    let version = parley.version();
    let mut proposal = Proposal::new(client, wishes, parley.groups(Side::Client));
    let server_groups = parley.groups(Side::Server);
    let group = parley.group(version, &proposal.groups, &server_groups);
    let is_retried = version == Version::Tls13 && proposal.needs_retry(group, wishes.hello_retry);
    let protocol = parley.protocol();
    let (chain, cipher_suite) = parley.authenticate(version, credentials);
    let is_stapled = wishes.has_staple && proposal.asks_for_staple;
    let can_compress = |it: &Compression| server.compression.contains(it) || server.other_compression.contains(it);
    let is_in_time = !server.compresses_in_advance || super::can_precompress(credentials.held[chain], is_stapled);
    let lists_groups = match server.lists_groups {
        ListsGroups::Never => false,
        ListsGroups::UnlessFirst => server_groups.all().next() != group.code_point,
        ListsGroups::Always => true,
    };
    Agreement {
        version,
        cipher_suite,
        group,
        is_retried,
        protocol,
        compression: (wishes.compression.filter(can_compress))
            .filter(|it| proposal.compression.contains(it) && version == Version::Tls13 && is_in_time),
        is_stapled,
        chain,
        hello: proposal.bytes(),
        shares: proposal.share_bytes(),
        has_session_id: proposal.has_session_id(),
        listed_groups: if lists_groups { server_groups.all().count() as u64 } else { 0 },
        refusals: parley.refusals,
        ends: ends.clone(),
    }
}

impl Parley<'_> {
    fn version(&mut self) -> Version {
        let needed = self.wishes.is_bare.then_some(Version::Tls13).or(self.wishes.version);
        let highest = |end: &Behaviour| needed.unwrap_or(end.enabled_version).min(end.highest_version);
        let weaker = Side::BOTH.into_iter().min_by_key(|&side| highest(&self.ends[side])).unwrap_or(Side::Client);
        let shared = highest(&self.ends[weaker]);
        let least = Side::BOTH.into_iter().map(|side| self.ends[side].lowest_version).chain(needed).max();
        match least.filter(|&least| least > shared) {
            Some(least) => {
                let reason =
                    format!("{} goes no higher than TLS {shared}, and TLS {least} is needed", self.title(weaker));
                self.refuse(Side::Server, Problem::Version, reason, "Allow a version that both ends have.");
                least
            }
            None => shared,
        }
    }

    /// The groups of `side`, once it is set up as the flags say.
    fn groups(&mut self, side: Side) -> GroupList {
        let end = self.ends[side].clone();
        // Custom sizes stand for a group that no program has yet.
        let Some((group, code_point)) = self.wishes.group.and_then(|it| Some((it, it.code_point?))) else {
            return end.groups.clone();
        };
        if end.is_fixed {
            return end.groups.clone();
        }
        if !end.groups.all().chain(end.other_groups.all()).any(|known| known == code_point) {
            let reason = format!("{} has no {group}", self.title(side));
            self.refuse_to_start(side, Problem::Group, reason, "Leave out --kex to see what the two agree on.");
        }
        GroupList::only(code_point)
    }

    fn group(&mut self, version: Version, client: &GroupList, server: &GroupList) -> Group {
        if let Some(custom) = self.wishes.group.filter(|group| group.code_point.is_none()) {
            return custom;
        }
        let end = &self.ends[Side::Server];
        let is_usable = |group: &Group| version == Version::Tls13 || group.is_tls12_curve();
        let best = |own: &[u16], offered: &[u16]| {
            let (first, second) = if end.keeps_own_order { (own, offered) } else { (offered, own) };
            first.iter().filter(|it| second.contains(it)).filter_map(|&it| Group::from_code_point(it)).find(is_usable)
        };
        let offered: Vec<u16> = client.all().collect();
        let found = match version < Version::Tls13 || end.ignores_key_shares {
            true => best(&server.all().collect::<Vec<_>>(), &offered),
            // OpenSSL's tls_parse_ctos_key_share. Go's processClientHello sorts to the same effect.
            false => {
                server.tuples.iter().find_map(|tuple| best(tuple, &client.shares).or_else(|| best(tuple, &offered)))
            }
        };
        found.unwrap_or_else(|| {
            let list = |groups: &GroupList| groups.all().map(group_name).collect::<Vec<_>>().join(", ");
            let reason = format!("{} offers none of the server's groups ({})", self.title(Side::Client), list(server));
            self.refuse(Side::Server, Problem::Group, reason, &format!("Add one of its groups: {}.", list(client)));
            server.all().filter_map(Group::from_code_point).find(is_usable).unwrap_or(Group::X25519)
        })
    }

    /// RFC 7301, 3.2. Over QUIC the plan names HTTP/3 by itself.
    fn protocol(&mut self) -> Option<String> {
        let (offered, accepted) = (&self.ends[Side::Client].offers_alpn, &self.ends[Side::Server].accepts_alpn);
        if self.wishes.is_bare || offered.is_empty() || accepted.is_empty() {
            return None;
        }
        let shared = accepted.iter().find(|name| offered.contains(name)).cloned();
        if shared.is_none() {
            let reason = format!(
                "{} asks for {}, which the server does not speak",
                self.title(Side::Client),
                offered.join(" or ")
            );
            self.refuse(Side::Server, Problem::Protocol, reason, "Check that this client is meant for this server.");
        }
        shared
    }
}
