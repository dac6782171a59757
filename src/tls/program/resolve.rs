//! From a spelling such as `nginx@1.22` to the descriptions and libraries that it may stand for.

use std::{cmp::Ordering, sync::Arc};

use super::{Behaviour, Condition, Description, Facts, Library, Platform, Program, Release, Vintage, ladder::Rung};
use crate::{
    base::text::{near_names, printable, same_name},
    model::network::{BySide, Side},
    tls::Stack,
};

/// Longer chains of `like` and `library` than this are circles.
const MAX_ANCESTORS: usize = 12;
/// For a program that names no stack.
const DEFAULT_STACK: &str = "openssl";

pub(super) type Lookup<T> = Result<T, String>;

/// All that the files of programs hold.
#[derive(Clone, Default)]
pub(super) struct Entries {
    pub(super) descriptions: Vec<Description>,
    pub(super) platforms: Vec<Platform>,
}

/// A description that may hold for the version that was asked for.
#[derive(Clone)]
struct Candidate<'a> {
    description: &'a Description,
    asked: Option<Release>,
    vintage: Vintage,
}

/// The parts of a spelling.
struct Spelling<'a> {
    text: &'a str,
    platform: Option<&'a Platform>,
    linked: Option<&'a str>,
}

impl Candidate<'_> {
    /// Within a range, the version that was asked for.
    fn version(&self) -> &Release {
        let is_other = |asked: &&Release| asked.compare(&self.description.version) != Ordering::Equal;
        self.asked
            .as_ref()
            .filter(is_other)
            .filter(|_| self.vintage == Vintage::Known)
            .unwrap_or(&self.description.version)
    }

    fn note(&self) -> Option<String> {
        let (title, asked, version) = (self.description.title(), self.asked.as_ref()?, &self.description.version);
        match self.vintage {
            Vintage::Known => None,
            Vintage::Between => Some(format!("{title} {asked} is between the versions that are known.")),
            Vintage::Newer => {
                Some(format!("{title} {asked} is newer than any that is known, so {version} stands for it."))
            }
            Vintage::Older => {
                Some(format!("{title} {asked} is older than any that is known, so {version} stands for it."))
            }
        }
    }
}

