//! `sweep`: trials in every cell of a grid.

pub(crate) mod report;
mod staircase;

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::{
    base::{
        error::{Error, Result},
        text::{distinct, thousands},
        units::{Bytes, Chance, Segments},
    },
    model::{
        handshake::{FlightKind, Handshake},
        network::{Network, Side, Trial},
        sim,
        trials::{Percentile, Trials, VarianceShares},
    },
    scenario::{Grid, Key, Plan, Setting, Setup},
    tasks::{
        Inputs, Versions,
        sweep::report::{Axis, CHAIN_AXIS, Cell, Latency, PresetMeaning, Sweep},
    },
    tls::compress::Compression,
};

/// The most trials in all the cells with random loss: some hours of one core.
const TRIAL_LIMIT: u128 = 10_000_000_000;
/// Larger grids keep no latency curves: no figure could show them all.
const CURVE_CELLS: usize = 2_000;

/// What to sweep.
pub(crate) struct SweepRequest {
    pub(crate) grid: Grid,
    pub(crate) built_in: bool,
    pub(crate) trials: Trials,
    pub(crate) percentiles: Vec<Percentile>,
}

/// Runs on the current thread pool. `progress` hears how many more trials are done.
pub(crate) fn sweep(request: &SweepRequest, progress: &(dyn Fn(u64) + Sync)) -> Result<Sweep> {
    let SweepRequest { grid, built_in, trials, percentiles } = request;
    check_size(grid, trials)?;
    let plans = grid.plan()?;
    // A few cells cannot keep the threads evenly busy, so those are split.
    let threads = rayon::current_num_threads();
    let parts = if grid.cell_count() < 8 * threads { threads as u64 } else { 1 };
    let run = |index| cell(request, index, plans.of(index), parts, progress);
    let mut report = Sweep {
        versions: Versions::CURRENT,
        built_in: *built_in,
        seed: trials.seed,
        clock: trials.clock,
        timeout_ms: trials.timeout,
        percentiles: percentiles.clone(),
        axes: axes(grid),
        presets: presets(grid),
        conditions: Vec::from_iter(
            plans.all().flat_map(|it| [it.root_conditions(), it.below_policy()].concat()).collect::<BTreeSet<_>>(),
        ),
        inputs: inputs(grid),
        variance: None,
        staircases: staircase::of(grid)?,
        cells: (0..grid.cell_count()).into_par_iter().map(run).collect(),
    };
    let (lengths, shown): (Vec<usize>, _) =
        (report.axes.iter().map(|axis| axis.values.len()).collect(), report.shown());
    report.variance = VarianceShares::of(&lengths, report.cells.iter().map(|cell| (&cell.position[..], shown(cell))));
    Ok(report)
}

/// The usual percentiles of one scenario, from all threads.
pub(crate) fn latency(handshake: &Handshake, network: &Network, trials: &Trials) -> Latency {
    run_trials(handshake, network, trials, &Percentile::USUAL, rayon::current_num_threads() as u64, &|_| ())
}

fn check_size(grid: &Grid, trials: &Trials) -> Result<()> {
    let is_lossy = |setting: &Setting| matches!(setting, Setting::Loss(loss) if *loss != Chance::ZERO);
    let lossy_cells = if grid.axes().iter().flatten().any(is_lossy) { grid.cell_count() } else { 1 };
    if trials.count == 0 {
        return Err(Error::usage("--trials must be at least 1"));
    }
    if lossy_cells as u128 * u128::from(trials.count) > TRIAL_LIMIT {
        let [cells, count, limit] = [lossy_cells as u64, trials.count, TRIAL_LIMIT as u64].map(thousands);
        return Err(Error::limit(format!("that is {cells} x {count} trials, and the limit is {limit} in all")));
    }
    Ok(())
}

