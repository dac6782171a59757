//! An estate: services, and the links between them. `docs/rollout.md` specifies the file.

use std::{
    collections::hash_map::Entry,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustc_hash::FxHashMap;
use serde::Deserialize;
use toml::Value;

use super::{
    Files, FromFile, Key, Scenario, ScenarioFlags, Setting, Subject,
    config::{ConfigTable, flag, resolved},
};
use crate::{
    base::{
        error::{Error, Result},
        text::{distinct, near_names, same_name},
        toml::{Checked, Format, Spanned, TomlText, fault},
    },
    model::network::{BySide, Side},
    pki::chain::Chain,
    tls::program::Program,
};

const FORMAT: Format = Format { name: "file of an estate", version_key: "estate_version", version: 1 };

/// A key of the file, with its types and its meaning for the JSON Schema.
type FileKey = (&'static str, &'static [&'static str], &'static str);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EstateFile {
    #[serde(rename = "estate_version")]
    _version: i64,
    #[serde(default)]
    service: Vec<Spanned<ConfigTable>>,
    #[serde(default)]
    link: Vec<Spanned<ConfigTable>>,
}

pub(crate) struct Estate {
    pub(crate) services: Vec<Service>,
    pub(crate) links: Vec<Link>,
    pub(crate) kinds: Vec<LinkKind>,
}

pub(crate) struct Service {
    pub(crate) name: String,
    /// Services with one spelling share it.
    pub(crate) program: Arc<Program>,
    pub(crate) fixed: Fixed,
    /// A file or a live address.
    chain: Option<Spanned<PathBuf>>,
    /// What it adds to a link in each role.
    settings: BySide<Vec<Setting>>,
}

/// What a plan must leave alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fixed {
    Nothing,
    /// Its settings, roots and chains can change.
    Version,
    Everything,
}

pub(crate) struct Link {
    /// Places in [`Estate::services`].
    pub(crate) ends: BySide<usize>,
    /// The service that the server passes the client's certificate to.
    pub(crate) backend: Option<usize>,
    /// A place in [`Estate::kinds`].
    pub(crate) kind: usize,
}

/// All of a link but its two programs. Links that are alike share one.
pub(crate) struct LinkKind {
    /// The server's chain, with the argument that names it.
    pub(crate) subject: FromFile<Subject>,
    /// As it is today.
    pub(crate) scenario: Scenario,
}

/// Makes a subject of a file or a live address, under the flags that say how to reach it.
pub(crate) type OpenSubject<'a> = &'a dyn Fn(&Path, &Scenario) -> Result<Arc<Subject>>;

/// Reads each file, and parses each value, once.
struct EstateReader<'a> {
    folder: &'a Path,
    files: &'a Files,
    open: OpenSubject<'a>,
    /// For every link.
    defaults: &'a [Setting],
    estate: Estate,
    names: FxHashMap<String, usize>,
    settings: FxHashMap<(Key, Vec<OsString>), Setting>,
    subjects: FxHashMap<(PathBuf, Vec<String>), FromFile<Subject>>,
    kinds: FxHashMap<(String, Vec<String>), usize>,
}

impl Estate {
    /// The services or the plan decide these.
    pub(crate) const RESERVED: [Key; 6] =
        [Key::Client, Key::Server, Key::Stack, Key::To, Key::ClientTo, Key::CrossSign];
    pub(crate) const SERVICE_KEYS: [FileKey; 7] = [
        ("name", &["string"], "What links call it"),
        ("program", &["string"], "As --client and --server take it, such as nginx@debian12"),
        ("chain", &["string"], "A file, or host:port of the live server"),
        ("client_chain", &["string"], "The file that it presents on a mutual link, if that is not `chain`"),
        ("second_chain", &["string"], "A file that it serves beside `chain`"),
        ("roots", &["string", "array"], "The files of the roots that it holds, or public"),
        (
            "fixed",
            &["boolean", "string"],
            "true if nothing of it can change, or \"version\" if only its program cannot",
        ),
    ];
    /// A link also takes scenario flags.
    pub(crate) const LINK_KEYS: [FileKey; 3] = [
        ("from", &["string"], "The client's name"),
        ("to", &["string"], "The server's name"),
        ("mutual", &["boolean"], "Whether the client presents its chain"),
    ];

