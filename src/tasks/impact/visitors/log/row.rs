//! The values of one row.

use super::{
    super::{
        Kind, VisitorPath,
        cohorts::{is_mss, is_rtt},
    },
    columns::{Cells, Field, Form, MICROS},
    number::{Notation, Number, split_unit},
};
use crate::{
    base::units::{Bytes, Nanos},
    model::network::Transport,
};

/// Far more connections than one row could stand for.
const MAX_COUNT: u64 = 1_000_000_000_000;
pub(super) const WITHOUT_TLS: &str = "it came without TLS";

/// One row, but for its client.
pub(super) struct LogRow {
    pub(super) kind: Kind,
    pub(super) path: VisitorPath,
    pub(super) count: u64,
    pub(super) is_request: bool,
}

pub(super) enum Fault {
    /// Without the value, so that like faults can be counted.
    OfRow(&'static str),
    /// A number that the file's notation does not settle.
    TwoReadings(String),
}

impl From<&'static str> for Fault {
    fn from(fault: &'static str) -> Self {
        Self::OfRow(fault)
    }
}

type Parsed<T> = Result<T, Fault>;

impl LogRow {
    /// An empty cell says nothing.
    pub(super) fn of(cells: &Cells, notation: Notation) -> Parsed<Self> {
        let http = cells.text(Field::Protocol).and_then(http_version);
        let is_request = http.is_some()
            || cells.has(Field::Request)
            || cells.form(Field::Count) == Some(Form::Requests)
            || cells.form(Field::Agent) == Some(Form::PercentEncoded);
        if cells.text(Field::Logger).is_some_and(|it| it.starts_with("http.") && !it.starts_with("http.log.access")) {
            return Err("it is no entry of the access log".into());
        }
        if is_request && cells.form(Field::Tls) == Some(Form::EmptyWithoutTls) && cells.text(Field::Tls).is_none() {
            return Err(WITHOUT_TLS.into());
        }
        let names = [Field::Agent, Field::Client].map(|field| cells.text(field));
        if names.iter().flatten().any(|name| is_one_of(name, &["total", "totals", "grand total", "sum"])) {
            return Err("it is the total of other rows".into());
        }

        let transport = cells.text(Field::Transport).map(transport).transpose()?;
        let kind = Kind {
            transport: transport.or(http.map(|it| if it.starts_with('3') { Transport::Quic } else { Transport::Tcp })),
            is_tls12: cells.text(Field::Tls).map_or(Ok(false), is_below_tls13)?,
            is_resumed: cells.text(Field::Resumed).map_or(Ok(false), is_resumed)?,
            ..Kind::default()
        };
        let whole = |text| Number::parse(text)?.whole(notation);
        let mss = |text| whole(text).map(Bytes).filter(|&it| is_mss(it)).ok_or("the MSS is not from 88 to 65,000");
        let count = |text| whole(text).filter(|&it| it <= MAX_COUNT).ok_or("the count is no whole number");
        let rtt = cells.text(Field::Rtt).zip(cells.form(Field::Rtt)).map(|(text, form)| rtt(text, form, notation));
        let path = VisitorPath {
            rtt: rtt.transpose()?.flatten(),
            mss: cells.text(Field::Mss).map(mss).transpose()?,
            loss_per_mille: cells.text(Field::Loss).map(|text| loss_per_mille(text, notation)).transpose()?,
            rate: None,
        };
        Ok(Self { kind, path, count: cells.written(Field::Count).map_or(Ok(1), count)?, is_request })
    }
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// What follows `HTTP/` in the last word.
fn http_version(text: &str) -> Option<&str> {
    text.rsplit(' ').next()?.strip_prefix("HTTP/")
}

fn decimal(text: &str, notation: Notation, fault: &'static str) -> Parsed<f64> {
    Number::parse(text).ok_or(fault)?.value(notation).ok_or_else(|| Fault::TwoReadings(text.trim().into()))
}

/// `None` for zero, which a log has where TCP measured nothing, as over QUIC.
fn rtt(text: &str, form: Form, notation: Notation) -> Parsed<Option<Nanos>> {
    const FAULT: &str = "the RTT is no number from 0.001 to 30,000 ms";
    let (number, unit) = split_unit(text);
    // Microseconds seldom have decimals.
    let notation = if form == MICROS && matches!(notation, Notation::Likely(_)) { Notation::Unknown } else { notation };
    let number = decimal(number, notation, FAULT)?;
    let unit = match form {
        _ if !unit.is_empty() => format!("1{unit}").parse().map_err(|_| FAULT)?,
        Form::Unit(unit) => unit,
        _ => return Err("the RTT has no unit: name the column rtt_ms, or give --column rtt_ms=rtt".into()),
    };
    let rtt = Nanos((number * unit.0 as f64).round() as u64);
    if is_rtt(rtt) || number == 0.0 { Ok(Some(rtt).filter(|_| number > 0.0)) } else { Err(FAULT.into()) }
}

fn loss_per_mille(text: &str, notation: Notation) -> Parsed<u64> {
    const FAULT: &str = "the loss is no percentage";
    let percent = decimal(text.trim_end_matches('%'), notation, FAULT)?;
    if percent < 100.0 { Ok((percent * 10.0).round() as u64) } else { Err(FAULT.into()) }
}

fn transport(text: &str) -> Parsed<Transport> {
    match text {
        _ if is_one_of(text, &["tcp", "h2", "http/2", "http/2.0", "http/1.1", "http/1.0"]) => Ok(Transport::Tcp),
        _ if is_one_of(text, &["quic", "h3", "http/3", "http/3.0"]) => Ok(Transport::Quic),
        _ => Err("the transport is neither tcp nor quic".into()),
    }
}

/// Caddy writes the version's code point in decimal, and Cloudflare `none` for plain HTTP.
fn is_below_tls13(text: &str) -> Parsed<bool> {
    // The cipher suite may follow.
    let text = text.split('/').next().unwrap_or(text);
    match text.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == ' ') {
        "1.3" | "1,3" | "13" | "772" => Ok(false),
        "1.2" | "1,2" | "12" | "771" | "1.1" | "1,1" | "11" | "770" | "1.0" | "1,0" | "10" | "769" => Ok(true),
        _ if is_one_of(text, &["tlsv1"]) => Ok(true),
        _ if is_one_of(text, &["none"]) => Err(WITHOUT_TLS.into()),
        _ => Err("the TLS version is not one from 1.0 to 1.3".into()),
    }
}

fn is_resumed(text: &str) -> Parsed<bool> {
    match text {
        _ if is_one_of(text, &["r", "true", "yes", "1"]) => Ok(true),
        _ if is_one_of(text, &[".", "false", "no", "0"]) => Ok(false),
        _ => Err("resumed is neither true nor false".into()),
    }
}
