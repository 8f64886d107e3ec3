//! `unbabble demo`.

use super::Failure;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<(), Failure> {
    Err(Failure::other("`demo` is not implemented yet"))
}
