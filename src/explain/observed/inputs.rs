//! The model's inputs, each labelled with where it came from.

use std::fmt::Display;

use super::{
    Input,
    model::{Clues, Model},
};
use crate::{
    base::{text::Origin, units::Nanos},
    model::{
        handshake::FlightKind,
        network::{Network, Side, Transport},
    },
    scenario::{Key, Setting},
    tls::program::Catalogue,
};

struct List<'m> {
    inputs: Vec<Input>,
    model: &'m Model,
    given: &'m [Setting],
}

pub(super) fn list(evidence: &Clues<'_, '_>, model: &Model, given: &[Setting]) -> Vec<Input> {
    let (path, departure) = (&evidence.timeline.path, evidence.departure);
    let (network, usual) = (&model.exchange.network, Network::default());
    let server = |network: &Network| network.hosts[Side::Server];
    let mut list = List { inputs: Vec::with_capacity(12), model, given };
    list.add(Key::Rtt, path.has_rtt, |network| network.rtt);
    list.add(Key::Rate, path.rate.is_some(), |network| {
        network.rate.map_or("unlimited".into(), |rate| rate.to_string())
    });
    let shows_window = departure.window().is_some() || server(&model.inferred).initcwnd != server(&usual).initcwnd;
    list.add(Key::Initcwnd, shows_window, |network| server(network).initcwnd);
    let paces = server(&model.inferred).congestion_control != server(&usual).congestion_control;
    list.add(Key::Cc, paces, |network| server(network).congestion_control);
    list.add(Key::Drop, evidence.timeline.is_two_way(), |network| network.drops.to_string());
    match network.transport {
        Transport::Tcp => {
            list.add(Key::Mtu, path.full[Side::Server].is_some(), |network| network.mtu);
            list.add(Key::Nagle, departure.nagle.is_some(), |network| switch(server(network).nagle));
            let client = |network: &Network| network.hosts[Side::Client].tcp.stack;
            list.add_if_set(Key::ClientTcp, |network| Some(client(network)).filter(|&stack| stack != client(&usual)));
            list.add_stack();
        }
        Transport::EapTls => {}
        Transport::Quic => {
            list.add(Key::InitialDatagram, true, |network| network.quic.datagram(Side::Client));
            list.add(Key::ServerDatagram, true, |network| network.quic.datagram(Side::Server));
            list.add(Key::QuicRetry, true, |network| switch(network.quic.retry));
            list.add(Key::QuicToken, true, |network| switch(network.quic.token));
            list.add(Key::QuicStack, model.inferred.quic.stacks != usual.quic.stacks, |network| {
                network.quic.stacks[Side::Server]
            });
        }
    }
    list.add_if_set(Key::ReceiveWindow, |network| network.hosts[Side::Client].receive_window);
    list.add_if_set(Key::PathMtu, |network| network.path_mtu);
    list.add_if_set(Key::BlackHole, |network| network.black_hole.then_some("on"));
    list.add_host_times(path.has_rtt);
    list.add_other_flags();
    list.inputs
}

impl List<'_> {
    fn add<T: Display + PartialEq>(&mut self, key: Key, is_shown: bool, value: impl Fn(&Network) -> T) {
        let used = value(&self.model.exchange.network);
        // A preset gives values without their own flags.
        let is_given = !self.given.is_empty() && (self.is_given(key) || used != value(&self.model.inferred));
        self.push(key.name(), used, is_given, is_shown);
    }

    fn add_if_set<T: Display + PartialEq>(&mut self, key: Key, value: impl Fn(&Network) -> Option<T>) {
        if let Some(used) = value(&self.model.exchange.network) {
            self.push(key.name(), used, self.is_given(key), true);
        }
    }

    fn add_stack(&mut self) {
        let stack = self.model.stack();
        let value = stack.map_or("writes copied from the capture", |stack| &stack.name);
        let is_usual = stack == Catalogue::built_in().stacks().next();
        self.push(Key::Stack.name(), value, self.is_given(Key::Stack) || self.is_given(Key::Server), !is_usual);
    }

    fn add_host_times(&mut self, is_shown: bool) {
        for (name, side) in [("server-time", Side::Server), ("client-time", Side::Client)] {
            let flights = &self.model.exchange.handshake.flights;
            let end = flights.iter().rposition(|flight| flight.kind == FlightKind::Server).map_or(0, |last| last + 1);
            let flights = flights[..end].iter().filter(|flight| flight.from == side);
            self.push(name, flights.map(|flight| flight.delay).sum::<Nanos>(), false, is_shown);
        }
    }

    fn add_other_flags(&mut self) {
        for setting in self.given {
            let name = setting.key().name();
            if self.inputs.iter().all(|input| input.name != name) {
                self.push(name, setting.value(), true, false);
            }
        }
    }

    fn is_given(&self, key: Key) -> bool {
        self.given.iter().any(|setting| setting.key() == key)
    }

    fn push(&mut self, name: &'static str, value: impl Display, is_given: bool, is_shown: bool) {
        let source = match (is_given, is_shown) {
            (true, _) => Origin::Given,
            (false, true) => Origin::Inferred,
            (false, false) => Origin::Assumed,
        };
        self.inputs.push(Input { name, value: value.to_string(), source });
    }
}

fn switch(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}
