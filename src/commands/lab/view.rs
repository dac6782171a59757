//! `lab` in the terminal.

use crate::{
    base::{
        text::{counted, thousands},
        units::Nanos,
    },
    commands::{
        lab::report::{Distribution, Lab, LabSetup, PercentileRow, TrialFigures, TrialResult},
        replay::view,
    },
    live::lab::{KeySource, Tap},
    output::{Block, Document, Medium, Table, Text, Tone, cells},
    scenario::Key,
};

pub(crate) fn document(lab: &Lab) -> Document {
    let mut document = match (&lab.distribution, &lab.trials[..]) {
        (Some(distribution), trials) => percentiles(distribution, trials),
        (None, [only]) => single(only, lab),
        (None, _) => Document::default(),
    };
    document.body.push(Block::paragraphs(setup(&lab.setup).into_iter().map(|line| Tone::Faint.on(line))));
    Document { command: "lab", ..document }
}

fn single(trial: &TrialResult, lab: &Lab) -> Document {
    let (observed, predicted) = (result(&trial.observed), result(&trial.predicted));
    let verdict = match trial.observed.handshake_ms {
        _ if trial.agrees => Tone::Good.on("The kernel bears out the prediction:"),
        None if trial.time_agrees => Tone::Warning.on("The flight never arrived, as predicted:"),
        _ => Tone::Bad.on("The kernel disagrees with the prediction:"),
    };
    let failure = trial
        .failure
        .iter()
        .map(|failure| Tone::Bad.on("The handshake did not complete:").then(format!(" {failure}.")));
    let replayed = trial.handshake.map(|_| view::document(&lab.replay, "", Medium::Terminal, false));
    Document {
        verdict: verdict.then(format!(" measured {observed}, predicted {predicted}.")),
        lead: failure.chain(trial.phase_fitted.then(|| fitted(trial).into())).collect(),
        body: replayed.into_iter().flat_map(Document::into_blocks).collect(),
        ..Document::default()
    }
}

fn fitted(trial: &TrialResult) -> String {
    let ways = counted(trial.outcomes.len() as u64, "outcome");
    format!("That holds for one phase of the kernel's timers, which was fitted. Over all phases the model has {ways}.")
}

fn result(figures: &TrialFigures) -> String {
    match figures.handshake_ms {
        Some(time) => format!("{time} and {}", counted(figures.server_segment_sizes.len() as u64, "segment")),
        None => "no handshake".into(),
    }
}

fn percentiles(distribution: &Distribution, trials: &[TrialResult]) -> Document {
    let verdict = match distribution.agrees() {
        Some(true) => Tone::Good.on("The kernel confirms the model's percentiles."),
        Some(false) => Tone::Bad.on("The kernel disagrees with the model's percentiles."),
        None => "The trials are too few for a percentile.".into(),
    };
    let (agreeing, count) = (thousands(distribution.agreeing_trials), counted(trials.len() as u64, "trial"));
    let failure =
        trials.iter().find_map(|trial| Some((trial.trial, trial.failure.as_ref()?))).map(|(trial, reason)| {
            let failed = Tone::Bad.on(format_args!("{} did not complete.", thousands(distribution.failed_trials)));
            failed.then(format!(" The first was trial {trial}: {reason}."))
        });
    let long_run = format!("model, {} trials", thousands(distribution.long_run_trials));
    let mut table = Table::default()
        .words(["handshake"])
        .figures(["measured", "95% interval", "model, same trials", &long_run])
        .words([""]);
    distribution.percentiles.iter().for_each(|row| table.row(percentile_cells(row)));
    let miss = trials.iter().find(|trial| !trial.time_agrees);
    let hint =
        miss.map(|miss| format!("To see the first that differs, put `--trial {}` in place of `--trials`.", miss.trial));
    Document {
        verdict: verdict.then(format!(" {agreeing} of {count} took the time predicted for them.")),
        lead: Vec::from_iter(failure),
        body: vec![table.block(), Block::paragraphs(hint)],
        ..Document::default()
    }
}

fn percentile_cells(row: &PercentileRow) -> Vec<Text> {
    let time = |time: Option<Nanos>| time.map_or("timed out".into(), |time| time.to_string());
    let (name, long_run) = (format!("p{}", row.percentile), time(row.long_run_ms));
    let Some(agrees) = row.agrees else {
        let reason = Tone::Faint.on(format_args!("needs {}", counted(row.least_trials, "trial")));
        return cells![name, "-", "-", "-", long_run, reason];
    };
    let [low, high] = row.measured_interval_ms.map(time);
    let verdict = if agrees { Tone::Good.on("agrees") } else { Tone::Bad.on("differs") };
    cells![name, time(row.measured_ms), format!("{low} to {high}"), time(row.model_ms), long_run, verdict]
}

fn setup(setup: &LabSetup) -> Vec<String> {
    let place = match setup.captured_at {
        Tap::Client => "at the client",
        Tap::Server => "at the server",
        Tap::Between => "halfway between the hosts",
    };
    let LabSetup { peers, kernel, model_kernel, .. } = setup;
    let mut lines =
        vec![format!("Lab: {peers} on {kernel}, captured {place}. The model has the rules of {model_kernel}.")];
    let is_changed = |key| setup.given.contains(&key);
    let keys = [
        ("server", setup.server_key, is_changed(Key::To) || is_changed(Key::Scts)),
        ("client", setup.client_key, is_changed(Key::ClientTo)),
    ];
    for (side, source, is_changed) in keys {
        lines.push(match source {
            Some(KeySource::Reissued) if is_changed => format!("The {side}'s chain was re-issued as asked."),
            Some(KeySource::Reissued) => {
                format!("No key was given, so the {side}'s chain was re-issued with new keys at the same sizes.")
            }
            Some(KeySource::Filler) => format!(
                "The {side}'s chain was re-issued. rustls cannot sign for its leaf, so filler of a signature's \
                 length was sent."
            ),
            Some(KeySource::Given) | None => continue,
        });
    }
    lines
}
