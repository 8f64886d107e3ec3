//! Spectrograms small enough to send to a phone.

use std::f32::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};
use serde_json::{Value, json};

const COLUMNS_PER_S: usize = 64;
const BANDS: usize = 128;
/// Long enough to show a voice's harmonics.
const WINDOW_S: f32 = 0.04;
const TOP_HZ: f32 = 8000.0;
/// The corner of the mel scale.
const CORNER_HZ: f32 = 700.0;
/// A byte counts half decibels up from here.
const FLOOR_DB: f32 = -127.5;

pub(super) struct Analyser {
    rate_hz: u32,
    tracks: usize,
    fft: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    /// The bins of each band.
    bands: Vec<Range<usize>>,
    /// Interleaved frames that windows have yet to pass over.
    pending: Vec<f32>,
}

impl Analyser {
    pub fn new(rate_hz: u32, tracks: usize) -> Self {
        let length = (WINDOW_S * rate_hz as f32) as usize;
        let size = (2 * length).next_power_of_two();
        let top = 1.0 + TOP_HZ.min(rate_hz as f32 / 2.0) / CORNER_HZ;
        let edge = |band: usize| {
            let hz = CORNER_HZ * (top.powf(band as f32 / BANDS as f32) - 1.0);
            (hz * size as f32 / rate_hz as f32).round() as usize
        };
        // A Hann window, scaled so that a full-scale sine reads 0 dB.
        let hann = |n: usize| (PI * n as f32 / length as f32).sin().powi(2) * 4.0 / length as f32;
        Self {
            rate_hz,
            tracks,
            fft: RealFftPlanner::new().plan_fft_forward(size),
            window: (0..length).map(hann).collect(),
            bands: (0..BANDS)
                .map(|band| edge(band)..edge(band + 1).max(edge(band) + 1))
                .collect(),
            pending: Vec::new(),
        }
    }

    fn hop(&self) -> usize {
        self.rate_hz as usize / COLUMNS_PER_S
    }

    pub fn format(&self) -> Value {
        let bin_hz = f64::from(self.rate_hz) / self.fft.len() as f64;
        let centre =
            |bins: &Range<usize>| (bin_hz * (bins.start + bins.end - 1) as f64 / 2.0) as u32;
        json!({
            "type": "format",
            "tracks": self.tracks,
            "columns_per_s": f64::from(self.rate_hz) / self.hop() as f64,
            "bands_hz": Vec::from_iter(self.bands.iter().map(centre)),
        })
    }

    /// Takes interleaved frames. Gives, for each column that they complete and each track in it, a byte
    /// for the level and a byte for each band.
    pub fn process(&mut self, frames: &[f32]) -> Vec<u8> {
        self.pending.extend(frames);
        let (mut signal, mut bins) = (self.fft.make_input_vec(), self.fft.make_output_vec());
        let (mut bytes, mut start) = (Vec::new(), 0);
        while let Some(block) = self
            .pending
            .get(start..start + self.window.len() * self.tracks)
        {
            for track in 0..self.tracks {
                let samples = block[track..].iter().step_by(self.tracks);
                let energy: f32 = samples.clone().map(|x| x * x).sum();
                bytes.push(byte(energy / self.window.len() as f32));
                signal.fill(0.0);
                for ((windowed, sample), weight) in signal.iter_mut().zip(samples).zip(&self.window)
                {
                    *windowed = sample * weight;
                }
                // The plan made both buffers, so their lengths are right.
                let _ = self.fft.process(&mut signal, &mut bins);
                bytes.extend(self.bands.iter().map(|band| {
                    let powers = bins[band.clone()].iter().map(Complex32::norm_sqr);
                    byte(powers.fold(0.0, f32::max))
                }));
            }
            start += self.hop() * self.tracks;
        }
        self.pending.drain(..start);
        bytes
    }
}

fn byte(power: f32) -> u8 {
    (2.0 * (10.0 * power.log10() - FLOOR_DB)).round() as u8
}
