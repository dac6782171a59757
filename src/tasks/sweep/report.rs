//! The result of `sweep`.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

use crate::{
    base::units::{BitRate, Bytes, Chance, Nanos, Segments},
    model::{
        network::Transport,
        trials::{Clock, Estimate, Percentile, Spread, VarianceShares},
    },
    scenario::{Key, Stair},
    tasks::{Inputs, Versions},
};

/// The name of the axis that lists the chains.
pub(crate) const CHAIN_AXIS: &str = "chain";

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Sweep {
    #[serde(flatten)]
    pub(crate) versions: Versions,
    /// Whether no chain was named, so that the built-in ones stand in.
    pub(crate) built_in: bool,
    pub(crate) seed: u64,
    pub(crate) clock: Clock,
    pub(crate) timeout_ms: Option<Nanos>,
    #[serde(skip)]
    pub(crate) percentiles: Vec<Percentile>,
    /// The chains, then each flag that was given. Some have one value.
    pub(crate) axes: Vec<Axis>,
    pub(crate) presets: Vec<PresetMeaning>,
    /// Sentences on the roots that cells rest on, and on what falls below the policy.
    pub(crate) conditions: Vec<String>,
    #[serde(flatten)]
    pub(crate) inputs: Inputs,
    /// Of the time to the response with an application, and else of the handshake's.
    pub(crate) variance: Option<VarianceShares>,
    /// With several values of `--pad`.
    pub(crate) staircases: Vec<Staircase>,
    /// With the last axis changing fastest.
    pub(crate) cells: Vec<Cell>,
}

/// Time against size for one combination of the other flags.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Staircase {
    /// Empty if nothing else varies.
    pub(crate) label: String,
    pub(crate) stairs: Vec<Stair>,
    pub(crate) marks: Vec<Mark>,
}

/// The chain under one algorithm, planned as such: its CertificateVerify differs too.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Mark {
    pub(crate) name: String,
    pub(crate) server_flight_bytes: Bytes,
    pub(crate) round_trips: u32,
    pub(crate) handshake_ms: Nanos,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Axis {
    /// `None` for the chains.
    #[serde(skip)]
    pub(crate) key: Option<Key>,
    /// [`CHAIN_AXIS`], or a flag without its dashes.
    pub(crate) name: &'static str,
    pub(crate) values: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct PresetMeaning {
    pub(crate) name: &'static str,
    pub(crate) flags: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Cell {
    /// Its index into the values of each axis.
    pub(crate) position: Vec<usize>,
    pub(crate) chain: String,
    /// What makes `analyze` take this cell's scenario.
    pub(crate) flags: Vec<String>,
    pub(crate) to: Option<String>,
    pub(crate) kex: String,
    pub(crate) compress: &'static str,
    pub(crate) stack: String,
    pub(crate) transport: Transport,
    pub(crate) mtu: Bytes,
    pub(crate) initcwnd: Segments,
    pub(crate) rtt_ms: Nanos,
    pub(crate) rate_bps: Option<BitRate>,
    pub(crate) loss_percent: Chance,
    pub(crate) server_flight_bytes: Bytes,
    /// These three are without loss.
    pub(crate) server_segments: usize,
    pub(crate) round_trips: Option<u32>,
    /// Those that the client's chain adds after them, before the server has it.
    pub(crate) client_chain_round_trips: u32,
    /// `None` if that is unknown.
    pub(crate) connects: Option<bool>,
    /// Why not, if a side refuses.
    pub(crate) refusal: Option<String>,
    /// Why it is unknown.
    pub(crate) doubt: Option<String>,
    /// Whether a larger initial window would save no round trip.
    pub(crate) fits_window: bool,
    #[serde(flatten)]
    pub(crate) latency: Latency,
}

/// What the trials of one scenario came to.
#[derive(Clone, Debug)]
pub(crate) struct Latency {
    pub(crate) trials: u64,
    /// Trials that timed out or that the transport gave up.
    pub(crate) failed: u64,
    /// Trials in which a retransmission timer ran out.
    pub(crate) with_timeouts: u64,
    pub(crate) mean_ip_bytes: Bytes,
    pub(crate) handshake: Spread,
    pub(crate) complete: Spread,
    pub(crate) response: Option<Spread>,
}

/// One value for each percentile: `{"p50": 150.0}`.
pub(crate) struct ByPercentile<'a, T>(pub(crate) &'a [Estimate], pub(crate) fn(&Estimate) -> T);

#[derive(Serialize, JsonSchema)]
struct CellDetails<'a> {
    mean_ms: Option<Nanos>,
    standard_deviation_ms: Option<Nanos>,
    interval_ms: ByPercentile<'a, [Option<Nanos>; 2]>,
    example_trial: ByPercentile<'a, Option<u64>>,
}

