//! Tests that need more than cargo: namespaces, OpenSSL 3.5, nginx, Caddy, Go, mosquitto, lwIP, RADIUS
//! servers, tshark, Chromium or the programs of `programs/learn/catalogue.sh`.
//! Each is reported as ignored where its need is not met, unless `CERTFLIGHT_REQUIRE_TOOLS` is set.

#[path = "../common/mod.rs"]
mod common;

mod browser;
mod catalogue;
mod eap;
mod lab;
mod logs;
mod lwip;
mod mosquitto;
mod namespace;
mod needs;
mod openssl;
mod programs;
mod rollout;
mod schemas;
mod settings;

fn main() -> std::process::ExitCode {
    let mut arguments = libtest_mimic::Arguments::from_args();
    // Real stacks run on real clocks, so they must not compete for the processor.
    arguments.test_threads.get_or_insert(1);
    let tests = [
        browser::tests(),
        catalogue::tests(),
        eap::tests(),
        lab::tests(),
        logs::tests(),
        lwip::tests(),
        mosquitto::tests(),
        openssl::tests(),
        programs::tests(),
        rollout::tests(),
        schemas::tests(),
        settings::tests(),
    ];
    libtest_mimic::run(&arguments, tests.into_iter().flatten().collect()).exit_code()
}
