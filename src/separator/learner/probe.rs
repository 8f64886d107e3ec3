//! Measures the talkers' levels without waiting for the renderer.

use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{LANES, mean_square};
use crate::dsp::stack::Stack;
use crate::separator::fir::Taps;

/// Runs the learnt filters over the latest audio.
pub struct Probe {
    fourier: Fourier,
    filters: Stack,
}

impl Probe {
    pub fn new(learnt: &[Taps], mics: usize) -> Self {
        let taps = learnt[0].len() / mics;
        let mut fourier = Fourier::new(2 * taps, Order::Any);
        let mut filters = fourier.stack(learnt.len(), mics);
        fourier.forward_all(learnt.iter().flat_map(|row| row.chunks(taps)), &mut filters);
        Self { fourier, filters }
    }

    /// Each talker's power over about the latest `frames`, or over the filters' length if that is less.
    pub fn powers(&mut self, audio: &[Vec<f32>], mics: &[usize], frames: usize) -> Vec<f32> {
        let (window, mut spectra) = (self.filters.window(), self.fourier.stack(mics.len(), 1));
        let latest = |&mic: &usize| &audio[mic][audio[mic].len() - window..];
        self.fourier
            .forward_all(mics.iter().map(latest), &mut spectra);
        let mut outputs = vec![vec![0.0; window]; self.filters.height];
        self.fourier
            .inverse_all(&self.filters.product(&spectra), &mut outputs);
        let first = window - frames.next_multiple_of(LANES).min(window / 2);
        Vec::from_iter(outputs.iter().map(|output| mean_square(&output[first..])))
    }
}
