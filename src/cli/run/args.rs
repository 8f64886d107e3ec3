//! The flags of `unbabble run`. Each is the config key of the same name.

use std::path::PathBuf;

use crate::cli::{Failure, SeparationArgs};
use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// A TOML file of settings, read again on SIGHUP. Flags override it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    #[command(flatten)]
    keys: Config,

    /// Make each of the learner's updates take N times as long
    #[arg(long, value_name = "N", hide = true, default_value_t = 1)]
    pub slow_learner: u32,

    #[command(flatten)]
    separation: SeparationArgs,
}

impl Args {
    /// The config file as it is now, overridden by the flags.
    pub fn config(&self) -> Result<Config, Failure> {
        let flags = self.separation.config().or(self.keys.clone());
        match &self.config {
            Some(path) => Config::load(path, flags).map_err(Failure::usage),
            None => flags.validate().map(|()| flags).map_err(Failure::usage),
        }
    }
}
