//! From slots to a playback device: mixing, resampling and following the device's clock.

pub mod drift;
mod mixer;
mod output;
pub mod resample;

pub use mixer::{Clip, ClipPlayer, Fader, Mix, Mixer, from_db};
pub use output::{Outlet, Playback, PlaybackFormat, within_full_scale};
