//! Time against the size of the flight.

use crate::{
    base::text::{or_dash, thousands},
    output::{
        Block, Medium, Table, cells,
        figure::{Caption, stairs},
        or_never,
    },
    tasks::sweep::report::{Staircase, Sweep},
};

pub(super) fn blocks(sweep: &Sweep, medium: Medium) -> Vec<Block> {
    let figure = |(index, staircase): (usize, &Staircase)| {
        let title = format!("Time against the size of the server's flight {}", staircase.label);
        let caption = Caption {
            id: &format!("stairs-{index}"),
            title: title.trim_end(),
            note: "Without loss. Each rise is one more round trip.",
        };
        let corners = staircase.stairs.iter().flat_map(|it| it.server_flight_bytes.into_iter().zip(it.handshake_ms));
        let corners: Vec<_> = corners.filter_map(|(bytes, time)| Some((bytes, time?))).collect();
        let marks: Vec<_> =
            staircase.marks.iter().map(|it| (&*it.name, it.server_flight_bytes, it.handshake_ms)).collect();
        [medium.figure(|| stairs::draw(&caption, &corners, &marks)), table(staircase, medium).block()]
    };
    sweep.staircases.iter().enumerate().flat_map(figure).collect()
}

fn table(staircase: &Staircase, medium: Medium) -> Table {
    const WIDEST_BAR: u32 = 30;
    let title = format!("Server flight {}", staircase.label);
    let mut table = Table::titled(title.trim_end()).figures(["round trips", "time"]).words(["", "algorithms"]);
    for stair in &staircase.stairs {
        let ([least, most], [first, last]) = (stair.server_flight_bytes, stair.handshake_ms.map(or_never));
        let marks = staircase.marks.iter().filter(|mark| Some(mark.round_trips) == stair.round_trips);
        let marks: Vec<&str> = marks.map(|mark| mark.name.as_str()).collect();
        let bar =
            stair.round_trips.filter(|_| medium == Medium::Terminal).map_or(0, |trips| (3 * trips).min(WIDEST_BAR));
        table.row(cells![
            format!("{} to {most}", thousands(least.0)),
            or_dash(stair.round_trips),
            if first == last { first } else { format!("{first} to {last}") },
            "#".repeat(bar as usize),
            marks.join(", "),
        ]);
    }
    table
}
