//! `rollout` as CSV: a row for each link, as it is today and after the last step.

use std::io;

use crate::{
    base::text::spreadsheet_cell,
    output::csv::{self, known, millis},
    tasks::rollout::report::Rollout,
};

const COLUMNS: &str = "from,to,mutual,connects_today,round_trips_today,handshake_ms_today,connects,post_quantum,\
post_quantum_from_step,meets_policy,round_trips,client_chain_round_trips,handshake_ms,complete_ms,failure,blockers,fix,flags";

pub(super) fn write(report: &Rollout, out: &mut dyn io::Write) -> io::Result<()> {
    let blockers = super::view::blockers_by_link(report);
    let row = |link: usize| {
        let (today, last) = (&report.today[link], &report.end()[link].figures);
        let mut states = [&report.today].into_iter().chain(report.steps.iter().map(|step| &step.links));
        vec![
            spreadsheet_cell(&today.from),
            spreadsheet_cell(&today.to),
            last.mutual.to_string(),
            known(today.figures.connects),
            known(today.figures.round_trips),
            millis(today.figures.handshake_ms),
            known(last.connects),
            last.post_quantum.to_string(),
            known(states.position(|links| links[link].figures.post_quantum)),
            known(last.meets_policy),
            known(last.round_trips),
            last.client_chain_round_trips.to_string(),
            millis(last.handshake_ms),
            millis(last.complete_ms),
            spreadsheet_cell(last.failure.as_deref().unwrap_or_default()),
            spreadsheet_cell(&blockers[link].join("; ")),
            known(report.costs[link].fix.as_ref().map(|fix| &fix.proposal.title)),
            spreadsheet_cell(&last.flags.join(" ")),
        ]
    };
    let header = COLUMNS.split(',').map(Into::into).collect();
    csv::write([header].into_iter().chain((0..report.today.len()).map(row)), out)
}
