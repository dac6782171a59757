//! The same handshake over QUIC, at a glance.

use super::{figures, programs};
use crate::{
    model::network::Transport, scenario::Prediction, tasks::analyze::report::QuicGlance, tls::program::Problem,
};

/// `None` where the scenario has an amplification limit of its own, and where QUIC could not run, as under an MTU of 1,228.
pub(crate) fn glance(own: &Prediction) -> Option<QuicGlance> {
    let is_comparable = match own.network().transport {
        Transport::Tcp => !own.is_refused() && !own.agreed.is_tls12(),
        Transport::Quic | Transport::EapTls => false,
    };
    if !is_comparable {
        return None;
    }
    let prediction = own.under(own.asked.over_quic()).and_then(Prediction::of).ok()?;
    let lacks_quic = prediction.refusals.iter().any(|refusal| refusal.problem == Some(Problem::Protocol));
    (!lacks_quic).then(|| QuicGlance {
        verdict: verdict(&prediction),
        round_trips: prediction.unless_refused(prediction.round_trips),
        second_chain: prediction.chains.sends_second(),
        amplification: figures::amplification(&prediction),
    })
}

fn verdict(prediction: &Prediction) -> String {
    if let Some(refusal) = prediction.refusals.first().filter(|_| prediction.is_refused()) {
        return format!("Over QUIC it does not connect: {}.", refusal.reason);
    }
    let subject = programs::second_chain(prediction).map_or("it".into(), |clause| format!("{clause}, which"));
    match prediction.all_round_trips() {
        None => "Over QUIC the handshake never finishes.".into(),
        Some(1) => format!("Over QUIC {subject} fits in one round trip."),
        Some(trips) => format!("Over QUIC {subject} takes {trips} round trips where 1 would do."),
    }
}
