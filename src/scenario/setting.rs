//! One scenario flag with its value. Sweep axes, fixes and replay overrides are all made of these.

use std::{fmt::Display, sync::Arc};

use super::Scenario;
use crate::{
    algorithm::Group,
    chain::{Chain, Omit},
    compress::Compression,
    device::Profile,
    issue::{Scts, Target},
    network::{BySide, CongestionControl, DropList, IpVersion, Preset, QuicStack, Side, Transport},
    tls::{App, Stack},
    units::{BitRate, Bytes, Chance, Nanos, Segments},
};

/// A value that was read from a file, with the argument that named it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FromFile<T> {
    pub(crate) argument: String,
    pub(crate) value: Arc<T>,
}

/// One scenario flag with its value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Setting {
    To(Target),
    Scts(Scts),
    Omit(Omit),
    ClientChain(FromFile<Chain>),
    ClientTo(Target),
    Kex(Group),
    Compress(Option<Compression>),
    Stack(Stack),
    ClientHello(Bytes),
    HelloRetry(bool),
    ServerName(String),
    Staple(FromFile<Vec<u8>>),
    CaList(FromFile<Vec<Bytes>>),
    Tickets(u8),
    Resume(bool),
    App(App),
    Request(Bytes),
    Response(Bytes),
    Device(Side, FromFile<Profile>),
    Transport(Transport),
    InitialDatagram(Bytes),
    ServerDatagram(Bytes),
    QuicStack(QuicStack),
    QuicRetry(bool),
    QuicToken(bool),
    Path(Preset),
    Ipv6(bool),
    Mtu(Bytes),
    PathMtu(Bytes),
    BlackHole(bool),
    Initcwnd(Segments),
    ClientInitcwnd(Segments),
    ReceiveWindow(Bytes),
    Cc(CongestionControl),
    Nagle(bool),
    Rtt(Nanos),
    Rate(Option<BitRate>),
    Queue(Segments),
    SharedLink(bool),
    Loss(Chance),
    Burst(Segments),
    Drop(DropList),
}

/// The earliest stage of the work that a setting changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Chain,
    Handshake,
    Network,
}

impl Setting {
    pub(crate) fn reach(&self) -> Reach {
        match self {
            Self::To(_) | Self::Scts(_) | Self::Omit(_) | Self::ClientChain(_) | Self::ClientTo(_) => Reach::Chain,
            Self::Mtu(_)
            | Self::PathMtu(_)
            | Self::BlackHole(_)
            | Self::Rtt(_)
            | Self::Rate(_)
            | Self::Queue(_)
            | Self::SharedLink(_)
            | Self::Loss(_)
            | Self::Burst(_)
            | Self::Drop(_)
            | Self::Initcwnd(_)
            | Self::ClientInitcwnd(_)
            | Self::ReceiveWindow(_)
            | Self::Cc(_)
            | Self::Nagle(_) => Reach::Network,
            _ => Reach::Handshake,
        }
    }

    pub(super) fn apply(&self, scenario: &mut Scenario) {
        let Scenario { tls, network, .. } = scenario;
        match self.clone() {
            Self::To(target) => scenario.target = Some(target),
            Self::Scts(scts) => scenario.scts = scts,
            Self::Omit(omit) => scenario.omit = omit,
            Self::ClientChain(file) => scenario.client_chain = Some(file.value),
            Self::ClientTo(target) => scenario.client_target = Some(target),
            Self::Kex(group) => tls.group = group,
            Self::Compress(compression) => tls.compression = compression,
            Self::Stack(stack) => tls.stacks = BySide::both(stack),
            Self::ClientHello(length) => tls.client_hello = Some(length),
            Self::HelloRetry(on) => tls.hello_retry = on,
            Self::ServerName(name) => tls.server_name = Some(name),
            Self::Staple(file) => tls.staple = Some(file.value.to_vec()).filter(|der| !der.is_empty()),
            Self::CaList(file) => tls.ca_names = file.value.to_vec(),
            Self::Tickets(count) => tls.tickets = Some(count),
            Self::Resume(on) => tls.resume = on,
            Self::App(app) => tls.app = app,
            Self::Request(length) => tls.request = Some(length),
            Self::Response(length) => tls.response = Some(length),
            Self::Device(side, file) => scenario.devices[side] = Some(file.value),
            Self::Transport(transport) => network.transport = transport,
            Self::InitialDatagram(length) => network.quic.initial_datagram = Some(length),
            Self::ServerDatagram(length) => network.quic.server_datagram = Some(length),
            Self::QuicStack(stack) => network.quic.stacks = BySide::both(stack),
            Self::QuicRetry(on) => network.quic.retry = on,
            Self::QuicToken(on) => network.quic.token = on,
            Self::Path(preset) => preset.apply(network),
            Self::Ipv6(on) => network.ip = if on { IpVersion::V6 } else { IpVersion::V4 },
            Self::Mtu(mtu) => network.mtu = mtu,
            Self::PathMtu(mtu) => network.path_mtu = Some(mtu),
            Self::BlackHole(on) => network.black_hole = on,
            Self::Initcwnd(window) => network.hosts[Side::Server].initcwnd = window,
            Self::ClientInitcwnd(window) => network.hosts[Side::Client].initcwnd = window,
            Self::ReceiveWindow(window) => network.hosts[Side::Client].receive_window = Some(window),
            Self::Cc(control) => network.hosts[Side::Server].congestion_control = control,
            Self::Nagle(on) => network.hosts[Side::Server].nagle = on,
            Self::Rtt(rtt) => network.rtt = rtt,
            Self::Rate(rate) => network.rate = rate,
            Self::Queue(limit) => network.queue = Some(limit),
            Self::SharedLink(on) => network.shared_link = on,
            Self::Loss(loss) => network.loss = loss,
            Self::Burst(length) => network.burst = Some(length),
            Self::Drop(drops) => network.drops = drops,
        }
    }

