//! `-h` is one screen with examples, and `--help` has every flag.

use clap::Command;

/// A command, the flags that `-h` shows of it, and its examples.
const SHORT: [(&str, &str, &[&str]); 9] = [
    (
        "analyze",
        "to client server rtt transport client-chain verbose json html",
        &[
            "fullchain.pem --to ml-dsa-65 --server nginx --rtt 80ms",
            "www.example.com:443",
            "certs/ --to ml-dsa-65 --csv",
            "fullchain.pem --max-round-trips 2 --markdown",
        ],
    ),
    (
        "impact",
        "to visitors server json html",
        &[
            "fullchain.pem --to ml-dsa-65",
            "fullchain.pem --to ml-dsa-44 --to ml-dsa-65 --server nginx --visitors access.log",
        ],
    ),
    (
        "choose",
        "client server mtu client-chain json",
        &["fullchain.pem --server nginx --client chrome,curl --mtu 1280,1500"],
    ),
    (
        "rollout",
        "to policy check verbose json csv html",
        &["estate.toml --to ml-dsa-65 --html plan.html", "estate.toml --check"],
    ),
    (
        "sweep",
        "to initcwnd mtu rtt loss transport pad trials csv html",
        &[
            "fullchain.pem --to ml-dsa-65 --mtu 1280,1500 --initcwnd 4..20",
            "--loss 1%,5% --transport tcp,quic --html report.html",
        ],
    ),
    (
        "replay",
        "keylog sni to verbose packets check json html",
        &[
            "slow.pcap",
            "site.pcap --keylog site.keys --to ml-dsa-65",
            "busy.pcapng.gz --sni www.example.com --html report.html",
        ],
    ),
    (
        "lab",
        "out to stack rtt drop loss trials check json",
        &["fullchain.pem --to ml-dsa-65 --drop s12 --out real.pcapng"],
    ),
    (
        "build",
        "alg out name depth seed force json",
        &["--alg ml-dsa-65 --out pki", "--alg leaf=p256,ca=ml-dsa-65,root=ml-dsa-87 --out pki"],
    ),
    ("measure", "out only compare leakage json", &["--out here.toml", "--compare here.toml board.toml"]),
];

pub(super) fn shortened(root: Command) -> Command {
    SHORT.into_iter().fold(root, |root, (name, common, examples)| {
        root.mut_subcommand(name, |command| {
            let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
            let examples: String = examples.iter().map(|words| format!("\n  certflight {name} {words}")).collect();
            let is_rare = |flag: &str| common.split(' ').all(|known| known != flag);
            command
                .mut_args(|argument| {
                    let is_hidden = argument.get_long().is_some_and(is_rare);
                    argument.hide_short_help(is_hidden)
                })
                .after_help(format!("Examples:{examples}"))
                .after_long_help(format!("{notes}Examples:{examples}"))
        })
    })
}
