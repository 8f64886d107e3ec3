//! The command line: one file per subcommand, each with its `Args` and its `run`.

mod check;
mod completions;
mod demo;
mod devices;
mod failure;
mod ica;
mod latency;
mod man;
mod partial;
mod print;
mod run;
mod separate;
mod separation;
mod staging;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use failure::{Exit, Failure};
use print::{note, progress_bar, say};
use separation::SeparationArgs;

/// Separates the voices that a microphone array hears.
#[derive(Parser)]
#[command(name = "unbabble", version, max_term_width = 100, after_long_help = failure::EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Separate three voices in a simulated room: needs no hardware
    Demo(demo::Args),
    /// List the audio devices that can be opened
    Devices(devices::Args),
    /// Separate live voices from a microphone array
    Run(Box<run::Args>),
    /// Validate a config file without opening a device
    Check(check::Args),
    /// Separate the voices in a recording
    Separate(separate::Args),
    /// Unmix signals that were mixed without echo
    Ica(ica::Args),
    /// Measure the delay from input to output
    Latency(latency::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the manual page, or write one for every command
    Man(man::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    // SAFETY: no thread has been started yet.
    unsafe { crate::live::devices::prepare_process() };
    let outcome = match Cli::parse().command {
        Command::Demo(args) => demo::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Run(args) => run::run(*args),
        Command::Check(args) => check::run(args),
        Command::Separate(args) => separate::run(args),
        Command::Ica(args) => ica::run(args),
        Command::Latency(args) => latency::run(args),
        Command::Completions(args) => completions::run(args, Cli::command()),
        Command::Man(args) => man::run(args, Cli::command()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            note(format_args!("error: {failure}"));
            ExitCode::from(failure.exit as u8)
        }
    }
}
