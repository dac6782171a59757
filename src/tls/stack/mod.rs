//! What differs between TLS implementations.

use crate::text::named_enum;

named_enum! {
    /// A TLS implementation whose records and writes are modelled.
    Stack {
        OpenSsl = "openssl",
        Rustls = "rustls",
        BoringSsl = "boringssl",
        Go = "go",
        Jdk = "jdk",
    }
}
