//! Spectrograms, and real values on their grid of bins and times.

use fearless_simd::{Simd, prelude::*};

use crate::dsp::fourier::{Fourier, Order, sine_window};
use crate::dsp::lanes::{LANES, Lanes, Real, load, splat, vectorised};
use crate::dsp::stack::Stack;

/// Keeps silence finite. Below any sample that the conditioner passes.
const LEAST_SCALE: f32 = 1e-14;

/// Sixteen real numbers on one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Cell(pub Lanes);

impl Cell {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> Real<S> {
        load(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, value: Real<S>) {
        value.store_array(&mut self.0);
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, value: Real<S>) {
        self.set(self.get(value.simd) + value);
    }
}

/// A real number for each bin, time and talker, in the layers of an ordered spectrum.
#[derive(Clone)]
pub struct Grid {
    pub layers: usize,
    pub times: usize,
    pub talkers: usize,
    pub cells: Vec<Cell>,
}

impl Grid {
    pub fn zeros(layers: usize, times: usize, talkers: usize) -> Self {
        let cells = vec![Cell::default(); layers * times * talkers];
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
            for layer in 0..spectra.layers {
                for (cell, pack) in grid.layer_mut(layer).iter_mut().zip(spectra.layer(layer)) {
                    cell.set(pack.get(simd).power());
                }
            }
        });
        grid
    }

    /// One layer, time by time.
    #[inline(always)]
    pub fn layer(&self, layer: usize) -> &[Cell] {
        let size = self.times * self.talkers;
        &self.cells[layer * size..][..size]
    }

    #[inline(always)]
    pub fn layer_mut(&mut self, layer: usize) -> &mut [Cell] {
        let size = self.times * self.talkers;
        &mut self.cells[layer * size..][..size]
    }

    /// Every talker's value at one time.
    #[inline(always)]
    pub fn at(&self, layer: usize, time: usize) -> &[Cell] {
        &self.cells[(layer * self.times + time) * self.talkers..][..self.talkers]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, layer: usize, time: usize) -> &mut [Cell] {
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
    scales: Vec<Cell>,
    window: Vec<f32>,
    hop: usize,
    frames: usize,
}

impl Spectrogram {
    pub fn new(mics: &[Vec<f32>], window: usize, hop: usize) -> Self {
        let layers = window / 2 / LANES;
        let mut this = Self {
            spectra: Stack::zeros(0, 0, 0),
            scales: vec![Cell([LEAST_SCALE; LANES]); layers],
            window: sine_window(window),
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
        let size = self.window.len();
        let (mut fourier, mut piece) = (Fourier::new(size, Order::Rising), vec![0.0; size]);
        let gain = 2.0 * self.hop as f32 / size as f32;
        let signal = |column: usize| {
            let mut signal = vec![0.0; spectra.height * self.hop + size];
            for time in 0..spectra.height {
                fourier.inverse(&spectra, time, column, &mut piece);
                for ((sum, x), w) in signal[time * self.hop..]
                    .iter_mut()
                    .zip(&piece)
                    .zip(&self.window)
                {
                    *sum += gain * x * w;
                }
            }
            signal[size - self.hop..][..self.frames].to_vec()
        };
        (0..spectra.width).map(signal).collect()
    }

    fn transform(&self, signals: &[Vec<f32>]) -> Stack {
        let size = self.window.len();
        // An odd count keeps the layers from falling on the same cache lines.
        let times = (self.frames + size - self.hop).div_ceil(self.hop) | 1;
        let (mut fourier, mut piece) = (Fourier::new(size, Order::Rising), vec![0.0; size]);
        let mut spectra = Stack::zeros(fourier.layers(), times, signals.len());
        let mut padded = vec![0.0; times * self.hop + size];
        for (column, signal) in signals.iter().enumerate() {
            padded[size - self.hop..][..self.frames].copy_from_slice(signal);
            for time in 0..times {
                for ((out, x), w) in piece
                    .iter_mut()
                    .zip(&padded[time * self.hop..])
                    .zip(&self.window)
                {
                    *out = x * w;
                }
                fourier.forward(&piece, &mut spectra, time, column);
            }
        }
        spectra
    }

    fn rescale(&self, spectra: &mut Stack, restore: bool) {
        vectorised!(|simd| {
            for (layer, scale) in self.scales.iter().enumerate() {
                let gain = if restore {
                    scale.get(simd)
                } else {
                    splat(simd, 1.0) / scale.get(simd)
                };
                for pack in spectra.layer_mut(layer) {
                    pack.set(pack.get(simd) * gain);
                }
            }
        })
    }
}
