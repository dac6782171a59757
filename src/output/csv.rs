//! CSV. An unknown figure is an empty field.

use std::{fmt::Display, io};

use crate::base::units::Nanos;

/// Foreign text must already be a [`spreadsheet_cell`](crate::base::text::spreadsheet_cell).
pub(crate) fn write(records: impl IntoIterator<Item = Vec<String>>, out: &mut dyn io::Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for record in records {
        // The crate's own conversion would hide a closed pipe.
        writer.write_record(record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })?;
    }
    writer.flush()
}

pub(crate) fn known(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(crate) fn millis(time: Option<Nanos>) -> String {
    known(time.map(Nanos::as_millis))
}
