//! The `scantrack` command.

fn main() -> std::process::ExitCode {
    scantrack::cli::main()
}
