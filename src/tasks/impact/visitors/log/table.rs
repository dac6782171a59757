//! CSV and TSV. Each line is parsed alone first, so that a stray quote costs only its own row.

use std::{cmp::Reverse, io::Read};

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::{
    LogReader,
    columns::{Cells, Column, Field, Naming},
    lines::Lines,
    number::{DecimalMark, Notation, Number, split_unit},
};
use crate::base::{
    error::{Error, Result},
    text::distinct,
};

/// Each with what it says of the decimal mark where no number shows it. Of two that fit a header equally the first
/// holds, since agents have commas and semicolons.
const SEPARATORS: [(u8, Notation); 4] = [
    (b'\t', Notation::Likely(DecimalMark::Point)),
    (b',', Notation::Known(DecimalMark::Point)),
    (b';', Notation::Likely(DecimalMark::Comma)),
    (b'|', Notation::Likely(DecimalMark::Point)),
];
/// A quoted cell may go on over this many further lines.
const MAX_CELL_LINES: usize = 32;
/// A header has at most this many bytes.
const MAX_HEADER: usize = 1 << 16;

pub(super) struct Header {
    separator: u8,
    notation: Notation,
    /// The number of its last line, or 0 where the columns are given by place.
    line: usize,
    names: Vec<String>,
    columns: Vec<(usize, Column)>,
}

/// Parses one record at a time.
struct Splitter {
    reader: Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Splitter {
    fn new(separator: u8) -> Self {
        Self { reader: ReaderBuilder::new().delimiter(separator).build(), bytes: Vec::new(), ends: Vec::new() }
    }

    /// `None` if the text is empty, or ends inside quotes.
    fn split(&mut self, text: &str) -> Option<Vec<&str>> {
        self.reader.reset();
        self.bytes.resize(self.bytes.len().max(text.len() + 1), 0);
        self.ends.resize(self.ends.len().max(text.len() + 2), 0);
        let (mut written, mut count) = (0, 0);
        // To the reader, empty input is the end of the file.
        for part in [text, "\n"].into_iter().filter(|part| !part.is_empty()) {
            let (result, read, bytes, ends) =
                self.reader.read_record(part.as_bytes(), &mut self.bytes[written..], &mut self.ends[count..]);
            (written, count) = (written + bytes, count + ends);
            if result == ReadRecordResult::Record && read == part.len() {
                let (all, ends) = (str::from_utf8(&self.bytes[..written]).ok()?, &self.ends[..count]);
                return [0].iter().chain(ends).zip(ends).map(|(&start, &end)| all.get(start..end)).collect();
            }
        }
        None
    }
}

impl Header {
    /// The first of the lines that name the most columns: a title or notes may stand above it.
    pub(super) fn find(head: &[String], naming: &mut Naming) -> Option<Self> {
        let (mut named, mut unnamed, by_place) = (Vec::new(), Vec::new(), naming.by_place());
        for (separator, notation) in SEPARATORS {
            let mut splitter = Splitter::new(separator);
            for (index, first) in head.iter().enumerate().filter(|(_, line)| line.len() < MAX_HEADER) {
                // A spreadsheet may break a long name over two lines.
                let is_open = !first.is_empty() && splitter.split(first).is_none();
                let line = head.len().min(index + 1 + usize::from(is_open));
                let Some(names) = splitter.split(&head[index..line].join("\n")) else { continue };
                let mut columns = Vec::new();
                for (place, name) in names.iter().enumerate() {
                    columns.extend(naming.columns(name).iter().map(|&column| (place, column)));
                }
                let names = |line| Self {
                    separator,
                    notation,
                    line,
                    names: names.iter().map(|&name| name.into()).collect(),
                    columns: [&columns[..], &by_place].concat(),
                };
                if columns.iter().any(|it| it.1.is_of_visitor()) {
                    named.push(names(line));
                } else if index == 0 && !by_place.is_empty() {
                    unnamed.push(names(0));
                }
            }
        }
        let fields = |it: &Self| distinct(it.columns.iter().map(|it| it.1.field)).len();
        let named = named.into_iter().min_by_key(|it| (Reverse(fields(it)), it.line, Reverse(it.names.len())));
        unnamed.retain(|it| by_place.iter().all(|&(place, _)| place < it.names.len()));
        named.or(unnamed.into_iter().min_by_key(|it| (it.separator != b'\t', Reverse(it.names.len()))))
    }

    fn repeated_name(&self) -> Option<&str> {
        let is_read = |column: Column| !matches!(column.field, Field::Request | Field::Protocol | Field::Logger);
        let mut all = self.columns.iter().enumerate().filter(|(_, it)| is_read(it.1));
        let (_, &(place, _)) = all.find(|&(index, own)| self.columns[..index].iter().any(|it| it.1 == own.1))?;
        self.names.get(place).map(String::as_str)
    }

