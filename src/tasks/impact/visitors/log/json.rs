//! JSON Lines, as Caddy, Cloudflare's Logpush and nginx's `escape=json` write them.

use std::{borrow::Cow, collections::BTreeMap, io::Read};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    LogReader,
    columns::{Cells, Column, Field, Form},
    lines::Lines,
    row::WITHOUT_TLS,
};
use crate::base::error::Result;

/// Objects inside more than this many others are not searched.
const MAX_DEPTH: usize = 5;

/// It is copied only if it has an escape.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct JsonText<'a>(#[serde(borrow)] Cow<'a, str>);

type Object<'a> = BTreeMap<JsonText<'a>, &'a RawValue>;

/// A journal, a container's runtime or Caddy's console format may put words before it.
fn object(line: &str) -> Option<Object<'_>> {
    serde_json::from_str(&line[line.find('{')?..]).ok()
}

pub(super) fn is_object(line: &str) -> bool {
    object(line).is_some()
}

pub(super) fn is_array<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    lines.flat_map(str::chars).filter(|c| !c.is_whitespace()).take(2).eq(['[', '{'])
}

/// A header's values are a list, of which the first counts.
fn text_of(value: &RawValue) -> Cow<'_, str> {
    let first = || serde_json::from_str::<Vec<JsonText>>(value.get()).ok()?.into_iter().next();
    match value.get().as_bytes()[0] {
        b'"' => serde_json::from_str::<JsonText>(value.get()).map_or(value.get().into(), |text| text.0),
        b'[' => first().map_or("".into(), |text| text.0),
        _ => value.get().into(),
    }
}

impl LogReader<'_, '_> {
    pub(super) fn json_lines(&mut self, head: &[&str], mut lines: Lines<impl Read>) -> Result<()> {
        // Caddy leaves out `request.tls` for plain HTTP, but a filter may have taken it from every entry.
        let is_of_caddy = |cells: &Cells| cells.text(Field::Logger).is_some_and(|it| it.starts_with("http.log."));
        let mut logs_tls = false;
        for cells in head.iter().filter_map(|line| self.json_cells(line)) {
            logs_tls |= is_of_caddy(&cells) && cells.has(Field::Tls);
        }
        while let Some((number, line)) = lines.next()? {
            let Some(mut cells) = self.json_cells(&line) else {
                if !line.trim().is_empty() {
                    self.leave_out("it is no JSON object", number);
                }
                continue;
            };
            if is_of_caddy(&cells) && !self.naming.names(Field::Agent) {
                cells.put(Column::fixed(Field::Agent, Form::Plain), "");
            }
            if logs_tls && is_of_caddy(&cells) && !cells.has(Field::Tls) {
                self.leave_out(WITHOUT_TLS, number);
            } else if cells.columns().any(Column::is_of_visitor) || cells.has(Field::Request) {
                self.row(&cells, number)?;
            } else {
                self.leave_out("it has no key user_agent, client or rtt_ms: name its own with --column", number);
            }
        }
        Ok(())
    }

    fn json_cells<'a>(&mut self, line: &'a str) -> Option<Cells<'a>> {
        let mut cells = Cells::default();
        self.gather(object(line)?, &mut String::new(), 0, &mut cells);
        Some(cells)
    }

    /// A value's name is its `path` of keys.
    fn gather<'a>(&mut self, object: Object<'a>, path: &mut String, depth: usize, cells: &mut Cells<'a>) {
        let length = path.len();
        for (JsonText(key), value) in object {
            path.push_str(&key);
            if !value.get().starts_with('{') {
                self.naming.columns(path).iter().for_each(|&column| cells.put(column, text_of(value)));
            } else if let Some(inner) = self::object(value.get()).filter(|_| depth < MAX_DEPTH) {
                self.gather(inner, path, depth + 1, cells);
            }
            path.truncate(length);
        }
    }
}
