//! A replay as text and CSV.

use crate::report::replay::Replay;

pub(crate) fn text(_replay: &Replay) -> String {
    todo!()
}
