//! The trials that wait for the engine. Those that begin alike run in a row, since the processor then foresees the
//! engine's branches. Their order changes no result.

use crate::model::{network::Side, sim::Losses};

/// Trials are told apart by which of each side's first so many packets it loses first.
const EARLY_PACKETS: usize = 20;

pub(super) struct Backlog(Vec<Vec<Losses>>);

impl Backlog {
    pub(super) fn new() -> Self {
        Self(vec![Vec::new(); EARLY_PACKETS * EARLY_PACKETS])
    }

    #[inline]
    pub(super) fn add(&mut self, losses: Losses) {
        let first = |side: Side| (losses.draws[side].next() as usize).min(EARLY_PACKETS - 1);
        self.0[first(Side::Server) * EARLY_PACKETS + first(Side::Client)].push(losses);
    }

    #[inline]
    pub(super) fn drain(&mut self, mut each: impl FnMut(&Losses)) {
        for alike in &mut self.0 {
            alike.iter().for_each(&mut each);
            alike.clear();
        }
    }
}
