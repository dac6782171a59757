//! Access logs whose fields stand between spaces or tabs.

use std::io::Read;

use super::{
    LogReader,
    columns::{Cells, Column, Field, Form},
    lines::Lines,
};
use crate::base::error::Result;

/// The line that names the fields of a W3C extended log, such as CloudFront's.
pub(super) const W3C_FIELDS: &str = "#Fields:";

const AGENT: Column = Column::fixed(Field::Agent, Form::Plain);
const REQUEST_LINE: Column = Column::fixed(Field::Protocol, Form::Plain);
const REQUEST: Column = Column::fixed(Field::Request, Form::Plain);
const TLS: Column = Column::fixed(Field::Tls, Form::EmptyWithoutTls);
const RESUMED: Column = Column::fixed(Field::Resumed, Form::Plain);

#[derive(Clone, Copy, PartialEq)]
enum Enclosure {
    None,
    Quotes,
    Brackets,
}

/// The fields of a line, without what encloses them.
struct Entry<'a> {
    fields: Vec<(Enclosure, &'a str)>,
    /// Whether it ends inside a field, which is then not among them.
    is_cut: bool,
}

pub(super) fn is_entry(line: &str) -> bool {
    Entry::of(line).cells().is_some()
}

impl<'a> Entry<'a> {
    fn of(line: &'a str) -> Self {
        let (mut fields, mut rest) = (Vec::with_capacity(16), line.trim_ascii());
        while let Some(&first) = rest.as_bytes().first() {
            let bare_end = |from: usize| memchr::memchr2(b' ', b'\t', &rest.as_bytes()[from..]).map(|at| from + at);
            let (enclosure, text, end) = match (first, first.eq(&b'[').then(|| rest.find(']')).flatten()) {
                (b'"', _) => {
                    let Some(end) = closing_quote(rest) else { return Self { fields, is_cut: true } };
                    (Enclosure::Quotes, &rest[1..end], end + 1)
                }
                // An IPv6 address has its port after the bracket.
                (_, Some(end)) => (Enclosure::Brackets, &rest[1..end], bare_end(end).unwrap_or(rest.len())),
                _ => {
                    let end = bare_end(0).unwrap_or(rest.len());
                    (Enclosure::None, &rest[..end], end)
                }
            };
            fields.push((enclosure, text));
            rest = rest[end..].trim_ascii_start();
        }
        Self { fields, is_cut: false }
    }

    fn text(&self, place: usize) -> Option<&'a str> {
        self.fields.get(place).map(|&(_, text)| text)
    }

    /// With the place where further fields may begin.
    fn cells(&self) -> Option<(Cells<'a>, usize)> {
        self.of_load_balancer().map(|cells| (cells, self.fields.len())).or_else(|| self.of_web_server())
    }

    /// The places are from "Access log entries" in AWS's guides to its Classic, Application and Network Load Balancers.
    fn of_load_balancer(&self) -> Option<Cells<'a>> {
        let is_time = |it: &str| it.len() >= 19 && it.as_bytes()[4] == b'-' && it.as_bytes()[10] == b'T';
        let is_quoted = |place: usize| self.fields.get(place).is_some_and(|it| it.0 == Enclosure::Quotes);
        let mut cells = Cells::default();
        match (0..3).find(|&place| self.fields.get(place).is_some_and(|it| it.0 == Enclosure::None && is_time(it.1)))? {
            2 if self.text(0)? == "tls" => {
                // It logs connections, and has no version for one whose handshake failed.
                cells.put(Column::fixed(Field::Tls, Form::Plain), self.text(15).map(|it| it.replace('-', "none"))?);
            }
            // An Application Load Balancer has its type first, and then the fields of a Classic one.
            time @ (0 | 1) if is_quoted(time + 11) && is_quoted(time + 12) => {
                cells.put(REQUEST, "");
                cells.put(REQUEST_LINE, self.text(time + 11)?);
                cells.put(AGENT, self.text(time + 12)?);
                cells.put(TLS, self.text(time + 14)?);
                cells.put(RESUMED, if self.text(19) == Some("session-reused") { "true" } else { "" });
            }
            _ => return None,
        }
        Some(cells)
    }

    /// The combined format of nginx and Apache, and Envoy's default one, have the time in brackets and the request in
    /// quotes. The agent is the second of the next two quoted fields in a row, after Referer or X-Forwarded-For.
    fn of_web_server(&self) -> Option<(Cells<'a>, usize)> {
        let is_time = |it: &(Enclosure, &str)| it.0 == Enclosure::Brackets && it.1.matches(':').nth(1).is_some();
        let is_quoted = |&place: &usize| self.fields[place].0 == Enclosure::Quotes;
        let request = (self.fields.iter().position(is_time)?..self.fields.len()).find(is_quoted)?;
        let agent = (request + 2..self.fields.len()).find(|place| is_quoted(place) && is_quoted(&(place - 1)));
        if agent.is_none() && (self.is_cut || request + 1 == self.fields.len()) {
            return None;
        }
        let mut cells = Cells::default();
        cells.put(REQUEST, "");
        cells.put(REQUEST_LINE, self.text(request)?);
        agent.iter().for_each(|&place| cells.put(AGENT, self.fields[place].1));
        Some((cells, agent.unwrap_or(request) + 1))
    }
}

