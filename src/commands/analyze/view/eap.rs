//! The fragments of EAP-TLS, and its limits.

use crate::{
    base::text::{or_dash, thousands},
    output::{Block, Table, Tone, cells},
    tasks::analyze::report::eap::Eap,
};

pub(super) fn blocks(eap: &Eap) -> [Block; 2] {
    let mut ends =
        Table::titled("EAP-TLS").figures(["fragment_size", "fragments", "largest RADIUS packet", "split by IP"]);
    for (name, end) in [("supplicant", &eap.client), ("server", &eap.server)] {
        ends.row(cells![
            name,
            end.fragment_size,
            end.fragments,
            or_dash(end.radius_sizes.iter().max()),
            end.ip_fragmented
        ]);
    }
    let mut limits = Table::titled("Limit of").words(["on"]).figures(["allows", "needed", "margin"]);
    for it in &eap.margins {
        let amount = |number: u64| format!("{} {}", thousands(number), it.unit);
        let margin = match it.limit.checked_sub(it.needed) {
            Some(left) => Tone::Plain.on(amount(left)),
            None => Tone::Bad.on(format_args!("{} too many", amount(it.needed - it.limit))),
        };
        limits.row(cells![&it.program, &it.of, amount(it.limit), amount(it.needed), margin]);
    }
    [ends.block(), limits.block()]
}
