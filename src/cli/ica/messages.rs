//! The library's errors and warnings in the command's terms, for data whose rows are `channels` of a file.

use crate::cli::failure::Failure;
use crate::ica::{Error, Redundancy, Warning};

const FOR_ROOMS: &str = "use `unbabble separate` for a room recording";

pub fn failure(mut error: Error, channels: &[usize]) -> Failure {
    match &mut error {
        Error::Option(_) => return Failure::usage(error),
        Error::Echo => {
            let anyway = "--anyway to hear what this method makes of it";
            return Failure::input(format!("{error}: {FOR_ROOMS}, or {anyway}"));
        }
        Error::TooFewSignals { redundancy, .. } => renumber(redundancy, channels),
        Error::NotFinite { channel, .. } => *channel = channels[*channel],
        _ => {}
    }
    Failure::input(error)
}

pub fn warning(mut warning: Warning, channels: &[usize]) -> String {
    match &mut warning {
        Warning::Echo => return format!("{warning}: {FOR_ROOMS}"),
        Warning::Redundant(redundancy) => renumber(redundancy, channels),
        _ => {}
    }
    warning.to_string()
}

fn renumber(redundancy: &mut Redundancy, channels: &[usize]) {
    let copies = redundancy.copies.iter_mut().flat_map(|(a, b)| [a, b]);
    for row in copies.chain(&mut redundancy.constant) {
        *row = channels[*row];
    }
}
