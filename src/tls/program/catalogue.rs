//! The programs that are known, and finding one by `NAME[@VERSION][+LIBRARY[@VERSION]]`.

use std::{
    cmp::Ordering,
    collections::BTreeMap,
    sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError},
};

use serde::Deserialize;

use super::{Behaviour, Condition, Facts, Limit, Program, Release};
use crate::{
    base::{
        error::Result,
        text::{printable, same_name},
        toml::{Checked, Format, Spanned, fault},
    },
    model::network::{Side, Transport},
    tls::{Stack, stack::FULL_FRAGMENT},
};

const FORMAT: Format = Format { name: "file of programs", version_key: "programs_version", version: 1 };
const BUILT_IN: [&str; 3] = [
    include_str!("../../../programs/libraries.toml"),
    include_str!("../../../programs/clients.toml"),
    include_str!("../../../programs/servers.toml"),
];
/// Longer chains of `like` and `library` than this are circles.
const MAX_ANCESTORS: usize = 8;
const NEAREST_NAMES: usize = 3;
/// For a program that names no stack.
const DEFAULT_STACK: &str = "openssl";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProgramsFile {
    #[serde(rename = "programs_version")]
    _version: i64,
    program: Vec<Spanned<Description>>,
}

/// One `[[program]]` of a file.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    name: String,
    title: Option<String>,
    /// The one that the facts are of.
    version: Release,
    /// The first one that they are assumed to hold for, if that is earlier.
    since: Option<Release>,
    roles: Vec<Side>,
    like: Option<String>,
    library: Option<String>,
    #[serde(default)]
    is_library: bool,
    /// Whether every analysis has a row for it.
    #[serde(default)]
    is_common: bool,
    /// Whether fixes show its settings for an end that is not named.
    #[serde(default)]
    is_example: bool,
    stack: Option<Arc<Stack>>,
    #[serde(default)]
    facts: Vec<Facts>,
}

/// The built-in programs, and a user's own after them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Catalogue {
    descriptions: Vec<Description>,
    common_clients: OnceLock<Vec<(String, Arc<Program>)>>,
}

type Lookup<T> = std::result::Result<T, String>;

impl Description {
    fn title(&self) -> &str {
        self.title.as_ref().unwrap_or(&self.name)
    }

    /// As a flag takes it.
    pub(crate) fn spelling(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }

    /// Gives its stack and its recipes its name, and makes that stack its own.
    fn labelled(mut self) -> Self {
        let (title, spelling) = (self.title().to_owned(), self.spelling());
        if let Some(stack) = self.stack.as_mut().map(Arc::make_mut) {
            (stack.name, stack.title) = (self.name.clone(), title.clone());
            self.facts.insert(0, Facts { source: stack.source.clone(), stack: Some(spelling), ..Facts::default() });
        }
        let recipes = self.facts.iter_mut().flat_map(|facts| facts.recipes.values_mut());
        recipes.for_each(|recipe| recipe.software.clone_from(&title));
        self
    }
}

