//! Grids of scenarios, and many trials of each.
