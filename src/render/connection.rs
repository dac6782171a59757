//! The cost of a whole connection, as text.
