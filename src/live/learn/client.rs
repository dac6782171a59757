//! The trials of a client.

use std::time::{Duration, Instant};

use super::{
    Learner,
    connection::{Observation, OwnEnd},
    harness::Placeholder,
    message::error_in,
    pki::TestChain,
};
use crate::{
    base::{error::Result, text::listed, units::Bytes},
    live::peer::key_exchange,
    model::network::Side,
    pki::algorithm::{Group, Signature, group_name},
    scenario::probes::Persona,
    tls::{
        self, Offer,
        dissect::{ClientHello, Version},
        program::{Facts, GroupList, Problem},
    },
};

/// The first trial waits this long for data and for the client's exit. Later ones wait only for what it showed.
const FIRST_WAITS: [Duration; 2] = [Duration::from_secs(2); 2];
/// An extension's type and length.
const EXTENSION_HEADER: Bytes = Bytes(4);
/// The lengths of hello that RFC 7685 pads.
const PADDED: std::ops::Range<u64> = 256..512;

impl Learner<'_> {
    pub(super) fn client(&mut self) -> Result<()> {
        self.begin("a first handshake");
        let own = self.harness.pki.leaf(Signature::P256)?;
        self.harness.load(std::slice::from_ref(&own))?;
        let (end, good) = self.first_client_handshake(&own)?;
        let (hello, usual) = (good.facts.hello.clone().unwrap_or_default(), good.output.clone());
        self.hello(&hello);
        self.note_nagle(good.has_nagle);
        let quick = OwnEnd {
            waits: [Duration::ZERO, if good.status.is_some() { FIRST_WAITS[1] } else { Duration::ZERO }],
            ..end.clone()
        };
        self.offered_groups(&quick, &hello.offer, &usual)?;
        self.offered_compression(&quick, &hello.offer)?;
        self.verifying(&end, good, &own, &hello.offer.signature_schemes)?;
        self.signing(&quick, &usual).map(drop)
    }

    /// A device is tried until its user has installed the root.
    fn first_client_handshake(&mut self, own: &TestChain) -> Result<(OwnEnd, Observation)> {
        let (user, is_listening) = (self.harness.request.user, self.harness.is_listening());
        if is_listening {
            let (root, port) = (self.harness.path(Placeholder::Roots), self.harness.listening_port()?);
            user.tell(&format!(
                "Install {} as a trusted root on the device. Then have it connect to port {port} of this machine again \
                 and again, about 50 times. Remove the root afterwards: its key is discarded when this command ends.",
                root.display()
            ));
        }
        let offer = Offer { compression: Vec::new(), ..Persona::PostQuantum.offer() };
        let mut end = OwnEnd { offer, chain: own.clone(), sends_name: true, starttls: None, waits: FIRST_WAITS };
        let deadline = Instant::now() + Duration::from(self.harness.request.timeout);
        let mut failed: Option<Observation> = None;
        loop {
            let seen = self.harness.connect(&end)?;
            let offer = seen.facts.hello.as_ref().map(|hello| &hello.offer);
            let has_only_rsa = offer.is_some_and(|it| {
                !Signature::P256.code_point.is_some_and(|scheme| it.signature_schemes.contains(&scheme))
            });
            // A client that checks the chain only after the handshake shows that in its exit status and its silence.
            let is_refused = seen.reply.is_empty() && seen.status.is_some_and(|status| !status.success());
            let next = self.harness.pki.leaf(if has_only_rsa { Signature::RSA_2048 } else { Signature::P256 })?;
            let is_final = next.chain == end.chain.chain;
            if seen.is_complete && !is_refused && is_final {
                return Ok((end, seen));
            } else if is_final && !is_listening || !seen.is_connected || Instant::now() > deadline {
                let seen = failed.filter(|_| !seen.is_connected).unwrap_or(seen);
                let cause = match seen.leaf(Side::Server) {
                    Some(_) => "refused a classical chain for localhost: have it trust {roots}",
                    None => "offers no usual group or suite, or neither P-256 nor RSA, which the first trial needs",
                };
                return Err(self.harness.failure(&seen, cause));
            }
            (end.chain, failed) = (next, Some(seen));
        }
    }

    fn hello(&mut self, hello: &ClientHello) {
        let (offer, mut seen) = (&hello.offer, Facts::of_hello(hello));
        seen.enabled_version = seen.highest_version;
        seen.older_versions = Some(offer.versions.iter().filter(|&&it| it < Version::Tls12).count() as u8);
        seen.pads_hello =
            (hello.padding.is_some() || PADDED.contains(&hello.length.0)).then_some(hello.padding.is_some());
        if let Some(base) = &self.base {
            // A library keeps the versions that a program leaves disabled, and a client has no use for the slashes.
            seen.highest_version = seen.highest_version.max(Some(base.highest_version));
            seen.groups.take_if(|it| it.all().eq(base.groups.all()) && it.shares == base.groups.shares);
            if seen.enabled_version < seen.highest_version {
                // What it would offer with TLS 1.3 enabled cannot be seen, so the base's values stand for that.
                let of_tls13 =
                    base.cipher_suites.iter().filter(|&&suite| tls::MODELLED_SUITES.contains(&(suite, None)));
                seen.cipher_suites.iter_mut().for_each(|own| drop(own.splice(0..0, of_tls13.clone().copied())));
                let is_curve = |&group: &u16| Group::from_code_point(group).is_some_and(Group::is_tls12_curve);
                seen.groups.take_if(|it| it.all().eq(base.groups.all().filter(is_curve)));
                seen.has_session_id = None;
            }
        }
        self.facts = Facts { role: self.facts.role, is_learned: true, ..seen };
        let unpadded = hello.length - hello.padding.map_or(Bytes::ZERO, |body| EXTENSION_HEADER + body);
        if self.behaviour().planned_length(hello) != unpadded {
            (self.facts.other_extensions, self.facts.grease_bytes) = (Some(Vec::new()), Some(0));
            let rest = unpadded.saturating_sub(self.behaviour().planned_length(hello));
            match rest.0.checked_sub(EXTENSION_HEADER.0) {
                Some(body) => self.facts.other_extensions = Some(vec![body as u16]),
                None => self.facts.grease_bytes = Some(rest.0 as u16),
            }
        }
        let groups = GroupList { tuples: vec![offer.groups.clone()], shares: offer.key_shares.clone() };
        self.measured(
            "Offers",
            format!("TLS {} in a ClientHello of {}, with {groups}", listed(&offer.versions), hello.length),
        );
    }

    /// Each group alone, so that one without a share needs a HelloRetryRequest. Then none that it has.
    fn offered_groups(&mut self, end: &OwnEnd, offer: &Offer, usual: &str) -> Result<()> {
        let with = |group: u16| OwnEnd { offer: Offer { groups: vec![group], ..end.offer.clone() }, ..end.clone() };
        let has_tls13 = offer.versions.contains(&Version::Tls13);
        let is_usable = |&group: &u16| {
            key_exchange(group).is_some()
                && (has_tls13 || Group::from_code_point(group).is_some_and(Group::is_tls12_curve))
        };
        let (mut working, mut failing) = (Vec::new(), Vec::new());
        for group in offer.groups.iter().copied().filter(is_usable) {
            self.begin(&format!("a server with only {}", group_name(group)));
            let seen = self.harness.connect(&with(group))?;
            let retry = if seen.facts.hello_retry { " (after a HelloRetryRequest)" } else { "" };
            working.extend(seen.is_complete.then(|| format!("{}{retry}", group_name(group))));
            failing.extend((seen.is_connected && !seen.is_complete).then_some(group));
        }
        let not = if failing.is_empty() {
            String::new()
        } else {
            format!("; not {}", listed(failing.iter().copied().map(group_name)))
        };
        self.measured("Completes", format!("{}{not}", listed(working)));
        self.facts.failing_groups =
            (!failing.is_empty()).then(|| GroupList { tuples: vec![failing], shares: Vec::new() });
        if let Some(&lacked) = end.offer.groups.iter().find(|group| !offer.groups.contains(group)) {
            let seen = self.harness.connect(&with(lacked))?;
            self.note_error(Problem::Alert, error_in(&seen.output, usual));
        }
        Ok(())
    }

    fn offered_compression(&mut self, end: &OwnEnd, offer: &Offer) -> Result<()> {
        let mut working = Vec::new();
        for &algorithm in &offer.compression {
            self.begin(&format!("a chain compressed with {algorithm}"));
            let seen = self.harness.connect(&OwnEnd {
                offer: Offer { compression: vec![algorithm], ..end.offer.clone() },
                ..end.clone()
            })?;
            working.extend(seen.is_complete.then_some(algorithm));
        }
        self.measured("Decompresses", if working.is_empty() { "nothing".into() } else { listed(&working) });
        self.facts.compression = Some(working);
        Ok(())
    }
}
