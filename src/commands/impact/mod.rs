//! The `impact` command.

mod view;

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
};

use super::{Status, emit, input, new_file::NewFile};
use crate::{
    base::error::Result,
    live::probe,
    model::network::Side,
    output::Medium,
    scenario::{Files, Key, Scenario, ScenarioFlags, Setting, files_in, shown},
    tasks::{
        impact,
        impact::visitors::{DecimalMark, NamedColumn, Population, ReadOptions, VisitorReader},
        replay::AddressFilter,
    },
    tls::program::Catalogue,
};

#[derive(clap::Args)]
#[command(after_help = "Repeat --to to compare changes.")]
pub(super) struct Arguments {
    /// A file, - for standard input, host:port or a capture
    #[arg(value_name = "CHAIN")]
    chain: PathBuf,
    /// Further files of visitors, as the shell gives for --visitors access.log*
    #[arg(value_name = "FILE", requires = "visitors")]
    more_visitors: Vec<PathBuf>,
    /// An access log, a table, a capture or a folder of them, plain or gzipped [default: an assumed mix]
    #[arg(long, value_name = "FILE")]
    visitors: Vec<PathBuf>,
    /// Where a table or JSON has a field, by name or number, as in user_agent=http.ua or rtt_us=10
    #[arg(long, value_name = "FIELD=NAME", requires = "visitors")]
    column: Vec<NamedColumn>,
    /// point or comma, where a table's numbers do not show it
    #[arg(long, value_name = "MARK", requires = "visitors", hide_short_help = true)]
    decimal_mark: Option<DecimalMark>,
    /// From a capture, only the connections to this server
    #[arg(long, value_name = "IP[:PORT]", value_delimiter = ',', requires = "visitors")]
    address: Vec<AddressFilter>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    scenario: Box<ScenarioFlags>,
}

pub(super) fn run(arguments: Arguments) -> Result<Status> {
    let files = arguments.scenario.files(input::TERMINAL)?;
    let (mut targets, mut clients, mut settings) = (Vec::new(), Vec::new(), Vec::new());
    for setting in arguments.scenario.with_several(&[Key::To, Key::Client], &files)? {
        match &setting {
            Setting::To(_) => targets.push(setting),
            Setting::Client(client) => {
                client.value.check_role(Side::Client)?;
                clients.push(client.value.clone());
                settings.push(setting);
            }
            _ => settings.push(setting),
        }
    }
    let scenario = Scenario::default().with(&settings);
    impact::check(&scenario, &targets)?;
    if clients.is_empty() {
        clients.extend(scenario.programs[Side::Client].clone());
    }
    let (source, logs) = (input::one_source(&arguments.chain, &files)?, arguments.logs(&files)?);
    let page = arguments.html.as_deref().map(|path| NewFile::at(path, arguments.force)).transpose()?;

    let subject = source.subject(&files, &scenario, probe::TIMEOUT)?;
    let population = if logs.is_empty() {
        Population::assumed(files.catalogue(), &scenario, &clients)?
    } else {
        let Arguments { column: columns, decimal_mark, address: addresses, .. } = arguments;
        read(&logs, files.catalogue(), &ReadOptions { clients, columns, decimal_mark, addresses })?
    };
    let report = impact::impact(source.to_string(), &subject, &scenario, &targets, population)?;
    let written = page.map(|page| page.write(view::document(&report, Medium::Page).write(Medium::Page).as_bytes()));
    if arguments.json {
        emit::json(&report)
    } else {
        emit::document(&view::document(&report, Medium::Terminal), Medium::Terminal)
    }?;
    written.transpose()?;
    Ok(Status::Done)
}

impl Arguments {
    /// The files of visitors, each once.
    fn logs(&self, files: &Files) -> Result<Vec<PathBuf>> {
        let (mut logs, mut seen) = (Vec::new(), BTreeSet::new());
        for path in self.visitors.iter().chain(&self.more_visitors) {
            logs.extend(if path.is_dir() { files_in(path)? } else { vec![path.clone()] });
        }
        logs.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
        logs.iter().for_each(|path| files.note_input(path));
        Ok(logs)
    }
}

fn read(paths: &[PathBuf], catalogue: &Catalogue, options: &ReadOptions) -> Result<Population> {
    let progress = emit::progress(paths.iter().flat_map(|path| path.metadata()).map(|it| it.len()).sum(), "reading");
    let mut reader = VisitorReader::new(catalogue, options);
    for path in paths {
        let mut read = || {
            let source = if path == Path::new("-") { input::standard_input()? } else { Box::new(File::open(path)?) };
            reader.read(path.display().to_string(), progress.wrap_read(source))
        };
        read().map_err(|error| error.at(shown(path)))?;
    }
    progress.finish_and_clear();
    reader.finish().map_err(|error| if let [only] = paths { error.at(only.display()) } else { error.at("--visitors") })
}
