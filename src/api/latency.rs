//! Many trials of one scenario.

use std::time::Duration;

use super::{Chain, Scenario};
use crate::{
    Error,
    model::trials::{Percentile, Tally, Trials},
    scenario::{Keys, Plan},
};

/// Runs the trials of one cell of `certflight sweep`, on all cores. The same seed gives the same result.
pub fn latency(chain: &Chain, scenario: &Scenario, trials: u32, seed: u64) -> Result<Latency, Error> {
    if trials == 0 {
        return Err(Error::usage("there must be at least one trial"));
    }
    let plan = Plan::new(&chain.0, scenario.flags.clone(), Keys::Real)?;
    let trials = plan.trials(Trials::new(trials.into(), seed));
    let tally = trials.run(&plan.handshake, &plan.scenario.network, rayon::current_num_threads() as u64, &|_| ());
    Ok(Latency { tally, trials, network: plan.setup.scenario.network })
}

/// The result of [`latency`].
#[derive(Clone, Debug)]
pub struct Latency {
    tally: Tally,
    trials: Trials,
    network: crate::model::network::Network,
}

impl Latency {
    /// The handshake time that `percent` of the trials did not exceed.
    ///
    /// `None` unless `percent` is between 0 and 100, the trials are enough to support it, and it falls
    /// among those that completed.
    pub fn percentile(&self, percent: f64) -> Option<Duration> {
        let ranks = self.trials.ranks(&[Percentile::from_percent(percent)?], &self.network);
        self.tally.handshake.spread(&ranks).estimates.first()?.time.map(Into::into)
    }

    /// The trials that the transport gave up.
    pub fn failed(&self) -> u64 {
        self.tally.failed
    }
}
