//! Issuing, checked with aws-lc.