    /// Where no column gives a count, the names of those that are not read and hold only numbers.
    fn possible_counts(&self, head: &[String]) -> Vec<String> {
        let mut splitter = Splitter::new(self.separator);
        let mut places = Vec::from_iter(0..self.names.len());
        places.retain(|&place| self.columns.iter().all(|it| it.0 != place && it.1.field != Field::Count));
        for line in head.iter().skip(self.line) {
            let record = splitter.split(line).unwrap_or_default();
            let is_number = |text: &&str| text.chars().all(|c| c.is_ascii_digit() || ",. ".contains(c));
            places.retain(|&place| record.get(place).is_none_or(is_number));
        }
        places.into_iter().filter(|_| self.line > 0).map(|place| self.names[place].trim().into()).collect()
    }

    /// The decimal mark that the numbers of these lines show, or else the separator's.
    fn notation(&self, head: &[String]) -> Notation {
        let (mut splitter, mut marks) = (Splitter::new(self.separator), Vec::new());
        for line in head.iter().skip(self.line) {
            let record = splitter.split(line).unwrap_or_default();
            for &(place, _) in self.columns.iter().filter(|it| matches!(it.1.field, Field::Rtt | Field::Loss)) {
                let number = record.get(place).and_then(|text| Number::parse(split_unit(text.trim()).0));
                marks.extend(if let Some(Number::Clear(_, mark)) = number { mark } else { None });
            }
        }
        match distinct(marks)[..] {
            [] => self.notation,
            [mark] => Notation::Known(mark),
            _ => Notation::Unknown,
        }
    }

    /// The whole record whose first `line` ends inside quotes, or `None` if that quote is a stray one: it is not closed,
    /// or it would take in a whole row, or it would put a line break in a value that is read.
    fn continued(&self, line: &str, lines: &mut Lines<impl Read>, splitter: &mut Splitter) -> Result<Option<String>> {
        let mut text = line.to_owned();
        for further in 0..MAX_CELL_LINES {
            let Some(next) = lines.peek(further)? else { break };
            let mut width = |line: &str| splitter.split(line).map(|cells| cells.len());
            let is_a_row = width(next).or_else(|| width(&format!("{next}\""))) >= Some(self.names.len());
            text = text + "\n" + next;
            match splitter.split(&text) {
                // The rest of a broken first cell looks like a row, but for the quote that closes it.
                Some(_) if is_a_row && !(line.starts_with('"') && next.matches('"').count() % 2 == 1) => break,
                Some(record) => {
                    let is_broken =
                        |&(place, _): &(usize, _)| record.get(place).is_some_and(|it| it.trim().contains('\n'));
                    if record.len() != self.names.len() || self.columns.iter().any(is_broken) {
                        break;
                    }
                    return (0..=further).try_for_each(|_| lines.next().map(drop)).map(|()| Some(text));
                }
                None if is_a_row => break,
                None => {}
            }
        }
        Ok(None)
    }

    fn fault(&self, record: &[&str]) -> Option<&'static str> {
        let is_missing = |&(place, column): &(usize, Column)| column.is_of_visitor() && place >= record.len();
        if record.iter().skip(self.names.len()).any(|cell| !cell.trim().is_empty()) {
            Some("it has more cells than the header: quote a cell that holds the separator")
        } else {
            let is_short = self.columns.iter().any(is_missing) || record.len() == 1 && self.names.len() > 1;
            is_short.then_some("it has fewer cells than the header")
        }
    }
}

impl LogReader<'_, '_> {
    pub(super) fn table(&mut self, header: Header, mut lines: Lines<impl Read>) -> Result<()> {
        if let Some(name) = header.repeated_name() {
            return Err(Error::input(format!("it has two columns `{name}`: pick one by its number with --column")));
        }
        if self.visitors.options.decimal_mark.is_none() {
            self.notation = header.notation(&lines.head()?);
        }
        self.visitors.population.unread.extend(header.possible_counts(&lines.head()?));
        let mut splitter = Splitter::new(header.separator);
        while let Some((number, mut line)) = lines.next()? {
            if number <= header.line as u64 || line.is_empty() {
                continue;
            }
            let record = match splitter.split(&line) {
                Some(record) => record,
                None => {
                    let Some(whole) = header.continued(&line, &mut lines, &mut splitter)? else {
                        self.leave_out("it has a quote that is not closed", number);
                        continue;
                    };
                    line = whole;
                    splitter.split(&line).unwrap_or_default()
                }
            };
            // Files that were joined repeat their header.
            if record.iter().all(|cell| cell.trim().is_empty()) || header.line > 0 && record == header.names {
                continue;
            } else if let Some(fault) = header.fault(&record) {
                self.leave_out(fault, number);
                continue;
            }
            let mut cells = Cells::default();
            header
                .columns
                .iter()
                .for_each(|&(place, it)| cells.put(it, record.get(place).copied().unwrap_or_default()));
            if cells.columns().any(|it| it.is_of_visitor() && cells.text(it.field).is_some())
                || cells.has(Field::Request)
            {
                self.row(&cells, number)?;
            } else {
                self.leave_out("it has neither a client nor an RTT", number);
            }
        }
        Ok(())
    }
}
