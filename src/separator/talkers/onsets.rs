//! Finds where sounds start.
//!
//! Where the power in a bin jumps, the mics hear mostly the direct sound of one source: echoes have not
//! arrived yet, and steady noise does not jump. The delays that line up the phases of such bins are
//! that source's [`Tdoa`].

use std::f32::consts::TAU;

use fearless_simd::prelude::*;

use super::gcc_phat::{Fit, GccPhat};
use super::onset_bins::{OnsetBinDetector, OnsetBins};
use super::tdoa::Tdoa;
use crate::dsp::lanes::{Line, TINY, splat, vectorised};
use crate::dsp::rate::Rate;

/// The onset bins of this long are taken together.
const GROUP_SECONDS: f32 = 0.032;
/// Below this total evidence of the bins, chance alone gives a coherent TDOA.
const LEAST_EVIDENCE: f32 = 7.0;
/// Voices have most of their power below this.
const LOW_HZ: f32 = 1250.0;
/// The coherence that echoes alone reach.
const ECHO_COHERENCE: f32 = 0.25;
/// The coherence that a known track's TDOA may lack against the best, and still be preferred.
const FAMILIAR_COHERENCE: f32 = 0.15;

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
    rate: Rate,
    detector: OnsetBinDetector,
    gcc_phat: GccPhat,
    bins: OnsetBins,
    spectra_seen: usize,
    mics: Vec<usize>,
}

impl OnsetDetector {
    pub fn new(rate: Rate) -> Self {
        let detector = OnsetBinDetector::new(rate);
        Self {
            rate,
            gcc_phat: GccPhat::new(rate, detector.window),
            detector,
            bins: OnsetBins::default(),
            spectra_seen: 0,
            mics: Vec::new(),
        }
    }

    /// Frames between spectra.
    pub fn hop(&self) -> usize {
        self.detector.hop
    }

    /// Takes every mic's audio each time that it has grown by a hop, and the mics to use.
    pub fn push(&mut self, audio: &[Vec<f32>], mics: &[usize], known: &[&Tdoa]) -> Vec<Onset> {
        let group = self.rate.hops(GROUP_SECONDS, self.hop());
        if self.spectra_seen.is_multiple_of(group) || self.mics != mics {
            self.bins = OnsetBins::default();
            mics.clone_into(&mut self.mics);
        }
        self.spectra_seen += 1;
        if mics.len() < 2 {
            return Vec::new();
        }
        self.detector.look(audio, mics, &mut self.bins);
        // At the start of a stream even steady noise jumps.
        let has_settled = self.spectra_seen * self.hop() > 3 * self.detector.window;
        if !(has_settled && self.spectra_seen.is_multiple_of(group)) {
            return Vec::new();
        }
        // A second source may have started in the bins that the first does not explain.
        Vec::from_iter((0..2).filter_map(|_| self.take_onset(audio.len(), known)))
    }

    /// The delays that best line up the bins.
    fn best_fit(&mut self, known: &[&Tdoa]) -> Fit {
        let mics = self.mics.len();
        let mut rough = Tdoa(vec![0.0; mics]);
        (1..mics).for_each(|mic| rough.0[mic] = self.gcc_phat.delay(&self.bins, mic, mics));
        let step = |delays: Vec<f32>| self.gcc_phat.refine(&self.bins, delays);
        // A track that was found while a mic was out of use takes that delay from the correlation.
        let fits = known.iter().map(|tdoa| {
            let mut start = Tdoa(self.mics.iter().map(|&mic| tdoa.0[mic]).collect());
            start.approach(&rough, 0.0);
            step(start.0)
        });
        let nearest = fits.max_by(|a, b| a.coherence.total_cmp(&b.coherence));
        let free = step(step(rough.0).delays);
        // A narrow band fits several delays, a cycle apart. A known track's are then the likeliest.
        let is_as_good = |fit: &Fit| fit.coherence > free.coherence - FAMILIAR_COHERENCE;
        let familiar = nearest.map(|fit| step(fit.delays)).filter(is_as_good);
        familiar.unwrap_or(free)
    }

    /// The source that best explains the bins, if any does. The bins that it explains are used up.
    fn take_onset(&mut self, all_mics: usize, known: &[&Tdoa]) -> Option<Onset> {
        let evidence = self.bins.evidence();
        if evidence < LEAST_EVIDENCE {
            return None;
        }
        let fit = self.best_fit(known);
        let [weight, explained, sharpness, standing_out, low, power] = self.sums(&fit.each);
        self.bins.use_up(&fit.each);
        let chance = ECHO_COHERENCE + (evidence * (self.mics.len() - 1) as f32).sqrt().recip();
        let strength = ((fit.coherence - chance) * evidence.sqrt() / 3.0).min(1.0)
            * (2.0 * (standing_out / explained) - 0.02).clamp(0.0, 1.0);
        let mut tdoa = Tdoa(vec![f32::NAN; all_mics]);
        for (&mic, delay) in self.mics.iter().zip(fit.delays) {
            tdoa.0[mic] = delay;
        }
        (strength > 0.0).then(|| Onset {
            tdoa,
            error: (2.0 * (1.05 - fit.coherence) / sharpness).sqrt(),
            strength,
            low_share: low / weight,
            power,
        })
    }

    /// Sums over the bins, each taken by how well it fits: weight, evidence, how fast the fit falls off with a
    /// change of delay, the evidence that stands out, the weight in the low band, and power.
    fn sums(&self, fits: &[Line]) -> [f32; 6] {
        vectorised!(|simd| {
            let zero = splat(simd, 0.0);
            let mut sums = [zero; 6];
            for (batch, fit) in self.bins.batches.iter().zip(fits) {
                let (fit, frequency) = (fit.get(simd).max(0.0), batch.frequency.get(simd));
                let weight = batch.weight.get(simd) * fit;
                let evidence = batch.evidence.get(simd) * fit;
                sums[0] += weight;
                sums[1] += evidence;
                sums[2] += weight * frequency * frequency * (TAU * TAU);
                sums[3] += evidence * batch.stands_out.get(simd);
                sums[4] += frequency.simd_lt(LOW_HZ / self.rate.0).select(weight, zero);
                sums[5] += batch.power.get(simd) * fit;
            }
            sums.map(|sum| sum.reduce_sum().max(TINY))
        })
    }
}
