//! `rollout` as text and as a page.

use std::{cmp::Reverse, collections::HashSet};

use crate::{
    base::text::{counted, listed, or_dash, thousands},
    commands::fixes,
    output::{
        Block, Document, Markup, Medium, Stat, Table, Text, Tone, cells,
        figure::{
            Caption,
            timeline::{self, Row, Stage},
        },
    },
    tasks::rollout::report::{ActionKind, LinkFigures, LinkReport, PlannedAction, Rollout, Step},
};

/// The most rows of a list on one screen, and the most names in one row.
const MAX_ROWS: usize = 8;
const MAX_NAMES: usize = 5;
/// With more links, the picture has a row for each course that links take.
const MAX_DRAWN: usize = 40;

pub(super) fn brief(report: &Rollout) -> Document {
    Document::on_one_screen(MAX_ROWS, |room| {
        let room = room.max(1);
        let step = |(index, step): (usize, &Step)| {
            let alike = grouped(&step.actions, |action| action.title.as_str());
            let lines =
                alike.iter().map(|(title, all)| format!("{title}: {}", names(all.iter().map(|it| &it.service))));
            let rest = (alike.len() > room).then(|| {
                format!("and {}", counted(alike[room..].iter().map(|(_, all)| all.len() as u64).sum(), "more action"))
            });
            let labels = [format!("{}.", index + 1)].into_iter().chain(std::iter::repeat(String::new()));
            labels
                .zip(lines.take(room).chain(rest))
                .map(|(label, line)| (label.into(), line.into()))
                .collect::<Vec<_>>()
        };
        let steps = Block::Remarks(report.steps.iter().enumerate().flat_map(step).collect());
        let mut terms = report.inputs.terms("; ");
        terms.retain(|_| room > 2);
        terms.push(("More".into(), "--verbose shows every setting and link; --html FILE writes a page".into()));
        let body = vec![
            blockers(report, room),
            Block::section("Steps: finish each before the next, with its actions in any order", [steps]),
            costs(report, room.div_ceil(2), false),
            Block::Terms(terms),
        ];
        Document { body, ..opening(report) }
    })
}

pub(super) fn full(report: &Rollout, medium: Medium) -> Document {
    let steps = report.steps.iter().enumerate().map(|(index, step)| {
        let alike = grouped(&step.actions, |it| (&it.title, &it.settings, &it.caveats, &it.undo));
        let order = Tone::Faint.on("Any order is safe. Finish all of it before the next step.");
        let actions = alike.iter().map(|(_, all)| action(all));
        Block::section(format!("Step {}", index + 1), [Block::paragraphs([order])].into_iter().chain(actions))
    });
    let first = [stats(report), medium.figure(|| picture(report)), blockers(report, usize::MAX)];
    let last = [
        costs(report, usize::MAX, true),
        Block::chapter("Services", [services(report).block()]),
        Block::chapter("Links", [links(report).block()]),
        Block::chapter("Inputs", [Block::Terms(report.inputs.terms("; "))]),
    ];
    Document { body: first.into_iter().chain(steps).chain(last).collect(), ..opening(report) }
}

fn opening(report: &Rollout) -> Document {
    let tone = match report.blockers.is_empty() {
        _ if report.today.iter().any(|link| link.figures.connects == Some(false)) => Tone::Bad,
        true => Tone::Good,
        false => Tone::Warning,
    };
    Document {
        command: "rollout",
        subject: report.to.as_ref().map_or(report.source.clone(), |target| format!("{} to {target}", report.source)),
        verdict: tone.on(&report.verdict),
        lead: report.notes.iter().map(Text::from).collect(),
        ..Document::default()
    }
}

/// Those with equal keys together, in the order in which the keys first come.
fn grouped<'a, T, K: PartialEq>(
    all: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<(K, Vec<&'a T>)> {
    let mut groups: Vec<(K, Vec<&T>)> = Vec::new();
    for item in all {
        let own = key(item);
        match groups.iter_mut().find(|(key, _)| *key == own) {
            Some((_, alike)) => alike.push(item),
            None => groups.push((own, vec![item])),
        }
    }
    groups
}

