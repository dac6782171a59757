//! The chains of the trials. They have one root, whose key never leaves memory.

use std::collections::HashMap;

use crate::{
    base::{
        error::{Error, Result},
        units::Bytes,
    },
    pki::{
        algorithm::{Family, Signature},
        chain::{Certificate, Chain, Level},
        issue::{self, Authority, Issued, Target},
    },
    tasks::build::Specification,
    tls::{CertificateMessage, dissect::Version, program::KeyForm},
};

/// A leaf and its CA, with the leaf's key as PKCS#8 DER.
#[derive(Clone)]
pub(super) struct TestChain {
    pub(super) chain: Chain,
    pub(super) key: Vec<u8>,
}

pub(super) struct TestPki {
    pub(super) root: Certificate,
    authority: Authority,
    names: Vec<String>,
    /// By the algorithms of the leaf and the CA.
    issued: HashMap<[Signature; 2], TestChain>,
}

impl TestPki {
    pub(super) fn new() -> Result<Self> {
        let (root, authority) = new_root(Signature::P256)?;
        Ok(Self {
            root,
            authority,
            names: ["localhost", "127.0.0.1", "::1"].map(Into::into).into(),
            issued: HashMap::new(),
        })
    }

    /// Later leaves are also for this name.
    pub(super) fn add_name(&mut self, name: String) {
        if !self.names.contains(&name) {
            self.names.push(name);
            self.issued.clear();
        }
    }

    pub(super) fn chain(&mut self, leaf: Signature, ca: Signature) -> Result<TestChain> {
        if !self.issued.contains_key(&[leaf, ca]) {
            let foreign = self.untrusted(leaf, ca)?;
            let chain = foreign.with_ca(self.authority.certify(foreign.ca())?)?;
            self.issued.insert([leaf, ca], chain);
        }
        Ok(self.issued[&[leaf, ca]].clone())
    }

    pub(super) fn leaf(&mut self, algorithm: Signature) -> Result<TestChain> {
        self.chain(algorithm, Signature::P256)
    }

    pub(super) fn deep(&self, leaf: Signature, intermediates: u8) -> Result<TestChain> {
        let target = Target::throughout(Signature::P256).with(Level::Leaf, leaf);
        let Issued { chain, leaf_key, .. } = issue(target, &self.names, intermediates)?;
        let below = &chain.certificates()[..usize::from(intermediates)];
        let chain = Chain::new([below, &[self.authority.certify(chain.top())?]].concat())?;
        Ok(TestChain { chain, key: leaf_key.unwrap_or_default() })
    }

    /// Under a root of its own.
    pub(super) fn untrusted(&self, leaf: Signature, ca: Signature) -> Result<TestChain> {
        let target = Target::throughout(Signature::P256).with(Level::Leaf, leaf).with(Level::Ca, ca);
        let Issued { chain, leaf_key, .. } = issue(target, &self.names, 1)?;
        Ok(TestChain { chain, key: leaf_key.unwrap_or_default() })
    }

    /// `chain` with filler in its CA, so that its Certificate message has this length.
    pub(super) fn padded(&self, chain: &TestChain, length: Bytes, version: Version) -> Result<TestChain> {
        let with = |filler| chain.with_ca(self.authority.certify_padded(chain.ca(), filler)?);
        // A length field may grow with the filler, so one correction is not always enough.
        let correct = |filler, _| {
            let reached = CertificateMessage::new(&with(filler)?.chain, None).bytes_under(version);
            Ok::<_, Error>((filler + length).saturating_sub(reached))
        };
        with((0..3).try_fold(length, correct)?)
    }

    /// `chain` with the root, as a new ML-DSA root signs that; and the new root.
    pub(super) fn crossed(&self, chain: &TestChain) -> Result<(TestChain, Certificate)> {
        let (root, authority) = new_root(Signature::ML_DSA_65)?;
        let certificates = [chain.chain.certificates(), &[authority.certify(&self.root)?]].concat();
        Ok((TestChain { chain: Chain::new(certificates)?, key: chain.key.clone() }, root))
    }
}

impl TestChain {
    pub(super) fn ca(&self) -> &Certificate {
        &self.chain.certificates()[1]
    }

    /// With an ML-DSA key in this form.
    pub(super) fn in_form(self, form: KeyForm) -> Self {
        let algorithm =
            self.chain.leaf().key_algorithm().filter(|it| it.family == Family::MlDsa && form != KeyForm::Seed);
        let key = algorithm.and_then(|it| issue::expanded_ml_dsa_key(it, &self.key, form == KeyForm::Both));
        Self { key: key.unwrap_or(self.key), ..self }
    }

    fn with_ca(&self, ca: Certificate) -> Result<Self> {
        Ok(Self { chain: Chain::new(vec![self.chain.leaf().clone(), ca])?, key: self.key.clone() })
    }
}

fn issue(target: Target, names: &[String], intermediates: u8) -> Result<Issued> {
    let specification = Specification {
        target,
        names: names.into(),
        organization: "certflight".into(),
        intermediates,
        is_web_like: false,
        days: Some(2),
        seed: None,
    };
    let mut order = specification.order()?;
    // Clients cache CAs by name, so each has its own.
    order.organization =
        format!("certflight learn {}", hex::encode(issue::filler(Bytes(4), &mut issue::seeded(&[&order.seed]))));
    issue::build(&order)
}

fn new_root(algorithm: Signature) -> Result<(Certificate, Authority)> {
    let Issued { root, mut ca_keys, .. } = issue(Target::throughout(algorithm), &["localhost".into()], 0)?;
    let (root, key) = root.zip(ca_keys.pop().flatten()).ok_or_else(|| Error::environment("no root could be made"))?;
    Authority::new(&root, &key).map(|authority| (root, authority))
}
