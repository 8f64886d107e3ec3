//! Turns parameters in seconds and hertz into frames, bins and SIMD lanes.

use fearless_simd::prelude::*;

use super::lanes::{LANES, Real};

/// Frames per second.
#[derive(Clone, Copy, Debug)]
pub struct Rate(pub f32);

impl Rate {
    pub fn frames(self, seconds: f32) -> usize {
        (seconds * self.0) as usize
    }

    pub fn seconds(self, frames: u64) -> f32 {
        frames as f32 / self.0
    }

    /// The nearest number of hops of so many frames, and at least one.
    pub fn hops(self, seconds: f32, hop: usize) -> usize {
        (seconds * self.0 / hop as f32).round().max(1.0) as usize
    }

    /// The nearest length of an ordered spectrum's window: a power of two from 512 up.
    pub fn window(self, seconds: f32) -> usize {
        1 << (seconds * self.0).log2().round().max(9.0) as u32
    }

    /// The bins in a band, for a window of so many frames.
    pub fn bins(self, hz: f32, window: usize) -> f32 {
        hz * window as f32 / self.0
    }

    /// The band that lies along one lane of an ordered spectrum.
    pub fn lane_hz(self) -> f32 {
        self.0 / (2 * LANES) as f32
    }

    /// The nearest number of lanes that reaches from zero to a frequency, and at least one.
    pub fn lanes(self, hz: f32) -> usize {
        ((hz / self.lane_hz()).round() as usize).clamp(1, LANES)
    }
}

/// A moving average over frequency, of values that are kept one for each lane of an ordered spectrum.
pub struct BandAverage {
    /// The weights of a lane itself, and of those one, two and more away.
    taps: Vec<f32>,
    /// Whether the values are mirrored beyond the ends of the spectrum. Otherwise the last is repeated.
    is_mirrored: bool,
}

impl BandAverage {
    pub fn new(rate: Rate, width_hz: f32, is_mirrored: bool) -> Self {
        let width = (width_hz / rate.lane_hz()).clamp(1.0, LANES as f32);
        let covered = (0..).map(|lane| (width / 2.0 + 0.5 - lane as f32).min(1.0) / width);
        let taps = covered.take_while(|&tap| tap > 0.0).collect();
        Self { taps, is_mirrored }
    }

    #[inline(always)]
    pub fn of<S: Simd>(&self, values: Real<S>) -> Real<S> {
        let (mut above, mut below, mut sum) = (values, values, values * self.taps[0]);
        for (distance, &tap) in self.taps.iter().enumerate().skip(1) {
            let edge = if self.is_mirrored { distance } else { 0 };
            above = above.shift_elements_left::<1>(values[LANES - 1 - edge]);
            below = below.shift_elements_right::<1>(values[edge]);
            sum += (above + below) * tap;
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsp::lanes::{load, vectorised};

    #[test]
    fn a_band_average_spreads_a_lane_over_the_same_hertz_at_every_rate() {
        for rate in [8_000.0, 11_025.0, 16_000.0, 24_000.0].map(Rate) {
            let (average, mut impulse) = (BandAverage::new(rate, 1500.0, false), [0.0; LANES]);
            impulse[8] = 1.0;
            let spread = vectorised!(|simd| average.of(load(simd, &impulse)).to_array());
            assert!((spread.iter().sum::<f32>() - 1.0).abs() < 1e-6);
            assert!((rate.lane_hz() / spread[8] - 1500.0).abs() < 0.1);
            assert_eq!(
                spread[1..8],
                Vec::from_iter(spread[9..].iter().rev().copied())
            );
        }
    }
}
