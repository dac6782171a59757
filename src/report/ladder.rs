//! Packets as rows to draw.
