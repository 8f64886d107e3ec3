//! Makes input safe to filter: finite, bounded, and free of DC. Allocates only in `new`.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;

use super::lanes::{Line, Real, load_padded, splat, vectorised};

/// Low enough that the phase at 100 Hz is wrong by only -40 dB.
const CORNER_HZ: f32 = 1.0;
/// A sample over the first of these is corrupt, unless the one before was past full scale too: some programs
/// write floats on the scale of 32-bit integers. The second is low enough that sums of squares stay finite.
const LARGEST_SAMPLES: [f32; 2] = [1e6, 2.2e9];
/// Smaller results become zero, so that fading to silence never reaches the slow denormal range.
const SMALLEST_SAMPLE: f32 = 1e-12;

/// Conditions up to sixteen channels, one in each lane.
pub struct Conditioner {
    channels: usize,
    /// The last plausible samples, what came of them, and the size of the last samples of all.
    last: [Line; 3],
    /// The share of the next sample that goes into the offset, and what that falls to.
    share: f32,
    least_share: f32,
    conditioned: Vec<Line>,
}

impl Conditioner {
    /// The most frames that it takes at a time.
    pub const FRAMES: usize = 256;

    pub fn new(channels: usize, rate_hz: u32) -> Self {
        Self {
            channels,
            last: Default::default(),
            share: 1.0,
            least_share: TAU * CORNER_HZ / rate_hz as f32,
            conditioned: Vec::with_capacity(Self::FRAMES),
        }
    }

    /// Takes interleaved frames, and gives a line for each. What is not a plausible number becomes zero.
    pub fn process(&mut self, frames: &[f32]) -> &[Line] {
        self.conditioned
            .resize(frames.len() / self.channels, Line::default());
        let (channels, least_share, mut share) = (self.channels, self.least_share, self.share);
        vectorised!(|simd| {
            let zero = splat(simd, 0.0);
            let (mut input, mut output) = (self.last[0].get(simd), self.last[1].get(simd));
            let mut size = self.last[2].get(simd);
            for (n, conditioned) in self.conditioned.iter_mut().enumerate() {
                let frame = load_padded(simd, &frames[n * channels..]);
                let [usual, most] = LARGEST_SAMPLES;
                let largest = size
                    .simd_gt(1.0)
                    .select(splat(simd, most), splat(simd, usual));
                size = frame.abs();
                let is_plausible = size.simd_le(largest);
                // The offset is the input less the output. Held in that form, a large one costs no precision.
                let rest = output.mul_add(1.0 - share, (frame - input) * (1.0 - share));
                conditioned.set(is_plausible.select(audible(rest), zero));
                input = is_plausible.select(frame, input);
                output = is_plausible.select(rest, output);
                // At first the offset is the plain mean, so neither DC nor a start in mid-word thumps.
                if share > least_share {
                    share /= 1.0 + share;
                }
            }
            self.last = [input, audible(output), size].map(|values| Line(values.to_array()));
        });
        self.share = share;
        &self.conditioned
    }
}

#[inline(always)]
fn audible<S: Simd>(samples: Real<S>) -> Real<S> {
    samples
        .abs()
        .simd_gt(SMALLEST_SAMPLE)
        .select(samples, splat(samples.simd, 0.0))
}
