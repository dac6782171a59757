//! The columns of a file of visitors, and their values as programs and spreadsheets write them.

use std::borrow::Cow;

use super::Kind;
use crate::{
    base::units::{Bytes, Chance, Nanos},
    model::network::Transport,
};

/// Far more connections than one row could stand for, and few enough for any sum of them.
const MAX_COUNT: f64 = 1e12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LogColumn {
    /// In this many nanoseconds. Without that, each value has its unit.
    Rtt(Option<u64>),
    Agent,
    Client,
    Count,
    Mss,
    Loss,
    Transport,
    Tls,
    Resumed,
}

/// One row, as far as it has been read.
#[derive(Default)]
pub(super) struct LogRow {
    pub(super) kind: Kind,
    pub(super) rtt: Option<Nanos>,
    pub(super) count: Option<u64>,
}

/// What the file's separator says about the commas in its numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Commas {
    Decimal,
    Thousands,
    Either,
}

pub(super) fn is_rtt(rtt: Nanos) -> bool {
    (Nanos::micros(1)..=Nanos::secs(30)).contains(&rtt)
}

pub(super) fn is_mss(mss: Bytes) -> bool {
    (Bytes(88)..=Bytes(65_000)).contains(&mss)
}

impl LogColumn {
    /// Whatever its case and punctuation. nginx's variables keep their names.
    pub(super) fn named(name: &str) -> Option<Self> {
        let letters: String = name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        Some(match letters.as_str() {
            "rttms" => Self::Rtt(Some(1_000_000)),
            "rttus" | "rttµs" | "tcpinfortt" => Self::Rtt(Some(1_000)),
            "rtt" => Self::Rtt(None),
            "useragent" | "httpuseragent" | "agent" => Self::Agent,
            "client" => Self::Client,
            "count" | "connections" => Self::Count,
            "mss" | "mssbytes" => Self::Mss,
            "loss" | "losspercent" => Self::Loss,
            "transport" => Self::Transport,
            "tls" | "tlsversion" | "sslprotocol" => Self::Tls,
            "resumed" | "resumption" | "sslsessionreused" => Self::Resumed,
            _ => return None,
        })
    }
}

impl LogRow {
    /// The error is the row's fault, without its value, so that like faults can be counted. An empty cell says nothing.
    pub(super) fn take(&mut self, column: LogColumn, text: &str, commas: Commas) -> Result<(), &'static str> {
        let is = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        match column {
            _ if text.is_empty() || text == "-" => {}
            LogColumn::Agent | LogColumn::Client => {}
            LogColumn::Rtt(unit) => {
                let plain = unit.and_then(|unit| Some(Nanos((number(text, commas)? * unit as f64).round() as u64)));
                let rtt = plain.or_else(|| text.replace([' ', '\u{a0}'], "").replace(',', ".").parse().ok());
                let fault = if unit.is_some() {
                    "the RTT is no clear number from 0.001 to 30,000 ms"
                } else {
                    "the RTT has no unit: name the column rtt_ms"
                };
                self.rtt = Some(rtt.filter(|&rtt| is_rtt(rtt)).ok_or(fault)?);
            }
            LogColumn::Count => {
                self.count =
                    Some(whole(text).filter(|&it| it <= MAX_COUNT).ok_or("the count is no whole number")? as u64)
            }
            LogColumn::Mss => {
                self.kind.mss = Some(
                    whole(text)
                        .map(|it| Bytes(it as u64))
                        .filter(|&it| is_mss(it))
                        .ok_or("the MSS is not from 88 to 65,000")?,
                );
            }
            LogColumn::Loss => {
                let percent = number(text.trim_end_matches('%').trim_end(), commas).filter(|&it| it < 100.0);
                // In tenths of a percent, so that there are few kinds.
                self.kind.loss =
                    Some(Chance::per_mille((percent.ok_or("the loss is no percentage")? * 10.0).round() as u64));
            }
            LogColumn::Transport if is(&["tcp", "h2", "http/2", "http/2.0", "http/1.1", "http/1.0"]) => {
                self.kind.transport = Some(Transport::Tcp)
            }
            LogColumn::Transport if is(&["quic", "h3", "http/3", "http/3.0"]) => {
                self.kind.transport = Some(Transport::Quic)
            }
            LogColumn::Transport => return Err("the transport is neither tcp nor quic"),
            LogColumn::Tls if ["1.2", "1,2"].iter().any(|it| text.ends_with(it)) => self.kind.is_tls12 = true,
            LogColumn::Tls if ["1.3", "1,3"].iter().any(|it| text.ends_with(it)) => {}
            LogColumn::Tls => return Err("the TLS version is neither 1.2 nor 1.3"),
            LogColumn::Resumed if is(&["r", "true", "yes", "1"]) => self.kind.is_resumed = true,
            LogColumn::Resumed if is(&[".", "false", "no", "0"]) => {}
            LogColumn::Resumed => return Err("resumed is neither true nor false"),
        }
        Ok(())
    }
}

fn without_spaces(text: &str) -> Cow<'_, str> {
    const SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\''];
    if text.contains(SPACES) { text.replace(SPACES, "").into() } else { text.into() }
}

/// `None` also where it could be read two ways, as `1,234` between tabs.
fn number(text: &str, commas: Commas) -> Option<f64> {
    let text = without_spaces(text);
    let plain = match (text.rfind(','), text.rfind('.')) {
        (None, _) => text,
        (Some(comma), Some(point)) if comma < point => text.replace(',', "").into(),
        (Some(comma), None) if text.len() - comma == 4 && !text.starts_with("0,") && commas != Commas::Decimal => {
            (commas == Commas::Thousands).then(|| text.replace(',', ""))?.into()
        }
        _ => text.replace('.', "").replace(',', ".").into(),
    };
    plain.parse().ok().filter(|&number: &f64| number.is_finite() && number >= 0.0)
}

/// A mark before three digits can only group thousands here.
fn whole(text: &str) -> Option<f64> {
    let text = without_spaces(text);
    let mut groups = text.split([',', '.']);
    let is_grouped = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && first != "0")
        && groups.all(|it| it.len() == 3);
    let value = if is_grouped { text.replace([',', '.'], "").parse().ok() } else { number(&text, Commas::Either) };
    value.filter(|&value: &f64| value >= 0.0 && value.fract() == 0.0)
}
