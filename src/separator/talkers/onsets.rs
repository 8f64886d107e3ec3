//! Finds where sounds start.
//!
//! Where the power in a bin jumps, the mics hear mostly the direct sound of one source: echoes have not
//! arrived yet, and steady noise does not jump. The delays that line up the phases of such bins are
//! that source's [`Tdoa`].

use std::f32::consts::TAU;

use fearless_simd::prelude::*;

use super::onset_bins::{Fit, OnsetBinDetector, OnsetBins, WINDOW};
use super::tdoa::Tdoa;
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{LANES, Line, Pack, TINY, load, splat, vectorised};
use crate::dsp::stack::Stack;

/// Frames between spectra.
pub const HOP: usize = 128;
/// Spectra whose jumps are taken together.
const GROUP: usize = 4;
/// The longest delay between two mics that is looked for, in half frames: 1.4 m at 16 kHz.
const REACH: usize = 128;
/// Fewer jumps than this, by their say, line up too easily.
const LEAST_SAY: f32 = 7.0;
/// Voices have most of their power in the bins below this.
const LOW_BINS: f32 = 40.0;
/// The coherence that echoes alone reach.
const ECHO_COHERENCE: f32 = 0.25;
/// The coherence that a known talker's place may lack against the best, and still be preferred.
const FAMILIAR: f32 = 0.15;

/// A sound that started at one place.
#[derive(Clone, Debug)]
pub struct Onset {
    pub tdoa: Tdoa,
    /// The standard error of its delays.
    pub error: f32,
    /// From 0 to 1: how unlikely it is that echoes or noise lined up by chance.
    pub strength: f32,
    /// The share of its bins that lie where voices have most of their power.
    pub low_share: f32,
    /// The power in its bins.
    pub power: f32,
}

impl Onset {
    /// Whether it could have come from a place, given the distance within which two places are one.
    pub fn is_from(&self, tdoa: &Tdoa, gate: f32) -> bool {
        tdoa.distance(&self.tdoa) < 0.6 * gate + self.error
    }
}

pub struct OnsetDetector {
    finder: OnsetBinDetector,
    jumps: OnsetBins,
    spectra_seen: usize,
    mics: Vec<usize>,
    /// Twice as long as the jumps' window, so that it gives half frames.
    correlator: Fourier,
    cross: Stack,
}

impl OnsetDetector {
    pub fn new() -> Self {
        let correlator = Fourier::new(2 * WINDOW, Order::Rising);
        Self {
            finder: OnsetBinDetector::new(),
            jumps: OnsetBins::default(),
            spectra_seen: 0,
            mics: Vec::new(),
            cross: Stack::zeros(correlator.layers(), 1, 1),
            correlator,
        }
    }

    /// Takes every mic's audio each time that it has grown by [`HOP`], and the mics to use.
    pub fn push(&mut self, audio: &[Vec<f32>], mics: &[usize], known: &[&Tdoa]) -> Vec<Onset> {
        if self.spectra_seen.is_multiple_of(GROUP) || self.mics != mics {
            self.jumps.clear();
            mics.clone_into(&mut self.mics);
        }
        self.spectra_seen += 1;
        if mics.len() < 2 {
            return Vec::new();
        }
        self.finder.look(audio, mics, &mut self.jumps);
        // At the start of a stream even steady noise jumps.
        if !self.spectra_seen.is_multiple_of(GROUP) || self.spectra_seen <= 3 * GROUP {
            return Vec::new();
        }
        // A second source may have started in the bins that the first does not explain.
        (0..2)
            .filter_map(|_| self.take_onset(audio.len(), known))
            .collect()
    }

    /// A mic's delay against the first, to half a frame, from the peak of their correlation.
    fn rough_delay(&mut self, mic: usize) -> f32 {
        self.cross.clear();
        let (phases, mut crossed) = (
            self.jumps.phases.chunks_exact(self.mics.len()),
            Pack::default(),
        );
        vectorised!(|simd| {
            for (batch, phases) in self.jumps.batches.iter().zip(phases) {
                crossed
                    .set(phases[mic].get(simd) * phases[0].get(simd).conj() * batch.say.get(simd));
                for (n, bin) in batch.bins.iter().enumerate() {
                    const LAYERS: usize = WINDOW / LANES;
                    let (sum, lane) = (&mut self.cross[(bin % LAYERS, 0, 0)], bin / LAYERS % LANES);
                    sum.re[lane] += crossed.re[n];
                    sum.im[lane] += crossed.im[n];
                }
            }
        });
        let mut correlation = [0.0; 2 * WINDOW];
        self.correlator.inverse(&self.cross, 0, 0, &mut correlation);
        let peak = vectorised!(|simd| {
            let (mut best, mut best_lags) = (splat(simd, f32::MIN), splat(simd, 0.0));
            let mut lags =
                load(simd, &std::array::from_fn::<_, LANES, _>(|n| n as f32)) - REACH as f32;
            // Negative lags wrap round with a change of sign.
            for (span, sign) in [
                (&correlation[2 * WINDOW - REACH..], -1.0),
                (&correlation[..REACH], 1.0),
            ] {
                for values in span.chunks_exact(LANES) {
                    // Of two peaks that are nearly as high, the shorter delay is the likelier.
                    let heights = load(simd, values) * sign * (lags.abs() * -0.002 + 1.0);
                    best_lags = heights.simd_gt(best).select(lags, best_lags);
                    best = best.max(heights);
                    lags += LANES as f32;
                }
            }
            best_lags[best
                .simd_eq(best.reduce_max())
                .to_bitmask()
                .trailing_zeros() as usize
                % LANES]
        });
        peak / 2.0
    }

