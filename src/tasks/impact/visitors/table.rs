//! CSV, TSV and JSON Lines, read as a stream.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    io::{BufRead, BufReader, Cursor, Read},
};

use csv::{ReaderBuilder, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use super::{
    Population,
    agent::Agents,
    cells::{Commas, LogColumn, LogRow},
};
use crate::base::error::{Error, Result};

/// The header is looked for in this many bytes.
const HEAD: u64 = 1 << 16;
/// A JSON line may have this many.
const LONGEST_LINE: u64 = 1 << 20;
const SEPARATORS: [(u8, Commas); 4] =
    [(b',', Commas::Thousands), (b';', Commas::Decimal), (b'\t', Commas::Either), (b'|', Commas::Either)];
const NO_RTT: &str = "it has no column rtt_ms";
const NO_AGENT: &str = "it has no column user_agent or client: add one, or give --client";

/// What the rows go into.
struct LogReader<'a, 'c> {
    agents: &'a mut Agents<'c>,
    population: &'a mut Population,
    commas: Commas,
}

pub(super) fn read(input: impl Read, agents: &mut Agents, population: &mut Population) -> Result<()> {
    let mut text = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(input);
    let mut head = Vec::new();
    text.by_ref().take(HEAD).read_to_end(&mut head)?;
    let mut reading = LogReader { agents, population, commas: Commas::Either };
    if head.trim_ascii_start().starts_with(b"{") {
        return reading.json_lines(Cursor::new(head).chain(text));
    }
    if head.trim_ascii_start().strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{")) {
        return Err(Error::input("it is one JSON array: `jq -c '.[]'` gives a line for each visitor"));
    }
    let table = |separator| {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        builder
    };
    // A title or notes may stand above the header.
    let header = |(separator, commas)| {
        let mut records =
            table(separator).from_reader(&head[..]).into_records().map_while(|record| record.ok()).enumerate();
        let (place, header) =
            records.find(|(_, record)| columns(record).iter().any(|it| matches!(it.1, LogColumn::Rtt(_))))?;
        Some((separator, commas, place, columns(&header), header.len()))
    };
    let found = SEPARATORS.into_iter().filter_map(header).max_by_key(|found| found.3.len());
    let (separator, commas, place, columns, width) = found.ok_or_else(|| Error::input(NO_RTT))?;
    if !columns.iter().any(|it| matches!(it.1, LogColumn::Agent | LogColumn::Client))
        && reading.agents.fallback.is_none()
    {
        return Err(Error::input(NO_AGENT));
    }
    reading.commas = commas;
    let (mut reader, mut record) = (table(separator).from_reader(Cursor::new(head).chain(text)), StringRecord::new());
    for number in 0.. {
        if !reader.read_record(&mut record).map_err(Error::input)? {
            break;
        }
        let line = record.position().map_or(0, csv::Position::line);
        if number <= place || record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        } else if record.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
            reading
                .population
                .add_bad("it has more cells than the header: quote a cell that holds the separator", line);
        } else {
            reading.row(columns.iter().map(|&(index, column)| (column, record.get(index).unwrap_or_default())), line);
        }
    }
    Ok(())
}

fn columns(header: &StringRecord) -> Vec<(usize, LogColumn)> {
    header.iter().enumerate().filter_map(|(index, name)| Some((index, LogColumn::named(name)?))).collect()
}

impl LogReader<'_, '_> {
    fn json_lines(&mut self, input: impl Read) -> Result<()> {
        let (mut input, mut line) = (BufReader::with_capacity(1 << 16, input), String::new());
        let mut known: FxHashMap<String, Option<LogColumn>> = FxHashMap::default();
        for number in 1.. {
            line.clear();
            match input.by_ref().take(LONGEST_LINE).read_line(&mut line)? as u64 {
                0 => break,
                LONGEST_LINE => return Err(Error::limit(format!("line {number} is longer than the limit of 1 MiB"))),
                _ if line.trim().is_empty() => continue,
                _ => {}
            }
            let Ok(object) = serde_json::from_str::<BTreeMap<&str, &RawValue>>(line.trim_start_matches('\u{feff}'))
            else {
                self.population.add_bad("it is no JSON object", number);
                continue;
            };
            let cell = |(key, value): (&str, _)| {
                let column = known.get(key).copied().unwrap_or_else(|| LogColumn::named(key));
                if known.len() < 1_000 && !known.contains_key(key) {
                    known.insert(key.into(), column);
                }
                Some((column?, text_of(value)))
            };
            let cells: Vec<(LogColumn, Cow<str>)> = object.into_iter().filter_map(cell).collect();
            self.row(cells.iter().map(|(column, text)| (*column, &**text)), number);
        }
        let has = |wanted: fn(&LogColumn) -> bool| known.values().flatten().any(wanted);
        match (has(|it| matches!(it, LogColumn::Rtt(_))), has(|it| matches!(it, LogColumn::Agent | LogColumn::Client)))
        {
            (false, _) => Err(Error::input(NO_RTT)),
            (_, false) if self.agents.fallback.is_none() => Err(Error::input(NO_AGENT)),
            _ => Ok(()),
        }
    }

    fn row<'t>(&mut self, cells: impl Iterator<Item = (LogColumn, &'t str)>, line: u64) {
        let (mut row, mut agent) = (LogRow::default(), ("", false));
        for (column, text) in cells.map(|(column, text)| (column, text.trim())) {
            match column {
                LogColumn::Client if !text.is_empty() => agent = (text, true),
                LogColumn::Agent if !agent.1 => agent = (text, false),
                _ => {}
            }
            if let Err(fault) = row.take(column, text, self.commas) {
                return self.population.add_bad(fault, line);
            }
        }
        let (Some(rtt), count) = (row.rtt, row.count.unwrap_or(1)) else {
            return self.population.add_bad("it has no RTT", line);
        };
        match self.agents.find(agent.0, agent.1, self.population) {
            _ if count == 0 => {}
            Some((client, tcp)) => self.population.add(super::Kind { client, tcp, ..row.kind }, rtt, count),
            None => self.population.add_unknown(agent.0, count),
        }
    }
}

fn text_of(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => "".into(),
        quoted if quoted.contains('\\') => serde_json::from_str::<String>(quoted).unwrap_or_default().into(),
        plain => plain.trim_matches('"').into(),
    }
}
