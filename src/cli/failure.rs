//! Why a command gave up, for people and for scripts.

use std::fmt::Display;

use crate::{files, separator};

pub(super) const EXIT_CODES: &str = "\
Exit codes:
  0    success
  1    any other failure
  2    a bad flag or config file
  3    an input file that cannot be read or separated
  4    an output that exists or cannot be written
  5    an audio device that cannot be used
  130  interrupted before the result was complete";

/// The process's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Exit {
    /// Any other failure.
    Other = 1,
    /// A bad flag or config file: trying again cannot help.
    Usage = 2,
    /// An input file that cannot be read or separated.
    Input = 3,
    /// An output that exists or cannot be written.
    Output = 4,
    /// An audio device that cannot be used.
    Device = 5,
    /// Interrupted before the result was complete.
    Interrupted = 130,
}

/// A message that names the cause and the fix, and an exit code.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// What scripts see.
    pub exit: Exit,
    message: String,
}

impl Failure {
    /// A failure of any kind.
    pub fn new(exit: Exit, message: impl Display) -> Self {
        let message = message.to_string();
        Self { exit, message }
    }

    /// See [`Exit::Other`].
    pub fn other(message: impl Display) -> Self {
        Self::new(Exit::Other, message)
    }

    /// See [`Exit::Usage`].
    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// See [`Exit::Input`].
    pub fn input(message: impl Display) -> Self {
        Self::new(Exit::Input, message)
    }

    /// See [`Exit::Output`].
    pub fn output(message: impl Display) -> Self {
        Self::new(Exit::Output, message)
    }

    /// See [`Exit::Device`].
    pub fn device(message: impl Display) -> Self {
        Self::new(Exit::Device, message)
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
        Self::usage(crate::config::with_advice(&error))
    }
}
