//! Estimates the TDOAs of onset bins: roughly by GCC-PHAT (Knapp and Carter 1976), then by Newton steps.
//!
//! With `u_m` a bin's phase factor at mic `m`, GCC-PHAT picks the lag `t` that maximises the sum over the bins
//! of `evidence * Re(u_m conj(u_0) exp(2 pi i f t))`. The Newton steps take all mics at once, and raise each
//! bin's steered response power `|mean_m u_m exp(2 pi i f t_m)|^2`, weighted towards the bins that fit.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;

use super::onset_bins::OnsetBins;
use crate::dsp::elementary::cis;
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{Complex, LANES, Line, Pack, TINY, splat, vectorised};
use crate::dsp::rate::Rate;
use crate::dsp::stack::Stack;

/// The longest TDOA that is looked for: mics 1.4 m apart.
pub const LONGEST_TDOA_SECONDS: f32 = 0.004;
/// Of two peaks that are nearly as high, the shorter TDOA is the likelier: the longest loses this share.
const LONGEST_TDOA_HANDICAP: f32 = 0.256;
/// A quarter of a cycle at the top of the band, beyond which a Newton step means nothing.
const LONGEST_STEP_SECONDS: f32 = 31.25e-6;

/// Delays, and how well they line up each bin and all of them: from about 0 to 1.
pub struct Fit {
    pub delays: Vec<f32>,
    pub each: Vec<Line>,
    pub coherence: f32,
}

pub struct GccPhat {
    /// The longest TDOA in half frames, and the longest step in frames.
    reach: usize,
    longest_step: f32,
    /// Twice as long as the bins' window, so that it gives half frames.
    fourier: Fourier,
    cross: Stack,
    correlation: Vec<f32>,
}

impl GccPhat {
    pub fn new(rate: Rate, window: usize) -> Self {
        let fourier = Fourier::new(2 * window, Order::Rising);
        Self {
            reach: rate.frames(2.0 * LONGEST_TDOA_SECONDS),
            longest_step: LONGEST_STEP_SECONDS * rate.0,
            cross: fourier.stack(1, 1),
            correlation: vec![0.0; 2 * window],
            fourier,
        }
    }

    /// The delay of one of so many mics against the first, to half a frame.
    pub fn delay(&mut self, bins: &OnsetBins, mic: usize, mics: usize) -> f32 {
        self.cross.clear();
        let (shift, mut crossed) = (self.cross.layers.ilog2(), Pack::default());
        vectorised!(|simd| {
            for (batch, phases) in bins.batches.iter().zip(bins.phases.chunks_exact(mics)) {
                let phase = phases[mic].get(simd) * phases[0].get(simd).conj();
                crossed.set(phase * batch.evidence.get(simd));
                for (n, bin) in batch.bins.iter().enumerate() {
                    let (sum, lane) = (&mut self.cross[(bin % (1 << shift), 0, 0)], bin >> shift);
                    sum.re[lane] += crossed.re[n];
                    sum.im[lane] += crossed.im[n];
                }
            }
        });
        let correlation = &mut self.correlation;
        self.fourier.inverse(&self.cross, 0, 0, correlation);
        // Negative lags wrap round with a change of sign.
        let early = correlation[correlation.len() - self.reach..]
            .iter()
            .map(|x| -x);
        let values = early.chain(correlation[..self.reach].iter().copied());
        let (slope, mut peak) = (LONGEST_TDOA_HANDICAP / self.reach as f32, (f32::MIN, 0));
        for (value, lag) in values.zip(-(self.reach as i32)..) {
            let height = value * (1.0 - lag.abs() as f32 * slope);
            peak = if height > peak.0 { (height, lag) } else { peak };
        }
        peak.1 as f32 / 2.0
    }

    /// A Newton step on the delays, with how well they did before it.
    pub fn refine(&self, bins: &OnsetBins, mut delays: Vec<f32>) -> Fit {
        let mics = delays.len();
        let mut each = Line::zeros(bins.batches.len());
        let (mut aligned, mut slopes) = ([Pack::default(); LANES], [Line::default(); LANES]);
        let coherence = vectorised!(|simd| {
            let [mut curvature, mut explained, mut evidence] = [splat(simd, TINY); 3];
            for (n, (batch, fit)) in bins.batches.iter().zip(&mut each).enumerate() {
                let (frequency, mut mean) = (batch.frequency.get(simd), Complex::zero(simd));
                let phases = &bins.phases[n * mics..];
                for ((aligned, phase), &delay) in aligned.iter_mut().zip(phases).zip(&delays) {
                    aligned.set(phase.get(simd) * cis(frequency * delay));
                    mean = mean + aligned.get(simd);
                }
                mean = mean * (1.0 / mics as f32);
                let (omega, alike) = (frequency * TAU, mean.power());
                let pull = batch.weight.get(simd) * alike * alike * omega;
                for (slope, aligned) in slopes[..mics].iter_mut().zip(&aligned) {
                    slope.add_product(pull, (aligned.get(simd) * mean.conj()).im);
                }
                curvature += pull * omega * alike;
                fit.set((alike * mics as f32 - 1.0) * (1.0 / (mics - 1) as f32));
                explained += batch.evidence.get(simd) * fit.get(simd);
                evidence += batch.evidence.get(simd);
            }
            let curvature = curvature.reduce_sum();
            for (delay, slope) in delays.iter_mut().zip(&slopes) {
                let step = slope.get(simd).reduce_sum() / curvature;
                *delay -= step.clamp(-self.longest_step, self.longest_step);
            }
            explained.reduce_sum() / evidence.reduce_sum()
        });
        Fit {
            delays,
            each,
            coherence,
        }
    }
}
