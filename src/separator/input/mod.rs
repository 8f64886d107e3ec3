//! The mics as the renderer and the learner hear them.

pub mod conditioning;
pub mod mic_health;
