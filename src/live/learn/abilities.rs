//! From the algorithms that were tried to the lists of a description.

use crate::{
    base::text::listed,
    pki::{
        algorithm::{Family, Signature},
        chain::KeyType,
    },
    tls::program::{Algorithms, Behaviour},
};

/// Those that certflight's own peer can sign a handshake with.
pub(super) const LEAVES: [Signature; 7] = [
    Signature::P256,
    Signature::RSA_2048,
    Signature::P384,
    Signature::ED25519,
    Signature::ML_DSA_65,
    Signature::ML_DSA_44,
    Signature::ML_DSA_87,
];

/// Whether each algorithm worked. One whose trial settled nothing is left out.
#[derive(Default)]
pub(super) struct Abilities(pub(super) Vec<(Signature, bool)>);

pub(super) enum Difference {
    None,
    Lacks(Algorithms),
    Lists { working: Algorithms, unknown: Algorithms },
}

impl Abilities {
    /// One size of RSA stands for all, and one parameter set of SLH-DSA.
    pub(super) fn has(&self, row: Signature) -> Option<bool> {
        let stands_for = |tried: Signature| {
            tried == row || tried.family == row.family && [Family::Rsa, Family::SlhDsa].contains(&row.family)
        };
        self.0.iter().find(|(tried, _)| stands_for(*tried)).map(|&(_, works)| works)
    }

    /// How it differs from `base`, as `able` reads that. `lacking` is what the base already cannot do with any library.
    pub(super) fn against(
        &self,
        base: Option<(&Behaviour, &Algorithms)>,
        able: fn(&Behaviour, &KeyType) -> Option<bool>,
    ) -> Difference {
        let known = |row: Signature| base.and_then(|(base, _)| able(base, &row.into()));
        let rows = |is_in: &dyn Fn(Signature) -> bool| Algorithms::of(Signature::all().filter(|&row| is_in(row)));
        let others = Vec::from_iter(self.0.iter().filter(|&&(row, works)| known(row) != Some(works)));
        match base {
            Some(_) if others.is_empty() => Difference::None,
            // So that an older library does not gain what this one has.
            Some((_, lacking)) if others.iter().all(|(_, works)| !works) => Difference::Lacks(rows(&|row| {
                lacking.holds(&row.into()) || self.has(row) == Some(false) && known(row) != Some(false)
            })),
            _ => {
                let [working, unknown] =
                    [Some(true), None].map(|answer| rows(&|row| self.has(row).or(known(row)) == answer));
                Difference::Lists { working, unknown }
            }
        }
    }

    pub(super) fn in_words(&self) -> String {
        let [working, failing] =
            [true, false].map(|answer| listed(self.0.iter().filter(|it| it.1 == answer).map(|it| it.0)));
        match (working.is_empty(), failing.is_empty()) {
            (true, _) => "none of those tried".into(),
            (false, true) => working,
            (false, false) => format!("{working}; not {failing}"),
        }
    }
}
