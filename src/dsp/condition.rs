//! Makes input safe to filter: finite, bounded, and free of DC. Allocates only in `new`.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;

use super::lanes::{Line, Real, load_padded, splat, vectorised};

/// Low enough that the phase at 100 Hz is wrong by only -40 dB.
const CORNER_HZ: f32 = 1.0;
/// Room for floats that were written on the scale of 32-bit integers, and low enough that sums of squares stay finite.
const LARGEST_SAMPLE: f32 = 2.2e9;
/// Smaller results become zero, so that fading to silence never reaches the slow denormal range.
const SMALLEST_SAMPLE: f32 = 1e-12;

/// Conditions up to sixteen channels, one in each lane.
pub struct Conditioner {
    channels: usize,
    /// The last plausible samples, and what came of them.
    last: [Line; 2],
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

    /// Takes the next interleaved frames. What is not a plausible number becomes zero.
    pub fn process(&mut self, frames: &[f32]) {
        self.conditioned
            .resize(frames.len() / self.channels, Line::default());
        let (channels, least_share, mut share) = (self.channels, self.least_share, self.share);
        vectorised!(|simd| {
            let zero = splat(simd, 0.0);
            let (mut input, mut output) = (self.last[0].get(simd), self.last[1].get(simd));
            for (n, conditioned) in self.conditioned.iter_mut().enumerate() {
                let frame = load_padded(simd, &frames[n * channels..]);
                let is_plausible = frame.abs().simd_le(LARGEST_SAMPLE);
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
            self.last = [Line(input.to_array()), Line(audible(output).to_array())];
        });
        self.share = share;
    }

    /// One channel of the frames last taken.
    pub fn channel(&self, channel: usize) -> impl ExactSizeIterator<Item = f32> {
        self.conditioned.iter().map(move |frame| frame.0[channel])
    }
}

#[inline(always)]
fn audible<S: Simd>(samples: Real<S>) -> Real<S> {
    samples
        .abs()
        .simd_gt(SMALLEST_SAMPLE)
        .select(samples, splat(samples.simd, 0.0))
}
