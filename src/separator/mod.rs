//! Microphones in, one talker per channel out. No devices, clocks or files, and only [`Offline`] starts threads.
//!
//! A [`Learner`] listens with long windows, finds the talkers and fits causal [`Filters`]. A
//! [`Renderer`] applies them with 4 ms of delay and never waits for it. Run them on two threads for live
//! audio, or use [`Separator`], which schedules both by audio time. [`Offline`] is for recordings.
//! All buffers hold interleaved frames of `f32`.
//!
//! ```
//! use unbabble::room::{Room, Scene, circle, voice};
//! use unbabble::separator::{Separator, Settings};
//!
//! // Two people talk at once, for six seconds, near four mics.
//! let room = Room::new(&circle(4, 0.032), 0.3, 16_000);
//! let mut scene = Scene::new(room.clone(), 1);
//! scene.add_talker(voice(0, 16_000), room.seat(30.0, 1.2));
//! scene.add_talker(voice(1, 16_000), room.seat(150.0, 1.2));
//! let mics = scene.render(6 * 16_000).mix;
//!
//! let settings = Settings::new(4, 16_000);
//! let mut separator = Separator::new(&settings)?;
//! let mut slots = vec![0.0; 160 * settings.slot_count()];
//! for block in mics.chunks_exact(160 * 4) {
//!     separator.process(block, &mut slots)?;
//! }
//! assert_eq!(separator.report().talkers.len(), 2);
//! # Ok::<(), unbabble::separator::Error>(())
//! ```

mod fir;
mod history;
mod input;
mod iva;
mod learner;
mod offline;
mod plan;
mod renderer;
mod report;
mod settings;
mod streaming;
mod talkers;

pub(crate) use input::stage::{BLOCK_FRAMES, InputBlock};
pub use learner::Learner;
pub use offline::{Offline, Stretch};
pub(crate) use renderer::{Assignment, Rendered};
pub use renderer::{Filters, Renderer};
pub use report::{Mic, MicState, Report, Talker};
pub use settings::{Effort, Error, MAX_DELAY_SECONDS, MAX_TALKERS, MICS, RATES_HZ, Settings};
pub use streaming::Separator;

#[cfg(test)]
mod testing;
