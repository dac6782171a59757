//! The same server, as each of the common clients finds it.

use std::sync::{Arc, LazyLock};

use crate::{
    base::error::Result,
    model::network::Side,
    scenario::{FromFile, Key, Prediction, Setting},
    tls::program::{Catalogue, Condition, Program},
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
        };
        self.clients.iter().filter(can_come).map(attend).collect()
    }

    /// The titles of the clients that cannot connect.
    pub(crate) fn absent(&self, prediction: &Prediction) -> Vec<String> {
        let absent = self.attend(prediction).into_iter().filter(|attendance| attendance.failure().is_some());
        absent.map(|attendance| attendance.client.value.title.clone()).collect()
    }
}

impl Attendance {
    /// Why it does not connect.
    pub(crate) fn failure(&self) -> Option<String> {
        self.prediction.as_ref().map_or_else(|error| Some(error.to_string()), Prediction::failure)
    }
}
