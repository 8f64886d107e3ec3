//! Independent vector analysis (IVA): one unmixing matrix per bin, tied together by the source model.

mod permutation;
mod source_model;
mod statistics;
mod steps;
mod update;
mod whitening;
mod wiener_mask;

pub use steps::Problem;
pub use update::{Solution, window_for};
pub use wiener_mask::WienerMask;

#[cfg(test)]
mod tests;
