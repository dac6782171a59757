//! What `lab` refuses before it needs anything of the machine. `tests/external/lab.rs` runs it.

use crate::common;

#[test]
fn a_flag_that_the_lab_cannot_honour_is_refused_and_no_file_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("lab.pcapng");
    for (flags, named) in [
        ("--stack go", "--stack"),
        ("--app mqtt", "--app"),
        ("--receive-window 100000", "--receive-window"),
        ("--stack openssl --transport quic", "--transport quic"),
        ("--stack openssl --compress zlib", "--compress"),
        ("--stack openssl --resume", "--resume"),
        ("--openssl /bin/true", "--stack openssl"),
        ("--quic-retry", "--transport quic"),
        ("--resume --tickets 0", "needs a ticket"),
        ("--hello-retry --kex x25519", "--hello-retry"),
        ("--trials 0", "--trials"),
        ("--trials 10001", "10,000"),
        ("--timeout 0", "--timeout"),
        ("--mtu 1280,1500", "one value"),
        ("--key chains/p256.pem", "no unencrypted private key"),
    ] {
        let words = ["lab", "chains/p256.pem", "--out", out.to_str().unwrap()];
        let message = common::refusal(&words.into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
        assert!(message.contains(named), "{flags}: {message}");
    }
    assert!(!out.exists());
}

#[test]
fn an_existing_capture_is_kept_without_force() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(common::refusal(&["lab", "chains/p256.pem", "--out", file.path().to_str().unwrap()]).contains("--force"));
}
