//! Real handshakes through the kernel.
