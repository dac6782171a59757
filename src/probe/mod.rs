//! Fetching what a live server sends.
