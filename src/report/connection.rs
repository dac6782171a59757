//! What a whole connection costs in bytes, compute and energy.
