//! Signal-processing building blocks: no talkers, devices or files. Only `kernels` is public, for benchmarks.

pub(crate) mod condition;
pub(crate) mod convolver;
pub(crate) mod elementary;
pub(crate) mod fourier;
pub(crate) mod hann;
mod inverses;
pub mod kernels;
pub(crate) mod lanes;
pub(crate) mod levels;
pub(crate) mod multirate;
pub(crate) mod pool;
pub(crate) mod products;
pub(crate) mod rate;
pub(crate) mod stack;
pub(crate) mod stft;
pub(crate) mod subbands;

/// The value that this share of the values lies below, or 0 if there are none.
pub(crate) fn quantile(mut values: Vec<f32>, share: f32) -> f32 {
    values.sort_unstable_by(f32::total_cmp);
    values
        .get((values.len().saturating_sub(1) as f32 * share).round() as usize)
        .copied()
        .unwrap_or(0.0)
}
