//! Which of its peer's chains a program accepts, in either role.

use std::time::Duration;

use super::{
    Learner,
    abilities::{Abilities, Difference, LEAVES},
    connection::{Observation, OwnEnd},
    harness::Placeholder,
    message::error_in,
    pki::TestChain,
};
use crate::{
    base::{error::Result, units::Bytes},
    model::handshake::{MESSAGE_HEADER, MessageKind},
    pki::algorithm::Signature,
    tls::{
        self, CertificateMessage,
        dissect::Version,
        program::{Algorithms, Counts, Limit, Limited, Problem},
    },
};

/// Past the limit of every library in the catalogue.
const LARGEST_TRIED: Bytes = Bytes(300_000);
/// A limit on a whole flight also counts the other messages, which with a classical leaf are shorter than this.
const REST_OF_FLIGHT: Bytes = Bytes(1_024);
/// Two levels of CAs under a cross-certificate.
const MOST_INTERMEDIATES: u8 = 3;
/// How long a log gets to show an error.
const LOG_DELAY: Duration = Duration::from_millis(30);

/// Tells acceptance from refusal. Programs refuse with an alert, with another reply or only with their exit status,
/// so each trial is compared with one of a good chain, as far as one of an untrusted chain differs from that.
struct Control {
    end: OwnEnd,
    good: Observation,
    telling: usize,
}

impl Control {
    fn same_as_good(good: &Observation, seen: &Observation) -> [bool; 3] {
        let success = |it: &Observation| it.status.map(|status| status.success());
        [seen.is_complete == good.is_complete, seen.reply == good.reply, success(seen) == success(good)]
    }

    /// `None` if the program did not connect at all.
    fn accepts(&self, seen: &Observation) -> Option<bool> {
        seen.is_connected.then(|| Self::same_as_good(&self.good, seen)[..=self.telling].iter().all(|&is_same| is_same))
    }
}

