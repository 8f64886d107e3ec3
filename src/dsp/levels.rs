//! How loud each of up to sixteen interleaved channels is.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;

use super::lanes::{Lanes, load_padded, splat, vectorised};

/// The gains that playback can be given.
pub const GAINS_DB: RangeInclusive<f32> = -60.0..=30.0;

/// With a channel in each lane.
pub struct Levels {
    /// The mean square, less that of the mean, of the samples that are finite.
    pub variances: Lanes,
    pub peaks: Lanes,
}

impl Levels {
    pub fn new(frames: &[f32], channels: usize) -> Self {
        vectorised!(|simd| {
            let (zero, first) = (splat(simd, 0.0), load_padded(simd, frames));
            // Measured from the first sample, a constant gives exactly zero.
            let origin = first.is_finite().select(first, zero);
            let [mut count, mut sum, mut squares, mut peaks] = [zero; 4];
            for first in (0..frames.len()).step_by(channels) {
                let frame = load_padded(simd, &frames[first..]);
                let offset = frame.is_finite().select(frame - origin, zero);
                count += frame.is_finite().select(splat(simd, 1.0), zero);
                sum += offset;
                squares += offset * offset;
                peaks = frame.abs().simd_gt(peaks).select(frame.abs(), peaks);
            }
            let (mean, power) = (sum / count.max(1.0), squares / count.max(1.0));
            Self {
                variances: (power - mean * mean)
                    .min_precise(f32::MAX)
                    .max(0.0)
                    .to_array(),
                peaks: peaks.to_array(),
            }
        })
    }
}

/// What digital silence reads as.
pub const LOWEST_DB: f32 = -160.0;

/// A power in dB.
pub fn decibels(power: f32) -> f32 {
    (10.0 * power.log10()).max(LOWEST_DB)
}
