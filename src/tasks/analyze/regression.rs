//! What changed between two analyses of one scenario: `--baseline`.

use crate::{
    base::text::or_dash,
    explain::{Code, Severity},
    tasks::analyze::report::{Analysis, Difference},
};

pub(super) fn differences(old: &Analysis, new: &Analysis) -> Vec<Difference> {
    let mut all = Vec::new();
    let mut compare = |what: &str, value: &dyn Fn(&Analysis) -> String, is_regression: bool| {
        let (before, after) = (value(old), value(new));
        all.extend((before != after).then(|| Difference {
            what: what.into(),
            before,
            after,
            is_regression,
            code: None,
        }));
    };
    let trips = |it: &Analysis| it.figures.transport.all_round_trips();
    let over_quic = |it: &Analysis| it.quic.as_ref().and_then(|quic| quic.round_trips);
    compare("connects", &|it| answer(it.connects, ["yes", "no"]), new.connects != Some(true));
    for (index, what) in
        ["security level", "leaf's security level", "key exchange's security level"].into_iter().enumerate()
    {
        // The leaf is named only where it is not the weakest key.
        let is_same = index == 1 && [old, new].iter().all(|it| it.levels[1] == it.levels[0]);
        compare(what, &|it| or_dash(it.levels[index].filter(|_| !is_same)), new.levels[index] < old.levels[index]);
    }
    compare("round trips", &|it| or_dash(trips(it)), trips(old).is_some() && trips(new) > trips(old));
    // QUIC is only a glance here. `--transport tcp,quic` gates it.
    compare("round trips over QUIC", &|it| or_dash(over_quic(it)), false);
    compare("algorithms", &|it| it.figures.chain.algorithms.clone(), false);
    compare("certificates", &|it| it.figures.chain.certificates.len().to_string(), false);
    compare("server flight", &|it| it.figures.handshake.server_flight_bytes.to_string(), false);
    compare("headroom", &|it| or_dash(it.figures.transport.headroom()), false);
    for (before, after) in
        old.clients.iter().zip(&new.clients).filter(|(before, after)| before.connects != after.connects)
    {
        let word = |connects| answer(connects, ["connects", "fails"]);
        let (what, is_regression, code) =
            (after.title.clone(), before.connects == Some(true), Some(Code::CommonClients));
        all.push(Difference { what, before: word(before.connects), after: word(after.connects), is_regression, code });
    }
    for (these, those, is_new) in [(new, old, true), (old, new, false)] {
        let own = these.findings.iter().filter(|it| it.severity > Severity::Info && !those.codes().contains(&it.code));
        all.extend(own.map(|finding| {
            let [absent, present] = ["-".into(), finding.severity.to_string()];
            let (before, after) = if is_new { (absent, present) } else { (present, absent) };
            Difference {
                what: finding.code.to_string(),
                before,
                after,
                is_regression: is_new,
                code: Some(finding.code),
            }
        }));
    }
    all.dedup();
    all
}

fn answer(connects: Option<bool>, [yes, no]: [&str; 2]) -> String {
    connects.map_or("unknown", |connects| if connects { yes } else { no }).into()
}
