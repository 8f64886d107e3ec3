//! `unbabble man`.

use std::fs;
use std::path::PathBuf;

use super::{Failure, say};

#[derive(clap::Args)]
pub struct Args {
    /// Write unbabble.1 and a page for each command into this folder, replacing older ones
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub fn run(args: Args, command: clap::Command) -> Result<(), Failure> {
    let command = command.disable_help_subcommand(true);
    if let Some(dir) = args.dir {
        return fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(command, &dir))
            .map_err(|error| Failure::output(format!("cannot write {}: {error}", dir.display())));
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(command)
        .render(&mut page)
        .map_err(Failure::other)?;
    say(String::from_utf8_lossy(&page).trim_end())
}
