//! Why something live fails.

use std::thread::{self, JoinHandle};

use crate::separator;

/// Why something live cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The separator refuses its settings.
    #[error(transparent)]
    Settings(#[from] separator::Error),
    /// A setting does not fit the input.
    #[error(transparent)]
    #[cfg(feature = "devices")]
    Config(#[from] crate::config::Invalid),
    /// A command or a reload that cannot be carried out.
    #[error("{0}")]
    Refused(String),
    /// There is no pipeline yet, or no longer.
    #[error("no audio is being separated at the moment")]
    NotRunning,
    /// A device is absent or busy, which may pass.
    #[error("{0}")]
    Unavailable(String),
    /// A device is there and will not do.
    #[error("{0}")]
    Unsuitable(String),
    /// An output that no device has.
    #[error("cannot give {0} channels at {1} Hz")]
    OutputFormat(usize, u32),
    /// The input file cannot be read.
    #[error(transparent)]
    #[cfg(feature = "files")]
    Read(#[from] crate::files::ReadError),
    /// Standard input cannot be used.
    #[error("cannot read standard input: {0}")]
    Pipe(String),
    /// An output cannot be written.
    #[error(transparent)]
    #[cfg(feature = "files")]
    Write(#[from] crate::files::WriteError),
    /// A recording that was stopped could not be written to its end.
    #[error("the recording is incomplete: {0}")]
    Incomplete(String),
    /// A thread could not be started, or has died.
    #[error("the {0} thread has failed")]
    Thread(&'static str),
}

/// A thread that reads a source or writes a sink.
pub struct Task(JoinHandle<Result<(), Error>>, &'static str);

impl Task {
    pub fn spawn(
        name: &'static str,
        work: impl FnOnce() -> Result<(), Error> + Send + 'static,
    ) -> Result<Self, Error> {
        Ok(Self(spawn(name, work)?, name))
    }

    pub fn has_ended(&self) -> bool {
        self.0.is_finished()
    }

    pub fn join(self) -> Result<(), Error> {
        self.0.join().unwrap_or(Err(Error::Thread(self.1)))
    }
}

/// Starts a named thread.
pub(super) fn spawn<T: Send + 'static>(
    name: &'static str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    let builder = thread::Builder::new().name(name.into());
    builder.spawn(work).map_err(|_| Error::Thread(name))
}
