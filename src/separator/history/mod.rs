//! The audio that the learner learns from, and how much each part of it counts.

mod buffer;
mod cache;
mod spectra;
mod weights;

pub use buffer::History;
pub use cache::SpectrumCache;
pub use spectra::{Spectra, Spectrum, correlate, unmix};
pub use weights::BlockWeights;

#[cfg(test)]
mod tests;
