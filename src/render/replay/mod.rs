//! `replay` as text.
