//! Findings, and fixes that are simulated again.
