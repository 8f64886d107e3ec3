//! `unbabble completions`.

use clap_complete::Shell;

use super::{Failure, say};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<(), Failure> {
    // `generate` panics if it cannot write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "unbabble", &mut script);
    say(String::from_utf8_lossy(&script).trim_end())
}
