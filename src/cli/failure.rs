//! Why a command gave up, for people and for scripts.

use std::fmt::Display;

use crate::files;
use crate::separator::{self, MAX_TALKERS};

pub(super) const EXIT_CODES: &str = "\
Exit codes:
  0    success
  1    any other failure
  2    a bad flag or config file
  3    an input file that cannot be read or separated
  4    an output that exists or cannot be written
  5    an audio device that cannot be used
  130  interrupted before the result was complete";

/// The process's exit code, as [`EXIT_CODES`] explains it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Exit {
    Other = 1,
    Usage = 2,
    Input = 3,
    Output = 4,
    Device = 5,
    Interrupted = 130,
}

/// A message that names the cause and the fix, and an exit code.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub exit: Exit,
    message: String,
}

impl Failure {
    pub fn new(exit: Exit, message: impl Display) -> Self {
        let message = message.to_string();
        Self { exit, message }
    }

    pub fn other(message: impl Display) -> Self {
        Self::new(Exit::Other, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn input(message: impl Display) -> Self {
        Self::new(Exit::Input, message)
    }

    pub fn output(message: impl Display) -> Self {
        Self::new(Exit::Output, message)
    }
}

impl From<files::ReadError> for Failure {
    fn from(error: files::ReadError) -> Self {
        Self::input(error)
    }
}

impl From<files::WriteError> for Failure {
    fn from(error: files::WriteError) -> Self {
        Self::output(error)
    }
}

impl From<separator::Error> for Failure {
    fn from(error: separator::Error) -> Self {
        match error {
            separator::Error::Talkers { talkers, mics }
                if (mics + 1..=MAX_TALKERS).contains(&talkers) =>
            {
                Self::usage(format!(
                    "{error}. Use `unbabble separate --talkers {talkers}`, without --live"
                ))
            }
            _ => Self::usage(error),
        }
    }
}
