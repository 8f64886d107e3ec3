//! How loud each of up to sixteen interleaved channels is.

use fearless_simd::prelude::*;

use super::lanes::{Lanes, load_padded, splat, vectorised};

/// With a channel in each lane. What is not a finite number is left out.
pub struct Levels {
    /// The mean square, less that of the mean.
    pub variances: Lanes,
    pub peaks: Lanes,
}

impl Levels {
    pub fn new(frames: &[f32], channels: usize) -> Self {
        vectorised!(|simd| {
            let (zero, first) = (splat(simd, 0.0), load_padded(simd, frames));
            // Measured from the first sample, a constant gives exactly zero.
            let origin = first.is_finite().select(first, zero);
            let [mut sum, mut squares, mut peaks] = [zero; 3];
            let count = frames.len() / channels;
            for n in 0..count {
                let frame = load_padded(simd, &frames[n * channels..]);
                let frame = frame.is_finite().select(frame, origin);
                sum += frame - origin;
                squares += (frame - origin) * (frame - origin);
                peaks = peaks.max(frame.abs());
            }
            let (mean, power) = (sum / count.max(1) as f32, squares / count.max(1) as f32);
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
