//! Every combination of some subjects and some values of some flags.

use std::{collections::BTreeSet, sync::Arc};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{
    base::{
        error::{Error, Result},
        text::thousands,
    },
    model::network::Transport,
    scenario::{Key, Keys, Plan, Reach, Scenario, Setting, Setup, Subject},
};

/// The most cells in one grid.
const CELL_LIMIT: u128 = 200_000;

/// A subject, and the name under which it is reported.
pub(crate) type NamedSubject = (String, Arc<Subject>);

/// Cells are numbered with the chain changing slowest, and the last axis fastest.
pub(crate) struct Grid {
    subjects: Vec<NamedSubject>,
    axes: Vec<Vec<Setting>>,
    /// Whether a cell may have QUIC or EAP-TLS, whose ends refuse by the MTU too.
    has_datagrams: bool,
}

/// The handshake of each cell. Cells that differ only in their network share one.
pub(crate) struct Plans<'a> {
    grid: &'a Grid,
    by_first_cell: FxHashMap<usize, Plan>,
}

impl Grid {
    /// Refuses a grid above the limit before any work is done.
    pub(crate) fn new(subjects: Vec<NamedSubject>, axes: Vec<Vec<Setting>>) -> Result<Self> {
        let observed = subjects.iter().flat_map(|(_, subject)| &subject.observed).map(|(setting, _)| setting);
        let has_datagrams = axes
            .iter()
            .flatten()
            .chain(observed)
            .any(|it| matches!(it, Setting::Transport(it) if *it != Transport::Tcp));
        let grid = Self { subjects, axes, has_datagrams };
        let cells = grid.lengths().fold(1u128, |cells, length| cells.saturating_mul(length as u128));
        if cells > CELL_LIMIT {
            let factors: Vec<String> =
                grid.lengths().filter(|&length| length > 1).map(|n| thousands(n as u64)).collect();
            let size = u64::try_from(cells).map_or_else(|_| "too many".into(), thousands);
            return Err(Error::limit(format!(
                "the grid has {size} cells ({}), and the limit is {}: take larger steps, as in --mtu 576..9000:100",
                factors.join(" x "),
                thousands(CELL_LIMIT as u64)
            )));
        }
        Ok(grid)
    }

    pub(crate) fn subjects(&self) -> &[NamedSubject] {
        &self.subjects
    }

    pub(crate) fn axes(&self) -> &[Vec<Setting>] {
        &self.axes
    }

    pub(crate) fn cell_count(&self) -> usize {
        self.lengths().product()
    }

    fn lengths(&self) -> impl DoubleEndedIterator<Item = usize> {
        std::iter::once(self.subjects.len()).chain(self.axes.iter().map(Vec::len))
    }

    /// Which chain the cell has, then which value of each axis.
    pub(crate) fn position(&self, mut cell: usize) -> Vec<usize> {
        let mut position = Vec::with_capacity(1 + self.axes.len());
        for length in self.lengths().rev() {
            position.push(cell % length);
            cell /= length;
        }
        position.reverse();
        position
    }

    pub(crate) fn subject(&self, cell: usize) -> &Arc<Subject> {
        &self.subjects[self.position(cell)[0]].1
    }

    /// The flags of the cell.
    pub(crate) fn scenario(&self, cell: usize) -> Scenario {
        let position = self.position(cell);
        Scenario::default().with(self.axes.iter().zip(&position[1..]).map(|(axis, &index)| &axis[index]))
    }

    /// Issues and plans everything once, and refuses a grid with an impossible cell.
    pub(crate) fn plan(&self) -> Result<Plans<'_>> {
        let invalid =
            |cell| Some(self.placed(cell, self.subject(cell).scenario(&self.scenario(cell)).validate().err()?));
        if let Some(error) = (0..self.cell_count()).into_par_iter().find_map_first(invalid) {
            return Err(error);
        }
        let sent =
            self.for_each_kind(Reach::Chain, |cell| self.subject(cell).chains(&self.scenario(cell), Keys::Real))?;
        let by_first_cell = self.for_each_kind(Reach::Handshake, |cell| {
            let chains = sent[&self.first_alike(cell, Reach::Chain)].clone();
            Plan::of(Setup::new(self.subject(cell), self.scenario(cell), chains))
        })?;
        Ok(Plans { grid: self, by_first_cell })
    }

    /// Calls `make` for the first cell of each kind that differs in a setting of this reach.
    fn for_each_kind<T: Send>(
        &self,
        reach: Reach,
        make: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<FxHashMap<usize, T>> {
        let firsts: BTreeSet<usize> = (0..self.cell_count()).map(|cell| self.first_alike(cell, reach)).collect();
        let made: Vec<_> = firsts.into_par_iter().map(|cell| (cell, make(cell))).collect();
        made.into_iter().map(|(cell, made)| Ok((cell, made.map_err(|error| self.placed(cell, error))?))).collect()
    }

    fn first_alike(&self, cell: usize, reach: Reach) -> usize {
        let position = self.position(cell);
        self.axes.iter().zip(&position[1..]).fold(position[0], |first, (axis, &index)| {
            let decides =
                self.has_datagrams && reach == Reach::Handshake && matches!(axis[0].key(), Key::Mtu | Key::PathMtu);
            first * axis.len() + if axis[index].reach() <= reach || decides { index } else { 0 }
        })
    }

    /// What sets the cell apart, but for the flags that are `left_out`.
    pub(crate) fn label(&self, cell: usize, left_out: &[Key]) -> String {
        let position = self.position(cell);
        let chain = (self.subjects.len() > 1).then(|| self.subjects[position[0]].0.clone());
        let varied = self
            .axes
            .iter()
            .zip(&position[1..])
            .filter(|(axis, _)| axis.len() > 1 && !left_out.contains(&axis[0].key()));
        chain.into_iter().chain(varied.flat_map(|(axis, &at)| axis[at].words())).collect::<Vec<_>>().join(" ")
    }

    fn placed(&self, cell: usize, error: Error) -> Error {
        let label = self.label(cell, &[]);
        if label.is_empty() { error } else { error.at(format_args!("the cell {label}")) }
    }
}

impl Plans<'_> {
    pub(crate) fn all(&self) -> impl Iterator<Item = &Plan> {
        self.by_first_cell.values()
    }

    /// The cell's own set-up, and the plan that it shares.
    pub(crate) fn of(&self, cell: usize) -> (Setup, &Plan) {
        let plan = &self.by_first_cell[&self.grid.first_alike(cell, Reach::Handshake)];
        (plan.setup_under(self.grid.scenario(cell)), plan)
    }
}
