//! Reading TLS records and messages from the wire.
