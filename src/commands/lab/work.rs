//! `lab`: a scenario through the real kernel, then through `replay`, beside the model's prediction.

use std::{collections::HashMap, net::SocketAddr};

use crate::{
    base::{error::Result, units::Nanos},
    commands::lab::report::{Distribution, Lab, LabSetup, PercentileRow, TrialFigures, TrialResult},
    live::lab::{Experiment, LabMachine, LabOptions, STARVED, TrialRun},
    model::{
        judge::{self, ModelComparison, Terms},
        network::{Kernel, Network, Side},
        sim,
        trials::{self, Estimate, Histogram, Percentile},
    },
    pki::chain::Chain,
    scenario::{Scenario, Setting},
    tasks::replay,
    tls::dissect::KeyLog,
};

const LONG_RUN_TRIALS: u64 = 100_000;

/// The report and its capture. `finished` is called after each trial.
pub(crate) fn lab(
    machine: &LabMachine,
    chain: &Chain,
    scenario: &Scenario,
    settings: &LabOptions,
    finished: &(dyn Fn() + Sync),
) -> Result<(Lab, Vec<u8>)> {
    let older = Kernel::nearest(machine.kernel().trim_start_matches("Linux ")).filter(|&it| it != Kernel::NEWEST);
    let on_this_kernel = scenario.with(&older.map(Setting::Kernel));
    let mut experiment = Experiment::new(chain, scenario, settings)?;
    experiment.network = &on_this_kernel.network;
    let flags = scenario.words();
    let comment = format!("{}, captured at: {}; {}", machine.kernel(), settings.tap, flags.join(" "));
    let recording = experiment.run(machine, &comment, finished)?;
    // Random losses are for the replay to find: it explains the ones that happened.
    let given = on_this_kernel.given.iter().filter(|setting| {
        !matches!(setting, Setting::Loss(_) | Setting::UpLoss(_) | Setting::Burst(_) | Setting::Jitter(_))
    });
    let options = replay::ReplayOptions { given: given.cloned().collect(), ..Default::default() };
    let replay = replay::replay(&recording.capture[..], KeyLog::default(), &options)?;
    let places: HashMap<SocketAddr, usize> = replay.handshakes.iter().map(|entry| entry.client).zip(0..).collect();
    let judge = |run: &TrialRun| judge(run, places.get(&run.client).copied(), &experiment);
    let trials: Vec<TrialResult> = recording.runs.iter().map(judge).collect();
    let setup = LabSetup {
        kernel: machine.kernel(),
        model_kernel: older.unwrap_or(Kernel::NEWEST),
        peers: recording.peers,
        flags,
        captured_at: settings.tap,
        server_key: recording.key_sources[Side::Server],
        client_key: recording.key_sources[Side::Client],
        user_namespace: machine.is_in_user_namespace(),
        real_time_priority: recording.runs.iter().all(|run| run.had_real_time_priority),
        seed: settings.first.seed,
        given: scenario.given.iter().map(Setting::key).collect(),
        starved_trials: trials.iter().filter(|trial| trial.starved).count() as u64,
    };
    let distribution = (trials.len() > 1).then(|| distribution(&trials, &experiment));
    Ok((Lab { replay, setup, trials, distribution }, recording.capture))
}

/// Nobody knows the phase of the kernel's timers, so any that bears the observation out will do.
fn judge(run: &TrialRun, handshake: Option<usize>, experiment: &Experiment<'_>) -> TrialResult {
    let Experiment { planned, network, .. } = experiment;
    let merit = |result: &TrialResult| (result.agrees, result.time_agrees, result.complete_agrees);
    let mut best = judge_on(network, run, handshake, experiment);
    for network in sim::other_phases(planned, network, run.trial) {
        if merit(&best) == (true, true, true) {
            break;
        }
        let other = TrialResult { phase_fitted: true, ..judge_on(&network, run, handshake, experiment) };
        best = if merit(&other) > merit(&best) { other } else { best };
    }
    TrialResult { outcomes: sim::branches(planned, network, run.trial), ..best }
}