    /// The flag, such as `--initcwnd`.
    pub(crate) fn flag(&self) -> &'static str {
        self.parts().0
    }

    /// The value as the flag takes it; `on` or `off` for a switch.
    pub(crate) fn value(&self) -> String {
        match self.parts().1 {
            Value::Word(word) => word,
            Value::Switch(on) => if on { "on" } else { "off" }.into(),
        }
    }

    /// The command-line words that give this setting.
    pub(crate) fn words(&self) -> Vec<String> {
        match self.parts() {
            (flag, Value::Word(word)) => vec![flag.into(), word],
            (flag, Value::Switch(true)) => vec![flag.into()],
            (flag, Value::Switch(false)) => vec![format!("{flag}=off")],
        }
    }

    fn parts(&self) -> (&'static str, Value) {
        let word = |value: &dyn Display| Value::Word(value.to_string());
        match self {
            Self::To(target) => ("--to", word(target)),
            Self::Scts(scts) => ("--scts", word(scts)),
            Self::Omit(omit) => ("--omit", word(omit)),
            Self::ClientChain(file) => ("--client-chain", word(&file.argument)),
            Self::ClientTo(target) => ("--client-to", word(target)),
            Self::Kex(group) => ("--kex", word(group)),
            Self::Compress(compression) => ("--compress", word(&compression.map_or("none", Compression::name))),
            Self::Stack(stack) => ("--stack", word(stack)),
            Self::ClientHello(length) => ("--client-hello", word(&length.0)),
            Self::HelloRetry(on) => ("--hello-retry", Value::Switch(*on)),
            Self::ServerName(name) => ("--sni", word(name)),
            Self::Staple(file) => ("--staple", word(&file.argument)),
            Self::CaList(file) => ("--ca-list", word(&file.argument)),
            Self::Tickets(count) => ("--tickets", word(count)),
            Self::Resume(on) => ("--resume", Value::Switch(*on)),
            Self::App(app) => ("--app", word(app)),
            Self::Request(length) => ("--request", word(&length.0)),
            Self::Response(length) => ("--response", word(&length.0)),
            Self::Device(Side::Client, file) => ("--client-device", word(&file.argument)),
            Self::Device(Side::Server, file) => ("--server-device", word(&file.argument)),
            Self::Transport(transport) => ("--transport", word(transport)),
            Self::InitialDatagram(length) => ("--initial-datagram", word(&length.0)),
            Self::ServerDatagram(length) => ("--server-datagram", word(&length.0)),
            Self::QuicStack(stack) => ("--quic-stack", word(stack)),
            Self::QuicRetry(on) => ("--quic-retry", Value::Switch(*on)),
            Self::QuicToken(on) => ("--quic-token", Value::Switch(*on)),
            Self::Path(preset) => ("--path", word(preset)),
            Self::Ipv6(on) => ("--ipv6", Value::Switch(*on)),
            Self::Mtu(mtu) => ("--mtu", word(&mtu.0)),
            Self::PathMtu(mtu) => ("--path-mtu", word(&mtu.0)),
            Self::BlackHole(on) => ("--black-hole", Value::Switch(*on)),
            Self::Initcwnd(window) => ("--initcwnd", word(window)),
            Self::ClientInitcwnd(window) => ("--client-initcwnd", word(window)),
            Self::ReceiveWindow(window) => ("--receive-window", word(&window.0)),
            Self::Cc(control) => ("--cc", word(control)),
            Self::Nagle(on) => ("--nagle", Value::Switch(*on)),
            Self::Rtt(rtt) => ("--rtt", word(&rtt.as_flag())),
            Self::Rate(Some(rate)) => ("--rate", word(rate)),
            Self::Rate(None) => ("--rate", word(&"unlimited")),
            Self::Queue(limit) => ("--queue", word(limit)),
            Self::SharedLink(on) => ("--shared-link", Value::Switch(*on)),
            Self::Loss(loss) => ("--loss", word(loss)),
            Self::Burst(length) => ("--burst", word(length)),
            Self::Drop(drops) => ("--drop", word(drops)),
        }
    }
}

enum Value {
    Word(String),
    Switch(bool),
}
