//! `unbabble completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Failure, say};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args) -> Result<(), Failure> {
    // `generate` panics if it cannot write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "unbabble", &mut script);
    say(String::from_utf8_lossy(&script).trim_end())
}