fn cell(
    request: &SweepRequest,
    index: usize,
    (setup, plan): (Setup, &Plan),
    parts: u64,
    progress: &(dyn Fn(u64) + Sync),
) -> Cell {
    let (position, handshake) = (request.grid.position(index), &plan.handshake);
    let (Setup { scenario, asked, agreed, .. }, network) = (&setup, &setup.scenario.network);
    let lossless = sim::simulate(handshake, &network.lossless(), Trial::default()).outcome();
    let stack = asked.given.iter().find(|setting| setting.key() == Key::Stack);
    let ideal = sim::ideal_run(handshake, network);
    let round_trips = ideal.round_trips.filter(|_| !plan.is_refused());
    let mut wide_open = network.clone();
    wide_open.hosts[Side::Server].initcwnd = Segments::UNLIMITED;
    let mut latency =
        run_trials(handshake, network, &plan.trials(request.trials), &request.percentiles, parts, progress);
    if request.grid.cell_count() > CURVE_CELLS {
        let spreads = [&mut latency.handshake, &mut latency.complete].into_iter().chain(&mut latency.response);
        spreads.for_each(|spread| spread.curve = Vec::new());
    }
    Cell {
        chain: request.grid.subjects()[position[0]].0.clone(),
        position,
        flags: asked.words(),
        to: scenario.is_given(Key::To).then(|| scenario.target.unwrap_or_default().to_string()),
        kex: agreed.group.to_string(),
        compress: agreed.compression.map_or("none", Compression::name),
        stack: stack.map_or_else(|| setup.stack(Side::Server).name.clone(), Setting::value),
        transport: network.transport,
        mtu: network.mtu,
        initcwnd: network.hosts[Side::Server].initcwnd,
        rtt_ms: network.rtt,
        rate_bps: network.rate,
        loss_percent: network.loss,
        server_flight_bytes: handshake.bytes_of(FlightKind::Server),
        server_segments: lossless.server_flight.len(),
        round_trips,
        client_chain_round_trips: round_trips.and(plan.chains.client.as_ref()).map_or(0, |_| ideal.client_round_trips),
        connects: lossless.timing.finished().map_or(Some(false), |_| plan.is_accepted()),
        doubt: plan.doubts.first().filter(|_| plan.refusals.is_empty()).map(|doubt| doubt.reason.clone()),
        refusal: plan.refusals.first().map(|refusal| refusal.reason.clone()),
        fits_window: round_trips.is_some() && round_trips <= sim::round_trips(handshake, &wide_open),
        latency,
    }
}

fn run_trials(
    handshake: &Handshake,
    network: &Network,
    trials: &Trials,
    percentiles: &[Percentile],
    parts: u64,
    progress: &(dyn Fn(u64) + Sync),
) -> Latency {
    let (tally, ranks) = (trials.run(handshake, network, parts, progress), trials.ranks(percentiles, network));
    Latency {
        trials: trials.count,
        failed: tally.failed,
        with_timeouts: tally.with_timeouts,
        mean_ip_bytes: Bytes((tally.ip_bytes as f64 / trials.count as f64).round() as u64),
        handshake: tally.handshake.spread(&ranks),
        complete: tally.complete.spread(&ranks),
        response: handshake.end_of(FlightKind::Response).map(|_| tally.response.spread(&ranks)),
    }
}

fn axes(grid: &Grid) -> Vec<Axis> {
    let chains =
        Axis { key: None, name: CHAIN_AXIS, values: grid.subjects().iter().map(|(name, _)| name.clone()).collect() };
    let flags = grid.axes().iter().map(|settings| Axis {
        key: Some(settings[0].key()),
        name: settings[0].key().name(),
        values: settings.iter().map(Setting::value).collect(),
    });
    std::iter::once(chains).chain(flags).collect()
}

/// With several subjects, each observed setting follows the name of its own.
fn inputs(grid: &Grid) -> Inputs {
    let (asked, is_one) = (grid.scenario(0), grid.subjects().len() == 1);
    let mut all = Inputs::default();
    for (name, subject) in grid.subjects() {
        let own = Inputs::of(subject, &asked, []);
        let named = |words: Vec<String>| words.into_iter().map(|it| if is_one { it } else { format!("{name} {it}") });
        all.measured.extend(named(own.measured));
        all.inferred.extend(named(own.inferred));
        all.assumed = distinct(all.assumed.into_iter().chain(own.assumed));
    }
    all
}

fn presets(grid: &Grid) -> Vec<PresetMeaning> {
    let meaning = |setting: &Setting| match setting {
        Setting::Path(preset) => Some(PresetMeaning { name: preset.name(), flags: preset.meaning() }),
        _ => None,
    };
    grid.axes().iter().flatten().filter_map(meaning).collect()
}
