//! `analyze` as text.
