//! Makes input safe to filter: finite, bounded, and free of DC. Allocates only in `new`.

use std::f64::consts::TAU;

/// Low enough that the phase at 100 Hz is wrong by only -40 dB.
const CORNER_HZ: f64 = 1.0;
/// 120 dB over full scale, and low enough that sums of squares stay finite.
const LARGEST_SAMPLE: f32 = 1e6;
/// Smaller results become zero, so that fading to silence never reaches the slow denormal range.
const SMALLEST_SAMPLE: f64 = 1e-12;

/// Conditions one channel after another.
pub struct Conditioner {
    /// Each channel's offset, and the share of the next sample that goes into it.
    offsets: Vec<(f64, f64)>,
    step: f64,
}

impl Conditioner {
    pub fn new(channels: usize, rate_hz: u32) -> Self {
        Self {
            offsets: vec![(0.0, 1.0); channels],
            step: TAU * CORNER_HZ / f64::from(rate_hz),
        }
    }

    /// Fills `out` with one channel of interleaved `frames`. What is not a plausible number becomes zero.
    pub fn extract(&mut self, frames: &[f32], channel: usize, out: &mut [f32]) {
        let channels = self.offsets.len();
        let (mut offset, mut share) = self.offsets[channel];
        for (frame, out) in frames.chunks_exact(channels).zip(out) {
            *out = 0.0;
            if frame[channel].abs() <= LARGEST_SAMPLE {
                let rest = f64::from(frame[channel]) - offset;
                if rest.abs() > SMALLEST_SAMPLE {
                    offset += share * rest;
                    *out = ((1.0 - share) * rest) as f32;
                }
                // At first the offset is the plain mean, so neither DC nor a start in mid-word thumps.
                if share > self.step {
                    share /= 1.0 + share;
                }
            }
        }
        self.offsets[channel] = (offset, share);
    }
}
