//! Measures the talkers' levels without waiting for the renderer.

use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::dot;
use crate::dsp::stack::Stack;
use crate::separator::fir::block_toeplitz::Taps;

const PROBE_FRAMES: usize = 1024;

/// Runs the learnt filters over the latest audio.
pub struct Probe {
    fourier: Fourier,
    filters: Stack,
}

impl Probe {
    pub fn new(learnt: &[Taps], mics: usize) -> Self {
        let taps = learnt[0].len() / mics;
        let mut fourier = Fourier::new(2 * taps, Order::Any);
        let mut filters = Stack::zeros(fourier.layers(), learnt.len(), mics);
        for (n, filter) in learnt
            .iter()
            .flat_map(|row| row.chunks_exact(taps))
            .enumerate()
        {
            fourier.forward(filter, &mut filters, n / mics, n % mics);
        }
        Self { fourier, filters }
    }

    /// Each talker's power over the latest frames, or over the filters' length if that is less.
    pub fn powers(&mut self, audio: &[Vec<f32>], mics: &[usize]) -> Vec<f32> {
        let mut signal = vec![0.0; 32 * self.filters.layers];
        let mut spectra = Stack::zeros(self.filters.layers, mics.len(), 1);
        for (row, &mic) in mics.iter().enumerate() {
            self.fourier.forward(
                &audio[mic][audio[mic].len() - signal.len()..],
                &mut spectra,
                row,
                0,
            );
        }
        let (outputs, frames) = (
            self.filters.product(&spectra),
            PROBE_FRAMES.min(signal.len() / 2),
        );
        let power = |talker: usize| {
            self.fourier.inverse(&outputs, talker, 0, &mut signal);
            let latest = &signal[signal.len() - frames..];
            dot(latest, latest) / frames as f32
        };
        (0..outputs.height).map(power).collect()
    }
}
