//! `unbabble check`.

use std::path::PathBuf;

use super::{Failure, say};
use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// The TOML file that `run` would be given
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let config = Config::load(&args.config, Config::default()).map_err(Failure::usage)?;
    for caution in config.cautions() {
        say(format_args!("warning: {caution}"))?;
    }
    let keys = config.differences(&Config::default());
    let sets = if keys.is_empty() {
        "nothing".into()
    } else {
        keys.join(", ")
    };
    say(format_args!(
        "{} is valid. It sets {sets}.",
        args.config.display()
    ))
}
