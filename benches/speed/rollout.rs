//! A large estate beside one of a tenth its size, and beside an analysis of each link by itself.

use std::{fmt::Write, fs, time::Duration};

use crate::timing::{certflight, command_time, fastest, peak_memory, row};

const PROGRAMS: [&str; 10] = [
    "nginx@debian12",
    "go@1.24",
    "python@3.11+openssl@3.0",
    "jdk@17",
    "node@20",
    "envoy@1.38",
    "go@1.26",
    "haproxy@2.6",
    "dotnet@8",
    "nginx",
];

pub fn run() {
    let alone = command_time(5, &mut certflight(&["analyze", "chains/p256.pem", "--to", "ml-dsa-65", "--stack", "go"]));
    let (usual, memory) = plan(500);
    row("500 services and 5,000 links (at most 5 s)", format_args!("{usual:.1?}"));
    row("peak memory (under 200 MB)", memory);
    row("one analyze for each link / the whole plan", format_args!("{:.0}", (alone * 5_000).div_duration_f64(usual)));
    row("ten times the estate / that (at most 10)", format_args!("{:.1}", plan(5_000).0.div_duration_f64(usual)));
}

/// Each service has a chain file of its own and calls ten others, over three paths and on every third link mutually.
fn plan(services: usize) -> (Duration, String) {
    let (folder, mut estate) = (tempfile::tempdir().expect("a temporary folder"), "estate_version = 1\n".to_owned());
    for number in 0..services {
        fs::write(folder.path().join(format!("{number}.pem")), include_str!("../../chains/p256.pem")).expect("room");
        let (program, is_fixed) = (PROGRAMS[number % PROGRAMS.len()], number % 47 == 0);
        let _ = writeln!(
            estate,
            "[[service]]\nname = 's{number}'\nprogram = '{program}'\nchain = '{number}.pem'\nfixed = {is_fixed}"
        );
    }
    for number in 0..services * 10 {
        let (from, to, rtt) = (number / 10, number * 7_919 % (services - 1), [1, 20, 80][number / 7 % 3]);
        let _ =
            writeln!(estate, "[[link]]\nfrom = 's{from}'\nto = 's{to}'\nrtt = '{rtt}ms'\nmutual = {}", number % 3 == 0);
    }
    let (path, mut memory) = (folder.path().join("estate.toml"), String::new());
    fs::write(&path, estate).expect("room for the estate");
    (fastest(1, || memory = peak_memory(certflight(&["rollout", "--to", "ml-dsa-65", "--json"]).arg(&path))), memory)
}
