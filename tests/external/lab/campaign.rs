//! The model's accuracy: seeded random scenarios through the kernel, each beside its prediction.
//! `docs/accuracy.md` gives the command.

use std::{collections::BTreeMap, env, fs, path::PathBuf, str::FromStr};

use rayon::prelude::*;
use serde_json::Value;

use crate::{common, common::Dice};

const CHAINS: [&str; 9] = [
    "p256",
    "rsa2048",
    "rsa4096",
    "mldsa44",
    "mldsa65",
    "mldsa87",
    "leaf=p256,ca=mldsa65,root=mldsa65",
    "leaf=mldsa44,ca=mldsa65,root=mldsa87",
    "leaf=mldsa65,ca=mldsa65,root=slh-dsa-sha2-128s",
];
const GROUPS: [&str; 6] = ["X25519", "X25519MLKEM768", "X25519MLKEM768", "P-256", "SecP384r1MLKEM1024", "MLKEM768"];
/// Each kind of packet with the highest ordinal drawn. The server's data is drawn most often.
const DROPS: [(&str, u64); 9] =
    [("syn", 2), ("synack", 2), ("c", 4), ("c", 12), ("s", 4), ("s", 14), ("s", 24), ("ca", 12), ("sa", 3)];

/// The lab mostly waits.
const AT_ONCE: usize = 4;

pub fn whole() {
    run(setting("CAMPAIGN_SEED", 1), setting("CAMPAIGN_SCENARIOS", 400), 99.0);
}

/// It leaves room for a busy machine.
pub fn part() {
    run(1, 40, 90.0);
}

fn run(seed: u64, count: u64, target_percent: f64) {
    let folder = setting("CAMPAIGN_FOLDER", PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("campaign"));
    let folder = folder.to_str().unwrap();
    fs::create_dir_all(folder).unwrap();
    for (index, spec) in CHAINS.iter().enumerate() {
        let out = format!("{folder}/chain-{index}");
        common::text(&["build", "--alg", spec, "--seed", "1", "--out", &out, "--force"]);
    }
    let mut dice = Dice::new(seed);
    let scenarios: Vec<(u64, String)> = (0..count).map(|number| (number, scenario(&mut dice))).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(AT_ONCE).build().unwrap();
    let results: Vec<Measured<'_>> = pool.install(|| {
        let each = scenarios.par_iter().with_max_len(1);
        each.map(|(number, flags)| measure(folder, &format!("{seed}-{number}"), flags)).collect()
    });

    println!("\n{count} scenarios from seed {seed}; each miss has its capture in {folder}\n");
    println!("| Scenarios | Count | Agree | More than one outcome | `complete_ms` | Median error | 95th percentile |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (name, results) in groups(&results) {
        println!("| {name} | {}", summary(&results));
    }
    println!("\nRuns that were starved: {}", results.iter().filter(|result| result.is("starved")).count());
    let share = percent(&results.iter().collect::<Vec<_>>(), |result| result.is("agrees"));
    assert!(share >= target_percent, "only {share:.1}% agree");
}

fn setting<T: FromStr>(name: &str, default: T) -> T {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} cannot be '{text}'")))
}

/// The arguments of `lab`, with paths from the campaign's folder.
fn scenario(dice: &mut Dice) -> String {
    let chain = dice.between(0, CHAINS.len() as u64 - 1);
    let group = dice.pick(&GROUPS);
    let mut flags = format!("chain-{chain}/chain.pem --key chain-{chain}/leaf.key --kex {group}");
    flags += match dice.chance(65) {
        true => " --stack openssl",
        false => {
            dice.pick(&[" --stack rustls", " --stack rustls --compress brotli", " --stack rustls --compress zlib"])
        }
    };
    if dice.chance(20) {
        let chain = dice.between(0, 5);
        flags += &format!(" --client-chain chain-{chain}/chain.pem --client-key chain-{chain}/leaf.key");
        flags += &format!(" --client-initcwnd {}", dice.pick(&[4, 10, 10, 20]));
    }
    // A first hello with an X25519 share needs no retry if that is the group.
    if dice.chance(12) && group != "X25519" {
        flags += " --hello-retry";
    }
    if dice.chance(20) {
        flags += " --nagle";
    }
    flags += &format!(" --initcwnd {}", dice.pick(&[2, 3, 4, 6, 10, 10, 10, 10, 13, 16, 20, 32]));
    flags += &format!(" --cc {}", dice.pick(&["cubic", "cubic", "cubic", "reno", "bbr"]));
    flags + &path(dice)
}