    /// The delays that best line up the jumps.
    fn best_fit(&mut self, known: &[&Tdoa]) -> Fit {
        let mut rough = vec![0.0; self.mics.len()];
        (1..rough.len()).for_each(|mic| rough[mic] = self.rough_delay(mic));
        let step = |delays: Vec<f32>| self.jumps.refine(delays);
        // A place that was found while a mic was out of use takes that delay from the correlation.
        let start = |tdoa: &&Tdoa| {
            let mut start = Tdoa(self.mics.iter().map(|&mic| tdoa.0[mic]).collect());
            start.approach(&Tdoa(rough.clone()), 0.0);
            start.0
        };
        let nearest = known
            .iter()
            .map(start)
            .map(step)
            .max_by(|a, b| a.coherence.total_cmp(&b.coherence));
        let free = step(step(rough).delays);
        // A narrow band fits several delays, a cycle apart. A known talker's are then the likeliest.
        let familiar = nearest
            .map(|fit| step(fit.delays))
            .filter(|fit| fit.coherence > free.coherence - FAMILIAR);
        familiar.unwrap_or(free)
    }

    /// The source that best explains the jumps, if any does. The jumps that it explains are used up.
    fn take_onset(&mut self, all_mics: usize, known: &[&Tdoa]) -> Option<Onset> {
        let say = self.jumps.say();
        if say < LEAST_SAY {
            return None;
        }
        let Fit {
            delays,
            each,
            coherence,
        } = self.best_fit(known);
        let explained = Explained::new(&self.jumps, &each);
        let chance = ECHO_COHERENCE + (say * (delays.len() - 1) as f32).sqrt().recip();
        let mut tdoa = Tdoa(vec![f32::NAN; all_mics]);
        self.mics
            .iter()
            .zip(&delays)
            .for_each(|(&mic, &delay)| tdoa.0[mic] = delay);
        let onset = Onset {
            tdoa,
            error: (2.0 * (1.05 - coherence) / explained.sharpness).sqrt(),
            strength: ((coherence - chance) * say.sqrt() / 3.0).min(1.0)
                * (2.0 * explained.standing_out - 0.02).clamp(0.0, 1.0),
            low_share: explained.low_share,
            power: explained.power,
        };
        self.jumps.use_up(&each);
        (onset.strength > 0.0).then_some(onset)
    }
}

/// Sums and shares over the jumps, each taken by how well it fits.
struct Explained {
    /// How fast the fit falls off with a change of delay.
    sharpness: f32,
    standing_out: f32,
    low_share: f32,
    power: f32,
}

impl Explained {
    fn new(jumps: &OnsetBins, fits: &[Line]) -> Self {
        vectorised!(|simd| {
            let zero = splat(simd, 0.0);
            let [
                mut weights,
                mut says,
                mut sharpness,
                mut standing_out,
                mut low,
                mut power,
            ] = [zero; 6];
            for (batch, fit) in jumps.batches.iter().zip(fits) {
                let (fit, frequency) = (fit.get(simd).max(0.0), batch.frequency.get(simd));
                let (weight, say) = (batch.weight.get(simd) * fit, batch.say.get(simd) * fit);
                weights += weight;
                says += say;
                sharpness += weight * frequency * frequency * (TAU * TAU);
                standing_out += say * batch.stands_out.get(simd);
                low += frequency
                    .simd_lt(LOW_BINS / WINDOW as f32)
                    .select(weight, zero);
                power += batch.power.get(simd) * fit;
            }
            Self {
                sharpness: sharpness.reduce_sum().max(TINY),
                standing_out: standing_out.reduce_sum() / says.reduce_sum().max(TINY),
                low_share: low.reduce_sum() / weights.reduce_sum().max(TINY),
                power: power.reduce_sum().max(TINY),
            }
        })
    }
}
