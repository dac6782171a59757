//! Not running the engine twice for the same losses.
//!
//! The engine is deterministic, so a trial in which no timer runs out is fixed by which packets it loses. A tree holds the runs with
//! few losses: the root lost nothing, and each child lost one packet more than its parent. A trial walks
//! down until its next draws lie beyond the packets that the run sent, where they can change nothing.
//! If a timer ran out in that run, the node has a variant for each phase within that timer's period.

use rustc_hash::FxHashMap;

use crate::model::{
    network::{BySide, RandomDrops, Side},
    sim::{Losses, RunSummary, Simulator},
};

/// Runs with more losses seldom recur.
const MAX_DEPTH: u32 = 3;
/// These keep it to about 20 MB.
const MAX_RUNS: usize = 8_000;
const MAX_BRANCHES: usize = 100_000;
const MAX_VARIANTS: usize = 100_000;

pub(super) struct KnownRuns {
    nodes: Vec<Node>,
    summaries: Vec<RunSummary>,
    /// For each packet of each run, the node that also loses that packet; 0 until it is known.
    branches: Vec<u32>,
    /// By node and phases.
    variants: FxHashMap<(u32, [u16; 2]), u32>,
}

struct Node {
    packets: BySide<u32>,
    first_branch: Option<u32>,
    periods: BySide<u16>,
    trials: u64,
    first_trial: u64,
}

impl KnownRuns {
    pub(super) fn new(simulator: &mut Simulator, losses: Losses) -> Self {
        let mut known =
            Self { nodes: Vec::new(), summaries: Vec::new(), branches: Vec::new(), variants: FxHashMap::default() };
        known.add(simulator.run(Losses { allowed: BySide::default(), ..losses }), 0);
        known
    }

    /// Counts the trial towards a known run, if one has its losses, or else returns its own run. It adds at most one
    /// run to the tree.
    #[inline]
    pub(super) fn absorb(&mut self, losses: Losses, simulator: &mut Simulator) -> Option<RunSummary> {
        let (mut draws, mut allowed) = (losses.draws, BySide::<u32>::default());
        let (mut at, mut may_add) = (0, self.nodes.len() - self.variants.len() < MAX_RUNS);
        while let Some((ordinal, side)) = next_loss(&draws, self.nodes[at].packets) {
            let node = &self.nodes[at];
            let Some(first_branch) = node.first_branch else { return Some(simulator.run(losses)) };
            let branch = (first_branch + ordinal + side as u32 * node.packets[Side::Client]) as usize;
            draws[side].drops(ordinal);
            allowed[side] += 1;
            if self.branches[branch] == 0 {
                if !std::mem::take(&mut may_add) {
                    return Some(simulator.run(losses));
                }
                let summary = simulator.run(Losses { allowed, ..losses });
                self.branches[branch] = self.add(summary, allowed[Side::Client] + allowed[Side::Server]);
            }
            at = self.branches[branch] as usize;
        }
        if self.nodes[at].periods != BySide::default() {
            match self.variant(at, &draws, losses, simulator) {
                Ok(variant) => at = variant,
                Err(own) => return Some(own),
            }
        }
        let node = &mut self.nodes[at];
        (node.first_trial, node.trials) = (node.first_trial.min(losses.trial.number), node.trials + 1);
        None
    }

    /// The run of node `at` under the trial's phases, or else the trial's own. `draws` are those beyond that node's.
    fn variant(
        &mut self,
        at: usize,
        draws: &BySide<RandomDrops>,
        losses: Losses,
        simulator: &mut Simulator,
    ) -> Result<usize, RunSummary> {
        let periods = self.nodes[at].periods;
        // Periods are powers of two.
        let phase = |side| losses.trial.phase_millis(side) as u16 & periods[side].saturating_sub(1);
        let key = (at as u32, Side::BOTH.map(phase));
        let is_drawn = losses.trial.phase(Side::Client).is_some();
        let known = self.variants.get(&key).map(|&variant| variant as usize).filter(|_| is_drawn);
        if let Some(variant) = known.filter(|&variant| next_loss(draws, self.nodes[variant].packets).is_none()) {
            return Ok(variant);
        }
        let run = simulator.run(losses);
        let is_within = Side::BOTH.iter().all(|&side| run.periods[side] <= periods[side]);
        if known.is_some()
            || !is_drawn
            || !is_within
            || next_loss(draws, run.packets).is_some()
            || self.variants.len() == MAX_VARIANTS
        {
            return Err(run);
        }
        let variant = self.add(run, MAX_DEPTH);
        self.variants.insert(key, variant);
        Ok(variant as usize)
    }

    fn add(&mut self, summary: RunSummary, depth: u32) -> u32 {
        let end = self.branches.len() + (summary.packets[Side::Client] + summary.packets[Side::Server]) as usize;
        let first_branch = (depth < MAX_DEPTH && end <= MAX_BRANCHES).then_some(self.branches.len() as u32);
        if first_branch.is_some() {
            self.branches.resize(end, 0);
        }
        self.nodes.push(Node {
            packets: summary.packets,
            first_branch,
            periods: summary.periods,
            trials: 0,
            first_trial: u64::MAX,
        });
        self.summaries.push(summary);
        (self.nodes.len() - 1) as u32
    }

    /// Each run that stood for trials, with their number and the first of them.
    pub(super) fn into_counts(self) -> impl Iterator<Item = (RunSummary, u64, u64)> {
        let runs = self.summaries.into_iter().zip(self.nodes).filter(|(_, node)| node.trials > 0);
        runs.map(|(summary, node)| (summary, node.trials, node.first_trial))
    }
}

/// The first of `draws` that falls among the `packets` of a run.
#[inline]
fn next_loss(draws: &BySide<RandomDrops>, packets: BySide<u32>) -> Option<(u32, Side)> {
    let reached = |side| Some((draws[side].peek().filter(|&ordinal| ordinal < packets[side])?, side));
    Side::BOTH.into_iter().filter_map(reached).min()
}
