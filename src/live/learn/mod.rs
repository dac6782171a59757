//! Describing a real program by running it against certflight's own peer.
//!
//! `harness` starts the program (`process`) with chains from `pki`, and makes one connection at a time (`connection`).
//! Each other file asks one kind of question, and writes the answer into the program's [`Facts`]. Where the program is
//! said to be like a known one, that one's values stand as long as they explain what was seen.

mod abilities;
mod client;
mod connection;
mod harness;
mod message;
mod picking;
mod pki;
mod process;
mod server;
mod signing;
mod verifying;

use std::{ffi::OsString, net::SocketAddr, sync::Arc};

use harness::Harness;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    base::{error::Result, units::Nanos},
    model::network::Side,
    tls::{
        StartTls,
        program::{Behaviour, Facts, Problem, Program},
    },
};

/// How the program is reached.
pub(crate) enum Reached {
    /// It is run with this command, which holds placeholders.
    Command(Vec<OsString>),
    /// It is a client elsewhere, and connects to this address.
    Listening(SocketAddr),
}

pub(crate) struct LearnRequest<'a> {
    pub(crate) role: Side,
    pub(crate) reached: Reached,
    /// What it is like, with its library.
    pub(crate) base: Option<Arc<Program>>,
    pub(crate) starttls: Option<StartTls>,
    pub(crate) timeout: Nanos,
    pub(crate) user: &'a dyn User,
}

/// Whoever waits for the result.
pub(crate) trait User {
    /// The next question is being tried.
    fn progress(&self, question: &str);
    /// What they must do, or what the program printed.
    fn tell(&self, sentence: &str);
    fn has_interrupted(&self) -> bool;
}

#[derive(Default)]
pub(crate) struct Learned {
    /// With a base, only where the program differs from that.
    pub(crate) facts: Facts,
    pub(crate) answers: Vec<Answer>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Answer {
    pub(crate) question: &'static str,
    /// False if the trials did not settle it. The text then says why.
    pub(crate) measured: bool,
    pub(crate) text: String,
}

/// The trials so far.
struct Learner<'a> {
    harness: Harness<'a>,
    base: Option<Arc<Behaviour>>,
    facts: Facts,
    answers: Vec<Answer>,
}

pub(crate) fn learn(request: &LearnRequest<'_>) -> Result<Learned> {
    let base = request.base.as_ref().map(|base| base.end(request.role, None).clone());
    let facts = Facts { role: Some(request.role), is_learned: true, ..Facts::default() };
    let mut learner = Learner { harness: Harness::new(request)?, base, facts, answers: Vec::new() };
    match request.role {
        Side::Client => learner.client(),
        Side::Server => learner.server(),
    }?;
    learner.facts.keep_differences(learner.base.as_deref().unwrap_or(&Behaviour::on(learner.behaviour().stack)));
    if learner.base.is_none() {
        // A program of its own must give these, even where they are empty.
        learner.facts.verifies.get_or_insert_default();
        learner.facts.signature_schemes.get_or_insert_default();
    }
    Ok(Learned { facts: learner.facts, answers: learner.answers })
}

impl Learner<'_> {
    /// What is known of the program so far.
    fn behaviour(&self) -> Behaviour {
        let blank = || Behaviour::on(Program::generic().behaviour(None).stack.clone());
        self.base.as_deref().cloned().unwrap_or_else(blank).with(&self.facts)
    }

    fn begin(&self, question: &str) {
        self.harness.request.user.progress(question);
    }

    fn measured(&mut self, question: &'static str, text: impl Into<String>) {
        self.answers.push(Answer { question, measured: true, text: text.into() });
    }

    fn unknown(&mut self, question: &'static str, why: impl Into<String>) {
        self.answers.push(Answer { question, measured: false, text: why.into() });
    }

    fn note_error(&mut self, problem: Problem, message: Option<String>) {
        if let Some(message) = message {
            self.facts.errors.entry(problem).or_insert(message);
        }
    }

    fn note_nagle(&mut self, has_nagle: Option<bool>) {
        match self.harness.request.role {
            Side::Client => self.facts.client_nagle = has_nagle,
            Side::Server => self.facts.server_nagle = has_nagle,
        }
        match has_nagle {
            Some(is_on) => self.measured("Nagle", if is_on { "on" } else { "off (TCP_NODELAY)" }),
            None => self.unknown("Nagle", "its socket could not be inspected"),
        }
    }
}
