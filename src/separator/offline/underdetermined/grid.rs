//! Spectrograms, and real values on their grid of bins and times.

use fearless_simd::prelude::*;

use crate::dsp::lanes::{LANES, Line, splat, vectorised};
use crate::dsp::rate::Rate;
use crate::dsp::stack::Stack;
use crate::dsp::stft::{Analyser, OverlapAdder};

/// Keeps silence finite. Below any sample that the conditioner passes.
const LEAST_SCALE: f32 = 1e-14;

/// A real number for each bin, time and talker, in the layers of an ordered spectrum.
#[derive(Clone)]
pub struct Grid {
    pub layers: usize,
    pub times: usize,
    pub talkers: usize,
    pub cells: Vec<Line>,
}

impl Grid {
    pub fn zeros(layers: usize, times: usize, talkers: usize) -> Self {
        let cells = vec![Line::default(); layers * times * talkers];
        Self {
            layers,
            times,
            talkers,
            cells,
        }
    }

    /// The squared magnitudes of spectra that have a talker in each column.
    pub fn powers(spectra: &Stack) -> Self {
        let mut grid = Self::zeros(spectra.layers, spectra.height, spectra.width);
        vectorised!(|simd| {
            for (cell, pack) in grid.cells.iter_mut().zip(spectra.packs()) {
                cell.set(pack.get(simd).power());
            }
        });
        grid
    }

    /// One layer, time by time.
    #[inline(always)]
    pub fn layer(&self, layer: usize) -> &[Line] {
        let size = self.times * self.talkers;
        &self.cells[layer * size..][..size]
    }

    #[inline(always)]
    pub fn layer_mut(&mut self, layer: usize) -> &mut [Line] {
        let size = self.times * self.talkers;
        &mut self.cells[layer * size..][..size]
    }

    /// Every talker's value at one time.
    #[inline(always)]
    pub fn at(&self, layer: usize, time: usize) -> &[Line] {
        &self.cells[(layer * self.times + time) * self.talkers..][..self.talkers]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, layer: usize, time: usize) -> &mut [Line] {
        &mut self.cells[(layer * self.times + time) * self.talkers..][..self.talkers]
    }

    /// Becomes `other` averaged with its four neighbours in time and frequency, each weighted by `side`.
    pub fn smooth(&mut self, other: &Self, side: f32) {
        let (talkers, gain) = (self.talkers, 1.0 / (1.0 + 4.0 * side));
        vectorised!(|simd| {
            for layer in 0..self.layers {
                let below = other.layer(layer.saturating_sub(1));
                let above = other.layer((layer + 1).min(self.layers - 1));
                let own = other.layer(layer);
                for (n, cell) in self.layer_mut(layer).iter_mut().enumerate() {
                    let before = own.get(n.wrapping_sub(talkers)).unwrap_or(&own[n]);
                    let after = own.get(n + talkers).unwrap_or(&own[n]);
                    let around = below[n].get(simd)
                        + above[n].get(simd)
                        + before.get(simd)
                        + after.get(simd);
                    cell.set((own[n].get(simd) + around * side) * gain);
                }
            }
        })
    }
}

/// The mics' short-time spectra. Each bin is scaled to a mean magnitude of 1, so that floors are relative.
pub struct Spectrogram {
    /// Times by mics.
    pub spectra: Stack,
    scales: Vec<Line>,
    pub rate: Rate,
    window: usize,
    pub hop: usize,
    frames: usize,
}

impl Spectrogram {
    pub fn new(mics: &[Vec<f32>], rate: Rate, window: usize, hop: usize) -> Self {
        let layers = window / 2 / LANES;
        let mut this = Self {
            spectra: Stack::zeros(0, 0, 0),
            scales: vec![Line([LEAST_SCALE; LANES]); layers],
            rate,
            window,
            hop,
            frames: mics[0].len(),
        };
        let mut spectra = this.transform(mics);
        let share = 1.0 / (spectra.height * spectra.width) as f32;
        vectorised!(|simd| {
            for (layer, scale) in this.scales.iter_mut().enumerate() {
                for pack in spectra.layer(layer) {
                    scale.add(pack.get(simd).power().sqrt() * share);
                }
            }
        });
        this.rescale(&mut spectra, false);
        Self { spectra, ..this }
    }

    /// The spectra of other signals of the same length, on the mics' scale.
    pub fn analyse(&self, signals: &[Vec<f32>]) -> Stack {
        let mut spectra = self.transform(signals);
        self.rescale(&mut spectra, false);
        spectra
    }

    /// The inverse of [`Self::analyse`].
    pub fn synthesise(&self, mut spectra: Stack) -> Vec<Vec<f32>> {
        self.rescale(&mut spectra, true);
        let (size, hop, width) = (self.window, self.hop, spectra.width);
        let mut adder = OverlapAdder::new(size, width);
        let gain = 2.0 * hop as f32 / size as f32;
        let mut column = Stack::zeros(spectra.layers, width, 1);
        for time in 0..spectra.height {
            for layer in 0..spectra.layers {
                let packs = &spectra.layer(layer)[time * width..][..width];
                column.layer_mut(layer).copy_from_slice(packs);
            }
            adder.add(&column, &[gain; LANES], time * hop);
        }
        let unpadded = |signal: Vec<f32>| signal[size - hop..][..self.frames].to_vec();
        adder.signals.into_iter().map(unpadded).collect()
    }

    fn transform(&self, signals: &[Vec<f32>]) -> Stack {
        let (size, hop, width) = (self.window, self.hop, signals.len());
        // An odd count keeps the layers from falling on the same cache lines.
        let times = (self.frames + size - hop).div_ceil(hop) | 1;
        let (before, after) = (vec![0.0; size - hop], vec![0.0; times * hop - self.frames]);
        let pad = |signal: &Vec<f32>| [&before[..], signal, &after].concat();
        let padded: Vec<Vec<f32>> = signals.iter().map(pad).collect();
        let mut analyser = Analyser::new(size);
        let mut spectra = Stack::zeros(self.scales.len(), times, width);
        for time in 0..times {
            let column =
                analyser.spectrum(padded.iter().map(|signal| &signal[..time * hop + size]));
            for layer in 0..spectra.layers {
                spectra.layer_mut(layer)[time * width..][..width]
                    .copy_from_slice(column.layer(layer));
            }
        }
        spectra
    }

    fn rescale(&self, spectra: &mut Stack, restore: bool) {
        vectorised!(|simd| {
            for (layer, scale) in self.scales.iter().enumerate() {
                let (one, scale) = (splat(simd, 1.0), scale.get(simd));
                let gain = if restore { scale } else { one / scale };
                for pack in spectra.layer_mut(layer) {
                    pack.set(pack.get(simd) * gain);
                }
            }
        })
    }
}
