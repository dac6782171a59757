//! `sweep --pad`: time against the size of the server's flight, with each algorithm's place on it.

use std::sync::Arc;

use super::report::{Mark, Staircase};
use crate::{
    base::{error::Result, units::Bytes},
    pki::{algorithm::Signature, issue::Target},
    scenario::{Grid, Key, Keys, Prediction, Scenario, Setting, Subject},
};

const MARKED: [&str; 9] = [
    "P-256",
    "RSA-2048",
    "MTC-landmark",
    "Falcon-512",
    "MTC-standalone",
    "ML-DSA-44",
    "ML-DSA-65",
    "ML-DSA-87",
    "SLH-DSA-SHA2-128s",
];
/// A staircase is without loss and covers all sizes, so it is the same for every value of these.
const LOSSLESS: [Key; 6] = [Key::Pad, Key::Loss, Key::UpLoss, Key::Burst, Key::Jitter, Key::Drop];
/// One figure can tell this many apart.
const MAX_STAIRCASES: usize = 6;

/// One for each of the first combinations of the other flags. None unless `--pad` has several values.
pub(super) fn of(grid: &Grid) -> Result<Vec<Staircase>> {
    let Some(axis) = grid.axes().iter().position(|axis| axis[0].key() == Key::Pad && axis.len() > 1) else {
        return Ok(Vec::new());
    };
    let pads = grid.axes()[axis].iter().filter_map(|it| if let Setting::Pad(pad) = it { Some(*pad) } else { None });
    let most = pads.max().unwrap_or_default();
    let staircase = |cell: usize| {
        let (asked, subject) = (grid.scenario(cell).with([&Setting::Pad(Bytes::ZERO)]), grid.subject(cell));
        let prediction = Prediction::new(subject, asked.clone(), Keys::Real)?;
        let stairs = prediction.staircase(most);
        let end = stairs.last().map(|stair| stair.server_flight_bytes[1]);
        let own = Mark::of("this chain".into(), &prediction);
        let mut marks: Vec<Mark> =
            MARKED.iter().filter_map(|name| mark(name.parse().ok()?, &asked, subject)).chain(own).collect();
        marks.retain(|mark| Some(mark.server_flight_bytes) <= end);
        marks.sort_by_key(|mark| mark.server_flight_bytes);
        Ok(Staircase { label: grid.label(cell, &LOSSLESS), stairs, marks })
    };
    let is_idle = |axis: &[Setting]| LOSSLESS.contains(&axis[0].key());
    let is_first =
        |cell: &usize| grid.axes().iter().zip(&grid.position(*cell)[1..]).all(|(axis, &at)| at == 0 || !is_idle(axis));
    let firsts = (0..grid.cell_count()).filter(is_first);
    firsts.take(MAX_STAIRCASES).map(staircase).collect()
}

fn mark(algorithm: Signature, asked: &Scenario, subject: &Arc<Subject>) -> Option<Mark> {
    let asked = asked.with([&Setting::To(Target::throughout(algorithm))]);
    Mark::of(algorithm.to_string(), &Prediction::new(subject, asked, Keys::Real).ok()?)
}

impl Mark {
    /// `None` if the programs would refuse it.
    fn of(name: String, prediction: &Prediction) -> Option<Self> {
        let (round_trips, handshake_ms) = (prediction.all_round_trips()?, prediction.lossless_time()?);
        Some(Self { name, server_flight_bytes: prediction.flight_bytes(), round_trips, handshake_ms })
    }
}
