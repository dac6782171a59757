//! From a User-Agent header or a program's name to a program. What does not tell its TLS library is unknown.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Population;
use crate::{
    model::network::{Side, TcpStack},
    tls::program::Catalogue,
};

/// This many different agents are remembered at a time, each of at most `MAX_REMEMBERED_BYTES`.
const MAX_REMEMBERED: usize = 50_000;
const MAX_REMEMBERED_BYTES: usize = 400;
/// Far more than there are versions of clients. Any further one is unknown.
const MAX_SPELLINGS: usize = 5_000;

const NO_LIBRARY: &str = "its agent does not tell its TLS library";
const NO_VERSION: &str = "its agent does not tell its version";
const NOT_KNOWN: &str = "that program is not known";

/// A token before a major version, the program's name and its title. The first that fits holds: browsers that are
/// built on Chromium name it too.
const VERSIONED: [(&str, &str, &str); 8] = [
    ("Firefox/", "firefox", "Firefox"),
    ("Edg/", "edge", "Edge"),
    ("Chrome/", "chrome", "Chrome"),
    // Up to Java 8, a version began with `1.`.
    ("Java/1.", "jdk", "JDK"),
    ("Java/", "jdk", "JDK"),
    ("Java-http-client/", "jdk", "JDK"),
    ("Node.js/", "node", "Node"),
    ("node/", "node", "Node"),
];

/// A token in lower case, the client's title, and why its outcome is unknown.
const UNDECIDED: [(&str, &str, &str); 15] = [
    ("curl/", "curl", NO_LIBRARY),
    ("wget/", "Wget", NO_LIBRARY),
    // It runs on Android's library or on any JDK's.
    ("okhttp", "OkHttp", NO_LIBRARY),
    // Its number is HTTP's.
    ("go-http-client", "Go", NO_VERSION),
    ("grpc-", "gRPC", NO_LIBRARY),
    ("python", "Python", NO_LIBRARY),
    ("axios/", "Node", NO_VERSION),
    ("node-fetch", "Node", NO_VERSION),
    ("undici", "Node", NO_VERSION),
    ("apache-httpclient", "JDK", NO_VERSION),
    ("java-http-client", "JDK", NO_VERSION),
    ("cfnetwork", "Apple's TLS", NO_VERSION),
    ("dalvik/", "Android", NO_VERSION),
    ("powershell/", ".NET", NO_LIBRARY),
    // Edge before Chromium, which used the TLS of Windows.
    ("edge/", "Schannel", NO_VERSION),
];

/// What an agent says of the program that makes its connections.
#[derive(Debug, PartialEq)]
enum Told {
    Version { name: &'static str, title: &'static str, major: u32 },
    Undecided(&'static str, &'static str),
    Nothing,
}

#[derive(Clone, Copy)]
pub(super) enum Visitor {
    /// A program's place in the population, and the TCP of the system that its agent names.
    Known(usize, Option<TcpStack>),
    /// A client's title, and why its outcome is unknown.
    Undecided(&'static str, &'static str),
    Unknown,
}

/// Finds each visitor's program, and remembers it.
pub(super) struct Agents<'a> {
    catalogue: &'a Catalogue,
    by_agent: FxHashMap<Box<str>, Visitor>,
    by_spelling: FxHashMap<String, Option<usize>>,
}

impl<'a> Agents<'a> {
    pub(super) fn new(catalogue: &'a Catalogue) -> Self {
        Self { catalogue, by_agent: FxHashMap::default(), by_spelling: FxHashMap::default() }
    }

    pub(super) fn of_agent(&mut self, agent: &str, population: &mut Population) -> Visitor {
        if let Some(&known) = self.by_agent.get(agent) {
            return known;
        }
        let systems = [("Windows NT", TcpStack::Windows), ("Mac OS X", TcpStack::Apple), ("Darwin/", TcpStack::Apple)];
        let found = match told(agent) {
            Told::Version { name, title, major } => match self.of_name(&format!("{name}@{major}"), population) {
                Some(client) => Visitor::Known(client, systems.iter().find(|it| agent.contains(it.0)).map(|it| it.1)),
                None => Visitor::Undecided(title, NOT_KNOWN),
            },
            Told::Undecided(title, reason) => Visitor::Undecided(title, reason),
            Told::Nothing => Visitor::Unknown,
        };
        if self.by_agent.len() == MAX_REMEMBERED {
            self.by_agent.clear();
        }
        if agent.len() <= MAX_REMEMBERED_BYTES {
            self.by_agent.insert(agent.into(), found);
        }
        found
    }

    /// As `--client` takes it, or with a space before the version.
    pub(super) fn of_name(&mut self, name: &str, population: &mut Population) -> Option<usize> {
        if let Some(&known) = self.by_spelling.get(name) {
            return known;
        }
        let spelling = name.replace(' ', "@");
        let has_room = self.by_spelling.len() < MAX_SPELLINGS && name.len() <= MAX_REMEMBERED_BYTES;
        if !has_room || !self.catalogue.knows(&spelling) {
            return None;
        }
        let program = self.catalogue.find(&spelling).ok().filter(|it| it.roles.contains(&Side::Client));
        *self.by_spelling.entry(name.into()).or_insert(program.map(|it| population.place(Arc::new(it))))
    }
}

