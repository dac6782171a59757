//! What one trial comes to over the phases of the hosts' timers.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Losses, RunSummary, Simulator, summarize};
use crate::{
    base::units::Nanos,
    model::{
        handshake::Handshake,
        network::{LossProcess, Network, Side, Trial},
        trace::Timing,
    },
};

/// Gives a chance to about two percentage points.
const DRAWS: u64 = 500;
/// Bounds the work for a long conversation.
const MAX_PACKETS: u64 = 1_000_000;
const LWIP_STEP: Nanos = Nanos::millis(1);

/// One way that a race between timers can go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Branch {
    pub(crate) chance_percent: f64,
    /// `None` if the flight never arrives.
    pub(crate) handshake_ms_range: Option<[Nanos; 2]>,
}

/// `network` with its hosts' timers at one phase after another. Empty where the phase cannot matter to `trial`.
pub(crate) fn other_phases(
    handshake: &Handshake,
    network: &Network,
    trial: Trial,
) -> impl Iterator<Item = Network> + use<> {
    let run = summarize(handshake, network, trial);
    let packets = u64::from(run.packets[Side::Client] + run.packets[Side::Server]);
    let (network, draws) = (network.clone(), DRAWS.min(MAX_PACKETS / packets.max(1)) * u64::from(run.felt_phase()));
    (1..=draws).map(move |number| {
        let mut network = network.clone();
        for side in Side::BOTH {
            network.hosts[side].timer_phase = Trial { seed: number, number }.phase(side);
        }
        network
    })
}

/// The run of `trial` at each phase, or the one run that stands for all.
fn runs(handshake: &Handshake, network: &Network, trial: Trial) -> Vec<RunSummary> {
    let runs: Vec<_> = other_phases(handshake, network, trial).map(|it| summarize(handshake, &it, trial)).collect();
    if runs.is_empty() { vec![summarize(handshake, network, trial)] } else { runs }
}

/// The ways that `trial` can go, the quickest first. Runs that send the same packets, or whose times mingle, are one way.
pub(crate) fn branches(handshake: &Handshake, network: &Network, trial: Trial) -> Vec<Branch> {
    let mut runs = runs(handshake, network, trial);
    let (course, time) = (
        |run: &RunSummary| (run.packets.into_array(), run.timeouts, run.timing.handshake.is_some()),
        |run: &RunSummary| run.timing.handshake.unwrap_or(Nanos::NEVER),
    );
    runs.sort_by_key(|run| (course(run), time(run)));
    let courses = runs.chunk_by(|a, b| course(a) == course(b));
    let mut spans: Vec<_> = courses.map(|same| ([time(&same[0]), time(&same[same.len() - 1])], same.len())).collect();
    spans.sort();
    spans.dedup_by(|([start, end], count), (kept, all)| {
        let mingles = *start <= kept[1] || *start - kept[1] <= super::tcp::JIFFY;
        if mingles {
            (kept[1], *all) = (kept[1].max(*end), *all + *count);
        }
        mingles
    });
    let branch = |(span, count): ([Nanos; 2], usize)| Branch {
        chance_percent: (1_000.0 * count as f64 / runs.len() as f64).round() / 10.0,
        handshake_ms_range: (span[0] != Nanos::NEVER).then_some(span),
    };
    spans.into_iter().map(branch).collect()
}

/// The least and the most of a `milestone` without random loss. Beside lwIP, the server's timers keep their average.
pub(crate) fn range(
    handshake: &Handshake,
    network: &Network,
    milestone: fn(Timing) -> Option<Nanos>,
) -> Option<[Nanos; 2]> {
    let mut network = network.without_chance();
    let runs = if network.has_lwip() {
        // Its slow timer runs on every second tick.
        let steps = (network.hosts[Side::Client].tcp.min_ack_delay * 2).0.div_ceil(LWIP_STEP.0);
        let losses = Losses::drawn(&LossProcess::new(&network), Trial::default());
        let run = |step| {
            network.hosts[Side::Client].timer_phase = Some(LWIP_STEP * step);
            Simulator::new(handshake, &network).run(losses)
        };
        (0..steps).map(run).collect()
    } else {
        runs(handshake, &network, Trial::default())
    };
    let mut times = runs.into_iter().map(|run| milestone(run.timing));
    times.try_fold([Nanos::NEVER, Nanos::ZERO], |[least, most], time| Some([least.min(time?), most.max(time?)]))
}
