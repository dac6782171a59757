//! The ways to a smaller chain beside plain compression, and Merkle Tree Certificates by share of clients.

use std::str::FromStr;

use crate::{
    base::{
        error::Result,
        units::{Chance, Nanos},
    },
    explain::predicted::Case,
    pki::{algorithm::Signature, chain::Level, issue::Target},
    scenario::{Keys, Prediction, Setting, Setup},
    tasks::analyze::report::{MerkleShare, MerkleTree},
};

/// `--mtc-clients`: those that hold a landmark, and those that take only a standalone certificate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MerkleClients([Chance; 2]);

impl FromStr for MerkleClients {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (landmark, standalone) = text.split_once(',').ok_or("expected two percentages, such as 60%,10%")?;
        let shares: [Chance; 2] = [landmark.parse()?, standalone.parse()?];
        if shares[0].0 + shares[1].0 > Chance::ALWAYS.0 { Err("the two exceed 100%".into()) } else { Ok(Self(shares)) }
    }
}

/// The other clients get the chain as it is today.
pub(super) fn merkle_tree(case: &Case, MerkleClients([landmark, standalone]): MerkleClients) -> Result<MerkleTree> {
    let Setup { subject, asked, .. } = &case.prediction.setup;
    let today = subject.today(asked).with(&case.prediction.generic_ends());
    let leaf = case.prediction.chains.held()[0].leaf().key_algorithm().filter(|key| key.is_post_quantum());
    let share = |certificate, proof: Option<Signature>, clients_percent: Chance| {
        let target = |proof| leaf.iter().fold(Target::throughout(proof), |it, &leaf| it.with(Level::Leaf, leaf));
        // A client names the log or its landmark by a trust anchor ID.
        let change = proof.map(|proof| [Setting::To(target(proof)), Setting::TrustAnchorIds(true)]);
        let prediction = Prediction::new(subject, today.with(change.iter().flatten()), Keys::Real)?;
        Ok(MerkleShare {
            certificate,
            clients_percent,
            server_flight_bytes: prediction.flight_bytes(),
            round_trips: prediction.round_trips,
            handshake_ms: prediction.lossless_time(),
        })
    };
    let rest = Chance(Chance::ALWAYS.0 - landmark.0 - standalone.0);
    let shares: Vec<MerkleShare> = [
        share("landmark", Some(Signature::MTC_LANDMARK), landmark),
        share("standalone", Some(Signature::MTC_STANDALONE), standalone),
        share("today's chain", None, rest),
    ]
    .into_iter()
    .collect::<Result<_>>()?;
    let weighted = |it: &MerkleShare| Some(it.handshake_ms?.0 as f64 * it.clients_percent.as_fraction());
    let slower = shares.iter().filter(|share| share.round_trips > shares[2].round_trips);
    Ok(MerkleTree {
        slower_percent: Chance(slower.map(|share| share.clients_percent.0).sum()),
        mean_handshake_ms: shares.iter().map(weighted).sum::<Option<f64>>().map(|mean| Nanos(mean.round() as u64)),
        shares,
    })
}
