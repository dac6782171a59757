//! Not running the engine twice for the same losses.
//!
//! The engine is deterministic, so a trial in which no timer runs out is fixed by which packets it loses. A tree holds the runs with
//! few losses: the root lost nothing, and each child lost one packet more than its parent. A trial walks
//! down until its next draws lie beyond the run's decisive packets, where they can change nothing.
//! If a timer ran out in that run, the node has a variant for each phase within that timer's period.

use rustc_hash::FxHashMap;

use crate::model::{
    network::{BySide, LossProcess, RandomDrops, Side, Trial},
    sim::{Losses, RunSummary, Simulator},
};

/// Runs with more losses seldom recur.
const MAX_DEPTH: u32 = 3;
/// These keep it to about 20 MB.
const MAX_RUNS: usize = 8_000;
const MAX_BRANCHES: usize = 100_000;
const MAX_VARIANTS: usize = 100_000;

pub(super) struct KnownRuns<'a> {
    process: &'a LossProcess,
    nodes: Vec<TreeNode>,
    /// Apart from the rest, which each trial walks through and which should stay in the processor's cache.
    summaries: Vec<RunSummary>,
    /// For each decisive packet of each run, the node that also loses that packet; 0 until it is known.
    branches: Vec<u32>,
    /// By node and phases.
    variants: FxHashMap<(u32, [u16; 2]), KnownRun>,
}

struct TreeNode {
    run: KnownRun,
    first_branch: Option<u32>,
    periods: BySide<u16>,
}

/// A run, and the trials that it stands for.
struct KnownRun {
    decisive: BySide<u32>,
    summary: u32,
    trials: u64,
    first_trial: u64,
}

impl<'a> KnownRuns<'a> {
    pub(super) fn new(simulator: &mut Simulator, process: &'a LossProcess, losses: Losses) -> Self {
        let mut known = Self {
            process,
            nodes: Vec::new(),
            summaries: Vec::new(),
            branches: Vec::new(),
            variants: FxHashMap::default(),
        };
        known.add_node(simulator.run(Losses { allowed: BySide::default(), ..losses }), 0);
        known
    }

    /// Counts the trial towards a known run, and returns whether one has its losses. It adds at most one run to the tree.
    #[inline]
    pub(super) fn absorb(&mut self, losses: Losses, simulator: &mut Simulator) -> bool {
        let (mut draws, mut allowed) = (losses.draws, BySide::<u32>::default());
        let (mut at, mut may_add) = (0, self.nodes.len() < MAX_RUNS);
        while let Some((ordinal, side)) = next_loss(&draws, self.nodes[at].run.decisive) {
            let node = &self.nodes[at];
            let Some(first_branch) = node.first_branch else { return false };
            let branch = (first_branch + ordinal + side as u32 * node.run.decisive[Side::Client]) as usize;
            draws[side].drops(ordinal, &self.process.later[side]);
            allowed[side] += 1;
            if self.branches[branch] == 0 {
                if !std::mem::take(&mut may_add) {
                    return false;
                }
                let summary = simulator.run(Losses { allowed, ..losses });
                self.branches[branch] = self.add_node(summary, allowed[Side::Client] + allowed[Side::Server]);
            }
            at = self.branches[branch] as usize;
        }
        if self.nodes[at].periods != BySide::default() {
            return self.absorb_by_phase(at, &draws, losses, simulator);
        }
        self.nodes[at].run.count(losses.trial);
        true
    }

    /// The same for the variants of node `at`. `draws` are those beyond that node's.
    fn absorb_by_phase(
        &mut self,
        at: usize,
        draws: &BySide<RandomDrops>,
        losses: Losses,
        simulator: &mut Simulator,
    ) -> bool {
        if losses.trial.phase(Side::Client).is_none() {
            return false;
        }
        let periods = self.nodes[at].periods;
        // Periods are powers of two.
        let phase = |side| losses.trial.phase_millis(side) as u16 & periods[side].saturating_sub(1);
        let key = (at as u32, Side::BOTH.map(phase));
        if let Some(known) = self.variants.get_mut(&key) {
            if next_loss(draws, known.decisive).is_some() {
                return false;
            }
            known.count(losses.trial);
            return true;
        }
        if self.variants.len() >= MAX_VARIANTS {
            return false;
        }
        let run = simulator.run(losses);
        let is_within = Side::BOTH.iter().all(|&side| run.periods[side] <= periods[side]);
        let is_variant = is_within && next_loss(draws, run.decisive).is_none();
        if is_variant {
            let mut known = self.keep(run);
            known.count(losses.trial);
            self.variants.insert(key, known);
        }
        is_variant
    }

    fn add_node(&mut self, summary: RunSummary, depth: u32) -> u32 {
        let end = self.branches.len() + (summary.decisive[Side::Client] + summary.decisive[Side::Server]) as usize;
        let first_branch = (depth < MAX_DEPTH && end <= MAX_BRANCHES).then_some(self.branches.len() as u32);
        if first_branch.is_some() {
            self.branches.resize(end, 0);
        }
        let run = self.keep(summary);
        self.nodes.push(TreeNode { run, first_branch, periods: summary.periods });
        (self.nodes.len() - 1) as u32
    }

    fn keep(&mut self, summary: RunSummary) -> KnownRun {
        self.summaries.push(summary);
        let place = (self.summaries.len() - 1) as u32;
        KnownRun { decisive: summary.decisive, summary: place, trials: 0, first_trial: u64::MAX }
    }

    /// Each run that stood for trials, with their number and the first of them.
    pub(super) fn into_counts(self) -> impl Iterator<Item = (RunSummary, u64, u64)> {
        let runs = self.nodes.into_iter().map(|node| node.run).chain(self.variants.into_values());
        let counted = move |run: KnownRun| (self.summaries[run.summary as usize], run.trials, run.first_trial);
        runs.filter(|run| run.trials > 0).map(counted)
    }
}

impl KnownRun {
    #[inline]
    fn count(&mut self, trial: Trial) {
        (self.first_trial, self.trials) = (self.first_trial.min(trial.number), self.trials + 1);
    }
}

/// The first of `draws` that falls among a run's first `packets`.
#[inline]
fn next_loss(draws: &BySide<RandomDrops>, packets: BySide<u32>) -> Option<(u32, Side)> {
    let reached = |side| (draws[side].next() < packets[side]).then_some((draws[side].next(), side));
    Side::BOTH.into_iter().filter_map(reached).min()
}
