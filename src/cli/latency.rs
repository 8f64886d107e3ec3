//! `unbabble latency`.

use super::Failure;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<(), Failure> {
    Err(Failure::other("`latency` is not implemented yet"))
}
