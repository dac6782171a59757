//! `lab`: a scenario through the real kernel, then through `replay`, beside the model's prediction.

use std::{collections::HashMap, net::SocketAddr};

use super::replay;
use crate::{
    chain::Chain,
    compare,
    error::Result,
    lab::{Experiment, Figures, Machine, Run, STARVED, Settings},
    network::{Side, Transport},
    report::lab::{Distribution, Lab, PercentileRow, Setup, Trial},
    scenario::{Scenario, Setting},
    sim,
    sweep::{self, Estimate, Histogram, Percentile},
    tls::dissect::KeyLog,
    units::{Bytes, Nanos},
};

/// The DER of an ECDSA signature is a little longer or shorter each time.
const SIGNATURE_JITTER: Bytes = Bytes(3);

const LONG_RUN_TRIALS: u64 = 100_000;

/// The report and its capture. `finished` is called after each trial.
pub(crate) fn lab(
    machine: &Machine,
    chain: &Chain,
    scenario: &Scenario,
    settings: &Settings,
    finished: &(dyn Fn() + Sync),
) -> Result<(Lab, Vec<u8>)> {
    let experiment = Experiment::new(chain, scenario, settings)?;
    let flags: Vec<String> = scenario.given.iter().flat_map(Setting::words).collect();
    let comment = format!("{}, captured at: {}; {}", machine.kernel(), settings.tap, flags.join(" "));
    let recording = experiment.run(machine, &comment, finished)?;
    // Random losses are for the replay to find: it explains the ones that happened.
    let given = scenario.given.iter().filter(|setting| !matches!(setting, Setting::Loss(_) | Setting::Burst(_)));
    let options = replay::Options { given: given.cloned().collect(), ..Default::default() };
    let replay = replay::replay(&recording.capture[..], KeyLog::default(), &options)?;
    let places: HashMap<SocketAddr, usize> = replay.handshakes.iter().map(|entry| entry.client).zip(0..).collect();
    let judge = |run: &Run| judge(run, places.get(&run.client).copied(), &experiment);
    let trials: Vec<Trial> = recording.runs.iter().map(judge).collect();
    let setup = Setup {
        kernel: machine.kernel(),
        peers: recording.peers,
        flags,
        captured_at: settings.tap,
        server_key: recording.key_sources[Side::Server],
        client_key: recording.key_sources[Side::Client],
        user_namespace: machine.is_in_user_namespace(),
        real_time_priority: recording.runs.iter().all(|run| run.had_real_time_priority),
        seed: settings.first.seed,
        starved_trials: trials.iter().filter(|trial| trial.starved).count() as u64,
    };
    let distribution = (trials.len() > 1).then(|| distribution(&trials, &experiment));
    Ok((Lab { replay, setup, trials, distribution }, recording.capture))
}

fn judge(run: &Run, handshake: Option<usize>, experiment: &Experiment<'_>) -> Trial {
    let Experiment { planned, network, settings, .. } = experiment;
    let observed = run.observed.clone();
    let exchange = sim::simulate(planned, network, run.trial);
    let outcome = exchange.outcome();
    let in_time = |time: Option<Nanos>| time.filter(|&time| time <= settings.timeout);
    let predicted = Figures {
        server_segment_sizes: outcome.server_segments,
        handshake_ms: in_time(outcome.timing.handshake),
        complete_ms: in_time(outcome.timing.complete),
    };
    let after_loss = exchange.trace.packets.iter().any(|packet| packet.arrived.is_none());
    let is_close = |seen: Option<Nanos>, expected: Option<Nanos>| match seen.zip(expected) {
        Some((seen, expected)) => seen.0.abs_diff(expected.0) <= compare::tolerance(seen, after_loss).0,
        None => seen == expected,
    };
    let time_agrees = is_close(observed.handshake_ms, predicted.handshake_ms);
    let complete_agrees = is_close(observed.complete_ms, predicted.complete_ms);
    // A flight that never arrived shows too few of its segments to compare.
    let segments_agree = observed.handshake_ms.is_none()
        || same_segments(&observed.server_segment_sizes, &predicted.server_segment_sizes, network.transport);
    Trial {
        trial: run.trial.number,
        handshake,
        failure: run.failure.clone(),
        lateness_ms: run.lateness,
        starved: run.lateness > STARVED,
        observed,
        predicted,
        segments_agree,
        time_agrees,
        complete_agrees,
        agrees: segments_agree && time_agrees,
    }
}

fn same_segments(observed: &[Bytes], predicted: &[Bytes], transport: Transport) -> bool {
    let difference: u64 = observed.iter().zip(predicted).map(|(seen, expected)| seen.0.abs_diff(expected.0)).sum();
    match transport {
        Transport::Tcp => observed.len() == predicted.len() && difference <= SIGNATURE_JITTER.0,
        Transport::Quic => observed.len().abs_diff(predicted.len()) <= 1,
    }
}

fn distribution(trials: &[Trial], experiment: &Experiment<'_>) -> Distribution {
    let percentiles = &Percentile::USUAL;
    let Experiment { planned, network, settings, .. } = experiment;
    let ranks: Vec<_> = percentiles.iter().map(|percentile| percentile.ranks(trials.len() as u64)).collect();
    let estimates = |figures: fn(&Trial) -> &Figures| {
        let mut histogram = Histogram::default();
        trials.iter().for_each(|trial| histogram.add(figures(trial).handshake_ms, 1, trial.trial));
        histogram.spread(&ranks).estimates
    };
    let (measured, model) = (estimates(|trial| &trial.observed), estimates(|trial| &trial.predicted));
    let many =
        sweep::Trials { timeout: Some(settings.timeout), ..sweep::Trials::new(LONG_RUN_TRIALS, settings.first.seed) };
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
    let low = low.map_or(Nanos::NEVER, |low| low.saturating_sub(compare::tolerance(low, after_loss)));
    let high = high.map_or(Nanos::NEVER, |high| high + compare::tolerance(high, after_loss));
    (low..=high).contains(&time.unwrap_or(Nanos::NEVER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_may_differ_only_by_the_length_of_a_signature() {
        let same = |observed: &[u64]| {
            let observed: Vec<Bytes> = observed.iter().copied().map(Bytes).collect();
            same_segments(&observed, &[Bytes(1_448), Bytes(700)], Transport::Tcp)
        };
        assert!(same(&[1_448, 702]));
        assert!(!same(&[1_444, 704]) && !same(&[1_448, 700, 1]));
    }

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
