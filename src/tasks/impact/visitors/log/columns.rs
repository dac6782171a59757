//! What a column holds, by its name: ours, a server's own, or one that the user gives.

use std::{borrow::Cow, str::FromStr};

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;

use crate::base::{text::named_enum, units::Nanos};

/// The bytes of a column's name, and how many names are remembered at a time.
const MAX_NAME: usize = 200;
const MAX_KNOWN: usize = 10_000;

named_enum! {
    Field {
        Agent = "user_agent",
        Client = "client",
        Rtt = "rtt",
        Count = "count",
        Mss = "mss",
        Loss = "loss",
        Transport = "transport",
        Tls = "tls",
        Resumed = "resumed",
        /// A request line, or its last word.
        Protocol = "protocol",
        /// Anything else that only a request has.
        Request = "request",
        /// The part of Caddy that wrote the entry.
        Logger = "logger",
    }
}

/// How a column's values differ from others of their field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// Bare numbers are of this unit.
    Unit(Nanos),
    PercentEncoded,
    /// A count of requests.
    Requests,
    /// A request that has no value here came without TLS.
    EmptyWithoutTls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Column {
    pub(super) field: Field,
    pub(super) form: Form,
    /// Of two columns of one field, the lower holds.
    rank: usize,
}

const MILLIS: Form = Form::Unit(Nanos::millis(1));
pub(super) const MICROS: Form = Form::Unit(Nanos::micros(1));

/// Names without case and punctuation, ours first. The others are nginx's variables, the fields of Cloudflare's dataset
/// `http_requests` and of CloudFront's standard logs, and the keys that Caddy's `LoggableHTTPRequest` writes.
const NAMES: [(&str, Field, Form); 17] = [
    ("useragent httpuseragent clientrequestuseragent requestheadersuseragent agent ua", Field::Agent, Form::Plain),
    ("csuseragent", Field::Agent, Form::PercentEncoded),
    ("client", Field::Client, Form::Plain),
    ("rttms clienttcprttms", Field::Rtt, MILLIS),
    ("rttus rttµs rttμs tcpinfortt", Field::Rtt, MICROS),
    ("rtt", Field::Rtt, Form::Plain),
    ("count connections", Field::Count, Form::Plain),
    ("requests hits", Field::Count, Form::Requests),
    ("mss mssbytes", Field::Mss, Form::Plain),
    ("loss losspercent", Field::Loss, Form::Plain),
    ("transport", Field::Transport, Form::Plain),
    ("tls tlsversion clientsslprotocol requesttlsversion", Field::Tls, Form::Plain),
    ("sslprotocol", Field::Tls, Form::EmptyWithoutTls),
    ("resumed resumption sslsessionreused requesttlsresumed", Field::Resumed, Form::Plain),
    (
        "serverprotocol clientrequestprotocol csprotocolversion requestproto request protocol",
        Field::Protocol,
        Form::Plain,
    ),
    ("status scstatus method requestmethod uri requesturi url clientrequestuseragent", Field::Request, Form::Plain),
    ("logger", Field::Logger, Form::Plain),
];

/// `--column FIELD=NAME`.
#[derive(Clone, Debug)]
pub(crate) struct NamedColumn {
    pub(super) column: Column,
    /// In a header, the keys of a path in JSON with points between them, or a place counted from 1.
    pub(super) name: String,
}

/// The names that hold for one file.
pub(super) struct Naming<'a> {
    named: &'a [NamedColumn],
    /// Each line of JSON has its names again.
    known: FxHashMap<String, Vec<Column>>,
}

/// The texts of one row, by their field.
#[derive(Default)]
pub(super) struct Cells<'a>([Option<(Column, Cow<'a, str>)>; Field::ALL.len()]);

fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Column {
    /// One that a form of log has at a fixed place. Any named one holds before it.
    pub(super) const fn fixed(field: Field, form: Form) -> Self {
        Self { field, form, rank: usize::MAX }
    }

    fn built_in(name: &str) -> impl Iterator<Item = Self> {
        let all = NAMES.iter().flat_map(|&(names, field, form)| names.split(' ').map(move |it| (it, field, form)));
        (1..).zip(all).filter(move |(_, it)| it.0 == name).map(|(rank, (_, field, form))| Self { field, form, rank })
    }

    /// Whether a row with it says anything of a visitor.
    pub(super) fn is_of_visitor(self) -> bool {
        matches!(self.field, Field::Agent | Field::Client | Field::Rtt)
    }
}

impl FromStr for NamedColumn {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXPECTED: &str = "expected FIELD=NAME, where FIELD is user_agent, client, rtt_ms, rtt_us, count, \
                                requests, mss, loss, transport, tls or resumed";
        let (field, name) = text.split_once('=').filter(|(_, name)| !name.trim().is_empty()).ok_or(EXPECTED)?;
        let column = Column::built_in(&letters(field)).next().ok_or(EXPECTED)?;
        Ok(Self { column: Column { rank: 0, ..column }, name: name.trim().into() })
    }
}

impl<'a> Naming<'a> {
    pub(super) fn new(named: &'a [NamedColumn]) -> Self {
        Self { named, known: FxHashMap::default() }
    }

    pub(super) fn columns(&mut self, name: &str) -> &[Column] {
        if name.len() > MAX_NAME {
            return &[];
        }
        if !self.known.contains_key(name) {
            if self.known.len() == MAX_KNOWN {
                self.known.clear();
            }
            self.known.insert(name.into(), self.look_up(&letters(name)));
        }
        &self.known[name]
    }

    /// A field that the user names has no other column.
    fn look_up(&self, name: &str) -> Vec<Column> {
        let is_named = |it: &&NamedColumn| it.name.parse::<usize>().is_err() && letters(&it.name) == name;
        let named = Vec::from_iter(self.named.iter().filter(is_named).map(|it| it.column));
        if named.is_empty() { Column::built_in(name).filter(|it| !self.names(it.field)).collect() } else { named }
    }

    pub(super) fn names(&self, field: Field) -> bool {
        self.named.iter().any(|it| it.column.field == field)
    }

    /// Those that the user gives by their place, counted here from 0.
    pub(super) fn by_place(&self) -> Vec<(usize, Column)> {
        self.named.iter().filter_map(|it| Some((it.name.parse::<usize>().ok()?.checked_sub(1)?, it.column))).collect()
    }
}

impl<'a> Cells<'a> {
    pub(super) fn put(&mut self, column: Column, text: impl Into<Cow<'a, str>>) {
        let mut text = text.into();
        if column.form == Form::PercentEncoded {
            // CloudFront has at times encoded the percent signs in turn.
            text = percent_decode_str(&text.replace("%25", "%")).decode_utf8_lossy().into_owned().into();
        }
        let place = &mut self.0[column.field as usize];
        let order = |column: Column, text: &str| (is_blank(text.trim()), column.rank);
        if place.as_ref().is_none_or(|(held, old)| order(column, &text) < order(*held, old)) {
            *place = Some((column, text));
        }
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column> {
        self.0.iter().flatten().map(|&(column, _)| column)
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Field> {
        self.columns().map(|column| column.field)
    }

    /// Even if it is empty.
    pub(super) fn has(&self, field: Field) -> bool {
        self.form(field).is_some()
    }

    pub(super) fn form(&self, field: Field) -> Option<Form> {
        self.0[field as usize].as_ref().map(|(column, _)| column.form)
    }

    /// `None` also for a word that stands for a missing value.
    pub(super) fn text(&self, field: Field) -> Option<&str> {
        self.written(field).filter(|text| !is_blank(text))
    }

    pub(super) fn written(&self, field: Field) -> Option<&str> {
        self.0[field as usize].as_ref().map(|(_, text)| text.trim()).filter(|text| !text.is_empty())
    }
}

/// As servers, databases and spreadsheets write a missing value.
fn is_blank(text: &str) -> bool {
    text.len() <= 4
        && ["", "-", "null", "na", "n/a", "#n/a", "nan", "\\n"].iter().any(|it| text.eq_ignore_ascii_case(it))
}
