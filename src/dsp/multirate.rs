//! Whole-number changes of sample rate.

use std::f32::consts::PI;

use fearless_simd::prelude::*;

use super::lanes::{LANES, load, splat, sum_of_products, vectorised};

/// A low-pass filter of `2 * reach + 1` taps with unit gain, at half that gain at `cutoff` cycles per sample.
///
/// Its transition band is about `1.6 / reach` wide.
pub fn low_pass(cutoff: f32, reach: usize) -> Vec<f32> {
    let tap = |n: usize| {
        let t = PI * (n as f32 - reach as f32);
        let sinc = if n == reach {
            2.0 * cutoff
        } else {
            (2.0 * cutoff * t).sin() / t
        };
        sinc * (0.54 + 0.46 * (t / reach as f32).cos())
    };
    (0..=2 * reach).map(tap).collect()
}

/// Adds `signal` to `out` at `factor` times the rate, interpolated by `kernel`.
pub fn add_interpolated(out: &mut [f32], signal: &[f32], factor: usize, kernel: &[f32]) {
    const RUN: usize = 4 * LANES;
    let taps = kernel.len().div_ceil(factor);
    let padded = [&vec![0.0; taps - 1], signal, &vec![0.0; taps + RUN]].concat();
    // Each output frame of a group of `factor` has a short filter of its own.
    let reversed = |phase: usize| -> Vec<f32> {
        let tap = |n: usize| kernel.get(n * factor + phase).copied().unwrap_or(0.0);
        (0..taps).rev().map(tap).collect()
    };
    let phases: Vec<Vec<f32>> = (0..factor).map(reversed).collect();
    vectorised!(|simd| {
        for (out, first) in out
            .chunks_mut(RUN * factor)
            .zip((0..signal.len() + taps).step_by(RUN))
        {
            for (phase, taps) in phases.iter().enumerate() {
                let mut sums = [splat(simd, 0.0); RUN / LANES];
                for (&tap, span) in taps.iter().zip(padded[first..].windows(RUN)) {
                    for (n, sum) in sums.iter_mut().enumerate() {
                        *sum = load(simd, &span[n * LANES..]).mul_add(tap, *sum);
                    }
                }
                let sums = sums.map(|sum| sum.to_array());
                for (out, sum) in out
                    .iter_mut()
                    .skip(phase)
                    .step_by(factor)
                    .zip(sums.as_flattened())
                {
                    *out += sum;
                }
            }
        }
    })
}

/// Lowers one channel's rate. Its output does not depend on how the input is cut up.
#[derive(Clone)]
pub struct Decimator {
    factor: usize,
    kernel: Vec<f32>,
    waiting: Vec<f32>,
}

impl Decimator {
    /// Output sample `n` stands for input sample `n * factor`, and comes out this many outputs later.
    pub const LAG: usize = 24;

    /// Its anti-aliasing filter.
    pub fn low_pass(factor: usize) -> Vec<f32> {
        low_pass(0.48 / factor as f32, Self::LAG * factor)
    }

    pub fn new(factor: usize) -> Self {
        let (reach, mut kernel) = (Self::LAG * factor, Self::low_pass(factor));
        kernel.resize(kernel.len().next_multiple_of(LANES), 0.0);
        Self {
            factor,
            kernel,
            waiting: vec![0.0; reach],
        }
    }

    pub fn process(&mut self, input: &[f32], out: &mut Vec<f32>) {
        if self.factor == 1 {
            return out.extend_from_slice(input);
        }
        self.waiting.extend_from_slice(input);
        let before = out.len();
        let spans = self.waiting.windows(self.kernel.len()).step_by(self.factor);
        out.resize(before + spans.len(), 0.0);
        vectorised!(|simd| {
            for (out, span) in out[before..].iter_mut().zip(spans) {
                *out = sum_of_products(simd, span, &self.kernel);
            }
        });
        self.waiting.drain(..(out.len() - before) * self.factor);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolating_adds_a_kernel_for_each_sample() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (factor, lengths) = (
                random.usize(1..7),
                [0..200, 1..130, 0..1500].map(|n| random.usize(n)),
            );
            let [signal, kernel, mut out] =
                lengths.map(|n| Vec::from_iter((0..n).map(|_| random.f32() - 0.5)));
            let mut expected = out.clone();
            for (n, sample) in signal.iter().enumerate() {
                let each = expected.iter_mut().skip(n * factor).zip(&kernel);
                each.for_each(|(sum, tap)| *sum += sample * tap);
            }
            add_interpolated(&mut out, &signal, factor, &kernel);
            assert!(out.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4));
        }
    }
}