fn names(all: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let rest = (all.len() > MAX_NAMES + 1).then(|| format!("{} more", thousands((all.len() - MAX_NAMES) as u64)));
    let shown = all.take(MAX_NAMES + usize::from(rest.is_none())).map(|name| name.to_string());
    listed(shown.chain(rest))
}

fn link_name(from: &str, to: &str) -> String {
    format!("{from} -> {to}")
}

fn blockers(report: &Rollout, most: usize) -> Block {
    let mut all = Vec::from_iter(&report.blockers);
    all.sort_by_key(|blocker| Reverse(blocker.links.len()));
    let alike = grouped(all, |blocker| &blocker.message);
    let lines = alike.iter().take(most).map(|(message, all)| {
        let mut links = Vec::from_iter(all.iter().flat_map(|blocker| &blocker.links));
        links.sort_unstable();
        links.dedup();
        let services = all.iter().map(|it| &it.service);
        let services = if most == usize::MAX { listed(services) } else { names(services) };
        Tone::Strong.on(services).then(format!(" ({}): {message}", counted(links.len() as u64, "link")))
    });
    let rest: usize = alike.iter().skip(most).map(|(_, all)| all.len()).sum();
    let rest = (rest > 0).then(|| format!("And {}.", counted(rest as u64, "more service")).into());
    Block::section("Blockers", [Block::Paragraphs(lines.chain(rest).collect())])
}

/// One thing to do at each of several services.
fn action(alike: &[&PlannedAction]) -> Block {
    let first = alike[0];
    let what = format!("{}: {}", listed(alike.iter().map(|it| &it.service)), first.title);
    let lacks_setting = first.settings.is_empty() && first.action != ActionKind::Upgrade;
    let unknown = lacks_setting.then_some("No setting is known for this program: see its manual.");
    let remarks = first.caveats.iter().map(String::as_str).chain(unknown).chain([first.undo.as_str()]);
    let settings = Block::Settings(first.settings.iter().map(fixes::setting).collect());
    Block::section(what, [settings, Block::paragraphs([Tone::Faint.on(remarks.collect::<Vec<_>>().join(" "))])])
}

fn costs(report: &Rollout, most: usize, in_full: bool) -> Block {
    if report.steps.is_empty() {
        return Block::paragraphs(None::<Text>);
    }
    let slower = Vec::from_iter(report.costs.iter().filter(|cost| cost.added_round_trips > Some(0)));
    let sentence = match slower.len() {
        0 => "No link takes another round trip.".into(),
        count => format!("A round trip or more is added to {}.", counted(count as u64, "link")),
    };
    let mut alike = grouped(slower, |cost| cost.fix.as_ref().map(|fix| &fix.proposal));
    alike.sort_by_key(|(_, all)| Reverse(all.len()));
    let fix = alike.iter().take(most).flat_map(|(proposal, all)| {
        let links = all.iter().map(|cost| link_name(&cost.from, &cost.to));
        let title = proposal.map_or("No setting wins it back".into(), |it| format!("To win it back, {}", it.title));
        let line = Block::paragraphs([Tone::Strong.on(title).then(format!(": {}", names(links)))]);
        [line].into_iter().chain(proposal.filter(|_| in_full).into_iter().flat_map(fixes::how))
    });
    Block::section("Costs", [Block::paragraphs([sentence])].into_iter().chain(fix))
}

fn services(report: &Rollout) -> Table {
    let mut table = Table::default().words(["service", "runs today", "needs"]);
    let blocked: HashSet<&str> = report.blockers.iter().map(|it| it.service.as_str()).collect();
    for service in &report.services {
        let marks = [(service.fixed, "it is fixed"), (blocked.contains(service.name.as_str()), "see the blockers")];
        let marks = marks.into_iter().filter_map(|(has, mark)| has.then_some(mark));
        let needs = Vec::from_iter(service.needs.iter().map(String::as_str).chain(marks)).join("; ");
        table.row(cells![
            &service.name,
            &service.program,
            if needs.is_empty() { "no upgrade or setting" } else { &needs }
        ]);
    }
    table
}

