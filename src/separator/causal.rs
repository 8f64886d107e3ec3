//! Fits causal filters to what the talkers are believed to have said.
//!
//! Least squares in the time domain, by preconditioned conjugate gradients on the block-Toeplitz normal
//! equations. The correlations are exact: windowed ones would hide the directions in which the mics
//! cancel, and those are what lets a causal filter stand in for one that looks far ahead.

use super::denoise::Denoiser;
use super::spectra::{Spectrum, unmix};
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{LANES, TINY, add_scaled, dot, vectorised};
use crate::dsp::products::BATCH;
use crate::dsp::stack::Stack;
use crate::dsp::stft::OverlapAdder;

/// The leak between outputs that the denoiser assumes.
const LEAK: f32 = 0.03;
/// The white noise that the fit assumes at each mic, against their mean power: 45 dB down.
const NOISE: f32 = 3e-5;

/// One talker's filters: the taps for each mic, one after another.
pub type Taps = Vec<f32>;

/// The correlations of the mics and then the talkers with the mics, as spectra, summed a block at a time.
struct BlockSums {
    /// The blocks not yet in the sums: the mics and the talkers over each, and the mics over it and the one before.
    blocks: Vec<(Stack, Stack)>,
    waiting: usize,
    /// The mics over the last block.
    before: Stack,
    sums: Stack,
}

impl BlockSums {
    fn new(layers: usize, mics: usize, talkers: usize) -> Self {
        let column = |height: usize| Stack::zeros(layers, height, 1);
        Self {
            blocks: vec![(column(mics + talkers), column(mics)); BATCH],
            waiting: 0,
            before: column(mics),
            sums: Stack::zeros(layers, mics + talkers, mics),
        }
    }

    fn take_block(
        &mut self,
        heard: &mut OverlapAdder,
        said: &mut OverlapAdder,
        fourier: &mut Fourier,
    ) {
        let ((layers, mics, _), (block, past)) =
            (self.before.shape(), &mut self.blocks[self.waiting]);
        heard.drain(layers * LANES, |mic, audio| {
            fourier.forward(audio, block, mic, 0)
        });
        said.drain(layers * LANES, |talker, audio| {
            fourier.forward(audio, block, mics + talker, 0)
        });
        vectorised!(|simd| {
            for layer in 0..layers {
                let each = past
                    .layer_mut(layer)
                    .iter_mut()
                    .zip(self.before.layer_mut(layer));
                for ((past, before), now) in each.zip(block.layer(layer)) {
                    // Advancing a signal by half the transform multiplies its spectrum by i.
                    past.set(now.get(simd) + before.get(simd).times_i());
                    *before = *now;
                }
            }
        });
        self.waiting += 1;
        if self.waiting == BATCH {
            self.add_up();
        }
    }

    fn add_up(&mut self) {
        let blocks = &self.blocks[..std::mem::take(&mut self.waiting)];
        let terms = blocks
            .iter()
            .map(|(block, past)| (&[1.0; LANES], block, past));
        self.sums.add_outers(&terms.collect::<Vec<_>>());
    }

    fn finish(mut self) -> Stack {
        self.add_up();
        self.sums
    }
}

/// The normal equations.
pub struct Correlations {
    taps: usize,
    mics: usize,
    fourier: Fourier,
    /// The mics' correlations at every lag, as a spectrum.
    normal: Stack,
    preconditioner: Stack,
    /// Each talker's correlations with the mics.
    wanted: Vec<Taps>,
}

impl Correlations {
    /// For filters of half the spectra's window, whose output is `lookahead` frames late.
    pub fn new(spectra: &[Spectrum], filters: &Stack, lookahead: usize) -> Self {
        let talkers = filters.height;
        let (layers, mics, _) = spectra[0].mics.shape();
        let taps = layers * LANES;
        let mut fourier = Fourier::new(2 * taps, Order::Any);
        let (mut heard, mut said) = (
            OverlapAdder::new(2 * taps, mics),
            OverlapAdder::new(2 * taps, talkers),
        );
        let mut sums = BlockSums::new(layers, mics, talkers);
        let mut denoiser = Denoiser::new(layers, talkers, LEAK);
        let mut start = 0;
        unmix(spectra, filters, talkers + 1, |batch, columns| {
            for (spectrum, outputs) in batch.iter().zip(columns) {
                start += spectrum.advance;
                if start >= taps {
                    sums.take_block(&mut heard, &mut said, &mut fourier);
                    start -= taps;
                }
                let gain = spectrum.weight.map(f32::sqrt);
                denoiser.denoise(outputs, &spectrum.mics, spectrum.owner);
                heard.add(&spectrum.mics, &gain, start);
                said.add(outputs, &gain, start + lookahead);
            }
        });
        while !heard.signals[0].is_empty() {
            sums.take_block(&mut heard, &mut said, &mut fourier);
        }
        let sums = sums.finish();
        Self::from_sums(&sums, fourier)
    }

