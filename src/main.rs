//! The `certflight` command.

fn main() -> std::process::ExitCode {
    certflight::run_cli()
}
