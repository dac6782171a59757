//! The same handshake over QUIC, at a glance.

use super::{figures, programs};
use crate::{
    model::network::{Side, Transport},
    scenario::{Key, Prediction},
    tasks::analyze::report::QuicGlance,
};

/// `None` where the scenario has an amplification limit of its own, and where an end has no QUIC.
pub(crate) fn glance(own: &Prediction) -> Option<QuicGlance> {
    let is_comparable = match own.network().transport {
        // A probe over TCP does not show whether the server has QUIC.
        Transport::Tcp => {
            own.is_accepted() == Some(true)
                && !own.agreed.is_tls12()
                && (own.subject.probes.is_none() || own.scenario.named(Side::Server).is_some())
        }
        Transport::Quic | Transport::EapTls => false,
    };
    if !is_comparable {
        return None;
    }
    let prediction = own.under(own.asked.over_quic()).and_then(Prediction::of).ok()?;
    let lacks_quic = Side::BOTH.iter().any(|&side| prediction.agreed.ends[side].quic.is_none())
        && !own.asked.is_given(Key::QuicStack);
    (!lacks_quic).then(|| QuicGlance {
        verdict: verdict(&prediction),
        round_trips: prediction.unless_refused(prediction.round_trips),
        second_chain: prediction.chains.sends_second(),
        amplification: figures::amplification(&prediction),
    })
}

fn verdict(prediction: &Prediction) -> String {
    if let Some(refusal) = prediction.refusals.first().filter(|it| prediction.is_refused() || it.is_of_trust()) {
        return format!("Over QUIC it does not connect: {}.", refusal.reason);
    }
    if let Some(doubt) = prediction.doubts.first() {
        return format!("It is unknown whether it connects over QUIC: {}.", doubt.reason);
    }
    let subject = programs::second_chain(prediction).map_or("it".into(), |clause| format!("{clause}, which"));
    match prediction.all_round_trips() {
        None => "Over QUIC the handshake never finishes.".into(),
        Some(1) => format!("Over QUIC {subject} fits in one round trip."),
        Some(trips) => format!("Over QUIC {subject} takes {trips} round trips where 1 would do."),
    }
}
