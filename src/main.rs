//! The `unbabble` command.

fn main() -> std::process::ExitCode {
    unbabble::cli::main()
}
