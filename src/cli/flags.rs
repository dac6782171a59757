//! The scenario flags, which `analyze`, `sweep`, `replay` and `lab` share.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    input::{self, ChainReader},
    values::{Codec, Rate, Switch, Values},
};
use crate::{
    algorithm::Group,
    chain::Omit,
    device::Profile,
    error::{Error, Result},
    issue::{Scts, Target},
    network::{CongestionControl, DropList, Preset, QuicStack, Side, Transport},
    scenario::{FromFile, Scenario, Setting},
    tls::{App, Stack},
    units::{Bytes, Chance, Nanos, Segments},
};

#[derive(clap::Args)]
pub(super) struct ScenarioFlags {
    /// Re-issue the chain: an algorithm, leaf=A,ca=B,root=C or custom:pk=N,sig=N
    #[arg(long, help_heading = "Chain", value_name = "SPEC")]
    to: Vec<Target>,
    /// The leaf's SCTs: keep, resign or none [default: keep]
    #[arg(long, help_heading = "Chain", value_name = "HOW")]
    scts: Vec<Values<Scts>>,
    /// Leave out the root, intermediates or duplicates
    #[arg(long, help_heading = "Chain", value_name = "WHAT")]
    omit: Vec<Omit>,
    /// Staple this OCSP response, or one of this size
    #[arg(long, help_heading = "Chain", value_name = "FILE|BYTES")]
    staple: Option<String>,
    /// The password of a PKCS#12 file
    #[arg(long, help_heading = "Chain", value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// A group, or custom:client=N,server=N [default: X25519MLKEM768]
    #[arg(long, help_heading = "TLS", value_name = "GROUP")]
    kex: Vec<Group>,
    /// zlib, brotli, zstd or none [default: none]
    #[arg(long, help_heading = "TLS", value_name = "ALG")]
    compress: Vec<Values<Codec>>,
    /// openssl, rustls, boringssl, go or jdk [default: openssl; in lab, rustls]
    #[arg(long, help_heading = "TLS", value_name = "NAME")]
    stack: Vec<Values<Stack>>,
    /// The length of the last ClientHello, with its header [default: the stack's]
    #[arg(long, help_heading = "TLS", value_name = "BYTES")]
    client_hello: Vec<Values<Bytes>>,
    /// The first ClientHello has only an X25519 share
    #[arg(long, help_heading = "TLS", value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    hello_retry: Vec<Values<Switch>>,
    /// The server name that the client asks for
    #[arg(long, help_heading = "TLS", value_name = "NAME")]
    sni: Option<String>,
    /// Mutual TLS with this chain
    #[arg(long, help_heading = "TLS", value_name = "FILE")]
    client_chain: Option<PathBuf>,
    /// Re-issue the client's chain, as --to does the server's
    #[arg(long, help_heading = "TLS", value_name = "SPEC")]
    client_to: Option<Target>,
    /// The CAs that the CertificateRequest names
    #[arg(long, help_heading = "TLS", value_name = "FILE|COUNT")]
    ca_list: Option<String>,
    /// Session tickets that the server sends [default: the stack's]
    #[arg(long, help_heading = "TLS", value_name = "N")]
    tickets: Option<u8>,
    /// Resume an earlier session
    #[arg(long, help_heading = "TLS", value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    resume: Vec<Values<Switch>>,
    /// tcp or quic [default: tcp]
    #[arg(long, help_heading = "Network", value_name = "NAME")]
    transport: Vec<Values<Transport>>,
    /// ethernet, pppoe, wireguard, ipv6-minimum, mobile, satellite, lte-m or nb-iot; other flags override it
    #[arg(long, help_heading = "Network", value_name = "NAME")]
    path: Vec<Values<Preset>>,
    /// In IP bytes [default: 1500]
    #[arg(long, help_heading = "Network", value_name = "BYTES")]
    mtu: Vec<Values<Bytes>>,
    /// IPv6 instead of IPv4
    #[arg(long, help_heading = "Network", value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    ipv6: Vec<Values<Switch>>,
    /// The round-trip time [default: 50ms]
    #[arg(long, help_heading = "Network", value_name = "TIME")]
    rtt: Vec<Values<Nanos>>,
    /// Each direction's rate in IP bits, such as 256kbit [default: unlimited]
    #[arg(long, help_heading = "Network", value_name = "RATE")]
    rate: Vec<Values<Rate>>,
    /// The packets that may wait for the limited link [default: unbounded]
    #[arg(long, help_heading = "Network", value_name = "PACKETS")]
    queue: Vec<Values<Segments>>,
    /// Both directions take turns on the limited link
    #[arg(long, help_heading = "Network", value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    shared_link: Vec<Values<Switch>>,
    /// The chance of losing each packet, in each direction, such as 1%
    #[arg(long, help_heading = "Network", value_name = "PERCENT")]
    loss: Vec<Values<Chance>>,
    /// Lose packets in runs of this mean length
    #[arg(long, help_heading = "Network", value_name = "PACKETS")]
    burst: Vec<Values<Segments>>,
    /// Drop by name: syn, synack, c or s (data), ca or sa (bare ACKs), with an ordinal, as in syn1,s12
    #[arg(long, help_heading = "Network", value_name = "PACKETS")]
    drop: Vec<DropList>,
    /// A narrower hop in the middle of the path, which answers with ICMP
    #[arg(long, help_heading = "Network", value_name = "BYTES")]
    path_mtu: Vec<Values<Bytes>>,
    /// That hop sends no ICMP
    #[arg(long, help_heading = "Network", value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    black_hole: Vec<Values<Switch>>,
    /// The server's initial congestion window, in segments [default: 10]
    #[arg(long, help_heading = "Hosts", value_name = "N")]
    initcwnd: Vec<Values<Segments>>,
    /// The client's [default: 10]
    #[arg(long, help_heading = "Hosts", value_name = "N")]
    client_initcwnd: Vec<Values<Segments>>,
    /// A fixed TCP receive window at the client [default: Linux's, which grows]
    #[arg(long, help_heading = "Hosts", value_name = "BYTES")]
    receive_window: Vec<Values<Bytes>>,
    /// The server's congestion control: cubic, reno or bbr [default: cubic]
    #[arg(long, help_heading = "Hosts", value_name = "NAME")]
    cc: Vec<Values<CongestionControl>>,
    /// The server has not set TCP_NODELAY (--nagle=off: it has)
    #[arg(long, help_heading = "Hosts", value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    nagle: Vec<Values<Switch>>,
    /// The client's compute time, from a profile that `measure` wrote
    #[arg(long, help_heading = "Hosts", value_name = "FILE")]
    client_device: Option<PathBuf>,
    /// The server's
    #[arg(long, help_heading = "Hosts", value_name = "FILE")]
    server_device: Option<PathBuf>,
    /// The UDP payload of the client's Initial datagrams [default: 1200]
    #[arg(long, help_heading = "QUIC", value_name = "BYTES")]
    initial_datagram: Vec<Values<Bytes>>,
    /// The UDP payload of the server's full datagrams [default: 1200]
    #[arg(long, help_heading = "QUIC", value_name = "BYTES")]
    server_datagram: Vec<Values<Bytes>>,
    /// Whose QUIC rules: generic, quinn or strict [default: generic]
    #[arg(long, help_heading = "QUIC", value_name = "NAME")]
    quic_stack: Vec<Values<QuicStack>>,
    /// The server validates the address with a Retry
    #[arg(long, help_heading = "QUIC", value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    quic_retry: Vec<Values<Switch>>,
    /// The client holds an address token
    #[arg(long, help_heading = "QUIC", value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    quic_token: Vec<Values<Switch>>,
    /// Go on after the handshake: mqtt, https or none [default: none]
    #[arg(long, help_heading = "Application", value_name = "NAME")]
    app: Vec<Values<App>>,
    /// The size of the request or of MQTT's CONNECT
    #[arg(long, help_heading = "Application", value_name = "BYTES")]
    request: Vec<Values<Bytes>>,
    /// The size of the response
    #[arg(long, help_heading = "Application", value_name = "BYTES")]
    response: Vec<Values<Bytes>>,
}