fn told(agent: &str) -> Told {
    let major = |token: &str| {
        let digits = agent.split_once(token)?.1.split(|c: char| !c.is_ascii_digit()).next()?;
        digits.parse::<u32>().ok().filter(|_| digits.len() <= 3)
    };
    let has = |tokens: &[&str]| tokens.iter().any(|token| agent.contains(token));
    let apple = |major: Option<u32>| match major {
        Some(major) => Told::Version { name: "safari", title: "Safari", major },
        None => Told::Undecided("Apple's TLS", NO_VERSION),
    };
    // A crawler names the browser that renders for it, and fetches with something else.
    if has(&["compatible;", "+http"]) {
        return Told::Nothing;
    }
    if has(&["CFNetwork/"]) {
        return apple(major("Darwin/").and_then(safari_of_darwin));
    }
    // Every browser on iOS has Apple's TLS. Only Safari's own `Version` is that of the system.
    let is_other_on_ios = has(&["CriOS/", "FxiOS/", "EdgiOS/"]);
    if is_other_on_ios || has(&["(iPhone", "(iPad", "(iPod"]) {
        return apple(major("Version/").filter(|_| !is_other_on_ios).or_else(|| major(" OS ")));
    }
    let lower = agent.to_ascii_lowercase();
    let undecided = UNDECIDED.iter().find(|it| lower.contains(it.0)).map(|it| Told::Undecided(it.1, it.2));
    let versioned = VERSIONED.iter().filter(|_| !has(&["Edge/"]));
    let android = || major("Android ").filter(|_| agent.starts_with("Dalvik/"));
    (versioned.filter_map(|&(token, name, title)| Some(Told::Version { name, title, major: major(token)? })).next())
        .or_else(|| android().map(|major| Told::Version { name: "android", title: "Android", major }))
        .or_else(|| has(&["Macintosh"]).then(|| apple(major("Version/"))))
        .or(undecided)
        .or((agent == "node").then_some(Told::Undecided("Node", NO_VERSION)))
        .unwrap_or(Told::Nothing)
}

/// Darwin 24 came with iOS 18 and Safari 18. Apple then began to count by years, so that 25 came with 26.
fn safari_of_darwin(darwin: u32) -> Option<u32> {
    if darwin >= 25 { Some(darwin + 1) } else { darwin.checked_sub(6) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_stands_for_the_program_that_makes_its_connections() {
        for (agent, expected) in [
            ("Mozilla/5.0 (Windows NT 10.0) Chrome/150.0.0.0 Safari/537.36 Edg/150.0", "edge@150"),
            ("Mozilla/5.0 (Windows NT 10.0) Chrome/70.0 Safari/537.36 Edge/18.1", "Schannel"),
            ("Mozilla/5.0 (Linux; Android 14; wv) Version/4.0 Chrome/151.0 Mobile Safari/537.36", "chrome@151"),
            ("Mozilla/5.0 (iPhone; CPU iPhone OS 18_4 like Mac OS X) CriOS/156.0 Mobile Safari/604.1", "safari@18"),
            ("Mozilla/5.0 (iPad; CPU OS 17_1 like Mac OS X) FxiOS/153.0 Mobile Safari/605.1.15", "safari@17"),
            ("Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) Version/26.0 Mobile Safari/604.1", "safari@26"),
            ("Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) CriOS/156 Version/11.1.1 Safari/605.1", "Apple's TLS"),
            ("Mozilla/5.0 (Macintosh) AppleWebKit/605.1.15 Version/26.0.1 Safari/605.1.15", "safari@26"),
            ("Shop/7 CFNetwork/3826.500 Darwin/24.4.0", "safari@18"),
            ("Shop/7 CFNetwork/3860.100 Darwin/25.0.0", "safari@26"),
            ("Dalvik/2.1.0 (Linux; U; Android 13; Phone)", "android@13"),
            ("Java-http-client/25.0.2", "jdk@25"),
            ("Java/1.8.0_402", "jdk@8"),
            ("Java/17.0.9", "jdk@17"),
            ("Apache-HttpClient/5.3 (Java/21.0.1)", "jdk@21"),
            ("curl/8.23.0", "curl"),
            ("okhttp/4.12.0", "OkHttp"),
            ("Go-http-client/2.0", "Go"),
            ("python-requests/2.32.3", "Python"),
            ("node", "Node"),
            ("Mozilla/5.0 (compatible; Crawler/2.1; +http://crawler.example) Chrome/156.0", ""),
            ("Chrome/99999999999", ""),
        ] {
            let found = match told(agent) {
                Told::Version { name, major, .. } => format!("{name}@{major}"),
                Told::Undecided(title, _) => title.into(),
                Told::Nothing => String::new(),
            };
            assert_eq!(found, expected, "{agent}");
        }
    }
}