impl Entries {
    /// Of the clients and servers, with repeats.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.descriptions.iter().filter(|it| !it.roles.is_empty()).map(|it| it.name.as_str())
    }

    /// From the oldest. Of two with one version the later counts.
    pub(super) fn versions(&self, name: &str) -> Vec<&Description> {
        let mut known: Vec<&Description> =
            self.descriptions.iter().rev().filter(|it| same_name(&it.name, name)).collect();
        known.sort_by_key(|program| &program.version);
        known.dedup_by_key(|program| &program.version);
        known
    }

    pub(super) fn find(self: &Arc<Self>, text: &str) -> Lookup<Program> {
        let (own, linked) = text.split_once('+').map_or((text, None), |(own, linked)| (own, Some(linked)));
        let (name, version) = split(own);
        let platform = version.filter(|it| it.parse::<Release>().is_err()).map(|it| self.platform(it)).transpose()?;
        let spelling = Spelling { text, platform, linked };
        let mut all = Vec::new();
        for own in platform.map_or_else(|| self.candidates(own), |platform| self.packaged(name, platform))? {
            let libraries = self.libraries(&own, &spelling)?;
            all.extend(libraries.is_empty().then(|| self.program(&own, None, &spelling)).transpose()?);
            for library in &libraries {
                all.push(self.program(&own, Some(library), &spelling)?);
            }
        }
        let first = all.remove(0);
        Ok(Program { alternatives: all.into_iter().map(Arc::new).collect(), ..first })
    }

    fn platform(&self, name: &str) -> Lookup<&Platform> {
        self.platforms.iter().rfind(|it| same_name(&it.name, name)).ok_or_else(|| {
            let names: Vec<&str> = self.platforms.iter().map(|it| it.name.as_str()).collect();
            format!("`{}` is no version, such as 1.31, and none of {}", printable(name), names.join(", "))
        })
    }

    fn packaged(&self, name: &str, platform: &Platform) -> Lookup<Vec<Candidate<'_>>> {
        let own = &self.describe(name)?.name;
        let unknown = || format!("the {own} of {} is not known: give its version and library", platform.title);
        let versions = platform.packages.get(own).filter(|versions| !versions.is_empty()).ok_or_else(unknown)?;
        self.all_candidates(versions.iter().map(|version| format!("{own}@{version}")))
    }

    fn all_candidates(&self, spellings: impl Iterator<Item = String>) -> Lookup<Vec<Candidate<'_>>> {
        Ok(spellings.map(|spelling| self.candidates(&spelling)).collect::<Lookup<Vec<_>>>()?.concat())
    }

    /// For `NAME[@VERSION]`, the likeliest first. Never empty.
    fn candidates(&self, spelling: &str) -> Lookup<Vec<Candidate<'_>>> {
        let (name, version) = split(spelling);
        let known = self.versions(name);
        let newest = *known.last().ok_or_else(|| self.unknown(name))?;
        let asked = version.map(str::parse::<Release>).transpose()?;
        let candidate = |vintage| {
            let asked = asked.clone();
            move |description| Candidate { description, asked: asked.clone(), vintage }
        };
        let Some(asked) = &asked else { return Ok(vec![candidate(Vintage::Known)(newest)]) };
        let has_begun = |it: &&Description| it.first_version().compare(asked) != Ordering::Greater;
        let has_ended = |it: &&Description| it.version.compare(asked) == Ordering::Less;
        let all = || known.iter().copied();
        let covering: Vec<&Description> = match all().find(|it| it.version == *asked) {
            Some(exact) => vec![exact],
            None => all().rev().filter(|it| has_begun(it) && !has_ended(it)).collect(),
        };
        let (found, vintage) = match (all().rfind(has_ended), all().find(|it| !has_begun(it))) {
            _ if !covering.is_empty() => (covering, Vintage::Known),
            (Some(below), Some(above)) => (vec![below, above], Vintage::Between),
            (None, Some(oldest)) => (vec![oldest], Vintage::Older),
            (_, None) => (vec![newest], Vintage::Newer),
        };
        Ok(found.into_iter().map(candidate(vintage)).collect())
    }

    /// The likeliest description for `NAME[@VERSION]`.
    pub(super) fn describe(&self, spelling: &str) -> Lookup<&Description> {
        Ok(self.candidates(spelling)?[0].description)
    }

    /// Those that `own` may be linked to. The newest version is taken with today's alone.
    fn libraries(&self, own: &Candidate<'_>, spelling: &Spelling<'_>) -> Lookup<Vec<Candidate<'_>>> {
        let description = own.description;
        let usual = self.likenesses(description)?.into_iter().rev().find_map(|it| it.library.clone());
        let Some(usual) = usual else {
            return spelling
                .linked
                .map_or(Ok(Vec::new()), |_| Err(format!("{} is linked to no other library", description.name)));
        };
        if let Some(linked) = spelling.linked {
            let linked = self.candidates(linked)?;
            let Description { is_library, name, .. } = linked[0].description;
            return if *is_library { Ok(linked) } else { Err(format!("{name} is no TLS library")) };
        }
        if let Some(packaged) = spelling.platform.and_then(|platform| self.packaged(split(&usual).0, platform).ok()) {
            return Ok(packaged);
        }
        let is_newest = self.describe(&description.name)?.version == *own.version();
        self.all_candidates(
            [usual].into_iter().chain(description.other_libraries.iter().filter(|_| !is_newest).cloned()),
        )
    }

    fn program(
        self: &Arc<Self>,
        own: &Candidate<'_>,
        library: Option<&Candidate<'_>>,
        spelling: &Spelling<'_>,
    ) -> Lookup<Program> {
        let description = own.description;
        let places = [spelling.platform.map(|it| it.name.as_str()), library.map(|it| it.description.name.as_str())];
        let mut facts = self.facts(description, library.map(|it| it.description))?;
        facts.retain(|facts| facts.on.is_empty() || facts.on.iter().any(|name| places.contains(&Some(name))));
        let has = |key: fn(&Facts) -> Option<bool>| facts.iter().rev().find_map(|facts| key(facts)) == Some(true);
        let titled = |it: &Candidate<'_>| format!("{} {}", it.description.title(), it.version());
        // A generic program has no releases of its own, and a browser's are many and alike.
        let title = match library.filter(|_| has(|facts| facts.is_generic)) {
            Some(library) => titled(library),
            None if has(|facts| facts.has_own_library) => format!("{} {}", description.title(), description.version),
            None => titled(own),
        };
        let end = |side| {
            let [usual, quic, tls12, tls13] = Condition::EACH.map(|it| self.behaviour(&facts, side, it, &title));
            Lookup::Ok([usual?, quic?, tls12?, tls13?])
        };
        let is_library_named = spelling.linked.is_some() || spelling.platform.is_some();
        // A library that is named decides, however new the program is.
        let vintages =
            [Some(own.vintage).filter(|&it| it != Vintage::Newer || !is_library_named), library.map(|it| it.vintage)];
        Ok(Program {
            name: description.name.clone(),
            spelling: spelling.text.into(),
            roles: description.roles.clone(),
            library: library.map(|it| Library { name: it.description.name.clone(), title: titled(it) }),
            platform: spelling.platform.map(|it| it.title.clone()),
            stands_for: own
                .asked
                .clone()
                .filter(|asked| !title.ends_with(&format!(" {asked}")) && asked.compare(&description.version).is_ne()),
            notes: [Some(own), library].into_iter().flatten().filter_map(Candidate::note).collect(),
            vintage: vintages.into_iter().flatten().max().unwrap_or(Vintage::Known),
            alternatives: Vec::new(),
            is_captured: false,
            is_verified: description.facts.iter().any(|facts| facts.capture.is_some() || facts.is_learned),
            facts: facts.iter().copied().cloned().collect(),
            ends: BySide::new(end(Side::Client)?, end(Side::Server)?),
            rung: Some(Arc::new(Rung::new(
                self.clone(),
                (own.version().clone(), own.asked.is_some()),
                library.map(|it| (it.version().clone(), is_library_named)),
                spelling.platform.map(|it| it.name.clone()),
            ))),
            title,
        })
    }

    fn behaviour(
        &self,
        facts: &[&Facts],
        role: Side,
        condition: Option<Condition>,
        title: &str,
    ) -> Lookup<Arc<Behaviour>> {
        let facts: Vec<&Facts> = facts.iter().copied().filter(|facts| facts.holds_under(role, condition)).collect();
        let stack = facts.iter().rev().find_map(|facts| facts.stack.as_deref());
        Ok(Arc::new(Behaviour::of(&facts, self.stack(stack.unwrap_or(DEFAULT_STACK))?, title)))
    }

    pub(super) fn stack(&self, spelling: &str) -> Lookup<Arc<Stack>> {
        let line = self.likenesses(self.describe(spelling)?)?;
        line.iter().rev().find_map(|it| it.stack.clone()).ok_or_else(|| format!("{spelling} has no `[program.stack]`"))
    }

    /// With those of its usual library.
    pub(super) fn usual_facts<'a>(&'a self, program: &'a Description) -> Lookup<Vec<&'a Facts>> {
        let library = self.likenesses(program)?.into_iter().rev().find_map(|it| it.library.as_ref());
        self.facts(program, library.map(|name| self.describe(name)).transpose()?)
    }

    /// In the order in which they apply.
    fn facts<'a>(&'a self, program: &'a Description, library: Option<&'a Description>) -> Lookup<Vec<&'a Facts>> {
        let inherited = library.map(|library| self.likenesses(library)).transpose()?.unwrap_or_default();
        Ok(inherited.into_iter().chain(self.likenesses(program)?).flat_map(|program| &program.facts).collect())
    }

    /// A program, after those that it is like.
    fn likenesses<'a>(&'a self, program: &'a Description) -> Lookup<Vec<&'a Description>> {
        let mut line = vec![program];
        while let Some(like) = &line[0].like {
            if line.len() > MAX_ANCESTORS {
                return Err(format!("{} is like itself: give it a name or version of its own", program.spelling()));
            }
            line.insert(0, self.describe(like)?);
        }
        Ok(line)
    }

    fn unknown(&self, name: &str) -> String {
        let near = near_names(name, self.names());
        format!("no program is named `{}`{near}; `certflight programs` lists them", printable(name))
    }
}

/// `NAME[@VERSION]`.
fn split(spelling: &str) -> (&str, Option<&str>) {
    spelling.split_once('@').map_or((spelling.trim(), None), |(name, version)| (name.trim(), Some(version)))
}

/// Every program holds these, and would print them all.
impl std::fmt::Debug for Entries {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Entries").finish_non_exhaustive()
    }
}
