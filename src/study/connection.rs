//! The cost of a whole connection.
