//! What a client and a server agree on, or which of them refuses and why.
//!
//! `hello` is the client's offer. This file settles the version, the group, ALPN and
//! compression, `credentials` the chains and the suite, and `verify` whether each end accepts the other's chain.
//! After a refusal the rest is still settled as far as it can
//! be, so that sizes can be shown.

mod credentials;
mod hello;
mod keys;
mod refusal;
mod verify;

use std::sync::Arc;

pub(crate) use credentials::{MODELLED_SUITES, replaces};
pub(crate) use hello::PlannedHello;
pub(crate) use keys::{accepts_leaf, can_sign, can_verify, schemes, unusable_key};
pub(crate) use refusal::{Doubt, Refusal};
pub(crate) use verify::Trust;

use super::{
    Options,
    compress::Compression,
    dissect::Version,
    program::{Behaviour, Condition, GroupList, ListsGroups, Problem, Program},
};
use crate::{
    base::units::Bytes,
    model::network::{BySide, Side, Transport},
    pki::{
        algorithm::{Family, Group, group_name},
        chain::{Chain, KeyType},
    },
};

/// The chains of one connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Credentials<'a> {
    /// In the order of the server's configuration. Never empty.
    pub(crate) held: &'a [&'a Chain],
    pub(crate) client: Option<&'a Chain>,
    pub(crate) trust: &'a Trust,
}

/// What two programs agree on.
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
    pub(crate) suite_count: u64,
    /// Its key shares, which the second ClientHello replaces.
    pub(crate) shares: Bytes,
    pub(crate) has_session_id: bool,
    /// How many groups the server's EncryptedExtensions list.
    pub(crate) listed_groups: u64,
    /// In the order in which they would arise, so only the first is ever seen.
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) doubts: Vec<Doubt>,
    /// Of each end's chain, the keys that its peer relies on, from the leaf up. Empty if the peer does not get it.
    pub(crate) checked: BySide<Vec<KeyType>>,
}

/// A negotiation under way.
struct Negotiation<'a> {
    programs: BySide<&'a Program>,
    ends: BySide<Arc<Behaviour>>,
    options: &'a Options,
    transport: Transport,
    is_public: bool,
    refusals: Vec<Refusal>,
    doubts: Vec<Doubt>,
    checked: BySide<Vec<KeyType>>,
}

impl Agreement {
    pub(crate) fn is_tls12(&self) -> bool {
        self.version < Version::Tls13
    }
}

pub(crate) fn negotiate(
    programs: BySide<&Program>,
    options: &Options,
    transport: Transport,
    credentials: Credentials<'_>,
) -> Agreement {
    let ends = BySide::from_fn(|side| {
        let condition = match (transport, options.version) {
            (Transport::Quic, _) => Some(Condition::Quic),
            // Supplicants and RADIUS servers have TLS 1.3 disabled by default.
            (_, Some(Version::Tls12)) | (Transport::EapTls, None) => Some(Condition::Tls12),
            (Transport::Tcp | Transport::EapTls, _) => (side == Side::Client
                && hello::is_tls13_only(programs[side].end(side, None), options))
            .then_some(Condition::Tls13),
        };
        programs[side].end(side, condition).clone()
    });
    let (refusals, doubts, checked) = Default::default();
    let is_public = credentials.trust.is_public;
    let mut negotiation =
        Negotiation { programs, ends: ends.clone(), options, transport, is_public, refusals, doubts, checked };
    let (client, server) = (&ends[Side::Client], &ends[Side::Server]);

    negotiation.check_loading(credentials);
    let version = negotiation.version();
    let [mut client_groups, server_groups] = Side::BOTH.map(|side| negotiation.groups(side));
    if client.offers_minimum && version == Version::Tls13 && options.groups[Side::Client].is_none() {
        let has = |&group: &u16| client.is_generic || client_groups.all().any(|own| own == group);
        let in_use = server_groups.all().find(has).filter(|_| options.group.is_none_or(|it| it.code_point.is_none()));
        client_groups = in_use.map_or(client_groups, GroupList::only);
    }
    let mut hello = PlannedHello::new(client, options, transport, client_groups);
    let has_rsa = credentials.held.iter().any(|chain| chain.leaf().key_family() == Some(Family::Rsa));
    let group = negotiation.group(version, &hello.groups, &server_groups, has_rsa);
    if group.code_point.is_some_and(|used| client.failing_groups.all().any(|it| it == used)) {
        let reason = format!("{} offers {group} and cannot complete it", negotiation.title(Side::Client));
        negotiation.refuse(Side::Client, Problem::Group, reason, "Disable that group at either end.");
    }
    let is_retried = version == Version::Tls13 && hello.needs_retry(group, options.hello_retry);
    let protocol = negotiation.protocol();
    let (chain, cipher_suite) = negotiation.authenticate(version, credentials);
    let is_stapled = options.staple.is_some() && hello.asks_for_staple;
    let is_in_time = !server.compresses_in_advance
        || server.is_generic
        || super::can_precompress(credentials.held[chain], is_stapled);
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
        compression: (options.compression.filter(|&it| server.can_compress(it)))
            .filter(|it| hello.compression.contains(it) && version == Version::Tls13 && is_in_time),
        is_stapled,
        chain,
        hello: hello.bytes(),
        suite_count: hello.suite_count(),
        shares: hello.share_bytes(),
        has_session_id: hello.has_session_id(),
        listed_groups: if lists_groups { server_groups.all().count() as u64 } else { 0 },
        refusals: negotiation.refusals,
        doubts: negotiation.doubts,
        checked: negotiation.checked,
        ends: ends.clone(),
    }
}

