//! The programs that are known: the built-in ones, and a user's own.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError},
};

use super::{
    Description, Facts, Limit, Platform, Program,
    description::{FORMAT, ProgramsFile},
    resolve::{Entries, Lookup},
};
use crate::{
    base::{
        error::Result,
        text::{distinct, same_name},
        toml::{Checked, Spanned, fault},
    },
    model::network::{Side, Transport},
    tls::{Stack, stack::FULL_FRAGMENT},
};

const BUILT_IN: [&str; 4] = [
    include_str!("../../../programs/libraries.toml"),
    include_str!("../../../programs/clients.toml"),
    include_str!("../../../programs/servers.toml"),
    include_str!("../../../programs/platforms.toml"),
];
/// What `learn` wrote of built-in programs. Its facts come first in the entry of the same name and version.
const LEARNED: &str = include_str!("../../../programs/learned.toml");

/// The built-in programs, and a user's own after them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Catalogue {
    entries: Arc<Entries>,
    common_clients: OnceLock<Vec<(String, Arc<Program>)>>,
}

impl Catalogue {
    pub(crate) fn built_in() -> &'static Self {
        static PARSED: LazyLock<Catalogue> = LazyLock::new(|| {
            let parse = |text| toml::from_str::<ProgramsFile>(text).expect("a test reads the built-in programs");
            let mut catalogue = Catalogue::default();
            BUILT_IN.into_iter().for_each(|text| catalogue.add(&parse(text)));
            let own = &mut Arc::make_mut(&mut catalogue.entries).descriptions;
            for learned in parse(LEARNED).program.into_iter().map(Spanned::into_inner) {
                let entry = own.iter_mut().find(|it| it.spelling() == learned.spelling());
                let entry = entry.expect("a test finds the entry of each learned program");
                let first = usize::from(entry.stack.is_some());
                entry.facts.splice(first..first, learned.facts);
            }
            catalogue
        });
        &PARSED
    }

    /// With the programs of a file.
    pub(crate) fn with(mut self, content: &[u8]) -> Result<Self> {
        FORMAT.read(content, |file: ProgramsFile| {
            self.add(&file);
            file.program.iter().try_for_each(|program| self.check(program))?;
            Ok(self)
        })
    }

    /// One with a known name and version takes that one's place. Two files of `learn`, one for each role, add up.
    fn add(&mut self, file: &ProgramsFile) {
        self.common_clients.take();
        let entries = Arc::make_mut(&mut self.entries);
        for mut new in file.program.iter().map(|program| program.get_ref().clone().labelled()) {
            let is_of_one_role = |it: &Description| it.facts.iter().all(|facts| facts.role.is_some());
            let earlier = entries.descriptions.iter().rfind(|it| it.spelling() == new.spelling());
            if let Some(other) =
                earlier.filter(|it| it.roles != new.roles && is_of_one_role(it) && is_of_one_role(&new))
            {
                new.roles = distinct([&other.roles[..], &new.roles].concat());
                new.facts.splice(0..0, other.facts.clone());
            }
            entries.descriptions.push(new);
        }
        entries.platforms.extend(file.platform.iter().cloned());
    }

    fn check(&self, program: &Spanned<Description>) -> Checked<()> {
        self.fault_of(program.get_ref()).map_err(|cause| fault(program, cause))
    }

    pub(super) fn fault_of(&self, description: &Description) -> Lookup<()> {
        Description::check_name(&description.name)?;
        // RFC 8446, 5.4.
        if description.stack.iter().any(|stack| stack.framing.fragment + stack.framing.padding > FULL_FRAGMENT) {
            return Err(format!("`fragment_bytes` and `padding_bytes` exceed {FULL_FRAGMENT} together"));
        }
        let facts = self.entries.usual_facts(description)?;
        description.other_libraries.iter().try_for_each(|name| self.entries.describe(name).map(drop))?;
        description.facts.iter().flat_map(|facts| &facts.stack).try_for_each(|name| self.stack(name).map(drop))?;
        let has = |key: fn(&Facts) -> bool| description.roles.is_empty() || facts.iter().any(|facts| key(facts));
        let needed = [
            ("cipher_suites", has(|facts| facts.cipher_suites.is_some())),
            ("groups", has(|facts| facts.groups.is_some())),
            ("signature_schemes", has(|facts| facts.signature_schemes.is_some())),
            ("verifies", has(|facts| facts.verifies.is_some())),
        ];
        match needed.into_iter().find(|&(_, is_given)| !is_given) {
            Some((key, _)) => Err(format!("it has no `{key}`: give that, `like` or `library`")),
            None => Ok(()),
        }
    }

    /// Those of clients and servers, by name and then from the oldest.
    pub(crate) fn descriptions(&self) -> Vec<&Description> {
        let mut names: Vec<&str> = self.entries.names().collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().flat_map(|name| self.entries.versions(name)).collect()
    }

    pub(crate) fn platforms(&self) -> &[Platform] {
        &self.entries.platforms
    }

    pub(crate) fn knows(&self, spelling: &str) -> bool {
        let name = spelling.split(['@', '+']).next().unwrap_or_default();
        self.entries.descriptions.iter().any(|program| same_name(&program.name, name))
    }

    /// By `NAME[@VERSION|@PLATFORM][+LIBRARY[@VERSION]]`. The error says why not.
    pub(crate) fn find(&self, spelling: &str) -> Lookup<Program> {
        self.entries.find(spelling)
    }

    /// The `[program.stack]` of a library, or of the one that it is like.
    pub(crate) fn stack(&self, spelling: &str) -> Lookup<Arc<Stack>> {
        self.entries.stack(spelling)
    }

    /// In the order of the files.
    pub(crate) fn stacks(&self) -> impl Iterator<Item = &Arc<Stack>> {
        self.entries.descriptions.iter().filter_map(|description| description.stack.as_ref())
    }

    /// The clients that every analysis shows, each with its spelling.
    pub(crate) fn common_clients(&self) -> &[(String, Arc<Program>)] {
        let found = |it: &Description| Some((it.spelling(), Arc::new(self.find(&it.spelling()).ok()?)));
        self.common_clients.get_or_init(|| self.programs_first().filter(|it| it.is_common).filter_map(found).collect())
    }

    fn programs_first(&self) -> impl Iterator<Item = &Description> {
        let all = || self.entries.descriptions.iter();
        all().filter(|it| !it.is_library).chain(all().filter(|it| it.is_library))
    }
}

