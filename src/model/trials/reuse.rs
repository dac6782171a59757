//! Not running the engine twice for the same losses.
//!
//! The engine is deterministic, so a trial in which no timer runs out is fixed by which packets it loses. A tree holds the runs with
//! few losses: the root lost nothing, and each child lost one packet more than its parent. A trial walks
//! down until its next draws lie beyond the packets that the run sent, where they can change nothing.
//! If a timer ran out in that run, the trial has phases of its own and is run afresh.

use crate::model::{
    network::{BySide, Side},
    sim::{Losses, RunSummary, Simulator},
};

/// Runs with more losses seldom recur.
const MAX_DEPTH: u32 = 3;
/// These keep the tree to about a megabyte, within the processor's cache.
const MAX_RUNS: usize = 8_000;
const MAX_BRANCHES: usize = 100_000;

pub(super) struct KnownRuns {
    nodes: Vec<Node>,
    summaries: Vec<RunSummary>,
    /// For each packet of each run, the node that also loses that packet; 0 until it is known.
    branches: Vec<u16>,
}

struct Node {
    packets: BySide<u32>,
    first_branch: Option<u32>,
    felt_phase: bool,
    trials: u64,
    first_trial: u64,
}

impl KnownRuns {
    pub(super) fn new(simulator: &mut Simulator, losses: Losses) -> Self {
        let mut known = Self { nodes: Vec::new(), summaries: Vec::new(), branches: Vec::new() };
        known.add(simulator.run(Losses { allowed: BySide::default(), ..losses }), 0);
        known
    }

    /// Counts the trial towards a known run, if one has its losses. It adds at most one run to the tree.
    #[inline]
    pub(super) fn absorb(&mut self, trial: u64, losses: Losses, simulator: &mut Simulator) -> bool {
        let (mut draws, mut allowed) = (losses.draws, BySide::<u32>::default());
        let (mut at, mut may_add) = (0, self.nodes.len() < MAX_RUNS);
        loop {
            let node = &mut self.nodes[at];
            let reached = |side| Some((draws[side].peek().filter(|&ordinal| ordinal < node.packets[side])?, side));
            let Some((ordinal, side)) = Side::BOTH.into_iter().filter_map(reached).min() else {
                if node.felt_phase {
                    return false;
                }
                node.first_trial = node.first_trial.min(trial);
                node.trials += 1;
                return true;
            };
            let Some(first_branch) = node.first_branch else { return false };
            let branch = (first_branch + ordinal + side as u32 * node.packets[Side::Client]) as usize;
            draws[side].drops(ordinal);
            allowed[side] += 1;
            if self.branches[branch] == 0 {
                if !std::mem::take(&mut may_add) {
                    return false;
                }
                let summary = simulator.run(Losses { allowed, ..losses });
                self.branches[branch] = self.add(summary, allowed[Side::Client] + allowed[Side::Server]);
            }
            at = self.branches[branch].into();
        }
    }

    fn add(&mut self, summary: RunSummary, depth: u32) -> u16 {
        let end = self.branches.len() + (summary.packets[Side::Client] + summary.packets[Side::Server]) as usize;
        let first_branch = (depth < MAX_DEPTH && end <= MAX_BRANCHES).then_some(self.branches.len() as u32);
        if first_branch.is_some() {
            self.branches.resize(end, 0);
        }
        self.nodes.push(Node {
            packets: summary.packets,
            first_branch,
            felt_phase: summary.felt_phase,
            trials: 0,
            first_trial: u64::MAX,
        });
        self.summaries.push(summary);
        (self.nodes.len() - 1) as u16
    }

    /// Each run that stood for trials, with their number and the first of them.
    pub(super) fn into_counts(self) -> impl Iterator<Item = (RunSummary, u64, u64)> {
        let runs = self.summaries.into_iter().zip(self.nodes).filter(|(_, node)| node.trials > 0);
        runs.map(|(summary, node)| (summary, node.trials, node.first_trial))
    }
}
