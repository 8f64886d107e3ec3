//! Plain spectra of any length under a Hann window, for meters and detectors. Only `new` allocates.

use std::f32::consts::PI;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

pub struct HannFft {
    fft: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    windowed: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl HannFft {
    /// For `length` samples, padded with zeros to `size`.
    pub fn new(length: usize, size: usize) -> Self {
        let fft = RealFftPlanner::new().plan_fft_forward(size);
        let hann = |n: usize| (PI * n as f32 / length as f32).sin().powi(2);
        Self {
            window: (0..length).map(hann).collect(),
            windowed: fft.make_input_vec(),
            bins: fft.make_output_vec(),
            scratch: fft.make_scratch_vec(),
            fft,
        }
    }

    pub fn length(&self) -> usize {
        self.window.len()
    }

    pub fn spectrum<'a>(&mut self, samples: impl IntoIterator<Item = &'a f32>) -> &[Complex32] {
        let mut windowed = samples.into_iter().zip(&self.window).map(|(x, w)| x * w);
        self.windowed.fill_with(|| windowed.next().unwrap_or(0.0));
        // The plan made the buffers, so their lengths cannot be refused.
        let _ =
            (self.fft).process_with_scratch(&mut self.windowed, &mut self.bins, &mut self.scratch);
        &self.bins
    }
}
