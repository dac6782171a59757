//! `lab` in the terminal.

use super::{
    replay,
    style::{BAD, FAINT, GOOD, paint},
    table::Table,
};
use crate::{
    lab::{KeySource, Tap},
    report::lab::{Distribution, Lab, PercentileRow, Setup, Trial, TrialFigures},
    scenario::Key,
    text::{counted, printable, thousands},
    units::Nanos,
};

pub(crate) fn text(lab: &Lab) -> String {
    let body = match &lab.trials[..] {
        _ if let Some(distribution) = &lab.distribution => percentiles(distribution, &lab.trials),
        [only] if only.handshake.is_some() => format!("{}\n{}", verdict(only), replay::text(&lab.replay)),
        trials => trials.iter().map(verdict).collect(),
    };
    format!("{body}\n{}\n", paint(FAINT, setup(&lab.setup)))
}

fn verdict(trial: &Trial) -> String {
    let (observed, predicted) = (result(&trial.observed), result(&trial.predicted));
    let verdict = if trial.agrees {
        paint(GOOD, "The kernel bears out the prediction:")
    } else {
        paint(BAD, "The kernel does not bear out the prediction:")
    };
    let mut text = format!("{verdict} measured {observed}, predicted {predicted}.\n");
    if let Some(failure) = &trial.failure {
        text += &format!("{} {}.\n", paint(BAD, "The handshake did not complete:"), printable(failure));
    }
    text
}

fn result(figures: &TrialFigures) -> String {
    match figures.handshake_ms {
        Some(time) => format!("{time} and {}", counted(figures.server_segment_sizes.len() as u64, "segment")),
        None => "no handshake".into(),
    }
}

fn percentiles(distribution: &Distribution, trials: &[Trial]) -> String {
    let verdict = match distribution.agrees() {
        Some(true) => paint(GOOD, "The kernel bears out the model's percentiles."),
        Some(false) => paint(BAD, "The kernel does not bear out the model's percentiles."),
        None => "The trials are too few for a percentile.".into(),
    };
    let count = trials.len() as u64;
    let mut text = format!(
        "{verdict} {} of {} took the time predicted for them.\n",
        thousands(distribution.agreeing_trials),
        counted(count, "trial")
    );
    if let Some((trial, reason)) = trials.iter().find_map(|trial| Some((trial.trial, trial.failure.as_ref()?))) {
        let failed = paint(BAD, format_args!("{} did not complete.", thousands(distribution.failed_trials)));
        text += &format!("{failed} The first was trial {trial}: {}.\n", printable(reason));
    }
    let mut table = Table::new("lrrrrl");
    let long_run = format!("model, {} trials", thousands(distribution.long_run_trials));
    table.header(["handshake", "measured", "95% interval", "model, same trials", &long_run]);
    distribution.percentiles.iter().for_each(|row| table.row(cells(row)));
    text += &format!("\n{table}");
    if let Some(miss) = trials.iter().find(|trial| !trial.time_agrees) {
        text += &format!("\nTo see the first that differs, put `--trial {}` in place of `--trials`.\n", miss.trial);
    }
    text
}

fn cells(row: &PercentileRow) -> [String; 6] {
    let time = |time: Option<Nanos>| time.map_or("timed out".into(), |time| time.to_string());
    let (name, long_run) = (format!("p{}", row.percentile), time(row.long_run_ms));
    let Some(agrees) = row.agrees else {
        let reason = paint(FAINT, format_args!("needs {}", counted(row.least_trials, "trial")));
        return [name, "-".into(), "-".into(), "-".into(), long_run, reason];
    };
    let [low, high] = row.measured_interval_ms.map(time);
    let verdict = if agrees { paint(GOOD, "agrees") } else { paint(BAD, "differs") };
    [name, time(row.measured_ms), format!("{low} to {high}"), time(row.model_ms), long_run, verdict]
}

fn setup(setup: &Setup) -> String {
    let place = match setup.captured_at {
        Tap::Client => "at the client",
        Tap::Server => "at the server",
        Tap::Between => "halfway between the hosts",
    };
    let mut text = format!("Lab: {} on {}, captured {place}.", printable(&setup.peers), setup.kernel);
    let is_changed = |key| setup.given.contains(&key);
    let keys = [
        ("server", setup.server_key, is_changed(Key::To) || is_changed(Key::Scts)),
        ("client", setup.client_key, is_changed(Key::ClientTo)),
    ];
    for (side, source, is_changed) in keys {
        text += &match source {
            Some(KeySource::Reissued) if is_changed => format!("\nThe {side}'s chain was re-issued as asked."),
            Some(KeySource::Reissued) => {
                format!("\nNo key was given, so the {side}'s chain was re-issued with new keys at the same sizes.")
            }
            Some(KeySource::Filler) => format!(
                "\nThe {side}'s chain was re-issued. rustls cannot sign for its leaf, so filler of a signature's \
                 length was sent."
            ),
            Some(KeySource::Given) | None => String::new(),
        };
    }
    text
}
