//! The audio that the learner learns from, and how much each part of it counts.

pub mod buffer;
pub mod spectra;
pub mod weights;
