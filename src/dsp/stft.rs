//! Ordered spectra under a sine window, and the way back.

use std::sync::Arc;

use fearless_simd::prelude::*;

use super::fourier::{Fourier, Order, sine_window};
use super::lanes::{LANES, Lanes, load, multiply, vectorised};
use super::stack::Stack;

#[derive(Clone)]
pub struct Analyser {
    fourier: Fourier,
    window: Arc<[f32]>,
    windowed: Vec<f32>,
}

impl Analyser {
    pub fn new(size: usize) -> Self {
        let fourier = Fourier::new(size, Order::Rising);
        Self {
            window: fourier.sine_window(),
            windowed: vec![0.0; size],
            fourier,
        }
    }

    pub fn with_window(window: Vec<f32>) -> Self {
        Self {
            window: window.as_slice().into(),
            ..Self::new(window.len())
        }
    }

    /// The spectrum of the end of each channel, as a column.
    pub fn spectrum<'a>(&mut self, channels: impl ExactSizeIterator<Item = &'a [f32]>) -> Stack {
        let mut spectra = Stack::zeros(self.fourier.layers(), channels.len(), 1);
        self.fill(&mut spectra, channels);
        spectra
    }

    /// The same into a column that exists. Allocates nothing.
    pub fn fill<'a>(&mut self, spectra: &mut Stack, channels: impl Iterator<Item = &'a [f32]>) {
        for (row, audio) in channels.enumerate() {
            let latest = &audio[audio.len() - self.window.len()..];
            multiply(&mut self.windowed, latest, &self.window);
            self.fourier.forward(&self.windowed, spectra, row, 0);
        }
    }
}

/// Overlap-adds spectra into signals.
pub struct OverlapAdder {
    fourier: Fourier,
    window: Arc<[f32]>,
    piece: Vec<f32>,
    scaled: Stack,
    pub signals: Vec<Vec<f32>>,
}

impl OverlapAdder {
    pub fn new(size: usize, channels: usize) -> Self {
        let fourier = Fourier::new(size, Order::Rising);
        Self {
            window: fourier.sine_window(),
            scaled: fourier.stack(1, 1),
            fourier,
            piece: vec![0.0; size],
            signals: vec![Vec::new(); channels],
        }
    }

    /// Adds the first rows of a column, with a gain for each lane, from frame `start` on.
    pub fn add(&mut self, column: &Stack, gain: &Lanes, start: usize) {
        for (row, signal) in self.signals.iter_mut().enumerate() {
            vectorised!(|simd| {
                let (gain, layers) = (load(simd, gain), column.packs().chunks_exact(column.height));
                for (scaled, layer) in self.scaled.packs_mut().iter_mut().zip(layers) {
                    scaled.set(layer[row].get(simd) * gain);
                }
            });
            self.fourier.inverse(&self.scaled, 0, 0, &mut self.piece);
            signal.resize(signal.len().max(start + self.piece.len()), 0.0);
            vectorised!(|simd| {
                let pieces = self
                    .piece
                    .chunks_exact(LANES)
                    .zip(self.window.chunks_exact(LANES));
                for (sum, (piece, window)) in signal[start..].chunks_exact_mut(LANES).zip(pieces) {
                    load(simd, piece)
                        .mul_add(load(simd, window), load(simd, sum))
                        .store_slice(sum);
                }
            });
        }
    }

    /// Removes the first `frames`, and gives each channel's to `take`.
    pub fn drain(&mut self, frames: usize, mut take: impl FnMut(usize, &[f32])) {
        for (row, signal) in self.signals.iter_mut().enumerate() {
            signal.resize(signal.len().max(frames), 0.0);
            take(row, &signal[..frames]);
            signal.drain(..frames);
        }
    }
}

/// The same filters on the bins of another window. What does not fit is tapered away.
pub fn resize(filters: &Stack, window: usize) -> Stack {
    let before = filters.window();
    if before == window {
        return filters.clone();
    }
    let [mut from, mut to] = [before, window].map(|size| Fourier::new(size, Order::Rising));
    let mut resized = to.stack(filters.height, filters.width);
    let (mut old, mut new) = (vec![0.0; before], vec![0.0; window]);
    let reach = before.min(window) / 2;
    let taper = sine_window(2 * reach);
    for (i, j) in (0..filters.height).flat_map(|i| (0..filters.width).map(move |j| (i, j))) {
        from.inverse(filters, i, j, &mut old);
        for lag in 0..reach {
            new[lag] = old[lag] * taper[reach + lag];
            new[window - 1 - lag] = old[before - 1 - lag] * taper[reach + lag];
        }
        to.forward(&new, &mut resized, i, j);
    }
    resized
}
