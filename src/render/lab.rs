//! `lab` as text.
