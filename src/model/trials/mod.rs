//! Many trials of one scenario, and grids of scenarios.

mod histogram;
mod percentile;
mod reuse;
mod run;
mod variance;

pub(crate) use histogram::{Estimate, Histogram, Spread};
pub(crate) use percentile::{Percentile, Ranks};
pub(crate) use run::{Clock, Tally, Trials};
pub(crate) use variance::VarianceShares;