fn path(dice: &mut Dice) -> String {
    let is_ipv6 = dice.chance(25);
    let least_mtu = if is_ipv6 { 1_280 } else { 576 };
    let mtu = dice.pick(&[576, 1_000, 1_280, 1_420, 1_492, 1_500, 1_500, 1_500, 1_500, 9_000]).max(least_mtu);
    let mut flags = format!("{} --mtu {mtu} --rtt {}ms", if is_ipv6 { " --ipv6" } else { "" }, dice.between(10, 300));
    if dice.chance(20) {
        flags += &format!(" --rate {}kbit", dice.pick(&[128, 256, 512, 1_000, 2_000, 10_000]));
        if dice.chance(40) {
            flags += &format!(" --queue {}", dice.between(4, 20));
        }
    }
    if dice.chance(10) && mtu > least_mtu {
        flags += &format!(" --path-mtu {}", dice.between(least_mtu, mtu.min(1_500) - 1));
    }
    if dice.chance(60) {
        let drop = |dice: &mut Dice| {
            let (kind, highest) = dice.pick(&DROPS);
            format!("{kind}{}", dice.between(1, highest))
        };
        let drops: Vec<String> = (0..dice.between(1, 5)).map(|_| drop(dice)).collect();
        flags += &format!(" --drop {}", drops.join(","));
    }
    flags
}

/// A scenario's flags, and its entry in `trials`.
struct Measured<'a> {
    flags: &'a str,
    trial: Value,
}

impl Measured<'_> {
    fn is(&self, key: &str) -> bool {
        self.trial[key] == true
    }

    fn error_ms(&self) -> f64 {
        match ["observed", "predicted"].map(|side| self.trial[side]["handshake_ms"].as_f64()) {
            [Some(observed), Some(predicted)] => (observed - predicted).abs(),
            [None, None] => 0.0,
            _ => f64::INFINITY,
        }
    }
}

fn measure<'a>(folder: &str, name: &str, flags: &'a str) -> Measured<'a> {
    let capture = tempfile::NamedTempFile::new_in(folder).unwrap().into_temp_path();
    let mut command = common::command(&["lab", "--json", "--force", "--out", capture.to_str().unwrap()]);
    let output = command.args(flags.split(' ')).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{flags}: {}", String::from_utf8_lossy(&output.stderr));
    let result =
        Measured { flags, trial: serde_json::from_slice::<Value>(&output.stdout).unwrap()["trials"][0].take() };
    if !result.is("agrees") || !result.is("complete_agrees") {
        capture.persist(format!("{folder}/{name}.pcapng")).unwrap();
        let times =
            |side: &str| format!("{}, {}", result.trial[side]["handshake_ms"], result.trial[side]["complete_ms"]);
        let segments = if result.is("segments_agree") { "" } else { "; other segments" };
        println!("{name}: measured {}; predicted {}{segments}: {flags}", times("observed"), times("predicted"));
    }
    result
}

/// All results, and those that have each feature.
fn groups<'a>(results: &'a [Measured<'a>]) -> BTreeMap<String, Vec<&'a Measured<'a>>> {
    const FEATURES: [&str; 11] = [
        "--drop",
        "--stack openssl",
        "--stack rustls",
        "--cc bbr",
        "--cc reno",
        "--nagle",
        "--rate",
        "--queue",
        "--path-mtu",
        "--client-chain",
        "--hello-retry",
    ];
    let mut groups: BTreeMap<String, Vec<&Measured<'_>>> = BTreeMap::new();
    for result in results {
        let features = FEATURES.iter().filter(|feature| result.flags.contains(*feature));
        let lossless = (!result.flags.contains("--drop")).then(|| "No `--drop`".into());
        for name in features.map(|feature| format!("`{feature}`")).chain(lossless).chain(["All".into()]) {
            groups.entry(name).or_default().push(result);
        }
    }
    groups
}

fn summary(results: &[&Measured<'_>]) -> String {
    let [agree, complete] = ["agrees", "complete_agrees"].map(|key| percent(results, |result| result.is(key)));
    let open = percent(results, |result| result.trial["outcomes"][1].is_object());
    let mut errors: Vec<f64> = results.iter().map(|result| result.error_ms()).collect();
    errors.sort_by(f64::total_cmp);
    let [median, high] = [50, 95].map(|rank| errors[(errors.len() * rank).div_ceil(100) - 1]);
    format!("{} | {agree:.1}% | {open:.1}% | {complete:.1}% | {median:.1} ms | {high:.1} ms |", results.len())
}

fn percent(results: &[&Measured<'_>], holds: impl Fn(&Measured<'_>) -> bool) -> f64 {
    100.0 * results.iter().filter(|result| holds(result)).count() as f64 / results.len() as f64
}
