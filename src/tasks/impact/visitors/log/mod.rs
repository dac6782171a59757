//! Visitors from text, read as a stream. The first lines tell the form.
//!
//! `access`, `json` and `table` each turn `lines` into the `Cells` of `columns`. `row` reads their values.

mod access;
mod columns;
mod json;
mod lines;
mod number;
mod row;
mod table;

use std::{
    io::Read,
    net::{IpAddr, SocketAddr},
};

pub(crate) use columns::NamedColumn;
pub(crate) use number::DecimalMark;

use self::{
    columns::{Cells, Field, Naming},
    lines::Lines,
    number::Notation,
    row::{Fault, LogRow},
};
use super::{Kind, VisitorReader, agent::Visitor};
use crate::base::error::{Error, Result};

const NO_AGENT: &str = "it names no client: give --client, or a column of agents with --column user_agent=NAME";

/// One file on its way into the population.
struct LogReader<'a, 'b> {
    visitors: &'a mut VisitorReader<'b>,
    naming: Naming<'b>,
    notation: Notation,
    /// The fields that any row had, even if empty.
    seen: [bool; Field::ALL.len()],
}

impl VisitorReader<'_> {
    pub(super) fn log(&mut self, input: impl Read) -> Result<()> {
        let mut lines = Lines::new(input);
        let head = lines.head()?;
        let head: Vec<&str> = head.iter().map(|line| line.trim()).collect();
        let filled = || head.iter().filter(|line| !line.is_empty());
        // Rotation leaves empty files among the others.
        let Some(first) = filled().next() else { return Ok(()) };
        let (naming, options) = (Naming::new(&self.options.columns), self.options);
        let notation = Notation::Known(options.decimal_mark.unwrap_or(DecimalMark::Point));
        let mut reader = LogReader { visitors: self, naming, notation, seen: Default::default() };

        let entries = filled().filter(|line| access::is_entry(line)).count();
        if json::is_array(filled().copied()) {
            return Err(Error::input("it is one JSON array: `jq -c '.[]'` gives a line for each visitor"));
        } else if filled().filter(|line| line.starts_with('{') && json::is_object(line)).count() > entries {
            reader.json_lines(&head, lines)?;
        } else if filled().any(|line| line.starts_with(access::W3C_FIELDS)) {
            reader.w3c(lines)?;
        } else if entries * 2 >= filled().count() {
            reader.access_log(lines)?;
        } else if let Some(header) = table::Header::find(&lines.head()?, &mut reader.naming) {
            reader.table(header, lines)?;
        } else if entries > 0 {
            reader.access_log(lines)?;
        } else if filled().any(|line| json::is_object(line)) {
            reader.json_lines(&head, lines)?;
        } else {
            let start: String = first.chars().take(60).collect();
            return Err(Error::input(format!(
                "it is no log of a known form, and has no column user_agent, client or rtt_ms: name its own with \
                 --column user_agent=NAME. It starts with `{start}`"
            )));
        }
        reader.check_fields()
    }
}

impl LogReader<'_, '_> {
    fn check_fields(&self) -> Result<()> {
        let (options, has) = (self.visitors.options, |field: Field| self.seen[field as usize]);
        match options.columns.iter().find(|it| !has(it.column.field)) {
            _ if !self.seen.contains(&true) => Ok(()),
            Some(column) => Err(Error::input(format!("--column: no row has `{}`", column.name))),
            None if !has(Field::Agent) && !has(Field::Client) && options.clients.is_empty() => {
                Err(Error::input(NO_AGENT))
            }
            None => Ok(()),
        }
    }

    fn leave_out(&mut self, fault: &str, line: u64) {
        self.visitors.population.add_bad(fault, line);
    }

    fn row(&mut self, cells: &Cells, line: u64) -> Result<()> {
        cells.fields().for_each(|field| self.seen[field as usize] = true);
        match LogRow::of(cells, self.notation) {
            Ok(row) if row.count > 0 => self.add(cells, &row),
            Ok(_) => {}
            Err(Fault::OfRow(fault)) => self.leave_out(fault, line),
            // Leaving out only the rows with three decimals, or with thousands, would bend the result.
            Err(Fault::TwoReadings(text)) => {
                let advice = "its mark may be a decimal one or group thousands: give --decimal-mark point or comma";
                return Err(Error::input(advice).at(format_args!("line {line}: `{text}`")));
            }
        }
        Ok(())
    }

    fn add(&mut self, cells: &Cells, row: &LogRow) {
        let VisitorReader { agents, population, options, .. } = &mut *self.visitors;
        population.has_requests |= row.is_request;
        // Many logs call the visitor's address its client.
        let is_address = |text: &str| text.parse::<IpAddr>().is_ok() || text.parse::<SocketAddr>().is_ok();
        let client = cells.text(Field::Client).filter(|text| !is_address(text));
        let text = cells.text(Field::Agent).or(client);
        let named = client.and_then(|name| agents.of_name(name, population));
        let visitor = match (named, text) {
            (Some(client), _) => Visitor::Known(client, None),
            (None, Some(agent)) => agents.of_agent(agent, population),
            // A request without the header is not from the clients that the user has in mind.
            (None, None) if options.clients.is_empty() || row.is_request && cells.has(Field::Agent) => Visitor::Unknown,
            (None, None) => {
                for program in &options.clients {
                    let kind = Kind { client: population.place(program.clone()), ..row.kind };
                    population.cohorts.add(kind, row.path, row.count as f64 / options.clients.len() as f64);
                }
                return;
            }
        };
        match visitor {
            Visitor::Known(client, tcp) => {
                return population.cohorts.add(Kind { client, tcp, ..row.kind }, row.path, row.count as f64);
            }
            Visitor::Undecided(title, reason) => {
                let sum = population.undecided.entry((title, reason)).or_default();
                *sum = sum.saturating_add(row.count);
            }
            Visitor::Unknown => {}
        }
        population.add_unknown(text.unwrap_or_default(), row.count);
    }
}
