//! The `analyze` command.

mod gate;
pub(crate) mod view;

use std::{
    collections::btree_map::{BTreeMap, Entry},
    path::PathBuf,
    sync::Arc,
};

pub(super) use gate::GateFlags;
use rayon::{iter::Either, prelude::*};

use super::{
    Status, emit,
    input::{self, Source},
    new_file::NewFile,
};
use crate::{
    base::{
        error::{Error, Result},
        units::Nanos,
    },
    explain::predicted::{CommonClients, UserLimit},
    live::probe,
    model::network::Trial,
    output::Medium,
    scenario::{Files, Key, Scenario, ScenarioFlags, Skipped, Subject},
    tasks::{
        analyze,
        analyze::{
            MerkleClients, Question,
            report::{Analysis, BadSource, Fleet, Gate},
        },
    },
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A file, - for standard input, a folder, host:port or a capture [default: the built-in chains]
    #[arg(value_name = "CHAIN")]
    chains: Vec<PathBuf>,
    /// Also probe the servers in this file: one to a line, as host, host:port or a URL, with an optional server name
    #[arg(long, value_name = "FILE")]
    hosts: Option<PathBuf>,
    /// The largest message or record that a client of yours can hold, as in modem=4kB; may be repeated
    #[arg(long, value_name = "[NAME=]BYTES")]
    limit: Vec<UserLimit>,
    /// With --app: how often a device reconnects, such as 15min, for the bytes a month
    #[arg(long, value_name = "TIME", requires = Key::App.name())]
    reconnect_every: Option<Nanos>,
    /// The shares of clients that take a landmark and a standalone Merkle Tree Certificate, as in 60%,10%
    #[arg(long, value_name = "PERCENT,PERCENT")]
    mtc_clients: Option<MerkleClients>,
    /// With --loss: the seed of the random losses, as in sweep
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// With --loss: which trial of that seed to draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    trial: u64,
    /// How long to wait for a live server
    #[arg(long, value_name = "TIME", default_value = "10s")]
    timeout: Nanos,
    #[command(flatten)]
    format: OutputFormat,
    /// Show all findings, fixes, sizes and assumptions
    #[arg(long, short, help_heading = "Output")]
    verbose: bool,
    /// Draw every packet, with the messages that it carries
    #[arg(long, help_heading = "Output", conflicts_with = "csv")]
    packets: bool,
    /// Also write a self-contained page
    #[arg(long, help_heading = "Output", value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, help_heading = "Output")]
    force: bool,
    /// Show what changed since this chain or server
    #[arg(long, help_heading = "Gate", value_name = "CHAIN")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    checks: GateFlags,
    #[command(flatten)]
    scenario: Box<ScenarioFlags>,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct OutputFormat {
    /// Print JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Print CSV, a row for each chain
    #[arg(long, help_heading = "Output")]
    csv: bool,
    /// Print Markdown, for a pull request
    #[arg(long, help_heading = "Output")]
    markdown: bool,
}

impl OutputFormat {
    fn medium(&self) -> Medium {
        if self.markdown { Medium::Markdown } else { Medium::Terminal }
    }
}

/// A source, and a question with its label.
type Case<'a> = (&'a Source, &'a (String, Question));

/// The work on each source.
struct Job {
    files: Files,
    /// One for each combination of the listed transports and clients, with the flags that set it apart.
    questions: Vec<(String, Question)>,
    timeout: Nanos,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let mut job = Job::new(&arguments)?;
    let question = &job.questions[0].1;
    let (mut sources, skipped) = input::sources(&arguments.chains, &job.files)?;
    if let Some(path) = &arguments.hosts {
        let hosts = probe::hosts(&job.files.read(path)?, question.scenario.tls.starttls);
        sources.extend(hosts.map_err(|error| error.at(path.display()))?.into_iter().map(Source::Server));
    }
    let page = arguments.html.as_deref().map(|path| NewFile::at(path, arguments.force)).transpose()?;
    // A folder is a fleet however few files it has, so that a script meets one shape of output.
    let is_one = matches!(&arguments.chains[..], [only] if !only.is_dir()) && arguments.hosts.is_none();
    match &sources[..] {
        [source] if is_one && !question.is_varied() => {
            let subject = source.subject(&job.files, &question.scenario, job.timeout)?;
            show_one(Job::on(source, subject, &job.questions[0], analyze::analyze)?, &arguments, page)
        }
        [] if question.is_varied() => Err(Error::usage("a list of transports, clients or servers needs a CHAIN")),
        [] => show_many(analyze::built_in(question)?, &arguments, page),
        _ if arguments.packets => Err(Error::usage("--packets draws one chain: name a single file or server")),
        _ => {
            let is_table = !arguments.format.json && !arguments.format.csv;
            job.questions.iter_mut().for_each(|(_, question)| question.hides_compression = is_table);
            let folder = matches!(&arguments.chains[..], [only] if only.is_dir()).then(|| arguments.chains[0].clone());
            show_many(Fleet { folder, ..job.on_all(&sources, skipped)? }, &arguments, page)
        }
    }
}

impl Job {
    fn new(arguments: &Arguments) -> Result<Self> {
        let files = arguments.scenario.files(input::TERMINAL)?;
        let variants = arguments.scenario.variants(&[Key::Transport, Key::Client, Key::Server], &files)?;
        let checks = arguments.checks.clone().or_from(&arguments.scenario.config(&files)?.gate)?;
        if checks.fail_on_regression && arguments.baseline.is_none() {
            return Err(Error::usage("--fail-on-regression needs --baseline"));
        }

        let shared = Question {
            scenario: Scenario::default(),
            trial: Trial { seed: arguments.seed, number: arguments.trial },
            limits: arguments.limit.clone(),
            clients: CommonClients::of(files.catalogue()),
            checks,
            baseline: None,
            merkle_clients: arguments.mtc_clients,
            variant: Vec::new(),
            reconnect_every: arguments.reconnect_every,
            wants_ladder: arguments.packets || arguments.html.is_some(),
            hides_compression: false,
            wants_distribution: arguments.html.is_some() || !arguments.format.json && !arguments.format.csv,
        };
        let old = arguments.baseline.as_ref().map(|old| input::one_source(old, &files)).transpose()?;
        // A server is asked once for each transport, and a file is read once.
        let mut baselines = BTreeMap::new();
        let mut questions = Vec::new();
        for variant in variants {
            let transport = matches!(old, Some(Source::Server(_))).then_some(variant.scenario.network.transport);
            if let (Some(old), Entry::Vacant(place)) = (&old, baselines.entry(transport)) {
                place.insert(old.subject(&files, &variant.scenario, arguments.timeout)?);
            }
            let (label, baseline) = (variant.label(), baselines.get(&transport).cloned());
            questions.push((
                label,
                Question { scenario: variant.scenario, variant: variant.own, baseline, ..shared.clone() },
            ));
        }
        questions[0].1.validate()?;
        let network = &questions[0].1.scenario.network;
        if !network.is_random() && network.drops.is_empty() && shared.trial != Trial::default() {
            emit::warning("--seed and --trial change nothing without --loss");
        }
        Ok(Self { files, questions, timeout: arguments.timeout })
    }

    fn on(
        source: &Source,
        subject: Arc<Subject>,
        (label, question): &(String, Question),
        analyze: fn(&str, &Arc<Subject>, &Question) -> Result<Analysis>,
    ) -> Result<Analysis> {
        let name = format!("{source} {label}").trim_end().to_owned();
        analyze(&name, &subject, question).map_err(|error| error.at(&name))
    }

    fn on_all(&self, sources: &[Source], skipped: Vec<Skipped>) -> Result<Fleet> {
        let cases: Vec<_> =
            sources.iter().flat_map(|source| self.questions.iter().map(move |it| (source, it))).collect();
        let progress = emit::progress(cases.len() as u64, "analyzing");
        let subject = |&(source, (_, it)): &Case<'_>| source.subject(&self.files, &it.scenario, self.timeout);
        let is_live = |source: &Source| matches!(source, Source::Server(_));
        let probed: Vec<_> = probe::pool(cases.iter().filter(|(source, _)| is_live(source)).count())?
            .install(|| cases.par_iter().with_max_len(1).map(|case| is_live(case.0).then(|| subject(case))).collect());
        let one = |(case, probed): (&Case<'_>, Option<Result<Arc<Subject>>>)| {
            let (source, question) = *case;
            let result = probed.unwrap_or_else(|| subject(case));
            let result = result.and_then(|subject| Self::on(source, subject, question, analyze::analyze_briefly));
            progress.inc(1);
            match result {
                Ok(analysis) => Either::Left(analysis),
                Err(error) => Either::Right(BadSource { source: source.to_string(), message: error.to_string() }),
            }
        };
        let (chains, errors) = cases.par_iter().zip(probed).partition_map(one);
        progress.finish_and_clear();
        Ok(analyze::fleet(chains, errors, skipped, &self.questions[0].1))
    }
}

fn show_one(mut analysis: Analysis, arguments: &Arguments, page: Option<NewFile>) -> Result<Status> {
    let written = page.map(|page| page.write(view::analysis(&analysis, Medium::Page).write(Medium::Page).as_bytes()));
    analysis.ladder.take_if(|_| !arguments.packets);
    let analysis = &analysis;
    match arguments.format {
        OutputFormat { json: true, .. } => emit::json(analysis),
        OutputFormat { csv: true, .. } => emit::data(|out| view::csv(std::slice::from_ref(analysis), &[], out)),
        _ if !arguments.verbose => emit::document(&view::brief(analysis), arguments.format.medium()),
        _ => emit::document(&view::analysis(analysis, arguments.format.medium()), arguments.format.medium()),
    }?;
    written.transpose()?;
    Ok(judged(analysis.gate.as_ref(), &arguments.format))
}

fn show_many(mut fleet: Fleet, arguments: &Arguments, page: Option<NewFile>) -> Result<Status> {
    let written = page.map(|page| page.write(view::fleet(&fleet, Medium::Page).write(Medium::Page).as_bytes()));
    if !arguments.packets {
        fleet.chains.iter_mut().for_each(|analysis| analysis.ladder = None);
    }
    let fleet = &fleet;
    // A pull request has room for a row for each of the user's chains.
    let is_brief = !arguments.verbose && !arguments.packets && (fleet.built_in || !arguments.format.markdown);
    match arguments.format {
        OutputFormat { json: true, .. } => emit::json(fleet),
        OutputFormat { csv: true, .. } => emit::data(|out| view::csv(&fleet.chains, &fleet.errors, out)),
        _ if is_brief => emit::document(&view::brief_fleet(fleet), arguments.format.medium()),
        _ => emit::document(&view::fleet(fleet, arguments.format.medium()), arguments.format.medium()),
    }?;
    written.transpose()?;
    if fleet.built_in && (arguments.format.json || arguments.format.csv) {
        emit::note("no CHAIN was given, so these are the built-in chains");
    }
    fleet.errors.iter().for_each(|error| emit::error(&error.message));
    let status = judged(fleet.gate.as_ref(), &arguments.format);
    Ok(if fleet.errors.is_empty() { status } else { Status::BadInput })
}

/// Output for a program usually goes to a file, so the reasons go to the log as well.
fn judged(gate: Option<&Gate>, format: &OutputFormat) -> Status {
    let failures = gate.map_or(&[][..], |gate| &gate.failures);
    if format.json || format.csv || format.markdown {
        failures.iter().for_each(|failure| emit::error(format_args!("gate failed: {failure}")));
        gate.and_then(Gate::caveat).inspect(|caveat| emit::warning(format_args!("the gate passed, and {caveat}")));
    }
    if failures.is_empty() { Status::Done } else { Status::CheckFailed }
}
