//! From an observed connection to its path, its model and the causes of its time.

mod verdict;

pub(crate) use verdict::*;