/// For each link, the services that hold it back.
pub(super) fn blockers_by_link(report: &Rollout) -> Vec<Vec<&str>> {
    let mut all = vec![Vec::new(); report.today.len()];
    for blocker in &report.blockers {
        blocker.links.iter().for_each(|&link| all[link].push(blocker.service.as_str()));
    }
    all
}

fn links(report: &Rollout) -> Table {
    let mut table = Table::default()
        .words(["link", "today", "at the end"])
        .figures(["round trips", "time"])
        .words(["held back by"]);
    for ((today, last), blockers) in report.today.iter().zip(report.end()).zip(blockers_by_link(report)) {
        let both = |figure: fn(&LinkFigures) -> String| match [&today.figures, &last.figures].map(|it| figure(it)) {
            [before, after] if before == after => after,
            [before, after] => format!("{before} -> {after}"),
        };
        let mutual = if today.figures.mutual { " (mutual)" } else { "" };
        table.row(cells![
            link_name(&today.from, &today.to) + mutual,
            stage(today).name(),
            stage(last).name(),
            both(|it| or_dash(it.all_round_trips())),
            both(|it| or_dash(if it.mutual { it.complete_ms } else { it.handshake_ms })),
            blockers.join(", ")
        ]);
    }
    table.note("A mutual link's figures run until the server has the client's chain. --csv has the flags that analyze each link.");
    table
}

fn stage(link: &LinkReport) -> Stage {
    match link.figures.connects {
        None => Stage::Unknown,
        Some(false) => Stage::Fails,
        Some(true) if link.figures.post_quantum => Stage::PostQuantum,
        Some(true) if link.figures.new_server_chain || link.figures.new_client_chain => Stage::Mixed,
        Some(true) => Stage::Classical,
    }
}

fn stats(report: &Rollout) -> Block {
    let stat = |label, count: usize, total: usize, noun| Stat {
        label,
        value: thousands(count as u64),
        note: format!("of {}", counted(total as u64, noun)),
    };
    let actions = report.steps.iter().flat_map(|step| &step.actions);
    let (links, services) = (report.today.len(), report.services.len());
    Block::Stats(vec![
        stat(
            "Post-quantum at the end",
            report.end().iter().filter(|it| it.figures.post_quantum).count(),
            links,
            "link",
        ),
        stat("Upgrades", actions.filter(|it| it.action == ActionKind::Upgrade).count(), services, "service"),
        stat("Blockers", report.blockers.len(), services, "service"),
        stat(
            "Slower by a round trip",
            report.costs.iter().filter(|it| it.added_round_trips > Some(0)).count(),
            links,
            "link",
        ),
    ])
}

fn picture(report: &Rollout) -> Markup {
    let states = Vec::from_iter([&report.today].into_iter().chain(report.steps.iter().map(|step| &step.links)));
    let row = |(index, link): (usize, &LinkReport)| Row {
        label: link_name(&link.from, &link.to),
        stages: states.iter().map(|links| stage(&links[index])).collect(),
    };
    let mut rows = Vec::from_iter(report.today.iter().enumerate().map(row));
    if rows.len() > MAX_DRAWN {
        let mut alike = grouped(&rows, |row| row.stages.clone());
        alike.sort_by_key(|(_, all)| Reverse(all.len()));
        rows =
            alike.into_iter().map(|(stages, all)| Row { label: counted(all.len() as u64, "link"), stages }).collect();
    }
    let columns = ["today".into()].into_iter().chain((1..states.len()).map(|step| format!("step {step}")));
    let note = "Each row is a link from client to server, or the links that take one course. Each column is the estate after a step.";
    timeline::draw(&Caption { id: "links", title: "The links over the steps", note }, &Vec::from_iter(columns), &rows)
}
