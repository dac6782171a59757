//! The same server, as each of the common clients finds it.

use std::sync::Arc;

use crate::{
    base::error::Result,
    model::network::{Side, Transport},
    scenario::{FromFile, Key, Prediction, Scenario, Setting},
    tls::{
        App,
        program::{Catalogue, Condition, Program},
    },
};

/// The clients that every analysis tries.
#[derive(Clone, Debug, Default)]
pub(crate) struct CommonClients(Vec<FromFile<Program>>);

/// One client's handshake. An error is a path that its packets do not fit.
pub(crate) struct ClientCase {
    pub(crate) client: FromFile<Program>,
    pub(crate) prediction: Result<Prediction>,
    /// Whether such a client is likely beside the one that the scenario describes.
    pub(crate) is_expected: bool,
}

impl CommonClients {
    pub(crate) fn of(catalogue: &Catalogue) -> Self {
        Self(
            catalogue.common_clients().iter().map(|(name, client)| FromFile::named(name, Arc::clone(client))).collect(),
        )
    }

    /// Each in place of the client of `prediction`. Those without the transport are left out.
    pub(crate) fn cases(&self, prediction: &Prediction) -> Vec<ClientCase> {
        let is_of_client = |it: &Setting| matches!(it.key(), Key::ClientHello | Key::ClientGroups | Key::ClientDevice);
        let asked = prediction.asked.without(is_of_client);
        let has_transport = |client: &&FromFile<Program>| match prediction.network().transport {
            Transport::Tcp => client.value.end(Side::Client, None).eap.is_none(),
            Transport::Quic => client.value.end(Side::Client, Some(Condition::Quic)).quic.is_some(),
            Transport::EapTls => client.value.end(Side::Client, None).eap.is_some(),
        };
        let case = |client: &FromFile<Program>| ClientCase {
            prediction: prediction.under(asked.with([&Setting::Client(client.clone())])).and_then(Prediction::of),
            client: client.clone(),
            is_expected: is_expected(&client.value, &prediction.scenario),
        };
        self.0.iter().filter(has_transport).map(case).collect()
    }

    /// The titles of the clients that the server gives a chain under a new root, or under one that they lack.
    pub(crate) fn given_new_root(&self, prediction: &Prediction) -> Vec<String> {
        let is_given = |it: &Prediction| {
            let is_new = it.assumed_new_root(Side::Client).is_some() && it.sends_new_root();
            !it.is_refused() && (is_new || it.refusals.iter().any(|it| it.is_of_trust() && it.by == Side::Client))
        };
        let given = self.cases(prediction).into_iter().filter(|case| case.prediction.as_ref().is_ok_and(is_given));
        given.map(|case| case.client.value.title.clone()).collect()
    }

    /// The titles of the clients that cannot connect, or may not.
    pub(crate) fn failing(&self, prediction: &Prediction) -> Vec<String> {
        let failing = self.cases(prediction).into_iter().filter(|case| case.failure().is_some());
        failing.map(|case| case.client.value.title.clone()).collect()
    }
}

/// Whoever names a browser serves the public, and whoever names another client or a device knows theirs. The user's
/// own programs are always expected.
fn is_expected(client: &Program, scenario: &Scenario) -> bool {
    let is_browser = |program: &Program| program.behaviour(None).is_fixed;
    let is_public = scenario.named(Side::Client).map_or(!scenario.network.has_lwip(), |named| is_browser(named));
    is_public && !(is_browser(client) && scenario.tls.app == App::Mqtt) || !Catalogue::built_in().knows(&client.name)
}

impl ClientCase {
    pub(crate) fn connects(&self) -> Option<bool> {
        self.prediction.as_ref().map_or(Some(false), |it| it.connects())
    }

    /// Why it does not connect, or may not.
    pub(crate) fn failure(&self) -> Option<String> {
        self.prediction.as_ref().map_or_else(|error| Some(error.to_string()), |it| it.failure())
    }
}
