//! Real rustls and quinn endpoints, set up as a scenario says.
