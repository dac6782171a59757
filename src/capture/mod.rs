//! From capture files to flows to handshakes.
