//! The mics as the renderer and the learner hear them.

pub mod downsampling;
pub mod mic_health;
pub mod stage;