impl Catalogue {
    pub(crate) fn built_in() -> &'static Self {
        static PARSED: LazyLock<Catalogue> = LazyLock::new(|| {
            let add = |so_far: Catalogue, text: &&str| so_far.with(text.as_bytes());
            BUILT_IN.iter().try_fold(Catalogue::default(), add).expect("a test reads the built-in programs")
        });
        &PARSED
    }

    /// With the programs of a file. One with a known name and version takes that one's place.
    pub(crate) fn with(mut self, content: &[u8]) -> Result<Self> {
        FORMAT.read(content, |file: ProgramsFile| {
            self.common_clients.take();
            self.descriptions.extend(file.program.iter().map(|program| program.get_ref().clone().labelled()));
            file.program.iter().try_for_each(|program| self.check(program))?;
            Ok(self)
        })
    }

    fn check(&self, program: &Spanned<Description>) -> Checked<()> {
        let description = program.get_ref();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if description.name.is_empty() || !description.name.chars().all(is_plain) {
            return Err(fault(program, "a name has only letters, digits and hyphens"));
        }
        // RFC 8446, 5.4.
        if description.stack.iter().any(|stack| stack.framing.fragment + stack.framing.padding > FULL_FRAGMENT) {
            return Err(fault(
                program,
                format_args!("`fragment_bytes` and `padding_bytes` exceed {FULL_FRAGMENT} together"),
            ));
        }
        let (facts, _) = self.lineage(description, None).map_err(|cause| fault(program, cause))?;
        for name in description.facts.iter().filter_map(|facts| facts.stack.as_ref()) {
            self.stack(name).map_err(|cause| fault(program, cause))?;
        }
        let has = |key: fn(&Facts) -> bool| description.roles.is_empty() || facts.iter().any(|facts| key(facts));
        let needed = [
            ("cipher_suites", has(|facts| facts.cipher_suites.is_some())),
            ("groups", has(|facts| facts.groups.is_some())),
            ("signature_schemes", has(|facts| facts.signature_schemes.is_some())),
            ("verifies", has(|facts| facts.verifies.is_some())),
        ];
        match needed.into_iter().find(|&(_, is_given)| !is_given) {
            Some((key, _)) => Err(fault(program, format_args!("it has no `{key}`: give that, `like` or `library`"))),
            None => Ok(()),
        }
    }

    /// Of each client and server.
    pub(crate) fn spellings(&self) -> Vec<String> {
        self.descriptions.iter().filter(|program| !program.roles.is_empty()).map(Description::spelling).collect()
    }

    pub(crate) fn knows(&self, spelling: &str) -> bool {
        let name = spelling.split(['@', '+']).next().unwrap_or_default();
        self.descriptions.iter().any(|program| same_name(&program.name, name))
    }

    /// The error says why not, with the nearest names or the known versions.
    pub(crate) fn find(&self, spelling: &str) -> Lookup<Program> {
        let (own, linked) = spelling.split_once('+').map_or((spelling, None), |(own, linked)| (own, Some(linked)));
        let (description, note) = self.describe(own)?;
        let (linked, library_note) = linked.map(|linked| self.describe(linked)).transpose()?.unzip();
        if let Some(linked) = linked.filter(|linked| !linked.is_library) {
            return Err(format!("{} is no TLS library", linked.name));
        }
        let (facts, library) = self.lineage(description, linked)?;
        if linked.is_some() && library.is_none() {
            return Err(format!("{} is linked to no other library", description.name));
        }
        let full_title = |it: &Description| format!("{} {}", it.title(), it.version);
        // A generic program has no releases of its own.
        let is_generic = facts.iter().rev().find_map(|facts| facts.is_generic) == Some(true);
        let title = full_title(library.filter(|_| is_generic).unwrap_or(description));
        let behaviour = |condition| self.behaviour(&facts, condition, &title).map(Arc::new);
        Ok(Program {
            name: description.name.clone(),
            roles: description.roles.clone(),
            library: library.map(|it| (it.name.clone(), full_title(it))),
            stands_for: note.as_ref().and(own.split_once('@')).and_then(|(_, version)| version.parse().ok()),
            notes: note.into_iter().chain(library_note.flatten()).collect(),
            is_captured: false,
            is_verified: description.facts.iter().any(|facts| facts.capture.is_some()),
            facts: facts.iter().copied().cloned().collect(),
            usual: behaviour(None)?,
            over_quic: behaviour(Some(Condition::Quic))?,
            under_tls12: behaviour(Some(Condition::Tls12))?,
            under_tls13: behaviour(Some(Condition::Tls13))?,
            title,
        })
    }

    fn behaviour(&self, facts: &[&Facts], condition: Option<Condition>, title: &str) -> Lookup<Behaviour> {
        let facts: Vec<&Facts> = facts.iter().copied().filter(|facts| facts.holds_under(condition)).collect();
        let stack = facts.iter().rev().find_map(|facts| facts.stack.as_deref());
        Ok(Behaviour::of(&facts, self.stack(stack.unwrap_or(DEFAULT_STACK))?, title))
    }

    /// The `[program.stack]` of a library, or of the one that it is like.
    pub(crate) fn stack(&self, spelling: &str) -> Lookup<Arc<Stack>> {
        let line = self.likenesses(self.describe(spelling)?.0)?;
        line.iter().rev().find_map(|it| it.stack.clone()).ok_or_else(|| format!("{spelling} has no `[program.stack]`"))
    }

    /// In the order of the files.
    pub(crate) fn stacks(&self) -> impl Iterator<Item = &Arc<Stack>> {
        self.descriptions.iter().filter_map(|description| description.stack.as_ref())
    }

    /// The description that `NAME[@VERSION]` stands for, and a sentence if it is of another version.
    fn describe(&self, spelling: &str) -> Lookup<(&Description, Option<String>)> {
        let (name, version) = spelling.split_once('@').map_or((spelling, None), |(name, it)| (name, Some(it)));
        let mut known: Vec<&Description> =
            self.descriptions.iter().filter(|it| same_name(&it.name, name.trim())).collect();
        known.sort_by_key(|program| &program.version);
        let newest = *known.last().ok_or_else(|| self.unknown(name))?;
        let Some(asked) = version.map(str::parse::<Release>).transpose()? else { return Ok((newest, None)) };
        let starts = |it: &Description| it.since.as_ref().unwrap_or(&it.version).compare(&asked) != Ordering::Greater;
        let Some(found) = known.iter().copied().rfind(|program| starts(program)) else {
            let versions: Vec<String> = known.iter().map(|program| program.spelling()).collect();
            return Err(format!("{} {asked} is older than any that is known: {}", newest.title(), versions.join(", ")));
        };
        let (title, version) = (found.title(), &found.version);
        let note = match asked.compare(version) {
            Ordering::Equal => None,
            Ordering::Greater if std::ptr::eq(found, newest) => {
                Some(format!("{title} {asked} is newer than any that is known, so {version} stands for it."))
            }
            _ => Some(format!("{title} {asked} is assumed to match {version}.")),
        };
        Ok((found, note))
    }

    /// All facts of a program in the order in which they apply, and its library.
    fn lineage<'a>(
        &'a self,
        program: &'a Description,
        linked: Option<&'a Description>,
    ) -> Lookup<(Vec<&'a Facts>, Option<&'a Description>)> {
        let own = self.likenesses(program)?;
        let named = own.iter().rev().find_map(|program| program.library.as_ref());
        let library =
            named.map(|name| linked.map_or_else(|| self.describe(name).map(|found| found.0), Ok)).transpose()?;
        let inherited = library.map(|library| self.likenesses(library)).transpose()?.unwrap_or_default();
        Ok((inherited.into_iter().chain(own).flat_map(|program| &program.facts).collect(), library))
    }

    /// A program, after those that it is like.
    fn likenesses<'a>(&'a self, program: &'a Description) -> Lookup<Vec<&'a Description>> {
        let mut line = vec![program];
        while let Some(like) = &line[0].like {
            if line.len() > MAX_ANCESTORS {
                return Err(format!("{} is like itself: give it a name or version of its own", program.spelling()));
            }
            line.insert(0, self.describe(like)?.0);
        }
        Ok(line)
    }

    fn unknown(&self, name: &str) -> String {
        let mut names: Vec<&str> =
            self.descriptions.iter().filter(|it| !it.roles.is_empty()).map(|it| it.name.as_str()).collect();
        names.sort_by_key(|known| (strsim::damerau_levenshtein(known, &name.to_lowercase()), *known));
        names.dedup();
        names.truncate(NEAREST_NAMES);
        format!(
            "no program is named `{}` (nearest: {}); `certflight programs` lists them",
            printable(name),
            names.join(", ")
        )
    }

    /// The clients that every analysis shows, each with its spelling.
    pub(crate) fn common_clients(&self) -> &[(String, Arc<Program>)] {
        let found = |it: &Description| Some((it.spelling(), Arc::new(self.find(&it.spelling()).ok()?)));
        self.common_clients.get_or_init(|| self.programs_first().filter(|it| it.is_common).filter_map(found).collect())
    }

    fn programs_first(&self) -> impl Iterator<Item = &Description> {
        let all = || self.descriptions.iter();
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
            let catalogue = Catalogue::built_in();
            let is_newest =
                |it: &&Description| catalogue.describe(&it.name).is_ok_and(|found| std::ptr::eq(found.0, *it));
            let limits = |library: &Description| {
                let (facts, _) = catalogue.lineage(library, None).ok()?;
                Some(catalogue.behaviour(&facts, None, library.title()).ok()?.limits)
            };
            let libraries = catalogue.descriptions.iter().filter(|it| it.is_library).filter(is_newest);
            let mut all: Vec<Vec<Limit>> = libraries.filter_map(limits).collect();
            all.sort_by_key(|limits| limits.first().map(|limit| limit.most));
            all
        });
        &LIMITS
    }
}
