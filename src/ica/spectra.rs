//! Whole signals as spectra, for filtering and correlating them.

use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::stack::Stack;

/// Transforms of one size, long enough that nothing wraps round.
pub struct Spectra {
    fourier: Fourier,
    pub size: usize,
}

impl Spectra {
    /// For results of up to `frames`.
    pub fn new(frames: usize) -> Self {
        let size = frames.next_power_of_two().max(512);
        Self {
            fourier: Fourier::new(size, Order::Rising),
            size,
        }
    }

    pub fn forward(&mut self, signal: &[f32]) -> Stack {
        let mut padded = vec![0.0; self.size];
        padded[..signal.len()].copy_from_slice(signal);
        let mut spectrum = Stack::zeros(self.fourier.layers(), 1, 1);
        self.fourier.forward(&padded, &mut spectrum, 0, 0);
        spectrum
    }

    /// The first `frames` of a spectrum's signal.
    pub fn inverse(&mut self, spectrum: &Stack, frames: usize) -> Vec<f32> {
        let mut signal = vec![0.0; self.size];
        self.fourier.inverse(spectrum, 0, 0, &mut signal);
        signal.truncate(frames);
        signal
    }

    /// A filter without delay, from its gain at each frequency in cycles per frame.
    pub fn response(&self, gain: impl Fn(f64) -> f64) -> Stack {
        let at_bin = |bin: usize, _, _| (gain((bin as f64 + 0.5) / self.size as f64) as f32).into();
        Stack::from_bins((self.fourier.layers(), 1, 1), at_bin)
    }

    /// As many frames as `signal` has, from `delay` on.
    pub fn filter(&mut self, signal: &[f32], response: &Stack, delay: usize) -> Vec<f32> {
        let product = self.forward(signal).times(response);
        self.inverse(&product, delay + signal.len())
            .split_off(delay)
    }
}
