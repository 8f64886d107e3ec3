//! The flags of `unbabble separate`.

use std::path::PathBuf;

use crate::cli::SeparationArgs;

#[derive(clap::Args)]
pub struct Args {
    /// A WAV or FLAC file with a channel for each microphone
    #[arg(value_name = "IN")]
    pub input: PathBuf,

    /// A .wav file, for one channel per talker, or a folder, for one file per talker
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,

    /// Give what `run` would have given, without looking ahead in the file
    #[arg(long)]
    pub live: bool,

    /// Write who speaks when as JSON lines, to a file or to standard output (-)
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,

    /// Replace existing output. The input is never replaced
    #[arg(short, long)]
    pub force: bool,

    /// Print only warnings and errors
    #[arg(short, long)]
    pub quiet: bool,

    #[command(flatten)]
    pub separation: SeparationArgs,
}