    /// `defaults` hold for every link that does not say otherwise.
    pub(crate) fn read(path: &Path, defaults: &[Setting], files: &Files, open: OpenSubject<'_>) -> Result<Self> {
        if let Some(key) = defaults.iter().map(Setting::key).find(|key| Self::RESERVED.contains(key)) {
            return Err(Error::usage(format!("{key} is not for an estate: its services and the plan decide that")));
        }
        let reader = EstateReader {
            folder: path.parent().unwrap_or(path),
            files,
            open,
            defaults,
            estate: Self { services: Vec::new(), links: Vec::new(), kinds: Vec::new() },
            names: FxHashMap::default(),
            settings: FxHashMap::default(),
            subjects: FxHashMap::default(),
            kinds: FxHashMap::default(),
        };
        let text = TomlText::of(&files.read(path)?);
        let estate = FORMAT.parse(&text).and_then(|file| reader.read(&file));
        match estate.map_err(|fault| text.error(fault).at(path.display()))? {
            estate if estate.links.is_empty() => {
                Err(Error::input("it has no [[link]], so there is nothing to check").at(path.display()))
            }
            estate => Ok(estate),
        }
    }
}

impl Link {
    /// Each once.
    pub(crate) fn services(&self) -> Vec<usize> {
        distinct(Side::BOTH.map(|side| self.ends[side]).into_iter().chain(self.backend))
    }
}

impl LinkKind {
    pub(crate) fn is_mutual(&self) -> bool {
        self.scenario.client_chain.is_some()
    }

    /// Whether the server holds two chains today, by the file or as it was probed.
    pub(crate) fn has_second_chain(&self) -> bool {
        self.scenario.second_chain.is_some()
            || self.subject.value.observed_under(&self.scenario).any(|(it, _)| it.key() == Key::SecondChain)
    }

    /// Today's chain of that end.
    pub(crate) fn chain(&self, owner: Side) -> Option<&Chain> {
        if owner == Side::Server { Some(&self.subject.value.chain) } else { self.scenario.client_chain.as_deref() }
    }
}

