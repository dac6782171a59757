//! `measure` as text.