fn judge_on(network: &Network, run: &TrialRun, handshake: Option<usize>, experiment: &Experiment<'_>) -> TrialResult {
    let Experiment { planned, settings, .. } = experiment;
    let (observed, exchange) = (&run.observed, sim::simulate(planned, network, run.trial));
    let mut predicted = exchange.outcome();
    for time in [&mut predicted.timing.handshake, &mut predicted.timing.complete] {
        time.take_if(|time| *time > settings.timeout);
    }
    let after_loss = exchange.trace.packets.iter().any(|packet| packet.arrived.is_none());
    let agreement = ModelComparison::of(
        observed,
        &predicted,
        Terms { network, observed_rtt: network.rtt, after_loss, copied_ends: &[], jitter: Nanos::ZERO },
    );
    TrialResult {
        trial: run.trial.number,
        handshake,
        failure: run.failure.clone(),
        lateness_ms: run.lateness,
        starved: run.lateness > STARVED,
        observed: observed.into(),
        predicted: (&predicted).into(),
        segments_agree: agreement.segments_agree == Some(true),
        round_trips_agree: agreement.round_trips_agree,
        time_agrees: judge::same_time(observed.timing.handshake, predicted.timing.handshake, after_loss),
        complete_agrees: judge::same_time(observed.timing.complete, predicted.timing.complete, after_loss),
        agrees: agreement.agrees() == Some(true),
        phase_fitted: false,
        outcomes: Vec::new(),
    }
}

fn distribution(trials: &[TrialResult], experiment: &Experiment<'_>) -> Distribution {
    let percentiles = &Percentile::USUAL;
    let Experiment { planned, network, settings, .. } = experiment;
    let ranks: Vec<_> = percentiles.iter().map(|percentile| percentile.ranks(trials.len() as u64)).collect();
    let estimates = |figures: fn(&TrialResult) -> &TrialFigures| {
        let mut histogram = Histogram::default();
        trials.iter().for_each(|trial| histogram.add(figures(trial).handshake_ms, 1, trial.trial));
        histogram.spread(&ranks).estimates
    };
    let (measured, model) = (estimates(|trial| &trial.observed), estimates(|trial| &trial.predicted));
    let many =
        trials::Trials { timeout: Some(settings.timeout), ..trials::Trials::new(LONG_RUN_TRIALS, settings.first.seed) };
    let long_run = many.run(planned, network, 1, &|_| ()).handshake.spread(&many.ranks(percentiles, network)).estimates;
    let after_loss = network.lossless() != **network;
    let row = |index: usize| PercentileRow {
        percentile: percentiles[index].as_percent(),
        least_trials: percentiles[index].least_trials(),
        measured_ms: measured[index].time,
        measured_interval_ms: measured[index].interval,
        model_ms: model[index].time,
        long_run_ms: long_run[index].time,
        agrees: measured[index].is_supported.then(|| covers(&measured[index], model[index].time, after_loss)),
    };
    Distribution {
        agreeing_trials: trials.iter().filter(|trial| trial.time_agrees).count() as u64,
        failed_trials: trials.iter().filter(|trial| trial.failure.is_some()).count() as u64,
        long_run_trials: LONG_RUN_TRIALS,
        percentiles: (0..percentiles.len()).map(row).collect(),
    }
}

/// Whether `time` is within the tolerance of the measured interval. A time-out is later than any time.
fn covers(measured: &Estimate, time: Option<Nanos>, after_loss: bool) -> bool {
    let [low, high] = measured.interval;
    let low = low.map_or(Nanos::NEVER, |low| low.saturating_sub(judge::tolerance(low, after_loss)));
    let high = high.map_or(Nanos::NEVER, |high| high + judge::tolerance(high, after_loss));
    (low..=high).contains(&time.unwrap_or(Nanos::NEVER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_agrees_within_the_tolerance_of_its_interval() {
        let agrees = |interval: [Option<u64>; 2], millis: Option<u64>| {
            let interval = interval.map(|end| end.map(Nanos::millis));
            let measured =
                Estimate { percentile: Percentile::USUAL[0], is_supported: true, time: None, interval, trial: None };
            covers(&measured, millis.map(Nanos::millis), false)
        };
        let bounded = [Some(100), Some(200)];
        assert_eq!([87, 88, 214, 215].map(|millis| agrees(bounded, Some(millis))), [false, true, true, false]);
        assert!(!agrees(bounded, None) && agrees([Some(100), None], None) && !agrees([None, None], Some(100)));
    }
}