/// The settings that these words give, as if they followed a command.
pub(crate) fn parse_settings(words: Vec<OsString>) -> Result<Vec<Setting>> {
    #[derive(clap::Parser)]
    #[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
    struct Words {
        #[command(flatten)]
        flags: ScenarioFlags,
    }
    let Words { flags } = clap::Parser::try_parse_from(words).map_err(|error| {
        Error::usage(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    flags.settings(&flags.chain_reader()?)
}

impl ScenarioFlags {
    pub(super) fn chain_reader(&self) -> Result<ChainReader> {
        ChainReader::new(self.password_file.as_deref())
    }

    pub(super) fn server_name(&self) -> Option<&str> {
        self.sni.as_deref()
    }

    /// The one scenario that the flags describe, validated. Its `given` lists them.
    pub(super) fn scenario(&self, reader: &ChainReader) -> Result<Scenario> {
        let scenario = Scenario::default().with(&self.settings(reader)?);
        scenario.validate()?;
        Ok(scenario)
    }

    fn settings(&self, reader: &ChainReader) -> Result<Vec<Setting>> {
        let single = |mut axis: Vec<Setting>| match axis.len() {
            1 => Ok(axis.remove(0)),
            _ => Err(Error::usage(format!(
                "{} takes one value here: `certflight sweep` takes lists and ranges",
                axis[0].flag()
            ))),
        };
        self.values(reader, Repeats::Replace)?.into_iter().map(single).collect()
    }

    /// The values of each flag that was given, for a sweep.
    pub(super) fn axes(&self, reader: &ChainReader) -> Result<Vec<Vec<Setting>>> {
        self.values(reader, Repeats::AddUp)
    }

    /// A preset comes first, so that other flags override it.
    fn values(&self, reader: &ChainReader, repeats: Repeats) -> Result<Vec<Vec<Setting>>> {
        let mut axes = vec![
            repeats.listed(&self.path, Setting::Path),
            repeats.single(&self.to, Setting::To),
            repeats.listed(&self.scts, Setting::Scts),
            each(&self.omit.iter().copied().reduce(Omit::and), Setting::Omit),
            each(&self.client_to, Setting::ClientTo),
            repeats.single(&self.kex, Setting::Kex),
            repeats.listed(&self.compress, |codec| Setting::Compress(codec.0)),
            each(&self.sni, Setting::ServerName),
            each(&self.tickets, Setting::Tickets),
            each(&self.drop.iter().cloned().reduce(DropList::and), Setting::Drop),
            repeats.listed(&self.stack, Setting::Stack),
            repeats.listed(&self.client_hello, Setting::ClientHello),
            repeats.listed(&self.hello_retry, |switch| Setting::HelloRetry(switch.0)),
            repeats.listed(&self.resume, |switch| Setting::Resume(switch.0)),
            repeats.listed(&self.app, Setting::App),
            repeats.listed(&self.request, Setting::Request),
            repeats.listed(&self.response, Setting::Response),
            repeats.listed(&self.transport, Setting::Transport),
            repeats.listed(&self.initial_datagram, Setting::InitialDatagram),
            repeats.listed(&self.server_datagram, Setting::ServerDatagram),
            repeats.listed(&self.quic_stack, Setting::QuicStack),
            repeats.listed(&self.quic_retry, |switch| Setting::QuicRetry(switch.0)),
            repeats.listed(&self.quic_token, |switch| Setting::QuicToken(switch.0)),
            repeats.listed(&self.ipv6, |switch| Setting::Ipv6(switch.0)),
            repeats.listed(&self.cc, Setting::Cc),
            repeats.listed(&self.nagle, |switch| Setting::Nagle(switch.0)),
            repeats.listed(&self.client_initcwnd, Setting::ClientInitcwnd),
            repeats.listed(&self.receive_window, Setting::ReceiveWindow),
            repeats.listed(&self.path_mtu, Setting::PathMtu),
            repeats.listed(&self.black_hole, |switch| Setting::BlackHole(switch.0)),
            repeats.listed(&self.rate, |rate| Setting::Rate(rate.0)),
            repeats.listed(&self.queue, Setting::Queue),
            repeats.listed(&self.shared_link, |switch| Setting::SharedLink(switch.0)),
            repeats.listed(&self.rtt, Setting::Rtt),
            repeats.listed(&self.mtu, Setting::Mtu),
            repeats.listed(&self.initcwnd, Setting::Initcwnd),
            repeats.listed(&self.burst, Setting::Burst),
            repeats.listed(&self.loss, Setting::Loss),
        ];
        axes.extend(self.files(reader)?.into_iter().map(|setting| vec![setting]));
        axes.retain(|axis| !axis.is_empty());
        Ok(axes)
    }

    fn files(&self, reader: &ChainReader) -> Result<Vec<Setting>> {
        let mut settings = Vec::new();
        if let Some(path) = &self.client_chain {
            settings.push(Setting::ClientChain(from_file(path, reader.chain(path)?)));
        }
        if let Some(argument) = &self.staple {
            settings.push(Setting::Staple(from_file(argument.as_ref(), reader.staple(argument)?)));
        }
        if let Some(argument) = &self.ca_list {
            settings.push(Setting::CaList(from_file(argument.as_ref(), reader.ca_names(argument)?)));
        }
        for (side, path) in [(Side::Client, &self.client_device), (Side::Server, &self.server_device)] {
            if let Some(path) = path {
                let profile = Profile::parse(&input::read(path)?).map_err(|error| error.at(path.display()))?;
                settings.push(Setting::Device(side, from_file(path, profile)));
            }
        }
        Ok(settings)
    }
}

/// What a flag means when it is given again.
#[derive(Clone, Copy)]
enum Repeats {
    /// The last one counts, so that a fix's flags can be appended to a command.
    Replace,
    AddUp,
}

impl Repeats {
    fn counted<T>(self, occurrences: &[T]) -> &[T] {
        match self {
            Self::Replace => &occurrences[occurrences.len().saturating_sub(1)..],
            Self::AddUp => occurrences,
        }
    }

    fn single<T: Clone>(self, occurrences: &[T], setting: impl Fn(T) -> Setting) -> Vec<Setting> {
        each(self.counted(occurrences), setting)
    }

    fn listed<T: Clone>(self, occurrences: &[Values<T>], setting: impl Fn(T) -> Setting) -> Vec<Setting> {
        each(self.counted(occurrences).iter().flat_map(|values| &values.0), setting)
    }
}

fn each<'a, T: Clone + 'a>(values: impl IntoIterator<Item = &'a T>, setting: impl Fn(T) -> Setting) -> Vec<Setting> {
    values.into_iter().cloned().map(setting).collect()
}

fn from_file<T>(path: &Path, value: T) -> FromFile<T> {
    FromFile { argument: path.display().to_string(), value: Arc::new(value) }
}
