//! Which chains of its own a program loads and uses, in either role.

use super::{
    Learner,
    abilities::{Abilities, Difference, LEAVES},
    connection::OwnEnd,
    harness::Placeholder,
    message::error_in,
    pki::TestChain,
};
use crate::{
    base::{error::Result, text::listed},
    pki::algorithm::{Family, Signature},
    tls::{
        self,
        dissect::Version,
        program::{Algorithms, KeyForm, Problem},
    },
};

impl Learner<'_> {
    /// `usual` is its output when all is well.
    pub(super) fn signing(&mut self, end: &OwnEnd, usual: &str) -> Result<Abilities> {
        let mut leaves = Abilities::default();
        if !self.harness.has(Placeholder::Chain) {
            self.facts.may_sign = self.base.is_none().then(|| Algorithms::of(Signature::all()));
            self.unknown("Signs with", "it was given no {chain} and {key}");
            return Ok(leaves);
        }
        let mut forms = KeyForm::ALL.to_vec();
        // Without TLS 1.3 no handshake can show whether it has ML-DSA.
        let version = self.facts.enabled_version.unwrap_or(Version::Tls13);
        let leaves_tried = LEAVES.into_iter().filter(|&it| !tls::schemes(&it.into(), version).is_empty());
        forms.retain(|_| version == Version::Tls13);
        for algorithm in leaves_tried {
            self.begin(&format!("a key of {algorithm}"));
            let chain = self.harness.pki.leaf(algorithm)?;
            let works = if algorithm == Signature::ML_DSA_65 {
                let each = forms.iter().map(|&form| self.uses(end, chain.clone().in_form(form), usual, Problem::Key));
                let each = each.collect::<Result<Vec<_>>>()?;
                forms = forms
                    .into_iter()
                    .zip(&each)
                    .filter(|(_, works)| **works == Some(true))
                    .map(|(form, _)| form)
                    .collect();
                each.into_iter().max().flatten()
            } else {
                self.uses(end, chain.in_form(forms.first().copied().unwrap_or(KeyForm::Both)), usual, Problem::Key)?
            };
            leaves.0.extend(works.map(|works| (algorithm, works)));
        }
        let known = self.behaviour();
        match leaves.against(self.base.as_ref().map(|_| (&known, &known.cannot_sign)), tls::can_sign) {
            Difference::None => {}
            Difference::Lacks(lacking) => self.facts.cannot_sign = Some(lacking),
            Difference::Lists { working, unknown } => {
                (self.facts.signs, self.facts.may_sign) = (Some(Some(working)), Some(unknown));
                self.facts.cannot_sign = Some(Algorithms::default());
            }
        }
        self.measured("Signs with", leaves.in_words());
        if !forms.is_empty() {
            self.measured("Reads ML-DSA keys as", listed(&forms));
            self.facts.key_forms = Some(forms);
        }
        if leaves.has(Signature::P256) == Some(true) {
            self.own_issuers(end, usual)?;
        }
        Ok(leaves)
    }

    /// `None` if the program hangs.
    fn uses(&mut self, end: &OwnEnd, chain: TestChain, usual: &str, problem: Problem) -> Result<Option<bool>> {
        self.harness.load(std::slice::from_ref(&chain))?;
        let (seen, role) = (self.harness.connect(end)?, self.harness.request.role);
        let is_used = seen.shows(role, &chain) && seen.facts.signature_scheme[role].is_some();
        if !is_used {
            self.note_error(problem, error_in(&seen.output, usual));
        }
        Ok((seen.is_connected || seen.status.is_some()).then_some(is_used))
    }

    /// Whether it sends a classical leaf whose CA it could not verify itself.
    fn own_issuers(&mut self, end: &OwnEnd, usual: &str) -> Result<()> {
        self.begin("a chain of its own under an ML-DSA CA");
        let (ca, known) = (Signature::ML_DSA_65, self.behaviour());
        let chain = self.harness.pki.chain(Signature::P256, ca)?;
        let Some(loads) = self.uses(end, chain, usual, Problem::Issuer)? else { return Ok(()) };
        if tls::can_verify(&known, &ca.into()) != Some(true) {
            self.facts.checks_own_issuers = Some(!loads);
        }
        if !loads && self.base.is_none() {
            let unknown =
                Signature::all().filter(|&row| row.family != Family::MlDsa && known.may_verify.holds(&row.into()));
            self.facts.may_verify = Some(Algorithms::of(unknown));
        }
        self.measured("Loads a chain under an ML-DSA CA", if loads { "yes" } else { "no" });
        Ok(())
    }
}
