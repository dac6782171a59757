//! A program's newer and older versions and libraries, for the least one that can do something.

use std::sync::{Arc, OnceLock};

use super::{Program, Release, resolve::Entries};
use crate::base::text::distinct;

/// Where a program stands among its versions. Each version comes with whether the user named it.
#[derive(Debug)]
pub(super) struct Rung {
    entries: Arc<Entries>,
    version: (Release, bool),
    library: Option<(Release, bool)>,
    platform: Option<String>,
    upgrades: OnceLock<Vec<Arc<Program>>>,
    assumed: OnceLock<[Vec<Arc<Program>>; 2]>,
}

impl Rung {
    pub(super) fn new(
        entries: Arc<Entries>,
        version: (Release, bool),
        library: Option<(Release, bool)>,
        platform: Option<String>,
    ) -> Self {
        Self { entries, version, library, platform, upgrades: OnceLock::new(), assumed: OnceLock::new() }
    }

    /// The first version of each range of `name`, from the oldest.
    fn starts(&self, name: &str) -> Vec<Release> {
        self.entries.versions(name).into_iter().map(|it| it.first_version().clone()).collect()
    }

    fn newer(&self, name: &str, than: &Release) -> Vec<Release> {
        self.starts(name).into_iter().filter(|start| start.compare(than).is_gt()).collect()
    }

    /// From the start of its own range down.
    fn older(&self, name: &str, than: &Release) -> Vec<Release> {
        self.starts(name).into_iter().rev().filter(|start| start.compare(than).is_le()).collect()
    }

    fn found(&self, spellings: Vec<String>) -> Vec<Arc<Program>> {
        distinct(spellings).iter().filter_map(|spelling| self.entries.find(spelling).ok()).map(Arc::new).collect()
    }

    fn later_platforms(&self, name: &str) -> Vec<String> {
        let mut from_own = self.entries.platforms.iter().skip_while(|it| Some(&it.name) != self.platform.as_ref());
        let family = from_own.next().map(|own| own.family());
        from_own.filter(|it| Some(it.family()) == family).map(|it| format!("{name}@{}", it.name)).collect()
    }
}

impl Program {
    /// What it can be upgraded to, from the smallest step to the largest.
    pub(crate) fn upgrades(&self) -> &[Arc<Self>] {
        let Some(rung) = self.rung.as_ref().filter(|_| !self.is_generic()) else { return &[] };
        rung.upgrades.get_or_init(|| {
            let (name, (version, _)) = (&self.name, &rung.version);
            let newer = rung.newer(name, version);
            let mut relinked = Vec::new();
            if let Some((library, (linked, _))) = self.linked() {
                let libraries = [vec![linked.clone()], rung.newer(library, linked)].concat();
                for own in [version].into_iter().chain(&newer) {
                    relinked.extend(libraries.iter().map(|linked| format!("{name}@{own}+{library}@{linked}")));
                }
                // Where it is known which library it has, the first of these is the program itself.
                relinked.drain(..usize::from(self.alternatives.is_empty()));
            }
            let newest = Some(name.clone()).filter(|_| rung.version.1);
            let releases = newer.iter().map(|version| format!("{name}@{version}")).chain(newest).collect();
            // Whoever names a library can change it. Others take what a release comes with.
            let is_library_named = self.linked().is_some_and(|(_, &(_, is_named))| is_named);
            let steps = if is_library_named { [relinked, releases] } else { [releases, relinked] };
            rung.found([rung.later_platforms(name), steps.concat()].concat())
        })
    }

    /// The earlier versions, and the earlier libraries, as far as the newest was assumed. Each list runs from the first
    /// version that is like this one down.
    pub(crate) fn assumed_versions(&self) -> [&[Arc<Self>]; 2] {
        let Some(rung) = self.rung.as_ref().filter(|_| !self.is_generic()) else { return [&[]; 2] };
        let lists = rung.assumed.get_or_init(|| {
            let (name, (version, is_named)) = (&self.name, &rung.version);
            let linked = self.linked().map(|(library, (linked, _))| format!("+{library}@{linked}")).unwrap_or_default();
            let own = rung.older(name, version).into_iter().filter(|_| !is_named);
            let assumed = self.linked().filter(|(_, (_, is_named))| !is_named && self.alternatives.is_empty());
            let libraries = assumed.into_iter().flat_map(|(library, (linked, _))| {
                rung.older(library, linked).into_iter().map(move |older| format!("{name}@{version}+{library}@{older}"))
            });
            [own.map(|older| format!("{name}@{older}{linked}")).collect(), libraries.collect()].map(|it| rung.found(it))
        });
        [&lists[0], &lists[1]]
    }

    /// Orders the versions of one program: by the library's version, then by its own.
    pub(crate) fn newness(&self) -> Option<(Option<&Release>, &Release)> {
        self.rung.as_ref().map(|rung| (rung.library.as_ref().map(|(version, _)| version), &rung.version.0))
    }

    /// With the version that was asked for, also where the title has the last of its range.
    pub(crate) fn rung_title(&self) -> String {
        let name = self.title.rsplit_once(' ').map_or(self.title.as_str(), |(name, _)| name);
        self.stands_for.as_ref().map_or_else(|| self.title.clone(), |version| format!("{name} {version}"))
    }

    /// The same, with the library where its spelling names that.
    pub(crate) fn least_title(&self) -> String {
        if self.spelling.contains('+') || self.platform.is_some() { self.to_string() } else { self.rung_title() }
    }

    /// The name and the version of a library that can be changed.
    fn linked(&self) -> Option<(&str, &(Release, bool))> {
        self.deciding_library()
            .and(self.library.as_ref())
            .map(|it| it.name.as_str())
            .zip(self.rung.as_ref()?.library.as_ref())
    }
}
