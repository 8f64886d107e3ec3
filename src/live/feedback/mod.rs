//! Acoustic feedback: a loudspeaker that the microphones hear may howl, or pass for a talker.

mod howl_detector;
mod howl_guard;
mod loudspeaker_detector;

pub use howl_guard::HowlGuard;
pub use loudspeaker_detector::LoudspeakerDetector;
