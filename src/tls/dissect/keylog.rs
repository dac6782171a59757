//! Key logs, as `SSLKEYLOGFILE` makes them.

use std::{cell::Cell, collections::BTreeMap, fmt};

use crate::{
    base::error::{Error, Result},
    model::network::Side,
};

/// How many secrets are tried in all for handshakes that are logged under a hidden random.
const MAX_TRIALS: u32 = 250_000;

/// Which of a connection's TLS 1.3 secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SecretKind {
    Handshake(Side),
    Application(Side),
}

/// Secrets by the random of their ClientHello.
#[derive(Clone, Default)]
pub(crate) struct KeyLog {
    secrets: BTreeMap<([u8; 32], SecretKind), Box<[u8]>>,
    trials: Cell<u32>,
}

impl KeyLog {
    /// Reads a key log file. An empty one is fine; one with text and no entry is some other file.
    pub(crate) fn parse(content: &[u8]) -> Result<Self> {
        let mut log = Self::default();
        match log.add(content) {
            Lines { entries: 0, others: 1.. } => Err(Error::input(
                "this is not a key log: no line has the form `SERVER_HANDSHAKE_TRAFFIC_SECRET <random> <secret>`",
            )),
            _ => Ok(log),
        }
    }

    /// Takes in more lines. Several programs may append to one log at once, so a damaged line is passed over.
    pub(crate) fn add(&mut self, content: &[u8]) -> Lines {
        let (text, ..) = encoding_rs::UTF_8.decode(content);
        let mut lines = Lines::default();
        for line in text.split(['\n', '\r']) {
            // Joined files keep their byte order marks, and a crash may leave zeros.
            let line = line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\0'));
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            match self.add_line(line) {
                Some(()) => lines.entries += 1,
                None => lines.others += 1,
            }
        }
        lines
    }

    pub(crate) fn secret(&self, client_random: &[u8; 32], kind: SecretKind) -> Option<&[u8]> {
        self.secrets.get(&(*client_random, kind)).map(|secret| &**secret)
    }

    /// The random whose secret of this kind `fits`.
    pub(super) fn search(&self, kind: SecretKind, fits: impl Fn(&[u8]) -> bool) -> Option<[u8; 32]> {
        let has_budget = || self.trials.replace(self.trials.get().saturating_add(1)) < MAX_TRIALS;
        let candidates = self.secrets.iter().filter(|&(&(_, of), _)| of == kind);
        candidates.take_while(|_| has_budget()).find(|(_, secret)| fits(secret)).map(|(&(random, _), _)| random)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    fn add_line(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_whitespace();
        let (label, random, secret) = (words.next()?, words.next()?, words.next()?);
        let (random, secret) = (hex::decode(random).ok()?, hex::decode(secret).ok()?);
        let kind = match label.trim_start_matches("QUIC_") {
            "CLIENT_HANDSHAKE_TRAFFIC_SECRET" => SecretKind::Handshake(Side::Client),
            "SERVER_HANDSHAKE_TRAFFIC_SECRET" => SecretKind::Handshake(Side::Server),
            "CLIENT_TRAFFIC_SECRET_0" => SecretKind::Application(Side::Client),
            "SERVER_TRAFFIC_SECRET_0" => SecretKind::Application(Side::Server),
            // Early data, exporters, and TLS 1.2, whose handshake is readable without keys.
            _ => return (random.len() >= 8).then_some(()),
        };
        // SHA-256 or SHA-384: anything else is a line cut short.
        matches!(secret.len(), 32 | 48).then_some(())?;
        self.secrets.insert((random.try_into().ok()?, kind), secret.into());
        Some(())
    }
}

/// What the lines of a key log were.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Lines {
    pub(crate) entries: usize,
    pub(crate) others: usize,
}

impl fmt::Debug for KeyLog {
    /// Secrets are never printed.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeyLog of {} secrets", self.secrets.len())
    }
}
