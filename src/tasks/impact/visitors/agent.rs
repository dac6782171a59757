//! From a User-Agent header or a program's name to a program. What does not say its TLS library is unknown.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Population;
use crate::{
    model::network::TcpStack,
    tls::program::{Catalogue, Program},
};

/// This many different texts are remembered, which is more than a day of most sites has.
const MAX_REMEMBERED: usize = 100_000;

/// A program's place in the population, and the TCP of the system that its agent names.
type Visitor = (usize, Option<TcpStack>);

/// Finds each visitor's program, and remembers it.
pub(super) struct Agents<'a> {
    catalogue: &'a Catalogue,
    /// For visitors that name none.
    pub(super) fallback: Option<Arc<Program>>,
    by_text: FxHashMap<Box<str>, Option<Visitor>>,
    by_spelling: FxHashMap<String, Option<usize>>,
}

impl<'a> Agents<'a> {
    pub(super) fn new(catalogue: &'a Catalogue, fallback: Option<Arc<Program>>) -> Self {
        Self { catalogue, fallback, by_text: FxHashMap::default(), by_spelling: FxHashMap::default() }
    }

    /// `is_name`: the text is spelled as for `--client`.
    pub(super) fn find(&mut self, text: &str, is_name: bool, population: &mut Population) -> Option<Visitor> {
        if let Some(&known) = self.by_text.get(text) {
            return known;
        }
        let found = match spelling(text).or_else(|| is_name.then(|| text.replace(' ', "@"))) {
            _ if text.is_empty() => self.fallback.clone().map(|program| population.place(program)),
            Some(spelling) => *self.by_spelling.entry(spelling).or_insert_with_key(|spelling| {
                let program = self
                    .catalogue
                    .find(spelling)
                    .ok()
                    .filter(|it| it.roles.contains(&crate::model::network::Side::Client));
                program.map(|program| population.place(Arc::new(program)))
            }),
            None => None,
        };
        let systems = [("Windows NT", TcpStack::Windows), ("Mac OS X", TcpStack::Apple)];
        let found = found.map(|program| (program, systems.iter().find(|it| text.contains(it.0)).map(|it| it.1)));
        if self.by_text.len() < MAX_REMEMBERED {
            self.by_text.insert(text.into(), found);
        }
        found
    }
}

/// As `--client` takes it.
fn spelling(agent: &str) -> Option<String> {
    let version = |token: &str, parts: usize| {
        let numbers = agent.split_once(token)?.1.split(|c: char| !c.is_ascii_digit()).take(parts);
        Some(numbers.collect::<Vec<_>>().join(".")).filter(|version| version.starts_with(|c: char| c.is_ascii_digit()))
    };
    let named = |name: &str, version: Option<String>| version.map(|version| format!("{name}@{version}"));
    let first = |token: &str, parts| version(token, parts).filter(|_| agent.starts_with(token));
    // A crawler names the browser that renders for it, and fetches with something else.
    if agent.contains("compatible;") || agent.contains("+http") {
        return None;
    }
    // Every browser on iOS has Apple's TLS.
    if agent.contains("iPhone") || agent.contains("iPad") {
        return named("safari", version("Version/", 1).or_else(|| version(" OS ", 1)));
    }
    named("firefox", version("Firefox/", 1))
        .or_else(|| named("chrome", version("Chrome/", 1)))
        .or_else(|| named("safari", version("Version/", 1).filter(|_| agent.contains("Macintosh"))))
        .or_else(|| named("curl", first("curl/", 2)))
        .or_else(|| named("jdk", first("Java/", 1).or_else(|| first("Java-http-client/", 1))))
        .or_else(|| named("node", first("Node.js/", 1)))
}

#[cfg(test)]
mod tests {
    use super::spelling;

    #[test]
    fn an_agent_stands_for_the_program_that_makes_its_connections() {
        for (agent, expected) in [
            (
                "Mozilla/5.0 (Windows NT 10.0) AppleWebKit/537.36 Chrome/150.0.0.0 Safari/537.36 Edg/150.0",
                Some("chrome@150"),
            ),
            (
                "Mozilla/5.0 (iPhone; CPU iPhone OS 18_4 like Mac OS X) CriOS/156.0 Mobile Safari/604.1",
                Some("safari@18"),
            ),
            (
                "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) Version/26.0 Mobile Safari/604.1",
                Some("safari@26"),
            ),
            ("Mozilla/5.0 (Macintosh) AppleWebKit/605.1.15 Version/26.0.1 Safari/605.1.15", Some("safari@26")),
            ("curl/8.23.0", Some("curl@8.23")),
            ("Java-http-client/25.0.2", Some("jdk@25")),
            ("Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html) Chrome/156.0", None),
            // Its number is HTTP's.
            ("Go-http-client/2.0", None),
        ] {
            assert_eq!(spelling(agent).as_deref(), expected, "{agent}");
        }
    }
}