impl EstateReader<'_> {
    fn read(mut self, file: &EstateFile) -> Checked<Estate> {
        for table in &file.service {
            let service = self.service(table)?;
            if self.names.insert(service.name.clone(), self.estate.services.len()).is_some() {
                return Err(fault(table, format_args!("two services are named `{}`", service.name)));
            }
            self.estate.services.push(service);
        }
        for table in &file.link {
            let link = self.link(table)?;
            self.estate.links.push(link);
        }
        Ok(self.estate)
    }

    fn service(&mut self, table: &Spanned<ConfigTable>) -> Checked<Service> {
        let keys = Estate::SERVICE_KEYS.map(|(key, ..)| key);
        let (mut chain, mut fixed, mut settings) = (None, Fixed::Nothing, BySide::<Vec<Setting>>::default());
        for (name, value) in table.get_ref() {
            let mut setting = |key: Key| {
                let (_, arguments) = flag(self.folder, &Spanned::new(name.span(), key.name().into()), value)?;
                self.setting(key, arguments, name)
            };
            match (keys.into_iter().find(|key| same_name(key, name.get_ref())), value) {
                (Some("name" | "program"), _) => {}
                (Some("chain"), _) => chain = Some(Spanned::new(name.span(), text(name, value)?.into())),
                (Some("client_chain"), _) => settings[Side::Client].push(setting(Key::ClientChain)?),
                (Some("second_chain"), _) => settings[Side::Server].push(setting(Key::SecondChain)?),
                (Some("roots"), _) => {
                    settings[Side::Client].push(setting(Key::ClientTrust)?);
                    settings[Side::Server].push(setting(Key::ServerTrust)?);
                }
                (Some(_), Value::Boolean(is_fixed)) => {
                    fixed = if *is_fixed { Fixed::Everything } else { Fixed::Nothing }
                }
                (Some(_), Value::String(what)) if what == "version" => fixed = Fixed::Version,
                (Some(_), _) => return Err(fault(name, "`fixed` is true, false or \"version\"")),
                (None, _) => {
                    let (key, near) = (name.get_ref(), near_names(name.get_ref(), keys));
                    return Err(fault(
                        name,
                        format_args!("a service has no key `{key}`{near}, only {}", keys.join(", ")),
                    ));
                }
            }
        }
        let (name, (place, spelling)) = (required(table, "service", "name")?.1, required(table, "service", "program")?);
        let argument = resolved(self.folder, Key::Client, spelling.as_ref());
        let Setting::Client(program) = self.setting(Key::Client, argument, place)? else {
            return Err(fault(place, "expected a program"));
        };
        Ok(Service { name: name.into(), program: program.value, fixed, chain, settings })
    }

    fn link(&mut self, table: &Spanned<ConfigTable>) -> Checked<Link> {
        let ends = BySide::new(self.end(table, "from", Side::Client)?, self.end(table, "to", Side::Server)?);
        let (mut own, mut backend, mut is_mutual) = (Vec::new(), None, false);
        for (name, value) in table.get_ref() {
            match (Estate::LINK_KEYS.map(|(key, ..)| key).into_iter().find(|key| same_name(key, name.get_ref())), value)
            {
                (Some("mutual"), Value::Boolean(on)) => is_mutual = *on,
                (Some("mutual"), _) => return Err(fault(name, "`mutual` is true or false")),
                (Some(_), _) => {}
                (None, _) => own.push(self.link_setting(name, value, &mut backend)?),
            }
        }
        is_mutual |= own.iter().any(|it| it.key() == Key::ClientChain);
        let of_ends = Side::BOTH.iter().flat_map(|&side| &self.estate.services[ends[side]].settings[side]);
        let applies = |it: &&Setting| is_mutual || !matches!(it.key(), Key::ClientChain | Key::ServerTrust);
        let inherited = self.defaults.iter().chain(of_ends).filter(applies);
        let mut settings = Vec::from_iter(inherited.filter(|it| !own.iter().any(|own| own.decides(it.key()))).cloned());
        settings.extend(own.iter().cloned());
        ScenarioFlags::check_effect_of(own.iter().map(Setting::key), &settings).map_err(|error| fault(table, error))?;

        let subject = self.subject(ends[Side::Server], &settings, table)?;
        if is_mutual && settings.iter().all(|it| it.key() != Key::ClientChain) {
            settings.push(self.client_chain(ends[Side::Client], table)?);
        }
        // In the order in which a command applies them, so that the same flags give the same scenario.
        settings.sort_by_key(Setting::key);
        let scenario = Scenario::default().with(&settings);
        scenario.validate().map_err(|error| fault(table, error))?;
        let kinds = &mut self.estate.kinds;
        let kind = *self.kinds.entry((subject.argument.clone(), scenario.words())).or_insert_with(|| {
            kinds.push(LinkKind { subject, scenario });
            kinds.len() - 1
        });
        Ok(Link { ends, backend, kind })
    }

    /// `forward-to` may name a service, which is then the `backend`.
    fn link_setting(&mut self, name: &Spanned<String>, value: &Value, backend: &mut Option<usize>) -> Checked<Setting> {
        let (key, arguments) = flag(self.folder, name, value).map_err(|mut unknown| {
            unknown.1 += &near_names(name.get_ref(), Estate::LINK_KEYS.map(|(key, ..)| key));
            unknown
        })?;
        if Estate::RESERVED.contains(&key) {
            return Err(fault(
                name,
                format_args!("a link takes no `{}`: its services and the plan decide that", key.name()),
            ));
        }
        match value.as_str().and_then(|name| self.names.get(name)).filter(|_| key == Key::ForwardTo) {
            Some(&service) => {
                let program = &self.estate.services[*backend.insert(service)].program;
                Ok(Setting::ForwardTo(FromFile::named(&program.spelling, program.clone())))
            }
            None => self.setting(key, arguments, name),
        }
    }

    fn end(&self, table: &Spanned<ConfigTable>, key: &str, role: Side) -> Checked<usize> {
        let (place, name) = required(table, "link", key)?;
        let near = || near_names(name, self.names.keys().map(String::as_str));
        let &service =
            self.names.get(name).ok_or_else(|| fault(place, format_args!("no service is named `{name}`{}", near())))?;
        self.estate.services[service].program.check_role(role).map_err(|error| fault(place, error.at(name)))?;
        Ok(service)
    }

    fn setting(&mut self, key: Key, arguments: Vec<OsString>, place: &Spanned<String>) -> Checked<Setting> {
        let vacant = match self.settings.entry((key, arguments)) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(vacant) => vacant,
        };
        let arguments = Vec::from_iter(vacant.key().1.iter().map(OsString::as_os_str));
        match &(key.declaration().parse)(&arguments, true, self.files).map_err(|error| fault(place, error))?[..] {
            [only] => Ok(vacant.insert(only.clone()).clone()),
            _ => Err(fault(place, format_args!("`{}` takes one value", place.get_ref()))),
        }
    }

    /// The chain of a `service`, as a link with these `settings` finds it.
    fn subject(
        &mut self,
        service: usize,
        settings: &[Setting],
        link: &Spanned<ConfigTable>,
    ) -> Checked<FromFile<Subject>> {
        let Service { name, chain, .. } = &self.estate.services[service];
        let chain =
            chain.as_ref().ok_or_else(|| fault(link, format_args!("`{name}` needs a `chain` for this link")))?;
        let beside = self.folder.join(chain.get_ref());
        let is_address = chain.get_ref().to_string_lossy().contains(':') && !beside.exists();
        let path = if is_address { chain.get_ref().clone() } else { beside };
        let finds_it = |it: &&Setting| matches!(it.key(), Key::ServerName | Key::Starttls | Key::Transport);
        let asked = Scenario::default().with(settings.iter().filter(finds_it));
        match self.subjects.entry((path, asked.words())) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(vacant) => {
                let path = &vacant.key().0;
                let subject = (self.open)(path, &asked).map_err(|error| fault(chain, error))?;
                let named = FromFile::named(super::shown(path), subject);
                Ok(vacant.insert(named).clone())
            }
        }
    }

    /// A client presents its `chain` unless it has a `client_chain`.
    fn client_chain(&mut self, service: usize, link: &Spanned<ConfigTable>) -> Checked<Setting> {
        let FromFile { argument, value } = self.subject(service, &[], link)?;
        if !value.observed.is_empty() {
            let name = &self.estate.services[service].name;
            return Err(fault(
                link,
                format_args!("`{name}` needs a `client_chain`, as its `chain` is no file of certificates"),
            ));
        }
        self.setting(Key::ClientChain, vec![argument.into()], &Spanned::new(link.span(), "chain".into()))
    }
}

fn text<'a>(name: &Spanned<String>, value: &'a Value) -> Checked<&'a str> {
    let text = value.as_str().map(str::trim).filter(|text| !text.is_empty());
    text.ok_or_else(|| fault(name, format_args!("`{}` is a text in quotes", name.get_ref())))
}

fn required<'a>(table: &'a Spanned<ConfigTable>, kind: &str, key: &str) -> Checked<(&'a Spanned<String>, &'a str)> {
    let found = table.get_ref().iter().find(|(name, _)| same_name(name.get_ref(), key));
    let (name, value) = found.ok_or_else(|| fault(table, format_args!("this {kind} has no `{key}`")))?;
    Ok((name, text(name, value)?))
}
