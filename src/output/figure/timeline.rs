//! How each link of an estate fares after each step.

use super::{
    Caption,
    canvas::{Area, Fill, LINE, text_width},
    figure,
};
use crate::{base::text::named_enum, output::markup::Markup};

named_enum! {
    Stage {
        Classical = "classical",
        Mixed = "partly new",
        PostQuantum = "post-quantum",
        Unknown = "unknown",
        Fails = "fails",
    }
}

pub(crate) struct Row {
    pub(crate) label: String,
    /// One for each column.
    pub(crate) stages: Vec<Stage>,
}

impl Stage {
    fn fill(self) -> Fill {
        Fill(match self {
            Self::Classical => 6,
            Self::Mixed => 0,
            Self::PostQuantum => 2,
            Self::Unknown => 1,
            Self::Fails => 4,
        })
    }
}

pub(crate) fn draw(caption: &Caption, columns: &[String], rows: &[Row]) -> Markup {
    let widest = rows.iter().map(|row| text_width(&row.label)).fold(0.0, f64::max);
    let used = Stage::ALL.iter().filter(|stage| rows.iter().any(|row| row.stages.contains(stage)));
    let legend = Vec::from_iter(used.map(|stage| (stage.fill(), stage.name())));
    figure(caption, |canvas| {
        let gutter = (widest + 12.0).min(canvas.width * 0.45);
        let width = (canvas.width - gutter) / columns.len() as f64;
        for (column, title) in columns.iter().enumerate() {
            let fits = text_width(title) < width;
            let title = if fits { title } else { title.rsplit(' ').next().unwrap_or_default() };
            canvas.text("small soft middle", (gutter + (column as f64 + 0.5) * width, canvas.y + LINE / 2.0), title);
        }
        canvas.y += LINE + 2.0;
        for row in rows {
            let y = canvas.y;
            canvas.label("small", 0.0, gutter - 4.0, &row.label);
            for ((column, stage), title) in row.stages.iter().enumerate().zip(columns) {
                let area = Area { x: gutter + column as f64 * width, y, width: width - 2.0, height: canvas.y - y };
                canvas.block(stage.fill(), area, &format!("{}, {title}: {stage}", row.label));
            }
            canvas.y += 2.0;
        }
        canvas.y += 8.0;
        canvas.fill_legend(&legend);
    })
}
