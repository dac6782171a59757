//! The trials that wait for the engine.
//!
//! A run goes through more code than the processor keeps decoded, and each loss sends it another way. So trials that
//! begin alike run together, a step of each in turn. Their order changes no result.

use crate::{
    base::units::Bytes,
    model::{
        handshake::{Flight, Handshake},
        network::{Network, Trial},
        sim::{Losses, RunSummary, Simulator},
    },
};

/// Trials are told apart by which of each side's first so many packets it loses first.
const EARLY_PACKETS: usize = 20;
/// The engines that run together, for a conversation so short that all their state stays in the processor's cache.
const ABREAST: usize = 4;
const SHORT_CONVERSATION: Bytes = Bytes(64 << 10);

pub(super) struct Backlog<'a> {
    by_first_losses: Vec<Vec<Losses>>,
    simulators: Vec<Simulator<'a>>,
}

impl<'a> Backlog<'a> {
    pub(super) fn new(handshake: &'a Handshake, network: &Network) -> Self {
        let is_short = handshake.flights.iter().map(Flight::bytes).sum::<Bytes>() <= SHORT_CONVERSATION;
        let simulators = (0..if is_short { ABREAST } else { 1 }).map(|_| Simulator::new(handshake, network)).collect();
        Self { by_first_losses: vec![Vec::new(); EARLY_PACKETS * EARLY_PACKETS], simulators }
    }

    /// For a run that cannot wait.
    pub(super) fn simulator(&mut self) -> &mut Simulator<'a> {
        &mut self.simulators[0]
    }

    #[inline]
    pub(super) fn add(&mut self, losses: Losses) {
        let first = losses.draws.into_array().map(|draws| draws.peek().unwrap_or(u32::MAX));
        let [client, server] = first.map(|ordinal| (ordinal as usize).min(EARLY_PACKETS - 1));
        self.by_first_losses[server * EARLY_PACKETS + client].push(losses);
    }

    /// Runs them all, and tells `each` what they came to.
    #[inline]
    pub(super) fn run(&mut self, mut each: impl FnMut(Trial, &RunSummary)) {
        for alike in &mut self.by_first_losses {
            for trials in alike.chunks(self.simulators.len()) {
                Simulator::run_abreast(&mut self.simulators[..trials.len()], trials);
                trials.iter().zip(&self.simulators).for_each(|(losses, run)| each(losses.trial, &run.summary()));
            }
            alike.clear();
        }
    }
}
