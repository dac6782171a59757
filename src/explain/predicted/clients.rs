//! The same server, as each of the common clients finds it.

use std::sync::{Arc, LazyLock};

use crate::{
    base::error::Result,
    model::network::Side,
    scenario::{FromFile, Key, Prediction, Scenario, Setting},
    tls::{
        App,
        program::{Catalogue, Condition, Program},
    },
};

/// The clients to try, and the settings that describe only the client of the analysis itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Panel {
    clients: Vec<FromFile<Program>>,
    pub(crate) forgotten: Vec<Key>,
}

/// One client's handshake. An error is a path that its packets do not fit.
pub(crate) struct Attendance {
    pub(crate) client: FromFile<Program>,
    pub(crate) prediction: Result<Prediction>,
    /// Whether such a client is likely beside the one that the scenario describes.
    pub(crate) is_expected: bool,
}

impl Panel {
    pub(crate) fn built_in() -> Self {
        static PANEL: LazyLock<Panel> = LazyLock::new(|| Panel::of(Catalogue::built_in()));
        PANEL.clone()
    }

    pub(crate) fn of(catalogue: &Catalogue) -> Self {
        let clients = catalogue.common_clients().into_iter().map(|(argument, value)| FromFile { argument, value });
        Self { clients: clients.collect(), forgotten: vec![Key::ClientHello] }
    }

    /// Clients without the transport are left out.
    pub(crate) fn attend(&self, prediction: &Prediction) -> Vec<Attendance> {
        let mut scenario = prediction.scenario.clone().forgetting(&self.forgotten);
        (scenario.tls.client_hello, scenario.devices[Side::Client]) = (None, None);
        let can_come = |client: &&FromFile<Program>| {
            let (traits, behaviour) = (scenario.network.traits(), client.value.behaviour(Some(Condition::Quic)));
            behaviour.eap.is_some() == traits.is_lock_step && (!traits.validates_address || behaviour.quic.is_some())
        };
        let attend = |client: &FromFile<Program>| Attendance {
            prediction: Prediction::new(
                scenario.with([&Setting::Client(client.clone())]),
                Arc::clone(&prediction.chains),
            ),
            client: client.clone(),
            is_expected: is_expected(&client.value, &prediction.scenario),
        };
        self.clients.iter().filter(can_come).map(attend).collect()
    }

    /// The titles of the clients that cannot connect.
    pub(crate) fn absent(&self, prediction: &Prediction) -> Vec<String> {
        let absent = self.attend(prediction).into_iter().filter(|attendance| attendance.failure().is_some());
        absent.map(|attendance| attendance.client.value.title.clone()).collect()
    }
}

/// Whoever names a browser serves the public, and whoever names another client or a device knows theirs. The user's
/// own programs are always expected.
fn is_expected(client: &Program, scenario: &Scenario) -> bool {
    let is_browser = |program: &Program| program.behaviour(None).is_fixed;
    let is_public = match &scenario.programs[Side::Client] {
        Some(named) => is_browser(named),
        None => !scenario.network.has_lwip(),
    };
    is_public && !(is_browser(client) && scenario.tls.app == App::Mqtt) || !Catalogue::built_in().knows(&client.name)
}

impl Attendance {
    /// Why it does not connect.
    pub(crate) fn failure(&self) -> Option<String> {
        self.prediction.as_ref().map_or_else(|error| Some(error.to_string()), Prediction::failure)
    }
}
