//! `sweep` as text.
