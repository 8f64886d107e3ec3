//! A voice as a few spectra that come back again and again: non-negative matrix factorisation (NMF) of
//! its magnitudes, `|s(f, t)| = sum_k spectra(f, k) gains(k, t)`.

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::grid::Grid;
use crate::dsp::lanes::{Line, splat, vectorised};

/// Spectra for each voice. Twice as many gain 0.1 dB.
const BASES: usize = 16;
/// Keeps factors from sticking at zero, and their products out of the slow denormal range.
const LEAST: f32 = 1e-8;

pub struct Nmf {
    talker: usize,
    /// For each layer.
    spectra: Vec<[Line; BASES]>,
    /// For each time.
    gains: Vec<[f32; BASES]>,
}

impl Nmf {
    pub fn new(powers: &Grid, talker: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(talker as u64);
        let mut draw = |_| 0.5 + random.f32();
        let mut cell = |_| Line(from_fn(&mut draw));
        Self {
            talker,
            spectra: (0..powers.layers).map(|_| from_fn(&mut cell)).collect(),
            gains: (0..powers.times).map(|_| from_fn(&mut draw)).collect(),
        }
    }

    /// A multiplicative step on the Kullback-Leibler divergence (Lee and Seung 2001).
    ///
    /// Sets the talker's `variances` to their `powers`, moved a quarter of the way in decibels to the NMF model.
    pub fn follow(&mut self, powers: &Grid, variances: &mut Grid) {
        vectorised!(|simd| {
            let zeros = [Line::default(); BASES];
            let mut gain_pulls = vec![zeros; powers.times];
            let (mut new_sums, mut gain_sums) = (zeros, [0.0; BASES]);
            for gains in &self.gains {
                (0..BASES).for_each(|k| gain_sums[k] += gains[k]);
            }
            for (layer, spectra) in self.spectra.iter_mut().enumerate() {
                let mut pulls = [splat(simd, 0.0); BASES];
                for (time, (gains, gain_pulls)) in
                    self.gains.iter().zip(&mut gain_pulls).enumerate()
                {
                    let mut halves = [splat(simd, LEAST); 2];
                    for k in 0..BASES {
                        let gain = splat(simd, gains[k]);
                        halves[k % 2] = spectra[k].get(simd).mul_add(gain, halves[k % 2]);
                    }
                    let power = powers.at(layer, time)[self.talker].get(simd);
                    let ratio = power.sqrt() / (halves[0] + halves[1]);
                    variances.at_mut(layer, time)[self.talker].set(power / ratio.sqrt());
                    for k in 0..BASES {
                        pulls[k] = ratio.mul_add(splat(simd, gains[k]), pulls[k]);
                        gain_pulls[k].add_product(ratio, spectra[k].get(simd));
                    }
                }
                for k in 0..BASES {
                    let old = spectra[k].get(simd);
                    spectra[k].set((old * pulls[k] * (1.0 / gain_sums[k])).max(LEAST));
                    new_sums[k].add(spectra[k].get(simd));
                }
            }
            // Both factors move at once, so the gains are scaled to the new spectra.
            for (k, sum) in new_sums.iter().enumerate() {
                let scale = 1.0 / sum.get(simd).reduce_sum();
                for (gains, pulls) in self.gains.iter_mut().zip(&gain_pulls) {
                    gains[k] = (gains[k] * pulls[k].get(simd).reduce_sum() * scale).max(LEAST);
                }
            }
        })
    }
}
