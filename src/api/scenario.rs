//! Settings.

use std::{ffi::OsString, time::Duration};

use super::{Algorithm, Chain, Client, Compression, Group, Server, Transport};
use crate::{
    Error,
    base::units::{Bytes, Chance, Segments},
    explain::predicted::CommonClients,
    model::network::Side,
    pki::{chain, chain::Level, issue::Target},
    scenario::{self, FromFile, ScenarioFlags, SecondChain, Setting, TrustSource},
    tls::program::Catalogue,
};

/// How TLS is set up, and over which network it goes. The default is that of the command without flags.
///
/// An impossible value is reported by the function that is given the scenario.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scenario {
    pub(super) flags: scenario::Scenario,
    pub(super) clients: CommonClients,
}

impl Default for Scenario {
    fn default() -> Self {
        Self { flags: scenario::Scenario::default(), clients: CommonClients::of(Catalogue::built_in()) }
    }
}

impl Scenario {
    /// Re-issues the whole chain under `algorithm`, as `--to` does.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        self.with(Setting::To(Target::throughout(algorithm.0)))
    }

    /// Gives the leaf a key of `algorithm`. The other levels stay as they are, or as earlier calls set them.
    pub fn leaf_algorithm(self, algorithm: Algorithm) -> Self {
        self.reissue(Level::Leaf, algorithm)
    }

    /// Gives each intermediate a key of `algorithm`, and so the certificate below it such a signature.
    pub fn intermediate_algorithm(self, algorithm: Algorithm) -> Self {
        self.reissue(Level::Ca, algorithm)
    }

    /// Gives the root a key of `algorithm`, and so the certificate below it such a signature.
    pub fn root_algorithm(self, algorithm: Algorithm) -> Self {
        self.reissue(Level::Root, algorithm)
    }

    /// Names the client. With neither end named, both are an OpenSSL that has every algorithm.
    pub fn client(self, client: &Client) -> Self {
        self.with(Setting::Client(client.0.clone()))
    }

    /// Names the server. Where only one end is named, the other is the newest OpenSSL.
    pub fn server(self, server: &Server) -> Self {
        self.with(Setting::Server(server.0.clone()))
    }

    /// Gives the server this chain too. It then picks one for each client.
    pub fn second_chain(self, chain: &Chain) -> Self {
        self.with(Setting::SecondChain(SecondChain::File(named(chain))))
    }

    /// Has the client present this chain: mutual TLS.
    pub fn client_chain(self, chain: &Chain) -> Self {
        self.with(Setting::ClientChain(named(chain)))
    }

    /// Says that clients hold these roots, beside those of earlier calls, and no others.
    pub fn client_trust(self, roots: &Chain) -> Self {
        let store = FromFile::named("roots", chain::Roots::of(roots.0.chain.certificates()));
        let mut held = self.flags.trust[Side::Client].clone().unwrap_or_default();
        held.0.push(TrustSource::File(store));
        self.with(Setting::ClientTrust(held))
    }

    /// Sets the key exchange. The default is [`Group::X25519_MLKEM768`].
    pub fn group(self, group: Group) -> Self {
        self.with(Setting::Kex(group.0))
    }

    /// Sets how certificates are compressed. The default is `None`.
    pub fn compression(self, compression: Option<Compression>) -> Self {
        self.with(Setting::Compress(compression.map(Compression::inner)))
    }

    /// Sets what carries the handshake. The default is TCP.
    pub fn transport(self, transport: Transport) -> Self {
        self.with(Setting::Transport(transport.inner()))
    }

    /// Sets the chance of losing each packet, in each direction, from 0 to 100.
    ///
    /// [`analyze`](crate::analyze) then times one random trial, and [`latency`](crate::latency) many.
    pub fn loss_percent(self, percent: f64) -> Self {
        self.with(Setting::Loss(Chance::from_percent(percent)))
    }

    /// Sets the round-trip time.
    pub fn rtt(self, rtt: Duration) -> Self {
        self.with(Setting::Rtt(rtt.into()))
    }

    /// Sets the MTU, in IP bytes.
    pub fn mtu(self, bytes: u16) -> Self {
        self.with(Setting::Mtu(Bytes(bytes.into())))
    }

    /// Sets the server's initial congestion window.
    pub fn initcwnd(self, segments: u32) -> Self {
        self.with(Setting::Initcwnd(Segments(segments)))
    }

    /// Applies any of the command's scenario flags, such as `["--to", "ml-dsa-65", "--loss", "1%"]` or
    /// those of a [`Fix`](crate::Fix). A flag that names a file reads it. Standard input (`-`) is refused, and
    /// nobody is asked for a password: `--password-file` gives one.
    pub fn flags(self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        let flags = ScenarioFlags::parse(words.into_iter().map(Into::into).collect())?;
        let files = flags.files(None)?;
        let clients = files.catalogue.as_ref().map_or(self.clients, CommonClients::of);
        Ok(Self { flags: self.flags.with(&flags.settings(&files)?), clients })
    }

    fn reissue(self, level: Level, algorithm: Algorithm) -> Self {
        let target = self.flags.target.unwrap_or_default().with(level, algorithm.0);
        self.with(Setting::To(target))
    }

    fn with(self, setting: Setting) -> Self {
        Self { flags: self.flags.with([&setting]), ..self }
    }
}

fn named(chain: &Chain) -> FromFile<chain::Chain> {
    FromFile::named(chain.0.chain.algorithms(), chain.0.chain.clone())
}
