//! What a live server's own choices add to an analysis.

use std::sync::Arc;

use crate::{
    base::units::Bytes,
    commands::analyze::report::{Figures, LiveServer},
    explain::{Finding, rules},
    live::probe::Probed,
    scenario::{FromFile, Scenario, Setting},
};

/// What the server was seen to do, except where the user asks what would happen otherwise.
pub(super) fn settings(probed: &Probed, given: &Scenario) -> Vec<Setting> {
    let staple =
        |der: &Vec<u8>| Setting::Staple(FromFile { argument: der.len().to_string(), value: Arc::new(der.clone()) });
    let seen = [
        probed.group.map(Setting::Kex),
        Some(Setting::Compress(probed.compression)),
        probed.staple.as_ref().map(staple),
        probed.server_name.clone().map(Setting::ServerName),
    ];
    seen.into_iter().flatten().filter(|setting| !given.is_given(setting.key())).collect()
}

pub(super) fn report(probed: &Probed) -> LiveServer {
    LiveServer {
        version: probed.version.into(),
        group: probed.group.map(|group| group.to_string()),
        compression: probed.compression,
        staple_bytes: probed.staple.as_deref().map(Bytes::of),
    }
}

pub(super) fn old_version(probed: &Probed) -> Option<String> {
    let version = probed.version;
    (version != "1.3").then(|| format!("The server chose TLS {version}. These figures are for its chain over TLS 1.3."))
}

pub(super) fn unused_compression(probed: &Probed, figures: &Figures) -> Option<Finding> {
    let best = figures.compression.iter().min_by_key(|row| row.message_bytes).filter(|row| row.saved_bytes > 0)?;
    // RFC 8879 is for TLS 1.3 alone.
    let saving = Bytes(best.saved_bytes.unsigned_abs());
    rules::unused_compression("zlib, brotli and zstd", best.algorithm, saving)
        .filter(|_| probed.compression.is_none() && old_version(probed).is_none())
}
