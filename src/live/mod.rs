//! Separation in real time: threads, devices and clocks.
//!
//! ```text
//! Capture --ring--> renderer thread --ring--> Playback
//!                     |    ^      \--rings--> taps: recorder, pipe, file, watchers
//!                     v    | filters
//!                   learner thread
//! ```
//!
//! A [`Pipeline`] is those threads, for any source and sink. A [`Session`] runs one on the devices, files
//! and pipes that a config names, through faults and reloads. A [`Handle`] watches and steers either.
//!
//! ```
//! use unbabble::live::{Handle, Options, Pace, Pipeline};
//! use unbabble::separator::Settings;
//!
//! let handle = Handle::default();
//! let pipeline = Pipeline::start(&Settings::new(4, 16_000), &handle, Options::default())?;
//! let mut tap = handle.tap(2.0)?;
//! pipeline.capture(4, &[0, 1, 2, 3])?.feed(&vec![0.0; 4 * 16_000], Pace::Learner);
//! pipeline.finish()?;
//!
//! let (mut mics, mut slots) = (Vec::new(), Vec::new());
//! assert_eq!(tap.read(&mut mics, &mut slots), Some(16_000));
//! # Ok::<(), unbabble::live::Error>(())
//! ```

mod capture;
pub mod devices;
mod drift;
mod echo;
mod handle;
mod howl;
mod keeper;
mod learn;
mod meters;
mod mixer;
mod pcm;
mod pipeline;
mod playback;
pub(crate) mod priority;
mod record;
mod render;
mod resample;
mod ring;
mod session;
mod sinks;
mod sources;
mod status;
mod suspect;
mod tap;

use std::thread::{self, JoinHandle};

pub use capture::{Capture, Pace};
pub use handle::{Command, Handle};
pub use mixer::{Clip, Fader, Mix};
pub(crate) use mixer::{ClipPlayer, Mixer};
pub use pipeline::{Options, Pipeline};
pub use playback::{Playback, PlaybackFormat};
pub use session::Session;
pub use status::{BlockTimes, Delay, Dropouts, Load, Port, State, Status, Trouble, Warning};
pub use tap::Tap;

use crate::{config, files, separator};

/// Why something live cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The separator refuses its settings.
    #[error(transparent)]
    Settings(#[from] separator::Error),
    /// A setting does not fit the input.
    #[error(transparent)]
    Config(#[from] config::Invalid),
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
    Read(#[from] files::ReadError),
    /// Standard input cannot be used.
    #[error("cannot read standard input: {0}")]
    Pipe(String),
    /// An output cannot be written.
    #[error(transparent)]
    Write(#[from] files::WriteError),
    /// A thread could not be started, or has died.
    #[error("the {0} thread has failed")]
    Thread(&'static str),
}

fn spawn<T: Send + 'static>(
    name: &'static str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    let builder = thread::Builder::new().name(name.into());
    builder.spawn(work).map_err(|_| Error::Thread(name))
}
