//! The assumptions that decide the answer: those under which another plausible value gives other round trips.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::Case;
use crate::{
    base::{text::counted, units::Bytes},
    model::network::Side,
    pki::issue::{Scts, filler, seeded},
    scenario::{FromFile, Key, Keys, Prediction, Reach, Setting},
    tls::{
        Stack,
        program::{Catalogue, Program},
    },
};

/// PPPoE, WireGuard, and the least of IPv6: the MTUs of `--path`, from the mildest.
const NARROWER_MTUS: [Bytes; 3] = [Bytes(1_492), Bytes(1_420), Bytes(1_280)];
/// An OCSP response for one certificate without its signature, and without a responder's certificate (RFC 6960, 4.2.1).
const UNSIGNED_RESPONSE: Bytes = Bytes(250);

/// Another value of one assumption, and what it leads to.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Sensitivity {
    /// The assumption's flag, without its dashes.
    pub(crate) assumption: &'static str,
    /// What tries it.
    pub(crate) flags: Vec<String>,
    pub(crate) round_trips: u32,
    /// Those that the client's chain adds after them. The message counts both.
    pub(crate) client_chain_round_trips: u32,
    pub(crate) message: String,
}

impl Case<'_> {
    pub(crate) fn sensitivities(&self) -> Vec<Sensitivity> {
        let (prediction, scenario) = (self.prediction, &self.prediction.scenario);
        let Some(now) = prediction.all_round_trips() else { return Vec::new() };
        let leaf = prediction.chains.server.leaf();
        let staple = UNSIGNED_RESPONSE + leaf.field_sizes().signature;
        let staple =
            FromFile { argument: staple.0.to_string(), value: Arc::new(filler(staple, &mut seeded(&[b"staple"]))) };
        let has_scts = scenario.target.is_some() && !leaf.scts().is_empty();
        let is_generic =
            Side::BOTH.iter().all(|&side| scenario.programs[side].is_none()) && !scenario.names_a_program();
        let others =
            Catalogue::built_in().stacks().filter(|stack| is_generic && ***stack != *prediction.stack(Side::Server));
        let on_other = |stack: &Arc<Stack>| {
            // No server writes as a library does that refuses this handshake.
            let real = Setting::Stack(FromFile::named(&stack.name, Program::built_in(&stack.name)?));
            prediction.plan.with([&real]).ok().filter(|plan| !plan.is_refused())?;
            let spelling = format!("{}+{}", scenario.program(Side::Server).name, stack.name);
            let setting = Setting::Stack(FromFile::named(&spelling, Program::built_in(&spelling)?));
            Some((setting, format!("the server writes as {} does", stack.title)))
        };
        let choices: [Vec<(Setting, String)>; 4] = [
            [(Scts::Resign, "the logs re-sign their SCTs"), (Scts::None, "there are no SCTs")]
                .into_iter()
                .filter(|_| has_scts)
                .map(|(scts, words)| (Setting::Scts(scts), words.into()))
                .collect(),
            (NARROWER_MTUS.into_iter().filter(|_| !scenario.is_given(Key::Path)))
                .map(|mtu| (Setting::Mtu(mtu), format!("the path's MTU is {}", mtu.0)))
                .collect(),
            vec![(Setting::Staple(staple), "the server staples an OCSP response".into())],
            others.filter_map(on_other).collect(),
        ];
        let first_that_differs = |choices: Vec<(Setting, String)>| {
            choices.into_iter().filter(|(setting, _)| !scenario.is_given(setting.key())).find_map(|(setting, words)| {
                let other = self.with(&setting)?;
                let trips = other.all_round_trips().filter(|&trips| trips != now)?;
                let flags = setting.words();
                let message =
                    format!("If {words} ({}), it takes {}.", flags.join(" "), counted(trips.into(), "round trip"));
                Some(Sensitivity {
                    assumption: setting.key().name(),
                    flags,
                    round_trips: other.round_trips?,
                    client_chain_round_trips: other.client_round_trips,
                    message,
                })
            })
        };
        choices.into_iter().filter_map(first_that_differs).collect()
    }

    fn with(&self, setting: &Setting) -> Option<Prediction> {
        let prediction = self.prediction;
        let keys = if prediction.agreed.compression.is_some() { Keys::Real } else { Keys::Filler };
        match setting.reach() {
            Reach::Chain => Prediction::new(&prediction.subject, prediction.asked.with([setting]), keys).ok(),
            Reach::Handshake | Reach::Network => prediction.with([setting]).ok(),
        }
    }
}