    /// The first half of each sum's signal is the correlation at lags from 0 up.
    fn from_sums(sums: &Stack, mut fourier: Fourier) -> Self {
        let (layers, rows, mics) = sums.shape();
        let taps = layers * LANES;
        let mut lags = vec![vec![0.0; mics * taps]; rows];
        for (row, lags) in lags.iter_mut().enumerate() {
            for (mic, lags) in lags.chunks_exact_mut(taps).enumerate() {
                fourier.inverse(sums, row, mic, lags);
            }
        }
        let wanted = lags.split_off(mics);
        let ridge =
            NOISE * (0..mics).map(|mic| lags[mic][mic * taps]).sum::<f32>() / mics as f32 + TINY;
        let mut both_sides = |taper: &dyn Fn(usize) -> f32| {
            let mut one_side = Stack::zeros(layers, mics, mics);
            for (n, lags) in lags
                .iter()
                .flat_map(|lags| lags.chunks_exact(taps))
                .enumerate()
            {
                let mut tapered: Vec<f32> = lags
                    .iter()
                    .enumerate()
                    .map(|(lag, value)| value * taper(lag))
                    .collect();
                tapered[0] *= 0.5;
                fourier.forward(&tapered, &mut one_side, n / mics, n % mics);
            }
            one_side.plus(1.0, &one_side.adjoint()).plus_identity(ridge)
        };
        let normal = both_sides(&|_| 1.0);
        let preconditioner = both_sides(&|lag| 1.0 - lag as f32 / taps as f32).inverse(1e-5);
        Self {
            taps,
            mics,
            fourier,
            normal,
            preconditioner,
            wanted,
        }
    }

    /// Each talker's filters times the normal matrix, or times the preconditioner.
    fn multiply(&mut self, filters: &[Taps], precondition: bool) -> Vec<Taps> {
        let mut spectra = Stack::zeros(self.normal.layers, filters.len(), self.mics);
        for (n, filter) in filters
            .iter()
            .flat_map(|taps| taps.chunks_exact(self.taps))
            .enumerate()
        {
            self.fourier
                .forward(filter, &mut spectra, n / self.mics, n % self.mics);
        }
        let spectra = spectra.product(if precondition {
            &self.preconditioner
        } else {
            &self.normal
        });
        let mut result = vec![vec![0.0; self.mics * self.taps]; filters.len()];
        for (n, filter) in result
            .iter_mut()
            .flat_map(|taps| taps.chunks_exact_mut(self.taps))
            .enumerate()
        {
            self.fourier
                .inverse(&spectra, n / self.mics, n % self.mics, filter);
        }
        result
    }

    /// Improves each talker's filters, which may be of another length or empty.
    pub fn solve(mut self, start: &[Taps], steps: usize) -> Vec<Taps> {
        let resized = |old: &Taps| {
            let mut new = vec![0.0; self.mics * self.taps];
            for (new, old) in new
                .chunks_exact_mut(self.taps)
                .zip(old.chunks((old.len() / self.mics).max(1)))
            {
                new.iter_mut().zip(old).for_each(|(new, old)| *new = *old);
            }
            new
        };
        let mut filters: Vec<Taps> = start.iter().map(resized).collect();
        let mut residuals = std::mem::take(&mut self.wanted);
        for (residual, image) in residuals.iter_mut().zip(self.multiply(&filters, false)) {
            add_scaled(residual, -1.0, &image);
        }
        let mut directions = vec![vec![0.0; self.mics * self.taps]; filters.len()];
        let mut sizes = vec![f32::INFINITY; filters.len()];
        for _ in 0..steps {
            for (talker, mut improved) in self.multiply(&residuals, true).into_iter().enumerate() {
                let size = dot(&residuals[talker], &improved).max(TINY);
                add_scaled(&mut improved, size / sizes[talker], &directions[talker]);
                (directions[talker], sizes[talker]) = (improved, size);
            }
            for (talker, image) in self.multiply(&directions, false).iter().enumerate() {
                let curvature = dot(&directions[talker], image);
                if curvature > TINY {
                    add_scaled(
                        &mut filters[talker],
                        sizes[talker] / curvature,
                        &directions[talker],
                    );
                    add_scaled(&mut residuals[talker], -sizes[talker] / curvature, image);
                }
            }
        }
        filters
    }
}