impl Learner<'_> {
    /// `good` is what `end` got, and the program has `own`. `schemes` are those that it asks for.
    pub(super) fn verifying(
        &mut self,
        end: &OwnEnd,
        good: Observation,
        own: &TestChain,
        schemes: &[u16],
    ) -> Result<()> {
        self.begin("a chain that it must refuse");
        let (leaf, timeout) =
            (end.chain.chain.leaf().key_algorithm().unwrap_or(Signature::P256), self.harness.request.timeout);
        let wait = |has_come: bool| if has_come { timeout.into() } else { LOG_DELAY };
        let end = OwnEnd { waits: [wait(!good.reply.is_empty()), wait(good.status.is_some())], ..end.clone() };
        let untrusted = self
            .harness
            .connect(&OwnEnd { chain: self.harness.pki.untrusted(leaf, Signature::P256)?, ..end.clone() })?;
        let telling = Control::same_as_good(&good, &untrusted).iter().position(|is_same| !is_same);
        let control = telling.filter(|_| untrusted.is_connected && good.is_complete).map(|telling| Control {
            end,
            good,
            telling,
        });
        let repeat = control.as_ref().map(|it| self.harness.connect(&it.end)).transpose()?;
        let Some(control) = control.filter(|it| repeat.is_some_and(|seen| it.accepts(&seen) == Some(true))) else {
            self.verifies_unknown(
                "it treats a chain under {roots} and an untrusted one alike, so its checks cannot be seen",
            );
            return Ok(());
        };
        self.note_error(Problem::Trust, error_in(&untrusted.output, &control.good.output));
        self.peer_leaves(&control, schemes)?;
        self.peer_cas(&control, leaf)?;
        self.size_limit(&control)?;
        self.depth(&control, leaf)?;
        self.paths(&control, own)
    }

    pub(super) fn verifies_unknown(&mut self, why: &str) {
        self.facts.may_verify = self.base.is_none().then(|| Algorithms::of(Signature::all()));
        self.unknown("Verifies", why);
    }

    fn accepts(&mut self, control: &Control, chain: TestChain, problem: Option<Problem>) -> Result<Option<bool>> {
        let seen = self.harness.connect(&OwnEnd { chain, ..control.end.clone() })?;
        let answer = control.accepts(&seen);
        if let Some(problem) = problem.filter(|_| answer == Some(false)) {
            self.note_error(problem, error_in(&seen.output, &control.good.output));
        }
        Ok(answer)
    }

    fn peer_leaves(&mut self, control: &Control, schemes: &[u16]) -> Result<()> {
        let (mut leaves, mut broken) = (Abilities::default(), Vec::new());
        for algorithm in LEAVES {
            self.begin(&format!("a peer with a leaf of {algorithm}"));
            let is_offered = tls::schemes(&algorithm.into(), control.version()).iter().any(|it| schemes.contains(it));
            let chain = is_offered.then(|| self.harness.pki.leaf(algorithm)).transpose()?;
            let works = chain.map_or(Ok(Some(false)), |chain| self.accepts(control, chain, None))?;
            broken.extend((is_offered && works == Some(false)).then_some(algorithm));
            leaves.0.extend(works.map(|works| (algorithm, works)));
        }
        self.facts.fails_to_verify = Some(Algorithms::of(broken));
        self.measured("Accepts leaves of", leaves.in_words());
        Ok(())
    }

    fn peer_cas(&mut self, control: &Control, leaf: Signature) -> Result<()> {
        let mut cas = Abilities::default();
        // The fastest to sign of its family.
        for algorithm in LEAVES.into_iter().chain("SLH-DSA-SHA2-128f".parse()) {
            self.begin(&format!("a peer with a CA of {algorithm}"));
            let chain = self.harness.pki.chain(leaf, algorithm)?;
            cas.0.extend(self.accepts(control, chain, Some(Problem::Chain))?.map(|works| (algorithm, works)));
        }
        match cas.against(self.base.as_deref().map(|base| (base, &base.cannot_verify)), tls::can_verify) {
            Difference::None => {}
            Difference::Lacks(lacking) => self.facts.cannot_verify = Some(lacking),
            Difference::Lists { working, unknown } => {
                (self.facts.verifies, self.facts.may_verify) = (Some(working), Some(unknown));
                self.facts.cannot_verify = Some(Algorithms::default());
            }
        }
        self.measured("Verifies CAs of", cas.in_words());
        Ok(())
    }

    /// The longest Certificate message that it takes.
    fn size_limit(&mut self, control: &Control) -> Result<()> {
        self.begin("larger and larger chains");
        let (role, version) = (self.harness.request.role, control.version());
        let known = self.base.as_deref().map_or(Vec::new(), |base| base.limits.clone());
        let binding = |length| {
            known.iter().find(|it| it.on_message(role.peer(), MessageKind::Certificate, length, length).is_some())
        };
        let least = CertificateMessage::new(&control.end.chain.chain, None).bytes_under(version);
        let expected = largest(least, |length| Ok(Some(binding(length).is_none())))?.unwrap_or(LARGEST_TRIED);
        let limit = binding(expected + Bytes(1));
        let mut error = None;
        let mut takes = |length| {
            let chain = self.harness.pki.padded(&control.end.chain, length, version)?;
            let seen = self.harness.connect(&OwnEnd { chain, ..control.end.clone() })?;
            error = error.take().or_else(|| error_in(&seen.output, &control.good.output));
            Ok(control.accepts(&seen))
        };
        let slack = if limit.is_some_and(|it| it.counts == Counts::Flight) { REST_OF_FLIGHT } else { Bytes::ZERO };
        let is_as_expected = takes(expected.saturating_sub(slack))? == Some(true)
            && (limit.is_none() || takes(expected + Bytes(1))? == Some(false));
        let Some(found) = (if is_as_expected { Some(expected) } else { largest(least, takes)? }) else {
            self.unknown("Largest chain", "it stopped connecting");
            return Ok(());
        };
        let is_beyond = found == LARGEST_TRIED;
        self.measured("Largest chain", format!("{found}{}", if is_beyond { " or more" } else { "" }));
        if !is_as_expected && (limit.is_some() || !is_beyond) {
            let known = limit.filter(|it| it.of == Limited::Certificate).map(|it| it.error.clone());
            self.facts.limits.push(Limit {
                // Only a limit of the same kind replaces a lower one.
                of: limit.filter(|_| found > expected).map_or(Limited::Certificate, |it| it.of),
                role: None,
                most: (found - MESSAGE_HEADER).0,
                counts: Counts::Body,
                error: known.or(error).filter(|_| !is_beyond).unwrap_or("nothing that was seen".into()),
                setting: None,
                varies: is_beyond,
                owner: String::new(),
            });
        }
        Ok(())
    }

    /// A cross-certificate makes a path longer.
    fn depth(&mut self, control: &Control, leaf: Signature) -> Result<()> {
        self.begin("longer paths");
        for intermediates in 2..=MOST_INTERMEDIATES {
            let chain = self.harness.pki.deep(leaf, intermediates)?;
            let seen = self.harness.connect(&OwnEnd { chain, ..control.end.clone() })?;
            match control.accepts(&seen) {
                Some(true) => continue,
                None => self.unknown("Most intermediates", "it stopped connecting"),
                Some(false) => {
                    self.measured("Most intermediates", (intermediates - 1).to_string());
                    self.facts.limits.push(Limit {
                        of: Limited::ChainLength,
                        role: None,
                        // With the leaf.
                        most: intermediates.into(),
                        counts: Counts::Body,
                        error: error_in(&seen.output, &control.good.output).unwrap_or("nothing that was seen".into()),
                        setting: Some("its verification depth".into()),
                        varies: false,
                        owner: String::new(),
                    });
                }
            }
            return Ok(());
        }
        self.measured("Most intermediates", format!("{MOST_INTERMEDIATES} or more"));
        Ok(())
    }

    /// Cross-certificates, and trust in a CA that is no root.
    fn paths(&mut self, control: &Control, own: &TestChain) -> Result<()> {
        self.begin("a cross-certificate, and a trusted intermediate");
        let (own, chain) = (std::slice::from_ref(own), control.end.chain.clone());
        let (crossed, new_root) = self.harness.pki.crossed(&chain)?;
        let sets_roots = self.harness.has(Placeholder::Roots);
        if sets_roots {
            self.harness.load_trusting(own, &[self.harness.pki.root.clone(), new_root])?;
        }
        // A server that does not start with that root is no more use than one that refuses.
        let ignores = self.accepts(control, crossed, None)?.or(sets_roots.then_some(false));
        self.facts.ignores_unused_certificates = ignores.map(Some);
        if sets_roots {
            self.harness.load_trusting(own, &[chain.ca().clone()])?;
            self.facts.trusts_intermediates = self.accepts(control, chain, None)?.map(Some);
            self.harness.load(own)?;
        }
        let answers = [
            ("Ignores an unused ML-DSA certificate", ignores),
            ("Trusts an intermediate alone", self.facts.trusts_intermediates.flatten()),
        ];
        for (question, answer) in answers {
            match answer {
                Some(does) => self.measured(question, if does { "yes" } else { "no" }),
                None => self.unknown(question, "its roots cannot be changed from here"),
            }
        }
        Ok(())
    }
}

impl Control {
    fn version(&self) -> Version {
        self.good.facts.version.unwrap_or(Version::Tls13)
    }
}

/// The greatest length that `takes`, from one that it does up to [`LARGEST_TRIED`]. `None` if it gives no answer.
fn largest(mut taken: Bytes, mut takes: impl FnMut(Bytes) -> Result<Option<bool>>) -> Result<Option<Bytes>> {
    let mut refused = LARGEST_TRIED + Bytes(1);
    while refused - taken > Bytes(1) {
        let middle = Bytes((taken + refused).0 / 2);
        match takes(middle)? {
            Some(true) => taken = middle,
            Some(false) => refused = middle,
            None => return Ok(None),
        }
    }
    Ok(Some(taken))
}
