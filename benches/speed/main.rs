//! `cargo bench` runs every part, and `cargo bench -- sweep replay` only those.
//! Each figure is a ratio to a peer that is timed in the same run.

mod chains;
mod fleet;
mod impact;
mod quic;
mod replay;
mod rollout;
mod sweep;
mod timing;

/// The binary's, so that a peer in this process allocates on equal terms.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTS: [(&str, fn()); 7] = [
    ("chains", chains::run),
    ("fleet", fleet::run),
    ("impact", impact::run),
    ("rollout", rollout::run),
    ("sweep", sweep::run),
    ("quic", quic::run),
    ("replay", replay::run),
];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("\n{name}");
            run();
        }
    }
}