impl Sweep {
    /// The indexes of the axes that have more than one value.
    pub(crate) fn varied_axes(&self) -> Vec<usize> {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].values.len() > 1).collect()
    }

    pub(crate) fn has_response(&self) -> bool {
        self.cells.iter().all(|cell| cell.latency.response.is_some())
    }

    /// The times that the terminal shows of a cell: to the response, if every cell has one.
    pub(crate) fn shown(&self) -> fn(&Cell) -> &Spread {
        if self.has_response() {
            |cell| cell.latency.response.as_ref().unwrap_or(&cell.latency.handshake)
        } else {
            |cell| &cell.latency.handshake
        }
    }

    /// Whether each time is its round trips of one RTT, so that showing times would add nothing.
    pub(crate) fn has_only_whole_trips(&self, percentile: usize) -> bool {
        let (shown, whole) = (self.shown(), |trips: u32| self.cells[0].rtt_ms * trips.into());
        self.cells.iter().all(|cell| shown(cell).estimates[percentile].time == cell.round_trips.map(whole))
    }

    pub(crate) fn has_loss(&self) -> bool {
        self.cells.iter().any(|cell| cell.loss_percent != Chance::ZERO)
    }
}

/// A [`Latency`] as JSON has it.
#[derive(Serialize, JsonSchema)]
struct LatencyKeys<'a> {
    trials: u64,
    failed: u64,
    trials_with_timeouts: u64,
    mean_ip_bytes: Bytes,
    handshake_ms: ByPercentile<'a, Option<Nanos>>,
    handshake_spread: CellDetails<'a>,
    complete_ms: ByPercentile<'a, Option<Nanos>>,
    complete_spread: CellDetails<'a>,
    response_ms: Option<ByPercentile<'a, Option<Nanos>>>,
    response_spread: Option<CellDetails<'a>>,
}

crate::base::schema_as!(
    Latency => LatencyKeys<'_>,
    ByPercentile<'_, Option<Nanos>> => BTreeMap<String, Option<Nanos>>,
    ByPercentile<'_, [Option<Nanos>; 2]> => BTreeMap<String, [Option<Nanos>; 2]>,
    ByPercentile<'_, Option<u64>> => BTreeMap<String, Option<u64>>,
);

impl Serialize for Latency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn times(spread: &Spread) -> ByPercentile<'_, Option<Nanos>> {
            ByPercentile(&spread.estimates, |each| each.time)
        }
        let keys = LatencyKeys {
            trials: self.trials,
            failed: self.failed,
            trials_with_timeouts: self.with_timeouts,
            mean_ip_bytes: self.mean_ip_bytes,
            handshake_ms: times(&self.handshake),
            handshake_spread: CellDetails::of(&self.handshake),
            complete_ms: times(&self.complete),
            complete_spread: CellDetails::of(&self.complete),
            response_ms: self.response.as_ref().map(times),
            response_spread: self.response.as_ref().map(CellDetails::of),
        };
        keys.serialize(serializer)
    }
}

impl<'a> CellDetails<'a> {
    fn of(spread: &'a Spread) -> Self {
        Self {
            mean_ms: spread.mean,
            standard_deviation_ms: spread.deviation,
            interval_ms: ByPercentile(&spread.estimates, |each| each.interval),
            example_trial: ByPercentile(&spread.estimates, |each| each.trial),
        }
    }
}

impl<T: Serialize> Serialize for ByPercentile<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|estimate| (estimate.percentile.to_string(), self.1(estimate))))
    }
}
