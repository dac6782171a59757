//! What a live server did for the probes of `live::probe`, and the settings that this shows.

use std::fmt;

use super::{FromFile, SecondChain, Setting, Subject};
use crate::{
    base::{
        error::Error,
        text::{Origin, distinct, named_enum},
        units::{Bytes, Nanos, Segments},
    },
    model::network::{Network, QUIC_MIN_DATAGRAM, Side},
    pki::{algorithm::Group, chain::Chain},
    tls::{StartTls, compress::Compression, dissect::Version, program::GroupList},
};

named_enum! {
    /// What a probe offers. Both offer TLS 1.3 and 1.2 and every compressor, and ask for a staple.
    Persona {
        /// Every group and signature scheme, the post-quantum ones first. Like a browser, it sends shares for
        /// X25519MLKEM768 and X25519.
        PostQuantum = "post-quantum",
        /// Nothing post-quantum, and a share for X25519.
        Classical = "classical",
    }
}

/// What a server did for the two clients. At least one of them got a chain. Nothing in it was verified.
#[derive(Clone, Debug)]
pub(crate) struct Probed {
    pub(crate) post_quantum: Visited,
    pub(crate) classical: Visited,
    /// The client of `--client`, and what its own offer got.
    pub(crate) named: Option<(String, Visited)>,

    pub(crate) starttls: Option<StartTls>,
    /// The name that was asked for: none for an IP address.
    pub(crate) server_name: Option<String>,
}

pub(crate) type Visited = Result<Visit, Failure>;

/// A handshake that got as far as the server's chain.
#[derive(Clone, Debug)]
pub(crate) struct Visit {
    pub(crate) chain: Chain,
    /// The DER of a stapled OCSP response.
    pub(crate) staple: Option<Vec<u8>>,
    pub(crate) version: Version,
    pub(crate) group: Option<Group>,
    /// What the server chose when offered all three.
    pub(crate) compression: Option<Compression>,
    pub(crate) hello_retry: bool,
    pub(crate) offered_groups: Vec<u16>,
    /// Over TCP, unless the server is on loopback.
    pub(crate) rtt: Option<Nanos>,
    pub(crate) burst: Option<FirstBurst>,
    /// The length of each name in its CertificateRequest, if it sent one.
    pub(crate) ca_names: Option<Vec<Bytes>>,
    /// `None` unless the whole flight came.
    pub(crate) flight: Option<Bytes>,
    pub(crate) quic: Option<QuicHabits>,
    /// What went wrong after the chain had come.
    pub(crate) ending: Option<Failure>,
}

/// The segments of a flight that came at once, and those that waited for an ACK.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FirstBurst {
    pub(crate) segments: Segments,
    pub(crate) held: Segments,
}

/// What a QUIC server did below TLS.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QuicHabits {
    pub(crate) retry: bool,
    /// The largest UDP payload that held part of its flight.
    pub(crate) datagram: Bytes,
}

/// The text may hold a server's own words.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Failure {
    /// The hello was never sent, so this says nothing about TLS.
    Unreached(Error),
    /// The server answered with this alert, or closed a QUIC connection with this error.
    Refused(String),
    /// It stayed silent, hung up, or sent something that could not be read.
    Broken(String),
}

impl Probed {
    pub(crate) fn visited(&self, persona: Persona) -> &Visited {
        match persona {
            Persona::PostQuantum => &self.post_quantum,
            Persona::Classical => &self.classical,
        }
    }

    pub(super) fn visits(&self) -> impl Iterator<Item = &Visit> {
        self.named.iter().map(|(_, visited)| visited).chain([&self.post_quantum, &self.classical]).flatten()
    }

    /// What the post-quantum client got, or else the classical one.
    pub(crate) fn best(&self) -> &Visit {
        self.post_quantum.as_ref().or(self.classical.as_ref()).expect("one client got a chain")
    }

    /// The groups that the probes got, unless those are the ones that a server with default settings would pick.
    fn groups(&self) -> Option<GroupList> {
        let mut seen = distinct(self.visits().filter_map(|visit| visit.group));
        // A group ranks below each that was picked although it was offered too.
        let loses = |group: &Group| {
            let is_offered = |visit: &&Visit| group.code_point.is_some_and(|it| visit.offered_groups.contains(&it));
            distinct(self.visits().filter(is_offered).filter_map(|visit| visit.group).filter(|won| won != group)).len()
        };
        seen.sort_by_key(loses);
        let tuples = seen.iter().filter_map(|group| Some(vec![group.code_point?])).collect();
        (!seen.is_empty() && seen != [Group::X25519_MLKEM768, Group::X25519])
            .then(|| GroupList { tuples, shares: Vec::new() })
    }

    /// What the first burst of its largest flight shows. One that fits the usual window shows nothing.
    fn window(&self) -> Option<Setting> {
        let bursts = self.visits().filter_map(|visit| visit.burst);
        let FirstBurst { segments, held } = bursts.max_by_key(|it| it.segments.0 + it.held.0)?;
        let usual = Network::default().hosts[Side::Server].initcwnd;
        match held.0 {
            0 => (segments > usual).then_some(Setting::Initcwnd(segments)),
            1 if segments < usual => Some(Setting::Nagle(true)),
            _ => Some(Setting::Initcwnd(segments)),
        }
    }
}

impl From<Probed> for Subject {
    fn from(probed: Probed) -> Self {
        let (visit, quic) = (probed.best(), probed.best().quic);
        let classical = probed.visits().map(|other| &other.chain).find(|&other| *other != visit.chain);
        let ca_names = visit.ca_names.clone().filter(|names| !names.is_empty());
        let settings = [
            (visit.version < Version::Tls13).then_some(Setting::Tls(Version::Tls12)),
            probed.groups().map(Setting::ServerGroups),
            visit.hello_retry.then_some(Setting::HelloRetry(true)),
            Some(Setting::Compress(visit.compression)),
            visit.staple.clone().map(|der| Setting::Staple(FromFile::named(der.len(), der))),
            visit.ca_names.as_ref().map(|_| Setting::AskCertificate(true)),
            ca_names.map(|names| Setting::CaList(FromFile::named(names.len(), names))),
            classical.map(|it| Setting::SecondChain(SecondChain::File(FromFile::named(it.algorithms(), it.clone())))),
            probed.server_name.clone().map(Setting::ServerName),
            probed.starttls.map(Setting::Starttls),
            probed.visits().filter_map(|visit| visit.rtt).min().filter(|&rtt| rtt > Nanos::ZERO).map(Setting::Rtt),
            quic.filter(|quic| quic.retry).map(|_| Setting::QuicRetry(true)),
            quic.filter(|quic| quic.datagram >= QUIC_MIN_DATAGRAM).map(|quic| Setting::ServerDatagram(quic.datagram)),
        ];
        let measured = settings.into_iter().flatten().map(|setting| (setting, Origin::Measured));
        let observed = measured.chain(probed.window().map(|setting| (setting, Origin::Inferred))).collect();
        let chain = visit.chain.clone();
        Self { observed, probes: Some(Box::new(probed)), ..chain.into() }
    }
}

impl Visit {
    /// Whether the server refused the probe, which has no certificate, after it had asked for one.
    pub(crate) fn demands_certificate(&self) -> bool {
        self.ca_names.is_some() && matches!(self.ending, Some(Failure::Refused(_)))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreached(error) => error.fmt(f),
            Self::Refused(how) => write!(f, "it refused the handshake with {how}"),
            Self::Broken(how) => f.write_str(how),
        }
    }
}
