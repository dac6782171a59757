//! The `learn` command.

use std::{ffi::OsString, net::SocketAddr, path::PathBuf, sync::Arc};

use indicatif::ProgressBar;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Status, emit, input, interrupt::Uninterrupted, new_file::NewFile};
use crate::{
    base::{
        error::{Error, Result},
        text::listed,
        units::Nanos,
    },
    live::learn::{self, Answer, LearnRequest, Reached, User},
    model::network::Side,
    output::{Block, Document, Medium, Text},
    scenario::Files,
    tasks::Versions,
    tls::{
        StartTls,
        program::{Catalogue, Description, Facts, Program},
    },
};

const PLACEHOLDERS: &str = "\
COMMAND is run once for each trial. In it,
  {port} is a port on loopback, whose name is localhost;
  {roots} is a file of the roots to trust;
  {chain} and {key} are the program's own: a server needs them, and a client may present them;
  {second_chain} and {second_key} are a server's second chain, and the first again while it has only one.

  certflight learn client --name my-curl --out curl.toml -- curl --cacert {roots} https://localhost:{port}/";

#[derive(clap::Args)]
#[command(after_help = PLACEHOLDERS)]
pub(super) struct Arguments {
    /// client or server
    role: Side,
    /// What --client or --server will call it
    #[arg(long, value_name = "NAME[@VERSION]")]
    name: String,
    /// The file of programs to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    /// A known program that it resembles: only the differences are written, and what is not tried is assumed to match
    #[arg(long, value_name = "NAME[@VERSION]")]
    like: Option<String>,
    /// Its TLS library, which is used in the same way, such as openssl@3.5
    #[arg(long, value_name = "NAME[@VERSION]")]
    library: Option<String>,
    /// What was run, to be shown beside the values
    #[arg(long, value_name = "TEXT")]
    source: Option<String>,
    /// Further programs, for --like and --library
    #[arg(long, value_name = "FILE")]
    programs: Vec<PathBuf>,
    /// Wait at this address for a phone or a device to connect, in place of COMMAND
    #[arg(long, value_name = "ADDRESS", conflicts_with = "command")]
    listen: Option<SocketAddr>,
    /// What a server speaks before TLS: smtp, imap or postgres
    #[arg(long, value_name = "PROTOCOL")]
    starttls: Option<StartTls>,
    /// How long to wait for each connection [default: 10s; with --listen, 300s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Nanos>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[arg(last = true, value_name = "COMMAND", required_unless_present = "listen")]
    command: Vec<OsString>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct LearnReport {
    #[serde(flatten)]
    versions: Versions,
    name: String,
    role: Side,
    answers: Vec<Answer>,
    /// The program of `--like` and `--library`, and the keys in which this one differs from it, apart from its errors.
    base: Option<String>,
    differences: Option<Vec<String>>,
    facts: Facts,
}

/// The user of this process.
struct Console {
    spinner: ProgressBar,
    guard: Uninterrupted,
}

impl User for Console {
    fn progress(&self, question: &str) {
        if self.spinner.is_hidden() {
            emit::note(format_args!("trying {question}"));
        }
        self.spinner.set_message(format!("trying {question}"));
    }

    fn tell(&self, sentence: &str) {
        self.spinner.suspend(|| emit::note(sentence));
    }

    fn has_interrupted(&self) -> bool {
        self.guard.is_waiting()
    }
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let mut files = Files::new(input::TERMINAL, None)?;
    arguments.programs.iter().try_for_each(|path| files.add_programs(path))?;
    let (mut description, base) = (arguments.description()?, arguments.base(files.catalogue())?);
    let reached = match (arguments.listen, arguments.role, arguments.starttls) {
        (Some(_), Side::Server, _) => {
            return Err(Error::usage("--listen is for a client: `certflight analyze HOST` probes a server"));
        }
        (_, Side::Client, Some(StartTls::Smtp | StartTls::Imap)) => {
            return Err(Error::usage("a client of SMTP or IMAP must be set to start with TLS"));
        }
        (Some(address), ..) => Reached::Listening(address),
        (None, ..) => Reached::Command(arguments.command.clone()),
    };
    if base.is_some() {
        files.catalogue().clone().with(description.to_toml()?.as_bytes())?;
    }
    let out = NewFile::at(&arguments.out, arguments.force)?;
    let console = Console { spinner: ProgressBar::new_spinner(), guard: Uninterrupted::begin() };
    let timeout = arguments.timeout.unwrap_or(Nanos::secs(if arguments.listen.is_some() { 300 } else { 10 }));
    let learned = learn::learn(&LearnRequest {
        role: arguments.role,
        reached,
        base: base.clone(),
        starttls: arguments.starttls,
        timeout,
        user: &console,
    });
    console.spinner.finish_and_clear();
    drop(console);