/// Apache escapes a quote with a backslash, and nginx writes `\x22`. One in the middle of a word ends nothing either.
fn closing_quote(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'"', bytes).skip(1).find(|&at| {
        let backslashes = bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        backslashes % 2 == 0 && bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace)
    })
}

impl LogReader<'_, '_> {
    pub(super) fn access_log(&mut self, mut lines: Lines<impl Read>) -> Result<()> {
        let by_place = self.naming.by_place();
        while let Some((number, line)) = lines.next()? {
            let entry = Entry::of(&line);
            let Some((mut cells, further)) = entry.cells() else {
                if !line.trim().is_empty() {
                    self.leave_out("it is not a complete entry of an access log", number);
                }
                continue;
            };
            for &(_, text) in &entry.fields[further..] {
                if let Some((name, value)) = text.split_once('=') {
                    // A bare `rtt` has no unit, and must not cost the row.
                    let is_read = |it: &Column| (it.field, it.form) != (Field::Rtt, Form::Plain);
                    let columns = self.naming.columns(name).iter().copied().filter(is_read);
                    columns.for_each(|column| cells.put(column, value.trim_matches('"')));
                }
            }
            // A visitor chooses what stands in quotes up to the agent.
            let own =
                entry.fields.iter().enumerate().filter(|&(place, it)| place >= further || it.0 == Enclosure::None);
            let mut values = own.map(|(_, &(_, text))| text.rsplit('=').next().unwrap_or(text).trim_matches('"'));
            values.find(|text| text.starts_with("TLSv1")).into_iter().for_each(|text| cells.put(TLS, text));
            by_place.iter().for_each(|&(place, it)| entry.text(place).into_iter().for_each(|text| cells.put(it, text)));
            self.row(&cells, number)?;
        }
        Ok(())
    }

    /// Files that were joined name their fields again, and may name others.
    pub(super) fn w3c(&mut self, mut lines: Lines<impl Read>) -> Result<()> {
        let mut header: Vec<Vec<Column>> = Vec::new();
        while let Some((number, line)) = lines.next()? {
            let line = line.trim();
            if let Some(names) = line.strip_prefix(W3C_FIELDS) {
                header = names.split_whitespace().map(|name| self.naming.columns(name).to_vec()).collect();
            }
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let fields: Vec<&str> = line.split(if line.contains('\t') { '\t' } else { ' ' }).collect();
            if fields.len() != header.len() {
                self.leave_out("it does not have the fields that #Fields names", number);
                continue;
            }
            let mut cells = Cells::default();
            cells.put(REQUEST, "");
            header.iter().zip(fields).for_each(|(own, text)| own.iter().for_each(|&column| cells.put(column, text)));
            self.row(&cells, number)?;
        }
        Ok(())
    }
}
