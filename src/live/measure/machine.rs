//! The processor's name and vector features.

use std::{env::consts, fs, process::Command};

use super::counter::Counter;
use crate::scenario::device::Machine;

pub(crate) fn this_machine() -> Machine {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    Machine {
        cpu: field(&cpuinfo, &["model name", "Model", "uarch", "Hardware"]).map(String::from).or_else(mac_cpu),
        architecture: Some(consts::ARCH.into()),
        system: Some(consts::OS.into()),
        vector_features: vector_features(&cpuinfo).into_iter().map(String::from).collect(),
        cycle_counter: Counter::open().map(|counter| counter.kind()),
    }
}

/// The value of the first of `keys` that `/proc/cpuinfo` has.
fn field<'a>(cpuinfo: &'a str, keys: &[&str]) -> Option<&'a str> {
    let pairs = || cpuinfo.lines().filter_map(|line| line.split_once(':'));
    keys.iter().find_map(|&key| pairs().find(|(name, _)| name.trim() == key)).map(|(_, value)| value.trim())
}

fn mac_cpu() -> Option<String> {
    let ask = || Command::new("/usr/sbin/sysctl").args(["-n", "machdep.cpu.brand_string"]).output().ok();
    let answer = cfg!(target_os = "macos").then(ask)?.filter(|answer| answer.status.success())?;
    Some(String::from_utf8_lossy(&answer.stdout).trim().into())
}

/// With the hash and cipher instructions, which weigh as much for these algorithms.
fn vector_features(cpuinfo: &str) -> Vec<&str> {
    macro_rules! detected {
        ($has:ident: $($feature:tt)+) => {
            [$(($feature, std::arch::$has!($feature))),+].into_iter().filter_map(|(name, on)| on.then_some(name)).collect()
        };
    }
    let mut features: Vec<&str> = cfg_select! {
        any(target_arch = "x86", target_arch = "x86_64") => {
            detected!(is_x86_feature_detected: "sse4.2" "avx" "avx2" "avx512f" "avx512bw" "avx512vl" "avx512ifma" "avx512vbmi2" "aes" "sha")
        }
        target_arch = "aarch64" => { detected!(is_aarch64_feature_detected: "neon" "sve" "sve2" "aes" "sha2" "sha3") }
        _ => { Vec::new() }
    };
    if features.is_empty() {
        features = listed_features(cpuinfo);
    }
    features
}

/// For 32-bit Arm and RISC-V, where Rust has no stable detection of vector units.
fn listed_features(cpuinfo: &str) -> Vec<&str> {
    let arm = field(cpuinfo, &["Features"]).unwrap_or_default().split_whitespace();
    let mut features: Vec<&str> = arm.filter(|name| ["neon", "aes", "sha2"].contains(name)).collect();
    // An ISA string is rv64, the single-letter extensions, then longer ones between underscores.
    let mut isa = field(cpuinfo, &["isa"]).unwrap_or_default().split('_');
    let letters = isa.next().and_then(|base| base.strip_prefix("rv"));
    features.extend(letters.filter(|letters| letters.contains('v')).map(|_| "v"));
    features.extend(isa.filter(|extension| extension.starts_with("zv")));
    features
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boards_are_read_from_cpuinfo() {
        assert_eq!(listed_features("Features\t: half thumb vfp neon crc32\n"), ["neon"]);
        assert_eq!(listed_features("isa\t\t: rv64imafdcv_zicsr_zvbb\n"), ["v", "zvbb"]);
        assert!(listed_features("isa\t\t: rv64imafdc_zicsr_svpbmt\n").is_empty());
        assert_eq!(field("model\t: 85\nModel\t: Board 4 B\n", &["model name", "Model"]), Some("Board 4 B"));
    }
}
