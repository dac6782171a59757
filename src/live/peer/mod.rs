//! Real TLS peers, set up from the same options as the model. The lab, probes and `learn` run them.

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, unused_imports, reason = "the lab, which only Linux runs, needs most")
)]

mod codec;
mod identity;
mod keys;
mod quinn;
mod socket;
mod starttls;
mod verifier;
mod witness;

use std::sync::Arc;

pub(crate) use codec::{compressor, decompressor};
pub(crate) use identity::Identity;
pub(crate) use keys::KeyRecorder;
pub(crate) use quinn::{QuinnPeer, QuinnSetup};
use rustls::{
    ClientConfig, ClientConnection, Connection, ServerConfig, ServerConnection, SupportedProtocolVersion,
    client::{KeyShareSelection, KeyShareSelector},
    crypto::{CryptoProvider, SupportedKxGroup, aws_lc_rs},
    pki_types::ServerName,
    version::{TLS12, TLS13},
};
pub(crate) use socket::{Arrival, MAX_RECEIVED, RecordingSocket, as_timeout, time_left, within_limit};
pub(crate) use starttls::start_tls;
pub(crate) use verifier::Verifier;
pub(crate) use witness::{Witness, key_exchange};

use crate::{
    base::error::{Error, Result},
    model::network::Side,
    pki::algorithm::Group,
    tls,
    tls::dissect::Version,
};

/// A rustls client and server that will complete a handshake with each other, over TCP or QUIC.
///
/// The client offers one group and at most one compression algorithm, so the options decide what is negotiated.
/// With a HelloRetryRequest it lists X25519 first and sends only that share. All else is rustls's default.
#[derive(Clone)]
pub(crate) struct Peers {
    pub(crate) client: ClientConfig,
    pub(crate) server: ServerConfig,
    pub(crate) server_name: ServerName<'static>,
    /// The secrets of every connection that `client` makes.
    pub(crate) keys: Arc<KeyRecorder>,
}

impl Peers {
    /// Reads the version, group, compression, retry, server name, staple, CA names and tickets of `options`.
    pub(crate) fn new(server: &Identity, client: Option<&Identity>, options: &tls::Options) -> Result<Self> {
        // A client that connects to an address sends no server name.
        let name = options.server_name.as_deref().unwrap_or("192.0.2.2");
        let server_name = ServerName::try_from(name.to_owned())
            .map_err(|_| Error::usage(format!("rustls does not take '{name}' as a server name")))?;
        let keys = Arc::<KeyRecorder>::default();
        let mut client_config = client_config(server, client, options)?;
        client_config.key_log = keys.clone();
        Ok(Self { client: client_config, server: server_config(server, client, options)?, server_name, keys })
    }

    /// One end of a new connection over TCP.
    pub(crate) fn connection(&self, side: Side) -> Result<Connection> {
        let mut connection: Connection = match side {
            Side::Client => {
                ClientConnection::new(Arc::new(self.client.clone()), self.server_name.clone()).map_err(refused)?.into()
            }
            Side::Server => ServerConnection::new(Arc::new(self.server.clone())).map_err(refused)?.into(),
        };
        connection.set_buffer_limit(None);
        Ok(connection)
    }

    /// Runs a handshake in memory, through the tickets, and returns what each side wrote in turn.
    /// The client keeps the tickets, so the next handshake of these peers is resumed.
    pub(crate) fn handshake(&self) -> Result<Vec<(Side, Vec<u8>)>> {
        let (mut sender, mut receiver) = (self.connection(Side::Client)?, self.connection(Side::Server)?);
        let mut turns = Vec::new();
        let mut from = Side::Client;
        while sender.wants_write() {
            let mut written = Vec::new();
            while sender.wants_write() {
                sender.write_tls(&mut written)?;
            }
            let mut unread = &written[..];
            while !unread.is_empty() {
                receiver.read_tls(&mut unread).map_err(refused)?;
                receiver.process_new_packets().map_err(refused)?;
            }
            turns.push((from, written));
            (sender, receiver, from) = (receiver, sender, from.peer());
        }
        Ok(turns)
    }
}

/// The one group of both peers.
pub(crate) fn group(options: &tls::Options) -> Group {
    options.group.unwrap_or(Group::X25519_MLKEM768)
}

/// Whether the client lists X25519 first, so that the server sends a HelloRetryRequest.
pub(crate) fn retries(options: &tls::Options) -> bool {
    options.hello_retry == Some(true) && group(options) != Group::X25519
}

fn client_config(server: &Identity, client: Option<&Identity>, options: &tls::Options) -> Result<ClientConfig> {
    let groups = retries(options).then_some(Group::X25519).into_iter().chain([group(options)]);
    let builder = ClientConfig::builder_with_provider(provider(groups)?)
        .with_protocol_versions(&[version(options)])
        .map_err(refused)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier::of(Some(server), &[])));
    let mut config = match client {
        Some(client) => builder.with_client_cert_resolver(client.resolver(None)),
        None => builder.with_no_client_auth(),
    };
    config.kx_selector = &FirstGroup;
    config.cert_compressors = options.compression.map(compressor).into_iter().collect();
    config.cert_decompressors = options.compression.map(decompressor).into_iter().collect();
    Ok(config)
}

