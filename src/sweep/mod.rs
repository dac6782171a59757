//! Many trials of one scenario, and grids of scenarios.

mod grid;
mod histogram;
mod percentile;
mod reuse;
mod trials;
mod variance;

pub(crate) use grid::{Grid, NamedChain};
pub(crate) use histogram::{Estimate, Histogram, Spread};
pub(crate) use percentile::{Percentile, Ranks};
pub(crate) use trials::{Clock, Tally, Trials};
pub(crate) use variance::VarianceShares;
