//! Timing the cryptography on this machine.
