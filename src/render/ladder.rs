//! The packet ladder in a terminal.