impl Program {
    /// The built-in program of this spelling, looked up once.
    pub(crate) fn built_in(spelling: &str) -> Option<Arc<Self>> {
        static FOUND: Mutex<BTreeMap<String, Option<Arc<Program>>>> = Mutex::new(BTreeMap::new());
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        found.entry(spelling.into()).or_insert_with(|| Catalogue::built_in().find(spelling).ok().map(Arc::new)).clone()
    }

    /// The program at both ends when neither is named.
    pub(crate) fn generic() -> &'static Arc<Self> {
        static GENERIC: LazyLock<Arc<Program>> = LazyLock::new(|| required("generic"));
        &GENERIC
    }

    /// The program at an end that is not named, where the generic one does not apply.
    pub(crate) fn default_for(transport: Transport, side: Side) -> &'static Arc<Self> {
        static DEFAULTS: LazyLock<[Arc<Program>; 3]> =
            LazyLock::new(|| ["openssl", "wpa-supplicant", "freeradius"].map(required));
        match (transport, side) {
            (Transport::Tcp | Transport::Quic, _) => &DEFAULTS[0],
            (Transport::EapTls, Side::Client) => &DEFAULTS[1],
            (Transport::EapTls, Side::Server) => &DEFAULTS[2],
        }
    }

    /// Those whose settings a fix shows for an end that is not named.
    pub(crate) fn examples() -> impl Iterator<Item = Arc<Self>> {
        Catalogue::built_in().programs_first().filter(|it| it.is_example).filter_map(|it| Self::built_in(&it.name))
    }
}

fn required(name: &str) -> Arc<Program> {
    Program::built_in(name).expect("a test finds each default program")
}

impl Limit {
    /// Those of the newest version of each library, from the smallest up: an unnamed peer may be any of them.
    pub(crate) fn of_libraries() -> &'static [Vec<Self>] {
        static LIMITS: LazyLock<Vec<Vec<Limit>>> = LazyLock::new(|| {
            let entries = &Catalogue::built_in().entries;
            let has_limits = |it: &&Description| {
                it.is_library && it.facts.iter().any(|facts| !facts.is_learned && !facts.limits.is_empty())
            };
            let libraries = distinct(entries.descriptions.iter().filter(has_limits).map(|it| (&it.name, it.title())));
            let limits = |(name, title): (&String, &str)| {
                let program = Program::built_in(name)?;
                let own = Side::BOTH.into_iter().flat_map(|side| program.end(side, None).limits.clone());
                Some(distinct(own.map(|limit| Limit { owner: title.into(), ..limit })))
            };
            let mut all: Vec<Vec<Limit>> = libraries.into_iter().filter_map(limits).collect();
            all.sort_by_key(|limits| limits.first().map(|limit| limit.most));
            all
        });
        &LIMITS
    }
}
