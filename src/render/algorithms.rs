//! `algorithms` as text.