impl Negotiation<'_> {
    fn version(&mut self) -> Version {
        let needed = match self.transport {
            Transport::Tcp | Transport::EapTls => self.options.version,
            Transport::Quic => Some(Version::Tls13),
        };
        let highest = |end: &Behaviour| needed.unwrap_or(end.enabled_version).min(end.highest_version);
        let weaker = Side::BOTH.into_iter().min_by_key(|&side| highest(&self.ends[side])).unwrap_or(Side::Client);
        let shared = highest(&self.ends[weaker]);
        let least = Side::BOTH.into_iter().map(|side| self.ends[side].lowest_version).chain(needed).max();
        match least.filter(|&least| least > shared) {
            Some(least)
                if shared < Version::Tls12 && needed.is_none() && self.ends[weaker.peer()].older_versions > 0 =>
            {
                let reason = format!("{} has only TLS {shared}, which is not modelled", self.title(weaker));
                self.doubt(reason, "Its peer may have that version enabled: a capture of the two shows it.");
                least
            }
            Some(least) => {
                let reason =
                    format!("{} goes no higher than TLS {shared}, and TLS {least} is needed", self.title(weaker));
                self.refuse(Side::Server, Problem::Version, reason, "Allow a version that both ends have.");
                self.not_offered((weaker == Side::Client).then(|| format!("TLS {least}")));
                least
            }
            None => shared,
        }
    }

    /// The groups of `side` under the options.
    fn groups(&mut self, side: Side) -> GroupList {
        let end = self.ends[side].clone();
        // Custom sizes stand for a group that no program has yet.
        let of_both = self.options.group.filter(|_| !end.is_fixed).and_then(|it| it.code_point).map(GroupList::only);
        let Some(mut groups) = self.options.groups[side].clone().or(of_both) else { return end.groups.clone() };

        if let Some(unknown) = groups.all().find(|&group| !end.has_group(group)) {
            let reason = format!("{} has no {}", self.title(side), group_name(unknown));
            self.refuse_to_start(side, Problem::Group, reason, "Leave the groups unset to see what the two agree on.");
        }
        // As in OpenSSL, a list without a star has a share for its first group.
        if groups.shares.is_empty() {
            groups.shares = groups.all().take(1).collect();
        }
        groups
    }

    /// With an RSA key (`has_rsa`), TLS 1.2 has suites that need no group.
    fn group(&mut self, version: Version, client: &GroupList, server: &GroupList, has_rsa: bool) -> Group {
        if let Some(custom) = self.options.group.filter(|group| group.code_point.is_none()) {
            return custom;
        }
        let end = &self.ends[Side::Server];
        let is_usable = |group: &Group| version == Version::Tls13 || group.is_tls12_curve();
        let best = |own: &[u16], offered: &[u16]| {
            let (first, second) =
                if end.keeps_own_order && !end.follows_client_groups { (own, offered) } else { (offered, own) };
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
            let is_unlisted = |group: u16| Group::from_code_point(group).is_none() && offered.contains(&group);
            if let Some(shared) = server.all().find(|&group| is_unlisted(group)) {
                self.doubt(
                    format!("the only shared group, {}, is not modelled", group_name(shared)),
                    "A capture of the two shows it.",
                );
            } else if has_rsa && self.may_share_other_suites(version) {
                self.doubt(reason, Self::TRY_SUITES);
            } else {
                self.refuse(Side::Server, Problem::Group, reason, &format!("Add one of its groups: {}.", list(client)));
                self.not_offered(server.all().map(group_name));
            }
            server.all().filter_map(Group::from_code_point).find(is_usable).unwrap_or(Group::X25519)
        })
    }

    /// RFC 7301, 3.2. Over QUIC the plan names HTTP/3 by itself.
    fn protocol(&mut self) -> Option<String> {
        let (offered, accepted) = (&self.ends[Side::Client].offers_alpn, &self.ends[Side::Server].accepts_alpn);
        if self.transport == Transport::Quic || offered.is_empty() || accepted.is_empty() {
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