fn server_config(server: &Identity, client: Option<&Identity>, options: &tls::Options) -> Result<ServerConfig> {
    let builder = ServerConfig::builder_with_provider(provider([group(options)])?)
        .with_protocol_versions(&[version(options)])
        .map_err(refused)?;
    let builder = match client {
        None if options.ca_names.is_empty() => builder.with_no_client_auth(),
        _ => builder.with_client_cert_verifier(Arc::new(Verifier::of(client, &options.ca_names))),
    };
    let mut config = builder.with_cert_resolver(server.resolver(options.staple.clone()));
    config.cert_compressors = options.compression.map(compressor).into_iter().collect();
    config.cert_decompressors = options.compression.map(decompressor).into_iter().collect();
    if let Some(tickets) = options.tickets {
        config.send_tls13_tickets = tickets.into();
    }
    Ok(config)
}

fn version(options: &tls::Options) -> &'static SupportedProtocolVersion {
    if options.version == Some(Version::Tls12) { &TLS12 } else { &TLS13 }
}

/// rustls's cryptography with only these groups, in this order.
pub(crate) fn provider(groups: impl IntoIterator<Item = Group>) -> Result<Arc<CryptoProvider>> {
    let kx_groups = groups.into_iter().map(known_group).collect::<Result<_>>()?;
    Ok(Arc::new(CryptoProvider { kx_groups, ..aws_lc_rs::default_provider() }))
}

fn known_group(group: Group) -> Result<&'static dyn SupportedKxGroup> {
    group.code_point.and_then(key_exchange).ok_or_else(|| {
        let groups = aws_lc_rs::ALL_KX_GROUPS.iter().filter_map(|known| Group::from_code_point(known.name().into()));
        let names: Vec<&str> = groups.map(|group| group.name).collect();
        Error::usage(format!("rustls has no {group}: its groups are {}", names.join(", ")))
    })
}

/// What rustls said, as this crate's error.
pub(crate) fn refused(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("rustls: {cause}"))
}

/// Sends a share for the first group only, and ignores what an earlier connection chose.
#[derive(Debug)]
struct FirstGroup;

impl KeyShareSelector for FirstGroup {
    fn select_key_shares(&self, _hint: Option<usize>, _groups: &[&'static dyn SupportedKxGroup]) -> KeyShareSelection {
        KeyShareSelection::new().with(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::units::Bytes, tls::compress::Compression};

    fn identity() -> Identity {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ML_DSA_65).unwrap();
        let names: Vec<String> = (0..40).map(|number| format!("host-{number}.example.com")).collect();
        let certificate = rcgen::CertificateParams::new(names).unwrap().self_signed(&key).unwrap();
        Identity::from_der(vec![certificate.der().to_vec()], &key.serialize_der()).unwrap()
    }

    fn turns(peers: &Peers) -> Vec<usize> {
        peers.handshake().unwrap().iter().map(|(_, written)| written.len()).collect()
    }

    #[test]
    fn each_compressor_shrinks_both_chains() {
        let identity = identity();
        let run = |compression| {
            let options = tls::Options { compression, ..Default::default() };
            turns(&Peers::new(&identity, Some(&identity), &options).unwrap())
        };
        let plain = run(None);
        for &algorithm in Compression::ALL {
            let compressed = run(Some(algorithm));
            assert!(compressed[1] + 300 < plain[1] && compressed[2] + 300 < plain[2], "{algorithm}: {compressed:?}");
        }
    }

    #[test]
    fn a_retry_adds_two_turns_also_to_a_resumed_handshake() {
        let options = tls::Options { hello_retry: Some(true), ..Default::default() };
        let peers = Peers::new(&identity(), None, &options).unwrap();
        let (full, resumed) = (turns(&peers), turns(&peers));
        assert_eq!((full.len(), resumed.len()), (6, 6));
        assert!(full[3] > 9_000 && resumed[3] < 1_500, "{full:?} {resumed:?}");
        assert_eq!(peers.keys.take().matches("SERVER_HANDSHAKE_TRAFFIC_SECRET").count(), 2);
    }

    #[test]
    fn a_staple_and_a_ca_list_add_their_bytes() {
        let identity = identity();
        let flight = |options| turns(&Peers::new(&identity, Some(&identity), &options).unwrap())[1];
        let plain = flight(tls::Options::default());
        assert_eq!(flight(tls::Options { staple: Some(vec![7; 500]), ..Default::default() }), plain + 8 + 500);
        assert_eq!(flight(tls::Options { ca_names: vec![Bytes(90); 3], ..Default::default() }), plain + 6 + 3 * 92);
    }

    #[test]
    fn another_certificates_key_is_refused() {
        let other = rcgen::KeyPair::generate().unwrap().serialize_der();
        let error = Identity::from_der(vec![identity().certificates()[0].to_vec()], &other).err().unwrap();
        assert_eq!(error.to_string(), "the key does not belong to the chain");
    }
}
