//! Separation in real time: threads, devices and clocks.
//!
//! ```text
//! Capture --ring--> render thread --ring--> Playback
//!                     |    ^    \--rings--> taps: recorder, pipe, file, watchers
//!                     v    | filters
//!                   learner thread
//! ```
//!
//! A [`Pipeline`] is those threads, for any source and sink. A `Session` runs one on the devices, files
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

#[cfg(feature = "devices")]
pub mod devices;
mod error;
mod feedback;
#[cfg(feature = "devices")]
mod io;
mod metrics;
mod pipeline;
mod playback;
#[cfg(feature = "devices")]
mod session;
mod status;
mod sync;

pub use error::Error;
use error::spawn;
pub(crate) use pipeline::priority;
pub use pipeline::{Capture, Command, Handle, Options, Pace, Pipeline, Tap};
pub use playback::{Clip, Fader, Mix, Playback, PlaybackFormat};
pub(crate) use playback::{ClipPlayer, Mixer};
#[cfg(feature = "devices")]
pub use session::Session;
pub use status::{BlockTimes, Delay, Dropouts, Load, Port, State, Status, Trouble, Warning};
