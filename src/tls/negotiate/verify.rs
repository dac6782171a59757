//! Whether an end accepts the chain that it is sent: by the path to a root that it holds, and the algorithms on that path.

use super::{Negotiation, credentials::SECOND_CHAIN, keys::can_verify};
use crate::{
    model::network::Side,
    pki::chain::{CertificationPath, Chain, KeyType, Purpose, Validation},
    tls::program::Problem,
};

pub(super) const OTHER_CLIENT_CHAIN: &str =
    "Give the client a chain of another algorithm (--client-to), or use a server that has this one.";

/// What each end's roots make of the other's chains. The default knows no roots.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trust {
    /// In the order of the server's configuration.
    pub(crate) held: Vec<Validation>,
    pub(crate) client: Option<Validation>,
    /// Whether clients hold the public roots because today's chain reaches one.
    pub(crate) is_public: bool,
}

impl Negotiation<'_> {
    /// `by` is sent `chain`, which is one of `choices`.
    pub(super) fn verify(&mut self, by: Side, chain: &Chain, validation: Option<&Validation>, choices: usize) {
        let (end, title, leaf) = (self.ends[by].clone(), self.title(by), chain.leaf().key_type());
        let validation = validation.unwrap_or(&Validation::Assumed);
        let whole = CertificationPath { issuers: chain.issuers(), is_partial: false, is_too_long: false };
        let lacking = |keys: &[KeyType]| keys.iter().position(|key| can_verify(&end, key) == Some(false));
        let path = match validation {
            Validation::Trusted(paths) => paths.iter().find(|it| lacking(&it.issuers).is_none()).unwrap_or(&paths[0]),
            _ => &whole,
        };
        self.checked[by.peer()] = [std::slice::from_ref(&leaf), &path.issuers].concat();

        if end.fails_to_verify.holds(&leaf) && !end.may_verify.holds(&leaf) && !end.is_generic {
            let fix = "It fails even beside a classical chain, since it is given this one. Use another build.";
            self.refuse(by, Problem::Chain, format!("{title} offers {} and cannot verify it", leaf.name), fix);
        }
        match lacking(&path.issuers) {
            // Above a CA that issues CAs may stand a cross-certificate, of a root that the verifier holds.
            Some(2..) if *validation == Validation::Assumed && !chain.top().has_new_signer() => {
                let reason = format!("{title} cannot verify the chain's last signature, and may hold a root below it");
                self.doubt(reason, &format!("Give its roots with --{by}-trust."));
            }
            Some(index) => self.refuse_issuer(by, &path.issuers[index], choices),
            None if validation.is_trusted() => self.check_path(by, path, lacking(&whole.issuers).is_some()),
            None => {}
        }
        let unknown = |key: &&KeyType| can_verify(&end, key).is_none();
        let leaf = Some(&leaf).filter(|key| end.may_verify.holds(key) && !end.is_generic);
        path.issuers.iter().filter(unknown).chain(leaf).take(1).for_each(|key| self.doubt_algorithm(by, "verify", key));
        self.check_roots(by, chain, validation);
        self.check_constraints(by, chain, path);
    }

    /// Libraries and their settings differ on these, and no entry of the catalogue says how.
    fn check_constraints(&mut self, by: Side, chain: &Chain, path: &CertificationPath) {
        let (title, owner) = (self.title(by), by.peer());
        if self.ends[by].is_generic {
            return;
        }
        let purpose = if owner == Side::Server { Purpose::Server } else { Purpose::Client };
        if let Some(flaw) = chain.flaw(purpose, path.issuers.len()) {
            let reason = format!("in the {owner}'s chain, {flaw}, which {title} may refuse");
            self.doubt(reason, "Most verifiers do. Issue that certificate anew.");
        }
        // OpenSSL takes the first issuer that it is sent, and does not go back.
        if chain.top().is_self_signed() && path.issuers.len() > chain.issuers().len().max(1) {
            let reason = format!("a root that {title} does not hold is sent before its cross-certificate");
            self.doubt(reason, "Leave the self-signed root out.");
        }
        if path.is_too_long {
            let reason = format!("the path is longer than a CA's pathLenConstraint allows, which {title} may enforce");
            self.doubt(reason, "Most verifiers refuse it. Use fewer CAs, or issue that one anew.");
        }
        if let Some(key) = self.checked[owner].iter().find(|key| key.is_short) {
            let reason = format!("the {owner}'s chain has a key of {}, which {title} may find too short", key.name);
            self.doubt(reason, "Use RSA-2048 or longer.");
        }
    }

    fn refuse_issuer(&mut self, by: Side, issuer: &KeyType, choices: usize) {
        let (title, name) = (self.title(by), &issuer.name);
        if by == Side::Server {
            return self.refuse(
                by,
                Problem::Chain,
                format!("{title} cannot verify a client CA's {name}"),
                OTHER_CLIENT_CHAIN,
            );
        }
        let by_leaf = "The server goes by the leaf's key alone, so give the two leaves different algorithms.";
        self.refuse(
            by,
            Problem::Chain,
            format!("{title} cannot verify a CA's {name}"),
            if choices > 1 { by_leaf } else { SECOND_CHAIN },
        );
        self.not_offered([name.clone()]);
    }

    /// Verifiers differ on a path that ends at an intermediate, and on what is sent beyond the end of the path.
    fn check_path(&mut self, by: Side, path: &CertificationPath, has_unverifiable_rest: bool) {
        let (end, title) = (self.ends[by].clone(), self.title(by));
        let cases = [
            (
                path.is_partial,
                end.trusts_intermediates,
                "trust a certificate that is not self-signed",
                "Give it the root.",
            ),
            (
                has_unverifiable_rest,
                end.ignores_unused_certificates,
                "pass over a cross-certificate that it cannot verify",
                "Leave the cross-certificate out.",
            ),
        ];
        for (_, does, what, fix) in cases.into_iter().filter(|&(applies, ..)| applies && !end.is_generic) {
            match does {
                Some(true) => {}
                Some(false) => self.refuse(by, Problem::Chain, format!("{title} does not {what}"), fix),
                None => self.doubt(format!("it is not known whether {title} would {what}"), fix),
            }
        }
    }

    fn check_roots(&mut self, by: Side, chain: &Chain, validation: &Validation) {
        let algorithm = chain.top().signer_algorithm_name();
        match validation {
            Validation::Assumed | Validation::Trusted(_) => {}
            Validation::LacksRoot(_) if self.is_public && by == Side::Client => {
                let fix = "Serve today's chain alone. Public CAs will get post-quantum signatures through Merkle Tree \
                           Certificates, whose cost --to mtc-standalone shows.";
                self.refuse(by, Problem::Trust, format!("no public root store has its {algorithm} root"), fix);
            }
            Validation::LacksRoot(name) => {
                let reason = format!("the {by} does not hold the {algorithm} root {name}");
                self.refuse(by, Problem::Trust, reason, "Install that root first, or send a cross-certificate for it.");
            }
            Validation::LacksIssuer(name) => {
                let reason =
                    format!("the chain reaches no root that the {by} holds, as {name} is neither sent nor trusted");
                let fix = format!(
                    "If {name} is an intermediate, add it to the chain. If it is a root, install it at the {by}."
                );
                self.refuse(by, Problem::Intermediate, reason, &fix);
            }
        }
    }
}