    let learned = learned?;
    let source = arguments.source.clone().unwrap_or_else(|| "A run of `certflight learn`".into());
    let on = base.iter().flat_map(|base| &base.library).map(|library| library.name.clone()).collect();
    let facts = Facts { source, on, ..learned.facts };
    description.facts = vec![facts.clone()];
    let text = description.to_toml()?;
    files.catalogue().clone().with(text.as_bytes())?;
    out.write(text.as_bytes())?;
    let report = LearnReport {
        versions: Versions::CURRENT,
        name: description.spelling(),
        role: arguments.role,
        answers: learned.answers,
        differences: base.as_ref().map(|_| keys_of(&facts)),
        base: base.map(|base| base.to_string()),
        facts,
    };
    if arguments.json {
        emit::json(&report)
    } else {
        emit::document(&document(&report, &arguments), Medium::Terminal)
    }?;
    Ok(Status::Done)
}

impl Arguments {
    fn description(&self) -> Result<Description> {
        let (name, version) = self.name.split_once('@').unwrap_or((&self.name, "1"));
        Description::check_name(name).map_err(|cause| Error::usage(cause).at("--name"))?;
        let version = version.parse().map_err(|cause| Error::usage(cause).at("--name"))?;
        let (like, library) = (self.like.clone(), self.library.clone());
        Ok(Description { name: name.into(), version, roles: vec![self.role], like, library, ..Description::default() })
    }

    /// What the entry comes to without facts of its own.
    fn base(&self, catalogue: &Catalogue) -> Result<Option<Arc<Program>>> {
        let spelling = Vec::from_iter(self.like.iter().chain(&self.library).map(String::as_str)).join("+");
        if self.like.iter().chain(&self.library).any(|it| it.contains('+')) {
            return Err(Error::usage("give a program with --like, and its library with --library"));
        }
        let base = (!spelling.is_empty()).then(|| catalogue.find(&spelling)).transpose().map_err(Error::usage)?;
        Ok(base.map(Arc::new))
    }
}

fn keys_of(facts: &Facts) -> Vec<String> {
    let Ok(Value::Object(values)) = serde_json::to_value(facts) else { return Vec::new() };
    let is_value = |key: &String| !["source", "capture", "role", "on", "is_learned", "errors"].contains(&key.as_str());
    values.into_iter().map(|(key, _)| key).filter(is_value).collect()
}

fn document(report: &LearnReport, arguments: &Arguments) -> Document {
    let (name, role, file) = (&arguments.name, report.role, arguments.out.display());
    let terms = |measured: bool| {
        let own = report.answers.iter().filter(|answer| answer.measured == measured);
        [Block::Terms(own.map(|answer| (answer.question.into(), answer.text.clone())).collect())]
    };
    let comparison = report.base.as_ref().zip(report.differences.as_ref()).map(|(base, keys)| match keys.is_empty() {
        true => format!("It matches {base} in all that was tried."),
        false => format!("It differs from {base} in {}.", listed(keys)),
    });
    let rest = report.base.as_ref().map_or("Unknown".into(), |base| format!("Assumed to match {base}"));
    Document {
        command: "learn",
        verdict: format!("The {role} is described in {file}: use it with --programs {file} --{role} {name}.").into(),
        lead: comparison.into_iter().map(Text::from).collect(),
        body: vec![Block::section("Measured", terms(true)), Block::section(rest, terms(false))],
        ..Document::default()
    }
}
