//! The built-in visitors, and the paths of those whose RTT is not known.

use std::sync::Arc;

use super::{Kind, Population, VisitorPath};
use crate::{
    base::{
        error::{Error, Result},
        units::{BitRate, Nanos},
    },
    scenario::{Key, ORDINARY_RATE, Scenario},
    tls::program::{Catalogue, Program},
};

/// Phones or desktops. Shares are in thousandths of all visitors.
struct Devices {
    rtt: Nanos,
    rate: BitRate,
    browsers: &'static [(&'static str, f64)],
}

/// The 70% of phones and the RTTs are from treo.sh/rtt, and the browsers are StatCounter's three largest engines. The
/// phones' rate is Lighthouse's mobile profile, which its manual gives as the slowest quarter of 4G.
const MIX: [Devices; 2] = [
    Devices { rtt: Nanos::millis(151), rate: BitRate(1_600_000), browsers: &[("chrome", 548.0), ("safari", 152.0)] },
    Devices {
        rtt: Nanos::millis(96),
        rate: ORDINARY_RATE,
        browsers: &[("chrome", 264.0), ("safari", 20.0), ("firefox", 16.0)],
    },
];
pub(crate) const ASSUMED_PATHS: &str = "a built-in mix of phones (70%, RTT 151 ms) and desktops (96 ms), after the \
median site's 75th percentile in the Chrome UX Report of December 2024, with Lighthouse's rates of 1.6 and 10 Mbit/s";
pub(crate) const ASSUMED_BROWSERS: &str = "StatCounter's browser shares of 2025 and each browser at its newest version";

impl Devices {
    fn path(&self, asked: &Scenario) -> VisitorPath {
        let rate = Some(self.rate).filter(|_| !asked.is_given(Key::Rate) && !asked.is_given(Key::Path));
        VisitorPath { rtt: Some(asked.given_rtt().unwrap_or(self.rtt)), rate, ..VisitorPath::default() }
    }

    fn share(&self) -> f64 {
        self.browsers.iter().map(|(_, share)| share).sum::<f64>() / 1_000.0
    }
}

impl Population {
    /// Any `clients` take the place of the browsers, in equal shares.
    pub(crate) fn assumed(catalogue: &Catalogue, asked: &Scenario, clients: &[Arc<Program>]) -> Result<Self> {
        let mut population = Self::default();
        for devices in &MIX {
            for &(name, share) in devices.browsers {
                let own = [Arc::new(catalogue.find(name).map_err(Error::usage)?)];
                let clients = if clients.is_empty() { &own } else { clients };
                for client in clients {
                    let kind = Kind { client: population.place(client.clone()), ..Kind::default() };
                    population.cohorts.add(kind, devices.path(asked), share / clients.len() as f64);
                }
            }
        }
        Ok(population)
    }

    /// Gives the visitors without an RTT that of the flags, or else the built-in paths. Returns how many they are.
    pub(crate) fn assume_paths(&mut self, asked: &Scenario) -> f64 {
        let cohorts = self.cohorts.take_without_rtt();
        for &(kind, cohort) in &cohorts {
            if let rtt @ Some(_) = asked.given_rtt() {
                self.cohorts.add(kind, VisitorPath { rtt, ..cohort.path }, cohort.count);
                continue;
            }
            for devices in &MIX {
                let VisitorPath { rtt, rate, .. } = devices.path(asked);
                self.cohorts.add(kind, VisitorPath { rtt, rate, ..cohort.path }, cohort.count * devices.share());
            }
        }
        cohorts.iter().fold(0.0, |sum, (_, cohort)| sum + cohort.count)
    }
}
