//! Fits causal filters to what the talkers are believed to have said: multichannel Wiener filters.
//!
//! The filters `h` of a talker `s` minimise `sum_t (s(t - lookahead) - sum_m (h_m * x_m)(t))^2`. The correlations
//! in those Wiener-Hopf equations are exact: windowed ones would hide the directions in which the mics
//! cancel, and those are what lets a causal filter stand in for one that looks far ahead.

use super::block_toeplitz::{self, Taps};
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{LANES, vectorised};
use crate::dsp::products::BATCH;
use crate::dsp::stack::Stack;
use crate::dsp::stft::OverlapAdder;
use crate::separator::history::{Spectra, unmix};
use crate::separator::iva::WienerMask;

/// The leak between outputs that the Wiener mask assumes.
const LEAK: f32 = 0.03;

/// For each talker, filters of half the spectra's window whose output is `lookahead` frames late.
///
/// `filters` unmix the spectra. The fit takes `steps` from a `start` that may be of another length, or empty.
pub fn fit(
    spectra: &Spectra,
    filters: &Stack,
    lookahead: usize,
    start: &[&[f32]],
    steps: usize,
) -> Vec<Taps> {
    let (layers, _, mics) = filters.shape();
    let taps = layers * LANES;
    let resized = |old: &&[f32]| {
        let (length, mut new) = (old.len() / mics, vec![0.0; mics * taps]);
        let kept = length.min(taps);
        for mic in 0..mics {
            new[mic * taps..][..kept].copy_from_slice(&old[mic * length..][..kept]);
        }
        new
    };
    let mut fitted: Vec<Taps> = start.iter().map(resized).collect();
    let mut lags = correlations(spectra, filters, lookahead);
    let wanted = lags.split_off(mics);
    block_toeplitz::solve(&lags, wanted, &mut fitted, steps);
    fitted
}

/// Each mic's and then each talker's correlations with the mics, at lags from 0 up.
fn correlations(spectra: &Spectra, filters: &Stack, lookahead: usize) -> Vec<Taps> {
    let (layers, talkers, mics) = filters.shape();
    let taps = layers * LANES;
    let [mut heard, mut said] = [mics, talkers].map(|rows| OverlapAdder::new(2 * taps, rows));
    let mut sums = BlockSums::new(layers, mics, talkers);
    let mut mask = WienerMask::new(filters, spectra.rate, LEAK);
    let mut start = 0;
    let list = &spectra.list;
    unmix(list, filters, talkers + 1, |batch, columns| {
        for (spectrum, outputs) in batch.iter().zip(columns) {
            start += spectrum.advance;
            if start >= taps {
                sums.take_block(&mut heard, &mut said);
                start -= taps;
            }
            let gain = spectrum.weight.map(f32::sqrt);
            mask.apply(outputs, &spectrum.mics, spectrum.owner);
            heard.add(&spectrum.mics, &gain, start);
            said.add(outputs, &gain, start + lookahead);
        }
    });
    while !heard.signals[0].is_empty() {
        sums.take_block(&mut heard, &mut said);
    }
    sums.finish()
}

/// The correlations of the mics and then the talkers with the mics, as spectra, summed a block at a time.
struct BlockSums {
    fourier: Fourier,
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
            fourier: Fourier::new(2 * layers * LANES, Order::Any),
            blocks: vec![(column(mics + talkers), column(mics)); BATCH],
            waiting: 0,
            before: column(mics),
            sums: Stack::zeros(layers, mics + talkers, mics),
        }
    }

    fn take_block(&mut self, heard: &mut OverlapAdder, said: &mut OverlapAdder) {
        let ((layers, mics, _), (block, past)) =
            (self.before.shape(), &mut self.blocks[self.waiting]);
        heard.drain(layers * LANES, |mic, audio| {
            self.fourier.forward(audio, block, mic, 0)
        });
        said.drain(layers * LANES, |talker, audio| {
            self.fourier.forward(audio, block, mics + talker, 0)
        });
        vectorised!(|simd| {
            for layer in 0..layers {
                let before = self.before.layer_mut(layer);
                let each = past.layer_mut(layer).iter_mut().zip(before);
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
        let terms = blocks.iter().map(|(now, past)| (&[1.0; LANES], now, past));
        self.sums.add_outers(&terms.collect::<Vec<_>>());
    }

    /// The first half of each sum's signal is the correlation at lags from 0 up.
    fn finish(mut self) -> Vec<Taps> {
        self.add_up();
        let (layers, rows, mics) = self.sums.shape();
        let mut lags = vec![vec![0.0; mics * layers * LANES]; rows];
        self.fourier.inverse_all(&self.sums, &mut lags);
        lags
    }
}
