//! `build` as text.
